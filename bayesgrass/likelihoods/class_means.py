"""Gaussian classes with one covariance and tied means, in closed form.

The rows of class c are N(μ_c, Σ). With the means as the rows of M,

    Σ ~ InvWishart(dof + k − 1, Ψ),    M | Σ ~ MatrixNormal(centres, kernel, Σ),
    kernel = spread·pattern + diag(errors) + a vague offset that the classes share.

A source domain enters through the centres or the pattern. The model keeps its form when the rows
are projected on a frame, so the same functions serve in all k columns and, with a leading axis
for the draws, in a posterior's subspaces.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from bayesgrass.data import Domain
from bayesgrass.likelihoods.student import log_student_t

# The prior variance of a domain's offset, in units of Σ: flat for all practical purposes.
OFFSET_VARIANCE = 100.0


class ClassMoments(NamedTuple):
    """Counts (C,), means (C, k) and the scatter (k, k) about those means."""

    counts: np.ndarray
    means: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, domain: Domain) -> "ClassMoments":
        """A domain's moments, with its soft labels if it has any."""
        return cls(domain.counts, domain.means, domain.within)

    @classmethod
    def from_weights(cls, rows: np.ndarray, weights: np.ndarray) -> "ClassMoments":
        """Count centred row i in class c with weight ``weights[i, c]``."""
        counts, sums = weights.sum(axis=0), weights.T @ rows
        means = sums / np.where(counts > 0, counts, 1)[:, None]
        return cls(counts, means, (rows.T * weights.sum(axis=1)) @ rows - means.T @ sums)

    def projected(self, frames: np.ndarray) -> "ClassMoments":
        """The moments of the rows' coordinates in frames (..., k, d)."""
        return ClassMoments(self.counts, self.means @ frames, frames.mT @ self.within @ frames)


class MeansPrior(NamedTuple):
    """The prior above: centres (C, k), errors (C,), pattern (C, C), and Ψ as ``scale``."""

    centres: np.ndarray
    errors: np.ndarray
    pattern: np.ndarray
    spread: Any
    scale: np.ndarray
    dof: float

    @property
    def kernel(self) -> np.ndarray:
        """The covariance of the class means, in units of Σ."""
        spread = np.asarray(self.spread)[..., None, None]
        return spread * self.pattern + np.diag(self.errors) + OFFSET_VARIANCE

    def projected(self, frames: np.ndarray, spread: Any) -> "MeansPrior":
        """The prior of the coordinates in frames (..., k, d), each with its own spread."""
        scale = frames.mT @ self.scale @ frames
        return self._replace(centres=self.centres @ frames, spread=spread, scale=scale)

    def without_classes(self) -> "MeansPrior":
        """The same prior for rows whose classes do not differ."""
        return self._replace(centres=0 * self.centres, errors=0 * self.errors, spread=0.0)


class MeansPosterior(NamedTuple):
    """The posterior, in the prior's form.

    The means' covariance is ``base + axes·diag(weights)·axesᵀ``, of which only the weights differ
    between draws. ``occam`` is log|I + N·kernel|, the price in each column of letting them vary.
    """

    means: np.ndarray
    base: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    scale: np.ndarray
    dof: float
    occam: Any

    def covariances(self, codes: np.ndarray) -> np.ndarray:
        """Of these classes' means with every class's, (..., codes, C), in units of Σ."""
        own, back = np.unique(codes, return_inverse=True)
        varying = np.tensordot(self.axes[own] * self.weights[..., None, :], self.axes, (-1, 1))
        return (self.base[own] + varying)[..., back, :]


