"""A tabulated function of one variable."""

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def cubic_spline(points: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and slopes of a piecewise cubic, continued as a line beyond its knots.

    A row of ``table`` holds a knot and then the coefficients about it, from the cube down.
    """
    values, slopes = np.empty(len(points)), np.empty(len(points))
    for n in range(len(points)):
        low, high = 0, len(table)
        while high - low > 1:
            middle = (low + high) // 2
            if table[middle, 0] <= points[n]:
                low = middle
            else:
                high = middle
        t = points[n] - table[low, 0]
        curved = max(t, 0.0) if high < len(table) else 0.0
        cube, square, slope = table[low, 1] * curved, table[low, 2], table[low, 3]
        values[n] = ((cube + square) * curved + slope) * t + table[low, 4]
        slopes[n] = (3 * cube + 2 * square) * curved + slope
    return values, slopes
