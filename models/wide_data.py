"""The sparse and dense priors on wide data, at the estimators' default settings.

    python models/wide_data.py [--seeds 25] [--first 1000] PART ...

The simulated parts are M5, M6, M5-2000, M5-20000, dense, noise and planted, and the real ones are
riboflavin, eye, corn, tecator and fgnet. Each run is printed as it ends.

M5       200 × 200, AR(0.5):  y = u + sin 2u + 0.3ε,  u = (x₁ + … + x₅)/√5
M6       300 × 100, AR(0.3):  y = u₁·exp(u₂/2) + 0.3ε, each u the scaled sum of three columns
dense    60 × 120, AR(0.9):   y = u + 0.3·sin 2u + 0.3ε, with u along a uniform direction
noise    M5's columns, and y = ε
planted  riboflavin's 4088 genes, and the sum of three of them plus 30% noise

Data: riboflavin (Bühlmann and others 2014), eye (Scheetz and others 2006), the corn and Tecator
spectra, and the FG-NET Aging Database (Lanitis, Taylor and Cootes 2002).
"""

import argparse
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import DATA, load, show
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg

SIMULATED = ("M5", "M6", "M5-2000", "M5-20000", "dense", "noise", "planted")
REAL = ("riboflavin", "eye", "corn", "tecator", "fgnet")


def autoregressive(rng: np.random.Generator, n: int, p: int, rho: float) -> np.ndarray:
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def table(file: str, response: str, *dropped: str) -> tuple[np.ndarray, np.ndarray]:
    rows = pd.read_csv(DATA / "tables" / file)
    return rows.drop(columns=[response, *dropped]).to_numpy(), rows[response].to_numpy()


