"""Principal angles between subspaces, and the distances made from them."""

import numpy as np
from numpy.typing import ArrayLike

from .frames import as_matrices, check_frames, check_pair, check_same_space, horizontal

# From cosines, a distance is good to about 1e-15 / NEAR and an angle to 1e-16 / NEARLY_RIGHT.
NEAR = 0.03
NEARLY_RIGHT = 1e-4
BLOCK_BYTES = 2**20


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
    a, b = as_matrices(a, "a"), as_matrices(b, "b")
    check_same_space(a, b, ("a", "b"))
    overlaps = _overlaps(a, b, ("a", "b")) if a.size <= b.size else _overlaps(b, a, ("b", "a"))
    # Cosines alone are quick. The pairs for which they lose digits are then done with sines too.
    if metric == "chordal":
        squares = a.shape[-1] - np.square(overlaps).sum(axis=(-2, -1))
        delicate = squares < NEAR**2
    else:
        cosines = np.sqrt(np.clip(np.linalg.eigvalsh(overlaps.mT @ overlaps), 0.0, 1.0))
        squares = np.square(np.arccos(cosines)).sum(axis=-1)
        delicate = (squares < NEAR**2) | (cosines[..., 0] < NEARLY_RIGHT)
    distances = np.array(np.sqrt(np.maximum(squares, 0.0)))
    if delicate.any():
        a, b = check_pair(*(x[delicate] for x in np.broadcast_arrays(a, b)))
        if metric == "chordal":
            distances[delicate] = np.linalg.norm(horizontal(a, b), axis=(-2, -1))
        else:
            distances[delicate] = np.linalg.norm(_angles(a, b), axis=-1)
    return distances[()]


def _overlaps(few: np.ndarray, many: np.ndarray, names: tuple[str, str]) -> np.ndarray:
    """fewᵀ many. A large stack is checked and multiplied in blocks, while they are in the cache."""
    rows = np.ascontiguousarray(check_frames(few, names[0]).mT)
    count = 1 if many.ndim <= few.ndim else max(1, min(len(many), many.nbytes // BLOCK_BYTES))
    if count == 1:
        return rows @ check_frames(many, names[1])
    return np.concatenate([rows @ check_frames(x, names[1]) for x in np.array_split(many, count)])
