"""Choosing λ costs one decomposition: EDEwP against RidgeCV on the same frames and grid."""

import time
from timeit import repeat

import numpy as np
from sklearn.linear_model import RidgeCV

import bayesgrass as bg

# Specimens, landmarks and coordinates. The first is the size of FG-NET.
SIZES = [(1002, 68, 2), (10_000, 68, 2), (200, 500, 3), (2000, 15, 2)]


def seconds(model, X: np.ndarray, y: np.ndarray) -> float:
    return min(repeat(lambda: model.fit(X, y), timer=time.process_time, number=1, repeat=5))


def measure() -> list[dict]:
    rng, results = np.random.default_rng(0), []
    for n, r, s in SIZES:
        shapes = rng.normal(size=(r, s)) + 0.1 * rng.normal(size=(n, r, s))
        rows = bg.LandmarkFrames(n_dims=s, flatten=True).fit_transform(shapes)
        y = rows @ rng.normal(size=r * s) + 0.1 * rng.normal(size=n)
        model = bg.EDEwPRegressor()
        ours = seconds(model, rows, y)
        peer = seconds(RidgeCV(model.alphas_), rows, y)
        results.append(
            {
                "measure": f"EDEwP fit, {n} shapes of {r} × {s}, {len(model.alphas_)} values of λ",
                "ours": f"{1000 * ours:.0f} ms",
                "peer": f"RidgeCV {1000 * peer:.0f} ms",
                "ratio": ours / peer,
                "target": "at most 1.5",
            }
        )
    return results


if __name__ == "__main__":
    for result in measure():
        print("{measure}: {ours}, {peer}, ratio {ratio:.2f} ({target})".format(**result))
