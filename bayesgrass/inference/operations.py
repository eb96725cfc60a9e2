"""A NumPy function for each node of a graph, given the shapes that it will see.

The ops that models use most get one with little overhead. Any other runs its own implementation.
"""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
from pytensor.compile.mode import Mode
from pytensor.compile.ops import TypeCastingOp
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Variable
from pytensor.link.vm import VMLinker
from pytensor.scalar import math as scalar_math
from pytensor.tensor.basic import Join, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.linalg import Cholesky, SolveTriangular
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.utils import import_func_from_string
from pytensor.tensor.variable import DenseTensorVariable
from scipy import special

from bayesgrass.ops.base import KernelOp

type Function = Callable[..., Any]

_SCALAR_FUNCTIONS: dict[type, Function] = {
    scalar_math.Softplus: lambda x: np.logaddexp(0.0, x),
    scalar_math.Psi: special.digamma,
    ps.Sqr: np.square,
    ps.Clip: lambda x, low, high: (
        np.clip(x, low, high)
        if np.all(low <= high)
        else np.where(x < low, low, np.where(x > high, high, x))
    ),
    ps.Identity: lambda x: x,
    ps.Cast: lambda x: x,
}


def numpy_function(node: Apply, values: Sequence[Any]) -> Function:
    """What the node computes. It returns a sequence only if the node has several outputs."""
    op, shapes = node.op, [np.shape(value) for value in values]
    function: Function | None = None
    if isinstance(op, KernelOp):
        run = op.bind(shapes)
        function = run if len(node.outputs) > 1 else lambda *arrays: run(*arrays)[0]
    elif isinstance(op, RandomVariable):
        function = _draw(op)
    elif isinstance(op, IfElse):
        function = _choice(len(node.outputs))
    elif isinstance(op, Elemwise):
        function = _elementwise(node, values)
    elif isinstance(op, DimShuffle):
        function = _shuffle(op, shapes[0])
    elif isinstance(op, Sum) and node.inputs[0].dtype == node.outputs[0].dtype == "float64":
        function = _sum(op.axis, shapes[0])
    elif isinstance(core := getattr(op, "core_op", op), Join):
        function = _join(core.axis + (op.batch_ndim(node) if core is not op else 0), shapes)
    elif isinstance(core, Split):
        axis = core.axis + (op.batch_ndim(node) if core is not op else 0)
        function = _split(axis, values[1]) if values[1].size == core.len_splits else None
    elif isinstance(op, Dot | Blockwise) and all(x.dtype == "float64" for x in node.outputs):
        function = _linear_algebra(core, shapes)
    return function or own_implementation(node)


def is_copy(node: Apply) -> bool:
    """Whether the node only relabels its first input."""
    op = node.op
    if isinstance(op, Elemwise):
        return isinstance(op.scalar_op, ps.Identity)
    return isinstance(op, SpecifyShape | TypeCastingOp)


def _draw(op: RandomVariable) -> Function:
    def draw(rng: np.random.Generator, size: Any, *params: Any) -> tuple[Any, np.ndarray]:
        values = op.rng_fn(rng, *params, None if size is None else tuple(size))
        return rng, np.asarray(values, dtype=op.dtype)

    return draw


def _choice(count: int) -> Function:
    if count == 1:
        return lambda condition, then, otherwise: then if condition else otherwise
    return lambda condition, *values: values[:count] if condition else values[count:]


def _elementwise(node: Apply, values: Sequence[Any]) -> Function | None:
    op, dtype = node.op.scalar_op, node.outputs[0].dtype
    spec = getattr(op, "nfunc_spec", None)
    function: Function
    if isinstance(op, ps.Second):
        shape = np.broadcast_shapes(*map(np.shape, values))
        function = lambda _, x: np.full(shape, x)  # noqa: E731
    elif isinstance(op, ps.Add | ps.Mul) and len(values) != 2:
        # The small operands first, so that the large arrays are passed over less often.
        order = np.argsort([np.size(value) for value in values], kind="stable").tolist()
        ufunc = np.add if isinstance(op, ps.Add) else np.multiply
        function = lambda *parts: reduce(ufunc, [parts[i] for i in order])  # noqa: E731
    elif type(op) in _SCALAR_FUNCTIONS:
        function = _SCALAR_FUNCTIONS[type(op)]
    elif spec and spec[1:] == (len(values), 1):
        function = import_func_from_string(spec[0])
    else:
        return None
    # NumPy would add booleans as flags, and take the logarithm of a small integer in float16.
    widened = [x.dtype != dtype and np.can_cast(x.dtype, dtype) for x in node.inputs]
    if not any(widened) or isinstance(op, ps.Switch | ps.Second):
        return function
    return lambda *parts: function(
        *[np.asarray(x, dtype) if wide else x for x, wide in zip(parts, widened, strict=True)]
    )


def _shuffle(op: DimShuffle, shape: tuple[int, ...]) -> Function:
    new_shape = tuple(1 if axis == "x" else shape[axis] for axis in op.new_order)
    order = (*op.shuffle, *op.drop)
    if list(op.shuffle) == sorted(op.shuffle):
        return lambda x: x.reshape(new_shape)
    return lambda x: x.transpose(order).reshape(new_shape)


def _sum(axes: tuple[int, ...] | None, shape: tuple[int, ...]) -> Function:
    kept = len(shape) - len(axes or ())
    if not axes or not kept or axes != tuple(range(kept, len(shape))):
        return lambda x: np.add.reduce(x, axes)
    # NumPy is slow to sum over short last axes.
    ones = np.ones(math.prod(shape[kept:]))
    flat = (math.prod(shape[:kept]), len(ones))
    return lambda x: (x.reshape(flat) @ ones).reshape(shape[:kept])


