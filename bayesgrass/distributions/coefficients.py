"""The prior of EDEwP on the coefficients of a regression on frames (Shaw 2014, chapter 3)."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous
from pytensor.tensor import TensorVariable

from ..geometry.frames import horizontal
from .parameters import as_mean, as_sigma, check_frame_shape, fixed_value, is_orthonormal
from .variables import MatrixRV


class CoefficientRV(MatrixRV):
    name = "frame_coefficients"
    signature = "(r,s),(),()->(r,s)"
    _print_name = ("CoefficientPrior", "\\operatorname{CoefficientPrior}")

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        frames, tangent_sigma, normal_sigma = params
        noise = rng.standard_normal(frames.shape)
        across = horizontal(frames, noise)
        within = noise - across
        return tangent_sigma[:, None, None] * across + normal_sigma[:, None, None] * within


class CoefficientPrior(Continuous):
    """A Gaussian prior on the r × s coefficients B of a regression on frames.

    B has mean zero, and one scale for each of its two parts at the mean frame M::

        log p(B) = −‖(I − MMᵀ)B‖²/(2τ²) − ‖MᵀB‖²/(2ν²) − s(r − s) log τ − s² log ν − rs log √(2π)

    The density is normalised, with respect to Lebesgue measure on the entries of B. For noise σ,
    ``EDEwPRegressor(alpha=λ, ridge=ε)`` is the mode under τ = σ/√λ and ν = σ/√(ελ), and its
    "normal" penalty swaps the two. Both scales are finite: aligned frames never move along some
    directions of MᵀB, so a flat prior there would leave the posterior improper.

    Parameters
    ----------
    mean_frame : array or tensor (r, s)
        M, such as the ``mean_`` of `LandmarkFrames`. Only its span matters.
    tangent_sigma : float or tensor
        τ, the scale of the part tangent to the Grassmannian, which deforms the mean shape.
    normal_sigma : float or tensor
        ν, the scale of the part within the span of M.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model():
    ...     tau = pm.HalfNormal("tau")
    ...     coef = CoefficientPrior("coef", np.eye(6, 2), tangent_sigma=tau, normal_sigma=10.0)
    >>> pm.draw(coef, random_seed=1, mode="FAST_COMPILE").shape
    (6, 2)
    """

    rv_op = CoefficientRV()

    @classmethod
    def dist(
        cls, mean_frame: Any, tangent_sigma: Any, normal_sigma: Any, **kwargs: Any
    ) -> TensorVariable:
        frame = as_mean(mean_frame)
        check_frame_shape(kwargs.get("shape"), *frame.type.shape[-2:])
        return super().dist([frame, as_sigma(tangent_sigma), as_sigma(normal_sigma)], **kwargs)

    # PyMC registers the next two as plain functions of the variable and its parameters.
    def support_point(rv: Any, size: Any, *params: TensorVariable) -> TensorVariable:
        return pt.zeros_like(rv)

    def logp(
        value: Any, frame: TensorVariable, tangent: TensorVariable, normal: TensorVariable
    ) -> TensorVariable:
        r, s = frame.type.shape[-2:]
        within = frame.mT @ value
        across = value - frame @ within
        logp = (
            -0.5 * pt.square(across).sum(axis=(-2, -1)) / tangent**2
            - 0.5 * pt.square(within).sum(axis=(-2, -1)) / normal**2
            - s * (r - s) * pt.log(tangent)
            - s * s * pt.log(normal)
            - r * s * np.log(2 * np.pi) / 2
        )
        conditions = [tangent > 0, normal > 0]
        if fixed_value(frame) is None:
            conditions.append(is_orthonormal(frame))
        message = "both sigmas > 0, and mean_frame has orthonormal columns"
        return check_parameters(logp, *conditions, msg=message)
