"""The priors under the library's own sampler, against importance sampling from their draws."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp, softmax

import bayesgrass as bg
from bayesgrass.geometry import distance

CENTRE = np.eye(5, 2)
SETTINGS = {"draws": 500, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}


@pytest.mark.parametrize(
    ("prior", "scale"), [(bg.Procrustean, 0.4), (bg.WrappedNormal, 0.2), (bg.WrappedNormal, 0.7)]
)
def test_a_random_sigma_and_a_likelihood_that_sees_the_basis(prior, scale):
    def log_likelihood(x):
        return 6 * x[..., 4, 0] ** 2 + 3 * x[..., 0, 1]

    with pm.Model():
        sigma = pm.Uniform("sigma", 0.5 * scale, 1.5 * scale)
        pm.Potential("pull", log_likelihood(prior("x", CENTRE, sigma)))
        idata = bg.sample_smc(**SETTINGS)
    sigmas = scale * np.linspace(0.505, 1.495, 100)
    logs = log_likelihood(pm.draw(prior.dist(CENTRE, sigmas, size=(500, 100)), random_seed=0))
    assert bg.log_evidence(idata).value == pytest.approx(logsumexp(logs, b=1 / logs.size), abs=0.2)
    expected = softmax(logs).sum(axis=0) @ sigmas
    assert idata.posterior["sigma"].mean() == pytest.approx(expected, abs=0.05 * scale)
    expected = np.sum(softmax(logs) * logs)
    assert log_likelihood(idata.posterior["x"].values).mean() == pytest.approx(expected, abs=0.3)


def test_the_uniform_prior_alone():
    with pm.Model():
        bg.Uniform("x", 5, 2)
        frames = bg.sample_smc(**SETTINGS).posterior["x"].values
    np.testing.assert_allclose((frames @ frames.mT).mean(axis=(0, 1)), 0.4 * np.eye(5), atol=0.035)


@pytest.mark.parametrize("prior", [bg.Procrustean, bg.WrappedNormal])
def test_the_centre_and_sigma_of_observed_frames(prior):
    frames = pm.draw(prior.dist(CENTRE, 0.1, size=10), random_seed=0)
    with pm.Model():
        sigma = pm.Uniform("sigma", 0.02, 0.2)
        prior("frames", bg.Uniform("centre", 5, 2), sigma, observed=frames)
        posterior = bg.sample_smc(**SETTINGS | {"draws": 300}).posterior
    # The law is nearly Gaussian, so the textbook posterior for 10 rows of 6 numbers applies.
    mean = bg.geometry.karcher_mean(frames)
    variance = np.sum(distance(mean, frames) ** 2) / (9 * 6 - 3)
    expected = variance * (2 if prior is bg.Procrustean else 1)
    assert np.mean(posterior["sigma"].values ** 2) == pytest.approx(expected, rel=0.06)
    errors = distance(mean, posterior["centre"].values)
    assert np.mean(errors**2) == pytest.approx(6 * variance / 10, rel=0.15)


@pytest.mark.parametrize("prior", [bg.Procrustean, bg.WrappedNormal])
def test_the_mode_of_a_prior_is_its_centre(prior):
    with pm.Model():
        prior("x", CENTRE, 0.2)
        assert distance(bg.find_map()["x"], CENTRE) < 1e-5
