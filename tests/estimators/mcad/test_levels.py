"""Many domains, repeated measurements, covariates, weights and exposures."""

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg
from bayesgrass.estimators.mcad.rows import RowArguments, with_row_arguments
from bayesgrass.modelling.design import raw_design
from bayesgrass.modelling.validation import _folds

QUICK = {"draws": 200, "chains": 2, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore:The (chains|particles|log evidence)")


def curve(u):
    return u + np.sin(1.5 * u)


def site(n, seed, column=0, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, curve(X[:, column]) + offset + 0.3 * rng.normal(size=n)


@pytest.fixture(scope="module")
def sites():
    """Three sites on one direction, of which one is small, and one on another."""
    parts = {1: site(70, 0), 2: site(70, 1, offset=2), "odd": site(70, 2, 1), -1: site(4, 3, 0, -1)}
    X, y = (np.concatenate(one) for one in zip(*parts.values(), strict=True))
    labels = [name for name, (rows, _) in parts.items() for _ in rows]
    order = np.random.default_rng(0).permutation(len(y))
    domains = np.array(labels, dtype=object)[order]
    return bg.MCADRegressor(1, **QUICK).fit(X[order], y[order], sample_domain=domains)


def test_each_domain_is_predicted_by_its_own_level_and_direction(sites):
    tests = {2: site(300, 4, offset=2), "odd": site(300, 5, 1), -1: site(300, 6, 0, -1)}
    X, y = (np.concatenate(one) for one in zip(*tests.values(), strict=True))
    order, labels = (
        np.random.default_rng(1).permutation(900),
        np.repeat(np.array([*tests], object), 300),
    )
    predicted = sites.predict(X[order], sample_domain=labels[order])[np.argsort(order)]
    assert np.sqrt(np.mean((predicted - y).reshape(3, -1) ** 2, axis=1)).max() < 0.5
    np.testing.assert_allclose(sites.predict(X[:300], domain=2), predicted[:300])
    assert abs(sites.components_[0, 0]) > 0.98
    scores = sites.transform(X[300:600], domain="odd")[:, 0]
    assert abs(np.corrcoef(scores, X[300:600, 1])[0, 1]) > 0.98


def test_a_new_domain_has_the_populations_wider_law(sites):
    X = site(50, 7)[0]
    new = sites.predict_interval(X)
    np.testing.assert_array_equal(sites.predict_interval(X, sample_domain=["unseen"] * 50), new)
    assert np.diff(new).min() > 2 * np.diff(sites.predict_interval(X, domain=1)).mean()
    with pytest.raises(ValueError, match="not both"):
        sites.predict(X, domain=1, sample_domain=[1] * 50)
    with pytest.raises(ValueError, match="domain must be one of"):
        sites.predict(X, domain="unseen")


def test_the_summary_flags_the_unrelated_domain_and_survives_saving(sites, tmp_path):
    table = sites.domain_summary()
    assert table["rows"].to_dict() == {-1: 4, 1: 70, 2: 70, "odd": 70}
    assert table["related"]["odd"] < 0.1 and table["related"].drop("odd").min() > 0.7
    assert table["angle"]["odd"] > 70 and table["angle"][[1, 2]].max() < 15
    assert np.isnan(table["gain"][-1]) and not table["helped"]["odd"]
    assert "'odd' is probably unrelated" in " ".join(sites.findings()["sentences"])
    loaded = bg.load(sites.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.domain_summary(), table)
    X = site(5, 7)[0]
    np.testing.assert_array_equal(loaded.predict(X, domain="odd"), sites.predict(X, domain="odd"))
    assert "Gain in log score" in loaded.report(tmp_path / "report.html").read_text("utf-8")
    assert len(bg.plot_domains(loaded).axes) == 3


@pytest.mark.slow
@pytest.mark.parametrize("related", [True, False])
def test_a_small_domain_is_helped_by_a_source_only_if_that_has_a_signal(related):
    (X, y), (Z, xi) = site(150, 0), site(15, 1)
    y = y if related else np.random.default_rng(0).permutation(y)
    domains = ["source"] * 150 + ["target"] * 15
    fit = bg.MCADRegressor(1, **QUICK).fit(np.r_[X, Z], np.r_[y, xi], sample_domain=domains)
    assert fit.domain_summary()["helped"]["target"] == related


def test_domains_of_one_row_one_class_or_no_labels_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130, 3))
    y = np.where(rng.logistic(size=130) < 3 * X[:, 0], "yes", "no").astype(object)
    domains = np.repeat(["a lone row", "big", "no labels", "one class"], [1, 99, 20, 10])
    y[100:120], y[120:] = None, "yes"
    fit = bg.MCADClassifier(1, link="polynomial", **QUICK).fit(X, y, sample_domain=domains)
    Z = rng.normal(size=(500, 3))
    shares = {name: fit.predict_proba(Z, domain=name)[:, 1].mean() for name in set(domains)}
    assert shares["one class"] > shares["big"] + 0.1
    assert np.corrcoef(fit.predict_proba(Z, domain="no labels")[:, 1], Z[:, 0])[0, 1] > 0.85


