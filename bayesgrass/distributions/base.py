"""What the priors share: their support, their checks, and their registration with PyMC."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, _support_point
from pymc.distributions.shape_utils import maybe_resize
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pymc.logprob.transform_value import TransformedValue
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle

from bayesgrass.distributions.parameters import (
    as_observed,
    fixed_value,
    is_orthonormal,
)
from bayesgrass.distributions.transforms import Expansion, FrameTransform, with_frame_shape
from bayesgrass.distributions.variables import MatrixRV
from bayesgrass.ops import orthonormalize
from bayesgrass.ops.orthonormal import GramSchmidt
from bayesgrass.ops.polar import Polar


class FrameRV(MatrixRV):
    """A random frame, whose parameters are a centre and perhaps a scale.

    Densities are with respect to the uniform probability measure on frames.
    """

    transform: FrameTransform = Expansion()

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        """The log density, for a frame and parameters that are known to be valid."""
        raise NotImplementedError

    def latent_log_density(
        self, frame: TensorVariable, latent: TensorVariable, *params: TensorVariable
    ) -> TensorVariable:
        """What is added to the transform's ``log_jac_det`` to give the latent's log density."""
        return self.log_density(frame, *params)

    def mode_log_density(
        self, frame: TensorVariable, *params: TensorVariable
    ) -> tuple[TensorVariable, str | None]:
        """See `mode_logp`."""
        return self.log_density(frame, *params), None

    def start(self, *params: TensorVariable) -> TensorVariable:
        """A frame at which the density is finite."""
        return params[0]

    def checked(self, logp: TensorVariable, *params: TensorVariable) -> TensorVariable:
        """Add the checks that could not be made when the distribution was built."""
        mean, *scale = params
        conditions = [sigma > 0 for sigma in scale if fixed_value(sigma) is None]
        if not _is_made_orthonormal(mean) and fixed_value(mean) is None:
            conditions.append(is_orthonormal(mean))
        if not conditions:
            return logp
        message = "sigma > 0, and mean has orthonormal columns"
        return check_parameters(logp, *conditions, msg=message)


class FrameDistribution(Continuous):
    """Base class of the priors."""

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Any:
        if observed is not None:
            observed = as_observed(observed)
        return super().__new__(cls, name, *args, observed=observed, **kwargs)


def mode_logp(rv: TensorVariable, value: Any) -> tuple[TensorVariable, str | None]:
    """The log density to maximise in a search for the mode, and a note if it is not ``logp``.

    ``rv`` is any random variable. If it is a frame, ``value`` is taken to be orthonormal.
    """
    op = rv.owner.op
    if not isinstance(op, FrameRV):
        return pm.logp(rv, value, warn_rvs=False), None
    params = op.dist_params(rv.owner)
    logp, note = op.mode_log_density(with_frame_shape(value, params[0]), *params)
    return op.checked(logp, *params), note


def _is_made_orthonormal(x: TensorVariable) -> bool:
    """Whether the graph itself shows that ``x`` holds frames, which saves a check at each step."""
    if x.owner is None:
        return False
    op = x.owner.op
    if isinstance(op, TransformedValue) or (isinstance(op, DimShuffle) and op.is_left_expand_dims):
        return _is_made_orthonormal(x.owner.inputs[0])
    if isinstance(op, FrameRV):
        return True
    return x.index == 0 and isinstance(op, GramSchmidt | Polar)


@_logprob.register(FrameRV)
def _frame_logp(op: FrameRV, values: Any, rng: Any, size: Any, *params: Any, **_: Any) -> Any:
    (value,) = values
    if value.owner is not None and isinstance(value.owner.op, TransformedValue):
        frame, latent = value.owner.inputs
        if _is_made_orthonormal(frame):
            return op.checked(op.latent_log_density(frame, latent, *params), *params)

    p, d = params[0].type.shape[-2:]
    static = value.type.shape[-2:]
    if value.ndim < 2 or static[0] not in (None, p) or static[1] not in (None, d):
        raise ValueError(f"The frames are {p} × {d}, but the value's shape is {value.type.shape}.")
    value = with_frame_shape(value, params[0])
    # The density sees only the span, so its gradient has no part that leaves the frames.
    frame, inside = orthonormalize(value), is_orthonormal(value)
    logp = pt.switch(inside, op.log_density(frame, *params), -float("inf"))
    return maybe_resize(op.checked(logp, *params), size)


@_support_point.register(FrameRV)
def _frame_support_point(op: FrameRV, rv: TensorVariable, rng: Any, size: Any, *params: Any) -> Any:
    start = op.start(*params)
    scales = [x for x, ndim in zip(params, op.ndims_params, strict=True) if not ndim]
    batch = pt.zeros_like(scales[0]) if scales else pt.zeros(())
    return start + maybe_resize(batch, size)[..., None, None]


@_default_transform.register(FrameRV)
def _frame_transform(op: FrameRV, rv: TensorVariable) -> FrameTransform:
    return op.transform
