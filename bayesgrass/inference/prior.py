"""Draws of a model's unconstrained variables from their prior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import random_generator_type

from bayesgrass.distributions.base import FrameRV
from bayesgrass.inference.graphs import flattened, rebuild, vectorized, with_fixed_shapes
from bayesgrass.inference.program import Program


def check_variables(model: pm.Model, *, proper: bool) -> None:
    """Refuse the variables that gradients cannot move and, if asked, those with no prior draws."""
    if not model.free_RVs:
        raise ValueError("The model has no free variable.")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise ValueError(
            f"Only continuous variables are supported, but {', '.join(discrete)} "
            f"{'is' if len(discrete) == 1 else 'are'} discrete. Sum them out, or use pm.sample."
        )
    for rv in model.free_RVs:
        if isinstance(rv.owner.op, FrameRV) and model.rvs_to_transforms[rv] is None:
            raise ValueError(
                f"{rv.name} has no transform, so no step would keep it orthonormal. Leave its "
                "default_transform as it is."
            )
        if proper and isinstance(rv.owner.op, FlatRV | HalfFlatRV):
            raise ValueError(
                f"{rv.name} has an improper prior. SMC starts from prior draws, and the evidence "
                "needs a proper prior too: give it one, however wide."
            )


class PriorDraws:
    """Call it with a generator and a count to get one array for each of the model's value vars."""

    def __init__(self, model: pm.Model) -> None:
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        latents = []
        for rv in model.free_RVs:
            transform = model.rvs_to_transforms[rv]
            latents.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
        # A prior that depends on observed variables is conditional on their values.
        latents = flattened(rebuild(latents, _without_flat, observed))
        self.all = _vectorized(latents)
        self.one = Program(find_rng_nodes(latents), latents)

    def __call__(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        if self.all is not None:
            return self.all(rng, np.zeros(count))
        draws = [self.one(*rng.spawn(len(self.one.inputs))) for _ in range(count)]
        return [np.stack(part) for part in zip(*draws, strict=True)]


def _without_flat(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    """An improper prior has no draws, but a search for the mode still needs starts."""
    if not isinstance(node.op, FlatRV | HalfFlatRV):
        return None
    return pt.random.halfnormal.make_node(*inputs, 0.0, 1.0).outputs


def _vectorized(latents: list[Variable]) -> Program | None:
    """None if some draws are made in a loop, as a time series' are."""
    ops = [x.owner.op for x in ancestors(latents) if x.owner]
    if any(isinstance(op, HasInnerGraph) for op in ops):
        return None
    rng, particle = random_generator_type("rng"), pt.scalar("particle")

    def per_particle(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        if not isinstance(node.op, RandomVariable):
            return None
        # Adding the particle's zero to a parameter makes the draw vectorise along with it.
        _, size, first, *others = inputs
        return node.op.make_node(rng, size, first + particle.astype(first.dtype), *others).outputs

    point = {rng: np.random.default_rng(0), particle: np.zeros(())}
    latents, (rng, particle) = with_fixed_shapes(rebuild(latents, per_particle), point)
    particles = pt.vector("particles")
    try:
        return Program([rng, particles], vectorized(latents, {particle: particles}))
    except NotImplementedError:
        return None
