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
from bayesgrass.inference.target import Latent, Target
from bayesgrass.kernels.orthonormal import gram_schmidt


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


def find_symmetries(target: Target) -> list[Symmetry]:
    """The rotations that leave the model's density unchanged, found by trying them."""
    rng = np.random.default_rng(0)
    particles = target.draw(rng, 32)
    before = np.array(target.densities(particles, 1.0)[:2])
    usable = np.isfinite(before).all(axis=0)
    # A likelihood that is flat at all of these particles may still see the basis elsewhere.
    if usable.sum() < 16 or len(np.unique(before[1, usable])) < 16:
        return []

    def holds(symmetry: Symmetry) -> bool:
        turned = particles.copy()
        symmetry.shuffle(turned, rng)
        after = np.array(target.densities(turned, 1.0)[:2])
        return np.allclose(after[:, usable], before[:, usable], rtol=1e-9, atol=1e-7)

    latents = target.layout.latents
    frames = [frame for frame in single_frames(latents) if frame.is_expansion]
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


class Gauge:
    """The slice for one stage. Making it puts the particles on it, in place."""

    def __init__(
        self,
        latents: Sequence[Latent],
        symmetries: Sequence[Symmetry],
        particles: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.frames = single_frames(latents)
        self.expansions = [frame for frame in self.frames if frame.is_expansion]
        self.turning = [variable for s in symmetries for variable, _ in s.variables]
        self.axes: dict[Latent, np.ndarray] = {}
        leads = {symmetry.lead: symmetry for symmetry in symmetries}
        for frame in self.expansions:
            basis = factor(frame.of(particles))[0]
            radial = bartlett_factors(rng, len(particles), *frame.shape)
            if frame not in leads:
                frame.of(particles)[:] = basis @ radial
                continue
            columns = basis.mT.reshape(-1, frame.shape[0])
            axes = self.axes[frame] = top_eigenvectors(columns.T @ columns, frame.shape[1])
            # RᵀR is Wishart in any basis, which RRᵀ is not.
            fresh = basis @ radial.mT
            turn = factor((fresh.mT @ axes)[..., ::-1])[0][..., ::-1]
            leads[frame].move(particles, fresh @ np.ascontiguousarray(turn))
        # The extra factor, as powers of linear forms of a particle.
        forms, powers = [np.zeros((0, particles.shape[1]))], []
        for frame, axes in self.axes.items():
            for j in range(1, frame.shape[1]):
                forms.append(np.zeros((1, particles.shape[1])))
                frame.of(forms[-1])[0, :, j] = axes[:, j]
                powers.append(j)
        self._forms, self._powers = np.concatenate(forms), np.array(powers, dtype=float)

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
        for frame in self.expansions:
            frame.of(watched)[:] = factor(frame.of(particles))[0]
        return watched
