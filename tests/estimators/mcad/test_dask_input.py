"""Dask input of which only a subsample is kept gives the posterior of all its rows."""

import dask
import dask.array as da
import numpy as np
import pytest

import bayesgrass as bg
from bayesgrass.data import streaming

RNG = np.random.default_rng(0)
CLASSES = np.arange(4000) % 2
X = RNG.normal(size=(4000, 4)) + np.outer(CLASSES, [1, 0.5, 0, 0])
NUMBERS = X[:, 2] + RNG.normal(size=4000)
OPTIONS = {"draws": 200, "chains": 2, "random_state": 0, "progressbar": False}


@pytest.fixture(autouse=True)
def few_kept_rows(monkeypatch):
    monkeypatch.setattr(streaming, "MOST_KEPT_CELLS", 0)
    monkeypatch.setattr(streaming, "FEWEST_KEPT_ROWS", 500)
    with dask.config.set(scheduler="synchronous"):
        yield


def lazy(*arrays):
    return [da.from_array(array, 1000) for array in arrays]


@pytest.mark.parametrize(
    ("kind", "y", "options"),
    [
        (bg.MCADClassifier, CLASSES, {"covariance": "shared"}),
        (bg.MCADClassifier, CLASSES, {"covariance": "separate"}),
        (bg.MCADRegressor, NUMBERS, {"likelihood": "inverse"}),
        (bg.MCADRegressor, NUMBERS, {"likelihood": "conditional", "degree": 1}),
    ],
)
def test_the_posterior_is_that_of_all_the_rows(kind, y, options, tmp_path):
    found = kind(1, **options, **OPTIONS).fit(*lazy(X, y))
    expected = kind(1, **options, **OPTIONS).fit(X, y)
    assert not found.domains_[0].complete
    # The subsample alone would be nearly three times as unsure.
    radius = bg.credible_radius(expected, "eta")
    assert bg.credible_radius(found, "eta") == pytest.approx(radius, rel=0.25)
    assert bg.geometry.distance(found.components_.T, expected.components_.T) < radius / 3
    one, other = bg.log_evidence(found), bg.log_evidence(expected)
    assert one.value == pytest.approx(other.value, abs=4 * np.hypot(one.se, other.se))
    loaded = bg.load(found.save(tmp_path / "fit.nc"))
    assert np.array_equal(loaded.predict(X[:50]), found.predict(X[:50]))


def test_soft_labels_beside_a_subsampled_source():
    target = np.where(np.arange(200) < 40, CLASSES[:200], np.nan)
    fit = bg.MCADClassifier(1, **OPTIONS).fit(*lazy(X, CLASSES), X_target=X[:200], y_target=target)
    assert [domain.has_soft_labels for domain in fit.domains_] == [False, True]


def test_a_likelihood_that_needs_every_row_is_refused():
    with pytest.raises(ValueError, match="needs every row"):
        bg.MCADClassifier(1, likelihood="conditional", **OPTIONS).fit(*lazy(X, CLASSES))
