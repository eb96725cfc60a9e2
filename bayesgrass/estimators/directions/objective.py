"""LAD's objective, and the search for its maximum."""

from functools import partial

import numpy as np

from ...data.covariances import Covariances
from ...geometry.charts import Chart, minimize_span
from ...geometry.frames import horizontal, top_eigenvectors
from ...geometry.optimize import Minimum
from .sir import whitener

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

    loss = partial(logdet_sum, weights=weights, matrices=matrices)
    chart_at = partial(_chart, weights=weights, matrices=matrices, tol=tol)
    first = minimize_span(loss, top_eigenvectors(sir, d), chart_at, max_iter)

    def is_known(basis: np.ndarray) -> bool:
        return first.converged and np.linalg.norm(horizontal(first.frames[0], basis)) < SAME_PEAK

    second = minimize_span(loss, top_eigenvectors(save, d), chart_at, max_iter, is_known)
    best = first if is_known(second.frames[0]) or first.value <= second.value else second
    # Order the basis by how much the classes differ along it.
    span = best.frames[0]
    ordered = span @ top_eigenvectors(span.T @ save @ span, d)
    return best._replace(frames=[np.linalg.qr(W @ ordered).Q])


def _chart(frame: np.ndarray, weights: np.ndarray, matrices: np.ndarray, tol: float) -> Chart:
    """Coordinates about a frame in which the curvature of −L is about the same in all directions.

    With G the mean of the classes' projected precisions, and R the mean of their covariances given
    the projection, the Hessian is R ⊗ G − I if the classes share a covariance, and near it if not.
    """
    rest = np.linalg.qr(frame, mode="complete").Q[:, frame.shape[1] :]
    shares, images = 2 * weights[1:, None, None], matrices[1:] @ frame
    precisions = shares * np.linalg.inv(frame.T @ images)
    explained = np.hstack(images @ precisions) @ np.hstack(images).T
    residual = (shares * matrices[1:]).sum(axis=0) - explained
    left, right = np.linalg.eigh(rest.T @ residual @ rest), np.linalg.eigh(precisions.sum(0))
    products = np.abs(np.outer(left.eigenvalues, right.eigenvalues))
    scales = (np.abs(products - 1) + 0.3 * products) ** -0.5
    # Slopes this small leave the gradient's norm under the tolerance.
    slope = tol / float(np.linalg.norm(1 / scales))
    return Chart(rest @ left.eigenvectors, right.eigenvectors, scales, slope, steps=50, reach=2.0)
