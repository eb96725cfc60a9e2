"""Geodesics, and the maps between subspaces and tangent vectors.

A tangent vector at the frame Q is a p × d matrix Δ with QᵀΔ = 0.
"""

import numpy as np
from numpy.typing import ArrayLike

from .frames import (
    as_matrices,
    check_frames,
    check_pair,
    check_same_space,
    complement,
    horizontal,
    polish,
)


def _decompose(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """With aᵀb = U cos(θ) Vᵀ: the part of bV outside a, its column lengths sin θ, θ and U."""
    U, cosines, Vt = np.linalg.svd(a.mT @ b)
    outside = b @ Vt.mT - a @ (U * cosines[..., None, :])
    sines = np.sqrt(np.einsum("...ij,...ij->...j", outside, outside))
    return outside, sines, np.arctan2(sines, cosines), U


def geodesic_factors(
    a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A, B, θ and U of the geodesic (A cos tθ + B sin tθ) Uᵀ, for frames already checked.

    A = aU, and B is orthogonal to it. A column of B is zero where its angle is.
    """
    outside, sines, angles, U = _decompose(a, b)
    return a @ U, outside / np.where(sines > 1e-14, sines, np.inf)[..., None, :], angles, U


def log_map(base: np.ndarray, point: np.ndarray) -> np.ndarray:
    """`log` for frames already checked."""
    outside, _, angles, U = _decompose(base, point)
    return outside @ (U.mT / np.sinc(angles / np.pi)[..., None])


def exp_map(base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
    """`exp` for a frame already checked and a matrix known to be tangent to it."""
    # cos s and sin(s)/s are smooth in s², so the d × d Gram matrix serves even for tiny steps.
    squares, V = np.linalg.eigh(tangent.mT @ tangent)
    lengths = np.sqrt(np.maximum(squares, 0.0))
    if lengths.max(initial=0.0) > 30:  # The squares of long columns would swamp the short ones.
        _, lengths, Vt = np.linalg.svd(tangent, full_matrices=False)
        V = Vt.mT
    lengths = lengths[..., None, :]
    moved = base @ ((V * np.cos(lengths)) @ V.mT)
    moved += tangent @ ((V * np.sinc(lengths / np.pi)) @ V.mT)
    return polish(moved)


def exp(base: ArrayLike, tangent: ArrayLike) -> np.ndarray:
    """Follow the geodesic that leaves ``base`` with velocity ``tangent``, for unit time.

    Parameters
    ----------
    base : array (..., p, d)
        Frames.
    tangent : array (..., p, d)
        Velocities. Any part inside the span of ``base`` does not move the span, and is dropped.

    Returns
    -------
    array (..., p, d)
        Frames, orthonormal to rounding however many steps are chained.

    Examples
    --------
    >>> exp([[1.0], [0.0]], [[0.0], [np.pi / 6]]).round(3)
    array([[0.866],
           [0.5  ]])
    """
    base, tangent = check_frames(base, "base"), as_matrices(tangent, "tangent")
    check_same_space(base, tangent, ("base", "tangent"))
    if not np.isfinite(tangent).all():
        raise ValueError("tangent contains NaN or infinite values.")
    return exp_map(base, horizontal(base, tangent))


def log(base: ArrayLike, point: ArrayLike) -> np.ndarray:
    """The shortest tangent vector at ``base`` that `exp` carries to the span of ``point``.

    At a principal angle of π/2 several are equally short, and one of them is returned.

    Parameters
    ----------
    base, point : array (..., p, d)
        Frames.

    Returns
    -------
    array (..., p, d)
        Tangent vectors, whose singular values are the principal angles.

    Examples
    --------
    >>> round(float(np.linalg.norm(log([[1.0], [0.0]], [[0.0], [1.0]]))), 4)
    1.5708
    """
    return log_map(*check_pair(base, point, ("base", "point")))


def geodesic(a: ArrayLike, b: ArrayLike, t: ArrayLike) -> np.ndarray:
    """Points on the shortest path from the span of ``a`` (t = 0) to that of ``b`` (t = 1).

    Parameters
    ----------
    a, b : array (..., p, d)
        Frames.
    t : float or array
        Times, which broadcast against the leading axes. Those outside [0, 1] extend the path.

    Returns
    -------
    array (..., p, d)
        Frames: ``a`` itself at t = 0, and ``align(b, a)`` at t = 1.

    Examples
    --------
    >>> axes = np.eye(4)
    >>> geodesic(axes[:, :2], axes[:, 2:], np.linspace(0, 1, 5)).shape
    (5, 4, 2)
    """
    times = np.asarray(t, dtype=float)
    if not np.isfinite(times).all():
        raise ValueError("t contains NaN or infinite values.")
    A, B, angles, U = geodesic_factors(*check_pair(a, b))
    turned = times[..., None, None] * angles[..., None, :]
    return (A * np.cos(turned) + B * np.sin(turned)) @ U.mT


def tangent_coordinates(base: ArrayLike, frames: ArrayLike) -> np.ndarray:
    """Coordinates of subspaces in the tangent space at ``base``, free of their bases.

    Parameters
    ----------
    base, frames : array (..., p, d)
        Frames. The coordinate axes depend on ``base`` alone.

    Returns
    -------
    array (..., d (p - d))
        The columns of base⊥ᵀ log(base, frames), stacked. Their norm is the geodesic distance.

    Examples
    --------
    >>> axes = np.eye(5)
    >>> tangent_coordinates(axes[:, :2], axes[:, 1:3]).shape
    (6,)
    """
    base, frames = check_pair(base, frames, ("base", "frames"))
    p, d = base.shape[-2:]
    coordinates = log_map(base, frames).mT @ complement(base)
    return coordinates.reshape(*coordinates.shape[:-2], d * (p - d))
