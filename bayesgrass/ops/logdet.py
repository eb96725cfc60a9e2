"""Projected log-determinants as a PyTensor op."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesgrass.kernels.logdet import weighted_logdets
from bayesgrass.ops.base import KernelOp, is_used


class WeightedLogdets(KernelOp):
    """Σ_k c_k·log|M_k| and the log|M_k|: see ``kernels.logdet.weighted_logdets``.

    The sum's gradients come from the same pass. A cost that uses the log-determinants one by one
    needs a second pass.
    """

    kernel = staticmethod(weighted_logdets)
    gufunc_signature = "(p,d),(t),(k),(j,p,p),(r,p),(t,two)->(),(k),(p,d),(t)"
    batched = 3
    integer_inputs = (5,)

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Any]:
        frame, weights, coefficients, *fixed = inputs
        _, logdets, frame_gradient, weight_gradient = outputs
        if is_used(cotangents[2]) or is_used(cotangents[3]):
            raise NotImplementedError("Projected log-determinants have no second derivative.")
        factor = cotangents[0][..., None] if is_used(cotangents[0]) else pt.zeros(())
        if is_used(cotangents[1]):
            combined = cotangents[1] + factor * coefficients
            _, _, frame_gradient, weight_gradient = self(frame, weights, combined, *fixed)
        else:
            frame_gradient = factor[..., None] * frame_gradient
            weight_gradient = factor * weight_gradient
        return self.gradients(inputs, frame_gradient, weight_gradient, factor * logdets)


def projected_logdet(frame: Any, matrices: Any) -> TensorVariable:
    """Compute log|QᵀA_kQ| for each of several fixed matrices, with a gradient in the frame Q.

    Parameters
    ----------
    frame : tensor (..., p, d)
    matrices : array (K, p, p)
        Symmetric and fixed. A projection that is not positive definite gives NaN.

    Returns
    -------
    tensor (..., K)

    Examples
    --------
    >>> logdets = projected_logdet(np.eye(3)[:, :2], [np.diag([2.0, 3.0, 7.0])])
    >>> np.exp(logdets.eval(mode="FAST_COMPILE"))
    array([6.])
    """
    matrices = pt.as_tensor(matrices if isinstance(matrices, pt.Variable) else np.array(matrices))
    if matrices.ndim != 3:
        raise ValueError(f"matrices must have the shape (K, p, p), not {matrices.type.shape}.")
    if isinstance(matrices, pt.TensorConstant):
        data = matrices.data
        if not np.isfinite(data).all():
            raise ValueError("matrices holds NaN or infinite values.")
        if data.shape[1] != data.shape[2] or abs(data - data.mT).max() > 1e-8 * abs(data).max():
            raise ValueError("Each of the matrices must be square and symmetric.")
    count, p, _ = (
        matrices.shape[axis] if size is None else size
        for axis, size in enumerate(matrices.type.shape)
    )
    ones, index = pt.ones((count,)), pt.arange(count)
    layout = pt.stack([index, index], axis=1)
    return WeightedLogdets()(frame, ones, ones, matrices, pt.zeros((0, p)), layout)[1]
