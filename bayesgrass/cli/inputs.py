"""From the files and flags of `bayesgrass fit` to the arguments of an estimator's ``fit``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..words import counted, quoted, some
from .cells import Column
from .features import choose_features, split_names
from .formats import Source
from .responses import infer_task, read_labels, read_measurements
from .tables import Table, read_table
from .values import read_features

# Below this mean, the response is more likely a name or a measurement than a class.
FEWEST_ROWS_A_CLASS = 1.5


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    response: str
    target_response: str | None = None
    columns: Sequence[str] = ()
    target_columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    task: str | None = None
    label_case: str | None = None
    skip_incomplete: bool = False


class Sample(NamedTuple):
    """One file's complete rows."""

    file: str
    X: pd.DataFrame
    y: pd.Series


class Inputs(NamedTuple):
    """The source and perhaps a target, the task with its reason, and notes on the reading."""

    samples: list[Sample]
    task: str
    reason: str
    doubtful: bool
    notes: list[str]

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of ``fit``."""
        arguments: dict[str, Any] = {}
        for suffix, sample in zip(("", "_target"), self.samples, strict=False):
            arguments |= {f"X{suffix}": sample.X, f"y{suffix}": sample.y}
        return arguments


def read_inputs(data: Source, target: Source | None, choices: Choices) -> Inputs:
    """Read the files, choose the columns and settle the task."""
    tables = [read_table(data, [choices.response])]
    response = tables[0].column(choices.response)
    if not (~response.gaps(labels=True)).any():
        raise ValueError(
            f"{data.path}: the response {quoted(response.name)} is empty in every row."
        )
    if len(response.text) > 1 and len(response.text.unique()) == 1:
        raise ValueError(f"{tables[0].at(0, response)}, as does every row. A response must vary.")
    if target is not None:
        names = [choices.target_response or choices.response]
        tables.append(read_table(target, names + [column.name for column in tables[0].columns]))
    chosen, drop, keep = (
        split_names(names, tables) for names in (choices.columns, choices.drop, choices.keep)
    )
    for name in drop + keep:
        if not any(table.matches(name) for table in tables):
            raise ValueError(tables[0].lacks([name]))

    columns = choose_features(tables[0], response, chosen, drop, keep)
    frames = [read_features(tables[0], columns, response, choices.skip_incomplete)]
    responses = [(tables[0], response)]
    if target is not None:
        table, names = tables[1], list(frames[0].columns)
        own = _target_response(table, names, choices)
        columns = _target_features(tables, own, names, choices, drop, keep)
        frame = read_features(table, columns, own, choices.skip_incomplete)
        frames.append(_named_like(frame, table, names))
        responses += [] if own is None else [(table, own)]

    task, reason, doubtful = (
        (choices.task, "as asked", False) if choices.task else infer_task(responses)
    )
    if task == "regression":
        values = read_measurements(responses)
    else:
        values = read_labels(responses, choices.label_case)
        _check_classes(tables[0], response, values)
    values += [np.full(len(frame), np.nan, values[0].dtype) for frame in frames[len(values) :]]
    samples = []
    for table, X, y in zip(tables, frames, values, strict=True):
        complete = X.notna().all(axis=1).to_numpy()
        labels = pd.Series(y[complete], name=response.name, dtype=y.dtype)
        samples.append(Sample(str(table.source.path), X[complete].reset_index(drop=True), labels))
    notes = [note for table in tables for note in table.notes]
    return Inputs(samples, task, reason, doubtful, notes)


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
    tables: list[Table],
    response: Column | None,
    features: list[str],
    choices: Choices,
    drop: list[str],
    keep: list[str],
) -> list[Column]:
    """The source's features if the target has them all, and otherwise its own."""
    source, table = tables
    if choices.target_columns:
        return choose_features(
            table, response, split_names(choices.target_columns, tables), drop, []
        )
    absent = [name for name in features if not any(c.given.any() for c in table.matches(name))]
    if not absent:
        columns = choose_features(table, response, features, [], [])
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
    table.note(f"lacks the source's {some(absent)}, so it is fitted on columns of its own.")
    return choose_features(table, response, [], drop, keep)


def _named_like(frame: pd.DataFrame, table: Table, names: list[str]) -> pd.DataFrame:
    """The target's features, spelled as the source's."""
    return frame.rename(columns={one.name: name for name in names for one in table.matches(name)})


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
