"""The findings and the report of real fits."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bayesgrass.estimators.mcad import MCADClassifier, MCADRegressor

QUICK = {"draws": 400, "chains": 2, "random_state": 0, "progressbar": False}


@pytest.fixture(scope="module")
def rows():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "<b>", "c"])


@pytest.fixture(scope="module")
def fit(rows):
    y = rows["<b>"] + np.random.default_rng(1).normal(0, 0.3, 120)
    return MCADRegressor(1, **QUICK).fit(rows, y)


def test_a_real_signal_is_found_and_named(fit):
    findings = json.loads(json.dumps(fit.findings(), allow_nan=False))
    assert findings["headline"] == "One direction was found." and findings["distrust"] == []
    assert findings["frames"][0]["leading_features"][0]["feature"] == "<b>"
    mae = 0.3 * np.sqrt(2 / np.pi)
    assert findings["leave_one_out"]["source"]["mae"] == pytest.approx(mae, abs=0.06)


@pytest.mark.parametrize("estimator", [MCADRegressor, MCADClassifier])
def test_real_noise_is_reported_as_no_direction(estimator, rows):
    y = np.random.default_rng(2).normal(size=120)
    fit = estimator(1, **QUICK).fit(rows, y if estimator is MCADRegressor else y > 0)
    assert "No direction was found" in repr(fit.summary())
    assert "No direction was found" in fit._repr_html_()


@pytest.mark.slow
def test_a_stored_fit_reports_without_pymc(fit, tmp_path):
    (tmp_path / "fit.pickle").write_bytes(pickle.dumps(fit))
    program = (
        "import pathlib, pickle, sys;"
        "pickle.loads(pathlib.Path('fit.pickle').read_bytes()).report('report.html');"
        "print([name for name in ('pymc', 'pytensor') if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.stdout.strip() == b"[]", run.stderr
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "eta ~ " in page and "Tempering" in page
