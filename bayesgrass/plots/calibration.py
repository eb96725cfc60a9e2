"""Whether predictions are as sure as they should be."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..diagnostics.fits import Fit
from ..diagnostics.predictions import NOMINAL, by_domain, confidence, coverage, hits
from .style import GREY, AxesLike, finish, legend_above, literal, look, panels_or_one

BAND = 0.95
ROWS_PER_BIN, MOST_BINS = 15, 8
# More domains than this are drawn as one.
MOST_DOMAINS = 6


def plot_calibration(fit: Fit | pd.DataFrame, *, ax: AxesLike = None) -> Figure:
    """Plot leave-one-out predictions against what happened. The diagonal is perfect calibration.

    For a continuous response, the curve gives the share of rows that fell below each predicted
    quantile; if calibrated, it stays within the band 95% of the time. For classes, rows are
    grouped by the probability of their predicted class, and each group's accuracy is shown with
    its 95% interval.

    Parameters
    ----------
    fit : fitted estimator, or a table like that of its ``leave_one_out()``
        The table needs ``observed`` and either ``pit``, ``lower`` and ``upper``, or ``predicted``
        and a ``probability_<k>`` for each class. It is split by ``domain`` if it has one.
    ax : Axes, or one for each domain, optional
        A single one takes all the domains.

    Returns
    -------
    Figure

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=100)
    >>> table = pd.DataFrame({"observed": y, "pit": stats.norm.cdf(y)})
    >>> figure = plot_calibration(table.assign(lower=-1.645, upper=1.645))
    """
    if not isinstance(fit, pd.DataFrame) and not hasattr(fit, "leave_one_out"):
        raise TypeError(
            "plot_calibration needs predictions: pass a fitted MCAD estimator or the table from "
            f"its leave_one_out(), not a {type(fit).__name__}."
        )
    domains = by_domain(fit if isinstance(fit, pd.DataFrame) else fit.leave_one_out())
    if len(domains) > MOST_DOMAINS:
        domains = {"all": pd.concat(domains.values())}
    axes = panels_or_one(ax, len(domains), size=(4.2, 4.0))
    for k, (panel, (name, rows)) in enumerate(zip(axes, domains.items(), strict=True)):
        colour, marker = look(k)
        subject = f"{literal(name)}: " if len(domains) > 1 else ""
        panel.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--")
        if "pit" in rows:
            label = (
                f"{subject}{NOMINAL:.0%} intervals held {coverage(rows):.0%} of {len(rows):,} rows"
            )
            _quantiles(panel, rows, color=colour, label=label)
        else:
            label = f"{subject}{hits(rows).mean():.0%} of {len(rows):,} rows right"
            _reliability(panel, rows, color=colour, marker=marker, label=label)
        panel.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        legend_above(panel, columns=1)
    return finish(axes)


def _quantiles(panel: Axes, rows: pd.DataFrame, **style: Any) -> None:
    grid = np.linspace(0, 1, 401)
    below = np.searchsorted(np.sort(rows["pit"]), grid, side="right") / len(rows)
    # The Dvoretzky-Kiefer-Wolfowitz bound holds for the whole curve at once.
    margin = np.sqrt(np.log(2 / (1 - BAND)) / (2 * len(rows)))
    band = np.clip([grid - margin, grid + margin], 0, 1)
    panel.fill_between(grid, *band, color=style["color"], alpha=0.15, lw=0)
    panel.plot(grid, below, **style)
    panel.set(xlabel="Predicted quantile", ylabel="Share of responses below it")


def _reliability(panel: Axes, rows: pd.DataFrame, **style: Any) -> None:
    sure, right = confidence(rows), hits(rows)
    count = int(np.clip(len(rows) // ROWS_PER_BIN, 1, MOST_BINS))
    # Rounded, so that nearly equal probabilities share a group and their bars do not overlap.
    levels = sure.round(2)
    bins = np.searchsorted(np.quantile(levels, np.arange(1, count) / count), levels)
    groups = [bins == value for value in np.unique(bins)]
    tests = [stats.binomtest(int(right[group].sum()), int(group.sum())) for group in groups]
    low, high = np.transpose([test.proportion_ci(BAND, "wilson") for test in tests])
    centres = [sure[group].mean() for group in groups]
    panel.vlines(centres, low, high, style["color"], lw=1.2)
    panel.plot(centres, [test.statistic for test in tests], ls="", ms=5, **style)
    panel.set(xlabel="Probability of the predicted class", ylabel="Share that were right")