def _join(axis: int, shapes: Sequence[tuple[int, ...]]) -> Function:
    """Concatenation, with the axes before ``axis`` broadcast."""
    edges = np.cumsum([0, *(shape[axis] for shape in shapes)]).tolist()
    before = np.broadcast_shapes(*(shape[:axis] for shape in shapes))
    whole = (*before, edges[-1], *shapes[0][axis + 1 :])
    places = [(slice(None),) * axis + (slice(*pair),) for pair in pairwise(edges)]

    def join(*parts: np.ndarray) -> np.ndarray:
        result = np.empty(whole, np.result_type(*parts))
        for place, part in zip(places, parts, strict=True):
            result[place] = part
        return result

    return join


def _split(axis: int, sizes: np.ndarray) -> Function | None:
    edges = np.cumsum([0, *sizes.ravel()]).tolist()
    places = [(slice(None),) * axis + (slice(*pair),) for pair in pairwise(edges)]
    return (lambda x, _: [x[place] for place in places]) if len(places) > 1 else None


def _linear_algebra(op: Any, shapes: Sequence[tuple[int, ...]]) -> Function | None:
    if isinstance(op, Dot):
        return _product(*shapes)
    if isinstance(op, Cholesky):
        return _cholesky if op.lower else lambda a: _cholesky(a.mT).mT
    if isinstance(op, SolveTriangular) and not op.unit_diagonal and _worth_inverting(shapes[0]):

        def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            inverse = _lower_inverse(a) if op.lower else _lower_inverse(a.mT).mT
            return inverse @ b if op.b_ndim == 2 else np.matvec(inverse, b)

        return solve
    return None


def _cholesky(matrices: np.ndarray) -> np.ndarray:
    """NaN for a member that is not positive definite, as in PyTensor."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(matrices)
    roots = np.full(matrices.shape, np.nan)
    for index in np.ndindex(matrices.shape[:-2]):
        with suppress(np.linalg.LinAlgError):
            roots[index] = np.linalg.cholesky(matrices[index])
    return roots


def _worth_inverting(shape: tuple[int, ...]) -> bool:
    """Many large matrices, as a Gaussian process has, are quicker to solve one by one."""
    return shape[-1] <= 48 or math.prod(shape[:-2]) == 1


def _product(left: tuple[int, ...], right: tuple[int, ...]) -> Function:
    """One large product in place of many small ones, where a factor is the same for all."""
    if left[-1] == 1:
        # NumPy is slow along a short last axis, so a long axis of rows goes last in memory.
        return np.multiply if left[-2] <= 16 * right[-1] else lambda a, b: (a.mT * b.mT).mT
    if math.prod(right[:-2]) == 1:
        tall, shape = (math.prod(left[:-1]), left[-1]), (*left[:-1], right[-1])
        return lambda a, b: (a.reshape(tall) @ b.reshape(right[-2:])).reshape(shape)
    if math.prod(left[:-2]) == 1:
        tall = (math.prod(right[:-2]) * right[-1], right[-2])
        shape = (*right[:-2], right[-1], left[-2])
        return lambda a, b: (b.mT.reshape(tall) @ a.reshape(left[-2:]).T).reshape(shape).mT
    return np.matmul


def _lower_inverse(lower: np.ndarray) -> np.ndarray:
    """By substitution, which gives NaN for a singular member where LAPACK would raise."""
    inverse = np.zeros(lower.shape)
    for i in range(lower.shape[-1]):
        inverse[..., i, :i] = -np.vecmat(lower[..., i, :i], inverse[..., :i, :i])
        inverse[..., i, i] = 1.0
        inverse[..., i, : i + 1] /= lower[..., i, i, None]
    return inverse


# Thunks keep their inputs and outputs in shared cells, and chains run in threads.
_THUNK_LOCK = threading.RLock()


def own_implementation(node: Apply) -> Function:
    """The op's Python code, for inputs of any shape. An op that has none is compiled."""
    if isinstance(node.op, IfElse):
        return _choice(len(node.outputs))
    node = node.clone_with_new_inputs([x.type() for x in node.inputs])
    cells: dict[Any, list[Any]] = {x: [None] for x in [*node.inputs, *node.outputs]}
    computed = {x: [True] for x in cells}
    inputs, outputs = [cells[x] for x in node.inputs], [cells[x] for x in node.outputs]
    arrays = [isinstance(x, DenseTensorVariable) for x in node.inputs]
    with _THUNK_LOCK:
        thunk = node.op.make_thunk(node, cells, computed, no_recycling=[], impl="py")
    compiled = cache(lambda: pytensor.function(node.inputs, node.outputs))

    def run(*values: Any) -> Any:
        with _THUNK_LOCK:
            for cell, value, is_array in zip(inputs, values, arrays, strict=True):
                cell[0] = np.asarray(value) if is_array else value
            for cell in outputs:
                cell[0] = None
            try:
                thunk()
                results = [cell[0] for cell in outputs]
            except NotImplementedError:
                results = compiled()(*[cell[0] for cell in inputs])
            return results[0] if len(results) == 1 else results

    return run


class Reference:
    """A graph as PyTensor itself evaluates it, with no rewrite and nothing compiled."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        self._function: Function | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_function": None}

    def __call__(self, *values: Any, skip: int = 0) -> list[np.ndarray]:
        with _THUNK_LOCK, np.errstate(all="ignore"):
            self._function = self._function or pytensor.function(
                self.inputs,
                self.outputs,
                mode=Mode(VMLinker(use_cloop=False, c_thunks=False), optimizer=None),
                on_unused_input="ignore",
                allow_input_downcast=True,
            )
            return self._function(*values)[skip:]
