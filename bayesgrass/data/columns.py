"""A user's table as a matrix: numbers as they are, and a category as one indicator a level."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BayesgrassWarning
from ..words import DATE, names_a_serial, names_an_id, quoted, some, tidy
from .rows import as_matrix, as_pandas, check_finite, column_names, holds_numbers

# Text with more different values than this is a category only if its type says so.
MOST_LEVELS = 100
ADVICE = {
    "an ID": " To use one after all, give it a float or a categorical type.",
    "dates": " To use a date, turn it into a number of days or years.",
    "free text": " Its values are too many, or too seldom repeated, for a category.",
}


class Reading(NamedTuple):
    """What one column is taken for."""

    kind: str
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()


@dataclass(frozen=True)
class Encoding:
    """How the columns of a training table become those of a matrix. Nothing is centred or scaled.

    Each field has an entry for each of the user's columns. ``Encoding(**fields)`` takes back what
    `dataclasses.asdict` and JSON make of one.

    Attributes
    ----------
    names : tuple of str, or None
        None if the columns had no names, and are known by their positions.
    kinds : tuple of str
        "number", "category", or else why the column is left out.
    levels, shares : tuples of tuples
        A category's levels, sorted, and the share of the training rows that each has.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [30, None, 50, 40], "sex": ["m", "f", None, "f"]})
    >>> encoding = Encoding.learn(table)
    >>> encoding.columns, encoding.owners
    (('age', 'sex=f', 'sex=m'), (0, 1, 1))
    >>> encoding.encode(table[["sex", "age"]])[:3].tolist()
    [[30.0, 0.0, 1.0], [nan, 1.0, 0.0], [50.0, nan, nan]]
    """

    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    shares: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _tuples(getattr(self, field.name)))

    @classmethod
    def numeric(cls, width: int, names: Any = None) -> "Encoding":
        """The encoding of columns that are all numbers."""
        names = None if names is None else tuple(map(str, names))
        return cls(names, ("number",) * width, ((),) * width, ((),) * width)

    @classmethod
    def learn(cls, table: Any, *others: Any, name: str = "X") -> "Encoding":
        """The encoding of ``table``'s columns. Those that ``others`` share add their levels."""
        table, names = as_pandas(table), column_names(table, name)
        if not isinstance(table, pd.DataFrame) or 0 in table.shape:
            return cls.numeric(as_matrix(table, name).shape[1], names)
        frames = [
            frame
            for frame in map(as_pandas, others)
            if isinstance(frame, pd.DataFrame) and frame.columns.is_unique
        ]
        # Most wide tables are all floats, and need no look at each column.
        plain = np.array([dtype.kind in "fb" for dtype in table.dtypes])
        plain[plain] = table.loc[:, plain].notna().any().to_numpy()
        readings = [Reading("number")] * len(plain)
        for k in np.flatnonzero(~plain):
            label = table.columns[k]
            parts = [table.iloc[:, k], *(frame[label] for frame in frames if label in frame)]
            readings[k] = _read(parts, name)
        kinds, levels, shares = zip(*readings, strict=True)
        encoding = cls(None if names is None else tuple(names), kinds, levels, shares)
        if not encoding.owners:
            raise ValueError(f"{name} has no column to use. {' '.join(encoding.notes)}")
        return encoding

    @property
    def width(self) -> int:
        """The number of the user's columns, with those left out."""
        return len(self.kinds)

    @property
    def labels(self) -> tuple[str, ...]:
        """The user's columns by name, or as x0, x1, ... if they had none."""
        return self.names or tuple(f"x{k}" for k in range(self.width))

    @property
    def used(self) -> tuple[int, ...]:
        """The positions of the user's columns that are not left out."""
        return tuple(k for k, kind in enumerate(self.kinds) if kind in ("number", "category"))

    @property
    def owners(self) -> tuple[int, ...]:
        """For each column of the matrix, the position of the user's column that it belongs to."""
        return tuple(k for k in self.used for _ in self.levels[k] or [None])

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the matrix's columns. A level's is "column=level"."""
        labels = self.labels
        return tuple(
            labels[k] if level is None else f"{labels[k]}={level}"
            for k in self.used
            for level in self.levels[k] or [None]
        )

    @property
    def blocks(self) -> dict[str, slice]:
        """For each category by name, the matrix's columns that hold its levels."""
        owners, labels = self.owners, self.labels
        starts = {k: owners.index(k) for k in self.used if self.levels[k]}
        return {labels[k]: slice(at, at + len(self.levels[k])) for k, at in starts.items()}

    @property
    def notes(self) -> list[str]:
        """A sentence for each reason why columns are left out."""
        reasons: dict[str, list[str]] = {}
        for label, kind in zip(self.labels, self.kinds, strict=True):
            if kind not in ("number", "category"):
                reasons.setdefault(kind, []).append(label)
        return [
            f"Left out {some(labels)} ({reason}).{ADVICE.get(reason, '')}"
            for reason, labels in reasons.items()
        ]

    def encode(
        self, table: Any, *, name: str = "X", owner: str = "the fit", optional: Collection[str] = ()
    ) -> np.ndarray:
        """The table as floats, with NaN for missing cells. Named columns may come in any order.

        A level that was not seen in training gets the shares of those that were, with a warning.
        An ``optional`` column that the table lacks is missing in every row. An array of
        floats is returned as it is, not copied. ``name`` and ``owner`` are for messages.
        """
        table, given = as_pandas(table), column_names(table, name)
        if given is not None and self.names is not None:
            self._check_names(given, optional)
            table = table.reindex(columns=list(self.names)) if self.names != tuple(given) else table
        elif set(self.kinds) == {"number"} or np.ndim(table) != 2:
            table = table if isinstance(table, pd.DataFrame) else as_matrix(table, name)
        elif not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(np.asarray(table, dtype=object))
        if table.shape[1] != self.width:
            raise ValueError(
                f"{name} has {table.shape[1]} features, but {owner} is expecting {self.width} "
                "features as input."
            )
        if len(table) == 0:
            raise ValueError(f"{name} has no rows.")
        if given is None and self.names is not None:
            warnings.warn(
                f"{name} does not have valid feature names, but {owner} was fitted with feature "
                "names.",
                BayesgrassWarning,
                stacklevel=3,
            )
        if set(self.kinds) == {"number"}:
            matrix = as_matrix(table, name).astype(float, copy=False)
        else:
            matrix = self._mixed(table, name)
        check_finite(matrix, name, self.names and list(self.columns), allow_nan=True)  # type: ignore[arg-type]
        return matrix

    def _check_names(self, given: list[str], optional: Collection[str]) -> None:
        labels = self.labels
        missing = sorted({labels[k] for k in self.used} - {*given, *optional})
        unexpected = sorted(set(given) - set(labels))
        if missing or unexpected:
            raise ValueError(
                "The feature names should match those that were passed during fit. "
                f"Missing: {missing[:8]}. Unexpected: {unexpected[:8]}."
            )

    def _mixed(self, table: pd.DataFrame, name: str) -> np.ndarray:
        owners, labels = np.array(self.owners), self.labels
        matrix = np.empty((len(table), len(owners)))
        if numbers := [k for k in self.used if not self.levels[k]]:
            matrix[:, np.isin(owners, numbers)] = as_matrix(table.iloc[:, numbers], name)
        for k in (k for k in self.used if self.levels[k]):
            codes, values = _factorised(table.iloc[:, k])
            known = {level: position for position, level in enumerate(self.levels[k])}
            size = len(known)
            # The last row is for the code −1 of a missing cell.
            rows = np.vstack([np.eye(size), self.shares[k], np.full(size, np.nan)])
            positions = [known.get(value, size) if value else -1 for value in values]
            matrix[:, owners == k] = rows[np.array([*positions, -1])[codes]]
            if unseen := sorted({value for value in values if value and value not in known}):
                warnings.warn(
                    f"{quoted(labels[k])} has levels that the fit never saw: {some(unseen)}. "
                    f"They are taken for the average of {some(self.levels[k])}.",
                    BayesgrassWarning,
                    stacklevel=4,
                )
        return matrix


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


