"""Sliced inverse regression."""

from typing import Any

import numpy as np

from ...data.covariances import Covariances
from ...geometry.frames import complement, top_eigenvectors
from .base import Directions, View, turned_to_match


def whitener(covariance: np.ndarray) -> np.ndarray:
    """W (p, rank) with WᵀSW = I. The rank is judged on correlations, so units do not matter."""
    spread = np.sqrt(np.diag(covariance))
    scale = np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)
    values, vectors = np.linalg.eigh(covariance * np.outer(scale, scale))
    kept = values > 1e-12 * values[-1]
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])


def sir_frame(covariances: Covariances, d: int, whiten: bool = True) -> tuple[np.ndarray, ...]:
    """The SIR frame, filled up with principal directions, and the eigenvalues that can be > 0."""
    proportions, _, between, total = covariances
    W = whitener(total) if whiten else np.eye(len(total))
    values, vectors = np.linalg.eigh(W.T @ between @ W)
    values = np.maximum(values[::-1][: len(proportions) - 1], 0.0)
    k = max(1, min(d, int(np.sum(values > 1e-12 * values[0]))))
    frame = np.linalg.qr(W @ vectors[:, ::-1][:, :k]).Q
    if k < d:
        rest = complement(frame)
        frame = np.hstack([frame, rest @ top_eigenvectors(rest.T @ total @ rest, d - k)])
    return frame, values


class SIR(Directions):
    """Sliced inverse regression (Li 1991): the directions in which the class means differ most.

    C classes or slices give at most C − 1 such directions. Any further ones are the leading
    principal directions orthogonal to them. A target gets a frame from its own labelled rows,
    turned so that its class means lie nearest the source's.

    Parameters
    ----------
    n_components : int
    kind, slices
        How to read the response; see `Domain`.
    shrinkage : float
        Covariances are shrunk as if by ``shrinkage * p`` further rows of equal spread in every
        direction, so columns should share a scale. 0 is the classical method.
    whiten : bool
        False gives the principal directions of the class means, the "SIR" of Shaw's (2014) tables.

    Attributes
    ----------
    components_, target_components_ : arrays (d, p) and (d, q)
        Orthonormal rows. The source's first k span its k leading directions.
    center_, target_center_ : arrays (p,) and (q,)
        Subtracted from a row before it is projected.
    eigenvalues_ : array
        The share of the source's variance along each direction that lies between the classes.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> abs(SIR(1).fit(X, np.exp(X[:, 1])).components_).round(1)
    array([[0., 1., 0.]])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kind: str = "auto",
        slices: Any = None,
        shrinkage: float = 1.0,
        whiten: bool = True,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.slices = slices
        self.shrinkage = shrinkage
        self.whiten = whiten

    def _frames(self, views: list[View], d: int) -> list[np.ndarray]:
        fits = [sir_frame(view.covariances(self.shrinkage), d, self.whiten) for view in views]
        self.eigenvalues_ = fits[0][1]
        return turned_to_match([frame for frame, _ in fits], views)
