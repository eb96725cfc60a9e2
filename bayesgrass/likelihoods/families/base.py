"""What every family offers."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import NUMPY, Arrays

# Past this, a difference of two log gammas is rounding error, which a sampler would climb.
LOG_LARGEST_SHAPE = math.log(1e8)


def capped(xp: Arrays, logs: Any) -> Any:
    """The log of a shape parameter, such as degrees of freedom, levelled off where it is vast."""
    return logs - xp.softplus(logs - LOG_LARGEST_SHAPE)


class Law(NamedTuple):
    """The law of each row's response. The arrays are tensors, or share leading axes of draws.

    Attributes
    ----------
    signal : (..., outputs, rows)
        The link's values.
    log_spread : (..., rows) or (..., 1)
        The log of the noise's scale, in the family's units. None for a family that has none.
    shape : (..., k)
        The family's own parameters, unconstrained, in the order of its ``priors``.
    blur : (..., rows)
        The variance that missing cells give the signal. It joins the noise's.
    """

    family: "Family"
    signal: Any
    log_spread: Any
    shape: Any
    blur: Any = None

    @property
    def level(self) -> Any:
        """The signal (..., rows) of a family with one output."""
        return self.signal[..., 0, :]

    def parameter(self, k: int) -> Any:
        """One of ``shape`` (..., 1). PyTensor would not know that a slice has length 1."""
        return self.shape[..., k, None]

    def logpdf(self, y: np.ndarray, xp: Arrays = NUMPY) -> Any:
        """The log density or probability (..., rows) of responses (rows,), on y's own scale."""
        return self.family.log_density(xp, self, y)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self.family.cdf(self, y)

    def expected(self) -> np.ndarray:
        """The mean response, or the median for a family whose mean may not exist."""
        return self.family.expected(self)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.family.draw(self, rng)


class Family(ABC):
    """A subclass is a frozen dataclass of plain numbers, since it is saved with a fit.

    Attributes
    ----------
    has_spread
        Whether its noise has a scale, which may then vary along the directions.
    has_mean
        Whether `expected` is a mean. If not, it is a median.
    is_discrete
        Whether the responses are whole numbers.
    reach
        The size of signal that explains most of a response, which scales the link's prior.
    """

    name: ClassVar[str]
    has_spread: ClassVar[bool] = False
    has_mean: ClassVar[bool] = True
    is_discrete: ClassVar[bool] = True
    reach: ClassVar[float] = 1.0

    @classmethod
    @abstractmethod
    def of(cls, y: np.ndarray) -> Self:
        """The family, with its units frozen from these responses."""

    @property
    def outputs(self) -> int:
        """How many functions of the scores it takes."""
        return 1

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        """The mean and SD of the normal prior of each of its own parameters."""
        return {}

    @classmethod
    def check(cls, y: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Refuse a response outside the family, naming its row. NaN is a missing response."""
        y = np.asarray(y, dtype=float)
        allowed, wanted = cls.support(y)
        if len(bad := np.flatnonzero(~(allowed & np.isfinite(y)) & ~np.isnan(y))):
            row = bad[0] if rows is None else rows[bad[0]]
            others = f", and {len(bad) - 1} more rows are as bad" if len(bad) > 1 else ""
            raise ValueError(
                f"family={cls.name!r} needs {wanted}, but the response in row {row} is "
                f"{y[bad[0]]:g}{others}."
            )

    @staticmethod
    def support(y: np.ndarray) -> tuple[np.ndarray, str]:
        """Which responses are possible, and that in words."""
        return (y >= 0) & (y == np.floor(y)), "whole numbers that are not negative"

    @abstractmethod
    def log_density(self, xp: Arrays, law: Law, y: np.ndarray) -> Any: ...

    @abstractmethod
    def cdf(self, law: Law, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def expected(self, law: Law) -> np.ndarray: ...

    @abstractmethod
    def draw(self, law: Law, rng: np.random.Generator) -> np.ndarray: ...
