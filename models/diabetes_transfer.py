"""The demo's problem over many splits: diabetes patients up to 50, and 30 labelled older ones."""

import argparse

import numpy as np
import pandas as pd
from common import show
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg


def one_split(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    source, older = np.flatnonzero(X[:, 0] <= 50), np.flatnonzero(X[:, 0] > 50)
    target, held_out = np.split(np.random.default_rng(seed).permutation(older), [30])
    fit = bg.MCADRegressor(1, random_state=seed)
    models = {"MCAD, both": fit.fit(X[source], y[source], X_target=X[target], y_target=y[target])}
    for name, rows in {
        "source only": source,
        "target only": target,
        "both": [*source, *target],
    }.items():
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 50)))
        models[f"ridge, {name}"] = ridge.fit(X[rows], y[rows])
    truth = y[held_out]
    row = {
        name: np.abs(model.predict(X[held_out]) - truth).mean() for name, model in models.items()
    }
    lower, upper = fit.predict_interval(X[held_out], prob=0.9).T
    row["90% intervals cover, %"] = 100 * np.mean((lower <= truth) & (truth <= upper))
    return row | {
        "one frame, %": 100.0 * fit.shared_,
        "source helped, %": 100.0 * fit.transfer_.helped,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    X, y = load_diabetes(return_X_y=True, scaled=False)
    splits = pd.DataFrame([one_split(X, y, seed) for seed in range(parser.parse_args().splits)])
    show("Held-out older patients: MAE and coverage", splits.agg(["mean", "min", "max"]).T, 1)


if __name__ == "__main__":
    main()
