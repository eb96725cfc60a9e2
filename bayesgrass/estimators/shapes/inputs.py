"""Reading one matrix a specimen, given as a stack (n, r, s) or as flat rows (n, r·s)."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from ...data.rows import as_pandas
from ...geometry.frames import FRAME_TOLERANCE, check_frames
from ..inputs import in_order


def by_name(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """A table of any library as a pandas one, with its columns in the order of the fit's."""
    names = None if reset else getattr(estimator, "feature_names_in_", None)
    return as_pandas(X) if names is None else in_order(as_pandas(X), list(names))


def read_array(X: Any) -> np.ndarray:
    """``X`` as floats with two or three axes. Missing values stay, so that they can be named."""
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1:
        X = list(X)
    if isinstance(X, list | tuple) and len(X):
        shapes = [np.shape(specimen) for specimen in X]
        usual = Counter(shapes).most_common(1)[0][0]
        refuse(
            np.array([shape != usual for shape in shapes]),
            lambda i: f"has shape {shapes[i]}, but most have {usual}",
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    array = check_array(X, dtype=[np.float64, np.float32], allow_nd=True, ensure_all_finite=False)
    if array.ndim > 3 or 0 in array.shape:
        raise ValueError(f"X must have shape (n, r, s) or (n, r·s), not {array.shape}.")
    return array


def refuse(bad: np.ndarray, fault: Callable[[int], str], noun: str = "Specimen") -> None:
    """Name the first bad specimen, with ``fault(i)``, and say where the others are."""
    if not bad.any():
        return
    first, *rest = np.flatnonzero(bad).tolist()
    message = f"{noun} {first} (counting from 0) {fault(first)}."
    if rest:
        listed = ", ".join(map(str, rest[:5])) + (", ..." if len(rest) > 5 else "")
        message += f" {len(rest)} more at fault: {listed}."
    raise ValueError(message)


def track_columns(estimator: BaseEstimator, X: Any, array: np.ndarray, reset: bool) -> None:
    """Record, or check, the number and the names of the flat columns."""
    rows = X if hasattr(X, "columns") else array.reshape(len(array), -1)
    validate_data(estimator, rows, reset=reset, skip_check_array=True)


def restack(estimator: BaseEstimator, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """New specimens in the shape (r, s) of the training ones, or an error with both counts."""
    r, s = shape
    name = type(estimator).__name__
    if array.ndim == 3 and array.shape[1:] != (r, s):
        raise ValueError(
            f"Each specimen of X has {array.shape[1]} landmarks (rows) of {array.shape[2]} "
            f"coordinates, but {name} was fitted on {r} of {s}."
        )
    if array.shape == (r, s) and r > 1:
        raise ValueError(f"X looks like one specimen of {r} × {s}. Pass a stack of one: X[None].")
    if array.ndim == 2 and array.shape[1] != r * s:
        raise ValueError(
            f"X has {array.shape[1]} features, but {name} is expecting {r * s} features as input: "
            f"that is {array.shape[1] / s:g} landmarks (rows) of {s} coordinates against {r}."
        )
    return array.reshape(-1, r, s)


def refuse_missing(stack: np.ndarray, part: str) -> None:
    """Name the first specimen, and its row, that is not finite."""
    missing = ~np.isfinite(stack)
    refuse(
        missing.any(axis=(1, 2)),
        lambda i: f"has a missing (NaN or inf) value in {part} {missing[i].any(axis=1).argmax()}",
    )


def read_frames(estimator: Any, X: Any, *, reset: bool) -> np.ndarray:
    """Checked frames (n, r, s). With ``reset`` their shape is kept as ``frame_shape_``."""
    X = by_name(estimator, X, reset)
    array = read_array(X).astype(float, copy=False)
    if reset:
        estimator.frame_shape_ = array.shape[1:] if array.ndim == 3 else _shape_of_rows(array)
    stack = restack(estimator, array, estimator.frame_shape_)
    track_columns(estimator, X, array, reset)
    refuse_missing(stack, "row")
    r, s = estimator.frame_shape_
    errors = np.abs(stack.mT @ stack - np.eye(s)).max(axis=(1, 2))
    refuse(
        errors > FRAME_TOLERANCE,
        lambda i: (
            f"is not an orthonormal frame: read as a {r} × {s} matrix Q, QᵀQ is {errors[i]:.2g} "
            "away from the identity. LandmarkFrames and AppearanceFrames make frames"
        ),
    )
    if r == s:
        raise ValueError(f"Frames of {r} × {s} all span the same space: r must exceed s.")
    return stack if errors.max() <= 1e-14 else check_frames(stack)


def _shape_of_rows(rows: np.ndarray) -> tuple[int, int]:
    """A flattened frame tells its own width s, which is its squared length."""
    width = rows.shape[1]
    typical = np.median(np.nan_to_num(np.einsum("ij,ij->i", rows, rows), posinf=0.0))
    s = round(typical) if 1 <= round(typical) <= width**0.5 and width % round(typical) == 0 else 1
    return width // s, s
