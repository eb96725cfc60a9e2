"""Which array library computes the particles' densities."""

from importlib.util import find_spec

import numpy as np

from bayesgrass.inference.target import Target

BACKENDS = ("numpy", "jax")
COMPARED = 16


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(f"backend must be 'numpy' or 'jax'; got {backend!r}.")
    if backend == "jax" and find_spec("jax") is None:
        raise ModuleNotFoundError(
            "backend='jax' needs JAX. Install it with: pip install 'bayesgrass[jax]'. For a GPU, "
            "add JAX's own extra, such as 'jax[cuda13]'.",
            name="jax",
        )


def use_backend(target: Target, backend: str) -> Target:
    """Give the target's groups that backend, once it is seen to give the same densities."""
    if backend == "numpy":
        return target
    from bayesgrass.inference.jax_group import JaxGroup

    particles = target.draw(np.random.default_rng(0), COMPARED)
    for phase in target.phases:
        for index, group in enumerate(phase):
            try:
                phase[index] = JaxGroup(group)
            except (NotImplementedError, TypeError) as error:
                raise ValueError(
                    f"JAX cannot compute this model ({error}). Use backend='numpy'."
                ) from error
            ours, theirs = (one.densities(particles, 1.0)[:2] for one in (group, phase[index]))
            finite = np.isfinite(ours)
            if not np.allclose(np.array(theirs)[finite], np.array(ours)[finite], 1e-6, 1e-6):
                raise ValueError(
                    "JAX gives this model other densities than NumPy does. Check that "
                    "jax_enable_x64 is on, or use backend='numpy'."
                )
    return target
