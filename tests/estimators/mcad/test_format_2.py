"""Each kind of format 2 file loads, and gives what it gave before it was saved."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg

FILES = sorted((Path(__file__).parent / "format_2").glob("*.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_format_2_fit_is_unchanged(path):
    fit, expected = bg.load(path), json.loads(path.with_suffix(".json").read_text("utf-8"))
    rows = expected["rows"]
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    spread = fit.predict_proba if hasattr(fit, "classes_") else fit.predict_interval
    np.testing.assert_allclose(spread(rows), expected["spread"], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(fit.transform(rows), expected["scores"], atol=1e-6)
    assert fit.choices_["chosen"].tolist() == expected["choices"]
    assert sorted(fit.model_.named_vars) == expected["variables"]
