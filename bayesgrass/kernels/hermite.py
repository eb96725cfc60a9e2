"""The smooth link's series in whitened scores u, and its gradient.

There is one feature for each multi-index k, by rising degree |k|. With He normalised, and a
``window`` of two numbers (r, b), they are::

    |k| ≤ 1    1 and u_j
    |k| = 2    He_k(v), where v = u·(1 + (b‖u‖²)²)^(−1/4) is u itself near the data, and bounded
    |k| ≥ 3    s^(d/2)·exp(−r‖u‖²)·He_k(s·u), where s² = 1 + 4r

The last are Hermite functions, orthonormal under N(0, I), and vanish far from the data. A window
of zeros gives the plain polynomials. Turning u turns the features of each degree among themselves.
The tables ``powers`` and ``lower`` are those of ``kernels.polynomial`` without the response's row,
and reach degree 2 at least.

Scores are (particles, d, rows), and coefficients (particles, outputs, features).
"""

import numpy as np

from bayesgrass.kernels.jit import kernel
from bayesgrass.kernels.products import add_products, multiply

# Rows in a block: their features should stay in the cache.
BLOCK = 208


@kernel
def _block_length(rows: int) -> int:
    blocks = max(1, -(-rows // BLOCK))
    return 16 * max(1, -(-rows // (16 * blocks)))


@kernel
def _load(whole: np.ndarray, start: int, block: np.ndarray) -> None:
    for j in range(len(whole)):
        source = whole[j, start : start + block.shape[1]]
        for i in range(len(source)):
            block[j, i] = source[i]
        for i in range(len(source), block.shape[1]):
            block[j, i] = 0.0


@kernel
def _store(block: np.ndarray, start: int, whole: np.ndarray) -> None:
    for j in range(len(whole)):
        place = whole[j, start : start + block.shape[1]]
        for i in range(len(place)):
            place[i] = block[j, i]


@kernel
def _decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to about 1e-14, in a form that vectorises."""
    t = x / 32
    tail = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880)))
    value = 1 / (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * tail))))))
    for _ in range(5):
        value *= value
    return value


@kernel
def _row(index: int, low: int) -> int:
    """Where `_fill` puts a Hermite function."""
    return index + low if index >= low else index


@kernel
def _fill(
    u: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    window: np.ndarray,
    radial: np.ndarray,
    work: np.ndarray,
) -> None:
    """Put ‖u‖² and ‖v‖²/‖u‖² in ``radial``, and the features in the last rows of ``work``.

    Its first rows get the Hermite functions up to degree 2, from which the others follow.
    """
    d, m = u.shape
    low, rate, bound = len(work) - len(powers), window[0], window[1]
    for i in range(m):
        radial[0, i], work[low, i] = 0.0, 1.0
    for j in range(d):
        for i in range(m):
            radial[0, i] += u[j, i] * u[j, i]
        for i in range(m):
            work[low + 1 + j, i] = u[j, i]
    for i in range(m):
        radial[1, i] = 1.0 / np.sqrt(1.0 + (bound * radial[0, i]) ** 2)
    a = low + d + 1
    for j in range(d):
        for k in range(j, d):
            scale, shift = (np.sqrt(0.5), np.sqrt(0.5)) if j == k else (1.0, 0.0)
            for i in range(m):
                work[a, i] = scale * radial[1, i] * u[j, i] * u[k, i] - shift
            a += 1
    if len(powers) == low:
        return
    stretch = np.sqrt(1.0 + 4.0 * rate)
    height = stretch ** (d / 2)
    for i in range(m):
        work[0, i] = height * _decay(rate * radial[0, i])
    for a in range(1, len(powers)):
        j = 0
        while powers[a, j] == 0:
            j += 1
        once, twice = lower[a, j], lower[lower[a, j], j]
        rise, pull = stretch / np.sqrt(powers[a, j]), np.sqrt(1.0 - 1.0 / powers[a, j])
        new, last, before = _row(a, low), _row(once, low), _row(twice, low)
        for i in range(m):
            work[new, i] = rise * u[j, i] * work[last, i] - pull * work[before, i]


@kernel
def _workspace(d: int, size: int, m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty((d, m)), np.empty((2, m)), np.zeros((size + (d + 1) * (d + 2) // 2, m))


@kernel
def hermite_features(
    scores: np.ndarray, powers: np.ndarray, lower: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """The features (features, rows) of one particle's scores (d, rows)."""
    _, radial, work = _workspace(len(scores), len(powers), scores.shape[1])
    _fill(scores, powers, lower, window, radial, work)
    return work[-len(powers) :]


@kernel
def hermite_series(
    scores: np.ndarray,
    coefficients: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    window: np.ndarray,
) -> tuple[np.ndarray]:
    """The series' values, (particles, outputs, rows)."""
    count, d, rows = scores.shape
    outputs, m = coefficients.shape[1], _block_length(rows)
    values, block = np.empty((count, outputs, rows)), np.empty((outputs, m))
    u, radial, work = _workspace(d, len(powers), m)
    features = work[-len(powers) :]
    for n in range(count):
        for start in range(0, rows, m):
            _load(scores[n], start, u)
            _fill(u, powers, lower, window, radial, work)
            multiply(coefficients[n], features, block)
            _store(block, start, values[n])
    return (values,)


@kernel
def _derivatives(
    coefficients: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    rate: float,
    hessian: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The quadratic's second derivatives, and weights on ``work`` for the Hermite functions.

    Those are a row for each score's derivative under a fixed envelope, and a row for the value.
    """
    d = len(hessian)
    low, a = weights.shape[1] - len(powers), d + 1
    for j in range(d):
        for k in range(j, d):
            hessian[j, k] = hessian[k, j] = coefficients[a] * (np.sqrt(2.0) if j == k else 1.0)
            a += 1
    for a in range(low, len(powers)):
        weights[d, a + low] = coefficients[a]
        for j in range(d):
            if powers[a, j]:
                slope = np.sqrt((1.0 + 4.0 * rate) * powers[a, j])
                weights[j, _row(lower[a, j], low)] = slope * coefficients[a]


@kernel
def hermite_series_gradient(
    scores: np.ndarray,
    coefficients: np.ndarray,
    cotangents: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    window: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Pull a gradient in the series' values back to the scores and the coefficients."""
    count, d, rows = scores.shape
    outputs, size, m = coefficients.shape[1], len(powers), _block_length(rows)
    by_scores, by_coefficients = np.empty(scores.shape), np.zeros(coefficients.shape)
    u, radial, work = _workspace(d, size, m)
    features, curved = work[-size:], 2 * size > len(work)
    hessians, weights = np.empty((outputs, d, d)), np.zeros((outputs, d + 1, len(work)))
    pulled, total, outward = np.empty((outputs, m)), np.empty((d, m)), np.empty(m)
    rate, bound = window[0], window[1]
    bowl, waves = np.empty((d, m)), np.zeros((d + 1, m))
    for n in range(count):
        for o in range(outputs):
            _derivatives(coefficients[n, o], powers, lower, rate, hessians[o], weights[o])
        for start in range(0, rows, m):
            _load(scores[n], start, u)
            _load(cotangents[n], start, pulled)
            _fill(u, powers, lower, window, radial, work)
            add_products(pulled, features, by_coefficients[n], False)
            total.fill(0.0)
            for o in range(outputs):
                multiply(hessians[o], u, bowl)
                if curved:
                    multiply(weights[o], work, waves)
                outward.fill(0.0)
                for j in range(d):
                    for i in range(m):
                        outward[i] += u[j, i] * bowl[j, i]
                for i in range(m):
                    bend = radial[0, i] * radial[1, i] ** 3 * bound**2
                    outward[i] = bend * outward[i] + 2.0 * rate * waves[d, i]
                for j in range(d):
                    line = coefficients[n, o, 1 + j]
                    for i in range(m):
                        along = line + radial[1, i] * bowl[j, i] + waves[j, i]
                        total[j, i] += pulled[o, i] * (along - outward[i] * u[j, i])
            _store(total, start, by_scores[n])
    return by_scores, by_coefficients
