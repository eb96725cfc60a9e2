"""The priors under PyMC's own samplers, compiled as users compile them."""

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import special

from bayesgrass import AngularGaussian, Procrustean, Sparse, Uniform, WrappedNormal
from bayesgrass.geometry import distance, karcher_mean

CENTRE = np.eye(5, 2)


def interpreted_draws(law):
    return pm.draw(law, random_seed=0, mode="FAST_COMPILE")


def assert_mean(draws, expected):
    error = array_stats.mcse(draws, chain_axis=0, draw_axis=1, method="mean")
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - expected) < 4 * error + 1e-3)
    assert np.all(error < 0.1 * draws.std(axis=(0, 1)))


def run_nuts(sampler):
    result = pm.sample(
        1500,
        tune=500,
        chains=2,
        cores=1,
        nuts_sampler=sampler,
        random_seed=1,
        progressbar=False,
        compute_convergence_checks=False,
    )
    assert result.sample_stats["diverging"].mean() < 0.01
    return result.posterior


@pytest.mark.parametrize("sampler", [pytest.param("nutpie", marks=pytest.mark.slow), "pymc"])
def test_nuts_recovers_each_prior(sampler):
    with pm.Model():
        Uniform("uniform", 5, 2)
        priors = Procrustean("tight", CENTRE, 0.2), WrappedNormal("wide", CENTRE, 0.7)
        posterior = run_nuts(sampler)
    frames = posterior["uniform"].values
    assert_mean(frames @ frames.mT, 0.4 * np.eye(5))
    assert_mean((frames[..., 0, :] ** 2).sum(axis=-1) < 0.5, 1 - 0.5**1.5)  # Beta(1, 1.5)
    for prior in priors:
        draws = interpreted_draws(pm.distributions.shape_utils.change_dist_size(prior, 50_000))
        assert_mean(distance(CENTRE, posterior[prior.name].values), distance(CENTRE, draws).mean())


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
@pytest.mark.parametrize("prior", [Procrustean, WrappedNormal])
def test_nuts_infers_the_centre_and_sigma_of_observed_frames(prior, sampler):
    frames = interpreted_draws(prior.dist(CENTRE, 0.15, size=60))
    with pm.Model():
        prior("frames", Uniform("centre", 5, 2), pm.Uniform("sigma", 0, 0.5), observed=frames)
        posterior = run_nuts(sampler)
    # The law is nearly Gaussian, so the textbook posterior for 60 rows of 6 numbers applies.
    mean = karcher_mean(frames)
    spread = np.sqrt(np.sum(distance(mean, frames) ** 2) / (59 * 6))
    sigma = posterior["sigma"].values
    assert abs(sigma.mean() - 0.15) < 3 * sigma.std()
    assert sigma.std() / sigma.mean() == pytest.approx((2 * 59 * 6) ** -0.5, rel=0.15)
    errors = distance(mean, posterior["centre"].values)
    assert np.mean(errors**2) == pytest.approx(6 * spread**2 / 60, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_nuts_recovers_the_angular_and_sparse_priors(sampler):
    cov = np.eye(5) + 3.0
    with pm.Model():
        AngularGaussian("angular", cov, d=2), Sparse("sparse", p=5, d=2, expected=2)
        posterior = run_nuts(sampler)
    laws = {
        "angular": AngularGaussian.dist(cov, d=2, size=50_000),
        "sparse": Sparse.dist(p=5, d=2, expected=2, size=50_000),
    }
    for name, law in laws.items():
        exact, frames = interpreted_draws(law), posterior[name].values
        assert_mean((frames @ frames.mT) ** 2, np.mean((exact @ exact.mT) ** 2, axis=0))


def test_compiled_draws_advance_and_equal_the_interpreted_ones():
    law = WrappedNormal.dist(CENTRE, [0.1, 0.5])
    compiled = pm.draw(law, draws=3, random_seed=1)
    np.testing.assert_array_equal(compiled, pm.draw(law, 3, random_seed=1, mode="FAST_COMPILE"))
    assert distance(compiled[0], compiled[1]).min() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: Uniform("x", 20, 2),
        lambda: Procrustean("x", np.eye(20, 2, -1), 1.0),
        lambda: WrappedNormal("x", np.eye(20, 2, -1), 0.2),
    ],
)
def test_pymc_smc_has_its_usual_accuracy(make):
    """Orthonormal first particles, in place of draws of the latent, would spoil the evidence."""
    with pm.Model():
        variable = make()
        pm.Potential("pull", 15 * (variable[0] ** 2).sum())
        result = pm.sample_smc(
            2000, chains=1, random_seed=1, progressbar=False, compute_convergence_checks=False
        )
    draws = interpreted_draws(pm.distributions.shape_utils.change_dist_size(variable, 200_000))
    expected = special.logsumexp(15 * (draws[:, 0] ** 2).sum(axis=-1)) - np.log(len(draws))
    evidence = np.ravel(result.sample_stats["log_marginal_likelihood"])[-1]
    assert evidence == pytest.approx(expected, abs=0.4)
