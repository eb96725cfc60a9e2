"""CDE on simulated covariate shift: Shaw's (2014) Tables 4.1 and 4.2.

The response is u₁ − u₂ + N(0, 0.5²), for the scores u on a constant and an alternating direction.
Rows have 6 columns. Frames are 10 × 2, made by orthonormalising rows of 20, and their two columns
are summed. Classes are cut at the source's tertiles. An argument sets the number of replicates.
"""

import sys

import numpy as np
from common import show
from scipy.linalg import polar
from shift_methods import baselines, cde_variants, flat, named, shifted_domains, summarise

NAMES = "constant PCR CS KMM IS CDE1 CDE2 CDE3 CDE4"
PUBLISHED = {
    ("MAE", "rows"): "2.928/6.122 1.211/1.559 1.214/1.572 1.211/1.559 1.265/1.641 1.251/1.563 "
    "1.043/1.339 1.280/1.586 1.205/1.525",
    ("MAE", "frames"): "1.741/8.451 0.914/1.504 0.918/1.512 0.921/1.551 1.327/4.380 0.915/1.505 "
    "0.818/1.406 0.917/1.478 0.872/1.428 1.125/2.746 0.814/1.356 0.962/1.623 0.807/1.423",
    ("% error", "rows"): "69.98/63.08 31.72/12.03 31.74/12.17 31.71/12.03 32.27/11.68 32.19/11.96 "
    "30.14/11.17 32.61/11.61 30.14/11.17",
    ("% error", "frames"): "70.26/67.51 39.58/17.85 39.87/18.55 43.23/18.48 39.23/19.26 "
    "39.25/17.83 36.81/17.07 39.41/18.03 36.71/17.11 58.30/40.25 40.25/22.82 44.14/20.21 "
    "38.70/17.73",
}


def simulate(rng, form):
    """Observations and responses of the source and the target."""
    p, width = (6, 6) if form == "rows" else (10, 20)
    slope = (1 - (-1.0) ** np.arange(1, p + 1)) / np.sqrt(p)
    for X in shifted_domains(rng, width, width):
        if form == "frames":
            X = np.array([polar(row.reshape(2, 10).T)[0] for row in X])
        signal = (X.sum(axis=2) if form == "frames" else X) @ slope
        yield X, signal + 0.5 * rng.standard_normal(len(X))


def replicate(rng, measure, form):
    """Each method's error on the test halves of the source and the target."""
    (X, y), (Z, xi) = simulate(rng, form)
    if measure == "% error":
        y, xi = (np.eye(3)[np.digitize(v, np.quantile(y, [1 / 3, 2 / 3]))] for v in (y, xi))
    methods = baselines(X[:100], y[:100], Z[:150], 2)
    for name, predict in cde_variants(flat(X[:100]), y[:100], flat(Z[:150]), 2).items():
        methods[name] = lambda rows, predict=predict: predict(flat(rows))
    if form == "frames":
        # Here the response depends on each frame's basis, which alignment would change.
        methods |= cde_variants(X[:100], y[:100], Z[:150], 2, align=False)

    def error(predicted, truth):
        if measure == "MAE":
            return np.abs(predicted - truth).mean()
        return 100 * np.mean(predicted.argmax(axis=1) != truth.argmax(axis=1))

    tests = [(X[100:], y[100:]), (Z[150:], xi[150:])]
    return {name: [error(f(rows), truth) for rows, truth in tests] for name, f in methods.items()}


def main(replicates: int = 30) -> None:
    for (measure, form), figures in PUBLISHED.items():
        rng = np.random.default_rng(0)
        records = [replicate(rng, measure, form) for _ in range(replicates)]
        names = NAMES + " CDEP1 CDEP2 CDEP3 CDEP4" * (form == "frames")
        table = summarise(records, named(names, figures))
        show(f"{measure}, {form}, {replicates} replicates", table, 3 if measure == "MAE" else 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
