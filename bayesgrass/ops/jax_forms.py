"""Each op in JAX. Importing this module registers them, which `ops.base` does when it is needed.

A form takes one particle. It gives the op's value in operations that JAX can differentiate, and
any gradients that the op returns follow from that.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from pytensor.graph.basic import Apply
from pytensor.link.jax.dispatch import jax_funcify

from bayesgrass.ops import densities, hermite, logdet, orthonormal, polar, regression
from bayesgrass.ops.base import KernelOp

type Array = jax.Array
type Outputs = tuple[Array, ...]

# cos √G is summed for G/4^HALVINGS, and the angle is then doubled as often.
HALVINGS = 16


def gram_schmidt(matrix: Array) -> Outputs:
    frame, factor = jnp.linalg.qr(matrix)
    signs = jnp.sign(jnp.diagonal(factor))
    return frame * signs, signs[:, None] * factor


def gram_schmidt_gradient(frame: Array, factor: Array, cotangent: Array) -> Outputs:
    return _pulled(gram_schmidt, [frame @ factor], cotangent)


@jax.custom_vjp
def polar_factors(matrix: Array) -> Outputs:
    """It has a gradient of its own, since that of an SVD fails at tied singular values."""
    left, lengths, right = jnp.linalg.svd(matrix, full_matrices=False)
    return left @ right, right.T, lengths


def polar_gradient(frame: Array, axes: Array, lengths: Array, cotangent: Array) -> Outputs:
    left, turned = frame @ axes, cotangent @ axes
    overlap = left.T @ turned
    inside = (overlap - overlap.T) / (lengths + lengths[:, None]) - overlap / lengths
    return ((turned / lengths + left @ inside) @ axes.T,)


polar_factors.defvjp(
    lambda matrix: (polar_factors(matrix),) * 2,
    lambda outputs, cotangents: polar_gradient(outputs[0], outputs[1], outputs[2], cotangents[0]),
)


def weighted_logdets(
    frame: Array,
    weights: Array,
    coefficients: Array,
    matrices: Array,
    vectors: Array,
    layout: Array,
) -> Outputs:
    def total(frame: Array, weights: Array) -> Outputs:
        scores = vectors @ frame
        outers = scores[:, :, None] * scores[:, None]
        pieces = jnp.concatenate([frame.T @ (matrices @ frame), outers])
        terms = weights[:, None, None] * pieces[layout[:, 1]]
        roots = jnp.linalg.cholesky(jax.ops.segment_sum(terms, layout[:, 0], len(coefficients)))
        logdets = 2 * jnp.log(jnp.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return coefficients @ logdets, logdets

    return *total(frame, weights), *_pulled(total, [frame, weights], 1.0)


def _hermite_products(scores: Array, powers: Array) -> Array:
    """The products (features, ...) of normalised Hermite polynomials of scores (d, ...)."""
    d, table = len(scores), [jnp.ones_like(scores), scores]
    while math.comb(d + len(table) - 1, d) < len(powers):
        k = len(table)
        table.append((scores * table[-1] - math.sqrt(k - 1) * table[-2]) / math.sqrt(k))
    stacked = jnp.stack(table)
    return jnp.asarray(math.prod(stacked[powers[:, j], j] for j in range(d)))


def hermite_series(
    scores: Array, coefficients: Array, powers: Array, lower: Array, window: Array
) -> Outputs:
    (rate, bound), d = window, len(scores)
    squares, low = jnp.square(scores).sum(axis=0), math.comb(d + 2, 2)
    bounded = scores * (1 + jnp.square(bound * squares)) ** -0.25
    values = coefficients[:, :1] + coefficients[:, 1 : d + 1] @ scores
    values += coefficients[:, d + 1 : low] @ _hermite_products(bounded, powers[:low])[d + 1 :]
    stretch = jnp.sqrt(1 + 4 * rate)
    waves = coefficients[:, low:] @ _hermite_products(stretch * scores, powers)[low:]
    return (values + stretch ** (d / 2) * jnp.exp(-rate * squares) * waves,)


def hermite_series_gradient(
    scores: Array, coefficients: Array, cotangent: Array, *tables: Array
) -> Outputs:
    return _pulled(lambda *x: hermite_series(*x, *tables), [scores, coefficients], cotangent)


def polynomial_gram(affine: Array, blocks: Array, powers: Array, lower: Array) -> Outputs:
    rows = jnp.moveaxis(blocks, 1, 0).reshape(blocks.shape[1], -1)
    features = _hermite_products(affine.T @ rows[:-1], powers[:-1]) * rows[-2]
    features = jnp.concatenate([features, rows[-1:]])
    return (features @ features.T,)


def polynomial_gram_gradient(affine: Array, cotangent: Array, *tables: Array) -> Outputs:
    return _pulled(lambda x: polynomial_gram(x, *tables), [affine], cotangent)


def regression_evidence(grams: Array, scales: Array, prior: Array, columns: Array) -> Outputs:
    def evidence(grams: Array, scales: Array, prior: Array) -> Outputs:
        products = scales[:, :, None] * grams[:, columns[:, None], columns] * scales[:, None]
        ridge = jnp.diag(jnp.ones(len(columns)).at[-1].set(2 * prior[0]))
        logs = jnp.log(jnp.diagonal(jnp.linalg.cholesky(products.sum(axis=0) + ridge)))
        return (-logs[:-1].sum() - prior[1] * (2 * logs[-1] - math.log(2)),)

    return *evidence(grams, scales, prior), *_pulled(evidence, [grams, scales, prior], 1.0)


def cubic_spline(point: Array, table: Array) -> Outputs:
    row = jnp.maximum(jnp.searchsorted(table[:, 0], point, side="right") - 1, 0)
    knot, cube, square, slope, level = table[row]
    t = point - knot
    curved = jnp.where((t > 0) & (row < len(table) - 1), t, 0.0)
    value = ((cube * curved + square) * curved + slope) * t + level
    return value, (3 * cube * curved + 2 * square) * curved + slope


def cos_sinc(gram: Array) -> Outputs:
    """By doubling, since the gradient of an eigendecomposition fails at ties."""
    identity, small = jnp.eye(len(gram)), (gram + gram.T) / 2 / 4**HALVINGS
    drop, sinc = (
        small @ (small / 24 - identity / 2),
        identity + small @ (small / 120 - identity / 6),
    )
    for _ in range(HALVINGS):
        drop, sinc = 2 * drop @ drop + 4 * drop, sinc + sinc @ drop
    values, vectors = jnp.linalg.eigh(jax.lax.stop_gradient(gram))
    return identity + drop, sinc, jnp.maximum(values[::-1], 0.0), vectors[:, ::-1]


def cos_sinc_gradient(values: Array, vectors: Array, *cotangents: Array) -> Outputs:
    return jax.vjp(lambda x: cos_sinc(x)[:2], vectors * values @ vectors.T)[1](cotangents)


@jax.custom_vjp
def wrapped_sum(gram: Array, sigma: Array, settings: Array) -> Outputs:
    """The number of its terms depends on the values, so the kernel itself runs, on the host."""

    def run(*arrays: Any) -> tuple:
        grams, sigmas, settings = map(jax.device_get, arrays)
        settings = settings.reshape(-1, settings.shape[-1])[0]
        arrays = grams, sigmas, settings
        return tuple(densities.WrappedSum().bind([x.shape for x in arrays])(*arrays))

    shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in (sigma, gram, sigma))
    return jax.pure_callback(run, shapes, gram, sigma, settings, vmap_method="broadcast_all")


wrapped_sum.defvjp(
    lambda *inputs: (wrapped_sum(*inputs),) * 2,
    lambda outputs, cotangents: (cotangents[0] * outputs[1], cotangents[0] * outputs[2], None),
)


def _pulled(form: Callable[..., Outputs], inputs: list[Array], cotangent: Any) -> Outputs:
    """The gradients in the inputs, for a gradient in the form's first output."""
    return jax.vjp(lambda *x: form(*x)[0], *inputs)[1](jnp.asarray(cotangent))


