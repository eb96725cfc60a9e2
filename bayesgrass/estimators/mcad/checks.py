"""Predictive draws of a fit, in the groups that ArviZ's checks read."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ...inference.pointwise import scored_rows
from ...inference.results import constrained_draws
from ...inference.target import Target
from .draws import stacked_draws
from .sandwich import UNWIDENED

if TYPE_CHECKING:
    from .base import MCAD


def with_posterior_predictive(fit: "MCAD", rng: np.random.Generator) -> xr.DataTree:
    return _with_responses(fit, fit.idata_.copy(), "posterior", rng)


def prior_predictive(fit: "MCAD", draws: int, rng: np.random.Generator) -> xr.DataTree:
    model = fit.model_
    target = Target(model, has_gradients=False, phased=False)
    variables = [*model.free_RVs, *model.deterministics]
    prior = constrained_draws(model, target, variables, target.draw(rng, draws)[None])
    return _with_responses(fit, xr.DataTree.from_dict({"prior": prior}), "prior", rng)


def _with_responses(
    fit: "MCAD", tree: xr.DataTree, group: str, rng: np.random.Generator
) -> xr.DataTree:
    """The rows are those that ``log_likelihood`` scores. A class is given by its position."""
    responses = [one.y if one.kind == "continuous" else one.codes for one in fit.domains_]
    edges = np.cumsum([0, *map(len, responses)])
    rows = scored_rows(edges[-1])
    own = [rows[(rows >= a) & (rows < b)] - a for a, b in pairwise(edges)]
    draws = stacked_draws(tree, group=group)
    if UNWIDENED in tree.children:
        # A check must see the model's own misfit.
        draws |= stacked_draws(tree, group=UNWIDENED)
    simulated = fit._simulate(draws, own, group == "posterior", rng)
    samples = {dim: np.asarray(tree[group][dim]) for dim in ("chain", "draw")}
    values = simulated.reshape(*map(len, samples.values()), len(rows))
    coords = samples | {"row": rows}
    tree[f"{group}_predictive"] = xr.Dataset({"data": (list(coords), values)}, coords)
    observed = np.concatenate(responses)[rows]
    tree["observed_data"] = xr.Dataset({"data": ("row", observed)}, {"row": rows})
    return tree
