"""Classes that are normal in the coordinates, and alike in the rest of the columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_softmax

from ...likelihoods.class_means import ClassMoments, MeansPrior
from ..design import Cases, Design
from ..draws import Draws
from ..laws import Classes, Law, Predictor
from ..spec import Likelihood, Spec
from ..steps.class_tie import VAGUE, Sample, untied
from ..steps.soft_labels import with_soft_labels
from .class_densities import ClassDensities, SeparateCovariances, SharedCovariance
from .proportions import Proportions, labelled_proportions
from .rough_frames import rough_frames

if TYPE_CHECKING:
    import pymc as pm

NAMES = ("data", "target_data")
SPREADS = ("spread", "target_spread")


@dataclass(frozen=True)
class OneCovariance(Likelihood):
    """The classes differ in their means, which have one of ``priors`` in each labelled domain.

    ``published`` samples equation 6.5 of Shaw (2014) instead, and predicts by the same rule. With
    ``soft`` the last domain has soft labels. Each domain's ``sharpness`` tempers its densities.
    """

    priors: list[MeansPrior]
    published: bool = False
    soft: bool = False
    sharpness: list[float] | None = None

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        import pymc as pm

        from ...likelihoods.published import published_likelihood
        from ...likelihoods.tied_means import Part, tied_means_likelihood

        count = len(self.priors)
        if self.published:
            published_likelihood("data", frames[:count], design.domains[:count])
            return
        spreads = [pm.LogNormal(name, 0.0, VAGUE) for name in SPREADS[:count]]
        tied_means_likelihood("data", list(map(Part, frames, spreads, design.domains, self.priors)))

    def alone(self, design: Design, index: int) -> Likelihood:
        prior = untied(Sample.of(design.only(index).hiding({0: np.arange(0)}).domains[0])).prior
        soft, sharpness = design.domains[index].has_soft_labels, self.sharpness
        return OneCovariance([prior], self.published, soft, sharpness and [sharpness[index]])

    def prepared(self, design: Design) -> Design:
        return with_soft_labels(design, self.priors[-1])[0] if self.soft else design

    def sampler_options(self, spec: Spec, design: Design, draws: int) -> dict[str, Any]:
        options = super().sampler_options(spec, design, draws)
        # With no evidence to offer, tempering from the prior would buy nothing.
        if self.soft and spec.prior.is_uniform and not spec.penalty:
            options["start"] = self._rough_start(spec, design, 4 * options["particles"])
        return options

    def _rough_start(self, spec: Spec, design: Design, size: int) -> dict[str, np.ndarray]:
        """Draws near the posterior, on the sampler's scale."""
        rng = np.random.default_rng(0)
        parts = list(zip(self.priors, map(ClassMoments.of, design.domains), strict=True))
        groups = [parts] if spec.coupling.shared else [[part] for part in parts]
        pairs = zip(spec.frame_names(design), groups, strict=False)
        start = {name: rough_frames(group, spec.d, size, rng) for name, group in pairs}
        for name, prior in zip(SPREADS, self.priors, strict=False):
            start[name] = rng.normal(np.log(2 * prior.spread), 0.3, size)
        return start

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        inputs = {}
        for k, (name, prior) in enumerate(zip(spec.frame_names(design), self.priors, strict=False)):
            frames = inputs[f"frames_{k}"] = draws[name]
            # The published density has no spread: that of all the columns moves into the frame.
            fixed = np.full(len(frames), prior.spread * frames.shape[1] / frames.shape[2])
            inputs[f"spread_{k}"] = draws.get(SPREADS[k], fixed)
        return inputs

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        densities: list[ClassDensities] = [
            SharedCovariance(_of_domain(inputs, k), design.domains[k], prior)
            for k, prior in enumerate(self.priors)
        ]
        return BayesRule(densities, design, self.sharpness, observed)

    def without_direction(self) -> Likelihood:
        return Proportions()


@dataclass(frozen=True)
class OwnCovariances(Likelihood):
    """Each class has its own mean and covariance, which ``pooled`` domains have in common."""

    pooled: bool = False

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.inverse import rld_likelihood

        domains = [design.domains[index] for index in design.labelled]
        if self.pooled:
            rld_likelihood("data", frames[: len(domains)], domains)
            return
        for name, frame, domain in zip(NAMES, frames, domains, strict=False):
            rld_likelihood(name, [frame], [domain])

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        from ..describing import term_inputs

        terms = term_inputs(model, draws)
        own = {k: terms[NAMES[0 if self.pooled else k]] for k in design.labelled}
        return {f"{key}_{k}": value for k, part in own.items() for key, value in part.items()}

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        densities: list[ClassDensities] = []
        for k in design.labelled:
            among = (design.domains, k) if self.pooled else ([design.domains[k]], 0)
            densities.append(SeparateCovariances(_of_domain(inputs, k), *among))
        return BayesRule(densities, design, None, observed)

    def without_direction(self) -> Likelihood:
        return Proportions()


class BayesRule(Predictor):
    """Class probabilities from each labelled domain's class densities and proportions."""

    def __init__(
        self,
        densities: list[ClassDensities],
        design: Design,
        sharpness: list[float] | None,
        observed: bool,
    ) -> None:
        self.densities, self.offsets = densities, labelled_proportions(design)
        self.sharpness = sharpness or [1.0] * len(densities)
        if not observed:
            # Before any data, every class has the same density and the same share.
            self.sharpness, self.offsets = [0.0] * len(densities), 0 * self.offsets

    def _classes(self, index: int, scores: np.ndarray) -> Classes:
        return Classes(log_softmax(self.sharpness[index] * scores + self.offsets[index], axis=-1))

    def law(self, cases: Cases) -> Law:
        # A target with no labels borrows the source's rule.
        index = min(cases.domain, len(self.densities) - 1)
        return self._classes(index, self.densities[index].scores(cases.X))

    def left_out(self, cases: Cases, y: np.ndarray) -> tuple[Law, np.ndarray]:
        scores, logp = self.densities[cases.domain].left_out(cases.X, y)
        return self._classes(cases.domain, scores), logp


def _of_domain(inputs: Draws, index: int) -> Draws:
    end = f"_{index}"
    return {key.removesuffix(end): value for key, value in inputs.items() if key.endswith(end)}
