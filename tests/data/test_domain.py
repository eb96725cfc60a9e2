import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from bayesgrass import BayesgrassWarning, Domain
from bayesgrass.data import domain as domain_module
from bayesgrass.data import match_domains

X = np.random.default_rng(0).normal(size=(60, 4))
CLASSES = np.tile([2, 0, 1], 20)
VALUES = X[:, 0] + X[:, 1] ** 2


def scatter(rows):
    return np.cov(rows.T, bias=True) * len(rows)


def with_cell(value):
    table = pd.DataFrame(X.copy(), columns=list("abcd"))
    table.loc[7, "c"] = value
    return table


@pytest.mark.parametrize("in_blocks", [False, True])
def test_moments_are_those_of_the_labelled_rows(in_blocks, monkeypatch):
    if in_blocks:
        monkeypatch.setattr(domain_module, "MOST_COPIED_CELLS", 10)
        monkeypatch.setattr("bayesgrass.data.rows.BLOCK_CELLS", 10)
    rng = np.random.default_rng(1)
    rows, y = rng.normal(size=(900, 3)), rng.choice([0, 1, 2, np.nan], 900)
    domain = Domain(rows, y)
    assert_array_equal(domain.counts, [np.sum(y == c) for c in range(3)])
    assert_allclose(domain.means, [rows[y == c].mean(axis=0) for c in range(3)])
    assert_allclose(domain.scatters, [scatter(rows[y == c]) for c in range(3)])
    assert_allclose(domain.scatter, scatter(rows[~np.isnan(y)]))
    assert_array_equal(domain.unlabelled, rows[np.isnan(y)])


def test_joint_moments_hold_the_response():
    assert_allclose(Domain(X, VALUES).joint_scatter, scatter(np.column_stack([X, VALUES])))
    with pytest.raises(ValueError, match="holds classes"):
        _ = Domain(X, CLASSES).joint_mean


def test_large_means_cost_no_accuracy():
    rows = np.round(X * 1024) / 1024
    rows[:, 3] = 0.1
    far = Domain(rows + 2.0**30, CLASSES)
    assert_allclose(far.scatters, Domain(rows, CLASSES).scatters, atol=1e-10)
    assert not far.scatter[3].any()


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (with_cell(np.nan), CLASSES, r"NaN \(first in row 7, column 'c'\)"),
        (with_cell(-np.inf), CLASSES, "infinity"),
        (with_cell(1e200), CLASSES, "over 1e150"),
        (X, CLASSES[:-1], "60 rows but y has 59"),
        (X[:0], [], "no rows"),
        (X[:, 0], CLASSES, "2D array"),
        (X + 1j, CLASSES, "Complex"),
        (with_cell(0).assign(id="text"), CLASSES, r"\['id'\] of X are not numeric"),
        (with_cell(0).set_axis(list("aabc"), axis=1), CLASSES, "repeated column names"),
        (X, np.where(CLASSES, np.inf, 0.5), "y contains infinity"),
        (X, ["a", 1] * 30, "all numbers, all text"),
        (X, X, "1d array"),
    ],
)
def test_bad_data_is_named(rows, y, message):
    with pytest.raises(ValueError, match=message):
        Domain(rows, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "ordinal"}, "kind must be"),
        ({"kind": "classes", "slices": 3}, "slices applies"),
        ({"slices": 1}, "at least 2"),
        ({"slices": [1.0, 0.0]}, "increasing"),
        ({"slices": np.arange(2000.0)}, "limit is 1000"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Domain(X, VALUES, **options)


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        (Domain(X, ["cat"] * 60), "one class, 'cat'"),
        (Domain(X, [0.5] * 60), "constant"),
        (Domain(X), "No row has a response"),
        (Domain(X, VALUES, slices=[100.0]), "one slice"),
    ],
)
def test_the_first_response_must_vary(domain, message):
    with pytest.raises(ValueError, match=message):
        match_domains([domain])


@pytest.mark.parametrize(
    ("y", "kind", "labels"),
    [
        (["dog", "cat", None, " "], "classes", ["cat", "dog"]),
        (pd.Categorical(["dog", "cat", None, None]), "classes", ["cat", "dog"]),
        (pd.Series([1, -1, None, None], dtype="Int64"), "classes", [-1, 1]),
        (np.ma.array([True, False, True, True], mask=[0, 0, 1, 1]), "classes", [False, True]),
        (pd.Categorical([0.5, 1.5, None, None]), "classes", [0.5, 1.5]),
        ([-1.0, 0.5, np.nan, np.nan], "continuous", [0, 1]),
    ],
)
def test_only_missing_responses_are_unlabelled(y, kind, labels):
    domain = Domain(X[:4], y)
    assert (domain.kind, repr(domain.labels)) == (kind, repr(labels))
    assert_array_equal(domain.unlabelled, X[2:4])


