"""The response: whether it is a measurement or a class, and which spellings are one class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.responses import MOST_GUESSED_CLASSES
from ..words import counted, key, quoted, some
from .cells import Column
from .tables import Table
from .values import read_numbers, read_text, usual_spellings

type Response = tuple[Table, Column]


def infer_task(responses: Sequence[Response]) -> tuple[str, str, bool]:
    """The task, the reason for it, and whether the other task would also make sense."""
    table, column = responses[0]
    if column.kind == "dates":
        raise ValueError(
            f"{table.source.path}: the response {quoted(column.name)} holds dates. Turn them "
            "into numbers, or pass --task classification if they are labels."
        )
    if column.kind != "numbers":
        return "classification", "since it holds labels", False
    advice = "Mend the cell, or pass --task classification if the values are labels."
    values = np.concatenate([read_numbers(*response, advice) for response in responses])
    values = values[~np.isnan(values)]
    count = len(np.unique(values))
    if (values != np.round(values)).any():
        return "regression", "since it holds fractions", False
    few = count <= min(MOST_GUESSED_CLASSES, max(len(values) / 2, 2))
    reason = f"since it holds {counted(count, 'different whole number')}"
    doubtful = count > 2 and (few or count <= len(values) / 4)
    return "classification" if few else "regression", reason, doubtful


def read_measurements(responses: Sequence[Response]) -> list[np.ndarray]:
    """Each file's responses as floats, NaN where there is none."""
    advice = "Regression needs a number, or an empty cell for an unlabelled row."
    return [read_numbers(table, column, advice) for table, column in responses]


def read_labels(responses: Sequence[Response], case: str | None) -> list[np.ndarray]:
    """Each file's classes, None where there is none. They are integers if they all can be."""
    if all(_all_numbers(column) for _, column in responses):
        values = read_measurements(responses)
        given = np.concatenate([part[~np.isnan(part)] for part in values])
        whole = (given == np.round(given)).all() and (np.abs(given) < 2**53).all()
        typed = {cell for _, one in responses for cell in one.text.filter(one.numeric).to_pylist()}
        # Labels such as 1.1 and 1.10 are one number, and two classes.
        if whole or len({cell.replace(",", ".") for cell in typed}) == len(np.unique(given)):
            label = int if whole else str
            return [
                np.array([None if np.isnan(v) else label(v) for v in part.tolist()], dtype=object)
                for part in values
            ]
        responses[0][0].note("some labels are equal as numbers, and are kept apart as typed.")
    for table, column in responses:
        spellings = set(column.text.filter(~column.labelled).to_pylist()) - {""}
        if spellings and table.source.missing is None:
            table.note(
                f"took {some(sorted(spellings))} in {quoted(column.name)} for no label. If that is "
                "a class, pass --missing ''."
            )
    parts = [read_text(column) for _, column in responses]
    usual = usual_spellings(responses[0][0], (cell for part in parts for cell in part), case)
    return [np.array(list(map(usual.get, part)), dtype=object) for part in parts]


def in_order(responses: Sequence[pd.Series], order: Sequence[str]) -> pd.CategoricalDtype:
    """The classes in the order given, or else in that of their numbers."""
    labels = pd.concat(responses).dropna().unique().tolist()
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    names = [key(name) for name in order]
    places = [names.index(k) if (k := key(str(one))) in names else np.nan for one in labels]
    ranks = np.array(places if order else numbers, dtype=float)
    if np.isnan(ranks).any():
        raise ValueError(
            f"The place of {some(np.array(labels, object)[np.isnan(ranks)])} among the ordered "
            "classes is unknown. List them all, the lowest first, as in --order low,middle,high."
        )
    return pd.CategoricalDtype([labels[k] for k in np.argsort(ranks)], ordered=True)


def _all_numbers(column: Column) -> bool:
    held = column.given if column.kind == "numbers" else column.labelled
    return bool((column.numeric | ~held).all())
