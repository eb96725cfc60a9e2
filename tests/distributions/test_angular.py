"""The angular Gaussian, and the sparse prior that is built on it."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.gradient import verify_grad
from scipy import special

import bayesgrass as bg
from bayesgrass.geometry.frames import polar, random_frames
from bayesgrass.ops.polar import nearest_frame

ROOT = np.eye(5) + 0.25 * np.random.default_rng(0).normal(size=(5, 5))
COV = ROOT @ ROOT.T
COORDS = {"group": ["a", "b", "c"], "feature": list("vwxyz"), "component": [1, 2]}


def assert_same_mean(ours, theirs):
    error = np.hypot(*(x.std(axis=0) / np.sqrt(len(x)) for x in (ours, theirs)))
    assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 4.5 * error)


@pytest.mark.parametrize("start", [np.eye(4, 2), np.random.default_rng(0).normal(size=(3, 4, 3))])
def test_the_nearest_frame_and_its_gradient_even_at_tied_singular_values(start):
    np.testing.assert_allclose(nearest_frame(start).eval(), polar(start), atol=1e-12)
    verify_grad(nearest_frame, [start], rng=np.random.default_rng(1))


@pytest.mark.parametrize(("cov", "d"), [(COV, 1), (COV, 2), (COV, 4), (np.diag(COV), 2)])
def test_the_density_is_normalised_and_agrees_with_the_draws(cov, d):
    law = bg.AngularGaussian.dist(cov, d, size=20_000)
    uniform = random_frames(np.random.default_rng(1), 5, d, 20_000)
    weights = np.exp(pm.logp(law, uniform).eval())
    assert_same_mean(weights, np.ones(2))
    draws = pm.draw(law, random_seed=2)
    # A single column's moments would show a basis that is not uniform within the span.
    first, last = draws[..., :1], uniform[..., -1:]
    assert_same_mean(first @ first.mT, weights[:, None, None] * (last @ last.mT))


def test_the_latent_of_a_draw_leads_back_to_it_and_is_that_of_a_uniform_frame():
    with pm.Model() as model:
        eta = bg.AngularGaussian("eta", COV, d=2, size=5000)
    transform, inputs = model.rvs_to_transforms[eta], eta.owner.inputs
    latent = transform.forward(eta, *inputs)
    draws, latents, back = pm.draw(
        [eta, latent, transform.backward(latent, *inputs)], random_seed=0
    )
    np.testing.assert_allclose(back, draws, atol=1e-10)
    frames = np.linalg.qr(latents).Q[..., :1]
    assert_same_mean(frames @ frames.mT, np.stack([np.eye(5) / 5] * 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: bg.AngularGaussian("eta", COV, d=2),
        lambda: bg.AngularGaussian("eta", COV + pm.Exponential("floor") * np.eye(5), d=2),
        lambda: bg.Sparse("eta", p=20, d=2, expected=3),
    ],
    ids=["fixed", "learnt", "sparse"],
)
def test_our_sampler_gives_the_evidence_and_posterior_of_brute_force(make):
    with pm.Model():
        eta = make()
        pm.Potential("pull", 6 * (eta[0] ** 2).sum())
        idata = bg.sample_smc(500, chains=2, cores=1, random_seed=1)
    shares = np.sum(pm.draw(eta, 4000, random_seed=2)[:, 0] ** 2, axis=-1)
    weights = special.softmax(6 * shares)
    exact = special.logsumexp(6 * shares) - np.log(len(shares))
    assert bg.log_evidence(idata).value == pytest.approx(exact, abs=0.3)
    assert bg.summary(idata)["importance"].iloc[0] == pytest.approx(weights @ shares, abs=0.03)


def test_the_mode_is_the_span_of_the_leading_eigenvectors():
    with pm.Model():
        bg.AngularGaussian("eta", COV, d=2)
        mode = bg.find_map(random_seed=0)["eta"]
    assert bg.geometry.distance(mode, np.linalg.eigh(COV)[1][:, -2:]) < 1e-4


@pytest.mark.parametrize("p", [30, 3000])
def test_sparse_draws_have_the_expected_size_and_a_spike_that_does_not_grow(p):
    with pm.Model() as model:
        bg.Sparse("eta", p=p, d=1, expected=6, size=400)
    eta, on = pm.draw([model["eta"], model["eta_on"]], random_seed=0)
    assert_same_mean((on > 0.5).sum(axis=1), np.full(2, 6.0))
    outside = np.sum(eta[..., 0] ** 2 * (on < 0.05), axis=1)
    assert np.median(outside) < 0.005


@pytest.mark.parametrize(
    ("extra", "shape"),
    [
        ({"dims": ("feature", "component")}, (5, 2)),
        ({"dims": ("group", "feature", "component")}, (3, 5, 2)),
        ({"shape": (4, 5, 1)}, (4, 5, 1)),
        ({"d": 2, "size": 3}, (3, 5, 2)),
        ({"observed": random_frames(np.random.default_rng(0), 5, 2, 3)}, (3, 5, 2)),
    ],
)
def test_shapes_starts_and_gradients(extra, shape):
    with pm.Model(coords=COORDS) as model:
        cov = pm.Exponential("variances", shape=5)
        laws = bg.AngularGaussian("a", cov, **extra), bg.Sparse("s", p=5, **extra)
    assert [x.shape for x in pm.draw(list(laws), random_seed=0)] == [shape] * 2
    point = model.initial_point(random_seed=0)
    assert np.isfinite(model.compile_logp()(point))
    assert np.isfinite(model.compile_dlogp()(point)).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bg.AngularGaussian.dist(np.ones((3, 3)), 1), "positive definite"),
        (lambda: bg.AngularGaussian.dist(ROOT, 1), "symmetric"),
        (lambda: bg.AngularGaussian.dist([1.0, 0.0], 1), "must be positive"),
        (lambda: bg.AngularGaussian.dist([1.0, np.nan], 1), "NaN"),
        (lambda: bg.AngularGaussian.dist(np.ones((3, 2)), 1), "shape"),
        (lambda: bg.AngularGaussian.dist(COV), "needs d"),
        (lambda: bg.AngularGaussian.dist(COV, 6), "between 1 and p"),
        (lambda: bg.Sparse.dist(p=8, d=1, expected=8), "between 0 and p = 8"),
        (lambda: bg.Sparse.dist(p=8, d=1, expected=pt.scalar()), "fixed number"),
        (lambda: bg.Sparse.dist(d=1), "Sparse needs p"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