def test_many_consecutive_whole_numbers_are_read_as_continuous_with_a_warning():
    with pytest.warns(BayesgrassWarning, match="kind='classes'"):
        assert Domain(X, np.arange(60) // 2).kind == "continuous"


def test_slices_are_even_and_keep_ties_together():
    assert Domain(X, VALUES, slices=5).counts.tolist() == [12] * 5
    assert Domain(X, CLASSES, slices=10).counts.tolist() == [20] * 3
    assert Domain(X, CLASSES, slices=[1.0]).counts.tolist() == [40, 20]
    mostly_zero = Domain(X, np.maximum(np.arange(60.0) - 49, 0), slices=4)
    assert mostly_zero.counts.tolist() == [50, 10]


def test_matching_aligns_classes_and_applies_the_first_cuts():
    source, target = match_domains([Domain(X, CLASSES), Domain(X[:3], [2, 5, 2])])
    assert source.labels == target.labels == [0, 1, 2, 5]
    assert (source.counts.tolist(), target.counts.tolist()) == ([20, 20, 20, 0], [0, 0, 2, 1])
    assert_allclose(target.means[3], X[1])
    assert_allclose(target.scatters[2], scatter(X[[0, 2]]))

    _, target = match_domains([Domain(X, VALUES, slices=[0.0, 2.5]), Domain(X[:3], [1, 2, 3])])
    assert (target.kind, target.counts.tolist()) == ("continuous", [0, 2, 1])
    with pytest.raises(ValueError, match="Some labels are text"):
        match_domains([Domain(X, CLASSES), Domain(X[:2], ["0", "1"])])
    with pytest.raises(ValueError, match="same kind"):
        match_domains([Domain(X, CLASSES), Domain(X, VALUES)])


def test_a_domain_is_cut_loose_from_its_arguments():
    rows, y = X.copy(), VALUES.copy()
    domain = Domain(rows, y)
    rows[:], y[:] = 0, 0
    assert_array_equal(domain.X, X)
    assert_array_equal(domain.y, VALUES)


def test_the_fingerprint_ignores_order_and_slicing_but_no_value():
    fingerprint = Domain(X, VALUES).fingerprint
    assert Domain(X[::-1], VALUES[::-1], slices=7).fingerprint == fingerprint
    assert Domain(X, VALUES[::-1]).fingerprint != fingerprint
    assert Domain(with_cell(0.0), VALUES).fingerprint != fingerprint


@pytest.mark.parametrize("matrix", [np.arange(1.0, 5.0), X[:4, :2]])
def test_a_transformed_domain_is_the_domain_of_the_transformed_rows(matrix):
    rows = (X - 3) @ (np.diag(matrix) if matrix.ndim == 1 else matrix)
    found, expected = Domain(X, VALUES).transformed(3, matrix), Domain(rows, VALUES)
    for name in ("X", "means", "scatters", "joint_scatter"):
        assert_allclose(getattr(found, name), getattr(expected, name))


def test_certain_soft_labels_are_labels():
    partial = Domain(X, np.where(np.arange(60) < 30, CLASSES, np.nan))
    soft, hard = partial.with_soft_labels(np.eye(3)[CLASSES[30:]]), Domain(X, CLASSES)
    for name in ("counts", "means", "scatters", "scatter"):
        assert_allclose(getattr(soft, name), getattr(hard, name))


@pytest.mark.parametrize("y", [VALUES, ["é", "b", None] * 20])
def test_a_domain_survives_netcdf(y, tmp_path):
    domain = Domain(with_cell(0.0), y)
    domain.to_dataset().to_netcdf(tmp_path / "domain.nc", engine="h5netcdf")
    loaded = Domain.from_dataset(xr.load_dataset(tmp_path / "domain.nc", engine="h5netcdf"))
    for name in ("X", "y", "unlabelled", "labels", "columns", "scatters", "fingerprint"):
        assert_array_equal(getattr(loaded, name), getattr(domain, name))
