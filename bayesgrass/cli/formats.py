"""A file's cells as text: through pyarrow, or openpyxl for a workbook."""

import re
import warnings
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from ..words import flag, key, quoted, some

MOST_BYTES, MOST_CELLS = 500_000_000, 50_000_000
# The separator and the header are looked for in this many rows.
TOP_ROWS = 100
# In order of preference: the fields of a file with semicolons often hold commas too.
SEPARATORS = "\t;|,"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SPACES = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d\s.,]*([eE][-+]?\d+)?")
UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".npy", ".npz", ".nc", ".gz", ".zip"}


@dataclass(frozen=True)
class Source:
    """A file, and what the user said about reading it. ``prefix`` begins its own flags.

    ``usual`` is how the fit's own file was read. It settles what this file leaves open.
    """

    path: Path
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip_rows: Sequence[range] = ()
    missing: Sequence[str] | None = None
    prefix: str = ""
    usual: Mapping[str, Any] = field(default_factory=dict)

    def flag(self, name: str, value: object) -> str:
        """One of the options that the data and the target each have for themselves."""
        return flag(self.prefix + name, value)

    def skipped(self, rows: Sequence[Any]) -> dict[int, int]:
        """The numbers, from 1, of the rows to pass over, each with a checksum of its contents.

        A row that the fit passed over is so again only if it is the same, as a row of units is.
        """
        usual = dict(self.usual.get("skipped", ()))
        asked = {k for span in self.skip_rows for k in span[: len(rows)]}
        sums = {
            k: zlib.crc32(str(rows[k - 1]).encode()) for k in {*asked, *usual} if k <= len(rows)
        }
        return {k: own for k, own in sums.items() if k in asked or own == usual[k]}


class Grid(NamedTuple):
    """A file's cells, column after column, and "" where empty."""

    cells: pa.Array
    # Each row's number in the file, as an editor or a spreadsheet shows it.
    rows: np.ndarray
    # By column and row, the cells that the file stores as numbers.
    stored: np.ndarray
    skipped: dict[int, int]
    # Text files only: the separator, and how many fields each row has.
    sep: str | None = None
    fields: np.ndarray | None = None
    # Parquet only, where the names are not a row.
    names: list[str] | None = None


def read_grid(source: Source) -> Grid:
    """Read a workbook, a Parquet file, or else delimited text, as the extension says."""
    path, suffix = source.path, source.path.suffix.lower()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a CSV, TSV, xlsx or Parquet file.")
    if suffix in UNREAD:
        raise ValueError(f"{path}: {suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    _check_size(source, path.stat().st_size)
    if suffix in (".xlsx", ".xlsm"):
        grid = _read_workbook(source)
    elif source.sheet is not None:
        raise ValueError(f"{path} is not an xlsx workbook: --{source.prefix}sheet does not apply.")
    else:
        grid = _read_parquet(source) if suffix in (".parquet", ".pq") else _read_text(source)
    return grid._replace(cells=pc.utf8_trim(grid.cells, SPACES))


def _check_size(source: Source, size: int = 0, cells: int = 0) -> None:
    if size > MOST_BYTES or cells > MOST_CELLS:
        limit = f"{MOST_CELLS:,} cells" if cells else f"{MOST_BYTES // 10**6} MB"
        raise ValueError(
            f"{source.path} holds more than the command line's limit of {limit}. Use a part of "
            "it, or the estimators in Python, which take Dask arrays."
        )


def _decoded(source: Source) -> str:
    data, usual = source.path.read_bytes(), source.usual.get("encoding")
    try:
        try:
            return data.decode(source.encoding or (usual if usual and b"\0" in data else "utf-8"))
        except UnicodeError:
            return data.decode(source.encoding or usual or "utf-8")
    except UnicodeError:
        raise ValueError(
            f"{source.path} is not {source.encoding or 'UTF-8'} text. Name its encoding, "
            f"such as {source.flag('encoding', 'cp1252')} (Excel's CSV in western languages) or "
            f"{source.flag('encoding', 'utf-16')} (Excel's Unicode text)."
        ) from None
    except LookupError:
        raise ValueError(f"{quoted(source.encoding)} is not a known text encoding.") from None


def _separator(source: Source, lines: list[str]) -> tuple[str, int]:
    """The separator that cuts the most lines into one number of fields, and that number."""
    named = SEPARATOR_NAMES.get(str(source.sep).lower(), source.sep)
    if named is not None and (len(named) != 1 or named in '"\r\n' or not named.isascii()):
        raise ValueError(f"--sep must be one ASCII character, tab or space; got {quoted(named)}.")
    unquoted = re.sub(r'"[^"]*"', "", "\n".join(lines[:TOP_ROWS])).split("\n")
    found = [
        (sep, count + 1, agreeing)
        for sep in named or SEPARATORS + (source.usual.get("sep") or "")
        for count, agreeing in Counter(line.count(sep) for line in unquoted if sep in line).items()
    ]
    return max(found, key=lambda one: one[2], default=(named or ",", 1))[:2]


def _parsed(text: str, sep: str, width: int) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
    """The columns of the rows that have ``width`` fields, and the other rows."""
    names, data, others = list(map(str, range(width))), text.encode(), []
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=sep,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: others.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns], others


