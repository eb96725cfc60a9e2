"""Office+Caltech (SURF) without target labels, and the table of Samanta et al. (2014).

Rows are divided by their sums, then standardised within each domain. Every method has one setting
for all twelve pairs. That of the class-matched path comes from office_caltech_selection.py.
"""

from itertools import product

import numpy as np
import pandas as pd
from common import load, show
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize, scale

import bayesgrass as bg

NAMES = {"A": "amazon", "C": "caltech", "D": "dslr", "W": "webcam"}
PAIRS = [(source, target) for target, source in product("ACDW", "ACDW") if source != target]
# Matching classes needs a fit for every draw of the labels, so it gets fewer draws.
DRAWS, MATCHED_DRAWS = 25, 10
NEAREST = KNeighborsClassifier(1)
RIDGE = RidgeClassifierCV(np.logspace(1, 6, 11), class_weight="balanced")
LOGISTIC = make_pipeline(Normalizer(), LogisticRegression(max_iter=1000, class_weight="balanced"))
SETTING = {"n_components": 20, "kernel": "laplacian", "invariance": 0.5}
# Samanta et al. (2014), Table 1, in the order of PAIRS: CA, DA, WA, AC, DC, WC, AD, CD, ...
PUBLISHED = {
    "published: GFS": "36.9 32.0 27.5 35.3 29.4 21.7 30.7 32.6 54.3 31.0 30.6 66.0",
    "published: GFK": "36.9 32.5 31.1 35.6 29.8 27.2 35.2 35.2 70.6 34.4 33.7 74.9",
    "published: path": "42.63 44.16 44.65 34.40 41.56 43.26 38.82 43.64 80.57 39.31 42.27 78.03",
}


def features(reducer, X, y, Z, y_target=None):
    """Both domains' scores."""
    source = reducer.fit_transform(X, y, X_target=Z, y_target=y_target)
    return source, reducer.transform(Z)


def label_free_features(X, Z):
    """These need no labels at all, so one fit serves every draw of them."""
    reducers = {
        "IntermediateSubspaces, 1-NN": bg.IntermediateSubspaces(20),
        "GeodesicFlowKernel, 1-NN": bg.GeodesicFlowKernel(20),
        "path without the constraint, 1-NN": bg.InvariantSubspacePath(20, invariance=0),
        "path, match='mean', 1-NN": bg.InvariantSubspacePath(20),
    }
    found = {name: features(reducer, X, None, Z) for name, reducer in reducers.items()}
    return {"no adaptation, 1-NN": (X, Z)} | found


def accuracies(X, y, Z, truth, shared, rows, match=True):
    """Each method's accuracy on the target when only ``rows`` of the source are labelled."""

    def score(classifier, source, target):
        return classifier.fit(source[rows], y[rows]).score(target, truth)

    results = {name: score(NEAREST, *both) for name, both in shared["nearest"].items()}
    results["no adaptation, ridge"] = score(RIDGE, X, Z)
    results["chosen path, match='mean', logistic"] = score(LOGISTIC, *shared["chosen"])
    if not match:
        return results
    path = bg.InvariantSubspacePath(match="classes", gamma=shared["gamma"], **SETTING)
    matched = features(path, X, only(y, rows), Z)
    results["chosen path, match='classes', 1-NN"] = score(NEAREST, *matched)
    results["chosen path, match='classes', logistic"] = score(LOGISTIC, *matched)
    return results


def unadapted(X, y, Z, truth):
    """The chosen classifier, then the chosen kernel too, with no sight of the target.

    A path spans two subspaces, so the source's kernel PCA gets twice their dimension.
    """
    alone = bg.InvariantSubspacePath(2 * SETTING["n_components"], kernel=SETTING["kernel"])
    models = {
        "no adaptation, logistic": LOGISTIC,
        "no adaptation, kernel PCA, logistic": make_pipeline(alone, LOGISTIC),
    }
    return {name: model.fit(X, y).score(Z, truth) for name, model in models.items()}


def with_target_labels(y, truth, source, target, rows, rng):
    """One neighbour when 3 target rows a class join the source's. They are not tested."""
    given = draw(truth, 3, rng)
    rest = np.setdiff1d(np.arange(len(truth)), given)
    NEAREST.fit(np.vstack([source[rows], target[given]]), np.r_[y[rows], truth[given]])
    return NEAREST.score(target[rest], truth[rest])


def draw(y, count, rng):
    """``count`` rows of each class."""
    return np.concatenate([rng.choice(np.flatnonzero(y == c), count, False) for c in np.unique(y)])


def only(y, rows):
    """``y`` with every other row unlabelled."""
    return np.where(np.isin(np.arange(len(y)), rows), y, np.nan)


def main() -> None:
    data, rng = load("office_caltech_surf"), np.random.default_rng(0)
    domains = {
        letter: (scale(normalize(data[f"{name}_X"].astype(float), "l1")), data[f"{name}_y"])
        for letter, name in NAMES.items()
    }
    whole, sampled = {}, {}
    for source, target in PAIRS:
        (X, y), (Z, truth), pair = domains[source], domains[target], f"{source}→{target}"
        chosen = bg.InvariantSubspacePath(**SETTING)
        shared = {
            "nearest": label_free_features(X, Z),
            "chosen": features(chosen, X, None, Z),
            "gamma": chosen.gamma_,
        }
        whole[pair] = accuracies(X, y, Z, truth, shared, np.arange(len(y)))
        whole[pair] |= unadapted(X, y, Z, truth)
        published_path, records = shared["nearest"]["path, match='mean', 1-NN"], []
        for k in range(DRAWS):
            rows = draw(y, 8 if source == "D" else 20, rng)
            helped = with_target_labels(y, truth, *published_path, rows, rng)
            extra = {"path, match='mean', 1-NN, 3 TARGET labels a class": helped}
            records.append(accuracies(X, y, Z, truth, shared, rows, k < MATCHED_DRAWS) | extra)
        sampled[pair] = pd.DataFrame(records).mean()

    whole, sampled = 100 * pd.DataFrame(whole), 100 * pd.DataFrame(sampled)
    for name, figures in PUBLISHED.items():
        sampled.loc[name] = [float(figure) for figure in figures.split()]
    show("Accuracy (%), whole source", whole.assign(mean=whole.mean(axis=1)), 1)
    print("Means in Wang et al. (2018): 1-NN 31.4, GFK 43.1, CORAL 48.8, JGSA 50.0, MEDA 52.7.")
    title = f"Accuracy (%), 20 labelled source rows a class (8 from DSLR), {DRAWS} draws"
    title += f" ({MATCHED_DRAWS} for match='classes')"
    show(title, sampled.assign(mean=sampled.mean(axis=1)), 1)


if __name__ == "__main__":
    main()
