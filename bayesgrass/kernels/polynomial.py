"""Polynomial features of projected rows, their Gram matrix, and its gradient.

The features are products of normalised Hermite polynomials. Turning the coordinates turns those of
each degree among themselves, so independent coefficients make a prior that ignores the basis.
Feature a has the multi-index ``powers[a]``, and ``lower[a, j]`` is the feature with one power of
coordinate j less. Both tables end with a row for the response, which is carried along as a feature.

Rows come in ``blocks`` (B, p + 2, m) that hold x, 1 and y in each column, and zeros as padding. A
map (p + 1, d) takes [x, 1] to the coordinates.
"""

import numpy as np

from bayesgrass.kernels.jit import kernel


# BLAS is up to three times slower than these two on such flat matrices.
@kernel
def _multiply(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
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
def _add_products(left: np.ndarray, right: np.ndarray, out: np.ndarray, lower: bool) -> None:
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


@kernel
def _fill(
    transposed_map: np.ndarray,
    block: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
    coordinates: np.ndarray,
    features: np.ndarray,
) -> None:
    width, m = block.shape
    last = len(powers) - 1
    _multiply(transposed_map, block, coordinates)
    for i in range(m):
        features[0, i] = block[width - 2, i]
        features[last, i] = block[width - 1, i]
    for a in range(1, last):
        j = 0
        while powers[a, j] == 0:
            j += 1
        once, shrink = lower[a, j], 1.0 / np.sqrt(powers[a, j])
        twice, pull = lower[once, j], np.sqrt(powers[a, j] - 1.0)
        for i in range(m):
            features[a, i] = shrink * (
                coordinates[j, i] * features[once, i] - pull * features[twice, i]
            )


@kernel
def polynomial_features(
    maps: np.ndarray, block: np.ndarray, powers: np.ndarray, lower: np.ndarray
) -> np.ndarray:
    """The features (maps, F + 1, m) of one block of rows."""
    features = np.empty((len(maps), len(powers), block.shape[1]))
    coordinates = np.empty((maps.shape[2], block.shape[1]))
    for n in range(len(maps)):
        _fill(maps[n].T.copy(), block, powers, lower, coordinates, features[n])
    return features


@kernel
def polynomial_gram(
    maps: np.ndarray, blocks: np.ndarray, powers: np.ndarray, lower: np.ndarray
) -> tuple[np.ndarray]:
    """The sum over the rows of ffᵀ, f being the features and then the response."""
    size, m = len(powers), blocks.shape[2]
    grams = np.zeros((len(maps), size, size))
    coordinates, features = np.empty((maps.shape[2], m)), np.empty((size, m))
    for n in range(len(maps)):
        transposed = maps[n].T.copy()
        for b in range(len(blocks)):
            _fill(transposed, blocks[b], powers, lower, coordinates, features)
            _add_products(features, features, grams[n], True)
        for a in range(size):
            for c in range(a):
                grams[n, c, a] = grams[n, a, c]
    return (grams,)


@kernel
def polynomial_gram_gradient(
    maps: np.ndarray,
    cotangents: np.ndarray,
    blocks: np.ndarray,
    powers: np.ndarray,
    lower: np.ndarray,
) -> tuple[np.ndarray]:
    """Pull a symmetric gradient in the Gram matrix back to the map."""
    count, width, d = maps.shape
    size, m = len(powers), blocks.shape[2]
    gradients = np.zeros((count, width, d))
    coordinates, features, pulled = np.empty((d, m)), np.empty((size, m)), np.empty((size, m))
    for n in range(count):
        transposed = maps[n].T.copy()
        for b in range(len(blocks)):
            _fill(transposed, blocks[b], powers, lower, coordinates, features)
            _multiply(cotangents[n, 1 : size - 1], features, pulled)
            coordinates.fill(0.0)
            for j in range(d):
                for a in range(1, size - 1):
                    if powers[a, j]:
                        slope, below = 2.0 * np.sqrt(powers[a, j]), lower[a, j]
                        for i in range(m):
                            coordinates[j, i] += slope * features[below, i] * pulled[a - 1, i]
            _add_products(blocks[b], coordinates, gradients[n], False)
    return (gradients,)
