"""Real classes are seldom normal, so their densities are made as sure as hidden labels allow."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ..choices import step
from ..draws import some_rows
from ..parts.normal_classes import BayesRule, OneCovariance
from ..posterior import Posterior
from .committee import LOG_SHARPNESS, Committee

# Enough to fix one number.
MATCHED_DRAWS, MATCHED_ROWS = 40, 1000


def tempered(posterior: Posterior, committees: list[Committee]) -> Posterior:
    """The posterior whose probabilities in each domain best match that domain's committee's."""
    likelihood, rule = posterior.spec.likelihood, posterior.predictor_from(MATCHED_DRAWS)
    assert isinstance(likelihood, OneCovariance) and isinstance(rule, BayesRule)
    sharpness = []
    for index, committee in enumerate(committees):
        rows = posterior.design.domains[index].unlabelled
        rows = rows[some_rows(len(rows), MATCHED_ROWS)]
        if len(rows) < MATCHED_ROWS // 10:
            rows = committee.simulate(np.random.default_rng(0), MATCHED_ROWS)
        scores, wanted = rule.densities[index].scores(rows), committee.probabilities(rows)
        sharpness.append(match_sharpness(scores, rule.offsets[index], wanted))
    powers = " and ".join(f"{one:.2g}" for one in sharpness)
    note = (
        f"To predict, the class densities are raised to the power {powers}, which makes the "
        "probabilities as sure as cross-validation allows."
    )
    spec = replace(posterior.spec, likelihood=replace(likelihood, sharpness=sharpness))
    record = step("tempering", f"a power of {powers}", note, by="six-fold cross-validation")
    return replace(posterior, spec=spec).noting(record)


def match_sharpness(densities: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> float:
    """The power of log densities (draws, n, C) whose mean probabilities best predict ``wanted``."""

    def loss(log_sharpness: float) -> float:
        given = softmax(np.exp(log_sharpness) * densities + offsets, axis=-1).mean(axis=0)
        return -float((wanted * np.log(given + np.finfo(float).tiny)).sum())

    bounds = LOG_SHARPNESS[0], LOG_SHARPNESS[-1]
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.01}).x))
