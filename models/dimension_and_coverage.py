"""Whether the estimators' defaults find the true dimension, and their regions the true subspace.

Design A has three classes that differ in mean and spread on a plane. Design B is Li's (1991)
rational function of two directions, fitted with the polynomial link: `smooth_link.py` has the
default one. The noise designs keep those rows, and shuffle A's labels or draw
B's response from a normal law.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import show
from scipy.stats import zscore

import bayesgrass as bg
from bayesgrass.data.designs import OneDomain, design_a, design_b

DESIGNS = {"A": (design_a, bg.MCADClassifier), "B": (design_b, bg.MCADRegressor)}


def bootstrap_sir(data: OneDomain, rng: np.random.Generator) -> tuple[bool, float]:
    """Whether the 90% bootstrap ball about SIR's estimate holds the truth, and its radius."""
    X, truth = zscore(data.X), np.linalg.qr(data.X.std(axis=0)[:, None] * data.subspace).Q
    resamples = [np.arange(len(X)), *rng.integers(len(X), size=(200, len(X)))]
    estimate, *others = (bg.SIR(2).fit(X[rows], data.y[rows]).components_.T for rows in resamples)
    radius = np.quantile(bg.geometry.distance(np.array(others), estimate, "chordal"), 0.9)
    return bg.geometry.distance(truth, estimate, "chordal") <= radius, radius


def one_run(design: str, seed: int, cores: int | None, sandwich: bool) -> dict[str, float]:
    simulate, estimator = DESIGNS[design[0]]
    rng = np.random.default_rng(seed)
    data, is_noise = simulate(rng), design.endswith("noise")
    noise = rng.permutation(data.y) if design[0] == "A" else rng.standard_normal(len(data.y))
    y = noise if is_noise else data.y
    options = {"random_state": seed, "cores": cores}
    options |= {"link": "polynomial", "sandwich": sandwich} if design[0] == "B" else {}
    fit = estimator(**options).fit(data.X, y)
    row = {"says that no direction was found, %": 100.0 * (not fit.summary().attrs["found"])}
    if is_noise:
        return row
    row["true d chosen, %"] = 100.0 * (fit.n_components_ == 2)
    if fit.n_components_ != 2:
        fit = estimator(2, **options).fit(data.X, y)
    inside = bg.in_credible_region(fit, data.subspace, "eta", prob=0.9, units="original")
    covered, radius = bootstrap_sir(data, rng)
    return row | {
        "90% credible region covers, %": 100.0 * inside,
        "its chordal radius": bg.credible_radius(fit, "eta", prob=0.9),
        "SIR's bootstrap region covers, %": 100.0 * covered,
        "SIR's chordal radius": radius,
    }


def main() -> None:
    names = ["A", "B", "A-noise", "B-noise"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--designs", nargs="+", default=names, choices=names)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--sandwich", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    settings = arguments.cores, arguments.sandwich
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for design in arguments.designs:
        runs = [one_run(design, seed, *settings) for seed in range(arguments.runs)]
        show(f"Design {design}, {arguments.runs} runs", pd.DataFrame(runs).mean().to_frame("mean"))


if __name__ == "__main__":
    main()
