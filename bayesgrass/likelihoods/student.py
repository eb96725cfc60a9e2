"""The Student t density."""

from typing import Any

import numpy as np

from .arrays import NUMPY, Arrays


def log_student_t(squares: Any, dof: Any, k: int = 1, xp: Arrays = NUMPY) -> Any:
    """The log density of the standard law in k dimensions, at a squared distance from 0."""
    constant = xp.gammaln((dof + k) / 2) - xp.gammaln(dof / 2) - k / 2 * xp.log(np.pi * dof)
    return constant - (dof + k) / 2 * xp.log1p(squares / dof)
