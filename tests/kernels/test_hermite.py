"""The smooth link's series, against SciPy's polynomials and finite differences."""

import numpy as np
import pytest
from scipy.special import eval_hermitenorm, factorial

from bayesgrass.geometry.frames import random_frames
from bayesgrass.kernels.hermite import hermite_features, hermite_series, hermite_series_gradient
from bayesgrass.likelihoods.link import feature_tables

SIZES = [(1, 14), (2, 8), (3, 5), (7, 2)]


def tables(d, degree, is_smooth=True):
    powers, lower = (table[:-1].copy() for table in feature_tables(d, degree))
    return powers, lower, np.array([0.25 / d, 1 / 16]) * is_smooth


def hermite(powers, u):
    factors = eval_hermitenorm(powers[..., None], u) / np.sqrt(factorial(powers))[..., None]
    return factors.prod(axis=1)


@pytest.mark.parametrize("is_smooth", [True, False])
@pytest.mark.parametrize(("d", "degree"), SIZES)
def test_the_series_is_the_documented_sum(d, degree, is_smooth):
    rng = np.random.default_rng(d)
    powers, lower, (rate, bound) = tables(d, degree, is_smooth)
    u, coefficients = 2 * rng.normal(size=(d, 451)), rng.normal(size=(2, len(powers)))
    radius, stretch, degrees = (u**2).sum(0), np.sqrt(1 + 4 * rate), powers.sum(1)[:, None]
    expected = np.select(
        [degrees <= 1, degrees == 2],
        [hermite(powers, u), hermite(powers, u * (1 + (bound * radius) ** 2) ** -0.25)],
        stretch ** (d / 2) * np.exp(-rate * radius) * hermite(powers, stretch * u),
    )
    window = np.array([rate, bound])
    features = hermite_features(u, powers, lower, window)
    np.testing.assert_allclose(features, expected, rtol=1e-8, atol=1e-9)
    (values,) = hermite_series(u[None], coefficients[None], powers, lower, window)
    np.testing.assert_allclose(values[0], coefficients @ expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(("d", "degree"), SIZES)
def test_the_gradient_matches_differences(d, degree):
    rng, fixed = np.random.default_rng(d), tables(d, degree)
    point = 1.5 * rng.normal(size=(3, d, 451)), rng.normal(size=(3, 2, len(fixed[0])))
    cotangent = rng.normal(size=(3, 2, 451))
    for index, gradient in enumerate(hermite_series_gradient(*point, cotangent, *fixed)):
        step = [1e-6 * rng.normal(size=x.shape) * (i == index) for i, x in enumerate(point)]
        up, down = (
            hermite_series(point[0] + sign * step[0], point[1] + sign * step[1], *fixed)[0]
            for sign in (1, -1)
        )
        assert np.vdot(up - down, cotangent) / 2 == pytest.approx(np.vdot(gradient, step[index]))


@pytest.mark.parametrize(("d", "degree"), SIZES[1:])
def test_each_degree_gives_a_covariance_that_ignores_rotations(d, degree):
    rng, fixed = np.random.default_rng(d), tables(d, degree)
    u = 1.5 * rng.normal(size=(d, 20))
    before, after = (hermite_features(v, *fixed) for v in (u, random_frames(rng, d, d) @ u))
    for own in fixed[0].sum(axis=1) == np.arange(degree + 1)[:, None]:
        np.testing.assert_allclose(
            after[own].T @ after[own], before[own].T @ before[own], atol=1e-9
        )


def test_only_the_linear_terms_grow_far_from_the_data():
    features = hermite_features(np.array([[30.0, 1e12], [-5.0, 1.0]]), *tables(2, 8))
    assert np.abs(features[3:6]).max() < 12
    assert np.abs(features[6:]).max() < 1e-20
