"""Ordered classes, by the cumulative logit. The responses are the codes 0, 1, ..."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit

from ..arrays import NUMPY, Arrays
from .base import Law
from .classes import Classes

# Stands for the infinite cuts at the two ends.
FAR = 1e4


@dataclass(frozen=True)
class Ordered(Classes):
    """P(y ≤ k) = sigmoid(cut_k − signal). The cuts average 0, and their gaps are learnt.

    ``ranks`` gives each code's place k in the order, if that is not the code itself.
    """

    ranks: tuple[int, ...] = ()

    name = "ordered"
    reach = 3.0

    @property
    def outputs(self) -> int:
        return 1

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        usual = math.log(8 / self.count)
        return {f"log gap {k}": (usual, 1.0) for k in range(1, self.count - 1)}

    def _edges(self, xp: Arrays, law: Law, codes: np.ndarray) -> Any:
        """The lower cut (..., len(codes)) of each of these classes; one past the last is FAR."""
        ends = np.select([codes == 0, codes == self.count], [-FAR, FAR], 0.0)
        if self.count == 2:
            return ends
        steps = np.triu(np.ones((self.count - 2, self.count - 1)), 1)
        cuts = np.pad(steps - steps.mean(axis=1, keepdims=True), ((0, 0), (1, 1)))
        return xp.exp(law.shape) @ cuts[:, codes] + ends

    def log_probabilities(self, law: Law) -> np.ndarray:
        edges = self._edges(NUMPY, law, np.arange(self.count + 1))[..., None, :]
        low, high = edges[..., :-1], edges[..., 1:]
        level = law.level[..., None]
        logs = log_expit(high - level) + log_expit(level - low) + np.log(-np.expm1(low - high))
        return logs[..., self._places(np.arange(self.count))]

    def _places(self, y: np.ndarray) -> np.ndarray:
        return np.take(self.ranks or range(self.count), y.astype(int))

    def log_density(self, xp: Arrays, law: Law, y: np.ndarray) -> Any:
        codes = self._places(y)
        low, high = self._edges(xp, law, codes), self._edges(xp, law, codes + 1)
        inside = -xp.softplus(law.level - high) - xp.softplus(low - law.level)
        if self.count == 2:
            return inside
        middle = np.arange(1, self.count - 1)[:, None] == codes
        return inside + xp.log(-xp.expm1(-xp.exp(law.shape))) @ middle.astype(float)
