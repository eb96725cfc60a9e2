"""The data check names what is wrong, and is quiet on clean tables."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from bayesgrass.data.checks import Extent, check_training, misaligned

DIABETES = load_diabetes(as_frame=True, scaled=False).data
CLEAN = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "Student": lambda rng, shape: rng.standard_t(4, shape),
    "counts": lambda rng, shape: rng.poisson(0.3, shape),
    "rare": lambda rng, shape: rng.random(shape) < 0.04,
    "mostly zero": lambda rng, shape: (rng.random(shape) < 0.2) * rng.lognormal(size=shape),
}


@pytest.mark.parametrize("law", CLEAN)
def test_at_most_one_clean_table_in_twenty_raises_an_alarm(law):
    rng, alarms = np.random.default_rng(1), 0
    for n in [50, 100, 400] * 60:
        X = CLEAN[law](rng, (n + n // 4, 8)).astype(float)
        alarms += bool(check_training(X[:n]) + Extent.learn(X[:n]).far_rows(X[n:]))
    assert alarms <= 180 / 20


@pytest.mark.parametrize(("value", "rows"), [(9999, [17]), (260, [3]), (-999, range(20, 45))])
def test_a_slip_or_a_code_is_named_among_gaps(value, rows):
    X = DIABETES.to_numpy(copy=True)
    X[100:150, 2], X[:, 5] = np.nan, np.nan
    assert check_training(X) == []
    X[rows, 2] = value
    (message,) = check_training(X, list(DIABETES))
    assert f"'bmi' of X holds {value}" in message
    assert f"{'s' * (len(rows) > 1)} {rows[0]}" in message


def test_a_column_that_varies_by_rounding_is_named():
    X = DIABETES.assign(sex=DIABETES["bmi"] * 0.1 / DIABETES["bmi"], s1=5.0)
    (message,) = check_training(X.to_numpy(), list(X))
    assert "'sex' of X has hardly any spread" in message


def test_a_row_ten_deviations_out_is_named_and_so_is_one_far_in_every_column():
    X = np.random.default_rng(0).normal(size=(200, 6))
    extent = Extent(**json.loads(json.dumps(asdict(Extent.learn(X[:150])), allow_nan=False)))
    new = X[150:]
    new[0, 1], new[4, 2], new[9] = np.nan, -10, 5
    (message,) = extent.far_rows(new, list("abcdef"))
    assert "rows 4, 9 " in message
    assert "In row 4, 'c' is -10" in message


def test_the_same_labels_in_another_order_are_named():
    y = DIABETES["bmi"]
    assert misaligned(DIABETES, y=y, other=y.set_axis(y.index + 1), array=y.to_numpy()) == []
    (message,) = misaligned(DIABETES, y=y[::-1])
    assert "at position 0, 441 against 0" in message
