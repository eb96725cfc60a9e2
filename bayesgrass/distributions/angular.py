"""The angular Gaussian prior: the span of normal vectors."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.base import FrameDistribution, FrameRV
from bayesgrass.distributions.parameters import fixed_value, frame_lengths, present_value
from bayesgrass.distributions.transforms import Expansion, FrameTransform
from bayesgrass.geometry.frames import polar
from bayesgrass.ops import orthonormalize
from bayesgrass.ops.polar import Polar, nearest_frame


class Colouring(Expansion):
    """The latent is that of a uniform frame Q, and the value is the nearest frame to LQ.

    L is a square root of the covariance. The latent's law does not depend on it, so a covariance
    that is learnt or nearly singular makes no funnel.
    """

    name = "colouring"

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        root = inputs[3]
        white = orthonormalize(_whitened(value, root))
        return super().forward(white @ (nearest_frame(_coloured(white, root)).mT @ value))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return nearest_frame(_coloured(orthonormalize(value), inputs[3]))


def _is_diagonal(root: Any) -> bool:
    """A diagonal root is kept as a column (..., p, 1)."""
    return (root.shape if isinstance(root, np.ndarray) else root.type.shape)[-1] == 1


def _coloured(matrix: Any, root: Any) -> Any:
    return root * matrix if _is_diagonal(root) else root @ matrix


def _whitened(matrix: TensorVariable, root: TensorVariable) -> TensorVariable:
    if _is_diagonal(root):
        return matrix / root
    return pt.linalg.solve_triangular(root, matrix, lower=True, b_ndim=2)


def _diagonal(root: TensorVariable) -> TensorVariable:
    return root[..., 0] if _is_diagonal(root) else (root * np.eye(root.type.shape[-1])).sum(-1)


class AngularGaussianRV(FrameRV):
    """Its parameters are any p × d frame, which carries the shape, and the covariance's root."""

    name = "angular_gaussian"
    signature = "(p,d),(p,k)->(p,d)"
    _print_name = ("AngularGaussian", "\\operatorname{AngularGaussian}")
    transform: FrameTransform = Colouring()

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        shapes, roots = params
        matrices = _coloured(rng.standard_normal(shapes.shape), roots)
        if not np.isfinite(matrices).all():
            raise ValueError("cov must be finite and positive definite.")
        return polar(matrices)

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        (p, d), root = params[0].type.shape[-2:], params[1]
        white = _whitened(frame, root)
        # Gram–Schmidt gives the determinant without squaring the condition number.
        lengths = (orthonormalize(white) * white).sum(axis=-2)
        return -d * pt.log(_diagonal(root)).sum(-1) - p * pt.log(lengths).sum(-1)

    def latent_log_density(
        self, frame: TensorVariable, latent: TensorVariable, *params: TensorVariable
    ) -> TensorVariable:
        if not isinstance(frame.owner.op, Polar):  # A transform of the user's choice.
            return self.log_density(frame, *params)
        return pt.zeros_like(latent[..., 0, 0])

    def start(self, *params: TensorVariable) -> TensorVariable:
        return nearest_frame(_coloured(*params))

    def checked(self, logp: TensorVariable, *params: TensorVariable) -> TensorVariable:
        if fixed_value(params[1]) is not None:
            return logp
        return check_parameters(logp, _diagonal(params[1]) > 0, msg="cov is positive definite")


class AngularGaussian(FrameDistribution):
    """The law of the span of d independent N(0, Σ) vectors.

    The density of a frame Q with respect to `Uniform` is

        det(Σ)^(−d/2) det(QᵀΣ⁻¹Q)^(−p/2).

    It is normalised, favours the directions in which Σ is large, and ignores Σ's overall size. A
    value is a p × d frame whose basis is uniform within its span. Draws are exact.

    Parameters
    ----------
    cov : array or tensor (..., p, p), or (p,) for a diagonal
        Σ, symmetric and positive definite. It may be random.
    d : int, optional
        The number of directions. By default, the last length of ``dims``, ``shape`` or
        ``observed``.

    Examples
    --------
    >>> import pymc as pm
    >>> prior = AngularGaussian.dist(cov=[4.0, 1.0, 1.0], d=1)
    >>> float(np.exp(pm.logp(prior, np.eye(3, 1)).eval(mode="FAST_COMPILE")).round(4))
    4.0
    """

    rv_op = AngularGaussianRV()

    @classmethod
    def dist(cls, cov: Any, d: Any = None, **kwargs: Any) -> TensorVariable:
        root = _root(cov)
        p, d = frame_lengths("AngularGaussian", root.type.shape[-2], d, kwargs.get("shape"))
        return super().dist([pt.as_tensor(np.eye(p, d)), root], **kwargs)


class FirmAngularRV(AngularGaussianRV):
    name = "firm_angular_gaussian"
    transform = Expansion()


class FirmAngularGaussian(AngularGaussian):
    """The same law in the centred form, which suits data that fix the frame whatever Σ is."""

    rv_op = FirmAngularRV()


def _root(cov: Any) -> TensorVariable:
    """The Cholesky factor of a covariance, or the roots of a diagonal one as a column."""
    value = present_value(cov)
    shape = tuple(cov.shape.eval(mode="FAST_COMPILE")) if value is None else value.shape
    if not shape or not shape[-1] or (len(shape) > 1 and shape[-1] != shape[-2]):
        raise ValueError(f"cov must have shape (..., p, p) or (p,), not {shape}.")
    if value is not None:
        root = _checked_root(value.astype(float))
        if fixed_value(cov) is not None:
            return pt.as_tensor(root)
    p = int(shape[-1])
    if len(shape) == 1:
        return pt.sqrt(pt.specify_shape(cov.astype("float64"), p))[:, None]
    square = pt.specify_shape(cov.astype("float64"), (None,) * (cov.ndim - 2) + (p, p))
    return pt.linalg.cholesky(square)


def _checked_root(cov: np.ndarray) -> np.ndarray:
    if not np.isfinite(cov).all():
        raise ValueError("cov holds NaN or infinite values.")
    if cov.ndim == 1:
        if cov.min() <= 0:
            raise ValueError(f"The variances in cov must be positive, not {cov.min()}.")
        return np.sqrt(cov)[:, None]
    if np.abs(cov - cov.mT).max() > 1e-8 * np.abs(cov).max():
        raise ValueError("cov must be symmetric.")
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise ValueError(
            "cov must be positive definite. The covariance of more columns than rows is singular: "
            "add a small multiple of the identity."
        ) from None
