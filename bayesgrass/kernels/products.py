"""Products of small matrices with blocks of rows. BLAS is up to three times slower on these."""

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def multiply(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Set ``out`` to ``weights @ rows[:k]``, k being the weights' width."""
    count, k = weights.shape
    m = rows.shape[1]
    for a in range(count):
        for i in range(m):
            out[a, i] = 0.0
        for c in range(0, k - 3, 4):
            w0, w1, w2, w3 = weights[a, c], weights[a, c + 1], weights[a, c + 2], weights[a, c + 3]
            for i in range(m):
                out[a, i] += (
                    w0 * rows[c, i]
                    + w1 * rows[c + 1, i]
                    + w2 * rows[c + 2, i]
                    + w3 * rows[c + 3, i]
                )
        for c in range(k - k % 4, k):
            weight = weights[a, c]
            for i in range(m):
                out[a, i] += weight * rows[c, i]


@kernel
def add_products(left: np.ndarray, right: np.ndarray, out: np.ndarray, lower: bool) -> None:
    """Add ``left @ right.T`` to ``out`` as far as it reaches, or at least to its lower triangle."""
    for a in range(0, out.shape[0], 2):
        a1 = min(a + 1, out.shape[0] - 1)
        for c in range(0, a + 1 if lower else out.shape[1], 2):
            c1 = min(c + 1, out.shape[1] - 1)
            s00 = s01 = s10 = s11 = 0.0
            for i in range(left.shape[1]):
                s00 += left[a, i] * right[c, i]
                s01 += left[a, i] * right[c1, i]
                s10 += left[a1, i] * right[c, i]
                s11 += left[a1, i] * right[c1, i]
            out[a, c] += s00
            out[a, c1] += s01 if c1 > c else 0.0
            out[a1, c] += s10 if a1 > a else 0.0
            out[a1, c1] += s11 if a1 > a and c1 > c else 0.0
