"""Columns as numbers or labels, with a message for each cell or row that would be misread."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..words import counted, flag, key, quoted, some, tidy
from .cells import Column
from .tables import Table

TOTALS = r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|合計|合计|итого):?$"
STATISTICS = (
    r"(?i)^(mean|average|avg|median|mittelwert|moyenne|min(imum)?|max(imum)?|count|n|range|sem?|"
    r"var(iance)?|s\.?d|st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?)?|\d\d%)\.?:?$"
)
# Sums and statistics are looked for in this many rows at the bottom.
LAST_ROWS = 10
# In shorter labels the letter case may be the point, as in the genotypes Aa and AA.
SHORTEST_MERGED = 3


def read_features(
    table: Table,
    columns: Mapping[str, Column],
    categories: Mapping[str, Sequence[str]],
    response: Column | None,
    case: str | None = "keep",
) -> pd.DataFrame:
    """The columns under these names: floats, or ``categories`` with any levels known so far."""
    numeric = {name: one for name, one in columns.items() if name not in categories}
    _refuse_wordy_rows(table, list(numeric.values()))
    _refuse_labelled_totals(table, response)
    values = np.empty((len(table.rows), len(numeric)), order="F")
    for k, one in enumerate(numeric.values()):
        advice = f"Mend the cell, or leave the column out of the fit with {flag('drop', one.name)}."
        values[:, k] = read_numbers(table, one, advice)
    _refuse_sums(table, values)
    frame = pd.DataFrame(values, columns=list(numeric))
    for name in categories.keys() & columns.keys():
        cells = read_text(columns[name])
        usual = usual_spellings(table, cells, case, known=categories[name])
        frame[name] = pd.Categorical([usual.get(cell) for cell in cells])
    return frame[list(columns)]


def incomplete_rows(table: Table, frame: pd.DataFrame, skip: bool) -> np.ndarray:
    """Which rows to pass over for their gaps. Either way, the gaps get a note."""
    gaps = frame.isna()
    incomplete = gaps.any(axis=1).to_numpy()
    if rows := table.rows[incomplete].tolist():
        problem = (
            f"{counted(len(rows), 'row')} of {len(frame):,} with no value for "
            f"{some(frame.columns[gaps.any()])} (row{'s' * (len(rows) > 1)} {some(rows)})"
        )
        if skip and incomplete.all():
            raise ValueError(f"{table.source.path} has no complete row: it has {problem}.")
        advice = "The model allows for the gaps; --skip-incomplete passes over such rows."
        table.note(f"passed over {problem}." if skip else f"has {problem}. {advice}")
    return incomplete if skip else gaps.all(axis=1).to_numpy()


def read_roles(
    table: Table, columns: Mapping[str, Column], rows: np.ndarray
) -> dict[str, np.ndarray]:
    """At these rows, each of the estimators' arguments that go with the rows."""
    found = {}
    for argument, column in columns.items():
        if argument in ("sample_domain", "groups"):
            values, wanted = np.array(read_text(column), dtype=object)[rows], "a label"
            bad = pd.isna(values)
        else:
            values = read_numbers(table, column, "Mend the cell.")[rows]
            is_weight = argument == "sample_weight"
            bad = ~(values >= 0 if is_weight else values > 0)
            wanted = "a number from 0 up" if is_weight else "a number above 0"
        if bad.any():
            raise ValueError(f"{table.at(rows[bad.argmax()], column)}, and needs {wanted}.")
        found[argument] = values
    return found


def read_text(column: Column) -> list[str | None]:
    """A column as labels, None for a gap."""
    cells = column.text.to_pylist()
    tidied = {cell: tidy(cell) or None for cell in set(cells)}
    return [
        tidied[cell] if held else None for cell, held in zip(cells, column.labelled, strict=True)
    ]


def usual_spellings(
    table: Table, labels: Iterable[str | None], case: str | None, known: Sequence[str] = ()
) -> dict[str | None, str]:
    """Map each label to the known, or else commonest, one that differs only in how it was typed.

    ``case`` is "keep", "ignore", or what to do with short labels alone: "words" keeps them apart.
    """
    groups = defaultdict(list)
    for label in dict.fromkeys([*known, *(one for one, _ in Counter(labels).most_common() if one)]):
        word = key(label).rstrip(".")
        short = len(word) < SHORTEST_MERGED and word not in ("no", "ok")
        groups[label if case == "keep" or (short and case == "words") else word].append(label)
        if case is None and short and len(groups[word]) > 1:
            raise ValueError(
                f"The labels {some(groups[word])} differ only in how they are typed. Pass "
                "--label-case ignore if they are one class, or --label-case keep if they are not."
            )
    for usual, *others in groups.values():
        if others:
            table.note(
                f"read the label{'s' * (len(others) > 1)} {some(others)} as {quoted(usual)}. To "
                "tell them apart, fit with --label-case keep."
            )
    return {label: group[0] for group in groups.values() for label in group}


def read_numbers(table: Table, column: Column, advice: str) -> np.ndarray:
    """A column as floats, NaN for a gap. ``advice`` ends the message for any other cell."""
    values = column.numbers(_decimal_mark(table, column))
    wrong = np.flatnonzero(column.given & ~np.isfinite(values))
    if len(wrong) == 0:
        return values
    first = int(wrong[0])
    if column.numeric[first] and np.isnan(values[first]):
        problem = "but the column mixes decimal points and decimal commas"
    else:
        problem = "which is not a finite number"
    more = f" ({counted(len(wrong), 'cell')} in all)" if len(wrong) > 1 else ""
    raise ValueError(f"{table.at(first, column)}, {problem}{more}. {advice}")


def _decimal_mark(table: Table, column: Column) -> str:
    """The column's own mark. Where it could be either: the user's, or the other columns'."""
    if column.mark is not None:
        return column.mark
    doubtful = column.numeric & (column.point != column.comma)
    if not doubtful.any() or table.decimal:
        return table.decimal or "."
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
    numbers = np.any([one.numeric for one in numeric], axis=0)
    words = np.array([one.given for one in numeric])
    if not numbers[0]:
        words[:, 0] |= [one.text[0].as_py() == "-" for one in numeric]  # the unit of a pure number
    wordy = np.flatnonzero(~numbers & words.any(axis=0))
    if 0 < len(wordy) <= 20:
        column = numeric[np.argmax(words[:, wordy[0]])]
        raise ValueError(
            f"{table.at(int(wordy[0]), column)}, and the row has no numbers. If it holds units, "
            f"names or a remark, pass {table.skip_flag(wordy)}."
        )


def _refuse_labelled_totals(table: Table, response: Column | None) -> None:
    for column in table.columns:
        if not (column.given & ~column.numeric).any():
            continue
        found, statistics = column.matching(TOTALS), column.matching(STATISTICS)
        # "Average" is also a grade and "Max" a name, but then they are not just the last rows.
        first = len(statistics) - np.count_nonzero(statistics | found)
        words = column.text.filter(statistics).to_pylist()
        if first > len(statistics) / 2 and not statistics[:first].any():
            distinct = len(set(words)) == len(words) > (column is response)
            found = found | (statistics & distinct)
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
