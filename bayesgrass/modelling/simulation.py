"""Predictive draws of a fit, in the groups that ArviZ's checks read."""

from itertools import pairwise

import numpy as np
import xarray as xr

from ..inference.pointwise import scored_rows
from ..inference.prior import PriorDraws
from ..inference.results import constrained_draws
from ..inference.target import Layout
from .design import Cases
from .draws import Draws, model_draws, row_blocks, stacked_draws
from .posterior import Posterior
from .spec import Spec


def posterior_predictive(posterior: Posterior, rng: np.random.Generator) -> xr.DataTree:
    tree, spec = posterior.tree.copy(), posterior.spec
    if posterior.null:
        spec, inputs = spec.without_direction(), posterior.inputs
    else:
        inputs = spec.likelihood.inputs(spec, posterior.design, posterior.model, model_draws(tree))
    return _with_responses(tree, "posterior", posterior, spec, inputs, rng)


def prior_predictive(posterior: Posterior, draws: int, rng: np.random.Generator) -> xr.DataTree:
    model, spec = posterior.model, posterior.spec
    latents = PriorDraws(model)(rng, draws)
    layout = Layout(model, [np.asarray(x[0]) for x in latents])
    variables = [*model.free_RVs, *model.deterministics]
    prior = constrained_draws(model, layout, variables, layout.join(latents)[None])
    tree = xr.DataTree.from_dict({"prior": prior})
    inputs = spec.likelihood.inputs(
        spec, posterior.design, model, stacked_draws(tree, None, "prior")
    )
    return _with_responses(tree, "prior", posterior, spec, inputs, rng)


def _with_responses(
    tree: xr.DataTree,
    group: str,
    posterior: Posterior,
    spec: Spec,
    inputs: Draws,
    rng: np.random.Generator,
) -> xr.DataTree:
    """The rows are those that ``log_likelihood`` scores. A class is given by its position."""
    design = posterior.design
    responses = [design.responses(index) for index in design.labelled]
    edges = np.cumsum([0, *map(len, responses)])
    rows = scored_rows(edges[-1])
    own = [rows[(rows >= a) & (rows < b)] - a for a, b in pairwise(edges)]
    cases: list[Cases] = list(map(design.cases, design.labelled, own))

    samples = {dim: np.asarray(tree[group][dim]) for dim in ("chain", "draw")}
    numbers, parts = np.arange(len(samples["chain"]) * len(samples["draw"])), []
    # A model with nothing to sample has one law for all the draws, and so goes a draw at a time.
    blocks = row_blocks(len(numbers), len(rows)) if inputs else numbers[:, None]
    for block in blocks:
        some = {key: value[numbers[block] % len(value)] for key, value in inputs.items()}
        predictor = spec.likelihood.predictor(spec, design, some, observed=group == "posterior")
        parts.append(np.hstack(predictor.simulate(cases, rng)))
    values = np.concatenate(parts).reshape(*map(len, samples.values()), len(rows))
    coords = samples | {"row": rows}
    tree[f"{group}_predictive"] = xr.Dataset({"data": (list(coords), values)}, coords)
    observed = np.concatenate(responses)[rows]
    tree["observed_data"] = xr.Dataset({"data": ("row", observed)}, {"row": rows})
    return tree
