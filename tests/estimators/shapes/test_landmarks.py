import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import bayesgrass as bg


def shapes(n=40, r=7, s=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(r, s)) + 0.1 * rng.normal(size=(n, r, s))


@pytest.mark.parametrize("s", [2, 3])
def test_frames_are_the_aligned_bases_of_the_centred_landmarks(s):
    X = shapes(s=s)
    maker = bg.LandmarkFrames()
    frames, centred = maker.fit_transform(X), X - X.mean(axis=1, keepdims=True)
    assert_allclose(frames @ frames.mT, centred @ np.linalg.pinv(centred), atol=1e-12)
    overlaps = maker.mean_.T @ frames
    assert_allclose(overlaps, overlaps.mT, atol=1e-12)
    assert np.linalg.eigvalsh(overlaps).min() > 0


@pytest.mark.parametrize("s", [2, 3])
@pytest.mark.parametrize(
    "steps",
    [
        [bg.EDEwPRegressor()],
        [bg.EDEwPRegressor(penalty="normal")],
        [bg.EDEwPRegressor(bandwidth=0.1, alpha=0.01)],
        [bg.EDERegressor()],
        [bg.EDERegressor(threshold=0.75)],
        [bg.TangentCoordinates(whiten=0.5), Ridge(0.01)],
    ],
    ids=str,
)
def test_no_affine_map_of_any_shape_changes_a_prediction(steps, s):
    rng, X = np.random.default_rng(1), shapes(70, s=s)
    y = X[:, 0, 0] + 0.05 * rng.normal(size=70)
    # Each specimen gets its own map: about half are reflections, and the axes' units differ.
    maps = rng.normal(size=(70, s, s)) * 10.0 ** rng.uniform(-2, 2, (70, 1, s))
    moved = X @ maps + 100 * rng.normal(size=(70, 1, s))
    model = make_pipeline(bg.LandmarkFrames(), *steps)
    expected = model.fit(X[:60], y[:60]).predict(X[60:])
    assert expected.std() > 0.01
    assert_allclose(model.predict(moved[60:]), expected, atol=1e-7)
    assert_allclose(model.fit(moved[:60], y[:60]).predict(X[60:]), expected, atol=1e-7)


def test_stacks_lists_rows_and_tables_agree():
    X = shapes()
    before, expected = X.copy(), bg.LandmarkFrames().fit_transform(X)
    table = pd.DataFrame(X.reshape(40, -1), index=range(100, 140)).add_prefix("c")
    for form in (list(X), X.tolist(), X.reshape(40, -1), table):
        assert_allclose(bg.LandmarkFrames().fit_transform(form), expected, atol=1e-12)
    maker = bg.LandmarkFrames().set_output(transform="pandas")
    out = maker.fit_transform(table)
    assert list(out.index) == list(table.index) and out.columns[1] == "frame_0_1"
    assert_allclose(out, expected.reshape(40, -1), atol=1e-12)
    assert_allclose(maker.transform(table[table.columns[::-1]]), out, atol=1e-12)
    assert np.array_equal(X, before)


def test_the_published_features_are_singular_vectors_with_matched_signs():
    X = shapes() * [3.0, 1.0] + 5
    frames = bg.LandmarkFrames(center=False, align=False).fit_transform(X)
    assert_allclose(np.abs(frames), np.abs(np.linalg.svd(X, full_matrices=False).U), atol=1e-12)
    assert ((frames * frames[0]).sum(axis=1) > 0).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_landmarks_name_the_specimen(dtype):
    X = shapes()
    X[[5, 9]] = np.arange(7)[:, None] * [0.1, 0.37] + 250.3
    with pytest.raises(ValueError, match=r"Specimen 5 .* collinear .* 1 more at fault: 9"):
        bg.LandmarkFrames().fit(X.astype(dtype))


def test_coplanar_landmarks_name_the_specimen():
    X = shapes(s=3)
    X[2, :, 2] = X[2, :, 0] - X[2, :, 1]
    with pytest.raises(ValueError, match=r"Specimen 2 .* coplanar"):
        bg.LandmarkFrames().fit(X)


