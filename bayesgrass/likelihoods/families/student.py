"""A real response whose noise may have heavy tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from ..arrays import NUMPY, Arrays
from ..student import log_student_t
from .base import Law, capped
from .normal import Normal


@dataclass(frozen=True)
class Student(Normal):
    """The noise is Student t, with more than 2 degrees of freedom."""

    name = "student"

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        return {"log(dof - 2)": (2.5, 1.5)}

    def dof(self, xp: Arrays, law: Law) -> Any:
        return 2 + xp.exp(capped(xp, law.parameter(0)))

    def noise_log_density(self, xp: Arrays, law: Law, squares: Any) -> Any:
        return log_student_t(squares, self.dof(xp, law), xp=xp)

    def noise_cdf(self, law: Law, noise: np.ndarray) -> np.ndarray:
        return stdtr(self.dof(NUMPY, law), noise)

    def noise_draw(self, law: Law, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_t(self.dof(NUMPY, law), law.level.shape)
