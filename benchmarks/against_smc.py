"""Our sampler beside `pm.sample_smc` on wine, each at its defaults with four chains."""

import numpy as np
import pymc as pm
from problems import WINE_EVIDENCE, row, timed, wine

import bayesgrass as bg


def measure() -> list[dict]:
    problem = wine()

    def ours(seed: int):
        return bg.sample_smc(model=problem.model(), random_seed=seed, progressbar=False)

    def peer(**options):
        with problem.peer_model():
            return pm.sample_smc(cores=1, random_seed=0, progressbar=False, **options)

    ours(0), peer(draws=100, chains=1, compute_convergence_checks=False)  # to warm the caches
    runs = [timed(lambda seed=seed: ours(seed)) for seed in range(5)]
    seconds = np.mean([cpu for _, cpu, _ in runs])
    levels = [bg.log_evidence(run).value - run["evidence"]["null"].item() for run, *_ in runs]
    error = np.abs(np.subtract(levels, WINE_EVIDENCE)).max()
    result, peer_seconds, _ = timed(lambda: peer(chains=4, compute_convergence_checks=False))
    by_chain = result["sample_stats"]["log_marginal_likelihood"].values
    peer_error = np.mean([list(chain)[-1] for chain in by_chain]) - WINE_EVIDENCE
    return [
        row(
            "CPU time, wine (theirs ÷ ours)",
            f"{seconds:.2f} s, evidence within {error:.2f} in 5 runs",
            f"pm.sample_smc {peer_seconds:.1f} s, evidence off by {peer_error:.1f}",
            peer_seconds / seconds,
            "at least 60, within 0.3",
        )
    ]
