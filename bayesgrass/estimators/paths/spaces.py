"""A kernel's feature space, held as a Gram matrix or as explicit features.

Both forms keep vectors of that space as columns of an array, and offer the same operations on them.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import (
    additive_chi2_kernel,
    euclidean_distances,
    kernel_metrics,
    manhattan_distances,
    pairwise_kernels,
)

from ...data.rows import block_slices
from ...errors import BayesgrassWarning
from ..settings import check_choice, check_number
from .principal import leading_eigenpairs, principal_axes

# The Gram matrix of this many rows takes 1.8 GB.
MOST_EXACT_ROWS = 15_000
MEDIAN_ROWS = 1000
# The Gram matrix is filled this many rows at a time, on one side of its diagonal.
GRAM_ROWS = 256
# The kernels exp(−gamma · distance).
DISTANCES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "rbf": lambda rows: euclidean_distances(rows - rows[0], squared=True),
    "laplacian": manhattan_distances,
    "chi2": lambda rows: -additive_chi2_kernel(rows),
}


@dataclass(frozen=True)
class Kernel:
    """One of scikit-learn's kernels, with its parameters settled."""

    metric: Any
    parameters: dict[str, Any]

    @classmethod
    def for_rows(cls, metric: Any, gamma: Any, parameters: Any, rows: np.ndarray) -> "Kernel":
        """Check the user's settings, and take a missing width from the median distance."""
        parameters = dict(parameters or {})
        if not callable(metric):
            check_choice(metric, "kernel", tuple(sorted(kernel_metrics())))
        if gamma is not None and metric not in ("linear", "cosine", "additive_chi2"):
            parameters["gamma"] = check_number(gamma, "gamma", positive=True)
        if not callable(metric) and metric in DISTANCES and "gamma" not in parameters:
            sample = np.unique(rows[:: -(-len(rows) // MEDIAN_ROWS)], axis=0)
            distances = DISTANCES[metric](sample)[np.triu_indices(len(sample), 1)]
            parameters["gamma"] = 1 / float(np.median(distances)) if distances.any() else 1.0
        return cls(metric, parameters)

    def __call__(self, rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        if self.metric == "rbf":  # Its distances lose their digits far from the origin.
            rows, anchors = rows - anchors[0], anchors - anchors[0]
        with np.errstate(over="ignore", invalid="ignore"):
            values = pairwise_kernels(rows, anchors, metric=self.metric, **self.parameters)
        if not np.isfinite(values).all():
            raise ValueError("The kernel is NaN or infinite on these rows. Scale the columns.")
        return values


@dataclass(frozen=True)
class Projection:
    """The scores of any rows on some vectors of the feature space."""

    weights: np.ndarray
    kernel: Kernel | None
    anchors: np.ndarray  # with no kernel, the origin

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = np.empty((len(rows), self.weights.shape[1]))
        for part in block_slices(len(rows), max(len(self.weights), rows.shape[1])):
            block = rows[part]
            mapped = self.kernel(block, self.anchors) if self.kernel else block - self.anchors
            scores[part] = mapped @ self.weights
        return scores


class GramSpace:
    """The exact space. A vector is given by its coefficients on the rows, which sum to zero."""

    def __init__(self, rows: np.ndarray, kernel: Kernel) -> None:
        if len(rows) > MOST_EXACT_ROWS:
            raise ValueError(
                f"The kernel matrix of {len(rows)} rows would take {len(rows) ** 2 / 2**27:.1f} "
                f"GB, and the limit is {MOST_EXACT_ROWS} rows. Set n_landmarks, say to 1000."
            )
        self.rows, self.kernel = rows, kernel
        self.gram = np.empty((len(rows), len(rows)))
        for start in range(0, len(rows), GRAM_ROWS):
            part = slice(start, start + GRAM_ROWS)
            block = kernel(rows[part], rows[start:])
            self.gram[part, start:], self.gram[start:, part] = block, block.T
        self.variance = float(self.gram.diagonal().mean() - self.gram.mean())

    def principal(self, part: slice, d: int) -> np.ndarray:
        """Up to d orthonormal principal directions of some rows."""
        block = self.gram[part, part]
        values, vectors = _centred_eigenpairs(block, d)
        coefficients = np.zeros((len(self.gram), len(values)))
        coefficients[part] = vectors / np.sqrt(values)
        return coefficients

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """Weighted sums of the rows."""
        return weights

    def inner(self, vectors: np.ndarray) -> np.ndarray:
        """The vectors' inner products."""
        return vectors.T @ self.scores(vectors)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """The rows' inner products with the vectors."""
        return self.gram @ vectors

    def projection(self, vectors: np.ndarray) -> Projection:
        """`scores` for new rows."""
        return Projection(vectors, self.kernel, self.rows)


class FeatureSpace:
    """The columns themselves for a linear kernel, or else Nyström's features."""

    def __init__(self, rows: np.ndarray, nystroem: Projection | None = None) -> None:
        self.origin, self.nystroem = rows.mean(axis=0), nystroem
        self.features = rows - self.origin if nystroem is None else nystroem(rows)
        mean = self.features.mean(axis=0)
        self.variance = float(np.vdot(self.features, self.features) / len(rows) - mean @ mean)

    def principal(self, part: slice, d: int) -> np.ndarray:
        return principal_axes(self.features[part], d)

    def combine(self, weights: np.ndarray) -> np.ndarray:
        return self.features.T @ weights

    def inner(self, vectors: np.ndarray) -> np.ndarray:
        return vectors.T @ vectors

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return self.features @ vectors

    def projection(self, vectors: np.ndarray) -> Projection:
        if self.nystroem is None:
            return Projection(vectors, None, self.origin)
        weights = self.nystroem.weights @ vectors
        return Projection(weights, self.nystroem.kernel, self.nystroem.anchors)


type Space = GramSpace | FeatureSpace


def make_space(
    rows: np.ndarray, n_source: int, kernel: Kernel, n_landmarks: int | None, seed: Any
) -> Space:
    """The cheapest form that the settings allow. The source's rows come first."""
    if kernel.metric == "linear":
        return FeatureSpace(rows)
    if n_landmarks is None or n_landmarks >= len(rows):
        return GramSpace(rows, kernel)
    if n_landmarks > MOST_EXACT_ROWS:
        raise ValueError(f"n_landmarks must be at most {MOST_EXACT_ROWS}; got {n_landmarks}.")
    # Half from each domain where it has that many, so that a small one is not crowded out.
    rng, n_target = np.random.default_rng(seed), len(rows) - n_source
    from_source = min(n_source, max(n_landmarks // 2, n_landmarks - n_target))
    source = rng.choice(n_source, from_source, replace=False)
    target = n_source + rng.choice(n_target, n_landmarks - from_source, replace=False)
    landmarks = rows[np.concatenate([source, target])]
    values, vectors = _centred_eigenpairs(kernel(landmarks, landmarks), n_landmarks)
    if len(values) == 0:
        raise ValueError("The landmarks do not vary under this kernel. Raise n_landmarks or gamma.")
    return FeatureSpace(rows, Projection(vectors / np.sqrt(values), kernel, landmarks))


def orthonormal_basis(space: Space, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the span of some vectors of about unit length, and their coordinates in it."""
    values, axes = np.linalg.eigh(space.inner(vectors))
    if values[0] < -1e-3 * values[-1]:
        warnings.warn(
            "The kernel is not positive definite on these rows, so the path and its constraint "
            "are only approximate. Use another kernel, or a smaller gamma.",
            BayesgrassWarning,
            stacklevel=4,
        )
    kept = values > 1e-10 * values[-1]
    lengths, axes = np.sqrt(values[kept]), axes[:, kept]
    return vectors @ (axes / lengths), (axes * lengths).T


def _centred_eigenpairs(gram: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    centred = gram - gram.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = leading_eigenpairs(centred, d)
    # Centring leaves rounding of the size of the kernel's values, not of their differences.
    kept = values > 1e-14 * len(gram) * np.abs(gram.diagonal()).max()
    return values[kept], vectors[:, kept] - vectors[:, kept].mean(axis=0)
