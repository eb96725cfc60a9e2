"""Holding the arbitrary part of each frame's latent matrix near a fixed value.

The model sees only Q in a latent Z = QR, and often only its span. So even a narrow posterior is a
cone of rings in Z, which no normal law fits. An anchor multiplies the density by a factor whose
mean over those arbitrary parts is 1, which changes neither the evidence nor anything that ignores
them. It narrows the law of R, and draws each column towards an axis by a von Mises–Fisher law
within the span. Both are as tight as the column is well determined. An undetermined column is left
free, so there is no wall for it to meet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from bayesgrass.distributions.transforms import bartlett_factors, expansion_rows
from bayesgrass.inference.gauge import Structure, Symmetry, factor
from bayesgrass.inference.target import Latent
from bayesgrass.kernels.anchor import add_anchor

# Tighter than this, the factor would lose its digits to rounding.
TIGHTEST = 1e8


class Anchor(NamedTuple):
    """For each column: an axis (as a row), the pull towards it, and R's gain in precision."""

    frame: Latent
    axes: np.ndarray
    pulls: np.ndarray
    sharpness: np.ndarray

    @property
    def rows(self) -> int:
        return expansion_rows(*self.frame.shape)

    def log_constant(self) -> float:
        column = np.arange(len(self.pulls))
        half, sharp = (self.rows - column) / 2, self.sharpness
        normalisers = sharp * half * np.log(sharp / 2) - gammaln(sharp * half)
        return float(
            np.sum(column / 2 * np.log(sharp) + normalisers + half * np.log(2) + gammaln(half))
        )

    def draw_factors(self, rng: np.random.Generator, count: int) -> np.ndarray:
        d = len(self.pulls)
        factors, column = np.triu(rng.standard_normal((count, d, d))), np.arange(d)
        squares = rng.chisquare(self.sharpness * (self.rows - column), (count, d))
        factors[:, column, column] = np.sqrt(squares)
        return factors / np.sqrt(self.sharpness)

    def turn(self, symmetry: Symmetry, particles: np.ndarray, rng: np.random.Generator) -> None:
        """Draw each particle's basis afresh within its span, a column at a time."""
        basis = factor(self.frame.of(particles))[0]
        count, d = len(particles), len(self.pulls)
        turns, left = np.empty((count, d, d)), np.eye(d) * np.ones((count, 1, 1))
        for j, axis in enumerate(self.axes):
            towards = np.matvec(left, axis @ basis + 1e-12 * rng.standard_normal((count, d)))
            reach = np.linalg.norm(towards, axis=1, keepdims=True)
            towards /= reach
            cosines = draw_cosines(rng, d - j, self.pulls[j] * reach[:, 0])[:, None]
            column = cosines * towards
            if j < d - 1:
                across = np.matvec(left, rng.standard_normal((count, d)))
                across -= np.vecdot(across, towards)[:, None] * towards
                column += across * np.sqrt((1 - cosines**2) / np.vecdot(across, across)[:, None])
            turns[..., j] = column
            left -= column[:, :, None] * column[:, None]
        symmetry.move(particles, basis @ turns)


