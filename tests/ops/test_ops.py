"""The kernels as PyTensor ops: gradients, batches, shapes and backends."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import vectorize_graph

from bayesgrass.kernels.logdet import weighted_logdets
from bayesgrass.kernels.orthonormal import gram_schmidt, gram_schmidt_gradient
from bayesgrass.likelihoods.link import as_block, design_columns, feature_tables
from bayesgrass.ops import orthonormalize, projected_logdet
from bayesgrass.ops.hermite import HermiteSeries
from bayesgrass.ops.logdet import WeightedLogdets
from bayesgrass.ops.regression import PolynomialGram, RegressionEvidence

PLAIN = Mode(linker="py", optimizer=None)
LAYOUT = np.array([[0, 0], [0, 2], [1, 1]])


def positive_matrices(count, p):
    roots = np.random.default_rng(0).normal(size=(count, p, p + 2))
    return roots @ roots.mT


def sample(*shapes):
    rng = np.random.default_rng(1)
    return [rng.uniform(0.2, 2, shape) for shape in shapes]


def weighted(frame, weights, coefficients):
    fixed = positive_matrices(2, 4), np.ones((1, 4)), LAYOUT
    return WeightedLogdets()(frame, weights, coefficients, *fixed)


def both_outputs(*inputs):
    value, logdets, *_ = weighted(*inputs)
    return pt.sqr(value) + pt.sin(logdets).sum(axis=-1)


def regression(affine, scales, prior):
    rng = np.random.default_rng(0)
    block = as_block(rng.normal(size=(12, 3)), rng.normal(size=12))
    gram = PolynomialGram()(affine, block[None], *feature_tables(2, 2))
    return RegressionEvidence()(gram[..., None, :, :], scales, prior, design_columns(6, 6))[0]


def series(scores, coefficients):
    powers, lower = (table[:-1] for table in feature_tables(2, 3))
    return HermiteSeries()(scores, coefficients, powers, lower, np.array([0.1, 0.06]))


# Each graph, and its inputs' shapes for one particle.
GRAPHS = {
    "orthonormalize": (orthonormalize, [(4, 2)]),
    "one column": (orthonormalize, [(4, 1)]),
    "projected_logdet": (lambda x: projected_logdet(x, positive_matrices(3, 4)), [(4, 2)]),
    "one matrix, one column": (lambda x: projected_logdet(x, positive_matrices(1, 4)), [(4, 1)]),
    "weighted sum": (lambda *x: weighted(*x)[0], [(4, 2), (3,), (2,)]),
    "sum and log-determinants": (both_outputs, [(4, 2), (3,), (2,)]),
    "regression": (regression, [(4, 2), (1, 7), (2,)]),
    "series": (series, [(2, 5), (3, 10)]),
}


def with_gradients(graph, shapes):
    inputs = [pt.tensor(shape=shape) for shape in shapes]
    cost = pt.sin(graph(*inputs) + 1).sum()
    return inputs, [cost, *pt.grad(cost, inputs)]


@pytest.mark.parametrize("batches", [[(), (), ()], [(1,), (1,), ()], [(2, 1), (3,), ()]])
@pytest.mark.parametrize("name", GRAPHS)
def test_gradients_match_differences_when_batches_broadcast(name, batches):
    graph, cores = GRAPHS[name]
    shapes = [batch + core for batch, core in zip(batches, cores, strict=False)]
    function = pytensor.function(*with_gradients(graph, shapes), mode=PLAIN)
    point, rng = sample(*shapes), np.random.default_rng(2)
    for k, gradient in enumerate(function(*point)[1:]):
        assert gradient.shape == shapes[k]
        step = 1e-6 * rng.normal(size=shapes[k])
        up, down = (function(*point[:k], point[k] + s, *point[k + 1 :])[0] for s in (step, -step))
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=1e-4)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_vectorised_graph_gives_each_particles_own_result(name):
    graph, cores = GRAPHS[name]
    inputs, outputs = with_gradients(graph, cores)
    stack = pt.tensor(shape=(None, *cores[0]))
    many = vectorize_graph(outputs, {inputs[0]: stack})
    many = pytensor.function([stack, *inputs[1:]], many, mode=PLAIN)
    one = pytensor.function(inputs, outputs, mode=PLAIN)
    for count in (1, 4):
        particles, *rest = sample((count, *cores[0]), *cores[1:])
        particles[2:3] = np.nan
        expected = zip(*(one(particle, *rest) for particle in particles), strict=True)
        results = many(particles, *rest)
        assert np.isnan(results[0]).tolist() == [False, False, True, False][:count]
        for result, parts in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, np.stack(parts), atol=1e-10)


def test_a_batch_of_the_fixed_matrices_is_looped_over():
    matrices, stack = pt.tensor(shape=(2, 4, 4)), pt.tensor(shape=(3, 2, 4, 4))
    logdets = vectorize_graph(projected_logdet(np.eye(4, 2), matrices), {matrices: stack})
    given = positive_matrices(6, 4).reshape(3, 2, 4, 4)
    expected = np.linalg.slogdet(given[..., :2, :2])[1]
    np.testing.assert_allclose(logdets.eval({stack: given}, mode=PLAIN), expected)


def test_new_shapes_and_memory_layouts_compile_nothing():
    latent, matrices = pt.tensor3(), pt.tensor3()
    cost = projected_logdet(orthonormalize(latent), matrices).sum()
    function = pytensor.function([latent, matrices], [cost, pt.grad(cost, latent)], mode=PLAIN)
    function(*sample((2, 3, 2)), positive_matrices(2, 3))
    kernels = weighted_logdets, gram_schmidt, gram_schmidt_gradient
    before = [len(kernel.signatures) for kernel in kernels]
    for count, p, d in [(1, 1, 1), (1, 6, 1), (200, 9, 4)]:
        frozen = positive_matrices(3, p)
        frozen.flags.writeable = False
        function(np.asfortranarray(*sample((count, p, d))), frozen)
    assert [len(kernel.signatures) for kernel in kernels] == before


def test_the_numba_backend_agrees():
    def graph(latent, *rest):
        return weighted(orthonormalize(latent), *rest)[0]

    inputs, outputs = with_gradients(graph, [(None, 4, 2), (3,), (2,)])
    compiled, plain = (pytensor.function(inputs, outputs[:2], mode=m) for m in ("NUMBA", PLAIN))
    for count in (1, 5):
        point = sample((count, 4, 2), (3,), (2,))
        for result, expected in zip(compiled(*point), plain(*point), strict=True):
            np.testing.assert_allclose(result, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        (np.eye(4), "must have the shape"),
        (np.full((1, 4, 4), np.nan), "NaN or infinite"),
        (np.triu(np.ones((1, 4, 4))), "symmetric"),
        (np.eye(3)[None], "both 4 and 3 for p"),
    ],
)
def test_bad_matrices_are_named(matrices, message):
    with pytest.raises(ValueError, match=message):
        projected_logdet(np.eye(4, 2), matrices)


def test_shapes_that_only_the_values_show_are_checked_too():
    frame = pt.matrix()
    with pytest.raises(ValueError, match="both 5 and 4 for p"):
        projected_logdet(frame, positive_matrices(1, 4)).eval({frame: np.eye(5, 2)}, mode=PLAIN)


def test_missing_derivatives_are_refused():
    frame, matrices = pt.matrix(), pt.tensor3()
    cost = projected_logdet(frame, matrices).sum()
    with pytest.raises(NullTypeGradError, match="fixed data"):
        pt.grad(cost, matrices)
    with pytest.raises(NotImplementedError, match="second derivative"):
        pt.grad(pt.grad(cost, frame).sum(), frame)
