"""Preparing a model's graphs to run on all particles at once."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import find_rng_nodes, rewrite_pregrad
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.rewriting.blockwise import (
    local_blockwise_alloc,
    local_blockwise_reshape,
)
from pytensor.tensor.rewriting.subtensor import (
    local_blockwise_inc_subtensor,
    local_blockwise_of_subtensor,
)
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.variable import DenseTensorVariable

from bayesgrass.inference.blocks import block_size, in_blocks
from bayesgrass.inference.operations import Reference, is_copy, own_implementation
from bayesgrass.inference.program import Program
from bayesgrass.inference.shapes import ragged_variables, shape_only_inputs

type Point = Mapping[Variable, Any]

# PyTensor's Python code is quick enough for arrays of up to so many numbers, and for graphs.
SMALL_ARRAY, SMALL_GRAPH = 1000, 50_000
COMPARED = 3


@contextmanager
def untraced() -> Iterator[None]:
    """PyTensor notes where each variable was made, which is slow and says nothing of a copy."""
    with pytensor.config.change_flags(traceback__limit=0):
        yield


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
        for old, output in zip(node.outputs, made, strict=True):
            new.setdefault(old, output)
    return [new.get(x, x) for x in outputs]


def flattened(outputs: Sequence[Variable], *, keep_gradients: bool = False) -> list[Variable]:
    """The graph with ``pm.Data`` and dims as constants, and nested graphs written out.

    With ``keep_gradients``, a nested graph that defines its own gradient stays.
    """

    if any(map(_has_named_axes, ancestors(outputs))):
        outputs = _without_named_axes(outputs)

    def inline(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        if any(map(_has_named_axes, node.inputs)):
            return inputs[:1] if isinstance(inputs[0], TensorVariable) else None
        if isinstance(node.op, CAReduce) and not inputs[0].ndim:  # fails in PyTensor's Python code
            return [inputs[0].astype(node.outputs[0].dtype)]
        op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
        if not isinstance(op, OpFromGraph) or (keep_gradients and op.pullback_overrides):
            return None
        inner = dict(zip(op.inner_inputs, inputs, strict=True))
        if op is node.op:
            return rebuild(op.inner_outputs, inline, inner)
        return vectorize_graph(rebuild(op.inner_outputs, inline), inner)

    frozen = {
        x: _constant(x.get_value(), x)
        for x in ancestors(outputs)
        if isinstance(x, SharedVariable) and hasattr(x, "dtype")
    }
    return rebuild(outputs, inline, frozen)


def _has_named_axes(x: Variable) -> bool:
    return hasattr(x.type, "dims")


def _without_named_axes(outputs: Sequence[Variable]) -> list[Variable]:
    """A graph of ``pymc.dims`` in plain tensors, but for its inputs."""
    outputs = rebuild([x.values if _has_named_axes(x) else x for x in outputs], lambda *_: None)
    return rewrite_graph(outputs, include=("lower_xtensor",))


def _constant(value: Any, like: TensorVariable) -> Variable:
    if isinstance(like, DenseTensorVariable) or _has_named_axes(like):
        return pt.constant(value, dtype=like.dtype)
    return like.type.make_constant(value)


def with_fixed_shapes(outputs: Sequence[Variable], point: Point) -> tuple[list[Variable], Point]:
    """A copy of a graph and its point, with constants for the shapes that values cannot change."""
    shapes = [x for x in ancestors(outputs) if x.owner and isinstance(x.owner.op, Shape | Shape_i)]
    ragged = ragged_variables(shapes, point)
    shapes = [x for x in shapes if x.owner.inputs[0] not in ragged]
    values = Program(list(point), shapes)(*point.values())
    known = {x: pt.constant(value, dtype=x.dtype) for x, value in zip(shapes, values, strict=True)}
    inputs = {
        x: pt.TensorType(x.dtype, value.shape)(x.name) if hasattr(x, "dtype") else x
        for x, value in point.items()
    }

    def fold(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
        if is_copy(node) and node.outputs[0].type.is_super(inputs[0].type):
            return inputs[:1]
        if shape_only_inputs(node) and None not in inputs[0].type.shape:
            inputs[0] = pt.constant(np.zeros(inputs[0].type.shape), dtype=inputs[0].dtype)
        made = node.op.make_node(*inputs).outputs
        is_known = all(isinstance(x, Constant) for x in inputs)
        if not (is_known and all(isinstance(x, TensorVariable) for x in made)):
            return made
        arrays = [x.data for x in inputs]
        if max(map(np.size, arrays), default=0) > SMALL_ARRAY or len(made) > 1:
            return list(map(_constant, Program([], made)(), made))
        with np.errstate(all="ignore"):
            return [_constant(own_implementation(made[0].owner)(*arrays), made[0])]

    outputs = rebuild(outputs, fold, known | inputs)
    return outputs, dict(zip(inputs.values(), point.values(), strict=True))


def stabilized(logps: Sequence[Variable], point: Point) -> tuple[list[Variable], Point]:
    """Log densities as PyMC's samplers see them: -inf at a bad parameter, and safe in the tails."""
    logps, point = with_fixed_shapes(flattened(logps, keep_gradients=True), point)
    checks = dfs_rewriter(local_check_parameter_to_ninf_switch)
    logps = rewrite_pregrad(rewrite_graph(logps, include=(), custom_rewrite=checks))
    if any(x.owner and _log_complement(x.owner, x.owner.inputs) for x in ancestors(logps)):
        logps = rebuild(logps, _log_complement)
    return list(logps), point


