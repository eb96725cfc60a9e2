"""Gram–Schmidt orthonormalisation and its gradient."""

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def gram_schmidt(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factor each (p, d) matrix as QR, with a positive diagonal in R."""
    count, p, d = matrices.shape
    frames = np.empty((count, p, d))
    factors = np.zeros((count, d, d))
    columns = np.empty((d, p))
    for n in range(count):
        for a in range(d):
            before = 0.0
            for i in range(p):
                columns[a, i] = matrices[n, i, a]
                before += columns[a, i] ** 2
            after = before
            for _ in range(2 if a else 0):
                for c in range(a):
                    overlap = 0.0
                    for i in range(p):
                        overlap += columns[c, i] * columns[a, i]
                    for i in range(p):
                        columns[a, i] -= overlap * columns[c, i]
                    factors[n, c, a] += overlap
                after = 0.0
                for i in range(p):
                    after += columns[a, i] ** 2
                # A second pass is needed only when the first cancelled most of the column.
                if after > 0.1 * before:
                    break
            factors[n, a, a] = np.sqrt(after)
            shrink = 1.0 / factors[n, a, a]
            for i in range(p):
                columns[a, i] *= shrink
                frames[n, i, a] = columns[a, i]
    return frames, factors


@kernel
def gram_schmidt_gradient(
    frames: np.ndarray, factors: np.ndarray, cotangents: np.ndarray
) -> tuple[np.ndarray]:
    """Pull a gradient G in Q back to the factored matrix: (G − QS)R⁻ᵀ.

    S is symmetric and shares its upper triangle with QᵀG. Unlike the gradient of a polar factor
    taken through an SVD, this stays right at tied singular values.
    """
    count, p, d = frames.shape
    gradients = np.empty((count, p, d))
    basis, work, overlaps = np.empty((d, p)), np.empty((d, p)), np.empty((d, d))
    for n in range(count):
        for a in range(d):
            for i in range(p):
                basis[a, i] = frames[n, i, a]
                work[a, i] = cotangents[n, i, a]
            for c in range(a + 1):
                overlap = 0.0
                for i in range(p):
                    overlap += basis[c, i] * work[a, i]
                overlaps[a, c] = overlaps[c, a] = overlap
        for a in range(d - 1, -1, -1):
            for c in range(d):
                weight = overlaps[a, c]
                for i in range(p):
                    work[a, i] -= weight * basis[c, i]
            for c in range(a + 1, d):
                weight = factors[n, a, c]
                for i in range(p):
                    work[a, i] -= weight * work[c, i]
            shrink = 1.0 / factors[n, a, a]
            for i in range(p):
                work[a, i] *= shrink
                gradients[n, i, a] = work[a, i]
    return (gradients,)
