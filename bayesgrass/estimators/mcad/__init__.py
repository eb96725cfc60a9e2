"""Monte Carlo acquired directions: the Bayesian estimators.

PyMC is imported only to fit, so a saved fit predicts and reports without waiting for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
