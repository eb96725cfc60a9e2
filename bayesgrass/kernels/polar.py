"""The polar factor, which is the nearest frame to a matrix, and its gradient."""

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def polar_factors(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write each (p, d) matrix as U·V·diag(s)·Vᵀ, for a frame U. Returns U, V and s."""
    count, p, d = matrices.shape
    frames = np.full((count, p, d), np.nan)
    axes, lengths = np.full((count, d, d), np.nan), np.full((count, d), np.nan)
    for n in range(count):
        if np.isfinite(matrices[n].sum()):
            left, lengths[n], right = np.linalg.svd(matrices[n], full_matrices=False)
            frames[n], axes[n] = left @ right, right.T
    return frames, axes, lengths


@kernel
def polar_gradient(
    frames: np.ndarray, axes: np.ndarray, lengths: np.ndarray, cotangents: np.ndarray
) -> tuple[np.ndarray]:
    """Pull a gradient in U back to the matrix. It divides by sums of the s, so ties do no harm."""
    count, _, d = frames.shape
    gradients = np.empty(frames.shape)
    for n in range(count):
        left, turned = frames[n] @ axes[n], cotangents[n] @ axes[n]
        overlap = left.T @ turned
        inside = np.empty((d, d))
        for a in range(d):
            for b in range(d):
                spin = (overlap[a, b] - overlap[b, a]) / (lengths[n, a] + lengths[n, b])
                inside[a, b] = spin - overlap[a, b] / lengths[n, b]
        gradients[n] = (turned / lengths[n] + left @ inside) @ axes[n].T
    return (gradients,)
