"""A domain read from Dask is the domain of the same rows in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesgrass import LAD, Domain
from bayesgrass.data import streaming

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
TABLE = pd.DataFrame(X, columns=list("abc"))
# Sorted, so that most blocks lack a class and the last has no response.
RESPONSES = {
    "integers": np.repeat([3, -1, 7], 200),
    "counts": np.arange(600) // 12 * 2,
    "text": np.repeat(np.array(["dog", "cat", "mouse", None]), 150),
    "floats": np.where(np.arange(600) < 450, np.sort(X[:, 0]), np.nan),
    "float classes": np.repeat([1.0, 0.0, 2.0, np.nan], 150),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(found, expected):
    for name in ("kind", "labels", "cuts", "counts", "fingerprint", "complete"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    for name in ("X", "y", "codes", "unlabelled"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert repr(found.labels) == repr(expected.labels)
    extra = ["joint_mean", "joint_scatter"] if expected.kind == "continuous" else []
    for name in ["means", "scatters", *extra]:
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-10)


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("form", ["array", "table", "unknown chunks", "y in memory", "y apart"])
def test_dask_agrees_with_memory(form, response):
    y = RESPONSES[response]
    table = dd.from_pandas(TABLE.assign(y=y), npartitions=5)
    rows, given = {
        "array": (da.from_array(X, (130, 2)), da.from_array(y, 77)),
        "table": (table.drop(columns="y"), table["y"]),
        "unknown chunks": (table[list("abc")].to_dask_array(), table["y"]),
        "y in memory": (table[list("abc")], list(y)),
        "y apart": (table[list("abc")], table["y"].repartition(npartitions=2)),
    }[form]
    expected = Domain(X, list(y) if form == "y in memory" else y)
    assert_same(Domain(rows, given), expected)


def test_empty_partitions_names_and_no_response():
    table = dd.from_pandas(TABLE.assign(y=RESPONSES["integers"]), npartitions=6)
    table = table[table["y"] != -1]
    domain, kept = Domain(table[list("abc")], table["y"]), RESPONSES["integers"] != -1
    assert_same(domain, Domain(X[kept], RESPONSES["integers"][kept]))
    assert domain.columns == list("abc")
    assert_array_equal(Domain(da.from_array(X, 100)).unlabelled, X)


@pytest.mark.parametrize(
    ("response", "options"), [("integers", {}), ("text", {}), ("floats", {"slices": [0.0]})]
)
def test_each_partition_is_loaded_once(response, options):
    whole, loads = TABLE.assign(y=RESPONSES[response]), []

    def load(start):
        loads.append(start)
        return whole[start : start + 100]

    table = dd.from_map(load, range(0, 600, 100), meta=whole[:0])
    Domain(table.drop(columns="y"), table["y"], **options)
    assert sorted(loads) == list(range(0, 600, 100))


def test_large_means_cost_little_accuracy():
    rows, y = np.round(X * 1024) / 1024, np.arange(600) % 3
    far = Domain(da.from_array(rows + 2.0**30, (50, 3)), y)
    # Sums of squares about zero would be wrong by 10⁴ here.
    assert_allclose(far.scatters, Domain(rows, y).scatters, atol=1e-4)


def test_the_kept_rows_are_a_uniform_sample_and_the_moments_cover_all(monkeypatch):
    monkeypatch.setattr(streaming, "MOST_KEPT_CELLS", 0)
    rows = np.column_stack([np.arange(20_000.0), np.random.default_rng(1).normal(size=20_000)])
    y = rows[:, 0] + 0.5
    found, expected = Domain(da.from_array(rows, ((15_000, 4000, 1000), 2)), y), Domain(rows, y)
    assert (found.complete, found.n, len(found.X)) == (False, 20_000, 2000)
    assert_array_equal(found.y, found.X[:, 0] + 0.5)
    assert_array_equal(found.codes, expected.codes[found.X[:, 0].astype(int)])
    assert abs(found.y.mean() - y.mean()) < 4 * y.std() / np.sqrt(2000)
    assert_allclose(found.scatters, expected.scatters)
    assert found.fingerprint == expected.fingerprint


def test_an_estimator_fits_dask_as_it_fits_memory():
    y = X[:, 0] + X[:, 1] ** 2
    lazy = LAD(2).fit(da.from_array(X, 100), da.from_array(y, 100))
    assert_allclose(lazy.components_, LAD(2).fit(X, y).components_, atol=1e-6)


def test_bad_data_is_named():
    y, holed = RESPONSES["integers"], X.copy()
    holed[250, 1] = np.nan
    with pytest.raises(ValueError, match=r"block 2 .* NaN \(first in row 50, column 1\)"):
        Domain(da.from_array(holed, 100), y)
    for short in (y[1:], da.from_array(y[1:], 100)):
        with pytest.raises(ValueError, match="600 rows but y has 599"):
            Domain(da.from_array(X, 100), short)
    with pytest.raises(ValueError, match="no rows"):
        Domain(da.from_array(X)[:0], y[:0])
    with pytest.raises(ValueError, match="2D array"):
        Domain(da.from_array(X[:, 0]), y)
