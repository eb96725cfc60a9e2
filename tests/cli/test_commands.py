"""The commands from end to end. Most run in this process, to pay for the imports once."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg
from bayesgrass.cli.app import app
from bayesgrass.cli.terminal import guarded
from bayesgrass.diagnostics.subspace import SubspacePosterior
from bayesgrass.plots.deformation import plot_shape_change

QUICK = ["--draws", 200, "--chains", 2, "--dim", 1]
FEATURES = ["=dose", "[bold]âge", "noise"]
FILES = ["directions.csv", "posterior.nc", "report.html"]


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop, guarded():
        app(list(map(str, arguments)), prog_name="bayesgrass")
    return Run(stop.value.code, out.buffer.getvalue().decode(), err.getvalue())


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)) * [1, 10, 1], columns=FEATURES).round(3)
    y = table["=dose"] + table["[bold]âge"] / 10 + 0.3 * rng.normal(size=n)
    return table.assign(y=y.round(3), id=np.arange(n), grade=np.where(y > 0, "@high", "low"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with data, and the fits ``both``, ``alone`` and ``classes``."""
    home = tmp_path_factory.mktemp("commands")
    simulate(60, 0).to_csv(home / "source.csv", index=False)
    target = simulate(30, 1)
    target.assign(y=target["y"].where(target.index < 20)).to_csv(home / "target.csv", index=False)
    simulate(8, 2).to_csv(home / "new.csv", index=False)
    fits = {
        "both": [
            home / "source.csv",
            "--target",
            home / "target.csv",
            "--response",
            "Y",
            "--drop",
            "grade",
        ],
        "alone": [home / "target.csv", "--response", "y", "--json", "--drop", "grade"],
        "classes": [home / "source.csv", "--response", "grade", "--drop", "y"],
    }
    for name, arguments in fits.items():
        result = run("fit", *arguments, *QUICK, "--out", home / name)
        assert (result.status, result.err) == (0, "")
        (home / f"{name}.txt").write_text(result.out, encoding="utf-8")
    return home


def test_fit_says_what_it_read_and_found(home):
    printed = (home / "both.txt").read_text(encoding="utf-8")
    for words in [
        "regression of 'y'",
        "10 with no response",
        "left out 'id'",
        "[bold]âge",
        "R-hat",
    ]:
        assert words in printed
    assert "One direction was found" in printed
    assert "classification of 'grade'" in (home / "classes.txt").read_text(encoding="utf-8")
    assert sorted(path.name for path in (home / "both").iterdir()) == FILES
    assert "an ID" in (home / "both" / "report.html").read_text(encoding="utf-8")


def test_json_is_all_that_is_printed(home):
    printed = json.loads((home / "alone.txt").read_text())
    assert printed.items() >= bg.load(printed["files"]["posterior"]).findings().items()
    assert printed["task"] == "regression"
    assert printed["input"]["source"].items() >= {"labelled": 20, "features": FEATURES}.items()


def test_directions_hold_the_true_weights(home):
    table = pd.read_csv(home / "both" / "directions.csv")
    assert table["feature"].tolist() == ["'=dose", *FEATURES[1:]]
    weights = table["loading_per_unit"] / table["loading_per_unit"][0]
    assert (np.abs(weights - [1, 0.1, 0]) < [1e-9, 0.015, 0.15]).all()
    assert table["loading"].between(table["low"], table["high"]).all()


