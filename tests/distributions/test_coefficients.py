import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.logprob.utils import ParameterValueError
from pytensor.compile.mode import Mode
from scipy import stats

from bayesgrass.distributions.coefficients import CoefficientPrior

PYTHON = Mode(linker="py", optimizer=None)
M = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 2))).Q


def row_covariance(tangent, normal):
    return tangent**2 * (np.eye(5) - M @ M.T) + normal**2 * M @ M.T


def test_the_density_is_a_matrix_normal_in_any_basis_of_the_mean():
    values, tangents = np.random.default_rng(1).normal(size=(3, 5, 2)), np.array([0.2, 1.0, 4.0])
    expected = [
        stats.matrix_normal(rowcov=row_covariance(tangent, 3.0), colcov=np.eye(2)).logpdf(value)
        for tangent, value in zip(tangents, values, strict=True)
    ]
    for frame in (M, M @ [[0.6, 0.8], [0.8, -0.6]]):
        logp = pm.logp(CoefficientPrior.dist(frame, tangents, 3.0), values)
        assert_allclose(logp.eval(mode=PYTHON), expected)


def test_draws_have_the_covariance_of_the_density():
    draws = pm.draw(CoefficientPrior.dist(M, 0.5, 3.0, size=20_000), random_seed=1, mode=PYTHON)
    white = (np.linalg.inv(np.linalg.cholesky(row_covariance(0.5, 3.0))) @ draws).reshape(-1, 10)
    assert_allclose(white.T @ white / 20_000, np.eye(10), atol=4 * (2 / 20_000) ** 0.5)


def test_it_takes_dims_and_random_scales_and_starts_at_zero():
    coords = {"outcome": range(3), "landmark": range(5), "axis": range(2)}
    with pm.Model(coords=coords) as model:
        tau = pm.HalfNormal("tau")
        CoefficientPrior("coef", pm.Data("mean", M), tau, 2.0, dims=tuple(coords))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = model.initial_point()
        gradient = model.compile_dlogp(mode="FAST_COMPILE")(point | {"coef": np.ones((3, 5, 2))})
    assert np.array_equal(point["coef"], np.zeros((3, 5, 2)))
    expected = -np.linalg.solve(row_covariance(1.0, 2.0), np.ones((5, 2)))
    assert_allclose(gradient[1:].reshape(3, 5, 2), [expected] * 3)


def test_bad_parameters_are_refused():
    with pytest.raises(ValueError, match="not orthonormal"):
        CoefficientPrior.dist(2 * M, 1.0, 1.0)
    with pytest.raises(ValueError, match="positive and finite"):
        CoefficientPrior.dist(M, 1.0, np.inf)
    with pytest.raises(ValueError, match="5 × 2"):
        CoefficientPrior.dist(M, 1.0, 1.0, shape=(4, 2))
    tau = pt.dscalar()
    with pytest.raises(ParameterValueError):
        pm.logp(CoefficientPrior.dist(M, tau, 1.0), M).eval({tau: -1.0}, mode=PYTHON)
