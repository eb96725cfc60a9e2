"""The predictive law: a law for each posterior draw and row, and its mixture over the draws.

Means, intervals, densities, leave-one-out and predictive checks all come from here.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, cast

import numpy as np
from scipy.special import chdtri, log_softmax, logsumexp, ndtr, ndtri

from ..likelihoods.student import log_student_t
from .design import Cases
from .draws import PREDICTIVE_DRAWS


class Law(Protocol):
    """The response's law at each draw and row. Every method gives an array (draws, rows)."""

    def log_density(self, y: np.ndarray) -> np.ndarray: ...

    def mean(self) -> np.ndarray:
        """For classes it has a last axis, and holds their probabilities."""

    def sample(self, rng: np.random.Generator) -> np.ndarray: ...


class Quantiles(Protocol):
    """What intervals ask of a law, as arrays (draws, rows)."""

    def cdf(self, y: np.ndarray) -> np.ndarray: ...

    def density(self, y: np.ndarray) -> np.ndarray: ...

    def quantile(self, level: float) -> np.ndarray: ...


class WholeNumbers(NamedTuple):
    """What intervals ask of a law of counts: its distribution function, and its mean."""

    cdf: Callable[[np.ndarray], np.ndarray]
    mean: np.ndarray


class NumericLaw(Law, Protocol):
    def components(self) -> "Quantiles | WholeNumbers":
        """Laws with the same mixture and a cheap cdf. Each draw may become several, in turn."""


class Predictor:
    """A likelihood at posterior draws of its parameters."""

    # Whether `law` itself integrates over the cells that ``cases.extras.missing`` marks.
    takes_gaps = False

    def law(self, cases: Cases) -> Law:
        """The law of new rows' responses."""
        raise NotImplementedError

    def mean(self, cases: Cases) -> np.ndarray:
        """The law's mean, which may be had for less than the whole law."""
        return self.law(cases).mean()

    def spans(self, domain: int) -> np.ndarray | None:
        """What it sees of a domain's rows (draws, p, d), if that is not the posterior's frame."""
        return None

    def left_out(self, cases: Cases, y: np.ndarray) -> tuple[Law, np.ndarray]:
        """Training rows' law without their own part in whatever was integrated out.

        Also the log density (draws, rows) whose inverse takes each row out of the draws.
        """
        law = self.law(cases)
        return law, law.log_density(y)

    def simulate(self, cases: list[Cases], rng: np.random.Generator) -> list[np.ndarray]:
        """One joint draw (draws, rows) of the responses of each set of rows."""
        return [self.law(one).sample(rng) for one in cases]


class Normal(NamedTuple):
    centre: np.ndarray
    scale: np.ndarray

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return ndtr((y - self.centre) / self.scale)

    def density(self, y: np.ndarray) -> np.ndarray:
        z = (y - self.centre) / self.scale
        return np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * self.scale)

    def quantile(self, level: float) -> np.ndarray:
        return self.centre + ndtri(level) * self.scale


