"""Reading a built model: its terms' inputs at draws, and what a result should record of it."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from ..distributions.parameters import fixed_value
from ..inference.graphs import flattened
from ..inference.pointwise import evaluate_at_draws
from ..inference.program import Program
from ..likelihoods.terms import terms_of
from .design import Design
from .draws import Draws
from .spec import FEATURE_DIMS, FRAME_NAMES


def term_inputs(model: pm.Model, draws: Draws) -> dict[str, dict[str, np.ndarray]]:
    """Each term's inputs by its name, at draws (n, ...) of the model's free variables."""
    found = {}
    for potential, term in zip(model.potentials, terms_of(model), strict=True):
        if term is None or not term.inputs:
            continue
        tensors = [pt.as_tensor(x) for x in term.inputs.values()]
        if model.free_RVs:
            arrays = evaluate_at_draws(model, tensors, [draws[rv.name] for rv in model.free_RVs])
        else:
            arrays = [np.asarray(x)[None] for x in Program([], flattened(tensors))()]
        found[potential.name] = dict(zip(term.inputs, map(np.array, arrays), strict=True))
    return found


def describe(tree: xr.DataTree, model: pm.Model, design: Design) -> None:
    """Add what a reader needs who has the result but not the model."""
    constants: dict[str, xr.DataArray] = {}
    maps = design.maps[:1] if design.is_open else design.maps
    for name, dim, columns in zip(FRAME_NAMES, FEATURE_DIMS, maps, strict=False):
        coords = {dim: np.arange(len(columns.centre)) if columns.names is None else columns.names}
        constants[f"{name}_centre"] = xr.DataArray(columns.centre, coords, dim)
        constants[f"{name}_scale"] = xr.DataArray(columns.scale, coords, dim)
        if columns.categories:
            encoding = columns.reading.encoding
            owners = np.array(encoding.labels)[list(encoding.owners)]
            constants[f"{name}_column"] = xr.DataArray(owners, coords, dim)
        if columns.basis is not None:
            constants[f"{name}_basis"] = xr.DataArray(
                columns.basis, coords, (dim, f"reduced_{dim}")
            )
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
