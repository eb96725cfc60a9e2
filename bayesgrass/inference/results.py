"""The chains as a DataTree that ArviZ reads and netCDF stores."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayesgrass.distributions.base import FrameRV
from bayesgrass.distributions.uniform import UniformRV
from bayesgrass.inference.chain import Chain, StageRecord
from bayesgrass.inference.graphs import flattened
from bayesgrass.inference.health import pooled_evidence
from bayesgrass.inference.program import Program
from bayesgrass.inference.target import Layout, Mass, Target
from bayesgrass.likelihoods.terms import terms_of

PRIOR_DRAWS = 500


def labelled(model: pm.Model, arrays: Mapping[str, Any], leading: Sequence[str] = ()) -> xr.Dataset:
    """Arrays of the model's variables, with its dims and coords after the ``leading`` ones."""
    variables, coords = {}, {}
    for name, array in arrays.items():
        array = np.asarray(array)
        rank = array.ndim - len(leading)
        names = [*(model.named_vars_to_dims.get(name) or ()), *[None] * rank][:rank]
        # PyMC does not check a deterministic's dims, and Bambi gives some of the wrong length.
        lengths = zip(names, array.shape[len(leading) :], strict=True)
        names = [dim if len(model.coords.get(dim) or range(n)) == n else None for dim, n in lengths]
        dims = [*leading, *(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(names))]
        variables[name] = (dims, array)
        for dim, length in zip(dims, array.shape, strict=True):
            labels = model.coords.get(dim)
            coords[dim] = np.arange(length) if labels is None else list(labels)
    return xr.Dataset(variables, coords)


def add_messages(tree: xr.DataTree, kind: str, sentences: Sequence[str]) -> None:
    """Add to the result's "warnings" or "notes"."""
    attrs = tree["posterior"].attrs
    attrs[kind] = json.dumps(list(dict.fromkeys([*json.loads(attrs.get(kind, "[]")), *sentences])))


def to_tree(model: pm.Model, target: Target, chains: Sequence[Chain]) -> xr.DataTree:
    samples = ("chain", "draw")
    draws = np.stack([chain.draws for chain in chains])
    posterior = constrained_draws(
        model, target.layout, [*model.free_RVs, *model.deterministics], draws
    )
    prior, likelihood, lineage = (
        np.stack([getattr(chain, name) for chain in chains])
        for name in ("prior", "likelihood", "lineage")
    )
    ratio = target.ratio(np.concatenate(draws)).reshape(likelihood.shape)
    stats = {"lp": prior + likelihood, "loglik": likelihood - ratio, "lineage": lineage}
    observed = _values({rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs})
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset(
            {name: (samples, values) for name, values in stats.items()},
            {dim: posterior[dim] for dim in samples},
        ),
        "tempering": _tempering(chains),
        "evidence": evidence_group(model, chains, observed, target.mass),
        "observed_data": labelled(model, observed),
        "constant_data": labelled(model, _values({x.name: x for x in model.data_vars})),
    }
    # The diagnostics know the uniform law, and need draws of any other.
    frames = [rv for rv in model.free_RVs if isinstance(rv.owner.op, FrameRV)]
    if not all(isinstance(rv.owner.op, UniformRV) for rv in frames):
        particles = target.draw(np.random.default_rng(0), PRIOR_DRAWS)
        groups["prior"] = constrained_draws(model, target.layout, frames, particles[None])
    tree = xr.DataTree.from_dict({name: group for name, group in groups.items() if group.data_vars})
    add_messages(tree, "notes", target.mass.notes)
    return tree


def constrained_draws(
    model: pm.Model, layout: Layout, variables: list, draws: np.ndarray
) -> xr.Dataset:
    graph = model.replace_rvs_by_values(variables)
    arrays = layout.evaluate(graph, draws.reshape(-1, draws.shape[-1]))
    named = {
        variable.name: np.array(array).reshape(*draws.shape[:2], *array.shape[1:])
        for variable, array in zip(variables, arrays, strict=True)
    }
    return labelled(model, named, ("chain", "draw"))


def _values(tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return dict(zip(tensors, Program([], flattened(list(tensors.values())))(), strict=True))


def _tempering(chains: Sequence[Chain]) -> xr.Dataset:
    longest = max(len(chain.stages) for chain in chains)
    table = np.full((len(StageRecord._fields), len(chains), longest), np.nan)
    for index, chain in enumerate(chains):
        table[:, index, : len(chain.stages)] = np.array(chain.stages).T
    columns = zip(StageRecord._fields, table, strict=True)
    return xr.Dataset(
        {name: (("chain", "stage"), values) for name, values in columns},
        {"chain": np.arange(len(chains)), "stage": np.arange(1, longest + 1)},
    )


def evidence_group(
    model: pm.Model, chains: Sequence[Any], observed: Mapping[str, np.ndarray], mass: Mass
) -> xr.Dataset:
    """Each chain has a ``log_evidence``, its ``variance`` and its ``last_phase``."""
    described = terms_of(model)
    terms = [term for term in described if term is not None]
    families = {term.family for term in terms} | ({"model"} if observed or not terms else set())
    prints = [term.data for term in terms] + [
        hashlib.sha256(np.sort(values.astype(float), axis=None) + 0.0).hexdigest()[:16]
        for values in observed.values()
    ]
    nulls = [term.null if term and term.null is not None else np.nan for term in described]
    value, se = pooled_evidence(chains)
    return xr.Dataset(
        {
            "log_evidence": ("chain", [chain.log_evidence - mass.value for chain in chains]),
            "variance": ("chain", [chain.variance for chain in chains]),
            "last_phase": ("chain", [chain.last_phase for chain in chains]),
            "value": value - mass.value,
            "se": np.hypot(se, mass.se),
            "log_prior_mass": mass.value,
            "log_prior_mass_se": mass.se,
            "null": sum(nulls) if nulls and not observed else np.nan,
        },
        {"chain": np.arange(len(chains))},
        attrs={
            "chains": len(chains),
            "family": "+".join(sorted(families)),
            "data": "+".join(sorted(filter(None, prints))),
            "refusal": " ".join(dict.fromkeys(term.refusal for term in terms if term.refusal)),
        },
    )
