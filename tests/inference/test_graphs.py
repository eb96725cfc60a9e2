"""The batched NumPy evaluation against PyTensor's own, a particle at a time."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode

import bayesgrass as bg
from bayesgrass.inference.graphs import Batched
from bayesgrass.inference.program import Program
from bayesgrass.inference.target import Target

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 4)), RNG.normal(size=12)


def bounded():
    top = pm.Uniform("top", 1, 3)
    level = pm.Uniform("level", 0, top) + pm.ZeroSumNormal("group", shape=4)[np.arange(12) % 4]
    pm.StudentT("y", 4, mu=level, sigma=pm.HalfNormal("noise", shape=1), observed=Y)
    pm.Bernoulli("sign", logit_p=pm.Beta("share", 2, 2) * X[:, 0], observed=Y > 0)


def covariance():
    eta, spread = bg.Uniform("eta", p=4, d=2), pm.LogNormal("spread", shape=2)
    pm.MvNormal("x", pm.Normal("mu", shape=4), (eta * spread) @ eta.T + np.eye(4), observed=X)


def mixture():
    weights = pm.Dirichlet("weights", np.ones(3))
    pm.NormalMixture("y", weights, pm.Normal("means", shape=3), 1, observed=Y)


def nested_frames():
    centre = bg.WrappedNormal("centre", np.eye(4, 2), 0.2)
    members = bg.Procrustean("members", centre, pm.LogNormal("sigma", -1, 0.3), size=3)
    pm.Potential("pull", pt.linalg.slogdet(members[0].T @ X.T @ X @ members[0])[1])


@pytest.mark.parametrize("build", [bounded, covariance, mixture, nested_frames])
def test_densities_and_gradients(build):
    with pm.Model() as model:
        build()
    target = Target(model, has_gradients=True)
    group, particles = target.phases[0][0], target.draw(np.random.default_rng(1), 3)
    prior, likelihood, gradient = group.densities(particles, 0.3)

    outputs, mode = [model.varlogp, model.datalogp], Mode(linker="py", optimizer=None)
    reference = pytensor.function(model.value_vars, outputs, mode=mode, on_unused_input="ignore")
    expected = [reference(*point) for point in zip(*target.layout.split(particles), strict=True)]
    np.testing.assert_allclose(np.column_stack([prior, likelihood]), expected, rtol=1e-7)

    steps = 1e-6 * np.eye(particles.shape[1])
    up, down = (group.densities(particles[0] + sign * steps, 0.3) for sign in (1, -1))
    slopes = (up.prior - down.prior + 0.3 * (up.likelihood - down.likelihood)) / 2e-6
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-4, atol=1e-5)


def test_prior_draws_follow_their_parents():
    with pm.Model() as model:
        pm.Normal("child", pm.Normal("parent", 0, 3), 0.1, shape=2)
    draws = Target(model, has_gradients=False).draw(np.random.default_rng(0), 4000)
    assert draws[:, 0].std() == pytest.approx(3, rel=0.06)
    np.testing.assert_allclose((draws[:, 1:] - draws[:, :1]).std(axis=0), 0.1, rtol=0.06)
    assert abs(np.corrcoef((draws[:, 1:] - draws[:, :1]).T)[0, 1]) < 0.07


def test_a_particle_whose_linear_algebra_fails_gets_nan():
    matrix = pt.matrix()
    function = Batched([pt.linalg.cholesky(matrix).sum()], {matrix: np.eye(2)})
    (values,) = function(np.stack([4 * np.eye(2), -np.eye(2)]))
    np.testing.assert_array_equal(values, [4.0, np.nan])


def test_a_memo_reuses_only_what_the_held_inputs_give():
    a, b = pt.vector(), pt.vector()
    program, memo = Program([a, b], [pt.exp(a) * b], held=[0]), {}
    assert program(np.zeros(1), np.ones(1), memo=memo)[0] == 1
    assert program(np.ones(1), np.full(1, 2.0), memo=memo)[0] == 2
    assert program(np.ones(1), np.full(1, 2.0))[0] == pytest.approx(2 * np.e)
