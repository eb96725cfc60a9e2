"""A small run of the simulation-based calibration in models/, and the case that must fail."""

import runpy
from pathlib import Path

import pytest

STUDY = Path(__file__).parents[1] / "models" / "simulation_based_calibration.py"
calibrate = runpy.run_path(str(STUDY))["calibrate"]


@pytest.mark.parametrize("model", ["LAD", "conditional"])
@pytest.mark.parametrize(("power", "data_sets"), [(1.0, 30), (3.0, 15)])
def test_only_the_true_likelihood_is_calibrated(model, power, data_sets):
    result = calibrate(model, data_sets, power)
    assert result["calibrated"] == (power == 1), result
