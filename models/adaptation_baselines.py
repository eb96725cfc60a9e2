"""Adaptation when the two domains' directions are unrelated: Shaw's (2014) Table 2.1.

The classes are the tertiles of u₁ − u₂ + N(0, 0.5²), where u holds the scores on a uniform frame
that is drawn afresh for each domain. So without target labels nothing can beat chance, 33.3%.
"""

import numpy as np
import pandas as pd
from common import show
from scipy.stats import ortho_group
from shift_methods import baselines, shifted_domains
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import bayesgrass as bg

REPLICATES = 100
NAMES = ["PCR", "CS", "KMM", "KLIEP", "IS", "GFK"]
# By the number of target columns, and of target labels a class.
PUBLISHED = {
    (6, 0): [36.16, 36.59, 36.57, 36.25, 37.23, 34.95],
    (4, 0): [36.23, 35.92, 36.38, 36.22, 36.36, 34.77],
    (6, 3): [41.36, 46.52, 44.44, 41.44, 40.29, 35.83],
    (4, 3): [33.89, 39.16, 35.21, 33.97, 40.07, 35.37],
}


def classes(rows, rng):
    frame = ortho_group.rvs(rows.shape[1], random_state=rng)[:, :2]
    y = rows @ frame @ [1, -1] + 0.5 * rng.standard_normal(len(rows))
    return np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))


def replicate(rng, q, labels):
    """Each method's accuracy on the target's test half."""
    wide, Z = shifted_domains(rng, 6, q)
    y, xi = classes(wide, rng)[:100], classes(Z, rng)
    wide, (Z, test), (xi, truth) = wide[:100], np.split(Z, 2), np.split(xi, 2)
    given = np.concatenate([np.flatnonzero(xi == c)[:labels] for c in range(3)])
    X = wide if q == 6 else PCA(q).fit_transform(wide)
    rows, codes = np.vstack([X, Z[given]]), np.r_[y, xi[given]]

    methods = baselines(rows, np.eye(3)[codes], Z, 2, weighted=("CS", "KMM", "KLIEP"))
    found = {name: methods[name](test).argmax(axis=1) for name in NAMES[:-1]}
    target = {"X_target": Z, "y_target": np.where(np.isin(range(len(Z)), given), xi, np.nan)}
    flow = bg.AdaptedClassifier(bg.GeodesicFlowKernel(2), KNeighborsClassifier(1))
    found["GFK"] = flow.fit(X, y, **target).predict(test)
    found["EDE"] = bg.EDEClassifier(n_components=2).fit(rows, codes).predict(test)
    if labels:
        tied = bg.AdaptedClassifier(bg.RLD(2), LogisticRegression(max_iter=1000))
        found["RLD"] = tied.fit(wide, y, **target).predict(test)
        found["target labels alone"] = LogisticRegression().fit(Z[given], xi[given]).predict(test)
    return {name: 100 * np.mean(predicted == truth) for name, predicted in found.items()}


def main() -> None:
    for (q, labels), figures in PUBLISHED.items():
        rng = np.random.default_rng(0)
        runs = pd.DataFrame([replicate(rng, q, labels) for _ in range(REPLICATES)])
        columns = {"ours": runs.mean(), "SE": runs.sem(), "published": pd.Series(figures, NAMES)}
        title = f"Target accuracy (%): 6 and {q} columns, {labels} target labels a class"
        show(title, pd.DataFrame(columns, runs.columns).T, 1)


if __name__ == "__main__":
    main()
