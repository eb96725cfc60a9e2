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


def test_a_reduced_fit_answers_in_the_users_columns():
    basis = random_frames(np.random.default_rng(1), 40, 6)
    tree = scaled(plane(), np.ones(40), eta_basis=(("column", "axis"), basis))
    assert subspace_angles(bg.mean_subspace(tree), basis @ PLANE).max() < 0.02
    assert bg.in_credible_region(tree, basis @ PLANE)
    table = bg.summary(tree)
    draws = basis @ tree["posterior/eta"].values
    np.testing.assert_allclose(table["importance"], (draws**2).sum(-1).mean(axis=(0, 1)))
    np.testing.assert_allclose(table["prior_importance"], (basis**2).sum(axis=1) / 3)
    angles = posterior_angles(tree, to=np.eye(40, 2))
    np.testing.assert_allclose(angles[0, 0], subspace_angles(draws[0, 0], np.eye(40, 2))[::-1])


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
