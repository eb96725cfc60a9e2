"""Tables of any library become one matrix, by name, and nothing is left out in silence."""

import datetime
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bayesgrass import BayesgrassWarning
from bayesgrass.data.columns import Encoding

NAN = np.nan
CELLS = {
    "age": [30, None, 50, 40, 20],
    "site": ["b", "a", None, "b", "b"],
    "smokes": [True, False, None, True, False],
    "PatientID": [7, 3, 9, 12, 15],
    "seen": [datetime.date(2020, 1, day) for day in range(1, 6)],
    "remark": [f"a remark, number {k}" for k in range(5)],
}
MATRIX = [[30, 0, 1, 1], [NAN, 1, 0, 0], [50, NAN, NAN, NAN], [40, 0, 1, 1], [20, 0, 1, 0]]
LIBRARIES = {
    "pandas": pd.DataFrame,
    "nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}


@pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
def test_each_library_gives_the_same_matrix_in_any_order(make):
    encoding = Encoding.learn(make(CELLS))
    assert encoding == Encoding(**json.loads(json.dumps(asdict(Encoding.learn(pa.table(CELLS))))))
    assert encoding.columns == ("age", "site=a", "site=b", "smokes")
    assert (encoding.owners, encoding.blocks) == ((0, 1, 1, 2), {"site": slice(1, 3)})
    assert [note.split(".")[0] for note in encoding.notes] == [
        "Left out 'PatientID' (an ID)",
        "Left out 'seen' (dates)",
        "Left out 'remark' (free text)",
    ]
    for names in (reversed(CELLS), ["smokes", "age", "site"]):
        matrix = encoding.encode(make({name: CELLS[name] for name in names}))
        np.testing.assert_array_equal(matrix, MATRIX)


def test_an_unseen_level_is_the_average_and_a_blank_is_missing():
    encoding = Encoding.learn(pd.DataFrame(CELLS))
    new = pd.DataFrame({"age": 1, "site": ["c", " a ", ""], "smokes": True})
    with pytest.warns(BayesgrassWarning, match="'site' has levels that the fit never saw: 'c'"):
        matrix = encoding.encode(new)
    np.testing.assert_array_equal(matrix[:, 1:3], [[0.25, 0.75], [1, 0], [NAN, NAN]])


def test_a_categorical_ignores_its_order_its_unused_levels_and_the_type_of_its_numbers():
    codes = [3, 1, 3, 2]
    first, second = (
        Encoding.learn(pd.DataFrame({"id": pd.Categorical(codes, levels)}))
        for levels in ([1, 2, 3], [9, 3, 2, 1])
    )
    assert first == second
    matrix = first.encode(pd.DataFrame({"id": [2.0, NAN]}))
    np.testing.assert_array_equal(matrix, [[0, 1, 0], [NAN] * 3])


def test_further_tables_add_levels_and_may_lack_columns():
    source, target = pd.DataFrame(CELLS), pd.DataFrame({"site": ["c"] * 4})
    encoding = Encoding.learn(source, target)
    assert encoding.shares[1] == (1 / 8, 3 / 8, 4 / 8)
    matrix = encoding.encode(target, optional=["age", "smokes"])
    np.testing.assert_array_equal(matrix[0], [NAN, 0, 0, 1, NAN])
    with pytest.raises(ValueError, match=r"Missing: \['age', 'smokes'\]"):
        encoding.encode(target)


def test_columns_with_no_names_go_by_position():
    table = pd.DataFrame(CELLS)
    with pytest.warns(BayesgrassWarning, match="valid feature names"):
        np.testing.assert_array_equal(Encoding.learn(table).encode(table.to_numpy()), MATRIX)
    values = np.array(MATRIX)
    encoding = Encoding.learn(values)
    assert encoding.encode(values) is values
    with pytest.raises(ValueError, match="X has 3 features, but SIR is expecting 4"):
        encoding.encode(values[:, :3], owner="SIR")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, np.arange(29) / 2), "?"], r"'a' of X holds numbers as text.*beside '\?'"),
        ([[1]] * 30, "'a' of X holds neither"),
        ([1.0] * 29 + [np.inf], r"infinity \(first in row 29, column 'a'\)"),
        ([None] * 30, "no column to use. Left out 'a' .empty"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(cells, message):
    table = pd.DataFrame({"a": cells})
    with pytest.raises((ValueError, TypeError), match=message):
        Encoding.learn(table).encode(table)


def test_text_in_a_column_of_numbers_is_refused_at_prediction():
    table = pd.DataFrame(CELLS)
    with pytest.raises(ValueError, match=r"\['age'\] of X are not numeric"):
        Encoding.learn(table).encode(table.assign(age="old"))
