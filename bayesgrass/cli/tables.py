"""The table in a file: its header, its columns by name, and the rows that do not belong."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ..words import counted, key, quoted, some, tidy
from .cells import Column, read_cells
from .formats import NUMBER_LIKE, TOP_ROWS, Source, read_grid

# What pandas calls an index, and a column that had no name.
NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?")


@dataclass
class Table:
    """Named columns of equal length. ``notes`` gathers what the user should know of the reading."""

    source: Source
    columns: list[Column]
    rows: np.ndarray
    sep: str | None
    skipped: dict[int, int]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        found = defaultdict(list)
        for column in self.columns:
            found[key(column.name)].append(column)
        return dict(found)

    @cached_property
    def marks(self) -> Counter[str]:
        """How many columns of numbers need each decimal mark."""
        return Counter(one.mark for one in self.columns if one.mark and one.kind == "numbers")

    @property
    def decimal(self) -> str | None:
        """The mark where a column leaves it open: the user's, the other columns', or the fit's."""
        own = next(iter(self.marks)) if len(self.marks) == 1 else None
        usual = self.source.usual
        return (
            self.source.decimal
            or own
            or (usual["decimal"] if usual.get("sep", 0) == self.sep else None)
        )

    def habits(self) -> dict[str, Any]:
        """How the file was read, as plain data for a later `Source.usual`."""
        said = {name: getattr(self.source, name) for name in ("encoding", "sheet", "missing")}
        return said | {"sep": self.sep, "decimal": self.decimal, "skipped": [*self.skipped.items()]}

    def matches(self, name: str) -> list[Column]:
        """The columns of exactly this name, or else those that differ in case or spacing."""
        close = self._by_key.get(key(name), [])
        return [column for column in close if column.name == tidy(name)] or close

    def column(self, name: str, advice: str = "") -> Column:
        """The one column of this name."""
        found = self.matches(name)
        if not found:
            raise ValueError(f"{self.lacks([name])} {advice}".strip())
        if len(found) > 1:
            raise ValueError(
                f"{self.source.path}: columns {some(column.position for column in found)} are all "
                f"called {quoted(name)}. Rename them, or leave them out with --drop."
            )
        return found[0]

    def lacks(self, names: Sequence[str]) -> str:
        """A sentence or two on columns that are not there."""
        own = [column.name for column in self.columns]
        close = difflib.get_close_matches(key(names[0]), self._by_key, 1, 0.75)
        if len(own) == 1:
            hint = f"It has one column, {some(own)}. If it should have more, name their --sep."
        elif close and len(names) == 1:
            hint = f"Did you mean {quoted(self._by_key[close[0]][0].name)}?"
        elif _mostly_numbers(own):
            hint = f"Its first row holds {some(own, 3)}: it needs a header of column names."
        else:
            hint = f"Its columns are {some(own, 20)}."
        return f"{self.source.path} has no column{'s' * (len(names) > 1)} {some(names)}. {hint}"

    def note(self, sentence: str) -> None:
        """Remember something to tell the user."""
        self.notes.append(f"{self.source.path}: {sentence}")

    def at(self, index: int, column: Column) -> str:
        """The start of a message about a cell."""
        cell = quoted(column.text[index].as_py())
        return f"{self.source.path}, row {self.rows[index]}: {quoted(column.name)} holds {cell}"

    def skip_flag(self, indices: Iterable[int]) -> str:
        """The option that passes over these rows, as well as those that it already names."""
        spans = [f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in self.source.skip_rows]
        spans += [str(self.rows[index]) for index in indices]
        return self.source.flag("skip-rows", ",".join(spans))


