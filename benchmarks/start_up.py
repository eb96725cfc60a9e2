"""A new process that samples wine, beside one that only imports PyMC.

The rows come from a file, so that importing scikit-learn to fetch them is not counted.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
from problems import row, timed, wine

FIT = """
import numpy as np, pymc as pm, bayesgrass as bg
with pm.Model():
    domain = bg.Domain(**np.load({path!r}))
    bg.lad_likelihood("data", bg.Uniform("eta", p=13, d=2), domain, 1.0, 3.0, 0.1)
    bg.sample_smc(random_seed=0)
"""


def seconds(code: str, **variables: str) -> float:
    command, environment = [sys.executable, "-c", code], os.environ | variables
    return timed(lambda: subprocess.run(command, env=environment, check=True))[1]


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path, problem = os.path.join(folder, "wine.npz"), wine()
        np.savez(path, X=problem.X, y=problem.y)
        fit = FIT.format(path=path)
        bare, warm = (min(seconds(code) for _ in range(3)) for code in ("import pymc", fit))
        cold = seconds(fit, NUMBA_CACHE_DIR=folder)
    peer = f"import pymc {bare:.1f} s"
    return [
        row("A new process fits wine, warm cache", f"{warm:.1f} s", peer, warm / bare, "at most 2"),
        row("The same, first run after installing", f"{cold:.1f} s", peer, cold / bare, "reported"),
    ]
