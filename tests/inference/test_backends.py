"""Sampling with JAX, on the CPU."""

import sys

import cloudpickle
import numpy as np
import pymc as pm
import pytest
from scipy import special

import bayesgrass as bg
from bayesgrass.inference.smc import Sampling


def smooth_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    domain = bg.Domain(X, np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=80))
    with pm.Model() as model:
        bg.conditional_likelihood("data", bg.Uniform("eta", p=3, d=1), domain, link="smooth")
    return model


def test_jax_gives_the_posterior_that_numpy_does():
    pytest.importorskip("jax")
    model, options = smooth_model(), {"draws": 200, "chains": 2, "cores": 1, "random_seed": 0}
    run = Sampling(model, backend="jax", **options)
    on_jax, plain = run.result(progressbar=False), bg.sample_smc(model=model, **options)
    a, b = bg.log_evidence(on_jax), bg.log_evidence(plain)
    assert a.value == pytest.approx(b.value, abs=4 * np.hypot(a.se, b.se))
    radii = [bg.credible_radius(idata, "eta") for idata in (on_jax, plain)]
    assert radii[0] == pytest.approx(radii[1], rel=0.25)
    # A cluster's worker compiles it again.
    group, particles = run.target.phases[0][0], run.target.draw(np.random.default_rng(0), 150)
    sent = cloudpickle.loads(cloudpickle.dumps(group))
    np.testing.assert_array_equal(sent.gradient(particles, 0.5), group.gradient(particles, 0.5))


def test_numpyro_samples_our_priors():
    pytest.importorskip("numpyro")
    with pm.Model():
        bg.Procrustean("line", mean=np.eye(6, 1), sigma=10**-0.5)
        options = {"chains": 1, "random_seed": 0, "progressbar": False, "quiet": True}
        idata = pm.sample(1000, tune=300, nuts_sampler="numpyro", **options)
    exact = special.hyp1f1(1.5, 4, 10) / special.hyp1f1(0.5, 3, 10) / 6
    assert (idata["posterior"]["line"].values[:, :, 0] ** 2).mean() == pytest.approx(
        exact, abs=0.03
    )


def test_without_jax_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pm.Model():
        bg.Uniform("eta", p=3, d=1)
        with pytest.raises(ModuleNotFoundError, match=r"pip install 'bayesgrass\[jax\]'"):
            bg.sample_smc(backend="jax")
        with pytest.raises(ValueError, match="backend must be"):
            bg.sample_smc(backend="torch")
