"""Averaging over posterior draws: thinning, blocks of rows, mixtures and leave-one-out weights."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from scipy.special import chdtri, ndtr, ndtri

from ...data import Domain
from ...likelihoods.link import StudentT

# More draws than this change no prediction by enough to pay for them.
PREDICTIVE_DRAWS = 500
MOST_CHECKED_ROWS = 2000
# Draws times rows in one block.
BLOCK = 2**17


def stacked_draws(
    tree: xr.DataTree, most: int | None = None, group: str = "posterior"
) -> dict[str, np.ndarray]:
    """Each variable with its chains end to end, evenly thinned to at most ``most`` draws."""
    dataset = tree[group].to_dataset()
    total = dataset.sizes["chain"] * dataset.sizes["draw"]
    keep = np.linspace(0, total, min(most or total, total), endpoint=False).astype(int)
    return {str(k): v.values.reshape(total, *v.shape[2:])[keep] for k, v in dataset.items()}


def best_draw(tree: xr.DataTree) -> dict[str, np.ndarray]:
    """The draw with the highest likelihood."""
    best = np.argmax(np.asarray(tree["sample_stats"]["loglik"]))
    return {name: values[best] for name, values in stacked_draws(tree).items()}


def row_blocks(rows: int, draws: int) -> Iterator[slice]:
    step = max(1, BLOCK // draws)
    return (slice(start, start + step) for start in range(0, rows, step))


def checked_rows(domains: Sequence[Domain]) -> list[np.ndarray]:
    """Each domain's labelled rows, or a fixed random subset of a large domain's."""
    return [
        np.sort(np.random.default_rng(0).permutation(len(domain.y))[:MOST_CHECKED_ROWS])
        for domain in domains
    ]


def loo_weights(logp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (draws, rows) that take a row out of the posterior, and each row's Pareto k.

    ``logp`` is each row's log density given the other rows and the draw.
    """
    from arviz_stats.base import array_stats

    log_weights, pareto_k = -logp.T, np.zeros(logp.shape[1])
    varies = np.ptp(np.sort(log_weights)[:, -min(5, len(logp)) :], axis=1) > 1e-9
    if len(logp) >= 50 and varies.any():
        with np.errstate(all="ignore"):
            log_weights[varies], pareto_k[varies] = array_stats.psislw(logp.T[varies], axis=-1)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).T
    return weights / weights.sum(axis=0), pareto_k


class Mixture:
    """A weighted mixture over the draws of each row's Student t law.

    A Student t is a normal with a random scale. Giving each draw one quantile of that scale keeps
    the mixture, and makes its distribution function thirty times cheaper.
    """

    def __init__(self, law: StudentT, weights: np.ndarray | None = None) -> None:
        copies = -(-PREDICTIVE_DRAWS // len(law.centre))
        weights = np.full((len(law.centre), 1), 1 / len(law.centre)) if weights is None else weights
        self.centre, scale, self.weights = (
            np.repeat(x, copies, axis=0) for x in (law.centre, law.scale, weights / copies)
        )
        levels = (np.random.default_rng(0).permutation(len(scale)) + 0.5) / len(scale)
        self.scale = scale * np.sqrt(law.dof / chdtri(law.dof, levels))[:, None]

    def mean(self) -> np.ndarray:
        return np.sum(self.weights * self.centre, axis=0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.sum(self.weights * ndtr((y - self.centre) / self.scale), axis=0)

    def interval(self, prob: float) -> np.ndarray:
        """The ends (rows, 2) of the central interval."""
        return np.column_stack([self._quantile(q) for q in ((1 - prob) / 2, (1 + prob) / 2)])

    def _quantile(self, level: float) -> np.ndarray:
        """Newton's method, kept within a bracket."""
        ends = self.centre + ndtri(level) * self.scale
        low, high, y = ends.min(axis=0), ends.max(axis=0), np.median(ends, axis=0)
        for _ in range(100):
            z = (y - self.centre) / self.scale
            excess = np.sum(self.weights * ndtr(z), axis=0) - level
            moving = np.abs(excess) > 1e-7 * min(level, 1 - level)
            if not moving.any():
                break
            low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
            density = np.sum(self.weights * np.exp(-z * z / 2) / self.scale, axis=0)
            step = y - excess * np.sqrt(2 * np.pi) / np.maximum(density, 1e-200)
            y = np.where(moving, np.where((step > low) & (step < high), step, (low + high) / 2), y)
        return y
