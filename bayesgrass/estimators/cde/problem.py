"""CDE's objective for given data, its minimum, and the choice of μ."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.linear_model import RidgeCV

from ...geometry.charts import Chart, minimize_span
from ...geometry.frames import horizontal, top_eigenvectors
from ...geometry.optimize import Minimum, minimize_frames
from .criteria import Criterion, FrameKernel, Mixture, gaussian, langevin
from .losses import LOSSES, Loss, scores

EIGENVECTOR_PASSES = 10
# As multiples of the scores' variance: against rounding, and against separated classes.
DEFAULT_RIDGES = {"squared": 1e-10, "logistic": 1e-3}


@dataclass(frozen=True)
class Settings:
    """The estimator's arguments, checked and resolved."""

    d: int
    frames: bool
    kernel: bool
    loss: str | None
    ridge: float | None
    center_each: bool
    mean_term: bool
    n_clusters: int
    spread_weight: float
    bandwidth: float | str
    max_iter: int
    tol: float
    seed: int


@dataclass(frozen=True)
class Sample:
    """Stacks (n, p, s) of each domain, and the source's responses (n, k), NaN where unknown."""

    source: np.ndarray
    target: np.ndarray | None
    Y: np.ndarray | None

    def resampled(self, rng: np.random.Generator) -> "Sample":
        """A bootstrap sample of each domain."""
        rows = rng.choice(len(self.source), len(self.source))
        target = None if self.target is None else rng.choice(self.target, len(self.target))
        return Sample(self.source[rows], target, None if self.Y is None else self.Y[rows])


