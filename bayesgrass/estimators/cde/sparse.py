"""Sparse directions near a CDE frame, by the alternating elastic net of sparse PCA."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

from ...errors import BayesgrassWarning
from ...geometry.frames import polar
from .problem import Problem

# λ₂, for a criterion whose largest eigenvalue is 1. It makes the solution unique.
RIDGE = 1e-3
# The directions have settled when no unit loading moves by more than this in a pass.
SETTLED = 1e-4


def sparse_directions(problem: Problem, eta: np.ndarray, sparsity: float) -> np.ndarray:
    """Unit columns b_j that minimise ‖A^½(θ_j − b)‖² + λ₂‖b‖² + λ₁‖b‖₁, over b and a frame Θ.

    After a fit to the response, Θ stays in the span of ``eta``: A alone would lead it away.
    """
    values, vectors = np.linalg.eigh(problem.criterion(eta)[1])
    kept = values > 1e-12 * values[-1]
    root = np.asfortranarray(
        problem.lifted(vectors[:, kept] * np.sqrt(values[kept] / values[-1])).T
    )
    eta, total = problem.lifted(eta), sparsity / 2 + RIDGE
    net = ElasticNet(
        total / len(root),
        l1_ratio=sparsity / 2 / total,
        fit_intercept=False,
        warm_start=True,
        tol=1e-7,
        max_iter=10_000,
    )
    theta, directions, settled = eta, np.zeros_like(eta), False
    for _ in range(problem.settings.max_iter):
        with warnings.catch_warnings():
            # The next pass carries on from where this one stopped.
            warnings.simplefilter("ignore", ConvergenceWarning)
            B = np.atleast_2d(net.fit(root, root @ theta).coef_).T
        lengths = np.linalg.norm(B, axis=0)
        previous, directions = directions, B / np.where(lengths > 0, lengths, 1)
        if settled := np.abs(directions - previous).max() < SETTLED:
            break
        pulled = root.T @ (root @ B)
        theta = polar(pulled) if problem.sample.Y is None else eta @ polar(eta.T @ pulled)
    vanished = (1 + np.flatnonzero(lengths == 0)).tolist()
    if len(vanished) == len(lengths):
        raise ValueError(f"sparsity={sparsity:g} sets every loading to zero. Lower it.")
    if vanished:
        message = f"sparsity={sparsity:g} sets direction(s) {vanished} to zero. Lower it."
        warnings.warn(message, BayesgrassWarning, stacklevel=3)
    if not settled:
        message = "The sparse directions had not settled. Raise max_iter or sparsity."
        warnings.warn(message, BayesgrassWarning, stacklevel=3)
    return directions
