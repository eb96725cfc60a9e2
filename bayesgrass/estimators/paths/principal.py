"""The principal subspaces at the two ends of a path."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from ...data.rows import block_slices
from ...errors import BayesgrassWarning
from ..inputs import check_components

DEFAULT_COMPONENTS = 20
# A variance under this share of the largest is rounding.
NEGLIGIBLE = 1e-12


def leading_eigenpairs(matrix: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to d of the largest eigenvalues, as far as they are positive, and their vectors."""
    size = len(matrix)
    d = min(d, size)
    if size > 2000 and d < size / 20 and matrix.any():
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(matrix, d, which="LA", v0=start)
    else:
        values, vectors = eigh(matrix, subset_by_index=(size - d, size - 1))
        if len(values) < d:  # LAPACK can come back short when the eigenvalues are all tied.
            values, vectors = (part[..., -d:] for part in np.linalg.eigh(matrix))
    kept = np.flatnonzero(values > NEGLIGIBLE * max(values[-1], 0))[::-1]
    return values[kept], vectors[:, kept]


def principal_axes(rows: np.ndarray, d: int) -> np.ndarray:
    """A frame of up to d principal directions: fewer if the rows vary in fewer."""
    n, p = rows.shape
    # Starting from a row makes the deviations of a constant column exactly zero.
    mean = rows[0] + sum((rows[part] - rows[0]).sum(axis=0) for part in block_slices(n, p)) / n
    if n < p:
        centred = rows - mean
        return np.linalg.qr(centred.T @ leading_eigenpairs(centred @ centred.T, d)[1]).Q
    scatter = np.zeros((p, p))
    for part in block_slices(n, p):
        centred = rows[part] - mean
        scatter += centred.T @ centred
    return leading_eigenpairs(scatter, d)[1]


def wanted_components(n_components: Any, domains: list[np.ndarray], linear: bool) -> int:
    """The dimension to aim for, before the domains' ranks are known."""
    for name, rows in zip(("X", "X_target"), domains, strict=False):
        if len(rows) < 2:
            raise ValueError(f"{name} has 1 sample, and a principal subspace needs at least 2.")
    p = domains[0].shape[1]
    if n_components is None:
        # Subspaces of more than half the columns overlap, whatever the data.
        return min(DEFAULT_COMPONENTS, max(p // 2, 1)) if linear else DEFAULT_COMPONENTS
    fewest = min(map(len, domains)) - 1
    if linear and p <= fewest:
        return check_components(n_components, p)
    most = "one less than the rows of the smaller domain"
    try:
        return check_components(n_components, fewest, most)
    except ValueError as error:
        raise ValueError(str(error).removesuffix(" The data have 1 feature(s).")) from None


def common_dimension(ends: list[np.ndarray], n_components: Any) -> list[np.ndarray]:
    """The ends cut to one dimension. One that the user asked for must be there in full."""
    for name, end in zip(("X", "X_target"), ends, strict=False):
        if end.shape[1] == 0:
            raise ValueError(f"The rows of {name} do not vary, so it has no principal subspace.")
        if n_components is not None and end.shape[1] < n_components:
            raise ValueError(
                f"n_components={n_components}, but {name} varies in only {end.shape[1]} "
                "direction(s). Lower n_components, or standardise columns of very unequal scale."
            )
    d = min(end.shape[1] for end in ends)
    return [end[:, :d] for end in ends]


def warn_if_target_is_y(y: Any, domains: list[np.ndarray]) -> None:
    """``fit(X, Z)`` would pass over Z as a response that is not needed."""
    p = domains[0].shape[1]
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    if len(domains) == 1 and p > 1 and shape[1:] == (p,):
        warnings.warn(
            "y has as many columns as X, and is ignored: this fit has no target. If those are the "
            "target's rows, call fit(X, X_target=...).",
            BayesgrassWarning,
            stacklevel=3,
        )
