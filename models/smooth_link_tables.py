"""The smooth link at its defaults on real tables, by held-out log density, and on NACA0012.

The peers are Gaussian processes with a length scale for each column, on y and on log y, and for
counts and grades the negative binomial and ordered logit regressions.

    uv run python models/smooth_link_tables.py [auto_mpg hitters ... naca0012]
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DATA, load, show
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg

SEED = 1
OPTIONS = {"random_state": 0, "cores": 1, "progressbar": False}

type Peer = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def gaussian_process(
    X: np.ndarray, y: np.ndarray, new: np.ndarray, y_new: np.ndarray
) -> np.ndarray:
    kernel = ConstantKernel() * RBF(np.full(X.shape[1], 3.0), (1e-2, 1e3)) + WhiteKernel(0.1)
    fit = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    return stats.norm.logpdf(y_new, *fit.predict(new, return_std=True))


def on_logs(X: np.ndarray, y: np.ndarray, new: np.ndarray, y_new: np.ndarray) -> np.ndarray:
    return gaussian_process(X, np.log(y), new, np.log(y_new)) - np.log(y_new)


def negative_binomial(
    X: np.ndarray, y: np.ndarray, new: np.ndarray, y_new: np.ndarray
) -> np.ndarray:
    def logs(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        log_odds = X @ theta[2:] + theta[1] - theta[0]
        return stats.nbinom.logpmf(y, np.exp(theta[0]), special.expit(-log_odds))

    best = optimize.minimize(lambda theta: -logs(theta, X, y).mean(), np.zeros(X.shape[1] + 2))
    return logs(best.x, new, y_new)


def ordered_logit(X: np.ndarray, y: np.ndarray, new: np.ndarray, y_new: np.ndarray) -> np.ndarray:
    grades, p = np.unique(y), X.shape[1]

    def logs(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        cuts = np.r_[-np.inf, theta[p] + np.cumsum(np.r_[0, np.exp(theta[p + 1 :])]), np.inf]
        low, high = (cuts[grades.searchsorted(y) + k] - X @ theta[:p] for k in (0, 1))
        return np.log(special.expit(high) - special.expit(low))

    start = np.zeros(p + len(grades) - 1)
    return logs(optimize.minimize(lambda theta: -logs(theta, X, y).mean(), start).x, new, y_new)


class Table(NamedTuple):
    """With ``rows``, one fit to that many is scored on all the others."""

    response: str
    dropped: tuple[str, ...] = ()
    peers: tuple[Peer, ...] = (gaussian_process, on_logs)
    folds: int = 5
    rows: int | None = None


OTHER_COUNTS = ("nvisits", "ovisits", "novisits", "emergency", "hospital")
TABLES = {
    "auto_mpg": Table("mpg", ("name",)),
    "hitters": Table("Salary"),
    "yacht": Table("y"),
    "concrete": Table("compressive_strength", folds=2),
    "nmes_visits": Table("visits", OTHER_COUNTS, (negative_binomial,), rows=1500),
    "wine_quality": Table("quality", (), (ordered_logit,), rows=1500),
}


def held_out(name: str) -> None:
    table = TABLES[name]
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv").drop(columns=list(table.dropped)).dropna()
    if is_ordered := ordered_logit in table.peers:
        # Copies would leak into the test rows, and the five wines of grade 9 may all fall there.
        frame = frame.drop_duplicates().query("quality < 9")
    y = frame.pop(table.response).to_numpy()
    X = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    splits = KFold(table.folds, shuffle=True, random_state=SEED).split(X)
    if table.rows:
        splits = [np.split(np.random.default_rng(SEED).permutation(len(y)), [table.rows])]
    scores, runs = [], []
    for train, test in splits:
        start = time.process_time()
        fit = bg.MCADClassifier(ordered=True) if is_ordered else bg.MCADRegressor()
        fit.set_params(**OPTIONS).fit(frame.iloc[train], y[train])
        chosen = fit.choices_.set_index("subject")["chosen"]
        run = {"d": fit.n_components_, "family": chosen.get("family", "ordered")}
        runs.append(run | {"CPU s": time.process_time() - start})
        own = pd.DataFrame({"MCAD": fit.predict_log_density(frame.iloc[test], y[test])})
        scale = StandardScaler().fit(X[train]).transform
        for peer in table.peers:
            own[peer.__name__] = peer(scale(X[train]), y[train], scale(X[test]), y[test])
        runs[-1] |= dict(own.mean())
        if not is_ordered:
            lower, upper = fit.predict_interval(frame.iloc[test]).T
            own["covered"], own["negative"] = (lower <= y[test]) & (y[test] <= upper), lower < 0
            own["predicted"] = fit.predict(frame.iloc[test])
        scores.append(own)
    rows = pd.concat(scores, ignore_index=True)
    show(f"{name}: each fit", pd.DataFrame(runs), 3)
    gains = rows[[peer.__name__ for peer in table.peers]].rsub(rows["MCAD"], axis=0)
    show(f"Mean {rows['MCAD'].mean():.3f}, and its gain a row", gains.agg(["mean", "sem"]), 3)
    if not is_ordered:
        thirds = rows.groupby(pd.qcut(rows["predicted"], 3), observed=True)
        show("90% intervals, by thirds of the prediction", thirds[["covered", "negative"]].mean())


def aerofoil() -> None:
    """The distance from the plane that the gradients give, from 100 rows."""
    data, errors = load("naca0012"), {}
    for response in ("lift", "drag"):
        for seed in range(5):
            rows = np.random.default_rng(seed).permutation(len(data["X"]))[:100]
            fit = bg.MCADRegressor(2, **OPTIONS).fit(data["X"][rows], data[response][rows])
            plane = np.linalg.qr(data[f"{response}_basis"][:, :2].astype(float)).Q
            errors[response, seed] = bg.geometry.distance(fit.components_.T, plane, "chordal")
    table = pd.Series(errors, dtype=float).unstack()
    show("NACA0012: the chordal error for each seed", table.assign(mean=table.mean(axis=1)))


def main() -> None:
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in sys.argv[1:] or [*TABLES, "naca0012"]:
        aerofoil() if name == "naca0012" else held_out(name)


if __name__ == "__main__":
    main()
