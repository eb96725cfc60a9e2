"""Choose one setting of the class-matched path without scoring any pair of Office+Caltech.

Each trial cuts a single domain into a source and a shifted target. Either some of the target's
visual words are swapped, or each class is clustered and its clusters are dealt to the two sides.
The classes are thinned unevenly, so that their proportions differ too. DSLR is too small to cut.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from common import load, show
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize, scale

import bayesgrass as bg

KERNELS = ("rbf", "cosine", "laplacian")
CLASSIFIERS = {
    "one neighbour": KNeighborsClassifier(1),
    "centroid": NearestCentroid(),
    "ridge": RidgeClassifierCV(alphas=np.logspace(-1, 3, 9)),
    "logistic": LogisticRegression(max_iter=1000),
    "balanced": LogisticRegression(max_iter=1000, class_weight="balanced"),
    "balanced, unit rows": make_pipeline(
        Normalizer(), LogisticRegression(max_iter=1000, class_weight="balanced")
    ),
}


def trials(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Iterator[tuple]:
    """Shifts made inside one domain: source rows and labels, then the target's."""

    def thinned(rows: np.ndarray) -> np.ndarray:
        return rows[rng.random(len(rows)) < rng.uniform(0.45, 1, y.max() + 1)[y[rows]]]

    for swapped, most in [(300, None), (500, None), (400, 150), (200, 150)]:
        order = rng.permutation(len(X))
        source, target = thinned(order[::2])[:most], thinned(order[1::2])
        columns, moved = np.arange(X.shape[1]), rng.choice(X.shape[1], swapped, replace=False)
        columns[moved] = rng.permutation(moved)
        yield X[source], y[source], X[target][:, columns], y[target]

        side = np.zeros(len(X), bool)
        for label in np.unique(y):
            clusters = KMeans(6, random_state=swapped).fit_predict(normalize(X[y == label]))
            side[y == label] = np.isin(clusters, rng.choice(6, 3, replace=False))
        source = thinned(np.flatnonzero(side))
        yield X[source], y[source], X[~side], y[~side]


def main() -> None:
    data, rng, records = load("office_caltech_surf"), np.random.default_rng(0), []
    for name in ("caltech", "amazon", "webcam"):
        rows = scale(normalize(data[f"{name}_X"].astype(float), "l1"))
        for X, y, Z, truth in trials(rows, data[f"{name}_y"], rng):
            X, Z = scale(X), scale(Z)
            for kernel, d, invariance in product(KERNELS, [20, 40, 80], [0.5, 1]):
                setting = {"kernel": kernel, "invariance": invariance}
                size = min(d, len(X) - 2, len(Z) - 2)
                path = bg.InvariantSubspacePath(size, match="classes", **setting)
                source, target = path.fit_transform(X, y, X_target=Z), path.transform(Z)
                scores = {k: c.fit(source, y).score(target, truth) for k, c in CLASSIFIERS.items()}
                scores["target_labels_"] = np.mean(path.target_labels_ == truth)
                records.append(setting | {"n_components": d} | scores)
    table = 100 * pd.DataFrame(records).groupby(["kernel", "n_components", "invariance"]).mean()
    show("Accuracy (%) on shifts made inside single domains", table, 1)
    print("Best:", *table.stack().idxmax())


if __name__ == "__main__":
    main()
