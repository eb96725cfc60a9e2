from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.linalg import subspace_angles

import bayesgrass as bg
from bayesgrass.diagnostics import posterior_angles
from bayesgrass.diagnostics.example import example_result
from bayesgrass.geometry.frames import random_frames

PLANE = random_frames(np.random.default_rng(0), 6, 2)


def plane(spread=0.05, **options):
    return example_result(PLANE, spread, features=list("abcdef"), **options)


def scaled(tree, scale, **more):
    variables = {"eta_scale": ("column", scale), "eta_centre": ("column", 0 * scale)} | more
    tree["constant_data"] = xr.Dataset(variables)
    return tree


def test_the_mean_is_the_top_of_the_mean_projector():
    tree = plane(0.3)
    draws = tree["posterior/eta"].values
    vectors = np.linalg.eigh((draws @ draws.mT).mean(axis=(0, 1))).eigenvectors[:, ::-1]
    mean = bg.mean_subspace(tree, "eta")
    np.testing.assert_allclose(np.abs(mean.T @ vectors[:, :2]), np.eye(2), atol=1e-10)
    assert (mean[np.abs(mean).argmax(axis=0), [0, 1]] > 0).all()


def test_the_radius_of_the_uniform_law_follows_its_beta_distribution():
    tree = example_result(np.zeros((5, 1)), 1.0, features=None, shape=(4, 5000))
    exact = np.sqrt(stats.beta(2, 0.5).ppf(0.5))
    assert bg.credible_radius(tree, "eta", prob=0.5) == pytest.approx(exact, abs=0.005)


def test_the_region_holds_its_share_of_fresh_draws():
    tree = plane()
    fresh = plane(seed=1, shape=(1, 300))["posterior/eta"].values[0]
    inside = np.mean([bg.in_credible_region(tree, frame, "eta", prob=0.8) for frame in fresh])
    assert inside == pytest.approx(0.8, abs=0.08)


def test_a_direction_is_inside_if_some_subspace_of_the_region_holds_it():
    outside = np.linalg.qr(PLANE, mode="complete").Q[:, -1]
    assert bg.in_credible_region(plane(), 1e-9 * PLANE @ [3, -1])
    assert not bg.in_credible_region(plane(), PLANE[:, 0] + outside)


def test_named_vectors_are_matched_by_name():
    assert bg.in_credible_region(example_result(), pd.Series({"noise": 0, "dose": 3, "age": 4}))
    with pytest.raises(ValueError, match=r"Unmatched.*height"):
        bg.in_credible_region(example_result(), pd.Series({"height": 0, "dose": 3, "age": 4}))


def test_original_units_give_the_same_scores():
    scale = np.array([1e6, 1, 1e-3, 2, 3, 4])
    tree = scaled(plane(), scale)
    X = np.random.default_rng(0).normal(size=(20, 6)) * scale
    raw = bg.mean_subspace(tree, units="original")
    assert subspace_angles(X @ raw, X / scale @ bg.mean_subspace(tree)).max() < 1e-6
    assert bg.in_credible_region(tree, PLANE / scale[:, None], units="original")
    assert not bg.in_credible_region(tree, PLANE, units="original")


@pytest.mark.parametrize("width", [7, 40])
def test_a_reduced_fit_leaves_to_the_prior_what_it_did_not_see(width):
    rng = np.random.default_rng(1)
    basis = random_frames(rng, width, 6)
    tree = scaled(plane(shape=(4, 1500)), np.ones(width), eta_basis=(("column", "axis"), basis))
    mean = bg.mean_subspace(tree)
    assert subspace_angles(mean, basis @ PLANE).max() < 0.02
    # Normal matrices, whose part within the basis is turned to span each draw.
    normal = rng.standard_normal((6000, width, 2))
    seen = tree["posterior/eta"].values.reshape(-1, 6, 2) @ np.linalg.qr(basis.T @ normal).R
    draws = np.linalg.qr(basis @ seen + normal - basis @ (basis.T @ normal)).Q

    table, importance = bg.summary(tree), np.sum(draws**2, axis=-1)
    np.testing.assert_allclose(table["importance"], importance.mean(axis=0), atol=0.015)
    np.testing.assert_allclose(table["prior_importance"], 2 / width)
    radius = np.quantile(bg.geometry.distance(mean, draws, metric="chordal"), 0.9)
    assert bg.credible_radius(tree) == pytest.approx(radius, abs=0.02)
    exact = bg.geometry.principal_angles(draws, mean).mean(axis=0)
    for angles in (posterior_angles(tree), posterior_angles(tree, to=mean)):
        np.testing.assert_allclose(angles.mean(("chain", "draw")), exact, atol=0.02)
    if width == 40:
        highs = np.quantile(importance, 0.95, axis=0)
        np.testing.assert_allclose(table["importance_high"], highs, rtol=0.15)
        assert np.mean(table["loading_1_low"] * table["loading_1_high"] > 0) < 0.05
        assert table.attrs["found"]
        assert set(bg.direction_summary(tree)["status"]) == {"undetermined"}
        assert posterior_angles(tree, to=tree).mean() > 1


