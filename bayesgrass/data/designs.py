"""Simulation designs whose true subspaces are known."""

from typing import NamedTuple

import numpy as np

from ..geometry.frames import random_frames

NOISE = 0.5


class OneDomain(NamedTuple):
    """Rows, their responses, and an orthonormal basis (p, d) of the true subspace."""

    X: np.ndarray
    y: np.ndarray
    subspace: np.ndarray


class TwoDomains(NamedTuple):
    """A source (X, y), labelled target rows (Z, xi), target test rows, and the true frames."""

    X: np.ndarray
    y: np.ndarray
    Z: np.ndarray
    xi: np.ndarray
    Z_test: np.ndarray
    xi_test: np.ndarray
    eta: np.ndarray
    gamma: np.ndarray


def _autoregressive_factor(p: int, rho: float) -> np.ndarray:
    """The Cholesky factor of the covariance with entries ρ^|i − j|."""
    return np.linalg.cholesky(rho ** np.abs(np.subtract.outer(np.arange(p), np.arange(p))))


def design_a(rng: np.random.Generator) -> OneDomain:
    """Three classes of 60 in 8 correlated columns, differing in mean and spread on a plane."""
    y = np.repeat(np.arange(3), 60)
    means = np.array([[0.0, 0.0], [1.5, 0.0], [0.0, 1.5]])
    spreads = np.array([[1.0, 1.0], [2.0, 0.5], [0.6, 1.6]])
    latent = rng.standard_normal((180, 8))
    latent[:, :2] = means[y] + spreads[y] * latent[:, :2]
    factor = _autoregressive_factor(8, 0.7)
    return OneDomain(latent @ factor.T, y, np.linalg.qr(np.linalg.inv(factor).T[:, :2]).Q)


def design_b(rng: np.random.Generator) -> OneDomain:
    """Li (1991): 400 rows of N(0, I₁₀), with y = x₁ / (0.5 + (x₂ + 1.5)²) + N(0, 0.5²)."""
    X = rng.standard_normal((400, 10))
    y = X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + NOISE * rng.standard_normal(400)
    return OneDomain(X, y, np.eye(10, 2))


def shifted_rows(
    rng: np.random.Generator, n_source: int, n_target: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Shaw's (2014) two domains, and a uniform frame for each: X, Z, eta (6, 2), gamma (4, 2).

    The source is N(0, AR(0.5)) in 6 columns. The target is ½N(1, AR(0.5)) + ½N(−1, AR(0.25)) in 4.
    """
    eta, gamma = random_frames(rng, 6, 2), random_frames(rng, 4, 2)
    X = rng.standard_normal((n_source, 6)) @ _autoregressive_factor(6, 0.5).T
    noise, upper = rng.standard_normal((n_target, 4)), rng.random((n_target, 1)) < 0.5
    wide, narrow = (noise @ _autoregressive_factor(4, rho).T for rho in (0.5, 0.25))
    return X, np.where(upper, wide + 1, narrow - 1), eta, gamma


def design_c(rng: np.random.Generator, alpha: float, n_labelled: int) -> TwoDomains:
    """Two domains of different width with one link, y = Σ (u_j/α − α·u_j²) + N(0, 0.5²).

    There are 1000 source rows, ``n_labelled`` labelled target rows and 1000 target test rows.
    """
    X, Z, eta, gamma = shifted_rows(rng, 1000, n_labelled + 1000)
    y, xi = (
        (u / alpha - alpha * u**2).sum(axis=1) + NOISE * rng.standard_normal(len(u))
        for u in (X @ eta, Z @ gamma)
    )
    k = n_labelled
    return TwoDomains(X, y, Z[:k], xi[:k], Z[k:], xi[k:], eta, gamma)
