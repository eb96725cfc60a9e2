"""The LAD point estimate beside pymanopt's conjugate gradients, on z-scored wine and mfeat kar.

Both start from the rows. pymanopt gets NumPy gradients, the SIR start and our tolerance, and the
faster of two forms: the columns as they are, or whitened. We search from two starts.
"""

import sys
import time
from pathlib import Path
from timeit import repeat

import numpy as np
import pymanopt
import scipy.linalg
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import bayesgrass as bg

sys.path.append(str(Path(__file__).parents[1] / "models"))
from common import load


def pymanopt_maximum(X: np.ndarray, y: np.ndarray, d: int, whiten: bool) -> float:
    labels, counts = np.unique(y, return_counts=True)
    weights = np.append(-0.5, 0.5 * counts / len(y))
    matrices = np.array([np.cov(rows.T, bias=True) for rows in [X, *(X[y == c] for c in labels)]])
    if whiten:
        root = np.linalg.inv(np.linalg.cholesky(matrices[0]))
        matrices = root @ matrices @ root.T
    between = np.tensordot(-2 * weights, matrices, 1)
    start = np.linalg.qr(scipy.linalg.eigh(between, matrices[0])[1][:, -d:]).Q
    manifold = pymanopt.manifolds.Grassmann(X.shape[1], d)

    @pymanopt.function.numpy(manifold)
    def cost(frame):
        return weights @ np.linalg.slogdet(frame.T @ (matrices @ frame))[1]

    @pymanopt.function.numpy(manifold)
    def gradient(frame):
        images = matrices @ frame
        return np.tensordot(2 * weights, images @ np.linalg.inv(frame.T @ images), 1)

    problem = pymanopt.Problem(manifold, cost, euclidean_gradient=gradient)
    optimizer = pymanopt.optimizers.ConjugateGradient(min_gradient_norm=1e-6, verbosity=0)
    return -optimizer.run(problem, initial_point=start).cost


def milliseconds(function) -> float:
    return 1000 * min(repeat(function, timer=time.process_time, number=1, repeat=7))


def compare(name: str, X: np.ndarray, y: np.ndarray, d: int) -> dict:
    lad = bg.LAD(d, shrinkage=0)
    ours = milliseconds(lambda: lad.fit(X, y))
    peer, whiten = min(
        (milliseconds(lambda whiten=whiten: pymanopt_maximum(X, y, d, whiten)), whiten)
        for whiten in (False, True)
    )
    form = "whitened" if whiten else "plain"
    return {
        "measure": f"LAD point estimate, {name}, d = {d}",
        "ours": f"{ours:.1f} ms, L = {lad.objective_:.7f}",
        "peer": f"pymanopt CG ({form}) {peer:.1f} ms, L = {pymanopt_maximum(X, y, d, whiten):.7f}",
        "ratio": ours / peer,
        "target": "at most 1, same optimum",
    }


def measure() -> list[dict]:
    wine, mfeat = load_wine(), load("mfeat")
    with threadpool_limits(1):
        return [
            compare("wine", scale(wine.data), wine.target, 2),
            compare("kar", scale(mfeat["kar"].astype(float)), mfeat["y"], 5),
        ]


if __name__ == "__main__":
    for result in measure():
        print("{measure}: {ours}; {peer}; ratio {ratio:.2f} ({target})".format(**result))
