import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.pipeline import make_pipeline

import bayesgrass as bg
from bayesgrass import LAD, RLD
from bayesgrass.geometry import distance
from bayesgrass.geometry.frames import polar

RNG = np.random.default_rng(0)
CENTRES = np.array([[0.0, 0.0], [3.0, 0.0], [0.0, 2.0]])


def rows_of(n, p, columns):
    y, rows = np.arange(n) % 3, RNG.normal(size=(n, p))
    rows[:, columns] += CENTRES[y]
    return rows, y


X, Y = rows_of(150, 5, [0, 1])
Z, XI = rows_of(45, 4, [3, 1])
TARGET = {"X_target": Z, "y_target": XI}


def objective(eta, gamma, source, penalty, center):
    value, means = 0.0, []
    for scores, y in [(source @ eta, Y), (Z @ gamma, XI)]:
        groups = [scores, *(scores[y == c] for c in range(3))]
        logdets = [np.linalg.slogdet(np.cov(own.T, bias=True))[1] for own in groups]
        value += (logdets[0] - np.mean(logdets[1:])) / 2
        own = np.array([group.mean(axis=0) for group in groups[1:]])
        means.append(own - center * own.mean(axis=0))
    return value - penalty / 2 * np.sum((means[0] - means[1]) ** 2)


@pytest.mark.parametrize("shared", [False, True])
def test_a_general_optimiser_finds_the_same_maximum(shared):
    source = X[:, :4] if shared else X
    fit = RLD(penalty=0.5, shared=shared, shrinkage=0).fit(source, Y, **TARGET)
    assert_allclose(
        objective(fit.components_.T, fit.target_components_.T, source, 0.5, not shared),
        fit.objective_,
    )

    def loss(flat):
        stacked = flat.reshape(-1, 2)
        eta, gamma = polar(stacked[: source.shape[1]]), polar(stacked[-4:])
        return -objective(eta, gamma, source, 0.5, not shared)

    assert_allclose(-minimize(loss, np.vstack(fit.start_).ravel()).fun, fit.objective_, atol=1e-7)


def test_the_penalty_brings_the_class_means_together():
    gaps = []
    for penalty in (0.0, 1.0, 100.0):
        fit = RLD(penalty=penalty).fit(X, Y, **TARGET)
        source, target = fit.transform(X, domain="source"), fit.transform(Z)
        gaps.append(
            sum(np.sum((source[c == Y].mean(0) - target[c == XI].mean(0)) ** 2) for c in range(3))
        )
    assert gaps[0] > gaps[1] > gaps[2] and gaps[2] < 1e-3


def test_with_no_tie_it_is_lad_in_each_domain():
    free, lad = RLD(penalty=0).fit(X, Y, **TARGET), LAD().fit(X, Y, **TARGET)
    assert_allclose(free.objective_, lad.objective_, atol=1e-8)
    assert distance(free.target_components_.T, lad.target_components_.T) < 1e-3
    assert_allclose(RLD().fit(X, Y).components_, lad.components_, atol=1e-4)
    assert_allclose(
        RLD(shared=True).fit(X, Y, X_target=X + 1).objective_, LAD().fit(X, Y).objective_
    )


def test_the_targets_origin_and_axes_do_not_matter():
    moved = Z @ polar(RNG.normal(size=(4, 4))) + 1000
    fits = [RLD(tol=1e-8).fit(X, Y, X_target=rows, y_target=XI) for rows in (Z, moved)]
    assert_allclose(fits[0].transform(Z), fits[1].transform(moved), atol=1e-5)


def test_unlabelled_rows_are_left_out_and_minus_one_is_a_response():
    y, xi = np.append(-1.0, X[1:, 0]), np.where(np.arange(45) < 30, Z[:, 3], np.nan)
    xi[0] = -1.0
    fit = RLD(slices=3).fit(X, y, X_target=Z, y_target=xi)
    trimmed = RLD(slices=3).fit(X, y, X_target=Z[:30], y_target=xi[:30])
    assert_array_equal(fit.target_components_, trimmed.target_components_)
    cuts = np.quantile(y, [1 / 3, 2 / 3])
    sliced = RLD().fit(
        X, np.digitize(y, cuts), X_target=Z[:30], y_target=np.digitize(xi[:30], cuts)
    )
    assert_allclose(fit.target_components_, sliced.target_components_)


@pytest.mark.parametrize("kept", [slice(3), XI < 2])
def test_one_row_a_class_or_an_absent_class_works(kept):
    fit = RLD().fit(X, Y, X_target=Z[kept], y_target=XI[kept])
    assert_allclose(fit.target_components_ @ fit.target_components_.T, np.eye(2), atol=1e-12)
    assert np.isfinite(fit.objective_)


def test_bad_input_is_named():
    for message, options in [
        ("X has 5 and X_target has 4.*shared=False", {"shared": True}),
        ("shared must be", {"shared": "auto"}),
        ("penalty must be", {"penalty": -1}),
        ("bandwidth must be", {"bandwidth": 0}),
        ("needs shrinkage", {"bandwidth": 1, "shrinkage": 0}),
    ]:
        with pytest.raises(ValueError, match=message):
            RLD(**options).fit(X, Y, **TARGET)
    with pytest.raises(ValueError, match="domain='source'"):
        RLD().fit(X, Y, **TARGET).transform(X)


def test_a_wide_bandwidth_gives_the_global_fit():
    local, overall = (RLD(bandwidth=h, tol=1e-8).fit(X, Y, **TARGET) for h in (1e6, None))
    assert_allclose(local.transform(Z[:3]), overall.transform(Z[:3]), atol=1e-6)
    assert_allclose(next(local.neighbourhoods(Z[:1])).weights, 1.0)


@pytest.mark.filterwarnings("ignore:X has 3 rows far from the training data")
def test_a_far_query_or_a_tiny_bandwidth_falls_back_to_the_global_fit():
    overall = RLD().fit(X, Y, **TARGET)
    for bandwidth, rows in [(1e-4, Z[:3]), (1.0, 1e4 * Z[:3])]:
        local = RLD(bandwidth=bandwidth).fit(X, Y, **TARGET)
        assert_allclose(local.transform(rows), overall.transform(rows))


def test_localising_follows_a_boundary_that_bends():
    rng = np.random.default_rng(2)
    source, target = rng.normal(size=(300, 3)), rng.normal(size=(160, 3))
    y, xi = ((column > 0.7) | (column < -1.3) for column in (source[:, 0], target[:, 2]))
    local, overall = (
        bg.AdaptedClassifier(RLD(1, bandwidth=h))
        .fit(source, y, X_target=target[:100], y_target=xi[:100])
        .score(target[100:], xi[100:])
        for h in (0.5, None)
    )
    assert local > overall + 0.05


def test_shapes_with_different_landmarks_go_through_tangent_coordinates():
    rng = np.random.default_rng(3)
    template, change, y = rng.normal(size=(8, 2)), rng.normal(size=(8, 2)), np.arange(200) % 2
    shapes = template + 0.2 * y[:, None, None] * change + 0.05 * rng.normal(size=(200, 8, 2))
    shapes = shapes @ (np.eye(2) + 0.2 * rng.normal(size=(200, 2, 2)))
    steps = make_pipeline(bg.LandmarkFrames(), bg.TangentCoordinates())
    fit = bg.AdaptedClassifier(bg.Preprocessed(steps, RLD(1)))
    fit.fit(shapes[:100], y[:100], X_target=shapes[100:, :6], y_target=[*y[:6], *[None] * 94])
    assert fit.score(shapes[106:, :6], y[106:]) > 0.9
