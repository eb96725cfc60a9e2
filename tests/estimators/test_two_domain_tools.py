"""Preprocessing and tuning for two domains."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayesgrass as bg
from bayesgrass import RLD, AdaptedClassifier, AdaptedRegressor, Preprocessed, TargetSearchCV

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), columns=list("abcd"))
Z = pd.DataFrame(RNG.normal(50, 10, size=(40, 4)), columns=list("abcd"), index=range(200, 240))
Y = np.where(X["a"] > 0, "dog", "cat")
XI = pd.Series(np.where(Z["c"] > 50, "dog", "cat"), index=Z.index).where(Z.index < 220)


class Spy(RegressorMixin, BaseEstimator):
    """Keeps what it was given, and predicts a constant."""

    def __init__(self, guess=0.0):
        self.guess = guess

    def fit(self, X, y, *, X_target=None, y_target=None):
        self.seen_ = X, y, X_target, y_target
        return self

    def predict(self, X, domain=None):
        return np.full(len(X), self.guess)

    def predict_interval(self, X, prob=0.9, domain=None):
        return X, prob, domain


def scaled(table, like):
    return (table - like.mean()) / like.std(ddof=0)


@pytest.mark.parametrize(
    ("fit_on", "references"),
    [("each", (X, Z)), ("source", (X, X)), ("pooled", (pd.concat([X, Z]),) * 2)],
)
def test_each_domain_is_preprocessed_as_asked(fit_on, references):
    fit = Preprocessed(StandardScaler(), Spy(), fit_on=fit_on)
    fit.fit(X, Y, X_target=Z[list("dcba")], y_target=XI)
    source, _, target, _ = fit.estimator_.seen_
    pd.testing.assert_frame_equal(source, scaled(X, references[0]))
    pd.testing.assert_frame_equal(target, scaled(Z, references[1]))

    rows, prob, domain = fit.predict_interval(Z[list("badc")], 0.5)
    pd.testing.assert_frame_equal(rows, target)
    assert (prob, domain) == (0.5, None)
    rows, prob, domain = fit.predict_interval(X, prob=0.8, domain="source")
    pd.testing.assert_frame_equal(rows, source)
    assert (prob, domain) == (0.8, "source")
    with pytest.raises(ValueError, match="order is in doubt"):
        fit.predict(Z.to_numpy())


def test_it_equals_preprocessing_by_hand_and_pickles():
    model = AdaptedClassifier(RLD(1))
    fit = Preprocessed(StandardScaler(), model).fit(X, Y, X_target=Z, y_target=XI)
    fit = pickle.loads(pickle.dumps(fit))
    assert not hasattr(model, "reducer_") and not hasattr(fit, "transform")
    model.fit(scaled(X, X), Y, X_target=scaled(Z, Z), y_target=XI)
    assert_allclose(fit.predict_proba(Z), model.predict_proba(scaled(Z, Z)))
    assert_array_equal(fit.predict(X, domain="source"), model.predict(scaled(X, X), "source"))
    assert fit.score(Z[:20], XI[:20]) == model.score(scaled(Z, Z)[:20], XI[:20])
    assert not hasattr(fit.fit(X, Y), "target_preprocessor_")


def test_a_target_with_text_and_gaps_gets_its_own_steps():
    messy = Z.assign(site=["north", "south"] * 20, a=Z["a"].where(Z["a"] > 40))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((OneHotEncoder(drop="first"), ["site"]), remainder=numbers)
    reducer = Preprocessed("passthrough", RLD(1), target_preprocessor=steps)
    reducer = clone(reducer.set_output(transform="pandas"))
    assert reducer.fit_transform(X, Y, X_target=messy, y_target=XI).shape == (120, 1)
    scores = reducer.transform(messy)
    assert scores.index.equals(Z.index) and list(scores) == ["rld0"]
    assert np.corrcoef(scores["rld0"], Z["c"])[0, 1] > 0.8
    fit = AdaptedClassifier(reducer).fit(X, Y, X_target=messy, y_target=XI)
    assert fit.score(messy, np.where(Z["c"] > 50, "dog", "cat")) > 0.75


def test_a_supervised_step_sees_the_labelled_rows():
    steps = make_pipeline(StandardScaler(), SelectKBest(k=1))
    source, _, target, _ = (
        Preprocessed(steps, Spy()).fit(X, Y, X_target=Z, y_target=XI).estimator_.seen_
    )
    assert (list(source), list(target), len(target)) == (["a"], ["c"], 40)
    with pytest.raises(ValueError, match="fit_on='source'"):
        Preprocessed(steps, Spy()).fit(X, Y, X_target=Z)


def test_bad_preprocessing_is_named():
    for message, options in [
        ("fit_on must be", {"fit_on": "target"}),
        ("fit_on='each'", {"fit_on": "source", "target_preprocessor": StandardScaler()}),
        (r"X has \(4,\) and X_target has \(2,\)", {"fit_on": "pooled"}),
    ]:
        with pytest.raises(ValueError, match=message):
            Preprocessed(StandardScaler(), Spy(), **options).fit(X, Y, X_target=Z[["a", "b"]])
    with pytest.raises(TypeError, match="Ridge is for one domain"):
        Preprocessed(StandardScaler(), Ridge()).fit(X, X["a"], X_target=Z)


def test_the_search_holds_out_each_labelled_target_row_once():
    xi, folds = Z["a"].where(Z.index % 2 == 0), []

    def scoring(fit, rows, y):
        folds.append((fit.seen_, rows))
        assert_array_equal(y, rows["a"])
        return 0.0

    search = TargetSearchCV(Spy(), {}, scoring=scoring).fit(X, X["a"], X_target=Z, y_target=xi)
    assert sorted(np.concatenate([rows.index for _, rows in folds])) == list(Z.index[::2])
    for (source, _, target, given), rows in folds:
        assert source is X and len(rows) == 4
        assert target.index.equals(Z.index.difference(rows.index))
        assert given.equals(xi[target.index])
    assert search.best_estimator_.seen_[2] is Z


def test_the_search_prefers_what_suits_the_target():
    search = TargetSearchCV(Spy(), {"guess": [0.0, 50.0, 90.0]})
    search.fit(X, X["a"], X_target=Z, y_target=Z["a"])
    assert search.best_params_ == {"guess": 50.0}
    assert_allclose(search.best_score_, -np.mean((Z["a"] - 50) ** 2))
    assert search.score(Z, Z["a"]) == search.best_estimator_.score(Z, Z["a"])
    assert pd.DataFrame(search.cv_results_)["rank_test_score"].tolist() == [3, 1, 2]
    assert search.predict_interval(X, prob=0.5, domain="source")[1:] == (0.5, "source")
    assert search.fit(X, X["a"]).best_params_ == {"guess": 0.0}


def test_three_labels_a_class_give_three_folds_with_every_class():
    few = XI.where(XI.groupby(XI).cumcount() < 3)
    model = Preprocessed(StandardScaler(), AdaptedClassifier(RLD(1)))
    grid = {"estimator__reducer__penalty": [0.1, 10.0]}
    search = TargetSearchCV(model, grid, scoring="neg_log_loss").fit(X, Y, X_target=Z, y_target=few)
    assert search.n_splits_ == 3 and search.classes_.tolist() == ["cat", "dog"]
    model.set_params(**search.best_params_).fit(X, Y, X_target=Z, y_target=few)
    assert_array_equal(search.predict_proba(Z), model.predict_proba(Z))


@pytest.mark.parametrize(
    "name",
    ["SIR", "LAD", "CDE", "IntermediateSubspaces", "GeodesicFlowKernel", "InvariantSubspacePath"],
)
def test_both_tools_take_every_reducer(name):
    reducer = getattr(bg, name)(n_components=1)
    model = AdaptedClassifier(Preprocessed(StandardScaler(), reducer))
    search = TargetSearchCV(model, {"reducer__estimator__n_components": [1]}, cv=2)
    search.fit(X, Y, X_target=Z, y_target=XI)
    by_hand = AdaptedClassifier(reducer).fit(scaled(X, X), Y, X_target=scaled(Z, Z), y_target=XI)
    assert_allclose(search.predict_proba(Z), by_hand.predict_proba(scaled(Z, Z)), atol=1e-4)
    expected = by_hand.predict_proba(scaled(X, X), domain="source")
    assert_allclose(search.predict_proba(X, domain="source"), expected, atol=1e-4)


def test_on_one_domain_the_search_is_a_grid_search():
    options = {"param_grid": {"alpha": [0.1, 100]}, "cv": KFold(3), "scoring": "r2"}
    ours, theirs = (
        search(Ridge(), **options).fit(X, X["a"] ** 3).cv_results_
        for search in (TargetSearchCV, GridSearchCV)
    )
    for name in ("split1_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        assert_allclose(ours[name], theirs[name])


def test_bad_searches_are_named():
    for message, options, xi in [
        ("pass y_target", {}, None),
        ("got 0 sample", {}, np.full(40, np.nan)),
        ("40 rows but y_target has 5", {}, np.ones(5)),
        ("at least 2", {"cv": 1}, Z["a"]),
        ("one scorer", {"scoring": ["r2"]}, Z["a"]),
        ("is NaN", {"scoring": lambda *_: np.nan}, Z["a"]),
    ]:
        with pytest.raises(ValueError, match=message):
            TargetSearchCV(Spy(), {}, **options).fit(X, X["a"], X_target=Z, y_target=xi)


@pytest.mark.parametrize(
    "estimator",
    [
        Preprocessed(StandardScaler(), RLD(1)),
        Preprocessed(StandardScaler(), AdaptedRegressor(RLD(1))),
        TargetSearchCV(AdaptedRegressor(RLD(1)), {"reducer__shrinkage": [1.0]}, cv=2),
        TargetSearchCV(AdaptedClassifier(RLD(2)), {"reducer__shrinkage": [1.0]}, cv=2),
    ],
)
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.slow
def test_both_tools_take_the_bayesian_regressor():
    bayesian = bg.MCADRegressor(n_components=1, draws=100, chains=2, random_state=0)
    rng = np.random.default_rng(1)
    y, xi = X["a"] + 0.3 * rng.normal(size=120), Z["c"] / 10 - 5 + 0.3 * rng.normal(size=40)
    search = TargetSearchCV(Preprocessed(StandardScaler(), bayesian), {}, cv=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.BayesgrassWarning)  # so few draws are flagged
        search.fit(X, y, X_target=Z, y_target=xi)
        bayesian.fit(scaled(X, X), y, X_target=scaled(Z, Z), y_target=xi)
    assert search.best_estimator_.estimator_.feature_names_in_.tolist() == list("abcd")
    # Rounding can send the two samplers apart, so they agree to Monte Carlo error.
    for rows, domain in [(Z, None), (X, "source")]:
        expected = bayesian.predict_interval(scaled(rows, rows), prob=0.5, domain=domain)
        assert_allclose(search.predict_interval(rows, prob=0.5, domain=domain), expected, atol=0.1)
        assert search.transform(rows, domain=domain).shape == (len(rows), 1)


def test_both_tools_take_the_bayesian_classifier():
    bayesian = bg.MCADClassifier(n_components=1, draws=100, chains=2, random_state=0)
    model = Preprocessed(StandardScaler(), bayesian)
    search = TargetSearchCV(model, {}, scoring="neg_log_loss", cv=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.BayesgrassWarning)  # so few draws are flagged
        search.fit(X, Y, X_target=Z, y_target=XI)
    assert np.mean((search.predict_proba(Z)[:, 1] > 0.5) == (Z["c"] > 50)) > 0.75
    assert np.mean(search.predict(X, domain="source") == Y) > 0.9


@pytest.mark.parametrize("reducer", [bg.CDE(2), bg.GeodesicFlowKernel(2), RLD(1, shared=True)])
def test_a_basis_learnt_in_each_domain_is_flagged_where_columns_must_correspond(reducer):
    model = AdaptedClassifier(reducer)
    with pytest.warns(bg.BayesgrassWarning, match="fit_on='pooled'"):
        Preprocessed(PCA(3), model).fit(X, Y, X_target=Z)
    Preprocessed(PCA(3), model, fit_on="pooled").fit(X, Y, X_target=(Z - 50) / 10)
    Preprocessed(StandardScaler(), model).fit(X, Y, X_target=Z)
    Preprocessed(PCA(3), RLD(1)).fit(X, Y, X_target=Z, y_target=XI)


def test_a_search_holds_out_whole_groups():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    X, y = rng.normal(size=(30, 4))[groups], rng.normal(size=30)[groups]
    search = bg.TargetSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 40]})
    assert search.fit(X, y).best_params_ == {"n_neighbors": 1}
    assert search.fit(X, y, groups=groups).best_params_ == {"n_neighbors": 40}
