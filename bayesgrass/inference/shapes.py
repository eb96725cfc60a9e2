"""Which shapes in a graph follow from the inputs' shapes, and which from their values."""

from collections.abc import Collection, Sequence

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort, walk
from pytensor.tensor import TensorType
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.exceptions import ShapeError
from pytensor.tensor.shape import Shape, Shape_i


def shape_only_inputs(node: Apply) -> int:
    """How many of the node's first inputs matter through their shapes alone."""
    is_fill = isinstance(getattr(node.op, "scalar_op", None), ps.Second)
    return int(is_fill or isinstance(node.op, Shape | Shape_i))


def ragged_variables(outputs: Sequence[Variable], inputs: Collection[Variable]) -> set[Variable]:
    """Those whose shape may change with the inputs' values, as that of ``y[y < x]`` does."""
    varying = set(inputs)
    ragged: set[Variable] = set()
    for node in toposort(outputs, blockers=list(inputs)):
        inherits = not ragged.isdisjoint(node.inputs)
        if not inherits and varying.isdisjoint(node.inputs[shape_only_inputs(node) :]):
            continue
        varying.update(node.outputs)
        unknown = [x for x in node.outputs if None in getattr(x.type, "shape", ())]
        if unknown and (inherits or _shapes_use_values(node, varying)):
            ragged.update(unknown)
    return ragged


def _shapes_use_values(node: Apply, varying: set[Variable]) -> bool:
    """By the op's own account of its shapes. An op that gives none is not trusted."""
    if isinstance(node.op, Elemwise | DimShuffle | CAReduce):
        return False
    given = [
        tuple(pt.lscalar() for _ in range(x.ndim)) if isinstance(x.type, TensorType) else None
        for x in node.inputs
    ]
    if not hasattr(node.op, "infer_shape"):
        return True
    try:
        shapes = node.op.infer_shape(node, given)
    except (ShapeError, NotImplementedError):
        return True

    def sources(x: Variable) -> list[Variable]:
        if x.owner is None or x in node.inputs:
            return []
        skipped = x.owner.inputs[: shape_only_inputs(x.owner)]
        return x.owner.inputs[sum(y in node.inputs for y in skipped) :]

    lengths = [n for shape in shapes for n in shape or () if isinstance(n, Variable)]
    return not varying.isdisjoint(walk(lengths, sources))
