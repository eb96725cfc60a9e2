"""How far a Gaussian tangent vector reaches, and the latent variable that is made from it."""

from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import gammainccinv, gammaln

from bayesgrass.distributions.centred import outside_part
from bayesgrass.distributions.parameters import check_sigma
from bayesgrass.distributions.transforms import (
    SPARE_ROWS,
    FrameTransform,
    bartlett_factors,
    expansion_logp,
    fresh_draw,
)
from bayesgrass.distributions.variables import MatrixRV
from bayesgrass.geometry.geodesics import exp_map, geodesic_factors
from bayesgrass.kernels.wrapped import unwrap_angles
from bayesgrass.ops import orthonormalize
from bayesgrass.ops.densities import CosSinc

NEGLECTED_MASS = 1e-9
GIBBS_SWEEPS = 50
MOST_SHEETS = 10**6


@cache
def unwrapped_sigma(p: int, d: int) -> float:
    """The σ up to which a tangent vector turns past a right angle with negligible probability.

    At n times this σ, it turns past n right angles as rarely.
    """
    if p == d:
        return float(np.finfo(float).max)
    # Two bounds on the largest singular value of a Gaussian matrix. Edelman's, from its density,
    # is sharp for thin matrices, and the concentration bound for those nearer square.
    shape = (p - 1) / 2
    log_factor = 0.5 * np.log(np.pi) + gammaln(shape) - gammaln(d / 2) - gammaln((p - d) / 2)
    thin = np.sqrt(2 * gammainccinv(shape, NEGLECTED_MASS * np.exp(-log_factor)))
    square = np.sqrt(d) + np.sqrt(p - d) + np.sqrt(-2 * np.log(NEGLECTED_MASS))
    return float(np.pi / 2 / min(thin, square))


class TangentRV(MatrixRV):
    """The latent of `Tangent`, given the frame that it leads to."""

    name = "tangent"
    signature = "(p,d),(p,d),()->(q,d)"

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> tuple:
        p, d = dist_params[1].type.shape[-2:]
        return p + d, d

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        frames, means, sigmas = params[0], params[1], np.array(check_sigma(params[2]))
        count, p, d = means.shape
        r = min(d, p - d)
        _, directions, angles, U = geodesic_factors(means, frames)
        sheets = np.ceil(sigmas / unwrapped_sigma(p, d))
        if (most := sheets.max(initial=1)) > MOST_SHEETS:
            raise ValueError(
                f"A wrapped normal with sigma = {sigmas.max():.3g} winds round too often to be "
                "sampled. Bound sigma, or use Uniform."
            )
        if most > 1:
            uniforms = rng.random((count, GIBBS_SWEEPS if r > 1 else 1, r))
            angles[:, d - r :] = unwrap_angles(
                angles[:, d - r :].copy(),
                float(abs(p - 2 * d)),
                sigmas,
                sheets.astype(int),
                uniforms,
            )
        tangents = (directions * angles[:, None, :]) @ U.mT
        steps = tangents / sigmas[:, None, None] + means @ rng.standard_normal((count, d, d))
        bases = exp_map(means, tangents).mT @ frames
        blocks = bases @ bartlett_factors(rng, count, d + SPARE_ROWS, d)
        return np.concatenate([steps, blocks], axis=-2)


class Tangent(FrameTransform):
    """A (p + d) × d latent whose law depends on neither the centre M nor σ.

    Its first p rows are standard normal, and σ times their part outside M is the tangent vector
    to follow. Its last d rows, orthonormalised, turn the basis within the span that is reached.
    So samplers never meet the poles of the wrapped density, nor its limit on σ.
    """

    name = "tangent"

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return fresh_draw(TangentRV(), value, *inputs[2:])

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        mean, sigma = inputs[2:]
        step, block = split_latent(value, mean)
        tangent = sigma[..., None, None] * outside_part(step, mean)
        cosine, sinc, *_ = CosSinc()(tangent.mT @ tangent)
        return orthonormalize((mean @ cosine + tangent @ sinc) @ block)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        _, block = split_latent(value, inputs[2])
        # Kept away from singular blocks, across which the basis would jump.
        return expansion_logp(block, block.type.shape[-1] + SPARE_ROWS)


def split_latent(latent: Any, mean: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """The Gaussian step and the basis block of a `Tangent` latent."""
    p, d = mean.type.shape[-2:]
    latent = pt.as_tensor(latent)
    if latent.type.shape[-2:] != (p + d, d):
        latent = pt.specify_shape(latent, (None,) * (latent.ndim - 2) + (p + d, d))
    return latent[..., :p, :], latent[..., p:, :]
