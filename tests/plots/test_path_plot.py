import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesgrass as bg

X, Z = np.random.default_rng(0).normal(size=(2, 90, 6)) + np.array([0, 1.0])[:, None, None]
LABELS = np.where(X[:, 0] > 0, "cat", "dog")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_panels_show_the_scores_and_the_constraint():
    fit = bg.InvariantSubspacePath(4).fit(X, X_target=Z)
    axes = bg.plot_path(fit, X, Z, components=(1, 3)).axes
    drawn = axes[2].collections[1].get_offsets()
    np.testing.assert_allclose(drawn, fit.transform_path(Z)[-1][:, [0, 2]])
    assert axes[2].get_xlim()[0] < drawn[:, 0].min() < drawn[:, 0].max() < axes[2].get_xlim()[1]
    gaps = axes[4].lines[0].get_ydata()
    assert gaps[1:-1].max() < 1e-9 < 0.1 < gaps[0]


def test_class_means_are_compared_through_a_wrapper():
    model = bg.AdaptedClassifier(bg.InvariantSubspacePath(5, match="classes"))
    model.fit(X, LABELS, X_target=Z, y_target=LABELS)
    matched, other = (
        bg.plot_path(model, X, Z, y=LABELS, y_target=labels).axes[4].lines[1].get_ydata()
        for labels in (LABELS, LABELS[::-1])
    )
    assert matched.max() < 1e-9 < 0.01 < other.min()


def test_a_path_of_lines_gives_histograms():
    fit = bg.IntermediateSubspaces(1).fit(X, X_target=Z)
    axes = bg.plot_path(fit, X, Z).axes
    for panel, step in [(axes[0], 0), (axes[2], -1)]:
        both = [fit.transform_path(X, "source")[step], fit.transform_path(Z, "target")[step]]
        edges = np.linspace(np.min(both), np.max(both), 31)
        for bars, scores in zip(panel.containers, both, strict=True):
            np.testing.assert_allclose([bar.get_x() for bar in bars], edges[:-1], atol=1e-9)
            heights = np.histogram(scores, edges, density=True)[0]
            np.testing.assert_allclose([bar.get_height() for bar in bars], heights)


def test_what_cannot_be_drawn_is_refused_before_a_figure_opens():
    fit = bg.GeodesicFlowKernel(2).fit(X, X_target=Z)
    with pytest.raises(TypeError, match="got CDE"):
        bg.plot_path(bg.CDE().fit(X), X, Z)
    with pytest.raises(ValueError, match="X_target"):
        bg.plot_path(bg.GeodesicFlowKernel(2).fit(X), X, Z)
    with pytest.raises(ValueError, match="from 1 to 2"):
        bg.plot_path(fit, X, Z, components=(0, 1))
    with pytest.raises(ValueError, match="both y and y_target"):
        bg.plot_path(fit, X, Z, y=LABELS)
    assert not plt.get_fignums()