class Anchors:
    """The anchors of all a model's frames."""

    def __init__(self, structure: Structure, anchors: Sequence[Anchor]) -> None:
        self.structure = structure
        self.anchors = {anchor.frame: anchor for anchor in anchors}
        self.log_constant = sum(anchor.log_constant() for anchor in anchors)

    @classmethod
    def loose(cls, structure: Structure) -> "Anchors":
        """No pull, and just enough to keep an optimiser from shrinking the latents to zero."""
        anchors = []
        for frame in structure.frames:
            p, d = frame.shape
            anchors.append(Anchor(frame, np.eye(d, p), np.zeros(d), np.full(d, 4.0)))
        return cls(structure, anchors)

    @classmethod
    def fitted(
        cls, structure: Structure, particles: np.ndarray, rng: np.random.Generator
    ) -> "Anchors":
        """Anchors that suit these particles, which are then `place`d."""
        anchors = dict(cls.loose(structure).anchors)
        for symmetry in structure.symmetries:
            lead = symmetry.lead
            axes, pulls = _axes_and_pulls(factor(lead.of(particles))[0])
            anchors[lead] = anchors[lead]._replace(axes=axes, pulls=pulls)
            anchors[lead].turn(symmetry, particles, rng)
        for frame, anchor in anchors.items():
            basis = factor(frame.of(particles))[0]
            anchors[frame] = anchor._replace(sharpness=_sharpness(basis, anchor.rows))
            frame.of(particles)[:] = basis @ anchors[frame].draw_factors(rng, len(particles))
        return cls(structure, list(anchors.values()))

    def add(self, particles: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """The log factor. Its gradient is added to ``gradients``, in place."""
        values = np.full(len(particles), float(self.log_constant))
        for frame, anchor in self.anchors.items():
            shape = anchor.axes, anchor.pulls, anchor.sharpness - 1, anchor.rows
            add_anchor(particles, frame.start, *shape, values, gradients)
        return values

    def place(self, particles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Turn draws of the model's prior or posterior into draws of the anchored one, in place."""
        for symmetry in self.structure.symmetries:
            self.anchors[symmetry.lead].turn(symmetry, particles, rng)
        for frame, anchor in self.anchors.items():
            basis = factor(frame.of(particles))[0]
            frame.of(particles)[:] = basis @ anchor.draw_factors(rng, len(particles))
        return particles

    def release(self, particles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Undo `place`."""
        for frame in self.anchors:
            basis = factor(frame.of(particles))[0]
            frame.of(particles)[:] = basis @ bartlett_factors(rng, len(particles), *frame.shape)
        for symmetry in self.structure.symmetries:
            symmetry.shuffle(particles, rng)
        return particles


def _axes_and_pulls(bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean subspace, firmest direction first, and pulls that match each direction's spread."""
    count, p, d = bases.shape
    columns = bases.mT.reshape(-1, p)
    values, vectors = np.linalg.eigh(columns.T @ columns / count)
    shares, column = values[::-1][:d], np.arange(d)
    # What is missing of each direction, over what would be missing of an undetermined one.
    looseness = (1 - shares) * (p - column) / (p - d) if p > d else np.full(d, 0.01)
    looseness = np.clip(looseness, p / TIGHTEST, 1.0)
    return vectors.T[::-1][:d].copy(), p * (1 - looseness) ** 2 / looseness


def _sharpness(bases: np.ndarray, rows: int) -> np.ndarray:
    """Make a column's length vary as its direction does, and hide the sphere's curvature."""
    cosines = np.einsum("npd,pd->nd", bases, bases.mean(axis=0))
    variance = np.maximum(1 - cosines.mean(axis=0), 4 * rows * cosines.var(axis=0))
    return 1 / np.clip(variance, 1 / TIGHTEST, 1.0)


def draw_cosines(rng: np.random.Generator, size: int, pulls: np.ndarray) -> np.ndarray:
    """The first coordinates of von Mises–Fisher draws in R^size, by Wood's (1994) method."""
    if size == 1:
        return np.where(rng.random(len(pulls)) < expit(2 * pulls), 1.0, -1.0)
    cosines, waiting, free = np.ones(len(pulls)), np.flatnonzero(np.isfinite(pulls)), size - 1
    while len(waiting):
        pull = pulls[waiting]
        b = free / (2 * pull + np.hypot(2 * pull, free))
        mode, share = (1 - b) / (1 + b), rng.beta(free / 2, free / 2, len(pull))
        cosines[waiting] = drawn = (1 - (1 + b) * share) / (1 - (1 - b) * share)
        log_chance = pull * (drawn - mode) + free * np.log((1 - mode * drawn) / (1 - mode**2))
        waiting = waiting[log_chance < -rng.standard_exponential(len(pull))]
    return cosines
