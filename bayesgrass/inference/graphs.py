"""Preparing a model's graphs to run on all particles at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.rewriting.blockwise import (
    local_blockwise_alloc,
    local_blockwise_reshape,
)
from pytensor.tensor.rewriting.subtensor import (
    local_blockwise_inc_subtensor,
    local_blockwise_of_subtensor,
)
from pytensor.tensor.shape import Shape, Shape_i

from bayesgrass.inference.blocks import block_size, in_blocks
from bayesgrass.inference.operations import is_copy
from bayesgrass.inference.program import Program, shape_only_inputs

type Point = Mapping[Variable, Any]


def rebuild(
    outputs: Sequence[Variable],
    rule: Callable[[Apply, list[Variable]], Sequence[Variable] | None],
    replace: Mapping[Variable, Variable] | None = None,
) -> list[Variable]:
    """Copy a graph. ``rule`` may give other outputs for a node, from its new inputs."""
    new = dict(replace or {})
    for node in toposort(outputs, blockers=list(new)):
        inputs = [new.get(x, x) for x in node.inputs]
        made = rule(node, inputs) or node.op.make_node(*inputs).outputs
        new.update(zip(node.outputs, made, strict=True))
    return [new.get(x, x) for x in outputs]


def flattened(outputs: Sequence[Variable], *, keep_gradients: bool = False) -> list[Variable]:
    """The graph with ``pm.Data`` and dims as constants, and nested graphs written out.

    With ``keep_gradients``, a nested graph that defines its own gradient stays.
    """

    def inline(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
        if not isinstance(op, OpFromGraph) or (keep_gradients and op.pullback_overrides):
            return None
        inner = dict(zip(op.inner_inputs, inputs, strict=True))
        if op is node.op:
            return rebuild(op.inner_outputs, inline, inner)
        return vectorize_graph(rebuild(op.inner_outputs, inline), inner)

    frozen = {
        x: pt.constant(x.get_value(), dtype=x.dtype)
        for x in ancestors(outputs)
        if isinstance(x, SharedVariable) and isinstance(x, TensorVariable)
    }
    return rebuild(outputs, inline, frozen)


def with_fixed_shapes(outputs: Sequence[Variable], point: Point) -> tuple[list[Variable], Point]:
    """A copy of a graph and its point, each shape being the constant that it is at that point."""
    shapes = [x for x in ancestors(outputs) if x.owner and isinstance(x.owner.op, Shape | Shape_i)]
    values = Program(list(point), shapes)(*point.values())
    known = {x: pt.constant(value, dtype=x.dtype) for x, value in zip(shapes, values, strict=True)}
    inputs = {
        x: x.type.clone(shape=value.shape)(x.name) if isinstance(x, TensorVariable) else x
        for x, value in point.items()
    }

    def fold(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        if is_copy(node) and node.outputs[0].type.is_super(inputs[0].type):
            return inputs[:1]
        if shape_only_inputs(node) and None not in inputs[0].type.shape:
            inputs[0] = pt.constant(np.zeros(inputs[0].type.shape), dtype=inputs[0].dtype)
        made = node.op.make_node(*inputs).outputs
        if all(isinstance(x, Constant) for x in inputs) and isinstance(made[0], TensorVariable):
            return [pt.constant(value, dtype=value.dtype) for value in Program([], made)()]
        return made

    outputs = rebuild(outputs, fold, known | inputs)
    return outputs, dict(zip(inputs.values(), point.values(), strict=True))


def stabilized(logps: Sequence[Variable], point: Point) -> tuple[list[Variable], Point]:
    """Log densities as PyMC's samplers see them: -inf at a bad parameter, and safe in the tails."""
    logps, point = with_fixed_shapes(flattened(logps, keep_gradients=True), point)
    checks = dfs_rewriter(local_check_parameter_to_ninf_switch)
    return rewrite_pregrad(rewrite_graph(logps, include=(), custom_rewrite=checks)), point


def gradients(logp: Variable, point: Point) -> list[Variable]:
    return pt.grad(logp, list(point), disconnected_inputs="ignore")


# These turn loops over the particles into whole-array operations.
_UNLOOP = dfs_rewriter(
    local_blockwise_alloc,
    local_blockwise_inc_subtensor,
    local_blockwise_reshape,
    local_blockwise_of_subtensor,
)


def vectorized(outputs: Sequence[Variable], stacks: Mapping[Variable, Variable]) -> list[Variable]:
    """The outputs with a first axis that runs over the particles, as the ``stacks`` have."""
    results = vectorize_graph(list(outputs), dict(stacks))
    if any(x.owner and isinstance(x.owner.op, Blockwise) for x in ancestors(results)):
        results = rewrite_graph(results, include=(), custom_rewrite=_UNLOOP)
    count = next(iter(stacks.values())).shape[0]
    return [
        new if new.ndim > old.ndim else pt.broadcast_to(new, (count, *new.shape))
        for old, new in zip(outputs, results, strict=True)
    ]


class Batched:
    """A graph that is written for one particle, as a function of many.

    ``point`` gives each input an example value. The last ``common`` inputs are the same for all
    particles. A graph that PyTensor cannot vectorise runs a particle at a time, and a particle
    whose linear algebra fails gets NaN.
    """

    def __init__(
        self, outputs: Sequence[Variable], point: Point, common: int = 0, held: Collection[int] = ()
    ) -> None:
        outputs, point = with_fixed_shapes(flattened(outputs), point)
        inputs, self.varying = list(point), len(point) - common
        self.one = Program(inputs, outputs)
        self.block = block_size(outputs, point, self.varying)
        stacks = {
            x: pt.tensor(x.name, dtype=x.dtype, shape=(None, *x.type.shape))
            for x in inputs[: self.varying]
        }
        self.all: Program | None = None
        with suppress(NotImplementedError):
            self.all = Program(
                [stacks.get(x, x) for x in inputs], vectorized(outputs, stacks), held
            )

    def __call__(
        self, *values: np.ndarray, skip: int = 0, memo: dict | None = None
    ) -> list[np.ndarray]:
        """See `Program`."""
        own, common = values[: self.varying], values[self.varying :]

        def run(block: slice, memo: dict | None) -> list[np.ndarray]:
            return self._run([*(x[block] for x in own), *common], skip, memo)

        return in_blocks(run, len(own[0]), self.block, memo)

    def _run(self, values: list[np.ndarray], skip: int, memo: dict | None) -> list[np.ndarray]:
        if self.all is not None:
            with suppress(np.linalg.LinAlgError):
                return self.all(*values, skip=skip, memo=memo)
        results: list[Any] = []
        for particle in zip(*values[: self.varying], strict=True):
            results.append(None)
            with suppress(np.linalg.LinAlgError):
                results[-1] = self.one(*particle, *values[self.varying :], skip=skip)
        shapes = [x.type.shape for x in self.one.outputs[skip:]]
        if any(results):
            shapes = [np.shape(x) for x in next(filter(None, results))]
        failed = [np.full(shape, np.nan) for shape in shapes] if None in results else []
        return [np.stack(parts) for parts in zip(*(r or failed for r in results), strict=True)]
