"""The inverse likelihoods, LAD and RLD: the response moves x only within the subspace."""

import math
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from ..errors import BayesgrassWarning
from .marginals import Prior, ProjectedSum, log_marginal
from .pairing import frame_width, pair_frames
from .profile import profile_term
from .terms import Draws, add_potential, by_domain, positive
from .wishart import HEAVY_TAILS, AllColumns, Stack, tail_weight

# The prior of log m(X) when Ψ is made from the data. Learning it would only reward that double use.
REFERENCE = Prior(scale=3.0, dof=3.0, strength=0.1)
# With no least fraction, the density would grow without bound along a column that is constant.
LEAST_FRACTION = 1e-3


def lad_likelihood(
    name: str,
    frame: Any,
    domain: Domain,
    scale: Any = None,
    dof: Any = None,
    strength: Any = None,
    **options: Any,
) -> TensorVariable:
    """Add the likelihood of likelihood acquired directions (Cook and Forzani 2009) to the model.

    The coordinates ηᵀx are normal, with a mean and a covariance for each class or slice, and the
    rest of x given them follows one law for all. With those parameters integrated out,

        log p(X | y, η) = log m(X) + Σ_y log m(X_y·η) − log m(Xη),

    where m is the marginal density under Σ ~ InvWishart(dof + k − 1, Ψ) in k dimensions and
    μ | Σ ~ N(0, Σ/strength). So centre the columns first. A step's cost does not depend on the
    number of rows.

    Parameters
    ----------
    name : str
    frame : tensor (p, d)
    domain : Domain
    scale : number, PyMC variable or None
        Ψ = scale·I, which makes the term an exact density of X. By default Ψ is made from the
        rows, without y. The classes' is a learnt fraction ``{name}_scale`` of dof + d − 1 times
        a shrunken covariance. That of m(Xη) is the one that fits best, so that only differences
        between the classes earn evidence, and m(X) is a constant. The results are then
        conditional on the rows' covariance.
    dof, strength : number, PyMC variable or None
        By default they are learnt, as ``{name}_dof`` and ``{name}_strength``.
    **options
        ``form`` and the others of `rld_likelihood`.

    Returns
    -------
    tensor
        The potential.

    Examples
    --------
    >>> import bayesgrass as bg
    >>> y = np.arange(90) % 2
    >>> X = np.random.default_rng(0).normal(size=(90, 4)) + np.outer(y - 0.5, [0, 0, 3, 0])
    >>> with pm.Model():
    ...     _ = lad_likelihood("data", bg.Uniform("eta", p=4, d=1), bg.Domain(X, y))
    ...     int(abs(bg.find_map()["eta"]).argmax())
    2
    """
    if not isinstance(domain, Domain):
        raise TypeError("lad_likelihood takes one Domain(X, y). For several, use rld_likelihood.")
    return rld_likelihood(name, [frame], [domain], scale, dof, strength, **options)


