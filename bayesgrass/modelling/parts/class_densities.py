"""One domain's class densities at each posterior draw.

Each scores rows in every class, as (draws, rows, classes). ``left_out`` scores training rows
without their own part in the class parameters, and also gives the log density (draws, rows) whose
inverse takes a row out of the posterior.
"""

from typing import Protocol

import numpy as np

from ...data import Domain
from ...likelihoods.class_means import (
    ClassMoments,
    MeansPrior,
    log_left_out,
    log_predictive,
    log_predictive_without,
    update,
)
from ...likelihoods.wishart import Stack
from ..draws import Draws


class ClassDensities(Protocol):
    def scores(self, rows: np.ndarray) -> np.ndarray: ...

    def left_out(self, rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class SharedCovariance:
    """Student t classes with one covariance, from draws of ``frames`` and ``spread``."""

    def __init__(self, draws: Draws, domain: Domain, prior: MeansPrior) -> None:
        self.frames = draws["frames"]
        self.prior = prior.projected(self.frames, draws["spread"])
        self.moments = ClassMoments.of(domain).projected(self.frames)
        self.posterior = update(self.prior, self.moments)
        self.whole = update(self.prior.without_classes(), self.moments)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return log_predictive(self.posterior, rows @ self.frames)

    def left_out(self, rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = rows @ self.frames
        scores = log_predictive_without(self.posterior, points, codes)
        whole = log_left_out(self.whole, points, codes)
        return scores, _own(scores, codes) - whole


class SeparateCovariances:
    """Student t classes with a covariance each, from draws of an RLD term's inputs.

    The term covers ``domains``, which share a frame. The rows to score are those of ``index``.
    """

    def __init__(self, draws: Draws, domains: list[Domain], index: int) -> None:
        stack = Stack(domains, [0] * len(domains), shared_covariance=False, identity=False)
        self.classes, self.columns = stack.class_posteriors(draws), stack.columns[index]
        self.cells = range(len(domains[0].labels))
        self.whole = stack.whole_posterior(index, draws)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([self.classes.log_density(c, rows, self.columns) for c in self.cells], -1)

    def left_out(self, rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(rows)
        for code in np.unique(codes):
            own = codes == code
            scores[:, own, code] = self.classes.log_density(
                code, rows[own], self.columns, left_out=True
            )
        whole = self.whole.log_density(0, rows, self.columns, left_out=True)
        return scores, _own(scores, codes) - whole


def _own(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return scores[:, np.arange(len(codes)), codes]
