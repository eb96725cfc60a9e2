"""A positive response, through a learnt Box–Cox power."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import wrightomega

from ..arrays import Arrays
from .base import Law
from .normal import noise_floor, robust_units
from .student import Student

# Box and Cox's transform misses part of the real line, where the noise would lose some of its
# mass. With this share of a logarithm it misses none, so the density is normalised.
LOGARITHM = 0.02
# Beyond e to this power a float overflows.
LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Positive(Student):
    """With t = log y − centre, 0.98·(exp(λt) − 1)/λ + 0.02·t, over ``width``, is Student t."""

    name = "positive"
    has_mean = False

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        cls.check(y)
        centre, width = robust_units(np.log(y))
        return cls(centre, width, noise_floor(y, width * math.exp(centre)))

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        return super().priors | {"power": (0.5, 0.5)}

    @staticmethod
    def support(y: np.ndarray) -> tuple[np.ndarray, str]:
        return y > 0, "numbers above 0"

    def standardize(self, xp: Arrays, law: Law, y: np.ndarray) -> tuple[Any, Any]:
        # An impossible response is given a safe stand-in, and no density.
        log_y, power = np.log(np.where(y > 0, y, 1.0)), law.parameter(1)
        t = log_y - self.centre
        growth = (1 - LOGARITHM) * xp.expm1(power * t)
        z = growth * (1 / (power * self.width)) + LOGARITHM / self.width * t
        return z, xp.log1p(growth) + np.where(y > 0, -log_y - math.log(self.width), -np.inf)

    def restore(self, law: Law, z: np.ndarray) -> np.ndarray:
        power, odds = law.parameter(1), (1 - LOGARITHM) / LOGARITHM
        omega = wrightomega(power * self.width * z / LOGARITHM + odds + math.log(odds))
        direct = self.width * z / LOGARITHM + (odds - omega) / power
        # Two forms of one root: each is exact where the other cancels or underflows.
        t = np.where(omega > 1, np.log(np.maximum(omega, 1) / odds) / power, direct)
        return np.exp(np.clip(self.centre + t, -LARGEST_LOG, LARGEST_LOG))

    def cdf(self, law: Law, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.where(y > 0, super().cdf(law, y), 0.0)
