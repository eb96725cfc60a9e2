"""Frames near the posterior of classes that share a covariance, for a sampler to start from."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import wishart

from bayesgrass.likelihoods.class_means import ClassMoments, MeansPrior, update


def rough_frames(
    parts: Sequence[tuple[MeansPrior, ClassMoments]], d: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Frames (size, k, d) for the domains that share one.

    Each holds the leading discriminants of a draw of the means and covariance in all k columns.
    """
    k = parts[0][1].means.shape[1]
    # A little noise fills the directions that the class means do not reach.
    noise = 1e-4 * rng.normal(size=(size, k, k))
    between, within = noise @ noise.mT, np.zeros((size, k, k))
    for prior, moments in parts:
        posterior, counts = update(prior, moments), moments.counts
        plain = wishart(posterior.dof + k - 1, np.eye(k)).rvs(size, rng).reshape(size, k, k)
        root = np.linalg.cholesky(posterior.scale) @ np.linalg.inv(np.linalg.cholesky(plain)).mT
        errors = rng.normal(size=(size, len(counts), k)) @ root.mT
        means = posterior.means + np.sqrt(posterior.variances)[:, None] * errors
        means -= (counts @ means / max(counts.sum(), 1))[:, None]
        between += means.mT * counts @ means
        within += counts.sum() * root @ root.mT
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    axes = np.linalg.eigh(whiten @ between @ whiten.mT)[1][..., : -d - 1 : -1]
    return np.linalg.qr(whiten.mT @ axes)[0]
