"""The exact sampler and the PyMC model against dense formulas."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space
from scipy.special import softmax

import bayesgrass as bg


def shape_data(n=40, r=6, seed=0):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(r, 2)) + 0.2 * rng.normal(size=(n, r, 2))
    frames = bg.LandmarkFrames().fit_transform(shapes)
    return frames, 3 + (frames * rng.normal(size=(r, 2))).sum(axis=(1, 2)) + rng.normal(0, 0.1, n)


def dense_posterior(X, y, mean, alpha, penalty="tangent"):
    """Given λ: the mean and covariance of B, the law of σ², and the log evidence."""
    rows, y = (X - X.mean(axis=0)).reshape(len(X), -1), y - y.mean()
    P = np.kron(mean @ mean.T, np.eye(2))
    P = np.eye(len(P)) - P if penalty == "tangent" else P
    system = rows.T @ rows + alpha * P
    inverse = np.linalg.pinv(system, rtol=1e-13, hermitian=True)
    beta = inverse @ rows.T @ y
    dof = len(y) - 1 - np.linalg.matrix_rank(rows @ null_space(P, rcond=1e-9), tol=1e-9)
    minimum = np.square(y - rows @ beta).sum() + alpha * beta @ P @ beta
    volume = np.log(np.linalg.eigvalsh(system)[-np.linalg.matrix_rank(system, rtol=1e-13) :]).sum()
    evidence = (P.trace() * np.log(alpha) - volume - dof * np.log(minimum)) / 2
    return beta, minimum / (dof - 2) * inverse, stats.invgamma(dof / 2, scale=minimum / 2), evidence


def stacked(idata, name):
    values = idata.posterior[name].values
    return values.reshape(values.shape[0] * values.shape[1], -1)


def assert_moments(draws, mean, covariance, ess):
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 4.5 / ess**0.5
    assert (
        np.abs((np.cov(draws.T) - covariance) / np.outer(sd, sd)).max() < 4.5 * (2.5 / ess) ** 0.5
    )


@pytest.mark.parametrize(
    ("size", "penalty"), [((40, 6), "tangent"), ((40, 6), "normal"), ((24, 15), "tangent")]
)
def test_draws_given_lambda_have_the_conjugate_moments(size, penalty):
    X, y = shape_data(*size)
    fit = bg.EDEwPRegressor(alpha=0.02, penalty=penalty).fit(X, y)
    idata = fit.sample_posterior(5000, random_state=1)
    mean, covariance, noise, _ = dense_posterior(X, y, fit.mean_, 0.02, penalty)
    assert_moments(stacked(idata, "coef"), mean, covariance, 20_000)
    assert stats.kstest(stacked(idata, "sigma")[:, 0] ** 2, noise.cdf).pvalue > 1e-3
    level = stacked(idata, "intercept")[:, 0] + stacked(idata, "coef") @ X.mean(axis=0).ravel()
    standard = (level - y.mean()) * len(y) ** 0.5 / stacked(idata, "sigma")[:, 0]
    assert stats.kstest(standard, "norm").pvalue > 1e-3


def test_draws_with_lambda_uncertain_match_quadrature():
    X, y = shape_data()
    fit = bg.EDEwPRegressor(alpha=[1e-4, 10]).fit(X, y)
    idata = fit.sample_posterior(5000, random_state=1)
    edges = np.linspace(np.log(1e-4), np.log(10), 401)
    parts = [dense_posterior(X, y, fit.mean_, np.exp(at)) for at in (edges[1:] + edges[:-1]) / 2]
    means, covariances, _, evidences = map(np.array, zip(*parts, strict=True))
    weights = softmax(evidences)
    ranks = np.interp(np.log(stacked(idata, "alpha")[:, 0]), edges, np.r_[0, weights.cumsum()])
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3
    covariance = np.tensordot(weights, covariances, 1) + np.cov(means.T, aweights=weights, ddof=0)
    assert_moments(stacked(idata, "coef"), weights @ means, covariance, 20_000)


# One row has high leverage, and its estimated Pareto k passes 0.7 for some streams of draws.
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_the_result_is_seeded_and_works_with_arviz(tmp_path):
    X, y = shape_data(120)
    fit = bg.EDEwPRegressor().fit(X, y)
    idata = fit.sample_posterior(500, random_state=1)
    assert idata.identical(fit.sample_posterior(500, random_state=1))
    draw = idata.posterior.isel(chain=2, draw=7)
    fitted = draw["intercept"].item() + (X * draw["coef"].values).sum(axis=(1, 2))
    expected = stats.norm.logpdf(y, fitted, draw["sigma"].item())
    assert_allclose(idata.log_likelihood["y"][2, 7], expected)
    assert az.loo(idata).p == pytest.approx(fit.df_ + 1, abs=3)
    idata.to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as loaded:
        assert loaded.identical(idata)


def test_a_constant_response_has_no_posterior():
    X, _ = shape_data()
    with pytest.raises(ValueError, match="y is constant"):
        bg.EDEwPRegressor().fit(X, np.full(40, 2.0)).sample_posterior()


@pytest.mark.parametrize(
    ("size", "settings"),
    [((40, 6), {}), ((40, 6), {"penalty": "normal"}), ((24, 15), {}), ((40, 6), {"ridge": 0.01})],
)
def test_the_mode_of_the_pymc_model_is_the_closed_form(size, settings):
    fit = bg.EDEwPRegressor(**settings).fit(*shape_data(*size))
    with fit.to_pymc(alpha=fit.alpha_):
        mode = bg.find_map()
    assert_allclose(mode["coef"], fit.coef_, rtol=0, atol=1e-6)
    assert_allclose(mode["intercept"], fit.intercept_, rtol=0, atol=1e-6)


def test_the_mode_on_fgnet_is_the_closed_form(real_data):
    data = real_data("fgnet_landmarks")
    frames = bg.LandmarkFrames().fit_transform(data["landmarks"])
    fit = bg.EDEwPRegressor().fit(frames, np.sqrt(data["age"].astype(float)))
    with fit.to_pymc(alpha=fit.alpha_):
        assert_allclose(bg.find_map()["coef"], fit.coef_, rtol=0, atol=1e-6)


def own_model(X, y, mean, sigma, alpha, ridge):
    with pm.Model() as model:
        coef = bg.CoefficientPrior("coef", mean, sigma / alpha**0.5, sigma / (ridge * alpha) ** 0.5)
        rows = (X - X.mean(axis=0)).reshape(len(X), -1)
        pm.Normal("y", pm.Normal("level", 0, 10) + rows @ coef.ravel(), sigma, observed=y)
    return model


def test_the_mode_under_the_coefficient_prior_is_the_closed_form():
    X, y = shape_data()
    fit = bg.EDEwPRegressor(ridge=0.01).fit(X, y)
    with own_model(X, y, fit.mean_, 0.1, fit.alpha_, 0.01):
        assert_allclose(bg.find_map()["coef"], fit.coef_, rtol=0, atol=1e-6)


def test_smc_under_the_coefficient_prior_gives_the_exact_evidence():
    X, y = shape_data(r=5)
    fit = bg.EDEwPRegressor(alpha=0.02, ridge=0.25).fit(X, y)
    with own_model(X, y, fit.mean_, 0.1, 0.02, 0.25):
        idata = bg.sample_smc(draws=500, chains=4, random_seed=1, progressbar=False)
    rows = (X - X.mean(axis=0)).reshape(40, -1)
    prior = 0.5 * (np.eye(10) + 3 * np.kron(fit.mean_ @ fit.mean_.T, np.eye(2)))
    exact = stats.multivariate_normal(cov=100 + rows @ prior @ rows.T + 0.01 * np.eye(40)).logpdf(y)
    evidence = bg.log_evidence(idata)
    assert evidence.se < 0.2 and abs(evidence.value - exact) < 4 * evidence.se


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0.02, None])
def test_nuts_on_the_pymc_model_agrees_with_the_exact_posterior(alpha):
    X, y = shape_data()
    fit = bg.EDEwPRegressor().fit(X, y)
    with fit.to_pymc(alpha=alpha):
        idata = pm.sample(2000, chains=2, cores=1, random_seed=1, progressbar=False)
    if alpha is None:
        exact = fit.sample_posterior(10_000, random_state=1)
        draws = stacked(exact, "coef")
        mean, covariance, noise = draws.mean(axis=0), np.cov(draws.T), stacked(exact, "sigma")[:, 0]
        lambdas = stacked(idata, "alpha")[::4, 0], stacked(exact, "alpha")[:, 0]
        assert stats.kstest(*lambdas).pvalue > 1e-3
        noise = noise**2
    else:
        mean, covariance, law, _ = dense_posterior(X, y, fit.mean_, alpha)
        noise = law.cdf
    # NUTS mixes second moments more slowly than means, so count a quarter of the draws.
    assert_moments(stacked(idata, "coef"), mean, covariance, 1000)
    assert stats.kstest(stacked(idata, "sigma")[::4, 0] ** 2, noise).pvalue > 1e-3
    assert len(bg.plot_deformation(idata).axes) == 1
