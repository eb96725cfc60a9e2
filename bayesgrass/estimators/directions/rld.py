"""Regularised likelihood directions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...data.contrasts import mean_contrasts
from ...data.covariances import Covariances, shrink
from ...data.moments import soft_moments
from ...geometry.frames import polar
from ...geometry.optimize import Minimum, minimize_frames
from ..inputs import PREFIXES, new_rows
from ..settings import check_number
from .base import (
    Directions,
    View,
    centres,
    check_search,
    class_means,
    turned_to_match,
    warn_unless_converged,
)
from .objective import lad_frame, logdet_sum
from .sir import sir_frame

# A row with less than this share of the largest weight in its domain is left out of a local fit.
LEAST_WEIGHT = 1e-8


class Neighbourhood(NamedTuple):
    """A local fit: the labelled rows' scores and weights, source first, and the query's score."""

    scores: np.ndarray
    weights: np.ndarray
    query: np.ndarray


class _LocalFit(NamedTuple):
    frames: list[np.ndarray]
    centres: list[np.ndarray]
    log_weights: np.ndarray


class RLD(Directions):
    """Regularised likelihood directions (Shaw 2014, chapter 5), for a target with a few labels.

    Maximises L_x(η) + L_z(γ) − (penalty/2)·Σ_y ‖ηᵀμ_y^x − γᵀμ_y^z‖², where L is the objective of
    `LAD` in each domain and the sum runs over the classes seen in both. With two frames each
    domain's class means are first centred on their average. With no target this is `LAD`.

    C classes or slices tie at most C − 1 directions. With two frames, any further ones do not
    correspond between the domains.

    Parameters
    ----------
    n_components : int
    penalty : float
        The weight of the tie, in units of 1 / variance. A frame cannot rescale, so put the domains
        on one scale first, as with `Preprocessed`.
    shared : bool
        One frame and one origin for both domains, which must then have the same columns.
    bandwidth : float, optional
        Localise: refit for each row that is transformed or predicted, weighting the labelled rows
        by a Gaussian of this width in their distance from it, on the global scores. The adapted
        estimators then fit a weighted model for each row too.
    kind, slices, shrinkage, max_iter, tol
        As in `LAD`. The source's cuts apply to the target.

    Attributes
    ----------
    components_, target_components_ : arrays (d, p) and (d, q)
        Orthonormal rows, of the global fit.
    center_, target_center_ : arrays (p,) and (q,)
        Subtracted from a row before it is projected.
    objective_ : float
        The value at the maximum, which is a local one.
    start_ : list of arrays (p, d)
        The SIR frames at which the search began, one for each frame.
    n_iter_ : int

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(300, 4)), rng.normal(size=(60, 3))
    >>> fit = RLD(1).fit(X, X[:, 0] > 0, X_target=Z, y_target=Z[:, 2] > 0)
    >>> fit.target_components_.round().astype(int)
    array([[0, 0, 1]])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        penalty: float = 1.0,
        shared: bool = False,
        bandwidth: float | None = None,
        kind: str = "auto",
        slices: Any = None,
        shrinkage: float = 1.0,
        max_iter: int = 20_000,
        tol: float = 1e-5,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.shared = shared
        self.bandwidth = bandwidth
        self.kind = kind
        self.slices = slices
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol

    def _shares_frame(self) -> bool:
        if not isinstance(self.shared, bool | np.bool_):
            raise ValueError(f"shared must be True or False; got {self.shared!r}.")
        return bool(self.shared)

    def _check_parameters(self, views: list[View]) -> None:
        check_search(self.max_iter, self.tol)
        check_number(self.penalty, "penalty")
        if self.bandwidth is None:
            return
        check_number(self.bandwidth, "bandwidth", positive=True)
        if self.shrinkage == 0:
            raise ValueError("A local fit can rest on very few rows, so it needs shrinkage > 0.")
        if not all(view.domain.complete for view in views):
            raise ValueError("A local fit needs every row in memory, and not a Dask collection.")

    def _frames(self, views: list[View], d: int) -> list[np.ndarray]:
        self._check_parameters(views)
        # A domain with one class has L = 0 whatever the frame.
        varied = [view for view in views if np.count_nonzero(view.domain.counts) > 1]
        covariances = [view.covariances(self.shrinkage) for view in varied]
        start = [sir_frame(own, d)[0] for own in covariances[: 1 if self.shared else 2]]
        start = turned_to_match(start, views)
        if len(views) == 1:
            found = lad_frame(covariances[0], d, self.max_iter, self.tol)
        else:
            for own in covariances:
                own.require_invertible()
            found = self._search(covariances, *class_means([view.domain for view in views]), start)
        warn_unless_converged(found, "RLD")
        self.objective_, self.n_iter_ = -found.value, max(found.n_iter, 1)
        self.start_ = [view.lifted(frame) for view, frame in zip(views, start, strict=False)]
        self._views = None if self.bandwidth is None else views
        return found.frames * len(views) if self.shared else found.frames

    def _search(
        self,
        covariances: list[Covariances],
        means: list[np.ndarray],
        counts: list[np.ndarray],
        start: list[np.ndarray],
    ) -> Minimum:
        """Minimise the negated objective over one frame or two."""
        terms = [own.likelihood_terms() for own in covariances]
        # A local fit to one domain has nothing to tie, and compares that domain with itself.
        pair = [means[0], means[-1]], [counts[0], counts[-1]]
        contrasts = mean_contrasts(*pair, by_rows=False, center=not self.shared)
        if len(start) == 1:
            contrasts = [contrasts[0] + contrasts[1]]

        def loss(frames: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
            gaps = sum(own @ frame for own, frame in zip(contrasts, frames, strict=True))
            value = 0.5 * self.penalty * float(np.sum(np.square(gaps)))
            gradients = [self.penalty * own.T @ gaps for own in contrasts]
            for index, (weights, matrices) in enumerate(terms):
                own = min(index, len(frames) - 1)
                gain, gradient = logdet_sum(frames[own], weights, matrices)
                value -= gain
                gradients[own] -= gradient
            return value, gradients

        return minimize_frames(loss, start, max_iter=self.max_iter, tol=self.tol)

    def _scores(self, rows: np.ndarray, which: int) -> np.ndarray:
        if self._views is None:
            return super()._scores(rows, which)
        queries = self._views[which].coordinates(rows)
        centred = queries - self._global_fit(self._views).centres[which]
        fits = self._local_fits(self._views, queries, which)
        return np.array([row @ fit.frames[which] for row, fit in zip(centred, fits, strict=True)])

    def neighbourhoods(self, X: Any, domain: str | None = None) -> Iterator[Neighbourhood]:
        """For each row of ``X``, what a local model needs. The fit must have had a bandwidth.

        The weights sum to their effective number of rows.
        """
        rows, which = new_rows(self, X, domain)
        if self._views is None:
            raise ValueError("Only a fit with a bandwidth has neighbourhoods.")
        queries = self._views[which].coordinates(rows)
        for query, fit in zip(queries, self._local_fits(self._views, queries, which), strict=True):
            weights = _weights(fit.log_weights)
            yield Neighbourhood(
                np.vstack(_labelled_scores(self._views, fit)),
                weights * weights.sum() / (weights @ weights),
                (query - fit.centres[which]) @ fit.frames[which],
            )

    def _global_fit(self, views: list[View]) -> _LocalFit:
        """The fitted frames and centres in the views' coordinates, with equal weights."""
        frames = [getattr(self, f"{prefix}components_").T for prefix in PREFIXES[: len(views)]]
        return _LocalFit(
            [f if v.basis is None else v.basis.T @ f for v, f in zip(views, frames, strict=True)],
            centres(*class_means([view.domain for view in views]), self.shared),
            np.zeros(sum(view.domain.n for view in views)),
        )

    def _local_fits(self, views: list[View], rows: np.ndarray, which: int) -> Iterator[_LocalFit]:
        overall = self._global_fit(views)
        scores = _labelled_scores(views, overall)
        for query in (rows - overall.centres[which]) @ overall.frames[which]:
            distances = [np.square((own - query) / self.bandwidth).sum(axis=1) for own in scores]
            yield self._local_fit(views, overall, [-0.5 * own for own in distances])

    def _local_fit(
        self, views: list[View], overall: _LocalFit, log_weights: list[np.ndarray]
    ) -> _LocalFit:
        """Refit with these weights, or keep the global fit if under two classes have any."""
        covariances, means, counts = [], [], []
        for view, logs in zip(views, log_weights, strict=True):
            memberships = np.eye(len(view.domain.labels))[view.domain.codes]
            memberships *= _weights(logs)[:, None]
            moments = soft_moments(view.domain.X, memberships)
            means.append(moments.means)
            counts.append(moments.counts)
            if np.count_nonzero(moments.counts) > 1:
                squares = np.maximum(np.square(memberships).sum(axis=0), LEAST_WEIGHT**2)
                own = shrink(moments, moments.counts**2 / squares, self.shrinkage, view.p)
                covariances += [own] if own.total.any() else []
        needed = counts[:1] if self.shared else counts
        if np.all(np.greater(needed, 0), axis=0).sum() < 2 or len(covariances) < len(needed):
            return overall
        found = self._search(covariances, means, counts, overall.frames[: len(needed)])
        warn_unless_converged(found, "A local RLD fit")
        frames = found.frames * len(views) if self.shared else found.frames
        # A joint rotation is free. Spend it on keeping the scores comparable between rows.
        turn = polar(np.vstack(frames).T @ np.vstack(overall.frames))
        origins = centres(means, counts, self.shared)
        return _LocalFit([frame @ turn for frame in frames], origins, np.concatenate(log_weights))


def _weights(logs: np.ndarray) -> np.ndarray:
    relative = np.exp(logs - logs.max(initial=-np.inf))
    return np.where(relative < LEAST_WEIGHT, 0.0, relative)


def _labelled_scores(views: list[View], fit: _LocalFit) -> list[np.ndarray]:
    triples = zip(views, fit.centres, fit.frames, strict=True)
    return [(view.domain.X - centre) @ frame for view, centre, frame in triples]
