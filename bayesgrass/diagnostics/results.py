"""Finding things in a result: its groups, its frames and its messages."""

import json
from typing import Protocol

import numpy as np
import xarray as xr

from ..geometry.frames import FRAME_TOLERANCE


class Fitted(Protocol):
    """An estimator that keeps its posterior."""

    idata_: xr.DataTree


type Result = xr.DataTree | Fitted


def as_tree(result: Result) -> xr.DataTree:
    """The DataTree itself, or that of a fit."""
    tree = result if isinstance(result, xr.DataTree) else getattr(result, "idata_", None)
    if not isinstance(tree, xr.DataTree):
        raise TypeError(
            "Expected a DataTree from sampling, or a Bayesian estimator on which `fit` has been "
            f"called, but this {type(result).__name__} holds no posterior."
        )
    return tree


def group(tree: xr.DataTree, name: str) -> xr.Dataset:
    """A group of the result. An absent one is empty, as PyMC leaves some anyway."""
    return tree.children[name].to_dataset() if name in tree.children else xr.Dataset()


def messages(tree: xr.DataTree, kind: str) -> list[str]:
    """The sampler's "warnings" or the model's "notes"."""
    return json.loads(group(tree, "posterior").attrs.get(kind, "[]"))


def frame_names(tree: xr.DataTree) -> list[str]:
    """The posterior's variables that are matrices with orthonormal columns, ``eta`` first."""
    posterior = group(tree, "posterior")
    if not posterior.data_vars:
        raise ValueError(
            "The result has no posterior group with draws in it. Pass the whole DataTree that "
            "sampling returned, not one of its groups."
        )
    names = [str(name) for name, draws in posterior.data_vars.items() if _holds_frames(draws)]
    return sorted(names, key=lambda name: name != "eta")


def choose_frame(tree: xr.DataTree, var_name: str | None) -> str:
    """Check the name of a frame, or supply it where there is no doubt."""
    names = frame_names(tree)
    if var_name is None:
        if len(names) == 1 or "eta" in names:
            return names[0]
        if names:
            raise ValueError(f"The posterior holds several frames: set var_name to one of {names}.")
        raise ValueError(
            "The posterior holds no frame: no variable is a matrix with orthonormal columns."
        )
    if var_name in names:
        return var_name
    if var_name in group(tree, "posterior").data_vars:
        raise ValueError(
            f"{var_name!r} is not a frame: its draws are not finite matrices with orthonormal "
            f"columns, of shape (chain, draw, ..., p, d). The frames are {names}."
        )
    raise ValueError(f"The posterior has no variable {var_name!r}. Its frames are {names}.")


def check_prob(prob: float) -> float:
    """Refuse a probability outside (0, 1), such as a percentage."""
    if not 0 < prob < 1:
        raise ValueError(f"prob must lie strictly between 0 and 1, not {prob!r}.")
    return float(prob)


def interval(draws: np.ndarray, prob: float, axis: int = -1) -> np.ndarray:
    """The two ends of the equal-tailed interval, on a new first axis."""
    tail = (1 - check_prob(prob)) / 2
    return np.quantile(draws, [tail, 1 - tail], axis=axis)


def _holds_frames(variable: xr.DataArray) -> bool:
    if variable.ndim < 4 or variable.dims[:2] != ("chain", "draw") or variable.dtype.kind != "f":
        return False
    p, d = variable.shape[-2:]
    if d > p or variable.size == 0:
        return False
    # One draw a chain is enough to tell; the rest are checked when they are used.
    first = variable.values[:, 0]
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(np.abs(first.mT @ first - np.eye(d)).max() <= FRAME_TOLERANCE)
