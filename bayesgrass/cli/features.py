"""Which columns are features: those asked for, or else all that hold measurements."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..words import flag, key, quoted, some
from .cells import Column
from .tables import Table

# Whole numbers under such a name are labels, even where they repeat.
IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|identifier|zip|zipcode|zip code|postcode|postal code|date|timestamp)"
    r"|id .*|(subject|patient|participant|sample|customer|user|record|case|row) ?(id|no|nr|number)"
    r"|subject|patient|participant"
)
# Under these they are labels only if they all differ.
SERIAL = re.compile(r"(.* )?(no|nr|num|number|index|idx|key|code|serial|#)|sample|case|record|row")
PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
# With fewer rows, a measurement's values may well all differ and leave no gaps.
FEWEST_ROWS = 10


def split_names(entries: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """Names given as "a,b". An entry that is itself the name of a column stays whole."""
    names = []
    for entry in entries:
        whole = any(table.matches(entry) for table in tables)
        names += [entry] if whole else [name.strip() for name in entry.split(",") if name.strip()]
    return names


def choose_features(
    table: Table,
    response: Column | None,
    chosen: Sequence[str],
    drop: Sequence[str],
    keep: Sequence[str],
) -> list[Column]:
    """The features. Each column that is left out unasked gets a note on the table."""
    dropped = {column for name in drop for column in table.matches(name)}
    if chosen:
        columns = list(dict.fromkeys(table.column(name) for name in chosen))
        if response in columns:
            raise ValueError(f"{quoted(response.name)} is the response, so it cannot be a feature.")
        columns = [column for column in columns if column not in dropped]
    else:
        kept = {column for name in keep for column in table.matches(name)}
        others = [one for one in table.columns if one is not response and one not in dropped]
        columns = _measurements(table, others, kept)
    if len(columns) < 2:
        found = f"only {quoted(columns[0].name)}" if columns else "none"
        raise ValueError(
            " ".join(
                [
                    f"{table.source.path}: directions need two features or more, and there is "
                    f"{found} besides the response.",
                    *table.notes,
                ]
            )
        )
    return [table.column(column.name) for column in columns]  # which refuses a repeated name


def _measurements(table: Table, columns: Sequence[Column], kept: set[Column]) -> list[Column]:
    features, reasons = [], defaultdict(list)
    for column in columns:
        reason = None if column in kept else _reason_against(table, column)
        if reason is None:
            features.append(column)
        else:
            reasons[reason].append(column.name)
    for reason, names in reasons.items():
        advice = {
            "text": " To use a category, code it as columns of 0 and 1.",
            "an ID": f" To use it as a number, pass {flag('keep', names[0])}.",
        }
        table.note(f"left out {some(names)} ({reason}).{advice.get(reason, '')}")
    doubtful = [one.name for one in features if one not in kept and _might_identify(one)]
    if doubtful:
        table.note(
            f"used {some(doubtful)} as numbers, though the values are whole and all differ. Leave "
            f"out an ID, as with {flag('drop', doubtful[0])}."
        )
    return features


def _reason_against(table: Table, column: Column) -> str | None:
    if column.kind in ("nothing", "dates", "text"):
        return "empty" if column.kind == "nothing" else column.kind
    if not column.named:
        first = column is table.columns[0] and _whole_numbers(column) is not None
        if first or PANDAS_INDEX.fullmatch(column.name):
            return "an index with no name"
        raise ValueError(
            f"{table.source.path}: {column.name} holds numbers but has no name. Pass "
            f"{flag('drop', column.name)} or {flag('keep', column.name)}."
        )
    if len(column.text) > 1 and len(column.text.unique()) == 1:
        return "constant"
    return "an ID" if _identifies(column) else None


def _whole_numbers(column: Column) -> np.ndarray | None:
    """The column's values, if all are whole."""
    if column.kind != "numbers":
        return None
    values = column.numbers(column.mark or ".")[column.given]
    return values if (values == np.round(values)).all() else None


def _identifies(column: Column) -> bool:
    # "PatientID" has the words of "patient id".
    words = key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.:]", " ", column.name))
    values = _whole_numbers(column)
    if values is None:
        return words == "id"
    if IDENTIFIER.fullmatch(words) or column.matching(r"^0\d\d+$").any():
        return True
    if len(np.unique(values)) < len(values):
        return False
    counting = len(values) >= FEWEST_ROWS and np.ptp(values) == len(values) - 1
    return bool(counting or SERIAL.fullmatch(words))


def _might_identify(column: Column) -> bool:
    values = _whole_numbers(column)
    return values is not None and FEWEST_ROWS <= len(values) == len(np.unique(values))