def _factorised(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's code, −1 if it is missing, and each code's text, which is empty for a blank."""
    codes, values = pd.factorize(column)
    # Whole numbers turn into floats beside a gap, and are still the same levels.
    whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()]
    return codes, [tidy(str(value)) for value in whole]


def _read(parts: list[pd.Series], name: str) -> Reading:
    """What a column is taken for, from its cells in each training table."""
    label = parts[0].name
    parts = [part for part in parts if part.notna().any()]
    if not parts:
        return Reading("empty")
    declared = isinstance(parts[0].dtype, pd.CategoricalDtype)
    if not declared and holds_numbers(parts[0]):
        whole = pd.api.types.infer_dtype(parts[0]) == "integer"
        serial = names_a_serial(str(label)) and parts[0].is_unique
        return Reading("an ID" if whole and (names_an_id(str(label)) or serial) else "number")
    found = "string" if declared else pd.api.types.infer_dtype(parts[0])
    if found.startswith(("date", "time", "period")) or parts[0].dtype.kind in "mM":
        return Reading("dates")
    plain = str | int | float | np.number | np.bool_
    if found != "string" and not all(isinstance(cell, plain) for cell in parts[0].dropna()):
        raise TypeError(
            f"Column {label!r} of {name} holds neither numbers nor text: encode it or drop it."
        )
    counts: Counter[str] = Counter()
    for codes, values in map(_factorised, parts):
        for value, count in zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True):
            counts[value] += count
    del counts[""]
    if not declared:
        _refuse_numbers_as_text(counts, label, name)
    if reason := reason_against_category(counts, str(label), declared=declared):
        return Reading(reason)
    levels = tuple(sorted(counts))
    return Reading("category", levels, tuple(counts[level] / counts.total() for level in levels))


def reason_against_category(counts: Counter[str], name: str, *, declared: bool) -> str | None:
    """Why text with these counts of its values is no category, if it is none."""
    distinct, total = len(counts), counts.total()
    if distinct < 2:
        return "constant" if distinct else "empty"
    if not declared and sum(bool(re.match(DATE, value)) for value in counts) > distinct / 2:
        return "dates"
    if not declared and names_an_id(name):
        return "an ID"
    seldom_repeated = distinct == total > 2 or distinct > max(total / 2, 10)
    if seldom_repeated or (distinct > MOST_LEVELS and not declared):
        return "free text" if any(" " in value for value in counts) or distinct < total else "an ID"
    return None


def _refuse_numbers_as_text(counts: Counter[str], label: Any, name: str) -> None:
    """One "?" among measurements makes a reader return them all as text."""
    values = pd.Series(list(counts), dtype=object)
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce").astype(float)
    readable = numbers.dropna()
    measured = len(readable) > 20 or (len(readable) > 5 and (readable % 1 != 0).any())
    if measured and len(readable) > len(values) / 2 and not names_an_id(str(label)):
        others = values[numbers.isna()].tolist()
        raise ValueError(
            f"Column {label!r} of {name} holds numbers as text, such as "
            f"{quoted(values[readable.index[0]])}{f', beside {some(others)}' if others else ''}. "
            "Convert it to numbers, with NaN for a missing cell, or to a categorical type."
        )
