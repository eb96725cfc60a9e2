"""A family's law of the rows, as the predictive law that a posterior averages."""

from typing import NamedTuple, cast

import numpy as np

from ...likelihoods import families
from ...likelihoods.arrays import NUMPY
from .. import laws


def predictive_law(law: families.Law) -> laws.Law:
    if isinstance(law.family, families.Classes):
        return laws.Classes(law.family.log_probabilities(law))
    return Numbers(law)


class Numbers(NamedTuple):
    law: families.Law

    @property
    def has_mean(self) -> bool:
        return self.law.family.has_mean

    def log_density(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.law.logpdf(y)

    def mean(self) -> np.ndarray:
        return self.law.expected()

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.law.draw(rng)

    def components(self) -> "Transformed | laws.Normal | laws.WholeNumbers":
        law, family = self.law, self.law.family
        if not isinstance(family, families.Normal):
            return laws.WholeNumbers(law.cdf, law.expected())
        noise = laws.Normal(law.level, family.scale(law))
        if isinstance(family, families.Student):
            noise = laws.StudentT(*noise, family.dof(NUMPY, law)).components()
        if type(family).restore is families.Normal.restore:
            return laws.Normal(family.restore(law, noise.centre), family.width * noise.scale)
        shape = np.repeat(law.shape, len(noise.centre) // len(law.shape), axis=0)
        return Transformed(law._replace(shape=shape), noise)


class Transformed(NamedTuple):
    """Responses that are normal on the signal's scale. Of ``law`` only the transform is used."""

    law: families.Law
    noise: laws.Normal

    @property
    def family(self) -> families.Normal:
        return cast(families.Normal, self.law.family)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z, _ = self.family.standardize(NUMPY, self.law, y)
        return self.noise.cdf(z)

    def density(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            z, log_slope = self.family.standardize(NUMPY, self.law, y)
            return np.nan_to_num(self.noise.density(z) * np.exp(log_slope))

    def quantile(self, level: float) -> np.ndarray:
        return self.family.restore(self.law, self.noise.quantile(level))
