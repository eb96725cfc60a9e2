"""Tables as they come, beside the same tables coded by hand.

    python models/real_tables.py [--folds 3]

By hand, a category becomes indicators, a gap gets its column's median and an indicator of its own,
and names and IDs are dropped. The score is the mean held-out log density, so higher is better.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import DATA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold

import bayesgrass as bg

SETTINGS: dict[str, Any] = {"draws": 200, "chains": 2, "cores": 1, "random_state": 0}


def tables() -> Iterator[tuple[str, Any, pd.DataFrame, pd.Series]]:
    """Each table's name, estimator, features and response."""
    folder = DATA / "tables"
    cars = pd.read_csv(folder / "auto_mpg.csv")
    yield "Auto MPG", bg.MCADRegressor(2, **SETTINGS), cars.drop(columns="mpg"), cars["mpg"]
    players = pd.read_csv(folder / "hitters.csv").dropna(subset="Salary")
    salary = players.pop("Salary")
    yield "Hitters", bg.MCADRegressor(1, **SETTINGS), players, salary
    patients = pd.read_csv(folder / "heart_four_hospitals.csv")
    patients[["chol", "trestbps"]] = patients[["chol", "trestbps"]].replace(0, np.nan)
    disease = patients.pop("HeartDisease") > 0
    yield "Heart", bg.MCADClassifier(1, **SETTINGS), patients, disease


def by_hand(X: pd.DataFrame, train: np.ndarray) -> pd.DataFrame:
    """All the rows as numbers, with the medians of the training rows."""
    coded = pd.get_dummies(X.drop(columns=["name", "id"], errors="ignore"), drop_first=True)
    imputer = SimpleImputer(strategy="median", add_indicator=True).set_output(transform="pandas")
    return imputer.fit(coded.iloc[train]).transform(coded)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--folds", type=int, default=3)
    folds = KFold(parser.parse_args().folds, shuffle=True, random_state=0)
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for name, estimator, X, y in tables():
        logs, seconds = np.zeros((2, len(y))), np.zeros(2)
        for train, test in folds.split(X):
            for k, table in enumerate([X, by_hand(X, train)]):
                start = time.process_time()
                estimator.fit(table.iloc[train], y.iloc[train])
                seconds[k] += time.process_time() - start
                logs[k, test] = estimator.predict_log_density(table.iloc[test], y.iloc[test])
        gain = logs[0] - logs[1]
        print(
            f"{name}: as it is {logs[0].mean():.3f}, by hand {logs[1].mean():.3f}, difference "
            f"{gain.mean():+.3f} ± {gain.std() / len(y) ** 0.5:.3f}; CPU s {seconds.round()}",
            flush=True,
        )
