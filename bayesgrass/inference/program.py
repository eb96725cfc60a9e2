"""Running a PyTensor graph in NumPy, with no compile step.

Compiling a model's graph takes numba from 10 to 90 seconds, and sampling it often under one. With
hundreds of particles in each array, the cost of a Python call for each node is small, and the hot
loops are kernels that were compiled once and for all.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort

from bayesgrass.inference.operations import is_copy, numpy_function, own_implementation
from bayesgrass.inference.shapes import shape_only_inputs


class Program:
    """A graph as a function of arrays. It may be called from several threads, and pickled.

    The first call with new shapes traces the graph: whatever follows from the constants and the
    shapes alone is computed once, and repeated nodes are merged. The variables whose shapes
    depend on the inputs' values must therefore be listed as ``ragged``.
    """

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        held: Collection[int] = (),
        ragged: Collection[Variable] = (),
    ) -> None:
        self.inputs, self.outputs, self.held = list(inputs), list(outputs), held
        self.ragged = set(ragged)
        self._plans: dict[tuple, Callable[..., list[Any]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}}

    def __call__(self, *values: Any, skip: int = 0, memo: dict | None = None) -> list[Any]:
        """The outputs, less the first ``skip``, which are not computed.

        Calls that share a ``memo`` promise the same values at the ``held`` positions, and what
        follows from those alone is computed once.
        """
        key = (skip, *(getattr(value, "shape", ()) for value in values))
        with np.errstate(all="ignore"):
            if key not in self._plans:
                trace = _Trace(self.inputs, self.outputs[skip:], values, self.ragged)
                self._plans[key] = trace.function({f"x{i}" for i in self.held})
            return self._plans[key](*values, [] if memo is None else memo.setdefault(key, []))


def _has_other_dtype(value: Any, x: Variable) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype != x.type.dtype


def _cast(function: Callable, dtype: str) -> Callable:
    return lambda *values: function(*values).astype(dtype)


class _Trace:
    """One evaluation, written down as the source of a function."""

    def __init__(
        self, inputs: list[Variable], outputs: list[Variable], given: Sequence, ragged: set
    ) -> None:
        self.ragged = ragged
        self.names = {x: f"x{i}" for i, x in enumerate(inputs)}
        self.arguments = list(self.names.values())
        # Tracing must not use up the caller's random numbers.
        spare = np.random.default_rng(0)
        given = [spare if isinstance(x, np.random.Generator) else x for x in given]
        self.values: dict[str, Any] = dict(zip(self.arguments, given, strict=True))
        self.fixed: dict[str, Any] = {}
        self.steps: list[tuple[list[str], Callable, list[str]]] = []
        self.seen: dict[Any, list[str]] = {}
        for node in toposort(outputs, blockers=inputs):
            self.names.update(zip(node.outputs, self.run(node), strict=True))
        self.results = [self.name(x) for x in outputs]

    def name(self, x: Variable) -> str:
        if x not in self.names:
            if not isinstance(x, Constant):
                raise ValueError(f"The model depends on {x}, which has no value.")
            self.names[x] = self.constant(x.data)
        return self.names[x]

    def constant(self, value: Any) -> str:
        name = f"c{len(self.values)}"
        if isinstance(value, np.ndarray | np.generic):
            value = np.array(value, order="C")
            if value.size == 1:
                key = (value.shape, value.dtype, value.tobytes())
                name = self.seen.setdefault(key, [name])[0]
        self.values[name] = self.fixed[name] = value
        return name

    def run(self, node: Apply) -> list[str]:
        names = [self.name(x) for x in node.inputs]
        if is_copy(node):
            return names[:1]
        key = (node.op, *names)
        is_random = any(isinstance(self.values[name], np.random.Generator) for name in names)
        if key in self.seen and not is_random:
            return self.seen[key]
        values = [self.values[name] for name in names]
        if self.ragged.isdisjoint([*node.inputs, *node.outputs]):
            function, needed = numpy_function(node, values), names[shape_only_inputs(node) :]
        else:
            function, needed = own_implementation(node), names
        results = function(*values) if len(node.outputs) > 1 else [function(*values)]
        if len(results) == 1 and _has_other_dtype(results[0], node.outputs[0]):
            function = _cast(function, node.outputs[0].dtype)
            results = [results[0].astype(node.outputs[0].dtype)]
        if all(name in self.fixed for name in needed):
            made = [self.constant(result) for result in results]
        else:
            made = [f"v{len(self.values) + i}" for i in range(len(results))]
            self.values.update(zip(made, results, strict=True))
            self.steps.append((made, function, ["None"] * (len(names) - len(needed)) + needed))
        self.seen[key] = made
        return made

    def function(self, held: set[str]) -> Callable[..., list[Any]]:
        """Leave out the steps that nothing needs, and free each array after its last use."""
        steady = held | set(self.fixed) | {"None"}
        for made, _, names in self.steps:
            if steady.issuperset(names):
                steady.update(made)
        namespace: dict[str, Any] = {}
        live = set(self.results)

        def source(is_steady: bool) -> list[str]:
            lines = []
            for i, (made, function, names) in reversed(list(enumerate(self.steps))):
                if live.isdisjoint(made) or (made[0] in steady) != is_steady:
                    continue
                if done := sorted(name for name in set(names) - live if name.startswith("v")):
                    lines.append(f"del {', '.join(done)}")
                lines.append(f"{', '.join(made)} = f{i}({', '.join(names)})")
                namespace[f"f{i}"] = function
                live.update(names)
            return lines[::-1]

        rest = source(is_steady=False)
        kept = f"[{', '.join(sorted(name for name in live & steady if name.startswith('v')))}]"
        lines = [f"def plan({', '.join([*self.arguments, 'memo'])}):", "if not memo:"]
        lines += [f"    {line}" for line in [*source(is_steady=True), f"memo += {kept}"]]
        lines += [f"{kept} = memo", *rest, f"return [{', '.join(self.results)}]"]
        namespace |= {name: value for name, value in self.fixed.items() if name in live}
        exec("\n    ".join(lines), namespace)
        return namespace["plan"]
