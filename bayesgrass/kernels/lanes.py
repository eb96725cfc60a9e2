"""Small matrices with a block of particles along the last axis (the "lanes").

The algebra of each particle is too short to vectorise, but the same step for many particles is not.
"""

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def to_lanes(batch: np.ndarray, start: int, block: np.ndarray) -> None:
    rows = batch[start:]
    for b in range(block.shape[1]):
        for i in range(block.shape[0]):
            block[i, b] = rows[b, i]


@kernel
def from_lanes(block: np.ndarray, start: int, batch: np.ndarray) -> None:
    rows = batch[start:]
    for b in range(block.shape[1]):
        for i in range(block.shape[0]):
            rows[b, i] = block[i, b]


@kernel
def invert(sums: np.ndarray, coefficient: np.ndarray, logdet: np.ndarray) -> None:
    """Store each log|M| and overwrite M's lower triangle by c·M⁻¹, by symmetric sweeps."""
    n_sums, d, _, lanes = sums.shape
    column, ratio, running = np.empty((d, lanes)), np.empty((d, lanes)), np.empty(lanes)
    for k in range(n_sums):
        for b in range(lanes):
            logdet[k, b], running[b] = 0.0, 1.0
        for s in range(d):
            for a in range(d):
                high, low = max(a, s), min(a, s)
                for b in range(lanes):
                    column[a, b] = sums[k, high, low, b]
            for b in range(lanes):
                pivot = column[s, b] if column[s, b] > 0.0 else np.nan
                running[b] *= pivot
                ratio[s, b] = 1.0 / pivot
            for a in range(d):
                if a != s:
                    for b in range(lanes):
                        ratio[a, b] = column[a, b] * ratio[s, b]
            for a in range(d):
                for c in range(a + 1):
                    if a == s and c == s:
                        for b in range(lanes):
                            sums[k, a, c, b] = -ratio[s, b]
                    elif a == s or c == s:
                        other = a + c - s
                        for b in range(lanes):
                            sums[k, a, c, b] = ratio[other, b]
                    else:
                        for b in range(lanes):
                            sums[k, a, c, b] -= ratio[a, b] * column[c, b]
            # Logarithms are dear, and a product of five pivots is far from overflow.
            if s % 5 == 4 or s == d - 1:
                for b in range(lanes):
                    logdet[k, b] += np.log(running[b])
                    running[b] = 1.0
        for a in range(d):
            for c in range(a + 1):
                for b in range(lanes):
                    sums[k, a, c, b] *= -coefficient[k, b]
