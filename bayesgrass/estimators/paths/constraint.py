"""Moving the subspaces of a path to where the domains' means agree."""

import numpy as np

from ...geometry import geodesic
from ...geometry.frames import polar
from .spaces import Space, orthonormal_basis

# A difference of means under this share of the rows' spread is rounding.
NO_SHIFT = 1e-7


def gap_weights(codes: list[np.ndarray]) -> np.ndarray:
    """Row weights (N, classes) that take each common class's target mean from its source mean."""
    common = np.intersect1d(codes[0], codes[1])
    source, target = (own[:, None] == common[common >= 0] for own in codes)
    return np.vstack([source / source.sum(axis=0), target / -target.sum(axis=0)])


def geodesic_in_space(
    space: Space, ends: list[np.ndarray], times: np.ndarray, shift: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A basis that holds both ends and ``shift``, and the geodesic's frames in that basis."""
    vectors, d = list(ends), ends[0].shape[1]
    if shift is not None:
        length = np.sqrt(abs(space.inner(shift).item()))
        vectors += [shift / length] if length > NO_SHIFT * abs(space.variance) ** 0.5 else []
    basis, coordinates = orthonormal_basis(space, np.hstack(vectors))
    source, target = polar(coordinates[:, :d]), polar(coordinates[:, d : 2 * d])
    return basis, geodesic(source, target, times)


def without_shifts(
    frames: np.ndarray, shifts: np.ndarray, invariance: float, variance: float
) -> np.ndarray:
    """The frames nearest to these with a share ``invariance`` of the shifts' span taken out.

    A direction that lay wholly in that span is lost, and its frame has a lower rank.
    """
    directions, lengths, _ = np.linalg.svd(shifts, full_matrices=False)
    directions = directions[:, lengths > NO_SHIFT * abs(variance) ** 0.5]
    moved = frames - invariance * directions @ (directions.T @ frames)
    left, kept, right = np.linalg.svd(moved, full_matrices=False)
    return (left * (kept > 1e-7)[..., None, :]) @ right