def test_scores_may_be_known_where_the_loadings_are_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 1)) + 0.01 * rng.normal(size=(30, 1200))
    tree = example_result(np.full((1200, 1), 1200**-0.5), 0.05, features=None, shape=(2, 200))
    domain = bg.Domain(X, rng.normal(size=30))
    fit = SimpleNamespace(idata_=tree, frame_names_=["eta"], domains_=[domain])
    draws = tree["posterior/eta"].values.reshape(-1, 1200)
    mean = np.linalg.svd(draws, full_matrices=False).Vh[0]
    assert abs(bg.mean_subspace(fit)[:, 0] @ mean) == pytest.approx(1, abs=1e-9)
    correlations = np.corrcoef(np.vstack([mean, draws]) @ X.T)[0, 1:]
    exact = np.quantile(np.sqrt(1 - correlations**2), 0.9)
    assert bg.credible_radius(fit, metric="scores") == pytest.approx(exact, rel=1e-4)
    assert exact < 0.01 < 0.8 < bg.credible_radius(fit)
    with pytest.raises(ValueError, match="Pass the fitted estimator"):
        bg.credible_radius(tree, metric="scores")
    with pytest.raises(ValueError, match="'loadings' or 'scores'"):
        bg.credible_radius(fit, metric="angles")


def test_angles_between_fits_allow_for_their_scales_and_column_orders():
    raw, first, second = np.array([1.0, 2.0, -1.0]), np.array([1.0, 5, 2]), np.array([3.0, 1, 1])
    one = scaled(example_result((raw * first)[:, None], 1e-6, features="xyz"), first)
    two = example_result((raw * second)[::-1, None], 1e-6, features="zyx", shape=(1, 70))
    assert posterior_angles(one, to=scaled(two, second[::-1])).max() < 1e-4
    across = example_result([[0], [0], [1]], 1e-6)
    assert np.allclose(posterior_angles(example_result(), to=across), np.pi / 2, atol=0.2)


def test_several_frames_in_one_variable_are_described_one_by_one():
    parts = [plane(spread)["posterior/eta"] for spread in (0.01, 0.2)]
    both = xr.concat(parts, "site").transpose("chain", "draw", ...)
    tree = xr.DataTree.from_dict({"posterior": both.to_dataset()})
    expected = [bg.credible_radius(plane(spread)) for spread in (0.01, 0.2)]
    np.testing.assert_allclose(bg.credible_radius(tree), expected)
    assert bg.mean_subspace(tree).shape == (2, 6, 2)
    assert bg.invariants(tree)["posterior/eta_importance"].shape == (4, 250, 2, 6)
    with pytest.raises(ValueError, match="isel"):
        bg.summary(tree)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: bg.credible_radius(tree, prob=90), "between 0 and 1"),
        (lambda tree: bg.mean_subspace(tree, "gamma"), "no variable 'gamma'"),
        (lambda tree: bg.mean_subspace(tree, units="raw"), "units must be"),
        (lambda tree: bg.mean_subspace(tree["posterior"]), "whole DataTree"),
        (lambda tree: bg.in_credible_region(tree, PLANE.T), "Transpose"),
        (lambda tree: bg.in_credible_region(tree, np.eye(6, 3)), "has 3 dimensions"),
        (lambda tree: bg.in_credible_region(tree, np.ones((6, 2))), "linearly dependent"),
        (lambda tree: bg.in_credible_region(tree, np.full(6, np.nan)), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(plane())
