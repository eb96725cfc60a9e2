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

Scores are (particles, d, rows), and coefficients (particles, outputs, features). The series never
forms the Hermite functions: each is a *head*, in all the scores but the last, times a *tail* in the
last, and there are far fewer of those.
"""

import numpy as np

from bayesgrass.kernels.jit import kernel
from bayesgrass.kernels.products import add_products, multiply

# Rows in a block: their features should stay in the cache.
BLOCK = 416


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
def _heads(powers: np.ndarray, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's head, and the feature that each head is by itself."""
    own, plain = np.empty(len(powers), np.int64), np.flatnonzero(powers[:, -1] == 0)
    own[plain] = np.arange(len(plain))
    for a in range(len(powers)):
        if powers[a, -1]:
            own[a] = own[lower[a, -1]]
    return own, plain


@kernel
def _fill_low(u: np.ndarray, bound: float, radial: np.ndarray, low: np.ndarray) -> None:
    """Put ‖u‖² and ‖v‖²/‖u‖² in ``radial``, and the features up to degree 2 in ``low``."""
    d, m = u.shape
    for i in range(m):
        radial[0, i], low[0, i] = 0.0, 1.0
    for j in range(d):
        for i in range(m):
            radial[0, i] += u[j, i] * u[j, i]
            low[1 + j, i] = u[j, i]
    for i in range(m):
        radial[1, i] = 1.0 / np.sqrt(1.0 + (bound * radial[0, i]) ** 2)
    a = d + 1
    for j in range(d):
        for k in range(j, d):
            scale, shift = (np.sqrt(0.5), np.sqrt(0.5)) if j == k else (1.0, 0.0)
            for i in range(m):
                low[a, i] = scale * radial[1, i] * u[j, i] * u[k, i] - shift
            a += 1


@kernel
def _fill_high(
    u: np.ndarray,
    radial: np.ndarray,
    rate: float,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    heads: np.ndarray,
    tails: np.ndarray,
) -> None:
    """The heads, which carry the envelope, and the tails, by Hermite's recurrence."""
    powers, lower, own, plain = tables
    d, m = u.shape
    stretch = np.sqrt(1.0 + 4.0 * rate)
    height = stretch ** (d / 2)
    for i in range(m):
        heads[0, i] = height * _decay(rate * radial[0, i])
    for h in range(1, len(plain)):
        a, j = plain[h], 0
        while powers[a, j] == 0:
            j += 1
        last, before = own[lower[a, j]], own[lower[lower[a, j], j]]
        rise, pull = stretch / np.sqrt(powers[a, j]), np.sqrt(1.0 - 1.0 / powers[a, j])
        for i in range(m):
            heads[h, i] = rise * u[j, i] * heads[last, i] - pull * heads[before, i]
    for i in range(m):
        tails[0, i] = 1.0
    for b in range(1, powers[-1, -1] + 1):
        rise, pull, before = stretch / np.sqrt(b), np.sqrt(1.0 - 1.0 / b), max(b - 2, 0)
        for i in range(m):
            tails[b, i] = rise * u[d - 1, i] * tails[b - 1, i] - pull * tails[before, i]


