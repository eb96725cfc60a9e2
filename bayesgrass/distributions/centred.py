"""What the priors with a centre and a scale share."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.base import FrameDistribution
from bayesgrass.distributions.parameters import as_mean, as_sigma, check_frame_shape, present_value


class CentredDistribution(FrameDistribution):
    """Base class of the priors that take ``mean`` and ``sigma``."""

    @classmethod
    def dist(cls, mean: Any, sigma: Any, **kwargs: Any) -> TensorVariable:
        mean = as_mean(mean)
        check_frame_shape(kwargs.get("shape"), *mean.type.shape[-2:])
        return super().dist([mean, as_sigma(sigma)], **kwargs)


def sine_gram(frame: TensorVariable, mean: TensorVariable) -> TensorVariable:
    """A d × d matrix whose eigenvalues are sin²θ, for the angles between the two spans."""
    if _share_random_centre(frame, mean):
        cosines = _overlaps(frame, mean)
        return np.eye(mean.type.shape[-1]) - (cosines[..., None, :] * cosines[..., None, :, :]).sum(
            -1
        )
    outside = outside_part(frame, mean)
    return outside.mT @ outside


def squared_sines(frame: TensorVariable, mean: TensorVariable) -> TensorVariable:
    """The trace of `sine_gram`: the squared chordal distance."""
    if _share_random_centre(frame, mean):
        return mean.type.shape[-1] - pt.sqr(_overlaps(frame, mean)).sum(axis=(-2, -1))
    return pt.sqr(outside_part(frame, mean)).sum(axis=(-2, -1))


def outside_part(matrix: TensorVariable, mean: TensorVariable) -> TensorVariable:
    """The part of ``matrix`` that is orthogonal to the span of ``mean``."""
    return matrix - mean @ (mean.mT @ matrix)


def _share_random_centre(frame: TensorVariable, mean: TensorVariable) -> bool:
    """Whether to give up angles under 1e-7 so as not to hold p numbers a frame and a particle."""
    single = all(mean.type.broadcastable[:-2]) and frame.ndim >= max(mean.ndim, 3)
    return single and present_value(mean) is None


def _overlaps(frames: TensorVariable, mean: TensorVariable) -> TensorVariable:
    """QᵀM for many frames and one centre, as one matrix product."""
    p, d = mean.type.shape[-2:]
    centre = mean.squeeze(tuple(range(mean.ndim - 2)))
    batch = [frames.shape[i] if n is None else n for i, n in enumerate(frames.type.shape[:-2])]
    return (frames.mT.reshape((-1, p)) @ centre).reshape((*batch, d, d))
