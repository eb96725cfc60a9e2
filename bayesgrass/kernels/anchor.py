"""The factor that holds a frame's latent matrix in place: see ``inference.anchor``."""

import math

import numpy as np

from bayesgrass.kernels.jit import kernel
from bayesgrass.kernels.orthonormal import gram_schmidt


@kernel
def sphere_moments(size: int, x: float) -> tuple[float, float]:
    """log E exp(x·u₁) − x for u uniform on the unit sphere of R^size, and its slope plus 1."""
    half = size / 2
    total, term, slope, k = 1.0, 1.0, 0.0, 0
    if x < 20 + half * half:
        while term > 1e-17 * total:
            k += 1
            term *= x * x / (4 * k * (half + k - 1))
            total += term
            slope += 2 * k * term
        return math.log(total) - x, slope / (total * max(x, 1e-300))
    # Hankel's expansion of the Bessel function.
    while abs(term) > 1e-15 and k < 40:
        k += 1
        term *= ((2 * k - 1) ** 2 - (size - 2) ** 2) / (8 * k * x)
        total += term
        slope -= k * term
    level = math.lgamma(half) + (half - 0.5) * math.log(2 / x) - 0.5 * math.log(4 * math.pi)
    return level + math.log(total), 1 + (slope / total + 0.5 - half) / x


@kernel
def add_anchor(
    particles: np.ndarray,
    start: int,
    axes: np.ndarray,
    pulls: np.ndarray,
    tightening: np.ndarray,
    rows: int,
    values: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Add the log factor of the latent Z = QR at ``start``, less a constant, and its gradient.

    For column j that is κ·vᵀq − log E exp(κ·vᵀu) + t·((rows − j)·log R_jj − ‖z‖²/2), with the
    row v of ``axes``, the pull κ, the tightening t, and u uniform in the span of columns j onward.
    """
    count, (d, p) = len(particles), axes.shape
    latents = particles[:, start : start + p * d].copy().reshape(count, p, d)
    frames, factors = gram_schmidt(latents)
    basis, work = np.empty((d, p)), np.empty((d, p))
    overlaps, slopes = np.empty((d, d)), np.empty((d, d))
    for n in range(count):
        for k in range(d):
            for i in range(p):
                basis[k, i] = frames[n, i, k]
        for j in range(d):
            squares = 1e-300
            for k in range(d):
                overlap = 0.0
                for i in range(p):
                    overlap += axes[j, i] * basis[k, i]
                overlaps[j, k] = overlap
                squares += overlap * overlap if k >= j else 0.0
            reach = math.sqrt(squares)
            level, mean = sphere_moments(d - j, pulls[j] * reach if reach < 2 else 0.0)
            values[n] += pulls[j] * (overlaps[j, j] - reach) - level
            for k in range(j, d):
                slopes[j, k] = pulls[j] * ((k == j) - mean * overlaps[j, k] / reach)
        # The gradient in Q is G = V·slopes. Pull it back as `gram_schmidt_gradient` does.
        for k in range(d - 1, -1, -1):
            work[k] = 0.0
            for c in range(d):
                low, high = min(c, k), max(c, k)
                inside = tightening[k] * (rows - k) if c == k else 0.0
                for j in range(high + 1):
                    inside -= overlaps[j, low] * slopes[j, high]
                weight, other = (slopes[c, k], axes[c]) if c <= k else (-factors[n, k, c], work[c])
                for i in range(p):
                    work[k, i] += inside * basis[c, i] + weight * other[i]
            squares, shrink = 0.0, 1 / factors[n, k, k]
            for i in range(p):
                work[k, i] *= shrink
                squares += latents[n, i, k] ** 2
                gradients[n, start + i * d + k] += work[k, i] - tightening[k] * latents[n, i, k]
            values[n] -= tightening[k] * ((rows - k) * np.log(shrink) + squares / 2)
