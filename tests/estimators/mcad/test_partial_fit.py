"""Adding rows to a fit."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg
from bayesgrass.data.extending import extended

SMALL = {"draws": 200, "chains": 2, "random_state": 0}


def sample(n, seed, column=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, np.sin(1.5 * X[:, column]) + 0.3 * rng.normal(size=n)


def how(fit):
    (chosen,) = fit.choices_.query("subject == 'update'")["chosen"]
    return chosen


@pytest.fixture(scope="module")
def first():
    return bg.MCADRegressor(1, spread="constant", **SMALL).partial_fit(*sample(100, 0))


def test_a_loaded_fit_with_more_rows_is_a_full_run_of_its_model(first, tmp_path):
    fit = bg.load(first.save(tmp_path / "fit.nc")).partial_fit(*sample(15, 1))
    assert how(fit) == "the earlier draws, moved" and fit.domains_[0].n == 115
    np.testing.assert_array_equal(fit.domains_[0].X[:100], first.domains_[0].X)
    full = bg.sample_smc(500, chains=2, model=fit.model_, random_seed=1, log_likelihood=False)
    a, b = bg.log_evidence(fit), bg.log_evidence(full)
    assert a.value == pytest.approx(b.value, abs=4 * np.hypot(a.se, b.se))
    assert bg.credible_radius(fit) == pytest.approx(bg.credible_radius(full, "eta"), rel=0.2)
    rows = sample(5, 2)[0]
    again = bg.load(fit.save(tmp_path / "again.nc"))
    np.testing.assert_array_equal(again.predict(rows), fit.predict(rows))


def test_rows_that_contradict_the_fit_win_when_they_outnumber_it(first):
    fit = deepcopy(first).partial_fit(*sample(400, 1, column=1))
    assert how(fit) == "new draws"
    assert abs(fit.components_[0, 1]) > 0.95 and abs(first.components_[0, 0]) > 0.95


def test_refused_rows_leave_the_fit_as_it_was(first):
    X, y = sample(5, 1)
    for arguments, message in [
        ({"X": X[:, :2]}, "2 features"),
        ({"y": y[:4]}, "lengths differ"),
        ({"y": None}, "y is None"),
        ({"y": np.append(y[:4], np.inf)}, "inf"),
        ({"groups": range(5)}, "needs a fit that was given groups"),
        ({"X_target": X, "y_target": y}, "to add a target"),
        ({"classes": [0, 1]}, "for a classifier"),
    ]:
        with pytest.raises(ValueError, match=message):
            first.partial_fit(**{"X": X, "y": y} | arguments)
    assert first.domains_[0].n == 100


@pytest.mark.parametrize("likelihood", ["inverse", "conditional"])
def test_a_declared_class_can_come_later(likelihood):
    rng = np.random.default_rng(0)
    y = np.repeat(list("abc"), 25)
    X = rng.normal(size=(75, 3)) + np.outer(np.repeat([0, 4, 8], 25), [1, 0, 0])
    fit = bg.MCADClassifier(1, likelihood=likelihood, **SMALL)
    fit.partial_fit(X[:50], y[:50], classes=list("abc"))
    assert fit.predict_proba(X).shape == (75, 3) and "c" not in fit.predict(X[:50])
    with pytest.raises(ValueError, match="none of the fitted classes"):
        fit.partial_fit(X[:1], ["d"])
    assert fit.partial_fit(X[50:], y[50:]).score(X, y) > 0.9


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
def test_new_domains_groups_weights_and_gaps():
    X, y = sample(120, 0)
    table, sites, groups = (
        pd.DataFrame(X, columns=list("abc")),
        np.arange(120) // 40,
        np.arange(120) // 10,
    )
    table.loc[115, "b"], y[117] = np.nan, np.nan
    y += 2.0 * (sites == 2)
    fit = bg.MCADRegressor(1, spread="constant", **SMALL)
    fit.fit(table[:80], y[:80], sample_domain=sites[:80], groups=groups[:80])
    with pytest.raises(ValueError, match="need groups too"):
        fit.partial_fit(table[80:], y[80:], sample_domain=sites[80:])
    rows = {"sample_domain": sites[80:], "groups": groups[80:], "sample_weight": np.full(40, 2.0)}
    fit.partial_fit(table[80:], y[80:], **rows)
    assert [domain.n for domain in fit.domains_] == [40, 40, 39]
    gap = fit.predict(table[:20], domain=2) - fit.predict(table[:20], domain=0)
    assert gap.mean() == pytest.approx(2, abs=0.5)


@pytest.mark.slow
def test_target_rows_alone():
    (X, y), (Z, xi) = sample(100, 0), sample(30, 1)
    fit = bg.MCADRegressor(1, degree=3, shared=True, **SMALL)
    fit.fit(X, y, X_target=Z[:20], y_target=xi[:20])
    fit.partial_fit(None, None, X_target=Z[20:], y_target=xi[20:])
    assert [domain.n for domain in fit.domains_] == [100, 30] and fit.transfer_.helped


def test_a_subsampled_domain_takes_new_rows_into_its_moments():
    X, y = sample(60, 0)
    whole = bg.Domain(X, y, slices=[-0.5, 0.5])
    part = bg.Domain(X[:40], y[:40], slices=whole.cuts)._replace(complete=False)
    joined = extended(part, X[40:], y[40:], X[:0])
    for name in ("counts", "means", "scatters", "joint_scatter"):
        np.testing.assert_allclose(getattr(joined, name), getattr(whole, name))
    assert joined.fingerprint == whole.fingerprint
