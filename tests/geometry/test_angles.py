import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from bayesgrass.geometry import distance, principal_angles
from bayesgrass.geometry.frames import random_frames

AXES = np.eye(4)
SIZES = [(2, 1), (5, 1), (5, 2), (4, 2), (5, 3), (6, 5), (3, 3), (30, 4)]


def tilted(angles, p):
    frame = np.zeros((p, len(angles)))
    index = np.arange(len(angles))
    frame[index, index], frame[index + len(angles), index] = np.cos(angles), np.sin(angles)
    return frame


def test_coordinate_planes():
    assert distance(AXES[:, :2], AXES[:, [0, 2]]) == pytest.approx(np.pi / 2, abs=1e-15)
    assert distance(AXES[:, :2], AXES[:, 2:]) == pytest.approx(np.pi / np.sqrt(2), abs=1e-15)
    assert distance(AXES[:, :2], AXES[:, 2:], "chordal") == pytest.approx(np.sqrt(2), abs=1e-15)


@pytest.mark.parametrize("angle", [1e-4, 1e-9, 1e-12, np.pi / 2 - 1e-9])
def test_one_tilted_axis(angle):
    frame = tilted([0.0, angle], 4)
    np.testing.assert_allclose(principal_angles(AXES[:, :2], frame), [0, angle], 0, 1e-15)
    assert abs(distance(AXES[:, :2], frame) - angle) < 1e-15
    assert abs(distance(AXES[:, :2], frame, "chordal") - np.sin(angle)) < 1e-15


def test_distance_is_accurate_at_every_angle_in_any_basis():
    rng = np.random.default_rng(0)
    small = np.logspace(-13, -0.2, 60)
    angles = np.concatenate([small, np.pi / 2 - small])[:, None] * [1.0, 0.5, 0.0]
    turn = random_frames(rng, 9, 9)
    frames = turn @ np.stack([tilted(row, 9) for row in angles]) @ random_frames(rng, 3, 3, 120)
    np.testing.assert_allclose(distance(turn[:, :3], frames), np.hypot.reduce(angles, 1), 0, 5e-12)
    chordal = np.hypot.reduce(np.sin(angles), 1)
    np.testing.assert_allclose(distance(frames, turn[:, :3], "chordal"), chordal, 0, 1e-13)


@pytest.mark.parametrize(("p", "d"), SIZES)
def test_two_bases_of_one_span(p, d):
    rng = np.random.default_rng(p + d)
    frames = random_frames(rng, p, d, 50)
    assert distance(frames, frames @ random_frames(rng, d, d, 50)).max() < 1e-14


@pytest.mark.parametrize(("p", "d"), SIZES)
def test_agrees_with_scipy(p, d):
    a, b = random_frames(np.random.default_rng(p), p, d, 2)
    expected = subspace_angles(a, b)[::-1]
    # SciPy resolves the zero angles of overlapping subspaces only to the root of rounding.
    np.testing.assert_allclose(principal_angles(a, b), expected, atol=1e-7)
    assert distance(a, b) == pytest.approx(np.linalg.norm(expected), abs=1e-12)


def test_angles_between_subspaces_of_unequal_dimension():
    rng = np.random.default_rng(1)
    a, b = random_frames(rng, 8, 2), random_frames(rng, 8, 3)
    np.testing.assert_allclose(principal_angles(a, b), subspace_angles(a, b)[::-1])
    np.testing.assert_allclose(principal_angles(b, a), principal_angles(a, b))


def test_leading_axes_broadcast():
    rng = np.random.default_rng(2)
    frames = random_frames(rng, 6, 2, 4)
    table = distance(frames[:, None], frames)
    np.testing.assert_allclose(table, [[distance(a, b) for b in frames] for a in frames])
    assert distance(frames[:0], frames[0]).shape == (0,)
    assert distance(frames[:1, :, :1], frames[0, :, :1]).shape == (1,)


def test_a_large_stack_is_measured_and_checked_to_its_end():
    frames = random_frames(np.random.default_rng(3), 200, 3, 600)
    expected = np.linalg.norm(principal_angles(frames[0], frames), axis=-1)
    np.testing.assert_allclose(distance(frames, frames[0]), expected, atol=1e-11)
    frames[-1] *= 2
    with pytest.raises(ValueError, match="columns of b are not orthonormal"):
        distance(frames[0], frames)


def test_single_precision_frames_are_accepted():
    frame = random_frames(np.random.default_rng(4), 50, 3)
    assert distance(frame.astype("float32"), frame) < 1e-6


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (AXES[:, 0], "as a column"),
        (AXES[:2], "transpose"),
        (AXES[:, :1], "same p and d"),
        (2 * AXES[:, :2], "not orthonormal"),
        (AXES[:, [0, 0]], "rank deficient"),
        (np.full((4, 2), np.nan), "NaN"),
        (AXES[:, :2] * 1j, "complex"),
    ],
)
def test_bad_frames_are_refused(other, cause):
    with pytest.raises(ValueError, match=cause):
        distance(AXES[:, :2], other)


def test_unknown_metric_is_refused():
    with pytest.raises(ValueError, match="'geodesic' or 'chordal'"):
        distance(AXES, AXES, metric="cosine")


def test_geometry_does_not_load_pymc():
    code = "import sys, bayesgrass.geometry; sys.exit('pytensor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
