"""Linear models whose penalty spares some directions: EDE and EDEwP (Shaw 2014, chapters 2, 3).

One solver (`path`) serves both families, which differ only in their `penalty`.
"""

from .euclidean import EDEClassifier, EDERegressor
from .grassmann import EDEwPClassifier, EDEwPRegressor

__all__ = ["EDEClassifier", "EDERegressor", "EDEwPClassifier", "EDEwPRegressor"]
