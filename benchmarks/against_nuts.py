"""Effective draws of the worst feature's importance for each CPU second, beside nutpie.

Ours come from independent chains: the posterior variance over the variance of the chains' means.
The lowest of many such estimates is low by chance, which counts against us. Our time includes
building the graph. nutpie's includes its tuning, but no compiling at all.
"""

from collections.abc import Iterator

import numpy as np
import nutpie
from arviz_stats.base import array_stats
from problems import Problem, Smooth, kar, ratio_rows, row, timed, wine

import bayesgrass as bg

# Each problem, how many of our chains to run, and the target.
RUNS = [(wine, 200, 8), (kar, 24, 12), (ratio_rows, 32, 5)]


def ours(problem: Problem | Smooth, chains: int) -> float:
    options = {"cores": 1, "log_likelihood": False, "progressbar": False}
    seconds, batches = 0.0, []
    for seed in range(chains // 4):
        idata, cpu, _ = timed(
            lambda s=seed: bg.sample_smc(model=problem.model(), random_seed=s, **options)
        )
        seconds += cpu
        batches.append((idata["posterior"]["eta"].values ** 2).sum(axis=-1))
    importance = np.concatenate(batches)
    effective = importance.var(axis=(0, 1)) / importance.mean(axis=1).var(axis=0, ddof=1)
    return chains * effective.min() / seconds


def peer(problem: Problem | Smooth) -> float:
    compiled = nutpie.compile_pymc_model(problem.peer_model())
    options = {"tune": 400, "chains": 2, "cores": 1, "seed": 0, "progress_bar": False}
    idata, seconds, _ = timed(lambda: nutpie.sample(compiled, draws=1000, **options))
    matrices = idata["posterior"]["Z" if isinstance(problem, Problem) else "eta"].values
    importance = (np.linalg.qr(matrices).Q ** 2).sum(axis=-1)
    return array_stats.ess(np.moveaxis(importance, -1, 0), method="mean").min() / seconds


def measure() -> Iterator[dict]:
    for make, chains, target in RUNS:
        problem = make()
        bg.sample_smc(50, chains=1, model=problem.model(), progressbar=False, log_likelihood=False)
        mine, theirs = ours(problem, chains), peer(problem)
        title = f"Effective draws a CPU second, {problem.name}"
        yield row(title, f"{mine:.1f}", f"nutpie {theirs:.1f}", mine / theirs, f"at least {target}")
