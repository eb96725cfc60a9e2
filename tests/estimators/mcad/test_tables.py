"""The Bayesian estimators on tables with categories, text and missing cells."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bayesgrass as bg
from bayesgrass.modelling.gaps import Gaps

QUICK = {"n_components": 1, "draws": 200, "chains": 2, "cores": 1, "random_state": 0}
EFFECTS = {"north": 1.0, "south": -1.0, "west": 0.0}


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n))
    site = rng.choice(list(EFFECTS), n, p=[0.5, 0.3, 0.2])
    X = pd.DataFrame({"id": range(n), "a": a, "site": site, "b": 0.8 * a + 0.6 * b, "on": c > 0})
    return X, a + X["site"].map(EFFECTS).to_numpy() + 0.3 * rng.normal(size=n)


X, y = simulate(150, 0)
GAPPY = X.assign(a=X["a"].mask(X.index % 7 == 0), site=X["site"].mask(X.index % 11 == 0))
NEW, _ = simulate(20, 1)


@pytest.fixture(scope="module")
def fit():
    return bg.MCADRegressor(**QUICK).fit(pa.table(GAPPY), y)


def test_a_category_has_centred_loadings_and_one_importance(fit):
    table = fit.summary()
    assert list(fit.feature_names_in_) == list(X)
    assert list(table.index) == ["a", "site=north", "site=south", "site=west", "b", "on"]
    assert_allclose(fit.components_[0] / fit.components_[0, 0], [1, 1, -1, 0, 0, 0], atol=0.25)
    assert table["loading_1"].iloc[1:4].sum() == pytest.approx(0, abs=1e-9)
    columns = table.groupby("column", sort=False)[["importance", "prior_importance"]].first()
    assert columns["importance"].sum() == pytest.approx(1)
    assert_allclose(columns["prior_importance"], [0.2, 0.4, 0.2, 0.2])
    labels = [one.get_text() for one in bg.plot_importance(fit).axes[0].get_yticklabels()]
    assert sorted(labels) == ["a", "b", "on", "site"]
    notes = " ".join(fit.findings()["notes"])
    assert "Left out 'id' (an ID)" in notes
    assert "missing cells in 34 rows, under 'a', 'site'" in notes


def test_the_names_and_order_of_levels_change_nothing(fit):
    names = {"north": "z", "south": "a", "west": "m"}
    renamed = [one.assign(site=one["site"].map(names)) for one in (GAPPY, NEW)]
    other = bg.MCADRegressor(**QUICK).fit(renamed[0], y)
    # The posterior SD of a prediction is about 0.07, and of an importance 0.05.
    assert_allclose(other.predict(renamed[1]), fit.predict(NEW), atol=0.03)
    assert_allclose(other.summary()["importance"], fit.summary()["importance"], atol=0.02)


def test_new_rows_come_from_any_library_and_survive_saving(fit, tmp_path):
    again = bg.load(fit.save(tmp_path / "fit.nc"))
    expected = fit.predict_interval(GAPPY[:12])
    assert_allclose(again.predict_interval(pl.from_pandas(GAPPY.iloc[:12, :0:-1])), expected)
    assert_allclose(fit.predict_interval(GAPPY[7:8]), expected[7:8], atol=1e-5)
    assert "site=north" in again.report(tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_row_with_a_gap_gets_the_interval_that_its_other_cells_allow(fit):
    rows = pd.DataFrame({"a": [0.0, np.nan], "site": "west", "b": 0.0, "on": True})
    whole, gap = np.diff(fit.predict_interval(rows)).ravel() / (2 * 1.645)
    # Given b, a has an SD of 0.6.
    assert gap**2 - whole**2 == pytest.approx(0.6**2, rel=0.35)
    # The training rows' gaps would otherwise pass for noise, and make this 0.45.
    assert whole == pytest.approx(0.3, abs=0.07)
    grid = np.linspace(-5, 5, 101)
    density = np.exp(fit.predict_log_density(rows.loc[[1] * 101], grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_gaps_in_a_covariate_and_in_several_domains_are_not_taken_for_noise():
    fit = bg.MCADRegressor(covariates=["site"], **QUICK)
    fit.fit(GAPPY, y, sample_domain=np.arange(150) % 2)
    rows = pd.DataFrame({"a": [0, np.nan, 0], "site": ["west", "west", None], "b": 0, "on": True})
    whole, *gaps = np.diff(fit.predict_interval(rows, domain=1)).ravel() / (2 * 1.645)
    assert whole == pytest.approx(0.3, abs=0.08)
    # The sites' effects have a variance of 0.76.
    assert_allclose(np.square(gaps) - whole**2, [0.6**2, 0.76], rtol=0.35)


def test_a_likelihood_for_whole_rows_is_averaged_over_the_gap():
    counts = np.random.default_rng(0).poisson(np.exp(1 + 0.7 * X["a"]))
    fit = bg.MCADRegressor(family="count", **QUICK).fit(X[["a", "b"]], counts)
    slope, intercept = np.polyfit(X["b"], X["a"], 1)
    drawn = intercept + np.std(X["a"] - slope * X["b"]) * np.random.default_rng(0).normal(size=500)
    rows = pd.DataFrame({"a": [np.nan, *drawn.clip(-2, 2)], "b": 0.0})
    gap, *others = fit.predict(rows)
    assert gap == pytest.approx(np.mean(others), rel=0.06)
    gap, *others = np.exp(fit.predict_log_density(rows, np.zeros(len(rows))))
    assert gap == pytest.approx(np.mean(others), rel=0.15)
    assert fit.predict_interval(rows[:1])[0, 1] in (7, 8, 9)


def test_an_unseen_level_is_the_average_and_a_far_row_is_named(fit):
    with pytest.warns(bg.BayesgrassWarning, match="never saw: 'east'"):
        unseen = fit.transform(NEW.assign(site="east"))
    shares = GAPPY["site"].value_counts(normalize=True)
    assert_allclose(unseen, sum(w * fit.transform(NEW.assign(site=k)) for k, w in shares.items()))
    with pytest.warns(bg.BayesgrassWarning, match="In row 3, 'b' is 10"):
        fit.predict(NEW.assign(b=NEW["b"].mask(NEW.index == 3, 10)))


def test_a_slip_is_named_in_the_findings():
    with pytest.warns(bg.BayesgrassWarning, match="'b' of X holds 9999|chains|evidence"):
        fit = bg.MCADRegressor(degree=1, **QUICK).fit(
            X.assign(b=X["b"].mask(X.index == 5, 9999)), y
        )
    assert "9999.0 in row 5" in " ".join(fit.summary().attrs["warnings"])


def test_a_column_that_the_target_lacks_is_missing_there():
    target, xi = simulate(60, 2)
    fit = bg.MCADClassifier(shared=True, **QUICK)
    fit.fit(X, y > 0, X_target=target.drop(columns="on"), y_target=xi > 0)
    new, truth = simulate(200, 3)
    assert fit.score(new.drop(columns="on"), truth > 0) > 0.85


def test_gaps_have_the_conditional_law_of_a_normal():
    rng = np.random.default_rng(0)
    covariance = 0.7 ** np.abs(np.subtract.outer(range(5), range(5))) * np.outer(*[range(1, 6)] * 2)
    rows = rng.multivariate_normal(np.full(5, 10), covariance, 2000)
    gaps = Gaps.learn(np.where(rng.random(rows.shape) < 0.3, np.nan, rows), [])
    row = np.array([[np.nan, 12, np.nan, 6, 15]])
    out, given = [0, 2], [1, 3, 4]
    slopes = covariance[np.ix_(out, given)] @ np.linalg.inv(covariance[np.ix_(given, given)])
    left = covariance[np.ix_(out, out)] - slopes @ covariance[np.ix_(given, out)]
    assert_allclose(gaps.filled(row)[0, out], 10 + slopes @ (row[0, given] - 10), atol=0.5)
    vectors = gaps.spread(np.isnan(row))[0]
    assert not vectors[:, given].any()
    assert_allclose((vectors.T @ vectors)[np.ix_(out, out)], left, rtol=0.15, atol=0.12)