class StudentT(NamedTuple):
    """``dof`` is one number, or a column with one for each draw."""

    centre: np.ndarray
    scale: np.ndarray
    dof: float | np.ndarray

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return log_student_t(((y - self.centre) / self.scale) ** 2, self.dof) - np.log(self.scale)

    def mean(self) -> np.ndarray:
        return self.centre

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.centre + self.scale * rng.standard_t(self.dof, self.centre.shape)

    def components(self) -> Normal:
        """A Student t is a normal with a random scale, and each draw gets one quantile of that.

        This keeps the mixture, and makes its distribution function thirty times cheaper.
        """
        copies = -(-PREDICTIVE_DRAWS // len(self.centre))
        dof = np.broadcast_to(self.dof, (len(self.centre), 1))
        centre, scale, dof = (np.repeat(x, copies, axis=0) for x in (self.centre, self.scale, dof))
        levels = (np.random.default_rng(0).permutation(len(dof))[:, None] + 0.5) / len(dof)
        return Normal(centre, scale * np.sqrt(dof / chdtri(dof, levels)))


class Classes(NamedTuple):
    """Log probabilities (draws, rows, classes). A response is its class's position."""

    log_probabilities: np.ndarray

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self.log_probabilities[:, np.arange(len(y)), y]

    def mean(self) -> np.ndarray:
        return np.exp(self.log_probabilities)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        noise = rng.gumbel(size=self.log_probabilities.shape)
        return np.argmax(self.log_probabilities + noise, axis=-1)


class Shifted(Predictor):
    """A predictor of classes, for domains that have other proportions than it assumes."""

    def __init__(self, inner: Predictor, shifts: np.ndarray) -> None:
        self.inner, self.shifts, self.takes_gaps = inner, shifts, inner.takes_gaps

    def law(self, cases: Cases) -> Law:
        logs = cast(Classes, self.inner.law(cases)).log_probabilities
        return Classes(log_softmax(logs + self.shifts[:, [cases.domain]], axis=-1))

    def spans(self, domain: int) -> np.ndarray | None:
        return self.inner.spans(domain)

    def left_out(self, cases: Cases, y: np.ndarray) -> tuple[Law, np.ndarray]:
        return self.inner.left_out(cases, y)


class Mixture:
    """A law averaged over its draws: evenly, or by weights (draws, rows) that sum to 1."""

    def __init__(self, law: Law, weights: np.ndarray | None = None) -> None:
        self.law, self.weights = law, weights

    def _average(self, values: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return values.mean(axis=0)
        copies = len(values) // len(self.weights)
        return np.einsum("sn,sn...->n...", np.repeat(self.weights, copies, axis=0), values) / copies

    def mean(self) -> np.ndarray:
        """The mean, or the median of a law which says that it may have none."""
        if not getattr(self.law, "has_mean", True):
            return self._quantile(self._components(), 0.5)
        return self._average(self.law.mean())

    def log_density(self, y: np.ndarray) -> np.ndarray:
        logs = self.law.log_density(y)
        return logsumexp(logs, axis=0, b=1 / len(logs) if self.weights is None else self.weights)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        """For a count it is drawn from within the step, so that it is uniform under the law."""
        parts = self._components()
        below = self._average(parts.cdf(y))
        if isinstance(parts, WholeNumbers):
            step = below - self._average(parts.cdf(y - 1))
            below -= step * np.random.default_rng(0).random(len(y))
        return below

    def interval(self, prob: float) -> np.ndarray:
        """The ends (rows, 2) of the central interval."""
        parts = self._components()
        return np.column_stack([self._quantile(parts, (1 + s * prob) / 2) for s in (-1, 1)])

    def _components(self) -> Quantiles | WholeNumbers:
        return cast(NumericLaw, self.law).components()

    def _least_count(self, parts: WholeNumbers, level: float) -> np.ndarray:
        """By bisection, below Markov's bound."""
        high = np.ceil(np.minimum(self._average(parts.mean) / (1 - level), 2**52))
        low = np.full(len(high), -1.0)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reaches = self._average(parts.cdf(middle)) >= level
            low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
        return high

    def _quantile(self, parts: Quantiles | WholeNumbers, level: float) -> np.ndarray:
        """Newton's method, kept within a bracket."""
        if isinstance(parts, WholeNumbers):
            return self._least_count(parts, level)
        if isinstance(parts, Normal) and self.weights is None:
            from ..kernels.mixture import mixture_quantiles

            rows = (np.array(x.T, dtype=float, order="C") for x in np.broadcast_arrays(*parts))
            return mixture_quantiles(*rows, level, ndtri(level))
        ends = parts.quantile(level)
        low, high, y = ends.min(axis=0), ends.max(axis=0), np.median(ends, axis=0)
        for _ in range(100):
            excess = self._average(parts.cdf(y)) - level
            moving = np.abs(excess) > 1e-7 * min(level, 1 - level)
            if not moving.any():
                break
            low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
            step = y - excess / np.maximum(self._average(parts.density(y)), 1e-200)
            # The bracket of a positive response may span hundreds of powers of ten.
            middle = np.where(
                low > 0, np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), low / 2 + high / 2
            )
            y = np.where(moving, np.where((step > low) & (step < high), step, middle), y)
        return y
