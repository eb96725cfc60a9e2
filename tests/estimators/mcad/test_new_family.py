"""The family that the architecture page adds is fitted, scored and saved like any other."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from scipy import stats

import bayesgrass as bg
from bayesgrass.likelihoods.families import FAMILIES
from bayesgrass.modelling.saving.schema import RECORDS

PAGE = Path(__file__).parents[3] / "docs" / "architecture.md"


def test_the_pages_family_works_throughout(monkeypatch, tmp_path):
    module = ModuleType("poisson")
    monkeypatch.setitem(sys.modules, "poisson", module)
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1], vars(module))
    monkeypatch.setitem(FAMILIES, "poisson", module.Poisson)
    monkeypatch.setitem(RECORDS, "poisson", (module.Poisson, "rate"))

    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3))
    means = np.exp(1.5 + np.sin(X[:, 1]))
    y = rng.poisson(means)
    fit = bg.MCADRegressor(1, family="poisson", draws=200, chains=2, random_state=0)
    fit = bg.load(fit.fit(X[:200], y[:200]).save(tmp_path / "fit.nc"))

    assert abs(fit.components_[0, 1]) > 0.98
    best = stats.poisson.logpmf(y, means)
    assert fit.predict_log_density(X, y)[200:].mean() == pytest.approx(best[200:].mean(), abs=0.05)
    assert fit.leave_one_out()["log_density"].mean() == pytest.approx(best[:200].mean(), abs=0.05)
    lower, upper = fit.predict_interval(X[200:]).T
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) > 0.88
