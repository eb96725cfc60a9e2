"""The smooth link at its defaults on simulated designs: error, dimension, and coverage.

M1 to M4 have ten standard normal columns, turned by a random rotation. M1 is Li's (1991) rational
function. The noise designs have no direction.

    uv run python models/smooth_link.py [--runs 25] [--designs M1 M2]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import show
from scipy.stats import ortho_group

import bayesgrass as bg

P, NEW_ROWS = 10, 900
# The seeds below this were used in developing the model.
FIRST_SEED = 3000


class Design(NamedTuple):
    """The response is signal(x) + spread(x)·t, where t has ``dof`` degrees of freedom."""

    rows: int
    subspace: np.ndarray
    signal: Callable[[np.ndarray], np.ndarray | float]
    spread: Callable[[np.ndarray], np.ndarray | float]
    dof: float | None = None

    def simulate(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X = rng.standard_normal((rows, P))
        noise = rng.standard_t(self.dof, rows) if self.dof else rng.standard_normal(rows)
        return X, self.signal(X.T) + self.spread(X.T) * noise


PLANE, FOUR, NONE = np.eye(P, 2), (np.arange(P)[:, None] < 4) / 2, np.eye(P, 0)
DESIGNS = {
    "M1": Design(400, PLANE, lambda x: x[0] / (0.5 + (x[1] + 1.5) ** 2), lambda x: 0.5),
    "M2": Design(200, FOUR, lambda x: np.cos(x[:4].sum(axis=0)), lambda x: 0.3),
    "M3": Design(400, PLANE, lambda x: x[0], lambda x: 0.5 * np.exp(0.7 * x[1])),
    "M4": Design(300, PLANE, lambda x: np.sin(1.5 * x[0]) + x[1] ** 2 / 2, lambda x: 0.3, dof=2),
    "normal-noise": Design(200, NONE, lambda x: 0.0, lambda x: 1.0),
    "heavy-noise": Design(200, NONE, lambda x: 0.0, lambda x: 1.0, dof=2),
}


def one_run(name: str, seed: int) -> dict[str, float]:
    design, rng = DESIGNS[name], np.random.default_rng([seed, list(DESIGNS).index(name)])
    turn, d = ortho_group.rvs(P, random_state=rng), design.subspace.shape[1]
    (X, y), (new, y_new) = design.simulate(design.rows, rng), design.simulate(NEW_ROWS, rng)
    start = time.process_time()
    fit = bg.MCADRegressor(random_state=seed, cores=1, progressbar=False).fit(X @ turn, y)
    row = {"CPU s": time.process_time() - start, "true d": float(fit.dimensions_.index[0] == d)}
    if d == 0:
        return row
    lower, upper = fit.predict_interval(new @ turn, prob=0.9).T
    inside = (lower <= y_new) & (y_new <= upper)
    # Where the spread is constant, the thirds are those of the signal.
    order = np.lexsort(np.broadcast_arrays(design.signal(new.T), design.spread(new.T)))
    row |= {f"third {k + 1}": part.mean() for k, part in enumerate(inside[order].reshape(3, -1))}
    if fit.n_components_ != d:
        fit.set_params(n_components=d).fit(X @ turn, y)
    truth = turn.T @ design.subspace
    return row | {
        "error": float(bg.geometry.distance(fit.components_.T, truth, "chordal")),
        "radius": bg.credible_radius(fit, "eta", prob=0.9),
        "covered": float(bg.in_credible_region(fit, truth, "eta", prob=0.9, units="original")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS), choices=list(DESIGNS))
    arguments, runs = parser.parse_args(), {}
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs):
        for name in arguments.designs:
            runs[name, seed] = one_run(name, seed)
            print(name, seed, pd.Series(runs[name, seed]).round(4).to_json(), flush=True)
    by_design = pd.DataFrame(runs).T.groupby(level=0, sort=False)
    show(
        f"Means of {arguments.runs} runs; the thirds are 90% intervals' coverage",
        by_design.mean(),
        3,
    )
    show("Their standard errors", by_design.sem(), 3)


if __name__ == "__main__":
    main()