def _log_complement(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    """log(1 - sigmoid(x)) in a form that PyTensor's rewrites miss, and that overflows past 37."""
    if node.op != pt.log1p or not (product := inputs[0].owner) or product.op != pt.mul:
        return None
    sign, share, *others = product.inputs
    if others or not (isinstance(sign, Constant) and sign.data.size == 1 and sign.data == -1):
        return None
    return (
        [-pt.softplus(*share.owner.inputs)]
        if share.owner and share.owner.op == pt.sigmoid
        else None
    )


def gradients(logp: Variable, point: Point) -> list[Variable]:
    return pt.grad(logp, list(point), disconnected_inputs="ignore")


# These turn loops over the particles into whole-array operations.
_UNLOOP = dfs_rewriter(
    local_blockwise_alloc,
    local_blockwise_inc_subtensor,
    local_blockwise_reshape,
    local_blockwise_of_subtensor,
)


def _both_branches(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    if not isinstance(node.op, IfElse):
        return None
    condition, count = inputs[0], len(node.outputs)
    pairs = list(zip(inputs[1 : count + 1], inputs[count + 1 :], strict=True))
    if any(a.type.shape != b.type.shape or None in a.type.shape for a, b in pairs):
        raise NotImplementedError("The branches may differ in shape.")
    return [pt.switch(condition, a, b) for a, b in pairs]


def vectorized(outputs: Sequence[Variable], stacks: Mapping[Variable, Variable]) -> list[Variable]:
    """The outputs with a first axis that runs over the particles, as the ``stacks`` have."""
    if any(x.owner and isinstance(x.owner.op, IfElse) for x in ancestors(outputs)):
        outputs = rebuild(outputs, _both_branches)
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
    particles. There are three ways to run it, each slower and more general than the one before:
    ``all`` the particles of a block at once, ``one`` at a time, and PyTensor's own evaluation. One
    that fails, or that `check` finds wrong, is given up. A particle whose linear algebra fails
    gets NaN.
    """

    def __init__(
        self, outputs: Sequence[Variable], point: Point, common: int = 0, held: Collection[int] = ()
    ) -> None:
        self.names = [x.name for x in outputs]
        self.reference = Reference(list(point), flattened(outputs))
        outputs, point = with_fixed_shapes(self.reference.outputs, point)
        inputs, self.varying = list(point), len(point) - common
        if find_rng_nodes(outputs):
            random = [
                x for x, one in zip(self.names, outputs, strict=True) if find_rng_nodes([one])
            ]
            raise ValueError(
                f"{random[0] or 'The log density'} is random: it uses a distribution that is not "
                "one of the model's variables. Give that a name, so that it is sampled too."
            )
        ragged = ragged_variables(outputs, inputs)
        self.shapes = [x.type.shape for x in outputs]
        self.one: Program | Reference = Program(inputs, outputs, ragged=ragged)
        self.block, self.numbers = block_size(outputs, point, self.varying)
        stacks = {
            x: pt.TensorType(x.dtype, (None, *x.type.shape))(x.name) for x in inputs[: self.varying]
        }
        self.all: Program | None = None
        if not ragged:
            with suppress(Exception):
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

    def check(self, *values: np.ndarray, outputs: int | None = None) -> bool:
        """Whether the first ``outputs`` agreed with PyTensor at a few particles, if that is cheap.

        If they did not, they do from now on.
        """
        if self.numbers > SMALL_GRAPH:
            return True
        reference = Reference(self.reference.inputs, self.reference.outputs[:outputs])
        few = [*(x[:COMPARED] for x in values[: self.varying]), *values[self.varying :]]
        try:
            expected = self._singly(reference, few, 0)
        except NotImplementedError:  # an op that has no Python code
            return True

        def agrees() -> bool:
            return all(map(_close, (x[:COMPARED] for x in self(*values)), expected))

        if agrees():
            return True
        self.all = None
        if not agrees():
            self.one = self.reference
        return False

    def _run(self, values: list[np.ndarray], skip: int, memo: dict | None) -> list[np.ndarray]:
        if (together := self.all) is not None:
            try:
                return together(*values, skip=skip, memo=memo)
            except np.linalg.LinAlgError:
                pass
            except Exception:
                self.all = None
        # An error of the model's own comes up again in PyTensor, which says where it arose.
        with suppress(Exception):
            return self._singly(self.one, values, skip)
        self.one = self.reference
        return self._singly(self.one, values, skip)

    def _singly(self, function: Callable, values: list[np.ndarray], skip: int) -> list[np.ndarray]:
        results: list[Any] = []
        for particle in zip(*values[: self.varying], strict=True):
            results.append(None)
            with suppress(np.linalg.LinAlgError):
                results[-1] = function(*particle, *values[self.varying :], skip=skip)
        shapes = self.shapes[skip:]
        if any(results):
            shapes = [np.shape(x) for x in next(filter(None, results))]
        failed = [np.full(shape, np.nan) for shape in shapes] if None in results else []
        columns = list(zip(*(r or failed for r in results), strict=True))
        for name, parts in zip(self.names[skip:], columns, strict=False):
            if len(set(map(np.shape, parts))) > 1:
                raise ValueError(f"The shape of {name or 'a result'} differs from draw to draw.")
        return [np.stack(parts) for parts in columns]


def _close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Up to rounding, which a sum can magnify. Overflow depends on the order of operations."""
    if ours.shape != theirs.shape:
        return False
    usable = np.abs(theirs.astype(float)) < 1e15
    tolerance = 1e-3 if theirs.dtype == "float32" else 1e-5
    return np.allclose(ours[usable], theirs[usable], rtol=tolerance, atol=tolerance)
