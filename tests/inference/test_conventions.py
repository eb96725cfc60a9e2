"""What ArviZ, and the diagnostics, read from a result."""

import json

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import bayesgrass as bg

Y = np.random.default_rng(0).normal(size=10_001)


def test_loo_gives_the_total_of_all_rows():
    with pm.Model():
        pm.Normal("y", pm.Normal("mu"), observed=Y[:2500])
        idata = bg.sample_smc(100, chains=2, random_seed=0)
    others = (Y[:2500].sum() - Y[:2500]) / 2500
    exact = stats.norm.logpdf(Y[:2500], others, np.sqrt(1 + 1 / 2500)).sum()
    assert az.loo(idata).elpd == pytest.approx(exact, abs=0.6)
    assert idata["log_likelihood"]["y"].dims == ("chain", "draw", "row")


def test_very_many_rows_are_subsampled_with_a_warning():
    with pm.Model():
        pm.Normal("y", pm.Normal("mu"), observed=Y)
        with pytest.warns(bg.BayesgrassWarning, match="2000 of the 10,001 rows.* 1/5 of"):
            idata = bg.sample_smc(100, chains=1, random_seed=0)
        with pytest.warns(bg.BayesgrassWarning, match="2000 of the 10,001 rows"):
            scored = bg.compute_log_likelihood(idata)["log_likelihood"]["y"]
    assert scored.sizes["row"] == 2000
    expected = stats.norm.logpdf(Y[scored["row"]], idata["posterior"]["mu"].values[..., None])
    np.testing.assert_allclose(scored, expected)


@pytest.fixture(scope="module")
def two_observed():
    with pm.Model(coords={"unit": list("abcdefgh")}):
        mu = pm.Normal("mu")
        pm.Normal("y1", mu, observed=Y[:8], dims="unit")
        pm.Normal("y2", mu, 2, observed=Y[8:20].reshape(4, 3))
        return bg.sample_smc(400, random_seed=0)


@pytest.mark.filterwarnings("ignore:.*ds.* deprecated:FutureWarning")  # from ArviZ
def test_two_observed_variables_are_scored_together_and_by_name(two_observed, tmp_path):
    two_observed.to_netcdf(tmp_path / "result.nc")
    idata = az.from_netcdf(tmp_path / "result.nc").load()
    first, second, both = (az.loo(idata, var_name=name) for name in ("y1", "y2", None))
    assert (first.n_data_points, second.n_data_points) == (8, 12)
    assert both.elpd == pytest.approx(first.elpd + second.elpd)

    precision = 1 + 7 + 12 / 4
    others = stats.norm(
        (Y[:8].sum() - Y[:8] + Y[8:20].sum() / 4) / precision, np.sqrt(1 + 1 / precision)
    )
    assert first.elpd == pytest.approx(others.logpdf(Y[:8]).sum(), abs=0.1)
    noise = idata["log_likelihood"]["y1"].drop_vars("y1")
    noise = noise.copy(data=np.random.default_rng(1).normal(size=noise.shape))
    idata["posterior_predictive"] = xr.Dataset({"y1": idata["posterior"]["mu"] + noise})
    np.testing.assert_allclose(az.loo_pit(idata, "y1")["y1"], others.cdf(Y[:8]), atol=0.05)


def test_the_evidence_is_that_of_the_selected_chains(two_observed):
    logs = two_observed["evidence"]["log_evidence"].values
    two, whole = bg.log_evidence(two_observed.sel(chain=[0, 2])), bg.log_evidence(two_observed)
    assert two.value == pytest.approx(special.logsumexp(logs[[0, 2]], b=0.5), abs=1e-10)
    assert whole.value == pytest.approx(special.logsumexp(logs, b=0.25), abs=1e-10)
    assert two.se > whole.se
    assert bg.log_evidence(two_observed.sel(chain=1)).value == pytest.approx(logs[1], abs=1e-10)


@pytest.mark.parametrize("d", [1, 2])
def test_slopes_that_turn_with_the_basis_are_left_out_of_the_invariants(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4))
    with pm.Model():
        scores = X @ bg.Uniform("eta", p=4, d=d)
        mean = pm.Normal("level") + sum(pm.Normal(f"b{k}", 0, 3) * scores[:, k] for k in range(d))
        pm.Normal("y", mean, pm.HalfNormal("noise"), observed=2 * X[:, 0] + Y[:40])
        posterior = bg.invariants(bg.sample_smc(400, chains=2, random_seed=0))["posterior"]
    assert json.loads(posterior.attrs["skipped"]) == [f"b{k}" for k in range(d)]
    assert {"level", "noise"} < set(posterior)


def test_dims_of_the_wrong_length_do_not_lose_the_run():
    with pm.Model(coords={"level": list("abc")}):
        pm.Deterministic("steps", pm.Normal("x", dims="level")[1:], dims="level")
        posterior = bg.sample_smc(50, chains=1, random_seed=0)["posterior"]
    assert (posterior["x"].dims[-1], posterior["steps"].dims[-1]) == ("level", "steps_dim_0")
