"""Age and identity on FG-NET when the target keeps only r of the 68 landmarks.

These are Tables 5.2 and 5.3 of Shaw (2014), with d = (r − 2) // i directions. Each domain's shapes
become tangent coordinates at its own mean, with one overall scale. Shaw also rotates the target,
which changes no span and so none of these features.

SIR, LAD and RLD are not told which landmarks the target kept. The rows "same landmarks" are: they
cut the source down to them, which is the thing to do whenever it is possible.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import load, show
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline

import bayesgrass as bg

LANDMARKS = (68, 51, 34)
# With 60 people and more directions, one fit of RLD takes minutes.
DIVISORS = {"age": [1, 3, 5], "identity": [5]}
# Looser than the default, to keep the searches over thousands of parameters short.
TOLERANCE = 0.03
RLD_SETTINGS = {"penalty": 4.0, "tol": TOLERANCE}
# Shaw's RLD for each i, at r = 68, 51 and 34.
PUBLISHED = {
    "age": {1: (7.85, 8.30, 10.66), 3: (7.61, 7.84, 8.71), 5: (7.83, 7.66, 8.10)},
    "identity": {1: (9.51, 8.93, 5.71), 3: (13.01, 11.29, 12.14), 5: (14.06, 13.50, 12.74)},
}
type Split = tuple[np.ndarray, np.ndarray, np.ndarray]


def coordinates(shapes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Tangent coordinates of all the shapes, about the mean and in the scale of some."""
    steps = make_pipeline(bg.LandmarkFrames(), bg.TangentCoordinates()).fit(shapes[training])
    rows = steps.transform(shapes)
    return rows / np.sqrt(rows[training].var(axis=0).mean())


def draw(rng: np.random.Generator, groups: list[np.ndarray], size: int) -> np.ndarray:
    """Up to ``size`` images from each mask."""
    return np.concatenate([rng.permutation(np.flatnonzero(mask))[:size] for mask in groups])


class Age:
    """Mean absolute error in years, regressing on √age. There are two slices, cut at the median."""

    title = "Age: mean absolute error in years"
    sign = -1
    adapted = bg.AdaptedRegressor

    def __init__(self, data: dict[str, np.ndarray]) -> None:
        self.y = np.sqrt(data["age"])
        self.options = {"slices": [np.median(self.y)]}
        self.model, self.constant = RidgeCV(np.logspace(-1, 5, 13)), DummyRegressor()
        # Two slices tie one direction only, so that is tried beside Shaw's numbers.
        self.extra = {"d = 1": 1}

    def split(self, rng: np.random.Generator) -> Split:
        """250 source and 3 labelled target images in each slice. The rest are tested."""
        young, free = self.y <= np.median(self.y), np.ones(len(self.y), bool)
        source = draw(rng, [young, ~young], 250)
        free[source] = False
        known = draw(rng, [free & young, free & ~young], 3)
        free[known] = False
        return source, known, np.flatnonzero(free)

    def score(self, predicted: np.ndarray, test: np.ndarray) -> float:
        return np.abs(np.maximum(predicted, 0) ** 2 - self.y[test] ** 2).mean()


class Identity:
    """Accuracy on the 60 people seen both under 19 (the source) and later (the target)."""

    title = "Identity: accuracy in %"
    sign = 1
    adapted = bg.AdaptedClassifier

    def __init__(self, data: dict[str, np.ndarray]) -> None:
        self.y, self.young = data["person"], data["age"] < 19
        self.people = np.intersect1d(self.y[self.young], self.y[~self.young])
        self.options = {"kind": "classes"}
        self.model, self.constant = LogisticRegression(max_iter=2000), DummyClassifier()
        self.extra = {}

    def split(self, rng: np.random.Generator) -> Split:
        """Up to 3 source images and 1 labelled target image of each person."""
        source = draw(rng, [self.young & (self.y == person) for person in self.people], 3)
        older = [~self.young & (self.y == person) for person in self.people]
        known = draw(rng, older, 1)
        return source, known, np.setdiff1d(np.flatnonzero(np.any(older, axis=0)), known)

    def score(self, predicted: np.ndarray, test: np.ndarray) -> float:
        return 100 * np.mean(predicted == self.y[test])


def replicate(
    task: Age | Identity, shapes: np.ndarray, r: int, divisors: list[int], rng: np.random.Generator
) -> dict[tuple[str, str], float]:
    source, known, test = task.split(rng)
    kept, y = shapes[:, np.sort(rng.permutation(68)[:r])], task.y
    both = np.concatenate([source, known])
    X, Z = coordinates(shapes, source), coordinates(kept, np.concatenate([known, test]))
    common = coordinates(kept, both)

    def alone(model, rows: np.ndarray, training: np.ndarray) -> np.ndarray:
        return model.fit(rows[training], y[training]).predict(rows[test])

    def adapted(reducer, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        fit = task.adapted(reducer, task.model)
        return fit.fit(X[source], y[source], X_target=Z[known], y_target=y[known]).predict(Z[test])

    shared = bg.RLD((r - 2) // 5, shared=True, **RLD_SETTINGS, **task.options)
    predicted = {
        ("baselines", "Constant"): alone(task.constant, Z, source),
        ("baselines", "Target only"): alone(task.model, Z, known),
        ("same landmarks", "Source only"): alone(task.model, common, source),
        ("same landmarks", "Pooled"): alone(task.model, common, both),
        ("same landmarks", "RLD, one frame, i = 5"): adapted(shared, common, common),
    }
    for group, d in ({f"i = {i}": (r - 2) // i for i in divisors} | task.extra).items():
        lad = bg.LAD(d, tol=TOLERANCE, **task.options)
        predicted[group, "Target only, LAD"] = alone(make_pipeline(lad, task.model), Z, known)
        predicted[group, "SIR"] = adapted(bg.SIR(d, **task.options), X, Z)
        predicted[group, "LAD"] = adapted(lad, X, Z)
        predicted[group, "RLD"] = adapted(bg.RLD(d, **RLD_SETTINGS, **task.options), X, Z)
    return {key: task.score(values, test) for key, values in predicted.items()}


def study(name: str, divisors: list[int], replicates: int) -> None:
    data, table = load("fgnet_landmarks"), {}
    task = {"age": Age, "identity": Identity}[name](data)
    for column, r in enumerate(LANDMARKS):
        rng = np.random.default_rng(r)
        runs = [replicate(task, data["landmarks"], r, divisors, rng) for _ in range(replicates)]
        scores, cells = pd.DataFrame(runs), {}
        for group, method in scores:
            cells[group, method] = scores[group, method].mean()
            if method != "RLD":
                continue
            if group.startswith("i = "):
                cells[group, "RLD as published"] = PUBLISHED[name][int(group[-1])][column]
            gain = task.sign * (scores[group, "RLD"] - scores[group, "Target only, LAD"])
            cells[group, "RLD's gain from the source"] = gain.mean()
            cells[group, "  its standard error"] = gain.sem()
        table[f"r = {r}"] = pd.Series(cells)
    show(f"{task.title}, mean of {replicates} replicates", pd.DataFrame(table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--study", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument(
        "--divisors", nargs="+", type=int, choices=[1, 3, 5], help="the values of i"
    )
    parser.add_argument("--replicates", type=int, default=10)
    arguments = parser.parse_args()
    # The published protocol asks for both: more directions than are tied, and one image a class.
    warnings.filterwarnings("ignore", "The class or slice means tie only")
    warnings.filterwarnings("ignore", "The number of unique classes")
    for name in arguments.study:
        study(name, arguments.divisors or DIVISORS[name], arguments.replicates)