class Problem:
    """F(η) = loss(η) + μ·J(η)/c, where c = tr(η₀ᵀA(η₀)η₀) at the minimum η₀ of J.

    With more columns than rows, frames are in the coordinates ``basis`` of the rows' span.
    """

    criterion: Criterion
    loss: Loss

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        X, Z = sample.source, sample.source if sample.target is None else sample.target
        self.basis: np.ndarray | None = None
        self.spreads = np.array([X.std(axis=0).mean(), Z.std(axis=0).mean()])
        # A bootstrap sample of a few rows may repeat just one.
        self.spreads[self.spreads == 0] = self.spreads.max() or 1.0
        if not settings.frames:
            X, Z = X - X.mean(axis=0), Z - (Z if settings.center_each else X).mean(axis=0)
        if (len(X) + len(Z)) * X.shape[2] + settings.d < X.shape[1]:
            spare = np.zeros((X.shape[1], settings.d))
            self.basis = np.linalg.qr(np.hstack([*X, *Z, spare])).Q
            X, Z = (np.tensordot(stack, self.basis, (1, 0)).mT for stack in (X, Z))
        self.X, self.Z = X, Z
        self.start = self._unsupervised()
        eta = self.start.frames[0]
        self.scale = self._captured(eta)
        if sample.Y is not None:
            self.Y, self.labelled = sample.Y, np.flatnonzero(~np.isnan(sample.Y[:, 0]))
            self.ridge = self._ridge(scores(X[self.labelled], eta))
            self.loss = self._loss(self.labelled)

    def _captured(self, eta: np.ndarray) -> float:
        return float(np.vdot(eta, self.criterion(eta)[1] @ eta)) or 1.0

    def _unsupervised(self) -> Minimum:
        settings, X, Z = self.settings, self.X, self.Z
        if settings.frames:
            self.criterion = first = langevin(X, Z, settings.spread_weight)
        else:
            X, Z = X[..., 0], Z[..., 0]
            self.criterion = first = gaussian(X, Z, self.spreads, settings.mean_term)
        eta = top_eigenvectors(first.matrix, settings.d)
        if not settings.kernel:
            return Minimum([eta], first(eta)[0], True, 1)
        if settings.frames:
            self.criterion = FrameKernel(X, Z, settings.bandwidth)
        else:
            self.criterion = Mixture(X, Z, self.spreads, settings.n_clusters, settings.seed)
        # These long steps find the basin, but close in on its minimum slowly.
        for _ in range(EIGENVECTOR_PASSES):
            eta = top_eigenvectors(self.criterion(eta)[1], settings.d)
        self.scale = self._captured(eta)

        def fun(frames: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
            value, gradient = self.objective(frames[0], 1.0, None)
            return value, [gradient]

        return minimize_frames(fun, [eta], max_iter=settings.max_iter, tol=settings.tol)

    def _ridge(self, U: np.ndarray) -> float:
        settings, variance = self.settings, float(U.var(axis=0).mean()) or 1.0
        if settings.ridge is not None:
            return variance * max(settings.ridge, DEFAULT_RIDGES["squared"])
        if not (settings.frames and settings.loss == "squared"):
            return variance * DEFAULT_RIDGES[str(settings.loss)]
        grid = len(U) * variance * np.logspace(-4, 2, 25)
        # Chosen on the whole frames: the first scores may hold none of the response.
        whole = self.X[self.labelled].reshape(len(U), -1)
        return RidgeCV(alphas=grid).fit(whole, self.Y[self.labelled]).alpha_ / len(U)

    def _loss(self, rows: np.ndarray) -> Loss:
        return LOSSES[str(self.settings.loss)](self.X[rows], self.Y[rows], self.ridge)

    def objective(self, eta: np.ndarray, mu: float, loss: Loss | None) -> tuple[float, np.ndarray]:
        """F and its Euclidean gradient."""
        value, matrix = self.criterion(eta)
        fit, gradient = (0.0, 0.0) if loss is None else loss(eta)
        return fit + mu * value / self.scale, gradient - (2 * mu / self.scale) * (matrix @ eta)

    def minimize(self, eta: np.ndarray, mu: float, loss: Loss, slack: float = 1) -> Minimum:
        """The local minimum of F that is reached from ``eta``, to ``slack`` times the tolerance."""

        def fun(basis: np.ndarray) -> tuple[float, np.ndarray]:
            U, lengths, Vt = np.linalg.svd(basis, full_matrices=False)
            value, gradient = self.objective(U @ Vt, mu, loss)
            return value, horizontal(U, gradient) @ (Vt.T / lengths) @ Vt

        # The rounding in F grows with μ.
        tol = self.settings.tol * max(slack, np.sqrt(1 + mu))
        return minimize_span(fun, eta, partial(self._chart, mu, loss, tol), self.settings.max_iter)

    def _chart(self, mu: float, loss: Loss, tol: float, eta: np.ndarray) -> Chart:
        """With collinear columns and a small μ, the curvature spans many orders of magnitude.

        It is roughly S ⊗ L + I ⊗ K, for the observations' second moment S and two d × d matrices,
        L from the loss and K from the criterion.
        """
        variances, left = loss.moment
        values, vectors = np.linalg.eigh(2 * mu / self.scale * eta.T @ self.criterion(eta)[1] @ eta)
        K = (vectors * np.maximum(values, 1e-6 * np.abs(values).max())) @ vectors.T
        ratios, right = eigh(loss.curvature(eta), K)
        scales = 1 / np.sqrt(1 + np.outer(variances.clip(0), ratios.clip(0)))
        return Chart(left, right, scales, tol, steps=30)

    def solve(self, mu: float | None) -> Minimum:
        """The estimate, in the basis that orders its directions by their share of A."""
        found = self.start if mu is None else self.minimize(self.start.frames[0], mu, self.loss)
        eta = found.frames[0]
        turn = top_eigenvectors(eta.T @ self.criterion(eta)[1] @ eta, eta.shape[1])
        return found._replace(frames=[eta @ turn])

    def lifted(self, frame: np.ndarray) -> np.ndarray:
        """A frame in the user's columns."""
        return frame if self.basis is None else self.basis @ frame

    def cross_validate(self, grid: np.ndarray, splits: list[Any]) -> np.ndarray:
        """The mean held-out loss of each μ of a decreasing grid. J needs no y, so it stays."""
        errors, count = np.zeros(len(grid)), 0
        for split in splits:
            train, test = (np.intersect1d(rows, self.labelled) for rows in split)
            if len(train) < 2 or len(test) == 0:
                continue
            loss, eta, count = self._loss(train), self.start.frames[0], count + len(test)
            for k, mu in enumerate(grid):
                eta = self.minimize(eta, mu, loss, slack=300).frames[0]
                errors[k] += loss.error(eta, self.X[test], self.Y[test])
        if count == 0:
            raise ValueError("No fold of cv has 2 labelled rows to fit and 1 to test. Fix mu.")
        return errors / count

    def refitted(self, mu: float | None, rng: np.random.Generator) -> Minimum:
        """The estimate from a bootstrap sample, in the user's columns."""
        settings = replace(self.settings, seed=int(rng.integers(2**31)))
        other = Problem(self.sample.resampled(rng), settings)
        found = other.solve(mu)
        return found._replace(frames=[other.lifted(found.frames[0])])
