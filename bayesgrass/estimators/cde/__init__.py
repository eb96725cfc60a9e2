"""Combined direction estimation (Shaw 2014, chapter 4)."""

from .estimator import CDE

__all__ = ["CDE"]
