"""What SIR, LAD and RLD share: reading the domains, and scoring rows on the fitted frames."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import null_space
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags

from ...data import Domain
from ...data.contrasts import mean_contrasts
from ...data.covariances import Covariances, shrunken_covariances
from ...errors import BayesgrassWarning
from ...geometry.frames import orientation, polar
from ...geometry.optimize import Minimum
from ..inputs import PREFIXES, TwoDomainTransformerMixin, check_components, fit_domains, new_rows
from ..settings import check_count, check_number


class View(NamedTuple):
    """A domain in the coordinates where its frame is sought: ``(x - origin) @ basis``, or x."""

    domain: Domain
    origin: np.ndarray
    basis: np.ndarray | None

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.basis is None else (rows - self.origin) @ self.basis

    def lifted(self, frame: np.ndarray) -> np.ndarray:
        return frame if self.basis is None else self.basis @ frame

    @property
    def p(self) -> int:
        """The number of the user's columns."""
        return len(self.origin)

    def covariances(self, shrinkage: float) -> Covariances:
        return shrunken_covariances(self.domain, shrinkage, basis=self.basis)


def common_views(domains: list[Domain], d: int) -> list[View]:
    """The domains in one set of coordinates, fewer than the columns if the rows are few.

    Off the span of the rows every covariance is a multiple of the identity, so that span and d
    further directions hold a best frame. Nothing is lost, and no p × p matrix is formed.
    """
    origin = domains[0].mean
    few = sum(domain.n for domain in domains) + d < len(origin)
    if not (few and all(domain.complete for domain in domains)):
        return [View(domain, origin, None) for domain in domains]
    rows = np.vstack([*(domain.X - origin for domain in domains), np.zeros((d, len(origin)))])
    basis = np.linalg.qr(rows.T).Q
    return [View(domain.transformed(origin, basis), origin, basis) for domain in domains]


def centres(means: list[np.ndarray], counts: list[np.ndarray], shared: bool) -> list[np.ndarray]:
    """Each domain's origin: the source's mean, or with two frames its common classes' average."""
    if shared or len(means) == 1:
        return [np.average(means[0], axis=0, weights=counts[0])] * len(means)
    common = np.all(np.greater(counts, 0), axis=0)
    return [own[common].mean(axis=0) for own in means]


def turned_to_match(frames: list[np.ndarray], views: list[View]) -> list[np.ndarray]:
    """Turn the target's frame, within its span, to bring its class means nearest the source's."""
    if len(frames) == 1:
        return frames
    means, counts = class_means([view.domain for view in views])
    plus, minus = mean_contrasts(means, counts, by_rows=False, center=True)
    source, target = plus @ frames[0], -minus @ frames[1]
    return [frames[0], frames[1] @ polar(target.T @ source)]


def class_means(domains: list[Domain]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The domains' class means, and their counts."""
    return [domain.means for domain in domains], [domain.counts for domain in domains]


def check_search(max_iter: Any, tol: Any) -> None:
    """Refuse settings that the optimiser cannot use."""
    check_count(max_iter, "max_iter", 1)
    check_number(tol, "tol", positive=True)


def warn_unless_converged(found: Minimum, name: str) -> None:
    """Say so if a search stopped short of a maximum."""
    if not found.converged:
        warnings.warn(
            f"{name} stopped after {found.n_iter} steps, short of a maximum. Raise max_iter or "
            "shrinkage, or standardise the columns.",
            BayesgrassWarning,
            stacklevel=4,
        )


class Directions(ClassNamePrefixFeaturesOutMixin, TwoDomainTransformerMixin, BaseEstimator):
    """A transformer that finds one frame for each domain from class or slice moments."""

    n_components: int
    kind: str
    slices: Any
    shrinkage: float
    components_: np.ndarray

    def _frames(self, views: list[View], d: int) -> list[np.ndarray]:
        """One frame for each view, in its coordinates."""
        raise NotImplementedError

    def _shares_frame(self) -> bool:
        return False

    def fit(self, X: Any, y: Any = None, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X, y : shapes (n, p) and (n,)
            The source. It may be a Dask collection.
        X_target, y_target : shapes (m, q) and (m,), optional
            The target. Rows whose response is missing are not used.
        """
        shared = self._shares_frame()
        options = {"kind": self.kind, "slices": self.slices, "same_columns": shared}
        domains = fit_domains(self, X, y, X_target, y_target, **options)
        d = check_components(self.n_components, min(domain.p for domain in domains))
        means, counts = class_means(domains)
        if not shared and np.all(np.greater(counts, 0), axis=0).sum() < 2:
            raise ValueError(
                "A frame of its own needs labelled target rows in at least two of the source's "
                f"classes or slices, but y_target has the counts {counts[-1].tolist()}. "
                "RLD(shared=True) and CDE need none."
            )
        groups = [domains] if shared else [[domain] for domain in domains]
        views = [view for group in groups for view in common_views(group, d)]
        frames = [view.lifted(f) for view, f in zip(views, self._frames(views, d), strict=True)]
        # Each direction's largest source loading is positive; the target's follows it.
        signs = orientation(frames[0])
        origins = centres(means, counts, shared)
        for prefix, frame, centre in zip(PREFIXES, frames, origins, strict=False):
            setattr(self, f"{prefix}components_", (frame * signs).T)
            setattr(self, f"{prefix}center_", centre)
        self.n_components_ = self._n_features_out = d
        self.kind_ = domains[0].kind
        # The target's frame could be reflected in these directions of the scores at no cost.
        self._untied = np.zeros((d, 0))
        if len(groups) == 2:
            spread = mean_contrasts(means, counts, by_rows=False, center=True)[0]
            self._untied = null_space(spread @ self.components_.T, rcond=1e-6)
        return self

    def transform(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Scores (n, d) of rows of the target if there is one, or of ``domain="source"``."""
        return self._scores(*new_rows(self, X, domain))

    def _scores(self, rows: np.ndarray, which: int) -> np.ndarray:
        centre = getattr(self, f"{PREFIXES[which]}center_")
        return (rows - centre) @ getattr(self, f"{PREFIXES[which]}components_").T

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
