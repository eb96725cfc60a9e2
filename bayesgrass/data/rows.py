"""Feature matrices: their checks, a view of them that is read in blocks, and their hash."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

BLOCK_CELLS = 2**20


def is_dask(data: Any) -> bool:
    """Whether ``data`` is a Dask collection, found without importing Dask."""
    return type(data).__module__.partition(".")[0] == "dask"


def as_pandas(X: Any) -> Any:
    """A polars or pyarrow table as a pandas one. Anything else is returned as it is."""
    if isinstance(X, pd.DataFrame) or not _is_table(X):
        return X
    return nw.from_native(X, eager_only=True).to_pandas()


def _is_table(X: Any) -> bool:
    return nw.dependencies.is_polars_dataframe(X) or nw.dependencies.is_pyarrow_table(X)


def column_names(X: Any, name: str = "X") -> list[str] | None:
    """The names of a table's columns, if they are all text."""
    # A pyarrow table's ``columns`` are its data.
    arrow = nw.dependencies.is_pyarrow_table(X)
    names = list(X.column_names if arrow else getattr(X, "columns", []))
    if not names or not all(isinstance(column, str) for column in names):
        return None
    if len(set(names)) < len(names):
        repeated = sorted({column for column in names if names.count(column) > 1})
        raise ValueError(f"{name} has repeated column names: {repeated}.")
    return [str(column) for column in names]


def as_matrix(X: Any, name: str = "X") -> np.ndarray:
    """``X`` as a two-dimensional array of real numbers, copied only where it has to be."""
    if hasattr(X, "toarray"):
        raise TypeError(f"{name} is sparse, and dense data is required: pass {name}.toarray().")
    if isinstance(X := as_pandas(X), pd.DataFrame):
        others = [k for k, dtype in enumerate(X.dtypes) if dtype.kind not in "biuf"]
        wrong = [X.columns[k] for k in others if not holds_numbers(X.iloc[:, k])]
        if wrong:
            raise ValueError(f"Columns {wrong} of {name} are not numeric: encode or drop them.")
        plain = set(X.dtypes) in ({np.dtype("float64")}, {np.dtype("float32")})
        X = X.to_numpy() if plain else X.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    values = np.asarray(X)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if values.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold numbers, not values of type {values.dtype}.")
    if values.ndim != 2:
        raise ValueError(
            f"{name} must be a 2D array, a row an observation; got shape {values.shape}. "
            "Reshape your data, or turn frames into rows with TangentCoordinates."
        )
    if values.shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={values.shape}) while a minimum of 1 is required."
        )
    return values.astype(float) if values.dtype.kind == "O" else values


def holds_numbers(column: pd.Series) -> bool:
    """Whether each cell is a number, a truth value or missing."""
    numbers = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
    return pd.api.types.infer_dtype(column) in numbers or bool(column.isna().all())


def check_finite(
    values: np.ndarray, name: str = "X", columns: list[str] | None = None, allow_nan: bool = False
) -> None:
    """Refuse NaN, infinity and values whose squares overflow, naming the first."""
    for part in block_slices(*values.shape):
        block = values[part].astype(float, copy=False)
        if block.size == 0 or (block.min() > -1e150 and block.max() < 1e150):
            continue
        wrong = np.abs(block) >= 1e150 if allow_nan else ~(np.abs(block) < 1e150)
        if not wrong.any():
            continue
        row, column = np.argwhere(wrong)[0]
        value = block[row, column]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a value over 1e150"
        label = repr(columns[column]) if columns else column
        raise ValueError(
            f"{name} contains {what} (first in row {part.start + row}, column {label}). "
            "Features must be finite: impute or drop such values."
        )


def block_slices(n: int, p: int) -> Iterator[slice]:
    """Slices that cover n rows of p columns in pieces of bounded size. There is at least one."""
    step = max(BLOCK_CELLS // p, 256)
    return (slice(start, start + step) for start in range(0, max(n, 1), step))


@dataclass(frozen=True)
class Rows:
    """Some rows of a matrix, and the affine maps to apply to them when they are read."""

    values: np.ndarray
    index: np.ndarray | None = None
    maps: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    def __len__(self) -> int:
        return len(self.values if self.index is None else self.index)

    def take(self, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The chosen rows, as read-only floats."""
        rows = self.values[which if self.index is None else self.index[which]]
        rows = rows.astype(float, copy=False)
        for centre, matrix in self.maps:
            rows = apply(rows - centre, matrix)
        return read_only(rows)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """All the rows, a block at a time, each with its position."""
        return ((part, self.take(part)) for part in block_slices(len(self), self.values.shape[1]))

    def mapped(self, centre: np.ndarray, matrix: np.ndarray) -> "Rows":
        """The rows ``(x - centre) @ matrix``."""
        return replace(self, maps=(*self.maps, (centre, matrix)))


def apply(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``rows @ matrix``, where a vector stands for a diagonal matrix."""
    return rows * matrix if matrix.ndim == 1 else rows @ matrix


def read_only(values: np.ndarray) -> np.ndarray:
    """A view that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view


def hash_rows(rows: np.ndarray, y: np.ndarray) -> int:
    """The sum of a hash of each row and its response, so that order and blocks do not matter."""
    # Adding zero turns −0.0 into 0.0, and makes the copy that is hashed in place.
    cells = (rows + 0.0).view(np.uint64)
    cells ^= cells >> np.uint64(29)
    cells *= pd.util.hash_array(np.arange(1, rows.shape[1] + 1)) | np.uint64(1)
    cells ^= cells >> np.uint64(32)
    responses = y.astype(object) if y.dtype.kind == "U" else y.astype(float) + 0.0
    keys = pd.util.hash_array(cells.sum(axis=1)) + np.uint64(3) * pd.util.hash_array(responses)
    return int(pd.util.hash_array(keys).sum())
