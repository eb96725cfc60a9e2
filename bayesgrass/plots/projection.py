"""The response against the reduced coordinates."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..data import Domain
from ..diagnostics.fits import DOMAINS
from ..diagnostics.regions import match_features
from ..diagnostics.results import Result, interval
from ..diagnostics.subspace import SubspacePosterior
from ..diagnostics.verdicts import UNDETERMINED, direction_table
from .style import GREY, AxesLike, finish, literal, look, panels_or_one

MOST_DOMAINS = 6
MOST_POINTS, MOST_INTERVALS, MOST_DRAWS, MOST_IN_LEGEND = 600, 40, 1000, 20

# What a panel shows: a direction across, and another up or, for None, the response.
type View = tuple[int, int | None]


class Cloud(NamedTuple):
    """Some rows of one domain. The first ones have intervals."""

    title: str
    scores: np.ndarray  # (rows, d)
    ends: np.ndarray  # (2, rows with intervals, d)
    response: np.ndarray  # numbers, or positions in the list of classes
    directions: list[str]


def plot_projection(
    idata: Result,
    domains: Domain | Sequence[Domain] | None = None,
    var_names: str | Sequence[str] | None = None,
    *,
    prob: float = 0.9,
    ax: AxesLike = None,
) -> Figure:
    """Plot the response against the reduced coordinates, with a row of panels for each domain.

    A point is a row's posterior mean coordinate. Some rows also show their interval, which comes
    from the uncertainty of the subspace. At most 600 rows of each of the six largest domains, and
    three directions, are shown.

    Parameters
    ----------
    idata : fitted estimator or DataTree
    domains : Domain or list of Domain, optional
        Labelled rows, in the units of the data that were fitted. A fit's own by default.
    var_names : str or list of str, optional
        Each domain's frame. By default a fit's own, in order, or else the only one.
    prob : float
        The mass of the intervals.
    ax : Axes, or one for each panel, optional
        A single one gets the first panel of every domain.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> figure = plot_projection(example_result(), Domain(X, X @ [0.8, 0.6, 0]))
    """
    own = domains is None
    domains, frames = _domains_and_frames(idata, domains, var_names)
    classes = _classes(domains)
    names: Sequence[str] = (
        DOMAINS if len(domains) == 2 else [f"domain {k + 1}" for k in range(len(domains))]
    )
    if own and hasattr(idata, "_domain_names"):
        names = [literal(name) for name in idata._domain_names]
    largest = sorted(np.argsort([-len(one.y) for one in domains], kind="stable")[:MOST_DOMAINS])
    domains, frames, names = ([part[k] for k in largest] for part in (domains, frames, names))
    clouds = [
        _cloud(
            SubspacePosterior(idata, frame), domain, name * (len(domains) > 1), classes, prob, own
        )
        for frame, domain, name in zip(frames, domains, names, strict=True)
        if len(domain.y)
    ]
    if own and classes is not None:
        classes = list(getattr(idata, "classes_", classes))
    response = literal(getattr(idata, "response_name_", None) or "Response")

    views = _views(min(len(cloud.directions) for cloud in clouds), classes is not None)
    overlaid = isinstance(ax, Axes)
    views = views[:1] if overlaid else views
    count = len(views) * len(clouds)
    columns = len(views) if len(views) > 1 else 2
    size = (6.4, 4.2) if count == 1 else (9.6 / min(max(columns, 2), 3), 3.2 + (columns < 3) * 0.6)
    axes = panels_or_one(ax, count, size=size, columns=columns)
    for index, panel in enumerate(axes):
        k, view = index // len(views), views[index % len(views)]
        if classes is None:
            _draw_response(panel, clouds[k], view, k, response)
        else:
            _draw_classes(panel, clouds[k], view, classes, hollow=overlaid and k > 0)
        panel.set_xlabel(clouds[k].directions[view[0]])
        if not overlaid and index % len(views) == 0:
            panel.set_title(clouds[k].title, loc="left", fontsize="medium")
    if ax is None and len(set(frames)) == 1:
        # On one frame the domains' coordinates compare, so their panels get the same limits.
        for first, panel in zip(cycle(axes[: len(views)]), axes[len(views) :]):
            panel.sharex(first)
            panel.sharey(first)
            first.autoscale()

    keys = []
    if classes is not None and views[0][1] is not None and len(classes) <= MOST_IN_LEGEND:
        keys = [_key(label, *look(code)) for code, label in enumerate(classes)]
    if overlaid and len(clouds) > 1:
        for k, cloud in enumerate(clouds):
            style = look(k) if classes is None else (GREY, "o", k > 0)
            keys.append(_key(cloud.title, *style))
    if keys:
        axes[min(columns, count) - 1].legend(
            keys,
            [str(key.get_label()) for key in keys],
            frameon=False,
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + len(keys) // 13,
        )
    return finish(axes)


def _domains_and_frames(idata: Any, domains: Any, names: Any) -> tuple[list[Domain], list[Any]]:
    if domains is None:
        if not hasattr(idata, "domains_"):
            SubspacePosterior(idata, names if isinstance(names, str) else None)
            raise ValueError("A DataTree holds no rows: pass domains=bg.Domain(X, y) as well.")
        if names is not None:
            raise ValueError("var_names gives the frames of `domains`, so pass those too.")
        return list(idata.domains_), list(idata.frame_names_)
    domains = list(domains) if isinstance(domains, list | tuple) else [domains]
    if not domains or not all(isinstance(domain, Domain) for domain in domains):
        raise TypeError("domains must be a Domain or a list of them: wrap rows as Domain(X, y).")
    if not any(len(domain.y) for domain in domains):
        raise ValueError("No row has a response to plot.")
    if names is None and hasattr(idata, "frame_names_"):
        names = list(idata.frame_names_)[: len(domains)]
    if names is None or isinstance(names, str):
        names = [names] * len(domains)
    if len(names) != len(domains):
        raise ValueError(f"There are {len(domains)} domains but {len(names)} var_names.")
    return domains, list(names)


def _classes(domains: list[Domain]) -> list[Any] | None:
    if domains[0].kind != "classes":
        return None
    return list(dict.fromkeys(label for domain in domains for label in domain.labels))


def _cloud(
    posterior: SubspacePosterior,
    domain: Domain,
    name: str,
    classes: list[Any] | None,
    prob: float,
    scaled: bool,
) -> Cloud:
    chosen = np.random.default_rng(0).permutation(len(domain.y))[:MOST_POINTS]
    X = domain.rows(chosen)
    if not scaled:
        columns = pd.Index(domain.columns or range(domain.p))
        X = posterior.coordinates(X[:, match_features(columns, posterior.features)])
    draws = posterior.aligned[:: 1 + len(posterior.aligned) // (MOST_DRAWS + 1)]
    response = domain.y[chosen]
    if classes is not None:
        response = np.array([classes.index(label) for label in domain.labels])[domain.codes[chosen]]
    total = len(domain.y) if domain.complete else domain.n
    shown = f"{total:,} rows" if total == len(chosen) else f"{len(chosen):,} of {total:,} rows"
    status = direction_table(posterior, prob)["status"]
    return Cloud(
        title=f"{name.capitalize() if name in DOMAINS else name}, {shown}" if name else shown,
        scores=X @ posterior.aligned.mean(axis=0),
        ends=interval(X[:MOST_INTERVALS] @ draws, prob, axis=0),
        response=response,
        directions=[f"Direction {k}" + f" ({s})" * (s == UNDETERMINED) for k, s in status.items()],
    )


def _views(d: int, classes: bool) -> list[View]:
    if d == 1:
        return [(0, None)]
    if classes:
        return [(0, up) for up in range(1, min(d, 3))]
    return [(0, None), (1, None), (0, 1) if d == 2 else (2, None)]


def _draw_response(panel: Axes, cloud: Cloud, view: View, domain: int, response: str) -> None:
    across, up = view
    if up is None:
        colour, marker = look(domain)
        _points(
            panel, cloud, view, cloud.response, np.full(len(cloud.scores), True), colour, marker
        )
        panel.set_ylabel(response)
        return
    x, y = cloud.scores[:, across], cloud.scores[:, up]
    low, high = np.quantile(cloud.response, [0.02, 0.98])
    dots = panel.scatter(x, y, s=14, c=cloud.response, cmap="viridis", vmin=low, vmax=high, lw=0)
    bar = panel.figure.colorbar(dots, cax=panel.inset_axes((1.03, 0, 0.05, 1)))
    bar.set_label(response)
    panel.set_ylabel(cloud.directions[up])


def _draw_classes(panel: Axes, cloud: Cloud, view: View, classes: list[Any], hollow: bool) -> None:
    up = view[1]
    if up is None:
        heights = cloud.response + np.random.default_rng(0).uniform(-0.3, 0.3, len(cloud.scores))
        step = 1 + len(classes) // (MOST_IN_LEGEND + 1)
        panel.set_yticks(range(0, len(classes), step), [literal(c, 24) for c in classes[::step]])
        panel.set(ylim=(len(classes) - 0.5, -0.5), ylabel="Class")
    else:
        heights = cloud.scores[:, up]
        panel.set_ylabel(cloud.directions[up])
    for code in np.unique(cloud.response):
        _points(panel, cloud, view, heights, cloud.response == code, *look(code), hollow)


def _points(
    panel: Axes,
    cloud: Cloud,
    view: View,
    heights: np.ndarray,
    mask: np.ndarray,
    colour: str,
    marker: str,
    hollow: bool = False,
) -> None:
    across, up = view
    x = cloud.scores[:, across]
    barred = np.flatnonzero(mask[: cloud.ends.shape[1]])
    low, high = cloud.ends[:, barred]
    panel.hlines(heights[barred], low[:, across], high[:, across], colour, lw=0.9, zorder=3)
    if up is not None:
        panel.vlines(x[barred], low[:, up], high[:, up], colour, lw=0.9, zorder=3)
    face, alpha = "none" if hollow else colour, 0.45 if len(x) > 100 else 0.8
    panel.plot(x[mask], heights[mask], marker, ms=3.5, mec=colour, mfc=face, mew=0.6, alpha=alpha)


def _key(label: Any, colour: str, marker: str, hollow: bool = False) -> Line2D:
    face = "none" if hollow else colour
    return Line2D([], [], ls="", marker=marker, color=colour, mfc=face, label=literal(label))
