"""Tempered SMC, the posterior mode, and pointwise log-likelihoods, for PyMC models."""

from bayesgrass.inference.mode import find_map
from bayesgrass.inference.pointwise import compute_log_likelihood
from bayesgrass.inference.smc import sample_smc

__all__ = ["compute_log_likelihood", "find_map", "sample_smc"]
