import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayesgrass as bg
from bayesgrass.modelling.laws import Mixture, StudentT


def regressor(n_components=1, **options):
    """The polynomial model. The default is tested in test_smooth_link.py."""
    usual = {"link": "polynomial", "draws": 100, "chains": 2, "random_state": 0}
    return bg.MCADRegressor(n_components, **usual | options)


def sample(n, seed, p=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] + 0.5 * X[:, 0] ** 2 + 0.3 * rng.normal(size=n)


X, Y = sample(120, 0)
Z, XI = sample(25, 1, p=3)


@pytest.fixture(scope="module")
def chosen():
    return regressor("auto", draws=300).fit(pd.DataFrame(X, columns=list("abcd")), Y)


@pytest.fixture(scope="module")
def transferred():
    return regressor(degree=2).fit(X, Y, X_target=5 + 100 * Z, y_target=XI + 3)


def test_auto_finds_the_one_direction_and_keeps_the_table(chosen):
    assert chosen.n_components_ == 1
    assert sorted(chosen.dimensions_.index) == [0, 1, 2]
    assert bg.geometry.distance(chosen.components_.T, np.eye(4, 1)) < 0.1
    assert list(chosen.idata_["posterior"]["feature"]) == list("abcd")
    np.testing.assert_allclose(chosen.idata_["constant_data"]["eta_scale"], X.std(axis=0))
    assert [rv.name for rv in chosen.model_.free_RVs] == ["eta", "data_link_scale"]


def test_intervals_cover_new_rows(chosen):
    rows, y = sample(2000, 2)
    lower, upper = chosen.predict_interval(pd.DataFrame(rows, columns=list("abcd"))).T
    # The noise's SD is known to 6% from 120 rows, which moves the coverage by 2 points.
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.06)


def test_leave_one_out_matches_a_refit(chosen):
    row = int(np.abs(X[:, 0] - 1.5).argmin())
    refit = regressor(draws=300).fit(np.delete(X, row, axis=0), np.delete(Y, row))
    table = chosen.leave_one_out().iloc[row]
    assert table["predicted"] == pytest.approx(refit.predict(X[[row]])[0], abs=0.02)
    interval = refit.predict_interval(X[[row]])[0]
    np.testing.assert_allclose(table[["lower", "upper"]].astype(float), interval, atol=0.04)


def test_units_and_order_of_columns_do_not_matter(chosen):
    order, units = [2, 0, 3, 1], np.array([1, 1e6, 1, 1e-6])
    other = regressor(draws=300, random_state=1).fit(X[:, order] * units, Y)
    importance = chosen.summary()["importance"].to_numpy()[order]
    np.testing.assert_allclose(other.summary()["importance"].sort_index(), importance, atol=0.002)
    expected = chosen.predict(pd.DataFrame(X, columns=list("abcd")))
    np.testing.assert_allclose(other.predict(X[:, order] * units), expected, atol=0.04)


def test_noise_predicts_from_the_null_model_and_says_so():
    noise = np.random.default_rng(5).normal(size=120)
    fit = regressor("auto").fit(X, noise)
    assert (fit.n_components_, fit.dimensions_.index[0]) == (1, 0)
    assert "No direction was found" in str(fit.summary())
    np.testing.assert_allclose(fit.predict(X), noise.mean())


def test_outliers_that_pass_for_a_direction_are_flagged():
    y = np.random.default_rng(5).normal(size=120)
    y[X[:, 1].argmax()] = 25
    with pytest.warns(bg.BayesgrassWarning) as caught:
        regressor().fit(X, y)
    assert any("Heavy tails alone" in str(warning.message) for warning in caught)


def test_a_target_with_other_columns_units_and_offset(transferred):
    rows, y = sample(1000, 3, p=3)
    assert np.abs(transferred.predict(5 + 100 * rows) - 3 - y).mean() < 0.35
    assert np.abs(transferred.predict(X, domain="source") - Y).mean() < 0.3
    assert transferred.target_components_.shape == (1, 3)
    assert transferred.transfer_.helped and not transferred.shared_
    assert transferred.idata_["log_likelihood"].sizes["row"] == 145


