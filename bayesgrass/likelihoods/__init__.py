"""Likelihoods and penalties, as terms of a PyMC model.

The names load lazily, so that a saved fit predicts from the NumPy modules here without PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
