"""Diabetes progression (Efron et al. 2004) across age and sex: Shaw's (2014) Table 4.4.

The features are all linear, squared and product terms of the raw measurements, without sex or the
splitting variable, standardised on the pooled training halves.
"""

import numpy as np
from common import show
from shift_methods import baselines, cde_variants, halves, named, summarise
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

SPLITS, COMPONENTS = 20, 5
NAMES = "constant PCR CS KMM IS CDE1 CDE2 CDE3 CDE4"
PUBLISHED = {
    "age": "135.04/167.96 63.28/72.31 58.26/64.24 65.26/72.71 60.62/69.50 65.70/76.41 "
    "53.26/61.57 71.47/85.80 69.23/82.32",
    "sex": "138.31/166.82 62.12/70.46 59.45/67.06 62.44/72.65 69.53/79.35 74.25/87.36 "
    "52.33/59.91 71.21/84.02 79.55/91.88",
}


def replicate(terms, y, is_source, rng):
    """Each method's mean absolute error on the test halves of the source and the target."""
    (train, test), (seen, unseen) = (
        halves(np.flatnonzero(m), rng) for m in (is_source, ~is_source)
    )
    rows = StandardScaler().fit(terms[np.r_[train, seen]]).transform(terms)
    data = rows[train], y[train], rows[seen], COMPONENTS
    methods = baselines(*data) | cde_variants(*data)
    methods["CDE2, sparse"] = cde_variants(*data, [2], sparsity=0.01)["CDE2"]
    return {
        name: [np.abs(predict(rows[part]) - y[part]).mean() for part in (test, unseen)]
        for name, predict in methods.items()
    }


def main() -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    for split, is_source in {"age": X["age"] <= 50, "sex": X["sex"] == 1}.items():
        terms = PolynomialFeatures(include_bias=False).fit_transform(X.drop(columns=["sex", split]))
        rng = np.random.default_rng(0)
        records = [replicate(terms, y.to_numpy(), is_source.to_numpy(), rng) for _ in range(SPLITS)]
        table = summarise(records, named(NAMES, PUBLISHED[split]))
        show(f"MAE, split by {split}: {terms.shape[1]} features, {SPLITS} random halves", table)


if __name__ == "__main__":
    main()
