"""The geodesic between two domains' principal subspaces: sampled, or integrated over."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin

from ...geometry import geodesic, principal_angles
from ...geometry.frames import orientation
from ...geometry.geodesics import geodesic_factors
from ..inputs import PREFIXES, TwoDomainTransformerMixin, fit_rows, new_rows
from ..settings import check_choice, check_count
from .principal import common_dimension, principal_axes, wanted_components, warn_if_target_is_y


class _GeodesicPath(ClassNamePrefixFeaturesOutMixin, TwoDomainTransformerMixin, BaseEstimator):
    n_components: int | None
    center: str
    _same_columns = True

    def _times(self) -> np.ndarray:
        raise NotImplementedError

    def _directions(self, source: np.ndarray, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The output's directions, as columns. ``rows`` are the source's, centred."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Find the path between the domains ``X`` and ``X_target``. No response is used."""
        check_choice(self.center, "center", ("source", "each"))
        times = self._times()
        domains = fit_rows(self, X, X_target, same_columns=True)
        warn_if_target_is_y(y, domains)
        d = wanted_components(self.n_components, domains, linear=True)
        ends = common_dimension([principal_axes(rows, d) for rows in domains], self.n_components)
        for prefix, rows in zip(PREFIXES, domains, strict=False):
            own = rows if self.center == "each" else domains[0]
            setattr(self, f"{prefix}center_", own.mean(axis=0))
        centred = domains[0] - domains[0].mean(axis=0)
        source, target = ends[0] * orientation(centred @ ends[0]), ends[-1]
        self.angles_ = principal_angles(source, target)
        if X_target is None:
            self.times_, self.subspaces_, self.components_ = times[:1], source[None], source.T
        else:
            self.times_, self.subspaces_ = times, geodesic(source, target, times)
            self.components_ = self._directions(source, target, centred).T
            self.target_components_ = self.components_
        self.n_components_, self._n_features_out = source.shape[1], len(self.components_)
        return self

    def _centred(self, rows: np.ndarray, which: int) -> np.ndarray:
        return rows - getattr(self, f"{PREFIXES[which]}center_")

    def transform(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Features of rows of the target if there is one, or of ``domain="source"``."""
        return (
            self._centred(*new_rows(self, X, domain, either=self.center == "source"))
            @ self.components_.T
        )

    def transform_path(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Scores (times, n, d) on the subspace at each of ``times_``."""
        return (
            self._centred(*new_rows(self, X, domain, either=self.center == "source"))
            @ self.subspaces_
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")


class IntermediateSubspaces(_GeodesicPath):
    """Scores on subspaces along the geodesic between two domains (Gopalan et al. 2011).

    The path runs from the source's principal subspace to the target's. The output joins a row's
    scores on all its subspaces, ``n_subspaces × n_components`` columns. They have rank at most
    2 × ``n_components``, so follow with PLS, ridge or nearest neighbours, and do not rescale them.
    Without a target this is PCA.

    Parameters
    ----------
    n_components : int, optional
        The dimension of each subspace. By default 20, or half the columns, or the rank of a
        domain, whichever is least.
    n_subspaces : int
        Equally spaced subspaces, both ends included.
    center : {"source", "each"}
        Subtract the source's mean from both domains, or each domain's own. "each" removes a
        shift of the instrument, and also any real shift in the mean response.

    Attributes
    ----------
    subspaces_ : array (n_subspaces, p, d)
        The frames at ``times_``.
    angles_ : array (d,)
        The principal angles between the two ends, in radians.
    components_ : array (n_subspaces × d, p)

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(200, 3)) * [9, 1, 1], rng.normal(size=(200, 3)) * [1, 9, 1]
    >>> path = IntermediateSubspaces(1, n_subspaces=3).fit(X, X_target=Z)
    >>> abs(path.components_).round(1)
    array([[1. , 0. , 0. ],
           [0.7, 0.7, 0. ],
           [0. , 1. , 0. ]])
    """

    def __init__(
        self, n_components: int | None = None, *, n_subspaces: int = 10, center: str = "source"
    ) -> None:
        self.n_components = n_components
        self.n_subspaces = n_subspaces
        self.center = center

    def _times(self) -> np.ndarray:
        return np.linspace(0, 1, check_count(self.n_subspaces, "n_subspaces", 2))

    def _directions(self, source: np.ndarray, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.hstack(list(self.subspaces_))


class GeodesicFlowKernel(_GeodesicPath):
    """Features whose inner product averages over the whole geodesic (Gong et al. 2012).

    With γ(t) the path from the source's principal subspace to the target's, the kernel is uᵀGv
    for G = ∫₀¹ γ(t)γ(t)ᵀ dt. The output has 2 × ``n_components`` columns, whose ordinary inner
    products and distances are those of G. Without a target this is PCA.

    Parameters
    ----------
    n_components : int, optional
        The dimension of the subspaces. By default 20, or half the columns, or the rank of a
        domain, whichever is least.
    center : {"source", "each"}
        Subtract the source's mean from both domains, or each domain's own.

    Attributes
    ----------
    components_ : array (2d, p)
        G is ``components_.T @ components_``.
    angles_ : array (d,)
        The principal angles between the two ends, in radians.
    subspaces_ : array (11, p, d)
        The frames at ``times_``, for plots.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(200, 3)) * [9, 1, 1], rng.normal(size=(200, 3)) * [1, 9, 1]
    >>> flow = GeodesicFlowKernel(1).fit(X, X_target=Z)
    >>> np.diag(flow.components_.T @ flow.components_).round(1)
    array([0.5, 0.5, 0. ])
    """

    def __init__(self, n_components: int | None = None, *, center: str = "source") -> None:
        self.n_components = n_components
        self.center = center

    def _times(self) -> np.ndarray:
        return np.linspace(0, 1, 11)

    def _directions(self, source: np.ndarray, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
        A, B, angles, _ = geodesic_factors(source, target)
        # In the plane of each angle G is a 2 × 2 matrix M of trace 1, with the square root
        # (M + √det·I) / √(1 + 2√det).
        ratio, double = np.sinc(angles / np.pi), np.sinc(2 * angles / np.pi)
        root = np.sqrt(np.maximum(1 - ratio**2, 0)) / 2
        along, across = (1 + double) / 2 + root, (1 - double) / 2 + root
        mixed = ratio * np.sin(angles) / 2
        scale = orientation(rows @ A) / np.sqrt(1 + 2 * root)
        return np.hstack([(A * along + B * mixed) * scale, (A * mixed + B * across) * scale])
