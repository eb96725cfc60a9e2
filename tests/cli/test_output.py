"""Output is replaced whole and only when asked, and users' text stays text."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bayesgrass.cli.folders import check_folder, writing
from bayesgrass.cli.spreadsheets import as_csv
from bayesgrass.cli.terminal import say, say_table

OLD = {"a": "old", "b": "old", "mine": "old"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, overwrite, then=lambda: None):
    with writing(folder, overwrite) as draft:
        for name in "ab":
            (draft / name).write_text("new")
        then()


@pytest.fixture
def folder(tmp_path):
    for name, text in OLD.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def fail():
    raise OSError("disk full")


def test_only_the_named_files_are_replaced_and_only_when_asked(folder):
    with pytest.raises(ValueError, match=r"already holds 'a', 'b'\. Pass --overwrite"):
        write(folder, False)
    assert contents(folder) == OLD
    write(folder, True)
    assert contents(folder) == OLD | {"a": "new", "b": "new"}


def test_a_failure_leaves_nothing_behind(folder):
    for out in (folder, folder / "new" / "deeper"):
        with pytest.raises(OSError, match="disk full"):
            write(out, True, fail)
        assert contents(folder) == OLD


@pytest.mark.parametrize("failing", range(5))
def test_a_file_that_will_not_move_undoes_the_others(folder, monkeypatch, failing):
    calls, replace = iter(range(99)), Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: fail() if next(calls) == failing else replace(*paths)
    )
    with pytest.raises(OSError, match="disk full"):
        write(folder, True)
    assert contents(folder) == OLD


KILLED = """
import os, sys
from pathlib import Path
from bayesgrass.cli.folders import writing

calls, replace = iter(range(99)), Path.replace
Path.replace = lambda *p: os.kill(os.getpid(), 9) if next(calls) == {} else replace(*p)
with writing(Path(sys.argv[1]), True) as draft:
    for name in "abc":
        (draft / name).write_text("new")
"""


@pytest.mark.skipif(os.name == "nt", reason="It takes symbolic links")
@pytest.mark.parametrize("renames", range(7))
def test_a_killed_run_leaves_the_old_set_or_the_new_and_a_rerun_tidies_up(folder, renames):
    assert subprocess.run([sys.executable, "-c", KILLED.format(renames), folder]).returncode == -9
    shown = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    assert shown == (OLD if renames < 4 else OLD | dict.fromkeys("abc", "new"))
    check_folder(folder, ["a"], True)
    assert contents(folder) == shown
    assert not any(path.is_symlink() for path in folder.iterdir())


def test_a_file_is_not_a_folder(folder):
    for out in (folder / "mine", folder / "mine" / "below"):
        with pytest.raises(ValueError, match="is a file"):
            check_folder(out, ["a"], True)


def test_no_cell_is_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame(
        {
            "=name": ["=1+1", "+a", "-a", "@a", " =a", "a=b"],
            "loading": ["-0.5"] * 5 + ["-1+1"],
            "label": pd.Series([-1, None] * 3, dtype=object),
        }
    )
    header, *rows = csv.reader(io.StringIO(as_csv(table).decode()))
    assert header == ["'=name", "loading", "label"]
    assert [row[0] for row in rows] == ["'=1+1", "'+a", "'-a", "'@a", "' =a", "a=b"]
    assert [row[1:] for row in rows[4:]] == [["-0.5", "-1"], ["'-1+1", ""]]


def test_markup_and_escapes_do_nothing(capsys):
    say("[bold]a[/b] :smile: \x1b[31mred\x1b]0;title\x07")
    say_table("Table", pd.DataFrame({"x": ["1"]}, ["[/]\x1b[2J"]))
    printed = capsys.readouterr().out
    assert "[bold]a[/b] :smile: red" in printed
    assert "[/]" in printed
    assert not {"\x1b", "\x07"} & set(printed)
