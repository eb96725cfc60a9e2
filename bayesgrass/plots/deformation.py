"""Regression coefficients on shapes, drawn as a deformation of the mean shape."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..diagnostics.subspace import SubspacePosterior
from ..geometry.frames import check_frames, horizontal, polar
from .style import BLUE, GREY, RED, AxesLike, finish, literal, panels

if TYPE_CHECKING:
    import xarray as xr

# How far the most distant ellipse reaches by default, in units of the shape's RMS radius.
REACH = 0.4


def plot_deformation(
    idata: "xr.DataTree",
    var_name: str = "coef",
    *,
    landmarks: ArrayLike | None = None,
    mean_frame: ArrayLike | None = None,
    outline: Sequence[Sequence[int]] = (),
    prob: float = 0.9,
    scale: float | None = None,
    response: str = "y",
    ax: AxesLike = None,
) -> Figure:
    """Draw the change of the mean shape that raises the prediction fastest, with its uncertainty.

    Each arrow is the posterior mean of a landmark's row of (I − MMᵀ)B, in the picture's units. The
    ellipse at its tip holds ``prob`` of the draws, and the arrow is red if zero lies outside it.
    The ellipses are pointwise, not simultaneous. Shapes in 3-D get three views.

    Parameters
    ----------
    idata : DataTree
        From `EDEwPRegressor.sample_posterior`, or any posterior with coefficients (r, s).
    var_name : str
        The variable that holds B.
    landmarks : array (n, r, s) or (r, s), optional
        Specimens whose usual proportions and orientation the picture takes. A frame has neither,
        so without them the mean shape looks stretched and turned.
    mean_frame : array (r, s), optional
        The mean M. By default ``constant_data["mean"]``.
    outline : list of lists of int
        Landmarks to join by lines, such as ``[[0, 1, 2, 0]]`` for a triangle.
    prob : float
        The probability in each ellipse.
    scale : float, optional
        The rise of the prediction, to first order, that the arrows stand for. By default one
        that fits the picture.
    response : str
        The name of the response, for the title.
    ax : Axes, or three of them for 3-D shapes, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayesgrass as bg
    >>> rng = np.random.default_rng(0)
    >>> shapes = rng.normal(size=(7, 2)) + 0.05 * rng.normal(size=(80, 7, 2))
    >>> fit = bg.EDEwPRegressor().fit(bg.LandmarkFrames().fit_transform(shapes), shapes[:, 0, 1])
    >>> figure = plot_deformation(fit.sample_posterior(200, random_state=1), landmarks=shapes)
    >>> len(figure.axes)
    1
    """
    if not 0 < prob < 1:
        raise ValueError(f"prob must lie strictly between 0 and 1, not {prob!r}.")
    if scale is not None and not 0 < scale < np.inf:
        raise ValueError(f"scale must be a positive number, not {scale!r}.")
    draws, mean = _read(idata, var_name, mean_frame)
    r, s = mean.shape
    if not all(0 <= index < r for path in outline for index in path):
        raise ValueError(f"outline must hold landmark numbers from 0 to {r - 1}.")

    moves = horizontal(mean, draws)
    if np.abs(mean.sum(axis=0)).max() < 1e-5:
        # Centred shapes say nothing of a translation, so there the draws are only the prior.
        moves -= moves.mean(axis=1, keepdims=True)
    view = np.eye(s) if landmarks is None else _usual_view(mean, landmarks)
    # Coefficients are a gradient, so they change units by the inverse of the map.
    points, moves = mean @ view, moves @ np.linalg.inv(view).T
    slope = np.square(moves.mean(axis=0)).sum()

    if scale is None:
        scale = float(f"{slope * _fitting_step(points, moves, prob):.2g}")
    title = f"Steepest rise of {literal(response)} (arrows: +{scale:g}, to first order)"
    return _views(points, scale / slope * moves, prob, title, outline, ax)


def plot_shape_change(
    posterior: SubspacePosterior, shapes: Mapping[str, np.ndarray], direction: int, prob: float
) -> Figure:
    """Draw how the shape changes with the score on one direction, numbered from 0.

    The features are scores on the ``shapes``' modes, which the command line keeps with a fit.
    """
    mean, modes, landmarks = shapes["mean"], shapes["modes"], shapes["landmarks"]
    assert posterior.root is not None
    scatter = posterior.root.T @ posterior.root
    rows = sum(domain.n for domain in posterior._domains)
    draws = posterior.aligned[:, :, direction]
    # Each draw's regression of the features on its score, per standard deviation of the score.
    slopes = draws @ scatter / np.sqrt(np.sum(draws @ scatter * draws, axis=1, keepdims=True))
    slopes = posterior.to_features(slopes.T).T * posterior.scale / rows**0.5
    whole = landmarks[~np.isnan(landmarks).any(axis=(1, 2))]
    view = _usual_view(mean, whole) if len(whole) else np.eye(mean.shape[1])
    points, moves = mean @ view, np.tensordot(slopes, modes, 1) @ view
    step = float(f"{_fitting_step(points, moves, prob):.1g}")
    title = f"Shape along direction {direction + 1} (arrows: +{step:g} standard deviations)"
    return _views(points, step * moves, prob, title, (), None)


def _pairs(points: np.ndarray) -> list[list[int]]:
    return [list(pair) for pair in combinations(range(points.shape[1]), 2)]


def _fitting_step(points: np.ndarray, moves: np.ndarray, prob: float) -> float:
    """The multiple of the moves that suits the picture."""
    rings = [_ellipses(moves[..., pair], prob)[0] for pair in _pairs(points)]
    radius = np.linalg.norm(points - points.mean(axis=0)) / len(points) ** 0.5
    return REACH * radius / np.linalg.norm(rings, axis=-1).max()


def _views(
    points: np.ndarray,
    moves: np.ndarray,
    prob: float,
    title: str,
    outline: Sequence[Sequence[int]],
    ax: AxesLike,
) -> Figure:
    """Landmarks (r, s) and draws of their moves, in a panel for each pair of axes."""
    pairs = _pairs(points)
    axes = panels(ax, len(pairs), size=(6.0, 5.6) if len(pairs) == 1 else (4.2, 4.4))
    for panel, pair in zip(axes, pairs, strict=True):
        rings, clear = _ellipses(moves[..., pair], prob)
        _draw(panel, points[:, pair], moves.mean(axis=0)[:, pair], rings, clear, outline)
        panel.set(xlabel="xyz"[pair[0]], ylabel="xyz"[pair[1]])
    middle = axes[len(axes) // 2]
    middle.set_title(title)
    middle.legend(
        [Line2D([], [], color=colour) for colour in (RED, BLUE)],
        [f"{100 * prob:g}% region excludes zero", "includes zero"],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.06),
        ncols=2,
        frameon=False,
    )
    return finish(axes)


def _read(
    idata: "xr.DataTree", var_name: str, mean_frame: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The draws (draws, r, s) of B, and M."""
    groups = getattr(idata, "children", {})
    if "posterior" not in groups:
        raise TypeError("idata must be a DataTree with a posterior: use fit.sample_posterior().")
    if var_name not in groups["posterior"]:
        names = list(groups["posterior"].data_vars)
        raise ValueError(f"The posterior has no variable {var_name!r}. It has {names}.")
    if mean_frame is None:
        if "mean" not in groups.get("constant_data", {}):
            raise ValueError("idata holds no mean frame: pass mean_frame, such as frames.mean_.")
        mean_frame = groups["constant_data"]["mean"].values
    mean = check_frames(mean_frame, "mean_frame")
    draws = groups["posterior"][var_name].transpose("chain", "draw", ...).values
    if draws.shape[2:] != mean.shape:
        raise ValueError(
            f"A draw of {var_name} has shape {draws.shape[2:]}, but the mean frame {mean.shape}."
        )
    if mean.shape[1:] not in ((2,), (3,)):
        raise ValueError(f"Only 2-D and 3-D landmarks can be drawn, not frames of {mean.shape}.")
    draws = draws.reshape(-1, *mean.shape)
    if len(draws) < 10 or not np.isfinite(draws).all():
        raise ValueError(f"{var_name} needs at least 10 draws, all finite; it has {len(draws)}.")
    return draws, mean


