import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures, scale

from bayesgrass import CDE, AdaptedClassifier, AdaptedRegressor
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.estimators.cde.criteria import FrameKernel, Mixture
from bayesgrass.estimators.cde.losses import LogisticLoss
from bayesgrass.geometry import distance
from bayesgrass.geometry.frames import horizontal, polar, random_frames, top_eigenvectors


def rows(p=5, n=80, seed=0):
    rng = np.random.default_rng(seed)
    X, Z = (rng.normal(size=(k, p)) @ rng.normal(size=(p, p)) * k / n + k / n for k in (n, 2 * n))
    return X, X @ rng.normal(size=p) + rng.normal(size=n), Z


def frames(n=40, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(2, n, 7, 2)) * np.linspace(0.3, 0.05, 7)[:, None]
    X, Z = polar(np.eye(7, 2) + noise)
    return X, X[:, 5, 0] + 0.005 * rng.normal(size=n), Z


def span(fit):
    return np.linalg.qr(fit.components_.T).Q


@pytest.mark.parametrize("data", [rows, frames])
@pytest.mark.parametrize("density", ["parametric", "kernel"])
@pytest.mark.parametrize("loss", [None, "squared", "logistic"])
def test_each_gradient_matches_differences_and_vanishes_at_the_fit(data, density, loss):
    X, y, Z = data()
    y = np.digitize(y, np.quantile(y, [0.3, 0.7])) if loss == "logistic" else y
    fit = CDE(3, density=density, loss=loss, mu=2.0, random_state=0).fit(X, y, X_target=Z)
    number = 1 + 2 * (density == "kernel") + (loss is not None)
    assert fit.variant_ == f"CDE{'P' if data is frames else ''}{number}"
    problem, rng = fit._problem, np.random.default_rng(1)

    def objective(eta):
        return problem.objective(eta, 2.0, problem.loss if loss else None)

    eta, step = random_frames(rng, X.shape[1], 3), 1e-5 * rng.normal(size=(X.shape[1], 3))
    difference = (objective(eta + step)[0] - objective(eta - step)[0]) / 2
    assert np.vdot(objective(eta)[1], step) == pytest.approx(difference, rel=1e-5)
    assert np.linalg.norm(horizontal(span(fit), objective(span(fit))[1])) < 1e-4


def test_cde1_takes_the_leading_eigenvectors_of_the_blended_covariance():
    X, _, Z = rows()
    alpha = 1 / (1 + (X.std(axis=0).mean() / Z.std(axis=0).mean()) ** 2)
    blend = (1 - alpha) * np.cov(X.T, bias=True) + alpha * np.cov(Z.T, bias=True)
    assert distance(span(CDE().fit(X, X_target=Z)), top_eigenvectors(blend, 2)) < 1e-10


@pytest.mark.parametrize("p", [5, 300])
def test_cde3_with_one_cluster_is_cde1_with_the_mean_term(p):
    X, _, Z = rows(p, n=30)
    one = CDE(density="kernel", n_clusters=1).fit(X, X_target=Z)
    assert distance(span(one), span(CDE(mean_term=True).fit(X, X_target=Z))) < 1e-8
    assert distance(span(one), span(CDE().fit(X, X_target=Z))) > 1e-4


@pytest.mark.parametrize("p", [5, 300])
def test_without_a_target_cde1_is_pca(p):
    X = rows(p)[0]
    expected = PCA(3, svd_solver="full").fit_transform(X)
    np.testing.assert_allclose(CDE(3).fit_transform(X), expected, atol=1e-8)


def test_the_mixture_criterion_is_its_definition():
    X, _, Z = rows()
    eta, expected = random_frames(np.random.default_rng(0), 5, 2), 0
    for own, other, spread in ((X, Z, 3.0), (Z, X, 2.0)):
        clusters = KMeans(3, n_init=3, random_state=0).fit(other)
        residuals = (own[:, None] - clusters.cluster_centers_) @ (np.eye(5) - eta @ eta.T)
        shares = np.bincount(clusters.labels_) / len(other)
        expected -= 2 * logsumexp(-(residuals**2).sum(2) / (2 * spread**2), 1, shares).mean()
    assert Mixture(X, Z, np.array([2.0, 3.0]), 3, 0)(eta)[0] == pytest.approx(expected)


