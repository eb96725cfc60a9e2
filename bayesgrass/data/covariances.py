"""Class covariances, shrunk so that the likelihood of a frame stays bounded.

With f_y the class proportions, S_y the class covariances, S_W their average, S_B the covariance
of the class means, and ν = shrinkage·p imagined rows,

    T = (1 − ρ)·S_W + ρ·tr(S_W + S_B)/p·I,  ρ = ν / (ν + n − C),
    S̃_y = ((n_y − 1)·S_y + ν·T) / (n_y − 1 + ν),  S̃ = Σ f_y·S̃_y + S_B.

Without shrinkage a frame can turn into the null space of a class with at most p rows.
"""

import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc

from ..errors import BayesgrassWarning
from .domain import Domain
from .moments import Moments, weighted_mean, weighted_scatter


class Covariances(NamedTuple):
    """f_y, S̃_y, S_B and S̃. Classes with no rows are left out."""

    proportions: np.ndarray
    classes: np.ndarray
    between: np.ndarray
    total: np.ndarray

    def likelihood_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights w and matrices A with L(Q) = Σ w_k·log|QᵀA_kQ|, LAD's gain per observation."""
        weights = np.append(0.5, -0.5 * self.proportions)
        return weights, np.concatenate([self.total[None], self.classes])

    def require_invertible(self, basis: np.ndarray | None = None) -> None:
        """Refuse a class covariance that is singular, on the span of ``basis`` if one is given."""
        classes = self.classes if basis is None else basis.T @ self.classes @ basis
        scale = np.sqrt(np.diagonal(classes, axis1=1, axis2=2).max(axis=0))
        try:
            scaled = classes / np.outer(*[np.where(scale > 0, scale, 1.0)] * 2)
            np.linalg.cholesky(scaled - 1e-12 * np.eye(len(scale)))
        except np.linalg.LinAlgError:
            raise ValueError(
                "The covariance of a class is singular, as when it has no more rows than there are "
                "columns, so the likelihood has no maximum. Raise shrinkage (the default is 1)."
            ) from None


def shrunken_covariances(
    domain: Domain, shrinkage: float = 1.0, *, basis: np.ndarray | None = None
) -> Covariances:
    """A domain's covariances. Its rows may be coordinates on a ``basis`` (p, k) of their span."""
    if isinstance(shrinkage, bool) or not isinstance(shrinkage, Real) or not 0 <= shrinkage < 1e9:
        raise ValueError(f"shrinkage must be a number, 0 or more; got {shrinkage!r}.")
    squares = np.diag(domain.scatter)
    if not squares.any():
        raise ValueError("Every feature is constant over the labelled rows of a domain.")
    if basis is not None:
        squares = (basis @ domain.scatter * basis).sum(axis=1)
        squares[squares < 1e-14 * squares.max()] = 0.0
    strength = shrinkage * len(squares)
    added = strength / (strength + domain.n) * squares.mean()
    swamped = squares < min(added / 2, squares.mean() / 30)
    most = added > 100 * np.median(squares[squares > 0])
    if most or (swamped.any() and (swamped & _telling(domain, squares, basis)).any()):
        warnings.warn(
            "The columns differ so much in scale that shrinkage swamps most of them, or one that "
            "carries the response. Standardise them first, or pass shrinkage=0.",
            BayesgrassWarning,
            stacklevel=2,
        )
    moments = Moments(domain.counts, domain.means, domain.scatters)
    return shrink(moments, domain.counts, shrinkage, len(squares))


def _telling(domain: Domain, squares: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """Columns whose class means differ beyond chance, and at least half as much as any column's."""
    classes = np.count_nonzero(domain.counts)
    gaps = domain.means - domain.mean
    between = domain.counts @ np.square(gaps if basis is None else gaps @ basis.T)
    shares = np.clip(between / np.where(squares > 0, squares, np.inf), 0, 1)
    if classes < 2 or domain.n < 3 * classes:
        return np.zeros(len(shares), bool)
    chance = betaincc((classes - 1) / 2, (domain.n - classes) / 2, shares)
    return (chance < 1e-3 / len(shares)) & (shares > shares.max() / 2)


def shrink(moments: Moments, sizes: np.ndarray, shrinkage: float, p: int) -> Covariances:
    """The covariances of possibly weighted moments, whose classes are worth ``sizes`` rows."""
    seen = moments.counts > 0
    counts, means, spare = moments.counts[seen], moments.means[seen], np.maximum(sizes[seen] - 1, 0)
    proportions = counts / counts.sum()
    classes = moments.scatters[seen] / counts[:, None, None]
    between = weighted_scatter(means, weighted_mean(means, proportions), proportions)
    if shrinkage > 0:
        strength = shrinkage * p
        within = np.tensordot(proportions, classes, 1)
        rho = strength / (strength + spare.sum())
        goal = (1 - rho) * within + rho * np.trace(within + between) / p * np.eye(len(within))
        for covariance, own in zip(classes, spare, strict=True):
            covariance[:] = (own * covariance + strength * goal) / (own + strength)
    total = np.tensordot(proportions, classes, 1) + between
    return Covariances(proportions, classes, between, total)
