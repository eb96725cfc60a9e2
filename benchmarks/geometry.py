"""exp, log, distance and the Karcher mean of 1000 subspaces, beside pymanopt.

pymanopt is given its faster form of each: a loop over the points, or its product manifold. It has
no Karcher mean, so its own log and exp run our iteration, to our tolerance, from the first point.
"""

import time
from collections.abc import Callable

import numpy as np
from pymanopt.manifolds import Grassmann
from threadpoolctl import threadpool_limits

from bayesgrass import geometry

POINTS = 1000


def best_time(function: Callable[[], object]) -> float:
    """The least CPU time of at least two calls, in seconds."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.3:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def compare(p: int, d: int) -> list[dict]:
    rng = np.random.default_rng(0)
    one, product = Grassmann(p, d), Grassmann(p, d, k=POINTS)
    base = np.linalg.qr(rng.standard_normal((p, d))).Q
    tangents = one.projection(base, rng.standard_normal((POINTS, p, d))) * 0.3 / np.sqrt(p)
    points = geometry.exp(base, tangents) @ np.linalg.qr(rng.standard_normal((POINTS, d, d))).Q

    def peer_mean() -> np.ndarray:
        mean = points[0]
        while True:
            step = product.log(mean, points).mean(axis=0)
            mean = one.exp(mean, step)
            if np.linalg.norm(step) < 1e-11:
                return mean

    np.testing.assert_allclose(geometry.log(base, points), product.log(base, points), atol=1e-9)
    assert geometry.distance(geometry.karcher_mean(points), peer_mean()) < 1e-9
    cases: dict[str, list[Callable[[], object]]] = {
        "exp": [
            lambda: geometry.exp(base, tangents),
            lambda: product.exp(base, tangents),
            lambda: [one.exp(base, tangent) for tangent in tangents],
        ],
        "log": [
            lambda: geometry.log(base, points),
            lambda: product.log(base, points),
            lambda: [one.log(base, point) for point in points],
        ],
        # The product manifold's distance is one number for all the points, so it does not compete.
        "distance": [
            lambda: geometry.distance(base, points),
            lambda: [one.dist(base, point) for point in points],
        ],
        "Karcher mean": [lambda: geometry.karcher_mean(points), peer_mean],
    }
    rows = []
    for name, functions in cases.items():
        ours, *peers = map(best_time, functions)
        rows.append(
            {
                "measure": f"{name} of {POINTS} points on G({p},{d})",
                "ours": f"{1e3 * ours:.1f} ms",
                "peer": f"pymanopt {1e3 * min(peers):.1f} ms",
                "ratio": min(peers) / ours,
                "target": "at least 1 (no slower)",
            }
        )
    return rows


def measure() -> list[dict]:
    with threadpool_limits(1):
        return compare(68, 2) + compare(800, 10)


if __name__ == "__main__":
    for row in measure():
        print("{measure:45} {ours:>10} {peer:>22} {ratio:6.1f} times".format(**row))
