"""The covariance of the moves, fitted to the particles.

It is the geometric mean of the particles' covariance and the inverse of their gradients'
covariance. That is exact for a normal target whatever the sample, and it keeps steps local where
the particles are spread over a curved ridge or several modes. Each column of a frame has its own
block, so the metric does not see the columns' signs, as the slice of `gauge` needs.
"""

from itertools import pairwise

import numpy as np

from bayesgrass.inference.gauge import Gauge

# Up to this size one dense product is quicker than a product for each block.
DENSE_SIZE = 100
# More ordinary variables than this get a scale each, and no correlations.
LARGEST_BLOCK = 400


type Columns = slice | np.ndarray


class Metric:
    """A covariance C = LLᵀ for each particle, applied to rows. ``gradients`` may be None.

    A particle that helps to fit its own metric moves as if the target were narrower, which raises
    the evidence by a nat or two in a hundred dimensions. So the particles are cut into folds, and
    each fold's metric is fitted to the others. Relatives are neighbours, and share a fold.
    """

    def __init__(self, gauge: Gauge, particles: np.ndarray, gradients: np.ndarray | None) -> None:
        count, size = particles.shape
        blocks, unrelated = _blocks(gauge, size)
        widest = max((len(np.arange(size)[columns]) for columns, _ in blocks), default=1)
        edges = np.linspace(0, count, 3 if 12 * widest < count else 5).astype(int)
        self._roots: list[tuple[slice, Columns, np.ndarray]] = []
        for start, stop in pairwise(edges):
            others = np.r_[:start, stop:count]
            sample = particles[others], None if gradients is None else gradients[others]
            roots = [(columns, _root(*_take(sample, columns), fixed)) for columns, fixed in blocks]
            if len(unrelated):
                roots.append((unrelated, _scaled(*_take(sample, unrelated))[0]))
            if size <= DENSE_SIZE:
                roots = [(slice(None), _dense(roots, size))]
            self._roots += [(slice(start, stop), columns, root) for columns, root in roots]
        self._covariances = [r**2 if r.ndim == 1 else r @ r.T for *_, r in self._roots]

    def colour(self, noise: np.ndarray) -> np.ndarray:
        """L times each row."""
        return self._apply(noise, [root.T for *_, root in self._roots])

    def whiten(self, gradients: np.ndarray) -> np.ndarray:
        """Lᵀ times each row."""
        return self._apply(gradients, [root for *_, root in self._roots])

    def times(self, gradients: np.ndarray) -> np.ndarray:
        """C times each row."""
        return self._apply(gradients, self._covariances)

    def _apply(self, rows: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        result = np.empty(rows.shape)
        for (fold, columns, _), matrix in zip(self._roots, matrices, strict=True):
            if matrix.ndim == 1:
                result[fold, columns] = rows[fold, columns] * matrix
            elif len(matrix) == rows.shape[1]:
                np.matmul(rows[fold], matrix, out=result[fold])
            else:
                result[fold, columns] = np.ascontiguousarray(rows[fold, columns]) @ matrix
        return result


def _blocks(gauge: Gauge, size: int) -> tuple[list[tuple[Columns, np.ndarray | None]], np.ndarray]:
    """The blocks, each with the axes that it must not move along; and the coordinates in none."""
    blocks: list[tuple[Columns, np.ndarray | None]] = []
    ordinary, unrelated = np.ones(size, dtype=bool), np.zeros(size, dtype=bool)
    for frame in gauge.frames:
        ordinary[frame.span] = False
        d = frame.shape[1]
        for j in range(d):
            fixed = gauge.axes[frame][:, j + 1 :] if frame in gauge.axes else None
            blocks.append((slice(frame.span.start + j, frame.span.stop, d), fixed))
    for variable in gauge.turning:
        ordinary[variable.span], unrelated[variable.span] = False, True
    if ordinary.sum() > LARGEST_BLOCK:
        unrelated |= ordinary
    elif ordinary.any():
        blocks.append((np.flatnonzero(ordinary), None))
    return blocks, np.flatnonzero(unrelated)


def _take(sample: tuple, columns: Columns) -> list:
    return [None if rows is None else np.ascontiguousarray(rows[:, columns]) for rows in sample]


def _dense(roots: list[tuple[Columns, np.ndarray]], size: int) -> np.ndarray:
    whole = np.zeros((size, size))
    for columns, root in roots:
        index = np.arange(size)[columns]
        whole[index[:, None], index] = np.diag(root) if root.ndim == 1 else root
    return whole


def _deviations(rows: np.ndarray) -> np.ndarray:
    """Centred rows, the far ones pulled in: a heavy tail must not set the scale."""
    centred = rows - rows.mean(axis=0)
    spread = np.abs(centred).mean(axis=0)
    norms = np.sqrt(centred**2 @ (1 / np.where(spread > 0, spread, 1.0) ** 2))
    limit = 4 * np.partition(norms, len(norms) // 2)[len(norms) // 2]
    if norms.max() <= limit or limit == 0:
        return centred
    centred = rows - np.median(rows, axis=0)
    norms = np.linalg.norm(centred / np.where(spread > 0, spread, 1.0), axis=1)
    limit = 4 * np.median(norms) or norms.max()
    centred *= (limit / np.maximum(norms, limit))[:, None]
    return centred - centred.mean(axis=0)


def _scaled(
    positions: np.ndarray, gradients: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Each coordinate's own scale, and the deviations in those units."""
    positions = _deviations(positions)
    spread = np.maximum(np.mean(positions**2, axis=0), 1e-100)
    if gradients is None:
        return np.sqrt(spread), positions / np.sqrt(spread), None
    gradients = _deviations(gradients)
    curvature = np.mean(gradients**2, axis=0)
    # Their product is at least 1 for a smooth density. It is less at walls, and among copies.
    spread = np.where((spread > 1e-100) | (curvature == 0), spread, 1 / (curvature + 1e-100))
    scale = (spread / np.maximum(curvature, 1 / spread)) ** 0.25
    return scale, positions / scale, gradients * scale


def _root(
    positions: np.ndarray, gradients: np.ndarray | None, fixed: np.ndarray | None
) -> np.ndarray:
    """A square root (k, k) of one block's covariance, with no motion along the ``fixed`` axes."""
    count, size = positions.shape
    if fixed is not None and gradients is not None:
        gradients = gradients - gradients @ fixed @ fixed.T
    scale, positions, gradients = _scaled(positions, gradients)
    # Shrinkage towards the diagonal, which is felt as the block's size nears the sample's.
    crowding = size / count
    if gradients is None:
        root = np.linalg.cholesky(_covariance(positions, crowding) / (1 + crowding))
    else:
        ridge = min(crowding**3, 10.0) + 1e-9
        root = np.linalg.cholesky(_covariance(positions, ridge))
        values, vectors = np.linalg.eigh(root.T @ _covariance(gradients, ridge) @ root)
        root = root @ vectors * np.maximum(values, 0.25) ** -0.25
    root = scale[:, None] * root
    return root if fixed is None else root - fixed @ (fixed.T @ root)


def _covariance(deviations: np.ndarray, ridge: float) -> np.ndarray:
    covariance = deviations.T @ deviations / len(deviations)
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-12
    covariance[np.diag_indices_from(covariance)] += ridge
    return covariance
