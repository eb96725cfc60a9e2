"""Unordered classes, by the softmax. The responses are the codes 0, 1, ..."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_softmax

from ..arrays import Arrays
from .base import Family, Law


@dataclass(frozen=True)
class Classes(Family):
    """The signal holds orthonormal contrasts of the logits, so no class is a reference."""

    count: int

    name = "classes"
    reach = 2.0

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        cls.check(y)
        return cls(max(int(y.max()) + 1, 2))

    @property
    def outputs(self) -> int:
        return self.count - 1

    def log_probabilities(self, law: Law) -> np.ndarray:
        """Of each class, (..., rows, classes)."""
        return log_softmax(law.signal.mT @ helmert(self.count), axis=-1)

    def probabilities(self, law: Law) -> np.ndarray:
        return np.exp(self.log_probabilities(law))

    def log_density(self, xp: Arrays, law: Law, y: np.ndarray) -> Any:
        contrasts, codes = helmert(self.count).T, y.astype(int)
        own = contrasts[codes].T
        if self.count == 2:
            return -xp.softplus(law.level * (-2 * own[0]))
        # Odds against the row's own class overflow only where its probability is below 1e-300.
        odds = xp.exp(contrasts @ law.signal - (law.signal * own).sum(axis=-2)[..., None, :])
        return -xp.log1p((odds * (1.0 - np.eye(self.count)[:, codes])).sum(axis=-2))

    def cdf(self, law: Law, y: np.ndarray) -> np.ndarray:
        return (self.probabilities(law) * (np.arange(self.count) <= y[..., None])).sum(axis=-1)

    def expected(self, law: Law) -> np.ndarray:
        return self.probabilities(law) @ np.arange(self.count)

    def draw(self, law: Law, rng: np.random.Generator) -> np.ndarray:
        below = self.probabilities(law).cumsum(axis=-1)[..., :-1]
        return (below < rng.random((*below.shape[:-1], 1))).sum(axis=-1)
