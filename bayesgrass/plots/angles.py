"""How far the draws lie from the mean subspace, before and after the data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..diagnostics.results import Result
from ..diagnostics.subspace import SubspacePosterior
from ..geometry import principal_angles
from ..geometry.frames import random_frames
from .style import BLUE, GREY, finish, legend_above, panels

PRIOR_DRAWS = 2000


def plot_angles(idata: Result, var_name: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Plot the principal angles to the mean subspace, under the prior and the posterior.

    The further the posterior lies to the left of the prior, the more the data have taught. The
    prior is the result's ``prior`` group, or else the uniform law. Each histogram is scaled to
    the same height, and angles that are zero because d exceeds p - d are left out.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
        The frame. It may be left out when there is only one, or one called ``eta``.
    ax : Axes, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> figure = plot_angles(example_result())
    """
    posterior = SubspacePosterior(idata, var_name)
    p, d = posterior.p, posterior.d
    prior, prior_label = posterior.prior_draws, "prior"
    if prior is None:
        prior = random_frames(np.random.default_rng(0), p, d, PRIOR_DRAWS)
        prior_label = "uniform prior"
    count = max(min(d, p - d), 1)

    (panel,) = panels(ax, size=(6.4, min(1.8 + 0.7 * count, 8.0)))
    for frames, colour, label in [(prior, GREY, prior_label), (posterior.draws, BLUE, "posterior")]:
        angles = np.degrees(principal_angles(frames, posterior.mean))[:, ::-1]
        for row in range(count):
            edges, heights = _histogram(angles[:, row])
            panel.stairs(
                -row + 0.85 * heights,
                edges,
                baseline=-row,
                fill=True,
                facecolor=(colour, 0.5),
                edgecolor=colour,
                linewidth=1,
                label=label if row == 0 else None,
            )
    names = ["largest", *(f"angle {k}" for k in range(2, count)), "smallest"] if count > 1 else [""]
    panel.set_yticks(0.4 - np.arange(count), names)
    panel.tick_params(axis="y", length=0)
    panel.set(xlim=(0, 90), ylim=(1 - count, 1), xticks=range(0, 91, 15))
    panel.set_xlabel("Principal angle to the mean subspace (degrees)")
    legend_above(panel, columns=2)
    return finish(panel)


def _histogram(degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges, and heights with a peak of 1. However tight the draws, the result can be seen."""
    ends = (degrees.min(), max(degrees.max(), degrees.min() + 0.3))
    counts, edges = np.histogram(degrees, 25, ends)
    return edges, counts / counts.max()
