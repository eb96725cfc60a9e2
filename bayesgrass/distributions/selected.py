"""The estimators' sparse prior, whose features are exactly zero when they are off."""

from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from scipy.special import betaln, gammaln, logsumexp

from bayesgrass.distributions.base import FrameDistribution, FrameRV
from bayesgrass.distributions.parameters import frame_lengths
from bayesgrass.geometry.frames import polar

# About how many features are on, a priori.
EXPECTED = 5.0


@cache
def log_set_prior(p: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """By size, from 0 to p: the log probability of any one set of features, and of that size."""
    sizes = np.arange(p + 1)
    each = np.where(sizes >= d, betaln(1 + sizes, max(p / EXPECTED, 1) + p - sizes), -np.inf)
    together = each + gammaln(p + 1) - gammaln(sizes + 1) - gammaln(p - sizes + 1)
    return each - logsumexp(together), together - logsumexp(together)


class SelectedRV(FrameRV):
    """Its one parameter is a p × d matrix, whose rows are 0 for features that are never on."""

    name = "selected_frame"
    signature = "(p,d)->(p,d)"
    _print_name = ("SelectedFrame", "\\operatorname{SelectedFrame}")

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        frames, d = np.zeros(params[0].shape), params[0].shape[-1]
        for frame, marks in zip(frames, params[0], strict=True):
            free = np.flatnonzero(marks[:, 0])
            size = rng.choice(len(free) + 1, p=np.exp(log_set_prior(len(free), d)[1]))
            frame[rng.choice(free, size, replace=False)] = polar(rng.standard_normal((size, d)))
        return frames

    def start(self, *params: TensorVariable) -> TensorVariable:
        return pt.as_tensor(np.eye(*params[0].type.shape[-2:]))

    def checked(self, logp: TensorVariable, *params: TensorVariable) -> TensorVariable:
        return logp

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        # Refused only when evaluated, since PyMC builds every variable's density to give one's.
        refusal = (
            "This sparse prior sets rows exactly to zero, so it has no density to sample or "
            "maximise by gradients. In a model of your own, use bg.Sparse."
        )
        return CheckAndRaise(ValueError, refusal)(frame[..., 0, 0], pt.all(frame > 2))


class Selected(FrameDistribution):
    """`Sparse` with no spike: a uniform frame on the features that are on, of which there are ≥ d.

    The share that is on has a Beta(1, p/5) prior. Only the features that ``free`` marks count.
    ``inference.sparse`` samples such a model.
    """

    rv_op = SelectedRV()

    @classmethod
    def dist(cls, p: Any = None, d: Any = None, free: Any = True, **kwargs: Any) -> TensorVariable:
        p, d = frame_lengths("Selected", p, d, kwargs.get("shape"))
        marks = np.ones((p, d)) * np.reshape(free, (-1, 1))
        if marks[:, 0].sum() < d:
            raise ValueError(f"Fewer than {d} columns vary, so there are not {d} directions.")
        return super().dist([pt.as_tensor(marks)], **kwargs)
