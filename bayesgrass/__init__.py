"""Bayesian inference over subspaces, on PyMC and ArviZ.

Names load on first use (see ``__init__.pyi``), so that geometry, the point estimators and
``bayesgrass --help`` do not wait for PyMC.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
