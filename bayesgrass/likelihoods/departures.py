"""How each domain departs from the common frame and link, and whether it belongs with the others.

A domain's ``remoteness`` is near 0 or near 1, a smooth form of a two-part prior whose share of
related domains is uniform. It takes the spreads of the domain's frame, gain and link from the
learnt ones of the related domains to ones so wide that the domain teaches the others nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..ops.orthonormal import orthonormalize
from .levels import Population, Rows, Start
from .series import Link, LinkForm

# The typical spread among related domains, and that of an unrelated one. The frame's is a tangent
# of the angle, and the others are shares of the link.
SPREADS = {"frame": (0.15, 2.5), "gain": (0.15, 1.0), "link": (0.25, 1.0)}
STEEPNESS = 4.0
# The domains' own links have the highest degree that keeps within this many coefficients in all.
MOST_COEFFICIENTS = 64


class Departures(NamedTuple):
    """Each domain's link and basis, and each moving one's remoteness, as tensors."""

    link: Link
    bases: Any
    remoteness: TensorVariable
    guesses: dict[str, np.ndarray]
    held: tuple[str, ...]


def narrowed(name: str, sds: Any, information: np.ndarray, centre: Any = 0.0) -> TensorVariable:
    """N(0, sds²) values, each sampled in units of its posterior SD: see `add_coefficients`.

    The data are expected to pull the values to ``centre``, which the units follow.
    """
    narrowing = pt.sqrt(1 + pt.sqr(sds) * information)
    shift = centre * (1 - narrowing**-2)
    unit = sds / narrowing
    values = shift + unit * pm.Normal(name, -shift / unit, narrowing, shape=information.shape)
    return pt.specify_shape(values, information.shape)


def add_departures(
    name: str,
    form: LinkForm,
    common: Link,
    bases: Any,
    population: Population,
    rows: Rows,
    start: Start,
) -> Departures:
    """Add the departures from the common link and ``bases`` to the current model."""
    (moving, turns), guess, working = population, start.guesses[0], start.working
    count, series = int(moving.sum()), form.series["signal"]
    place = np.eye(len(moving))[:, moving]

    def placed(values: Any) -> TensorVariable:
        flat = values.reshape((count, math.prod(values.type.shape[1:])))
        return (place @ flat).reshape((len(moving), *values.type.shape[1:]))

    def information(values: np.ndarray) -> np.ndarray:
        return rows.by_domain(values, len(moving))[moving]

    curvatures, guesses = working.curvatures, {}
    size = pt.exp(pm.Normal(f"{name}_offset_spread", math.log(0.3 * form.family.reach), 1.0))
    firmness = information(curvatures)
    offsets = narrowed(f"{name}_offsets", size, firmness, start.offsets)
    first = np.eye(1, len(series.base))
    signal = common.signal + placed(offsets)[..., None] * first
    guesses[f"{name}_offsets"] = np.zeros_like(firmness)

    spread = common.spread + np.zeros((len(moving), 1, 1))
    if form.family.has_spread:
        size = pt.exp(pm.Normal(f"{name}_noise_spread", math.log(0.15), 1.0))
        noises = narrowed(f"{name}_noises", size, information(2 * rows.weights))
        spread += placed(noises)[:, None, None] * np.eye(1, len(form.series["spread"].base))
        guesses[f"{name}_noises"] = np.zeros(count)
    if form.d == 0:
        return Departures(Link(signal, spread, common.shape), bases, pt.zeros(0), guesses, ())

    pm.modelcontext(None).add_coord(f"{name}_departure", list(SPREADS))
    near, far = np.log([*SPREADS.values()]).T
    near = pm.Normal(f"{name}_departure_spreads", near, 0.7, dims=f"{name}_departure")
    excess = pm.Normal(f"{name}_distances", shape=count) - pm.Normal(f"{name}_threshold")
    remoteness = pt.sigmoid(STEEPNESS * excess)
    pm.Deterministic(f"{name}_related", 1 - remoteness)
    sizes = pt.exp(near[:, None] + (far - near)[:, None] * remoteness)
    frame_sd, gain_sd, link_sd = (sizes[k] for k in range(len(SPREADS)))
    guesses |= {f"{name}_distances": np.zeros(count), f"{name}_threshold": np.array(0.5)}

    features = series.features(working.scores)
    fitted = guess.link.signal[:, 1:] @ features[1:]
    gains = narrowed(f"{name}_gains", gain_sd, information((curvatures * fitted**2).sum(axis=0)))
    signal += placed(gains)[:, None, None] * (common.signal * (1 - first))

    own = _own_terms(form, count)
    used = series.design[:, own].any(axis=1)
    amplitudes = pm.Normal(f"{name}_own_amplitudes", series.centres[used], series.widths[used])
    sds = link_sd[:, None, None] * pt.exp(
        series.base[own] + amplitudes @ series.design[used][:, own]
    )
    firmness = information(curvatures[:, None] * features[own] ** 2)
    signal += placed(narrowed(f"{name}_own_links", sds, firmness)) @ np.eye(len(features))[own]
    guesses |= {f"{name}_gains": np.zeros(count), f"{name}_own_links": np.zeros_like(firmness)}
    guesses[f"{name}_own_amplitudes"], held = series.centres[used], (f"{name}_own_amplitudes",)

    if turns:
        axes = _within_axes(rows)
        rank = axes.shape[1]
        pulls = series.gradients(working.scores, guess.link.signal) ** 2 * curvatures[:, None]
        firmness = information(pulls.sum(axis=0))[:, None] * np.ones((rank, 1))
        moves = narrowed(f"{name}_turns", frame_sd[:, None, None] / math.sqrt(rank), firmness)
        bases = orthonormalize(bases + axes @ placed(moves))
        guesses[f"{name}_turns"] = np.zeros_like(firmness)
    return Departures(Link(signal, spread, common.shape), bases, remoteness, guesses, held)


def _within_axes(rows: Rows) -> np.ndarray:
    """The whitened axes (rank, k) that vary within a domain. A turn to any other is an offset."""
    parts = np.split(rows.whitened, np.cumsum(rows.sizes)[:-1], axis=1)
    centred = np.hstack([part - part.mean(axis=1, keepdims=True) for part in parts if part.size])
    values, axes = np.linalg.eigh(centred @ centred.T)
    varies = values > 1e-9 * values[-1]
    return np.eye(len(values)) if varies.all() or not varies.any() else axes[:, varies]


def _own_terms(form: LinkForm, count: int) -> np.ndarray:
    """The features in which a domain's link may differ, other than the constant."""
    most, size = MOST_COEFFICIENTS // (count * form.family.outputs), form.d + 1
    for degree in range(2, form.series["signal"].degree + 1):
        if math.comb(form.d + degree, degree) - 1 <= most:
            size = math.comb(form.d + degree, degree)
    return np.arange(1, size)
