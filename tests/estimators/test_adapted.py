import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from bayesgrass import (
    CDE,
    RLD,
    AdaptedClassifier,
    AdaptedRegressor,
    BayesgrassWarning,
    InvariantSubspacePath,
    Preprocessed,
)

RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(200, 4)), RNG.normal(size=(100, 3))


def test_the_model_sees_the_labelled_scores_of_both_domains():
    y, xi = X[:, 0] ** 3, np.where(np.arange(100) < 30, Z[:, 2] ** 3, np.nan)
    fit = AdaptedRegressor(RLD(1), LinearRegression()).fit(X, y, X_target=Z, y_target=xi)
    source, target = fit.reducer_.transform(X, domain="source"), fit.reducer_.transform(Z)
    model = LinearRegression().fit(np.vstack([source, target[:30]]), np.append(y, xi[:30]))
    assert_allclose(fit.predict(Z), model.predict(target))
    assert_allclose(fit.predict(X, domain="source"), model.predict(source))


@pytest.mark.parametrize("labels", [("cat", "dog"), (-1, 1), (False, True)])
@pytest.mark.parametrize("container", [list, pd.Categorical])
def test_the_same_labels_come_back(labels, container):
    y, xi = ([labels[int(value > 0)] for value in column] for column in (X[:, 0], Z[:, 2]))
    given = container(xi[:20] + [None] * 80)
    fit = AdaptedClassifier(RLD(1)).fit(X, container(y), X_target=Z, y_target=given)
    assert repr(fit.classes_.tolist()) == repr(list(labels))
    assert np.mean(fit.predict(Z) == xi) > 0.85


def test_whole_numbers_are_a_measurement_to_a_regressor():
    assert RLD(1).fit(X, X[:, 0].round()).kind_ == "classes"
    assert AdaptedRegressor(RLD(1)).fit(X, X[:, 0].round()).reducer_.kind_ == "continuous"


def test_a_class_seen_only_in_the_target_is_predicted():
    xi = np.digitize(Z[:, 2], [0, 1])
    fit = AdaptedClassifier(RLD(1)).fit(X, (X[:, 0] > 0) * 1, X_target=Z, y_target=xi)
    assert fit.classes_.tolist() == [0, 1, 2]
    far = [[0, 0, -1.5], [0, 0, 2.5]]
    assert fit.predict(far).tolist() == fit.predict_proba(far).argmax(axis=1).tolist() == [0, 2]


def test_leaning_on_a_direction_that_nothing_ties_is_flagged():
    quadratic = make_pipeline(PolynomialFeatures(2), LinearRegression())
    data = {"X_target": Z, "y_target": Z[:, 2] + Z[:, 2] * Z[:, 1]}
    with pytest.warns(BayesgrassWarning, match="tie only 1 of the 2 directions"):
        reducer = Preprocessed("passthrough", RLD(2, slices=2))
        AdaptedRegressor(reducer, quadratic).fit(X, X[:, 0] + X[:, 0] * X[:, 1], **data)
    # Here the second direction is idle, and there is no warning.
    fit = AdaptedClassifier(RLD(2)).fit(X, X[:, 0] > 0, X_target=Z, y_target=Z[:, 2] > 0)
    assert fit.score(Z, Z[:, 2] > 0) > 0.9


def test_local_probabilities_cover_every_class():
    y, xi = (np.digitize(column, [-0.8, 0, 0.8]) for column in (X[:, 0], Z[:, 2]))
    fit = AdaptedClassifier(RLD(1, bandwidth=0.2)).fit(X, y, X_target=Z, y_target=xi)
    probabilities = fit.predict_proba([[0, 0, -0.9], [0, 0, 0.9]])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[0, 3] == probabilities[1, 0] == 0


def test_it_offers_what_the_model_offers_and_names_what_cannot_work():
    assert not hasattr(AdaptedClassifier(RLD(), LinearSVC()), "predict_proba")
    with pytest.raises(TypeError, match="sample_weight"):
        AdaptedClassifier(RLD(bandwidth=1), KNeighborsClassifier()).fit(X, X[:, 0] > 0)
    with pytest.raises(TypeError, match="PCA is for one domain"):
        AdaptedRegressor(PCA(2)).fit(X, X[:, 0], X_target=Z)
    with pytest.raises(ValueError, match="continuous"):
        AdaptedClassifier(RLD()).fit(X, X[:, 0])


@pytest.mark.parametrize("estimator", [AdaptedClassifier(RLD(2)), AdaptedRegressor(RLD(1))])
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_default_regressor_stays_sane_along_a_path():
    source, target, y = X[:45], X[45:90] + 1, X[:45, 0] + 0.5 * Z[:45, 0]
    fit = AdaptedRegressor(InvariantSubspacePath()).fit(source, y, X_target=target)
    assert (
        np.abs(fit.predict(target) - target[:, 0]).mean() < np.abs(y.mean() - target[:, 0]).mean()
    )


def test_the_default_classifier_does_not_depend_on_the_units():
    y = X[:, 0] > 0.7
    small, large = (AdaptedClassifier(CDE(2)).fit(X * unit, y) for unit in (1e-3, 1e3))
    assert_allclose(small.predict_proba(X * 1e-3), large.predict_proba(X * 1e3), atol=1e-3)
    assert small.score(X * 1e-3, y) > 0.9


def test_minus_one_as_a_mask_is_pointed_out():
    xi = np.where(np.arange(100) < 30, Z[:, 2] > 0, -1)
    with pytest.warns(BayesgrassWarning, match="-1 becomes a class"):
        AdaptedClassifier(RLD(1)).fit(X, (X[:, 0] > 0) * 1, X_target=Z, y_target=xi)
