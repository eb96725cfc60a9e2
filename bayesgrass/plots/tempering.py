"""The sampler's path from the prior to the posterior."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..diagnostics.results import Result, as_tree, group
from .style import AxesLike, finish, look, panels_or_one

# Each panel's variable and axis label.
PANELS = {
    "alpha": "Power of the likelihood, α",
    "acceptance": "Share of moves accepted",
    "correlation": "Correlation left after the moves",
}


def plot_tempering(idata: Result, *, ax: AxesLike = None) -> Figure:
    """Plot, for each chain of `sample_smc`, the temperature and the mixing at every stage.

    In a sound run the chains take about the same path to α = 1, moves keep being accepted, and
    the particles' correlation with where they stood before the moves stays low.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    ax : Axes, or three of them, optional
        A single one gets the temperatures alone.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import xarray as xr
    >>> stages = {"alpha": [0.01, 0.1, 1], "acceptance": [0.8] * 3, "correlation": [0.1] * 3}
    >>> tempering = xr.Dataset({k: (("chain", "stage"), [v]) for k, v in stages.items()})
    >>> figure = plot_tempering(xr.DataTree.from_dict({"tempering": tempering}))
    """
    tempering = group(as_tree(idata), "tempering")
    if "alpha" not in tempering:
        raise ValueError("This result has no tempering path: only bg.sample_smc records one.")
    axes = list(dict.fromkeys(panels_or_one(ax, len(PANELS), size=(3.2, 3.0))))
    chains, stages = tempering["alpha"].shape
    numbers = np.arange(1, stages + 1)
    for panel, (name, label) in zip(axes, PANELS.items(), strict=False):
        for chain, values in enumerate(tempering[name].values):
            colour, marker = look(chain)
            panel.plot(numbers, values, f"-{marker}", c=colour, ms=3, lw=1, label=f"chain {chain}")
        panel.set(xlabel="Stage", ylabel=label, xlim=(0, stages + 1))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if name == "alpha":
            panel.set_yscale("log")
        else:
            panel.set_ylim(min(panel.get_ylim()[0], 0), 1.03)
    if 1 < chains <= 8:
        axes[0].legend(frameon=False, fontsize="small", loc="lower right")
    return finish(axes)
