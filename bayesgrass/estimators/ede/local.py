"""One kernel-weighted fit at each query, and the choice of its bandwidth and λ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .path import Path
from .penalty import Penalty

type Folds = Sequence[tuple[np.ndarray, np.ndarray]]

# GCV tends to 0/0 as the smoother interpolates, so fits beyond this mean leverage are rejected.
MAX_LEVERAGE = 0.9
# Kernel scales are powers of two times the median squared distance. The search always covers
# the first to the second, and goes on towards the third for as long as narrower is better.
WIDEST, NARROW, NARROWEST = 3, -3, -16


class Space(Protocol):
    """Where the rows live: how far apart they are, and which directions go unpenalised."""

    def squared_distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    def local_penalty(
        self, query: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Penalty: ...


@dataclass(frozen=True)
class Smoother:
    """Fits weighted by exp(−squared distance / scale)."""

    space: Space
    X: np.ndarray
    Y: np.ndarray

    def _fit(
        self, query: np.ndarray, scale: float, rows: np.ndarray | slice = slice(None)
    ) -> tuple[Path, float]:
        """The path at a query, and the weight there when all of them sum to n."""
        X = self.X[rows]
        squares = self.space.squared_distances(query, X)
        # Relative to the nearest row, so that a far query does not lose all its weights.
        weights = np.exp((squares.min() - squares) / scale)
        penalty = self.space.local_penalty(query, X, weights)
        return Path(X, self.Y[rows], penalty, weights), 1 / weights.mean()

    def predict(self, queries: np.ndarray, scale: float, alphas: np.ndarray) -> np.ndarray:
        """Predictions (queries, m), with one λ for each column of Y."""
        fits = (self._fit(query, scale)[0].predict(query[None], alphas) for query in queries)
        return np.array([np.diagonal(fit[0]) for fit in fits])

    def choose(
        self, scales: np.ndarray | None, alphas: np.ndarray, folds: Folds | None, n_probes: int
    ) -> tuple[float, np.ndarray]:
        """The best scale, and the criterion (A, m) there.

        It is GCV, or with ``folds`` the held-out squared error, at up to ``n_probes`` rows.
        """
        probes: list[tuple[int, np.ndarray | slice]]
        if folds is None:
            probes = [(row, slice(None)) for row in range(len(self.X))]
        else:
            probes = [(row, train) for train, test in folds for row in test]
        # A fixed shuffle: every k-th row could fall in step with the order of the data.
        probes = [probes[i] for i in np.random.default_rng(0).permutation(len(probes))[:n_probes]]

        searching = scales is None
        if scales is None:
            squares = np.array([self.space.squared_distances(self.X[i], self.X) for i, _ in probes])
            apart = squares[squares > 1e-12 * squares.max()]
            typical = np.median(apart) if len(apart) else 1.0
            scales = typical * 2.0 ** np.arange(WIDEST, NARROWEST - 1, -1)
        criteria, totals = [], []
        for scale in scales:
            criteria.append(self._criterion(scale, alphas, probes, folds is None))
            totals.append(criteria[-1].min(axis=0).sum())
            best = int(np.argmin(totals))
            if searching and len(totals) > max(WIDEST - NARROW, best + 2):
                break
        if np.isinf(totals[best]):
            raise ValueError(
                "At every bandwidth and alpha the local fits interpolate the data. "
                "Use a wider bandwidth, a larger alpha, or selection='cv'."
            )
        return float(scales[best]), criteria[best]

    def _criterion(self, scale: float, alphas: np.ndarray, probes: list, gcv: bool) -> np.ndarray:
        errors, leverage = np.zeros((len(alphas), self.Y.shape[1])), np.zeros(len(alphas))
        for row, train in probes:
            path, own_weight = self._fit(self.X[row], scale, train)
            errors += (path.predict(self.X[[row]], alphas)[0] - self.Y[row]) ** 2 / len(probes)
            if gcv:
                leverage += own_weight * path.leverage(self.X[[row]], alphas)[0] / len(probes)
        usable = leverage < MAX_LEVERAGE
        errors[usable] /= (1 - leverage[usable, None]) ** 2
        errors[~usable] = np.inf
        return errors