FORMS: dict[type[KernelOp], Callable[..., Outputs]] = {
    orthonormal.GramSchmidt: gram_schmidt,
    orthonormal.GramSchmidtGradient: gram_schmidt_gradient,
    polar.Polar: polar_factors,
    polar.PolarGradient: polar_gradient,
    logdet.WeightedLogdets: weighted_logdets,
    hermite.HermiteSeries: hermite_series,
    hermite.HermiteSeriesGradient: hermite_series_gradient,
    regression.PolynomialGram: polynomial_gram,
    regression.PolynomialGramGradient: polynomial_gram_gradient,
    regression.RegressionEvidence: regression_evidence,
    densities.CubicSpline: cubic_spline,
    densities.CosSinc: cos_sinc,
    densities.CosSincGradient: cos_sinc_gradient,
    densities.WrappedSum: wrapped_sum,
}


def _batched(op: KernelOp, depth: int, *inputs: Any) -> Any:
    arrays = [jnp.asarray(x) for x in inputs]
    varying, fixed = arrays[: op.batched], arrays[op.batched :]
    batch = jnp.broadcast_shapes(*(x.shape[:depth] for x in varying))

    def form(*own: Array) -> Outputs:
        return FORMS[type(op)](*own, *fixed)

    for _ in batch:
        form = jax.vmap(form)
    outputs = form(*(jnp.broadcast_to(x, batch + x.shape[depth:]) for x in varying))
    return outputs if outputs[1:] else outputs[0]


@jax_funcify.register(KernelOp)
def _jax_funcify(op: KernelOp, node: Apply, **_: Any) -> Callable:
    depth = node.inputs[0].ndim - len(op.cores()[0][0])
    run = partial(_batched, op, depth)
    run.__name__ = type(op).__name__  # type: ignore[attr-defined]
    return run
