"""Responses: which are missing, whether they are classes, and where to slice them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BayesgrassWarning

KINDS = ("auto", "classes", "continuous")
# Whole numbers with more distinct values than this are taken for a measurement.
MOST_GUESSED_CLASSES = 20
MOST_GROUPS = 1000


def read_response(y: Any, name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """Split ``y`` into the responses that are given and a mask of the rows that have one."""
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data)
    # As objects, a NaN among text stays NaN, and integers beside a gap stay integers.
    plain = isinstance(getattr(y, "dtype", None), np.dtype)
    boxed = not plain and isinstance(y, list | tuple | pd.Series | pd.DataFrame | pd.Categorical)
    if boxed and hasattr(y, "astype"):
        y = y.astype(object)
    values = np.asarray(y, dtype=object if boxed else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one response a row; got {values.shape}.")
    labelled = ~pd.isna(values)
    if values.dtype.kind in "OT":
        labelled &= np.array([not (isinstance(v, str) and not v.strip()) for v in values], bool)
    elif values.dtype.kind == "U":
        labelled &= np.strings.strip(values) != ""
    given = values[labelled]
    if given.dtype.kind in "OT":
        given = _unboxed(given.astype(object), name)
    if given.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers or labels.")
    if given.dtype.kind not in "biufU":
        raise ValueError(f"{name} must hold numbers, text or booleans, not {given.dtype}.")
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError(f"{name} contains infinity. Mark an unlabelled row with NaN.")
    return given, labelled


def _unboxed(values: np.ndarray, name: str) -> np.ndarray:
    found = pd.api.types.infer_dtype(values)
    dtypes = {"string": str, "boolean": bool, "integer": np.int64}
    dtypes |= dict.fromkeys(["floating", "mixed-integer-float", "decimal", "empty"], float)
    if found not in dtypes:
        types = sorted({type(value).__name__ for value in values})
        raise ValueError(f"{name} must be all numbers, all text or all booleans; it has {types}.")
    return values.astype(dtypes[found])


def is_categorical(y: Any) -> bool:
    """Whether the type of ``y`` says that it holds classes."""
    dtypes = y.dtypes if isinstance(y, pd.DataFrame) else [getattr(y, "dtype", None)]
    return any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes)


def guess_kind(y: np.ndarray) -> str:
    """Classes for text, booleans and a few whole numbers; otherwise continuous."""
    if y.dtype.kind in "bU":
        return "classes"
    if (y != np.round(y)).any():
        return "continuous"
    levels = np.unique(y)
    if len(levels) <= MOST_GUESSED_CLASSES:
        return "classes"
    if float(levels[-1]) - float(levels[0]) + 1 == len(levels) <= len(y) / 2:
        warnings.warn(
            f"The response takes every whole number from {levels[0]:g} to {levels[-1]:g}, and is "
            "read as continuous. Pass kind='classes' if these are labels, or kind='continuous'.",
            BayesgrassWarning,
            stacklevel=4,
        )
    return "continuous"


def as_continuous(y: np.ndarray, name: str = "y") -> np.ndarray:
    """The responses as floats."""
    if y.dtype.kind == "U" and len(y):
        raise ValueError(f"{name} holds text such as {str(y[0])!r}, so it cannot be continuous.")
    return y.astype(float, copy=False)


def find_cuts(y: np.ndarray, slices: Any) -> np.ndarray:
    """The cuts that ``slices`` gives or asks for.

    A count gives slices of sizes as equal as ties allow, and never more than the distinct values.
    The default is √n / 2, from 2 to 10.
    """
    if slices is None:
        slices = int(np.clip(round(np.sqrt(len(y)) / 2), 2, 10))
    if np.ndim(slices) > 0:
        cuts = np.array(slices, dtype=float)
        if cuts.ndim != 1 or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
            raise ValueError(f"The cuts in slices must be finite and increasing; got {slices}.")
        return cuts
    if not isinstance(slices, int | np.integer) or slices < 2:
        raise ValueError(f"slices must be a count of at least 2 or a list of cuts; got {slices!r}.")
    levels, counts = np.unique(y, return_counts=True)
    gaps = np.arange(max(len(levels) - 1, 0))
    if len(levels) > slices:
        wanted = len(y) * np.arange(1, slices) / slices
        gaps = np.unique(np.rint(np.interp(wanted, np.cumsum(counts)[:-1], gaps)).astype(int))
    middle = levels[gaps] / 2 + levels[gaps + 1] / 2
    # Between neighbouring floats the midpoint can round up to the higher one.
    return np.where(middle < levels[gaps + 1], middle, levels[gaps])


def encode(y: np.ndarray, cuts: np.ndarray | None) -> tuple[list[Any], np.ndarray]:
    """The sorted labels, or the slice numbers if there are cuts, and each response's index."""
    if cuts is not None:
        check_group_count(len(cuts) + 1)
        return list(range(len(cuts) + 1)), np.searchsorted(cuts, y)
    labels, codes = np.unique(y, return_inverse=True)
    check_group_count(len(labels))
    return labels.tolist(), codes


def check_group_count(count: int) -> None:
    """Refuse more classes or slices than the models can hold."""
    if count > MOST_GROUPS:
        raise ValueError(
            f"The response has {count} classes or slices, and the limit is {MOST_GROUPS}. If it is "
            "a measurement, use a regressor or kind='continuous', with fewer slices."
        )


def join_labels(lists: list[list[Any]]) -> list[Any]:
    """The sorted union of some lists of labels. Equal labels keep the type of the first."""
    labels = list(dict.fromkeys(label for labels in lists for label in labels))
    text = [isinstance(label, str) for label in labels]
    if any(text) and not all(text):
        raise ValueError(
            f"Some labels are text ({labels[text.index(True)]!r}) and some are not "
            f"({labels[text.index(False)]!r}), so the classes cannot be matched."
        )
    return sorted(labels)