def test_the_frame_kernel_criterion_is_its_definition_and_each_pass_lowers_it():
    X, _, Z = frames(12)
    Z, eta = Z[:9], random_frames(np.random.default_rng(0), 7, 3)
    S = np.array([[np.sum((x.T @ eta @ eta.T @ z) ** 2) - 2 for z in Z] for x in X])
    h_x, h_z = 48 ** (-1 / 7), 36 ** (-1 / 7)
    criterion = FrameKernel(X, Z, "rate")
    values = [-logsumexp(S / h_z, axis=1).mean() - logsumexp(S / h_x, axis=0).mean()]
    assert criterion(eta)[0] == pytest.approx(values[0])
    for _ in range(4):
        eta = top_eigenvectors(criterion(eta)[1], 3)
        values.append(criterion(eta)[0])
    assert (np.diff(values) < 0).all()


def test_cde2_matches_a_search_over_the_angle_in_the_plane():
    X, y, Z = rows(2)
    A = CDE(1).fit(X, X_target=Z)._problem.criterion.matrix

    def objective(angle):
        eta = np.array([np.cos(angle), np.sin(angle)])
        return -(np.corrcoef(X @ eta, y)[0, 1] ** 2) - 0.5 * eta @ A @ eta / np.linalg.norm(A, 2)

    near = min(np.linspace(0, np.pi, 200), key=objective)
    best = minimize_scalar(objective, bounds=(near - 0.02, near + 0.02)).x
    found = span(CDE(1, mu=0.5).fit(X, y, X_target=Z))
    assert distance(found, [[np.cos(best)], [np.sin(best)]]) < 1e-4


def test_mu_runs_from_least_squares_to_the_unsupervised_subspace():
    X, y, Z = rows()
    small = AdaptedRegressor(CDE(1, mu=1e-8, tol=1e-9), LinearRegression()).fit(X, y, X_target=Z)
    np.testing.assert_allclose(small.predict(Z), LinearRegression().fit(X, y).predict(Z), atol=1e-3)
    large = CDE(mu=1e6).fit(X, y, X_target=Z)
    assert distance(span(large), span(CDE().fit(X, X_target=Z))) < 1e-4


def test_the_logit_loss_is_that_of_logistic_regression():
    X, y, _ = rows()
    codes, eta = np.digitize(y, np.quantile(y, [0.3, 0.7])), np.eye(5, 2)
    model = LogisticRegression(tol=1e-12).fit(X @ eta, codes)
    # scikit-learn's default penalty is ½‖B‖² on the summed loss.
    loss = LogisticLoss(X[..., None], np.eye(3)[codes], 0.5 / len(X))
    expected = log_loss(codes, model.predict_proba(X @ eta), normalize=False)
    assert loss.error(eta, X[..., None], np.eye(3)[codes]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_cross_validation_finds_a_response_off_the_principal_directions(loss):
    X, Z = np.random.default_rng(0).normal(size=(2, 150, 4)) * [1.5, 1.3, 1, 1]
    fit = AdaptedClassifier(CDE(1, loss=loss, mu=[0.1, 100], cv=3)).fit(X, X[:, 3] > 0, X_target=Z)
    assert fit.reducer_.mu_ == 0.1
    assert fit.score(Z, Z[:, 3] > 0) > 0.9


def test_cross_validation_shrinks_when_the_small_directions_are_noise():
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(2, 50, 35)) * np.r_[6, np.ones(34)]
    fit = CDE(1, mu="cv").fit(X, X[:, 0] + 6 * rng.normal(size=50), X_target=Z)
    assert fit.mu_ >= 1
    assert fit.cv_errors_[0.01] > 1.2 * fit.cv_errors_[fit.mu_]


def test_cross_validation_errors_are_held_out_errors():
    X, y, Z = rows()
    fit = CDE(5, mu=[1, 2], cv=KFold(4)).fit(X, y, X_target=Z)
    expected = np.mean((y - cross_val_predict(LinearRegression(), X, y, cv=KFold(4))) ** 2)
    assert fit.cv_errors_[1] == pytest.approx(expected, rel=1e-5)


def test_only_missing_responses_are_unlabelled():
    X, y, Z = rows()
    y[0], y[40:] = -1.0, np.nan
    fit = CDE(1, mu=1e-8, tol=1e-9).fit(X, y, X_target=Z)
    slope = LinearRegression().fit(X[:40], y[:40]).coef_
    assert distance(span(fit), polar(slope[:, None])) < 1e-4


