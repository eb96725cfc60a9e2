"""Regression across two domains of different width, on Shaw's (2014) chapter 6 simulation.

Both domains follow y = Σ (u_j/α − α·u_j²) + N(0, 0.5²) on two directions of their own. The noise
alone gives a mean absolute error of 0.40.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import show
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import bayesgrass as bg
from bayesgrass.data.designs import TwoDomains, design_c

ALPHAS = (0.1, 1.0, 5.0)


def baselines(data: TwoDomains) -> Iterator[tuple[str, np.ndarray]]:
    # The widths differ, so all that the source alone can offer is its typical response.
    yield "source only (its median)", np.full(len(data.Z_test), np.median(data.y))
    for name, degree in (("linear", 1), ("quadratic", 2)):
        steps = PolynomialFeatures(degree), StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))
        ridge = make_pipeline(*steps).fit(data.Z, data.xi)
        yield f"target only, {name} ridge", ridge.predict(data.Z_test)


def one_run(seed: int, alpha: float, labelled: int, shuffle: bool, options: dict) -> dict:
    rng = np.random.default_rng([seed, labelled])
    data = design_c(rng, alpha, labelled)
    if shuffle:
        data = data._replace(y=rng.permutation(data.y))
    both, alone = (bg.MCADRegressor(2, random_state=seed, **options) for _ in range(2))
    both.fit(data.X, data.y, X_target=data.Z, y_target=data.xi)
    predictions = dict(baselines(data))
    predictions["target only, MCAD"] = alone.fit(data.Z, data.xi).predict(data.Z_test)
    predictions["both, MCAD"] = both.predict(data.Z_test)
    row = {name: np.abs(values - data.xi_test).mean() for name, values in predictions.items()}
    row["gain due to the source"] = row["target only, MCAD"] - row["both, MCAD"]
    lower, upper = both.predict_interval(data.Z_test, prob=0.9).T
    row["90% intervals cover, %"] = 100 * np.mean((lower <= data.xi_test) & (data.xi_test <= upper))
    return row | {"runs where the source helped, %": 100.0 * both.transfer_.helped}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--labelled", type=int, nargs="+", default=[30, 9])
    parser.add_argument("--quick", action="store_true", help="two chains of 100 draws")
    parser.add_argument("--shuffle", action="store_true", help="shuffle the source's responses")
    arguments = parser.parse_args()
    options = {"draws": 100, "chains": 2, "cores": 1} if arguments.quick else {}
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for labelled in arguments.labelled:
        columns = {}
        for alpha in ALPHAS:
            settings = alpha, labelled, arguments.shuffle, options
            runs = [one_run(seed, *settings) for seed in range(arguments.runs)]
            columns[f"α = {alpha:g}"] = pd.DataFrame(runs).mean()
            print(labelled, alpha, columns[f"α = {alpha:g}"].round(2).to_dict(), file=sys.stderr)
        show(f"Target MAE with {labelled} labelled target rows", pd.DataFrame(columns))


if __name__ == "__main__":
    main()
