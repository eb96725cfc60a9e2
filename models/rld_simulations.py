"""The simulations of Shaw (2014), chapter 5: three classes, and three labelled target rows of each.

The source has 6 columns and the target 4, with unrelated frames. In study j the classes are each
domain's tertiles of u₁/α − α·u₂² + ε, with α = 5/j², so later studies are more nearly linear.
"""

import numpy as np
import pandas as pd
from common import show
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bayesgrass as bg

STUDIES = (1, 3, 5, 10)
REPLICATES = 100


def autoregressive(rng: np.random.Generator, n: int, p: int, rho: float) -> np.ndarray:
    covariance = rho ** np.abs(np.subtract.outer(range(p), range(p)))
    return rng.multivariate_normal(np.zeros(p), covariance, n, method="cholesky")


def tertiles(rng: np.random.Generator, rows: np.ndarray, alpha: float) -> np.ndarray:
    u = rows @ np.linalg.qr(rng.normal(size=(rows.shape[1], 2))).Q * rng.choice([-1, 1], 2)
    y = u[:, 0] / alpha - alpha * u[:, 1] ** 2 + rng.normal(0, 0.5, len(u))
    return pd.qcut(y, 3, labels=False)


def replicate(rng: np.random.Generator, alpha: float) -> dict[str, float]:
    """Each method's error on 300 target rows, in percent."""
    X = autoregressive(rng, 100, 6, 0.5)
    modes = autoregressive(rng, 309, 4, 0.5) + 1, autoregressive(rng, 309, 4, 0.25) - 1
    Z = np.where(rng.random((309, 1)) < 0.5, *modes)
    y, xi = tertiles(rng, X, alpha), tertiles(rng, Z, alpha)
    known = np.concatenate([np.flatnonzero(xi == label)[:3] for label in range(3)])
    target = {"X_target": Z[known], "y_target": xi[known]}

    def adapted(reducer) -> bg.AdaptedClassifier:
        return bg.AdaptedClassifier(reducer, LogisticRegression(max_iter=1000)).fit(X, y, **target)

    fits = {
        "Source only, first 4 columns": LogisticRegression().fit(X[:, :4], y),
        "Target only, logistic": LogisticRegression().fit(Z[known], xi[known]),
        "Target only, LAD": make_pipeline(bg.LAD(2), LogisticRegression()).fit(Z[known], xi[known]),
        "SIR, unwhitened": adapted(bg.SIR(2, whiten=False)),
        "SIR": adapted(bg.SIR(2)),
        "LAD": adapted(bg.LAD(2)),
        "RLD": adapted(bg.RLD(2)),
    }
    test = np.delete(Z, known, axis=0), np.delete(xi, known)
    return {name: 100 * (1 - fit.score(*test)) for name, fit in fits.items()}


def main() -> None:
    table = {}
    for study in STUDIES:
        rng = np.random.default_rng(study)
        errors = pd.DataFrame([replicate(rng, 5 / study**2) for _ in range(REPLICATES)])
        gain = errors["Target only, LAD"] - errors["RLD"]
        extra = {"RLD's gain from the source": gain.mean(), "  its standard error": gain.sem()}
        table[f"study {study}"] = errors.mean().to_dict() | extra
    show(f"Target error in %, mean of {REPLICATES} replicates", pd.DataFrame(table), 1)


if __name__ == "__main__":
    main()
