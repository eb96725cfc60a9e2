"""The covariance of the moves, fitted to the particles.

It is the geometric mean of the particles' covariance and the inverse of their gradients'
covariance. That is exact for a normal target whatever the sample, and it keeps steps local where
the particles are spread over a curved ridge or several modes. It is block diagonal, with the
blocks that the gauge allows.
"""

from itertools import pairwise

import numpy as np

from bayesgrass.inference.gauge import Gauge

# Up to this size one dense product is quicker than a product for each block.
DENSE_SIZE = 100


class Metric:
    """A covariance C = LLᵀ for each particle, applied to rows. ``gradients`` may be None.

    A particle that helps to fit its own metric moves as if the target were narrower, which raises
    the evidence by a nat or two in a hundred dimensions. So the particles are cut into folds, and
    each fold's metric is fitted to the others. Relatives are neighbours, and share a fold.
    """

    def __init__(
        self, gauge: Gauge, moving: np.ndarray, particles: np.ndarray, gradients: np.ndarray | None
    ) -> None:
        count, size = particles.shape
        widest = max(blocks.shape[1] for blocks in gauge.blocks)
        edges = np.linspace(0, count, 3 if 12 * widest < count else 5).astype(int)
        self._folds = [slice(*pair) for pair in pairwise(edges)]
        # A block much larger than the sample shows no correlations, and would be slow to factor.
        is_wide = [blocks.shape[1] > max(1.5 * count, DENSE_SIZE) for blocks in gauge.blocks]
        groups = [
            b.reshape(-1, 1) if wide else b for b, wide in zip(gauge.blocks, is_wide, strict=True)
        ]
        self._held = gauge.held if any(is_wide) else None
        self._blocks: list[np.ndarray] | None = groups
        self._roots = []
        for blocks, wide in zip(groups, is_wide, strict=True):
            free = (1.0 if wide else gauge.free_projectors(blocks)) * moving[blocks][..., None]
            positions = free @ self._covariances_of(particles, blocks) @ free
            curvatures = None if gradients is None else self._covariances_of(gradients, blocks)
            crowding = blocks.shape[1] / (count - edges[1])
            self._roots.append(_roots(positions, curvatures, free, crowding))
        if size <= DENSE_SIZE:
            dense = np.zeros((len(self._folds), size, size))
            for blocks, roots in zip(groups, self._roots, strict=True):
                dense[:, blocks[:, :, None], blocks[:, None, :]] = roots
            self._blocks, self._roots = None, [dense]
        self._covariances = [roots @ roots.mT for roots in self._roots]

    def _covariances_of(self, rows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """For each fold and block, the covariance of the other folds' rows."""
        centred = deviations(rows.T[blocks])
        parts = [centred[..., fold] for fold in self._folds]
        scatters = np.stack([part @ part.mT for part in parts])
        others = 1 - np.eye(len(parts))
        weights = others / (others @ [part.shape[-1] for part in parts])[:, None]
        return np.tensordot(weights, scatters, 1)

    def colour(self, noise: np.ndarray) -> np.ndarray:
        """L times each row."""
        return self._on_slice(self._apply(noise, [roots.mT for roots in self._roots]))

    def whiten(self, gradients: np.ndarray) -> np.ndarray:
        """Lᵀ times each row."""
        return self._apply(self._on_slice(gradients), self._roots)

    def times(self, gradients: np.ndarray) -> np.ndarray:
        """C times each row."""
        return self._on_slice(self._apply(self._on_slice(gradients), self._covariances))

    def _on_slice(self, rows: np.ndarray) -> np.ndarray:
        """Only wide blocks need this: the others' roots are projected already."""
        return rows if self._held is None else rows - rows @ self._held.T @ self._held

    def _apply(self, rows: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        result = np.empty(rows.shape)
        for index, fold in enumerate(self._folds):
            if self._blocks is None:
                np.matmul(rows[fold], matrices[0][index], out=result[fold])
                continue
            for blocks, stack in zip(self._blocks, matrices, strict=True):
                product = np.multiply if blocks.shape[1] == 1 else np.matmul
                result[fold].T[blocks] = product(stack[index].mT, rows[fold].T[blocks])
        return result


def deviations(samples: np.ndarray) -> np.ndarray:
    """Centred (blocks, k, n) samples, the far ones pulled in so that no tail sets the scale."""
    count, weights = samples.shape[-1], np.ones(samples.shape[::2])
    # The centre must be an average of whole samples, or it would lie off a thin ridge.
    for _ in range(3):
        centred = samples - np.matvec(samples, weights / weights.sum(1, keepdims=True))[..., None]
        spread = np.matvec(np.abs(centred), weights)
        norms = np.sqrt(np.vecmat(np.where(spread > 0, spread, 1.0) ** -2, centred**2))
        limit = 4 * np.partition(norms, 2 * count // 3)[:, 2 * count // 3, None]
        far = (norms > limit) & (limit > 0)
        if not far.any():
            return centred
        weights = np.where(far, limit / norms, 1.0)
    centred *= weights[:, None]
    return centred - centred.mean(axis=-1, keepdims=True)


def _roots(
    positions: np.ndarray, curvatures: np.ndarray | None, free: np.ndarray, crowding: float
) -> np.ndarray:
    """Square roots of the blocks' covariances, projected on the ``free`` directions.

    Both samples are shrunk to the diagonal, which is felt as a block's size nears the sample's.
    """
    identity = np.eye(positions.shape[-1])
    spread = np.maximum(positions.diagonal(0, -2, -1), 1e-100)
    if curvatures is None:
        scale = np.sqrt(spread)[..., None]
        shrunken = (positions / scale / scale.mT + crowding * identity) / (1 + crowding)
        return free @ (scale * _square_roots(shrunken))

    curvatures = free @ curvatures @ free
    curvature = curvatures.diagonal(0, -2, -1)
    # Spread times curvature is at least 1 for a smooth density, but not at a wall or among copies.
    spread = np.where((spread > 1e-100) | (curvature <= 0), spread, 1 / curvature)
    scale = (spread / np.maximum(curvature, 1 / spread))[..., None] ** 0.25
    ridge, guard = (min(crowding**3, 10.0) + 1e-9) * identity, 1 + 1e-12 * identity
    root = _square_roots(positions / scale / scale.mT * guard + ridge)
    values, vectors = np.linalg.eigh(root.mT @ (curvatures * scale * scale.mT + ridge) @ root)
    return free @ (scale * root @ vectors * np.maximum(values, 0.25)[..., None, :] ** -0.25)


def _square_roots(covariances: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        # The particles are copies of one or two, and their spread is rounding error.
        return np.sqrt(np.abs(covariances) * np.eye(covariances.shape[-1]))
