"""The conditional likelihood for classes: multinomial logistic regression on the coordinates."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import gammaln, log_softmax

from ..data import Domain
from .terms import Draws, add_potential, by_domain


def logistic_likelihood(
    name: str, frames: Sequence[TensorVariable], domains: Sequence[Domain]
) -> TensorVariable:
    """Add p(y | x) = softmax(gain·Bᵀηᵀx + log shares) to the model, which needs a "component" dim.

    The domains share B, which is standard normal. Each has its own gain and class shares. The
    shares have a flat prior, which gives the model with no direction a closed-form evidence.
    """
    if any(len(domain.y) < domain.n for domain in domains):
        raise ValueError(
            "The conditional likelihood of classes needs every row, and only a subsample of this "
            "Dask input was kept. Use likelihood='inverse', which needs only the moments."
        )
    classes = len(domains[0].labels)
    pm.modelcontext(None).add_coord("class", range(classes))
    coefficients = pm.Normal(f"{name}_coefficients", dims=("component", "class"))
    inputs: dict[str, TensorVariable] = {}
    value, null = 0.0, 0.0
    for index, (frame, domain) in enumerate(zip(frames, domains, strict=True)):
        prefix = f"{name}_target" if index else name
        slopes = frame @ (pm.LogNormal(f"{prefix}_gain", 0.0, 1.0) * coefficients)
        # Independent exponentials, once normalised, are flat on the simplex.
        intercepts = pt.log(pm.Exponential(f"{prefix}_shares", 1.0, dims="class"))
        logits = domain.X @ slopes + intercepts
        value += (logits * np.eye(classes)[domain.codes]).sum() - pt.logsumexp(logits, axis=1).sum()
        null += gammaln(domain.counts + 1).sum() + gammaln(classes) - gammaln(domain.n + classes)
        inputs |= {f"slopes_{index}": slopes, f"intercepts_{index}": intercepts}

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        parts = []
        for index, own in by_domain(domains, rows):
            logits = domains[index].rows(own) @ draws[f"slopes_{index}"]
            logs = log_softmax(logits + draws[f"intercepts_{index}"][:, None], axis=-1)
            parts.append(logs[:, np.arange(len(own)), domains[index].codes[own]])
        return np.concatenate(parts, axis=1)

    return add_potential(
        name,
        value,
        family="conditional",
        data="+".join(sorted(domain.fingerprint for domain in domains)),
        inputs=inputs,
        n_rows=sum(len(domain.y) for domain in domains),
        pointwise=pointwise,
        null=float(null),
    )
