"""MCADClassifier on one domain and on two, against the true classes and the true probabilities."""

import json
import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import bayesgrass as bg

MEANS = np.pad(2.5 * np.eye(3, 2), [(0, 0), (0, 6)])


def quick(n_components=2, **settings):
    return bg.MCADClassifier(n_components, draws=100, chains=2, random_state=0, **settings)


def draw(per_class, seed, means=MEANS):
    y = np.tile(np.arange(len(means)), per_class)
    return means[y] + np.random.default_rng(seed).normal(size=(len(y), means.shape[1])), y


def best_probabilities(X):
    return softmax(X @ MEANS.T - (MEANS**2).sum(axis=1) / 2, axis=1)


def notes(fit):
    return " ".join(json.loads(fit.idata_["posterior"].attrs["notes"]))


SOURCE, FEW, TEST = draw(100, 0), draw(3, 1), draw(300, 2)


@pytest.fixture(scope="module")
def tied():
    """The target has other units and another origin."""
    return quick().fit(*SOURCE, X_target=7 * FEW[0] + 40, y_target=FEW[1])


@pytest.fixture(scope="module")
def alone():
    return quick().fit(*FEW)


@pytest.fixture(scope="module")
def soft():
    labels = np.r_[FEW[1], np.full(900, np.nan)]
    return quick().fit(np.vstack([FEW[0], TEST[0]]), labels)


@pytest.mark.parametrize(
    "settings",
    [
        {"covariance": "shared"},
        {},
        pytest.param({"likelihood": "conditional"}, marks=pytest.mark.slow),
    ],
    ids=["shared", "separate", "conditional"],
)
def test_one_domain_nears_the_true_probabilities(settings):
    fit = quick(**settings).fit(*SOURCE)
    assert bg.geometry.distance(fit.components_.T, np.eye(8, 2)) < 0.4
    assert np.abs(fit.predict_proba(TEST[0]) - best_probabilities(TEST[0])).mean() < 0.04
    table = fit.leave_one_out()
    left_out = log_loss(table["observed"], table.filter(like="probability_"))
    assert 0 < left_out - log_loss(SOURCE[1], fit.predict_proba(SOURCE[0])) < 0.08
    assert fit.idata_["log_likelihood"].to_dataset().to_dataarray().shape == (1, 2, 100, 300)


def test_classes_that_differ_only_in_spread_get_their_own_covariances():
    X, y = draw(100, 3, np.zeros((2, 4)))
    X[y == 1, 2] *= 4
    fit = quick(1).fit(X, y)
    assert fit.covariance_ == "separate"
    assert abs(fit.components_[0, 2]) > 0.9
    assert fit.score(X, y) > 0.72


def test_heavy_tails_are_not_taken_for_classes():
    X, y = draw(100, 17, np.zeros((2, 5)))
    fit = quick("auto").fit(np.exp(X), y)
    assert (fit.covariance_, fit.dimensions_.index[0]) == ("shared", 0)


def test_a_related_source_helps(tied, alone):
    assert tied.transfer_.helped
    assert tied.shared_
    assert tied.transfer_.strength > 0.5
    with_source = log_loss(TEST[1], tied.predict_proba(7 * TEST[0] + 40))
    assert with_source < log_loss(TEST[1], alone.predict_proba(TEST[0])) - 0.1
    assert np.mean(tied.predict(TEST[0], domain="source") == TEST[1]) > 0.82
    assert az.loo(tied.idata_).elpd_i.size == len(tied.leave_one_out()) == 309
    assert np.isfinite(bg.log_evidence(tied).value)


def test_a_shuffled_source_changes_nothing(alone):
    y = np.random.default_rng(0).permutation(SOURCE[1])
    fit = quick().fit(SOURCE[0], y, X_target=FEW[0], y_target=FEW[1])
    assert not fit.transfer_.helped
    assert not fit.shared_
    assert np.abs(fit.predict_proba(TEST[0]) - alone.predict_proba(TEST[0])).mean() < 0.03


@pytest.mark.parametrize("per_class", [8, 40])
def test_a_target_in_another_subspace_gets_its_own_frame(per_class):
    Z, labels = draw(per_class, 4, MEANS[:, ::-1])
    fit = quick().fit(*SOURCE, X_target=Z, y_target=labels)
    assert not fit.shared_
    assert np.mean(fit.predict(TEST[0][:, ::-1]) == TEST[1]) > 0.72


def test_unlabelled_rows_help_without_overconfidence_and_forfeit_the_evidence(soft, alone):
    probabilities, accuracy = soft.predict_proba(TEST[0]), soft.score(*TEST)
    assert accuracy > alone.score(*TEST) + 0.03
    assert probabilities.max(axis=1).mean() < accuracy + 0.04
    assert "900 unlabelled rows" in notes(soft)
    assert soft.domains_[0].has_soft_labels
    with pytest.raises(ValueError, match="soft labels"):
        bg.log_evidence(soft)
    # Reweighting would keep each label in the soft labels, so the scores come from refits.
    table = soft.leave_one_out()
    assert table["pareto_k"].isna().all()
    assert table["log_density"].mean() < soft.predict_log_density(*FEW).mean() - 0.05


