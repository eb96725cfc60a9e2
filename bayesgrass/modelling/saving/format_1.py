"""The converter from format 1, which stored the estimators' attributes of that time by name."""

import json
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...diagnostics.fits import DOMAINS
from ...diagnostics.results import messages
from ...likelihoods.class_means import MeansPrior
from ..choices import Choice
from ..columns import ColumnMap
from ..design import Design
from ..draws import UNWIDENED, checked_rows
from ..parts.couplings import OneFrame, TwoFrames
from ..parts.logistic import Logistic
from ..parts.normal_classes import OneCovariance, OwnCovariances
from ..parts.polynomial import Polynomial
from ..parts.priors import CentredPrior, UniformPrior
from ..parts.slices import Slices
from ..posterior import Posterior, Transfer
from ..spec import FEATURE_DIMS, Likelihood, Penalty, Spec
from ..steps.reduction import reduction_record
from ..validation import left_out_scores
from .packing import unpack
from .record import SavedFit


def from_format_1(tree: xr.DataTree, group: xr.DataTree) -> SavedFit:
    def record(name: str, fields: dict[str, Any]) -> Any:
        return {"MeansPrior": MeansPrior, "Transfer": Transfer}.get(name, SimpleNamespace)(**fields)

    arguments, state = (
        {key: unpack(one, group, record) for key, one in json.loads(group.attrs[part]).items()}
        for part in ("params", "state")
    )
    setup, regressor = state["_setup"], group.attrs["estimator"] == "MCADRegressor"
    arguments["link"] = "polynomial"
    design = _design(state, tree)
    likelihood, inputs, null = _regressor(state) if regressor else _classifier(state)
    centred = setup.prior, setup.prior_means, setup.prior_sigma, setup.refusal
    spec = Spec(
        state["n_components_"],
        UniformPrior() if setup.prior_means is None else CentredPrior(*centred),
        likelihood,
        OneFrame() if setup.shared else TwoFrames(tied=not setup.extras.get("untied")),
        Penalty(setup.penalty, setup.penalty_sigma) if setup.penalty else None,
    )
    posterior = Posterior(
        spec, design, tree, inputs, null, state["dimensions_"], state["transfer_"]
    )
    posterior = replace(posterior, choices=_choices(posterior))
    posterior.held_out.update(_held_out(posterior, setup.extras.get("committees", [])))
    rest = state["_frames"], state["response_name_"], state["_target_reordered"]
    return SavedFit(group.attrs["estimator"], arguments, posterior, *rest, {})


def _design(state: dict[str, Any], tree: xr.DataTree) -> Design:
    setup, maps = state["_setup"], []
    for prefix, dim, one in zip(("", "target_"), FEATURE_DIMS, setup.scalings, strict=False):
        names = state.get(f"{prefix}feature_names_in_")
        names = None if names is None else names.tolist()
        # The JSON had no checksum, but the names stand twice.
        if names is not None and names != np.asarray(tree["constant_data"][dim]).tolist():
            raise ValueError("the feature names disagree")
        maps.append(ColumnMap(names, one.centre, one.scale, one.basis, one.stretch))
    return Design(list(DOMAINS[: len(maps)]), setup.domains, maps)


def _regressor(state: dict[str, Any]) -> tuple[Likelihood, dict[str, np.ndarray], bool]:
    setup, degree = state["_setup"], state["_link_degree"]
    likelihood: Likelihood = Polynomial(setup.extras["degree"])
    if setup.likelihood != "conditional":
        link = Polynomial(degree or setup.extras["degree"])
        likelihood = Slices(link, setup.likelihood == "published", state["_link_scales"])
    return likelihood, state["_link_draws"], degree == 0


def _classifier(state: dict[str, Any]) -> tuple[Likelihood, dict[str, np.ndarray], bool]:
    setup, null = state["_setup"], state["_null"]
    inputs = {
        f"{key}_{k}": one for k, own in enumerate(state["_draws"]) for key, one in own.items()
    }
    likelihood: Likelihood = OwnCovariances(setup.extras["pooled"])
    if setup.likelihood == "conditional":
        likelihood = Logistic()
    elif setup.extras["covariance"] == "shared":
        published, soft = setup.likelihood == "published", setup.domains[-1].has_soft_labels
        sharpness = None if null else state["_sharpness"]
        likelihood = OneCovariance(setup.extras["priors"], published, soft, sharpness)
    return likelihood, {} if null else inputs, null


def _choices(posterior: Posterior) -> tuple[Choice, ...]:
    """The choices and steps that the file shows. It kept no record of the rest."""
    likelihood, found = posterior.spec.likelihood, []
    maps = posterior.design.maps[: 1 if posterior.spec.coupling.shared else 2]
    found += [reduction_record(one, "The") for one in maps if one.basis is not None]
    if (table := posterior.dimensions) is not None:
        among = f"0 to {table.index.max()}"
        found.append(Choice("n_components", str(table.index[0]), among, "the evidence"))
    if isinstance(likelihood, Slices):
        found.append(Choice("link", "a polynomial, fitted afterwards", step=True))
    if isinstance(likelihood, OneCovariance) and likelihood.soft:
        found.append(Choice("unlabelled rows", "soft labels", step=True))
    if isinstance(likelihood, OneCovariance) and likelihood.sharpness:
        powers = " and ".join(f"{one:.2g}" for one in likelihood.sharpness)
        found.append(Choice("tempering", f"a power of {powers}", step=True))
    if UNWIDENED in posterior.tree.children:
        notes = [note for note in messages(posterior.tree, "notes") if "times the model" in note]
        found.append(Choice("widening", "widened", step=True, note=" ".join(notes)))
    return tuple(found)


def _held_out(posterior: Posterior, committees: list[Any]) -> dict[int, pd.DataFrame]:
    """Format 1 kept cross-validated scores of linear rules in all the columns.

    They stand for a model that has every discriminant and nothing to hold its frames elsewhere.
    """
    spec, design, found = posterior.spec, posterior.design, {}
    if not committees or posterior.null or not spec.prior.is_uniform or spec.penalty:
        return {}
    for index, table in left_out_scores(posterior).items():
        domain, held_out = design.domains[index], committees[index].held_out
        rough = domain.has_soft_labels or (table["pareto_k"] > 0.7).mean() > 0.1
        if rough and spec.d >= min(len(domain.labels) - 1, domain.p):
            tested, codes = ~np.isnan(held_out[:, 0]), domain.codes[checked_rows(domain)]
            own = np.log(held_out[np.arange(len(codes)), codes].clip(1e-300))
            scores = np.column_stack([held_out, own, np.full(len(own), np.nan)])
            table.loc[tested] = scores[tested]
            found[index] = table
    return found
