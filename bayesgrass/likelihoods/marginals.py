"""The log marginal densities log m of ``wishart``, as graphs of a frame and the hyperparameters."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import special

from ..ops.logdet import WeightedLogdets
from .wishart import AllColumns, Cells


class Prior(NamedTuple):
    """Ψ as a multiple of a fixed shape, and the two counts. Each is a number or a scalar tensor."""

    scale: Any
    dof: Any
    strength: Any

    @property
    def is_fixed(self) -> bool:
        return not any(isinstance(value, TensorVariable) for value in self)

    def tensors(self, prefix: str = "") -> dict[str, TensorVariable]:
        """In float64: PyTensor would hold a number such as 3.0 in single precision."""
        pairs = self._asdict().items()
        return {prefix + key: pt.as_tensor(value).astype("float64") for key, value in pairs}


def log_marginal(columns: AllColumns, prior: Prior) -> Any:
    """log m(X): a number if the prior is fixed, and else a tensor."""
    prior = prior if prior.is_fixed else Prior(**prior.tensors())
    log, _ = _functions(prior)
    n, p, diagonal = columns.n, len(columns.mean), prior.scale + columns.values
    weight = prior.strength * n / (prior.strength + n)
    logdet = log(diagonal).sum() + log(1 + weight * (columns.mean**2 / diagonal).sum())
    half = (prior.dof + p - 1) / 2
    determinants = half * p * log(prior.scale) - (half + n / 2) * logdet - n / 2 * columns.logdet
    return determinants + _normalizer(np.array([n]), np.array([n]), p, prior)


def _functions(prior: Prior) -> tuple[Any, Any]:
    """log and log Γ, for numbers where the prior is fixed and else for tensors."""
    return (np.log, special.gammaln) if prior.is_fixed else (pt.log, pt.gammaln)


def _normalizer(counts: np.ndarray, sizes: np.ndarray, k: int, prior: Prior) -> Any:
    """The part of log m in k dimensions that holds no determinant."""
    log, gammaln = _functions(prior)
    # Many of the gamma functions repeat or cancel, and each is dear.
    steps = np.concatenate([np.add.outer(sizes, np.arange(k)).ravel(), np.arange(k)])
    values, position = np.unique(steps, return_inverse=True)
    times = np.bincount(position, np.append(np.ones(len(sizes) * k), [-len(sizes)] * k))
    gammas = (times[times != 0] * gammaln((prior.dof + values[times != 0]) / 2)).sum()
    return gammas - k / 2 * (log(1 + counts / prior.strength).sum() + counts.sum() * np.log(np.pi))


class ProjectedSum:
    """Signed terms log m(rows·Θ), gathered for one call of the log-determinant kernel."""

    def __init__(self, d: int) -> None:
        self.d, self.constant, self.sums = d, 0.0, 0
        self.matrices: list[np.ndarray] = []
        self.vectors: list[np.ndarray] = []
        self.coefficients: list[Any] = []
        self.weights: list[Any] = []
        self.layout: list[tuple[int, int]] = []  # a vector's number is stored as its complement

    def add(
        self, sign: int, cells: Cells, shape: np.ndarray, prior: Prior, echo: Any = None
    ) -> None:
        """For a single cell, Ψ may also hold ``echo`` times what its rows add to Ψ."""
        sizes = cells.sizes
        # There is a sum for each group's Ψₙ, and a last one for Ψ.
        sums, half = self.sums + np.arange(len(sizes) + 1), (prior.dof + self.d - 1) / 2
        pulls = prior.strength * cells.counts / (prior.strength + cells.counts)
        if prior.is_fixed and echo is None:
            matrices = np.stack([*cells.scatters, np.zeros_like(shape)]) + prior.scale * shape
            outers = pulls[:, None, None] * cells.means[:, :, None] * cells.means[:, None]
            np.add.at(matrices, cells.group, outers)
            self._terms(sums, [self._matrix(one) for one in matrices], np.ones(len(sums)))
        else:
            scatters = [self._matrix(one) for one in cells.scatters]
            means = [~(len(self.vectors) + cell) for cell in range(len(cells.means))]
            self.vectors += list(cells.means)
            self._terms(sums, [self._matrix(shape)] * len(sums), prior.scale * np.ones(len(sums)))
            if echo is None:
                self._terms(sums[:-1], scatters, np.ones(len(sizes)))
                self._terms(sums[cells.group], means, pulls)
            else:
                shares = echo + np.array([1.0, 0.0])
                self._terms(sums, scatters * 2, shares)
                self._terms(sums, means * 2, shares * pulls)
        signs = np.append(-np.ones(len(sizes)), len(sizes))
        self.coefficients.append(half * (sign * signs) - sign * np.append(sizes, 0) / 2)
        self.constant += sign * _normalizer(cells.counts, sizes, self.d, prior)
        self.sums += len(sums)

    def _matrix(self, matrix: np.ndarray) -> int:
        """The matrix's number. One that is used again is projected once."""
        for index, known in enumerate(self.matrices):
            if np.array_equal(known, matrix):
                return index
        self.matrices.append(matrix)
        return len(self.matrices) - 1

    def _terms(self, sums: np.ndarray, pieces: list[int], weights: Any) -> None:
        self.layout += zip(sums.tolist(), pieces, strict=True)
        self.weights.append(weights)

    def value(self, frame: TensorVariable) -> TensorVariable:
        layout, width = np.array(self.layout), len(self.matrices[0])
        layout[:, 1] = np.where(layout[:, 1] < 0, len(self.matrices) + ~layout[:, 1], layout[:, 1])
        weights, coefficients = pt.concatenate(self.weights), pt.concatenate(self.coefficients)
        fixed = np.array(self.matrices), np.reshape(self.vectors, (-1, width)), layout
        return WeightedLogdets()(frame, weights, coefficients, *fixed)[0] + self.constant
