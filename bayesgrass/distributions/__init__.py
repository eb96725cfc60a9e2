"""Priors over subspaces, as PyMC distributions whose values are frames."""

from bayesgrass.distributions.angular import AngularGaussian
from bayesgrass.distributions.base import mode_logp
from bayesgrass.distributions.procrustean import Procrustean
from bayesgrass.distributions.sparse import Sparse
from bayesgrass.distributions.uniform import Uniform
from bayesgrass.distributions.wrapped_normal import WrappedNormal

__all__ = ["AngularGaussian", "Procrustean", "Sparse", "Uniform", "WrappedNormal", "mode_logp"]
