"""Orthonormalisation as a PyTensor op."""

from collections.abc import Sequence
from typing import Any

from pytensor.tensor import TensorVariable

from bayesgrass.kernels.orthonormal import gram_schmidt, gram_schmidt_gradient
from bayesgrass.ops.base import KernelOp, is_used


class GramSchmidt(KernelOp):
    kernel = staticmethod(gram_schmidt)
    gufunc_signature = "(p,d)->(p,d),(d,d)"
    batched = 1

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        if is_used(cotangents[1]):
            raise NotImplementedError("The triangular factor has no gradient.")
        return [GramSchmidtGradient()(*outputs, cotangents[0])]


class GramSchmidtGradient(KernelOp):
    kernel = staticmethod(gram_schmidt_gradient)
    gufunc_signature = "(p,d),(d,d),(p,d)->(p,d)"
    batched = 3


def orthonormalize(matrix: Any) -> TensorVariable:
    """The Gram–Schmidt frame of each (p, d) matrix, or NaN where the columns are dependent."""
    return GramSchmidt()(matrix)[0]
