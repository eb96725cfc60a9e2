"""The fitted link, with its uncertainty."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..diagnostics.results import check_prob
from ..diagnostics.subspace import SubspacePosterior
from ..diagnostics.verdicts import UNDETERMINED, direction_table
from ..modelling.readings import LinkView
from .fitted import posterior_of
from .style import BLUE, GREY, SKY, AxesLike, finish, legend_above, literal, look, panels

MOST_POINTS, MOST_CLASSES, MOST_DIRECTIONS = 1500, 8, 3
CURVE_POINTS, SURFACE_POINTS = 80, 36
# The share of the rows that a section through several directions shows: those nearest to it.
NEAR = 0.35


def plot_link(fit: Any, *, domain: Any = None, prob: float = 0.9, ax: AxesLike = None) -> Figure:
    """Plot the fitted link along each direction, with its bands.

    The dark band is the credible interval of the link, which takes in the uncertainty of the
    directions. The light one is the predictive interval of a new response. For classes the curves
    are probabilities. With several directions each panel is a section through the average row, and
    shows the rows that lie near it; a last panel has the surface over the first two. Covariates are
    at their means, and a count is for one unit of exposure.

    Parameters
    ----------
    fit : MCADRegressor or MCADClassifier
    domain : optional
        As in ``fit.predict``.
    prob : float
        The mass of the bands.
    ax : Axes, or one for each panel, optional
        A single one gets the first direction.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayesgrass as bg
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> y = np.sin(2 * X[:, 0]) + 0.1 * np.random.default_rng(1).normal(size=60)
    >>> fit = bg.MCADRegressor(n_components=1, draws=200, chains=2, random_state=0).fit(X, y)
    >>> figure = plot_link(fit)
    """
    posterior, prob = posterior_of(fit), check_prob(prob)
    index = posterior.design.position(domain)
    subspace = SubspacePosterior(fit, fit.frame_names_[index])
    view = LinkView(posterior, index, subspace.mean, MOST_POINTS)
    statuses = direction_table(subspace, prob)["status"].items()
    names = [f"Direction {k}" + f" ({s})" * (s == UNDETERMINED) + ", in SDs" for k, s in statuses]
    classes = getattr(fit, "classes_", None)
    response = literal(fit.response_name_ or "Response")

    shown = 1 if isinstance(ax, Axes) else min(len(names), MOST_DIRECTIONS)
    count = shown + (shown > 1 and (classes is None or len(classes) == 2))
    size = (6.4, 4.2) if count == 1 else (3.6, 3.4) if count == 3 else (4.8, 3.4)
    axes = panels(ax, count, size=size, columns=3 if count == 3 else 2)
    for k, panel in enumerate(axes[:shown]):
        if classes is None:
            _draw_response(panel, view, k, prob)
        else:
            _draw_classes(panel, view, k, prob, classes)
        panel.set(xlabel=names[k], ylabel=response if classes is None else "Probability")
    if count > shown:
        title = response if classes is None else f"Probability of {literal(classes[1], 20)}"
        _draw_surface(axes[-1], view, title)
        axes[-1].set(xlabel=names[0], ylabel=names[1])
    legend_above(axes[0], columns=3 if count == 1 else 2)
    return finish(axes)


def _section(view: LinkView, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Points along direction k where the others are 0, and the rows that lie near them."""
    points = np.zeros((CURVE_POINTS, view.scores.shape[1]))
    distances = np.linalg.norm(np.delete(view.scores, k, axis=1), axis=1)
    near = distances <= np.quantile(distances, NEAR)
    points[:, k] = np.linspace(view.scores[near, k].min(), view.scores[near, k].max(), len(points))
    return points, near


def _draw_response(panel: Axes, view: LinkView, k: int, prob: float) -> None:
    points, near = _section(view, k)
    (centre, band, spread), x, level = view.profile(points, prob), points[:, k], f"{100 * prob:g}%"
    assert spread is not None
    panel.fill_between(x, *spread, color=SKY, alpha=0.25, lw=0, label=f"{level} of responses")
    panel.plot(view.scores[near, k], view.y[near], "o", ms=3, mew=0, color=GREY, alpha=0.6)
    panel.fill_between(x, *band, color=BLUE, alpha=0.35, lw=0, label=f"{level} for the link")
    panel.plot(x, centre, color=BLUE, lw=1.8)


def _draw_classes(panel: Axes, view: LinkView, k: int, prob: float, classes: np.ndarray) -> None:
    points, near = _section(view, k)
    centre, band, _ = view.profile(points, prob)
    likeliest = np.sort(np.argsort(-centre.max(axis=0), kind="stable")[:MOST_CLASSES])
    for place, code in enumerate(likeliest):
        colour, x = look(code)[0], view.scores[near & (view.y == code), k]
        panel.fill_between(points[:, k], *band[..., code], color=colour, alpha=0.25, lw=0)
        # A label that starts with an underscore would be left out of the legend.
        panel.plot(points[:, k], centre[:, code], color=colour, label=f" {literal(classes[code])}")
        panel.plot(x, np.full(len(x), -0.04 * (place + 1)), "|", ms=4, color=colour, alpha=0.6)
    panel.set_yticks(np.linspace(0, 1, 5))


def _draw_surface(panel: Axes, view: LinkView, title: str) -> None:
    scores = view.scores[:, :2]
    across, up = np.meshgrid(*np.linspace(scores.min(0), scores.max(0), SURFACE_POINTS).T)
    points = np.zeros((across.size, view.scores.shape[1]))
    points[:, 0], points[:, 1] = across.ravel(), up.ravel()
    heights = view.mean(points).reshape(*across.shape, -1)[..., -1]
    # Far from every row the surface says more of the prior than of the data.
    gaps = np.linalg.norm(points[:, None, :2] - scores, axis=-1).min(axis=1).reshape(across.shape)
    filled = panel.contourf(across, up, np.ma.masked_where(gaps > 0.75, heights), 12)
    panel.plot(*scores.T, "o", ms=1.5, mew=0, color="white", alpha=0.7)
    panel.figure.colorbar(filled, cax=panel.inset_axes((1.03, 0, 0.05, 1))).set_label(title)
