"""Simulation-based calibration (Talts and others 2018) of the marginal likelihoods and the sampler.

Each data set comes from the model's own prior, by code that shares nothing with the likelihoods.
If the posterior is right, the truth's rank among the draws is uniform for any quantity, and
credible regions cover it at their nominal rates. A likelihood that is doubled or halved must fail.

    uv run python models/simulation_based_calibration.py [DATA_SETS]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.compile.mode import Mode
from scipy import stats

import bayesgrass as bg

P, D, DRAWS = 4, 2, 100
LEVELS = (0.5, 0.9)
# All of a table's checks together raise a false alarm about this often.
FALSE_ALARM = 0.01
SCALE, DOF, STRENGTH, CLASSES, CLASS_ROWS = 4.0, 5.0, 1.0, 3, 8
LINK_SCALE, LOCATION, SPREAD, ROWS = 0.7, 1.0, 2.0, 25


class Problem(NamedTuple):
    """How to draw data given a frame, and how to add their likelihood to a model."""

    simulate: Callable[[np.ndarray, np.random.Generator], bg.Domain]
    likelihood: Callable


def normal_rows(count: int, k: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A mean and a covariance in k dimensions from their prior, and rows that follow them."""
    covariance = stats.invwishart(DOF + k - 1, SCALE * np.eye(k)).rvs(random_state=rng)
    mean = rng.multivariate_normal(np.zeros(k), covariance / STRENGTH)
    return mean, covariance, rng.multivariate_normal(mean, covariance, count)


def simulate_classes(basis: np.ndarray, rng: np.random.Generator) -> bg.Domain:
    """The first D coordinates follow their class, and the others one regression on those."""
    inside = np.vstack([normal_rows(CLASS_ROWS, D, rng)[2] for _ in range(CLASSES)])
    _, covariance, common = normal_rows(len(inside), P, rng)
    slopes = np.linalg.solve(covariance[:D, :D], covariance[:D, D:])
    outside = common[:, D:] + (inside - common[:, :D]) @ slopes
    return bg.Domain(np.hstack([inside, outside]) @ basis.T, np.arange(len(inside)) // CLASS_ROWS)


def simulate_response(basis: np.ndarray, rng: np.random.Generator) -> bg.Domain:
    """A Hermite quadratic in two coordinates. The prior puts the whole response near SPREAD."""
    X = rng.standard_normal((ROWS, P))
    u, v = (X @ basis[:, :D]).T
    features = np.column_stack([u, v, (u**2 - 1) / 2**0.5, u * v, (v**2 - 1) / 2**0.5])
    level = np.sqrt(1 + features.shape[1] * LINK_SCALE**2)
    sigma = SPREAD / level / np.sqrt(rng.exponential())
    link = 2 * level * rng.standard_normal() + LINK_SCALE * features @ rng.standard_normal(5)
    return bg.Domain(X, LOCATION + sigma * (link + rng.standard_normal(ROWS)))


PROBLEMS = {
    "LAD": Problem(
        simulate_classes,
        lambda eta, data: bg.lad_likelihood("data", eta, data, SCALE, DOF, STRENGTH),
    ),
    "conditional": Problem(
        simulate_response,
        lambda eta, data: bg.conditional_likelihood(
            "data", eta, data, 2, link_scale=LINK_SCALE, location=LOCATION, spread=SPREAD
        ),
    ),
}


def one_run(problem: Problem, power: float, seed: int) -> dict[str, float]:
    """The truth's ranks, spread over (0, 1), and whether each credible region holds it."""
    rng = np.random.default_rng(seed)
    basis = stats.ortho_group.rvs(P, random_state=rng)
    data, truth = problem.simulate(basis, rng), basis[:, :D]
    with pm.Model():
        term = problem.likelihood(eta := bg.Uniform("eta", p=P, d=D), data)
        pm.Potential("distortion", (power - 1) * term)
        idata = bg.sample_smc(
            DRAWS, chains=1, random_seed=rng, progressbar=False, log_likelihood=False
        )
    at_truth = term.eval({eta: truth}, mode=Mode(linker="py", optimizer=None))
    frames = np.concatenate([truth[None], idata["posterior"]["eta"].values[0]])
    projectors = frames @ frames.mT
    quantities = {
        "importance": projectors[:, 0, 0],
        "off-diagonal": projectors[:, 1, 2],
        "spread": np.sum(projectors * np.cov(data.X.T), axis=(1, 2)),
        "log-likelihood": np.append(power * at_truth, idata["sample_stats"]["loglik"].values[0]),
    }
    ranks = {
        name: (np.sum(values[1:] < values[0]) + rng.random()) / len(values)
        for name, values in quantities.items()
    }
    return ranks | {f"{p:.0%} region": bg.in_credible_region(idata, truth, prob=p) for p in LEVELS}


def calibrate(name: str, data_sets: int, power: float = 1.0) -> dict[str, object]:
    """The p-value of each quantity's uniform ranks, each region's coverage, and the verdict."""
    runs = pd.DataFrame([one_run(PROBLEMS[name], power, seed) for seed in range(data_sets)])
    ranks, regions = runs.iloc[:, : -len(LEVELS)], runs.iloc[:, -len(LEVELS) :]
    # A posterior of the wrong width moves ranks to both ends or to the middle, which folding shows.
    uniform = {
        f"{key} p": min(
            1.0, 2 * min(stats.kstest(x, "uniform").pvalue for x in (rank, abs(2 * rank - 1)))
        )
        for key, rank in ranks.items()
    }
    nominal = [
        stats.binomtest(int(hits), data_sets, level).pvalue
        for hits, level in zip(regions.sum(), LEVELS, strict=True)
    ]
    passed = min(*uniform.values(), *nominal) > FALSE_ALARM / runs.shape[1]
    return {"data sets": data_sets, **uniform, **regions.mean(), "calibrated": bool(passed)}


def main() -> None:
    from common import show

    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    plans = [(1.0, count), (2.0, count // 4), (0.5, count // 4)]
    rows = {(name, power): calibrate(name, n, power) for name in PROBLEMS for power, n in plans}
    table = pd.DataFrame(rows).T.infer_objects().rename_axis(["model", "power"])
    show("Uniformity of the truth's ranks (p-values), and coverage", table, digits=3)


if __name__ == "__main__":
    main()
