"""The polar factor as a PyTensor op."""

from collections.abc import Sequence
from typing import Any

from pytensor.tensor import TensorVariable

from bayesgrass.kernels.polar import polar_factors, polar_gradient
from bayesgrass.ops.base import KernelOp, is_used


class Polar(KernelOp):
    kernel = staticmethod(polar_factors)
    gufunc_signature = "(p,d)->(p,d),(d,d),(d)"
    batched = 1

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        if is_used(cotangents[1]) or is_used(cotangents[2]):
            raise NotImplementedError("The symmetric factor has no gradient.")
        return [PolarGradient()(*outputs, cotangents[0])]


class PolarGradient(KernelOp):
    kernel = staticmethod(polar_gradient)
    gufunc_signature = "(p,d),(d,d),(d),(p,d)->(p,d)"
    batched = 4


def nearest_frame(matrix: Any) -> TensorVariable:
    """The polar factor of each (p, d) matrix. Unlike Gram–Schmidt's, it turns with the columns."""
    return Polar()(matrix)[0]
