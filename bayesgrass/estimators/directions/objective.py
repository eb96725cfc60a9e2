"""LAD's objective, and the search for its maximum.

The objective depends on the span alone, so near a frame Q it is an ordinary function of the
coordinates B of Q + Q⊥·B. The search runs L-BFGS on those, scaled by the curvature, and takes new
coordinates when it has gone far.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ...data.covariances import Covariances
from ...geometry.frames import horizontal, top_eigenvectors
from ...geometry.optimize import Minimum
from .sir import whitener

MOST_STEPS_IN_A_CHART = 50
# A search that comes this near to a known maximum, in whitened coordinates, would end there.
SAME_PEAK = 0.2


def logdet_sum(
    frame: np.ndarray, weights: np.ndarray, matrices: np.ndarray
) -> tuple[float, np.ndarray]:
    """Σ w_k·log|QᵀA_kQ| and its gradient in Q."""
    p, d = frame.shape
    images = (matrices.reshape(-1, p) @ frame).reshape(-1, p, d)
    projected = frame.T @ images
    gradient = (images @ (2 * weights[:, None, None] * np.linalg.inv(projected))).sum(axis=0)
    return float(weights @ np.linalg.slogdet(projected).logabsdet), gradient


def lad_frame(covariances: Covariances, d: int, max_iter: int, tol: float) -> Minimum:
    """Minimise −L in whitened coordinates.

    There are two starts: SIR, and SAVE for classes that differ in spread more than in mean.
    """
    W = whitener(covariances.total)
    if W.shape[1] < d:
        raise ValueError(f"n_components is {d}, but the features have rank {W.shape[1]}.")
    covariances.require_invertible(W)
    weights, matrices = covariances.likelihood_terms()
    weights, matrices = -weights, W.T @ matrices @ W
    gaps = matrices[0] - matrices[1:]
    save = np.tensordot(covariances.proportions, gaps @ gaps, 1)
    # SAVE supplies the directions that the class means leave open.
    sir = W.T @ covariances.between @ W + 1e-8 * save

    first = _descend(top_eigenvectors(sir, d), weights, matrices, max_iter, tol)

    def is_known(basis: np.ndarray) -> bool:
        return first.converged and np.linalg.norm(horizontal(first.frames[0], basis)) < SAME_PEAK

    second = _descend(top_eigenvectors(save, d), weights, matrices, max_iter, tol, is_known)
    best = first if is_known(second.frames[0]) or first.value <= second.value else second
    # Order the basis by how much the classes differ along it.
    span = best.frames[0]
    ordered = span @ top_eigenvectors(span.T @ save @ span, d)
    return best._replace(frames=[np.linalg.qr(W @ ordered).Q])


def _descend(
    frame: np.ndarray,
    weights: np.ndarray,
    matrices: np.ndarray,
    max_iter: int,
    tol: float,
    is_known: Callable[[np.ndarray], bool] = lambda basis: False,
) -> Minimum:
    d, steps, before = frame.shape[1], 0, np.inf
    while True:
        frame, rest = np.hsplit(np.linalg.qr(frame, mode="complete").Q, [d])
        value, gradient = logdet_sum(frame, weights, matrices)
        flat = bool(np.linalg.norm(rest.T @ gradient) <= tol)
        if flat or steps >= max_iter or is_known(frame):
            return Minimum([frame], value, flat, steps)
        chart = _Chart(frame, rest, weights, matrices)
        if value >= before:
            # The rest of the way down is lost in rounding, or the search is stuck.
            left = np.sum(chart.loss(np.zeros(chart.scales.size))[1] ** 2)
            return Minimum([frame], value, bool(left < 1e-9), steps)
        frame, taken = chart.walk(min(MOST_STEPS_IN_A_CHART, max_iter - steps), tol, is_known)
        steps, before = steps + taken, value


class _Chart:
    """Coordinates about a frame in which the curvature of −L is about the same in all directions.

    With G the mean of the classes' projected precisions, and R the mean of their covariances given
    the projection, the Hessian is R ⊗ G − I if the classes share a covariance, and near it if not.
    """

    def __init__(
        self, frame: np.ndarray, rest: np.ndarray, weights: np.ndarray, matrices: np.ndarray
    ) -> None:
        self.terms = weights, matrices
        shares, images = 2 * weights[1:, None, None], matrices[1:] @ frame
        precisions = shares * np.linalg.inv(frame.T @ images)
        explained = np.hstack(images @ precisions) @ np.hstack(images).T
        residual = (shares * matrices[1:]).sum(axis=0) - explained
        left, right = np.linalg.eigh(rest.T @ residual @ rest), np.linalg.eigh(precisions.sum(0))
        self.frame, self.rest = frame @ right.eigenvectors, rest @ left.eigenvectors
        products = np.abs(np.outer(left.eigenvalues, right.eigenvalues))
        self.scales = (np.abs(products - 1) + 0.3 * products) ** -0.5

    def basis(self, point: np.ndarray) -> np.ndarray:
        return self.frame + self.rest @ (self.scales * point.reshape(self.scales.shape))

    def loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = logdet_sum(self.basis(point), *self.terms)
        return value, (self.scales * (self.rest.T @ gradient)).ravel()

    def walk(
        self, max_iter: int, tol: float, is_known: Callable[[np.ndarray], bool]
    ) -> tuple[np.ndarray, int]:
        """Go downhill while the chart holds. Return a basis of the span reached, and the steps."""

        def stop_if_far(point: np.ndarray) -> None:
            if np.abs(self.scales.ravel() * point).max() > 2 or is_known(self.basis(point)):
                raise StopIteration

        gtol = tol / np.linalg.norm(1 / self.scales)
        found = minimize(
            self.loss,
            np.zeros(self.scales.size),
            jac=True,
            method="L-BFGS-B",
            callback=stop_if_far,
            options={"maxiter": max_iter, "ftol": 0.0, "gtol": gtol},
        )
        return self.basis(found.x), max(found.nit, 1)
