"""The API reference lists every public name, as its docstring now stands."""

import runpy
from operator import attrgetter
from pathlib import Path

import pytest

import bayesgrass as bg

PUBLIC = [name for name in bg.__all__ if name != "geometry"]
PUBLIC += [f"geometry.{name}" for name in bg.geometry.__all__]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parent.parent / "docs" / "make_api.py"))


def test_every_public_name_has_a_docstring():
    assert not [name for name in PUBLIC if not attrgetter(name)(bg).__doc__]


def test_every_public_name_is_in_one_group(script):
    listed = " ".join(script["GROUPS"].values()).split()
    assert sorted(listed) == sorted(PUBLIC), "Update GROUPS in docs/make_api.py."


def test_the_page_is_current(script):
    is_current = script["PAGE"].read_text("utf-8") == script["page"]()
    assert is_current, "Run `make api`."
