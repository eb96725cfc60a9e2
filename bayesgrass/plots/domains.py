"""How each domain stands to the others."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .fitted import posterior_of
from .style import BLUE, GREEN, GREY, AxesLike, finish, legend_above, literal, panels


def plot_domains(fit: Any, *, ax: AxesLike = None) -> Figure:
    """Plot ``fit.domain_summary()``: each domain's angle, relatedness and gain.

    A gain's bar reaches two standard errors to each side.

    Parameters
    ----------
    fit : MCADRegressor or MCADClassifier
        With more than one domain.
    ax : three Axes, optional

    Returns
    -------
    Figure
    """
    posterior_of(fit)
    return draw_domains(fit.domain_summary(), ax)


def draw_domains(table: pd.DataFrame, ax: AxesLike = None) -> Figure:
    positions, height = (
        np.arange(len(table)),
        max(1.3 + min(0.26, 12 / len(table)) * len(table), 2.2),
    )
    angles, related, gains = axes = panels(ax, 3, size=(3.1, height))

    angles.plot(table["angle"], positions, "o", color=BLUE, ms=5, clip_on=False)
    angles.set(xlim=(0, 90), xticks=[0, 30, 60, 90], xlabel="Angle from the common subspace (°)")
    related.barh(positions, table["related"], 0.6, color=BLUE, alpha=0.7)
    related.set(xlim=(0, 1), xlabel="Probability that it is related")
    gains.axvline(0, color=GREY, lw=0.8)
    for helped, colour, label in (True, GREEN, "a clear gain"), (False, GREY, "no clear gain"):
        own = (table["helped"] == helped).to_numpy()
        if own.any():
            gain, error = table["gain"][own], 2 * table["gain_se"][own]
            gains.hlines(positions[own], gain - error, gain + error, colour, lw=1.8)
            gains.plot(gain, positions[own], "o", color=colour, ms=5, label=label)
    gains.set_xlabel("Gain in log score from the others")
    legend_above(gains, columns=2)

    names = [f"{literal(name, 20)} ({rows:,g})" for name, rows in table["rows"].items()]
    for panel in axes:
        panel.set_yticks(positions, names if panel is angles else [], fontsize="small")
        panel.set_ylim(len(table) - 0.5, -0.5)
    angles.set_ylabel("Domain (labelled rows)")
    return finish(axes)
