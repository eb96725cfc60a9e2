"""Densities against quadrature and against their own draws, and their gradients."""

import re

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.logprob.utils import ParameterValueError
from scipy import special, stats

from bayesgrass import Procrustean, Uniform, WrappedNormal
from bayesgrass.distributions import mode_logp
from bayesgrass.distributions.wrapping import unwrapped_sigma
from bayesgrass.geometry import distance, exp, tangent_coordinates
from bayesgrass.geometry.frames import random_frames
from bayesgrass.ops import orthonormalize

centred = pytest.mark.parametrize("prior", [Procrustean, WrappedNormal])


def at_angles(angles, p, d):
    """Frames at the given angles (..., r) to the first d axes."""
    angles = np.asarray(angles, dtype=float)
    frames = np.broadcast_to(np.eye(p, d), (*angles.shape[:-1], p, d)).copy()
    index = np.arange(angles.shape[-1])
    frames[..., index, index], frames[..., d + index, index] = np.cos(angles), np.sin(angles)
    return frames


def angle_rule(p, d, count):
    """Nodes and weights for the ordered angles under the uniform law."""
    r = min(d, p - d)
    nodes, weights = np.polynomial.legendre.leggauss(count)
    index = np.indices((count,) * r).reshape(r, -1).T
    angles = np.pi / 2 * np.cumprod((nodes[index] + 1) / 2, axis=1)
    squares = np.sin(angles) ** 2
    mass = weights[index].prod(axis=1) * angles[:, :-1].prod(axis=1)
    mass *= squares.prod(axis=1) ** (abs(p - 2 * d) / 2)
    for i, j in zip(*np.triu_indices(r, 1), strict=True):
        mass *= squares[:, i] - squares[:, j]
    return angles, mass / mass.sum()


@centred
@pytest.mark.parametrize("sigma", [0.15, 0.4, 0.7, 1.5])
@pytest.mark.parametrize(("p", "d"), [(2, 1), (6, 1), (6, 5), (4, 2), (5, 2), (5, 3), (7, 4)])
def test_integrates_to_one_and_matches_its_draws(prior, p, d, sigma):
    angles, mass = angle_rule(p, d, 32 if min(d, p - d) > 2 else 60)
    mass = mass * np.exp(pm.logp(prior.dist(np.eye(p, d), sigma), at_angles(angles, p, d)).eval())
    assert mass.sum() == pytest.approx(1, abs=1e-6)

    centre = random_frames(np.random.default_rng(0), p, d)
    draws = pm.draw(prior.dist(centre, sigma, size=3000), random_seed=p + d)
    lengths = distance(centre, draws)
    for power in (1, 4):
        expected = mass @ np.linalg.norm(angles, axis=1) ** power
        assert abs(np.mean(lengths**power) - expected) < 4 * stats.sem(lengths**power)


def test_wrapped_density_integrates_to_one_at_the_limit_of_one_geodesic():
    angles, mass = angle_rule(68, 2, 200)
    for factor in (0.999, 1.001, 1.6):
        prior = WrappedNormal.dist(np.eye(68, 2), factor * unwrapped_sigma(68, 2))
        total = np.exp(special.logsumexp(pm.logp(prior, at_angles(angles, 68, 2)).eval(), b=mass))
        assert total == pytest.approx(1, abs=2e-9)


@centred
@pytest.mark.parametrize("sigma", [0.02, 0.07])
def test_the_score_in_sigma_averages_zero_over_draws_of_a_large_frame(prior, sigma):
    centre, scale = np.eye(500, 10), pt.vector()
    draws = pm.draw(prior.dist(centre, sigma, size=300), random_seed=1)
    logp = pm.logp(prior.dist(centre, scale), draws)
    scores = pytensor.grad(logp.sum(), scale).eval({scale: np.full(300, sigma)})
    assert abs(scores.mean()) < 4 * stats.sem(scores)


def test_uniform_draws():
    draws = pm.draw(Uniform.dist(5, 2, size=8000), random_seed=0)
    projectors = draws @ draws.mT
    np.testing.assert_allclose(projectors.mean(axis=0), 0.4 * np.eye(5), atol=0.012)
    assert stats.kstest(projectors[:, 0, 0], stats.beta(1, 1.5).cdf).pvalue > 1e-3
    assert np.abs(draws.mean(axis=0)).max() < 4 / np.sqrt(5 * 8000)
    np.testing.assert_array_equal(pm.logp(Uniform.dist(5, 2), draws[:3]).eval(), np.zeros(3))


@pytest.mark.parametrize(("prior", "spread"), [(Procrustean, 0.5**0.5), (WrappedNormal, 1.0)])
@pytest.mark.parametrize("sigma", [1e-2, 1e-9])
def test_tight_laws_are_gaussian_with_uniform_bases(prior, spread, sigma):
    centre = random_frames(np.random.default_rng(1), 6, 2)
    draws = pm.draw(prior.dist(centre, sigma, size=5000), random_seed=2)
    coordinates = tangent_coordinates(centre, draws) / (spread * sigma)
    np.testing.assert_allclose(np.cov(coordinates.T), np.eye(8), atol=0.08)
    bases = centre.T @ draws
    assert np.abs(bases.mean(axis=0)).max() < 0.04
    assert abs(np.linalg.det(bases).mean()) < 0.06
    logp = pm.logp(prior.dist(centre, sigma), draws).eval()
    assert np.std(logp + 0.5 * (coordinates**2).sum(axis=1)) < 2 * sigma + 1e-5


