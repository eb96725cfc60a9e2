"""How badly a frame reconstructs each domain from the other: the criteria J of CDE.

A criterion maps a frame η to J(η) and a symmetric A(η), where the gradient of J is −2Aη. Each J is
concave in ηηᵀ, so the step η ← leading eigenvectors of A(η) never raises it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

type Criterion = Callable[[np.ndarray], tuple[float, np.ndarray]]

# The kernel criterion for frames holds this many numbers, twice over.
MOST_PRODUCTS = 10**8


@dataclass(frozen=True)
class Quadratic:
    """J = −tr(ηᵀAη) for a fixed A: CDE1 and CDEP1."""

    matrix: np.ndarray

    def __call__(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        return -float(np.vdot(eta, self.matrix @ eta)), self.matrix


def covariance(rows: np.ndarray) -> np.ndarray:
    """The covariance of some rows, divided by their number."""
    centred = rows - rows.mean(axis=0)
    return centred.T @ centred / len(rows)


def target_share(spreads: np.ndarray) -> float:
    """α, the weight of the target's covariance, from the domains' mean column SDs."""
    return float(spreads[1] ** 2 / (spreads @ spreads))


def gaussian(X: np.ndarray, Z: np.ndarray, spreads: np.ndarray, mean_term: bool) -> Quadratic:
    """CDE1's criterion."""
    alpha = target_share(spreads)
    shift = mean_term * (X.mean(axis=0) - Z.mean(axis=0))
    return Quadratic((1 - alpha) * covariance(X) + alpha * covariance(Z) + np.outer(shift, shift))


def langevin(X: np.ndarray, Z: np.ndarray, spread_weight: float) -> Quadratic:
    """CDEP1's criterion, for stacks of frames."""
    cross = X.mean(axis=0) @ Z.mean(axis=0).T
    columns = _columns(np.concatenate([X, Z]))
    return Quadratic(cross + cross.T + spread_weight * columns.T @ columns / (len(X) + len(Z)))


class Mixture:
    """CDE3's criterion: each domain's residuals under a mixture fitted to the other."""

    def __init__(
        self, X: np.ndarray, Z: np.ndarray, spreads: np.ndarray, n_clusters: int, seed: Any
    ) -> None:
        self.sides = []
        for rows, other, spread in ((X, Z, spreads[1]), (Z, X, spreads[0])):
            k = min(n_clusters, len(np.unique(other, axis=0)))
            clusters = KMeans(k, n_init=3, random_state=seed).fit(other)
            used, counts = np.unique(clusters.labels_, return_counts=True)
            origin = rows.mean(axis=0)
            centres = (clusters.cluster_centers_[used] - origin) / spread
            rows = (rows - origin) / spread
            fixed = np.log(counts / len(other)) - _squared_distances(rows, centres) / 2
            self.sides.append((rows, centres, fixed, covariance(rows)))

    def __call__(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        value, matrix = 0.0, np.zeros((len(eta), len(eta)))
        for rows, centres, fixed, second_moment in self.sides:
            logs = fixed + _squared_distances(rows @ eta, centres @ eta) / 2
            totals, weights = _normalised(logs, axis=1)
            weights /= len(rows)
            cross = (rows.T @ weights) @ centres
            matrix += second_moment - cross - cross.T + (centres.T * weights.sum(axis=0)) @ centres
            value -= 2 * totals.mean()
        return value, matrix


class FrameKernel:
    """CDEP3's criterion: each domain's reduced frames under a kernel estimate from the other."""

    def __init__(self, X: np.ndarray, Z: np.ndarray, bandwidth: float | str) -> None:
        (n, r, s), m = X.shape, len(Z)
        if n * m * s**2 > MOST_PRODUCTS:
            raise ValueError(
                f"density='kernel' compares all {n} × {m} pairs of frames, and the limit is "
                f"{MOST_PRODUCTS // s**2:,} pairs. Take a subsample, or use density='parametric'."
            )
        self.X, self.Z, self.shape = _columns(X), _columns(Z), (n, s, m, s)
        if bandwidth == "median":
            distances = s - self._products(np.eye(r))[1]
            apart = distances[distances > 1e-12]
            self.bandwidths = [float(np.median(apart)) if apart.size else 1.0] * 2
        elif bandwidth == "rate":
            self.bandwidths = [(s**2 * size) ** (-2 / (4 + s * (r - s))) for size in (n, m)]
        else:
            self.bandwidths = [float(bandwidth)] * 2

    def _products(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every xᵀηηᵀz, and its squared norm."""
        products = ((self.X @ eta) @ (self.Z @ eta).T).reshape(self.shape)
        parts = (products[:, a, :, b] ** 2 for a, b in np.ndindex(self.shape[1], self.shape[3]))
        return products, sum(parts, np.zeros(()))

    def __call__(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        products, norms = self._products(eta)
        value, weights = 0.0, np.zeros_like(norms)
        for axis, bandwidth in enumerate(self.bandwidths):
            totals, shares = _normalised((norms - self.shape[1]) / bandwidth, axis)
            value -= totals.mean()
            weights += shares / (totals.size * bandwidth)
        products *= weights[:, None, :, None]
        half = self.X.T @ (products.reshape(len(self.X), -1) @ self.Z)
        return value, half + half.T


def _normalised(logs: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Log-sum-exp and softmax along an axis, from one exponential."""
    peaks = logs.max(axis=axis, keepdims=True)
    weights = np.exp(logs - peaks)
    sums = weights.sum(axis=axis, keepdims=True)
    return peaks + np.log(sums), weights / sums


def _columns(frames: np.ndarray) -> np.ndarray:
    return frames.mT.reshape(-1, frames.shape[1])


def _squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.square(rows).sum(axis=1)[:, None] - 2 * rows @ centres.T + np.square(centres).sum(1)
