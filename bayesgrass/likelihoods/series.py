"""The smooth link in terms of either array library: its series, and their priors.

The link is a Gaussian process of finite rank: a series in the features of ``kernels.hermite``, with
independent normal coefficients whose SD depends on the degree alone. So its law does not change
when the scores turn. The noise's log scale is a second such series, of degree 0 or 2.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..kernels.hermite import hermite_features, hermite_series_gradient
from .arrays import NUMPY, Arrays
from .blur import blurred
from .families import Family, Law
from .link import feature_tables

# The smooth link's highest degree at each d. Beyond these it is 2.
DEGREES = {1: 14, 2: 8, 3: 5, 4: 4, 5: 3, 6: 3}
# The quadratic terms level off at this many SDs from the centre.
REACH = 4.0
MOST_FEATURES = 300

# The mean and SD of each log amplitude, for a signal of about unit size. The decay is the link's
# smoothness: the change in log SD with each degree above the third.
SIGNAL_PRIOR = {
    "linear": (math.log(0.5), 1.0),
    "quadratic": (math.log(0.2), 1.2),
    "higher": (math.log(0.1), 1.2),
    "decay": (-0.45, 0.25),
}
SPREAD_PRIOR = {"linear": (math.log(0.1), 1.2), "quadratic": (math.log(0.04), 1.2)}


@cache
def _tables(d: int, degree: int, is_smooth: bool) -> tuple[np.ndarray, ...]:
    powers, lower = feature_tables(d, degree)
    window = np.array([0.25 / d, REACH**-2]) * is_smooth
    return powers[:-1].copy(), lower[:-1].copy(), window


class Series(NamedTuple):
    """Functions of d scores, and the prior of their coefficients (outputs, F).

    Coefficient k is N(0, τ_k²), where log τ = base + amplitudes @ design, and the amplitudes are
    N(centres, widths²).
    """

    d: int
    degree: int
    is_smooth: bool
    outputs: int
    base: np.ndarray
    design: np.ndarray
    names: list[str]
    centres: np.ndarray
    widths: np.ndarray

    def log_sds(self, amplitudes: Any) -> Any:
        return self.base + amplitudes @ self.design

    def values(self, scores: Any, coefficients: Any, xp: Arrays = NUMPY) -> Any:
        """At scores (..., d, rows): (..., outputs, rows), or (..., outputs, 1) at degree 0."""
        if self.degree == 0:
            return coefficients
        if self.degree == 1:
            return coefficients[..., :1] + coefficients[..., 1:] @ scores
        return xp.series(scores, coefficients, *_tables(*self[:3]))

    def features(self, scores: np.ndarray) -> np.ndarray:
        """The features (F, rows) of one draw's scores."""
        if self.degree < 2:
            return np.vstack([np.ones(scores.shape[1]), scores])[: len(self.base)]
        return hermite_features(np.ascontiguousarray(scores), *_tables(*self[:3]))

    def gradients(self, scores: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The gradients (outputs, d, rows) in one draw's scores."""
        stack = np.repeat(scores[None], self.outputs, axis=0)
        if self.degree < 2:
            return np.zeros_like(stack) + (coefficients[:, 1:, None] if self.degree else 0.0)
        arrays = stack, coefficients[:, None].copy(), np.ones_like(stack[:, :1])
        return hermite_series_gradient(*arrays, *_tables(*self[:3]))[0]

    def turned(self, coefficients: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """The coefficients of the same functions in the scores turnᵀu."""
        scores = 1.5 * np.random.default_rng(0).standard_normal((self.d, 4 * len(self.base)))
        values = coefficients @ self.features(scores)
        return np.linalg.lstsq(self.features(turn.T @ scores).T, values.T)[0].T


def _series(
    d: int,
    degree: int,
    is_smooth: bool,
    outputs: int,
    constant: float,
    size: float,
    priors: dict[str, tuple[float, float]],
) -> Series:
    """``constant`` is the intercept's SD, and ``size`` scales every SD."""
    degree = degree if d else 0
    counts = np.array([math.comb(d + k - 1, k) if k else 1 for k in range(degree + 1)])
    degrees = np.repeat(np.arange(degree + 1), counts)
    patterns = {
        "linear": degrees == 1,
        "quadratic": degrees == 2,
        "higher": degrees >= 3,
        "decay": np.maximum(degrees - 3, 0),
    }
    names = [name for name in priors if patterns[name].any()]
    # An amplitude is the size of its first degree's whole part, whatever d is.
    base = np.log(size * np.where(degrees, counts[np.minimum(degrees, 3)] ** -0.5, constant))
    design = np.array([patterns[name] for name in names], dtype=float).reshape(-1, len(degrees))
    centres, widths = np.array([priors[name] for name in names]).reshape(-1, 2).T
    return Series(d, degree, is_smooth, outputs, base, design, names, centres, widths)


class Link(NamedTuple):
    """The values that give a law to the rows: tensors, or arrays with leading axes of draws.

    Attributes
    ----------
    signal : (..., outputs, F)
        The link's coefficients.
    spread : (..., 1, Q)
        Those of the noise's log scale, its constant first. Q is 0 if the family has no scale.
    shape : (..., k)
        The family's own parameters.
    """

    signal: Any
    spread: Any
    shape: Any


@dataclass(frozen=True)
class LinkForm:
    """What is fixed about a link. With a ``degree`` it is a polynomial, and otherwise smooth."""

    family: Family
    d: int
    varying: bool = False
    degree: int | None = None

    def __post_init__(self) -> None:
        if self.varying and not self.family.has_spread:
            raise ValueError(
                f"spread='varying' needs a family with a noise scale, not {self.family.name!r}."
            )
        if (terms := math.comb(self.d + (self.degree or 2), self.d)) > MOST_FEATURES:
            raise ValueError(
                f"The link has {terms} terms in {self.d} directions, and the limit is "
                f"{MOST_FEATURES}. Use fewer directions, a lower degree, or the inverse likelihood."
            )

    @cached_property
    def series(self) -> dict[str, Series]:
        """The signal's and, if the family has one, the spread's."""
        family, is_smooth = self.family, self.degree is None
        degree = DEGREES.get(self.d, 2) if self.degree is None else self.degree
        signal = _series(self.d, degree, is_smooth, family.outputs, 2, family.reach, SIGNAL_PRIOR)
        spread = _series(self.d, 2 * self.varying, True, 1, 1.5, 1, SPREAD_PRIOR)
        return {"signal": signal} | ({"spread": spread} if family.has_spread else {})

    @property
    def blurs(self) -> bool:
        """Whether `law` can take uncertain scores: the family needs a noise for them to join."""
        return self.d > 0 and self.family.has_spread

    def law(
        self,
        link: Link,
        scores: Any,
        offset: Any = None,
        xp: Arrays = NUMPY,
        moves: Any = None,
        shifts: Any = None,
    ) -> Law:
        """The law of rows with these scores (..., d, rows). An offset is added to the signal.

        At d = 0 the scores are an empty array (0, rows). For the rest, see `blurred`.
        """
        values = partial(self.series["signal"].values, coefficients=link.signal, xp=xp)
        signal, blur = (
            (values(scores), None)
            if moves is None
            else blurred(values, scores, moves, self.d, shifts)
        )
        log_spread = None
        if self.d == 0:
            signal = signal + np.zeros(scores.shape[-1])
        if self.family.has_spread:
            log_spread = self.series["spread"].values(scores, link.spread, xp)[..., 0, :]
        signal = signal if offset is None else signal + offset
        return Law(self.family, signal, log_spread, link.shape, blur)
