"""Minimise ‖y − β₀ − Xβ‖² + λ βᵀPβ for every λ, from one decomposition.

The free coordinates are regressed out of the penalised ones and of y. What remains is ridge
regression, which the SVD U diag(d) Vᵀ of the residual design makes diagonal. In a Bayesian
reading the penalised coefficients are N(0, σ²/λ), the rest are flat, and p(σ²) ∝ 1/σ².
"""

from typing import Any

import numpy as np

from .penalty import Penalty

# The usual grid of λ, as powers of ten times the largest d², with ten values a decade.
LOWEST, HIGHEST = -8, 2


class Path:
    """The penalised least-squares fits of the columns of ``Y`` (n, m) on ``X`` (n, p).

    With ``weights``, scaled to sum to n so that λ keeps its meaning, the decomposition is that of
    the Gram matrix: several times quicker, which matters at one fit a query, and good for λ
    down to about 10⁻¹⁰ d₁². Methods that take ``alphas`` (A,) return that axis before m.
    """

    def __init__(
        self, X: np.ndarray, Y: np.ndarray, penalty: Penalty, weights: np.ndarray | None = None
    ) -> None:
        self.n, self.penalty = len(X), penalty
        shares = np.full(self.n, 1 / self.n) if weights is None else weights / weights.sum()
        self.x_mean, self.y_mean = shares @ X, shares @ Y
        X, Y = X - self.x_mean, Y - self.y_mean
        if weights is not None:
            roots = np.sqrt(self.n * shares)[:, None]
            X, Y = X * roots, Y * roots
        size = np.linalg.norm(X)
        rounding = 1e-14 * (size + self.n**0.5 * np.linalg.norm(self.x_mean))
        columns = np.einsum("ij,ij->j", X, X)
        self._least_column = columns[columns > (1e3 * rounding) ** 2].min(initial=size**2)

        free, penalized = penalty.split(X)
        # Aligned frames leave some free coordinates at zero: those get no coefficient.
        U, lengths, axes = _svd(free, max(1e-8 * size, rounding))
        self.n_free = 1 + len(lengths)
        self.residual_dof = self.n - self.n_free
        if self.residual_dof < 1:
            raise ValueError(
                f"The intercept and {len(lengths)} unpenalised directions fit the {self.n} "
                "sample(s) exactly. Use more samples, fewer components, or a positive `ridge`."
            )
        self._whiten = axes / lengths
        self._coupling, self.free_scores = U.T @ penalized, U.T @ Y
        penalized, Y = penalized - U @ self._coupling, Y - U @ self.free_scores

        if weights is None:
            U, self.lengths, self.axes = _accurate_svd(penalized, rounding, self.residual_dof)
        else:
            U, self.lengths, self.axes = _gram_svd(penalized, rounding)
        self.scores = U.T @ Y
        self._unexplained = np.square(Y - U @ self.scores).sum(axis=0)

    def grid(self) -> np.ndarray:
        """Values of λ from nearly no shrinkage to nearly all, whatever the units."""
        squares = self.lengths**2 if len(self.lengths) else np.ones(1)
        # The usual grid would shrink away a column that is in far smaller units than the rest.
        least = 1e-3 * max(self._least_column, squares[-1])
        lowest = min(LOWEST, int(np.floor(np.log10(least / squares[0]))))
        return squares[0] * np.logspace(lowest, HIGHEST, 10 * (HIGHEST - lowest) + 1)

    def _shrinkage(self, alphas: np.ndarray) -> np.ndarray:
        return alphas[:, None] / (self.lengths**2 + alphas[:, None])

    def df(self, alphas: np.ndarray) -> np.ndarray:
        """The trace of the hat matrix."""
        return self.n_free + (1 - self._shrinkage(alphas)).sum(axis=1)

    def gcv(self, alphas: np.ndarray) -> np.ndarray:
        """n·RSS / (n − df)²."""
        shrinkage = self._shrinkage(alphas)
        # n − df as a sum of small terms: the difference would cancel when the fit interpolates.
        left = max(self.residual_dof - len(self.lengths), 0) + shrinkage.sum(axis=1)
        return self.n * (self._unexplained + shrinkage**2 @ self.scores**2) / left[:, None] ** 2

    def minimum(self, alphas: np.ndarray) -> np.ndarray:
        """RSS plus penalty at the solution. Given λ, σ² is this over a χ²(residual_dof)."""
        return self._unexplained + self._shrinkage(alphas) @ self.scores**2

    def log_evidence(self, alphas: np.ndarray) -> np.ndarray:
        """log p(y | λ), the restricted likelihood, up to a constant that depends on P."""
        volume = np.log(self._shrinkage(alphas)).sum(axis=1, keepdims=True)
        fit = np.log(np.maximum(self.minimum(alphas), np.finfo(float).tiny))
        return (volume - self.residual_dof * fit) / 2

    def coordinates(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows on the free axes, on the penalised axes, and their squared length outside both.

        On the training rows the first are orthonormal, and the second are U diag(d).
        """
        free, penalized = self.penalty.split(X - self.x_mean)
        free = free @ self._whiten
        penalized = penalized - free @ self._coupling
        seen = penalized @ self.axes
        return free, seen, np.square(penalized - seen @ self.axes.T).sum(axis=1)

    def coefficients(self, free: Any, penalized: Any) -> Any:
        """β from rows of coefficients on the free axes and the penalised coordinates.

        Linear, and written for arrays and PyTensor variables alike.
        """
        return self.penalty.join((free - penalized @ self._coupling.T) @ self._whiten.T, penalized)

    def gains(self, alphas: np.ndarray) -> np.ndarray:
        """d / (d² + λ), which turns the scores Uᵀy into coefficients on the penalised axes."""
        return self.lengths / (self.lengths**2 + alphas[:, None])

    def solve(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (m, p) and intercepts (m,), with one λ for each column of Y."""
        seen = self.gains(alphas) * self.scores.T
        coefficients = self.coefficients(self.free_scores.T, seen @ self.axes.T)
        return coefficients, self.y_mean - coefficients @ self.x_mean

    def predict(self, X: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """Predictions (rows, A, m)."""
        free, seen, _ = self.coordinates(X)
        shrunk = np.tensordot(seen, self.gains(alphas)[:, :, None] * self.scores, axes=(1, 1))
        return (self.y_mean + free @ self.free_scores)[:, None] + shrunk

    def leverage(self, X: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """The posterior variance of the regression at each row, in units of σ²: (rows, A)."""
        free, seen, unseen = self.coordinates(X)
        fixed = 1 / self.n + np.square(free).sum(axis=1, keepdims=True)
        return (
            fixed + seen**2 @ (1 / (self.lengths[:, None] ** 2 + alphas)) + unseen[:, None] / alphas
        )


def _svd(matrix: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, d and V for the singular values above ``floor``."""
    if matrix.shape[0] < matrix.shape[1]:  # LAPACK is much quicker on tall matrices
        return _svd(matrix.T, floor)[::-1]
    U, lengths, Vt = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(lengths > floor)
    return U[:, :rank], lengths[:rank], Vt[:rank].T


def _accurate_svd(
    matrix: np.ndarray, floor: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`_svd` of a matrix whose rank is at most ``most``.

    Wide rows are usually well conditioned, and then the much quicker Gram matrix loses nothing.
    """
    if matrix.shape[1] > 2 * matrix.shape[0]:
        U, lengths, V = _gram_svd(matrix, floor)
        if len(lengths) == most and lengths[-1] > 1e-3 * lengths[0]:
            return U, lengths, V
    return _svd(matrix, floor)


def _gram_svd(matrix: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`_svd` from the smaller Gram matrix, which loses values below 10⁻⁷ of the largest."""
    if matrix.shape[0] < matrix.shape[1]:
        return _gram_svd(matrix.T, floor)[::-1]
    squares, V = np.linalg.eigh(matrix.T @ matrix)
    kept = np.flatnonzero(squares > max(floor**2, 1e-14 * squares.max(initial=0.0)))[::-1]
    lengths, V = np.sqrt(squares[kept]), V[:, kept]
    return matrix @ (V / lengths), lengths, V