def rld_likelihood(
    name: str,
    frames: Any,
    domains: Domain | Sequence[Domain],
    scale: Any = None,
    dof: Any = None,
    strength: Any = None,
    *,
    form: str = "marginal",
    covariance: str = "separate",
    **profile: Any,
) -> TensorVariable:
    """Add the likelihood of regularised likelihood directions (Shaw 2014) to the model.

    It is `lad_likelihood` for several domains whose classes have the same means and covariances
    in the reduced coordinates:

        log p = Σ_domains [log m(X) − log m(Xη)] + Σ_y log m([X_y·η; Z_y·γ; …]).

    That match is exact, so put the domains on one scale first. `MCADClassifier` learns how far to
    trust it.

    Parameters
    ----------
    name : str
    frames : tensor (p, d), or a list with one for each domain
    domains : list of Domain
    scale, dof, strength : number, PyMC variable or None
        As in `lad_likelihood`.
    form : {"marginal", "profile"}
        "profile" plugs in the class moments, as `LAD` does. It gives no evidence, and leaves the
        tie between the frames to `mean_penalty` or `covariance_penalty`.
    covariance : {"separate", "shared"}
        Whether each class has its own covariance.
    **profile
        For the profile form: ``shrinkage``, as in `LAD`, and ``weights``, which is "rows", "equal"
        (each domain per observation, as in `RLD`) or a number for each domain.

    Returns
    -------
    tensor
        The potential.
    """
    if form not in ("marginal", "profile"):
        raise ValueError(f"form must be 'marginal' or 'profile'; got {form!r}.")
    if covariance not in ("separate", "shared"):
        raise ValueError(f"covariance must be 'separate' or 'shared'; got {covariance!r}.")
    given = Prior(scale, dof, strength)
    if form == "profile":
        if covariance == "shared" or any(value is not None for value in given):
            raise ValueError("scale, dof, strength and covariance apply to form='marginal' only.")
        return profile_term(name, frames, domains, **profile)
    if profile:
        raise TypeError(f"The marginal form does not take {', '.join(profile)}.")

    frames, domains = pair_frames(frames, domains)
    d = frame_width(frames[0])
    distinct = list(dict.fromkeys(frames))
    owners = [distinct.index(frame) for frame in frames]
    stack = Stack(
        domains, owners, shared_covariance=covariance == "shared", identity=scale is not None
    )
    prior, class_prior, outer = _priors(name, given, d)
    for index in stack.labelled:
        _warn_if_far(domains[index], given)
    stacked = distinct[0] if len(distinct) == 1 else pt.concatenate(distinct)

    projected = ProjectedSum(d)
    projected.add(1, stack.classes, stack.pooled_shape, class_prior)
    everything = {}
    for index in stack.labelled:
        own = stack.columns[index]
        ridge, echo = stack.whole_scales(index, prior.scale)
        whole = prior._replace(scale=ridge)
        projected.add(-1, stack.wholes[index], stack.shapes[index], whole, echo)
        everything[index] = AllColumns(domains[index], stack.shapes[index][own, own])
    null = sum(log_marginal(columns, outer) for columns in everything.values())

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        classes, parts = stack.class_posteriors(draws), []
        for index, own in by_domain(domains, rows):
            X, codes = domains[index].rows(own), domains[index].codes[own]
            columns = stack.columns[index]
            logp = -stack.whole_posterior(index, draws).log_density(0, X, columns, left_out=True)
            logp += everything[index].left_out(X, *(draws[f"outer_{key}"] for key in Prior._fields))
            for code in np.unique(codes):
                logp[:, codes == code] += classes.log_density(
                    code, X[codes == code], columns, left_out=True
                )
            parts.append(logp)
        return np.concatenate(parts, axis=1)

    inputs = {"frames": stacked, "class_scale": class_prior.tensors()["scale"]}
    return add_potential(
        name,
        projected.value(stacked) + null,
        family="inverse",
        data="+".join(sorted(domains[index].fingerprint for index in stack.labelled)),
        inputs=inputs | prior.tensors() | outer.tensors("outer_"),
        n_rows=sum(len(domain.y) for domain in domains),
        pointwise=pointwise,
        null=float(null) if outer.is_fixed else None,
        notes=_notes(domains, scale, covariance),
    )


def _priors(name: str, given: Prior, d: int) -> tuple[Prior, Prior, Prior]:
    """The priors of the terms m(Xη), m(X_y·η) and m(X)."""
    scale, dof, strength = (
        None if value is None else positive(value, key, scalar=True)
        for key, value in given._asdict().items()
    )
    if dof is None:
        dof = pm.LogNormal(f"{name}_dof", math.log(10.0), 1.2)
    if strength is None:
        strength = pm.LogNormal(f"{name}_strength", math.log(1.0), 1.5)
    if scale is not None:
        return (Prior(scale, dof, strength),) * 3
    fraction = LEAST_FRACTION + pm.LogNormal(f"{name}_scale", math.log(0.5), 1.0)
    # No other multiple of the rows' covariance gives them a higher density.
    best = dof + (d - 1)
    return Prior(best, dof, strength), Prior(fraction * best, dof, strength), REFERENCE


def _warn_if_far(domain: Domain, given: Prior) -> None:
    variances = np.diag(domain.scatter) / domain.n
    if domain.n < 10 or not variances.any():
        return
    reasons = []
    strength = given.strength if isinstance(given.strength, Real) else 1.0
    if strength * np.mean(domain.mean[variances > 0] ** 2 / variances[variances > 0]) > 9:
        reasons.append("their means are far from 0")
    sizes = variances[variances > 0]
    if isinstance(given.scale, Real) and np.abs(np.log10(sizes / given.scale)).max() > 3:
        reasons.append(f"their variances are far from scale={given.scale}")
    if reasons:
        warnings.warn(
            f"The rows lie far outside the prior: {' and '.join(reasons)}. Centre and scale them.",
            BayesgrassWarning,
            stacklevel=3,
        )


def _notes(domains: list[Domain], scale: Any, covariance: str) -> tuple[str, ...]:
    notes = []
    if scale is None and any(0 < domain.n <= domain.p for domain in domains):
        notes.append(
            "A domain has no more labelled rows than columns, and its prior is scaled by those "
            "rows, so leave-one-out scores are somewhat optimistic."
        )
    if covariance == "separate" and any(tail_weight(domain) > HEAVY_TAILS for domain in domains):
        notes.append(
            "The rows have much heavier tails than normal ones. A few outliers can then pass for a "
            "difference in the classes' spread, and earn a large Bayes factor. Transform skewed "
            "columns, drop nearly constant ones, or give the classes a shared covariance."
        )
    return tuple(notes)
