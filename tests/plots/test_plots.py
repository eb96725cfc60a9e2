import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesgrass as bg
from bayesgrass.diagnostics.example import example_result
from bayesgrass.plots.style import GREY

NAMES = ["<b>", r"$\nosuch{$", "温度"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def ax():
    return plt.subplots()[1]


def labels(texts):
    return [text.get_text() for text in texts]


def segments(collection):
    return np.array(collection.get_segments())


def plane(p=4, spread=(0.02, 0.05), **options):
    return example_result(np.eye(p, 2), spread, features=None, **options)


def test_importance_draws_the_summarys_numbers(ax):
    tree = example_result([[0.0], [0.6], [0.8]])
    assert bg.plot_importance(tree, prob=0.8, ax=ax) is ax.figure
    table = bg.summary(tree, prob=0.8).iloc[::-1]
    assert labels(ax.get_yticklabels()) == ["noise", "dose", "age"]
    intervals, prior = map(segments, ax.collections)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), table["importance"])
    np.testing.assert_allclose(intervals[..., 0], table[["importance_low", "importance_high"]])
    np.testing.assert_allclose(prior[..., 0], 1 / 3)


@pytest.mark.parametrize("plot", [bg.plot_importance, bg.plot_loadings])
def test_of_many_features_the_leading_ones_are_shown(plot):
    tree = example_result(np.eye(300)[:, [217]], 0.01, features=None, shape=(1, 100))
    panel = plot(tree).axes[0]
    names = labels(panel.get_yticklabels())
    assert (len(names), names[0]) == (20, "217") and "of 300" in panel.get_ylabel()
    with pytest.raises(ValueError, match="max_features"):
        plot(tree, max_features=0)


def test_loadings_label_an_undetermined_direction(ax):
    tree = plane(6, (0.02, 1e6))
    first, second = bg.plot_loadings(tree).axes
    assert first.get_title() == "Direction 1: well determined"
    assert second.get_title() == "Direction 2: undetermined"
    assert second.lines[-1].get_color() == GREY != first.lines[-1].get_color()
    table = bg.aligned_loadings(tree).loc[1].loc[map(int, labels(first.get_yticklabels()))]
    np.testing.assert_allclose(segments(first.collections[0])[..., 0], table[["low", "high"]])
    bg.plot_loadings(tree, ax=ax)
    assert labels(ax.get_legend().texts) == [first.get_title(), second.get_title()]


def test_awkward_names_are_drawn_without_a_warning():
    tree = example_result([[1, 0], [0, 1], [0, 0]], features=NAMES)
    domain = bg.Domain(np.eye(3), ["_a", *NAMES[1:]])
    figures = [bg.plot_importance(tree), bg.plot_loadings(tree), bg.plot_projection(tree, domain)]
    figures.append(bg.plot_dimensions(dict.fromkeys(NAMES, example_result(log_evidence=0.0))))
    for figure in figures:
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert "_a" in labels(figures[2].axes[0].get_legend().texts)


def test_projection_scales_and_matches_the_columns(ax):
    tree = example_result(spread=1e-6)
    scaling = {"eta_centre": [50.0, 0, 0], "eta_scale": [10.0, 2, 1]}
    tree["constant_data"] = xr.Dataset({k: ("feature", v) for k, v in scaling.items()})
    X = pd.DataFrame(
        np.random.default_rng(0).normal(size=(900, 3)), columns=["noise", "dose", "age"]
    )
    y = 0.8 * (X["age"] - 50) / 10 + 0.6 * X["dose"] / 2
    bg.plot_projection(tree, bg.Domain(X, y), ax=ax)
    across, up = ax.lines[0].get_data()
    assert len(across) == 600
    np.testing.assert_allclose(across, up, atol=1e-4)


def test_projection_bars_have_the_width_of_the_posterior(ax):
    domain = bg.Domain([[0, 0, 2.0], [0, 0, -2.0]], [0.5, 1.5])
    bg.plot_projection(example_result(spread=0.01), domain, ax=ax)
    ends = 2 * 0.01 * stats.norm.ppf([[0.05, 0.95]] * 2)
    np.testing.assert_allclose(segments(ax.collections[0])[..., 0], ends, rtol=0.12)


