"""A row with missing cells has uncertain scores. This carries that through the link."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import helmert

# Keeps the square root smooth for a row that has no gap.
LEAST_VARIANCE = 1e-12


@cache
def _corners(d: int) -> np.ndarray:
    """The d + 1 corners (corners, d, 1) of a simplex with mean zero and unit covariance."""
    return (d + 1) ** 0.5 * helmert(d + 1).T[..., None]


def blurred(
    link: Callable[[Any], Any], scores: Any, moves: Any, d: int, shifts: Any = None
) -> tuple[Any, Any]:
    """The mean (..., 1, rows) and variance (..., rows) of a link with one output.

    The scores are normal about ``scores`` (..., d, rows), and the outer products of ``moves``
    (..., d, vectors, rows) sum to their covariance. The link is read at the corners of a simplex
    as wide as they are uncertain, and at its centre: that is exact for a linear link, and for a
    quadratic in one direction. ``shifts`` (..., vectors, rows) are what each move adds to the link
    from outside it. Arrays and tensors both serve.
    """
    widths = ((moves * moves).sum(axis=-2) + LEAST_VARIANCE) ** 0.5
    values = [(link(scores + widths * corner), corner) for corner in _corners(d)]
    mean = sum(value for value, _ in values) / (d + 1)
    slopes = sum(value * corner for value, corner in values) / (widths * (d + 1))
    changes = (slopes[..., None, :] * moves).sum(axis=-3)
    changes = changes if shifts is None else changes + shifts
    bend = (mean - link(scores))[..., 0, :]
    return mean, (changes * changes).sum(axis=-2) + 2 * bend * bend


def gap_moves(
    gaps: np.ndarray | None, projection: np.ndarray, slopes: np.ndarray | None = None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """`blurred`'s moves and shifts, at draws of a projection (draws, p, d) and covariates' slopes.

    ``gaps`` (vectors, columns, rows) are over the p columns and then over the covariates.
    """
    if gaps is None:
        return None, None
    p = projection.shape[1]
    shifts = None if slopes is None else np.tensordot(slopes[:, 0], gaps[:, p:], (1, 1))
    return np.tensordot(projection, gaps[:, :p], (1, 1)), shifts
