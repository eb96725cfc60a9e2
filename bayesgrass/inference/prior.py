"""Draws of a model's unconstrained variables from their prior."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.data import MinibatchIndexRV
from pymc.distributions.censored import CensoredRV
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.distribution import DiracDeltaRV, support_point
from pymc.distributions.simulator import SimulatorRV
from pymc.pytensorf import find_rng_nodes
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import random_generator_type

from bayesgrass.distributions.base import FrameRV
from bayesgrass.inference.graphs import flattened, rebuild, vectorized, with_fixed_shapes
from bayesgrass.inference.program import Program
from bayesgrass.inference.shapes import ragged_variables

_MINIBATCH = "pm.Minibatch or total_size, which are for pm.fit. Give it all the rows"
_NOISY = {
    MinibatchIndexRV: _MINIBATCH,
    MinibatchRandomVariable: _MINIBATCH,
    SimulatorRV: "pm.Simulator, whose likelihood is random. Use pm.sample_smc",
}


def check_variables(model: pm.Model, *, proper: bool) -> None:
    """Refuse the variables that gradients cannot move and, if asked, those with no prior draws."""
    if not model.free_RVs:
        raise ValueError("The model has no free variable.")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise ValueError(
            f"Only continuous variables are supported, but {', '.join(discrete)} "
            f"{'is' if len(discrete) == 1 else 'are'} discrete. Sum them out, or use pm.sample."
        )
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    for x in ancestors([*model.basic_RVs, *model.potentials, *observed]):
        for kind, what in _NOISY.items():
            if x.owner and isinstance(x.owner.op, kind):
                raise ValueError(f"The model uses {what}.")
    for rv in model.free_RVs:
        if proper and any(isinstance(op, CensoredRV | DiracDeltaRV) for op in _own_ops(model, rv)):
            raise ValueError(
                f"{rv.name} is free, and Censored or DiracDelta gives its prior a point mass, "
                "which no continuous move can enter or leave. Write it as a function of a "
                "continuous variable, as pt.clip(x, lower, upper) is, or sum the point mass out."
            )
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


def _sources(model: pm.Model, rv: Variable) -> list[Variable]:
    """The variable's graph, as far back as the model's other variables."""
    return list(ancestors(rv.owner.inputs, blockers=model.basic_RVs))


def _own_ops(model: pm.Model, rv: Variable) -> list:
    inner = [x for x in _sources(model, rv) if x.owner and x not in model.rvs_to_values]
    return [x.owner.op for x in (rv, *inner)]


def parents(model: pm.Model, rv: Variable) -> list[Variable]:
    """The free variables on which this one's law depends directly."""
    return [x for x in _sources(model, rv) if x in model.free_RVs]


class PriorDraws:
    """Call it with a generator and a count to get one array for each of the model's value vars.

    ``latents`` gives other laws for the unconstrained values of some variables. A variable that
    cannot be drawn is listed in ``undrawn``, and scatters about its initial value.
    """

    def __init__(self, model: pm.Model, latents: Mapping[Variable, Variable] | None = None) -> None:
        self.undrawn: list[Variable] = []
        self.rejects = False
        given = dict(latents or {})
        if self._prepare(model, model.free_RVs, given):
            return
        for rv in model.free_RVs:
            if rv not in given and not self._prepare(model, [rv], given):
                self.undrawn.append(rv)
                given[rv] = _near_initial_value(model, rv)
        self._prepare(model, model.free_RVs, given, must=True)

    def _prepare(
        self, model: pm.Model, rvs: list, given: Mapping[Variable, Variable], must: bool = False
    ) -> bool:
        """Whether these variables can be drawn."""
        latents, rng = _latents(model, rvs, given), np.random.default_rng(0)
        rngs = find_rng_nodes(latents)
        self.one = Program(rngs, latents, ragged=ragged_variables(latents, rngs))
        with suppress(Exception):
            self.all: Program | None = _vectorized(latents)
            self.all(rng, np.zeros(2))
            return True
        self.all = None
        with suppress(*(() if must else (NotImplementedError,))):
            self(rng, 1)
            return True
        return False

    def __call__(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        if self.all is not None:
            with suppress(ValueError):
                return self.all(rng, np.zeros(count))
        # A parameter may be impossible now and then, as a scale with a normal prior is.
        draws: list[list[np.ndarray]] = []
        failures = 0
        while len(draws) < count:
            try:
                draws.append(self.one(*[rng] * len(self.one.inputs)))
            except ValueError as error:
                failures, self.rejects = failures + 1, True
                if failures > 100 * (len(draws) + 1):
                    raise ValueError(f"The prior cannot be drawn from: {error}") from error
        return [np.stack(part) for part in zip(*draws, strict=True)]


def _forward(model: pm.Model, rv: Variable, value: Variable) -> Variable:
    transform = model.rvs_to_transforms[rv]
    return value if transform is None else transform.forward(value, *rv.owner.inputs)


def _latents(model: pm.Model, rvs: list, given: Mapping[Variable, Variable]) -> list[Variable]:
    """Random graphs of the unconstrained values, in which children follow the ``given`` ones."""
    # A prior that depends on observed variables is conditional on their values.
    new = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    latents = {}
    for rv in model.free_RVs:
        value, transform = rv, model.rvs_to_transforms[rv]
        latent = given[rv] if rv in given else _forward(model, rv, rv)
        if rv in given:
            value = latent if transform is None else transform.backward(latent, *rv.owner.inputs)
        latents[rv], value = rebuild([latent, value], _without_flat, new)
        new[rv] = value.astype(rv.dtype)
    return flattened([latents[rv] for rv in rvs])


def _near_initial_value(model: pm.Model, rv: Variable) -> Variable:
    value = model.rvs_to_initial_values[rv]
    if value is None or isinstance(value, str):
        value = support_point(rv)
    centre = _forward(model, rv, pt.as_tensor(value).astype(rv.dtype))
    centre = pt.switch(pt.abs(centre) < np.inf, centre, 0.0)
    rng = pt.random.shared_rng(seed=None)
    return pt.random.normal(centre, rng=rng, return_next_rng=True)[1]


def _without_flat(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    """An improper prior has no draws, but a search for the mode still needs starts."""
    if not isinstance(node.op, FlatRV | HalfFlatRV):
        return None
    return pt.random.halfnormal.make_node(*inputs, 0.0, 1.0).outputs


def _vectorized(latents: list[Variable]) -> Program:
    ops = [x.owner.op for x in ancestors(latents) if x.owner]
    if any(isinstance(op, HasInnerGraph | CustomDistRV) for op in ops):
        raise NotImplementedError("A loop or a user's function draws one value at a time.")
    rng, particle = random_generator_type("rng"), pt.scalar("particle")

    def per_particle(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        if not isinstance(node.op, RandomVariable):
            return None
        # Adding the particle's zero to a parameter makes the draw vectorise along with it.
        _, size, first, *others = inputs
        return node.op.make_node(rng, size, first + particle.astype(first.dtype), *others).outputs

    point = {rng: np.random.default_rng(0), particle: np.zeros(())}
    latents, (rng, particle) = with_fixed_shapes(rebuild(latents, per_particle), point)
    if ragged_variables(latents, [rng, particle]):
        raise NotImplementedError("A shape depends on a draw.")
    particles = pt.vector("particles")
    return Program([rng, particles], vectorized(latents, {particle: particles}))
