import json

import arviz_stats as azs
import numpy as np
import pytest
import xarray as xr

import bayesgrass as bg
from bayesgrass.diagnostics.convergence import Convergence
from bayesgrass.diagnostics.example import example_result
from bayesgrass.diagnostics.subspace import SubspacePosterior
from bayesgrass.geometry import align
from bayesgrass.geometry.frames import random_frames

RNG = np.random.default_rng


def near(mean, **options):
    return example_result(mean, 0.05, features=None, **options)


def worst_r_hat(tree):
    return max(float(value.max()) for value in azs.rhat(bg.invariants(tree)).data_vars.values())


def test_chains_in_their_own_bases_agree_until_one_moves():
    tree = near(np.eye(5, 2), shape=(4, 500))
    draws = tree["posterior/eta"].values
    draws[:] = align(draws, np.eye(5, 2)) @ random_frames(RNG(0), 2, 2, (4, 1))
    assert float(azs.rhat(tree)["eta"].max()) > 1.5
    table = bg.summary(tree)
    assert table["r_hat"].max() < 1.01 and worst_r_hat(tree) < 1.01
    assert table.attrs["warnings"] == []

    draws[3] = draws[3][:, [0, 2, 1, 3, 4]]
    table = bg.summary(tree)
    assert table["r_hat"].max() > 1.5 and worst_r_hat(tree) > 1.5
    assert "The chains disagree" in table.attrs["warnings"][0]


def test_chains_at_mirror_images_are_flagged():
    tree = near([[0.95], [0.3], [0.0]])
    tree["posterior/eta"].values[2:, :, 1] *= -1
    assert bg.summary(tree)["r_hat"].max() > 1.5
    assert worst_r_hat(tree) > 1.5


def test_r_hat_is_arvizs_split_r_hat():
    values = RNG(0).normal(size=(4, 250)) + np.arange(4)[:, None] / 5
    ours = Convergence(SubspacePosterior(example_result())).r_hat(values.ravel())
    assert ours == pytest.approx(azs.rhat(values, method="split"))


@pytest.mark.parametrize("chains", [1, 4])
def test_shuffled_copies_do_not_inflate_the_sample_size(chains):
    distinct = near(np.eye(5, 2), shape=(chains, 200 // chains))
    assert 120 < bg.summary(distinct)["ess"].median() <= 200
    copies = RNG(0).permutation(np.repeat(np.arange(200 // chains), 20))
    tree = distinct.isel(draw=copies)
    assert 120 < bg.summary(tree)["ess"].median() <= 200
    assert float(azs.ess(bg.invariants(tree))["eta_importance"].median()) < 300


def test_near_copies_are_found_by_their_lineage():
    lineage = RNG(0).permutation(np.repeat(np.arange(40), 25))
    draws = near(np.eye(5, 2), shape=(1, 40))["posterior/eta"].values[:, lineage]
    tree = near(np.eye(5, 2), shape=(1, 1000))
    tree["posterior/eta"].values[:] = np.linalg.qr(draws + RNG(1).normal(0, 1e-4, draws.shape)).Q
    assert bg.summary(tree)["ess"].median() > 700
    tree["sample_stats"] = xr.Dataset({"lineage": (("chain", "draw"), lineage[None])})
    table = bg.summary(tree)
    assert table["ess"].median() < 70
    assert any("independent ones" in text for text in table.attrs["warnings"])


def test_invariants_skip_what_turns_with_the_basis_and_keep_draws_together():
    tree = near(np.eye(5, 2), shape=(2, 50)).isel(draw=RNG(0).integers(50, size=100))
    first = (tree["posterior/eta"] ** 2).sum("component").isel(feature=0, drop=True)
    tree["posterior/first"] = first
    tree["posterior/beta"] = tree["posterior/eta"].sum("feature")
    tree["log_likelihood"] = first.expand_dims(row=1, axis=-1).to_dataset(name="rows")
    result = bg.invariants(tree)
    assert json.loads(result["posterior"].attrs["skipped"]) == ["beta"]
    importance = result["posterior/eta_importance"]
    np.testing.assert_allclose(importance[..., 0], result["posterior/first"])
    np.testing.assert_allclose(importance[..., 0], result["log_likelihood/rows"][..., 0])
    sines = np.sin(result["posterior/eta_angles"])
    np.testing.assert_allclose(np.linalg.norm(sines, axis=-1), result["posterior/eta_distance"])


def test_a_few_draws_are_summarised_with_a_warning():
    table = bg.summary(example_result(shape=(1, 3)))
    assert table["r_hat"].isna().all()
    assert "too few draws" in table.attrs["warnings"][0]
