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
# Each row is scored in every class at every draw, so many classes get fewer draws.
MANY_CLASSES, MOST_THINNING = 60, 4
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


def left_out_scores(
    posterior: Posterior, indices: list[int] | None = None
) -> dict[int, pd.DataFrame]:
    """The labelled domains' scores: by importance sampling or, where that fails, by refits."""
    design, held_out = posterior.design, posterior.held_out
    indices = design.labelled if indices is None else indices
    tables = {k: _reweighted(posterior, k) for k in indices if k not in held_out}
    if posterior.sampler is not None:
        rough = [index for index, table in tables.items() if _needs_refits(design, index, table)]
        held_out.update(cross_validated(posterior, rough))
    return {index: held_out[index] if index in held_out else tables[index] for index in indices}


def _needs_refits(design: Design, index: int, table: pd.DataFrame) -> bool:
    """Reweighting cannot take out a group, or a label that soft labels or the draws rest on."""
    domain = design.domains[index]
    rough = domain.has_soft_labels or (table["pareto_k"] > MOST_PARETO_K).mean() > MOST_ROUGH
    is_grouped = design.extras(index).groups is not None
    return is_grouped or (rough and domain.complete and len(domain.y) >= FOLDS)


def _reweighted(posterior: Posterior, index: int) -> pd.DataFrame:
    design, tables = posterior.design, []
    domain, y = design.domains[index], design.responses(index)
    rows, width = checked_rows(domain), len(domain.labels) if domain.kind == "classes" else 1
    step = min(1 + width // MANY_CLASSES, MOST_THINNING)
    predictor = posterior.thinned(step) if step > 1 else posterior.predictor
    for block in row_blocks(len(rows), PREDICTIVE_DRAWS * width // step):
        law, logp = predictor.left_out(design.cases(index, rows[block]), y[rows[block]])
        weights, pareto_k = loo_weights(logp)
        tables.append(_scores(Mixture(law, weights), y[rows[block]]).assign(pareto_k=pareto_k))
    return pd.concat(tables, ignore_index=True)


def cross_validated(posterior: Posterior, indices: list[int]) -> dict[int, pd.DataFrame]:
    """Scores from five refits, each of which hides one fold of every domain in ``indices``."""
    spec, design, sampler = posterior.spec, posterior.design, posterior.sampler
    if not indices:
        return {}
    assert sampler is not None
    if posterior.null:
        spec = spec.without_direction()
    folds = {k: _folds(design, k) for k in (design.labelled if design.group_labels else indices)}
    parts = {
        k: [_reweighted(posterior, k).set_axis(checked_rows(design.domains[k]))] for k in indices
    }
    for fold in range(FOLDS):
        hidden = {index: np.flatnonzero(own == fold) for index, own in folds.items()}
        fewer = spec.likelihood.prepared(design.hiding(hidden))
        model, draws = spec.model(fewer), {}
        if model.free_RVs:
            run = spec, fewer, (3, fold), f"fold {fold + 1}"
            draws = stacked_draws(sampler.run(model, *run, chains=1, draws=REFIT_DRAWS))
        inputs = spec.likelihood.inputs(spec, fewer, model, draws)
        predictor = replace(posterior, design=fewer, inputs=inputs).predictor
        for index in (index for index in indices if len(hidden[index])):
            rows = hidden[index]
            table = _scores(
                Mixture(predictor.law(design.cases(index, rows))), design.responses(index)[rows]
            )
            parts[index].append(table.set_axis(rows).assign(pareto_k=np.nan))
    # A row that no fold could hide keeps its reweighted score.
    tables = {index: pd.concat(own) for index, own in parts.items()}
    tables = {k: one[~one.index.duplicated(keep="last")] for k, one in tables.items()}
    return {k: one.loc[parts[k][0].index].reset_index(drop=True) for k, one in tables.items()}


def _folds(design: Design, index: int) -> np.ndarray:
    """Each labelled row's fold, or −1 if hiding that would leave no two responses that differ."""
    y, groups = design.responses(index), design.extras(index).groups
    # Sorting by the response spreads each class, or each part of the range, over the folds.
    folds = np.argsort(np.argsort(y, kind="stable")) % FOLDS
    if groups is not None:
        # Dealt domain by domain, since a site's subjects may be every fifth label.
        order = pd.unique(np.concatenate([design.extras(k).groups for k in design.labelled]))
        folds = pd.Index(order).get_indexer(groups) % FOLDS
    if not design.is_open:
        for fold in range(FOLDS):
            if np.ptp(y) > 0 and len(np.unique(y[folds != fold])) < 2:
                folds[folds == fold] = -1
    return folds


def _scores(mixture: Mixture, y: np.ndarray) -> pd.DataFrame:
    if isinstance(mixture.law, Classes):
        table = pd.DataFrame(mixture.mean()).add_prefix("probability_")
    else:
        lower, upper = mixture.interval(NOMINAL).T
        columns = {"predicted": mixture.mean(), "lower": lower, "upper": upper}
        table = pd.DataFrame(columns | {"pit": mixture.cdf(y)})
    return table.assign(log_density=mixture.log_density(y))
