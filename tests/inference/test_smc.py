"""The sampler's results, warnings, refusals and interruption."""

import json
import signal

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.compile.ops import wrap_py
from scipy import special, stats

import bayesgrass as bg
from bayesgrass.inference import smc


def pulled(p=4, d=2, pull=8.0):
    with pm.Model(coords={"feature": range(p), "component": range(d)}) as model:
        eta = bg.Uniform("eta", dims=("feature", "component"))
        pm.Potential("pull", pull * (eta[0] ** 2).sum())
    return model


@pytest.mark.parametrize("chains", [1, 2, 4])
def test_one_layout_for_any_number_of_chains(chains, tmp_path):
    idata = bg.sample_smc(130, chains=chains, particles=50, random_seed=0, model=pulled(6, 1, 25))
    assert idata["posterior"]["eta"].shape == (chains, 130, 6, 1)
    assert idata["evidence"]["log_evidence"].dims == ("chain",)
    assert bg.log_evidence(idata).se > 0
    idata.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(az.from_netcdf(tmp_path / "result.nc").load(), idata)


def test_chains_of_unequal_length_are_padded():
    idata = bg.sample_smc(30, chains=8, particles=60, random_seed=0, model=pulled(6, 1, 25))
    stages = idata["tempering"]["alpha"].count("stage")
    assert len(set(stages.values)) > 1
    totals = idata["tempering"]["log_increment"].sum("stage")
    np.testing.assert_allclose(totals, idata["evidence"]["log_evidence"])


def test_a_seed_fixes_the_draws_on_any_number_of_cores():
    one, two, other = (
        bg.sample_smc(100, chains=3, cores=cores, random_seed=seed, model=pulled())["posterior"]
        for cores, seed in [(1, 5), (2, 5), (1, 6)]
    )
    np.testing.assert_array_equal(one["eta"], two["eta"])
    assert not np.allclose(one["eta"], other["eta"])


def test_observed_variables_data_and_deterministics():
    y = np.array([0.3, 1.2, -0.4])
    with pm.Model(coords={"unit": list("abc")}):
        weight = pm.Data("weight", [1.0, 2.0, 3.0], dims="unit")
        mean = pm.Deterministic("mean", pm.Normal("mu") * weight, dims="unit")
        pm.Normal("y", mean, observed=y, dims="unit")
        idata = bg.sample_smc(200, chains=2, random_seed=0)
    assert idata["log_likelihood"]["y"].dims == ("chain", "draw", "unit")
    expected = stats.norm.logpdf(y, idata["posterior"]["mean"])
    np.testing.assert_allclose(idata["log_likelihood"]["y"], expected)
    np.testing.assert_array_equal(idata["observed_data"]["y"], y)
    assert list(idata["constant_data"]["weight"]["unit"]) == list("abc")


def test_a_model_with_no_gradient_gets_the_random_walk():
    square = wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])(lambda x: np.asarray(x * x))
    with pm.Model():
        pm.Potential("pull", -square(pm.Normal("x")))
        idata = bg.sample_smc(200, chains=2, random_seed=0)
        with pytest.raises(ValueError, match="no gradient"):
            bg.sample_smc(move="hamiltonian")
    assert idata["posterior"].attrs["move"] == "random_walk"
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(-0.5 * np.log(3), abs=4 * se)


def test_a_likelihood_that_is_sometimes_nan_warns_with_a_count():
    with pm.Model():
        importance = (bg.Uniform("eta", p=5, d=2)[0] ** 2).sum()
        pm.Potential("hole", 1e-9 * pt.sqrt(0.9 - importance))
        with pytest.warns(bg.BayesgrassWarning, match=r"NaN at \d+ of the points"):
            idata = bg.sample_smc(chains=2, random_seed=0)
    assert (idata["posterior"]["eta"].values[:, :, 0] ** 2).sum(axis=-1).max() <= 0.9
    value, se = bg.log_evidence(idata)
    assert value == pytest.approx(np.log(special.betainc(1, 1.5, 0.9)), abs=4 * se)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_likelihood_that_is_never_finite_is_an_error(value):
    with pm.Model(), pytest.raises(ValueError, match="NaN or -inf at all"):
        pm.Potential("hole", value + pm.Normal("x"))
        bg.sample_smc(100)


def test_a_run_that_has_not_mixed_says_what_to_change():
    with pytest.warns(bg.BayesgrassWarning) as caught:
        idata = bg.sample_smc(
            200, move="random_walk", moves=1, schedule=3, random_seed=0, model=pulled(30, 2, 300)
        )
    text = " ".join(str(warning.message) for warning in caught)
    assert "Leave schedule unset" in text and "chains disagree" in text
    assert len(json.loads(idata["posterior"].attrs["warnings"])) == len(caught)
    with pytest.warns(bg.BayesgrassWarning) as caught:
        bg.sample_smc(200, move="random_walk", moves=1, random_seed=0, model=pulled(30, 2, 60))
    assert any("did not mix" in str(warning.message) for warning in caught)


def test_ctrl_c_keeps_the_finished_chains(monkeypatch):
    whole = bg.sample_smc(100, cores=1, random_seed=0, model=pulled())
    run_chain, calls = smc.run_chain, []

    def interrupted(*args):
        calls.append(None)
        if len(calls) > 2:
            raise KeyboardInterrupt
        return run_chain(*args)

    monkeypatch.setattr(smc, "run_chain", interrupted)
    with pytest.warns(bg.BayesgrassWarning, match="2 of 4 chains are kept"):
        idata = bg.sample_smc(100, cores=1, random_seed=0, model=pulled())
    np.testing.assert_array_equal(idata["posterior"]["eta"], whole["posterior"]["eta"][:2])
    with pytest.raises(KeyboardInterrupt):
        bg.sample_smc(100, cores=2, random_seed=0, model=pulled())


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")
def test_ctrl_c_at_any_moment_of_a_later_chain_keeps_the_first(monkeypatch):
    run_chain, calls = smc.run_chain, []

    def interrupted(*args):
        calls.append(None)
        if len(calls) % 2:
            return run_chain(*args)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002 * len(calls))
        while True:
            run_chain(*args)

    monkeypatch.setattr(smc, "run_chain", interrupted)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(6):
            with pytest.warns(bg.BayesgrassWarning, match="1 of 4 chains are kept"):
                bg.sample_smc(400, cores=1, random_seed=0, model=pulled(30, 3, 1.0))
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        (lambda: pm.Poisson("count", 3), "count is discrete"),
        (lambda: pm.Flat("level"), "level has an improper prior"),
        (lambda: bg.Uniform("q", p=3, d=1, default_transform=None), "q has no transform"),
        (lambda: bg.Uniform("q", p=2500, d=1), "2500 rows, and the limit is 2000"),
        (lambda: pm.Normal("x", shape=30_000), "30,000 unknowns"),
    ],
)
def test_refused_models(variable, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        variable()
        bg.sample_smc()


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"particles": 3},
        {"particles": 10**6},
        {"threshold": 1},
        {"schedule": [0.5, 0.2, 1]},
        {"schedule": [0.2, 0.5]},
        {"move": "nuts"},
    ],
)
def test_refused_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bg.sample_smc(model=pulled(), **options)


def test_a_run_beyond_memory_is_refused_with_the_estimate():
    with pytest.raises(MemoryError, match=r"about [\d.]+ GB.*Lower draws"):
        bg.sample_smc(10**9, model=pulled())
