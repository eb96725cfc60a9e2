"""The smooth link with 20 columns and d = 2, on ten thousand rows and on ten times as many."""

import resource
import sys
from collections.abc import Iterator

from problems import ratio_rows, row, timed

import bayesgrass as bg


def fit(rows: int) -> float:
    _, X, y = ratio_rows(rows, 20)
    return timed(lambda: bg.MCADRegressor(2, link="smooth", random_state=0, cores=1).fit(X, y))[1]


def measure() -> Iterator[dict]:
    fit(300)  # to warm the caches
    few, many = fit(10_000), fit(100_000)
    # The peak is in kilobytes on Linux, and in bytes on macOS. Run this alone for it to be its own.
    unit = 1e9 if sys.platform == "darwin" else 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    ours, peer = f"{many:.0f} s and {peak:.2f} GB for 100,000", f"{few:.0f} s for 10,000"
    yield row("Ten times the rows, smooth link", ours, peer, many / few, "at most 10; 600 s, 2 GB")
