"""The kernels of the conditional likelihood as PyTensor ops."""

from collections.abc import Sequence
from typing import Any

from bayesgrass.kernels.polynomial import polynomial_gram, polynomial_gram_gradient
from bayesgrass.kernels.regression import regression_evidence
from bayesgrass.ops.base import KernelOp, is_used


class PolynomialGram(KernelOp):
    """See ``kernels.polynomial``. The cost must be symmetric in the Gram matrix."""

    kernel = staticmethod(polynomial_gram)
    gufunc_signature = "(q,d),(b,w,m),(f,d),(f,d)->(f,f)"
    batched = 1
    integer_inputs = (2, 3)

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        return self.gradients(inputs, PolynomialGramGradient()(inputs[0], *cotangents, *inputs[1:]))


class PolynomialGramGradient(KernelOp):
    kernel = staticmethod(polynomial_gram_gradient)
    gufunc_signature = "(q,d),(f,f),(b,w,m),(f,d),(f,d)->(q,d)"
    batched = 2
    integer_inputs = (3, 4)


class RegressionEvidence(KernelOp):
    """See ``kernels.regression``. The gradients come from the same pass as the value."""

    kernel = staticmethod(regression_evidence)
    gufunc_signature = "(k,f,f),(k,t),(two),(t)->(),(k,f,f),(k,t),(two)"
    batched = 3
    integer_inputs = (3,)

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        if any(map(is_used, cotangents[1:])):
            raise NotImplementedError("The regression's evidence has no second derivative.")
        factor = cotangents[0][..., None]
        _, grams, scales, prior = outputs
        return self.gradients(
            inputs, factor[..., None, None] * grams, factor[..., None] * scales, factor * prior
        )
