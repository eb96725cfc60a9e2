"""The few functions that a formula needs, so that it is written once for NumPy and PyTensor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..kernels.hermite import hermite_series
from ..kernels.orthonormal import gram_schmidt

type Function = Callable[..., Any]


class Arrays(NamedTuple):
    """One array library. `NUMPY` is here, and ``smooth.TENSORS`` is PyTensor's."""

    square: Function
    exp: Function
    expm1: Function
    log: Function
    log1p: Function
    sigmoid: Function
    softplus: Function
    gammaln: Function
    orthonormalize: Function
    series: Function


def _batched(kernel: Function, varying: int) -> Function:
    """A kernel's first output, for matrices with any leading axes that broadcast."""

    def run(*arrays: np.ndarray) -> np.ndarray:
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays[:varying]))
        stacks = [
            np.array(np.broadcast_to(x, batch + x.shape[-2:]), dtype=float, order="C")
            for x in arrays[:varying]
        ]
        flat = [x.reshape(int(np.prod(batch)), *x.shape[-2:]) for x in stacks]
        result = kernel(*flat, *arrays[varying:])[0]
        return result.reshape(batch + result.shape[1:])

    return run


NUMPY = Arrays(
    square=np.square,
    exp=np.exp,
    expm1=np.expm1,
    log=np.log,
    log1p=np.log1p,
    sigmoid=special.expit,
    softplus=lambda x: np.logaddexp(0.0, x),
    gammaln=special.gammaln,
    orthonormalize=_batched(gram_schmidt, 1),
    series=_batched(hermite_series, 2),
)
