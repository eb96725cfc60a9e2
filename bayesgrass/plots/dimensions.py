"""The evidence for each number of directions."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..diagnostics.evidence import compare_evidence
from ..diagnostics.results import Result
from ..diagnostics.subspace import SubspacePosterior
from ..diagnostics.verdicts import percent
from .style import BLUE, GREY, finish, literal, panels

# Differences beyond this are decisive, so the axis can compress them.
LINEAR_WITHIN = 5


def plot_dimensions(
    models: Result | pd.DataFrame | Mapping[Any, Result], *, ax: Axes | None = None
) -> Figure:
    """Plot each model's log evidence, less the highest, with its posterior probability.

    The bars span two Monte Carlo standard errors on either side.

    Parameters
    ----------
    models : fitted estimator, DataTree, dict or DataFrame
        A fit with ``n_components="auto"``, results by name, or a table from `compare_evidence`.
        Any other single result is compared with d = 0.
    ax : Axes, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> models = {d: example_result(log_evidence=value) for d, value in [(1, -12.0), (2, -10.0)]}
    >>> figure = plot_dimensions(models)
    """
    table = _table(models)
    counted = all(isinstance(name, numbers.Integral) for name in table.index)
    table = table.sort_index() if counted else table
    positions = np.arange(len(table))
    difference = (table["log_evidence"] - table["log_evidence"].max()).to_numpy()

    (panel,) = panels(ax, size=(6.4, 3.4))
    panel.axhline(0, color=GREY, lw=0.8)
    panel.errorbar(positions, difference, 2 * table["se"].fillna(0), fmt="o", color=BLUE, capsize=3)
    if difference.min() < -6 * LINEAR_WITHIN:
        panel.set_yscale("symlog", linthresh=LINEAR_WITHIN, linscale=0.7)
        decades = 10.0 ** np.arange(1, np.log10(-difference.min()) + 1)
        panel.set_yticks([0, -2, -LINEAR_WITHIN, *-decades])
        panel.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        panel.set_ylim(1.6 * difference.min(), max(1, 2.5 * table["se"].max()))
    panel.set_xticks(positions, [literal(name, 16) for name in table.index])
    panel.set_xlim(-0.5, len(table) - 0.5)
    panel.set_xlabel("Number of directions" if counted else "Model")
    panel.set_ylabel("Log evidence, less the highest")
    above = panel.secondary_xaxis("top")
    above.set_xticks(positions, [percent(value) for value in table["probability"]])
    above.set_xlabel("Posterior probability")
    return finish(panel)


def _table(models: Any) -> pd.DataFrame:
    if isinstance(models, pd.DataFrame):
        missing = [name for name in ("log_evidence", "se", "probability") if name not in models]
        if missing:
            raise ValueError(f"The table lacks {missing}: pass one from bg.compare_evidence.")
        return models
    if isinstance(models, dict):  # not Mapping: a DataTree is one
        return compare_evidence(models)
    if getattr(models, "dimensions_", None) is not None:
        return models.dimensions_
    return compare_evidence({SubspacePosterior(models).d: models}, null=0)
