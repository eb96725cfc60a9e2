"""The penalty βᵀPβ, for a projector P that is never formed."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Penalty:
    """Splits rows into free and penalised coordinates, and joins their coefficients again.

    P projects off the span of the thin orthonormal ``basis``, or on to it with ``on_span``. The
    larger part keeps the original columns as (redundant) coordinates, so no complement is built.
    A positive ``ridge`` ε makes the penalty P + ε(I − P), which leaves nothing free.
    """

    basis: np.ndarray
    on_span: bool = False
    ridge: float = 0.0

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The free and the penalised coordinates of each row."""
        if self.ridge:
            return rows[:, :0], self._stretch(rows)
        inside, outside = rows @ self.basis, self._outside(rows)
        return (outside, inside) if self.on_span else (inside, outside)

    def join(self, free: Any, penalized: Any) -> Any:
        """Coefficients of the original columns, from arrays or PyTensor variables."""
        if self.ridge:
            return self._stretch(penalized)
        outside, inside = (free, penalized) if self.on_span else (penalized, free)
        return self._outside(outside) + inside @ self.basis.T

    def _outside(self, rows: Any) -> Any:
        return rows - rows @ self.basis @ self.basis.T

    def _stretch(self, rows: Any) -> Any:
        outside = self._outside(rows)
        free, penalized = (outside, rows - outside) if self.on_span else (rows - outside, outside)
        return penalized + free / self.ridge**0.5
