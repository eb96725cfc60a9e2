"""Each op's form in JAX, against its kernel."""

import importlib
import pkgutil

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

import bayesgrass.ops
from bayesgrass.distributions.angle_law import log_constant_table
from bayesgrass.likelihoods.link import as_block, design_columns, feature_tables
from bayesgrass.ops.base import KernelOp
from bayesgrass.ops.densities import CosSinc, CubicSpline, WrappedSum
from bayesgrass.ops.hermite import HermiteSeries
from bayesgrass.ops.logdet import WeightedLogdets
from bayesgrass.ops.orthonormal import orthonormalize
from bayesgrass.ops.polar import nearest_frame
from bayesgrass.ops.regression import PolynomialGram, RegressionEvidence

jax = pytest.importorskip("jax")
RNG = np.random.default_rng(0)
ROOTS, ROWS = RNG.normal(size=(2, 4, 6)), RNG.normal(size=(12, 4))


def logdets(*inputs):
    fixed = ROOTS @ ROOTS.mT, np.ones((1, 4)), np.array([[0, 0], [0, 2], [1, 1]])
    value, each, *_ = WeightedLogdets()(*inputs, *fixed)
    return value[..., None] * each


def regression(affine, scales, prior):
    block = as_block(ROWS[:, :3], ROWS[:, 3])
    blocks = np.stack([block, block * (np.arange(12) < 5)])
    gram = PolynomialGram()(affine, blocks, *feature_tables(2, 3))
    return RegressionEvidence()(gram[..., None, :, :], scales, prior, design_columns(10, 10))[0]


def series(scores, coefficients):
    powers, lower = feature_tables(2, 4)
    return HermiteSeries()(scores, coefficients, powers[:-1], lower[:-1], np.array([0.1, 0.06]))


def wrapped(x, sigma):
    return WrappedSum()(x.mT @ x / 20, sigma, np.array([5.0, 0.2, 30.0]))[0]


# Each graph, and its inputs' shapes for one particle.
GRAPHS = {
    "orthonormalize": (orthonormalize, [(4, 2)]),
    "polar": (nearest_frame, [(4, 2)]),
    "polar at a tie": (lambda x: nearest_frame(orthonormalize(x)), [(4, 2)]),
    "logdets": (logdets, [(4, 2), (3,), (2,)]),
    "regression": (regression, [(4, 2), (1, 11), (2,)]),
    "series": (series, [(2, 7), (2, 15)]),
    "spline": (lambda x: CubicSpline()(30 * x - 30, log_constant_table(5, 2))[0], [()]),
    "cos and sinc": (lambda x: pt.mul(*CosSinc()(9 * x.mT @ x)[:2]), [(4, 2)]),
    "wrapped": (wrapped, [(2, 2), ()]),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_both_kinds_of_gradient_are_the_kernels(name):
    graph, shapes = GRAPHS[name]
    arrays = [np.random.default_rng(1).uniform(0.2, 2, (3, *shape)) for shape in shapes]
    inputs = [pt.tensor(shape=array.shape) for array in arrays]
    cost = pt.sin(graph(*inputs)).sum()
    outputs = [cost, *pt.grad(cost, inputs)]
    expected = pytensor.function(inputs, outputs, mode="FAST_COMPILE")(*arrays)
    function = pytensor.function(inputs, outputs, mode="JAX")
    own = jax.jit(jax.grad(lambda xs: function.vm.jit_fn(*xs)[0]))(arrays)
    for found, wanted in zip([*function(*arrays), *own], expected + expected[1:], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)


def test_every_op_has_a_form():
    for module in pkgutil.iter_modules(bayesgrass.ops.__path__):
        importlib.import_module(f"bayesgrass.ops.{module.name}")
    assert set(KernelOp.__subclasses__()) == set(bayesgrass.ops.jax_forms.FORMS)
