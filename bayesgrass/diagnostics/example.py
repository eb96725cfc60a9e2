"""A made-up result, so that the docstrings' examples run without sampling."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..geometry.frames import random_frames


def example_result(
    mean: ArrayLike = ((0.8,), (0.6,), (0.0,)),
    spread: ArrayLike = 0.04,
    *,
    features: Sequence[object] | None = ("age", "dose", "noise"),
    shape: tuple[int, int] = (4, 250),
    log_evidence: float | None = None,
    null: float = np.nan,
    seed: int = 0,
) -> xr.DataTree:
    """Independent draws of a frame ``eta``, each in a random basis, laid out as a sampler's.

    Parameters
    ----------
    mean : array (p, d)
    spread : float, or one for each direction
        The SD of the noise that is added to the entries of `mean` before it is orthonormalised.
    features : names of the p rows, or None to number them
    shape : (chains, draws)
    log_evidence, null : float
        The log evidences of the model and of the one with no direction.
    seed : int
    """
    rng = np.random.default_rng(seed)
    p, d = np.shape(mean)
    noisy = np.asarray(mean) + np.asarray(spread) * rng.standard_normal((*shape, p, d))
    draws = np.linalg.qr(noisy).Q @ random_frames(rng, d, d, shape)
    posterior = xr.Dataset(
        {"eta": (("chain", "draw", "feature", "component"), draws)},
        {
            "chain": np.arange(shape[0]),
            "draw": np.arange(shape[1]),
            "feature": np.arange(p) if features is None else list(features),
        },
    )
    groups = {"posterior": posterior}
    if log_evidence is not None:
        groups["evidence"] = xr.Dataset(
            {"value": log_evidence, "se": 0.1, "null": null},
            attrs={"family": "conditional", "data": "example", "refusal": ""},
        )
    return xr.DataTree.from_dict(groups)
