"""A PyMC model as the sampler sees it: log densities of rows of unconstrained numbers."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.transforms import Expansion, FrameTransform
from bayesgrass.inference.graphs import COMPARED, Batched, Point, gradients, stabilized, untraced
from bayesgrass.inference.stand_ins import Prior
from bayesgrass.likelihoods.terms import terms_of

# The prior draws at which a model's densities are checked, and how many may have none.
CHECKED, MOST_LOST = 128, 2
# Past this, an unconstrained value's exponential or its square is no longer a float.
FAR_LOG = 300.0


class Latent(NamedTuple):
    """Where one free variable's unconstrained value lies in a particle."""

    name: str
    start: int
    shape: tuple[int, ...]
    dims: tuple[str | None, ...] | None
    is_frame: bool
    is_expansion: bool
    is_transformed: bool

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    def of(self, particles: np.ndarray) -> np.ndarray:
        """A view of this variable, with the particles on the first axis."""
        return particles[:, self.span].reshape(len(particles), *self.shape)


class Densities(NamedTuple):
    """For each particle: the latent's log prior, the log-likelihood, and the tempered gradient."""

    prior: np.ndarray
    likelihood: np.ndarray
    gradient: np.ndarray


class Mass(NamedTuple):
    """The log of the integral of the prior's density, its error, and what to tell the user."""

    value: float = 0.0
    se: float = 0.0
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Layout:
    """The order of a model's free variables in a particle, and graphs as functions of particles."""

    def __init__(self, model: pm.Model, example: Sequence[np.ndarray]) -> None:
        self.latents: list[Latent] = []
        self.size = 0
        for rv, value in zip(model.free_RVs, example, strict=True):
            transform = model.rvs_to_transforms[rv]
            self.latents.append(
                Latent(
                    name=rv.name,
                    start=self.size,
                    shape=value.shape,
                    dims=model.named_vars_to_dims.get(rv.name),
                    is_frame=isinstance(transform, FrameTransform),
                    is_expansion=isinstance(transform, Expansion),
                    is_transformed=transform is not None,
                )
            )
            self.size += value.size
        self.point = dict(zip(model.value_vars, example, strict=True))

    def split(self, particles: np.ndarray) -> list[np.ndarray]:
        return [latent.of(particles) for latent in self.latents]

    def join(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        flat = [array.reshape(len(array), -1) for array in arrays]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=1)

    def evaluate(self, outputs: Sequence[TensorVariable], particles: np.ndarray) -> list:
        """The values of a graph of the model's value vars, for each particle."""
        function, arrays = Batched(outputs, self.point), self.split(particles)
        function.check(*(x[:COMPARED] for x in arrays))
        return function(*arrays)


