"""Missing cells: their law given a row's other cells, under a normal model of the columns.

A missing cell is not filled with a guess and forgotten. Its row carries the conditional mean, and
the spread about it is integrated over, by the likelihood or by `modelling.averaging`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

MOST_ROWS, MOST_MODES, ROUNDS = 2000, 60, 12
# A row's spread is held as at most this many vectors, and all the rows' in this many numbers.
MOST_VECTORS, MOST_CELLS = 32, 2**22


@dataclass(frozen=True)
class Gaps:
    """``(x - centre) / scale`` is normal, with the covariance ``modes @ modes.T + noise·I``."""

    centre: np.ndarray
    scale: np.ndarray
    modes: np.ndarray
    noise: float

    @classmethod
    def learn(cls, X: np.ndarray, blocks: list[slice]) -> "Gaps":
        """By EM. The levels of a category, in each of the ``blocks``, share a scale."""
        if len(X) > MOST_ROWS:
            # Each column keeps some of the rows that have it.
            some = np.random.default_rng(0).choice(len(X), MOST_ROWS, replace=False)
            X = X[np.union1d(some, np.isnan(X).argmin(axis=0))]
        X, missing = X.astype(float), np.isnan(X)
        centre, variance = np.nanmean(X, axis=0), np.nanvar(X, axis=0)
        variance[variance <= (1e-14 * centre) ** 2] = 0.0
        for block in blocks:
            variance[block] = variance[block].sum() / (block.stop - block.start - 1)
        model = cls(centre, np.sqrt(variance), np.zeros((len(centre), 0)), 1.0)
        for _ in range(ROUNDS if missing.any() else 1):
            rows = model.filled(X)
            centre = rows.mean(axis=0)
            vectors = model.spread(missing[missing.any(axis=1)]).reshape(-1, len(centre))
            scaled = np.vstack([rows - centre, vectors[vectors.any(axis=1)]]) / model._units
            model = cls(centre, model.scale, *_shrunken(scaled, len(X)))
        return model

    def filled(self, X: np.ndarray) -> np.ndarray:
        """The rows, with each missing cell at its mean given the others."""
        missing = np.isnan(X)
        if not missing.any():
            return X
        X = X.astype(float)
        for rows, cells, precision in self._patterns(missing):
            scores = np.nan_to_num((X[rows] - self.centre) / self._units) @ self.modes
            means = (self.modes[cells] @ np.linalg.solve(precision, scores[..., None]))[..., 0]
            X[rows[:, None], cells] = self.centre[cells] + self.scale[cells] * means
        return X

    def spread(self, missing: np.ndarray, count: int | None = None) -> np.ndarray:
        """Vectors (rows, count, p) whose outer products sum to each row's conditional covariance.

        That is exact for up to ``count`` missing cells. For more, the variances are exact, and the
        covariances are about right on average over the rows.
        """
        p, k = self.modes.shape
        if count is None:
            affordable = max(MOST_CELLS // max(missing.size, 1), 2)
            count = min(missing.sum(axis=1).max(initial=1), affordable, MOST_VECTORS)
        vectors = np.zeros((len(missing), count, p))
        rng = np.random.default_rng(0)
        for rows, cells, precision in self._patterns(missing):
            shared = np.linalg.solve(np.linalg.cholesky(precision), self.modes[cells].mT).mT
            if (m := cells.shape[1]) <= count:
                roots = np.linalg.cholesky(shared @ shared.mT + np.eye(m))
            else:
                sketch = rng.standard_normal((len(rows), k + m, count))
                roots = shared @ sketch[:, :k] + sketch[:, k:]
                roots *= np.sqrt((np.vecdot(shared, shared) + 1) / np.vecdot(roots, roots))[
                    ..., None
                ]
            roots *= self.noise**0.5 * self.scale[cells, None]
            vectors[rows[:, None], : roots.shape[2], cells] = roots
        return vectors

    @property
    def _units(self) -> np.ndarray:
        return np.where(self.scale > 0, self.scale, np.inf)

    def _patterns(self, missing: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of rows that lack equally many cells: which rows, which cells, and the precision
        of their scores on the modes, times the noise."""
        counts, k = missing.sum(axis=1), self.modes.shape[1]
        whole = self.modes.T @ self.modes + self.noise * np.eye(k)
        for count in np.unique(counts[counts > 0]):
            chosen = np.flatnonzero(counts == count)
            for rows in np.array_split(chosen, 1 + len(chosen) * k * max(k, count) // MOST_CELLS):
                cells = np.nonzero(missing[rows])[1].reshape(len(rows), count)
                yield rows, cells, whole - self.modes[cells].mT @ self.modes[cells]


def _shrunken(rows: np.ndarray, n: int) -> tuple[np.ndarray, float]:
    """The modes and noise of ``rows.T @ rows / n``, shrunk towards no correlation.

    The amount is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010), or less
    where the rows are many: it would flatten the slopes that fill the gaps.
    """
    p, tall = rows.shape[1], len(rows) >= rows.shape[1]
    gram = (rows.T @ rows if tall else rows @ rows.T) / n
    total, squares = np.trace(gram), np.vdot(gram, gram)
    k = min(p - 1, len(gram), MOST_MODES)
    if k == 0 or squares * p <= total**2:
        return np.zeros((p, 0)), 1.0
    oracle = (squares + total**2) / ((n + 1) * (squares - total**2 / p))
    share = np.clip(min(oracle, (p / n) ** 1.5), 1e-4, 1.0)
    values, axes = eigh(gram, subset_by_index=(len(gram) - k, len(gram) - 1))
    if not tall:
        axes = rows.T @ axes / np.sqrt(n * np.maximum(values, 1e-12))
    rest = max(total - values.sum(), 0) / (p - k)
    modes = axes * np.sqrt((1 - share) * np.maximum(values - rest, 0))
    return np.ascontiguousarray(modes), float((1 - share) * rest + share * total / p)
