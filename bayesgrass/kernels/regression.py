"""The evidence of a conjugate linear regression, from its Gram matrices, with gradients."""

import numpy as np

from bayesgrass.kernels.jit import kernel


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
    last = size - 1
    values, prior_gradients = np.empty(count), np.empty((count, 2))
    gram_gradients, scale_gradients = np.zeros(grams.shape), np.zeros(scales.shape)
    work, pivots = np.empty((size, size)), np.empty(size)
    for n in range(count):
        work.fill(0.0)
        for k in range(domains):
            gram, scale = grams[n, k], scales[n, k]
            for s in range(size):
                if scale[s] != 0.0:
                    for t in range(size):
                        work[s, t] += scale[s] * scale[t] * gram[columns[s], columns[t]]
        for s in range(last):
            work[s, s] += 1.0
        # Sweeping the coefficients leaves −(I + DᵀD)⁻¹, their mean, and R in the corner.
        logdet = 0.0
        for s in range(last):
            pivot = work[s, s] if work[s, s] > 0.0 else np.nan
            logdet += np.log(pivot)
            for t in range(size):
                pivots[t] = work[s, t]
            for r in range(size):
                ratio = pivots[r] / pivot
                for t in range(size):
                    work[r, t] -= ratio * pivots[t]
            for t in range(size):
                work[s, t] = work[t, s] = pivots[t] / pivot
            work[s, s] = -1.0 / pivot
        spread = prior[n, 0] + 0.5 * max(work[last, last], 0.0)
        values[n] = -0.5 * logdet - prior[n, 1] * np.log(spread)
        prior_gradients[n, 0], prior_gradients[n, 1] = -prior[n, 1] / spread, -np.log(spread)

        for t in range(last):
            pivots[t] = -work[t, last]
            work[t, last] = work[last, t] = 0.0
        pivots[last], work[last, last] = 1.0, 0.0
        for s in range(size):
            for t in range(size):
                work[s, t] = 0.5 * (work[s, t] + prior_gradients[n, 0] * pivots[s] * pivots[t])
        for k in range(domains):
            gram, scale, pulled = grams[n, k], scales[n, k], gram_gradients[n, k]
            for s in range(size):
                total = 0.0
                for t in range(size):
                    part = work[s, t] * scale[t]
                    total += part * gram[columns[s], columns[t]]
                    pulled[columns[s], columns[t]] += scale[s] * part
                scale_gradients[n, k, s] = 2.0 * total
    return values, gram_gradients, scale_gradients, prior_gradients
