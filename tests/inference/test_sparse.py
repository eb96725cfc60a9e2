"""The sampler over sets of columns, against brute force."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import bayesgrass as bg
from bayesgrass.distributions.selected import Selected, SelectedRV
from bayesgrass.inference.sparse import SparseSampling, evidence, sampling


def sample(model, X, draws=500):
    run = SparseSampling(model, X, draws=draws, chains=4, random_seed=0)
    return run.result(progressbar=False)


def problem(p, d, n=14):
    """Few rows of correlated columns, and a response that is linear in each score."""
    rng = np.random.default_rng(p)
    X = 0.7 * rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    X -= X.mean(axis=0)
    return X, 1.3 * X[:, :d] + rng.normal(size=(n, d))


@pytest.mark.parametrize(
    ("p", "d", "enough"),
    [(4, 2, 0.0), pytest.param(25, 1, 1.0, marks=pytest.mark.slow)],
    ids=["by visits", "by release"],
)
def test_inclusion_importance_and_evidence_are_those_of_brute_force(p, d, enough, monkeypatch):
    monkeypatch.setattr(evidence, "ENOUGH", enough)
    X, Y = problem(p, d)
    with pm.Model() as model:
        eta = Selected("eta", p=p, d=d)
        fitted = X @ eta @ pm.Normal("slopes", shape=(d, d))
        pm.Potential("data", pm.logp(pm.Normal.dist(fitted), Y).sum())
    idata = sample(model, X, draws=500)

    frames = SelectedRV.draw(np.random.default_rng(1), np.broadcast_to(1.0, (10_000 * p, p, d)))
    scores = X @ frames
    precision, overlap = scores.mT @ scores + np.eye(d), scores.mT @ Y
    logs = 0.5 * np.sum(overlap * np.linalg.solve(precision, overlap), axis=(1, 2))
    logs += stats.norm.logpdf(Y).sum() - d / 2 * np.linalg.slogdet(precision)[1]
    weights, drawn = special.softmax(logs), idata.posterior["eta"].values
    for quantity in (lambda x: 1.0 * x.any(-1), lambda x: np.sum(x * x[..., :1, :], axis=-1)):
        ours, exact = quantity(drawn), weights @ quantity(frames)
        error = array_stats.mcse(ours, chain_axis=0, draw_axis=1, method="mean")
        assert error.max() < 0.05
        assert np.all(np.abs(ours.mean(axis=(0, 1)) - exact) < 3.5 * error + 0.01)
    value, se = bg.log_evidence(idata)
    assert se < 0.3
    assert value == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), abs=0.3)


def test_the_prior_on_sets_is_the_beta_binomial_one_and_has_no_density():
    sizes = SelectedRV.draw(np.random.default_rng(0), np.ones((4000, 50, 2))).any(-1).sum(-1)
    law = stats.betabinom(50, 1, 10)
    assert sizes.min() == 2
    assert sizes.mean() == pytest.approx(law.expect(lb=2, conditional=True), abs=0.3)
    with pm.Model():
        Selected("eta", p=5, d=1)
        with pytest.raises(ValueError, match=r"use bg\.Sparse"):
            bg.sample_smc(chains=1)


def test_chains_that_stay_in_different_modes_are_warned_of(monkeypatch):
    monkeypatch.setattr(sampling, "THINNING", (1,))
    monkeypatch.setattr(sampling, "FIRST_POWER", 1.0)
    X = np.random.default_rng(0).normal(size=(30, 6))
    with pm.Model() as model:
        eta = Selected("eta", p=6, d=1)
        # Two narrow modes, far from any other frame that is likely.
        pulls = pt.sqr(np.kron(np.eye(2), np.full(3, 3**-0.5)) @ eta)
        pm.Potential("data", pt.logsumexp(500 * pulls))
    assert "The chains disagree" in " ".join(
        json.loads(sample(model, X).posterior.attrs["warnings"])
    )
