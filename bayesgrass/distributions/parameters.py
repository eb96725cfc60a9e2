"""Checking the priors' arguments: at once where their values are known, else in the graph."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.model import modelcontext
from pymc.pytensorf import convert_observed_data
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor import TensorVariable

from bayesgrass.geometry.frames import FRAME_TOLERANCE, check_frames

_INTERPRET = Mode(linker="py", optimizer=None)


def fixed_value(x: Any) -> np.ndarray | None:
    """The value of ``x`` if nothing can change it, else None."""
    return _value(x, (Constant,))


def present_value(x: Any) -> np.ndarray | None:
    """The value that ``x`` has now (``pm.Data`` and dims have one), or None if it is random."""
    return _value(x, (Constant, SharedVariable))


def starting_value(x: TensorVariable) -> np.ndarray | None:
    """Where NUTS starts ``x``, or None if none of the current model's unknowns moves it."""
    model, parents = modelcontext(None), set(ancestors([x]))
    unknowns = [rv for rv in model.free_RVs if rv in parents]
    if not unknowns:
        return None
    starts = make_initial_point_expression(
        free_rvs=unknowns, rvs_to_transforms={}, initval_strategies=model.rvs_to_initial_values
    )
    start = clone_replace(x.copy(), dict(zip(unknowns, starts, strict=True)), rebuild_strict=False)
    return np.asarray(start.eval(mode=_INTERPRET))


def _value(x: Any, known: tuple[type, ...]) -> np.ndarray | None:
    if not isinstance(x, Variable):
        return np.asarray(x)
    if isinstance(x, Constant):
        return np.asarray(x.data)
    roots = graph_inputs([x])
    if all(isinstance(root, known) and isinstance(root, TensorVariable) for root in roots):
        return np.asarray(x.copy().eval(mode=_INTERPRET))
    return None


def frame_shape(shape: Any) -> tuple[int | None, int | None]:
    """The p and d at the end of a ``shape`` argument, where it has them."""
    if shape is None:
        return None, None
    if isinstance(shape, int | np.integer) or len(tuple(shape)) < 2:
        raise ValueError(
            "A frame has two axes, so shape, dims and observed must end with (p, d). "
            "Use size= for the batch shape alone."
        )
    p, d = (present_value(length) for length in tuple(shape)[-2:])
    return None if p is None else p.item(), None if d is None else d.item()


def check_frame_shape(shape: Any, p: int, d: int) -> None:
    """Refuse ``shape``, dims or observed values that contradict p and d."""
    given = frame_shape(shape)
    if given[0] not in (None, p) or given[1] not in (None, d):
        raise ValueError(
            f"The frames are {p} × {d}, but shape, dims or observed ends with {given}."
        )


def frame_lengths(law: str, p: Any, d: Any, shape: Any) -> tuple[int, int]:
    """p and d as they are given to a law with no centre, or else as ``shape`` implies them."""
    lengths = []
    for name, given, implied in zip("pd", (p, d), frame_shape(shape), strict=True):
        if given is None and implied is None:
            raise ValueError(f"{law} needs {name}: give it, or dims or shape ending with (p, d).")
        value = present_value(implied if given is None else given)
        if value is None or value.ndim or value.dtype.kind not in "iu":
            raise ValueError(f"{name} must be a fixed integer, not {given!r}.")
        lengths.append(int(value))
    p, d = lengths
    if not 1 <= d <= p:
        raise ValueError(f"d must be between 1 and p = {p}, not {d}.")
    check_frame_shape(shape, p, d)
    return p, d


def as_mean(mean: Any) -> TensorVariable:
    """The centre of a prior, as a tensor whose p and d are static."""
    value = fixed_value(mean)
    if value is not None:
        return pt.as_tensor(check_frames(value, "mean"))
    if (value := present_value(mean)) is not None:
        check_frames(value, "mean")
    if mean.ndim < 2:
        raise ValueError(f"mean must have shape (..., p, d), but has {mean.ndim} axes.")
    p, d = mean.type.shape[-2:]
    if p is None or d is None:
        p, d = map(int, mean.shape[-2:].eval(mode="FAST_COMPILE"))
        mean = pt.specify_shape(mean, (None,) * (mean.ndim - 2) + (p, d))
    if not 1 <= d <= p:
        raise ValueError(f"mean must have shape (..., p, d) with 1 <= d <= p, not {(p, d)}.")
    return mean.astype("float64")


def check_sigma(sigma: np.ndarray) -> np.ndarray:
    """``sigma``, unless it is not a positive number."""
    bad = ~(np.isfinite(sigma) & (sigma > 0))
    if bad.any():
        raise ValueError(f"sigma must be positive and finite, not {sigma[bad].flat[0]}.")
    return sigma


def as_sigma(sigma: Any) -> TensorVariable:
    """The scale of a prior, as a tensor."""
    if not isinstance(sigma, Variable):
        sigma = pt.as_tensor(np.asarray(sigma, dtype=float))
    if (value := present_value(sigma)) is not None:
        check_sigma(value)
    return sigma.astype("float64")


def as_observed(observed: Any) -> Any:
    """Observed frames, checked. A frame with missing entries cannot be imputed."""
    if isinstance(observed, Variable):
        if (value := present_value(observed)) is not None:
            check_frames(value, "observed")
        return observed
    values = convert_observed_data(np.ma.asarray(observed))
    return check_frames(np.ma.filled(values.astype(float), np.nan), "observed")


def is_orthonormal(x: TensorVariable) -> TensorVariable:
    """Whether each matrix is a frame. False for one with NaN."""
    errors = pt.abs(x.mT @ x - np.eye(x.type.shape[-1]))
    return pt.all(errors <= FRAME_TOLERANCE, axis=(-2, -1))
