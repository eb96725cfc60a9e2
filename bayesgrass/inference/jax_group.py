"""A model's densities computed by JAX, on its default device."""

import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pytensor.compile.mode import JAX
from pytensor.graph.fg import FunctionGraph
from pytensor.link.jax.dispatch import jax_funcify

from bayesgrass.inference.target import Densities, Group

# Each number of particles is compiled apart, so there are only two: FEW, and a block.
FEW, MOST = 16, 128
HOST_BYTES = 2**29

_COMPILING = threading.Lock()


class JaxGroup(Group):
    """The data stay on the device. The particles, which are far smaller, cross at each step."""

    def __init__(self, group: Group) -> None:
        self.layout, self.moving = group.layout, group.moving
        self.has_gradients = group.has_gradients
        self._graph = FunctionGraph(group.inputs, group.logps, clone=True)
        JAX.optimizer.rewrite(self._graph)
        self._compiled: dict[int, Any] = {}
        self._compile()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def _compile(self) -> None:
        import bayesgrass.ops.jax_forms  # noqa: F401  (a Dask worker has rewritten no graph)

        logps = jax_funcify(self._graph)

        def tempered(particle: jax.Array, alpha: jax.Array) -> tuple:
            parts = [particle[latent.span].reshape(latent.shape) for latent in self.layout.latents]
            prior, likelihood = (jnp.asarray(x, dtype=float) for x in logps(*parts))
            return prior + alpha * likelihood, (prior, likelihood)

        def one(particle: jax.Array, alpha: jax.Array) -> tuple:
            if not self.has_gradients:
                return *tempered(particle, alpha)[1], jnp.zeros_like(particle)
            gradient, values = jax.grad(tempered, has_aux=True)(particle, alpha)
            return *values, gradient * self.moving

        def compiled(count: int) -> Any:
            many = jax.jit(jax.vmap(one, in_axes=(0, None)))
            return many.lower(np.zeros((count, self.layout.size)), np.ones(())).compile()

        functions = {FEW: compiled(FEW)}
        memory = jax.devices()[0].memory_stats()
        spare = memory["bytes_limit"] // 4 if memory else HOST_BYTES
        each = functions[FEW].memory_analysis().temp_size_in_bytes // FEW + 1
        if (block := min(spare // each, MOST)) >= 2 * FEW:
            functions[block] = compiled(block)
        self._compiled = functions

    def densities(self, particles: np.ndarray, alpha: float, memo: dict | None = None) -> Densities:
        with _COMPILING:
            if not self._compiled:
                self._compile()
        results, done, block = [], 0, max(self._compiled)
        while done < len(particles):
            count = block if 2 * (len(particles) - done) > block else FEW
            rows = np.resize(particles[done : done + count], (count, self.layout.size))
            results.append(self._compiled[count](rows, np.array(alpha, dtype=float)))
            done += count
        prior, likelihood, gradient = (
            np.concatenate(parts)[: len(particles)] for parts in zip(*results, strict=True)
        )
        return Densities(prior, likelihood, self._finite([gradient]))

    def gradient(self, particles: np.ndarray, alpha: float, memo: dict | None = None) -> np.ndarray:
        return self.densities(particles, alpha).gradient
