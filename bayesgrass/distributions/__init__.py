"""Priors over subspaces, as PyMC distributions whose values are frames."""

from bayesgrass.distributions.base import mode_logp
from bayesgrass.distributions.uniform import Uniform

__all__ = ["Uniform", "mode_logp"]
