"""Generated graphs, run on a batch of particles, against PyTensor's own evaluation of each."""

from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.conditional import ifelse
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_njit
from scipy import stats

import bayesgrass as bg
from bayesgrass.inference import operations
from bayesgrass.inference.graphs import Batched

SHAPES = [(), (3,), (1,), (3, 3), (2, 3), (3, 1), (2, 1, 3)]
DTYPES = ["bool", "int8", "uint8", "int16", "int64", "float32", "float64"]
PLAIN = Mode(linker="py", optimizer=None)
PARTICLES = 3  # as long as an axis, so that mixing the two up raises no error


def positive_definite(a):
    a = pt.tanh(a.astype("float64"))
    return a @ a.T + pt.eye(a.shape[0])


def index(b):
    return (b.ravel() > 0).sum() % 2


UNARY = [pt.exp, pt.expm1, pt.sin, pt.tanh, pt.erf, pt.sigmoid, pt.softplus, pt.sqr, pt.abs]
UNARY += [pt.neg, pt.sign, pt.floor, pt.ones_like, pt.isnan, pt.arctan]
BINARY = [pt.add, pt.sub, pt.mul, pt.maximum, pt.minimum, pt.lt, pt.ge, pt.arctan2, pt.second]
STEADY = [
    lambda a, b, c: pt.log(pt.abs(a) + 1),
    lambda a, b, c: pt.sqrt(pt.abs(a)),
    lambda a, b, c: pt.gammaln(pt.abs(a) + 1) + pt.psi(pt.abs(b) + 1),
    lambda a, b, c: a / (pt.abs(b) + 1),
    lambda a, b, c: a // 2 + b % 3,
    lambda a, b, c: (pt.abs(a) + 1) ** pt.tanh(b),
    lambda a, b, c: pt.add(a, b.astype("float64"), c),
    lambda a, b, c: pt.mul(a.astype("int64"), b, c),
    lambda a, b, c: (a > 0) & ~(b > c),
    lambda a, b, c: pt.switch(a, b, c),
    lambda a, b, c: pt.clip(a, b, c),
    lambda a, b, c: a.astype("float32"),
    lambda a, b, c: a.astype("int64"),
    lambda a, b, c: a.sum(),
    lambda a, b, c: a.sum(-1),
    lambda a, b, c: a.sum(0, keepdims=True),
    lambda a, b, c: a.mean(-1),
    lambda a, b, c: a.max(0),
    lambda a, b, c: a.argmax(-1),
    lambda a, b, c: a.prod(0),
    lambda a, b, c: a.any(-1),
    lambda a, b, c: a.astype("float64").cumsum(-1),
    lambda a, b, c: pt.logsumexp(a.astype("float64"), axis=-1),
    lambda a, b, c: pt.special.softmax(a.astype("float64"), axis=0),
    lambda a, b, c: pt.sort(a, axis=-1),
    lambda a, b, c: a.T,
    lambda a, b, c: a[..., None],
    lambda a, b, c: a.ravel(),
    lambda a, b, c: a.reshape((-1, 3)),
    lambda a, b, c: a[::-1],
    lambda a, b, c: a[..., 1:],
    lambda a, b, c: a[[0, 0, -1]],
    lambda a, b, c: a[index(b)],
    lambda a, b, c: a[..., pt.argsort(b.ravel())[:2] % 3],
    lambda a, b, c: a[0].set(b.sum().astype(a.dtype)),
    lambda a, b, c: a.astype("float64")[[0, 0]].inc(b.sum()),
    lambda a, b, c: pt.broadcast_to(a, (2, *a.shape)),
    lambda a, b, c: pt.concatenate([a, b], axis=-1),
    lambda a, b, c: pt.stack([a, b]),
    lambda a, b, c: pt.split(a, [1, 2], n_splits=2, axis=a.ndim - 1)[1],
    lambda a, b, c: pt.diagonal(a),
    lambda a, b, c: pt.tril(a),
    lambda a, b, c: a @ b,
    lambda a, b, c: pt.outer(a, b),
    lambda a, b, c: pt.linalg.cholesky(positive_definite(a), lower=b.ndim > 0),
    lambda a, b, c: pt.linalg.solve_triangular(positive_definite(a), b, lower=c.ndim > 0),
    lambda a, b, c: pt.linalg.solve(positive_definite(a), b),
    lambda a, b, c: pt.linalg.slogdet(positive_definite(a))[1],
    lambda a, b, c: ifelse(a.sum() > 0, b, b * b),
    lambda a, b, c: b * a.size,
]
RAGGED = [
    lambda a, b, c: a[a > b.mean()].size,
    lambda a, b, c: a[a > 0].sum(),
    lambda a, b, c: pt.ones_like(a[a < 0]).sum(),
    lambda a, b, c: a[: index(b) + 1].mean(),
    lambda a, b, c: pt.arange(index(a) + 2).sum(),
    lambda a, b, c: pt.arange(0.0, 2 + 2 * pt.tanh(a.sum()), 0.7).size,
    lambda a, b, c: pt.nonzero(a > 0)[0].size,
    lambda a, b, c: pt.unique(pt.floor(a)).size,
    lambda a, b, c: pt.repeat(a.ravel(), index(b) + 1).size,
    lambda a, b, c: pt.full((index(b) + 1, 2), a.sum()).sum(),
    lambda a, b, c: a[a > 0].set(0),
    lambda a, b, c: ifelse(a.sum() > 0, b.ravel(), b.ravel()[1:]).size,
]


