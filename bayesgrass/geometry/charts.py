"""Minimising a function of a span alone, where its curvature is roughly known.

Near a frame such a function is an ordinary one of the step from it. L-BFGS runs on that step, in
coordinates that make the curvature about the identity, and starts again from where it got to as
the curvature changes. `minimize_frames` needs no curvature and serves functions of the bases too,
but crawls where the curvature spans many orders of magnitude.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .frames import polar
from .optimize import Minimum

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Chart(NamedTuple):
    """The point E stands for the step ``left @ (scales * E) @ right.T``.

    The search has converged where no slope in E is above ``tol``, and takes a new chart after so
    many ``steps``, or once an entry of ``scales * E`` is beyond ``reach``.
    """

    left: np.ndarray
    right: np.ndarray
    scales: np.ndarray
    tol: float
    steps: int
    reach: float = np.inf


def minimize_span(
    fun: Objective,
    frame: np.ndarray,
    chart_at: Callable[[np.ndarray], Chart],
    max_iter: int,
    stop: Callable[[np.ndarray], bool] = lambda basis: False,
) -> Minimum:
    """A local minimum, or the first span at which ``stop`` holds.

    ``fun`` gives the value and the Euclidean gradient at any basis of a span.
    """
    if frame.shape[0] == frame.shape[1]:  # the whole space is the only span
        return Minimum([frame], float(fun(frame)[0]), True, 0)
    n_iter, before = 0, np.inf
    while True:
        chart = chart_at(frame)
        steps = min(chart.steps, max_iter - n_iter)
        frame, value, slope, taken = _walk(fun, frame, chart, steps, stop)
        n_iter, stuck = n_iter + taken, taken == 0 or value >= before
        if slope <= chart.tol or stuck or n_iter >= max_iter or stop(frame):
            # With no step possible, what is left to gain is lost in the value's rounding.
            flat = stuck and slope**2 <= 1e-10 * max(abs(value), 1)
            return Minimum([frame], value, slope <= chart.tol or flat, n_iter)
        before = value


def _walk(
    fun: Objective, frame: np.ndarray, chart: Chart, steps: int, stop: Callable[[np.ndarray], bool]
) -> tuple[np.ndarray, float, float, int]:
    """Go downhill while the chart holds. Gives the frame, value and slope there, and the steps."""
    left, right, scales = chart[:3]

    def basis(point: np.ndarray) -> np.ndarray:
        return frame + left @ (scales * point.reshape(scales.shape)) @ right.T

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = fun(basis(point))
        return value, (scales * (left.T @ gradient @ right)).ravel()

    def watch(point: np.ndarray) -> None:
        if np.abs(scales.ravel() * point).max() > chart.reach or stop(basis(point)):
            raise StopIteration

    options = {"maxiter": steps, "ftol": 0.0, "gtol": chart.tol}
    origin = np.zeros(scales.size)
    found = minimize(loss, origin, jac=True, method="L-BFGS-B", callback=watch, options=options)
    return polar(basis(found.x)), float(found.fun), float(np.abs(found.jac).max()), found.nit