def _read_text(source: Source) -> Grid:
    lines = re.sub(r"\r\n?", "\n", _decoded(source).lstrip("\ufeff")).split("\n")
    for row in (skipped := source.skipped(lines)):
        lines[row - 1] = ""
    sep, width = _separator(source, lines)
    # pyarrow sees a quotation mark only at the very start of a field.
    padding = r"(?m)(?<![^ \n]) +" if sep == " " else rf'(?<![^{re.escape(sep)}\n]) +(?=")'
    text = "\n".join(lines) + "\n"
    text = re.sub(padding, "", text) if sep == " " or ' "' in text else text
    columns, others = _parsed(text, sep, width)

    # Titles and notes have other numbers of fields. Each such number takes one more reading.
    fields = np.full(len(columns[0]) + len(others), width)
    odd: dict[int, str] = defaultdict(str)
    for row in others:
        fields[row.number - 1] = row.actual_columns
        odd[row.actual_columns] += row.text + "\n"
    _check_size(source, cells=len(fields) * fields.max())
    parts, index = [pa.array([""])], np.zeros((fields.max(), len(fields)), np.int32)
    for count in (width, *odd):
        block = pa.concat_arrays(columns if count == width else _parsed(odd[count], sep, count)[0])
        positions = sum(map(len, parts)) + np.arange(len(block), dtype=np.int32)
        index[:count, fields == count] = positions.reshape(count, -1)
        parts.append(block)
    cells = pa.concat_arrays(parts).take(index.ravel())

    breaks = np.asarray(pc.count_substring(cells, "\n")).reshape(index.shape).sum(axis=0)
    rows = 1 + np.arange(len(fields)) + np.cumsum(breaks) - breaks
    # An open quotation mark swallows the rows below it.
    for row, count in zip(rows[breaks > 0], breaks[breaks > 0], strict=True):
        if sum(line.count(sep) >= width - 1 for line in lines[row - 1 : row + count]) > 1:
            raise ValueError(
                f"{source.path}, row {row}: a quotation mark is unmatched. Mend the row, or pass "
                f"{source.flag('skip-rows', row)}."
            )
    fields[[not lines[row - 1].strip(" ") for row in rows]] = 0
    return Grid(cells, rows, np.zeros(index.shape, bool), skipped, sep, fields)


def _read_workbook(source: Source) -> Grid:
    import openpyxl

    # openpyxl warns of the styles and extensions that it passes over.
    with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_size(source, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs record a wrong extent
            records = list(map(_trimmed, _choose_sheet(source, sheets).values))
        except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
            raise ValueError(
                f"{source.path} is damaged, has a password, or is not an xlsx workbook ({error})."
            ) from None
    skipped, width = source.skipped(records), max(map(len, records), default=0)
    rows = [row for row in range(1, len(records) + 1) if row not in skipped]
    _check_size(source, cells=len(rows) * width)
    values = [(*records[row - 1][k : k + 1], None)[0] for k in range(width) for row in rows]
    cells = pa.array(["" if value is None else str(value) for value in values], pa.string())
    stored = np.array([type(value) in (int, float) for value in values], bool)
    return Grid(cells, np.array(rows), stored.reshape(width, len(rows)), skipped)


def _trimmed(values: Sequence[Any]) -> Sequence[Any]:
    """Formatting alone can stretch a row to the sheet's last column."""
    return values[: max((k + 1 for k, value in enumerate(values) if value is not None), default=0)]


def _choose_sheet(source: Source, sheets: list[Any]) -> Any:
    wanted = source.sheet or source.usual.get("sheet")
    for sheet in sheets:
        if wanted and key(sheet.title) == key(wanted):
            return sheet
    if source.sheet is not None:
        names = some(sheet.title for sheet in sheets)
        raise ValueError(f"{source.path} has no sheet {quoted(source.sheet)}. It has {names}.")
    tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _has_table(sheet)]
    if len(tables) > 1:
        raise ValueError(
            f"{source.path} has tables on the sheets {some(sheet.title for sheet in tables)}. "
            f"Choose one, as with {source.flag('sheet', tables[0].title)}."
        )
    return (tables or sheets)[0]


def _has_table(sheet: Any) -> bool:
    """Whether some row has two numbers, which a sheet of notes seldom does."""
    rows = islice(sheet.values, TOP_ROWS)
    return any(sum(bool(NUMBER_LIKE.fullmatch(str(cell))) for cell in row) > 1 for row in rows)


def _read_parquet(source: Source) -> Grid:
    try:
        with source.path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            _check_size(source, cells=file.metadata.num_rows * file.metadata.num_columns)
            table = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"{source.path} is damaged, or is not a Parquet file ({error})") from None
    rows = np.arange(1, len(table) + 1)
    rows = rows[[not any(row in span for span in source.skip_rows) for row in rows.tolist()]]
    columns = [column.combine_chunks().take(rows - 1) for column in table.columns]
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    numeric = np.array([any(is_kind(one.type) for is_kind in kinds) for one in columns], bool)
    cells = pa.chunked_array(map(_as_text, columns), pa.string()).combine_chunks()
    return Grid(cells, rows, numeric[:, None].repeat(len(rows), 1), {}, names=table.column_names)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pa.array(column.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is empty
    if any(f(column.type) for f in (pa.types.is_duration, pa.types.is_nested, pa.types.is_binary)):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    return column.cast(pa.string()).fill_null("")
