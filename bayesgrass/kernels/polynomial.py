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
from bayesgrass.kernels.products import add_products, multiply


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
    multiply(transposed_map, block, coordinates)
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
            add_products(features, features, grams[n], True)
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
            multiply(cotangents[n, 1 : size - 1], features, pulled)
            coordinates.fill(0.0)
            for j in range(d):
                for a in range(1, size - 1):
                    if powers[a, j]:
                        slope, below = 2.0 * np.sqrt(powers[a, j]), lower[a, j]
                        for i in range(m):
                            coordinates[j, i] += slope * features[below, i] * pulled[a - 1, i]
            add_products(blocks[b], coordinates, gradients[n], False)
    return (gradients,)