@kernel
def _workspace(powers: np.ndarray, heads: int, m: int) -> tuple[np.ndarray, ...]:
    """Scores, ``radial``, ``low``, heads, and tails with spare rows of zeros."""
    d, degree = powers.shape[1], powers[-1, -1]
    low, tails = np.empty(((d + 1) * (d + 2) // 2, m)), np.zeros((degree + 3, m))
    return np.empty((d, m)), np.empty((2, m)), low, np.empty((heads, m)), tails


@kernel
def hermite_features(
    scores: np.ndarray, powers: np.ndarray, lower: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """The features (features, rows) of one particle's scores (d, rows)."""
    own, plain = _heads(powers, lower)
    _, radial, low, heads, tails = _workspace(powers, len(plain), scores.shape[1])
    features = np.empty((len(powers), scores.shape[1]))
    _fill_low(scores, window[1], radial, features)
    if len(powers) > len(low):
        _fill_high(scores, radial, window[0], (powers, lower, own, plain), heads, tails)
    for a in range(len(low), len(powers)):
        for i in range(scores.shape[1]):
            features[a, i] = heads[own[a], i] * tails[powers[a, -1], i]
    return features


@kernel
def hermite_series(
    scores: np.ndarray,
    coefficients: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    window: np.ndarray,
) -> tuple[np.ndarray]:
    """The series' values, (particles, outputs, rows)."""
    count, _, rows = scores.shape
    outputs, m, degree = coefficients.shape[1], _block_length(rows), powers[-1, -1]
    own, plain = _heads(powers, lower)
    u, radial, low, heads, tails = _workspace(powers, len(plain), m)
    values, block = np.empty((count, outputs, rows)), np.empty((outputs, m))
    grid, lengths = np.zeros((outputs, len(plain), len(tails))), degree + 1 - powers[plain].sum(1)
    for n in range(count):
        for o in range(outputs):
            for a in range(len(low), len(powers)):
                grid[o, own[a], powers[a, -1]] = coefficients[n, o, a]
        for start in range(0, rows, m):
            _load(scores[n], start, u)
            _fill_low(u, window[1], radial, low)
            multiply(coefficients[n, :, : len(low)], low, block)
            if degree > 2:
                _fill_high(u, radial, window[0], (powers, lower, own, plain), heads, tails)
                for o in range(outputs):
                    _add_high(grid[o], lengths, heads, tails, block[o])
            _store(block, start, values[n])
    return (values,)


@kernel
def _add_high(
    grid: np.ndarray, lengths: np.ndarray, heads: np.ndarray, tails: np.ndarray, out: np.ndarray
) -> None:
    """Add Σ grid[h, b]·heads[h]·tails[b] over b < lengths[h], three terms a pass."""
    for h in range(len(heads)):
        for b in range(0, lengths[h], 3):
            c0, c1, c2 = grid[h, b], grid[h, b + 1], grid[h, b + 2]
            for i in range(len(out)):
                tail = c0 * tails[b, i] + c1 * tails[b + 1, i] + c2 * tails[b + 2, i]
                out[i] += heads[h, i] * tail


@kernel
def _pull_high(
    grids: np.ndarray,
    lengths: np.ndarray,
    heads: np.ndarray,
    tails: np.ndarray,
    cotangent: np.ndarray,
    sums: np.ndarray,
    by_heads: np.ndarray,
    by_last: np.ndarray,
) -> None:
    """Add the cotangent's product with each term to ``sums``, and get the series' derivatives.

    Those are in each head, and in the last score through the tails. ``grids`` holds the
    coefficients of the series, and of the second of these.
    """
    by_heads.fill(0.0)
    by_last.fill(0.0)
    for h in range(len(heads)):
        for b in range(0, lengths[h], 3):
            c0, c1, c2 = grids[0, h, b], grids[0, h, b + 1], grids[0, h, b + 2]
            e0, e1, e2 = grids[1, h, b], grids[1, h, b + 1], grids[1, h, b + 2]
            s0 = s1 = s2 = 0.0
            for i in range(len(cotangent)):
                t0, t1, t2, head = tails[b, i], tails[b + 1, i], tails[b + 2, i], heads[h, i]
                weight = cotangent[i] * head
                s0 += weight * t0
                s1 += weight * t1
                s2 += weight * t2
                by_heads[h, i] += c0 * t0 + c1 * t1 + c2 * t2
                by_last[i] += head * (e0 * t0 + e1 * t1 + e2 * t2)
            sums[h, b] += s0
            sums[h, b + 1] += s1
            sums[h, b + 2] += s2


@kernel
def _pull_heads(
    rate: float,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    heads: np.ndarray,
    by_heads: np.ndarray,
    waves: np.ndarray,
) -> None:
    """Put in ``waves`` the other scores' derivatives under a fixed envelope, and last the value."""
    powers, lower, own, plain = tables
    d, m = len(waves) - 1, heads.shape[1]
    waves[: d - 1].fill(0.0)
    waves[d].fill(0.0)
    for h, a in enumerate(plain):
        for i in range(m):
            waves[d, i] += heads[h, i] * by_heads[h, i]
        for j in range(d - 1):
            if powers[a, j]:
                slope, below = np.sqrt((1.0 + 4.0 * rate) * powers[a, j]), own[lower[a, j]]
                for i in range(m):
                    waves[j, i] += slope * heads[below, i] * by_heads[h, i]


@kernel
def _pull_scores(
    coefficients: np.ndarray,
    u: np.ndarray,
    radial: np.ndarray,
    window: np.ndarray,
    waves: np.ndarray,
    cotangent: np.ndarray,
    bowl: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add one output's part of the scores' gradient to ``total``. ``bowl`` is scratch."""
    (d, m), rate, bound = u.shape, window[0], window[1]
    bowl.fill(0.0)
    a = d + 1
    for j in range(d):
        for k in range(j, d):
            half = coefficients[a] * (np.sqrt(0.5) if j == k else 1.0)
            for one, other in ((j, k), (k, j)):
                for i in range(m):
                    bowl[one, i] += half * u[other, i]
            a += 1
    for j in range(d):
        for i in range(m):
            bowl[d, i] += u[j, i] * bowl[j, i]
    for i in range(m):
        bend = radial[0, i] * radial[1, i] ** 3 * bound**2
        bowl[d, i] = bend * bowl[d, i] + 2.0 * rate * waves[d, i]
    for j in range(d):
        line = coefficients[1 + j]
        for i in range(m):
            along = line + radial[1, i] * bowl[j, i] + waves[j, i]
            total[j, i] += cotangent[i] * (along - bowl[d, i] * u[j, i])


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
    outputs, m, degree = coefficients.shape[1], _block_length(rows), powers[-1, -1]
    own, plain = _heads(powers, lower)
    tables, lengths = (powers, lower, own, plain), degree + 1 - powers[plain].sum(1)
    u, radial, low, heads, tails = _workspace(powers, len(plain), m)
    by_scores, by_coefficients = np.empty(scores.shape), np.zeros(coefficients.shape)
    grids = np.zeros((outputs, 2, len(plain), len(tails)))
    sums = np.empty((outputs, len(plain), len(tails)))
    pulled, total, by_heads = np.empty((outputs, m)), np.empty((d, m)), np.empty(heads.shape)
    bowl, waves = np.empty((d + 1, m)), np.zeros((d + 1, m))
    slopes = np.sqrt((1.0 + 4.0 * window[0]) * np.arange(degree + 1))
    for n in range(count):
        sums.fill(0.0)
        for o in range(outputs):
            for a in range(len(low), len(powers)):
                b = powers[a, -1]
                grids[o, 0, own[a], b] = coefficients[n, o, a]
                if b:
                    grids[o, 1, own[a], b - 1] = slopes[b] * coefficients[n, o, a]
        for start in range(0, rows, m):
            _load(scores[n], start, u)
            _load(cotangents[n], start, pulled)
            _fill_low(u, window[1], radial, low)
            add_products(pulled, low, by_coefficients[n, :, : len(low)], False)
            if degree > 2:
                _fill_high(u, radial, window[0], tables, heads, tails)
            total.fill(0.0)
            for o in range(outputs):
                row = pulled[o]
                if degree > 2:
                    _pull_high(
                        grids[o], lengths, heads, tails, row, sums[o], by_heads, waves[d - 1]
                    )
                    _pull_heads(window[0], tables, heads, by_heads, waves)
                _pull_scores(coefficients[n, o], u, radial, window, waves, row, bowl, total)
            _store(total, start, by_scores[n])
        for o in range(outputs):
            for a in range(len(low), len(powers)):
                by_coefficients[n, o, a] = sums[o, own[a], powers[a, -1]]
    return by_scores, by_coefficients
