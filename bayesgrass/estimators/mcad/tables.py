"""From the user's tables to the numbers that a design holds: encoded, checked and with no NaN."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import Domain, checks
from ...data.columns import Encoding
from ...data.responses import read_response
from ...data.rows import as_matrix, as_pandas, check_finite, column_names, is_dask
from ...modelling.choices import Choice, step
from ...modelling.columns import TableMap, all_rows
from ...modelling.gaps import Gaps
from ...words import counted, some
from ..inputs import ORDER_IN_DOUBT, SUFFIXES, domain_index


class Table(NamedTuple):
    """A training table: ``rows`` for a `Domain`, and which of its cells were missing, if any."""

    rows: Any
    missing: np.ndarray | None
    map: TableMap | None
    warnings: list[str]

    def completed(self, domain: Domain) -> TableMap:
        """The map. That of a Dask collection comes from the rows that its domain kept."""
        return self.map or _learnt(Encoding.numeric(domain.p, domain.columns), all_rows(domain))

    def labelled_gaps(self, y: Any) -> np.ndarray | None:
        """`RowData.missing`."""
        return None if self.missing is None or y is None else self.missing[read_response(y)[1]]


def read_tables(X: Any, X_target: Any, one_frame: bool) -> list[Table]:
    """The source and any target. If they have the same columns, they get one encoding.

    With ``one_frame``, columns that the target lacks are missing there.
    """
    tables = [as_pandas(table) for table in (X, X_target)[: 1 + (X_target is not None)]]
    names = [f"X{suffix}" for suffix in SUFFIXES[: len(tables)]]
    if any(map(is_dask, tables)):
        return [Table(table, None, None, []) for table in tables]
    first = Encoding.learn(tables[0])
    encodings = [first]
    if X_target is not None:
        own = column_names(tables[1], names[1])
        needed = {first.labels[k] for k in first.used}
        if own and first.names and set(own) <= set(first.names):
            alike = one_frame or needed <= set(own)
        else:
            alike = own is None is first.names and bool(first.blocks)
            alike = alike and np.shape(tables[1])[1:] == (first.width,)
        if alike:
            encodings = [Encoding.learn(*tables)] * 2
        else:
            encodings.append(Encoding.learn(tables[1], name=names[1]))
    found: list[Table] = []
    for table, encoding, name in zip(tables, encodings, names, strict=True):
        source = found[0].map if found and encoding is encodings[0] else None
        found.append(_read(table, encoding, name, source))
    return found


def is_reordered(X: Any, X_target: Any) -> bool:
    """Whether the target has the source's columns in another order."""
    ours, theirs = column_names(X) or [], column_names(X_target, "X_target") or []
    return ours != theirs and set(ours) == set(theirs)


def _read(table: Any, encoding: Encoding, name: str, source: TableMap | None) -> Table:
    columns = None if encoding.names is None else list(encoding.columns)
    if isinstance(table, pd.DataFrame):
        matrix = encoding.encode(table, name=name, optional=encoding.labels)
    else:  # A large array is not to be copied.
        matrix = as_matrix(table, name)
        check_finite(matrix, name, allow_nan=True)
    if len(matrix) == 0:
        raise ValueError(f"{name} has no rows.")
    empty = np.flatnonzero(np.isnan(np.fmax.reduce(matrix))).tolist()
    if empty and source is None:
        raise ValueError(f"Column {some(empty)} of {name} is NaN in every row. Leave it out.")
    # The target can say nothing of a column that it lacks.
    own = _learnt(encoding, matrix, source.gaps if empty and source else None)
    own = replace(own, lacking=tuple({encoding.labels[encoding.owners[k]]: 0 for k in empty}))
    rows, missing = _filled(own, matrix)
    if isinstance(table, pd.DataFrame):
        rows = pd.DataFrame(rows, table.index, columns, copy=False)
    return Table(rows, missing, own, checks.check_training(matrix, columns, name))


def _learnt(encoding: Encoding, matrix: np.ndarray, gaps: Gaps | None = None) -> TableMap:
    gaps = gaps or Gaps.learn(matrix, list(encoding.blocks.values()))
    return TableMap(encoding, checks.Extent.learn(matrix), gaps)


def _filled(table: TableMap, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if not np.isnan(matrix.min()):
        return matrix, None
    assert table.gaps is not None
    return table.gaps.filled(matrix), np.isnan(matrix)


def table_records(tables: list[Table]) -> list[Choice]:
    """What was left out of the tables, and what was missing in them."""
    notes = dict.fromkeys(note for one in tables if one.map for note in one.map.encoding.notes)
    found = [step("columns", "some left out", note) for note in notes]
    for table, suffix in zip(tables, SUFFIXES, strict=False):
        if table.missing is not None and table.map is not None:
            encoding, rows = table.map.encoding, int(table.missing.any(axis=1).sum())
            owners = np.unique(np.compress(table.missing.any(axis=0), encoding.owners))
            note = (
                f"X{suffix} has missing cells in {counted(rows, 'row')}, under "
                f"{some(encoding.labels[k] for k in owners)}. Each is taken to be normal given the "
                "rest of its row, and to be missing for reasons that the rest of the row shows."
            )
            found.append(Choice("missing cells", "normal, given the rest of the row", note=note))
    return found


def new_table(
    estimator: Any, maps: list[TableMap], X: Any, domain: str | None
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Rows to predict with their gaps filled, which cells those were, and their domain's position.

    ``maps`` has one for each domain.
    """
    which = domain_index(estimator, domain)
    table, X = maps[which], X.compute() if is_dask(X) else X
    encoding = table.encoding
    if which and estimator._target_reordered and column_names(X) is None:
        raise ValueError(ORDER_IN_DOUBT)
    try:
        matrix = encoding.encode(X, owner=type(estimator).__name__, optional=table.lacking)
    except ValueError as error:
        hint = " It means the target: pass domain='source' for source rows."
        raise ValueError(f"{error}{hint * (which and 'feature' in str(error))}") from None
    columns = None if encoding.names is None else list(encoding.columns)
    if table.extent is None:  # A fit of format 1 knows no more than its columns' names.
        check_finite(matrix, "X", columns)
        return matrix, None, which
    if which and domain is None and maps[0].extent:
        checks.warn(checks.mistaken_domain(matrix, maps[0].extent, table.extent), stacklevel=4)
    checks.warn(table.extent.far_rows(matrix, columns), stacklevel=4)
    return *_filled(table, matrix), which
