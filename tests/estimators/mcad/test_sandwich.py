import re

import numpy as np
import pytest

import bayesgrass as bg
from bayesgrass.modelling.steps.widening import variance_ratio

QUICK = {"link": "polynomial", "draws": 300, "chains": 2, "progressbar": False, "random_state": 0}


def rows(seed, uneven, n=400):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    u, noise = X[:, 0], rng.standard_normal(n)
    return X, u + (0.5 * u**2 + 0.3 * (0.5 + u**2) * noise if uneven else noise)


def notes(fit):
    return fit.idata_["posterior"].attrs.get("notes", "")


@pytest.mark.parametrize("uneven", [False, True])
def test_the_ratio_is_hc2_over_the_posterior_variance_in_linear_regression(uneven):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 3))
    y = X[:, 0] + (np.abs(X[:, 1]) if uneven else 1) * rng.standard_normal(40)
    covariance = np.linalg.inv(X.T @ X)
    estimate, pulls = covariance @ X.T @ y, X @ covariance
    weights = (y - X @ estimate) ** 2 / (1 - np.vecdot(pulls, X))
    expected = weights @ np.vecdot(pulls, pulls) / np.trace(covariance)

    batches = rng.multivariate_normal(estimate, covariance, (20, 20_000))
    found = [variance_ratio(draws, -0.5 * (y - draws @ X.T) ** 2, 40) for draws in batches]
    error = np.std(found, ddof=1) / np.sqrt(len(found))
    assert error < 0.01 * expected
    assert np.mean(found) == pytest.approx(expected, abs=4 * error)


def test_uneven_noise_widens_the_draws_and_nothing_else():
    X, y = rows(0, uneven=True)
    plain, wide = (bg.MCADRegressor(1, sandwich=one, **QUICK).fit(X, y) for one in (False, True))
    stretch = bg.credible_radius(wide, "eta") / bg.credible_radius(plain, "eta")
    assert stretch > 1.2
    told = re.search(r"([\d.]+) times", notes(wide))[1]
    assert float(told) == pytest.approx(stretch, rel=0.02)
    assert "times" not in notes(plain)
    frames = wide.idata_["posterior"]["eta"].values
    np.testing.assert_allclose(frames.mT @ frames, 1, atol=1e-10)
    np.testing.assert_allclose(abs(wide.components_), abs(plain.components_), atol=1e-3)
    np.testing.assert_array_equal(wide.predict(X), plain.predict(X))
    assert bg.log_evidence(wide) == bg.log_evidence(plain)
    assert wide.idata_["log_likelihood"].equals(plain.idata_["log_likelihood"])


def test_predictive_checks_see_the_model_as_it_is(tmp_path):
    X, y = rows(0, uneven=True)
    plain, wide = (bg.MCADRegressor(1, sandwich=one, **QUICK).fit(X, y) for one in (False, True))
    wide = bg.load(wide.save(tmp_path / "fit.nc"))
    assert wide.idata_["unwidened"]["eta"].equals(plain.idata_["posterior"]["eta"])
    first, second = (fit.sample_posterior_predictive(random_state=0) for fit in (plain, wide))
    assert first["posterior_predictive"].equals(second["posterior_predictive"])


def test_a_near_copy_of_a_column_does_not_hide_uneven_noise():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 4))
    y = X[:, 0] + 0.4 * X[:, 1] ** 2 * rng.standard_normal(300)
    with_copy = np.c_[X, X[:, 3] + 0.01 * rng.standard_normal(300)]
    fits = [bg.MCADRegressor(1, degree=1, **QUICK).fit(one, y) for one in (X, with_copy)]
    first, second = (float(re.search(r"([\d.]+) times", notes(fit))[1]) for fit in fits)
    assert second == pytest.approx(first, rel=0.15)


def test_a_true_model_keeps_its_posterior():
    X, y = rows(0, uneven=False)
    plain, fit = (bg.MCADRegressor(1, sandwich=one, **QUICK).fit(X, y) for one in (False, True))
    assert fit.idata_["posterior"].equals(plain.idata_["posterior"])


def test_each_domain_is_widened_for_its_own_noise():
    (X, y), (Z, xi) = rows(1, uneven=False, n=200), rows(2, uneven=True, n=200)
    fit = bg.MCADRegressor(1, degree=2, **QUICK).fit(X, y, X_target=Z[:, :4], y_target=xi)
    assert "The target's directions were given" in notes(fit)
    assert "The source's directions were given" not in notes(fit)


@pytest.mark.slow
def test_regions_cover_under_uneven_noise():
    covered = {}
    for sandwich in (False, True):
        model = bg.MCADRegressor(1, sandwich=sandwich, **QUICK)
        fits = (model.fit(*rows(seed, uneven=True)) for seed in range(60))
        covered[sandwich] = np.mean(
            [bg.in_credible_region(fit, np.eye(6, 1), "eta", prob=0.9) for fit in fits]
        )
    three_errors = 3 * np.sqrt(0.9 * 0.1 / 60)
    assert covered[False] < 0.9 - three_errors < covered[True]


def test_sandwich_must_be_true_or_false():
    with pytest.raises(ValueError, match="sandwich must be 'auto', True or False"):
        bg.MCADRegressor(1, sandwich="yes").fit(*rows(0, uneven=False))