def _usual_view(mean: np.ndarray, landmarks: ArrayLike) -> np.ndarray:
    """The s × s map that gives the mean frame the specimens' proportions and orientation."""
    shapes = np.asarray(landmarks, dtype=float)
    if shapes.ndim == 2 and shapes.shape[1] == mean.size:
        shapes = shapes.reshape(-1, *mean.shape)
    if shapes.shape[-2:] != mean.shape or not np.isfinite(shapes).all():
        raise ValueError(
            f"landmarks must be finite specimens of shape {mean.shape}; got {shapes.shape}."
        )
    shapes = shapes.reshape(-1, *mean.shape)
    maps = np.linalg.pinv(mean - mean.mean(axis=0)) @ (shapes - shapes.mean(axis=1, keepdims=True))
    if np.linalg.matrix_rank(maps).max() < mean.shape[1]:
        raise ValueError("landmarks are collinear or coplanar, so they give no proportions.")
    # Stretches and turns are averaged apart, or specimens turned every way would cancel.
    turns = polar(maps)
    return (maps @ turns.mT).mean(axis=0) @ polar(turns.mean(axis=0))


def _ellipses(moves: np.ndarray, prob: float) -> tuple[np.ndarray, np.ndarray]:
    """For draws (draws, r, 2): each landmark's ellipse (r, points, 2), and if zero is outside."""
    centres = moves.mean(axis=0)
    deviations = (moves - centres).swapaxes(0, 1)
    variances, axes = np.linalg.eigh(deviations.mT @ deviations / len(moves))
    sds = np.sqrt(np.maximum(variances, 1e-24 * np.square(moves).max()))[:, None]

    def distance(offsets: np.ndarray) -> np.ndarray:
        return np.linalg.norm(offsets @ axes / sds, axis=-1)

    radii = np.quantile(distance(deviations), prob, axis=1)
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rings = centres[:, None] + (radii[:, None, None] * circle * sds) @ axes.mT
    return rings, distance(-centres[:, None])[:, 0] > radii


def _draw(
    ax: Axes,
    points: np.ndarray,
    arrows: np.ndarray,
    rings: np.ndarray,
    clear: np.ndarray,
    outline: Sequence[Sequence[int]],
) -> None:
    colours = np.where(clear, RED, BLUE).tolist()
    ellipses = list(points[:, None] + rings)
    ax.add_collection(PolyCollection(ellipses, facecolors=colours, edgecolors="none", alpha=0.18))
    lines = [points[list(path)] for path in outline]
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=1.0))
    ax.plot(*points.T, "o", color=GREY, markersize=3)
    ax.quiver(
        *points.T, *arrows.T, color=colours, angles="xy", scale_units="xy", scale=1, width=0.005
    )
    ax.set(aspect="equal", adjustable="datalim", xticks=[], yticks=[])
    ax.autoscale_view()
