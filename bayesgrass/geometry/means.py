"""Alignment of bases, and two means of subspaces (Shaw 2014, Algorithms 3 and 4)."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BayesgrassWarning
from .frames import check_frames, check_pair, polar
from .geodesics import exp_map, log_map

MAX_PASSES = 1000
TOLERANCE = 1e-11


def align(frames: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """The basis of each span that lies nearest to ``reference``.

    Parameters
    ----------
    frames, reference : array (..., p, d)
        Frames.

    Returns
    -------
    array (..., p, d)
        Frames with the spans of ``frames``. They do not depend on the bases given, unless a
        principal angle to ``reference`` is π/2.

    Examples
    --------
    >>> align([[-0.6], [-0.8]], [[1.0], [0.0]])
    array([[0.6],
           [0.8]])
    """
    frames, reference = check_pair(frames, reference, ("frames", "reference"))
    return frames @ polar(frames.mT @ reference)


def orthogonalized_mean(frames: ArrayLike, *, weights: ArrayLike | None = None) -> np.ndarray:
    """The frame nearest to the average of the frames, once they are aligned to it.

    It minimises the sum of squared Procrustes distances. For concentrated subspaces it is very
    near `karcher_mean`, and the same caution about dispersed ones applies.

    Parameters
    ----------
    frames : array (..., p, d)
        Frames. All leading axes are averaged over.
    weights : array (...), optional
        Non-negative weights, one a frame.

    Returns
    -------
    array (p, d)

    Examples
    --------
    >>> abs(orthogonalized_mean([[[0.6], [0.8]], [[-0.6], [0.8]]])).round(3)
    array([[0.],
           [1.]])
    """
    frames, weights = _weighted_sample(frames, weights)
    mean = _projector_mean(frames, weights)
    for _ in range(MAX_PASSES):
        rotations = polar(frames.mT @ mean) * weights[:, None, None]
        previous, mean = mean, polar((frames @ rotations).sum(axis=0))
        if np.linalg.norm(mean - previous) < TOLERANCE:
            return mean
    _warn_unsettled()
    return mean


def karcher_mean(frames: ArrayLike, *, weights: ArrayLike | None = None) -> np.ndarray:
    """The subspace that minimises the sum of squared geodesic distances.

    It is unique when the subspaces lie within π/4 of some point. For more dispersed ones this is
    the local minimum reached from the leading eigenvectors of the average projector. A
    `BayesgrassWarning` says when those are tied, so that no mean is better than the others.

    Parameters
    ----------
    frames : array (..., p, d)
        Frames. All leading axes are averaged over.
    weights : array (...), optional
        Non-negative weights, one a frame.

    Returns
    -------
    array (p, d)

    Examples
    --------
    >>> abs(karcher_mean([[[0.6], [0.8]], [[-0.6], [0.8]]])).round(3)
    array([[0.],
           [1.]])
    """
    frames, weights = _weighted_sample(frames, weights)
    mean = _projector_mean(frames, weights)
    for _ in range(MAX_PASSES):
        # The curvature is non-negative, so the full step never raises the sum of squares.
        step = np.tensordot(weights, log_map(mean, frames), axes=1)
        mean = exp_map(mean, step)
        if np.linalg.norm(step) < TOLERANCE:
            return mean
    _warn_unsettled()
    return mean


def _weighted_sample(frames: ArrayLike, weights: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Frames (n, p, d) and weights (n,) that sum to one."""
    frames = check_frames(frames, "frames")
    batch = frames.shape[:-2]
    if frames.size == 0:
        raise ValueError("frames is empty: a mean needs at least one frame.")
    weights = np.ones(batch) if weights is None else np.asarray(weights, dtype=float)
    if weights.shape != batch:
        raise ValueError(f"weights must have shape {batch}, one a frame, not {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("weights must be finite, non-negative and not all zero.")
    weights = weights.ravel() / weights.max()
    return frames.reshape(-1, *frames.shape[-2:]), weights / weights.sum()


def _projector_mean(frames: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Leading eigenvectors of the average projector, with a warning if they are not determined."""
    n, p, d = frames.shape
    rows = np.multiply(frames.mT, np.sqrt(weights)[:, None, None], order="C").reshape(n * d, p)
    if n * d < p:
        _, roots, Vt = np.linalg.svd(rows, full_matrices=False)
        values, vectors = roots**2, Vt.T
    else:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        values, vectors = values[::-1], vectors[:, ::-1]
    if len(values) > d and values[d - 1] - values[d] < 1e-9:
        warnings.warn(
            "The mean is not unique: the subspaces are spread evenly over several directions. "
            "One candidate is returned.",
            BayesgrassWarning,
            stacklevel=3,
        )
    return np.ascontiguousarray(vectors[:, :d])


def _warn_unsettled() -> None:
    warnings.warn(
        f"The mean did not settle in {MAX_PASSES} passes, and may not be unique: "
        "the subspaces are too dispersed to have a clear centre.",
        BayesgrassWarning,
        stacklevel=3,
    )