def test_projection_gives_each_domain_its_panels():
    X = np.random.default_rng(0).normal(size=(30, 4))
    figure = bg.plot_projection(plane(), [bg.Domain(X, X[:, 0]), bg.Domain(X[:9], X[:9, 0])])
    titles = [panel.get_title("left") for panel in figure.axes]
    assert titles == ["Source, 30 rows", "", "", "Target, 9 rows", "", ""]
    apart = bg.plot_projection(plane(), [bg.Domain(X, X[:, 0]), bg.Domain(X, X[:, 0] + 50)])
    for source, target in zip(apart.axes[:2], apart.axes[3:], strict=False):
        low, high = source.get_ylim()
        assert target.get_ylim() == (low, high) and low < 0 < 50 < high
    with pytest.raises(ValueError, match="holds no rows"):
        bg.plot_projection(plane())
    with pytest.raises(TypeError, match=r"Domain\(X, y\)"):
        bg.plot_projection(plane(), X)
    with pytest.raises(ValueError, match="there are 4 and 3"):
        bg.plot_projection(plane(), bg.Domain(X[:, :3], X[:, 0]))


def test_angles_show_the_prior_and_the_posterior(ax):
    bg.plot_angles(example_result(), ax=ax)
    means = []
    for patch in ax.patches:
        heights, edges, _ = patch.get_data()
        means.append(np.average((edges[1:] + edges[:-1]) / 2, weights=heights))
    # A uniform line in space makes a mean angle of 1 radian; a tight one's angle is Rayleigh.
    np.testing.assert_allclose(means, np.degrees([1, 0.04 * np.sqrt(np.pi / 2)]), rtol=0.05)


def test_dimensions_are_in_order_and_include_zero(ax):
    models = {d: example_result(log_evidence=v, null=-400.0) for d, v in [(2, -1.0), (1, -3.0)]}
    bg.plot_dimensions(bg.compare_evidence(models, null=0), ax=ax)
    assert labels(ax.get_xticklabels()) == ["0", "1", "2"]
    assert list(ax.containers[0].lines[0].get_ydata()) == [-399, -2, 0]
    assert labels(ax.child_axes[0].get_xticklabels()) == ["under 1%", "12%", "88%"]
    assert labels(bg.plot_dimensions(models[1]).axes[0].get_xticklabels()) == ["0", "1"]


def test_tempering_takes_chains_of_unequal_length(ax):
    tree, alpha = example_result(), [[0.01, 0.2, 1.0], [0.1, 1.0, np.nan]]
    with pytest.raises(ValueError, match="sample_smc"):
        bg.plot_tempering(tree)
    names = ["alpha", "acceptance", "correlation"]
    tree["tempering"] = xr.Dataset(dict.fromkeys(names, (("chain", "stage"), alpha)))
    assert len(bg.plot_tempering(tree).axes) == 3
    bg.plot_tempering(tree, ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], alpha)


@pytest.mark.parametrize(("sd", "calibrated"), [(1.0, True), (0.4, False)])
def test_only_calibrated_predictions_stay_near_the_diagonal(sd, calibrated, ax):
    y, law = np.random.default_rng(0).normal(size=400), stats.norm(0, sd)
    table = {"observed": y, "pit": law.cdf(y), "lower": law.ppf(0.05), "upper": law.ppf(0.95)}
    bg.plot_calibration(pd.DataFrame(table), ax=ax)
    grid, below = ax.lines[-1].get_data()
    assert (np.abs(grid - below).max() < stats.kstwo(400).ppf(0.95)) == calibrated


def test_class_calibration_groups_rows_by_their_confidence(ax):
    sure = np.repeat([0.6, 0.9], 20)
    observed = np.repeat(["a", "b", "a", "b"], [10, 10, 19, 1])
    table = {
        "observed": observed,
        "predicted": "a",
        "probability_0": sure,
        "probability_1": 1 - sure,
    }
    bg.plot_calibration(pd.DataFrame(table), ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.6, 0.5], [0.9, 0.95]])
    with pytest.raises(TypeError, match="needs predictions"):
        bg.plot_calibration(example_result())
    with pytest.raises(ValueError, match="lacks the columns"):
        bg.plot_calibration(pd.DataFrame({"pit": [0.5]}))
