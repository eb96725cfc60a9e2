"""The sampler against evidences and posteriors that are known exactly."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats
from sklearn.datasets import load_wine

import bayesgrass as bg
from bayesgrass.inference.smc import Sampling


def wine_model():
    X, y = load_wine(return_X_y=True)
    with pm.Model() as model:
        eta = bg.Uniform("eta", p=13, d=2)
        bg.lad_likelihood("data", eta, bg.Domain(stats.zscore(X), y), 1.0, 3.0, 0.1)
    return model


def evidence(**options):
    return bg.log_evidence(bg.sample_smc(random_seed=1, **options))


@pytest.mark.parametrize(("p", "d", "pull"), [(3, 1, 5.0), (20, 2, 60.0), (5, 4, 20.0)])
def test_pull_towards_an_axis_gives_kummers_function(p, d, pull):
    with pm.Model():
        pm.Potential("pull", pull * (bg.Uniform("eta", p=p, d=d)[0] ** 2).sum())
        value, se = evidence()
    assert value == pytest.approx(np.log(special.hyp1f1(d / 2, p / 2, pull)), abs=min(4 * se, 0.3))


def test_a_frame_with_more_rows_than_there_are_particles():
    with pm.Model():
        pm.Potential("pull", 100 * (bg.Uniform("eta", p=160, d=2)[0] ** 2).sum())
        value, se = evidence(draws=100)
    assert value == pytest.approx(np.log(special.hyp1f1(1, 80, 100)), abs=4 * se)


def test_procrustean_potential_gives_its_constant():
    with pm.Model():
        pm.Potential("pull", -1.5 * (3 - (bg.Uniform("eta", p=7, d=3)[:3] ** 2).sum()))
        value, se = evidence()
    assert value == pytest.approx(-2.448407, abs=4 * se)


def test_angular_gaussian_with_widely_spread_eigenvalues():
    values = np.geomspace(1, 1e4, 40)
    turn = stats.ortho_group.rvs(40, random_state=0)
    with pm.Model():
        logdet = bg.projected_logdet(bg.Uniform("eta", p=40, d=3), [turn * values @ turn.T])
        pm.Potential("pull", -20 * logdet.sum())
        value, _ = evidence()
    assert value == pytest.approx(-1.5 * np.log(values).sum(), abs=0.7)


def test_wine():
    idata = bg.sample_smc(random_seed=1, model=wine_model())
    assert bg.log_evidence(idata).value - idata["evidence"]["null"] == pytest.approx(
        315.15, abs=0.3
    )
    level = idata["sample_stats"]["loglik"].mean() - idata["evidence"]["null"]
    assert level == pytest.approx(348.0, abs=0.4)


def test_uniform_prior_alone_is_left_as_it_is():
    with pm.Model():
        bg.Uniform("eta", p=5, d=2)
        idata = bg.sample_smc(random_seed=1)
    draws = idata["posterior"]["eta"].values.reshape(-1, 5, 2)
    assert bg.log_evidence(idata).value == 0
    np.testing.assert_allclose((draws @ draws.mT).mean(axis=0), 0.4 * np.eye(5), atol=0.02)
    assert stats.kstest((draws[:, 0] ** 2).sum(axis=1), stats.beta(1, 1.5).cdf).pvalue > 1e-3


def test_basis_within_the_span_is_uniform_after_the_moves():
    with pm.Model():
        pm.Potential("pull", 60 * (bg.Uniform("eta", p=6, d=2)[0] ** 2).sum())
        row = bg.sample_smc(500, chains=2, random_seed=1)["posterior"]["eta"].values[:, :, 0]
    angles = np.arctan2(row[..., 0], row[..., 1]).ravel()
    assert stats.kstest(angles, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def test_two_separated_modes_get_their_weights():
    with pm.Model():
        line = bg.Uniform("line", p=6, d=1)[:, 0]
        modes = np.log([0.25, 0.75]) + 100 * line[:2] ** 2
        pm.Potential("pull", pt.logaddexp(modes[0], modes[1]))
        idata = bg.sample_smc(random_seed=1)
    share = (idata["posterior"]["line"].values[:, :, 0, 0] ** 2 > 0.5).mean()
    assert share == pytest.approx(0.25, abs=0.05)
    assert bg.log_evidence(idata).value == pytest.approx(
        np.log(special.hyp1f1(0.5, 3, 100)), abs=0.3
    )


def test_coefficients_that_turn_with_the_basis():
    """y ~ N(XQβ, I) with β ~ N(0, I): given Q the evidence is normal, and Q is averaged over."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 4))
    y = X[:, 0] * 1.5 + rng.normal(size=12)
    with pm.Model() as model:
        eta, beta = bg.Uniform("eta", p=4, d=2), pm.Normal("beta", shape=2)
        pm.Normal("y", X @ pm.Deterministic("slope", eta @ beta), observed=y)
    run = Sampling(model, draws=1000, chains=4, random_seed=1)
    assert [len(symmetry.variables) for symmetry in run.structure.symmetries] == [1]
    idata = run.result(progressbar=False)

    frames = stats.ortho_group.rvs(4, size=40_000, random_state=0)[..., :2]
    scores = X @ frames
    precision = np.eye(2) + scores.mT @ scores
    means = np.linalg.solve(precision, (y @ scores)[..., None])[..., 0]
    logs = 0.5 * (np.vecdot(means, y @ scores) - y @ y - np.linalg.slogdet(precision)[1])
    exact = special.logsumexp(logs, b=1 / len(logs)) - 6 * np.log(2 * np.pi)
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(exact, abs=4 * np.hypot(se, 0.02))
    slope = special.softmax(logs) @ np.matvec(frames, means)
    np.testing.assert_allclose(
        idata["posterior"]["slope"].mean(("chain", "draw")), slope, atol=0.04
    )


