"""Candidates for a frame, from the moments of whitened rows (rank, n) against a response."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..geometry.frames import top_eigenvectors


def first_bases(
    rows: np.ndarray, y: np.ndarray, d: int, is_unordered: bool, sds: np.ndarray
) -> list[np.ndarray]:
    """As by SIR and SAVE together and apart, and by a ridge regression on the original columns."""
    if is_unordered:
        targets = 1.0 * (np.unique(y)[:, None] == y)
    else:
        targets = _normal_scores(y) ** np.arange(1, 4)[:, None]
    first, second = _moments(rows, targets)
    shrink = sds**2 / (sds**2 + np.sum(sds**2) / rows.shape[1] * 3)
    matrices = [shrink[:, None] * (first + 0.01 * second) * shrink, first + second, second]
    return [top_eigenvectors(matrix, d) for matrix in matrices]


def further_directions(
    rows: np.ndarray, basis: np.ndarray, residuals: np.ndarray, d: int
) -> list[np.ndarray]:
    """A smaller basis, widened in the ways that its residuals (k, n) suggest."""
    outside = np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :]
    rest, added = outside.T @ rows, d - basis.shape[1]
    residuals = _normal_scores(residuals)
    # A new direction may act only together with the old ones.
    crossed = [residuals * score for score in basis.T @ rows]
    first, second = _moments(rest, np.vstack([residuals, residuals[:1] ** 2]))
    matrices = [first, second, first + second]
    if crossed:
        together = _moments(rest, np.vstack(crossed))[0]
        matrices = [first + second + together, together, first, second]
    return [np.hstack([basis, outside @ top_eigenvectors(matrix, added)]) for matrix in matrices]


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return ndtri((rankdata(values, axis=-1) - 0.5) / values.shape[-1])


def _moments(rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Σ E[t·x]E[t·x]ᵀ and Σ E[t·xxᵀ]²/2, over an orthonormal basis t of the centred targets."""
    _, sizes, targets = np.linalg.svd(targets - targets.mean(1, keepdims=True), full_matrices=False)
    targets = targets[sizes > 1e-8 * sizes[0]] / np.sqrt(rows.shape[1])
    means = rows @ targets.T
    second = np.zeros((len(rows), len(rows)))
    for target in targets:
        scatter = (rows * target) @ rows.T
        second += scatter @ scatter / 2
    return means @ means.T, second
