import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.path import Path
from numpy.testing import assert_allclose

import bayesgrass as bg
from bayesgrass.plots.deformation import plot_deformation
from bayesgrass.plots.style import RED


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def study(s=2):
    """Shapes of 20 landmarks, where y is the height of landmark 3."""
    rng = np.random.default_rng(0)
    base = rng.normal(size=(20, s)) * [3, 1, 2][:s]
    noise = 0.03 * rng.normal(size=(300, 20, s))
    y = noise[:, 3, 1] / 0.03 + 0.3 * rng.normal(size=300)
    model = bg.LandmarkFrames().fit(base + noise)
    fit = bg.EDEwPRegressor(selection="evidence").fit(model.transform(base + noise), y)
    return base + noise, model, fit, fit.sample_posterior(500, random_state=1)


def drawn(figure):
    ax = figure.axes[0]
    ellipses, _, quiver = ax.collections
    return ax.lines[0].get_xydata(), np.column_stack([quiver.U, quiver.V]), ellipses, quiver


def test_the_arrows_raise_the_prediction_by_the_stated_amount():
    shapes, frames, fit, idata = study()
    figure = plot_deformation(idata, landmarks=shapes, scale=0.5, response="$cost$")
    points, arrows, _, quiver = drawn(figure)
    assert_allclose(points, shapes.mean(axis=0) - shapes.mean(axis=(0, 1)), atol=1e-2)
    before, after = fit.predict(frames.transform([points, points + arrows]))
    assert after - before == pytest.approx(0.5, rel=0.02)
    assert figure.axes[0].get_title() == r"Steepest rise of \$cost\$ (arrows: +0.5, to first order)"
    assert np.linalg.norm(arrows, axis=1).argmax() == 3 and arrows[3, 1] > 5 * abs(arrows[3, 0])
    assert to_hex(quiver.get_facecolor()[3]) == RED.lower()


def test_each_ellipse_holds_its_share_of_the_draws_and_sets_the_colour():
    _, _, fit, idata = study()
    points, arrows, ellipses, quiver = drawn(plot_deformation(idata, prob=0.8))
    basis = np.column_stack([fit.mean_, np.full(20, 20**-0.5)])
    moves = (np.eye(20) - basis @ basis.T) @ idata.posterior["coef"].values.reshape(-1, 20, 2)
    moves *= np.linalg.norm(arrows) / np.linalg.norm(moves.mean(axis=0))
    for k, ring in enumerate(ellipses.get_paths()):
        ring = Path(ring.vertices - points[k])
        assert ring.contains_points(moves[:, k]).mean() == pytest.approx(0.8, abs=0.01)
        assert ring.contains_point((0, 0)) != (to_hex(quiver.get_facecolor()[k]) == RED.lower())


def test_specimens_turned_every_way_keep_their_proportions():
    shapes, _, _, idata = study()
    turns = np.linalg.qr(np.random.default_rng(1).normal(size=(300, 2, 2))).Q
    upright, turned = (
        drawn(plot_deformation(idata, landmarks=X))[0] for X in (shapes, shapes @ turns)
    )
    assert_allclose(turned @ turned.T, upright @ upright.T, atol=1e-8)


def test_solid_shapes_get_three_views():
    shapes, _, _, idata = study(3)
    figure = plot_deformation(idata, landmarks=shapes[0], outline=[[0, 1, 2, 0]])
    assert [ax.get_xlabel() + ax.get_ylabel() for ax in figure.axes] == ["xy", "xz", "yz"]


def test_bad_arguments_are_named():
    shapes, _, fit, idata = study()
    bare = xr.DataTree.from_dict({"posterior": idata.posterior.to_dataset()})
    assert plot_deformation(bare, mean_frame=fit.mean_).axes
    with pytest.raises(TypeError, match="sample_posterior"):
        plot_deformation(fit)
    for tree, settings, message in [
        (bare, {}, "pass mean_frame"),
        (idata, {"var_name": "beta"}, "no variable 'beta'"),
        (idata, {"var_name": "sigma"}, r"has shape \(\)"),
        (idata, {"landmarks": shapes[:, :9]}, r"shape \(20, 2\)"),
        (idata, {"landmarks": np.ones((20, 2))}, "collinear"),
        (idata, {"outline": [[0, 20]]}, "from 0 to 19"),
        (idata, {"prob": 90}, "between 0 and 1"),
        (idata, {"scale": 0}, "scale must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot_deformation(tree, **settings)
