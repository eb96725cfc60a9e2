import tracemalloc

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import pdist
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.neighbors import NearestCentroid

from bayesgrass import AdaptedClassifier, IntermediateSubspaces, InvariantSubspacePath
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.estimators.paths.principal import leading_eigenpairs
from bayesgrass.geometry import distance


def domains(seed=0, n=70, m=50, p=8):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(k, p)) @ rng.normal(size=(p, p)) + k / 20 for k in (n, m)]


def drifting_classes(seed=0, n=150, p=30):
    """Three classes, each of which drifts most of half the way to the next."""
    rng = np.random.default_rng(seed)
    y, centres = np.arange(n) % 3, 5 * np.eye(3, p)
    drifted = centres + 0.42 * (np.roll(centres, 1, axis=0) - centres) + 3 * np.eye(3, p, 3)
    return centres[y] + rng.normal(size=(n, p)), drifted[y] + rng.normal(size=(n, p)), y


def gaps(fit, X, Z):
    difference = fit.transform_path(X).mean(axis=1) - fit.transform_path(Z).mean(axis=1)
    return np.linalg.norm(difference, axis=1)


@pytest.mark.parametrize("n_landmarks", [None, 40])
@pytest.mark.parametrize("kernel", sorted(set(kernel_metrics()) - {"sigmoid"}))
def test_the_means_agree_inside_the_path(kernel, n_landmarks):
    X, Z = (abs(rows) / 5 for rows in domains())
    fit = InvariantSubspacePath(3, kernel=kernel, n_landmarks=n_landmarks, random_state=0)
    found = gaps(fit.fit(X, X_target=Z), X, Z)
    assert found[1:-1].max() < 1e-8 * found[[0, -1]].min()
    np.testing.assert_allclose(fit.mmd_, found, atol=1e-8)


@pytest.mark.parametrize("p", [5, 8, 200])
def test_linear_kernel_without_the_constraint_is_intermediate_subspaces(p):
    X, Z = domains(p=p)
    new = domains(1, p=p)[0]
    fit = InvariantSubspacePath(3, kernel="linear", invariance=0).fit(X, X_target=Z)
    expected = IntermediateSubspaces(3).fit(X, X_target=Z).transform(new)
    np.testing.assert_allclose(fit.transform(new), expected, atol=1e-8)


def test_the_kernel_trick_matches_explicit_features():
    X, Z = domains(p=4)
    new = domains(1, p=4)[0]

    def squares(rows):
        return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)

    options = {"kernel": "poly", "gamma": 1.0, "kernel_params": {"degree": 2, "coef0": 0}}
    implicit = InvariantSubspacePath(3, **options).fit(X, X_target=Z)
    called = InvariantSubspacePath(3, kernel=lambda u, v: (u @ v) ** 2).fit(X, X_target=Z)
    explicit = InvariantSubspacePath(3, kernel="linear").fit(squares(X), X_target=squares(Z))
    np.testing.assert_allclose(implicit.transform(new), explicit.transform(squares(new)), atol=1e-7)
    np.testing.assert_allclose(implicit.transform(new), called.transform(new), atol=1e-7)


def test_partial_invariance_solves_the_regularised_eigenproblem():
    X, Z = domains()
    fit = InvariantSubspacePath(2, kernel="linear", invariance=0.75).fit(X, X_target=Z)
    frame = fit.transform_path(X.mean(axis=0) + np.eye(8))[4]
    G = IntermediateSubspaces(2).fit(X, X_target=Z).subspaces_[4]
    shift = X.mean(axis=0) - Z.mean(axis=0)
    vectors = eigh(G @ G.T, np.eye(8) + 3 * np.outer(shift, shift) / (shift @ shift))[1][:, -2:]
    assert distance(frame, np.linalg.qr(vectors).Q) < 1e-9


def test_a_shift_inside_the_subspace_costs_one_direction():
    X = domains()[0]
    Z = X + IntermediateSubspaces(2).fit(X).components_[0]
    fit = InvariantSubspacePath(2, kernel="linear").fit(X, X_target=Z)
    ranks = np.linalg.matrix_rank(fit.transform_path(X), tol=1e-8)
    assert ranks.tolist() == [2, *[1] * 8, 2]
    assert gaps(fit, X, Z)[1:-1].max() < 1e-10


def test_equal_means_leave_the_path_alone():
    X, Z = (rows - rows.mean(axis=0) for rows in domains())
    fit = InvariantSubspacePath(3, kernel="linear").fit(X, X_target=Z)
    expected = IntermediateSubspaces(3).fit(X, X_target=Z).transform(Z)
    np.testing.assert_allclose(fit.transform(Z), expected, atol=1e-9)


def test_without_a_target_it_is_kernel_pca():
    X, new = domains()
    fit = InvariantSubspacePath(4).fit(X)
    assert fit.gamma_ == pytest.approx(1 / np.median(pdist(X, "sqeuclidean")))
    expected = KernelPCA(4, kernel="rbf", gamma=fit.gamma_).fit(X).transform(new)
    np.testing.assert_allclose(abs(fit.transform(new)), abs(expected), atol=1e-9)


