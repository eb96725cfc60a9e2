"""Taking the arbitrary part out of a frame's latent matrix before the particles move.

The latent is Z = QR, where only the frame Q is seen by the model. R is drawn afresh at each stage.
Most models also ignore the basis within the span, so that the particles lie on a thin shell of
rotations, which no linear metric fits. There each particle is turned until VᵀZ is upper
triangular, V being the particles' mean subspace with its firmest direction first, and moves stay
on that slice. Every column then has a direction of its own, and can get its own metric. The
slice's density has the extra factor Π_j |v_jᵀz_j|^j, counting j from 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesgrass.distributions.transforms import bartlett_factors
from bayesgrass.geometry.frames import random_frames, top_eigenvectors
from bayesgrass.inference.target import Latent, Layout, Target
from bayesgrass.kernels.orthonormal import gram_schmidt

# More ordinary variables than this get a scale each, and no correlations.
LARGEST_BLOCK = 400


class Symmetry(NamedTuple):
    """A frame whose basis can turn freely, if these other frames and axes turn along."""

    lead: Latent
    frames: tuple[Latent, ...] = ()
    variables: tuple[tuple[Latent, tuple[int, ...]], ...] = ()

    def move(self, particles: np.ndarray, latents: np.ndarray) -> None:
        """Give the lead other latents of the same spans, and turn the rest to match."""
        if self.frames or self.variables:
            turn = factor(self.lead.of(particles))[0].mT @ factor(latents)[0]
            for frame in self.frames:
                basis, radial = factor(frame.of(particles))
                frame.of(particles)[:] = basis @ turn @ radial
            for variable, axes in self.variables:
                for axis in axes:
                    view = np.moveaxis(variable.of(particles), 1 + axis, -1)
                    view[:] = np.einsum("n...a,nab->n...b", view, turn)
        self.lead.of(particles)[:] = latents

    def shuffle(self, particles: np.ndarray, rng: np.random.Generator) -> None:
        """Turn each particle's basis uniformly at random."""
        d = self.lead.shape[1]
        self.move(particles, self.lead.of(particles) @ random_frames(rng, d, d, len(particles)))


