"""From the files and flags of `bayesgrass fit` to the arguments of an estimator's ``fit``."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.landmarks import is_landmark_file
from ..words import counted, quoted, some
from .cells import Column
from .features import choose_features, holds_text, split_names
from .formats import Source
from .responses import in_order, infer_task, read_labels, read_measurements
from .shapes import read_shapes, rows_of
from .tables import Table, read_table
from .values import incomplete_rows, read_features, read_roles

# Below this mean, the response is more likely a name or a measurement than a class.
FEWEST_ROWS_A_CLASS = 1.5


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns.

    ``roles`` names the column for each of ``fit``'s arguments that go with the rows. ``order`` is
    None unless the classes are ordered.
    """

    response: str
    target_response: str | None = None
    columns: Sequence[str] = ()
    target_columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categories: Sequence[str] = ()
    covariates: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[str] | None = None
    task: str | None = None
    label_case: str | None = None
    skip_incomplete: bool = False
    responses: Path | None = None


class Sample(NamedTuple):
    """One file's rows."""

    file: str
    X: pd.DataFrame
    y: pd.Series


class Inputs(NamedTuple):
    """The source and perhaps a target, the task with its reason, and notes on the reading.

    ``kept`` is saved with the fit, for `bayesgrass predict`.
    """

    samples: list[Sample]
    task: str
    reason: str
    doubtful: bool
    notes: list[str]
    kept: dict[str, Any]
    roles: dict[str, np.ndarray]
    covariates: list[str]

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of ``fit``."""
        arguments: dict[str, Any] = dict(self.roles)
        for suffix, sample in zip(("", "_target"), self.samples, strict=False):
            arguments |= {f"X{suffix}": sample.X, f"y{suffix}": sample.y}
        return arguments


def read_inputs(data: Source, target: Source | None, choices: Choices) -> Inputs:
    """Read the files, choose the columns and settle the task."""
    if is_landmark_file(data.path) != (choices.responses is not None) or (
        choices.responses and target
    ):
        raise ValueError(
            "A landmark file needs a table with a row for each specimen, --responses FILE. That "
            "option is for landmark files alone, and does not go with --target."
        )
    tables = [read_table(replace(data, path=choices.responses or data.path), [choices.response])]
    response = tables[0].column(choices.response)
    if not response.labelled.any():
        raise ValueError(
            f"{tables[0].source.path}: the response {quoted(response.name)} is empty in every row."
        )
    if len(response.text) > 1 and len(response.text.unique()) == 1:
        raise ValueError(f"{tables[0].at(0, response)}, as does every row. A response must vary.")
    if target is not None:
        names = [choices.target_response or choices.response]
        tables.append(read_table(target, names + [column.name for column in tables[0].columns]))
    lists = ("columns", "target_columns", "drop", "keep", "categories", "covariates")
    split: dict[str, Any] = {name: split_names(getattr(choices, name), tables) for name in lists}
    choices = replace(choices, **split)
    for name in (*choices.drop, *choices.keep, *choices.categories):
        if not any(table.matches(name) for table in tables):
            raise ValueError(tables[0].lacks([name]))

    if target is not None and choices.roles:
        raise ValueError(
            "--domain-column, --groups, --weights and --exposure do not go with --target. Put the "
            "rows of both in one file, and tell them apart by --domain-column."
        )
    if choices.responses and (choices.covariates or choices.columns or "exposure" in choices.roles):
        raise ValueError("A landmark file takes no --columns, --covariates or --exposure.")
    roles = {argument: tables[0].column(name) for argument, name in choices.roles.items()}
    covariates = [tables[0].column(name).name for name in choices.covariates]
    responses, notes = [(tables[0], response)], list[str]()
    case = choices.label_case or "words"
    kept: dict[str, Any] = {"skip_incomplete": choices.skip_incomplete, "case": case}
    if choices.responses:
        found, X, kept["shapes"], notes = read_shapes(data.path, data.encoding)
        own_rows = rows_of(found.names, tables[0])
        known = (own_rows >= 0) | (not roles)
        frames, rows = [X[known].reset_index(drop=True)], [own_rows[known]]
    else:
        keep = [*choices.keep, *choices.categories, *covariates]
        chosen = [*choices.columns, *covariates] if choices.columns else []
        columns = choose_features(
            tables[0], [response, *roles.values()], chosen, choices.drop, keep
        )
        frames = [_features(tables[0], columns, response, choices, pd.DataFrame())]
        if target is not None:
            own = _target_response(tables[1], list(frames[0]), choices)
            columns = _target_features(tables, own, list(frames[0]), choices)
            frames.append(_features(tables[1], columns, own, choices, frames[0]))
            responses += [] if own is None else [(tables[1], own)]
        rows = [
            np.flatnonzero(~incomplete_rows(table, X, choices.skip_incomplete))
            for table, X in zip(tables, frames, strict=True)
        ]
        frames = [X.iloc[own].reset_index(drop=True) for X, own in zip(frames, rows, strict=True)]

    task, reason, doubtful = (
        (choices.task, "as asked", False) if choices.task else infer_task(responses)
    )
    if task == "regression":
        values = read_measurements(responses)
    else:
        values = read_labels(responses, choices.label_case)
        _check_classes(tables[0], response, values)
    values += [np.full(len(one.rows), np.nan, values[0].dtype) for one in tables[len(values) :]]
    # A specimen with no row of its own has the row −1, and so no response.
    samples = [
        Sample(
            str(file.path), X, pd.Series(np.append(y, np.nan)[own], None, y.dtype, response.name)
        )
        for file, X, y, own in zip(filter(None, [data, target]), frames, values, rows, strict=True)
    ]
    if choices.order is not None:
        classes = in_order([one.y for one in samples], split_names(choices.order, []))
        samples = [one._replace(y=one.y.astype(classes)) for one in samples]
    notes += [note for table in tables for note in table.notes]
    kept["reading"] = [table.habits() for table in tables]
    kept["roles"] = {argument: column.name for argument, column in roles.items()}
    by_row = read_roles(tables[0], roles, rows[0])
    return Inputs(samples, task, reason, doubtful, notes, kept, by_row, covariates)


def _features(
    table: Table,
    columns: list[Column],
    response: Column | None,
    choices: Choices,
    source: pd.DataFrame,
) -> pd.DataFrame:
    """The features. Those that the ``source`` has too take its names, kinds and levels."""
    spelt = {one: name for name in source for one in table.matches(name)}
    spelt |= {one: one.name for one in columns if one.name in source}
    named = {spelt.get(one, one.name): one for one in columns}
    asked = {one for name in choices.categories for one in table.matches(name)}
    levels = {name: list(source[name].cat.categories) for name in source.select_dtypes("category")}
    own = [
        n
        for n, one in named.items()
        if one not in spelt and (one in asked or holds_text(table, one))
    ]
    if own:
        table.note(f"took {some(own)} for {'categories' if len(own) > 1 else 'a category'}.")
    levels |= {name: [] for name in own}
    return read_features(table, named, levels, response, choices.label_case or "words")


def _target_response(table: Table, features: list[str], choices: Choices) -> Column | None:
    if choices.target_response is not None:
        return table.column(choices.target_response)
    if table.matches(choices.response) or not all(map(table.matches, features)):
        return table.column(choices.response, "Name its response with --target-response.")
    table.note(
        f"has no column {quoted(choices.response)}, so all its rows are unlabelled. If the "
        "response has another name there, pass --target-response."
    )
    return None


def _target_features(
    tables: list[Table], response: Column | None, features: list[str], choices: Choices
) -> list[Column]:
    """The source's features if the target has them all, and otherwise its own."""
    (source, table), drop = tables, choices.drop
    if choices.target_columns:
        return choose_features(table, [response], choices.target_columns, drop)
    absent = [name for name in features if not any(c.labelled.any() for c in table.matches(name))]
    if not absent:
        columns = choose_features(table, [response], features)
        known = {one for column in source.columns for one in table.matches(column.name)}
        known |= {one for name in drop for one in table.matches(name)}
        if extra := [one.name for one in table.columns if one not in known and one is not response]:
            table.note(
                f"left out {some(extra)}, which the source lacks. To give the target features of "
                "its own, name them all with --target-columns."
            )
        return columns
    if choices.columns:
        raise ValueError(f"{table.lacks(absent)} Name its features with --target-columns.")
    table.note(f"lacks the source's {some(absent)}, so its features are its own columns.")
    return choose_features(table, [response], [], drop, [*choices.keep, *choices.categories])


def _check_classes(table: Table, response: Column, labels: list[np.ndarray]) -> None:
    counts = Counter(label for part in labels for label in part if label is not None)
    if len(counts) > 2 and counts.total() < FEWEST_ROWS_A_CLASS * len(counts):
        raise ValueError(
            f"{table.source.path}: the response {quoted(response.name)} has {len(counts):,} "
            f"different values in {counted(counts.total(), 'row')}, such as {some(counts, 3)}. "
            "That is too many for classes. Is it the right column?"
        )
    if single := [label for label, count in counts.items() if count == 1]:
        table.notes.append(f"Only one row has the label {some(single)}. Check the spelling.")
    if len(labels) > 1 and (new := set(labels[1]) - set(labels[0]) - {None}):
        table.notes.append(f"The target has labels that the source lacks: {some(sorted(new))}.")
