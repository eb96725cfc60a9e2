"""Widen a frame's posterior when the rows move it about more than the model allows for.

A link that misfits, or noise that is uneven, leaves the posterior too narrow. The variance that the
estimate would have over new data sets can be read from how far each row pulls it.
"""

import numpy as np
import xarray as xr
from scipy.special import softmax

from ...diagnostics.subspace import SubspacePosterior
from ...geometry.geodesics import exp_map, log_map
from .setups import Setup

# Under a true model the ratio of variances seldom passes this, so such fits are left as they are.
TOLERATED = 1.15
# With fewer draws the ratio is mostly noise.
FEWEST_DRAWS = 100


def variance_ratio(coordinates: np.ndarray, log_likelihood: np.ndarray, n_rows: int) -> float:
    """The sandwich variance of the posterior mean, over the posterior variance.

    ``coordinates`` is (draws, k), and ``log_likelihood`` (draws, rows) covers a random part of the
    ``n_rows``. A row's pull is taken twice: as the slope in its weight, which understates the
    variance, and as the shift on leaving it out, which overstates it. In linear regression their
    product is the HC2 estimate. Each comes from its own half of the draws, so their errors cancel.
    """
    first, second = np.array_split(coordinates, 2)
    scores, left_out = np.array_split(log_likelihood, 2)
    slopes = scores.T @ (first - first.mean(axis=0)) / (len(first) - 1)
    shifts = second.mean(axis=0) - softmax(-left_out, axis=0).T @ second
    return float(n_rows * np.vecdot(slopes, shifts).mean() / coordinates.var(axis=0).sum())


def widen_frames(tree: xr.DataTree, setup: Setup) -> list[str]:
    """Stretch each frame's draws from their mean if they lie too close, and return the notes."""
    pointwise = tree["log_likelihood"].dataset["data"].values
    pointwise = pointwise.reshape(-1, pointwise.shape[-1])
    n_rows = sum(domain.n for domain in setup.domains)
    # A random part of the rows may hold too few of a small target's.
    in_part = len(setup.domains) > 1 and pointwise.shape[1] < n_rows
    if len(pointwise) < FEWEST_DRAWS or in_part:
        return []
    owners = ["The"] if setup.shared else ["The source's", "The target's"]
    notes = []
    for owner, name in zip(owners, setup.frame_names, strict=False):
        stored, mean = tree["posterior"].dataset[name], SubspacePosterior(tree, name).mean
        frames = stored.values.reshape(-1, *mean.shape)
        if mean.shape[0] == mean.shape[1]:
            continue
        ratio = variance_ratio(log_map(mean, frames).reshape(len(frames), -1), pointwise, n_rows)
        if ratio > TOLERATED:
            stretch = np.sqrt(ratio)
            # Moving each draw from where it stands keeps its basis, which a target's map needs.
            wider = exp_map(frames, (1 - stretch) * log_map(frames, mean))
            tree["posterior"][name] = stored.copy(data=wider.reshape(stored.shape))
            notes.append(
                f"{owner} directions were given {stretch:.2f} times the model's uncertainty, "
                "because single rows move them more than it allows for. The link may misfit, or "
                "the noise be uneven."
            )
    return notes
