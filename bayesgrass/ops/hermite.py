"""The smooth link's series as a PyTensor op."""

from collections.abc import Sequence
from typing import Any

from bayesgrass.kernels.hermite import hermite_series, hermite_series_gradient
from bayesgrass.ops.base import KernelOp


class HermiteSeries(KernelOp):
    """See ``kernels.hermite``."""

    kernel = staticmethod(hermite_series)
    gufunc_signature = "(d,n),(o,f),(f,d),(f,d),(two)->(o,n)"
    batched = 2
    integer_inputs = (2, 3)

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        pulled = HermiteSeriesGradient()(*inputs[:2], *cotangents, *inputs[2:], return_list=True)
        return self.gradients(inputs, *pulled)


class HermiteSeriesGradient(KernelOp):
    kernel = staticmethod(hermite_series_gradient)
    gufunc_signature = "(d,n),(o,f),(o,n),(f,d),(f,d),(two)->(d,n),(o,f)"
    batched = 3
    integer_inputs = (3, 4)
