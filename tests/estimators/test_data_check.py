"""Every point estimator matches columns by name, and names what would spoil its result."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import clone
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, y = X[["age", "bmi", "bp", "s6"]][:150], y[:150]
ESTIMATORS = [
    bg.SIR(1),
    bg.LAD(1),
    bg.CDE(1, mu=1.0),
    bg.GeodesicFlowKernel(1),
    bg.EDERegressor(1),
    bg.AdaptedRegressor(bg.RLD(1)),
    bg.Preprocessed(StandardScaler(), bg.SIR(1)),
]
each = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)


def result(fit, rows):
    return (fit.predict if hasattr(fit, "predict") else fit.transform)(rows)


def warnings_of(call, *args, **kwargs):
    with pytest.warns(bg.BayesgrassWarning) as caught:
        call(*args, **kwargs)
    return " ".join(str(warning.message) for warning in caught)


@each
@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_are_matched_by_name(estimator, make):
    fit = clone(estimator).fit(make(X), y)
    assert list(fit.feature_names_in_) == list(X)
    expected = result(clone(estimator).fit(X.to_numpy(), y), X.to_numpy())
    np.testing.assert_allclose(result(fit, make(X.iloc[:, ::-1])), expected, atol=1e-4)


@each
def test_a_slip_is_named_at_the_fit_and_at_prediction(estimator):
    slipped = X.assign(bmi=X["bmi"].mask(X.index == 17, 9999))
    assert "'bmi' of X holds" in warnings_of(clone(estimator).fit, slipped, y)
    assert "In row 17, 'bmi'" in warnings_of(result, clone(estimator).fit(X, y), slipped)


@each
def test_a_response_in_another_order_is_named(estimator):
    if isinstance(estimator, bg.GeodesicFlowKernel):
        estimator = bg.InvariantSubspacePath(1)  # The kernel takes no response.
    assert "in another order" in warnings_of(clone(estimator).fit, X, y.sort_values())


def test_a_slice_for_each_row_is_named():
    assert "150 rows in 150 slices" in warnings_of(bg.SIR(1, slices=150).fit, X, y + y.index / 200)


def test_tools_for_one_domain_are_named_when_given_a_target():
    model, target = bg.AdaptedRegressor(bg.RLD(1)), {"X_target": X[100:], "y_target": y[100:]}
    search = GridSearchCV(model, {"reducer__shared": [True]}, cv=2)
    assert "Use TargetSearchCV" in warnings_of(search.fit, X[:100], y[:100], **target)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    pipeline.fit(X[:100], y[:100], **{f"adaptedregressor__{k}": v for k, v in target.items()})
    assert "use Preprocessed" in warnings_of(pipeline.predict, X[100:])