def simulate(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns, the response, and a basis of the true subspace."""
    if name == "M6":
        X, truth = autoregressive(rng, 300, 100, 0.3), np.zeros((100, 2))
        truth[:3, 0] = truth[10:13, 1] = 3**-0.5
        first, second = (X @ truth).T
        return X, first * np.exp(second / 2) + 0.3 * rng.normal(size=300), truth
    if name == "dense":
        X, truth = autoregressive(rng, 60, 120, 0.9), rng.normal(size=(120, 1))
        u = X @ truth[:, 0] / np.std(X @ truth)
        return X, u + 0.3 * np.sin(2 * u) + 0.3 * rng.normal(size=60), np.linalg.qr(truth).Q
    if name == "planted":
        X = StandardScaler().fit_transform(table("riboflavin.csv.gz", "log_riboflavin")[0])
        truth = np.zeros((X.shape[1], 1))
        truth[rng.choice(len(truth), 3, replace=False)] = 3**-0.5
        u = X @ truth[:, 0]
        return X, u + 0.3 * u.std() * rng.normal(size=len(u)), truth
    X = autoregressive(rng, 200, int(name.partition("-")[2] or 200), 0.5)
    truth = (np.arange(X.shape[1]) < 5)[:, None] / np.sqrt(5)
    u, noise = X @ truth[:, 0], rng.normal(size=200)
    return (X, noise, 0 * truth) if name == "noise" else (X, u + np.sin(2 * u) + 0.3 * noise, truth)


def fitted(X: np.ndarray, y: np.ndarray, seed: int, **settings) -> tuple[bg.MCADRegressor, dict]:
    start = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bg.BayesgrassWarning)
        fit = bg.MCADRegressor(cores=1, progressbar=False, random_state=seed, **settings).fit(X, y)
    return fit, {
        "sparse": hasattr(fit, "inclusion_"),
        "d": fit.n_components_ if fit.dimensions_ is None else fit.dimensions_.index[0],
        "disagree": any("disagree" in str(one.message) for one in caught),
        "CPU s": time.process_time() - start,
    }


def simulated(name: str, seeds: range, **settings) -> Iterator[dict]:
    for seed in seeds:
        X, y, truth = simulate(name, np.random.default_rng(seed))
        fit, row = fitted(X, y, seed, **settings)
        if row["sparse"]:
            selected, true = fit.inclusion_ > 0.5, truth.any(axis=1)
            row |= {
                "selected": selected.sum(),
                "rightly": np.sum(selected & true),
                "true": true.sum(),
            }
        if truth.any():
            overlap = np.sum((fit.components_ @ truth) ** 2)
            row["error"] = np.sqrt(max(truth.shape[1], fit.n_components_) - overlap)
            row["radius"] = bg.credible_radius(fit)
            fits = truth.shape[1] == fit.n_components_
            row["covered"] = fits and bg.in_credible_region(fit, truth, units="original")
        yield row


def splits(name: str) -> Iterator[tuple[np.ndarray, ...]]:
    """Training columns and responses, then test ones."""
    if name == "fgnet":
        data = load("fgnet_landmarks")
        for train, test in GroupKFold(5).split(data["landmarks"], groups=data["person"]):
            shapes = make_pipeline(bg.LandmarkFrames(flatten=True), bg.TangentCoordinates())
            X, y = shapes.fit(data["landmarks"][train]).transform(data["landmarks"]), data["age"]
            yield X[train], np.sqrt(y[train] * 1.0), X[test], np.sqrt(y[test] * 1.0)
        return
    if name == "corn":
        rows = pd.read_csv(DATA / "tables" / "corn.csv.gz").query("instrument == 'inst1'")
        X, y = rows.filter(like="nm").to_numpy(), rows["oil"].to_numpy()
        tests = [np.flatnonzero(rows["split"] == "test")]
    elif name == "tecator":
        (X, y), tests = table("tecator.csv", "fat", "water", "protein"), [np.arange(172, 215)]
    else:
        file = ("eye.csv", "TRIM32") if name == "eye" else ("riboflavin.csv.gz", "log_riboflavin")
        X, y = table(*file)
        tests = [test for _, test in KFold(5, shuffle=True, random_state=0).split(X)]
    for test in tests:
        yield np.delete(X, test, axis=0), np.delete(y, test), X[test], y[test]


def real(name: str, seed: int, **settings) -> Iterator[dict]:
    """Mean squared errors on each split or, for ages, mean absolute ones in years."""
    peers = {"ridge": RidgeCV(np.logspace(-6, 5, 45))}
    if name in ("riboflavin", "eye"):
        peers["lasso"] = LassoCV(alphas=30, eps=0.01, max_iter=5000)
    if name in ("corn", "tecator"):
        sizes = {"n_components": range(1, 26)}
        peers["PLS"] = GridSearchCV(PLSRegression(), sizes, scoring="neg_mean_squared_error", cv=10)
    for X, y, X_test, y_test in splits(name):
        fit, row = fitted(X, y, seed, **settings)
        fits = {key: make_pipeline(StandardScaler(), one).fit(X, y) for key, one in peers.items()}
        for key, one in ({"MCAD": fit} | fits).items():
            predicted = one.predict(X_test)
            years = np.abs(np.maximum(predicted, 0) ** 2 - y_test**2)
            row[key] = np.mean(years if name == "fgnet" else (predicted - y_test) ** 2)
        low, high = fit.predict_interval(X_test).T
        yield row | {"covered": np.mean((low <= y_test) & (y_test <= high))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="+", choices=SIMULATED + REAL)
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--prior", default="auto")
    parser.add_argument("--d", type=int, help="the number of directions, if it is not to be chosen")
    asked = parser.parse_args()
    settings = {"prior": asked.prior, "n_components": asked.d or "auto"}
    for part in asked.parts:
        seeds, rows = range(asked.first, asked.first + asked.seeds), []
        runs = (
            real(part, seeds[0], **settings) if part in REAL else simulated(part, seeds, **settings)
        )
        for row in runs:
            rows.append(row)
            print(part, *(f"{key} {value:.3g}," for key, value in row.items()), flush=True)
        means = pd.DataFrame(rows).astype(float).mean()
        errors = means.index.isin(["MCAD", "ridge", "lasso", "PLS"]) & (part != "fgnet")
        show(
            f"{part}: means of {len(rows)}, with RMSE",
            means.mask(errors, means**0.5).to_frame().T,
            3,
        )