def test_predict_gives_the_estimators_numbers_in_the_files_order(home, tmp_path):
    fit, new = bg.load(home / "both" / "posterior.nc"), simulate(8, 2)
    for domain in ("target", "source"):
        options = ["--domain", "source"] if domain == "source" else []
        table = run("predict", home / "both", home / "new.csv", "--prob", 0.5, *options).table()
        np.testing.assert_allclose(table["predicted"], fit.predict(new[FEATURES], domain=domain))
        interval = fit.predict_interval(new[FEATURES], prob=0.5, domain=domain)
        np.testing.assert_allclose(table[["lower", "upper"]], interval)

    messy = new.iloc[::-1, ::-1].rename(columns=str.upper)
    messy.loc[3, "NOISE"] = np.nan
    (tmp_path / "a.csv").write_text("Title\n" + messy.to_csv(sep=";", decimal=","), "utf-8-sig")
    table = run("predict", home / "both", tmp_path / "a.csv").table()
    np.testing.assert_allclose(table["predicted"], fit.predict(new[FEATURES])[::-1], atol=0.2)
    table = run("predict", home / "both", tmp_path / "a.csv", "--skip-incomplete", "--id", "id")
    expected = np.where(new.index == 3, np.nan, fit.predict(new[FEATURES]))
    assert table.table()["ID"].tolist() == list(range(7, -1, -1))
    np.testing.assert_allclose(table.table()["predicted"], expected[::-1])


def test_predict_reads_as_the_fit_did(tmp_path):
    table = simulate(60, 0).set_axis(["T", "âge", "t", "y", "id", "grade"], axis=1)
    table = table.assign(site=["né", "b", "c"] * 20, t=table["t"].mask(table.index == 4, -999))
    header, *rows = table.drop(columns="grade").to_csv(index=False, sep=":").splitlines()
    (data := tmp_path / "a.csv").write_text("\n".join([header, "m:s:g:g::", *rows]), "cp1252")
    flags = ["--sep", ":", "--encoding", "cp1252", "--missing=-999", "--skip-rows", 2]
    assert run("fit", data, "--response", "y", "--out", tmp_path, *flags, *QUICK).status == 0
    fit = bg.load(tmp_path / "posterior.nc")
    expected = fit.predict(table[fit.feature_names_in_].replace(-999, np.nan))
    np.testing.assert_allclose(run("predict", tmp_path, data).table()["predicted"], expected)

    # In another file, row 2 is data. A row of empty cells keeps its place.
    data.write_text("\n".join([header, rows[0], ":::::", rows[1]]).replace(":", ","), "utf-8")
    found = run("predict", tmp_path, data).table()["predicted"]
    np.testing.assert_allclose(found, [expected[0], np.nan, expected[1]])
    table.drop(columns="t").to_csv(data)
    assert "has no column 't'" in run("predict", tmp_path, data).err


def test_columns_with_a_role_reach_the_fit_and_the_predictions(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "age"]).round(3)
    table = table.assign(site=["u", "v", "w"] * 30, days=rng.integers(1, 9, 90), n=[1, 2] * 45)
    table["y"] = rng.poisson(table["days"] * np.exp(0.6 * table["a"] + (table["site"] == "w")))
    table.to_csv(data := tmp_path / "a.csv", index=False)
    flags = "--domain-column site --covariates AGE --weights n --exposure days --link polynomial"
    result = run("fit", data, "--response", "y", "--out", tmp_path, *flags.split(), *QUICK)
    assert result.status == 0, result.err
    fit = bg.load(tmp_path / "posterior.nc")
    assert (fit.family, fit.link, fit.covariates) == ("count", "polynomial", ["age"])
    assert fit._posterior.design.extras(0).weights.tolist() == [1, 2] * 15
    X, days = table[["a", "b", "age"]], table["days"]
    expected = fit.predict(X, sample_domain=table["site"], exposure=days)
    np.testing.assert_allclose(run("predict", tmp_path, data).table()["predicted"], expected)
    found = run("predict", tmp_path, data, "--domain", "W").table()["predicted"]
    np.testing.assert_allclose(found, fit.predict(X, domain="w", exposure=days))
    table.drop(columns="site").to_csv(data)
    assert "a new 'site'" in run("predict", tmp_path, data).err


