"""The Student t density."""

from typing import Any

import numpy as np
from scipy.special import gammaln


def log_student_t(squares: Any, dof: Any, k: int = 1) -> np.ndarray:
    """The log density of the standard law in k dimensions, at a squared distance from 0."""
    constant = gammaln((dof + k) / 2) - gammaln(dof / 2) - k / 2 * np.log(np.pi * dof)
    return constant - (dof + k) / 2 * np.log1p(squares / dof)