@pytest.mark.parametrize("density", ["parametric", "kernel"])
def test_units_and_origin_do_not_matter(density):
    X, y, Z = rows()
    fit = CDE(density=density, random_state=0)
    expected = span(fit.fit(X, y, X_target=Z))
    found = span(fit.fit(1e-4 * X + 50, 1e6 * y, X_target=1e-4 * Z + 50))
    assert distance(found, expected) < 1e-3


@pytest.mark.parametrize("density", ["parametric", "kernel"])
def test_frames_count_only_through_their_spans(density):
    X, y, Z = frames()
    turns = random_frames(np.random.default_rng(1), 2, 2, (2, len(X)))
    model = AdaptedRegressor(CDE(4, density=density, mu=1.0))
    expected = model.fit(X, y, X_target=Z).predict(Z)
    found = model.fit(X @ turns[0], y, X_target=Z @ turns[1]).predict(Z @ turns[0])
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert np.corrcoef(found, Z[:, 5, 0])[0, 1] > 0.9


def test_cdep1_keeps_the_directions_that_hold_the_frames():
    X, _, Z = frames(400)
    assert distance(span(CDE(3).fit(X, X_target=Z)), np.eye(7, 3)) < 0.3


def blocks():
    rng = np.random.default_rng(0)
    loadings = np.kron(np.diag([3.0, 2.0]), np.ones(3))
    X, Z = rng.normal(size=(2, 200, 10))
    for domain in (X, Z):
        domain[:, :6] += rng.normal(size=(200, 2)) @ loadings
    return X, Z


@pytest.mark.parametrize("supervised", [False, True])
def test_sparse_directions_find_the_blocks(supervised):
    X, Z = blocks()
    fit = CDE(sparsity=0.05).fit(X, X[:, :3].sum(axis=1) if supervised else None, X_target=Z)
    assert [np.flatnonzero(row).tolist() for row in fit.components_] == [[0, 1, 2], [3, 4, 5]]
    np.testing.assert_allclose(np.linalg.norm(fit.components_, axis=1), 1)


def test_a_vanishing_lasso_recovers_the_span_and_a_large_one_is_reported():
    X, Z = blocks()
    dense = span(CDE().fit(X, X_target=Z))
    assert distance(span(CDE(sparsity=1e-7).fit(X, X_target=Z)), dense) < 1e-3
    with pytest.warns(BayesgrassWarning, match=r"direction\(s\) \[2\] to zero"):
        CDE(sparsity=0.8).fit(X, X_target=Z)
    with pytest.raises(ValueError, match="every loading"):
        CDE(sparsity=5).fit(X, X_target=Z)


def test_a_search_that_stops_short_says_so():
    X, y, Z = rows()
    with pytest.warns(BayesgrassWarning, match="max_iter"):
        CDE(max_iter=1).fit(X, y, X_target=Z)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": 0}, "mu"),
        ({"mu": "auto"}, "mu"),
        ({"mu": []}, "mu"),
        ({"mu": "cv", "cv": 1}, "cv"),
        ({"density": "normal"}, "density"),
        ({"loss": "logistic"}, "continuous"),
        ({"sparsity": -1}, "sparsity"),
        ({"n_components": 6}, "from 1 to 5"),
    ],
)
def test_bad_settings_are_named(options, message):
    X, y, Z = rows()
    with pytest.raises(ValueError, match=message):
        CDE(**options).fit(X, y, X_target=Z)


def test_bad_data_are_named():
    X, y, Z = frames()
    with pytest.raises(ValueError, match="at least the frames' 2 columns"):
        CDE(1).fit(X)
    with pytest.raises(ValueError, match=r"In X_target: .* not an orthonormal frame"):
        CDE().fit(X, X_target=2 * Z)
    with pytest.raises(ValueError, match="both be frames"):
        CDE().fit(X, X_target=Z[..., 0])
    with pytest.raises(ValueError, match="y is constant"):
        CDE().fit(X, 0 * y)
    with pytest.raises(ValueError, match="lengths differ"):
        CDE().fit(X, y[1:])


def test_collinear_columns_and_a_small_mu_converge():
    raw, y = load_diabetes(return_X_y=True, scaled=False)
    terms = scale(PolynomialFeatures(include_bias=False).fit_transform(raw[:, 2:]))
    X, y, Z = terms[:120], y[:120], terms[120:]
    fit = AdaptedRegressor(CDE(5, mu=0.01, max_iter=300), LinearRegression()).fit(X, y, X_target=Z)
    assert fit.score(X, y) == pytest.approx(LinearRegression().fit(X, y).score(X, y), abs=1e-3)