def test_a_landmark_file_is_fitted_drawn_and_predicted(tmp_path):
    rng = np.random.default_rng(0)
    y, change = rng.normal(size=50), np.outer(np.arange(8) == 2, [0, 8])
    shapes = rng.uniform(200, 400, (8, 2)) + y[:, None, None] * change + rng.normal(size=(50, 8, 2))
    shapes[3, 5] = -1
    blocks = ["LM=8\n" + "".join(f"{a:.2f} {b:.2f}\n" for a, b in points) for points in shapes]
    (data := tmp_path / "a.tps").write_text("".join(f"{b}ID=w{k}\n" for k, b in enumerate(blocks)))
    table = pd.DataFrame({"wing": [f"W{k}" for k in range(50)], "y": y})
    table[:0:-1].to_csv(tmp_path / "y.csv", index=False)
    arguments = ["--responses", tmp_path / "y.csv", "--response", "y", "--out", tmp_path]
    printed = run("fit", data, *arguments, *QUICK).out
    for words in ["by 'wing'", "no row for 'w0'", "Estimated 1 missing", "One direction"]:
        assert words in printed
    assert "Deformation along direction 1" in (tmp_path / "report.html").read_text("utf-8")
    found = run("predict", tmp_path, data).table()
    assert found["specimen"][7] == "w7"
    assert np.abs(found["predicted"] - y).mean() < 0.25

    fit = bg.load(tmp_path / "posterior.nc")
    figure = plot_shape_change(SubspacePosterior(fit), fit._extras["shapes"], 0, 0.9)
    arrows, step = figure.axes[0].collections[-1], figure.axes[0].get_title().split("+")[1]
    # An affine map of the shape takes up a part of the planted change.
    design = np.column_stack([np.ones(8), shapes[4:].mean(axis=0)])
    left = change - design @ np.linalg.lstsq(design, change)[0]
    drawn = np.column_stack([arrows.U, arrows.V]) / float(step.split()[0])
    np.testing.assert_allclose(drawn * np.sign(drawn[2, 1]), left * y.std(), atol=0.8)


def test_predict_gives_class_probabilities(home):
    table = run("predict", home / "classes", home / "source.csv").table()
    assert list(table) == ["predicted", "probability_@high", "probability_low"]
    np.testing.assert_allclose(table.iloc[:, 1:].sum(axis=1), 1)
    assert ((table["predicted"] == "'@high") == (simulate(60, 0)["y"] > 0)).mean() > 0.85


def test_compare_shows_what_compares_and_says_why_the_rest_does_not(home, tmp_path):
    result = json.loads(run("compare", home / "both", home / "alone", "--json").out)
    assert result["evidence"]["fits"] is None
    assert "different data" in result["evidence"]["not_compared"][0]
    alone = json.loads((home / "alone.txt").read_text())["leave_one_out"]["source"]
    best, other = result["leave_one_out"]["fits"].values()
    assert result["leave_one_out"]["fits"][str(home / "alone")]["mae"] == alone["mae"]
    assert other["difference"] == pytest.approx(other["mae"] - best["mae"])

    shutil.copytree(home / "alone", tmp_path / "copy")
    printed = run("compare", home / "classes", home / "alone", tmp_path / "copy").out
    for words in ["0.500", "does not clearly separate", "does not clearly beat", "families"]:
        assert words in printed
    refused = run("compare", home / "alone", home / "classes")
    assert refused.status == 1
    assert "one is a regression and the other a classification" in refused.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --response y --out o", "absent.csv: no such file"),
        ("fit source.csv --response z --out o", "no column 'z'"),
        ("fit source.csv --response y --out o --dim 0", "--dim must be auto or"),
        ("fit source.csv --response y --out o --dim 7", "--dim must be an integer from 1 to"),
        ("fit source.csv --response y --out o --skip-rows x", "such as 2,9-12"),
        ("fit source.csv --response y --out o --encoding x", "not a known text encoding"),
        ("fit source.csv --response y --out o --target-sheet a", "need --target"),
        ("fit source.csv --response y --out both", "Pass --overwrite"),
        ("fit source.csv --response y --out o --responses new.csv", "for landmark files alone"),
        ("fit source.csv --response grade --out o --ordered", "--order low,middle,high"),
        ("fit source.csv --response y --out o --ordered --family count", "is for classes"),
        ("fit source.csv --response y --out o --weights noise", "needs a number from 0 up"),
        ("fit source.csv --response y --out o --family positive", "--family positive needs"),
        ("predict . new.csv", "holds no posterior.nc"),
        ("predict new.csv new.csv", "not a saved bayesgrass fit"),
        ("predict both new.csv --prob 90", "between 0 and 1"),
        ("predict both both/directions.csv", "has no columns '=dose'"),
        ("predict alone new.csv --domain target", "had no domain 'target'"),
        ("compare both", "at least two"),
    ],
)
def test_a_mistake_gets_one_message(home, monkeypatch, command, message):
    monkeypatch.chdir(home)
    before = set(home.rglob("*"))
    result = run(*command.split())
    assert result.status == 1
    assert message in result.err
    assert result.err.count("\n") == 1
    assert set(home.rglob("*")) == before