@pytest.mark.parametrize(
    ("seed", "note"), [(15, "do not show that the classes differ"), (18, "served only to centre")]
)
def test_soft_labels_for_noise_are_flagged_or_withheld(seed, note):
    X, y = draw(100, seed, 0 * MEANS)
    fit = quick(1).fit(X, np.where(np.arange(300) < 39, y, np.nan))
    assert note in notes(fit)
    assert fit.domains_[0].has_soft_labels == (seed == 15)
    assert log_loss(y[39:], fit.predict_proba(X[39:])) < np.log(3) + 0.15


def test_what_is_scored_is_what_predicts_even_under_a_wrong_tight_prior():
    Z, truth = draw(60, 3)
    prior = {"prior": "procrustean", "prior_components": np.eye(8)[6:], "prior_sigma": 0.01}
    labels = np.where(np.arange(180) < 30, truth, np.nan)
    fit = quick(**prior).fit(*SOURCE, X_target=Z, y_target=labels)
    findings = fit.findings()
    assert fit.score(*TEST) < 0.42
    # Thirty rows of chance have a standard error of 0.09.
    assert findings["leave_one_out"]["target"]["accuracy"] < 0.6
    assert not findings["transfer"]["helped"] and "helped" not in " ".join(findings["sentences"])


@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("by", ["X_target", "sample_domain"])
def test_an_unlabelled_domains_class_proportions_are_learnt(share, by):
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(200) % 2, np.arange(300) < 300 * share]
    X = rng.normal(size=(500, 3)) + np.outer(y, [4, 0, 0])
    if by == "X_target":
        X[200:] = 3 * X[200:] - 9
        fit = quick(1).fit(X[:200], y[:200], X_target=X[200:])
    else:
        domains = np.repeat(["source", "target"], [200, 300])
        fit = quick(1, link="polynomial")
        fit.fit(X, np.where(domains == "source", y, np.nan), sample_domain=domains)
    assert np.mean(fit.predict(X[200:], domain="target") == y[200:]) >= 0.97
    learnt = fit.choices_.query("subject == 'class proportions'")["chosen"].tolist()
    percents = [int(text.split(", ")[1].split("%")[0]) for text in learnt]
    assert percents == [pytest.approx(10, abs=3)] * (share < 0.5)


def test_a_class_absent_from_the_target_is_placed_by_the_source():
    means = np.pad(4 * np.eye(4), [(0, 0), (0, 2)])
    Z, truth = draw(50, 5, means)
    labels = np.where((np.arange(200) < 20) & (truth != 3), truth, np.nan)
    fit = quick(3).fit(*draw(60, 6, means), X_target=Z + 5, y_target=labels)
    assert np.mean(fit.predict(Z + 5)[truth == 3] == 3) > 0.8
    assert "no labelled row of 3" in notes(fit)


def test_a_target_with_no_labels_borrows_the_rule_or_is_refused():
    fit = quick(covariance="shared").fit(*SOURCE, X_target=3 * TEST[0] - 9)
    assert fit.score(3 * TEST[0] - 9, TEST[1]) > 0.82
    assert fit.transfer_ is None
    assert "no labels" in notes(fit)
    with pytest.raises(ValueError, match="needs labelled rows"):
        quick().fit(*SOURCE, X_target=TEST[0][:, :5])


@pytest.mark.slow
def test_more_directions_than_the_means_fill_pools_the_covariances():
    def rows(per_class, seed):
        X, y = draw(per_class, seed, np.array([[0.0, 0, 0, 0], [2.5, 0, 0, 0]]))
        X[y == 1, 1] *= 3
        return X, y

    Z, labels = rows(8, 8)
    fit = quick().fit(*rows(150, 7), X_target=Z, y_target=labels)
    assert (fit.covariance_, fit.shared_) == ("separate", True)
    assert bg.geometry.distance(fit.components_.T, np.eye(4, 2)) < 0.4
    assert fit.score(*rows(200, 9)) > 0.85


def test_wide_rows_are_reduced_and_the_directions_mapped_back():
    means = np.zeros((2, 800))
    means[1, :16] = 1.25
    fit = quick(1, standardize=False).fit(*draw(50, 10, means))
    assert fit.components_.shape == (1, 800)
    assert abs(fit.components_[0, :16].sum()) / 4 > 0.5
    assert "leading principal components" in notes(fit)
    X, y = draw(200, 11, means)
    assert fit.score(X, y) > 0.88
    assert fit.predict_proba(X).max(axis=1).mean() == pytest.approx(fit.score(X, y), abs=0.07)


