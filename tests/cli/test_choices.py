"""Which columns become features, what the response is taken for, and how a target is matched."""

import numpy as np
import pandas as pd
import pytest

from bayesgrass.cli.formats import Source
from bayesgrass.cli.inputs import Choices, read_inputs

N = 24
rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(N, 4)).round(2), columns=["a", "b", "c", "y"])


@pytest.fixture
def read(tmp_path):
    def read(data, target=None, *, missing=None, **choices):
        sources = []
        for name, table in {"source.csv": data, "target.csv": target}.items():
            if table is not None:
                table.to_csv(tmp_path / name, index=False)
            sources.append(None if table is None else Source(tmp_path / name, missing=missing))
        return read_inputs(*sources, Choices("y", **choices))

    return read


def features(inputs, which=0):
    return list(inputs.samples[which].X)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(N) * 7),
        ("PatientID", np.arange(N) // 2 * 13),
        ("Sample No.", np.arange(N) * 3),
        ("anything", rng.permutation(N) + 100),
        ("tube", [f"{7 * k:05}" for k in range(N)]),
        ("visit date", 20210301 + np.arange(N) // 2),
    ],
)
def test_an_id_is_left_out_with_a_note_unless_it_is_kept(read, name, values):
    table = DATA.assign(**{name: values})
    inputs = read(table)
    assert features(inputs) == ["a", "b", "c"]
    assert f"left out {name!r} (an ID)" in inputs.notes[0]
    assert read(table, keep=[name]).samples[0].X[name].tolist() == list(map(float, values))


@pytest.mark.parametrize("name", ["acid", "number", "humid", "index"])
def test_counts_are_features(read, name):
    inputs = read(DATA.assign(**{name: np.arange(N) % 5}))
    assert (features(inputs), inputs.notes) == (["a", "b", "c", name], [])


def test_whole_numbers_that_all_differ_are_used_with_a_note(read):
    inputs = read(DATA.assign(income=np.arange(N) ** 3))
    assert "income" in features(inputs)
    assert "--drop income" in inputs.notes[0]


def test_a_constant_is_no_feature_and_no_response(read):
    assert "left out 'site' (constant)" in read(DATA.assign(site=3)).notes[0]
    with pytest.raises(ValueError, match="must vary"):
        read(DATA.assign(y=3))


def test_text_is_a_category_or_is_left_out(read):
    sites = ["north", "North", "south", "NA"] * 6
    names = [f"Jo {k}" for k in range(N)]
    table = DATA.assign(site=sites, smoker=[True, False] * 12, name=names, ward=np.arange(N) % 3)
    inputs = read(table, categories=["ward"])
    X = inputs.samples[0].X
    assert "left out 'name' (free text)" in inputs.notes[0]
    assert X["site"].cat.codes.tolist() == [0, 0, 1, -1] * 6
    assert (X["smoker"].tolist(), X["ward"].tolist()) == ([1, 0] * 12, list("012" * 8))
    target = read(table, table.assign(site="SOUTH")).samples[1].X
    assert target["site"].tolist() == ["south"] * N


def test_ordered_classes_follow_their_numbers_or_the_order_given(read):
    def classes(labels, order):
        inputs = read(DATA.assign(y=labels * 8), task="classification", order=order)
        return inputs.samples[0].y.cat.categories.tolist()

    assert classes([10.5, 9.5, 2.0], ()) == ["2.0", "9.5", "10.5"]
    assert classes(["high", "low", "mid"], ["Low,mid,high"]) == ["low", "mid", "high"]


