"""The centres of the Procrustean and wrapped-normal priors."""

from typing import Any

import numpy as np

from ...geometry.frames import as_matrices
from ..directions import SIR
from .setups import Setup

SIR_REFUSAL = (
    "The prior is centred on SIR's estimate from the same responses, which counts them twice. Give "
    "prior_components, or use the uniform prior."
)


def with_prior_centres(setup: Setup, d: int, components: Any) -> Setup:
    """The setup with a centre for each frame: the user's directions, or else SIR's."""
    count = len(set(setup.frame_names))
    if components is None:
        return setup._replace(prior_means=_sir_centres(setup, d)[:count], refusal=SIR_REFUSAL)
    means = []
    for given, scaling in zip(as_list(components, count), setup.scalings, strict=False):
        if given.shape != (d, len(scaling.centre)):
            raise ValueError(
                f"prior_components must have the shape {(d, len(scaling.centre))}, a row for each "
                f"direction; got {given.shape}."
            )
        columns = given.T * scaling.scale[:, None]
        columns = columns if scaling.basis is None else scaling.basis.T @ columns
        if np.linalg.matrix_rank(columns) < d:
            raise ValueError("The rows of prior_components are not linearly independent.")
        means.append(np.linalg.qr(columns).Q)
    return setup._replace(prior_means=means)


def as_list(components: Any, count: int | None = None) -> list[np.ndarray]:
    """One array (d, p), or a pair of them, as a list."""
    is_pair = isinstance(components, list | tuple) and np.ndim(components[0]) == 2
    parts = components if is_pair else [components]
    arrays = [as_matrices(np.transpose(part), "prior_components").T for part in parts]
    if count not in (None, len(arrays)):
        raise ValueError(
            f"The model has {count} frame(s), but prior_components gives {len(arrays)}."
        )
    return arrays


def _sir_centres(setup: Setup, d: int) -> list[np.ndarray]:
    source, *others = setup.domains
    target = {}
    if others and not setup.shared:
        target = {"X_target": others[0].X, "y_target": others[0].codes}
    fit = SIR(n_components=d).fit(source.X, source.codes, **target)
    components = [fit.components_, *([fit.target_components_] if target else [])]
    return [np.ascontiguousarray(one.T) for one in components]
