"""How a later domain of the conditional likelihood may differ from the first."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from .pairing import frame_width

# Even fully tied links may differ by this fraction. An exact tie would pin the coordinates' map to
# thin curved ridges, which take far longer to sample.
SLACK = 0.15


class Units(NamedTuple):
    """The centre and scale that were taken out of a domain's columns."""

    centre: np.ndarray
    scale: np.ndarray


def prefix(name: str, index: int, count: int) -> str:
    """The start of the names of a later domain's variables."""
    return name if count == 2 else f"{name}_{index}"


def degree_scales(name: str, degree: int) -> TensorVariable:
    """Wide priors for the coefficients' SDs, which expect less of each higher degree."""
    centres = math.log(0.5) - 0.8 * np.arange(degree)
    return pm.LogNormal(name, centres, 1.5, dims=_dim(f"{name}_degree", range(1, degree + 1)))


def adapted_scales(
    name: str, domains: list[Domain], weights: TensorVariable, level: Any, degrees: np.ndarray
) -> tuple[list[TensorVariable], TensorVariable]:
    """The scales of each domain, with a block of coefficients for each; and the noises' Jacobian.

    A later domain's response is gain·(tie·link + (1 − tie)·own link + offset + noise·ε).
    """
    size, count, degree = len(degrees), len(domains), int(degrees.max())
    rows = [pt.concatenate([weights, np.zeros(size * (count - 1)), np.ones(1)])]
    log_jacobian = pt.zeros(())
    for index in range(1, count):
        start = prefix(name, index, count)
        # Heavy tails: a few rows cannot tell these from 1, and many rows may put them far from it.
        log_gain = pm.StudentT(f"{start}_log_gain", 2, mu=0, sigma=0.15)
        log_noise = pm.StudentT(f"{start}_log_noise", 3, mu=0, sigma=0.2)
        offset = pm.LogNormal(f"{start}_offset_scale", math.log(0.2), 2.0)
        common, own = [weights[:1]], [(offset * level)[None]]
        if degree:
            log_odds = pm.Normal(f"{start}_tie_log_odds", 0.0, 2.5)
            tie = pm.Deterministic(f"{start}_tie", pt.sigmoid(log_odds))
            scale = degree_scales(f"{start}_own_link_scale", degree)
            common.append(tie * weights[1:])
            free = (1 - tie) * scale @ np.eye(degree)[:, degrees[1:] - 1]
            own.append(free + SLACK * common[1])
        before, after = np.zeros(size * (index - 1)), np.zeros(size * (count - 1 - index))
        parts = [*common, before, *own, after, pt.exp(-log_gain)[None]]
        rows.append(pt.exp(-log_noise) * pt.concatenate(parts))
        log_jacobian -= domains[index].n * (log_gain + log_noise)
    return rows, log_jacobian


def free_map(
    name: str, frames: Sequence[TensorVariable], domain: Domain, units: Sequence[Units] | None
) -> TensorVariable:
    """[γA; b] for the second of two frames, with a learnt symmetric A and shift b.

    A needs no rotation, since γ turns freely, and the domain's own part of the link takes up large
    differences. The map is expected to be the identity, give or take the error of centring and
    scaling by few rows. With ``units`` it is expected instead to undo both domains' scaling, so
    that orthonormal frames on the original columns give the same coordinates, as in Shaw (2014).
    """
    first, frame = frames
    d = frame_width(frame)
    error = 0.0 if units else 1 / max(domain.n + len(domain.unlabelled), 1)
    component = (pm.modelcontext(None).named_vars_to_dims.get(frame.name) or [None])[-1]
    dim = component or _dim(f"{name}_component", range(d))
    strain = pm.Normal(f"{name}_strain", 0.0, 1.0, dims=(dim, _dim(f"{dim}_2", range(d))))
    shift = pm.Normal(f"{name}_shift", 0.0, math.sqrt(0.2**2 + error), dims=dim)
    size = (strain * np.eye(d)).sum() / d
    shear = math.sqrt(0.12**2 + error / 4) * ((strain + strain.T) / 2 - size * np.eye(d))
    if units is None:
        matrix = pt.exp(0.4 * math.sqrt(d) * size) * (np.eye(d) + shear)
        return pt.concatenate([frame @ matrix, shift[None]])

    # To first order in the differences between the columns' log scales.
    theirs, ours = (np.log(one.scale) for one in units)
    shear += (frame.T * (ours - ours.mean())) @ frame - (first.T * (theirs - theirs.mean())) @ first
    gap = ours.mean() - theirs.mean()
    columns = frame @ (
        pt.exp(gap + max(0.15, abs(gap) / 2) * math.sqrt(d) * size) * (np.eye(d) + shear)
    )
    origins = [one.centre / one.scale for one in units]
    return pt.concatenate([columns, (shift + origins[1] @ columns - origins[0] @ first)[None]])


def on_one_footing(units: Sequence[Units], domains: Sequence[Domain]) -> bool:
    """Whether the original columns all seem to be in one unit about one origin, as scores are.

    Then that footing is surer than the means and SDs of a few target rows.
    """
    unit = np.log(units[0].scale).mean()
    for (centre, scale), domain in zip(units, domains, strict=True):
        error = (domain.n + len(domain.unlabelled)) ** -0.5
        off_centre = np.sqrt(np.mean((centre / scale) ** 2)) > 0.25 + 3 * error
        if off_centre or np.abs(np.log(scale) - unit).max() > math.log(2) + 1.5 * error:
            return False
    return True


def _dim(name: str, labels: Sequence) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name
