"""The intrinsic dimension of a point cloud (Levina and Bickel 2005)."""

import numpy as np
from sklearn.neighbors import NearestNeighbors


def intrinsic_dimension(X: np.ndarray) -> float:
    """The maximum-likelihood estimate from 10 to 20 neighbours, or as many as there are.

    Its reciprocal is averaged over the points, which is less biased than averaging the estimate.
    The result is infinite when all neighbours are equally far.
    """
    points = np.unique(X, axis=0)
    most = min(20, len(points) - 1)
    if most < 2:
        return float(most)
    points -= points.mean(axis=0)
    neighbours = NearestNeighbors(n_neighbors=most).fit(points).kneighbors(return_distance=False)
    # Measured again, because the search's formula loses small distances to cancellation.
    distances = np.sort([np.linalg.norm(points - points[j], axis=1) for j in neighbours.T], axis=0)
    logs = np.log(np.maximum(distances, np.finfo(float).tiny)).mean(axis=1)
    rates = np.array([logs[k - 1] - logs[: k - 1].mean() for k in range(min(10, most), most + 1)])
    return float(np.mean(1 / rates)) if rates.min() > 1e-12 else np.inf
