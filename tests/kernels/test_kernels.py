"""The likelihoods' kernels, against NumPy and central differences.

The counts of particles and the widths straddle the kernels' blocks and unrolled loops.
"""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import eval_hermitenorm

from bayesgrass.kernels.logdet import weighted_logdets
from bayesgrass.kernels.mixture import mixture_quantiles
from bayesgrass.kernels.orthonormal import gram_schmidt, gram_schmidt_gradient
from bayesgrass.kernels.polynomial import (
    polynomial_features,
    polynomial_gram,
    polynomial_gram_gradient,
)
from bayesgrass.kernels.regression import regression_evidence
from bayesgrass.likelihoods.link import as_block, design_columns, feature_tables


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_gradient(function, point, gradient, rng, symmetric=False):
    """``function`` gives a value for each particle."""
    step = 1e-6 * rng.normal(size=point.shape)
    step = step + step.mT if symmetric else step
    expected = (function(point + step) - function(point - step)) / 2
    found = (gradient * step).reshape(len(point), -1).sum(axis=1)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6 * abs(expected).max())


def logdet_case(rng, count, p, d, n_matrices, n_vectors):
    """Two sums, each of every piece."""
    roots, pieces = rng.normal(size=(n_matrices, p, p + 3)), n_matrices + n_vectors
    layout = np.array([(k, j) for k in range(2) for j in range(pieces)])
    frames = np.linalg.qr(rng.normal(size=(count, p, d))).Q.copy()
    varying = frames, rng.uniform(0.5, 2, (count, len(layout))), rng.normal(size=(count, 2))
    return *varying, roots @ roots.mT, rng.normal(size=(n_vectors, p)), layout


@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 1, 1, 0), (3, 4, 4, 4, 1), (130, 7, 2, 5, 3), (33, 13, 6, 2, 0), (2, 12, 11, 9, 2)],
)
def test_weighted_logdets(rng, sizes):
    frames, weights, coefficients, *fixed = logdet_case(rng, *sizes)
    matrices, vectors, _ = fixed
    values, logdets, by_frame, by_weight = weighted_logdets(frames, weights, coefficients, *fixed)
    pieces = np.concatenate([matrices, vectors[:, :, None] * vectors[:, None]])
    sums = np.tensordot(weights.reshape(len(frames), 2, -1), pieces, 1)
    expected = np.linalg.slogdet(frames.mT[:, None] @ sums @ frames[:, None])[1]
    np.testing.assert_allclose(logdets, expected)
    np.testing.assert_allclose(values, np.vecdot(coefficients, expected))

    def value(frames=frames, weights=weights):
        return weighted_logdets(frames, weights, coefficients, *fixed)[0]

    check_gradient(value, frames, by_frame, rng)
    check_gradient(lambda x: value(weights=x), weights, by_weight, rng)


def test_a_bad_particle_gets_a_nan_logdet_and_spoils_no_other(rng):
    frames, weights, *rest = logdet_case(rng, 140, 5, 2, 2, 1)
    clean = weighted_logdets(frames, weights, *rest)
    frames[3, 0, 0], frames[4], weights[5] = np.nan, 0.0, -1.0
    results = weighted_logdets(frames, weights, *rest)
    assert np.isnan(results[0][3:6]).all()
    for result, expected in zip(results, clean, strict=True):
        np.testing.assert_allclose(*(np.delete(x, [3, 4, 5], 0) for x in (result, expected)))


@pytest.mark.parametrize("size", [1e-50, 1e50])
def test_logdets_of_extreme_matrices_do_not_overflow(size):
    ones, layout = np.ones((1, 1)), np.zeros((1, 2), dtype=np.int64)
    fixed = size * np.eye(30)[None], np.zeros((0, 30)), layout
    value = weighted_logdets(np.eye(30)[None], ones, ones, *fixed)[0]
    assert value == pytest.approx(30 * np.log(size))


@pytest.mark.parametrize(("p", "d"), [(1, 1), (5, 1), (6, 3), (4, 4)])
def test_gram_schmidt(rng, p, d):
    matrices, cotangents = rng.normal(size=(2, 7, p, d))
    matrices[0] = np.eye(p, d)  # tied singular values
    frames, factors = gram_schmidt(matrices)
    Q, R = np.linalg.qr(matrices)
    np.testing.assert_allclose(frames, Q * np.sign(R.diagonal(0, 1, 2))[:, None], atol=1e-12)
    np.testing.assert_allclose(frames @ factors, matrices, atol=1e-12)
    (gradient,) = gram_schmidt_gradient(frames, factors, cotangents)
    if p > 1:
        check_gradient(
            lambda x: np.sum(gram_schmidt(x)[0] * cotangents, axis=(1, 2)), matrices, gradient, rng
        )


def test_gram_schmidt_of_nearly_dependent_and_of_zero_columns(rng):
    matrices = rng.normal(size=(3, 6, 1)) + 1e-10 * rng.normal(size=(3, 6, 3))
    matrices[2, :, 1] = 0.0
    frames = gram_schmidt(matrices)[0]
    assert abs(frames[:2].mT @ frames[:2] - np.eye(3)).max() < 1e-14
    assert np.isnan(frames[2, :, 1]).all()


