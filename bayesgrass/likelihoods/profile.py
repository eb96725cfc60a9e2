"""The inverse likelihood with the classes' means and covariances plugged in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from ..data.covariances import shrunken_covariances
from ..ops.logdet import WeightedLogdets
from .pairing import pair_frames, sum_by_frame
from .terms import add_potential

REFUSAL = (
    "A profile likelihood plugs in the class means and covariances instead of integrating them "
    "out, so it gives no evidence. Use form='marginal'."
)


def profile_term(
    name: str,
    frames: Any,
    domains: Domain | Sequence[Domain],
    *,
    weights: str | Sequence[float] = "rows",
    shrinkage: float = 1.0,
) -> TensorVariable:
    """Add Σ w_k·L_k to the model, L_k being `LAD`'s objective for domain k and its frame.

    Nothing here ties two frames together: a penalty or a conditional likelihood does that.

    Parameters
    ----------
    name : str
    frames : tensor (p, d), or a list with one for each domain
    domains : Domain or list of Domain
    weights : "rows", "equal", or a number for each domain
        "rows" weights L_k by the labelled rows, which makes it a log-likelihood. "equal" leaves it
        per observation, as in `RLD` and in Shaw's (2014) equation 6.5.
    shrinkage : float
        As in `LAD`.
    """
    frames, domains = pair_frames(frames, domains)
    factors = _domain_weights(weights, domains)
    parts = [_pieces(*pair, shrinkage) for pair in zip(domains, factors, strict=True)]
    sums = [
        logdets(frame, *map(np.array, zip(*pieces, strict=True)))[0]
        for frame, pieces in sum_by_frame(frames, parts).items()
        if pieces
    ]
    return add_potential(name, pt.add(*sums), family="inverse", refusal=REFUSAL)


def logdets(frame: Any, weights: np.ndarray, matrices: np.ndarray) -> list[TensorVariable]:
    """Σ w_k·log|QᵀA_kQ|, and the log-determinants one by one."""
    count, p, _ = matrices.shape
    layout = np.repeat(np.arange(count)[:, None], 2, axis=1)
    return WeightedLogdets()(frame, np.ones(count), weights, matrices, np.zeros((0, p)), layout)[:2]


def _pieces(domain: Domain, factor: float, shrinkage: float) -> list[tuple[float, np.ndarray]]:
    """The weights and matrices of factor·L. With under two classes L is 0 whatever the frame."""
    if np.count_nonzero(domain.counts) < 2:
        return []
    covariances = shrunken_covariances(domain, shrinkage)
    covariances.require_invertible()
    weights, matrices = covariances.likelihood_terms()
    return list(zip(factor * weights, matrices, strict=True))


def _domain_weights(weights: Any, domains: list[Domain]) -> list[float]:
    if isinstance(weights, str):
        if weights in ("rows", "equal"):
            return [domain.n if weights == "rows" else 1.0 for domain in domains]
    elif np.shape(weights) == (len(domains),) and all(0 <= own < np.inf for own in weights):
        return [float(own) for own in weights]
    raise ValueError(
        f"weights must be 'rows', 'equal' or {len(domains)} number(s), 0 or more; got {weights!r}."
    )
