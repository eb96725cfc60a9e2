"""Widen a frame's posterior when the rows move it about more than the model allows for.

A link that misfits, or noise that is uneven, leaves the posterior too narrow. The variance that the
estimate would have over new data sets can be read from how far each row pulls it.
"""

import numpy as np
import xarray as xr
from scipy.special import softmax

from ...diagnostics.subspace import SubspacePosterior
from ...geometry.geodesics import exp_map, log_map
from ...geometry.means import align
from ..choices import Choice, step
from ..design import Design
from ..draws import UNWIDENED
from ..spec import Spec

# Under a true model the ratio of variances seldom passes this, so such fits are left as they are.
TOLERATED = 1.15
# With fewer draws the ratio is mostly noise.
FEWEST_DRAWS = 100
# An axis is held by the data if its variance is under this share of the uniform law's, about 1/p.
HELD = 0.25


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
    pulls = np.vecdot(slopes, shifts)
    # Less one standard error, lest one rare row that happened to be scored stand for very many.
    error = pulls.std() * np.sqrt(1 / len(pulls) - 1 / n_rows)
    return float(n_rows * (pulls.mean() - error) / coordinates.var(axis=0).sum())


def widen_frames(tree: xr.DataTree, spec: Spec, design: Design) -> list[Choice]:
    """Stretch each frame's draws from their mean, in place, if they lie too close."""
    if "log_likelihood" not in tree.children:
        raise ValueError("sandwich=True reads how single rows move the fit, so it takes no groups.")
    pointwise = tree["log_likelihood"].dataset["data"].values
    pointwise = pointwise.reshape(-1, pointwise.shape[-1])
    n_rows = sum(domain.n for domain in design.domains)
    # A random part of the rows may hold too few of a small target's.
    in_part = len(design.domains) > 1 and pointwise.shape[1] < n_rows
    if len(pointwise) < FEWEST_DRAWS or in_part:
        return []
    owners = ["The"] if spec.coupling.shared else ["The source's", "The target's"]
    records, originals = [], {}
    for owner, name in zip(owners, spec.frame_names(design), strict=False):
        stored, mean = tree["posterior"].dataset[name], SubspacePosterior(tree, name).mean
        frames = stored.values.reshape(-1, *mean.shape)
        tangents = log_map(mean, frames)
        held = _held_part(tangents)
        if mean.shape[0] == mean.shape[1] or not held.any():
            continue
        ratio = variance_ratio(held.reshape(len(held), -1), pointwise, n_rows)
        if ratio > TOLERATED:
            stretch = np.sqrt(ratio)
            # Each draw keeps its basis, to which a target's map of the coordinates refers.
            wider = align(exp_map(mean, tangents + (stretch - 1) * held), frames)
            originals[name] = stored
            tree["posterior"][name] = stored.copy(data=wider.reshape(stored.shape))
            note = (
                f"{owner} directions were given {stretch:.2f} times the model's uncertainty, "
                "because single rows move them more than it allows for. The link may misfit, or "
                "the noise be uneven."
            )
            by = f"a sandwich variance of {ratio:.2f} times the posterior's"
            records.append(step("widening", f"{name} by {stretch:.2f}", note, by))
    if originals:
        tree[UNWIDENED] = xr.Dataset(originals)
    return records


def _held_part(tangents: np.ndarray) -> np.ndarray:
    """The centred tangents along the axes that the data hold. A loose axis would swamp those."""
    centred = (tangents - tangents.mean(axis=0)).reshape(len(tangents), -1)
    scores, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    # Most of the last axes are rounding: a tangent has no part inside the subspace.
    held = (sizes**2 < HELD * len(tangents) / tangents.shape[1]) & (sizes > 1e-8 * sizes[0])
    return ((scores * sizes)[:, held] @ axes[held]).reshape(tangents.shape)
