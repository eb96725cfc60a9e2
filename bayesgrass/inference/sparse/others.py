"""Hamiltonian moves of the variables other than the frame."""

import numpy as np

from bayesgrass.inference.sparse.density import Density

LEAPS = (2, 7)
# More variables than this get a scale each, and no correlations.
LARGEST_BLOCK = 200


class Hamiltonian:
    """The mass matrix is the mean square of the walkers' recent gradients."""

    def __init__(self, density: Density, count: int) -> None:
        self.density, self.size = density, density.prior_draws.shape[1]
        self.steps = np.full(count, 0.3)
        self.is_dense = self.size <= LARGEST_BLOCK
        scales = np.maximum(density.prior_draws.var(axis=0), 1e-12)
        self.mass = np.diag(1 / scales) if self.is_dense else 1 / scales
        self.seen = 1.0
        self.learn(np.zeros((0, self.size)))

    def learn(self, forces: np.ndarray) -> None:
        if len(forces):
            # A walker that is far from its level must not set the scale for all.
            norms = np.linalg.norm(self.whitened(forces), axis=1, keepdims=True)
            forces = forces * np.minimum(1, 1.5 * np.median(norms) / (norms + 1e-300))
            self.seen = min(self.seen + len(forces) / 3, 6 * self.size + 100)
            square = forces.T @ forces if self.is_dense else np.sum(forces**2, axis=0)
            self.mass += (square / len(forces) - self.mass) * min(len(forces) / self.seen, 0.3)
        if self.is_dense:
            steadied = self.mass + np.diag(0.01 * self.mass.diagonal() + 1e-8)
            self.root = np.linalg.inv(np.linalg.cholesky(steadied)).T
        else:
            self.root = (self.mass + 1e-8) ** -0.5

    def whitened(self, forces: np.ndarray) -> np.ndarray:
        return forces @ self.root if self.is_dense else forces * self.root

    def __call__(
        self,
        frames: np.ndarray,
        others: np.ndarray,
        power: float,
        rng: np.random.Generator,
        tune: bool,
    ) -> np.ndarray:
        if not self.size:
            return others
        memo: dict = {}
        before, force = self.density.by_others(frames, others, power, memo)
        if tune:
            self.learn(force[np.isfinite(force).all(axis=1)])
        step = (self.steps * rng.uniform(0.5, 1.2, len(others)))[:, None]
        momentum = rng.standard_normal(others.shape)
        energy = 0.5 * np.vecdot(momentum, momentum) - before
        momentum += 0.5 * step * self.whitened(force)
        position = others
        for left in reversed(range(rng.integers(*LEAPS))):
            position = position + step * (
                momentum @ self.root.T if self.is_dense else momentum * self.root
            )
            if left:
                momentum += step * self.whitened(self.density.force(frames, position, power, memo))
        after, force = self.density.by_others(frames, position, power, memo)
        momentum += 0.5 * step * self.whitened(force)
        log_ratio = energy + after - 0.5 * np.vecdot(momentum, momentum)
        chances = np.nan_to_num(np.exp(np.minimum(log_ratio, 0.0)))
        if tune:
            self.steps = np.minimum(self.steps * np.exp(0.4 * (chances - 0.75)), 1.0)
        return np.where((rng.random(len(others)) < chances)[:, None], position, others)
