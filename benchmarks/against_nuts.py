"""Effective draws of the worst feature's importance for each CPU second, beside nutpie.

Ours come from independent chains: the posterior variance over the variance of the chains' means.
The lowest of many such estimates is low by chance, which counts against us. Our time includes
building the graph. nutpie's includes its tuning, but no compiling at all.
"""

from collections.abc import Iterator

import numpy as np
import nutpie
from arviz_stats.base import array_stats
from problems import Problem, kar, row, timed, wine

import bayesgrass as bg

# Tempering costs the same however many draws follow, as tuning does, so both lengths are shown.
RUNS = [
    (wine, 1000, None, 400),
    (wine, 10_000, 200, 100),
    (kar, 1000, None, 32),
    (kar, 5000, 200, 8),
]


def ours(problem: Problem, draws: int, particles: int | None, chains: int) -> float:
    options = {"particles": particles, "cores": 1, "log_likelihood": False, "progressbar": False}
    seconds, batches = 0.0, []
    for seed in range(chains // 4):
        idata, cpu, _ = timed(
            lambda s=seed: bg.sample_smc(draws, model=problem.model(), random_seed=s, **options)
        )
        seconds += cpu
        batches.append((idata["posterior"]["eta"].values ** 2).sum(axis=-1))
    importance = np.concatenate(batches)
    effective = importance.var(axis=(0, 1)) / importance.mean(axis=1).var(axis=0, ddof=1)
    return chains * effective.min() / seconds


def peer(compiled, draws: int) -> float:
    options = {"tune": 400, "chains": 2, "cores": 1, "seed": 0, "progress_bar": False}
    idata, seconds, _ = timed(lambda: nutpie.sample(compiled, draws=draws, **options))
    importance = (np.linalg.qr(idata["posterior"]["Z"].values).Q ** 2).sum(axis=-1)
    return array_stats.ess(np.moveaxis(importance, -1, 0), method="mean").min() / seconds


def measure() -> Iterator[dict]:
    bg.sample_smc(50, model=wine().model(), progressbar=False)
    compiled = {make: nutpie.compile_pymc_model(make().peer_model()) for make in (wine, kar)}
    for make, draws, particles, chains in RUNS:
        problem = make()
        mine, theirs = ours(problem, draws, particles, chains), peer(compiled[make], draws)
        title = f"Effective draws a CPU second, {problem.name}, {draws} draws a chain"
        setting = "defaults" if particles is None else f"particles={particles}"
        yield row(
            title, f"{mine:.1f} ({setting})", f"nutpie {theirs:.1f}", mine / theirs, "at least 5"
        )
