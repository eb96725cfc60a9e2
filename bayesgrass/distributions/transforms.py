"""Unconstrained latent variables for frames, which samplers move in place of the frames."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable
from scipy.special import multigammaln

from bayesgrass.distributions.variables import MatrixRV
from bayesgrass.geometry.frames import wishart_roots
from bayesgrass.ops import orthonormalize, projected_logdet

# A Gaussian matrix with fewer than d + SPARE_ROWS rows is often nearly singular. The frame then
# turns so fast with the latent that NUTS diverges.
SPARE_ROWS = 10


class FrameTransform(Transform):
    """A many-to-one map from a latent matrix to a frame.

    ``forward`` is random: it draws from the latent's law given the frame. So ``backward`` undoes
    it, and it takes prior draws of the frame to prior draws of the latent, which is how SMC makes
    its first particles. The frame's ``logp`` plus ``log_jac_det`` is the latent's normalised
    density.
    """

    ndim_supp = 2


def standard_normal_logp(latent: TensorVariable) -> TensorVariable:
    """Log density of matrices of independent standard normal entries."""
    p, d = latent.type.shape[-2:]
    return -0.5 * pt.sqr(latent).sum(axis=(-2, -1)) - 0.5 * p * d * np.log(2 * np.pi)


def expansion_logp(latent: TensorVariable, rows: int) -> TensorVariable:
    """Log density of QR, with Q uniform and R that of a standard normal matrix of ``rows`` rows."""
    p, d = latent.type.shape[-2:]
    if rows == p:
        return standard_normal_logp(latent)
    log_det = projected_logdet(latent, np.eye(p)[None])[..., 0] - d * np.log(2)
    constant = multigammaln(p / 2, d) - multigammaln(rows / 2, d)
    return standard_normal_logp(latent) + 0.5 * (rows - p) * log_det + constant


def expansion_rows(p: int, d: int) -> int:
    """The ``rows`` of an `Expansion`. A square one must be free to change its orientation."""
    return p if p == d else max(p, d + SPARE_ROWS)


def bartlett_factors(rng: np.random.Generator, count: int, p: int, d: int) -> np.ndarray:
    """Draws of R in the QR decomposition of a p × d `Expansion` latent."""
    return wishart_roots(rng, count, expansion_rows(p, d), d)


def fresh_draw(variable: MatrixRV, *params: Any) -> TensorVariable:
    """A draw with a generator of its own, which PyMC seeds when it compiles the graph."""
    return variable(*params, rng=pt.random.shared_rng(seed=None), return_next_rng=True)[1]


class ExpansionRV(MatrixRV):
    """The latent of `Expansion`, given its Gram–Schmidt frame."""

    name = "expansion"
    signature = "(p,d)->(p,d)"

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        (frames,) = params
        return frames @ bartlett_factors(rng, *frames.shape)


class Expansion(FrameTransform):
    """The frame is the orthonormalised latent (after Jauch, Hoff and Dunson 2021).

    A standard normal latent gives a uniform frame, so its density stands in for the Jacobian.
    Where p is small, that density is tilted away from singular matrices, which keeps it uniform.
    """

    name = "expansion"

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return fresh_draw(ExpansionRV(), value)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return orthonormalize(value)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        latent = with_frame_shape(value, inputs[2])
        return expansion_logp(latent, expansion_rows(*latent.type.shape[-2:]))


def with_frame_shape(value: Any, like: TensorVariable) -> TensorVariable:
    """``value`` with the static p and d of ``like``."""
    value = pt.as_tensor(value)
    if value.type.shape[-2:] == like.type.shape[-2:]:
        return value
    return pt.specify_shape(value, (None,) * (value.ndim - 2) + like.type.shape[-2:])
