"""Log-determinants of weighted sums of projected matrices, with their gradients.

Particles are taken a block at a time and laid along the last axis (the "lanes"), so that one
matrix product projects every fixed matrix and the small d×d algebra runs in vector registers.
"""

import math

import numpy as np

from bayesgrass.kernels.jit import kernel
from bayesgrass.kernels.lanes import from_lanes, invert, to_lanes

_BLOCK_NUMBERS = 2**16  # a block's products should stay in the second-level cache


@kernel
def weighted_logdets(
    frames: np.ndarray,
    weights: np.ndarray,
    coefficients: np.ndarray,
    matrices: np.ndarray,
    vectors: np.ndarray,
    layout: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute Σ_k c_k·log|M_k|, where M_k = Σ_t w_t·ΘᵀB_tΘ over the terms t of sum k.

    The pieces B are the symmetric ``matrices`` (J, p, p) and then vvᵀ for each of the ``vectors``
    (R, p). Row t of ``layout`` holds term t's sum and piece. Returns the value, the K
    log-determinants, and the value's gradients in the frames and in the weights.
    """
    count, p, d = frames.shape
    n_sums, n_terms = coefficients.shape[1], len(layout)
    n_matrices, n_vectors = len(matrices), len(vectors)
    # Even blocks. The limits are not powers of two, whose rows would fight for cache lines.
    most = min(136, max(40, _BLOCK_NUMBERS // (p * d * n_matrices + 1)))
    lanes = max(1, min(count, 8 * math.ceil(count / max(1, math.ceil(count / most)) / 8)))

    values, logdets = np.zeros(count), np.empty((count, n_sums))
    frame_gradients, weight_gradients = np.empty((count, p, d)), np.empty((count, n_terms))

    theta, gradient = np.empty((p, d, lanes)), np.zeros((p, d, lanes))
    products, scores = np.empty((n_matrices, p, d, lanes)), np.empty((n_vectors, d, lanes))
    pieces = np.empty((n_matrices + n_vectors, d, d, lanes))
    sums = np.empty((n_sums, d, d, lanes))
    weight, coefficient = np.empty((n_terms, lanes)), np.empty((n_sums, lanes))
    logdet, weight_gradient = np.empty((n_sums, lanes)), np.empty((n_terms, lanes))
    wide = d * lanes

    for first in range(0, count, lanes):
        start = min(first, count - lanes)  # the last block overlaps the one before
        to_lanes(frames.reshape(count, p * d), start, theta.reshape(p * d, lanes))
        to_lanes(weights, start, weight)
        to_lanes(coefficients, start, coefficient)
        tall = n_matrices * p
        np.dot(matrices.reshape(tall, p), theta.reshape(p, wide), products.reshape(tall, wide))
        if n_vectors:
            np.dot(vectors, theta.reshape(p, wide), scores.reshape(n_vectors, wide))
        _project(theta, products, scores, pieces)
        _combine(pieces, weight, layout[:, 1], layout[:, 0], sums)
        invert(sums, coefficient, logdet)
        _contract(sums, pieces, layout, weight_gradient)
        _combine(sums, weight, layout[:, 0], layout[:, 1], pieces)
        if n_vectors:
            pulled = _pull_scores(scores, pieces[n_matrices:])
            np.dot(vectors.T, pulled.reshape(n_vectors, wide), gradient.reshape(p, wide))
        else:
            gradient.fill(0.0)
        _pull_products(products, pieces, gradient)
        from_lanes(gradient.reshape(p * d, lanes), start, frame_gradients.reshape(count, p * d))
        from_lanes(weight_gradient, start, weight_gradients)
        from_lanes(logdet, start, logdets)
    for n in range(count):
        for k in range(n_sums):
            values[n] += coefficients[n, k] * logdets[n, k]
    return values, logdets, frame_gradients, weight_gradients


@kernel
def _project(
    theta: np.ndarray, products: np.ndarray, scores: np.ndarray, pieces: np.ndarray
) -> None:
    """Fill the lower triangle of each ΘᵀBΘ."""
    n_matrices, p, d, lanes = products.shape
    for j in range(n_matrices):
        for a in range(d):
            for c in range(a + 1):
                for b in range(lanes):
                    pieces[j, a, c, b] = 0.0
                # Four rows at a time, to store the running sum less often.
                for i in range(0, p - 3, 4):
                    for b in range(lanes):
                        pieces[j, a, c, b] += (
                            theta[i, a, b] * products[j, i, c, b]
                            + theta[i + 1, a, b] * products[j, i + 1, c, b]
                            + theta[i + 2, a, b] * products[j, i + 2, c, b]
                            + theta[i + 3, a, b] * products[j, i + 3, c, b]
                        )
                for i in range(p - p % 4, p):
                    for b in range(lanes):
                        pieces[j, a, c, b] += theta[i, a, b] * products[j, i, c, b]
    outer = pieces[n_matrices:]
    for r in range(len(scores)):
        for a in range(d):
            for c in range(a + 1):
                for b in range(lanes):
                    outer[r, a, c, b] = scores[r, a, b] * scores[r, c, b]


@kernel
def _combine(
    source: np.ndarray, weight: np.ndarray, reads: np.ndarray, writes: np.ndarray, out: np.ndarray
) -> None:
    """Set out[writes[t]] to the sum of weight[t]·source[reads[t]], on lower triangles."""
    _, d, _, lanes = out.shape
    out.fill(0.0)
    for t in range(len(reads)):
        j, k = reads[t], writes[t]
        for a in range(d):
            for c in range(a + 1):
                for b in range(lanes):
                    out[k, a, c, b] += weight[t, b] * source[j, a, c, b]


@kernel
def _contract(
    inverses: np.ndarray, pieces: np.ndarray, layout: np.ndarray, out: np.ndarray
) -> None:
    """The gradient in each weight: tr(c·M⁻¹·ΘᵀBΘ)."""
    _, d, _, lanes = pieces.shape
    out.fill(0.0)
    for t in range(len(layout)):
        k, j = layout[t, 0], layout[t, 1]
        for a in range(d):
            for c in range(a + 1):
                copies = 1.0 if a == c else 2.0
                for b in range(lanes):
                    out[t, b] += copies * inverses[k, a, c, b] * pieces[j, a, c, b]


@kernel
def _pull_scores(scores: np.ndarray, adjoints: np.ndarray) -> np.ndarray:
    """The gradient in each vᵀΘ, given the gradient in its outer product."""
    n_vectors, d, lanes = scores.shape
    pulled = np.zeros_like(scores)
    for r in range(n_vectors):
        for a in range(d):
            for c in range(d):
                high, low = max(a, c), min(a, c)
                for b in range(lanes):
                    pulled[r, a, b] += 2.0 * scores[r, c, b] * adjoints[r, high, low, b]
    return pulled


@kernel
def _pull_products(products: np.ndarray, adjoints: np.ndarray, gradient: np.ndarray) -> None:
    """Add 2·BΘ·U for each matrix B, U being the gradient in ΘᵀBΘ."""
    n_matrices, p, d, lanes = products.shape
    for i in range(p):
        for a in range(d):
            for c in range(d):
                high, low = max(a, c), min(a, c)
                for j in range(0, n_matrices - 3, 4):
                    for b in range(lanes):
                        gradient[i, a, b] += 2.0 * (
                            products[j, i, c, b] * adjoints[j, high, low, b]
                            + products[j + 1, i, c, b] * adjoints[j + 1, high, low, b]
                            + products[j + 2, i, c, b] * adjoints[j + 2, high, low, b]
                            + products[j + 3, i, c, b] * adjoints[j + 3, high, low, b]
                        )
                for j in range(n_matrices - n_matrices % 4, n_matrices):
                    for b in range(lanes):
                        gradient[i, a, b] += 2.0 * products[j, i, c, b] * adjoints[j, high, low, b]
