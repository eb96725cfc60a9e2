"""The predictive law of rows with missing cells, for a likelihood that takes whole rows only."""

from functools import cache
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtri

from .columns import ColumnMap
from .design import Cases
from .gaps import MOST_VECTORS
from .laws import Law, Mixture, NumericLaw, Predictor, Quantiles, WholeNumbers

COPIES, THINNING = 32, 4


class Averaged(Predictor):
    """Averages a predictor over copies of each row, whose missing cells are drawn from their law.

    ``frames`` are rough, one for each domain: the draws are stratified along them.
    """

    def __init__(self, whole: Predictor, maps: list[ColumnMap], frames: list[np.ndarray]) -> None:
        self.whole, self.maps, self.frames = whole, maps, frames

    def law(self, cases: Cases) -> Law:
        return Copies(self.whole.law(self._copies(cases)))

    def mean(self, cases: Cases) -> np.ndarray:
        law = self.law(cases)
        return law.mean() if getattr(law, "has_mean", True) else Mixture(law).mean()[None]

    def _copies(self, cases: Cases) -> Cases:
        assert cases.extras.missing is not None
        vectors = self.maps[cases.domain].spread(cases.extras.missing, MOST_VECTORS)
        p = cases.X.shape[1]
        turns = np.linalg.svd(
            np.dstack([vectors[..., :p] @ self.frames[cases.domain], vectors[..., p:]])
        ).U
        copies = cases.take(np.repeat(np.arange(len(cases.X)), COPIES))
        moves, extras = np.vstack(_normal_points() @ turns.mT @ vectors), copies.extras
        if extras.covariates is not None:
            extras = extras._replace(covariates=extras.covariates + moves[:, p:])
        return copies._replace(X=copies.X + moves[:, :p], extras=extras)


@cache
def _normal_points() -> np.ndarray:
    """A Latin hypercube (copies, vectors) of unit variance, with each point's mirror image."""
    rng, half = np.random.default_rng(0), COPIES // 2
    sizes = ndtri(0.5 + (np.arange(half) + 0.5) / COPIES)
    sizes /= np.sqrt(np.mean(sizes**2))
    tries = rng.permuted(np.broadcast_to(sizes[:, None], (50, half, MOST_VECTORS)), axis=1)
    tries *= rng.choice([-1, 1], tries.shape)
    # The first few coordinates matter most, so they should be the least correlated.
    points = min(tries, key=lambda one: np.square(one[:, :3].T @ one[:, :3]).sum())
    return np.vstack([points, -points])


def _as_draws(values: np.ndarray) -> np.ndarray:
    """From (draws, rows × copies, ...) to (draws × copies, rows, ...)."""
    draws, _, *rest = values.shape
    return (
        values.reshape(draws, -1, COPIES, *rest).swapaxes(1, 2).reshape(draws * COPIES, -1, *rest)
    )


class Copies(NamedTuple):
    """A law of copied rows, in which each copy counts as a further draw."""

    inner: Law

    @property
    def has_mean(self) -> bool:
        return getattr(self.inner, "has_mean", True)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return _as_draws(self.inner.log_density(np.repeat(y, COPIES)))

    def mean(self) -> np.ndarray:
        return _as_draws(self.inner.mean())

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return _as_draws(self.inner.sample(rng))

    def components(self) -> Quantiles | WholeNumbers:
        parts = cast(NumericLaw, self.inner).components()
        if isinstance(parts, WholeNumbers):
            cdf = parts.cdf
            return WholeNumbers(
                lambda y: _as_draws(cdf(np.repeat(y, COPIES))), _as_draws(parts.mean)
            )
        return CopiedQuantiles(parts)


class CopiedQuantiles(NamedTuple):
    inner: Quantiles

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return _as_draws(self.inner.cdf(np.repeat(y, COPIES)))

    def density(self, y: np.ndarray) -> np.ndarray:
        return _as_draws(self.inner.density(np.repeat(y, COPIES)))

    def quantile(self, level: float) -> np.ndarray:
        return _as_draws(self.inner.quantile(level))