def evaluated(inputs, outputs, stacks, mode):
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        results = [function(*particle) for particle in zip(*stacks, strict=True)]
    return [np.stack(parts) for parts in zip(*results, strict=True)]


def generated(seed, steps=14):
    """Inputs, their values and outputs. A step counts if PyTensor gives it moderate values."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    def array(shape, dtype):
        values = rng.normal(scale=2 if "float" in dtype else 7, size=shape)
        return (values > 0 if dtype == "bool" else abs(values) if "u" in dtype else values).astype(
            dtype
        )

    stacks = [
        array((PARTICLES, *pick(SHAPES)), dtype) for dtype in ("float64",) * 2 + (pick(DTYPES),)
    ]
    inputs = [
        pt.tensor(dtype=x.dtype, shape=[1 if n == 1 else None for n in x.shape[1:]]) for x in stacks
    ]
    pool = inputs + [pt.constant(array(pick(SHAPES), pick(DTYPES))) for _ in range(3)]
    outputs = []
    while len(outputs) < steps:
        a, b, c = (pick(pool) for _ in range(3))
        with suppress(Exception):
            if rng.random() < 0.4:
                made = pick(UNARY)(a) if rng.random() < 0.5 else pick(BINARY)(a, b)
            else:
                made = pick(RAGGED if seed % 3 == 0 and rng.random() < 0.3 else STEADY)(a, b, c)
            (values,) = evaluated(inputs, [made], stacks, PLAIN)
            if 0 < values.size < 200 and np.abs(values.astype(float)).max() < 1e6:
                pool.append(made)
                outputs.append(made)
    return inputs, stacks, outputs


def compare(seed, mode=PLAIN):
    inputs, stacks, outputs = generated(seed)
    function = Batched(outputs, {x: stack[0] for x, stack in zip(inputs, stacks, strict=True)})
    # The first call is traced, so the second shows whatever was wrongly taken for a constant.
    function(*(stack[::-1] for stack in stacks))
    ours, theirs = function(*stacks), evaluated(inputs, outputs, stacks, mode)
    assert function.one is not function.reference
    assert function.all is not None or seed % 3 == 0
    for output, found, expected in zip(outputs, ours, theirs, strict=True):
        graph = pytensor.dprint(output, file="str", print_type=True)
        np.testing.assert_allclose(found, expected, 2e-4, 2e-5, err_msg=graph, strict=True)


@pytest.mark.parametrize(
    "seed", [*range(9), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(9, 400))]
)
def test_generated_graphs(seed):
    compare(seed)


def test_a_shape_that_depends_on_a_value_varies_and_a_small_integer_does_not_overflow():
    y = pt.as_tensor(np.linspace(-2, 2, 41))
    with pm.Model():
        tau = pm.Normal("tau")
        pm.Deterministic("below", y[y < tau].size)
        pm.Deterministic("large", pt.exp(12) * tau)
        posterior = bg.sample_smc(50, chains=1, random_seed=0)["posterior"]
        pm.Deterministic("those", y[y < tau])
        with pytest.raises(ValueError, match="shape of those differs"):
            bg.sample_smc(50, chains=1, random_seed=0)
    taus = posterior["tau"].values
    np.testing.assert_array_equal(posterior["below"], (y.data < taus[..., None]).sum(axis=-1))
    np.testing.assert_allclose(posterior["large"], np.exp(12) * taus, rtol=1e-6)


def test_a_branch_that_is_not_taken_may_be_impossible():
    x, table = pt.scalar(), pt.as_tensor([5.0, 6.0])
    function = Batched([ifelse(x < 2, table[x.astype("int64")], -x)], {x: np.zeros(())})
    np.testing.assert_array_equal(function(np.array([1.0, 7.0]))[0], [6, -7])


def test_an_op_that_we_get_wrong_is_caught_and_pytensor_takes_over(monkeypatch):
    monkeypatch.setitem(operations._SCALAR_FUNCTIONS, ps.Sinh, np.cosh)
    with pm.Model():
        x = pm.Normal("x")
        pm.Normal("y", pm.Deterministic("bent", pt.sinh(x)), observed=1.0)
        with pytest.warns(bg.BayesgrassWarning, match="disagreed with PyTensor"):
            idata = bg.sample_smc(100, chains=1, random_seed=0)
    posterior, (value, se) = idata["posterior"], bg.log_evidence(idata)
    exact = stats.norm.expect(lambda x: stats.norm.pdf(1, np.sinh(x)), lb=-6, ub=6)
    assert value == pytest.approx(np.log(exact), abs=4 * se)
    np.testing.assert_allclose(posterior["bent"], np.sinh(posterior["x"]))
    np.testing.assert_allclose(
        idata["log_likelihood"]["y"], stats.norm.logpdf(1, posterior["bent"])
    )


class CompiledOnly(Op):
    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        raise NotImplementedError


@numba_funcify.register(CompiledOnly)
def doubling(op, **_):
    return numba_njit(lambda x: 2 * x)


@pytest.mark.slow
def test_an_op_with_no_python_code_is_compiled():
    x, values = pt.vector(shape=(2,)), np.arange(6.0).reshape(3, 2)
    function = Batched([CompiledOnly()(x).sum()], {x: values[0]})
    assert function.check(values)
    np.testing.assert_array_equal(function(values)[0], 2 * values.sum(axis=1))
