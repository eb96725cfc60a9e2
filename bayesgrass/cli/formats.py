"""A file's cells as text, through the reader of its format."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..words import flag, key, quoted, some

MOST_BYTES = 500_000_000
MOST_CELLS = 50_000_000
# The separator and the header are looked for in this many rows.
TOP_ROWS = 100
BATCH_CELLS = 2**20
# In order of preference: the fields of a file with semicolons often hold commas too.
SEPARATORS = "\t;|,"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d\s.,]*([eE][-+]?\d+)?")
UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".npy", ".npz", ".nc", ".gz", ".zip"}


@dataclass(frozen=True)
class Source:
    """A file, and what the user said about reading it. ``prefix`` begins its own flags."""

    path: Path
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip_rows: Sequence[range] = ()
    missing: Sequence[str] | None = None
    prefix: str = ""

    def flag(self, name: str, value: object) -> str:
        """One of the options that the data and the target each have for themselves."""
        return flag(self.prefix + name, value)

    def skips(self, row: int) -> bool:
        """Whether the user asked to pass over this row."""
        return any(row in span for span in self.skip_rows)


class Grid(NamedTuple):
    """Cells by column, stripped of spaces, and "" where empty."""

    cells: list[pa.Array]
    # Each row's number in the file, as an editor or a spreadsheet shows it.
    rows: np.ndarray
    # By row and column, the cells that the file stores as numbers.
    stored: np.ndarray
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
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(source)
    if source.sheet is not None:
        raise ValueError(
            f"{path} is not an xlsx workbook, so --{source.prefix}sheet does not apply."
        )
    return _read_parquet(source) if suffix in (".parquet", ".pq") else _read_text(source)


def _check_size(source: Source, size: int = 0, cells: int = 0) -> None:
    if size > MOST_BYTES or cells > MOST_CELLS:
        limit = f"{MOST_CELLS:,} cells" if cells else f"{MOST_BYTES // 10**6} MB"
        raise ValueError(
            f"{source.path} holds more than the command line's limit of {limit}. Use a part of "
            "it, or the estimators in Python, which take Dask arrays."
        )


def _read_text(source: Source) -> Grid:
    try:
        with source.path.open(encoding=source.encoding or "utf-8-sig") as file:
            lines = ("" if source.skips(row) else line for row, line in enumerate(file, 1))
            top = list(islice(lines, TOP_ROWS))
            sep = _separator(top) if source.sep is None else _named_separator(source.sep)
            return _gather(source, _records(source, chain(top, lines), sep))._replace(sep=sep)
    except UnicodeError:
        raise ValueError(
            f"{source.path} is not {source.encoding or 'UTF-8'} text. Name its encoding, "
            f"such as {source.flag('encoding', 'cp1252')} (Excel's CSV in western languages) or "
            f"{source.flag('encoding', 'utf-16')} (Excel's Unicode text)."
        ) from None
    except LookupError:
        raise ValueError(f"{quoted(source.encoding)} is not a known text encoding.") from None


def _named_separator(name: str) -> str:
    sep = SEPARATOR_NAMES.get(name.lower(), name)
    if len(sep) != 1 or sep in '"\r\n':
        raise ValueError(f"--sep must be one character, 'tab' or 'space'; got {quoted(name)}.")
    return sep


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into one number of fields."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")

    def agreeing(sep: str) -> int:
        return max(Counter(line.count(sep) for line in unquoted if sep in line).values(), default=0)

    best = max(SEPARATORS, key=agreeing)
    return best if agreeing(best) else ","


def _records(source: Source, lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    # Strict reading catches an open quote, but would also refuse spaces after a closing one.
    padding = re.compile(rf'" +(?={re.escape(sep)}|$)')
    lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    row = 1
    try:
        for record in reader:
            yield row, record
            row = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source.path}, row {row}: a quotation mark is unmatched, or a field is too long "
            f"({error}). Mend the row, or pass {source.flag('skip-rows', row)}."
        ) from None


def _gather(source: Source, records: Iterable[tuple[int, list[str]]]) -> Grid:
    """Pack rows of any lengths into columns, without keeping a Python object for each cell."""
    rows, lengths, batches, batch = [], [], [], []
    width = 0
    for row, record in records:
        if not any(record):
            continue
        rows.append(row)
        lengths.append(len(record))
        batch += record
        width = max(width, len(record))
        if len(batch) >= BATCH_CELLS:
            _check_size(source, cells=len(rows) * width)
            batches.append(pa.array(batch, pa.string()))
            batch = []
    _check_size(source, cells=len(rows) * width)
    flat = _stripped(pa.concat_arrays([*batches, pa.array([*batch, ""], pa.string())]))
    fields = np.array(lengths, dtype=int)
    starts = np.cumsum(fields) - fields
    cells = [flat.take(np.where(k < fields, starts + k, len(flat) - 1)) for k in range(width)]
    return Grid(cells, np.array(rows, dtype=int), np.zeros((len(rows), width), bool), None, fields)


def _stripped(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff")


def _read_workbook(source: Source) -> Grid:
    import openpyxl

    # openpyxl warns of the styles and extensions that it passes over.
    with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            _check_size(source, size)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a wrong extent
            return _sheet_grid(source, _choose_sheet(source, book.worksheets))
        except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
            raise ValueError(
                f"{source.path} is damaged, has a password, or is not an xlsx workbook ({error})."
            ) from None


def _choose_sheet(source: Source, sheets: list[Any]) -> Any:
    if source.sheet is not None:
        for sheet in sheets:
            if key(sheet.title) == key(source.sheet):
                return sheet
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
    return any(
        sum(bool(NUMBER_LIKE.fullmatch(str(cell))) for cell in row) > 1
        for row in islice(sheet.values, TOP_ROWS)
    )


def _sheet_grid(source: Source, sheet: Any) -> Grid:
    numeric = {}

    def records() -> Iterator[tuple[int, list[str]]]:
        for row, values in enumerate(sheet.values, 1):
            # Formatting alone can stretch a row to the sheet's last column.
            end = max((k + 1 for k, value in enumerate(values) if value is not None), default=0)
            if end and not source.skips(row):
                numeric[row] = np.array([type(value) in (int, float) for value in values[:end]])
                yield row, ["" if value is None else str(value) for value in values[:end]]

    grid = _gather(source, records())
    for stored, row in zip(grid.stored, grid.rows, strict=True):
        stored[: len(numeric[row])] = numeric[row]
    return grid._replace(fields=None)


def _read_parquet(source: Source) -> Grid:
    import pyarrow.parquet as pq

    try:
        with source.path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            _check_size(source, cells=file.metadata.num_rows * file.metadata.num_columns)
            table = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"{source.path} is damaged, or is not a Parquet file ({error})") from None
    rows = np.array([row for row in range(1, len(table) + 1) if not source.skips(row)], dtype=int)
    columns = [column.combine_chunks().take(rows - 1) for column in table.columns]
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    numeric = [any(is_kind(column.type) for is_kind in kinds) for column in columns]
    stored = np.broadcast_to(np.array(numeric, bool), (len(rows), len(columns)))
    return Grid([_as_text(column) for column in columns], rows, stored, names=table.column_names)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pa.array(column.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is empty
    if pa.types.is_duration(column.type) or pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    if pa.types.is_binary(column.type):
        column = pa.array([None if cell is None else repr(cell) for cell in column.to_pylist()])
    return _stripped(column.cast(pa.string()).fill_null(""))
