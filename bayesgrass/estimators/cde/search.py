"""Minimising CDE's objective with a response, where plain steps on frames would crawl.

With collinear columns and a small μ, the curvature varies by many orders of magnitude. Near a frame
η it is roughly S ⊗ L + I ⊗ K, for the observations' second moment S and two d × d matrices, L from
the loss and K from the criterion. L-BFGS runs on the span of η + Δ, in coordinates for Δ that make
that curvature the identity, and starts again from where it got to as L and K change.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from ...geometry.frames import horizontal, polar
from ...geometry.optimize import Minimum

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
type Curvature = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

STEPS_PER_CHART = 30


class _Chart:
    """The objective in whitened coordinates around one frame."""

    def __init__(
        self, objective: Objective, eta: np.ndarray, moment: tuple, curvature: Curvature
    ) -> None:
        self.objective, self.eta, (variances, self.left) = objective, eta, moment
        L, K = curvature(eta)
        values, vectors = np.linalg.eigh(K)
        K = (vectors * np.maximum(values, 1e-6 * np.abs(values).max())) @ vectors.T
        ratios, self.right = eigh(L, K)
        self.scales = 1 / np.sqrt(1 + np.outer(variances.clip(0), ratios.clip(0)))

    def matrix(self, flat: np.ndarray) -> np.ndarray:
        step = self.scales * flat.reshape(self.eta.shape)
        return self.eta + self.left @ step @ self.right.T

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        U, lengths, Vt = np.linalg.svd(self.matrix(flat), full_matrices=False)
        value, gradient = self.objective(U @ Vt)
        gradient = horizontal(U, gradient) @ ((Vt.T / lengths) @ Vt @ self.right)
        return value, (self.scales * (self.left.T @ gradient)).ravel()


def minimize_whitened(
    objective: Objective,
    eta: np.ndarray,
    moment: tuple,
    curvature: Curvature,
    max_iter: int,
    tol: float,
) -> Minimum:
    """A local minimum over spans, where no whitened slope is above ``tol``.

    ``moment`` is the eigendecomposition of S, and ``curvature`` gives L and K at a frame.
    """
    n_iter, origin = 0, np.zeros(eta.size)
    while True:
        chart = _Chart(objective, eta, moment, curvature)
        steps = min(STEPS_PER_CHART, max_iter - n_iter)
        options = {"maxiter": steps, "gtol": tol, "ftol": 0.0}
        found = minimize(chart, origin, jac=True, method="L-BFGS-B", options=options)
        eta, n_iter = polar(chart.matrix(found.x)), n_iter + found.nit
        slope = np.abs(found.jac).max()
        if slope <= tol or found.nit == 0 or n_iter >= max_iter:
            # With no step possible, what is left to gain is lost in the value's rounding.
            flat = found.nit == 0 and slope**2 <= 1e-10 * max(abs(found.fun), 1)
            return Minimum([eta], float(found.fun), bool(slope <= tol or flat), n_iter)