def test_units_and_origin_do_not_matter():
    X, Z = domains()
    expected = InvariantSubspacePath(4).fit(X, X_target=Z).transform(Z)
    X, Z = 1e-3 * X + 1e4, 1e-3 * Z + 1e4
    found = InvariantSubspacePath(4).fit(X, X_target=Z).transform(Z)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_nystroem_approaches_the_exact_path():
    X, Z = domains(n=300, m=200, p=3)
    exact = InvariantSubspacePath(3).fit(X, X_target=Z).transform(Z)
    fits = [InvariantSubspacePath(3, n_landmarks=k, random_state=0) for k in (15, 250)]
    errors = [abs(pdist(fit.fit(X, X_target=Z).transform(Z)) - pdist(exact)).mean() for fit in fits]
    assert errors[1] < 0.005 * pdist(exact).mean() < errors[0]


def test_many_rows_need_landmarks_and_then_little_memory():
    X, Z = domains(n=15_000, m=15_000, p=4)
    with pytest.raises(ValueError, match="Set n_landmarks"):
        InvariantSubspacePath(3).fit(X, X_target=Z)
    tracemalloc.start()
    fit = InvariantSubspacePath(3, n_landmarks=50, random_state=0).fit(X, X_target=Z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20  # The Gram matrix would take 6,900 MB.
    assert gaps(fit, X, Z)[1:-1].max() < 1e-8


def test_the_iterative_eigensolver_finds_a_planted_spectrum():
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(2100, 3))).Q
    values, vectors = leading_eigenpairs((frame * [5, 3, 1]) @ frame.T, 5)
    np.testing.assert_allclose(values, [5, 3, 1])
    assert distance(vectors, frame) < 1e-10


def test_an_indefinite_kernel_is_flagged():
    X, Z = domains()
    with pytest.warns(BayesgrassWarning, match="not positive definite"):
        InvariantSubspacePath(5, kernel="sigmoid", gamma=1.0).fit(X, X_target=Z)


@pytest.mark.parametrize("n_iter", [0, 10])
def test_labelled_class_means_agree_along_the_whole_path(n_iter):
    X, Z, y = drifting_classes()
    names = np.array(["cat", "dog", "emu"])[y]
    fit = InvariantSubspacePath(8, match="classes", n_iter=n_iter)
    fit.fit(X, names, X_target=Z, y_target=names)
    assert max(gaps(fit, X[y == c], Z[y == c]).max() for c in range(3)) < 1e-9


def test_given_labels_are_kept_and_the_guessed_classes_are_matched():
    X, Z, y = drifting_classes()
    given = np.where(np.arange(len(y)) < 6, (y + 1) % 3 - 1, np.nan)
    fit = InvariantSubspacePath(8, match="classes").fit(X, y - 1, X_target=Z, y_target=given)
    np.testing.assert_array_equal(fit.target_labels_[:6], given[:6])
    for c in (-1, 0, 1):
        assert gaps(fit, X[y - 1 == c], Z[fit.target_labels_ == c]).max() < 1e-9


def test_a_class_absent_from_the_target_is_left_out():
    X, Z, y = drifting_classes()
    fit = InvariantSubspacePath(8, match="classes", n_iter=0)
    fit.fit(X, y, X_target=Z[y < 2], y_target=y[y < 2])
    assert max(gaps(fit, X[y == c], Z[y == c]).max() for c in range(2)) < 1e-9


def test_matching_predicted_classes_undoes_a_drift_that_the_mean_constraint_leaves():
    X, Z, y = drifting_classes()
    unseen = drifting_classes(seed=1)[1]
    mean, classes = (
        AdaptedClassifier(InvariantSubspacePath(8, match=match), NearestCentroid())
        .fit(X, y, X_target=Z)
        .score(unseen, y)
        for match in ("mean", "classes")
    )
    assert mean < 0.8
    assert classes > 0.93


def test_a_continuous_response_is_matched_by_slices():
    X, Z = domains()
    fit = InvariantSubspacePath(8, match="classes", slices=[3.0])
    fit.fit(X, X[:, 0], X_target=Z, y_target=Z[:, 1])
    assert gaps(fit, X[X[:, 0] > 3], Z[Z[:, 1] > 3]).max() < 1e-9


def test_classes_that_use_up_the_path_are_reported():
    X, Z, y = drifting_classes()
    with pytest.raises(ValueError, match="leaves 0 of"):
        InvariantSubspacePath(1, match="classes").fit(X, y, X_target=Z)
    with pytest.warns(BayesgrassWarning, match="leaves 1 of"):
        InvariantSubspacePath(2, match="classes").fit(X, y, X_target=Z)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"invariance": 1.5}, "invariance"),
        ({"invariance": np.nan}, "invariance"),
        ({"kernel": "precomputed"}, "kernel must be one of"),
        ({"gamma": 0}, "gamma"),
        ({"n_subspaces": 1}, "n_subspaces"),
        ({"n_landmarks": 3, "n_components": 3}, "n_landmarks"),
        ({"match": "class"}, "match"),
        ({"match": "classes", "n_iter": 0}, "needs labelled rows"),
    ],
)
def test_bad_settings_are_named(options, message):
    X, Z, y = drifting_classes()
    with pytest.raises(ValueError, match=message):
        InvariantSubspacePath(**options).fit(X, y, X_target=Z)
