"""What missing cells cost, and whether the regions and intervals still cover.

    python models/missing_cells.py [--sets 100] [--first 1000]

Each data set has 100 rows of 6 columns with correlations 0.6^|i − j|, of which 15% of the cells are
missing at random. The response is u + u²/4 + 0.3ε, for a random direction u of unit variance.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import bayesgrass as bg

ROWS, NEW_ROWS, COLUMNS, MISSING = 100, 200, 6, 0.15
SETTINGS: dict[str, Any] = {"n_components": 1, "draws": 200, "chains": 2, "cores": 1}


def simulate(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The whole rows, the same with gaps, the responses and the true direction."""
    rng = np.random.default_rng(seed)
    covariance = 0.6 ** np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS)))
    X = rng.multivariate_normal(np.zeros(COLUMNS), covariance, ROWS + NEW_ROWS)
    truth = rng.normal(size=COLUMNS)
    u = X @ truth / np.sqrt(truth @ covariance @ truth)
    y = u + u**2 / 4 + 0.3 * rng.normal(size=len(u))
    return X, np.where(rng.random(X.shape) < MISSING, np.nan, X), y, truth / np.linalg.norm(truth)


def score(seed: int, compared: bool) -> dict[str, float]:
    """One data set's figures. If ``compared``, it is also fitted in two ways with no gaps."""
    whole, X, y, truth = simulate(seed)
    complete = ~np.isnan(X).any(axis=1)
    first = np.arange(len(y)) < ROWS

    def fitted(rows: np.ndarray, chosen: np.ndarray) -> tuple[Any, float]:
        start = time.process_time()
        fit = bg.MCADRegressor(**SETTINGS, random_state=seed).fit(rows[chosen], y[chosen])
        return fit, time.process_time() - start

    def error(fit: Any) -> float:
        return np.sqrt(1 - (fit.components_[0] @ truth) ** 2)

    fit, seconds = fitted(X, first)
    lower, upper = fit.predict_interval(X[~first]).T
    inside, gappy = (lower < y[~first]) & (y[~first] < upper), ~complete[~first]
    figures = {
        "region covers": bg.in_credible_region(fit, truth, units="original"),
        "intervals cover": inside.mean(),
        "  complete rows": inside[~gappy].mean(),
        "  rows with gaps": inside[gappy].mean(),
        "width, complete rows": (upper - lower)[~gappy].mean(),
        "width, rows with gaps": (upper - lower)[gappy].mean(),
    }
    if compared:
        figures |= {
            "error": error(fit),
            "error from the complete rows alone": error(fitted(X, first & complete)[0]),
            "time over that with no gaps": seconds / fitted(whole, first)[1],
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    # The first fit pays for the imports, so it is not timed.
    rows = [score(options.first + k, 1 <= k <= 20) for k in range(options.sets)]
    print(pd.DataFrame(rows).astype(float).agg(["mean", "sem"]).T.round(3))