def update(prior: MeansPrior, moments: ClassMoments) -> MeansPosterior:
    """Condition the prior on rows. A class may have none.

    The part of the kernel that the spread scales is diagonalised once, so that many draws of the
    spread need no C × C matrix each.
    """
    counts, fixed = moments.counts, prior._replace(spread=0.0).kernel
    outer = np.outer(np.sqrt(counts), np.sqrt(counts))
    inflated = np.eye(len(counts)) + outer * fixed
    precision = outer * np.linalg.inv(inflated)
    gain = fixed @ precision
    sizes, roots = np.linalg.eigh(prior.pattern)
    roots = roots * np.sqrt(np.maximum(sizes, 0))
    information, turn = np.linalg.eigh(roots.T @ precision @ roots)
    roots, spread = roots @ turn, np.asarray(prior.spread)[..., None]
    growth = 1 + spread * np.maximum(information, 0)
    base, axes, weights = fixed - gain @ fixed, roots - gain @ roots, spread / growth

    residuals = moments.means - prior.centres
    pulls = roots.T @ precision @ residuals
    moves = weights[..., None] * pulls
    scale = prior.scale + moments.within + residuals.mT @ precision @ residuals - pulls.mT @ moves
    return MeansPosterior(
        means=prior.centres + gain @ residuals + axes @ moves,
        base=base,
        axes=axes,
        weights=weights,
        variances=base.diagonal() + weights @ np.square(axes).T,
        scale=(scale + scale.mT) / 2,
        dof=prior.dof + counts.sum(),
        occam=np.linalg.slogdet(inflated)[1] + np.log(growth).sum(axis=-1),
    )


def log_marginal(prior: MeansPrior, moments: ClassMoments) -> Any:
    """The log density of the rows given their classes, with the means and Σ integrated out."""
    posterior = update(prior, moments)
    k = prior.scale.shape[-1]
    steps = np.arange(k)
    return (
        (gammaln((posterior.dof + steps) / 2) - gammaln((prior.dof + steps) / 2)).sum()
        - k / 2 * (moments.counts.sum() * np.log(np.pi) + posterior.occam)
        + (prior.dof + k - 1) / 2 * np.linalg.slogdet(prior.scale)[1]
        - (posterior.dof + k - 1) / 2 * np.linalg.slogdet(posterior.scale)[1]
    )


def log_predictive(posterior: MeansPosterior, rows: np.ndarray) -> np.ndarray:
    """The Student t log density (..., n, C) of new rows (..., n, k) in each class."""
    k = rows.shape[-1]
    whiten, log_root = _whitening(posterior)
    points, means = rows @ whiten, posterior.means @ whiten
    squares = (
        np.vecdot(points, points)[..., None]
        + np.vecdot(means, means)[..., None, :]
        - 2 * points @ means.mT
    )
    spread = 1 + posterior.variances[..., None, :]
    density = _log_density(np.maximum(squares, 0), spread, posterior.dof, k)
    return density - log_root[..., None, None]


def log_left_out(posterior: MeansPosterior, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """log p(row | the other rows), shape (..., n), for rows that the posterior has seen."""
    k = rows.shape[-1]
    whiten, log_root = _whitening(posterior)
    residuals = (rows - posterior.means[..., codes, :]) @ whiten
    spread = 1 / (1 - posterior.variances[..., codes])
    squares = spread**2 * np.vecdot(residuals, residuals)
    # The scale's determinant without the row, over that with it.
    kept = 1 - squares / spread
    density = _log_density(squares / kept, spread, posterior.dof - 1, k)
    return density - log_root[..., None] - np.log(kept) / 2


def log_predictive_without(
    posterior: MeansPosterior, rows: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """`log_predictive` of rows that the posterior has seen, each being left out in turn."""
    k, dof = rows.shape[-1], posterior.dof - 1
    whiten, log_root = _whitening(posterior)
    points, means = rows @ whiten, posterior.means @ whiten
    own = (points - means[..., codes, :])[..., None, :]
    kept, ties = 1 - posterior.variances[..., codes, None], posterior.covariances(codes)
    gaps = points[..., None, :] - means[..., None, :, :] + (ties / kept)[..., None] * own
    room = kept - np.vecdot(own, own)
    squares = np.vecdot(gaps, gaps) + np.vecdot(gaps, own) ** 2 / room
    spread = 1 + posterior.variances[..., None, :] + ties**2 / kept
    density = _log_density(squares, spread, dof, k)
    return density - log_root[..., None, None] - np.log(room / kept) / 2


def _whitening(posterior: MeansPosterior) -> tuple[np.ndarray, np.ndarray]:
    """The map that whitens the posterior's scale, and half that scale's log-determinant."""
    root = np.linalg.cholesky(posterior.scale)
    return np.linalg.inv(root).mT, np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)


def _log_density(squares: np.ndarray, spread: np.ndarray, dof: float, k: int) -> np.ndarray:
    """Of whitened rows, whose law has the scale matrix ``spread / dof`` times the identity."""
    return log_student_t(squares * (dof / spread), dof, k) - k / 2 * np.log(spread / dof)
