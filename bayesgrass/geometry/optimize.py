"""Minimising a smooth function of one or more frames, by Riemannian L-BFGS."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .frames import polar

type Objective = Callable[[list[np.ndarray]], tuple[float, Sequence[np.ndarray]]]

MEMORY = 20
ARMIJO = 1e-4
# Relative error allowed for in the objective's value.
ROUNDING = 1e-13


class Minimum(NamedTuple):
    """Where `minimize_frames` stopped."""

    frames: list[np.ndarray]
    value: float
    converged: bool
    n_iter: int


class _Point(NamedTuple):
    frames: list[np.ndarray]
    value: float
    gradient: np.ndarray  # Riemannian, all frames in one vector


def minimize_frames(
    fun: Objective, frames: Sequence[np.ndarray], *, max_iter: int = 500, tol: float = 1e-5
) -> Minimum:
    """Find a local minimum over frames. The objective may depend on the bases or only the spans.

    Parameters
    ----------
    fun : callable
        Takes a list of frames and returns the value and a list of Euclidean gradients. A trial
        step at which either is not finite is shortened.
    frames : list of arrays (..., p, d)
        The start. The shapes may differ. An array with one axis is an unconstrained vector.
    max_iter : int
        Most steps to take.
    tol : float
        The search has converged when the norm of the Riemannian gradient is below this, or when
        the decrease that is left is lost in the rounding of the value.
    """
    point = _evaluate(fun, [_retract(np.asarray(frame, dtype=float)) for frame in frames])
    if not np.isfinite(point.value):
        raise ValueError("The objective or its gradient is not finite at the starting frames.")
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
    for n_iter in range(max_iter):
        if np.linalg.norm(point.gradient) <= tol:
            return Minimum(point.frames, point.value, True, n_iter)
        direction = _project(point.frames, -_inverse_hessian_times(point.gradient, history))
        found = _line_search(fun, point, direction)
        if found is None:
            if history and _is_rounding(point.gradient @ direction / 1e3, point.value):
                return Minimum(point.frames, point.value, True, n_iter)
            if not history:
                return Minimum(point.frames, point.value, False, n_iter)
            history.clear()
            continue
        # Projection stands in for parallel transport. Older pairs are left where they were made.
        new, step = found
        step = _project(new.frames, step)
        change = new.gradient - _project(new.frames, point.gradient)
        if step @ change > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            history.append((step, change))
        else:
            history.clear()
        point = new
    return Minimum(point.frames, point.value, bool(np.linalg.norm(point.gradient) <= tol), max_iter)


def _retract(array: np.ndarray) -> np.ndarray:
    return polar(array) if array.ndim > 1 else array


def _is_rounding(change: float, value: float) -> bool:
    return abs(change) <= ROUNDING * abs(value)


def _evaluate(fun: Objective, frames: list[np.ndarray]) -> _Point:
    value, gradients = fun(frames)
    gradient = np.concatenate([np.ravel(part) for part in gradients])
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        return _Point(frames, np.inf, gradient)
    return _Point(frames, float(value), _project(frames, gradient))


def _split(frames: list[np.ndarray], vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each frame with its part of a vector."""
    pairs, start = [], 0
    for frame in frames:
        pairs.append((frame, vector[start : start + frame.size].reshape(frame.shape)))
        start += frame.size
    return pairs


def _project(frames: list[np.ndarray], vector: np.ndarray) -> np.ndarray:
    """The part of a vector that keeps the frames orthonormal to first order."""
    parts = []
    for frame, part in _split(frames, vector):
        if frame.ndim > 1:
            inner = frame.mT @ part
            part = part - frame @ (0.5 * (inner + inner.mT))
        parts.append(part.ravel())
    return np.concatenate(parts)


def _inverse_hessian_times(
    gradient: np.ndarray, history: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The two-loop recursion. With no history, a step of a fixed length whatever the units."""
    if not history:
        return 0.3 * gradient / np.linalg.norm(gradient)
    result, terms = gradient.copy(), []
    for step, change in reversed(history):
        curvature = step @ change
        weight = step @ result / curvature
        result -= weight * change
        terms.append((step, change, curvature, weight))
    _, change, curvature, _ = terms[0]
    result *= curvature / (change @ change)
    for step, change, curvature, weight in reversed(terms):
        result += (weight - change @ result / curvature) * step
    return result


def _line_search(
    fun: Objective, point: _Point, direction: np.ndarray
) -> tuple[_Point, np.ndarray] | None:
    """Backtrack until the value falls enough. Gives the new point and the step, or None."""
    length = float(np.linalg.norm(direction))
    slope = float(point.gradient @ direction)
    turns = [np.linalg.norm(part) for _, part in _split(point.frames, direction) if part.ndim > 1]
    t = 1.0 / max(1.0, float(np.linalg.norm(turns)))  # Frames are at most about a radian apart.
    while slope < 0 and t * length > 1e-15:
        step = t * direction
        new = _evaluate(fun, [_retract(frame + part) for frame, part in _split(point.frames, step)])
        rise = new.value - point.value
        if rise < ARMIJO * t * slope:
            return new, step
        if _is_rounding(t * slope, point.value):
            # The values can no longer tell, but the gradient still can.
            flatter = np.linalg.norm(new.gradient) < np.linalg.norm(point.gradient)
            return (new, step) if flatter and _is_rounding(rise, point.value) else None
        t *= float(np.clip(-0.5 * t * slope / (rise - t * slope), 0.1, 0.5))
    return None