def read_table(source: Source, expected: Sequence[str], *, blank_rows: bool = False) -> Table:
    """Read a file. The header is the row that holds some of the ``expected`` names.

    With ``blank_rows``, a row of empty cells among the data is kept.
    """
    grid = read_grid(source)
    filled = np.asarray(pc.not_equal(grid.cells, "")).reshape(grid.stored.shape).T
    used = np.flatnonzero(filled.any(axis=1))
    if len(used) == 0:
        raise ValueError(f"{source.path} is empty.")
    starts = len(grid.rows) * np.arange(len(grid.stored))
    if grid.names is not None:
        header, names, body = -1, grid.names, np.arange(len(grid.rows))
    else:
        top = grid.cells.take((used[:TOP_ROWS, None] + starts).ravel())
        top = top.to_numpy(zero_copy_only=False).reshape(-1, len(starts))
        found = _header(top, expected)
        header, names, body = used[found], top[found].tolist(), used[found + 1 :]
    if len(body) == 0:
        raise ValueError(f"{source.path} has no rows of data below its header.")
    if blank_rows:
        among = np.arange(body[0], body[-1])
        body = np.union1d(body, among if grid.fields is None else among[grid.fields[among] > 1])

    table = Table(source, [], grid.rows[body], grid.sep, grid.skipped)
    if above := np.count_nonzero(used < header):
        row = grid.rows[header]
        table.note(
            f"passed over {counted(int(above), 'row')} above the header, which is row {row}."
        )
    if grid.fields is not None:
        names = names[: grid.fields[header]]
        _check_fields(table, names, grid.fields[body], filled[body])
    text, n = grid.cells.take((starts[:, None] + body).ravel()), len(body)
    arrays = read_cells(text, grid.stored[:, body].ravel(), source.missing)
    for k, (name, held) in enumerate(zip(map(tidy, names), filled[body].any(axis=0), strict=False)):
        named, own = not NO_NAME.fullmatch(name), slice(k * n, (k + 1) * n)
        if named or held:
            parts = (array[own] for array in arrays)
            table.columns.append(Column(name or f"column {k + 1}", k + 1, named, text[own], *parts))
    return table


def _header(top: np.ndarray, expected: Sequence[str]) -> int:
    """The row with the most expected names. Failing any, the first that is about as full as any."""
    counts = (top != "").sum(axis=1)
    wanted = {key(name) for name in expected}
    usual = np.median(counts)
    best, most = int(np.argmax((counts >= usual - 1) & (counts > usual / 2))), 0
    for index in np.flatnonzero(counts > usual / 2):
        # Names may be numbers, such as wavelengths, but then no full row stands above them.
        if index > best and any(map(NUMBER_LIKE.fullmatch, top[index])):
            if counts[index] >= usual:
                break
            continue
        hits = len(wanted & {key(cell) for cell in top[index]})
        if hits > most or (hits == most > 0 and counts[index] > counts[best]):
            best, most = int(index), hits
    return best


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in cells) >= len(cells) / 2


def _check_fields(table: Table, names: list[str], fields: np.ndarray, filled: np.ndarray) -> None:
    """Refuse rows of text whose fields do not line up with the header's."""
    width, path = len(names), table.source.path
    # R's write.table puts no name, not even an empty one, above its row names.
    if width > 1 and (fields == width + 1).all() and filled[:, width].any():
        raise ValueError(
            f"{path}: the header has {width} fields and every row has {width + 1}. If the rows "
            f"begin with row names, put {table.sep!r} at the start of the header. If numbers have "
            "decimal commas, save the file with semicolons between the fields."
        )
    named = max((k + 1 for k, name in enumerate(names) if name), default=0)
    wrong = np.flatnonzero(((fields < named) & filled.any(axis=1)) | filled[:, width:].any(axis=1))
    if len(wrong) == 0:
        return
    if len(wrong) > 10:
        advice = f"{len(wrong):,} rows are like that. Check the separator (--sep) and the quoting."
    else:
        advice = f"If it is not data, pass {table.skip_flag(wrong)}."
    raise ValueError(
        f"{path}, row {table.rows[wrong[0]]} has {counted(fields[wrong[0]], 'field')}, but the "
        f"header has {width}, separated by {table.sep!r}. {advice}"
    )