@pytest.mark.slow
def test_the_demo_scores_held_out_rows_and_spares_a_changed_file(tmp_path):
    first = run("demo", "--out", tmp_path)
    assert (first.status, first.err) == (0, "")
    held_out = pd.read_csv(tmp_path / "held-out.csv")
    table = run("predict", tmp_path, tmp_path / "held-out.csv").table()
    error = (table["predicted"] - held_out["progression"]).abs().mean()
    ours, ridge = (
        next(line for line in first.out.splitlines() if name in line).split()[-3:]
        for name in ("bayesgrass, one", "ridge, both")
    )
    assert float(ours[0]) == round(error, 1) < float(ridge[0]) + 3
    smooth, polynomial = (
        float(next(line for line in first.out.splitlines() if name in line).split()[-3])
        for name in ("bayesgrass, smooth", "bayesgrass, polynomial")
    )
    assert smooth < 4.5 < polynomial  # the noise alone gives 4.0
    assert "Errors on 1000 new batches" in (tmp_path / "batches.html").read_text("utf-8")

    (tmp_path / "report.html").write_text("mine")
    assert "already holds 'report.html'." in run("demo", "--out", tmp_path).err
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.slow
def test_a_second_demo_replaces_its_own_files_and_no_others(tmp_path):
    first = run("demo", "--out", tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert run("demo", "--out", tmp_path) == first
    assert (first.status, (tmp_path / "notes.txt").read_text()) == (0, "mine")


def process(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen(command, **options)


def imported(log):
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    out, log = process("-X", "importtime", "-m", "bayesgrass", "fit", "--help").communicate()
    assert "--response" in out
    assert "typer" in imported(log)
    assert not imported(log) & {"pymc", "pytensor", "arviz", "pandas", "sklearn"}


def test_predict_needs_no_pymc_and_a_closed_pipe_is_quiet(home):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["-X", "importtime", "-m", "bayesgrass", "predict", home / "both", home / "new.csv"]
    child = process(*arguments, stdout=writer)
    os.close(writer)
    _, log = child.communicate()
    assert child.returncode == 1
    assert all(line.startswith("import time:") for line in log.splitlines())
    assert "h5netcdf" in imported(log)
    assert not imported(log) & {"pymc", "pytensor"}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_is_quiet_and_leaves_the_earlier_output(home):
    def contents():
        return {path: Path.read_bytes(path) for path in (home / "both").iterdir()}

    before = contents()
    arguments = ["fit", home / "source.csv", "--response", "y", "--out", home / "both"]
    child = process("-m", "bayesgrass", *arguments, "--overwrite")
    assert child.stdout.readline().startswith("Data:")
    child.send_signal(signal.SIGINT)
    assert (child.communicate()[1], child.returncode) == ("Interrupted.\n", 130)
    assert contents() == before
