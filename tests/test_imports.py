"""Imports run one way, and the light parts of the package do not wait for the heavy libraries."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "bayesgrass"
LAYERS = [
    "errors",
    "words",
    "geometry",
    "kernels",
    "data",
    "ops",
    "distributions",
    "likelihoods",
    "inference",
    "diagnostics",
    "modelling",
    "plots",
    "estimators",
    "cli",
]
HEAVY = {"pymc", "pytensor", "arviz", "arviz_base", "arviz_stats", "arviz_plots"}


def imported_names(source, package):
    """The full dotted name of everything that the source imports, at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def forbidden_imports(source, package, layer):
    """The top level's names reach up to the estimators, so they count as a later layer."""
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    return [
        name
        for name in imported_names(source, package)
        if name.split(".")[0] == "bayesgrass" and not allowed & set(name.split(".")[1:2])
    ]


def files_of(layer):
    return [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py*")]


def heavy_libraries_loaded_by(code):
    report = "import sys; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, encoding="utf-8"
    )
    assert run.returncode == 0, run.stderr
    modules = set(run.stdout.splitlines()[-1].split())
    assert "bayesgrass" in modules
    return HEAVY & modules


def test_every_part_of_the_package_has_a_place_in_the_order():
    parts = {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in PACKAGE.rglob("*.py")}
    assert parts - {"__init__", "__main__"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_only_from_those_before_it(layer):
    sources = [path for path in files_of(layer) if path.suffix in (".py", ".pyi")]
    assert sources
    for path in sources:
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        assert not forbidden_imports(path.read_text("utf-8"), package, layer), path


@pytest.mark.parametrize(
    "source",
    [
        "import bayesgrass.plots.style",
        "import bayesgrass as bg",
        "from bayesgrass import summary",
        "from bayesgrass.ops import base",
        "from .. import ops",
        "def late():\n    from ..ops.base import KernelOp",
    ],
)
def test_each_way_of_importing_a_later_layer_is_caught(source):
    assert forbidden_imports(source, "bayesgrass.data", "data")


GEOMETRY = """
import numpy as np
import bayesgrass as bg
bg.geometry.karcher_mean(np.stack([np.eye(3, 1)] * 2))
"""
POINT_ESTIMATORS = """
import numpy as np
import bayesgrass as bg

X, Z = np.random.default_rng(0).normal(size=(2, 60, 4))
y, y_target = X[:, 0] > 0, Z[:, 0] > 0
bg.SIR(1).fit_transform(X, y), bg.LAD(1).fit_transform(X, y)
bg.AdaptedClassifier(bg.RLD(1)).fit(X, y, X_target=Z, y_target=y_target).predict(Z)
bg.CDE, bg.IntermediateSubspaces, bg.GeodesicFlowKernel, bg.InvariantSubspacePath
bg.AdaptedRegressor, bg.Preprocessed, bg.TargetSearchCV
bg.LandmarkFrames, bg.AppearanceFrames, bg.TangentCoordinates, bg.FrameDistances
bg.EDERegressor, bg.EDEClassifier, bg.EDEwPRegressor, bg.EDEwPClassifier
"""
HELP = """
import runpy, sys
sys.argv = ["bayesgrass", "--help"]
try:
    runpy.run_module("bayesgrass", run_name="__main__")
except SystemExit as stop:
    assert not stop.code
"""


@pytest.mark.parametrize(
    "code", [GEOMETRY, POINT_ESTIMATORS, HELP], ids=["geometry", "point estimators", "help"]
)
def test_the_light_parts_load_no_heavy_library(code):
    assert not heavy_libraries_loaded_by(code)
