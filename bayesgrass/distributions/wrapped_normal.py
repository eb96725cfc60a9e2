"""The wrapped normal prior: a Gaussian in the tangent space, carried along geodesics."""

import warnings
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable
from scipy.special import multigammaln

from bayesgrass.distributions.base import FrameRV
from bayesgrass.distributions.centred import CentredDistribution, sine_gram
from bayesgrass.distributions.parameters import (
    check_sigma,
    fixed_value,
    present_value,
    starting_value,
)
from bayesgrass.distributions.transforms import standard_normal_logp
from bayesgrass.distributions.wrapping import Tangent, split_latent, unwrapped_sigma
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.geometry.frames import check_frames, horizontal, random_frames
from bayesgrass.geometry.geodesics import exp_map
from bayesgrass.ops.densities import WrappedSum

MOST_TERMS = 2**17


class WrappedNormalRV(FrameRV):
    name = "wrapped_normal"
    signature = "(p,d),()->(p,d)"
    _print_name = ("WrappedNormal", "\\operatorname{WrappedNormal}")
    transform = Tangent()

    @staticmethod
    def draw(rng: np.random.Generator, *params: np.ndarray) -> np.ndarray:
        means, sigmas = check_frames(params[0], "mean"), check_sigma(params[1])
        count, _, d = means.shape
        tangents = sigmas[:, None, None] * horizontal(means, rng.standard_normal(means.shape))
        return exp_map(means, tangents) @ random_frames(rng, d, d, count)

    def log_density(self, frame: TensorVariable, *params: TensorVariable) -> TensorVariable:
        mean, sigma = params
        p, d = mean.type.shape[-2:]
        sheets = int(MOST_TERMS ** (1 / min(d, p - d)) + 1e-9) if d < p else 1
        largest = sheets * unwrapped_sigma(p, d)
        refusal = (
            f"The wrapped normal density on G({p}, {d}) can be summed accurately only for "
            f"sigma <= {0.999 * largest:.4g}. Draws have no limit, and nor has Procrustean."
        )
        if (value := present_value(sigma)) is not None and np.any(value > largest):
            raise ValueError(refusal)
        logp = _log_density(frame, mean, sigma, sheets)
        if fixed_value(sigma) is None:
            return check_parameters(logp, sigma <= largest, msg=refusal)
        return logp

    def latent_log_density(
        self, frame: TensorVariable, latent: TensorVariable, *params: TensorVariable
    ) -> TensorVariable:
        if latent.type.shape[-2] == frame.type.shape[-2]:  # A transform of the user's choice.
            return self.log_density(frame, *params)
        return standard_normal_logp(split_latent(latent, params[0])[0])

    def mode_log_density(
        self, frame: TensorVariable, *params: TensorVariable
    ) -> tuple[TensorVariable, str | None]:
        mean, sigma = params
        value = present_value(sigma)
        note = None
        if value is None or np.any(value > unwrapped_sigma(*mean.type.shape[-2:])):
            note = (
                "The mode uses only the shortest geodesic of the wrapped normal, "
                "since the full density of a wide one has poles."
            )
        return _log_density(frame, mean, sigma, 1), note

    def start(self, *params: TensorVariable) -> TensorVariable:
        mean, sigma = params
        p, d = mean.type.shape[-2:]
        # A wide law has a pole at its centre, so it starts from a fixed, typical tangent vector.
        # Its seed is an unusual one, lest the user's centre was made from the same numbers.
        step = np.random.default_rng(0x5EED_57A7).standard_normal((p, d))
        scale = pt.switch(sigma > unwrapped_sigma(p, d), pt.minimum(sigma, p**-0.5), 0.0)
        latent = np.vstack([step, np.eye(d)])
        return self.transform.backward(latent, None, None, mean, scale)


def _log_density(
    frame: TensorVariable, mean: TensorVariable, sigma: TensorVariable, sheets: int
) -> TensorVariable:
    """The density with at most ``sheets`` geodesics for each principal angle."""
    p, d = mean.type.shape[-2:]
    size = d * (p - d)
    log_volume = size / 2 * np.log(np.pi) + multigammaln(d / 2, d) - multigammaln(p / 2, d)
    settings = np.array([p, unwrapped_sigma(p, d), sheets])
    total = WrappedSum()(sine_gram(frame, mean), sigma, settings)[0]
    return total - size * pt.log(sigma) + (log_volume - size / 2 * np.log(2 * np.pi))


class WrappedNormal(CentredDistribution):
    """The law of exp(mean, T), where T has independent N(0, σ²) tangent coordinates.

    The density with respect to `Uniform` sums over the geodesics that reach a subspace. With θ
    its r = min(d, p − d) principal angles to the centre, φ = θ + kπ and V the volume of G(p, d)::

        V (2πσ²)^(−d(p−d)/2) Σₖ exp(−‖φ‖²/2σ²) Πᵢ |φᵢ / sin θᵢ|^|p−2d|
                                 Π_{i<j} |φᵢ² − φⱼ²| / |sin²θᵢ − sin²θⱼ|.

    It is normalised: the terms left out hold under 1e-9 of the mass. A tight law keeps k = 0
    alone, and is smooth at its centre. A wide one has integrable poles at zero and tied angles,
    which samplers avoid by moving T. Where the sum has too many terms, ``logp`` refuses and names
    the largest σ that works; draws, and sampling with this prior, are not held to that limit.
    To infer σ from observed frames, keep its prior under π / 2(√d + √(p − d)), where the law
    starts to wrap round: the likelihood has false modes beyond that.

    Parameters
    ----------
    mean : array or tensor (..., p, d)
        A frame that spans the centre. It may be a random frame.
    sigma : float, array or tensor (...)
        The standard deviation of each tangent coordinate (in `Procrustean` that is about σ/√2).
        A typical principal angle is σ√p.

    Examples
    --------
    >>> import pymc as pm
    >>> prior = WrappedNormal.dist(mean=np.eye(5, 2), sigma=[0.1, 0.2, 0.3])
    >>> pm.draw(prior, random_seed=1, mode="FAST_COMPILE").shape
    (3, 5, 2)
    """

    rv_op = WrappedNormalRV()

    def __new__(cls, name: str, *args: Any, **kwargs: Any) -> Any:
        variable = super().__new__(cls, name, *args, **kwargs)
        if kwargs.get("observed") is not None:
            _warn_of_false_modes(variable)
        return variable


def _warn_of_false_modes(observed: TensorVariable) -> None:
    """A law that wraps round piles mass on its centre again, so it too fits close frames."""
    sigma = observed.owner.inputs[-1]
    p, d = observed.type.shape[-2:]
    fold = np.pi / 2 / (np.sqrt(d) + np.sqrt(p - d))
    if d < p and (start := starting_value(sigma)) is not None and np.any(start > fold):
        warnings.warn(
            f"The sigma of {observed.name!r} starts at {start.max():.2g}, but a wrapped normal on "
            f"G({p}, {d}) wraps round past {fold:.2g}. Its likelihood has false modes there, which "
            f"trap NUTS. Give sigma a prior such as pm.Uniform('sigma', 0, {fold:.2g}), "
            "or use Procrustean.",
            BayesgrassWarning,
            stacklevel=3,
        )
