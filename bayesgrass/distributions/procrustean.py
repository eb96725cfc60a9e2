"""The Procrustean prior: a matrix Bingham law about one subspace."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.angle_law import (
    concentration,
    draw_sines,
    log_constant,
    log_constant_table,
)
from bayesgrass.distributions.base import FrameRV
from bayesgrass.distributions.centred import CentredDistribution, squared_sines
from bayesgrass.distributions.parameters import check_sigma, fixed_value
from bayesgrass.geometry.frames import check_frames, horizontal, polish, random_frames
from bayesgrass.ops.densities import CubicSpline


class ProcrusteanRV(FrameRV):
    name = "procrustean"
    signature = "(p,d),()->(p,d)"
    _print_name = ("Procrustean", "\\operatorname{Procrustean}")

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        means, sigmas = check_frames(params[0], "mean"), check_sigma(params[1])
        count, p, d = means.shape
        r = min(d, p - d)
        frames = means @ random_frames(rng, d, d, count)
        if r and count:
            sines = draw_sines(rng, p, d, concentration(sigmas))[:, None, :]
            away = np.linalg.qr(horizontal(means, rng.standard_normal((count, p, r)))).Q
            away *= rng.choice([-1.0, 1.0], size=(count, 1, r))
            frames[..., :r] = frames[..., :r] * np.sqrt(1 - sines**2) + away * sines
        return polish(frames @ random_frames(rng, d, d, count))

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        mean, sigma = params
        p, d = mean.type.shape[-2:]
        if (value := fixed_value(sigma)) is not None and value.size == 1:
            constant = log_constant(p, d, concentration(value).item())
        else:
            constant = CubicSpline()(-2 * pt.log(sigma), log_constant_table(p, d))[0]
        return -squared_sines(frame, mean) / pt.sqr(sigma) - constant


class Procrustean(CentredDistribution):
    """A law on subspaces that falls off with the squared chordal distance from a centre.

    With θ the principal angles to the centre, the density with respect to `Uniform` is

        exp(−Σ sin²θᵢ / σ²) / c,    c = exp(−d/σ²) ₁F₁(d/2; p/2; I/σ²)

    (Shaw 2014, eq. 6.2). It is normalised, and smooth everywhere. A value is a p × d frame whose
    basis is uniform within its span. Draws are exact at any σ.

    Parameters
    ----------
    mean : array or tensor (..., p, d)
        A frame that spans the centre. It may be a random frame.
    sigma : float, array or tensor (...)
        The spread. When it is small, each of the d(p − d) tangent coordinates has a standard
        deviation of σ/√2 (in `WrappedNormal` it is σ). As it grows the law becomes uniform.

    Examples
    --------
    >>> import pymc as pm
    >>> centre = np.eye(5, 2)
    >>> prior = Procrustean.dist(mean=centre, sigma=0.5**0.5)
    >>> round(float(pm.logp(prior, centre).eval(mode="FAST_COMPILE")), 4)
    2.1905
    """

    rv_op = ProcrusteanRV()
