"""The centres of the Procrustean and wrapped-normal priors, from the estimators' arguments."""

from typing import Any

import numpy as np

from ...geometry.frames import as_matrices
from ...modelling.choices import step
from ...modelling.parts.priors import CentredPrior
from ...modelling.spec import Candidate
from ..directions import SIR

SIR_REFUSAL = (
    "The prior is centred on SIR's estimate from the same responses, which counts them twice. Give "
    "prior_components, or use the uniform prior."
)
SIR_NOTE = "The prior is centred on SIR's estimate, so the responses count twice."


def with_centred_prior(
    candidate: Candidate, d: int, law: str, components: Any, sigma: float | None
) -> Candidate:
    """The candidate with a centre for each frame: the user's directions, or else SIR's."""
    design, count = candidate.design, 1 if candidate.spec.coupling.shared else 2
    if components is None:
        source, target = design.domains[0], design.domains[-1]
        source = max(design.domains, key=lambda one: one.n) if design.is_open else source
        second = {"X_target": target.X, "y_target": target.codes} if count == 2 else {}
        fit = SIR(n_components=d).fit(source.X, source.codes, **second)
        found = [fit.components_, *([fit.target_components_] if second else [])]
        prior = CentredPrior(
            law, [np.ascontiguousarray(one.T) for one in found], sigma, SIR_REFUSAL
        )
        return candidate.with_parts(step("prior centre", "SIR's estimate", SIR_NOTE), prior=prior)
    centres = []
    for given, columns in zip(as_list(components, count), design.maps, strict=False):
        if given.shape != (d, len(columns.centre)):
            raise ValueError(
                f"prior_components must have the shape {(d, len(columns.centre))}, a row for each "
                f"direction; got {given.shape}."
            )
        centre = columns.columns_of(given.T)
        if np.linalg.matrix_rank(centre) < d:
            raise ValueError("The rows of prior_components are not linearly independent.")
        centres.append(np.linalg.qr(centre).Q)
    return candidate.with_parts(prior=CentredPrior(law, centres, sigma))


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
