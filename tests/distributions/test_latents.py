"""The variables that samplers move: their laws, their densities and their gradients."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.replace import vectorize_graph
from scipy import stats

from bayesgrass import Procrustean, Uniform, WrappedNormal
from bayesgrass.distributions.transforms import Expansion
from bayesgrass.distributions.wrapping import Tangent
from bayesgrass.geometry.frames import horizontal, random_frames
from bayesgrass.ops import orthonormalize


def latents_of(law, seed=0):
    """Prior draws, their latents, and the frames that those lead back to."""
    transform, inputs = law.owner.op.transform, law.owner.inputs
    latent = transform.forward(law, *inputs)
    return pm.draw([law, latent, transform.backward(latent, *inputs)], random_seed=seed)


def test_uniform_frames_get_standard_normal_latents():
    frames, latents, back = latents_of(Uniform.dist(12, 2, size=4000))
    np.testing.assert_allclose(back, frames, atol=1e-12)
    np.testing.assert_allclose(np.cov(latents.reshape(-1, 24).T), np.eye(24), atol=0.09)


@pytest.mark.parametrize("sigma", [1e-4, 0.2, 0.7, 3.0])
@pytest.mark.parametrize(("p", "d"), [(2, 1), (5, 2), (5, 3), (4, 3), (24, 8)])
def test_wrapped_frames_get_their_tangent_vectors_back(p, d, sigma):
    rng = np.random.default_rng(0)
    centre = random_frames(rng, p, d)
    frames, latents, back = latents_of(WrappedNormal.dist(centre, sigma, size=800))
    np.testing.assert_allclose(back, frames, atol=1e-9)
    ours, gaussian = (
        np.linalg.svdvals(horizontal(centre, x))[:, : min(d, p - d)]
        for x in (latents[:, :p], rng.standard_normal((3000, p, d)))
    )
    assert stats.ks_2samp(ours, gaussian).pvalue.min() > 2e-4
    assert stats.kstest(latents[:, :p].ravel(), "norm").pvalue > 2e-4


@pytest.mark.parametrize(
    ("make", "d"),
    [
        (lambda **kw: Uniform("x", 3, 2, **kw), 2),
        (lambda **kw: Procrustean("x", np.eye(3, 2), 0.8, **kw), 2),
        (lambda **kw: WrappedNormal("x", np.eye(3, 2), 0.8, **kw), 2),
        (lambda **kw: WrappedNormal("x", np.eye(3, 1), 0.8, **kw), 1),
        (
            lambda **kw: WrappedNormal("x", np.eye(3, 1), 0.3, default_transform=Expansion(), **kw),
            1,
        ),
    ],
)
def test_the_latent_density_is_normalised_and_matches_forward_draws(make, d):
    with pm.Model() as model:
        variable = make()
    (latent,) = model.value_vars
    rng, count = np.random.default_rng(1), 60_000
    scale = np.full(latent.type.shape, np.sqrt((d + 10) / 3))
    if len(scale) > 3:
        scale[:3], scale[3:] = 1, np.sqrt((d + 10) / d)
    points = scale * rng.standard_normal((count, *scale.shape))
    logp = vectorize_graph(model.logp(), {latent: pt.as_tensor(points)}).eval()
    weights = np.exp(logp - stats.norm(0, scale).logpdf(points).sum(axis=(1, 2)))
    assert abs(weights.mean() - 1) < 4 * stats.sem(weights) + 1e-12
    assert stats.sem(weights) < 0.02

    frames = pm.distributions.shape_utils.change_dist_size(variable, 10_000)
    draws = pm.draw(
        model.rvs_to_transforms[variable].forward(frames, *variable.owner.inputs), random_seed=2
    )
    weighted, direct = weights[:, None] * (points**2).sum(axis=2), (draws**2).sum(axis=2)
    error = np.hypot(stats.sem(weighted), stats.sem(direct))
    assert np.all(np.abs(weighted.mean(axis=0) - direct.mean(axis=0)) < 4 * error)


@pytest.mark.parametrize("lengths", [[0, 0], [1, 1], [1, 1 + 1e-7], [1e-3, 0], [5, 2], [1, 0.9999]])
def test_the_tangent_map_has_the_right_gradient_at_zero_and_tied_steps(lengths):
    inputs = pt.matrix(shape=(7, 2)), pt.matrix(shape=(5, 2)), pt.scalar()
    rng = np.random.default_rng(3)
    frame = Tangent().backward(inputs[0], None, None, orthonormalize(inputs[1]), inputs[2])
    cost = (frame * rng.standard_normal((5, 2))).sum()
    function = pytensor.function(inputs, [cost, *pytensor.grad(cost, inputs)])
    point = [np.eye(7, 2, -2) * lengths + np.eye(7, 2, -5), np.eye(5, 2), np.array(0.9)]
    for i, gradient in enumerate(function(*point)[1:]):
        step = 1e-6 * rng.standard_normal(point[i].shape)
        up, down = (function(*point[:i], point[i] + s * step, *point[i + 1 :])[0] for s in (1, -1))
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, abs=1e-13)


def test_a_bad_particle_gives_nan_and_spoils_no_other():
    latents = np.random.default_rng(4).standard_normal((3, 7, 2))
    latents[1, 3, 0] = np.inf
    with np.errstate(invalid="ignore"):
        frames = Tangent().backward(latents, None, None, pt.eye(5, 2), pt.ones(())).eval()
    assert np.isnan(frames).any(axis=(1, 2)).tolist() == [False, True, False]


def test_a_prior_too_wide_for_its_density_can_still_be_sampled():
    with pm.Model() as model:
        WrappedNormal("x", np.eye(200, 20), 1.0)
    assert np.isfinite(model.compile_logp()(model.initial_point(random_seed=0)))