def test_a_column_with_a_role_is_no_feature(read):
    inputs = read(DATA.assign(subject=np.arange(N) // 2), roles={"groups": "Subject"})
    assert (features(inputs), inputs.notes) == (["a", "b", "c"], [])
    assert inputs.arguments()["groups"][:3].tolist() == ["0", "0", "1"]


def test_classes_that_are_equal_as_numbers_are_kept_apart(read):
    labels = ["1.1", "1.10", "1.2"] * 8
    assert read(DATA.assign(y=labels), task="classification").samples[0].y.tolist() == labels


def test_columns_are_chosen_and_dropped_by_name(read):
    table = DATA.assign(**{"dose, mg": DATA["a"] ** 2, "A": 0.5 - DATA["b"]})
    assert features(read(table, columns=["C, b", "dose, mg"])) == ["c", "b", "dose, mg"]
    assert features(read(table, drop=["A", "dose, mg"])) == ["a", "b", "c"]
    for choices, message in [
        ({"drop": ["z"]}, "no column 'z'"),
        ({"columns": ["a,y"]}, "is the response"),
        ({"columns": ["a"]}, "two features or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(table, **choices)


@pytest.mark.parametrize(
    ("y", "task", "doubtful"),
    [
        (DATA["y"], "regression", False),
        (np.arange(N) * 3, "regression", False),
        (np.arange(N) % 5, "classification", True),
        ([-1.0, 1.0] * 12, "classification", False),
        (["cat", "dog"] * 12, "classification", False),
        (["+", "-"] * 12, "classification", False),
        (["none", "mild"] * 12, "classification", False),
    ],
)
def test_the_task_follows_the_response(read, y, task, doubtful):
    inputs = read(DATA.assign(y=y))
    assert (inputs.task, inputs.doubtful) == (task, doubtful)
    assert inputs.samples[0].y.tolist() == list(y)


def test_the_task_can_be_set(read):
    assert read(DATA.assign(y=np.arange(N) % 5), task="regression").samples[0].y.dtype == float
    grades = DATA.assign(y=["1", "2", "3", "4+"] * 6)
    with pytest.raises(ValueError, match=r"'4\+'.*--task classification"):
        read(grades)
    assert set(read(grades, task="classification").samples[0].y) == {"1", "2", "3", "4+"}
    with pytest.raises(ValueError, match="Regression needs a number"):
        read(DATA.assign(y=["cat", "dog"] * 12), task="regression")
    with pytest.raises(ValueError, match="too many for classes"):
        read(DATA, task="classification")


def test_short_labels_that_differ_in_case_are_not_guessed(read):
    table = DATA.assign(y=["AA", "Aa", "AA", "BB"] * 6)
    with pytest.raises(ValueError, match="--label-case"):
        read(table)
    assert set(read(table, label_case="keep").samples[0].y) == {"AA", "Aa", "BB"}
    assert set(read(table, label_case="ignore").samples[0].y) == {"AA", "BB"}


def test_na_can_be_a_class(read):
    table = DATA.assign(y=["EU", "NA", "AS"] * 8)
    inputs = read(table)
    assert inputs.samples[0].y.isna().sum() == 8
    assert "--missing ''" in inputs.notes[0]
    assert read(table, missing=[""]).samples[0].y.tolist() == table["y"].tolist()


def test_a_target_is_matched_by_name_and_an_empty_response_is_unlabelled(read):
    target = DATA.assign(y=DATA["y"].where(DATA.index < 5), extra=DATA["a"] / 2).rename(
        columns=str.upper
    )
    inputs = read(DATA, target.iloc[:, ::-1])
    assert inputs.samples[1].X.equals(inputs.samples[0].X)
    np.testing.assert_array_equal(inputs.samples[1].y, target["Y"])
    assert "left out 'EXTRA'" in inputs.notes[0]


def test_labels_agree_across_the_files(read):
    source, target = (DATA.assign(y=y * 8) for y in (["cat", "dog", "dog"], ["DOG", None, "cat"]))
    assert read(source, target).samples[1].y.tolist() == ["dog", None, "cat"] * 8
    source, target = (DATA.assign(y=y * 8) for y in ([0, 1, 1], [1.0, None, 0.0]))
    assert list(map(repr, read(source, target).samples[1].y[:3])) == ["1", "None", "0"]


def test_a_target_may_have_other_columns(read):
    target = DATA.rename(columns={"a": "u", "b": "B"})
    inputs = read(DATA, target)
    assert features(inputs, 1) == ["u", "b", "c"]
    assert "lacks the source's 'a'" in inputs.notes[0]
    with pytest.raises(ValueError, match="--target-columns"):
        read(DATA, target, columns=["a,b"])
    assert features(read(DATA, target, columns=["a,b"], target_columns=["u,c"]), 1) == ["u", "c"]


def test_a_target_without_the_response(read):
    target = DATA.rename(columns={"y": "outcome"})
    inputs = read(DATA, target)
    assert inputs.samples[1].y.isna().all()
    assert "--target-response" in inputs.notes[0]
    assert read(DATA, target, target_response="outcome").samples[1].y.equals(DATA["y"])
    with pytest.raises(ValueError, match="--target-response"):
        read(DATA, target.drop(columns="a"))
