"""The closed forms, against SciPy's densities and against refitting."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

from bayesgrass.likelihoods.class_means import (
    ClassMoments,
    MeansPrior,
    log_left_out,
    log_marginal,
    log_predictive,
    log_predictive_without,
    update,
)

# The third class has one row and the fourth has none.
CODES = np.array([0, 0, 0, 0, 1, 1, 1, 2])


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    pattern, scale = (a @ a.T for a in (rng.normal(size=(4, 5)), rng.normal(size=(3, 6))))
    prior = MeansPrior(rng.normal(size=(4, 3)), rng.random(4), pattern, 0.7, scale, 4.5)
    return prior, rng.normal(size=(8, 3))


def moments(rows, codes):
    return ClassMoments.from_weights(rows, np.eye(4)[codes])


def test_the_marginal_is_a_matrix_t_density(case):
    prior, rows = case
    among = np.eye(8) + prior.kernel[np.ix_(CODES, CODES)]
    law = stats.matrix_t(prior.centres[CODES], among, prior.scale, df=prior.dof)
    assert log_marginal(prior, moments(rows, CODES)) == pytest.approx(law.logpdf(rows))


@pytest.mark.parametrize("code", range(4))
def test_the_predictive_is_a_ratio_of_marginals(case, code):
    prior, rows = case
    new = np.array([[0.3, -1.0, 2.0]])
    before = moments(rows, CODES)
    after = moments(np.vstack([rows, new]), np.append(CODES, code))
    ratio = log_marginal(prior, after) - log_marginal(prior, before)
    assert log_predictive(update(prior, before), new)[0, code] == pytest.approx(ratio)


def test_leaving_out_matches_refitting(case):
    prior, rows = case
    whole = moments(rows, CODES)
    refits = [
        log_marginal(prior, whole)
        - log_marginal(prior, moments(np.delete(rows, i, axis=0), np.delete(CODES, i)))
        for i in range(8)
    ]
    np.testing.assert_allclose(log_left_out(update(prior, whole), rows, CODES), refits)


def test_left_out_rows_are_scored_in_every_class_as_by_refitting(case):
    prior, rows = case
    found = log_predictive_without(update(prior, moments(rows, CODES)), rows, CODES)
    for i in range(8):
        rest = update(prior, moments(np.delete(rows, i, axis=0), np.delete(CODES, i)))
        np.testing.assert_allclose(found[i], log_predictive(rest, rows[i : i + 1])[0])


def test_draws_are_handled_together_as_they_are_one_by_one(case):
    prior, rows = case
    frames, spreads = np.random.default_rng(1).normal(size=(3, 3, 2)), np.array([0.1, 1.0, 9.0])
    together = update(prior.projected(frames, spreads), moments(rows, CODES).projected(frames))
    densities = log_predictive(together, rows @ frames)
    for frame, spread, expected in zip(frames, spreads, densities, strict=True):
        alone = update(prior.projected(frame, spread), moments(rows @ frame, CODES))
        np.testing.assert_allclose(log_predictive(alone, rows @ frame), expected)


def test_many_draws_of_many_classes_need_no_matrix_each():
    classes, draws = 300, 500
    means = np.random.default_rng(0).normal(size=(classes, 1))
    prior = MeansPrior(0 * means, np.zeros(classes), np.eye(classes), np.ones(draws), np.eye(1), 3)
    tracemalloc.start()
    posterior = update(prior, ClassMoments(np.full(classes, 4), means, np.eye(1)))
    log_predictive_without(posterior, means[None, :2], np.arange(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * draws * classes**2 / 5
    assert posterior.variances == pytest.approx(1 / (1 + 4), abs=1e-3)
