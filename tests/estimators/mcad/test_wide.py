"""The sparse and dense priors in the estimators."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg
from bayesgrass.inference.sparse import evidence, sampling
from bayesgrass.modelling.design import raw_design
from bayesgrass.modelling.steps.screening import spectrum
from bayesgrass.modelling.steps.widths import WIDE_PRIORS, choose_prior

QUIET = {"cores": 1, "progressbar": False, "random_state": 0}


def brief(estimator, X, y, **data):
    """A fit whose sparse sampler takes a third of its usual sweeps, and so may warn."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.BayesgrassWarning)
        for name, value in {"ANNEALING": 40, "TUNING": 10, "FEWEST_KEPT": 50}.items():
            patch.setattr(sampling, name, value)
        patch.setattr(sampling, "THINNING", (1,))
        patch.setattr(evidence, "BRIDGING", 30)
        patch.setattr(evidence, "RELEASING", 30)
        return estimator.set_params(draws=200, **QUIET).fit(X, y, **data)


@pytest.fixture(scope="module")
def genes():
    """The response follows g0, g1 and a category. The column twin is nearly g1."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 150))).add_prefix("g")
    table["twin"] = table["g1"] + 0.01 * rng.normal(size=90)
    table["site"], table["same"] = rng.choice(list("abc"), 90), 1.0
    u = table["g0"] + table["g1"] + 1.5 * (table["site"] == "c")
    y = u + 0.5 * np.sin(u) + 0.3 * rng.normal(size=90)
    return brief(bg.MCADRegressor(1), table, y), table


def test_auto_selects_whole_columns_and_names_those_that_stand_in(genes):
    fit, table = genes
    assert fit.choices_.set_index("subject").loc["prior", "chosen"] == "sparse"
    chances = pd.Series(fit.inclusion_, table.columns)
    assert chances[["g0", "site"]].min() > 0.99
    assert 0.2 < chances[["g1", "twin"]].min() < chances[["g1", "twin"]].max() < 0.95
    assert chances.drop(["g0", "g1", "twin", "site"]).sum() < 1.5
    assert chances["same"] == 0
    assert fit.summary().loc["site=a", "inclusion"] == chances["site"]
    findings = fit.findings()
    selection = findings["frames"][0]["selection"]
    assert selection["false_share"] == pytest.approx(1 - chances[chances > 0.5].mean())
    assert [set(one["features"]) for one in selection["stand_ins"]] == [{"g1", "twin"}]
    assert "stand in for each other" in " ".join(findings["sentences"])
    assert bg.credible_radius(fit, metric="scores") < 0.1 < 0.3 < bg.credible_radius(fit)
    bars = bg.plot_importance(fit).axes[0].patches
    assert max(bar.get_width() for bar in bars) == 1


def test_a_sparse_fit_saves_reports_and_refuses_a_mode(genes, tmp_path):
    fit, table = genes
    loaded = bg.load(fit.save(tmp_path / "fit.nc"))
    np.testing.assert_array_equal(loaded.inclusion_, fit.inclusion_)
    np.testing.assert_allclose(loaded.predict(table), fit.predict(table))
    assert "Inclusion" in loaded.report(tmp_path / "report.html").read_text("utf-8")
    assert loaded.sample_prior_predictive(20, random_state=0)["prior/eta_on"].mean() < 0.1
    with pytest.raises(ValueError, match="no density"):
        loaded.posterior_mode()


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"link": "polynomial", "prior": "sparse"}, marks=pytest.mark.slow)],
)
def test_a_classifier_finds_the_columns_that_separate_wide_classes(settings):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 200))
    y = 3 * (X[:, 3] - X[:, 7]) + rng.logistic(size=400) > 0
    fit = brief(bg.MCADClassifier(1, **settings), X[:100], y[:100])
    assert np.flatnonzero(fit.inclusion_ > 0.5).tolist() == [3, 7]
    assert fit.score(X[100:], y[100:]) > 0.83


@pytest.mark.slow
def test_the_dense_prior_leaves_to_the_prior_what_no_row_shows(tmp_path):
    """Of the 12 loadings, the 7 rows see 6 combinations."""
    rng = np.random.default_rng(0)
    X, new = np.split(rng.normal(size=(11, 12)) + 1.5 * rng.normal(size=(11, 1)), [7])
    y = X[:, :6].sum(axis=1) + rng.normal(size=7)
    settings = {"prior": "dense", "family": "normal", "spread": "constant", "draws": 500}
    fit = bg.load(bg.MCADRegressor(1, **settings, **QUIET).fit(X, y).save(tmp_path / "fit.nc"))
    assert not hasattr(fit, "inclusion_")

    # Given the power and the seen part, draw the rest of the normal matrix as the prior says.
    scaled, novel = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, new))
    _, sizes, axes = np.linalg.svd(scaled)
    draws = fit.idata_["posterior"].to_dataset().stack(sample=["chain", "draw"])
    variances = spectrum(np.pad(sizes[:6] ** 2, (0, 6))) ** draws["eta_power"].values[:, None]
    seen = draws["eta"].values[:, 0].T @ fit.idata_["constant_data/eta_basis"].values.T @ axes[:6].T
    lengths = np.sqrt(rng.chisquare(6, 2000) / np.sum(seen**2 / variances[:, :6], axis=1))
    whole = np.hstack([seen * lengths[:, None], rng.normal(size=(2000, 6))]) @ axes
    whole /= np.linalg.norm(whole, axis=1, keepdims=True)
    np.testing.assert_allclose(fit.summary()["importance"], np.mean(whole**2, axis=0), atol=0.016)
    sines = np.sqrt(1 - (whole @ bg.mean_subspace(fit)[:, 0]) ** 2)
    assert bg.credible_radius(fit, prob=0.5) == pytest.approx(np.median(sines), abs=0.02)

    def doubt(frames, rows, fitted):
        return np.median(np.abs(frames @ rows.T) / (frames @ fitted.T).std(axis=1)[:, None], axis=0)

    cases = fit._posterior.cases(new, 0).X
    ours = doubt(draws["eta"].values[:, 0].T, cases, fit.domains_[0].X)
    np.testing.assert_allclose(ours, doubt(whole, novel, scaled), rtol=0.13)


@pytest.mark.parametrize(
    ("n", "p", "weights", "chosen"),
    [
        (100, 300, np.arange(300) < 3, "sparse"),
        (150, 100, np.full(100, 0.3), "dense"),
        (100, 300, np.zeros(300), "sparse"),
        (400, 330, np.full(330, 0.3), "uniform"),
        (100, 20, np.arange(20) < 3, None),
    ],
)
def test_auto_goes_by_the_kind_of_signal_and_leaves_narrow_data_alone(n, p, weights, chosen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    design = raw_design(["source"], [bg.Domain(X, X @ weights + 0.5 * rng.normal(size=n))])
    record = choose_prior(design, 5, WIDE_PRIORS)
    assert (record and record.chosen) == chosen


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prior": "dense", "likelihood": "inverse"}, "does not go with likelihood='inverse'"),
        ({"prior": "sparse", "max_features": 3}, "does not go with max_features"),
        ({"prior": "sparse", "estimate": "mode"}, "does not go with estimate"),
        ({"prior": "sparse", "sandwich": True}, "does not go with sandwich"),
        ({"prior": "sparse", "prior_sigma": 0.3}, "with a centre"),
        ({"prior": "sparse", "shared": False}, "same columns and share"),
    ],
)
def test_settings_that_contradict_a_wide_prior_are_refused(settings, cause):
    X = np.random.default_rng(0).normal(size=(30, 5))
    with pytest.raises(ValueError, match=cause):
        bg.MCADRegressor(1, **settings).fit(
            X, X[:, 0] + X[:, 1] ** 2, X_target=X, y_target=X[:, 1] ** 3
        )


@pytest.mark.filterwarnings("ignore:The (chains|particles|log evidence)")
def test_a_dense_fit_claims_nothing_of_what_its_rows_do_not_span():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(40, 200)), rng.normal(size=200) / np.sqrt(200)
    y = X @ slopes + 0.1 * rng.normal(size=40)
    fit = bg.MCADRegressor(1, prior="dense", degree=1, draws=200, chains=2, **QUIET)
    effects = fit.fit(X[:30], y[:30]).effects()
    assert np.mean((effects["effect_low"] < slopes) & (slopes < effects["effect_high"])) > 0.75
    with pytest.raises(ValueError, match="vary in other directions"):
        fit.partial_fit(X[30:], y[30:])
