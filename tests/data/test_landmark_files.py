"""Each landmark format gives the same specimens, and a fault is named with its line."""

import numpy as np
import pytest

import bayesgrass as bg

NAMES = ["ant", "bee", "cat"]


def specimens(axes):
    X = np.random.default_rng(axes).uniform(-50, 50, (3, 6, axes)).round(3)
    X[1, 2] = np.nan
    return X


def rows(points, code, sep=" "):
    return [sep.join(code if np.isnan(v) else f"{v:.3f}" for v in point) for point in points]


def tps(X):
    for name, points in zip(NAMES, X, strict=True):
        yield from [f"LM{'3' * (X.shape[2] == 3)}=6", *rows(points, "-1.000")]
        yield from ["CURVES=1", "POINTS=2", *rows(X[0, :2], ""), "IMAGE=other.jpg", f"ID={name}"]
        yield "SCALE=0.5"


def tps_named_at_the_top(X):
    for name, points in zip(NAMES, X, strict=True):
        yield from [f"lm=6\t{name}", *rows(points, "NA", "\t"), ""]


def nts(X):
    yield from ['"a comment', f"1 3L {X[0].size} 1 -77 dim={X.shape[2]}", *NAMES]
    for points in X:
        yield from ["", *rows(points, "-77.0")]


def nts_by_rows(X):
    yield f"1 3b {X[0].size} 1 999 DIM={X.shape[2]}"
    for name, points in zip(NAMES, X, strict=True):
        yield " ".join([name, *rows(points, "999")])


def morphologika(X):
    yield from ["[Individuals]", "3", "[landmarks]", "6", "[dimensions]", str(X.shape[2])]
    yield from ["[names]", *NAMES, "[rawpoints]"]
    for name, points in zip(NAMES, X, strict=True):
        yield from [f"'{name}", *rows(points, "9999")]
    yield from ["[wireframe]", "1 2"]


FORMATS = [tps, tps_named_at_the_top, nts, nts_by_rows, morphologika]


def read(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    return bg.read_landmarks(tmp_path / "a.txt")


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("write", FORMATS)
def test_each_format_gives_the_specimens(tmp_path, write, axes):
    text = "\n".join(write(specimens(axes)))
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace(".", ",")):
        found = read(tmp_path, variant)
        np.testing.assert_array_equal(found.coordinates, specimens(axes))
        assert found.names == NAMES
        np.testing.assert_array_equal(found.scales, [0.5 if write is tps else np.nan] * 3)


def test_a_folder_of_pts_files_gives_a_specimen_for_each(tmp_path):
    for name, points in zip(NAMES, specimens(3), strict=True):
        lines = ["version: 1", "n_points:  6", "{", *rows(points, "-1"), "}"]
        if name == "cat":
            lines = ["Version 1.0", "6", *(f"S{k:03} {v}" for k, v in enumerate(lines[3:-1]))]
        (tmp_path / f"{name}.pts").write_text("\n".join(lines))
    found = bg.read_landmarks(tmp_path)
    np.testing.assert_array_equal(found.coordinates, specimens(3))
    assert found.names == NAMES


@pytest.mark.parametrize("write", [tps, tps_named_at_the_top, nts, morphologika])
@pytest.mark.parametrize(
    ("fault", "message"),
    [(None, "has 5 landmarks"), ("1.5", "1 coordinate, and 2"), ("1.5 2.O", "'2.O' is not a")],
)
def test_a_bad_specimen_is_named_with_its_line(tmp_path, write, fault, message):
    lines = list(write(specimens(2)))
    at = next(k for k, line in enumerate(lines) if line.startswith(f"{specimens(2)[1, 4, 0]:.3f}"))
    lines[at : at + 1] = [fault] if fault else []
    line = at + 1 if fault else f"({at - 4}|{at - 3})"  # where the specimen starts
    with pytest.raises(ValueError, match=f"specimen 'bee', line {line}: .*{message}"):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "not a TPS"),
        ("LM=many", "line 1: a count"),
        ("LM=0\nCURVES=1\nPOINTS=1\n1 2", "Curves and outlines are not read"),
        ("LM=1\n1 2\nLM=1\n1 2\nLM=2\n1 2\n3 4", "'3', line 5: it has 2 landmarks, but most"),
        ("1 1 6 0\n1 2 3 4 5 6", "dim=2 and dim=3"),
        ("1 3 4 0\n1 2\n3 4", "says 3 specimens"),
        ("[individuals]\n1", r"no \[landmarks\] section"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_minus_one_is_a_place_on_a_grid_about_the_origin(tmp_path):
    square = read(tmp_path, "LM=4\n-1 -1\n-1 1\n1,1\n1, -1")
    assert square.coordinates.tolist() == [[[-1, -1], [-1, 1], [1, 1], [1, -1]]]


@pytest.mark.parametrize(
    ("name", "shape", "first", "missing"),
    [
        ("SMF-55933_C.tps", (1, 16, 2), [363, 1244], [7, 8, 13]),
        ("Phacops_flat_20230619.tps", (144, 21, 3), [10.0, 10.228, 9.978], []),
        ("Rovinsky_etal_Morphologika.txt", (14, 381, 3), [-1.439, -125.1604, 38.1847], []),
        ("rsos170685_si_002.nts", (81, 48, 3), [793.81812, 565.41772, 1843.5122], []),
        ("tongue.pts", (1, 19, 2), [324.77, 673.85], []),
    ],
)
def test_real_files(name, shape, first, missing, real_file):
    X = bg.read_landmarks(real_file(f"landmark_files/{name}")).coordinates
    assert (X.shape, X[0, 0].tolist()) == (shape, first)
    assert np.flatnonzero(np.isnan(X).any(axis=2)).tolist() == missing