def test_missing_landmarks_name_the_specimen():
    X = shapes()
    maker = bg.LandmarkFrames().fit(X)
    with pytest.raises(ValueError, match=r"Specimen 2 .* \(6, 2\), but most have \(7, 2\)"):
        maker.transform([X[0], X[1], X[2, :-1]])
    X[11, 4, 1] = np.nan
    for form in (X, X.reshape(40, -1), np.ma.array(np.nan_to_num(X), mask=np.isnan(X))):
        with pytest.warns(bg.BayesgrassWarning, match="1 missing landmark .* specimen 11 "):
            assert np.isfinite(maker.transform(form)).all()
    X[11, 2:] = np.nan
    with pytest.raises(ValueError, match=r"Specimen 11 .* 5 landmarks missing"):
        maker.fit(X)
    X[:, 3] = np.nan
    with pytest.raises(ValueError, match=r"Landmark 3 .* every specimen"):
        maker.fit(X)


@pytest.mark.parametrize("s", [2, 3])
def test_missing_landmarks_are_estimated_to_the_noise_whatever_the_pose(s):
    rng = np.random.default_rng(0)
    modes = 0.15 * rng.normal(size=(2, 15, s))
    X = rng.normal(size=(15, s)) + np.tensordot(rng.normal(size=(100, 2)), modes, 1)
    X += 0.01 * rng.normal(size=X.shape)
    posed = X @ (np.eye(s) + 0.2 * rng.normal(size=(100, s, s))) + rng.normal(size=(100, 1, s))
    # No specimen is complete.
    gaps = rng.random((100, 15)).argsort(axis=1) < 2
    with pytest.warns(bg.BayesgrassWarning, match="Estimated 200 missing landmarks"):
        frames = bg.LandmarkFrames().fit_transform(np.where(gaps[..., None], np.nan, posed))
    errors = bg.geometry.distance(frames, bg.LandmarkFrames().fit_transform(X), "chordal")
    # Two landmarks off by the noise give 0.01·√(2s/15); by the modes, twenty times that.
    assert np.median(errors) < 2 * 0.01 * (2 * s / 15) ** 0.5


def test_a_coded_or_misplaced_landmark_is_named():
    rng = np.random.default_rng(0)
    X = 500 + 100 * rng.normal(size=(12, 2)) + 3 * rng.normal(size=(60, 12, 2))
    maker = bg.LandmarkFrames().fit(X)
    X[7, 3], X[9, [0, 5]] = -1, X[9, [5, 0]]
    for call in (maker.transform, maker.fit):
        with pytest.warns(bg.BayesgrassWarning) as caught:
            call(X)
        assert "Landmark 3 of specimen 7" in str(caught[0].message)
        assert "far from the training mean: 7, 9 " in str(caught[1].message)


def test_columns_that_are_no_coordinates_are_named():
    names = [f"{axis}{k:02}" for k in range(1, 8) for axis in "xy"]
    table = pd.DataFrame(shapes().reshape(40, -1), columns=names).assign(id=1, Csize=2.0)
    with pytest.raises(ValueError, match="'id', 'Csize' would be taken for coordinates"):
        bg.LandmarkFrames().fit(table)


def test_a_wrong_landmark_count_names_both_counts():
    X = shapes()
    maker = bg.LandmarkFrames().fit(X)
    with pytest.raises(ValueError, match=r"6 landmarks .* fitted on 7"):
        maker.transform(X[:, :6])
    with pytest.raises(ValueError, match=r"6 landmarks .* against 7"):
        maker.transform(X[:, :6].reshape(40, -1))
    with pytest.raises(ValueError, match=r"one specimen .* X\[None\]"):
        maker.transform(X[0])


def test_ambiguous_rows_and_too_few_landmarks_are_refused():
    rows = shapes(r=6).reshape(40, -1)
    with pytest.raises(ValueError, match="Set n_dims"):
        bg.LandmarkFrames().fit(rows)
    assert bg.LandmarkFrames(n_dims=2).fit_transform(rows).shape == (40, 6, 2)
    with pytest.raises(ValueError, match="at least 4 landmarks"):
        bg.LandmarkFrames().fit(shapes(r=3))


@pytest.mark.parametrize(("axes", "name"), [("xy", "{a}{i}"), ("XYZ", "apex {i}.{a}")])
def test_column_names_tell_the_axes_and_a_wrong_order(axes, name):
    X = shapes(r=6, s=len(axes))
    names = np.array([[name.format(a=a, i=i) for a in axes] for i in range(6)])
    table = pd.DataFrame(X.reshape(40, -1), columns=names.ravel())
    assert_allclose(bg.LandmarkFrames().fit_transform(table), bg.LandmarkFrames().fit_transform(X))
    with pytest.raises(ValueError, match="landmark by landmark"):
        bg.LandmarkFrames(n_dims=len(axes)).fit(table[names.T.ravel()])