def triplicates(seed, signal):
    rng = np.random.default_rng(seed)
    subjects, groups = rng.normal(size=(20, 8)), np.repeat(np.arange(20), 3)
    y = signal * subjects[:, 0] + rng.normal(size=20)
    noise = 0.05 * rng.normal(size=(60, 9))
    return subjects[groups] + noise[:, :8], y[groups] + noise[:, 8], groups


def test_repeats_make_a_direction_from_noise_unless_their_groups_are_given():
    X, y, groups = triplicates(0, signal=0)
    options = {"link": "polynomial", "degree": 2, **QUICK}
    fooled = bg.MCADRegressor(1, **options).fit(X, y).findings()
    assert fooled["found"] and "near copies" in " ".join(fooled["distrust"])
    fit = bg.MCADRegressor(1, **options).fit(X, y, groups=groups)
    findings = fit.findings()
    assert not findings["found"] and "near copies" not in " ".join(findings["distrust"])
    # A row's own subject would predict it to within 0.05.
    assert findings["leave_one_out"]["source"]["mae"] > 0.5
    assert np.abs(fit.predict(X, groups=groups) - y).mean() < 0.1
    assert np.diff(fit.predict_interval(X)).min() > 2


def test_a_covariate_is_kept_out_of_the_direction_and_the_effects_are_the_slopes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)) * [10, 1, 2], columns=["a", "b", "age"])
    X["arm"] = rng.choice(["placebo", "drug"], 200)
    y = 0.1 * X["a"] + 0.5 * X["age"] + 2 * (X["arm"] == "drug") + 0.2 * rng.normal(size=200)
    fit = bg.MCADRegressor(1, covariates=["age", "arm"], **QUICK).fit(X, y)
    np.testing.assert_allclose(fit.components_[0, 2:], 0, atol=1e-12)
    assert np.std(fit.predict(X) - y) < 0.22
    effects = fit.effects()
    np.testing.assert_allclose(effects["effect"][["a", "b", "age"]], [0.1, 0, 0.5], atol=0.04)
    assert effects["effect"]["arm=drug"] - effects["effect"]["arm=placebo"] == pytest.approx(
        2, abs=0.1
    )
    # The error of a least-squares slope.
    width = effects["effect_high"]["age"] - effects["effect_low"]["age"]
    assert width == pytest.approx(2 * 1.645 * 0.2 / (2 * np.sqrt(200)), rel=0.3)
    assert len(bg.plot_effects(fit).axes[0].get_yticks()) == 5


