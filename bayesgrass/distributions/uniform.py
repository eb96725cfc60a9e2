"""The uniform prior over subspaces."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.base import FrameDistribution, FrameRV
from bayesgrass.distributions.parameters import frame_lengths
from bayesgrass.geometry.frames import random_frames


class UniformRV(FrameRV):
    """Its one parameter is any p × d frame, which only carries the shape."""

    name = "uniform_frame"
    signature = "(p,d)->(p,d)"
    _print_name = ("UniformFrame", "\\operatorname{UniformFrame}")

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        count, p, d = params[0].shape
        return random_frames(rng, p, d, count)

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        # Not a constant, so that it has a gradient and follows any batch axes.
        return 0.0 * frame[..., 0, 0]

    def latent_log_density(
        self, frame: TensorVariable, latent: TensorVariable, *params: TensorVariable
    ) -> TensorVariable:
        batch = latent.type.shape[:-2]
        return pt.zeros_like(latent[..., 0, 0]) if None in batch else pt.constant(np.zeros(batch))


class Uniform(FrameDistribution):
    """The uniform law on d-dimensional subspaces of Rᵖ.

    A value is a p × d frame. Its span is uniform, and so is its basis within the span. The other
    priors' densities are taken with respect to this law, so its own log density is 0 (and -inf
    for a matrix whose columns are not orthonormal).

    Parameters
    ----------
    p, d : int, optional
        The number of features and of directions, 1 ≤ d ≤ p. By default they are the last two
        lengths of ``dims``, ``shape`` or ``observed``.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model(coords={"feature": list("abcde"), "component": [1, 2]}):
    ...     eta = Uniform("eta", dims=("feature", "component"))
    >>> pm.draw(eta, random_seed=1, mode="FAST_COMPILE").shape
    (5, 2)
    """

    rv_op = UniformRV()

    @classmethod
    def dist(cls, p: Any = None, d: Any = None, **kwargs: Any) -> TensorVariable:
        p, d = frame_lengths("Uniform", p, d, kwargs.get("shape"))
        return super().dist([pt.as_tensor(np.eye(p, d))], **kwargs)
