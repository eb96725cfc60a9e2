"""The solvers against the normal equations and explicit hat matrices."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.linalg import null_space
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

import bayesgrass as bg
from bayesgrass.estimators.ede.dimension import intrinsic_dimension

GRID = np.logspace(-3, 1, 9)


def shape_data(n=60, r=7, s=2, seed=0):
    rng = np.random.default_rng(seed)
    frames = bg.LandmarkFrames().fit_transform(
        rng.normal(size=(r, s)) + 0.2 * rng.normal(size=(n, r, s))
    )
    return frames, 3 + (frames * rng.normal(size=(r, s))).sum(axis=(1, 2)) + rng.normal(0, 0.1, n)


def projector(mean, penalty="tangent", ridge=0.0):
    inside = np.kron(mean @ mean.T, np.eye(mean.shape[1]))
    outside = np.eye(len(inside)) - inside
    return outside + ridge * inside if penalty == "tangent" else inside + ridge * outside


def normal_equations(X, y, P, weights=None):
    """Coefficients with the intercept first, the inverse of the system, and the design."""
    design = np.column_stack([np.ones(len(X)), X.reshape(len(X), -1)])
    weighted = design.T if weights is None else design.T * weights
    inverse = np.linalg.pinv(weighted @ design + np.pad(P, (1, 0)), rtol=1e-13, hermitian=True)
    return inverse @ weighted @ y, inverse, design


@pytest.mark.parametrize(
    ("size", "penalty", "ridge"),
    [
        ((60, 7, 2), "tangent", 0.0),
        ((60, 7, 2), "normal", 0.0),
        ((60, 6, 3), "tangent", 0.0),
        ((20, 40, 2), "tangent", 0.0),
        ((60, 7, 2), "tangent", 0.01),
        ((20, 40, 2), "normal", 0.1),
    ],
)
def test_gcv_and_the_fit_match_the_explicit_hat_matrix(size, penalty, ridge):
    (X, y), n = shape_data(*size), size[0]
    fit = bg.EDEwPRegressor(penalty=penalty, ridge=ridge, alpha=GRID).fit(X, y)
    P, hats = projector(fit.mean_, penalty, ridge), []
    for alpha in GRID:
        _, inverse, design = normal_equations(X, y, alpha * P)
        hats.append(design @ inverse @ design.T)
    gcv = [n * np.square(y - H @ y).sum() / (n - H.trace()) ** 2 for H in hats]
    best = np.argmin(gcv)
    # With more columns than rows, the explicit inverse itself keeps only about six digits.
    assert_allclose(fit.criterion_, gcv, rtol=2e-5)
    assert fit.alpha_ == GRID[best]
    assert_allclose(fit.df_, hats[best].trace(), rtol=1e-7)
    expected = normal_equations(X, y, fit.alpha_ * P)[0]
    assert_allclose([fit.intercept_, *fit.coef_.ravel()], expected, atol=1e-5)
    assert_allclose(fit.predict(X), hats[best] @ y, atol=1e-7)


def test_the_evidence_is_the_density_of_the_contrasts_with_the_noise_integrated_out():
    X, y = shape_data()
    fit = bg.EDEwPRegressor(alpha=GRID, selection="evidence").fit(X, y)
    rows, P = X.reshape(60, -1), projector(fit.mean_)
    contrasts = null_space(np.column_stack([np.ones(60), rows - rows @ P]).T, rcond=1e-9)
    z, W, log_evidence = contrasts.T @ y, contrasts.T @ rows @ P, []
    for alpha in GRID:
        K = np.eye(len(z)) + W @ W.T / alpha
        log_evidence.append(
            -np.linalg.slogdet(K)[1] / 2 - len(z) / 2 * np.log(z @ np.linalg.solve(K, z))
        )
    assert np.ptp(fit.criterion_ + log_evidence) < 1e-7


def test_grouped_folds_score_refits_without_the_group():
    (X, y), groups = shape_data(), np.repeat(list("abcde"), 12)
    fit = bg.EDEwPRegressor(alpha=GRID).fit(X, y, groups=groups)
    errors, design = np.zeros(len(GRID)), np.column_stack([np.ones(60), X.reshape(60, -1)])
    for train, test in GroupKFold(5).split(X, groups=groups):
        for k, alpha in enumerate(GRID):
            beta = normal_equations(X[train], y[train], alpha * projector(fit.mean_))[0]
            errors[k] += np.square(y[test] - design[test] @ beta).sum() / 60
    assert_allclose(fit.criterion_, errors, rtol=1e-6)


@pytest.mark.parametrize("size", [(60, 7), (25, 40)])
def test_intervals_are_those_of_the_student_predictive_law(size):
    X, y = shape_data(*size)
    fit = bg.EDEwPRegressor(alpha=0.05).fit(X[5:], y[5:])
    X, P = bg.geometry.align(X, fit.mean_), 0.05 * projector(fit.mean_)
    beta, inverse, design = normal_equations(X[5:], y[5:], P)
    dof = len(design) - 4  # the intercept, and a symmetric 2 × 2 matrix
    variance = (np.square(y[5:] - design @ beta).sum() + beta[1:] @ P @ beta[1:]) / dof
    new = np.column_stack([np.ones(5), X[:5].reshape(5, -1)])
    law = stats.t(dof, new @ beta, np.sqrt(variance * (1 + np.diag(new @ inverse @ new.T))))
    assert_allclose(fit.predict_interval(X[:5], prob=0.8).T, law.interval(0.8), atol=1e-6)


def test_ede_runs_from_least_squares_to_principal_components_and_includes_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6)) * np.arange(1, 7) + 9
    y = X @ rng.normal(size=6) + rng.normal(size=50)
    for ours, theirs in [
        (bg.EDERegressor(2, alpha=1e-10), LinearRegression()),
        (bg.EDERegressor(2, alpha=1e13), make_pipeline(PCA(2), LinearRegression())),
        (bg.EDERegressor(0, alpha=30), Ridge(30)),
    ]:
        assert_allclose(ours.fit(X, y).predict(X + 1), theirs.fit(X, y).predict(X + 1), atol=1e-6)


def test_wide_rows_in_very_different_units_lose_no_direction():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 40)), rng.normal(size=10)
    X[:, 0] *= 1e9
    expected = Ridge(1.0, solver="svd").fit(X, y).predict(X)
    assert_allclose(bg.EDERegressor(0, alpha=1.0).fit(X, y).predict(X), expected, atol=1e-5)


def test_the_thresholded_fit_solves_the_clipped_system():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16, 30))
    y = X[:, 0] + rng.normal(size=16)
    joint = np.cov(X.T, y, ddof=0)
    C, c = joint[:-1, :-1], joint[:-1, -1]
    C = np.where((np.abs(C) >= np.quantile(np.abs(C), 0.75)) | np.eye(30, dtype=bool), C, 0)
    c = np.where(np.abs(c) >= np.quantile(np.abs(c), 0.5), c, 0)
    values, vectors = np.linalg.eigh(C)
    assert values[0] < 0
    P = np.eye(30) - vectors[:, -3:] @ vectors[:, -3:].T
    expected = np.linalg.solve(vectors * values.clip(0) @ vectors.T + 2.0 / 16 * P, c)
    fit = bg.EDERegressor(3, alpha=2.0, threshold=0.75, response_threshold=0.5).fit(X, y)
    assert_allclose(fit.coef_, expected, atol=1e-10)


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_levina_bickel_finds_the_dimension_of_a_sphere(dimension):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, dimension + 1))
    X = points / np.linalg.norm(points, axis=1, keepdims=True) @ np.eye(dimension + 1, 9)
    assert intrinsic_dimension(np.vstack([X, X[:99]])) == pytest.approx(dimension, rel=0.1)
    assert bg.EDERegressor().fit(X, X[:, 0]).n_components_ == dimension


def test_a_local_fit_on_frames_is_weighted_least_squares_at_the_local_mean():
    X, y = shape_data()
    fit = bg.EDEwPRegressor(alpha=0.02, bandwidth=0.1).fit(X, y)
    weights = np.exp(-np.square(X @ X.mT - X[3] @ X[3].T).sum(axis=(1, 2)) / 2 / 0.1)
    P = 0.02 * projector(bg.geometry.orthogonalized_mean(X, weights=weights))
    expected = normal_equations(X - X[3], y, P, weights / weights.mean())[0][0]
    assert_allclose(fit.predict(X[[3]]), expected, atol=1e-6)


def test_local_gcv_matches_the_explicit_smoother_matrix():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    fit = bg.EDERegressor(1, alpha=GRID, bandwidth=1.5).fit(X, y)
    for alpha, criterion in zip(GRID, fit.criterion_, strict=True):
        H = np.empty((30, 30))
        for i, x in enumerate(X):
            weights = np.exp(-np.square(X - x).sum(axis=1) / (2 * 1.5**2))
            top = np.linalg.eigh((X - x).T * weights @ (X - x)).eigenvectors[:, -1:]
            P = alpha * (np.eye(3) - top @ top.T)
            H[i] = normal_equations(X - x, np.eye(30), P, weights / weights.mean())[0][0]
        assert_allclose(criterion, 30 * np.square(y - H @ y).sum() / (30 - H.trace()) ** 2)


def test_each_class_is_its_own_regression():
    X, y = shape_data()
    labels = np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))]
    fit = bg.EDEwPClassifier().fit(X, labels)
    alone = [bg.EDEwPRegressor().fit(X, 2.0 * (labels == k) - 1) for k in fit.classes_]
    assert_allclose(fit.alpha_, [one.alpha_ for one in alone])
    assert_allclose(fit.decision_function(X).T, [one.predict(X) for one in alone], atol=1e-9)
    assert len(set(fit.alpha_)) > 1 and not hasattr(fit, "predict_proba")


def test_the_logistic_fit_minimises_the_penalised_deviance():
    X, y = shape_data(150)
    labels = y + np.random.default_rng(1).normal(0, y.std(), 150) > y.mean()
    fit = bg.EDEwPClassifier(loss="logistic", alpha=0.05, ridge=0.2).fit(X, labels)
    design = np.column_stack([np.ones(150), X.reshape(150, -1)])
    P = np.pad(0.05 * projector(fit.mean_, ridge=0.2), (1, 0))
    root = optimize.root(lambda b: design.T @ (expit(design @ b) - labels) + P @ b, np.zeros(15))
    assert_allclose(fit.predict_proba(X)[:, 1], expit(design @ root.x), atol=1e-6)


def test_fitting_and_intervals_do_not_import_pymc():
    script = (
        "import sys, numpy as np, bayesgrass as bg\n"
        "X = bg.LandmarkFrames().fit_transform(np.random.default_rng(0).normal(size=(30, 5, 2)))\n"
        "bg.EDEwPRegressor().fit(X, np.arange(30.0)).predict_interval(X)\n"
        "assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
