"""The diagnostics on what the samplers really return, against a posterior known by quadrature."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import integrate, optimize

import bayesgrass as bg


def mass(low, power=0):
    """Under the uniform law on G(3, 1), the cosine t to an axis is uniform on (0, 1)."""
    return integrate.quad(lambda t: t**power * np.exp(20 * t**2), low, 1)[0]


def smc(chains):
    return bg.sample_smc(2000 // chains, chains=chains, random_seed=0, progressbar=False)


def nuts(name, chains):
    options = {"chains": chains, "cores": 1, "nuts_sampler": name, "target_accept": 0.95}
    return pm.sample(2000 // chains, random_seed=0, progressbar=False, **options)


@pytest.mark.parametrize(
    "sample",
    [
        pytest.param(lambda: smc(1), id="smc-1"),
        pytest.param(lambda: smc(4), id="smc-4"),
        pytest.param(lambda: nuts("pymc", 1), id="pymc-1", marks=pytest.mark.slow),
        pytest.param(lambda: nuts("nutpie", 2), id="nutpie-2", marks=pytest.mark.slow),
    ],
)
def test_any_samplers_result_is_read_alike(sample):
    with pm.Model(coords={"feature": ["a", "b", "c"], "component": [1]}):
        eta = bg.Uniform("eta", p=3, d=1, dims=("feature", "component"))
        pm.Potential("pull", 20 * eta[0, 0] ** 2)
        idata = sample()

    table = bg.summary(idata, "eta")
    assert table.loc["a", "importance"] == pytest.approx(mass(0, 2) / mass(0), abs=0.01)
    cosine = optimize.brentq(lambda t: mass(t) / mass(0) - 0.9, 0, 1)
    assert bg.credible_radius(idata) == pytest.approx(np.sqrt(1 - cosine**2), abs=0.035)
    assert bg.in_credible_region(idata, [1, 0, 0])
    assert table.attrs["warnings"] == []
    row = az.summary(bg.invariants(idata), round_to="none").loc["eta_importance[a]"]
    assert row["mean"] == pytest.approx(table.loc["a", "importance"])
    for plot in [bg.plot_importance, bg.plot_loadings, bg.plot_angles]:
        plt.close(plot(idata))