def test_a_source_of_noise_leaves_the_target_as_it_would_be_alone(tmp_path):
    # Responses this wide would swamp the target's, if the domains stayed tied.
    noise = 30 * np.random.default_rng(0).permutation(Y)
    options = {"degree": 2, "draws": 400}
    with pytest.warns(bg.BayesgrassWarning, match="No direction was found in the source's"):
        fit = regressor(**options).fit(X, noise, X_target=Z, y_target=XI)
    source, target = regressor(**options).fit(X, noise), regressor(**options).fit(Z, XI)
    assert not fit.transfer_.helped and "a link of its own" in " ".join(fit.findings()["notes"])

    rows, _ = sample(300, 3, p=3)
    width = np.diff(target.predict_interval(rows)).mean()
    assert np.abs(fit.predict(rows) - target.predict(rows)).mean() < 0.02 * width
    assert np.diff(fit.predict_interval(rows)).mean() == pytest.approx(width, rel=0.05)
    both, *parts = (bg.log_evidence(one) for one in (fit, source, target))
    error = np.linalg.norm([both.se, *(part.se for part in parts)])
    assert both.value == pytest.approx(sum(part.value for part in parts), abs=4 * error)

    simulated = fit.sample_posterior_predictive(random_state=0)["posterior_predictive"]["data"]
    assert simulated[..., : len(X)].std() > 10 * simulated[..., len(X) :].std()
    assert np.array_equal(bg.load(fit.save(tmp_path / "fit.nc")).predict(rows), fit.predict(rows))


@pytest.mark.filterwarnings("ignore:No direction was found in the source")
@pytest.mark.slow
def test_untied_and_tied_fits_of_the_same_rows_compare():
    data = {"X": X, "y": np.random.default_rng(0).permutation(Y), "X_target": X[:25]}
    fits = {
        shared: regressor(degree=2, shared=shared, draws=300).fit(**data, y_target=Y[:25])
        for shared in (True, "auto")
    }
    assert fits[True].shared_ and not fits["auto"].shared_
    assert len(bg.compare_evidence({str(key): fit for key, fit in fits.items()})) == 2


