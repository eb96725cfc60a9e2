"""Two domains as they look from the subspaces along a path."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..data.responses import guess_kind, join_labels, read_response
from .style import BLACK, BLUE, GREEN, GREY, ORANGE, AxesLike, finish, panels

MOST_POINTS = 1500
STYLES = {"source": (BLUE, "o"), "target": (ORANGE, "^")}


def plot_path(
    fit: Any,
    X: Any,
    X_target: Any,
    *,
    y: Any = None,
    y_target: Any = None,
    components: tuple[int, int] = (1, 2),
    ax: AxesLike = None,
) -> Figure:
    """Show both domains at the start, middle and end of a path, and how they differ along it.

    The top row has the scores on two directions. The bottom row uses all the directions: each
    domain's spread, the distance between the means, and that between the covariances.

    Parameters
    ----------
    fit : IntermediateSubspaces, GeodesicFlowKernel or InvariantSubspacePath
        Fitted with a target. A fitted `AdaptedClassifier` or `AdaptedRegressor` of one will do.
    X, X_target : array or DataFrame
        Rows of each domain, seen in the fit or not. At most 1500 of each are drawn.
    y, y_target : arrays, optional
        Classes, with gaps allowed. Given both, the distance between class means is drawn too.
    components : pair of int
        The two directions of the top row, counting from 1. A path of lines gives histograms.
    ax : six Axes, optional

    Examples
    --------
    >>> from bayesgrass import GeodesicFlowKernel
    >>> X, Z = np.random.default_rng(0).normal(size=(2, 100, 6))
    >>> figure = plot_path(GeodesicFlowKernel(2).fit(X, X_target=Z), X, Z)
    >>> figure.axes[0].get_title()
    "t = 0: the source's subspace"
    >>> import matplotlib.pyplot as plt; plt.close(figure)
    """
    path = getattr(fit, "reducer_", fit)
    if not hasattr(path, "transform_path"):
        raise TypeError(
            "plot_path needs a fitted IntermediateSubspaces, GeodesicFlowKernel or "
            f"InvariantSubspacePath; got {type(path).__name__}."
        )
    both = [path.transform_path(X, "source"), path.transform_path(X_target, "target")]
    times, d = path.times_, both[0].shape[-1]
    if d > 1 and (len(components) != 2 or not set(components) <= set(range(1, d + 1))):
        raise ValueError(f"components must be two numbers from 1 to {d}; got {components!r}.")
    class_gaps = None if y is None and y_target is None else _class_gaps(both, y, y_target)

    axes = panels(ax, 6, size=(3.9, 3.2))
    places = {0: ": the source's subspace", len(times) - 1: ": the target's subspace"}
    for panel, k in zip(axes, (0, (len(times) - 1) // 2, len(times) - 1), strict=False):
        _draw_scores(panel, [scores[k] for scores in both], components)
        panel.set_title(f"t = {times[k]:.2g}{places.get(k, '')}")
    for panel in axes[1:3]:
        panel.sharex(axes[0])
        panel.sharey(axes[0])
    axes[0].autoscale()
    handles = [Line2D([], [], color=c, marker=m, linestyle="") for c, m in STYLES.values()]
    axes[0].legend(handles, list(STYLES), fontsize="small")
    _draw_differences(axes[3:], times, both, class_gaps)
    return finish(axes)


def _draw_scores(panel: Axes, both: list[np.ndarray], components: tuple[int, int]) -> None:
    if both[0].shape[1] == 1:
        bins = np.histogram_bin_edges(np.concatenate(both), 30).tolist()
        for scores, (colour, _) in zip(both, STYLES.values(), strict=True):
            panel.hist(scores[:, 0], bins, density=True, color=colour, alpha=0.5)
        panel.set(xlabel="direction 1", ylabel="density")
        return
    for scores, (colour, marker) in zip(both, STYLES.values(), strict=True):
        points = scores[:, [k - 1 for k in components]]
        across, up = points[:: -(-len(points) // MOST_POINTS)].T
        panel.scatter(across, up, s=9, color=colour, marker=marker, alpha=0.45, linewidths=0)
        panel.plot(*points.mean(axis=0), marker, color=colour, mec=BLACK, markersize=9)
    panel.set(xlabel=f"direction {components[0]}", ylabel=f"direction {components[1]}")


def _draw_differences(
    axes: list[Axes], times: np.ndarray, both: list[np.ndarray], class_gaps: np.ndarray | None
) -> None:
    means = [scores.mean(axis=1, keepdims=True) for scores in both]
    covariances = [(s - m).mT @ (s - m) / s.shape[1] for s, m in zip(both, means, strict=True)]
    variances = [np.trace(covariance, axis1=1, axis2=2) for covariance in covariances]
    for variance, (name, (colour, marker)) in zip(variances, STYLES.items(), strict=True):
        axes[0].plot(times, np.sqrt(variance), color=colour, marker=marker, label=name)
    axes[0].set(title="Spread kept", ylabel="root of the total variance")

    tiny = np.finfo(float).tiny
    spread = np.sqrt((variances[0] + variances[1]) / 2) + tiny
    gaps = np.linalg.norm(means[0] - means[1], axis=(1, 2)) / spread
    axes[1].plot(times, gaps, "o-", color=BLACK, label="all rows", clip_on=False)
    if class_gaps is not None:
        label = "same class (RMS)"
        axes[1].plot(times, class_gaps / spread, "s-", color=GREEN, label=label, clip_on=False)
        axes[1].legend(fontsize="small")
    axes[1].set(title="Distance between the means", ylabel="as a share of the spread")
    # Rounding errors must not fill the panel when the means agree everywhere.
    axes[1].set_ylim(top=max(axes[1].get_ylim()[1], 0.1))

    difference = np.linalg.norm(covariances[0] - covariances[1], axis=(1, 2))
    size = np.linalg.norm(covariances[0] + covariances[1], axis=(1, 2)) + tiny
    axes[2].plot(times, difference / size, "o-", color=GREY, clip_on=False)
    axes[2].set(title="Distance between the covariances", ylabel="as a share of their sum")
    axes[2].set_ylim(top=1)
    axes[0].legend(fontsize="small")
    for panel in axes:
        panel.set_xlabel("t, from source (0) to target (1)")
        # The automatic margin is a share of the lines' range, too thin once the axis starts at 0.
        panel.set_ylim(0, max(panel.get_ylim()[1], 1.08 * panel.dataLim.ymax))


def _class_gaps(both: list[np.ndarray], y: Any, y_target: Any) -> np.ndarray:
    """At each time, the root mean square distance between the domains' means of a class."""
    if y is None or y_target is None:
        raise ValueError("Give both y and y_target, or neither.")
    means = []
    for scores, given, name in zip(both, (y, y_target), ("y", "y_target"), strict=True):
        values, labelled = read_response(given, name)
        if len(labelled) != scores.shape[1]:
            raise ValueError(f"{name} has {len(labelled)} values for {scores.shape[1]} rows.")
        if values.dtype.kind == "f" and guess_kind(values) == "continuous":
            raise ValueError(f"{name} must hold classes. Cut a continuous response into slices.")
        known = scores[:, labelled]
        means.append({c: known[:, values == c].mean(axis=1) for c in np.unique(values).tolist()})
    labels = join_labels([list(own) for own in means])
    gaps = [means[0][c] - means[1][c] for c in labels if c in means[0] and c in means[1]]
    if not gaps:
        raise ValueError("y and y_target share no class.")
    return np.sqrt(np.square(gaps).sum(axis=2).mean(axis=0))
