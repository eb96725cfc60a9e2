"""EDE on a thresholded covariance matrix (Shaw 2014, section 2.1.3)."""

import numpy as np


class ThresholdedPath:
    """β = (C + λP/n)⁺ c for every λ. The methods mirror those of `Path`.

    C is the covariance of X with its small off-diagonal entries set to zero, and c the covariance
    with Y. P spares the leading eigenvectors of C, so one eigendecomposition makes both diagonal.
    """

    def __init__(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        n_components: int,
        quantiles: tuple[float, float],
        ridge: float,
    ) -> None:
        self.n, self.x_mean, self.y_mean = len(X), X.mean(axis=0), Y.mean(axis=0)
        X = X - self.x_mean
        covariance, cross = X.T @ X / self.n, X.T @ (Y - self.y_mean) / self.n
        small = np.abs(covariance) < np.quantile(np.abs(covariance), quantiles[0])
        np.fill_diagonal(small, False)
        covariance[small] = 0.0
        cross[np.abs(cross) < np.quantile(np.abs(cross), quantiles[1], axis=0)] = 0.0

        values, vectors = np.linalg.eigh(covariance)
        # Thresholding can make C indefinite, and the objective would then have no minimum.
        self.variances, self.axes = np.maximum(values[::-1], 0.0), vectors[:, ::-1]
        self.scores = self.axes.T @ cross
        self._weights = np.where(np.arange(len(values)) < n_components, ridge, 1.0) / self.n

    def _gains(self, alphas: np.ndarray) -> np.ndarray:
        diagonal = self.variances + alphas[:, None] * self._weights
        return 1 / np.where(diagonal > 1e-14 * self.variances[0], diagonal, np.inf)

    def solve(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (m, p) and intercepts (m,), with one λ for each column of Y."""
        coefficients = (self._gains(alphas) * self.scores.T) @ self.axes.T
        return coefficients, self.y_mean - coefficients @ self.x_mean

    def predict(self, X: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """Predictions (rows, A, m)."""
        along = self._gains(alphas)[:, :, None] * self.scores
        return self.y_mean + np.tensordot((X - self.x_mean) @ self.axes, along, axes=(1, 1))
