"""Each column's average effect, with its interval."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .features import check_max_features
from .fitted import posterior_of
from .style import GREY, finish, legend_above, literal, look, panels

MOST_CLASSES = 6


def plot_effects(
    fit: Any,
    *,
    domain: Any = None,
    prob: float = 0.9,
    max_features: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """Plot ``fit.effects()``, each for a rise of one SD in its column, so that they compare.

    A category's level is compared with the average level. Of many classes, the six with the
    largest effects are shown.

    Parameters
    ----------
    fit : MCADRegressor or MCADClassifier
    domain : optional
        As in ``fit.predict``.
    prob : float
        The mass of the intervals.
    max_features : int
        How many of the largest effects to show.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    posterior_of(fit)
    table, classes = fit.effects(domain=domain, prob=prob), getattr(fit, "classes_", [None])
    values = table.drop(columns="scale").mul(table["scale"], axis=0).to_numpy()
    values = values.reshape(-1, len(classes), 3)
    sizes, names = np.abs(values[..., 0]), table.index.get_level_values(0)[:: len(classes)]
    rows = np.argsort(-sizes.max(axis=1), kind="stable")[: check_max_features(max_features)]
    largest = np.sort(np.argsort(-sizes.max(axis=0), kind="stable")[:MOST_CLASSES])
    shown = [1] if len(classes) == 2 else list(largest)

    height = max(1.2 + len(rows) * (0.16 + 0.06 * len(shown)), 2.4)
    (panel,) = panels(ax, size=(6.4, height))
    panel.axvline(0, color=GREY, lw=0.8)
    for place, code in enumerate(shown):
        colour, marker = look(place if len(shown) == 1 else code)
        positions = np.arange(len(rows)) + 0.7 * ((place + 0.5) / len(shown) - 0.5)
        effect, low, high = values[rows, code].T
        panel.hlines(positions, low, high, colour, lw=1.8)
        panel.plot(
            effect, positions, marker, color=colour, ms=5, label=f" {literal(classes[code])}"
        )
    subject = literal(fit.response_name_ or "the response")
    if len(classes) > 1:
        subject = "the probability" + f" of {literal(classes[1], 20)}" * (len(classes) == 2)
    panel.set_xlabel(f"Average change in {subject} for one SD, {100 * prob:g}% interval")
    panel.set_yticks(range(len(rows)), [literal(name, 24) for name in names[rows]])
    panel.set_ylim(len(rows) - 0.5, -0.5)
    if len(shown) > 1:
        legend_above(panel, columns=3)
    return finish(panel)
