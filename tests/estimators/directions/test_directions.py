"""SIR and LAD against published values and independent answers, and what all three share."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bayesgrass import LAD, RLD, SIR, BayesgrassWarning, Domain
from bayesgrass.data.covariances import shrunken_covariances
from bayesgrass.data.designs import design_a
from bayesgrass.estimators.directions.base import View
from bayesgrass.geometry import distance

ALL = pytest.mark.parametrize("method", [SIR, LAD, RLD])
X, Y, TRUTH = design_a(np.random.default_rng(0))


def gap(components, matrix):
    return distance(components.T, scipy.linalg.orth(matrix))


def test_sir_on_the_athletes_matches_the_r_package_dr(real_data):
    data = real_data("sdr_classics")
    fit = SIR(2, shrinkage=0).fit(np.log(data["ais_X"]), data["ais_slice"])
    assert_allclose(fit.eigenvalues_[:4], [0.9380, 0.2046, 0.0929, 0.06665], atol=5e-5)
    first = [0.158016, -0.970701, -0.139764, -0.087587, 0.006682, -0.010892, 0.073437, -0.003117]
    assert_allclose(-fit.components_[0], first, atol=1e-6)


def test_lad_on_the_flea_beetles_reaches_the_known_maximum(real_data):
    data = real_data("sdr_classics")
    one, two = (LAD(d, shrinkage=0).fit(data["flea_X"], data["flea_y"]) for d in (1, 2))
    assert_allclose([74 * one.objective_, 74 * two.objective_], [110.875, 173.834], atol=5e-4)
    direction = [-0.228458, 0.125812, 0.346207, 0.100596, -0.889165, 0.106703]
    assert_allclose(-one.components_[0], direction, atol=2e-6)


def test_sir_spans_the_discriminant_directions_wherever_the_origin_is():
    expected = LinearDiscriminantAnalysis().fit(X, Y).scalings_
    assert gap(SIR(2, shrinkage=0).fit(X + 1e6, Y).components_, expected) < 1e-7


def test_unwhitened_sir_is_pca_of_the_class_means():
    expected = PCA(1).fit([X[c == Y].mean(axis=0) for c in range(3)]).components_.T
    assert gap(SIR(1, whiten=False).fit(X, Y).components_, expected) < 1e-10


def test_sir_fills_up_with_principal_directions():
    components = SIR(3, shrinkage=0).fit(X, Y).components_
    rest = X - X @ components[:2].T @ components[:2]
    assert gap(components[2:], PCA(1).fit(rest).components_.T) < 1e-8


def test_lad_beats_a_fine_grid_of_directions():
    angles = np.linspace(0, np.pi, 20_000)
    scores = X[:, :2] @ [np.cos(angles), np.sin(angles)]
    within = np.mean([np.log(scores[c == Y].var(axis=0)) for c in range(3)], axis=0)
    best = np.max(np.log(scores.var(axis=0)) - within) / 2
    assert 0 <= LAD(1, shrinkage=0).fit(X[:, :2], Y).objective_ - best < 1e-7


def test_lad_finds_a_symmetric_link_that_sir_misses():
    rows = np.random.default_rng(1).normal(size=(600, 6))
    lad, sir = (method(1).fit(rows, rows[:, 0] ** 2).components_ for method in (LAD, SIR))
    assert gap(lad, np.eye(6, 1)) < 0.1 and gap(sir, np.eye(6, 1)) > 0.5


@pytest.mark.parametrize("method", [SIR, LAD])
def test_the_classical_methods_ignore_units(method):
    units = 10.0 ** np.arange(-4, 4)
    plain, rescaled = (method(2, shrinkage=0).fit(rows, Y) for rows in (X, X * units))
    assert gap(plain.components_, (rescaled.components_ * units).T) < 1e-5


def test_shrinkage_follows_its_formula():
    y = np.append(Y[:-1], 3)
    n, p, sizes = 180, 8, np.bincount(y)
    classes = np.array([np.cov(X[y == c].T, bias=True) for c in range(3)] + [np.zeros((p, p))])
    within, total = np.average(classes, axis=0, weights=sizes), np.cov(X.T, bias=True)
    rho = p / (p + n - 4)
    goal = (1 - rho) * within + rho * np.trace(total) / p * np.eye(p)
    expected = [((m - 1) * S + p * goal) / (m - 1 + p) for m, S in zip(sizes, classes, strict=True)]
    found = shrunken_covariances(Domain(X, y))
    assert_allclose(found.classes, expected)
    assert_allclose(found.total, np.average(expected, axis=0, weights=sizes) + total - within)


def wide_rows(seed, n, p):
    rows, y = np.random.default_rng(seed).normal(size=(n, p)), np.arange(n) % 4
    rows[:, :4] += 3 * np.eye(4)[y]
    rows[:, -1], rows[:, -2] = 7.0, rows[:, 0]
    return rows, y


@pytest.mark.parametrize("estimator", [SIR(), LAD(), RLD(tol=1e-8), RLD(shared=True, tol=1e-8)])
def test_wide_singular_rows_give_the_answer_of_the_full_space(estimator, monkeypatch):
    (rows, y), (Z, xi) = wide_rows(0, 20, 60), wide_rows(1, 20, 60)
    quick = clone(estimator).fit(rows, y, X_target=Z, y_target=xi)
    monkeypatch.setattr(
        "bayesgrass.estimators.directions.base.common_views",
        lambda domains, d: [View(domain, domain.mean, None) for domain in domains],
    )
    full = clone(estimator).fit(rows, y, X_target=Z, y_target=xi)
    assert_allclose(quick.components_ @ quick.components_.T, np.eye(2), atol=1e-12)
    assert gap(quick.components_, full.components_.T) < 1e-4
    assert gap(quick.target_components_, full.target_components_.T) < 1e-4


@ALL
def test_thousands_of_columns_need_no_square_matrix(method):
    rows, y = wide_rows(0, 40, 30_000)
    scores = method(3).fit_transform(rows, y)
    assert LinearDiscriminantAnalysis().fit(scores, y).score(scores, y) == 1


@ALL
@pytest.mark.parametrize("width", [13, 400])
def test_mixed_units_are_flagged(method, width):
    rows, y = load_wine(return_X_y=True)
    noise = np.random.default_rng(0).normal(size=(len(y), width - 13))
    with pytest.warns(BayesgrassWarning, match="Standardise"):
        method().fit(np.column_stack([rows, noise]), y)


@ALL
@pytest.mark.parametrize(
    "y", [np.append(Y[:-1], 9), Y + 0.5, np.where(Y, "cat", "dog"), np.where(Y, np.nan, X[:, 0])]
)
def test_awkward_responses_work(method, y):
    options = {"slices": 10} if y.dtype.kind == "f" else {}
    assert np.isfinite(method(**options).fit_transform(X, y)).all()


@ALL
def test_bad_input_is_named(method):
    for message, estimator, rows, y, target in [
        ("constant", method(), X, np.full(180, 0.5), {}),
        ("one class", method(), X, ["a"] * 180, {}),
        ("from 1 to 8", method(9), X, Y, {}),
        ("from 1 to 8", method(0), X, Y, {}),
        ("from 1 to 3", method(4), X, Y, {"X_target": X[:, :3], "y_target": Y}),
        ("shrinkage must be", method(shrinkage=-1), X, Y, {}),
        ("Every feature is constant", method(), np.ones_like(X), Y, {}),
        ("X_target contains NaN", method(), X, Y, {"X_target": X * np.nan, "y_target": Y}),
        ("180 rows but y_target has 9", method(), X, Y, {"X_target": X, "y_target": Y[:9]}),
        ("share no class", method(), X, Y, {"X_target": X, "y_target": Y + 5}),
        ("needs labelled target rows", method(), X, Y, {"X_target": X}),
        ("without X_target", method(), X, Y, {"y_target": Y}),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.fit(rows, y, **target)


def test_an_unbounded_likelihood_is_refused_and_a_short_search_is_flagged():
    with pytest.raises(ValueError, match="Raise shrinkage"):
        LAD(shrinkage=0).fit(X[::10], Y[::10])
    with pytest.warns(BayesgrassWarning, match="short of a maximum"):
        LAD(max_iter=1).fit(X, Y)


@ALL
def test_tables_are_read_by_name(method):
    table = pd.DataFrame(X, columns=list("abcdefgh"))
    target, turned = table[::3], table[::3].iloc[:, ::-1]
    fit = method().set_output(transform="pandas").fit(table, Y, X_target=turned, y_target=Y[::3])
    fit = pickle.loads(pickle.dumps(fit))
    expected = method().fit(X, Y, X_target=X[::3], y_target=Y[::3])
    assert_array_equal(fit.target_components_, expected.target_components_)
    scores = fit.transform(turned)
    assert_allclose(scores, expected.transform(X[::3]))
    assert scores.index.equals(target.index) and scores.columns[0] == f"{method.__name__.lower()}0"
    with pytest.raises(ValueError, match=r"Missing: \['a'\]"):
        fit.transform(target.rename(columns={"a": "z"}))


@ALL
def test_scikit_learn_conventions(method):
    check_estimator(method(1), on_skip=None)
    steps = make_pipeline(StandardScaler(), method(), LogisticRegression())
    search = GridSearchCV(steps, {f"{method.__name__.lower()}__n_components": [1, 2]}, cv=3)
    assert search.fit(*load_wine(return_X_y=True)).best_score_ > 0.95


@pytest.mark.parametrize("unit", [100, 0.01])
def test_shrinking_away_a_column_that_carries_the_response_is_flagged(unit):
    X = np.random.default_rng(0).normal(size=(400, 10))
    with pytest.warns(BayesgrassWarning, match="carries the response"):
        SIR(1).fit(X * np.r_[unit, np.ones(9)], X[:, 0] + X[:, 1])
    # An idle column in small units loses nothing.
    SIR(1).fit(X * np.r_[np.ones(9), 0.01], X[:, 0] + X[:, 1])
