"""The classifier's likelihood in a PyMC model, and the draws of it that prediction needs."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ...inference.pointwise import evaluate_at_draws
from ...likelihoods.class_means import ClassMoments
from ...likelihoods.inverse import rld_likelihood
from ...likelihoods.logistic import logistic_likelihood
from ...likelihoods.published import published_likelihood
from ...likelihoods.terms import terms_of
from ...likelihoods.tied_means import Part, tied_means_likelihood
from .rough_frames import rough_frames
from .setups import Setup
from .tie import VAGUE

NAMES = ("data", "target_data")
SPREADS = ("spread", "target_spread")


def add_classes(setup: Setup, frames: list[TensorVariable]) -> None:
    """Add the labelled domains to the current model."""
    domains = [domain for domain in setup.domains if domain.n]
    frames = frames[: len(domains)]
    if setup.likelihood == "published":
        published_likelihood("data", frames, domains)
    elif setup.likelihood == "conditional":
        logistic_likelihood("data", frames, domains)
    elif setup.extras["covariance"] == "shared":
        spreads = [pm.LogNormal(name, 0.0, VAGUE) for name in SPREADS[: len(domains)]]
        parts = map(Part, frames, spreads, domains, setup.extras["priors"])
        tied_means_likelihood("data", list(parts))
    elif setup.extras["pooled"]:
        rld_likelihood("data", frames, domains)
    else:
        for name, frame, domain in zip(NAMES, frames, domains, strict=False):
            rld_likelihood(name, [frame], [domain])


def rough_start(setup: Setup, d: int, size: int) -> dict[str, np.ndarray]:
    """Draws near the posterior of a model with a shared covariance, on the sampler's scale."""
    rng, priors = np.random.default_rng(0), setup.extras["priors"]
    parts = list(zip(priors, map(ClassMoments.of, setup.domains), strict=True))
    groups = [parts] if setup.shared else [[part] for part in parts]
    start = {
        name: rough_frames(group, d, size, rng)
        for name, group in zip(setup.frame_names, groups, strict=False)
    }
    for name, prior in zip(SPREADS, priors, strict=False):
        start[name] = rng.normal(np.log(2 * prior.spread), 0.3, size)
    return start


def rule_draws(
    model: pm.Model, setup: Setup, draws: Mapping[str, np.ndarray]
) -> list[dict[str, np.ndarray]]:
    """What each labelled domain's rule needs, from draws (n, ...) of the model's variables."""
    indices = range(len(setup.extras["priors"]))
    if setup.likelihood != "conditional" and setup.extras["covariance"] == "shared":
        found = []
        for k, prior in enumerate(setup.extras["priors"]):
            frames = draws[setup.frame_names[k]]
            # The published density has no spread: that of all the columns moves into the frame.
            fixed = np.full(len(frames), prior.spread * frames.shape[1] / frames.shape[2])
            found.append({"frames": frames, "spread": draws.get(SPREADS[k], fixed)})
        return found

    given, inputs = [draws[rv.name] for rv in model.free_RVs], []
    for term in terms_of(model):
        if term is not None and term.inputs:
            arrays = evaluate_at_draws(model, list(term.inputs.values()), given)
            inputs.append(dict(zip(term.inputs, map(np.array, arrays), strict=True)))
    if setup.likelihood == "conditional":
        return [{key: inputs[0][f"{key}{k}"] for key in ("slopes", "intercepts")} for k in indices]
    return [inputs[0 if setup.extras["pooled"] else k] for k in indices]