class Target:
    """A model's prior draws, and the phases in which its likelihood is brought in.

    Potentials count as likelihood, as in PyMC. There is one phase, unless ``phased`` is set and a
    term offers a part to take first. The likelihood also holds the ratios of any ``stand_ins``, and
    without the data it is those alone.
    """

    @untraced()
    def __init__(
        self, model: pm.Model, *, has_gradients: bool, phased: bool = True, with_data: bool = True
    ) -> None:
        self.has_gradients, self.mass = has_gradients, Mass()
        data = [*model.observed_RVs, *model.potentials]
        terms = [term.sum() for term in model.logp([*model.free_RVs, *data], sum=False)]
        count = len(model.free_RVs)
        law = Prior(model, terms[:count])
        self._draws, self.is_normalised = law.draws, law.is_normalised
        self.stand_ins = {rv.name: one.reason for rv, one in law.stand_ins.items()}
        arrays = self._draws(np.random.default_rng(0), CHECKED)
        self.layout = Layout(model, [np.asarray(x[0]) for x in arrays])
        # An imputed part's density is in that of the data.
        ratios = [
            ratio
            for rv, ratio in law.ratios().items()
            if with_data or self.stand_ins[rv.name] != "imputed"
        ]
        prior, self._ratio, likelihood = (
            sum(part, pt.zeros(())) for part in (law.scored(), ratios, terms[count:] * with_data)
        )
        firsts = [term.first for term in terms_of(model) if term and term.first is not None]
        if firsts and phased and with_data:
            self.phases = self._two_phases(model, prior, likelihood, firsts)
            self._whole = prior, self._with_ratios(likelihood)
        else:
            self.phases = [self._phase(prior, self._with_ratios(likelihood), [])]
        with np.errstate(all="ignore"):
            self.warnings = self._doubts(law, arrays)

    def in_one_phase(self) -> tuple["Target", "Target"]:
        """For two phases: the target of both at once, and that of the first alone."""
        whole, first = copy(self), copy(self)
        whole.phases, first.phases = [self._phase(*self._whole, [])], self.phases[:1]
        whole.phases[0][0].check(self.draw(np.random.default_rng(0), COMPARED))
        return whole, first

    def _with_ratios(self, likelihood: TensorVariable) -> TensorVariable:
        """A stand-in's tails reach values that overflow, where NaN is no fault of the model's."""
        if not self.stand_ins:
            return likelihood
        pairs = zip(self.layout.latents, self.layout.point, strict=True)
        logs = [x for latent, x in pairs if latent.name in self.stand_ins and latent.is_transformed]
        overflows = sum((pt.any(pt.abs(x) > FAR_LOG) for x in logs), pt.zeros(())) > 0
        total, is_possible = likelihood + self._ratio, pt.abs(self._ratio) < np.inf
        return pt.switch(is_possible & ~(overflows & ~(total < np.inf)), total, -np.inf)

    def ratio(self, particles: np.ndarray) -> np.ndarray:
        """The part of the log-likelihood that is the stand-ins' and not the data's."""
        if not self.stand_ins:
            return np.zeros(len(particles))
        function = Batched(*stabilized([self._ratio], self.layout.point))
        return function(*self.layout.split(particles))[0]

    def _doubts(self, law: Prior, arrays: list[np.ndarray]) -> list[str]:
        found, particles = [], np.array(self.layout.join(arrays), dtype=float)
        groups = [group for phase in self.phases for group in phase]
        if sum(not group.check(particles) for group in groups):
            found.append(
                "The fast evaluation of this model disagreed with PyTensor's, so a slow one was "
                "used. The result is not affected. Please report the model."
            )
        lost = ~np.isfinite(groups[0].densities(particles, 1.0).prior)
        if lost.sum() > MOST_LOST:
            terms = law.densities(list(self.layout.point.values()))(*arrays)
            pairs = zip(self.layout.latents, terms, strict=True)
            names = ", ".join(latent.name for latent, term in pairs if not np.isfinite(term).all())
            found.append(
                f"The prior density of {names} is not finite at about {lost.mean():.0%} of the "
                "prior's own draws. They are left out, so the evidence may be too low. Use priors "
                "that keep every parameter within its range, and within that of floats."
            )
        return found

    def _two_phases(
        self, model: pm.Model, prior: TensorVariable, likelihood: TensorVariable, firsts: list
    ) -> list["Phase"]:
        first = sum(model.replace_rvs_by_values(firsts))
        used = set(ancestors([first]))
        early = [i for i, value in enumerate(model.value_vars) if value in used]
        return [
            self._phase(prior, self._with_ratios(first), []),
            self._phase(prior + self._with_ratios(first), likelihood - first, early),
        ]

    def _phase(
        self, prior: TensorVariable, likelihood: TensorVariable, early: list[int]
    ) -> "Phase":
        """The ``early`` variables move apart from the rest, whose steps skip the first part."""
        graph = stabilized([prior, likelihood], self.layout.point)
        late = [i for i in range(len(self.layout.latents)) if i not in early]
        holds = [early, late] if early and late else [[]]
        return [Group(self.layout, *graph, held, self.has_gradients) for held in holds]

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Particles from the prior."""
        return np.array(self.layout.join(self._draws(rng, count)), dtype=float)


class Group:
    """Variables that move together while the others are ``held``, and the density that they see.

    That is what has been brought in so far, times a power of the next likelihood.
    """

    def __init__(
        self, layout: Layout, logps: list, point: Point, held: list[int], has_gradients: bool
    ) -> None:
        self.layout, self.has_gradients = layout, has_gradients
        self.logps, self.inputs = logps, list(point)
        self.moving = np.ones(layout.size, dtype=bool)
        for index in held:
            self.moving[layout.latents[index].span] = False
        alpha, slopes = pt.scalar("alpha"), []
        if has_gradients:
            slopes = gradients(logps[0] + alpha * logps[1], point)
            for index in held:
                slopes[index] = pt.zeros(layout.latents[index].shape)
        self._function = Batched([*logps, *slopes], {**point, alpha: np.ones(())}, 1, held)

    def check(self, particles: np.ndarray) -> bool:
        """Whether the densities agreed with PyTensor's. If not, they do from now on."""
        return self._function.check(*self.layout.split(particles), np.ones(()), outputs=2)

    def densities(self, particles: np.ndarray, alpha: float, memo: dict | None = None) -> Densities:
        arrays = self.layout.split(particles)
        prior, likelihood, *parts = self._function(*arrays, np.array(alpha), memo=memo)
        gradient = self._finite(parts) if parts else np.zeros_like(particles)
        return Densities(np.array(prior), np.array(likelihood), gradient)

    def gradient(self, particles: np.ndarray, alpha: float, memo: dict | None = None) -> np.ndarray:
        arrays = self.layout.split(particles)
        return self._finite(self._function(*arrays, np.array(alpha), skip=2, memo=memo))

    def _finite(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Any force that depends on the position alone leaves a Hamiltonian move exact."""
        gradient = np.require(self.layout.join(parts), requirements="W")
        if not np.isfinite(gradient.sum()):
            gradient = np.nan_to_num(gradient, posinf=0.0, neginf=0.0)
        return gradient


type Phase = list[Group]
