"""Sharing the whole space out among a posterior's modes, so that each can be sampled alone.

Tempering weighs separate modes badly: a narrow one has almost no mass until the power is nearly 1,
and by then no particle is left in it. Each region's own evidence is its weight instead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from bayesgrass.inference.gauge import Structure, factor

# Two modes are one region if this share of the walkers from one is found at the other.
CROSSING = 0.05


class Cells:
    """A particle's cell is that of the mode which is nearest, for that mode's own width.

    Distances ignore whatever the model's symmetries turn. ``clouds`` are rough draws about each of
    the ``tops``, and ``scales`` are the prior's.
    """

    def __init__(
        self,
        structure: Structure,
        tops: np.ndarray,
        clouds: Sequence[np.ndarray],
        scales: np.ndarray,
    ) -> None:
        self.tops, self.weights, self.frames = tops, 1 / scales, structure.frames
        self.leads = {f: s.lead for s in structure.symmetries for f in (s.lead, *s.frames)}
        for latent in [*self.frames, *(x for s in structure.symmetries for x, _ in s.variables)]:
            self.weights[latent.span] = 0.0
        widths = [self._distances(cloud)[:, k].mean() for k, cloud in enumerate(clouds)]
        self.widths = np.maximum(widths, 1e-12)

    def _distances(self, particles: np.ndarray) -> np.ndarray:
        gaps = (particles[:, None] - self.tops) * self.weights
        squares = np.vecdot(gaps, gaps)
        cosines = {
            frame: factor(frame.of(particles))[0].mT[:, None] @ factor(frame.of(self.tops))[0]
            for frame in self.frames
        }
        for frame, own in cosines.items():
            # A frame times its lead's transpose does not turn.
            p, d = frame.shape
            partner = cosines[self.leads[frame]] if frame in self.leads else np.eye(d)
            squares += p * (d - np.sum(own * partner, axis=(-2, -1)))
        return squares

    def of(self, particles: np.ndarray, among: Sequence[int] | None = None) -> np.ndarray:
        """Each particle's cell, if only the modes ``among`` these have one."""
        modes = np.arange(len(self.tops)) if among is None else np.array(among)
        scores = self._distances(particles) / self.widths + np.log(self.widths)
        return modes[scores[:, modes].argmin(axis=1)]

    def joined(self, particles: np.ndarray, homes: np.ndarray) -> list[list[int]]:
        """The groups of modes between which these walkers, who set out from ``homes``, passed."""
        visits = np.zeros((len(self.tops),) * 2)
        np.add.at(visits, (homes, self.of(particles)), 1)
        count, labels = connected_components(visits > CROSSING * visits.sum(1, keepdims=True))
        return [np.flatnonzero(labels == label).tolist() for label in range(count)]


class Region(NamedTuple):
    """The cells of the modes in ``own``, when the modes in ``among`` share the space."""

    cells: Cells
    own: list[int]
    among: list[int]

    def holds(self, particles: np.ndarray) -> np.ndarray:
        return np.isin(self.cells.of(particles, self.among), self.own)
