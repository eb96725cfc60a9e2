"""The source's loss as a function of the frame, with the coefficients profiled out.

Observations are stacks (n, p, s), with s = 1 for plain rows, and their scores are vec(ηᵀx). A loss
is 1 for the model with only an intercept. Calling one gives its value and Euclidean gradient.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def scores(stack: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """The rows ηᵀx, one column of x after another."""
    n, p, _ = stack.shape
    return (stack.mT.reshape(-1, p) @ eta).reshape(n, -1)


def _pull_back(stack: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """From a gradient in the scores to the gradient in η."""
    columns = stack.mT.reshape(-1, stack.shape[1])
    return columns.T @ gradient.reshape(len(columns), -1)


def _moment(stack: np.ndarray, count: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigendecomposition of the observations' columns' second moment, with the ridge."""
    columns = stack.mT.reshape(-1, stack.shape[1])
    variances, axes = np.linalg.eigh(columns.T @ columns / (count * stack.shape[2]))
    return variances + ridge, axes


def _products(B: np.ndarray, d: int) -> np.ndarray:
    """BBᵀ, summed over the columns of an observation."""
    blocks = B.reshape(-1, d, B.shape[1])
    return (blocks @ blocks.mT).sum(axis=0)


def _stored(stack: np.ndarray) -> np.ndarray:
    """The same stack, laid out so that `scores` need not copy it."""
    return np.ascontiguousarray(stack.mT).mT


class SquaredLoss:
    """(mean ‖y − Bᵀu‖² + ridge·‖B‖²) / mean ‖y‖², for centred scores u and responses y."""

    def __init__(self, stack: np.ndarray, Y: np.ndarray, ridge: float) -> None:
        self.ridge, self.means = ridge, (stack.mean(axis=0), Y.mean(axis=0))
        both = np.hstack([(stack - self.means[0]).reshape(len(Y), -1), Y - self.means[1]])
        both /= np.sqrt(len(Y))
        if len(both) > both.shape[1]:
            # Only sums of squares and products matter, and the triangular factor has the same.
            both = np.linalg.qr(both, mode="r")
        flat, self.Y = np.hsplit(both, [stack[0].size])
        self.stack = _stored(flat.reshape(-1, *stack.shape[1:]))
        self.total = float(np.vdot(self.Y, self.Y)) or 1.0
        self.moment = _moment(self.stack, 1, ridge)

    def coefficients(self, U: np.ndarray) -> np.ndarray:
        """B, given the scores of ``self.stack``."""
        return np.linalg.solve(U.T @ U + self.ridge * np.eye(U.shape[1]), U.T @ self.Y)

    def __call__(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        U = scores(self.stack, eta)
        B = self.coefficients(U)
        residuals = self.Y - U @ B
        value = np.vdot(residuals, residuals) + self.ridge * np.vdot(B, B)
        return value / self.total, _pull_back(self.stack, residuals @ B.T) * (-2 / self.total)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """L, such that the Hessian in η is roughly ``moment`` ⊗ L."""
        return 2 * _products(self.coefficients(scores(self.stack, eta)), eta.shape[1]) / self.total

    def error(self, eta: np.ndarray, stack: np.ndarray, Y: np.ndarray) -> float:
        """The summed squared error on other rows."""
        fitted = scores(stack - self.means[0], eta) @ self.coefficients(scores(self.stack, eta))
        return float(np.square(Y - self.means[1] - fitted).sum())


class LogisticLoss:
    """(mean multinomial negative log-likelihood + ridge·‖B‖²) / the classes' entropy."""

    def __init__(self, stack: np.ndarray, Y: np.ndarray, ridge: float) -> None:
        self.ridge, self.mean, self.Y = ridge, stack.mean(axis=0), Y
        self.stack = _stored(stack - self.mean)
        # Half a row of each class keeps the intercept finite in a fold that lacks the class.
        self.absent = Y.sum(axis=0) == 0
        self.log_shares = np.log(np.where(self.absent, 0.5, Y.sum(axis=0)) / len(Y))
        self.total = float(-Y.mean(axis=0) @ self.log_shares) or 1.0
        self.moment = _moment(self.stack, len(Y), ridge)
        self.last: np.ndarray | None = None

    def _fit(self, U: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The least loss, B with the intercepts as a last row, and the gradient in the logits."""
        n, k = U.shape
        design = np.hstack([U, np.ones((n, 1))])
        ridges = np.append(np.full(k, self.ridge), 0.0)[:, None]
        # The search runs in whitened coefficients, from where the last one ended.
        root = np.linalg.cholesky(design.T @ design / (4 * n) + np.diag(2 * ridges[:, 0])).T
        whiten = np.linalg.inv(root)

        def evaluate(B: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(design @ B + self.log_shares, axis=1)
            value = np.vdot(ridges * B, B) - np.vdot(self.Y, logs) / n
            return float(value), (np.exp(logs) - self.Y) / n

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            B = whiten @ flat.reshape(k + 1, -1)
            value, slopes = evaluate(B)
            gradient = design.T @ slopes + 2 * ridges * B
            gradient[-1, self.absent] = 0
            return value, (whiten.T @ gradient).ravel()

        start = np.zeros((k + 1, self.Y.shape[1])) if self.last is None else root @ self.last
        options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 1000}
        found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        self.last = B = whiten @ found.x.reshape(k + 1, -1)
        value, slopes = evaluate(B)
        return value, B, slopes

    def __call__(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        value, B, slopes = self._fit(scores(self.stack, eta))
        return value / self.total, _pull_back(self.stack, slopes @ B[:-1].T) / self.total

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """L, such that the Hessian in η is roughly ``moment`` ⊗ L."""
        _, B, slopes = self._fit(scores(self.stack, eta))
        chances = len(slopes) * slopes + self.Y
        weight = np.mean(chances * (1 - chances))
        return weight * _products(B[:-1], eta.shape[1]) / self.total

    def error(self, eta: np.ndarray, stack: np.ndarray, Y: np.ndarray) -> float:
        """The summed log loss on other rows."""
        B = self._fit(scores(self.stack, eta))[1]
        logits = scores(stack - self.mean, eta) @ B[:-1] + B[-1] + self.log_shares
        return -float(np.vdot(Y, log_softmax(logits, axis=1)))


type Loss = SquaredLoss | LogisticLoss
LOSSES: dict[str, type[Loss]] = {"squared": SquaredLoss, "logistic": LogisticLoss}
