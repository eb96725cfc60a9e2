"""Penalties that ask the projected classes to look alike in every domain."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from ..data.contrasts import contrasts, mean_contrasts
from ..data.covariances import shrunken_covariances
from .pairing import pair_frames, sum_by_frame
from .profile import logdets
from .terms import add_potential

REFUSAL = "A penalty counts the data a second time, so a model with one gives no evidence."


def mean_penalty(
    name: str,
    frames: Any,
    domains: Sequence[Domain],
    sigma: Any = 1.0,
    *,
    weights: str = "rows",
    center: bool = False,
) -> TensorVariable:
    """Pull the domains' projected class means together (Shaw 2014, C1).

    Adds −P/(2σ²) to the current model's log density. For two domains

        P = Σ_y (n_y + m_y)·‖ηᵀμ_y^x − γᵀμ_y^z‖²,

    over the classes or slices seen in both, plus one such term for the whole domains. With more
    domains P is the sum over every pair. A model with a penalty has no evidence.

    Parameters
    ----------
    name : str
    frames : list of tensors (p, d), one for each domain, or one tensor for all
    domains : list of Domain
        Two or more, on one scale: a frame cannot rescale.
    sigma : positive number or scalar tensor
        The penalty is not normalised, so the data cannot estimate this.
    weights : {"rows", "equal"}
        "equal" gives each class the weight 1, and drops the term for the whole domains.
    center : bool
        First take from each domain's means their average over the classes seen in both, so that
        the domains' origins do not matter. `RLD` with two frames has ``weights="equal"``,
        ``center=True`` and ``sigma=penalty ** -0.5``; with one frame it does not centre.

    Returns
    -------
    The potential.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayesgrass import Uniform
    >>> rng = np.random.default_rng(0)
    >>> source, target = (Domain(rng.normal(size=(20, p)), [0, 1] * 10) for p in (5, 3))
    >>> with pm.Model():
    ...     eta, gamma = Uniform("eta", p=5, d=1), Uniform("gamma", p=3, d=1)
    ...     mean_penalty("tie", [eta, gamma], [source, target], sigma=0.5)
    tie
    """
    frames, domains, options = _read(frames, domains, sigma, weights, center)
    means, counts = [own.means for own in domains], [own.counts for own in domains]
    matrices = sum_by_frame(frames, mean_contrasts(means, counts, **options))
    return _add(name, [pt.dot(matrix, frame) for frame, matrix in matrices.items()], sigma)


def covariance_penalty(
    name: str,
    frames: Any,
    domains: Sequence[Domain],
    sigma: Any = 1.0,
    *,
    weights: str = "rows",
    center: bool = False,
    shrinkage: float = 1.0,
) -> TensorVariable:
    """Pull the volumes of the domains' projected classes together (Shaw 2014, C2).

    Adds −P/(2σ²) to the current model's log density. For two domains

        P = Σ_y (n_y + m_y)·(log|ηᵀΣ_y^xη| − log|γᵀΣ_y^zγ|)²,

    over the classes or slices seen in both, plus one such term for the whole domains. With more
    domains P is the sum over every pair. It depends on the spans alone, so it does not turn one
    frame's basis towards another's. A model with a penalty has no evidence.

    Parameters
    ----------
    name, frames, domains, sigma, weights
        As in `mean_penalty`.
    center : bool
        First take from each domain's log-determinants their average over the classes seen in
        both, so that the domains' overall scales do not matter.
    shrinkage : float
        Of the covariances, as in `LAD`.

    Returns
    -------
    The potential.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayesgrass import Uniform
    >>> rng = np.random.default_rng(0)
    >>> domains = [Domain(rng.normal(size=(20, 4)), [0, 1] * 10) for _ in range(3)]
    >>> with pm.Model():
    ...     covariance_penalty("tie", Uniform("eta", p=4, d=2), domains)
    tie
    """
    frames, domains, options = _read(frames, domains, sigma, weights, center)
    matrices = contrasts([own.counts for own in domains], **options)
    parts = []
    for frame, domain, matrix in zip(frames, domains, matrices, strict=True):
        covariances = shrunken_covariances(domain, shrinkage)
        covariances.require_invertible()
        stack = np.concatenate([covariances.classes, covariances.total[None]])
        volumes = logdets(frame, np.zeros(len(stack)), stack)[1]
        parts.append(pt.dot(volumes, matrix.T[np.append(domain.counts > 0, True)]))
    return _add(name, parts, sigma)


def _read(
    frames: Any, domains: Sequence[Domain], sigma: Any, weights: str, center: bool
) -> tuple[list[TensorVariable], list[Domain], dict[str, bool]]:
    """Check a penalty's arguments. Return the frames, the domains and the contrasts' options."""
    frames, domains = pair_frames(frames, domains)
    if len(domains) < 2:
        raise ValueError("A penalty compares domains, so it needs at least two.")
    scalar_tensor = isinstance(sigma, TensorVariable) and sigma.ndim == 0
    if not scalar_tensor and not (isinstance(sigma, Real) and 0 < float(sigma) < np.inf):
        raise ValueError(f"sigma must be a positive number or a scalar tensor; got {sigma!r}.")
    if not isinstance(weights, str) or weights not in ("rows", "equal"):
        raise ValueError(f"weights must be 'rows' or 'equal'; got {weights!r}.")
    seen = np.array([domain.counts > 0 for domain in domains], dtype=int)
    common = seen @ seen.T
    np.fill_diagonal(common, 0)
    needed = 2 if center else 1
    if (alone := np.flatnonzero(common.max(axis=1) < needed)).size:
        raise ValueError(
            f"Domain {alone[-1]} needs labelled rows in {needed} or more of another domain's "
            f"classes or slices, but its counts are {domains[alone[-1]].counts.tolist()}."
        )
    return frames, domains, {"by_rows": weights == "rows", "center": bool(center)}


def _add(name: str, parts: list[TensorVariable], sigma: Any) -> TensorVariable:
    """Add −‖Σ parts‖²/(2σ²) to the model."""
    return add_potential(name, -0.5 / sigma**2 * pt.sqr(pt.add(*parts)).sum(), refusal=REFUSAL)
