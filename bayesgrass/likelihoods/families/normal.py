"""A real response with normal noise, and the units that the other real families share."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from ..arrays import NUMPY, Arrays
from .base import Family, Law

# In units of the responses' width: the noise's least and greatest scale, and its usual one.
FINEST, WIDEST, USUAL = 1e-3, 30.0, 0.5
LOG_SHARE = 2 * math.log(USUAL / WIDEST)


def robust_units(y: np.ndarray) -> tuple[float, float]:
    """A centre, and a width that is the SD of a normal sample but ignores a few wild values."""
    low, centre, high = np.quantile(y, [0.05, 0.5, 0.95])
    return float(centre), float((high - low) / 3.29 or y.std() or 1.0)


def noise_floor(y: np.ndarray, width: float) -> float:
    """The least noise, in units of ``width``, that keeps tied responses from seeming exact.

    On a grid, a response's density times the step then stays below 1. A value that many rows share,
    such as a limit of detection, raises the floor with the chance that two rows are tied.
    """
    gaps = np.diff(np.sort(y))
    # Values that differ by rounding error are ties too.
    apart = gaps > 1e-9 * width
    if apart.all() or not apart.any():
        return FINEST
    counts = np.bincount(np.append(0, apart.cumsum()))
    tied = counts @ (counts - 1) / (len(y) * (len(y) - 1))
    return float(max(FINEST, 0.4 * gaps[apart].min() / width, 0.3 * tied))


@dataclass(frozen=True)
class Normal(Family):
    """(y − centre)/width is the signal plus noise, whose scale stays above ``floor``."""

    centre: float
    width: float
    floor: float

    name = "normal"
    has_spread = True
    is_discrete = False

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        centre, width = robust_units(y)
        return cls(centre, width, noise_floor(y, width))

    @staticmethod
    def support(y: np.ndarray) -> tuple[np.ndarray, str]:
        return np.isfinite(y), "finite numbers"

    def squared_scale(self, xp: Arrays, law: Law) -> Any:
        """The noise's scale is about USUAL·exp(log_spread), between the floor and WIDEST."""
        own = self.floor**2 + WIDEST**2 * xp.sigmoid(2 * law.log_spread + LOG_SHARE)
        return own if law.blur is None else own + law.blur

    def scale(self, law: Law) -> np.ndarray:
        return np.sqrt(self.squared_scale(NUMPY, law))

    def standardize(self, xp: Arrays, law: Law, y: np.ndarray) -> tuple[Any, Any]:
        """The response on the signal's scale, and the log of that map's slope."""
        return (y - self.centre) / self.width, -math.log(self.width)

    def restore(self, law: Law, z: np.ndarray) -> np.ndarray:
        """Undo `standardize`."""
        return self.centre + self.width * z

    def noise_log_density(self, xp: Arrays, law: Law, squares: Any) -> Any:
        return -0.5 * squares - 0.5 * math.log(2 * math.pi)

    def noise_cdf(self, law: Law, noise: np.ndarray) -> np.ndarray:
        return ndtr(noise)

    def noise_draw(self, law: Law, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(law.level.shape)

    def log_density(self, xp: Arrays, law: Law, y: np.ndarray) -> Any:
        (z, log_slope), variance = self.standardize(xp, law, y), self.squared_scale(xp, law)
        squares = xp.square(z - law.level) / variance
        return self.noise_log_density(xp, law, squares) + (log_slope - 0.5 * xp.log(variance))

    def cdf(self, law: Law, y: np.ndarray) -> np.ndarray:
        z, _ = self.standardize(NUMPY, law, y)
        return self.noise_cdf(law, (z - law.level) / self.scale(law))

    def expected(self, law: Law) -> np.ndarray:
        return self.restore(law, law.level)

    def draw(self, law: Law, rng: np.random.Generator) -> np.ndarray:
        return self.restore(law, law.level + self.scale(law) * self.noise_draw(law, rng))
