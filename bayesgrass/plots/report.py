"""The report: one HTML page that needs no other file, no script and no network."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from .. import __version__
from ..diagnostics.findings import PROB, Findings, Frame
from ..diagnostics.fits import DOMAINS
from ..diagnostics.results import group, messages
from ..diagnostics.verdicts import percent
from .angles import plot_angles
from .calibration import plot_calibration
from .deformation import plot_shape_change
from .dimensions import plot_dimensions
from .domains import draw_domains
from .effects import plot_effects
from .features import plot_importance, plot_loadings
from .link import plot_link
from .pages import Block, feature_table, html_table, owned, render
from .projection import plot_projection
from .style import to_svg
from .tempering import plot_tempering

SHOWN_FEATURES, MOST_FEATURES = 20, 1000
LONGEST_SETTING = 200

CAPTIONS = {
    "Deformation": "The mean shape, and how specimens differ from it as their score on the "
    "direction rises. Each ellipse shows how far that landmark's arrow is in doubt.",
    "Importance": "The share of each feature's axis that lies in the subspace, from 0 to 1. A "
    "feature stands out when its interval lies to the right of its prior mean.",
    "Loadings": "Each feature's weight in each direction. The best determined direction comes "
    "first, and a direction's overall sign is arbitrary.",
    "The response along the directions": "Each point is a labelled row. The bars on some of them "
    "show how far the uncertainty of the subspace moves them.",
    "Link": "The dark band is the uncertainty of the link, and any light band is where new "
    "responses should fall. With several directions, a curve goes through the average row.",
    "Effects": "How the prediction changes, on average, when one column rises by its standard "
    "deviation and the others stay as they are.",
    "Domains": "A gain is the rise in a domain's leave-one-out log score that the other domains "
    "bring, with two standard errors to each side.",
    "Angles": "How far the subspace may lie from its mean. The further the posterior is to the "
    "left of the prior, the more the data have taught.",
    "Number of directions": "The evidence for each number, with two Monte Carlo standard errors. "
    "The probabilities also take in the prior, which is listed under Tables.",
    "Calibration": "Each row is predicted from all the others. Predictions that are as sure as "
    "they should be follow the diagonal, to within the 95% band or bars.",
    "Tempering": "The sampler's path from the prior to the posterior. The chains should agree, "
    "and the correlation should stay low.",
}


def report_html(findings: Findings, title: str | None, tables: Mapping[str, pd.DataFrame]) -> str:
    """The page: findings and the caller's `tables`, then figures, tables, model and settings."""
    fit = findings.fit
    return render(
        "report.html",
        title=f"{type(fit).__name__} report" if title is None else title,
        data=_data(findings),
        said=findings.data(),
        level=f"{PROB:.0%}",
        extra=[Block(name, html_table(table)) for name, table in tables.items()],
        figures=list(_figures(findings)),
        tables=list(_tables(findings)),
        model=messages(fit.idata_, "model") or _variables(findings),
        settings={name: _setting(value) for name, value in fit.get_params(deep=False).items()},
        version=__version__,
    )


def _data(findings: Findings) -> str:
    """A line on the rows and columns of each domain, and on the draws."""
    domains, parts = findings.fit.domains_, []
    widths = {frame.name: len(frame.table) for frame in findings.frames}
    if findings.levels.is_population:
        rows = sum(len(domain.y) for domain in domains)
        parts.append(
            f"{rows:,} labelled rows of {widths['eta']:,} features in {len(domains)} domains."
        )
        domains = []
    for name, domain, frame in zip(DOMAINS, domains, findings.fit.frame_names_, strict=False):
        rows = len(domain.y) if domain.complete else domain.n
        subject = f"{name.capitalize()}: " if len(domains) > 1 else ""
        parts.append(f"{subject}{rows:,} labelled rows of {widths[frame]:,} features.")
    chains, draws = findings.frames[0].posterior.shape
    return " ".join([*parts, f"{chains} chain{'s' * (chains > 1)} of {draws:,} draws."])


