"""A new process that samples wine, beside one that only imports PyMC."""

import os
import subprocess
import sys
import tempfile

from problems import row, timed

FIT = """
import pymc as pm, bayesgrass as bg
from sklearn.datasets import load_wine
X, y = load_wine(return_X_y=True)
with pm.Model():
    domain = bg.Domain((X - X.mean(0)) / X.std(0), y)
    bg.lad_likelihood("data", bg.Uniform("eta", p=13, d=2), domain, 1.0, 3.0, 0.1)
    bg.sample_smc(random_seed=0)
"""


def seconds(code: str, **variables: str) -> float:
    command, environment = [sys.executable, "-c", code], os.environ | variables
    return timed(lambda: subprocess.run(command, env=environment, check=True))[1]


def measure() -> list[dict]:
    bare, warm = (min(seconds(code) for _ in range(3)) for code in ("import pymc", FIT))
    with tempfile.TemporaryDirectory() as empty:
        cold = seconds(FIT, NUMBA_CACHE_DIR=empty)
    peer = f"import pymc {bare:.1f} s"
    return [
        row("A new process fits wine, warm cache", f"{warm:.1f} s", peer, warm / bare, "at most 2"),
        row("The same, first run after installing", f"{cold:.1f} s", peer, cold / bare, "reported"),
    ]
