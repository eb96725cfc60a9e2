"""Principal angles between subspaces, and the distances made from them."""

import numpy as np
from numpy.typing import ArrayLike

from .frames import check_frames, check_pair, horizontal


def principal_angles(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Principal angles between the spans of two frames, in radians, smallest first.

    Parameters
    ----------
    a, b : array (..., p, d)
        Frames. They may differ in d; there are then as many angles as the smaller has columns.

    Returns
    -------
    array (..., d)
        Angles in [0, π/2], each accurate to about 1e-15.

    Examples
    --------
    >>> axes = np.eye(4)
    >>> np.degrees(principal_angles(axes[:, [0, 1]], axes[:, [0, 2]]))
    array([ 0., 90.])
    """
    a, b = check_frames(a, "a"), check_frames(b, "b")
    if a.shape[-2] != b.shape[-2]:
        raise ValueError(f"a and b must have the same p, not {a.shape[-2]} and {b.shape[-2]}.")
    return _angles(a, b) if a.shape[-1] >= b.shape[-1] else _angles(b, a)


def _angles(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Cosines cannot tell small angles apart, nor sines large ones, so each has its own SVD.
    cosines = np.linalg.svdvals(a.mT @ b)
    sines = np.linalg.svdvals(horizontal(a, b))[..., ::-1]
    return np.arctan2(sines, cosines)


def distance(a: ArrayLike, b: ArrayLike, metric: str = "geodesic") -> np.ndarray:
    """Distance between the spans of two frames.

    Parameters
    ----------
    a, b : array (..., p, d)
        Frames.
    metric : {"geodesic", "chordal"}
        With principal angles θ, the geodesic distance is ‖θ‖ and the chordal one is ‖sin θ‖.

    Returns
    -------
    array (...)

    Examples
    --------
    >>> axes = np.eye(4)
    >>> float(distance(axes[:, [0, 1]], axes[:, [0, 2]], metric="chordal"))
    1.0
    """
    if metric not in ("geodesic", "chordal"):
        raise ValueError(f"metric must be 'geodesic' or 'chordal', not {metric!r}.")
    a, b = check_pair(a, b)
    if metric == "chordal":
        return np.linalg.norm(horizontal(a, b), axis=(-2, -1))
    return np.linalg.norm(_angles(a, b), axis=-1)