@centred
def test_density_ignores_both_bases_and_follows_rotations(prior):
    rng = np.random.default_rng(2)
    (centre, frame), turn = random_frames(rng, 7, 3, 2), random_frames(rng, 7, 7)
    first, second = random_frames(rng, 3, 3, 2)
    moved = pm.logp(prior.dist(turn @ centre @ first, 0.5), turn @ frame @ second).eval()
    assert moved == pytest.approx(pm.logp(prior.dist(centre, 0.5), frame).eval(), abs=1e-10)


@centred
def test_the_whole_space_has_density_one(prior):
    law = prior.dist(np.eye(3), 0.3)
    assert pm.logp(law, pm.draw(law, random_seed=0)).eval() == pytest.approx(0, abs=1e-12)


EDGES = {
    "centre": [0.0, 0.0],
    "nearly the centre": [1e-9, 1e-12],
    "one zero": [0.5, 0.0],
    "tied": [0.4, 0.4],
    "nearly tied": [0.4, 0.4 + 1e-9],
    "generic": [1.1, 0.3],
    "one right angle": [np.pi / 2, 0.3],
}


@pytest.mark.parametrize(
    ("prior", "sigma", "places"),
    [
        (Procrustean, 0.2, list(EDGES)),
        (WrappedNormal, 0.2, list(EDGES)[:-1]),
        (WrappedNormal, 0.9, ["generic", "one right angle"]),
    ],
)
@pytest.mark.parametrize(("p", "d"), [(5, 2), (5, 3), (4, 2)])
@pytest.mark.parametrize("batch", [(), (1,)])
def test_gradients_in_value_centre_and_sigma(prior, sigma, places, p, d, batch):
    inputs = pt.tensor(shape=(*batch, p, d)), pt.tensor(shape=(p, d)), pt.scalar()
    logp = pm.logp(prior.dist(orthonormalize(inputs[1]), inputs[2]), orthonormalize(inputs[0]))
    function = pytensor.function(inputs, [logp.sum(), *pytensor.grad(logp.sum(), inputs)])
    rng = np.random.default_rng(3)
    for place in places:
        for turn in (np.eye(p), random_frames(rng, p, p)):
            frame = (turn @ at_angles(EDGES[place], p, d)).reshape(*batch, p, d)
            point = [frame, turn[:, :d], np.array(sigma)]
            for i, gradient in enumerate(function(*point)[1:]):
                step = 1e-6 * rng.standard_normal(point[i].shape)
                up, down = (
                    function(*point[:i], point[i] + sign * step, *point[i + 1 :])[0]
                    for sign in (1, -1)
                )
                assert np.sum(gradient * step) == pytest.approx((up - down) / 2, abs=2e-9), place


@centred
@pytest.mark.parametrize("sigma", [0.1, 0.8])
@pytest.mark.parametrize("columns", [[0, 1], [0, 2], [2, 3]])
def test_coordinate_planes_have_finite_densities_and_gradients(prior, sigma, columns):
    value = pt.matrix(shape=(5, 2))
    logp = pm.logp(prior.dist(np.eye(5, 2), sigma), value)
    for output in (logp, pytensor.grad(logp, value)):
        assert np.isfinite(output.eval({value: np.eye(5)[:, columns]})).all()


def test_a_tight_wrapped_normal_peaks_smoothly_at_its_centre():
    centre = np.eye(5, 2)
    frames = exp(centre, np.array([0, 1e-12, 1e-6])[:, None, None] * np.ones((5, 2)))
    logp = pm.logp(WrappedNormal.dist(centre, 0.2), frames).eval()
    volume = 8 * np.pi**3 / 12 * 2  # Half that of the oriented planes, which is |S⁴||S³|/|S¹|.
    np.testing.assert_allclose(logp, np.log(volume / (2 * np.pi * 0.04) ** 3), atol=1e-9)


def test_too_wide_a_wrapped_density_names_the_largest_sigma_that_works():
    centre = np.eye(500, 10)
    wide = WrappedNormal.dist(centre, 0.5)
    frame = pm.draw(wide, random_seed=0)
    with pytest.raises(ValueError, match=r"G\(500, 10\).*sigma <=") as refusal:
        pm.logp(wide, frame)
    largest = float(re.search(r"<= (\d+\.\d+)", str(refusal.value))[1])
    assert np.isfinite(pm.logp(WrappedNormal.dist(centre, largest), frame).eval())
    sigma = pt.scalar()
    with pytest.raises(ParameterValueError, match="sigma <="):
        pm.logp(WrappedNormal.dist(centre, sigma), frame).eval({sigma: 1.01 * largest})


def test_the_mode_of_a_wide_wrapped_normal_leaves_out_the_poles_and_says_so():
    centre = np.eye(5, 2)
    tight, no_note = mode_logp(WrappedNormal.dist(centre, 0.1), centre)
    wide, note = mode_logp(WrappedNormal.dist(centre, 0.8), centre)
    assert no_note is None
    assert "shortest geodesic" in note
    assert tight.eval() - wide.eval() == pytest.approx(6 * np.log(8))
