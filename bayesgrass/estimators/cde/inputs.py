"""Reading CDE's arguments: rows or frames, the response, and the folds that choose μ."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from ...data import Domain
from ...data.responses import read_response
from ...geometry import align, orthogonalized_mean
from ..inputs import check_labels, check_response, domain_index, fit_rows, new_rows
from ..settings import check_count, check_number
from ..shapes.base import reference_basis
from ..shapes.inputs import read_frames

GRID = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
# The mean shape takes nearly all of the criterion for frames, so the rest needs a larger weight.
FRAME_GRID = (*GRID[3:], 1e3, 1e4)


def is_stack(X: Any) -> bool:
    """Whether ``X`` holds a matrix, not a row, for each observation."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and np.ndim(X[0]) == 2
    return getattr(X, "ndim", 2) == 3


def fit_stacks(estimator: Any, X: Any, X_target: Any) -> list[np.ndarray]:
    """The domains as stacks (n, p, s), with s = 1 for rows. Sets ``mean_`` for frames."""
    for name in ("frame_shape_", "mean_"):
        vars(estimator).pop(name, None)
    if X_target is not None and is_stack(X) != is_stack(X_target):
        raise ValueError("X and X_target must both be rows (n, p), or both be frames (n, r, s).")
    if is_stack(X):
        stacks = [read_frames(estimator, X, reset=True)]
        if X_target is not None:
            try:
                stacks.append(read_frames(estimator, X_target, reset=False))
            except ValueError as error:
                raise ValueError(f"In X_target: {error}") from None
        fit_rows(estimator, *(stack.reshape(len(stack), -1) for stack in stacks))
        if estimator.align:
            estimator.mean_ = reference_basis(orthogonalized_mean(np.concatenate(stacks)))
        stacks = [_aligned(estimator, stack) for stack in stacks]
    else:
        stacks = [rows[..., None] for rows in fit_rows(estimator, X, X_target, same_columns=True)]
    for name, stack in zip(("X", "X_target"), stacks, strict=False):
        if len(stack) < 2:
            raise ValueError(f"{name} has 1 sample, and CDE needs at least 2.")
        if not np.ptp(stack, axis=0).any():
            raise ValueError(f"The rows of {name} are all the same.")
    # The fit keeps them for its standard errors, and must not follow the caller's later changes.
    return [stack.copy() for stack in stacks]


def new_stack(estimator: Any, X: Any, domain: str | None) -> tuple[np.ndarray, int]:
    """New observations as a stack, and 0 for the source or 1 for the target."""
    which = domain_index(estimator, domain)
    if hasattr(estimator, "frame_shape_"):
        return _aligned(estimator, read_frames(estimator, X, reset=False)), which
    return new_rows(estimator, X, domain)[0][..., None], which


def _aligned(estimator: Any, stack: np.ndarray) -> np.ndarray:
    return align(stack, estimator.mean_) if hasattr(estimator, "mean_") else stack


def read_responses(estimator: Any, y: Any, n: int, loss: str) -> np.ndarray:
    """A column of responses, or the class indicators. Unlabelled rows are NaN."""
    y = check_response(estimator, y)
    if loss == "logistic" and estimator.kind == "continuous":
        raise ValueError("loss='logistic' needs classes. Use loss='squared' for a continuous y.")
    domain = Domain(np.zeros((n, 1)), y, kind="classes" if loss == "logistic" else estimator.kind)
    if len(np.unique(domain.y)) < 2:
        raise ValueError(
            "y is constant, has one class or is all missing, so there is nothing to fit. "
            "loss=None needs no response."
        )
    check_labels([domain.labels])
    if domain.kind == "classes":
        given = domain.codes[:, None] == np.arange(len(domain.labels))
    else:
        given = domain.y[:, None]
    Y = np.full((n, given.shape[1]), np.nan)
    Y[read_response(y)[1]] = given
    return Y


def read_grid(mu: Any, frames: bool) -> np.ndarray:
    """The values of μ to choose from, largest first."""
    if isinstance(mu, str) and mu == "cv":
        mu = FRAME_GRID if frames else GRID
    values = list(mu) if np.ndim(mu) == 1 and len(mu) else [mu]
    name = "mu, unless it is 'cv' or a list,"
    return np.unique([check_number(value, name, positive=True) for value in values])[::-1]


def read_splits(cv: Any, Y: np.ndarray) -> list[Any]:
    """Training and test rows. A count deals the rows into folds in order of their response."""
    response = Y[:, 0] if Y.shape[1] == 1 else np.where(np.isnan(Y[:, 0]), np.nan, Y.argmax(axis=1))
    if not isinstance(cv, Integral):
        return list(check_cv(cv).split(Y, np.nan_to_num(response, nan=-1)))
    order = np.argsort(response, kind="stable")
    folds = np.arange(len(Y)) % check_count(cv, "cv", 2)
    return [(order[folds != fold], order[folds == fold]) for fold in np.unique(folds)]
