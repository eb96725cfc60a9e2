import numpy as np
import pytest
from scipy.linalg import expm

from bayesgrass.geometry import align, distance, exp, geodesic, log, tangent_coordinates
from bayesgrass.geometry.frames import horizontal, random_frames

AXES = np.eye(4)
SIZES = [(2, 1), (5, 1), (5, 2), (4, 2), (5, 3), (6, 5), (3, 3), (30, 4)]


@pytest.mark.parametrize(("p", "d"), SIZES)
@pytest.mark.parametrize("length", [1e-10, 0.5, 5.0, 100.0])
def test_exp_is_a_matrix_exponential(p, d, length):
    rng = np.random.default_rng(p)
    base = random_frames(rng, p, d)
    tangent = length * horizontal(base, rng.standard_normal((p, d)))
    expected = expm(tangent @ base.T - base @ tangent.T) @ base
    np.testing.assert_allclose(exp(base, tangent), expected, atol=1e-14 + 1e-13 * length)


@pytest.mark.parametrize(("p", "d"), SIZES)
def test_log_is_the_shortest_way_back(p, d):
    rng = np.random.default_rng(d)
    base, points = random_frames(rng, p, d), random_frames(rng, p, d, (3, 20))
    tangents = log(base, points)
    np.testing.assert_allclose(base.T @ tangents, 0, atol=1e-14)
    assert distance(exp(base, tangents), points).max() < 1e-13
    lengths = np.linalg.norm(tangents, axis=(-2, -1))
    np.testing.assert_allclose(lengths, distance(base, points), atol=1e-11)
    turned = points @ random_frames(rng, d, d, (3, 20))
    np.testing.assert_allclose(log(base, turned), tangents, atol=1e-10)


@pytest.mark.parametrize("columns", [[0, 2], [2, 3], [1, 0]])
def test_round_trip_at_right_angles(columns):
    turn = random_frames(np.random.default_rng(0), 4, 4)
    for axes in (AXES, turn):
        base, point = axes[:, :2], axes[:, columns]
        assert distance(exp(base, log(base, point)), point) < 1e-14
        assert distance(geodesic(base, point, 1.0), point) < 1e-14


def test_log_resolves_tiny_steps():
    rng = np.random.default_rng(1)
    base = random_frames(rng, 7, 3)
    tangent = 1e-10 * horizontal(base, rng.standard_normal((7, 3)))
    np.testing.assert_allclose(log(base, exp(base, tangent)), tangent, atol=2e-15)


def test_ten_thousand_moves_stay_orthonormal():
    rng = np.random.default_rng(2)
    frame = random_frames(rng, 6, 2)
    for step in 0.01 * rng.standard_normal((10_000, 6, 2)):
        frame = exp(frame, step)
    assert np.abs(frame.T @ frame - np.eye(2)).max() < 1e-14


@pytest.mark.parametrize(("p", "d"), SIZES)
def test_geodesic_has_constant_speed(p, d):
    a, b = random_frames(np.random.default_rng(3), p, d, 2)
    times = np.linspace(0, 1, 6)
    path = geodesic(a, b, times)
    np.testing.assert_allclose(path[0], a, atol=1e-14)
    np.testing.assert_allclose(path[-1], align(b, a), atol=1e-13)
    np.testing.assert_allclose(distance(a, path), times * distance(a, b), atol=1e-12)


@pytest.mark.parametrize(("p", "d"), SIZES)
def test_tangent_coordinates_keep_lengths_and_ignore_bases(p, d):
    rng = np.random.default_rng(4)
    base, frames = random_frames(rng, p, d), random_frames(rng, p, d, 5)
    rows = tangent_coordinates(base, frames)
    assert rows.shape == (5, d * (p - d))
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), distance(base, frames), atol=1e-12)
    turned = frames @ random_frames(rng, d, d, 5)
    np.testing.assert_allclose(tangent_coordinates(base, turned), rows, atol=1e-11)


def test_bad_steps_are_refused():
    with pytest.raises(ValueError, match="tangent contains NaN"):
        exp(AXES[:, :2], np.full((4, 2), np.inf))
    with pytest.raises(ValueError, match="same p and d"):
        exp(AXES[:, :2], AXES[:, :1])
    with pytest.raises(ValueError, match="t contains NaN"):
        geodesic(AXES[:, :2], AXES[:, 2:], np.nan)
