"""The inverse likelihoods, LAD and RLD: the response moves x only within the subspace."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import special

from ..data import Domain
from ..errors import BayesgrassWarning
from ..ops.logdet import WeightedLogdets
from .pairing import frame_width, pair_frames
from .profile import profile_term
from .terms import Draws, add_potential, by_domain, positive
from .wishart import AllColumns, Cells, Projected, Stack


class Prior(NamedTuple):
    """Ψ as a multiple of a fixed shape, and the two counts. Each is a float or a scalar tensor."""

    scale: Any
    dof: Any
    strength: Any

    @property
    def is_fixed(self) -> bool:
        return not any(isinstance(value, TensorVariable) for value in self)


# The prior of log m(X) when Ψ is made from the data. Learning it would only reward that double use.
REFERENCE = Prior(scale=3.0, dof=3.0, strength=0.1)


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
        Ψ = scale·I. By default Ψ is dof times a shrunken covariance of the rows, made without y,
        and the classes' Ψ is a learnt fraction ``{name}_scale`` of that. The results are then
        conditional on that covariance.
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
    distinct = list(dict.fromkeys(frames))
    owners = [distinct.index(frame) for frame in frames]
    stack = Stack(
        domains, owners, shared_covariance=covariance == "shared", identity=scale is not None
    )
    prior, class_prior, outer = _priors(name, given)
    for index in stack.labelled:
        _warn_if_far(domains[index], given)
    stacked = distinct[0] if len(distinct) == 1 else pt.concatenate(distinct)

    projected = _ProjectedSum(frame_width(frames[0]))
    projected.add(1, stack.classes, stack.pooled_shape, class_prior)
    everything = {}
    for index in stack.labelled:
        own = stack.columns[index]
        projected.add(-1, stack.wholes[index], stack.shapes[index], prior)
        everything[index] = AllColumns(domains[index], stack.shapes[index][own, own])
    null = sum(_log_marginal(columns, outer) for columns in everything.values())

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        classes, parts = stack.class_posteriors(draws), []
        for index, own in by_domain(domains, rows):
            X, codes, columns = (
                domains[index].rows(own),
                domains[index].codes[own],
                stack.columns[index],
            )
            hyper = [draws[key] for key in Prior._fields]
            whole = Projected(stack.wholes[index], stack.shapes[index], draws["frames"], *hyper)
            logp = -whole.log_density(0, X, columns, left_out=True)
            logp += everything[index].left_out(X, *(draws[f"outer_{key}"] for key in Prior._fields))
            for code in np.unique(codes):
                logp[:, codes == code] += classes.log_density(
                    code, X[codes == code], columns, left_out=True
                )
            parts.append(logp)
        return np.concatenate(parts, axis=1)

    inputs = {"frames": stacked, "class_scale": class_prior.scale, **prior._asdict()}
    return add_potential(
        name,
        projected.value(stacked) + null,
        family="inverse",
        data="+".join(sorted(domains[index].fingerprint for index in stack.labelled)),
        inputs=inputs | {f"outer_{key}": value for key, value in outer._asdict().items()},
        n_rows=sum(len(domain.y) for domain in domains),
        pointwise=pointwise,
        null=float(null) if outer.is_fixed else None,
        notes=_notes(domains, scale),
    )


def _priors(name: str, given: Prior) -> tuple[Prior, Prior, Prior]:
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
    fraction = pm.LogNormal(f"{name}_scale", math.log(0.5), 1.0)
    return Prior(dof, dof, strength), Prior(fraction * dof, dof, strength), REFERENCE


def _warn_if_far(domain: Domain, given: Prior) -> None:
    variances = np.diag(domain.scatter) / domain.n
    if domain.n < 10 or not variances.any():
        return
    reasons = []
    strength = given.strength if isinstance(given.strength, int | float) else 1.0
    if strength * np.mean(domain.mean[variances > 0] ** 2 / variances[variances > 0]) > 9:
        reasons.append("their means are far from 0")
    sizes = variances[variances > 0]
    if isinstance(given.scale, int | float) and np.abs(np.log10(sizes / given.scale)).max() > 3:
        reasons.append(f"their variances are far from scale={given.scale}")
    if reasons:
        warnings.warn(
            f"The rows lie far outside the prior: {' and '.join(reasons)}. Centre and scale them.",
            BayesgrassWarning,
            stacklevel=3,
        )


def _notes(domains: list[Domain], scale: Any) -> tuple[str, ...]:
    if scale is not None or not any(0 < domain.n <= domain.p for domain in domains):
        return ()
    return (
        "A domain has no more labelled rows than columns, and its prior is scaled by those rows, "
        "so leave-one-out scores are somewhat optimistic.",
    )


def _functions(prior: Prior) -> tuple[Any, Any]:
    """log and log Γ, for numbers where the prior is fixed and else for tensors."""
    return (np.log, special.gammaln) if prior.is_fixed else (pt.log, pt.gammaln)


def _normalizer(counts: np.ndarray, sizes: np.ndarray, k: int, prior: Prior) -> Any:
    """The part of log m in k dimensions that holds no determinant."""
    log, gammaln = _functions(prior)
    # Many of the gamma functions repeat or cancel, and each is dear.
    steps = np.concatenate([np.add.outer(sizes, np.arange(k)).ravel(), np.arange(k)])
    values, position = np.unique(steps, return_inverse=True)
    times = np.bincount(position, np.append(np.ones(len(sizes) * k), [-len(sizes)] * k))
    gammas = (times[times != 0] * gammaln((prior.dof + values[times != 0]) / 2)).sum()
    return gammas - k / 2 * (log(1 + counts / prior.strength).sum() + counts.sum() * np.log(np.pi))


def _log_marginal(columns: AllColumns, prior: Prior) -> Any:
    """log m(X)."""
    log, _ = _functions(prior)
    n, p, diagonal = columns.n, len(columns.mean), prior.scale + columns.values
    weight = prior.strength * n / (prior.strength + n)
    logdet = log(diagonal).sum() + log(1 + weight * (columns.mean**2 / diagonal).sum())
    half = (prior.dof + p - 1) / 2
    determinants = half * p * log(prior.scale) - (half + n / 2) * logdet - n / 2 * columns.logdet
    return determinants + _normalizer(np.array([n]), np.array([n]), p, prior)


class _ProjectedSum:
    """Signed terms log m(rows·Θ), gathered for one call of the log-determinant kernel."""

    def __init__(self, d: int) -> None:
        self.d, self.constant = d, 0.0
        self.matrices: list[np.ndarray] = []
        self.vectors: list[np.ndarray] = []
        self.coefficients: list[Any] = []
        self.weights: list[Any] = []
        self.layout: list[tuple[int, int]] = []  # a vector's number is stored as its complement
        self.sums = 0

    def add(self, sign: int, cells: Cells, shape: np.ndarray, prior: Prior) -> None:
        sizes, first = cells.sizes, self.sums
        groups, half = np.arange(len(sizes)), (prior.dof + self.d - 1) / 2
        pulls = prior.strength * cells.counts / (prior.strength + cells.counts)
        self.constant += sign * _normalizer(cells.counts, sizes, self.d, prior)
        if prior.is_fixed:
            matrices = cells.scatters + prior.scale * shape
            outers = pulls[:, None, None] * cells.means[:, :, None] * cells.means[:, None]
            np.add.at(matrices, cells.group, outers)
            self._matrices(
                [*matrices, prior.scale * shape], [*(first + groups), first + len(sizes)]
            )
        else:
            self._matrices(list(cells.scatters), list(first + groups))
            piece = self._piece(shape)
            self.layout += [(first + group, piece) for group in range(len(sizes) + 1)]
            self.layout += [
                (first + g, ~(len(self.vectors) + m)) for m, g in enumerate(cells.group)
            ]
            self.vectors += list(cells.means)
            self.weights += [prior.scale * np.ones(len(sizes) + 1), pulls]
        signs = np.append(-np.ones(len(sizes)), len(sizes))
        self.coefficients.append(half * (sign * signs) - sign * np.append(sizes, 0) / 2)
        self.sums += len(sizes) + 1

    def _piece(self, matrix: np.ndarray) -> int:
        for index, known in enumerate(self.matrices):
            if np.array_equal(known, matrix):
                return index
        self.matrices.append(matrix)
        return len(self.matrices) - 1

    def _matrices(self, matrices: list[np.ndarray], sums: list[int]) -> None:
        self.layout += [(k, self._piece(matrix)) for k, matrix in zip(sums, matrices, strict=True)]
        self.weights.append(np.ones(len(sums)))

    def value(self, frame: TensorVariable) -> TensorVariable:
        layout, width = np.array(self.layout), len(self.matrices[0])
        layout[:, 1] = np.where(layout[:, 1] < 0, len(self.matrices) + ~layout[:, 1], layout[:, 1])
        weights, coefficients = pt.concatenate(self.weights), pt.concatenate(self.coefficients)
        fixed = np.array(self.matrices), np.reshape(self.vectors, (-1, width)), layout
        return WeightedLogdets()(frame, weights, coefficients, *fixed)[0] + self.constant
