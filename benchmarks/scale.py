"""Time and peak memory against the columns, and for ten million rows on Dask.

Each case runs in a process of its own: ``python benchmarks/scale.py CASE``.
"""

import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator

import numpy as np

import bayesgrass as bg

WIDTHS = (10, 30, 100, 300, 1000)


def columns(p: int) -> str:
    """One chain of 200 draws for LAD on every column: 3 classes, 3000 rows, d = 2."""
    import pymc as pm

    y = np.arange(3000) % 3
    X = np.random.default_rng(0).standard_normal((3000, p)) + (np.eye(3, p) * [[1], [1], [0]])[y]
    with pm.Model():
        bg.lad_likelihood("data", bg.Uniform("eta", p=p, d=2), bg.Domain(X, y), 1.0, 3.0, 0.1)
        idata = bg.sample_smc(200, chains=1, random_seed=0, log_likelihood=False)
    return f"{idata['tempering'].sizes['stage']} stages, evidence ± {bg.log_evidence(idata).se:.1f}"


def rows() -> str:
    """`MCADClassifier` with one direction, for two classes in 50 columns with means of 10⁶."""
    import dask.array as da

    X = da.random.default_rng(0).standard_normal((10_000_000, 50), chunks=(100_000, 50))
    y = (da.arange(len(X), chunks=100_000) % 2).astype(np.int8)
    fit = bg.MCADClassifier(1, random_state=0).fit(1e6 + X + y[:, None] * np.eye(50)[0], y)
    angle = bg.geometry.distance(fit.components_.T, np.eye(50, 1))
    return f"{np.degrees(angle):.2f}° from the true direction"


def measure() -> Iterator[dict]:
    # Imported here, so that it adds nothing to the memory of the measured processes.
    from problems import row

    for case in ["rows", *map(str, WIDTHS)]:
        run = subprocess.run([sys.executable, __file__, case], stdout=subprocess.PIPE, text=True)
        run.check_returncode()
        title, target = f"p = {case}", "reported"
        if case == "rows":
            title, target = "10 million rows of 50 columns, on Dask", "under 2 GB"
        yield row(title, run.stdout.strip(), "", np.nan, target)


if __name__ == "__main__":
    import pymc  # noqa: F401  (so that importing it is not timed)

    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    start = time.process_time()
    outcome = rows() if sys.argv[1] == "rows" else columns(int(sys.argv[1]))
    # The peak is in kilobytes on Linux, and in bytes on macOS.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    print(f"{time.process_time() - start:.1f} CPU s, {peak:.2f} GB; {outcome}")
