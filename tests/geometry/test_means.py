import numpy as np
import pytest

from bayesgrass import BayesgrassWarning
from bayesgrass.geometry import align, distance, exp, geodesic, karcher_mean, orthogonalized_mean
from bayesgrass.geometry.frames import random_frames

both_means = pytest.mark.parametrize("mean", [karcher_mean, orthogonalized_mean])


def cloud(rng, p, d, count):
    frames = exp(random_frames(rng, p, d), 0.4 / np.sqrt(p) * rng.standard_normal((count, p, d)))
    return frames @ random_frames(rng, d, d, count)


def test_align_finds_the_nearest_basis():
    rng = np.random.default_rng(0)
    frame, reference = random_frames(rng, 6, 3, 2)
    others = frame @ random_frames(rng, 3, 3, 500)
    best = align(frame, reference)
    np.testing.assert_allclose(align(others, reference) - best, 0, atol=1e-12)
    assert np.linalg.norm(best - reference) < np.linalg.norm(others - reference, axis=(1, 2)).min()


@both_means
def test_bases_of_one_span_average_to_it(mean):
    rng = np.random.default_rng(1)
    frame = random_frames(rng, 7, 3)
    result = mean([frame, -frame, frame @ random_frames(rng, 3, 3)])
    assert distance(result, frame) < 1e-14
    assert np.abs(result.T @ result - np.eye(3)).max() < 1e-14


@both_means
def test_mean_of_two_axes_is_reported_as_not_unique(mean):
    with pytest.warns(BayesgrassWarning, match="not unique"):
        result = mean(np.eye(3)[:2, :, None])
    assert np.linalg.norm(result) == pytest.approx(1)


def test_weighted_karcher_mean_of_two_lies_on_their_geodesic():
    a, b = cloud(np.random.default_rng(2), 6, 2, 2)
    assert distance(karcher_mean([a, b], weights=[3, 1]), geodesic(a, b, 0.25)) < 1e-10


@pytest.mark.parametrize(("p", "d"), [(4, 1), (6, 2), (5, 4), (80, 2)])
@pytest.mark.parametrize(
    ("mean", "loss"),
    [
        (karcher_mean, lambda centre, x: np.sum(distance(centre, x) ** 2)),
        (orthogonalized_mean, lambda centre, x: np.sum((align(x, centre) - centre) ** 2)),
    ],
)
def test_each_mean_minimises_its_loss(mean, loss, p, d):
    rng = np.random.default_rng(3)
    frames = cloud(rng, p, d, 20)
    centre = mean(frames)
    nearby = exp(centre, 1e-5 * rng.standard_normal((30, p, d)))
    assert loss(centre, frames) < min(loss(other, frames) for other in nearby)


@both_means
def test_means_follow_rotations_and_ignore_bases_and_batch_shape(mean):
    rng = np.random.default_rng(4)
    frames, turn = cloud(rng, 6, 2, 12), random_frames(rng, 6, 6)
    moved = (turn @ frames @ random_frames(rng, 2, 2, 12)).reshape(3, 4, 6, 2)
    assert distance(mean(moved), turn @ mean(frames)) < 1e-9


@both_means
def test_a_weight_counts_like_a_repeat(mean):
    frames = cloud(np.random.default_rng(5), 5, 2, 3)
    assert distance(mean(frames, weights=[2, 1, 0]), mean(frames[[0, 0, 1]])) < 1e-9


@both_means
def test_bad_samples_are_refused(mean):
    frames = cloud(np.random.default_rng(6), 5, 2, 3)
    with pytest.raises(ValueError, match="empty"):
        mean(frames[:0])
    with pytest.raises(ValueError, match="one a frame"):
        mean(frames, weights=[1, 2])
    with pytest.raises(ValueError, match="non-negative"):
        mean(frames, weights=[1, -1, 1])


def test_the_means_of_face_shapes_nearly_agree(real_data):
    landmarks = real_data("fgnet_landmarks")["landmarks"].astype(float)
    frames = np.linalg.qr(landmarks - landmarks.mean(axis=1, keepdims=True)).Q
    assert 1e-5 < distance(karcher_mean(frames), orthogonalized_mean(frames)) < 2e-4
