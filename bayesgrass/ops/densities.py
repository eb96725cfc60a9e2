"""The priors' kernels as PyTensor ops."""

from collections.abc import Sequence
from typing import Any

from bayesgrass.kernels.spline import cubic_spline
from bayesgrass.kernels.wrapped import cos_sinc, cos_sinc_gradient, wrapped_sum
from bayesgrass.ops.base import KernelOp, is_used


def _first_order_only(op: KernelOp, cotangents: Sequence) -> None:
    if any(map(is_used, cotangents)):
        raise NotImplementedError(f"{op} has no second derivative.")


class CubicSpline(KernelOp):
    kernel = staticmethod(cubic_spline)
    gufunc_signature = "(),(k,c)->(),()"
    batched = 1

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        _first_order_only(self, cotangents[1:])
        return self.gradients(inputs, cotangents[0] * outputs[1])


class CosSinc(KernelOp):
    kernel = staticmethod(cos_sinc)
    gufunc_signature = "(d,d)->(d,d),(d,d),(d),(d,d)"
    batched = 1

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        _first_order_only(self, cotangents[2:])
        return [CosSincGradient()(*outputs[2:], *cotangents[:2])]


class CosSincGradient(KernelOp):
    kernel = staticmethod(cos_sinc_gradient)
    gufunc_signature = "(d),(d,d),(d,d),(d,d)->(d,d)"
    batched = 4


class WrappedSum(KernelOp):
    kernel = staticmethod(wrapped_sum)
    gufunc_signature = "(d,d),(),(s)->(),(d,d),()"
    batched = 2

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        _first_order_only(self, cotangents[1:])
        weight = cotangents[0]
        return self.gradients(inputs, weight[..., None, None] * outputs[1], weight * outputs[2])
