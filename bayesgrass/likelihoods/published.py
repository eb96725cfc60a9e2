"""The density of Monte Carlo acquired directions as published (Shaw 2014, equation 6.5)."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from ..data.moments import Moments, merge
from .pairing import pair_frames
from .profile import logdets, profile_term
from .terms import add_potential

REFUSAL = (
    "The published density uses each response twice and plugs in the regression, so its "
    "normalising constant is no evidence. Use likelihood='auto'."
)


def published_likelihood(name: str, frames: Any, domains: Sequence[Domain]) -> TensorVariable:
    """Add −RSS/(2σ²) for one linear regression on all the domains' coordinates, and each one's L.

    L is `LAD`'s objective, per observation. σ² is fixed, at the residual variance of the first
    domain's regression on all its columns. Classes are regressed on as indicators.
    """
    frames, domains = pair_frames(frames, domains)
    distinct = list(dict.fromkeys(frames))
    edges = np.cumsum([0, *(domains[frames.index(frame)].p for frame in distinct)])
    width, parts = edges[-1], []
    for frame, domain in zip(frames, domains, strict=True):
        if domain.n:
            mean, scatter = _joint_moments(domain)
            start = edges[distinct.index(frame)]
            place = np.eye(width + len(mean) - domain.p)[
                np.r_[start : start + domain.p, width : width + len(mean) - domain.p]
            ]
            parts.append(
                Moments(
                    np.array([domain.n]), (mean @ place)[None], (place.T @ scatter @ place)[None]
                )
            )
    pooled = reduce(merge, parts).scatters[0]
    rows, cross, totals = pooled[:width, :width], pooled[width:, :width], np.diag(pooled)[width:]
    # The ridge keeps the determinants finite where the columns outnumber the rows.
    rows = rows + 1e-6 * np.trace(rows) / width * np.eye(width)
    stacked = distinct[0] if len(distinct) == 1 else pt.concatenate(distinct)
    squares = sum(
        total
        * pt.exp(
            logdets(
                stacked, np.array([1.0, -1.0]), np.stack([rows - np.outer(c, c) / total, rows])
            )[0]
        )
        for c, total in zip(cross, totals, strict=True)
    )
    potential = add_potential(
        name, -squares / (2 * _noise(domains[0])), family="published", refusal=REFUSAL
    )
    profile_term(f"{name}_inverse", frames, domains, weights="equal")
    return potential


def _joint_moments(domain: Domain) -> tuple[np.ndarray, np.ndarray]:
    """The mean and scatter of [x, y], with an indicator for each class in place of y."""
    if domain.kind == "continuous":
        return domain.joint_mean, domain.joint_scatter
    shares = domain.counts / domain.n
    cross = domain.counts[:, None] * (domain.means - domain.mean)
    indicators = domain.n * (np.diag(shares) - np.outer(shares, shares))
    return np.append(domain.mean, shares), np.block(
        [[domain.scatter, cross.T], [cross, indicators]]
    )


def _noise(domain: Domain) -> float:
    scatter, p = _joint_moments(domain)[1], domain.p
    total = np.diag(scatter)[p:].mean()
    if domain.n < 2 * (p + 1):
        return total / domain.n
    slopes = np.linalg.lstsq(scatter[:p, :p], scatter[:p, p:])[0]
    residual = total - np.sum(slopes * scatter[:p, p:], axis=0).mean()
    return max(residual, 1e-6 * total) / (domain.n - p - 1)
