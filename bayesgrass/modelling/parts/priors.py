"""The uniform prior of a frame, and the priors that have a centre."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..design import Design
from ..spec import Prior

# The default typical angle to the centre, in radians.
TYPICAL_ANGLE = 0.6


@dataclass(frozen=True)
class UniformPrior(Prior):
    is_uniform = True

    def frame(self, name: str, dims: tuple[str, str], design: Design, index: int) -> Any:
        from ...distributions import Uniform

        return Uniform(name, dims=dims)


@dataclass(frozen=True)
class CentredPrior(Prior):
    """The "procrustean" or "wrapped_normal" ``law``, with one of ``centres`` for each frame."""

    law: str
    centres: list[np.ndarray]
    sigma: float | None = None
    refusal: str = ""

    def frame(self, name: str, dims: tuple[str, str], design: Design, index: int) -> Any:
        from ...distributions import Procrustean, WrappedNormal

        (p, d), sigma = self.centres[index].shape, self.sigma
        if sigma is None:
            # A Procrustean prior needs √2 times the wrapped normal's sigma to be as wide.
            widening = 2 if self.law == "procrustean" else 1
            sigma = TYPICAL_ANGLE * np.sqrt(widening / max(p - d, 1))
        law = Procrustean if self.law == "procrustean" else WrappedNormal
        return law(name, mean=self.centres[index], sigma=sigma, dims=dims)

    def only(self, index: int) -> "CentredPrior":
        return replace(self, centres=[self.centres[min(index, len(self.centres) - 1)]])