def test_gaps_in_a_covariate_are_no_evidence_of_a_direction():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y = X[:, 2] + 0.1 * rng.normal(size=80)
    X[::3, 2] = np.nan
    fit = bg.MCADRegressor(max_components=1, covariates=[2], degree=1, **QUICK).fit(X, y)
    assert fit.dimensions_.index[0] == 0
    np.testing.assert_allclose(np.diff(fit.predict_interval(X[:2]))[:, 0], [3.3, 0.33], rtol=0.3)


def test_a_column_that_only_the_target_varies_is_predicted_as_it_was_fitted():
    (X, y), (Z, xi) = site(60, 0), site(20, 1)
    X[:, 3], Z[:, 3] = 0, 1
    model = bg.MCADRegressor(1, degree=3, family="student", shared=True, **QUICK)
    fit = model.fit(X, y, X_target=Z, y_target=xi)
    assert np.diff(fit.predict_interval(Z)).mean() < 2


def test_every_domains_groups_are_spread_over_the_folds():
    groups = np.repeat(np.arange(50), 2)
    X, y = site(100, 0)
    given = RowArguments(sample_domain=groups % 5, groups=groups).checked(X)
    design = with_row_arguments(raw_design(["source"], [bg.Domain(X, y)]), y, given).split()
    for one, index in (design, 3), (design.only(3), 0):
        assert np.bincount(_folds(one, index)).tolist() == [4] * 5


def test_a_weight_is_that_many_copies_of_the_row():
    (X, y), weights = site(40, 0), np.arange(40) % 4
    model = bg.MCADRegressor(1, family="normal", spread="constant", **QUICK | {"draws": 500})
    fit = model.fit(X, y, sample_weight=weights)
    mean, width, evidence = fit.predict(X), bg.credible_radius(fit), bg.log_evidence(fit)
    fit = model.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert np.abs(fit.predict(X) - mean).mean() < 0.02
    assert bg.credible_radius(fit) == pytest.approx(width, rel=0.12)
    assert bg.log_evidence(fit).value == pytest.approx(evidence.value, abs=0.6)


def test_a_counts_mean_is_proportional_to_its_exposure():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(150, 2)), rng.choice([1.0, 10.0], 150)
    counts = rng.poisson(time * np.exp(0.5 * X[:, 0]))
    fit = bg.MCADRegressor(1, degree=1, **QUICK).fit(X, counts, exposure=time)
    np.testing.assert_allclose(
        fit.predict([[0, 0], [1, 0]], exposure=[2, 10]), [2, 16.5], rtol=0.12
    )
    with pytest.raises(ValueError, match="new rows need it too"):
        fit.predict(X)


@pytest.mark.slow
def test_a_target_with_other_columns_shares_a_smooth_link():
    (X, y), (Z, xi), (test, truth) = site(120, 0), site(15, 1, 2, 5), site(300, 2, 2, 5)
    fit = bg.MCADRegressor(1, link="smooth", **QUICK).fit(X, y, X_target=9 * Z[:, 1:], y_target=xi)
    assert np.sqrt(np.mean((fit.predict(9 * test[:, 1:]) - truth) ** 2)) < 0.5
    assert abs(fit.target_components_[0, 1]) > 0.97 and fit.transfer_.probability > 0.5


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"groups": [1, 2]}, "one value for each of the 20 rows"),
        ({}, {"sample_domain": [None] + ["a"] * 19}, "sample_domain is missing in row 0"),
        ({}, {"sample_weight": [1] * 19 + [-1]}, "is -1 in row 19"),
        ({}, {"exposure": [0] * 20}, "above 0"),
        ({"likelihood": "inverse"}, {"groups": [1, 2] * 10}, "'inverse' takes no sample_domain"),
        ({"covariates": ["age"]}, {}, "covariates names 'age'"),
        ({"covariates": [0, 1, 2, 3]}, {}, "none is left"),
    ],
)
def test_bad_arguments_are_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        bg.MCADRegressor(1, **options).fit(*site(20, 0), **arguments)
