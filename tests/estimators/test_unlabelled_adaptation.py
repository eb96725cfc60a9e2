"""What CDE and the three paths all promise, as scikit-learn estimators of two domains."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import bayesgrass as bg

UNSUPERVISED = [
    bg.CDE(),
    bg.CDE(density="kernel", n_clusters=3, random_state=0),
    bg.IntermediateSubspaces(),
    bg.GeodesicFlowKernel(),
    bg.InvariantSubspacePath(),
    bg.InvariantSubspacePath(n_landmarks=25, random_state=0),
]
ALL = [*UNSUPERVISED, bg.InvariantSubspacePath(match="classes")]
each = pytest.mark.parametrize("reducer", ALL, ids=repr)


def domains(p=6):
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(2, 120, p)) * np.r_[3, 2, np.full(p - 2, 0.5)]
    return X, X[:, 0] + 0.1 * rng.normal(size=120), Z + np.r_[0, np.ones(p - 1)]


@pytest.mark.parametrize("reducer", [*ALL, bg.CDE(loss="squared", mu=[1, 10])], ids=repr)
def test_scikit_learns_checks_pass_with_no_exception(reducer):
    check_estimator(reducer, on_skip=None)


@each
def test_it_works_inside_the_adapted_estimators(reducer):
    X, y, Z = domains()
    labels, truth = np.where(y > 0, "cat", "dog"), np.where(Z[:, 0] > 0, "cat", "dog")
    assert bg.AdaptedClassifier(reducer).fit(X, labels, X_target=Z).score(Z, truth) > 0.85
    assert bg.AdaptedRegressor(reducer, RidgeCV()).fit(X, y, X_target=Z).score(Z, Z[:, 0]) > 0.75


@pytest.mark.parametrize("reducer", UNSUPERVISED, ids=repr)
def test_target_labels_change_nothing(reducer):
    X, y, Z = domains()
    fits = [clone(reducer).fit(X, y, X_target=Z, y_target=xi) for xi in (None, y[::-1])]
    np.testing.assert_array_equal(*(fit.transform(Z) for fit in fits))


@each
def test_tables_are_matched_by_name_and_survive_pickling(reducer):
    X, y, Z = domains()
    expected = clone(reducer).fit(X, y > 0, X_target=Z).transform(Z)
    X, Z = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (X, Z))
    fit = clone(reducer).set_output(transform="pandas").fit(X, y > 0, X_target=Z[list("fedcba")])
    found = pickle.loads(pickle.dumps(fit)).transform(Z[list("badcfe")])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert list(found.columns) == list(fit.get_feature_names_out())


@each
def test_wide_degenerate_data_give_finite_output(reducer):
    X, y, Z = (part[:20] for part in domains(60))
    for rows in (X, Z):
        rows[:, 5], rows[:, 6] = 1.0, rows[:, 7]
        rows.flags.writeable = False
    found = clone(reducer).fit(X, y > 0, X_target=Z).transform(Z)
    assert np.isfinite(found).all()
    assert found.std(axis=0).max() > 0


@each
def test_unequal_widths_are_refused_with_a_way_out(reducer):
    X, y, Z = domains()
    with pytest.raises(ValueError, match=r"X has 6 and X_target has 5\. RLD"):
        clone(reducer).fit(X, y, X_target=Z[:, :5])


@each
def test_a_second_fit_forgets_the_target(reducer):
    X, y, Z = domains()
    fit = clone(reducer).fit(X, y > 0, X_target=Z).fit(X, y > 0)
    np.testing.assert_allclose(fit.transform(X), clone(reducer).fit_transform(X, y > 0))
    assert not [name for name in vars(fit) if name.startswith("target_")]


@pytest.mark.parametrize("reducer", ALL[::2], ids=repr)
def test_grid_search_finds_the_dimension_that_holds_the_response(reducer):
    X = domains()[0]
    name = f"{type(reducer).__name__.lower()}__n_components"
    search = GridSearchCV(make_pipeline(reducer, RidgeCV()), {name: [1, 4]}, cv=3)
    assert search.fit(X, X[:, 1]).best_params_[name] == 4


@pytest.mark.slow
def test_importing_needs_no_bayesian_machinery():
    code = (
        "import sys, bayesgrass as bg; bg.CDE, bg.InvariantSubspacePath;"
        "assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
