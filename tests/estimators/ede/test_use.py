"""The estimators as they are used: tuning, calibration, real data and bad settings."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

import bayesgrass as bg


def shape_data(n=60, r=7, s=2, seed=0):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(r, s)) + 0.2 * rng.normal(size=(n, r, s))
    frames = bg.LandmarkFrames().fit_transform(shapes)
    signal = (frames * rng.normal(size=(r, s))).sum(axis=(1, 2))
    return shapes, frames, (signal - signal.mean()) / signal.std(), rng.normal(size=n)


def test_a_pipeline_on_a_table_can_be_searched_and_pickled():
    shapes, _, signal, noise = shape_data()
    table, y = pd.DataFrame(shapes.reshape(60, -1)).add_prefix("c"), signal + 0.1 * noise
    model = make_pipeline(bg.LandmarkFrames(), bg.EDEwPRegressor()).set_output(transform="pandas")
    search = GridSearchCV(model, {"edewpregressor__alpha": [1e-3, 1e3]}, cv=3).fit(table, y)
    assert search.best_params_ == {"edewpregressor__alpha": 1e-3} and search.best_score_ > 0.9
    assert search.best_estimator_[-1].feature_names_in_[0] == "frame_0_0"
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(table), search.predict(table))


@pytest.mark.parametrize("selection", ["gcv", "evidence"])
@pytest.mark.parametrize(("n", "r"), [(80, 7), (40, 40)])
def test_intervals_cover_on_average(selection, n, r):
    covered = []
    for seed in range(40):
        _, X, signal, noise = shape_data(n + 100, r, seed=seed)
        y = signal + 0.5 * noise
        fit = bg.EDEwPRegressor(selection=selection).fit(X[:n], y[:n])
        lower, upper = fit.predict_interval(X[n:]).T
        covered.append(np.mean((lower < y[n:]) & (y[n:] < upper)))
    # Four Monte Carlo errors, of 0.01 each.
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("model", [bg.EDEwPRegressor, bg.EDERegressor])
@pytest.mark.parametrize("selection", ["gcv", "cv"])
def test_a_chosen_bandwidth_follows_a_curve_that_the_global_fit_misses(model, selection):
    rng = np.random.default_rng(0)
    t, (base, bend) = rng.uniform(-1, 1, 200), rng.normal(size=(2, 6, 2))
    shapes = base + 0.2 * t[:, None, None] * bend + 0.003 * rng.normal(size=(200, 6, 2))
    X, y = bg.LandmarkFrames().fit_transform(shapes), np.sin(7 * t) + 0.1 * rng.normal(size=200)
    local = model(bandwidth="auto", selection=selection, n_probes=25).fit(X[:160], y[:160])
    assert local.score(X[160:], y[160:]) > 0.85
    assert model().fit(X[:160], y[:160]).score(X[160:], y[160:]) < 0.5


@pytest.mark.parametrize("selection", ["gcv", "evidence", "cv"])
def test_logistic_probabilities_approach_the_true_ones(selection):
    _, X, signal, _ = shape_data(600)
    truth = 1 / (1 + np.exp(-2 * signal))
    labels = np.where(np.random.default_rng(1).random(600) < truth, "dog", "cat")
    fit = bg.EDEwPClassifier(loss="logistic", selection=selection).fit(X, labels)
    # Twelve parameters from 600 labels leave an error near 0.04.
    assert np.abs(fit.predict_proba(X)[:, 1] - truth).mean() < 0.07


def test_separable_classes_keep_finite_coefficients():
    _, X, signal, _ = shape_data()
    fit = bg.EDEwPClassifier(loss="logistic").fit(X, np.sign(signal).astype(int))
    assert np.isfinite(fit.coef_).all() and fit.score(X, np.sign(signal)) > 0.95


def test_many_flat_directions_are_shrunk_unless_the_user_insists():
    _, X, y, _ = shape_data(14, 20, 2)
    assert bg.EDEwPRegressor().fit(X, y).ridge_ == 0
    X = np.linalg.qr(np.eye(20, 5) + 0.1 * np.random.default_rng(0).normal(size=(14, 20, 5))).Q
    assert bg.EDEwPRegressor().fit(X, y).ridge_ == 1
    with pytest.raises(ValueError, match=r"fit the 14 sample.* exactly.* positive `ridge`"):
        bg.EDEwPRegressor(ridge=0).fit(X, y)


def test_a_long_grid_is_scored_as_a_short_one():
    _, X, signal, noise = shape_data()
    grid = np.logspace(-4, 1, 4501)
    for selection in ("gcv", "evidence", "cv"):
        long, short = (
            bg.EDEwPRegressor(alpha=alpha, selection=selection).fit(X, signal + noise)
            for alpha in (grid, grid[::500])
        )
        assert_allclose(long.criterion_[::500], short.criterion_)


def test_wide_rows_with_a_constant_and_a_duplicate_column():
    X = np.random.default_rng(0).normal(size=(20, 60))
    X[:, 0], X[:, 1] = 7.0, X[:, 2]
    fit = bg.EDERegressor().fit(X, X[:, 2] + X[:, 3])
    assert fit.coef_[:2] == pytest.approx([0, fit.coef_[2]], abs=1e-10)
    assert np.isfinite(fit.predict_interval(X + 1)).all()
    assert_allclose(bg.EDERegressor().fit(X, np.full(20, 3.0)).predict(X + 1), 3.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 0}, "alpha must be a positive"),
        ({"alpha": "gcv"}, "alpha must be a positive"),
        ({"selection": "aic"}, "selection must be one of"),
        ({"penalty": "lasso"}, "penalty must be one of"),
        ({"ridge": -1}, "ridge.* must be"),
        ({"bandwidth": -1}, "bandwidth"),
        ({"bandwidth": "auto", "selection": "evidence"}, "no evidence"),
        ({"cv": 3, "selection": "gcv"}, "cannot use groups"),
    ],
)
def test_bad_settings_are_named(settings, message):
    _, X, y, _ = shape_data()
    with pytest.raises(ValueError, match=message):
        bg.EDEwPRegressor(**settings).fit(X, y)


def test_a_missing_label_is_named():
    with pytest.raises(ValueError, match=r"missing .* row 2"):
        bg.EDEwPClassifier().fit(shape_data()[1], ["cat", "dog", None] * 20)


def test_a_local_fit_offers_no_intervals():
    _, X, y, _ = shape_data()
    fit = bg.EDEwPRegressor().fit(X, y)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.predict_interval(X, prob=90)
    with pytest.raises(ValueError, match="not a probability model"):
        fit.set_params(bandwidth=1.0, alpha=1.0).fit(X, y).predict_interval(X)


@pytest.mark.slow
def test_fgnet_leaving_one_person_out(real_data):
    data = real_data("fgnet_landmarks")
    shapes, age = data["landmarks"], data["age"].astype(float)
    root, stage, rows = np.sqrt(age), np.digitize(age, [9, 19]), []
    default = make_pipeline(bg.LandmarkFrames(), bg.EDEwPRegressor())
    published = make_pipeline(
        bg.LandmarkFrames(center=False, align=False),
        bg.EDEwPRegressor(align=False, alpha=np.arange(1, 1001) / 1000),
    )
    for train, test in LeaveOneGroupOut().split(shapes, groups=data["person"]):
        errors = [
            np.abs(model.fit(shapes[train], root[train]).predict(shapes[test]) ** 2 - age[test])
            for model in (default, published)
        ]
        frames = default[0].transform(shapes)
        lower, upper = default[1].predict_interval(frames[test]).T
        stages = bg.EDEwPClassifier().fit(frames[train], stage[train]).predict(frames[test])
        rows.append([*errors, (lower <= root[test]) & (root[test] <= upper), stages == stage[test]])
    mae, published_mae, coverage, accuracy = np.hstack(rows).mean(axis=1)
    assert mae <= 6.25 and published_mae <= 6.15
    assert 0.86 <= coverage <= 0.94 and accuracy >= 0.68


@pytest.mark.parametrize("gap", [np.nan, "", pd.NA])
def test_a_missing_label_is_not_a_class(gap):
    frames = shape_data()[1]
    with pytest.raises(ValueError, match=r"missing .* row 58"):
        bg.EDEwPClassifier().fit(frames, ["cat", "dog"] * 29 + [gap] * 2)


def test_the_grid_reaches_a_column_in_tiny_units():
    rng = np.random.default_rng(0)
    U = rng.normal(size=(600, 12))
    X, y = U * np.r_[np.full(11, 1e4), 1e-2], U[:, -1] + 0.1 * rng.normal(size=600)
    assert bg.EDERegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98
