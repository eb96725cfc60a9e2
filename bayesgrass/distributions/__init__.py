"""Priors over subspaces, as PyMC distributions whose values are frames."""

from bayesgrass.distributions.base import mode_logp
from bayesgrass.distributions.procrustean import Procrustean
from bayesgrass.distributions.uniform import Uniform
from bayesgrass.distributions.wrapped_normal import WrappedNormal

__all__ = ["Procrustean", "Uniform", "WrappedNormal", "mode_logp"]
