"""A count, by the negative binomial law."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import betainc, expit, gammaln

from ..arrays import NUMPY, Arrays
from .base import Family, Law, capped

# The largest mean that NumPy's Poisson draws allow, with room to spare.
LARGEST_MEAN = 1e15


@dataclass(frozen=True)
class Count(Family):
    """The mean μ is rate·exp(signal), and the variance μ + μ²/k."""

    rate: float

    name = "count"

    @classmethod
    def of(cls, y: np.ndarray, exposure: np.ndarray | None = None) -> Self:
        cls.check(y)
        return cls(float((y.sum() + 0.5) / (len(y) if exposure is None else exposure.sum())))

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        return {"log k": (2.0, 2.0)}

    def _k_and_log_odds(self, xp: Arrays, law: Law) -> tuple[Any, Any]:
        log_k = capped(xp, law.parameter(0))
        return xp.exp(log_k), law.level + (math.log(self.rate) - log_k)

    def log_density(self, xp: Arrays, law: Law, y: np.ndarray) -> Any:
        possible = self.support(y)[0]
        y = np.where(possible, y, 0.0)
        k, log_odds = self._k_and_log_odds(xp, law)
        ways = xp.gammaln(y + k) - xp.gammaln(k) - np.where(possible, gammaln(y + 1), np.inf)
        return ways + y * log_odds - (y + k) * xp.softplus(log_odds)

    def cdf(self, law: Law, y: np.ndarray) -> np.ndarray:
        k, log_odds = self._k_and_log_odds(NUMPY, law)
        below = betainc(k, np.floor(np.maximum(y, 0)) + 1, expit(-log_odds))
        return np.where(y >= 0, below, 0.0)

    def expected(self, law: Law) -> np.ndarray:
        return self.rate * np.exp(np.minimum(law.level, math.log(LARGEST_MEAN / self.rate)))

    def draw(self, law: Law, rng: np.random.Generator) -> np.ndarray:
        k, _ = self._k_and_log_odds(NUMPY, law)
        means = rng.gamma(k, self.expected(law) / k)
        return rng.poisson(np.minimum(means, LARGEST_MEAN)).astype(float)
