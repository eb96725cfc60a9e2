"""Proposals for the columns that are on and for their rows, from a Gauss–Newton approximation.

A frame is the span of a standard normal matrix G, with a row for each column that is on. Near a
state, the log-likelihood is taken to change by ⟨slope, ΔG⟩ − ½·tr(ΔGᵀ·XᵀX·ΔG·curvature). That
need not be right: each proposal reports its own density. Arrays have the walkers on a first axis.
"""

from typing import NamedTuple

import numpy as np

# Steadies the regression of one column on others, whose variances are about 1.
RIDGE = 3e-3
# How often a new row is drawn without regard to the data.
BLIND = 0.1


class Columns:
    """The data's columns, as rows ``(p + 1, rank)`` with their covariances as inner products.

    The last is zero. A slot of a state that holds no column holds that one's number, p.
    """

    def __init__(self, X: np.ndarray, free: np.ndarray) -> None:
        self.never = np.flatnonzero(~np.append(free, False))
        _, sds, axes = np.linalg.svd((X - X.mean(axis=0)) / np.sqrt(len(X)), full_matrices=False)
        kept = sds > 1e-8 * sds[0]
        self.p, self.rank = X.shape[1], int(kept.sum())
        self.rows = np.ascontiguousarray(np.pad(axes[kept].T * sds[kept], ((0, 1), (0, 0))))
        self.whitening = np.pad(axes[kept] / sds[kept, None], ((0, 0), (0, 1)))
        # Single precision does for weighing the candidates, which is most of the work.
        self.rough = np.ascontiguousarray(self.rows.T, dtype=np.float32)
        self.variances = np.sum(self.rough**2, axis=0)


class State(NamedTuple):
    """Some columns, their rows of G, and the density there with its approximation."""

    on: np.ndarray  # (walkers, slots)
    G: np.ndarray  # (walkers, slots, d)
    faced: np.ndarray  # (walkers, d, d): G @ faced has white scores that face the reference
    frames: np.ndarray  # (walkers, slots, d): the frame that the model sees
    density: np.ndarray
    likelihood: np.ndarray
    slope: np.ndarray  # (walkers, d, p + 1)
    curvature: np.ndarray  # (walkers, d, d)

    def of(self, walkers: np.ndarray) -> "State":
        return State(*(x[walkers] for x in self))


def at(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Each walker's own entries."""
    return values[np.arange(len(index)).reshape(-1, *[1] * (index.ndim - 1)), index]


def log_softmax(logs: np.ndarray) -> np.ndarray:
    logs = logs - logs.max(axis=1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True, dtype=float))