def _figures(findings: Findings) -> Iterator[Block]:
    fit = findings.fit

    def block(name: str, draw: Callable[[], Figure], frame: Frame | None = None) -> Block:
        title = name if frame is None else owned(name, frame)
        return Block(title, Markup(to_svg(draw, salt=title)), CAPTIONS[name])

    if shapes := getattr(fit, "_extras", {}).get("shapes"):
        for k in range(min(findings.d, 3) * findings.found):
            draw = partial(plot_shape_change, findings.frames[0].posterior, shapes, k, PROB)
            title = f"Deformation along direction {k + 1}"
            yield Block(title, Markup(to_svg(draw, salt=title)), CAPTIONS["Deformation"])
    for frame in findings.frames:
        yield block("Importance", partial(plot_importance, fit, frame.name, prob=PROB), frame)
        yield block("Loadings", partial(plot_loadings, fit, frame.name, prob=PROB), frame)
    yield block("The response along the directions", partial(plot_projection, fit, prob=PROB))
    if findings.found and hasattr(fit, "effects"):
        yield block("Link", partial(plot_link, fit, prob=PROB))
        yield block("Effects", partial(plot_effects, fit, prob=PROB))
    if findings.levels.is_population and findings.domains is not None:
        yield block("Domains", partial(draw_domains, findings.domains))
    for frame in findings.frames:
        yield block("Angles", partial(plot_angles, fit, frame.name), frame)
    if fit.dimensions_ is not None:
        yield block("Number of directions", partial(plot_dimensions, fit.dimensions_))
    if findings.left_out is not None:
        yield block("Calibration", partial(plot_calibration, findings.left_out))
    # A run that starts near the posterior has no path to show.
    if np.any(group(fit.idata_, "tempering").get("alpha", 1) < 1):
        yield block("Tempering", partial(plot_tempering, fit))


def _tables(findings: Findings) -> Iterator[Block]:
    for frame in findings.frames:
        yield _directions(frame)
        yield _features(frame)
    if findings.fit.dimensions_ is not None:
        yield _dimensions(findings.fit.dimensions_)
    if findings.domains is not None:
        yield _domains(findings.domains)
    if len(choices := getattr(findings.fit, "choices_", ())):
        yield _choices(choices)


def _domains(table: pd.DataFrame) -> Block:
    def shown(name: str, form: Callable[[float], str]) -> pd.Series:
        return table[name].map(lambda value: "" if np.isnan(value) else form(value))

    columns = {
        "Labelled rows": table["rows"],
        "Angle (°)": shown("angle", "{:.0f}".format),
        "Related": shown("related", percent),
        "Gain": shown("gain", "{:,.1f}".format),
        "Standard error": shown("gain_se", "{:,.1f}".format),
        "Clear gain": table["helped"]
        .map({True: "yes", False: "no"})
        .where(table["gain"].notna(), ""),
    }
    return Block("Domains", html_table(pd.DataFrame(columns).rename_axis("Domain")))


def _choices(table: Any) -> Block:
    columns = {
        "Chosen": table["chosen"],
        "Among": table["among"].where(~table["outside_model"], "(a step outside the model)"),
        "By": table["by"],
    }
    return Block(
        "Choices", html_table(pd.DataFrame(columns).set_axis(table["subject"].rename("Subject")))
    )


def _directions(frame: Frame) -> Block:
    table = frame.directions[["status", "degrees", "concentration", "baseline"]].set_axis(
        ["Status", "Known to within (°)", "Concentration", "If left free"], axis=1
    )
    caption = (
        "Concentration is 1 for a direction that every draw contains. The subspace as a whole has "
        f"a {PROB:.0%} credible radius of {frame.radius:.2g}, in chordal distance."
    )
    return Block(owned("Directions", frame), html_table(table.rename_axis("Direction")), caption)


def _features(frame: Frame) -> Block:
    count, rest = len(frame.ranked), None
    if count > SHOWN_FEATURES:
        title = f"The other {count - SHOWN_FEATURES:,} features"
        if count > MOST_FEATURES:
            title = f"The next {MOST_FEATURES - SHOWN_FEATURES}; summary() has all {count:,}"
        rest = Block(title, feature_table(frame, slice(SHOWN_FEATURES, MOST_FEATURES)))
    caption = (
        "Posterior means and intervals, the most important first. R-hat should be near 1, and ESS "
        "is the number of independent draws that the sample is worth."
    )
    return Block(
        owned("Features", frame), feature_table(frame, slice(SHOWN_FEATURES)), caption, rest
    )


def _dimensions(table: pd.DataFrame) -> Block:
    table = table.sort_index().rename_axis("Directions")
    columns = {
        "Log evidence": table["log_evidence"].map("{:,.2f}".format),
        "Standard error": table["se"].map("{:.2f}".format, na_action="ignore"),
        "Prior probability": table["prior"].map(percent),
        "Posterior probability": table["probability"].map(percent),
    }
    return Block("Number of directions", html_table(pd.DataFrame(columns)))


def _variables(findings: Findings) -> list[str]:
    """The posterior's variables, for a result that does not record its model."""
    variables = group(findings.fit.idata_, "posterior").data_vars.items()
    return [f"{name}: {' × '.join(map(str, one.shape[2:])) or 'scalar'}" for name, one in variables]


def _setting(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}…"
