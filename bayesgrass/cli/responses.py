"""The response: whether it is a measurement or a class, and which spellings are one class."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..data.responses import MOST_GUESSED_CLASSES
from ..words import counted, key, quoted, some, tidy
from .cells import Column
from .tables import Table
from .values import read_numbers

type Response = tuple[Table, Column]

# In shorter labels the letter case may be the point, as in the genotypes Aa and AA.
SHORTEST_MERGED = 3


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
        label = int if whole else str
        labels = [[None if np.isnan(v) else label(v) for v in part.tolist()] for part in values]
    else:
        typed = [_typed_labels(*response) for response in responses]
        counts = Counter(label for part in typed for label in part if label is not None)
        usual = _usual_spellings(responses[0][0], counts, case)
        labels = [[label and usual[label] for label in part] for part in typed]  # type: ignore[misc]
    return [np.array(part, dtype=object) for part in labels]


def _all_numbers(column: Column) -> bool:
    numbers = column.readable["."] | column.readable[","]
    return bool((numbers | column.gaps(labels=column.kind != "numbers")).all())


def _typed_labels(table: Table, column: Column) -> list[str | None]:
    cells, gaps = np.array(column.text.to_pylist(), dtype=object), column.gaps(labels=True)
    spellings = sorted(set(cells[gaps]) - {""})
    if spellings and table.source.missing is None:
        table.note(
            f"took {some(spellings)} in {quoted(column.name)} for no label. If that is a class, "
            "pass --missing ''."
        )
    tidied = {cell: tidy(cell) or None for cell in set(cells)}
    return [None if gap else tidied[cell] for cell, gap in zip(cells, gaps, strict=True)]


def _usual_spellings(table: Table, counts: Counter[str], case: str | None) -> dict[str, str]:
    """Map each label to the commonest of those that differ from it only in how they were typed."""
    groups = defaultdict(list)
    for label, _ in counts.most_common():
        groups[label if case == "keep" else key(label).rstrip(".")].append(label)
    for word, labels in groups.items():
        if len(labels) == 1:
            continue
        if case is None and len(word) < SHORTEST_MERGED and word not in ("no", "ok"):
            raise ValueError(
                f"The labels {some(labels)} differ only in how they are typed. Pass --label-case "
                "ignore if they are one class, or --label-case keep if they are not."
            )
        table.notes.append(
            f"Read the label{'s' * (len(labels) > 2)} {some(labels[1:])} as {quoted(labels[0])}. "
            "To tell them apart, pass --label-case keep."
        )
    return {label: labels[0] for labels in groups.values() for label in labels}