def pick(log_chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    edges = np.cumsum(np.exp(log_chances), axis=1)
    return np.argmax(edges > rng.random((len(edges), 1)) * edges[:, -1:], axis=1)


def leaving_chances(columns: Columns, state: State, pull: np.ndarray) -> np.ndarray:
    """The log probability of trying to drop each slot's column. The weak ones go first."""
    rows = columns.rows[state.on]
    alone = 1 / np.linalg.inv(rows @ rows.mT + RIDGE * np.eye(rows.shape[1])).diagonal(0, 1, 2)
    loss = 0.5 * alone * np.vecdot(state.G @ state.curvature, state.G) + pull[state.on]
    weights = 0.03 + 1 / (1 + np.exp(loss) / (5 * columns.p))
    return log_softmax(np.where(state.on < columns.p, np.log(weights), -np.inf))


class Vacancy:
    """A free ``slot`` beside the columns ``on``, and the ways of filling it.

    A column enters by its residual on the others: its regression on them is taken out of their
    rows. That shear keeps volume, and leaves the fit of the other columns as it was.
    """

    def __init__(self, columns: Columns, on: np.ndarray, slot: np.ndarray) -> None:
        self.columns, self.on, self.slot = columns, on.copy(), (np.arange(len(on)), slot)
        self.on[self.slot] = columns.p
        rows = columns.rows[self.on]
        gram = rows @ rows.mT + RIDGE * np.eye(on.shape[1])
        self.unmix = np.linalg.inv(np.linalg.cholesky(gram))
        self.rows, self.basis = rows, self.unmix @ rows
        self._overlaps: np.ndarray | None = None

    def regression(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A column's coefficients on the others, and its residual."""
        own = self.columns.rows[column]
        coefficients = np.vecmat(np.matvec(self.basis, own), self.unmix)
        return coefficients, own - np.vecmat(coefficients, self.rows)

    def emptied(self, state: State) -> np.ndarray:
        """G, without the slot's column."""
        G = (
            state.G
            + self.regression(state.on[self.slot])[0][..., None] * state.G[self.slot][:, None]
        )
        G[self.slot] = 0.0
        return G

    def filled(
        self, G: np.ndarray, column: np.ndarray, row: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The columns and G, with another in the slot. This undoes `emptied`."""
        on, G = self.on.copy(), G - self.regression(column)[0][..., None] * row[:, None]
        on[self.slot], G[self.slot] = column, row
        return on, G

    def slope_without(self, state: State) -> np.ndarray:
        """What the slope would be without the slot's column, by the approximation."""
        residual = self.regression(state.on[self.slot])[1].astype(np.float32)
        change = np.vecmat(state.G[self.slot], state.curvature)
        return state.slope + change[..., None] * (residual @ self.columns.rough)[:, None]

    def gains(self, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """How much each column would raise the log density, roughly: (walkers, p + 1)."""
        walkers, slots, rank = self.basis.shape
        if self._overlaps is None:
            flat = self.basis.reshape(-1, rank).astype(np.float32) @ self.columns.rough
            self._overlaps = flat.reshape(walkers, slots, -1)
            explained = np.einsum("wsp,wsp->wp", self._overlaps, self._overlaps)
            self._left = np.maximum(self.columns.variances - explained, 0)[:, None]
        sizes, axes = np.linalg.eigh(curvature)
        own = (self.unmix @ at(slope.mT, self.on) @ axes).astype(np.float32)
        scores = axes.mT.astype(np.float32) @ slope.astype(np.float32) - own.mT @ self._overlaps
        precisions = self._left * np.abs(sizes[..., None], dtype=np.float32) + 1
        return 0.5 * np.sum(scores * scores / precisions, axis=1)

    def entering_chances(self, logs: np.ndarray, barred: np.ndarray) -> np.ndarray:
        """The log probability of trying each column that is neither on nor ``barred``."""
        walkers = np.arange(len(logs))
        logs[walkers[:, None], self.on] = logs[walkers, barred] = -np.inf
        logs[:, self.columns.never] = -np.inf
        return log_softmax(logs)

    def row_law(
        self, G: np.ndarray, slope: np.ndarray, curvature: np.ndarray, column: np.ndarray
    ) -> "RowLaw":
        coefficients, residual = self.regression(column)
        prior = 1 + np.vecdot(coefficients, coefficients)
        precision = np.vecdot(residual, residual)[:, None, None] * curvature
        precision += prior[:, None, None] * np.eye(G.shape[-1])
        force = at(slope.mT, column) + np.vecmat(coefficients, G - at(slope.mT, self.on))
        root = np.linalg.cholesky(precision)
        return RowLaw(np.linalg.solve(precision, force[..., None])[..., 0], root, prior)


class RowLaw(NamedTuple):
    """A normal law of precision root·rootᵀ, mixed with a centred one of precision ``prior``."""

    mean: np.ndarray
    root: np.ndarray
    prior: np.ndarray

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal(self.mean.shape)
        informed = self.mean + np.linalg.solve(self.root.mT, noise[..., None])[..., 0]
        blind = rng.random((len(noise), 1)) < BLIND
        return np.where(blind, noise / np.sqrt(self.prior)[:, None], informed)

    def log_density(self, row: np.ndarray) -> np.ndarray:
        """Less the constant of a standard normal, which the prior of G omits too."""
        white = np.vecmat(row - self.mean, self.root)
        informed = np.log(self.root.diagonal(0, 1, 2)).sum(axis=1) - 0.5 * np.vecdot(white, white)
        blind = 0.5 * (row.shape[1] * np.log(self.prior) - self.prior * np.vecdot(row, row))
        return np.logaddexp(np.log1p(-BLIND) + informed, np.log(BLIND) + blind)


class Langevin:
    """A step of all the rows at once. One of length 1 draws afresh from the approximation."""

    def __init__(self, columns: Columns, state: State, lengths: np.ndarray) -> None:
        rows, (walkers, slots, d) = columns.rows[state.on], state.G.shape
        product = (rows @ rows.mT)[:, :, None, :, None] * state.curvature[:, None, :, None, :]
        precision = product.reshape(walkers, slots * d, -1) + np.eye(slots * d)
        force = (at(state.slope.mT, state.on) - state.G).reshape(walkers, -1, 1)
        newton = np.linalg.solve(precision, force).reshape(state.G.shape)
        self.mean = state.G + lengths[:, None, None] * newton
        self.root, self.sd = np.linalg.cholesky(precision), np.sqrt(lengths * (2 - lengths))
        self.is_on = (state.on < columns.p)[..., None]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        noise = self.sd[:, None, None] * self.is_on * rng.standard_normal(self.mean.shape)
        step = np.linalg.solve(self.root.mT, noise.reshape(len(noise), -1, 1))
        return self.mean + step.reshape(noise.shape)

    def log_density(self, G: np.ndarray) -> np.ndarray:
        white = np.vecmat((G - self.mean).reshape(len(G), -1), self.root) / self.sd[:, None]
        return np.log(self.root.diagonal(0, 1, 2)).sum(axis=1) - 0.5 * np.vecdot(white, white)
