"""The estimators' default link, its families, and inputs that the polynomial got wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.linear_model import LogisticRegression, RidgeCV

import bayesgrass as bg
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.likelihoods.families import Count, Law, Positive
from bayesgrass.modelling.design import raw_design
from bayesgrass.modelling.laws import Mixture
from bayesgrass.modelling.parts.family_choice import abnormal_columns, numeric_link
from bayesgrass.modelling.parts.family_laws import predictive_law

QUICK = {"draws": 100, "chains": 2, "random_state": 0}
# Runs this short may doubt their own evidence, which few of these tests use.
pytestmark = pytest.mark.filterwarnings("ignore:The log evidence is uncertain")


def chosen(fit):
    return dict(zip(fit.choices_["subject"], fit.choices_["chosen"], strict=True))


def degrees_from(fit, direction):
    frame = np.reshape(direction, (-1, 1)) / np.linalg.norm(direction)
    return np.degrees(bg.geometry.distance(fit.components_.T, frame))


def salaries(n, seed):
    """Positive, skewed, and with a spread of their logarithm that grows with the second column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    centre, spread = 6 + np.tanh(X[:, 0]), 0.3 * np.exp(0.6 * X[:, 1])
    return X, np.exp(centre + spread * rng.normal(size=n)), stats.lognorm(spread, 0, np.exp(centre))


@pytest.fixture(scope="module")
def skewed():
    return bg.MCADRegressor(2, **QUICK).fit(*salaries(300, 0)[:2])


def test_a_direction_that_acts_through_the_spread_is_found_without_widening(skewed):
    assert chosen(skewed) == {"link": "smooth", "family": "positive", "spread": "varying"}
    assert bg.geometry.distance(skewed.components_.T, np.eye(4, 2), "chordal") < 0.25
    assert "unwidened" not in skewed.idata_.children


def test_a_positive_response_is_predicted_on_its_own_scale_in_each_third_of_the_spread(skewed):
    X, y, law = salaries(1500, 1)
    lower, upper = skewed.predict_interval(X).T
    inside = ((lower < y) & (y < upper))[np.argsort(X[:, 1])]
    assert lower.min() > 0
    np.testing.assert_allclose(inside.reshape(3, -1).mean(axis=1), 0.9, atol=0.05)
    assert -0.08 < np.mean(skewed.predict_log_density(X, y) - law.logpdf(y)) < 0
    assert np.median(np.abs(np.log(skewed.predict(X) / law.median()))) < 0.06


def test_a_saved_fit_predicts_alike_and_rebuilds_the_model_of_its_draws(skewed, tmp_path):
    loaded, X = bg.load(skewed.save(tmp_path / "fit.nc")), salaries(5, 2)[0]
    np.testing.assert_array_equal(loaded.predict_interval(X), skewed.predict_interval(X))
    model, posterior = loaded.model_, loaded.idata_["posterior"]
    draws = [posterior[rv.name].values[0] for rv in model.free_RVs]
    (values,) = evaluate_at_draws(model, model.potentials, draws)
    np.testing.assert_allclose(values, loaded.idata_["sample_stats"]["loglik"][0])


def test_rows_far_outside_the_data_get_finite_ordered_predictions(skewed):
    with pytest.warns(bg.BayesgrassWarning, match="far from the training data"):
        rows = np.vstack([10 * np.eye(4), -1000 * np.eye(4)])
        (lower, upper), median = skewed.predict_interval(rows).T, skewed.predict(rows)
    assert np.all((lower > 0) & (lower <= median) & (median <= upper) & np.isfinite(upper))


def test_a_mixtures_quantiles_hold_their_share_of_its_draws():
    rng = np.random.default_rng(0)
    signal, shape = rng.normal(size=(500, 1, 1)), rng.normal([1.0, 0.2], 0.3, (500, 2))
    positive = Law(Positive(0.0, 1.0, 0.01), signal, np.zeros((500, 1)), shape)
    for law in (positive, Law(Count(6.0), signal, None, shape[:, :1])):
        draws = np.sort([law.draw(rng) for _ in range(100)], axis=None)
        ends = Mixture(predictive_law(law)).interval(0.8)[0]
        below, through = (np.searchsorted(draws, ends, side) / 5e4 for side in ("left", "right"))
        assert np.all((below - 0.01 < [0.1, 0.9]) & (through + 0.01 > [0.1, 0.9]))
    assert np.all(ends % 1 == 0)


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("student", lambda u, rng: u + rng.normal(size=len(u))),
        ("student", lambda u, rng: np.round(10 + u + 0.5 * rng.normal(size=len(u)))),
        ("positive", lambda u, rng: np.exp(u + 0.5 * rng.normal(size=len(u)))),
        ("count", lambda u, rng: rng.poisson(np.exp(u))),
    ],
)
def test_auto_picks_the_family_and_says_why(family, draw):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    design = raw_design(["source"], [bg.Domain(X, draw(X[:, 0], rng), kind="continuous")])
    part, (choice, *_) = numeric_link(design, 1, "auto", "auto", None)
    assert part.family.name == choice.chosen == family and choice.by


def test_counts_score_as_well_as_their_true_law():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    law = stats.nbinom(2, special.expit(-np.sin(1.5 * X[:, 0]) - 0.5))
    y = law.rvs(random_state=rng)
    fit = bg.MCADRegressor(1, family="count", **QUICK).fit(X[:300], y[:300])
    assert -0.04 < (fit.predict_log_density(X, y) - law.logpmf(y))[300:].mean() < 0.01
    assert stats.kstest(fit.leave_one_out()["pit"], "uniform").pvalue > 0.01