def factor(latents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return gram_schmidt(np.ascontiguousarray(latents))


def single_frames(latents: Sequence[Latent]) -> list[Latent]:
    """The frames' latents, with each member of a batch on its own."""
    singles = []
    for latent in latents:
        if latent.is_frame:
            shape = latent.shape[-2:]
            starts = range(latent.span.start, latent.span.stop, shape[0] * shape[1])
            singles += [latent._replace(start=start, shape=shape) for start in starts]
    return singles


def find_symmetries(target: Target, frames: list[Latent]) -> list[Symmetry]:
    """The rotations that leave the model's density unchanged, found by trying them."""
    rng = np.random.default_rng(0)
    particles = target.draw(rng, 32)
    before = np.array(target.phases[-1][0].densities(particles, 1.0)[:2])
    usable = np.isfinite(before).all(axis=0)
    # A likelihood that is flat at all of these particles may still see the basis elsewhere.
    if usable.sum() < 16 or len(np.unique(before[1, usable])) < 16:
        return []

    def holds(symmetry: Symmetry) -> bool:
        turned = particles.copy()
        symmetry.shuffle(turned, rng)
        after = np.array(target.phases[-1][0].densities(turned, 1.0)[:2])
        return np.allclose(after[:, usable], before[:, usable], rtol=1e-9, atol=1e-7)

    latents = target.layout.latents
    found = [symmetry for frame in frames if holds(symmetry := Symmetry(frame))]
    tied = [frame for frame in frames if Symmetry(frame) not in found]
    for d in sorted({frame.shape[1] for frame in tied}):
        lead, *others = (frame for frame in tied if frame.shape[1] == d)
        variables = tuple((x, axes) for x in latents if (axes := _basis_axes(x, lead)))
        trials = Symmetry(lead, tuple(others)), Symmetry(lead, tuple(others), variables)
        if (joint := next(filter(holds, trials), None)) is not None:
            found.append(joint)
    return found


def _basis_axes(variable: Latent, frame: Latent) -> tuple[int, ...]:
    """The axes that may count the frame's columns, going by their names or else their lengths."""
    if variable.is_transformed:
        return ()
    names = variable.dims or (None,) * len(variable.shape)
    component = frame.dims[-1] if frame.dims else None
    return tuple(
        axis
        for axis, (name, length) in enumerate(zip(names, variable.shape, strict=True))
        if length == frame.shape[1] and (not name or not component or name.startswith(component))
    )


def find_blocks(layout: Layout, symmetries: Sequence[Symmetry]) -> list[np.ndarray]:
    """The coordinates that the metric may correlate, as an array (blocks, k) for each size k.

    The slice holds each particle once for every choice of the columns' signs, and a move is exact
    only if it treats those copies alike. So coordinates share a block when the same columns'
    signs flip them. Any other frame has a block for each column.
    """
    signs: list[frozenset] = [frozenset()] * layout.size
    index = np.arange(layout.size)[None]
    turning: dict[Latent, list] = {
        frame: [(frame, (1,))] for frame in single_frames(layout.latents)
    }
    for symmetry in symmetries:
        turning[symmetry.lead] += [*(turning.pop(f)[0] for f in symmetry.frames)]
        turning[symmetry.lead] += symmetry.variables
    for lead, members in turning.items():
        for variable, axes in members:
            for position, coordinate in np.ndenumerate(variable.of(index)[0]):
                for axis in axes:
                    signs[coordinate] ^= {(lead.start, position[axis])}
    groups: dict[frozenset, list[int]] = {}
    for coordinate, key in enumerate(signs):
        groups.setdefault(key, []).append(coordinate)
    by_size: dict[int, list[list[int]]] = {}
    for key, group in groups.items():
        for block in [group] if key or len(group) <= LARGEST_BLOCK else ([i] for i in group):
            by_size.setdefault(len(block), []).append(block)
    return [np.array(blocks) for blocks in by_size.values()]


class Structure(NamedTuple):
    """What is known of a model's geometry before any sampling."""

    frames: list[Latent]  # those whose latent is Z = QR
    symmetries: list[Symmetry]
    blocks: list[np.ndarray]

    @classmethod
    def of(cls, target: Target) -> "Structure":
        frames = [frame for frame in single_frames(target.layout.latents) if frame.is_expansion]
        symmetries = find_symmetries(target, frames)
        return cls(frames, symmetries, find_blocks(target.layout, symmetries))


class Gauge:
    """The slice for one stage. Making it puts the particles on it, in place."""

    def __init__(
        self, structure: Structure, particles: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.frames, self.blocks = structure.frames, structure.blocks
        leads = {symmetry.lead: symmetry for symmetry in structure.symmetries}
        # Linear forms of a particle: v_jᵀz_j, in the extra factor, and those held at zero.
        forms, powers, held = [np.zeros((0, particles.shape[1]))], [], []
        for frame in self.frames:
            p, d = frame.shape
            basis = factor(frame.of(particles))[0]
            radial = bartlett_factors(rng, len(particles), p, d)
            if frame not in leads:
                frame.of(particles)[:] = basis @ radial
                continue
            columns = basis.mT.reshape(-1, p)
            axes = top_eigenvectors(columns.T @ columns, d)
            # RᵀR is Wishart in any basis, which RRᵀ is not.
            fresh = basis @ np.ascontiguousarray(radial.mT)
            turn = factor((fresh.mT @ axes)[..., ::-1])[0][..., ::-1]
            leads[frame].move(particles, fresh @ np.ascontiguousarray(turn))
            for j in range(d):
                rows = np.zeros((d - j, particles.shape[1]))
                frame.of(rows)[:, :, j] = axes[:, j:].T
                held.append(rows[1:])
                if j:
                    forms.append(rows[:1])
                    powers.append(j)
        self._forms, self._powers = np.concatenate(forms), np.array(powers, dtype=float)
        self.held = np.concatenate([forms[0], *held])

    def free_projectors(self, blocks: np.ndarray) -> np.ndarray:
        """For each block, the projector on the directions that stay on the slice."""
        held = self.held.T[blocks]
        return np.eye(blocks.shape[1]) - held @ held.mT

    def log_factor(self, particles: np.ndarray) -> np.ndarray:
        return np.log(np.abs(particles @ self._forms.T)) @ self._powers

    def add_gradient(self, particles: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Add the extra factor's part to a gradient, in place."""
        if len(self._powers):
            gradient += (self._powers / (particles @ self._forms.T)) @ self._forms
        return gradient

    def watched(self, particles: np.ndarray) -> np.ndarray:
        """The particles with frames in place of their latents: what must mix."""
        watched = particles.copy()
        for frame in self.frames:
            frame.of(watched)[:] = factor(frame.of(particles))[0]
        return watched
