"""Age from 68 facial landmarks: EDEwP and its rivals on FG-NET, against Shaw (2014).

    python models/fgnet_age.py [linear] [groups] [nonlinear] [local]

Each of the 82 people is left out in turn. The mean shape, λ and every other setting are fitted on
the other 81. Models predict √age, and errors are in years, averaged over the 1002 images.

Data: the FG-NET Aging Database (Lanitis, Taylor and Cootes 2002).
"""

import sys

import numpy as np
import pandas as pd
from common import load, show
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, RidgeClassifierCV, RidgeCV
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg

data = load("fgnet_landmarks")
landmarks, age, person = data["landmarks"], data["age"].astype(float), data["person"]
root_age = np.sqrt(age)

RIDGE_GRID = np.logspace(-8, 2, 101)
# Shaw's grid runs from 0.001 to 1000 in steps of 0.001. Above 1 this one takes steps of 1.
SHAW_GRID = np.r_[np.arange(1, 1000) / 1000, np.arange(1, 1001)]


def years(root: np.ndarray) -> np.ndarray:
    return np.maximum(root, 0) ** 2


def held_out(model, y, *, frames=None, method="predict", grouped=False, cv=None) -> np.ndarray:
    """Each image's prediction by a model that never saw that person."""
    frames = frames or bg.LandmarkFrames(flatten=True)
    rows, predictions = [], []
    for train, test in (cv or LeaveOneGroupOut()).split(landmarks, groups=person):
        extra = {"groups": person[train]} if grouped else {}
        fit = clone(model).fit(frames.fit_transform(landmarks[train]), y[train], **extra)
        predictions.append(getattr(fit, method)(frames.transform(landmarks[test])))
        rows.append(test)
    return np.concatenate(predictions)[np.argsort(np.concatenate(rows))]


def error_table(runs: dict[str, tuple[np.ndarray, float]]) -> pd.DataFrame:
    """MAE, and its gap to the first row with a standard error that treats people as the units."""
    errors = pd.DataFrame({name: np.abs(years(root) - age) for name, (root, _) in runs.items()})
    gaps = errors.sub(errors.iloc[:, 0], axis=0)
    by_person = (gaps - gaps.mean()).groupby(person).sum()
    return pd.DataFrame(
        {
            "MAE": errors.mean(),
            "published": {name: published for name, (_, published) in runs.items()},
            "gap to first": gaps.mean(),
            "SE of gap": by_person.std() * len(by_person) ** 0.5 / len(age),
        }
    )


def linear() -> None:
    def run(model, **options):
        return held_out(model, root_age, **options)

    shaw = bg.LandmarkFrames(center=False, align=False, flatten=True)
    tangent = bg.TangentCoordinates()
    runs = {
        "EDEwP, defaults": (run(bg.EDEwPRegressor()), 6.11),
        "EDEwP, λ by evidence": (run(bg.EDEwPRegressor(selection="evidence")), np.nan),
        "EDEwP, λ by grouped folds": (run(bg.EDEwPRegressor(), grouped=True), np.nan),
        "EDEwP, normal penalty": (run(bg.EDEwPRegressor(penalty="normal")), np.nan),
        "EDE": (run(bg.EDERegressor()), 6.12),
        "Ridge": (run(RidgeCV(RIDGE_GRID)), 6.11),
        "Least squares": (run(LinearRegression()), 6.46),
        "Tangent least squares": (run(make_pipeline(tangent, LinearRegression())), 9.65),
        "Tangent ridge": (run(make_pipeline(tangent, RidgeCV(RIDGE_GRID))), np.nan),
        "Constant": (run(DummyRegressor()), np.nan),
        "EDEwP, Shaw's features and grid": (
            run(bg.EDEwPRegressor(alpha=SHAW_GRID, align=False), frames=shaw),
            6.11,
        ),
        "Ridge, Shaw's features and grid": (
            run(bg.EDERegressor(0, alpha=SHAW_GRID), frames=shaw),
            6.11,
        ),
    }
    show("Age, mean absolute error in years", error_table(runs), 3)

    lower, upper = years(run(bg.EDEwPRegressor(), method="predict_interval")).T
    intervals = pd.DataFrame({"covered %": 100.0 * ((lower <= age) & (age <= upper))})
    intervals["width, years"] = upper - lower
    predicted = pd.qcut(years(runs["EDEwP, defaults"][0]), 3, ["youngest", "middle", "oldest"])
    table = intervals.groupby(predicted, observed=True).mean().rename(index=str)
    table.loc["all"] = intervals.mean()
    show("EDEwP's 90% intervals, by third of predicted age", table, 1)


def groups() -> None:
    labels = np.digitize(age, [9, 19])
    nearest = KNeighborsClassifier(1, metric="precomputed")
    models = {
        "EDEwP, one against the rest": (bg.EDEwPClassifier(), 68.96),
        "EDEwP, logistic": (bg.EDEwPClassifier(loss="logistic"), np.nan),
        "EDE": (bg.EDEClassifier(), 68.56),
        "Ridge": (RidgeClassifierCV(RIDGE_GRID), 68.76),
        "Procrustes nearest neighbour": (make_pipeline(bg.FrameDistances(), nearest), 31.44),
    }
    rows = {
        name: {"correct %": 100 * np.mean(held_out(model, labels) == labels), "published": figure}
        for name, (model, figure) in models.items()
    }
    show("Age groups 0-8, 9-18 and 19 or over", pd.DataFrame(rows).T)


class UnitVariance(TransformerMixin, BaseEstimator):
    """Scales all columns by one number, so that a kernel's width is relative to their spread."""

    def fit(self, X, y=None):
        self.spread_ = X.var(axis=0).sum() ** 0.5
        return self

    def transform(self, X):
        return X / self.spread_


def nonlinear() -> None:
    def error(truth, predicted):
        return np.abs(years(truth) - years(predicted)).mean()

    # Kernel ridge has no intercept, so the response is centred for it.
    kernel = TransformedTargetRegressor(KernelRidge(kernel="rbf"), transformer=StandardScaler())
    search = GridSearchCV(
        Pipeline([("tangent", bg.TangentCoordinates()), ("size", UnitVariance()), ("fit", kernel)]),
        {
            "tangent__whiten": [0.0, 0.5],
            "fit__regressor__gamma": [0.1, 0.3, 1.0],
            "fit__regressor__alpha": [0.03, 0.1, 0.3],
        },
        scoring=make_scorer(error, greater_is_better=False),
        cv=GroupKFold(3),
    )
    runs = {
        "EDEwP, defaults": (held_out(bg.EDEwPRegressor(), root_age), 6.11),
        "RBF kernel ridge, tuned": (held_out(search, root_age, grouped=True), np.nan),
    }
    show("A kernel on tangent coordinates (best published: 6.09)", error_table(runs), 3)


def local() -> None:
    """Choosing a bandwidth takes over a thousand weighted fits, so this part has five folds."""
    models = {"EDEwP": bg.EDEwPRegressor(), "Local EDEwP": bg.EDEwPRegressor(bandwidth="auto")}
    runs = {
        name: (held_out(model, root_age, grouped=True, cv=GroupKFold(5)), np.nan)
        for name, model in models.items()
    }
    show("Five folds of people", error_table(runs).drop(columns="published"), 3)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (linear, groups, nonlinear, local)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"The parts are: {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        parts[name]()