def test_an_exact_response_gives_its_direction_and_a_note():
    X, weights = np.random.default_rng(0).normal(size=(80, 4)), np.array([1, -2, 0, 0.5])
    fit = bg.MCADRegressor(1, **QUICK).fit(X, X @ weights)
    assert degrees_from(fit, weights) < 0.1
    assert "almost exact function" in " ".join(fit.findings()["notes"])


def test_tied_responses_leave_the_direction_and_a_finite_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = np.maximum(X[:, 0] + 0.3 * rng.normal(size=150), -0.25)
    assert 0.35 < np.mean(y == -0.25) < 0.5
    fit = bg.MCADRegressor(1, **QUICK).fit(X, y)
    assert degrees_from(fit, [1, 0, 0]) < 8 and bg.log_evidence(fit).se < 1


@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_skewed_columns_predict_as_well_as_ridge():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(1150, 4)))
    y = np.log(X[:, 0]) + np.log(X[:, 1]) / 2 + 0.3 * rng.normal(size=1150)
    fits = (one.fit(X[:150], y[:150]) for one in (bg.MCADRegressor(1, **QUICK), RidgeCV()))
    ours, ridge = (fit.score(X[150:], y[150:]) for fit in fits)
    assert ours > ridge


@pytest.mark.slow
def test_one_wild_response_is_named_and_moves_no_direction():
    X, y = load_diabetes(return_X_y=True)
    usual = bg.MCADRegressor(1, **QUICK).fit(X, y)
    y[7] = 99999
    with pytest.warns(bg.BayesgrassWarning, match="99999.* row 7"):
        fit = bg.MCADRegressor(1, **QUICK).fit(X, y)
    assert np.corrcoef(fit.transform(X).T, usual.transform(X).T)[0, 1] ** 2 > 0.98
    assert fit.findings()["found"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_a_far_row_of_the_eye_data_is_predicted_near_the_responses_range(real_table):
    table = real_table("eye.csv")
    y = table.pop("TRIM32")
    lowest = y.idxmin()
    fit = bg.MCADRegressor(**QUICK).fit(table.drop(lowest), y.drop(lowest))
    assert y.min() - 0.5 < fit.predict(table.loc[[lowest]])[0] < y.max()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_salaries_get_positive_intervals_that_cover_the_top_third(real_table):
    table = real_table("hitters.csv").dropna()
    y = table.pop("Salary")
    rows = bg.MCADRegressor(2, random_state=0).fit(table, y).leave_one_out()
    top = rows.nlargest(len(rows) // 3, "predicted")
    assert rows["lower"].min() > 0
    assert 0.85 <= top["observed"].between(top["lower"], top["upper"]).mean() <= 0.95


def test_a_column_of_zeros_and_ones_is_not_taken_for_normal():
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=1300), rng.normal(size=(1300, 4))
    X[:, 0], X[:, 1] = X[:, 0] + 2 * y, y * (rng.random(1300) < 0.3)
    fit = bg.MCADClassifier(1, **QUICK).fit(X[:300], y[:300])
    assert chosen(fit) == {"likelihood": "conditional", "link": "smooth"}
    accuracy = fit.score(X[300:], y[300:])
    assert accuracy > LogisticRegression().fit(X[:300], y[:300]).score(X[300:], y[300:]) - 0.015
    assert fit.predict_proba(X[300:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_a_rare_column_gives_random_labels_no_direction():
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(200, 3)), rng.random(200) < 0.04])
    y = rng.integers(2, size=200)
    fit = bg.MCADClassifier(max_components=1, **QUICK).fit(X, y)
    assert fit.dimensions_.index[0] == 0
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], y.mean(), atol=0.01)


def test_roughly_normal_columns_are_left_to_the_inverse_likelihood():
    for load in (load_iris, load_wine):
        assert not abnormal_columns(bg.Domain(*load(return_X_y=True))).any()
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=400), rng.lognormal(0, 1.5, 400), rng.random(400) < 0.5])
    assert abnormal_columns(bg.Domain(X, np.arange(400) % 2)).tolist() == [False, True, True]


def test_ordered_classes_follow_the_categoricals_order():
    rng, levels = np.random.default_rng(0), ["low", "mid", "high"]
    X = rng.normal(size=(200, 3))
    codes = np.digitize(3 * X[:, 0] + rng.logistic(size=200), [-1.5, 1.5])
    y = pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))
    fit = bg.MCADClassifier(1, ordered=True, **QUICK).fit(X, y)
    rows = np.outer([-1, 0, 1], [1, 0, 0])
    assert fit.predict(rows).tolist() == levels
    below = special.expit(np.array([-np.inf, -1.5, 1.5, np.inf]) - 3 * rows[:, :1])
    ours = pd.DataFrame(fit.predict_proba(rows), columns=fit.classes_)[levels]
    np.testing.assert_allclose(ours, np.diff(below), atol=0.12)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (bg.MCADRegressor(family="count"), "row 3 is -1"),
        (bg.MCADRegressor(family="positive"), "row 1 is 0"),
        (bg.MCADRegressor(family="gamma"), "family must be"),
        (bg.MCADRegressor(link="smooth", degree=2), "degree belongs"),
        (bg.MCADRegressor(family="student", likelihood="inverse"), "takes no smooth link"),
        (bg.MCADClassifier(ordered=True, likelihood="inverse"), "no order"),
        (bg.MCADClassifier(link="smooth", covariance="shared"), "covariance does not apply"),
    ],
)
def test_bad_responses_and_settings_are_named(estimator, message):
    X = np.random.default_rng(0).normal(size=(8, 2))
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, [np.nan, 0, 2, -1, 2, 0, 3, 3])