def hermite(U, powers):
    norms = np.sqrt([math.prod(map(math.factorial, row)) for row in powers])
    return eval_hermitenorm(powers, U[..., None, :]).prod(axis=-1) / norms


@pytest.mark.parametrize(
    ("p", "d", "degree"), [(1, 1, 0), (1, 1, 1), (3, 1, 5), (4, 2, 2), (8, 3, 3), (5, 4, 1)]
)
def test_polynomial_features_their_gram_matrix_and_its_gradient(rng, p, d, degree):
    X, y, maps = rng.normal(size=(13, p)), rng.normal(size=13), rng.normal(0, 0.5, (3, p + 1, d))
    tables = feature_tables(d, degree)
    assert len(np.unique(tables[0][:-1], axis=0)) == math.comb(d + degree, d)
    features = hermite(X @ maps[:, :-1] + maps[:, -1:], tables[0][:-1])
    expected = np.concatenate([features.mT, np.broadcast_to(y, (3, 1, 13))], axis=1)
    np.testing.assert_allclose(polynomial_features(maps, as_block(X, y), *tables), expected)

    blocks = np.stack(np.split(np.pad(as_block(X, y), ((0, 0), (0, 3))), 2, axis=1))
    (grams,) = polynomial_gram(maps, blocks, *tables)
    np.testing.assert_allclose(grams, expected @ expected.mT)
    cotangents = (half := rng.normal(size=grams.shape)) + half.mT
    (gradient,) = polynomial_gram_gradient(maps, cotangents, blocks, *tables)

    def cost(maps):
        return np.sum(polynomial_gram(maps, blocks, *tables)[0] * cotangents, axis=(1, 2))

    check_gradient(cost, maps, gradient, rng)


def test_rotation_keeps_the_products_of_each_degrees_features(rng):
    tables, block = feature_tables(3, 4), as_block(rng.normal(size=(5, 3)), 0.0)
    maps = np.eye(4, 3) @ np.stack([np.eye(3), np.linalg.qr(rng.normal(size=(3, 3))).Q])
    features = polynomial_features(maps, block, *tables)[:, :-1]
    for degree in range(5):
        own = features[:, tables[0][:-1].sum(axis=1) == degree]
        np.testing.assert_allclose(*(own.mT @ own))


def regression_case(rng, count, domains, features):
    rows = rng.normal(size=(count, domains, 9, features + 1))
    columns = design_columns(features, features * domains)
    scales = rng.uniform(0.2, 2, (count, domains, len(columns)))
    scales[:, 0, features:-1] = 0.0
    return rows, scales, rng.uniform(0.5, 5, (count, 2)), columns


@pytest.mark.parametrize("sizes", [(1, 1, 1), (35, 1, 6), (4, 2, 3), (3, 3, 10)])
def test_regression_evidence(rng, sizes):
    rows, scales, prior, columns = regression_case(rng, *sizes)
    grams = rows.mT @ rows
    values, by_gram, by_scale, by_prior = regression_evidence(grams, scales, prior, columns)
    stacked = (rows[..., columns] * scales[:, :, None]).reshape(len(rows), -1, len(columns))
    design, y = stacked[..., :-1], stacked[..., -1:]
    covariance = np.eye(y.shape[1]) + design @ design.mT
    residual = (y.mT @ np.linalg.solve(covariance, y)).ravel()
    spread = prior[:, 0] + residual / 2
    expected = -np.linalg.slogdet(covariance)[1] / 2 - prior[:, 1] * np.log(spread)
    np.testing.assert_allclose(values, expected)

    def value(grams=grams, scales=scales, prior=prior):
        return regression_evidence(grams, scales, prior, columns)[0]

    check_gradient(value, grams, by_gram, rng, symmetric=True)
    check_gradient(lambda x: value(scales=x), scales, by_scale, rng)
    check_gradient(lambda x: value(prior=x), prior, by_prior, rng)


def test_a_nan_particle_spoils_no_other_regression(rng):
    rows, scales, *rest = regression_case(rng, 40, 2, 3)
    clean = regression_evidence(rows.mT @ rows, scales, *rest)
    scales[10, 0, 0] = np.nan
    results = regression_evidence(rows.mT @ rows, scales, *rest)
    assert np.isnan(results[0][10])
    for result, expected in zip(results, clean, strict=True):
        np.testing.assert_allclose(np.delete(result, 10, 0), np.delete(expected, 10, 0))


@pytest.mark.parametrize("level", [1e-4, 0.05, 0.5, 0.95])
@pytest.mark.parametrize("apart", [0.0, 0.3, 30.0])
def test_a_mixtures_quantile_has_its_level(level, apart):
    rng = np.random.default_rng(0)
    centres, scales = apart * rng.normal(size=(50, 21)), rng.lognormal(0, min(apart, 1), (50, 21))
    found = mixture_quantiles(centres, scales, level, stats.norm.ppf(level))
    levels = stats.norm.cdf(found[:, None], centres, scales).mean(axis=1)
    np.testing.assert_allclose(levels, level, rtol=1e-5 if apart < 1 else 1e-2)
