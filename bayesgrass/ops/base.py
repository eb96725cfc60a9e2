"""A numba kernel as a PyTensor op."""

import hashlib
import inspect
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.mode import optdb
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import graph_rewriter
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise


class KernelOp(Op):
    """Base class of ops that run one batched kernel, under every backend.

    A subclass sets three attributes and, if it has a gradient, defines ``pullback``. Its form in
    JAX goes in `ops.jax_forms`.

    Attributes
    ----------
    kernel
        A numba function, wrapped in ``staticmethod``, that returns a tuple of float arrays.
    gufunc_signature
        The core dimensions, as in ``"(p,d),(k,p,p)->(k)"``. Each output dimension must also be
        an input dimension.
    batched
        How many of the first inputs vary between particles. Their leading axes broadcast and
        reach the kernel as one axis, which its outputs have too. The other inputs are passed as
        they are, in float64 unless their position is listed in ``integer_inputs``.
    """

    __props__ = ()
    kernel: ClassVar[Any]
    gufunc_signature: ClassVar[str]
    batched: ClassVar[int]
    integer_inputs: ClassVar[tuple[int, ...]] = ()

    @classmethod
    @cache
    def cores(cls) -> tuple[list[list[str]], list[list[str]]]:
        """The names of the core dimensions of the inputs and of the outputs."""
        inputs, outputs = (
            [re.findall(r"\w+", core) for core in re.findall(r"\((.*?)\)", side)]
            for side in cls.gufunc_signature.split("->")
        )
        return inputs, outputs

    def make_node(self, *inputs: Any) -> Apply:
        input_cores, output_cores = self.cores()
        tensors = [
            pt.as_tensor(x).astype("int64" if i in self.integer_inputs else "float64")
            for i, x in enumerate(inputs)
        ]
        extra = [x.ndim - len(core) for x, core in zip(tensors, input_cores, strict=True)]
        if min(extra) < 0 or any(extra[self.batched :]):
            ranks = [x.ndim for x in tensors]
            raise ValueError(f"{self} takes {self.gufunc_signature}, but the ranks are {ranks}.")
        depth = max(extra)
        for i in range(self.batched):
            tensors[i] = pt.atleast_Nd(tensors[i], n=len(input_cores[i]) + depth)

        sizes: dict[str, int] = {}
        for x, core in zip(tensors, input_cores, strict=True):
            for name, size in zip(core, x.type.shape[x.ndim - len(core) :], strict=True):
                if size is not None and sizes.setdefault(name, size) != size:
                    raise ValueError(f"{self} got both {sizes[name]} and {size} for {name}.")
        batch = []
        for lengths in zip(*(x.type.shape[:depth] for x in tensors[: self.batched]), strict=True):
            known = [n for n in lengths if n not in (1, None)]
            batch.append(known[0] if known else None if None in lengths else 1)
        outputs = [pt.tensor(shape=(*batch, *map(sizes.get, core))) for core in output_cores]
        return Apply(self, tensors, outputs)

    def infer_shape(self, node: Apply, shapes: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        input_cores, output_cores = self.cores()
        depth = node.inputs[0].ndim - len(input_cores[0])
        sizes = {
            name: size
            for shape, core in zip(shapes, input_cores, strict=True)
            for name, size in zip(core, shape[len(shape) - len(core) :], strict=True)
        }
        leading = [shape[:depth] for shape in shapes[: self.batched]]
        batch = pt.broadcast_shape(*leading, arrays_are_shapes=True) if depth else ()
        return [(*batch, *(sizes[name] for name in core)) for core in output_cores]

    def bind(self, shapes: Sequence[tuple[int, ...]]) -> Callable[..., Sequence[np.ndarray]]:
        """The op as a function of arrays of these shapes, which are checked once, here."""
        input_cores, _ = self.cores()
        sizes: dict[str, int] = {}
        for shape, core in zip(shapes, input_cores, strict=True):
            for name, size in zip(core, shape[len(shape) - len(core) :], strict=True):
                if sizes.setdefault(name, size) != size:
                    raise ValueError(f"{self} got both {sizes[name]} and {size} for {name}.")
        depth = len(shapes[0]) - len(input_cores[0])
        batch = np.broadcast_shapes(*(shape[:depth] for shape in shapes[: self.batched]))
        count, batched, kernel = math.prod(batch), self.batched, self.kernel

        def run(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            ready = []
            for i, x in enumerate(arrays):
                if i < batched and (depth != 1 or x.shape[0] != count):
                    core = x.shape[depth:]
                    x = np.broadcast_to(x, batch + core).reshape(count, *core)
                # Any other layout would be another type to numba, and compile again.
                ready.append(x if x.flags.c_contiguous and x.flags.writeable else x.copy())
            results = kernel(*ready)
            return results if depth == 1 else [x.reshape(batch + x.shape[1:]) for x in results]

        return run

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        arrays = [np.asarray(x) for x in inputs]
        for cell, result in zip(
            storage, self.bind([x.shape for x in arrays])(*arrays), strict=True
        ):
            cell[0] = result

    def gradients(self, inputs: Sequence[TensorVariable], *known: TensorVariable) -> list[Any]:
        """For ``pullback``: sum the first inputs' gradients over their broadcast axes.

        The inputs after those are marked as having no gradient.
        """
        results = []
        for x, gradient, core in zip(inputs, known, self.cores()[0], strict=False):
            axes = [
                axis
                for axis in range(x.ndim - len(core))
                if x.type.shape[axis] == 1 and gradient.type.shape[axis] != 1
            ]
            results.append(gradient.sum(axes, keepdims=True) if axes else gradient)
        for i in range(len(known), len(inputs)):
            results.append(grad_not_implemented(self, i, inputs[i], "It must be fixed data."))
        return results


def is_used(cotangent: Any) -> bool:
    """Whether the cost depends on the output that this cotangent belongs to."""
    return not isinstance(cotangent.type, DisconnectedType)


@_vectorize_node.register(KernelOp)
def _vectorize(op: KernelOp, node: Apply, *inputs: TensorVariable) -> Apply:
    fixed = zip(inputs[op.batched :], node.inputs[op.batched :], strict=True)
    if any(new.ndim != old.ndim for new, old in fixed):
        return Blockwise(op).make_node(*inputs)
    return op.make_node(*inputs)


@graph_rewriter
def _load_jax_forms(fgraph: Any) -> None:
    """Every graph is rewritten before JAX sees it, so JAX need not be imported until then."""
    import_module("bayesgrass.ops.jax_forms")


optdb.register("bayesgrass_jax_forms", _load_jax_forms, "jax", position=0, overwrite_existing=True)


@register_funcify_and_cache_key(KernelOp)
def _numba_funcify(op: KernelOp, node: Apply, **_: Any) -> tuple[Callable, str]:
    """Write ``bind`` again as numba source, since numba must know each array's rank."""
    input_cores, output_cores = op.cores()
    depth = node.inputs[0].ndim - len(input_cores[0])
    names = [f"x{i}" for i in range(len(node.inputs))]
    varying, fixed = names[: op.batched], names[op.batched :]

    lines = [f"def run({', '.join(names)}):"]
    first_seen: dict[str, str] = {}
    for x, core in zip(names, input_cores, strict=True):
        for axis, name in enumerate(core, start=-len(core)):
            size = f"{x}.shape[{axis}]"
            if first_seen.setdefault(name, size) != size:
                lines.append(f"if {size} != {first_seen[name]}: raise ValueError('{op}: {name}')")
    if depth:
        lines.append(
            f"batch = np.broadcast_shapes({', '.join(f'{x}.shape[:{depth}]' for x in varying)})"
        )
        lines.append(f"count = {' * '.join(f'batch[{axis}]' for axis in range(depth))}")
        whole = [f"np.broadcast_to({x}, batch + {x}.shape[{depth}:])" for x in varying]
    else:
        lines.append("batch, count = (), 1")
        whole = [f"np.asarray({x})" for x in varying]
    arguments = [
        f"{source}.copy().reshape((count,) + np.shape({x})[{depth}:])"
        for source, x in zip(whole, varying, strict=True)
    ] + [f"{x}.copy()" for x in fixed]
    lines.append(f"out = kernel({', '.join(arguments)})")
    results = [f"out[{i}].reshape(batch + out[{i}].shape[1:])" for i in range(len(output_cores))]
    lines.append(f"return {', '.join(results)}")
    source = "\n    ".join(lines)

    function = compile_numba_function_src(source, "run", {"np": np, "kernel": op.kernel})
    kernel_file = Path(inspect.getfile(op.kernel.py_func)).read_bytes()
    key = hashlib.sha256(f"{type(op)}{source}".encode() + kernel_file).hexdigest()
    return numba_njit(function), key
