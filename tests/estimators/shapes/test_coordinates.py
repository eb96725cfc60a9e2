import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import bayesgrass as bg
from bayesgrass.estimators.shapes.base import mean_frame


def frames(n=30, r=6, s=2, seed=0):
    return np.linalg.qr(np.eye(r, s) + 0.2 * np.random.default_rng(seed).normal(size=(n, r, s))).Q


def turned(X):
    return X @ np.linalg.qr(np.random.default_rng(5).normal(size=(len(X), 2, 2))).Q


@pytest.mark.parametrize("mean", ["orthogonalized", "karcher"])
def test_tangent_coordinates_measure_the_distance_to_the_mean_in_any_basis(mean):
    X, tangent = frames(), bg.TangentCoordinates(mean=mean)
    rows = tangent.fit_transform(X)
    distances = [np.linalg.norm(subspace_angles(tangent.mean_, frame)) for frame in X]
    assert_allclose(np.linalg.norm(rows, axis=1), distances, atol=1e-10)
    assert_allclose(tangent.fit_transform(turned(X).reshape(30, -1)), rows, atol=1e-9)
    assert (np.abs(rows.mean(axis=0)).max() < 1e-9) == (mean == "karcher")


@pytest.mark.parametrize("whiten", [0, 0.5, 1])
def test_whitening_keeps_the_total_variance_and_can_be_undone(whiten):
    X, tangent = frames(), bg.TangentCoordinates(whiten=whiten)
    rows, plain = tangent.fit_transform(X), bg.TangentCoordinates().fit_transform(X)
    spectrum = np.linalg.eigvalsh(np.cov(plain.T))
    expected = spectrum ** (1 - whiten) * spectrum.sum() / (spectrum ** (1 - whiten)).sum()
    assert_allclose(np.linalg.eigvalsh(np.cov(rows.T)), expected)
    back = tangent.inverse_transform(rows)
    assert_allclose(back @ back.mT, X @ X.mT, atol=1e-10)


def test_the_mean_of_aligned_frames_is_that_of_any_other_bases():
    X = frames()
    mean = bg.geometry.orthogonalized_mean(X)
    assert_allclose(mean_frame(bg.geometry.align(X, mean)), mean_frame(turned(X)), atol=1e-10)
    # Reversed bases overlap the mean symmetrically, and still are not aligned.
    reversed_some = bg.geometry.align(X, mean) * np.where(np.arange(30) < 5, -1, 1)[:, None, None]
    assert_allclose(mean_frame(reversed_some), mean_frame(X), atol=1e-10)


def test_distances_and_the_nearest_neighbour_match_brute_force():
    known, new = frames(12), frames(5, seed=1)
    angles = np.array([[subspace_angles(a, b) for b in known] for a in new])
    for metric, parts in {"chordal": np.sin(angles), "geodesic": angles}.items():
        distances = bg.FrameDistances(metric=metric).fit(known).transform(new)
        assert_allclose(distances, np.linalg.norm(parts, axis=-1), atol=1e-10)
    model = make_pipeline(bg.FrameDistances(), KNeighborsClassifier(1, metric="precomputed"))
    nearest = np.square(np.sin(angles)).sum(axis=-1).argmin(axis=1)
    assert np.array_equal(model.fit(known, np.arange(12) % 4).predict(turned(new)), nearest % 4)
    assert bg.FrameDistances().fit(known).transform(turned(known)).diagonal().max() < 1e-14


@pytest.mark.parametrize(
    "model", [bg.TangentCoordinates(), bg.FrameDistances(), bg.EDEwPRegressor()], ids=str
)
def test_bad_frames_are_named(model):
    X, y = frames(), np.arange(30.0)
    model.fit(X.astype(np.float32), y)
    use = getattr(model, "predict", None) or model.transform
    with pytest.raises(ValueError, match=r"5 landmarks .* fitted on 6"):
        use(frames(r=5))
    X[17] *= 1.01
    for call in (use, lambda X: model.fit(X, y), lambda X: model.fit(X.reshape(30, -1), y)):
        with pytest.raises(ValueError, match=r"Specimen 17 .* not an orthonormal frame"):
            call(X)
