"""Starting near the posterior, and from an earlier one, against exact answers."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayesgrass as bg
from bayesgrass.distributions.transforms import bartlett_factors
from bayesgrass.geometry.frames import random_frames
from bayesgrass.inference.anchor import Anchor, Anchors
from bayesgrass.inference.gauge import Structure, Symmetry
from bayesgrass.inference.target import Latent
from bayesgrass.kernels.anchor import sphere_moments


@pytest.mark.parametrize("size", [1, 2, 3, 8, 30])
def test_sphere_moments_are_bessel_functions(size):
    for x in np.geomspace(1e-3, 1e6, 40):
        order = size / 2 - 1
        level = special.gammaln(size / 2) - order * np.log(x / 2) + np.log(special.ive(order, x))
        mean = special.ive(order + 1, x) / special.ive(order, x)
        np.testing.assert_allclose(sphere_moments(size, x), (level, mean), rtol=1e-8, atol=1e-10)


def test_an_anchor_has_mean_one_and_agrees_with_its_draws_and_its_gradient():
    rng, frame = np.random.default_rng(0), Latent("eta", 0, (5, 3), None, True, True, True)
    axes, pulls, sharpness = np.eye(3, 5), np.array([2.0, 1.0, 0.7]), np.array([2.0, 1.0, 1.5])
    structure = Structure([frame], [Symmetry(frame)], [])
    anchors, count = Anchors(structure, [Anchor(frame, axes, pulls, sharpness)]), 40_000
    free = (random_frames(rng, 5, 3, count) @ bartlett_factors(rng, count, 5, 3)).reshape(count, -1)
    gradients = np.zeros_like(free)
    weights = np.exp(logs := anchors.add(free, gradients))
    error = np.sqrt(np.mean(weights**2) / count)
    assert weights.mean() == pytest.approx(1, abs=4 * error)
    placed = anchors.place(free.copy(), rng)
    for power in (1, 2):
        weighted = weights[:, None] * free**power
        gap = np.abs(weighted.mean(axis=0) - (placed**power).mean(axis=0))
        assert np.all(gap < 5 * weighted.std(axis=0) / np.sqrt(count))
    step = 1e-7 * rng.standard_normal((20, 15))
    change = anchors.add(free[:20] + step, 0 * step) - logs[:20]
    np.testing.assert_allclose(change, np.vecdot(step, gradients[:20]), atol=1e-11)


def test_an_undetermined_direction_keeps_its_full_spread():
    with pm.Model():
        pm.Potential("pull", 300 * (bg.Uniform("eta", p=12, d=3)[0] ** 2).sum())
        idata = bg.sample_smc(500, random_seed=0)
    assert idata["posterior"].attrs["start"] == "fitted"
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(np.log(special.hyp1f1(1.5, 6, 300)), abs=min(4 * se, 0.3))
    # Beside the first axis, the span is a uniform plane in the other eleven dimensions.
    importance = (idata["posterior"]["eta"].values[:, :, 1:] ** 2).sum(axis=-1)
    np.testing.assert_allclose(importance.mean(axis=(0, 1)), 2 / 11, atol=0.02)
    np.testing.assert_allclose(importance.std(axis=(0, 1)), stats.beta(1, 4.5).std(), rtol=0.15)


def test_a_tall_narrow_mode_and_a_low_wide_one_get_their_weights():
    pulls, shares = np.array([300.0, 60.0]), np.array([0.3, 0.7])
    heights = np.log(shares / special.hyp1f1(0.5, 4, pulls))
    with pm.Model():
        modes = heights + pulls * bg.Uniform("line", p=8, d=1)[:2, 0] ** 2
        pm.Potential("pull", pt.logaddexp(modes[0], modes[1]))
        idata = bg.sample_smc(random_seed=0)
    share = (idata["posterior"]["line"].values[:, :, 0, 0] ** 2 > 0.5).mean()
    assert share == pytest.approx(0.3, abs=0.03)
    assert bg.log_evidence(idata).value == pytest.approx(0, abs=0.1)


def test_mirror_images_both_count():
    with pm.Model():
        pm.Normal("y", pm.Normal("x") ** 2, 0.05, observed=1.0)
        idata = bg.sample_smc(500, random_seed=0)
    grid = np.linspace(-2, 2, 40_001)
    exact = np.log(np.trapezoid(stats.norm.pdf(grid) * stats.norm.pdf(1, grid**2, 0.05), grid))
    assert bg.log_evidence(idata).value == pytest.approx(exact, abs=0.2)
    assert float((idata["posterior"]["x"] > 0).mean()) == pytest.approx(0.5, abs=0.1)


def pulled(first, second=0.0):
    """A line, a positive rate, and the exact log evidence when only one axis pulls."""
    with pm.Model() as model:
        line = bg.Uniform("line", p=8, d=1)[:, 0]
        pm.Potential("pull", first * line[0] ** 2 + second * line[1] ** 2)
        pm.Poisson("events", pm.Gamma("rate", 2, 1), observed=first)
    return model, np.log(special.hyp1f1(0.5, 4, first)) + stats.nbinom(2, 0.5).logpmf(first)


@pytest.fixture(scope="module")
def earlier():
    model = pulled(100)[0]
    return {"start": bg.sample_smc(500, model=model, random_seed=0), "start_model": model}


@pytest.mark.parametrize(("draws", "chains"), [(500, 4), (300, 9)])
def test_an_update_gives_the_new_posterior_and_evidence(earlier, draws, chains):
    model, exact = pulled(130)
    idata = bg.sample_smc(draws, chains=chains, model=model, random_seed=1, **earlier)
    assert idata["posterior"].attrs["start"] == "earlier"
    assert idata["posterior"]["line"].shape == (chains, draws, 8, 1)
    value, se = bg.log_evidence(idata)
    assert se > bg.log_evidence(earlier["start"]).se
    assert value == pytest.approx(exact, abs=4 * se)
    rate = idata["posterior"]["rate"].values
    assert (rate.mean(), rate.std()) == pytest.approx((66, np.sqrt(33)), abs=0.6)
    share = special.hyp1f1(1.5, 5, 130) / special.hyp1f1(0.5, 4, 130) / 8
    assert (idata["posterior"]["line"].values[:, :, 0] ** 2).mean() == pytest.approx(
        share, abs=2e-3
    )


def test_an_update_finds_a_mode_that_the_earlier_draws_cannot_feel(earlier):
    with pm.Model():
        line = bg.Uniform("line", p=8, d=1)[:, 0]
        pm.Potential("pull", pt.logaddexp(100 * line[0] ** 2, 110 * line[1] ** 2))
        pm.Poisson("events", pm.Gamma("rate", 2, 1), observed=100)
        idata = bg.sample_smc(300, random_seed=1, **earlier)
    assert "sampled afresh" in idata["posterior"].attrs["notes"]
    assert (idata["posterior"]["line"].values[:, :, 1] ** 2).mean() > 0.9


def test_draws_with_no_evidence_give_an_update_with_none(earlier):
    draws = earlier["start"].drop_nodes(["evidence", "sample_stats"])
    options = {"start": draws, "start_model": earlier["start_model"], "random_seed": 1}
    idata = bg.sample_smc(200, model=pulled(110)[0], **options)
    assert idata["posterior"].attrs["start"] == "earlier"
    with pytest.raises(ValueError, match="had no evidence"):
        bg.log_evidence(idata)


def test_refused_starts(earlier):
    model, start = pulled(110)[0], earlier["start"]
    with pm.Model() as other:
        pm.Normal("x")
    with pm.Model() as wider:
        bg.Uniform("line", p=9, d=1), pm.Gamma("rate", 2, 1)
    for options, message in [
        ({"start": "mode"}, "start must be"),
        ({"start": start}, "start_model must be its PyMC model"),
        ({"start_model": model}, "needs its result"),
        ({"start": start, "start_model": pulled(120)[0]}, "not the posterior of start_model"),
        ({"start": start, "start_model": other}, "the same ones"),
        ({"start": start, "start_model": wider}, r"shape \(9, 1\) in start_model"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            bg.sample_smc(100, model=model, **options)


def test_a_centred_hierarchy_is_not_started_in_its_funnel():
    y = 2.0 * stats.norm.ppf(np.linspace(0.05, 0.95, 12))
    with pm.Model():
        tau = pm.HalfNormal("tau", 5)
        pm.Normal("y", pm.Normal("theta", 0, tau, shape=12), 1, observed=y)
        idata = bg.sample_smc(500, random_seed=0)
    grid = np.linspace(0, 30, 6001)
    joint = stats.norm.pdf(y[:, None], 0, np.hypot(grid, 1)).prod(0) * stats.halfnorm.pdf(
        grid, 0, 5
    )
    assert bg.log_evidence(idata).value == pytest.approx(np.log(np.trapezoid(joint, grid)), abs=0.2)


def test_an_update_beside_a_wall_keeps_all_the_mass():
    def held(y):
        with pm.Model() as model:
            mu = pm.Normal("mu", 0, 3)
            pm.Normal("y", mu, 1, observed=y)
            pm.Potential("wall", pt.switch(mu > 0, 0.0, -np.inf))
        return model

    y, old = np.r_[np.zeros(20), np.full(10, 0.6)], held(np.zeros(20))
    earlier = bg.sample_smc(model=old, random_seed=0)
    idata = bg.sample_smc(model=held(y), start=earlier, start_model=old, random_seed=1)
    free = stats.multivariate_normal(cov=np.eye(30) + 9).logpdf(y)
    exact = free + stats.norm.logcdf(y.sum() / np.sqrt(30 + 1 / 9))
    assert bg.log_evidence(idata).value == pytest.approx(exact, abs=0.12)
    with pytest.raises(ValueError, match="separate model"):
        bg.sample_smc(model=old, start=earlier, start_model=old)


def test_lp_is_the_models_density_under_a_fitted_start():
    with pm.Model():
        pm.Normal("y", pm.Normal("mu", 0, 3), 1, observed=np.ones(20))
        idata = bg.sample_smc(200, chains=2, random_seed=0)
    mu = idata["posterior"]["mu"].values
    assert idata["posterior"].attrs["start"] == "fitted"
    exact = stats.norm.logpdf(mu, 0, 3) + 20 * stats.norm.logpdf(1, mu)
    np.testing.assert_allclose(idata["sample_stats"]["lp"], exact)
