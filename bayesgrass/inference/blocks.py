"""Working through the particles a block at a time.

A likelihood over rows makes arrays of particles × rows. In blocks they stay in the processor's
cache, and memory does not grow with the particles. The size follows from the graph alone, so a
seed gives the same draws whatever else the machine is doing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable

from bayesgrass.inference.program import Program

# All are counts of numbers.
CACHED = 2**17  # the widest array of a block that is still at hand for the next step
WORTH_A_CALL = 2**13  # the mean array for which a Python call costs little
MOST_IN_BLOCK = 2**25  # all the arrays of a block
MOST_REMEMBERED = 2**24  # all the blocks' memos


def block_size(
    outputs: Sequence[Variable], point: Mapping[Variable, Any], varying: int
) -> tuple[int, int]:
    """How many particles to take at once, and how many numbers each one's arrays hold in all.

    The particles differ in the first ``varying`` of the inputs.
    """
    own = dict.fromkeys(list(point)[:varying])
    shared = []
    for node in toposort(outputs, blockers=list(point)):
        if any(x in own for x in node.inputs):
            shared += [x for x in node.inputs if x not in own]
            own |= dict.fromkeys(node.outputs)
    widths = _sizes(list(own), point)
    widest, total = max(1, *widths), max(1, sum(widths))
    # Each block reads the data again, which must not cost more than its own arrays do.
    data = max(_sizes(shared, point), default=0)
    wanted = max(CACHED // widest, WORTH_A_CALL * len(widths) // total, 16 * data // total)
    return max(1, min(wanted, MOST_IN_BLOCK // total)), total


def _sizes(variables: Sequence[Variable], point: Mapping[Variable, Any]) -> list[int]:
    tensors = [x for x in variables if isinstance(x, TensorVariable)]
    shapes = [x.type.shape for x in tensors if None not in x.type.shape]
    if unknown := [x.shape for x in tensors if None in x.type.shape]:
        shapes += Program(list(point), unknown)(*point.values())
    return [int(math.prod(shape)) for shape in shapes]


def in_blocks(
    function: Callable[[slice, dict | None], Sequence[np.ndarray]],
    count: int,
    size: int,
    memo: dict | None = None,
) -> list[np.ndarray]:
    """Join the results of ``function(block, memo)`` over ``count`` particles."""
    if count <= size:
        return list(function(slice(None), memo))
    blocks = math.ceil(count / size)
    size = math.ceil(count / blocks)
    results: list[np.ndarray] = []
    for first in range(0, count, size):
        # The last block overlaps the one before, since another shape would need another trace.
        block = slice(min(first, count - size), first + size)
        own = None if memo is None else memo.setdefault((count, first), {})
        parts = function(block, own)
        if own and blocks * _remembered(own) > MOST_REMEMBERED:
            own.clear()
        results = results or [np.empty((count, *x.shape[1:]), x.dtype) for x in parts]
        for result, part in zip(results, parts, strict=True):
            result[block] = part
    return results


def _remembered(memo: dict) -> int:
    return sum(np.size(array) for arrays in memo.values() for array in arrays)
