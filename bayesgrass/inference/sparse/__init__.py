"""Markov chains over which columns have a part in a frame, for any likelihood of its scores."""

from bayesgrass.inference.sparse.sampling import SparseSampling

__all__ = ["SparseSampling"]
