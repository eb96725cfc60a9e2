"""Which columns are features: those asked for, or else all that hold measurements or categories."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ..data.columns import reason_against_category
from ..words import flag, names_a_serial, names_an_id, quoted, some
from .cells import Column
from .tables import Table

PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
# With fewer rows, a measurement's values may well all differ and leave no gaps.
FEWEST_ROWS = 10
MOST_LISTS = 20


def split_names(entries: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """Names given as "a,b". An entry that is itself the name of a column stays whole."""
    names = []
    for entry in entries:
        whole = any(table.matches(entry) for table in tables)
        names += [entry] if whole else [name.strip() for name in entry.split(",") if name.strip()]
    return names


def choose_features(
    table: Table,
    taken: Collection[Column | None],
    chosen: Sequence[str],
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> list[Column]:
    """The features, apart from what is ``taken``. A column left out unasked gets a note."""
    dropped, kept = (
        {one for name in names for one in table.matches(name)} for names in (drop, keep)
    )
    columns = list(dict.fromkeys(map(table.column, chosen)))
    for column in set(columns) & set(taken):
        raise ValueError(
            f"{quoted(column.name)} is the response or has another role: it is no feature."
        )
    columns = [one for one in columns or table.columns if one not in taken and one not in dropped]
    reasons = defaultdict(list)
    for column in () if chosen else columns:
        reasons[None if column in kept else _reason_against(table, column)].append(column)
    columns = reasons.pop(None, columns if chosen else [])
    for reason, left in reasons.items():
        advice = f" To use it, pass {flag('keep', left[0].name)}." if reason == "an ID" else ""
        table.note(f"left out {some(one.name for one in left)} ({reason}).{advice}")
    if not chosen and (doubtful := [c.name for c in columns if c not in kept and _all_differ(c)]):
        table.note(
            f"used {some(doubtful)} as numbers, though the values are whole and all differ. Leave "
            f"out an ID, as with {flag('drop', doubtful[0])}."
        )
    if len(columns) < 2:
        found = f"only {quoted(columns[0].name)}" if columns else "none"
        raise ValueError(
            f"{table.source.path}: directions need two features or more, and there is {found} "
            f"besides the response. {' '.join(table.notes)}"
        )
    return [table.column(column.name) for column in columns]  # which refuses a repeated name


def holds_text(table: Table, column: Column) -> bool:
    """Whether a column is text. Among columns with decimal points, "2,3" is a list."""
    if column.kind != "numbers" or column.mark != "," or table.source.decimal == ",":
        return column.kind == "text"
    return table.marks["."] >= table.marks[","] and len(column.text.unique()) <= MOST_LISTS


def _reason_against(table: Table, column: Column) -> str | None:
    if holds_text(table, column):
        counts = Counter(column.text.filter(column.labelled).to_pylist())
        against = reason_against_category(counts, column.name, declared=False)
        return against or (None if column.named else "text with no name")
    if column.kind in ("empty", "dates"):
        return column.kind
    values = _whole_numbers(column)
    if not column.named:
        if (column is table.columns[0] and len(values)) or PANDAS_INDEX.fullmatch(column.name):
            return "an index with no name"
        raise ValueError(
            f"{table.source.path}: {column.name} holds numbers but has no name. Pass "
            f"{flag('drop', column.name)} or {flag('keep', column.name)}."
        )
    every = column.numbers(column.mark)
    if len(every) > 1 and (every == every[0]).all():
        return "constant"
    if len(values) == 0:
        return "an ID" if column.name.lower() == "id" else None
    counting = len(values) >= FEWEST_ROWS and np.ptp(values) == len(values) - 1
    serial = (counting or names_a_serial(column.name)) and len(np.unique(values)) == len(values)
    padded = column.matching(r"^0\d\d+$").any()
    return "an ID" if serial or padded or names_an_id(column.name) else None


def _whole_numbers(column: Column) -> np.ndarray:
    """The column's values if all are whole numbers, and otherwise none."""
    values = column.numbers(column.mark)[column.given]
    return values if column.kind == "numbers" and (values == np.round(values)).all() else values[:0]


def _all_differ(column: Column) -> bool:
    values = _whole_numbers(column)
    return FEWEST_ROWS <= len(values) == len(np.unique(values))