def unrelated_target(p):
    """A target at the source's level and noise, whose link is even where the source's is odd."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, p))
    source = {"X": X, "y": X[:, 0] + 0.3 * rng.normal(size=120)}
    return source | {"X_target": rows, "y_target": rows[:, 0] ** 2 + 0.3 * rng.normal(size=40)}


@pytest.mark.slow
def test_a_common_level_and_noise_are_no_tie():
    assert not regressor(degree=2).fit(**unrelated_target(3)).transfer_.helped


@pytest.mark.slow
def test_the_source_gets_no_credit_for_a_prior_on_the_targets_frame():
    centres = np.eye(4)[:1], np.eye(12)[:1]
    prior = {"prior": "wrapped_normal", "prior_components": centres, "prior_sigma": 0.05}
    data = unrelated_target(12)
    fit = regressor(degree=2, **prior).fit(**data)
    alone = regressor(degree=2, **prior | {"prior_components": centres[1]})
    source = regressor(degree=2, **prior | {"prior_components": centres[0]}).fit(X, data["y"])
    parts = bg.log_evidence(source), bg.log_evidence(alone.fit(data["X_target"], data["y_target"]))
    assert not fit.transfer_.helped
    assert bg.log_evidence(fit).value == pytest.approx(sum(one.value for one in parts), abs=1)


def test_one_frame_is_judged_against_the_target_on_its_own_scale():
    data = unrelated_target(4)
    data["X_target"] *= 0.15
    assert not regressor(degree=2, shared=True).fit(**data).transfer_.helped


@pytest.mark.slow
def test_a_strong_source_does_not_vouch_for_the_targets_directions():
    rng = np.random.default_rng(4)
    rows, wild = rng.normal(size=(60, 6)), rng.standard_t(1.5, size=60)
    for noise, text in [
        (wild, "Heavy tails alone explain the target's"),
        (rng.normal(size=60), "No direction was found in the target's"),
    ]:
        with pytest.warns(bg.BayesgrassWarning) as caught:
            regressor().fit(X, Y, X_target=rows, y_target=1000 + 100 * noise)
        assert any(text in str(warning.message) for warning in caught)


@pytest.mark.slow
def test_two_domains_of_noise_are_each_predicted_by_their_own_level():
    y, xi = np.random.default_rng(1).normal(size=120), np.random.default_rng(2).normal(size=25)
    fit = regressor("auto", degree=2, draws=300).fit(X, y, X_target=Z, y_target=50 + xi)
    assert not fit.findings()["found"]
    np.testing.assert_allclose(fit.predict(Z), 50 + xi.mean())
    np.testing.assert_allclose(fit.predict(X, domain="source"), y.mean())


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "shared"), [([0, 1, 2, 3], True), ([3, 2, 1, 0], False)])
def test_the_evidence_decides_between_one_frame_and_two(columns, shared):
    rows, y = sample(40, 4)
    assert regressor(degree=2).fit(X, Y, X_target=rows[:, columns], y_target=y).shared_ is shared


def test_only_missing_responses_are_unlabelled():
    y, xi = np.append(Y[:-1], -1.0), np.full(20, np.nan)
    fit = regressor(degree=2).fit(X, y, X_target=X[:20], y_target=xi)
    assert [domain.n for domain in fit.domains_] == [120, 0] and fit.transfer_ is None
    with pytest.raises(ValueError, match="needs labelled rows"):
        fit.fit(X, y, X_target=Z[:20], y_target=xi)
    assert fit.predict(X[:3]).shape == (3,)  # the failed fit left the earlier one whole


@pytest.mark.parametrize(
    "options",
    [
        {"likelihood": "published", "prior": "wrapped_normal", "penalty": "mean"},
        {"prior": "procrustean", "degree": 2, "estimate": "mode"},
        {"likelihood": "inverse", "penalty": "covariance"},
    ],
)
def test_options_that_count_the_data_twice_offer_no_evidence(options):
    fit = regressor(**options).fit(X, Y, X_target=Z, y_target=XI)
    assert bg.geometry.distance(fit.components_.T, np.eye(4, 1)) < 0.3
    assert np.corrcoef(fit.predict(Z), XI)[0, 1] > 0.6
    with pytest.raises(ValueError, match="offers no evidence"):
        bg.log_evidence(fit)


def test_a_tight_prior_holds_the_direction_in_the_users_units():
    centre, units = np.array([[1.0, 0.1, 0, 0]]), np.array([1, 10, 1, 1])
    fit = regressor(prior="procrustean", prior_components=centre, prior_sigma=0.002, degree=1)
    fit.fit(X * units, Y)
    assert bg.geometry.distance(fit.components_.T, centre.T / np.linalg.norm(centre)) < 0.01
    assert bg.log_evidence(fit).se < 1


def test_wide_and_constant_columns():
    rows, y = sample(20, 6, p=60)
    rows[:, 5], rows[:, 6] = 1.0, rows[:, 0]
    wide = regressor(degree=1, prior="uniform").fit(rows, y)
    assert wide.components_.shape == (1, 60) and np.isfinite(wide.predict_interval(rows)).all()
    assert "principal components" in wide.idata_["posterior"].attrs["notes"]
    narrow = regressor(degree=2).fit(np.column_stack([X, np.full(120, 0.1)]), Y)
    assert narrow.summary()["importance"][4] == 0


def test_predictive_draws(chosen):
    tree = chosen.sample_posterior_predictive(random_state=0)
    draws = tree["posterior_predictive"]["data"]
    np.testing.assert_array_equal(tree["observed_data"]["data"], Y)
    assert float(draws.std(("chain", "draw")).median()) == pytest.approx(0.31, abs=0.06)
    assert np.corrcoef(draws.mean(("chain", "draw")), Y)[0, 1] > 0.9
    prior = chosen.sample_prior_predictive(300, random_state=0)["prior_predictive"]["data"]
    assert abs(np.corrcoef(prior.median(("chain", "draw")), Y)[0, 1]) < 0.6
    assert "posterior_predictive" not in chosen.idata_.children


def test_a_pickled_fit_predicts_alike_and_rebuilds_its_model(transferred):
    copy = pickle.loads(pickle.dumps(transferred))
    np.testing.assert_array_equal(copy.predict_interval(Z), transferred.predict_interval(Z))
    assert copy.model_.named_vars.keys() == transferred.model_.named_vars.keys()


def test_mixture_quantiles_match_student_t():
    law = StudentT(np.full((500, 1), 2.0), np.full((500, 1), 3.0), dof=6.0)
    np.testing.assert_allclose(Mixture(law).interval(0.9)[0], stats.t.interval(0.9, 6, 2, 3), 2e-3)


@pytest.mark.parametrize(
    ("options", "rows", "y", "message"),
    [
        ({}, np.where(X > 2, np.inf, X), Y, "infinity"),
        ({}, X, Y[:-1], "lengths differ"),
        ({}, X, 0 * Y, "constant"),
        ({"n_components": 5}, X, Y, "from 1 to 4"),
        ({"penalty": "mean"}, X, Y, "two domains"),
        ({"likelihood": "direct"}, X, Y, "likelihood must be"),
    ],
)
def test_bad_input_is_named(options, rows, y, message):
    with pytest.raises(ValueError, match=message):
        regressor(**options).fit(rows, y)


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), regressor())
    search = GridSearchCV(pipeline, {"mcadregressor__degree": [1, 2]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"mcadregressor__degree": 2}


# The checks' tiny and degenerate data sets rightly draw our warnings.
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_scikit_learn_conventions():
    expected = {"check_sample_weight_equivalence_on_dense_data": "equal within Monte Carlo error"}
    estimator = regressor(degree=1, draws=20, chains=1)
    check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
