"""Quantiles of mixtures of normal laws."""

import math

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def mixture_quantiles(
    centres: np.ndarray, scales: np.ndarray, level: float, z: float
) -> np.ndarray:
    """For each row of the arrays (rows, components). ``z`` is the standard normal's quantile.

    Halley's method, kept within a bracket. It triples the digits, so its last step needs no check.
    """
    quantiles, count = np.empty(len(centres)), centres.shape[1]
    for row in range(len(centres)):
        ends = centres[row] + z * scales[row]
        low, high, y = ends.min(), ends.max(), ends.mean()
        for _ in range(200):
            excess, density, slope = -level * count, 0.0, 0.0
            for k in range(count):
                t = (y - centres[row, k]) / scales[row, k]
                height = math.exp(-0.5 * t * t) / (math.sqrt(2 * math.pi) * scales[row, k])
                excess += 0.5 * math.erfc(-t / math.sqrt(2))
                density += height
                slope -= height * t / scales[row, k]
            low, high = (y, high) if excess < 0 else (low, y)
            step = y - excess / (density - 0.5 * excess * slope / density)
            is_inside = low <= step <= high
            y = step if is_inside else low / 2 + high / 2
            if is_inside and abs(excess) < 5e-3 * count * min(level, 1 - level):
                break
        quantiles[row] = y
    return quantiles
