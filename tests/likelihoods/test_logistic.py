"""The logistic term, against SciPy's softmax and a simulation of its null."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import log_softmax

from bayesgrass.data import Domain
from bayesgrass.likelihoods.logistic import logistic_likelihood


def test_value_pointwise_values_and_null():
    rng = np.random.default_rng(0)
    X, y, frame = rng.normal(size=(6, 4)), np.array([0, 0, 0, 1, 2, 2]), np.eye(4, 2)
    with pm.Model(coords={"component": [1, 2]}) as model:
        potential = logistic_likelihood("data", [pt.constant(frame)], [Domain(X, y)])
    coefficients, gain, shares = rng.normal(size=(2, 3)), 1.7, rng.random(3)
    slopes = gain * frame @ coefficients
    expected = log_softmax(X @ slopes + np.log(shares), axis=1)[np.arange(6), y]
    value = pytensor.function(model.free_RVs, potential, mode="FAST_COMPILE")
    assert value(coefficients, gain, shares) == pytest.approx(expected.sum())

    term = potential.tag.bayesgrass_term
    draws = {"slopes_0": slopes[None], "intercepts_0": np.log(shares)[None]}
    np.testing.assert_allclose(term.pointwise(draws, np.arange(6))[0], expected)
    simulated = rng.dirichlet(np.ones(3), 100_000)[:, y].prod(axis=1)
    assert np.exp(term.null) == pytest.approx(simulated.mean(), abs=4 * simulated.std() / 316)
