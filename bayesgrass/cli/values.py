"""Columns as numbers, with a message for each cell or row that would be misread."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..words import counted, flag, some
from .cells import Column
from .tables import Table

TOTALS = r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|合計|合计|итого):?$"
AVERAGES = r"(?i)^(mean|average|avg|median|mittelwert|moyenne):?$"
# Sums and averages are looked for in this many rows at the bottom.
LAST_ROWS = 5


def read_features(
    table: Table, columns: Sequence[Column], response: Column | None, skip_incomplete: bool
) -> pd.DataFrame:
    """The columns as floats. It has NaN only if the user allowed incomplete rows."""
    _refuse_wordy_rows(table, columns)
    _refuse_labelled_totals(table, response)
    advice = "Mend the cell, or leave the column out of the fit with {}."
    values = np.column_stack(
        [read_numbers(table, one, advice.format(flag("drop", one.name))) for one in columns]
    )
    _refuse_sums(table, values)
    gaps = np.isnan(values)
    incomplete = gaps.any(axis=1)
    if incomplete.any():
        names = some(one.name for one, any_ in zip(columns, gaps.any(axis=0), strict=True) if any_)
        rows = table.rows[incomplete].tolist()
        problem = (
            f"{counted(len(rows), 'row')} of {len(values):,} with no value for {names} "
            f"(row{'s' * (len(rows) > 1)} {some(rows)})"
        )
        if incomplete.all():
            raise ValueError(f"{table.source.path} has no complete row: it has {problem}.")
        if not skip_incomplete:
            raise ValueError(
                f"{table.source.path} has {problem}. Fill the gaps, pass over such rows with "
                "--skip-incomplete, or leave columns out of the fit with --drop."
            )
        table.note(f"passed over {problem}.")
    return pd.DataFrame(values, columns=[column.name for column in columns])


def read_numbers(table: Table, column: Column, advice: str) -> np.ndarray:
    """A column as floats, NaN for a gap. ``advice`` ends the message for any other cell."""
    values = column.numbers(_decimal_mark(table, column))
    wrong = np.flatnonzero(column.given & ~np.isfinite(values))
    if len(wrong) == 0:
        return values
    first = int(wrong[0])
    if any(readable[first] for readable in column.readable.values()) and np.isnan(values[first]):
        problem = "but the column mixes decimal points and decimal commas"
    else:
        problem = "which is not a finite number"
    more = f" ({counted(len(wrong), 'cell')} in all)" if len(wrong) > 1 else ""
    raise ValueError(f"{table.at(first, column)}, {problem}{more}. {advice}")


def _decimal_mark(table: Table, column: Column) -> str:
    """The column's own mark. Where it could be either: the user's, or the other columns'."""
    if column.mark is not None:
        return column.mark
    doubtful = column.readable["."] & column.readable[","] & ~column.stored
    doubtful &= column.matching("[.,]")
    if not doubtful.any():
        return "."
    if table.source.decimal is not None:
        return table.source.decimal
    if len(table.marks) == 1:
        return next(iter(table.marks))
    if table.sep == "," and not column.matching(",").any():
        return "."
    first = int(np.argmax(doubtful))
    raise ValueError(
        f"{table.at(first, column)}, which is {column.numbers('.')[first]:.12g} with --decimal "
        f"point and {column.numbers(',')[first]:.12g} with --decimal comma. Pass one of them."
    )


def _refuse_wordy_rows(table: Table, columns: Sequence[Column]) -> None:
    """Refuse rows with words and no numbers: units, footnotes, or the header again."""
    numeric = [one for one in columns if one.kind == "numbers"]
    if len(numeric) < 2:
        return
    numbers = np.any([one.readable["."] | one.readable[","] for one in numeric], axis=0)
    words = np.array([one.given for one in numeric])
    words[:, 0] |= [one.text[0].as_py() == "-" for one in numeric]  # the unit of a pure number
    wordy = np.flatnonzero(~numbers & words.any(axis=0))
    if 0 < len(wordy) <= 20:
        column = numeric[np.argmax(words[:, wordy[0]])]
        raise ValueError(
            f"{table.at(int(wordy[0]), column)}, and the row has no numbers. If it holds units, "
            f"names or a remark, pass {table.skip_flag(wordy)}."
        )


def _refuse_labelled_totals(table: Table, response: Column | None) -> None:
    last = np.arange(len(table.rows)) >= len(table.rows) - LAST_ROWS
    for column in table.columns:
        if not (column.given & ~column.readable["."] & ~column.readable[","]).any():
            continue
        found = column.matching(TOTALS)
        # "Average" is also a grade, which would then be found further up too.
        averages = column.matching(AVERAGES)
        if column is not response and not last.all() and not averages[~last].any():
            found = found | averages
        # A class or a category that happens to be called "total" has many rows.
        if 0 < found.sum() <= LAST_ROWS:
            raise ValueError(
                f"{table.at(int(np.argmax(found)), column)}, so the row seems to sum up others. "
                f"Pass {table.skip_flag(np.flatnonzero(found))}, or reword the cell if it does not."
            )


def _refuse_sums(table: Table, values: np.ndarray) -> None:
    """Refuse a row near the bottom in which most numbers are the sums of those above."""
    for index in range(max(len(values) - LAST_ROWS, 5), len(values)):
        above, row = values[:index], values[index]
        sums = np.nansum(above, axis=0)
        # A sum proves something only if no single row could be mistaken for it.
        telling = ~np.isnan(row) & (np.abs(sums) > 2 * np.fmax.reduce(np.abs(above), axis=0))
        equal = telling & np.isclose(row, sums, rtol=1e-3, atol=0)
        if equal.sum() > telling.sum() / 2:
            raise ValueError(
                f"{table.source.path}, row {table.rows[index]} holds the totals of the rows above "
                f"it. Pass {table.skip_flag([index])}."
            )
