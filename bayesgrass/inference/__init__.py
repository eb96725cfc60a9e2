"""Tempered SMC, the posterior mode, and pointwise log-likelihoods, for PyMC models.

Names load on first use, so that the diagnostics can pool chains without PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
