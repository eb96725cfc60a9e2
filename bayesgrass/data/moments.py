"""Counts, means and scatter matrices of groups of rows, and how they combine.

Every sum is taken about a nearby point, never about zero, so large means cost no accuracy and a
constant column has a scatter of exactly zero.
"""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """Counts (C,), means (C, p) and scatters (C, p, p). An empty group holds zeros."""

    counts: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    def placed(self, positions: list[int], size: int) -> "Moments":
        """These groups at ``positions`` among ``size`` groups, the others empty."""
        return Moments(*(place(part, positions, size) for part in self))


def place(values: np.ndarray, positions: list[int], size: int) -> np.ndarray:
    """``values`` at ``positions`` along a first axis of length ``size``, with zeros elsewhere."""
    placed = np.zeros((size, *values.shape[1:]), dtype=values.dtype)
    placed[positions] = values
    return placed


def weighted_mean(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean of the rows, or zeros if nothing has weight."""
    weights = np.ones(len(rows)) if weights is None else weights
    if not weights.any():
        return np.zeros(rows.shape[1])
    origin = rows[weights.argmax()]
    return origin + weights @ (rows - origin) / weights.sum()


def weighted_scatter(
    rows: np.ndarray, centre: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The sum of w·(x − centre)(x − centre)ᵀ over the rows."""
    deviations = rows - centre
    if weights is not None:
        deviations *= np.sqrt(weights)[:, None]
    return deviations.T @ deviations


def group_moments(rows: np.ndarray, codes: np.ndarray, size: int) -> Moments:
    """Moments of the ``size`` groups to which ``codes`` assigns the rows."""
    p = rows.shape[1]
    counts = np.bincount(codes, minlength=size)
    moments = Moments(counts, np.zeros((size, p)), np.zeros((size, p, p)))
    for code in np.flatnonzero(counts):
        members = rows[codes == code]
        moments.means[code] = weighted_mean(members)
        moments.scatters[code] = weighted_scatter(members, moments.means[code])
    return moments


def joint_moments(rows: np.ndarray, y: np.ndarray) -> Moments:
    """Moments of [x, y], as one group."""
    return group_moments(np.column_stack([rows, y]), np.zeros(len(y), dtype=np.intp), 1)


def soft_moments(rows: np.ndarray, memberships: np.ndarray) -> Moments:
    """Moments of the groups in which row i has weight ``memberships[i, group]``."""
    means = np.array([weighted_mean(rows, weights) for weights in memberships.T])
    scatters = [weighted_scatter(rows, *pair) for pair in zip(means, memberships.T, strict=True)]
    return Moments(memberships.sum(axis=0), means, np.array(scatters))


def merge(a: Moments, b: Moments) -> Moments:
    """Moments of the same groups over the rows of both (Chan, Golub and LeVeque's update)."""
    counts = a.counts + b.counts
    share = b.counts / np.where(counts > 0, counts, 1)
    gap = b.means - a.means
    scatters = np.einsum("c,ci,cj->cij", a.counts * share, gap, gap)
    scatters += a.scatters
    scatters += b.scatters
    return Moments(counts, a.means + share[:, None] * gap, scatters)
