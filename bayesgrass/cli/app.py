"""The commands and their options."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from . import options as o
from .options import COLUMNS, MODEL, TARGET, column, names, one_of, option

app = typer.Typer(
    help="Find the few directions of your features that carry a response, and how sure they are.",
    epilog="To see it work: bayesgrass demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bayesgrass {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, option("Print the version.", None, "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def fit(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="CSV, TSV, xlsx, Parquet or landmarks.")
    ],
    response: Annotated[str, option("The column to explain.", metavar="COLUMN")],
    out: o.Out,
    target: Annotated[
        Path | None,
        option("A second data set, to predict in. Its responses may be empty.", metavar="FILE"),
    ] = None,
    responses: Annotated[
        Path | None,
        option("With a landmark file: the table that holds the response.", metavar="FILE"),
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    dim: Annotated[str, option("The number of directions.", MODEL, metavar="N|auto")] = "auto",
    max_dim: Annotated[
        int | None, option("The most that auto tries.", MODEL, min=1, metavar="N")
    ] = None,
    task: Annotated[o.Task | None, one_of(o.Task, "By default inferred: ")] = None,
    seed: Annotated[int, option("Fixes the result.", MODEL, min=0, metavar="N")] = 0,
    draws: Annotated[
        int | None, option("Draws in each chain.", MODEL, min=16, max=o.MOST_DRAWS, metavar="N")
    ] = None,
    chains: Annotated[
        int | None, option("Independent runs.", MODEL, min=1, max=o.MOST_CHAINS, metavar="N")
    ] = None,
    likelihood: Annotated[o.Likelihood | None, one_of(o.Likelihood)] = None,
    link: Annotated[o.Link | None, one_of(o.Link)] = None,
    family: Annotated[o.Family | None, one_of(o.Family, "Of a numeric response: ")] = None,
    spread: Annotated[o.Spread | None, one_of(o.Spread, "Of the noise: ")] = None,
    prior: Annotated[o.Prior | None, one_of(o.Prior)] = None,
    ordered: Annotated[bool, option("The classes are ordered.", MODEL, "--ordered")] = False,
    order: Annotated[list[str] | None, names("Ordered classes, lowest first.", MODEL)] = None,
    shared: Annotated[
        bool | None,
        option("Whether source and target share their directions.", MODEL, show_default=False),
    ] = None,
    standardize: Annotated[
        bool | None, option("Scale each column. Turn it off for pixels or spectra.", MODEL)
    ] = None,
    max_features: Annotated[
        int | None,
        option("Reduce wider data to this many principal components.", MODEL, min=1, metavar="N"),
    ] = None,
    columns: Annotated[list[str] | None, names("Use only these features.")] = None,
    drop: Annotated[list[str] | None, names("Leave these columns out.")] = None,
    keep: Annotated[list[str] | None, names("Use these, though they look like IDs.")] = None,
    categories: Annotated[list[str] | None, names("These numbers are codes of a category.")] = None,
    covariates: Annotated[list[str] | None, names("These act outside the directions.")] = None,
    domain_column: Annotated[str | None, column("Each row's site or population.")] = None,
    groups: Annotated[str | None, column("The subject of repeated measurements.")] = None,
    weights: Annotated[str | None, column("How many times each row counts.")] = None,
    exposure: Annotated[str | None, column("What a count is proportional to.")] = None,
    label_case: Annotated[
        o.LabelCase | None, option("Whether the labels 'Cat' and 'cat' differ.", COLUMNS)
    ] = None,
    encoding: o.Encoding = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    skip_rows: o.SkipRows = None,
    missing: o.Missing = None,
    skip_incomplete: o.SkipIncomplete = None,
    target_response: Annotated[
        str | None, option("If it has another name there.", TARGET, metavar="COLUMN")
    ] = None,
    target_columns: Annotated[list[str] | None, names("Its own features.", TARGET)] = None,
    target_encoding: Annotated[
        str | None, option("If it differs from --encoding.", TARGET, metavar="NAME")
    ] = None,
    target_sheet: Annotated[str | None, option("As --sheet.", TARGET, metavar="NAME")] = None,
    target_skip_rows: Annotated[
        str | None, option("As --skip-rows.", TARGET, metavar="2,9-12")
    ] = None,
) -> None:
    """Fit a file, print the findings, and write report.html, posterior.nc and directions.csv."""
    from .fit import run
    from .formats import Source
    from .inputs import Choices

    rows, mark = o.parse_rows(skip_rows), o.parse_decimal(decimal)
    source, second = Source(data, encoding, sep, mark, sheet, rows, missing), None
    if target is not None:
        second = replace(
            source,
            path=target,
            encoding=target_encoding or encoding,
            sheet=target_sheet,
            skip_rows=o.parse_rows(target_skip_rows),
            prefix="target-",
        )
    elif any([target_response, target_columns, target_encoding, target_sheet, target_skip_rows]):
        raise ValueError("The --target-... options need --target FILE.")
    if (ordered or order) and (family or spread or exposure):
        raise ValueError("--ordered is for classes, and --family, --spread and --exposure are not.")
    implied = "classification" if ordered or order else "regression"
    implies = any([ordered, order, family, spread, exposure])
    if implies and task not in (None, implied):
        raise ValueError(f"--ordered, --family, --spread or --exposure asks for --task {implied}.")
    roles = {"sample_domain": domain_column, "groups": groups}
    roles |= {"sample_weight": weights, "exposure": exposure}
    choices = Choices(
        response=response,
        target_response=target_response,
        columns=columns or (),
        target_columns=target_columns or (),
        drop=drop or (),
        keep=keep or (),
        categories=categories or (),
        responses=responses,
        covariates=covariates or (),
        roles={argument: name for argument, name in roles.items() if name is not None},
        order=order or (() if ordered else None),
        task=implied if implies else task and task.value,
        label_case=label_case and label_case.value,
        skip_incomplete=bool(skip_incomplete),
    )
    settings = {
        "n_components": o.parse_dim(dim),
        "max_components": max_dim,
        "standardize": standardize,
        "max_features": max_features,
        "random_state": seed,
        "draws": draws,
        "chains": chains,
        "likelihood": likelihood and likelihood.value,
        "link": link and link.value,
        "family": family.value if family else "count" if exposure else None,
        "spread": spread and spread.value,
        "ordered": bool(ordered or order) or None,
        "prior": prior and prior.value,
        "shared": shared,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    run(source, second, choices, settings, out, overwrite=overwrite, as_json=json)


@app.command()
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder, or a saved fit.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows with the fit's features.")],
    prob: Annotated[float, option("The mass of the intervals.", metavar="P")] = 0.9,
    domain: Annotated[
        str | None,
        option("Whose rows all these are: source, target or a site.", metavar="NAME"),
    ] = None,
    ids: Annotated[list[str] | None, names("Columns to copy to the output.", None, "--id")] = None,
    encoding: o.Encoding = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    skip_rows: o.SkipRows = None,
    missing: o.Missing = None,
    skip_incomplete: o.SkipIncomplete = None,
) -> None:
    """Print predictions as CSV, with intervals or class probabilities, in the rows' order."""
    from .formats import Source
    from .predict import run

    rows, mark = o.parse_rows(skip_rows), o.parse_decimal(decimal)
    source = Source(file, encoding, sep, mark, sheet, rows, missing)
    run(folder, source, prob, domain, ids or [], skip_incomplete)


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Two fits or more.")],
    json: o.Json = False,
) -> None:
    """Compare fits by their evidence and their leave-one-out predictions."""
    from .compare import run

    run(folders, as_json=json)


@app.command()
def demo(out: o.Out = Path("demo-output"), overwrite: o.Overwrite = False) -> None:
    """Fit a curved link, then carry a model of diabetes from younger patients to older ones."""
    from .demo import run

    run(out, overwrite)
