import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesgrass as bg
from bayesgrass.diagnostics import aligned_loadings, direction_summary
from bayesgrass.diagnostics.example import example_result
from bayesgrass.geometry.frames import random_frames


def axes(p, d, spread, **options):
    return example_result(np.eye(p, d), spread, features=None, **options)


def test_importance_under_the_uniform_law_is_beta():
    table = bg.summary(axes(5, 2, 1e6, shape=(4, 2000)), "eta")
    low, high = stats.beta(1, 1.5).ppf([0.05, 0.95])
    np.testing.assert_allclose(table["importance"], 0.4, atol=0.012)
    np.testing.assert_allclose(table["importance_low"], low, atol=0.007)
    np.testing.assert_allclose(table["importance_high"], high, atol=0.02)
    assert (table["prior_importance"] == 0.4).all()
    assert not table.attrs["found"]
    assert "No direction was found" in repr(table)


def test_nothing_depends_on_the_basis_or_the_order_of_the_columns():
    tree = axes(5, 2, [0.05, 0.15])
    turned = tree.isel(feature=[3, 0, 4, 1, 2]).copy(deep=True)
    eta = turned["posterior/eta"]
    eta.values[:] = eta.values @ random_frames(np.random.default_rng(1), 2, 2, (4, 250))
    pd.testing.assert_frame_equal(bg.summary(turned).sort_index(), bg.summary(tree), atol=1e-8)


def test_loadings_recover_the_noise_that_made_them():
    table = aligned_loadings(axes(5, 2, [0.01, 0.03], shape=(4, 1000)))
    half_width = (table["high"] - table["low"]).unstack().loc[:, 2:] / 2
    expected = stats.norm.ppf(0.95) * np.array([[0.01], [0.03]]) * np.ones(3)
    np.testing.assert_allclose(half_width, expected, rtol=0.07)


def test_loadings_in_original_units_are_divided_by_the_scale():
    tree = example_result()
    tree["constant_data"] = xr.Dataset({"eta_scale": ("feature", [10.0, 1.0, 0.1])})
    ratio = aligned_loadings(tree)["high"] / aligned_loadings(tree, units="original")["high"]
    np.testing.assert_allclose(ratio, [10, 1, 0.1])


def test_a_free_direction_is_labelled_undetermined():
    tree = axes(6, 2, [0.02, 1e6])
    table = direction_summary(tree)
    assert table["status"].tolist() == ["well determined", "undetermined"]
    assert table.loc[2, "baseline"] == pytest.approx(1 / 5, abs=0.01)
    printed = repr(bg.summary(tree))
    assert "Direction 2 of eta is undetermined" in printed and "loading_1_high" in printed


@pytest.mark.parametrize(("gain", "found"), [(-2.0, False), (1.0, False), (1.2, True)])
def test_a_direction_needs_a_bayes_factor_of_three(gain, found):
    table = bg.summary(example_result(log_evidence=gain, null=0.0))
    assert table.attrs["found"] is found
    assert ("No direction was found" in table._repr_html_()) is not found
    assert table.attrs["notes"] == []


def test_a_result_without_a_bayes_factor_or_prior_draws_says_so():
    printed = repr(bg.summary(example_result()))
    assert "no Bayes factor" in printed and "no prior draws" in printed


def test_a_direction_that_only_repeats_the_prior_says_so():
    tree = example_result()
    tree["prior"] = example_result(seed=1)["posterior"].to_dataset()
    assert direction_summary(tree).loc[1, "status"] == "set by the prior"
    np.testing.assert_allclose(bg.summary(tree)["prior_importance"], [0.64, 0.36, 0], atol=0.01)
    tree["prior"] = example_result(spread=0.3, seed=1)["posterior"].to_dataset()
    assert direction_summary(tree).loc[1, "status"] == "well determined"


def test_tied_frames_share_their_directions_and_untied_ones_do_not():
    tree = axes(5, 2, [0.02, 0.1])
    eta = tree["posterior/eta"]
    dims = ("chain", "draw", "target_feature", "component")
    tree["posterior/gamma"] = xr.DataArray(-eta.values[:, :, ::-1], dims=dims)
    tied = bg.mean_subspace(tree, "gamma")
    np.testing.assert_allclose(tied, -bg.mean_subspace(tree, "eta")[::-1], atol=1e-3)
    other = axes(5, 2, [0.1, 0.02], seed=1)["posterior/eta"].values
    tree["posterior/gamma"] = xr.DataArray(other, dims=dims)
    assert bg.summary(tree, "gamma").loc[1, "loading_1"] > 0.95


def test_the_samplers_messages_are_shown_as_text():
    tree = example_result(features=["<b>", "$x$", "温度"])
    tree["posterior"].attrs |= {"warnings": json.dumps(["a <i>"]), "notes": json.dumps(["given"])}
    table = bg.summary(tree)
    assert "Warning: a <i>\nNote: given" in repr(table)
    page = table._repr_html_()
    assert "&lt;i&gt;" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_no_square_matrix_is_kept_for_each_draw():
    tree = axes(300, 2, 0.01, shape=(2, 200))
    bg.summary(example_result())  # imports do not count
    tracemalloc.start()
    bg.summary(tree), bg.invariants(tree), bg.credible_radius(tree)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 300**2 * 8 / 10


def test_the_whole_space_is_not_undetermined():
    table = bg.summary(axes(2, 2, 1.0, log_evidence=9.0, null=0.0))
    assert table.attrs["warnings"] == [] and "whole space" in repr(table)


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(TypeError, match="holds no posterior"):
        bg.summary(object())