def test_auto_counts_the_directions_and_finds_none_in_noise():
    assert quick("auto").fit(*draw(12, 12, 1.6 * MEANS)).n_components_ == 2
    X, y = draw(12, 13, 0 * MEANS)
    noise = quick("auto").fit(X, y)
    assert noise.dimensions_.index[0] == 0
    np.testing.assert_allclose(noise.predict_proba(X), 1 / 3)


def test_labels_and_names_survive_pickling_and_saving(tmp_path):
    X = pd.DataFrame(SOURCE[0], columns=list("abcdefgh"))
    names = np.array(["cat", "dog", "eel"], dtype=object)
    Z = pd.DataFrame(np.vstack([FEW[0], TEST[0][:60]]), columns=X.columns)[X.columns[::-1]]
    labels = [*names[FEW[1]], *[None] * 60]
    fit = quick().fit(X, names[SOURCE[1]], X_target=Z, y_target=labels)
    best = best_probabilities(TEST[0][:60]).argmax(axis=1)
    assert np.mean(fit.predict(Z)[9:] == names[best]) > 0.85
    fit.save(tmp_path / "fit.nc")
    for copy in pickle.loads(pickle.dumps(fit)), bg.load(tmp_path / "fit.nc"):
        np.testing.assert_allclose(copy.predict_proba(Z), fit.predict_proba(Z))


def test_predictive_checks(tied):
    """A simulated class is the true one as often as the fit expects; a prior's, by chance."""
    tree = tied.sample_posterior_predictive(random_state=0)
    observed = tree["observed_data"]["data"]
    agree = (tree["posterior_predictive"]["data"] == observed)[..., :300]
    expected = np.exp(tied.predict_log_density(*SOURCE, domain="source")).mean()
    assert float(agree.mean()) == pytest.approx(expected, abs=0.02)
    prior = tied.sample_prior_predictive(200, random_state=0)["prior_predictive"]["data"]
    assert float((prior == observed).mean()) == pytest.approx(1 / 3, abs=0.06)
    assert float(prior.std("row").mean()) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "shows"),
    [
        ({"likelihood": "published"}, lambda fit: fit._posterior.spec.likelihood.published),
        ({"likelihood": "conditional"}, lambda fit: bg.log_evidence(fit).value > -330 * np.log(3)),
        ({"prior": "procrustean"}, lambda fit: "Procrustean" in law_of_frame(fit)),
        ({"prior": "wrapped_normal"}, lambda fit: "WrappedNormal" in law_of_frame(fit)),
        ({"penalty": "mean", "shared": False}, lambda fit: "penalty" in fit.model_.named_vars),
        (
            {"penalty": "covariance", "shared": False},
            lambda fit: "penalty" in fit.model_.named_vars,
        ),
        (
            {"estimate": "mode"},
            lambda fit: np.allclose(fit._frames[0], fit.posterior_mode()["eta"]),
        ),
    ],
    ids=["published", "conditional", "procrustean", "wrapped", "mean", "covariance", "mode"],
)
def test_every_option_reaches_the_model_and_classifies(settings, shows):
    Z, labels = draw(10, 14)
    fit = quick(**settings).fit(*SOURCE, X_target=Z, y_target=labels)
    assert shows(fit)
    assert fit.score(*TEST) > 0.7


def law_of_frame(fit):
    return type(fit.model_["eta"].owner.op).__name__


def test_awkward_rows_give_proper_probabilities():
    """More columns than rows, one constant and one repeated, and a class of one row."""
    X, y = draw(20, 16, np.pad([[0.0] * 6, [3.0] * 6], [(0, 0), (0, 54)]))
    X[:, 58], X[:, 59], labels = 1.0, X[:, 0], 2 * y - 1
    labels[0] = 7
    fit = quick(1).fit(X[:20], labels[:20], X_target=X[20:], y_target=labels[20:])
    np.testing.assert_allclose(fit.predict_proba(X).sum(axis=1), 1)
    assert fit.classes_.tolist() == [-1, 1, 7]
    assert np.mean(fit.predict(X[20:]) == labels[20:]) > 0.9
    assert np.isfinite(fit.leave_one_out().filter(like="probability_")).all(axis=None)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="covariance must be one of"):
        quick(covariance="full").fit(*FEW)
    with pytest.raises(ValueError, match="covariance does not apply"):
        quick(covariance="shared", likelihood="conditional").fit(*FEW)


# The checks' tiny and degenerate data sets rightly draw our warnings.
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_scikit_learn_conventions():
    expected = {"check_sample_weight_equivalence_on_dense_data": "equal within Monte Carlo error"}
    estimator = bg.MCADClassifier(2, link="polynomial", draws=20, chains=1, random_state=0)
    check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
