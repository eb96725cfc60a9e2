"""A polynomial link between reduced coordinates and a response, given the frames.

In domain k the response is y − location = f(u)ᵀ(w_k∘θ)/r_k + ε/r_k, where f holds the features of
the coordinates u, θ ~ N(0, σ²I), ε ~ N(0, σ²) and σ² ~ InvGamma(1, b). ``scales[k]`` holds w_k and
then r_k. With several blocks of θ, f is repeated for each.
"""

import math
from collections.abc import Mapping
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ..data import Domain
from ..kernels.polynomial import polynomial_features, polynomial_gram
from .student import log_student_t

NOISE_SHAPE = 1.0
# Rows in a block: their features should stay in the cache.
BLOCK_ROWS = 256
# The start of the names that belong to a target with no tie to the source.
UNTIED = "target_"


@cache
def feature_tables(d: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """``powers`` and ``lower`` of ``kernels.polynomial``, by rising degree."""
    terms = [t for k in range(degree + 1) for t in combinations_with_replacement(range(d), k)]
    position = {term: index for index, term in enumerate(terms)}
    powers, lower = np.zeros((2, len(terms) + 1, d), dtype=np.int64)
    for index, term in enumerate(terms):
        for at, j in enumerate(term):
            powers[index, j] += 1
            lower[index, j] = position[term[:at] + term[at + 1 :]]
    return powers, lower


def as_block(X: np.ndarray, y: np.ndarray | float) -> np.ndarray:
    """Rows as the columns [x, 1, y]."""
    return np.ascontiguousarray(np.vstack([X.T, np.ones(len(X)), np.broadcast_to(y, len(X))]))


def row_blocks(domain: Domain, location: float, degree: int) -> tuple[np.ndarray, float]:
    """A domain's rows as the kernel takes them, and the weight that each has.

    A linear link needs only the first two moments, which 2(p + 1) made-up rows can match.
    """
    size = domain.p + 1
    if degree <= 1 and domain.n > 2 * size:
        # Correlations, since the response's units may be far from the columns'.
        sizes = np.sqrt(np.diag(domain.joint_scatter))
        units = np.where(sizes > 0, sizes, 1.0)
        values, vectors = np.linalg.eigh(domain.joint_scatter / np.outer(units, units))
        arms = (vectors * np.sqrt(size / domain.n * np.maximum(values, 0))).T * sizes
        rows = domain.joint_mean + np.vstack([arms, -arms])
        columns, weight = as_block(rows[:, :-1], rows[:, -1] - location), domain.n / len(rows)
    else:
        columns, weight = as_block(domain.X, domain.y - location), 1.0
    count = max(1, math.ceil(columns.shape[1] / BLOCK_ROWS))
    length = 8 * max(1, math.ceil(columns.shape[1] / count / 8))
    padded = np.pad(columns, ((0, 0), (0, count * length - columns.shape[1])))
    return np.ascontiguousarray(padded.reshape(-1, count, length).swapaxes(0, 1)), weight


class StudentT(NamedTuple):
    """The parameters of a predictive law for each draw and row."""

    centre: np.ndarray
    scale: np.ndarray
    dof: float

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        return log_student_t(((y - self.centre) / self.scale) ** 2, self.dof) - np.log(self.scale)


class Link:
    """The posterior of θ and σ², for each of n draws of everything else.

    Parameters
    ----------
    maps : for each domain, an array (n, p + 1, d) that takes [x, 1] to the coordinates
    scales : array (n, domains, T + 1)
    noise : array (n,), the prior's b
    observed : bool
        False gives the prior.
    """

    def __init__(
        self,
        domains: list[Domain],
        degree: int,
        location: float,
        maps: list[np.ndarray],
        scales: np.ndarray,
        noise: np.ndarray,
        observed: bool = True,
    ) -> None:
        self.maps = [np.array(one, dtype=float, order="C") for one in maps]
        self.tables = feature_tables(maps[0].shape[-1], degree)
        self.location, self.scales = location, scales
        self.columns = design_columns(len(self.tables[0]) - 1, scales.shape[-1] - 1)
        joint = np.zeros((len(scales), len(self.columns), len(self.columns)))
        self.dof = 2 * NOISE_SHAPE
        for index, domain in enumerate(domains if observed else []):
            blocks, weight = row_blocks(domain, location, degree)
            (gram,) = polynomial_gram(self.maps[index], blocks, *self.tables)
            scale = scales[:, index, :, None]
            joint += weight * scale * scale.mT * gram[:, self.columns[:, None], self.columns]
            self.dof += domain.n
        self.covariance = np.linalg.inv(joint[:, :-1, :-1] + np.eye(len(self.columns) - 1))
        self.mean = np.matvec(self.covariance, joint[:, :-1, -1])
        residual = joint[:, -1, -1] - np.vecdot(self.mean, joint[:, :-1, -1])
        self.squares = (2 * noise + np.maximum(residual, 0))[:, None]

    def features(self, index: int, X: np.ndarray) -> np.ndarray:
        """The features (n, F, rows) of rows of a domain."""
        return polynomial_features(self.maps[index], as_block(X, 0.0), *self.tables)[:, :-1]

    def loading(self, index: int) -> np.ndarray:
        """The matrices (n, F, T) that take θ to a domain's coefficients, in units of its noise."""
        selector = np.eye(len(self.tables[0]) - 1)[:, self.columns[:-1]]
        return selector * self.scales[:, index, None, :-1]

    def expected(self, index: int, X: np.ndarray) -> np.ndarray:
        """The mean response (n, rows) of rows of a domain."""
        coefficients = np.matvec(self.loading(index), self.mean) / self.scales[:, index, -1:]
        return self.location + np.vecmat(coefficients, self.features(index, X))

    def _fitted(self, index: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fitted values and leverages (n, rows), and the unit (n, 1) of the domain's noise."""
        features, loading = self.features(index, X), self.loading(index)
        spread = loading @ self.covariance @ loading.mT
        leverage = np.einsum("nfr,nfr->nr", spread @ features, features)
        unit = 1 / self.scales[:, index, -1:]
        fitted = np.vecmat(np.matvec(loading, self.mean), features)
        return self.location + unit * fitted, leverage, unit

    def predictive(self, index: int, X: np.ndarray) -> StudentT:
        """The law of new rows' responses."""
        fitted, leverage, unit = self._fitted(index, X)
        return StudentT(fitted, unit * np.sqrt(self.squares / self.dof * (1 + leverage)), self.dof)

    def left_out(self, index: int, X: np.ndarray, y: np.ndarray) -> StudentT:
        """The law of each training row's response, given the other rows."""
        fitted, leverage, unit = self._fitted(index, X)
        kept = np.maximum(1 - leverage, 1e-12)
        error = (y - fitted) / kept
        squares = np.maximum(self.squares - kept * (error / unit) ** 2, 1e-12 * self.squares)
        return StudentT(y - error, unit * np.sqrt(squares / (self.dof - 1) / kept), self.dof - 1)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One draw of θ and σ for each draw of everything else."""
        sigma = np.sqrt(self.squares / rng.chisquare(self.dof, self.squares.shape))
        values, vectors = np.linalg.eigh(self.covariance)
        noise = np.sqrt(np.maximum(values, 0)) * rng.standard_normal(self.mean.shape)
        return self.mean + sigma * np.matvec(vectors, noise), sigma

    def responses(
        self, index: int, X: np.ndarray, theta: np.ndarray, sigma: np.ndarray, rng: Any
    ) -> np.ndarray:
        """Responses (n, rows) for rows of a domain, given θ and σ."""
        signal = np.vecmat(np.matvec(self.loading(index), theta), self.features(index, X))
        scaled = signal + sigma * rng.standard_normal(signal.shape)
        return self.location + scaled / self.scales[:, index, -1:]


def design_columns(features: int, coefficients: int) -> np.ndarray:
    """The feature of each coefficient, and then the response's position."""
    return np.append(np.arange(coefficients) % features, features)


def link_from(
    draws: Mapping[str, np.ndarray], domains: list[Domain], degree: int, observed: bool = True
) -> Link:
    """The link, from draws of a conditional term's inputs."""
    maps = [draws[f"map_{index}"] for index in range(len(domains))]
    location = float(draws["location"][0])
    return Link(domains, degree, location, maps, draws["scales"], draws["noise"], observed)
