"""How a target's classes are tied to a source's, and how strongly, judged from the labelled rows.

Each option is a prior for the target's class means, with a strength t. It is scored by the
closed-form evidence of the target's labelled rows, given the source.

- "none": the source plays no part.
- "likeness": classes that are alike in the source are alike in the target. The means have the
  pattern (1 − t)·I + t·G, G being the Gram matrix of the source's whitened means. The columns may
  differ.
- "positions": in the same columns, the means are centred on t times the source's.
- "frame": as "positions", but they depart from there only inside the source's subspace.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from ...data import Domain
from ...likelihoods.class_means import ClassMoments, MeansPrior, log_marginal, update
from ..columns import all_rows

STRENGTHS = (0.25, 0.5, 0.75, 1.0)
# The Bayes factor that decides: for some tie against none, and for two frames against one.
CONVINCING = 3.0
# The prior SD of each log hyperparameter. It matters only with a row or two in each class.
VAGUE = 1.5


class Sample(NamedTuple):
    """A domain's class moments, and the mean variance of its columns, which sets the unit."""

    moments: ClassMoments
    variance: float

    @classmethod
    def of(cls, domain: Domain) -> "Sample":
        """The unit is taken from the unlabelled rows too."""
        return cls(ClassMoments.of(domain), float(all_rows(domain).var(axis=0).mean()))


class Option(NamedTuple):
    """A prior for the target, and its log evidence up to a constant."""

    kind: str
    strength: float
    prior: MeansPrior
    log_evidence: float


class Tie(NamedTuple):
    """The probability of any tie, its mean strength, and the option to go on with."""

    probability: float
    strength: float
    helped: bool
    chosen: Option


def judge(options: Sequence[Option]) -> Tie:
    """Weigh the options. The first, no tie, is as likely beforehand as all the rest together."""
    none, *tied = options
    odds = np.array([CONVINCING if each.kind == "frame" else 1.0 for each in tied])
    logs = np.log(odds / odds.sum()) + [each.log_evidence for each in tied]
    weights = softmax(np.append(none.log_evidence, logs))[1:]
    probability = min(float(weights.sum()), 1.0)
    helped = probability > CONVINCING / (1 + CONVINCING)
    kinds = np.array([each.kind for each in tied])
    best_kind = max(dict.fromkeys(kinds), key=lambda kind: weights[kinds == kind].sum())
    best = tied[int(np.argmax(weights * (kinds == best_kind)))]
    strength = float(weights @ [each.strength for each in tied])
    return Tie(probability, strength, helped, best if helped else none)


def untied(target: Sample, shape: np.ndarray | None = None) -> Option:
    """The prior of a domain on its own."""
    return _fitted("none", 0.0, target, shape)


class Source:
    """What a source domain has to offer: its classes' means, their errors, and its covariance."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.prior = sample, untied(sample).prior
        self.posterior = update(self.prior, sample.moments)
        self.means = self.posterior.means - self.posterior.means.mean(axis=0)
        self.errors = 1 / (sample.moments.counts + 1 / self.prior.spread)
        self.covariance = self.posterior.scale / (self.posterior.dof - 2)

    def in_other_columns(self, target: Sample) -> list[Option]:
        """The options for a target whose columns are its own."""
        return [untied(target), *(self._likeness(target, t, None) for t in STRENGTHS)]

    def in_same_columns(self, target: Sample, d: int, shared: bool | None) -> list[Option]:
        """The options with one frame of d directions, with two, or (None) with either."""
        # Offered to all, so that sharing a covariance is not taken for sharing the classes.
        shape = self.covariance * len(self.covariance) / np.trace(self.covariance)
        none = untied(target, shape)
        positions = [self._positions(target, t, shape) for t in STRENGTHS]
        tied = [] if shared is False else self._one_frame(target, [none, *positions], d)
        if not shared:
            tied += positions + [self._likeness(target, t, shape) for t in STRENGTHS]
        return [none, *tied]

    def _likeness(self, target: Sample, t: float, shape: np.ndarray | None) -> Option:
        # The posterior mean of the Gram matrix: nearly I if the source's classes do not differ.
        gram = self.means @ np.linalg.solve(self.covariance, self.means.T)
        gram += len(self.covariance) * np.diag(self.errors)
        # Scaled so that t changes the pattern of the target's means, but not their spread.
        gram *= (len(gram) - 1) / (np.trace(gram) - gram.sum() / len(gram))
        return _fitted("likeness", t, target, shape, pattern=(1 - t) * np.eye(len(gram)) + t * gram)

    def _positions(self, target: Sample, t: float, shape: np.ndarray) -> Option:
        centres = t * np.sqrt(target.variance / self.sample.variance) * self.means
        return _fitted("positions", t, target, shape, centres=centres, errors=t**2 * self.errors)

    def _one_frame(self, target: Sample, free: list[Option], d: int) -> list[Option]:
        """Each of the options again, with its means free only in the source's d directions."""
        frame = eigh(self.means.T @ self.means, self.covariance)[1][:, -d:]
        inside = target.moments.projected(frame)

        def confine(option: Option) -> Option:
            prior = option.prior

            def cost(log_spread: float) -> float:
                fit = log_marginal(prior.projected(frame, np.exp(log_spread)), inside)
                return (log_spread / VAGUE) ** 2 / 2 - fit

            best = minimize_scalar(cost, bounds=(-10, 10), options={"xatol": 0.01})
            outside = log_marginal(prior._replace(spread=0.0), target.moments)
            outside -= log_marginal(prior.projected(frame, 0.0), inside)
            before = log_marginal(prior, target.moments) - (np.log(prior.spread) / VAGUE) ** 2 / 2
            evidence = option.log_evidence - before + outside - best.fun
            return option._replace(kind="frame", log_evidence=float(evidence))

        return [confine(option) for option in free]


def _fitted(
    kind: str, strength: float, target: Sample, shape: np.ndarray | None, **tie: Any
) -> Option:
    """Set the hyperparameters at their posterior mode; the log posterior there is the score.

    They are the spread of the means, the noise level and the weight of the prior covariance. That
    covariance is spherical, or a learnt blend of the sphere and ``shape`` (mean eigenvalue 1).
    """
    n_classes, k = target.moments.means.shape
    sphere, start = np.eye(k), np.log([1.0, 0.5, k])
    plain = MeansPrior(
        np.zeros((n_classes, k)), np.zeros(n_classes), np.eye(n_classes), 1.0, sphere, 3.0
    )._replace(**tie)

    def build(point: np.ndarray) -> MeansPrior:
        spread, noise, weight = np.exp(point[:3])
        blend = sphere if shape is None else sphere + point[3] * (shape - sphere)
        scale = weight * noise * target.variance * blend
        return plain._replace(spread=spread, scale=scale, dof=weight + 2)

    def cost(point: np.ndarray) -> float:
        penalty = np.square((point[:3] - start) / VAGUE).sum() / 2
        return penalty - log_marginal(build(point), target.moments)

    bounds = [(centre - 10, centre + 10) for centre in start]
    first, bounds = (start, bounds) if shape is None else ([*start, 0.5], [*bounds, (0, 1)])
    best = minimize(cost, first, bounds=bounds, options={"eps": 1e-5, "ftol": 1e-9})
    return Option(kind, strength, build(best.x), -float(best.fun))
