"""The pieces of HTML that the report and the notebook display share. Nothing here draws."""

from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..diagnostics.findings import Findings, Frame
from ..diagnostics.predictions import figures
from ..diagnostics.verdicts import UNDETERMINED

NOTEBOOK_FEATURES = 8

_TEMPLATES = Environment(
    loader=PackageLoader("bayesgrass.plots"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


class Block(NamedTuple):
    """A table or a figure. A long table folds away its `rest`."""

    title: str
    html: Markup
    caption: str = ""
    rest: "Block | None" = None


def render(template: str, **values: Any) -> str:
    """Fill a template. Every value but a Block's ``html`` is escaped."""
    return _TEMPLATES.get_template(template).render(values)


def html_table(table: pd.DataFrame) -> Markup:
    """The whole table, with its labels and cells escaped."""
    if table.index.nlevels == table.columns.nlevels == 1 and table.columns.name is None:
        # Pandas would give the index's name a header row of its own.
        table = table.rename_axis(index=None, columns=table.index.name)
    return Markup(table.to_html(border=0, float_format=figures, na_rep="–", justify="right"))


def owned(title: str, frame: Frame) -> str:
    """A title that names the frame's domain, if it has its own."""
    return f"{title} ({frame.owner})" if frame.owner else title


def feature_table(frame: Frame, rows: slice) -> Markup:
    """Some of the features, ranked by importance, with each interval beside its estimate."""
    part = frame.ranked.iloc[rows]
    places = 2 if frame.ranked["importance"].iloc[0] >= 0.1 and len(frame.ranked) <= 50 else 3

    def estimates(name: str, places: int) -> list[str]:
        triples = part[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        spec = f"z.{places}f"
        return [f"{mean:{spec}} ({low:{spec}} to {high:{spec}})" for mean, low, high in triples]

    columns = {
        "Importance": estimates("importance", places),
        "Prior mean": [f"{value:.{places}f}" for value in part["prior_importance"]],
    }
    if "inclusion" in part:
        columns["Inclusion"] = [f"{value:.2f}" for value in part["inclusion"]]
    for k, status in frame.directions["status"].items():
        label = f"Loading {k}" + f" ({status})" * (status == UNDETERMINED)
        columns[label] = estimates(f"loading_{k}", 2)
    columns["R-hat"] = [f"{value:.2f}" for value in part["r_hat"]]
    columns["ESS"] = [f"{value:.0f}" for value in part["ess"]]
    return html_table(pd.DataFrame(columns, index=pd.Index(part.index, name="Feature")))


def notebook_html(findings: Findings) -> str:
    """A fit's findings and leading features, in the notebook's own colours."""
    tables = []
    for frame in findings.frames:
        count = len(frame.ranked)
        title = f"The {NOTEBOOK_FEATURES} most important of {count:,} features"
        title = title if count > NOTEBOOK_FEATURES else "Features"
        tables.append(Block(owned(title, frame), feature_table(frame, slice(NOTEBOOK_FEATURES))))
    return render(
        "notebook.html", estimator=repr(findings.fit), said=findings.data(), tables=tables
    )
