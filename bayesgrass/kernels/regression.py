"""The evidence of a conjugate linear regression, from its Gram matrices, with gradients."""

import numpy as np

from bayesgrass.kernels.jit import kernel
from bayesgrass.kernels.lanes import from_lanes, invert, to_lanes


@kernel
def regression_evidence(
    grams: np.ndarray, scales: np.ndarray, prior: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute −½·log|I + DᵀD| − c·log(b + R/2), R being the penalised residual sum of squares.

    The coefficients are independent N(0, σ²). In domain k, column t of the design D is
    ``scales[k, t]`` times feature ``columns[t]``, whose products are in ``grams[k]``. The last
    column is the response, and ``prior`` is (b, c). Returns the value and its gradients in the
    Gram matrices, the scales and the prior.
    """
    count, domains, size = scales.shape
    width, last, lanes = grams.shape[2], size - 1, max(1, min(count, 32))
    values, prior_gradients = np.empty(count), np.empty((count, 2))
    gram_gradients, scale_gradients = np.empty(grams.shape), np.empty(scales.shape)
    gram, scale = np.empty((domains, width, width, lanes)), np.empty((domains, size, lanes))
    pulled, scale_gradient = np.empty(gram.shape), np.empty(scale.shape)
    work, logdet, weight = np.empty((1, size, size, lanes)), np.empty((1, lanes)), np.empty(lanes)
    matrix, half, solved = work[0], np.full((1, lanes), -0.5), np.empty((size, lanes))

    for first in range(0, count, lanes):
        start = min(first, count - lanes)  # the last block overlaps the one before
        to_lanes(grams.reshape(count, -1), start, gram.reshape(-1, lanes))
        to_lanes(scales.reshape(count, -1), start, scale.reshape(-1, lanes))
        matrix.fill(0.0)
        for s in range(size):
            for b in range(lanes):
                matrix[s, s, b] = 1.0 if s < last else 2.0 * prior[start + b, 0]
            for k in range(domains):
                for t in range(s + 1):
                    i, j = columns[s], columns[t]
                    for b in range(lanes):
                        matrix[s, t, b] += scale[k, s, b] * scale[k, t, b] * gram[k, i, j, b]
        # With 2b added to the corner, the inverse's corner is 1 / (2b + R).
        invert(work, half, logdet)
        for b in range(lanes):
            n, spread = start + b, -0.25 / matrix[last, last, b]
            values[n] = 0.5 * (np.log(2.0 * spread) - logdet[0, b]) - prior[n, 1] * np.log(spread)
            prior_gradients[n, 0], prior_gradients[n, 1] = -prior[n, 1] / spread, -np.log(spread)
            weight[b] = 8.0 * (0.5 - prior[n, 1]) * spread
            for s in range(size):
                solved[s, b] = matrix[last, s, b]

        pulled.fill(0.0)
        scale_gradient.fill(0.0)
        for s in range(size):
            for t in range(s + 1):
                for b in range(lanes):
                    matrix[s, t, b] += weight[b] * solved[s, b] * solved[t, b]
        for k in range(domains):
            for s in range(size):
                for t in range(size):
                    i, j, high, low = columns[s], columns[t], max(s, t), min(s, t)
                    for b in range(lanes):
                        part = matrix[high, low, b] * scale[k, t, b]
                        scale_gradient[k, s, b] += 2.0 * part * gram[k, i, j, b]
                        pulled[k, i, j, b] += part * scale[k, s, b]
        from_lanes(pulled.reshape(-1, lanes), start, gram_gradients.reshape(count, -1))
        from_lanes(scale_gradient.reshape(-1, lanes), start, scale_gradients.reshape(count, -1))
    return values, gram_gradients, scale_gradients, prior_gradients
