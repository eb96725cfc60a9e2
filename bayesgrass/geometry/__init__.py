"""Geometry of the Grassmannian G(p, d), the d-dimensional subspaces of Rᵖ.

A subspace is given by a *frame*: an array ``(..., p, d)`` with orthonormal columns. Leading axes
broadcast. Angles and distances stay accurate for nearly equal subspaces and at right angles.
"""

from .angles import distance, principal_angles
from .geodesics import exp, geodesic, log, tangent_coordinates
from .means import align, karcher_mean, orthogonalized_mean

__all__ = [
    "align",
    "distance",
    "exp",
    "geodesic",
    "karcher_mean",
    "log",
    "orthogonalized_mean",
    "principal_angles",
    "tangent_coordinates",
]
