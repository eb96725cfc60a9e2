"""Likelihood acquired directions."""

from typing import Any

import numpy as np

from .base import Directions, View, check_search, turned_to_match, warn_unless_converged
from .objective import lad_frame


class LAD(Directions):
    """Likelihood acquired directions (Cook and Forzani 2009).

    Maximises L(η) = ½·log|ηᵀSη| − ½·Σ f_y·log|ηᵀS_yη|, with S the covariance of all rows, S_y that
    of class y and f_y its proportion. Unlike `SIR` it sees classes that differ only in spread.
    A target gets a frame from its own labelled rows, turned so that its class means lie nearest
    the source's; `RLD` fits the two together.

    Parameters
    ----------
    n_components : int
    kind, slices
        How to read the response; see `Domain`.
    shrinkage : float
        Covariances are shrunk as if by ``shrinkage * p`` further rows of equal spread in every
        direction, so columns should share a scale. 0 is the classical method, which needs more
        rows than columns in every class.
    max_iter : int
    tol : float
        The norm of the gradient at which the search stops.

    Attributes
    ----------
    components_, target_components_ : arrays (d, p) and (d, q)
        Orthonormal rows.
    center_, target_center_ : arrays (p,) and (q,)
        Subtracted from a row before it is projected.
    objective_ : float
        L at the maximum, summed over the domains. For one domain, n times this is the gain in
        log-likelihood over no direction.
    n_iter_ : int

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(900, 3))
    >>> abs(LAD(1).fit(X, X[:, 2] ** 2).components_).round(1)
    array([[0., 0., 1.]])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kind: str = "auto",
        slices: Any = None,
        shrinkage: float = 1.0,
        max_iter: int = 2000,
        tol: float = 1e-6,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.slices = slices
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol

    def _frames(self, views: list[View], d: int) -> list[np.ndarray]:
        check_search(self.max_iter, self.tol)
        searches = [
            lad_frame(view.covariances(self.shrinkage), d, self.max_iter, self.tol)
            for view in views
        ]
        for found in searches:
            warn_unless_converged(found, "LAD")
        self.objective_ = -sum(found.value for found in searches)
        self.n_iter_ = max(1, *(found.n_iter for found in searches))
        return turned_to_match([found.frames[0] for found in searches], views)
