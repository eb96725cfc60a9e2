"""What a fit settles before and after sampling. All of it is plain data, which is saved."""

from typing import Any, NamedTuple

import numpy as np

from ...data import Domain
from .scaling import Scaling

FRAME_NAMES = ("eta", "gamma")
FEATURE_DIMS = ("feature", "target_feature")


class Setup(NamedTuple):
    """Everything that defines a model but its dimension.

    ``domains`` are as the model sees them. ``extras`` is an estimator's own state, and ``notes``
    says what the posterior is conditional on.
    """

    domains: list[Domain]
    scalings: list[Scaling]
    shared: bool
    likelihood: str
    extras: dict[str, Any]
    notes: tuple[str, ...] = ()
    prior: str = "uniform"
    prior_means: list[np.ndarray] | None = None
    prior_sigma: float | None = None
    penalty: str | None = None
    penalty_sigma: float = 1.0
    refusal: str = ""

    @property
    def frame_names(self) -> list[str]:
        """The posterior variable of each domain."""
        return [FRAME_NAMES[0 if self.shared else k] for k in range(len(self.domains))]


class Transfer(NamedTuple):
    """Whether the source helped with the target.

    Attributes
    ----------
    probability : float
        The posterior probability, from even odds, that the domains are tied.
    strength : float
        From 0 to 1: how much of the source's structure carries over.
    helped : bool
        Whether the odds of a tie are at least 3 to 1.
    """

    probability: float
    strength: float
    helped: bool

    def __repr__(self) -> str:
        figures = f"probability={self.probability:.3g}, strength={self.strength:.2g}"
        return f"Transfer({figures}, helped={self.helped})"
