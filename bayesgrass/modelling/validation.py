"""Each labelled row's prediction from the others, by the law that predicts new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..diagnostics.predictions import MOST_PARETO_K, MOST_ROUGH, NOMINAL
from .design import Design
from .draws import PREDICTIVE_DRAWS, checked_rows, loo_weights, row_blocks, stacked_draws
from .laws import Classes, Mixture
from .posterior import Posterior

FOLDS = 5
REFIT_DRAWS = 100


def leave_one_out(posterior: Posterior) -> pd.DataFrame:
    """The table that the estimators' ``leave_one_out`` documents."""
    design, parts = posterior.design, []
    for index, table in left_out_scores(posterior).items():
        domain = design.domains[index]
        observed = design.responses(index)[checked_rows(domain)]
        if domain.kind == "classes":
            labels = np.array(domain.labels)
            best = table.filter(like="probability_").to_numpy().argmax(axis=1)
            known = {"observed": labels[observed], "predicted": labels[best]}
        else:
            known = {"observed": observed}
        names = pd.Series([design.names[index]] * len(table))
        parts.append(pd.DataFrame({"domain": names, **known, **table}))
    return pd.concat(parts, ignore_index=True)


def left_out_scores(posterior: Posterior) -> dict[int, pd.DataFrame]:
    """Each labelled domain's scores: by importance sampling or, where that fails, by refits."""
    design = posterior.design
    tables = {
        index: posterior.held_out[index]
        if index in posterior.held_out
        else _reweighted(posterior, index)
        for index in design.labelled
    }
    rough = [index for index, table in tables.items() if _needs_refits(design, index, table)]
    if rough and posterior.sampler is not None:
        posterior.held_out.update(_refitted(posterior, rough))
    return tables | posterior.held_out


def _needs_refits(design: Design, index: int, table: pd.DataFrame) -> bool:
    """Reweighting cannot take a label out of soft labels, or out of draws that rest on it."""
    domain, pareto_k = design.domains[index], table["pareto_k"]
    rough = domain.has_soft_labels or (pareto_k > MOST_PARETO_K).mean() > MOST_ROUGH
    return rough and pareto_k.notna().any() and domain.complete and len(domain.y) >= FOLDS


def _reweighted(posterior: Posterior, index: int) -> pd.DataFrame:
    design, tables = posterior.design, []
    domain, y = design.domains[index], design.responses(index)
    rows, width = checked_rows(domain), len(domain.labels) if domain.kind == "classes" else 1
    for block in row_blocks(len(rows), PREDICTIVE_DRAWS * width):
        law, logp = posterior.predictor.left_out(design.cases(index, rows[block]), y[rows[block]])
        weights, pareto_k = loo_weights(logp)
        tables.append(_scores(Mixture(law, weights), y[rows[block]]).assign(pareto_k=pareto_k))
    return pd.concat(tables, ignore_index=True)


def _refitted(posterior: Posterior, indices: list[int]) -> dict[int, pd.DataFrame]:
    """Five-fold cross-validation. Each refit hides one fold of every domain in ``indices``."""
    spec, design, sampler = posterior.spec, posterior.design, posterior.sampler
    assert sampler is not None
    if posterior.null:
        spec = spec.without_direction()
    # Sorting by the response spreads each class, or each part of the range, over the folds.
    orders = {k: np.argsort(design.responses(k), kind="stable") for k in indices}
    parts: dict[int, list[pd.DataFrame]] = {index: [] for index in indices}
    for fold in range(FOLDS):
        hidden = {index: order[fold::FOLDS] for index, order in orders.items()}
        fewer = spec.likelihood.prepared(design.hiding(hidden))
        model, draws = spec.model(fewer), {}
        if model.free_RVs:
            run = spec, fewer, (3, fold), f"fold {fold + 1}"
            draws = stacked_draws(sampler.run(model, *run, chains=1, draws=REFIT_DRAWS))
        inputs = spec.likelihood.inputs(spec, fewer, model, draws)
        refit = replace(posterior, design=fewer, inputs=inputs)
        for index, rows in hidden.items():
            law = refit.predictor.law(design.cases(index, rows))
            parts[index].append(_scores(Mixture(law), design.responses(index)[rows]).set_axis(rows))
    tables = {k: pd.concat(own).loc[checked_rows(design.domains[k])] for k, own in parts.items()}
    return {k: one.reset_index(drop=True).assign(pareto_k=np.nan) for k, one in tables.items()}


def _scores(mixture: Mixture, y: np.ndarray) -> pd.DataFrame:
    if isinstance(mixture.law, Classes):
        table = pd.DataFrame(mixture.mean()).add_prefix("probability_")
    else:
        lower, upper = mixture.interval(NOMINAL).T
        columns = {"predicted": mixture.mean(), "lower": lower, "upper": upper}
        table = pd.DataFrame(columns | {"pit": mixture.cdf(y)})
    return table.assign(log_density=mixture.log_density(y))
