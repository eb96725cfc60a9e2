"""Minimise deviance + λ βᵀPβ along a grid of λ, in the coordinates of one `Path`."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import expit

from ...errors import BayesgrassWarning
from .path import Path

# Keeps separable classes finite: a prior SD of 10 logits for one SD along each free direction.
FREE_PRECISION = 1e-2
# The same for a fold that lacks a class.
INTERCEPT_PRECISION = 1e-8
MAX_STEPS = 200


def deviance(signs: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """−2 log-likelihood of each label, coded ±1."""
    return 2 * np.logaddexp(0.0, -signs * logits)


class LogisticPath:
    """One binary fit for each column of ``signs`` (n, m). The methods mirror those of `Path`."""

    def __init__(self, path: Path, X: np.ndarray, signs: np.ndarray) -> None:
        self.path, self.signs = path, signs
        self.design = self._design(X)

    def _design(self, X: np.ndarray) -> np.ndarray:
        free, seen, _ = self.path.coordinates(X)
        return np.column_stack([np.ones(len(X)), free * self.path.n**0.5, seen])

    def _precisions(self, alpha: float) -> np.ndarray:
        counts = [1, self.path.n_free - 1, len(self.path.lengths)]
        return np.repeat([INTERCEPT_PRECISION, FREE_PRECISION, alpha], counts)

    def _fits(self, alphas: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Index of λ, column, solution and Cholesky factor; each fit starts from the last."""
        for column, signs in enumerate(self.signs.T):
            beta = np.zeros(self.design.shape[1])
            for index in np.argsort(-alphas):
                beta, factor = _newton(self.design, signs, self._precisions(alphas[index]), beta)
                yield index, column, beta, factor

    def gcv(self, alphas: np.ndarray) -> np.ndarray:
        """Mean deviance with each row left out by one Newton step, the analogue of GCV."""
        result = np.empty((len(alphas), self.signs.shape[1]))
        for index, column, beta, factor in self._fits(alphas):
            signs, logits = self.signs[:, column], self.design @ beta
            variances = np.square(solve_triangular(factor, self.design.T, lower=True)).sum(axis=0)
            wrong = expit(-signs * logits)
            remaining = np.maximum(1 - wrong * (1 - wrong) * variances, 1e-12)
            left_out = logits - signs * wrong * variances / remaining
            result[index, column] = deviance(signs, left_out).mean()
        return result

    def log_evidence(self, alphas: np.ndarray) -> np.ndarray:
        """Laplace's approximation of log p(y | λ), up to a constant."""
        result = np.empty((len(alphas), self.signs.shape[1]))
        for index, column, beta, factor in self._fits(alphas):
            precisions = self._precisions(alphas[index])
            fit = _objective(self.design, self.signs[:, column], precisions, beta)
            volume = np.log(precisions / np.diag(factor) ** 2).sum()
            result[index, column] = (volume - fit) / 2
        return result

    def predict(self, X: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """Logits (rows, A, m)."""
        design, logits = self._design(X), np.empty((len(X), len(alphas), self.signs.shape[1]))
        for index, column, beta, _ in self._fits(alphas):
            logits[:, index, column] = design @ beta
        return logits

    def solve(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (m, p) and intercepts (m,), with one λ for each column."""
        path, start = self.path, np.zeros(self.design.shape[1])
        betas = np.array(
            [
                _newton(self.design, signs, self._precisions(alpha), start)[0]
                for signs, alpha in zip(self.signs.T, alphas, strict=True)
            ]
        )
        free, seen = betas[:, 1 : path.n_free] * path.n**0.5, betas[:, path.n_free :]
        coefficients = path.coefficients(free, seen @ path.axes.T)
        return coefficients, betas[:, 0] - coefficients @ path.x_mean


def _objective(
    design: np.ndarray, signs: np.ndarray, precisions: np.ndarray, beta: np.ndarray
) -> float:
    return deviance(signs, design @ beta).sum() + precisions @ beta**2


def _newton(
    design: np.ndarray, signs: np.ndarray, precisions: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The minimiser, by Newton steps with halving, and the Cholesky factor of half the Hessian."""
    value = _objective(design, signs, precisions, beta)
    for _ in range(MAX_STEPS):
        wrong = expit(-signs * (design @ beta))
        weighted = design * np.sqrt(wrong * (1 - wrong))[:, None]
        factor = cho_factor(weighted.T @ weighted + np.diag(precisions), lower=True)
        slope = design.T @ (signs * wrong) - precisions * beta
        step = cho_solve(factor, slope)
        if slope @ step < 1e-9 * (1 + value):
            return beta + step, factor[0]
        while (trial := _objective(design, signs, precisions, beta + step)) > value:
            step /= 2
        beta, value = beta + step, trial
    warnings.warn(
        f"The logistic fit did not converge in {MAX_STEPS} steps. Use a larger alpha.",
        BayesgrassWarning,
        stacklevel=2,
    )
    return beta, np.asarray(factor[0])
