"""The PyMC model of a fit: its frames, their priors, and any penalty."""

import json
from collections.abc import Callable, Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from ...distributions import Procrustean, Uniform, WrappedNormal
from ...distributions.parameters import fixed_value
from ...inference.graphs import flattened
from ...inference.pointwise import evaluate_at_draws
from ...inference.program import Program
from ...likelihoods.link import UNTIED
from ...likelihoods.penalties import covariance_penalty, mean_penalty
from ...likelihoods.terms import terms_of
from .setups import FEATURE_DIMS, FRAME_NAMES, Setup

type AddLikelihood = Callable[[Setup, list[TensorVariable]], object]

# The default prior's typical angle to its centre, in radians.
TYPICAL_ANGLE = 0.6


def build_model(setup: Setup, d: int, add_likelihood: AddLikelihood) -> pm.Model:
    """With d = 0 there are no frames, and the likelihood is given an empty list."""
    with pm.Model(model=None) as model:
        frames: dict[str, TensorVariable] = {}
        if d:
            model.add_coord("component", range(1, d + 1))
            for index, name in enumerate(dict.fromkeys(setup.frame_names)):
                frames[name] = _frame(name, setup, index, d)
        paired = [frames[name] for name in setup.frame_names if d]
        add_likelihood(setup, paired)
        if setup.penalty and d:
            penalty = mean_penalty if setup.penalty == "mean" else covariance_penalty
            penalty("penalty", paired, setup.domains, setup.penalty_sigma)
    return model


def _frame(name: str, setup: Setup, index: int, d: int) -> TensorVariable:
    domain, dim = setup.domains[index], FEATURE_DIMS[index]
    if setup.scalings[index].basis is not None:
        dim = f"reduced_{dim}"
    pm.modelcontext(None).add_coord(dim, domain.columns or range(domain.p))
    dims = (dim, "component")
    if setup.prior_means is None:
        return Uniform(name, dims=dims)
    sigma = setup.prior_sigma
    if sigma is None:
        # A Procrustean prior needs √2 times the wrapped normal's sigma to be as wide.
        widening = 2 if setup.prior == "procrustean" else 1
        sigma = TYPICAL_ANGLE * np.sqrt(widening / max(domain.p - d, 1))
    prior = Procrustean if setup.prior == "procrustean" else WrappedNormal
    return prior(name, mean=setup.prior_means[index], sigma=sigma, dims=dims)


def describe(tree: xr.DataTree, model: pm.Model, setup: Setup, columns: list) -> None:
    """Add what a reader needs who has the result but not the model."""
    constants: dict[str, xr.DataArray] = {}
    for name, dim, scaling, labels in zip(
        FRAME_NAMES, FEATURE_DIMS, setup.scalings, columns, strict=False
    ):
        coords = {dim: np.arange(len(scaling.centre)) if labels is None else labels}
        constants[f"{name}_centre"] = xr.DataArray(scaling.centre, coords, dim)
        constants[f"{name}_scale"] = xr.DataArray(scaling.scale, coords, dim)
        if scaling.basis is not None:
            reduced = f"reduced_{dim}"
            constants[f"{name}_basis"] = xr.DataArray(scaling.basis, coords, (dim, reduced))
    tree["constant_data"] = xr.Dataset(constants)
    lines = [_line(rv, model) for rv in model.basic_RVs]
    for potential, term in zip(model.potentials, terms_of(model), strict=True):
        lines.append(f"{potential.name}: {term.family if term else 'potential'} term")
    tree["posterior"].attrs["model"] = json.dumps(lines)


def _line(rv: TensorVariable, model: pm.Model) -> str:
    op = rv.owner.op
    law = op._print_name[0] if hasattr(op, "_print_name") else str(op)
    values = map(fixed_value, op.dist_params(rv.owner))
    params = [x for x in values if x is not None and np.squeeze(x).ndim < 2]
    shown = [np.array2string(np.squeeze(x), precision=2, separator=", ") for x in params]
    dims = model.named_vars_to_dims.get(rv.name)
    return f"{rv.name} ~ {law}({', '.join(shown)})" + (f", over {' × '.join(dims)}" if dims else "")


def term_inputs(model: pm.Model, draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inputs of the model's link, at draws (n, ...) of its free variables."""
    terms = dict(zip((one.name for one in model.potentials), terms_of(model), strict=True))
    inputs = {
        start + key: value
        for start in ("", UNTIED)
        if (term := terms.get(f"{start}data")) is not None
        for key, value in term.inputs.items()
    }
    if not model.free_RVs:
        tensors = [pt.as_tensor(x) for x in inputs.values()]
        arrays = [np.asarray(x)[None] for x in Program([], flattened(tensors))()]
    else:
        given = [draws[rv.name] for rv in model.free_RVs]
        arrays = evaluate_at_draws(model, list(inputs.values()), given)
    return {key: np.array(array) for key, array in zip(inputs, arrays, strict=True)}
