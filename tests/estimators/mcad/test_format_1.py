"""Each kind of format 1 file loads, and gives what it gave before it was saved."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg

BRANCHES = Path(__file__).parent / "format_1" / "branches"
EXPECTED = json.loads((BRANCHES / "expected.json").read_text(encoding="utf-8"))


def assert_predicts(fit, expected):
    spread = fit.predict_proba if hasattr(fit, "classes_") else fit.predict_interval
    methods = {"predicted": fit.predict, "spread": spread, "scores": fit.transform}
    for domain in {"source", "target"} & expected.keys():
        for key, method in methods.items():
            found = method(expected[domain]["rows"], domain=domain)
            np.testing.assert_allclose(found, expected[domain][key], atol=1e-5, err_msg=key)
    np.testing.assert_allclose(fit.components_, expected["components"], atol=1e-9)
    assert (fit.transfer_ and list(fit.transfer_)) == expected["transfer"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_format_1_fit_is_unchanged_and_survives_saving_again(name, tmp_path):
    fit, expected = bg.load(BRANCHES / f"{name}.nc"), EXPECTED[name]
    assert_predicts(fit, expected)
    findings = fit.findings()
    assert findings["headline"] == expected["headline"]
    assert set(expected["notes"]) <= set(findings["notes"])
    left_out = pd.DataFrame(expected["left_out"]).drop(columns="pareto_k")
    np.testing.assert_allclose(fit.leave_one_out().head(3)[left_out.columns], left_out, atol=1e-5)
    assert sorted(fit.model_.named_vars) == expected["variables"]
    assert_predicts(bg.load(fit.save(tmp_path / "again.nc")), expected)
