"""Adaptation along a path from the source's principal subspace to the target's."""

from .geodesic import GeodesicFlowKernel, IntermediateSubspaces
from .invariant import InvariantSubspacePath

__all__ = ["GeodesicFlowKernel", "IntermediateSubspaces", "InvariantSubspacePath"]
