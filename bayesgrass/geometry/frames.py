"""Making and checking frames: arrays ``(..., p, d)`` with orthonormal columns."""

import numpy as np
from numpy.typing import ArrayLike

# Largest |QᵀQ - I| taken for rounding. Single precision and six printed decimals both pass.
FRAME_TOLERANCE = 1e-5


def polar(matrix: np.ndarray) -> np.ndarray:
    """The frame nearest to ``matrix``: UVᵀ from its thin SVD."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def polish(frames: np.ndarray) -> np.ndarray:
    """One Newton step towards `polar`: it squares a small error in orthonormality."""
    return frames @ (1.5 * np.eye(frames.shape[-1]) - 0.5 * (frames.mT @ frames))


def wishart_roots(
    rng: np.random.Generator, count: int, rows: int | np.ndarray, d: int
) -> np.ndarray:
    """Draws (count, d, d) of R in the QR decomposition of a standard normal matrix (rows, d)."""
    left = np.reshape(rows, (-1, 1)) - np.arange(d)
    roots = np.triu(rng.standard_normal((count, d, d)))
    roots[:, range(d), range(d)] = np.sqrt(rng.chisquare(np.maximum(left, 1), (count, d)))
    return roots * (left > 0)[..., None]


def top_eigenvectors(matrix: np.ndarray, d: int) -> np.ndarray:
    """Eigenvectors of the d algebraically largest eigenvalues of a symmetric matrix, in order."""
    return np.ascontiguousarray(np.linalg.eigh(matrix)[1][..., ::-1][..., :d])


def orientation(columns: np.ndarray) -> np.ndarray:
    """Signs that make the largest entry of each column positive, so that a fit is repeatable."""
    return np.copysign(1.0, columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])])


def complement(frame: np.ndarray) -> np.ndarray:
    """A frame ``(..., p, p - d)`` of the orthogonal complement."""
    return np.linalg.qr(frame, mode="complete")[0][..., frame.shape[-1] :]


def horizontal(frame: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The part of ``matrix`` that is orthogonal to the span of ``frame``."""
    return matrix - frame @ (frame.mT @ matrix)


def random_frames(
    rng: np.random.Generator, p: int, d: int, size: int | tuple[int, ...] = ()
) -> np.ndarray:
    """Frames ``(*size, p, d)`` whose spans, and bases within them, are uniform."""
    shape = size if isinstance(size, tuple) else (size,)
    Q, R = np.linalg.qr(rng.standard_normal((*shape, p, d)))
    # LAPACK's sign convention would favour some bases.
    return Q * np.copysign(1.0, np.diagonal(R, axis1=-2, axis2=-1))[..., None, :]


def as_matrices(x: ArrayLike, name: str) -> np.ndarray:
    """``x`` as a float array ``(..., p, d)`` with 1 ≤ d ≤ p."""
    if np.iscomplexobj(x):
        raise ValueError(f"{name} must be real, not complex.")
    array = np.asarray(x, dtype=float)
    if array.ndim < 2:
        raise ValueError(
            f"{name} must have shape (..., p, d), not {array.shape}. "
            "Give a single direction as a column: v[:, None]."
        )
    p, d = array.shape[-2:]
    if not 1 <= d <= p:
        raise ValueError(
            f"{name} must have shape (..., p, d) with 1 <= d <= p, not {array.shape}. "
            "The directions are the columns: transpose it if they are in the rows."
        )
    return array


def check_frames(x: ArrayLike, name: str = "frames") -> np.ndarray:
    """``x`` as float frames, or a ValueError that says why it holds none.

    Columns that are orthonormal only to single precision are made so to double precision.
    """
    frames = as_matrices(x, name)
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.abs(frames.mT @ frames - np.eye(frames.shape[-1])).max(initial=0.0)
    if error <= 1e-14:
        return frames
    if error <= FRAME_TOLERANCE:
        return polish(polish(frames))
    if not np.isfinite(frames).all():
        raise ValueError(f"{name} contains NaN or infinite values.")
    if np.any(np.linalg.matrix_rank(frames) < frames.shape[-1]):
        raise ValueError(f"{name} is rank deficient: its columns are linearly dependent.")
    raise ValueError(
        f"The columns of {name} are not orthonormal (QᵀQ is {error:.2g} away from the identity). "
        "np.linalg.qr(x).Q has the same span and orthonormal columns."
    )


def check_same_space(a: np.ndarray, b: np.ndarray, names: tuple[str, str]) -> None:
    """Refuse two arrays whose last two axes differ, which NumPy might broadcast in silence."""
    if a.shape[-2:] != b.shape[-2:]:
        raise ValueError(
            f"{names[0]} and {names[1]} must have the same p and d, "
            f"but their shapes are {a.shape} and {b.shape}."
        )


def check_pair(
    a: ArrayLike, b: ArrayLike, names: tuple[str, str] = ("a", "b")
) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays of frames on one Grassmannian."""
    a, b = check_frames(a, names[0]), check_frames(b, names[1])
    check_same_space(a, b, names)
    return a, b
