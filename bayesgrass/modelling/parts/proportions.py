"""Classes with no direction: each domain's proportions alone."""

from dataclasses import dataclass

import numpy as np

from ..design import Cases, Design
from ..draws import Draws
from ..laws import Classes, Law, Predictor
from ..spec import Likelihood, Spec


@dataclass(frozen=True)
class Proportions(Likelihood):
    """The proportions have a flat prior and are integrated out, which leaves nothing to sample."""

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        pass

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        return ConstantClasses(labelled_proportions(design))


class ConstantClasses(Predictor):
    def __init__(self, log_proportions: np.ndarray) -> None:
        self.log_proportions = log_proportions

    def law(self, cases: Cases) -> Law:
        own = self.log_proportions[min(cases.domain, len(self.log_proportions) - 1)]
        return Classes(np.broadcast_to(own, (1, len(cases.X), len(own))))


def log_proportions(counts: np.ndarray) -> np.ndarray:
    """The posterior mean of the class proportions under a flat prior, as logs."""
    return np.log((counts + 1) / (counts + 1).sum())


def labelled_proportions(design: Design) -> np.ndarray:
    """The log proportions (labelled domains, classes). Soft labels do not count."""
    counts = [
        np.bincount(one.codes, minlength=len(one.labels)) if one.has_soft_labels else one.counts
        for one in design.domains
        if one.n
    ]
    return np.array([log_proportions(own) for own in counts])
