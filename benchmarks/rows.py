"""Sampling time with ten times the rows, for the likelihoods that need only moments."""

import numpy as np
import pymc as pm
from problems import row, timed

import bayesgrass as bg


def seconds(likelihood: str, n: int) -> float:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 13))
    domain = bg.Domain(X, X[:, 0] + rng.standard_normal(n), slices=4)
    with pm.Model():
        eta = bg.Uniform("eta", p=13, d=1)
        if likelihood == "inverse":
            bg.lad_likelihood("data", eta, domain)
        else:
            bg.conditional_likelihood("data", eta, domain, degree=1)
        return timed(lambda: bg.sample_smc(random_seed=0, cores=1, progressbar=False))[1]


def measure() -> list[dict]:
    rows = []
    for likelihood in ("inverse", "linear conditional"):
        _, few, many = (seconds(likelihood, n) for n in (100, 2000, 20_000))
        title = f"Ten times the rows, {likelihood}"
        rows.append(
            row(title, f"{many:.2f} s for 20,000", f"{few:.2f} s for 2000", many / few, "at most 2")
        )
    return rows
