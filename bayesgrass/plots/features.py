"""Each feature's importance and loadings, with intervals."""

import numbers

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..diagnostics.results import Result
from ..diagnostics.subspace import SubspacePosterior, check_units
from ..diagnostics.tables import estimate
from ..diagnostics.verdicts import UNDETERMINED, direction_table, no_direction
from .style import (
    BLUE,
    GREY,
    RED,
    SKY,
    AxesLike,
    finish,
    legend_above,
    literal,
    look,
    panels,
    panels_or_one,
)


def plot_importance(
    idata: Result,
    var_name: str | None = None,
    *,
    prob: float = 0.9,
    max_features: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """Plot each feature's importance, with its interval, against its prior mean.

    Under a sparse prior, bars show the probabilities of inclusion.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
        The frame. It may be left out when there is only one, or one called ``eta``.
    prob : float
        The mass of the intervals.
    max_features : int
        How many of the most important features to show.
    ax : Axes, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> figure = plot_importance(example_result())
    """
    posterior = SubspacePosterior(idata, var_name)
    firsts = np.unique(posterior.owners, return_index=True)[1]
    rows = _leading(posterior, max_features, firsts)
    values = estimate(posterior.column_importances(rows), prob)
    nothing = no_direction(posterior, direction_table(posterior, prob))

    (panel,) = panels(ax, size=(6.4, _height(rows)))
    positions = np.arange(len(rows))
    label = f"posterior mean, {100 * prob:g}% interval"
    _intervals(panel, positions, values, GREY if nothing else BLUE, "o", label)
    prior = posterior.by_column(posterior.prior_importance)[rows]
    panel.vlines(prior, positions - 0.5, positions + 0.5, RED, lw=1.2, label="prior mean")
    is_sparse = posterior.inclusion is not None
    if posterior.inclusion is not None:
        chances = posterior.inclusion[rows]
        panel.barh(positions, chances, 0.7, color=SKY, alpha=0.3, zorder=0, label="inclusion")
    panel.set_xlim(left=0)
    panel.set_xlabel("Importance" + ", and probability of inclusion" * is_sparse)
    _name_rows(panel, posterior.columns[rows], len(firsts))
    if nothing:
        panel.set_title("No direction was found", loc="left", fontsize="medium", pad=22)
    legend_above(panel, columns=2 + is_sparse)
    return finish(panel)


def plot_loadings(
    idata: Result,
    var_name: str | None = None,
    *,
    prob: float = 0.9,
    units: str = "scaled",
    max_features: int = 20,
    ax: AxesLike = None,
) -> Figure:
    """Plot the features' weights in each direction, with intervals.

    A direction that the data do not determine is drawn in grey and labelled so.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
    prob : float
        The mass of the intervals.
    units : {"scaled", "original"}
        As in `aligned_loadings`.
    max_features : int
        How many of the most important features to show.
    ax : Axes, or one for each direction, optional
        A single one takes all the directions.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> figure = plot_loadings(example_result())
    """
    posterior = SubspacePosterior(idata, var_name)
    rows, d = _leading(posterior, max_features), posterior.d
    original = check_units(units)
    values = estimate(posterior.loadings(rows), prob)
    values = values / posterior.scale[rows, None] if original else values
    status = direction_table(posterior, prob)["status"]

    width = 6.4 if d == 1 else 3.2
    axes = panels_or_one(ax, d, size=(width, _height(rows)))
    overlaid = axes[0] is axes[-1] and d > 1
    for k, panel in enumerate(axes):
        colour, marker = look(k if overlaid else 0)
        colour = GREY if status[k + 1] == UNDETERMINED else colour
        positions = np.arange(len(rows)) + overlaid * 0.7 * ((k + 0.5) / d - 0.5)
        label = f"Direction {k + 1}: {status[k + 1]}"
        panel.axvline(0, color=GREY, lw=0.8)
        _intervals(panel, positions, values[..., k], colour, marker, label)
        panel.set_xlabel(f"Loading{' per unit' * original}, {100 * prob:g}% interval")
        panel.locator_params(axis="x", nbins=5)
        _name_rows(panel, posterior.features[rows], len(posterior.features))
        if not overlaid:
            panel.set_title(label, fontsize="medium")
        if ax is None and k % 3:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    if overlaid:
        legend_above(axes[0], columns=1)
    elif not original:
        ends = [end for panel in axes for end in panel.get_xlim()]
        for panel in axes:
            panel.set_xlim(min(ends), max(ends))
    return finish(axes)


def check_max_features(count: int) -> int:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise ValueError(f"max_features must be a positive whole number, not {count!r}.")
    return count


def _leading(
    posterior: SubspacePosterior, count: int, among: np.ndarray | None = None
) -> np.ndarray:
    check_max_features(count)
    order = np.argsort(-posterior.by_column(posterior.importance), kind="stable")
    return (order if among is None else order[np.isin(order, among)])[:count]


def _height(rows: np.ndarray) -> float:
    return max(1.2 + 0.22 * len(rows), 2.4)


def _intervals(
    panel: Axes, positions: np.ndarray, values: np.ndarray, colour: str, marker: str, label: str
) -> None:
    mean, low, high = values
    panel.hlines(positions, low, high, colour, lw=1.8)
    panel.plot(mean, positions, marker, color=colour, ms=5, label=label, clip_on=False)


def _name_rows(panel: Axes, rows: pd.Index, total: int) -> None:
    panel.set_yticks(range(len(rows)), [literal(name, 24) for name in rows])
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.grid(axis="y", color="0.93")
    panel.set_axisbelow(True)
    if len(rows) < total:
        panel.set_ylabel(f"The {len(rows)} most important of {total:,}")
    elif rows.dtype.kind in "iu":
        panel.set_ylabel("Column")
