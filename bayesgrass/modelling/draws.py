"""Handling posterior draws: thinning, blocks of rows, and leave-one-out weights."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from ..data import Domain

type Draws = Mapping[str, np.ndarray]

# More draws than this change no prediction by enough to pay for them.
PREDICTIVE_DRAWS = 500
MOST_CHECKED_ROWS = 2000
# The group that keeps the model's own draws of any frames that were widened.
UNWIDENED = "unwidened"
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


def model_draws(tree: xr.DataTree, most: int | None = None) -> dict[str, np.ndarray]:
    """`stacked_draws` of the model's posterior, as it was before any widening."""
    unwidened = stacked_draws(tree, most, UNWIDENED) if UNWIDENED in tree.children else {}
    return stacked_draws(tree, most) | unwidened


def best_draw(tree: xr.DataTree) -> dict[str, np.ndarray]:
    """The draw with the highest likelihood."""
    best = np.argmax(np.asarray(tree["sample_stats"]["loglik"]))
    return {name: values[best] for name, values in stacked_draws(tree).items()}


def row_blocks(rows: int, draws: int) -> Iterator[slice]:
    step = max(1, BLOCK // draws)
    return (slice(start, start + step) for start in range(0, rows, step))


def some_rows(count: int, most: int) -> np.ndarray:
    """The numbers of all the rows, or of a fixed random subset of too many."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def checked_rows(domain: Domain) -> np.ndarray:
    """The labelled rows that are scored."""
    return some_rows(len(domain.y), MOST_CHECKED_ROWS)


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
