"""Random p × d matrices that NumPy draws, a whole batch at a time, under every backend."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from pytensor.compile import optdb
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import (
    get_numba_type,
    numba_njit,
    register_funcify_and_cache_key,
)
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.utils import custom_rng_deepcopy


class MatrixRV(RandomVariable):
    """A random matrix. Subclasses define ``draw``."""

    dtype = "float64"

    @staticmethod
    def draw(rng: np.random.Generator, *params: Any) -> np.ndarray:
        """One matrix (n, p, d) for each of n sets of parameters."""
        raise NotImplementedError

    def rng_fn(self, rng: np.random.Generator, *args: Any) -> np.ndarray:
        *params, size = (None if x is None else np.asarray(x) for x in args)
        arrays = [np.asarray(x, dtype=float) for x in params]
        splits = [x.ndim - ndim for x, ndim in zip(arrays, self.ndims_params, strict=True)]
        pairs = list(zip(arrays, splits, strict=True))
        if size is None:
            batch = np.broadcast_shapes(*(x.shape[:split] for x, split in pairs))
        else:
            batch = tuple(size.astype(int))
        flat = [
            np.broadcast_to(x, batch + x.shape[split:]).reshape(-1, *x.shape[split:])
            for x, split in pairs
        ]
        draws = self.draw(rng, *flat)
        return draws.reshape(batch + draws.shape[1:])


class BatchDraw(Op):
    """Stands in for a `MatrixRV` under numba, which would otherwise draw one matrix at a time."""

    __props__ = ("variable", "output_type")

    def __init__(self, variable: MatrixRV, output_type: Any) -> None:
        self.variable, self.output_type = variable, output_type
        self.destroy_map = {0: [0]} if variable.inplace else {}

    def make_node(self, rng: Any, *inputs: Any) -> Apply:
        return Apply(self, [rng, *inputs], [rng.type(), self.output_type()])

    def perform(self, node: Apply, inputs: Sequence[Any], storage: list[list[Any]]) -> None:
        self.variable.perform(node, inputs, storage)


@node_rewriter([MatrixRV])
def draw_in_batches(fgraph: Any, node: Apply) -> list[Any]:
    return BatchDraw(node.op, node.outputs[1].type).make_node(*node.inputs).outputs


# Just before PyTensor wraps the remaining random variables for its own numba loop.
optdb.register("bayesgrass_draw_in_batches", dfs_rewriter(draw_in_batches), "numba", position=99.9)


@register_funcify_and_cache_key(BatchDraw)
def _numba_funcify(op: BatchDraw, node: Apply, **_: Any) -> tuple[Callable, str]:
    variable, inplace = op.variable, op.variable.inplace
    rng_type, draws_type = (get_numba_type(output.type) for output in node.outputs)

    def sample(rng: np.random.Generator, size: Any, params: tuple) -> tuple[Any, np.ndarray]:
        rng = rng if inplace else custom_rng_deepcopy(rng)
        return rng, variable.rng_fn(rng, *params, size).astype(variable.dtype)

    @numba_njit
    def run(rng: Any, size: Any, *params: Any) -> tuple[Any, np.ndarray]:
        with numba.objmode(next_rng=rng_type, draws=draws_type):
            next_rng, draws = sample(rng, size, params)
        return next_rng, draws

    return run, f"bayesgrass_{variable.name}_{inplace}_{variable.dtype}_{op.output_type.ndim}"