def test_frames_that_turn_together():
    """Given one frame, the other's pull has the same integral, so the pair's is that integral."""
    with pm.Model() as model:
        first, second = bg.Uniform("first", p=3, d=2), bg.Uniform("second", p=3, d=2)
        pm.Potential("pull", 4 * (first * second).sum() + 10 * (first[0] ** 2).sum())
    run = Sampling(model, draws=1000, chains=4, random_seed=1)
    assert [len(symmetry.frames) for symmetry in run.structure.symmetries] == [1]
    turns = stats.ortho_group.rvs(3, size=100_000, random_state=0)
    exact = np.log(
        np.exp(4 * (turns[:, 0, 0] + turns[:, 1, 1])).mean() * special.hyp1f1(1, 1.5, 10)
    )
    value, se = bg.log_evidence(run.result(progressbar=False))
    assert value == pytest.approx(exact, abs=4 * np.hypot(se, 0.03))


def test_transformed_variables_beside_a_frame():
    counts = np.array([3, 7, 10])
    with pm.Model():
        pm.Multinomial("counts", 20, pm.Dirichlet("shares", np.ones(3)), observed=counts)
        pm.Poisson("events", pm.Gamma("rate", 2, 1, shape=1), observed=[4])
        pm.Potential("pull", 5 * bg.Uniform("line", p=3, d=1)[0, 0] ** 2)
        idata = bg.sample_smc(random_seed=1)
    exact = 2.8433 - np.log(special.comb(22, 2)) + stats.nbinom(2, 0.5).logpmf(4)
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(exact, abs=4 * se)
    posterior = idata["posterior"].mean(("chain", "draw"))
    np.testing.assert_allclose(posterior["shares"], (counts + 1) / 23, atol=0.01)
    assert posterior["rate"].values == pytest.approx([3.0], abs=0.1)


def test_two_phases_give_the_evidence_of_one():
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(40, 3)), rng.normal(size=(8, 2))
    domains = [bg.Domain(rows, rows[:, 0] + rng.normal(size=len(rows))) for rows in (X, Z)]
    with pm.Model():
        frames = [bg.Uniform("eta", p=3, d=1), bg.Uniform("gamma", p=2, d=1)]
        bg.conditional_likelihood("data", frames, domains, degree=1, adapt=True)
        phased, joint = (
            bg.sample_smc(500, chains=2, random_seed=1, schedule=schedule)
            for schedule in (None, np.linspace(0, 1, 12) ** 3)
        )
    a, b = bg.log_evidence(phased), bg.log_evidence(joint)
    assert a.value == pytest.approx(b.value, abs=4 * np.hypot(a.se, b.se))
    levels = [float(idata["sample_stats"]["loglik"].mean()) for idata in (phased, joint)]
    assert levels[0] == pytest.approx(levels[1], abs=0.5)


def test_random_walk_on_a_fixed_schedule():
    with pm.Model():
        pm.Potential("pull", 5 * bg.Uniform("line", p=3, d=1)[0, 0] ** 2)
        idata = bg.sample_smc(random_seed=1, move="random_walk", schedule=5)
    np.testing.assert_allclose(idata["tempering"]["alpha"][0], [0.2, 0.4, 0.6, 0.8, 1.0])
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(2.8433, abs=4 * se)


@pytest.mark.slow
def test_nuts_agrees_on_wine():
    with wine_model():
        ours = bg.sample_smc(random_seed=1)
        nuts = pm.sample(1000, chains=2, cores=1, random_seed=1, progressbar=False, quiet=True)
        bg.compute_log_likelihood(nuts)
    importance = [bg.summary(idata, "eta")["importance"] for idata in (ours, nuts)]
    # An importance has a posterior SD under 0.1, and each sampler has over 500 effective draws.
    np.testing.assert_allclose(*importance, atol=0.02)
    assert bg.credible_radius(ours, "eta") == pytest.approx(
        bg.credible_radius(nuts, "eta"), rel=0.07
    )
    pointwise = [idata["log_likelihood"]["data"].mean(("chain", "draw")) for idata in (ours, nuts)]
    np.testing.assert_allclose(*pointwise, atol=0.15)
