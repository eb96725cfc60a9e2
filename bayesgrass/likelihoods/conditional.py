"""The conditional likelihood: the law of the response, given the reduced coordinates."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import gammaln

from ..data import Domain
from ..errors import BayesgrassWarning
from ..ops.regression import PolynomialGram, RegressionEvidence
from .adaptation import Units, adapted_scales, degree_scales, free_map, prefix
from .families import FAMILIES, Classes, Family, Normal
from .link import NOISE_SHAPE, UNTIED, design_columns, feature_tables, link_from, row_blocks
from .pairing import frame_width, pair_frames, sum_by_frame
from .pilot import pilot
from .series import MOST_FEATURES, LinkForm
from .smooth import Block, smooth_term
from .terms import Draws, add_potential, by_domain, positive
from .whitening import Whitening

MOST_ROWS = 100_000
# The prior SD of the intercept, in SDs of the response.
INTERCEPT = 2.0


def conditional_likelihood(
    name: str,
    frames: Any,
    domains: Domain | Sequence[Domain],
    degree: int = 2,
    *,
    link: str = "polynomial",
    family: str = "normal",
    spread: str | float | None = "constant",
    link_scale: Any = None,
    location: float | None = None,
    adapt: bool = False,
) -> TensorVariable:
    """Add log p(y | x, frames), where y depends on x through a link of frameᵀx.

    By default y = βᵀφ(frameᵀx) + ε, with β and the noise integrated out. φ spans the polynomials up
    to ``degree``. It holds Hermite polynomials, which suit columns that are centred and of about
    unit spread. The coefficients of degree k are independent N(0, s_k²σ²), which ignores the basis,
    and σ² is inverse gamma. At degree 1 one direction alone is identified, and a step's cost does
    not depend on the number of rows.

    With any other ``link``, ``family`` or ``spread`` the coefficients are sampled, as variables
    whose names begin with ``name``. The link then takes scores that are centred and whitened by the
    rows' covariance, so the columns' units and the frame's basis play no part in it.

    Parameters
    ----------
    name : str
    frames : tensor (p, d), or a list with one for each domain
    domains : Domain or list of Domain
        They share the link and the noise, unless ``adapt`` is set.
    degree : int
        Of a polynomial link.
    link : {"polynomial", "smooth"}
        "smooth" is a Gaussian process of learnt size and smoothness, linear far from the rows.
    family : {"normal", "student", "positive", "count", "classes", "ordered"}
        "student" learns how heavy the noise's tails are, and "positive" a Box–Cox power as well.
        Counts are negative binomial. Classes follow a softmax, or in the order of their sorted
        labels a cumulative logit.
    spread : {"constant", "varying"} or float
        "varying" lets the noise's scale change along the directions, in the first three families.
        A number means constant noise, and says how widely the prior expects the responses to lie.
    link_scale : number, tensor or None
        s_k, one for all degrees or one for each. By default it is learnt, as ``{name}_link_scale``.
        For the default model only.
    location : float, optional
        Where the prior expects the responses. This and their width come by default from the first
        domain.
    adapt : bool
        Give each later domain its own offset, gain and noise, and a link that is the first
        domain's times a learnt ``{name}_tie`` between 0 and 1, plus a part of its own. A domain
        with its own frame also gets a learnt linear map and shift of its coordinates. Use it when
        the domains were centred or scaled separately, or may differ. For the default model only.

    Returns
    -------
    tensor
        The potential.

    Examples
    --------
    >>> import pymc as pm
    >>> import bayesgrass as bg
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> with pm.Model():
    ...     eta = bg.Uniform("eta", p=4, d=1)
    ...     _ = conditional_likelihood("data", eta, bg.Domain(X, X[:, 1] ** 2 + 0.2 * X[:, 0]))
    ...     int(abs(bg.find_map()["eta"]).argmax())
    1
    """
    frames, domains = pair_frames(frames, domains)
    if isinstance(degree, bool) or not isinstance(degree, int | np.integer) or degree < 1:
        raise ValueError(f"degree must be a whole number, at least 1; got {degree!r}.")
    width, spread = (None, spread) if isinstance(spread, str) else (spread, "constant")
    for argument, value, choices in (
        ("link", link, ("polynomial", "smooth")),
        ("family", family, tuple(FAMILIES)),
        ("spread", spread, ("constant", "varying")),
    ):
        if value not in choices:
            raise ValueError(f"{argument} must be one of {choices}; got {value!r}.")
    if (link, family, spread) == ("polynomial", "normal", "constant"):
        for domain in domains:
            _warn_if_far(domain)
        options = {"link_scale": link_scale, "location": location, "spread": width}
        return conditional_term(name, frames, domains, degree, adapt=adapt, **options)

    if link_scale is not None or (adapt and len(domains) > 1):
        raise ValueError(
            "link_scale and adapt belong to the polynomial link with normal, constant noise. "
            "MCADRegressor adapts the other models to several domains."
        )
    responses = [_responses(domain, FAMILIES[family]) for domain in domains]
    chosen = _family(FAMILIES[family], responses, location, width)
    form = LinkForm(
        chosen, frame_width(frames[0]), spread == "varying", None if link == "smooth" else degree
    )
    return _sampled_term(name, form, frames, domains, responses)


def _sampled_term(
    name: str,
    form: LinkForm,
    frames: list[TensorVariable],
    domains: list[Domain],
    responses: list[np.ndarray],
) -> TensorVariable:
    """Domains that share a frame share its centre and covariance."""
    rows = sum_by_frame(frames, [[domain.X, domain.unlabelled] for domain in domains])
    whitenings = {frame: Whitening.of(np.vstack(parts)) for frame, parts in rows.items()}
    blocks = [
        Block(frame, whitenings[frame], domain.X, y)
        for frame, domain, y in zip(frames, domains, responses, strict=True)
    ]
    leading = [block for block in blocks if block.frame is frames[0]]
    X, y = np.vstack([one.X for one in leading]), np.concatenate([one.y for one in leading])
    guesses = pilot(form, blocks[0].whitening, X, y)
    return smooth_term(name, form, blocks, guesses, response_fingerprint(domains, responses))


def check_rows(domain: Domain) -> None:
    """Refuse rows that a sampled link cannot pass over."""
    if len(domain.y) < domain.n or domain.n > MOST_ROWS:
        raise ValueError(
            f"This likelihood needs every row in memory, and at most {MOST_ROWS:,}; there are "
            f"{domain.n:,}. Use likelihood='inverse', or for numbers degree=1 with normal noise."
        )


def _responses(domain: Domain, family: type[Family]) -> np.ndarray:
    """As numbers, which for classes are their codes."""
    check_rows(domain)
    if issubclass(family, Classes):
        if domain.kind != "classes":
            raise ValueError(
                f"family={family.name!r} needs classes: pass kind='classes' to Domain."
            )
        return domain.codes.astype(float)
    if domain.y.dtype.kind not in "biuf":
        raise ValueError(f"family={family.name!r} needs a numeric response, and this one is text.")
    family.check(domain.y, domain.positions)
    return domain.y.astype(float)


def _family(
    kind: type[Family], responses: list[np.ndarray], location: float | None, width: float | None
) -> Family:
    family = kind.of(np.concatenate(responses) if kind.is_discrete else responses[0])
    if location is None and width is None:
        return family
    if not isinstance(family, Normal) or not family.has_mean:
        raise ValueError(f"location and a numeric spread do not apply to family={kind.name!r}.")
    width = family.width if width is None else float(positive(width, "spread"))
    centre = family.centre if location is None else float(location)
    return replace(family, centre=centre, width=width, floor=family.floor * family.width / width)


def conditional_term(
    name: str,
    frames: list[TensorVariable],
    domains: list[Domain],
    degree: int,
    *,
    adapt: bool,
    link_scale: Any = None,
    location: float | None = None,
    spread: float | None = None,
    remap: bool = True,
    footing: Sequence[Units] | None = None,
    fingerprint: str | None = None,
) -> TensorVariable:
    """`conditional_likelihood` for paired frames. Degree 0, with no frames, has no direction.

    Without ``remap`` an adapted domain's coordinates are taken as they are. ``footing`` gives
    two domains' original units, if those are to be trusted: see `adaptation.free_map`.
    """
    frames = frames or [pt.constant(np.zeros((domain.p, 1))) for domain in domains]
    d = frame_width(frames[0])
    _check(domains, d, degree)
    first = domains[0]
    location, spread = _centre_of_prior(first, location, spread)
    # The kernels see the response in units of its spread.
    tables = feature_tables(d, degree)
    units = np.ones((len(tables[0]),) * 2)
    units[-1] /= spread
    units[:, -1] /= spread

    maps = [pt.concatenate([frame, np.zeros((1, d))]) for frame in frames]
    weights, level = _link_weights(name, tables[0][:-1].sum(axis=1), link_scale)
    plain = pt.concatenate([weights, np.ones(1)])
    rows, log_jacobian = [plain] * len(domains), pt.zeros(())
    if adapt and len(domains) > 1:
        rows, log_jacobian = adapted_scales(
            name, domains, weights, level, tables[0][:-1].sum(axis=1)
        )
        for index, frame in enumerate(frames):
            if remap and degree and frame is not frames[0]:
                start, pair = prefix(name, index, len(domains)), (frames[0], frame)
                maps[index] = free_map(start, pair, domains[index], footing)
    grams = []
    for affine, domain in zip(maps, domains, strict=True):
        blocks, weight = row_blocks(domain, location, degree)
        grams.append(weight * units * PolynomialGram()(affine, blocks, *tables))

    n = sum(domain.n for domain in domains)
    scales, noise = pt.stack(rows), 1 / level**2
    value = _evidence(pt.stack(grams), scales, noise, n, spread) + log_jacobian
    adapted = adapt and len(domains) > 1
    alone = _evidence(grams[0][None], plain[None], noise, first.n, spread) if adapted else None

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        link = link_from(draws, domains, degree)
        parts = []
        for index, own in by_domain(domains, rows):
            y = domains[index].y[own]
            parts.append(link.left_out(index, domains[index].rows(own), y).logpdf(y))
        return np.concatenate(parts, axis=1)

    inputs = {f"map_{index}": affine for index, affine in enumerate(maps)}
    return add_potential(
        name,
        value,
        family="conditional",
        data=response_fingerprint(domains) if fingerprint is None else fingerprint,
        inputs=inputs | {"scales": scales, "noise": noise * spread**2, "location": location},
        n_rows=sum(len(domain.y) for domain in domains),
        pointwise=pointwise,
        null=None if adapted else null_evidence(domains, location, spread),
        first=alone,
        notes=_notes(d, degree),
    )


def untied_terms(
    name: str, frames: list[TensorVariable], domains: list[Domain], degree: int
) -> None:
    """A term for the source and one for the target, each as it would be alone."""
    # They score the same responses as one term for both, so the two evidences compare.
    whole = response_fingerprint(domains)
    conditional_term(name, frames[:1], domains[:1], degree, adapt=False, fingerprint=whole)
    conditional_term(UNTIED + name, frames[1:], domains[1:], degree, adapt=False, fingerprint="")


def response_fingerprint(domains: list[Domain], responses: list[np.ndarray] | None = None) -> str:
    values = np.sort(np.concatenate(responses or [domain.y for domain in domains])) + 0.0
    n = sum(domain.n for domain in domains)
    return hashlib.sha256(values.tobytes() + str(n).encode()).hexdigest()[:16]


def _evidence(grams: Any, scales: Any, noise: Any, n: float, spread: float) -> TensorVariable:
    columns = design_columns(grams.type.shape[-1] - 1, scales.type.shape[-1] - 1)
    value = RegressionEvidence()(grams, scales, pt.stack([noise, NOISE_SHAPE + n / 2]), columns)[0]
    return value + NOISE_SHAPE * pt.log(noise) + _constant(n, spread)


def _constant(n: float, spread: float) -> float:
    gammas = gammaln(NOISE_SHAPE + n / 2) - gammaln(NOISE_SHAPE)
    return gammas - n * math.log(math.sqrt(2 * math.pi) * spread)


def _check(domains: list[Domain], d: int, degree: int) -> None:
    if domains[0].kind != "continuous":
        raise ValueError(
            "The conditional likelihood needs a numeric response, but this one was taken for "
            "classes. Pass kind='continuous' to Domain, or use lad_likelihood."
        )
    if (features := math.comb(d + degree, d)) > MOST_FEATURES:
        raise ValueError(
            f"Degree {degree} in {d} directions has {features} terms, and the limit is "
            f"{MOST_FEATURES}. Lower either, or use the inverse likelihood."
        )
    n = sum(domain.n for domain in domains)
    if degree > 1 and (n > MOST_ROWS or any(len(one.y) < one.n for one in domains)):
        raise ValueError(
            f"Above degree 1 each step passes over the rows, so they must be in memory and at most "
            f"{MOST_ROWS:,}; there are {n:,}. Use degree=1, or the inverse likelihood."
        )


def _warn_if_far(domain: Domain) -> None:
    if domain.n < 2:
        return
    sizes = np.sqrt(np.mean(domain.X[:2000] ** 2, axis=0))
    if sizes.max() > 30 or sizes.max() < 1 / 30:
        warnings.warn(
            f"The largest column has a root mean square of {sizes.max():.3g}, far from the 1 that "
            "the link's prior expects. Centre and scale the columns.",
            BayesgrassWarning,
            stacklevel=3,
        )


def _notes(d: int, degree: int) -> tuple[str, ...]:
    if degree != 1 or d == 1:
        return ()
    return (
        "A linear link identifies one direction only: the rest of the frame stays at its prior.",
    )


def _link_weights(name: str, degrees: np.ndarray, scale: Any) -> tuple[TensorVariable, Any]:
    """Each coefficient's prior SD, and the response's, in units of the noise's."""
    degree = int(degrees.max())
    if degree == 0:
        return pt.constant(np.array([INTERCEPT])), pt.ones(())
    if scale is None:
        scale = degree_scales(f"{name}_link_scale", degree)
    scale = pt.as_tensor(positive(scale, "link_scale"))
    if scale.ndim > 1 or scale.type.shape not in [(), (degree,), (None,)]:
        raise ValueError(f"link_scale must be one number, or one for each of the {degree} degrees.")
    slopes = (scale * np.ones(degree)) @ np.eye(degree)[:, degrees[1:] - 1]
    level = pt.sqrt(1 + pt.sqr(slopes).sum())
    return pt.concatenate([INTERCEPT * level[None], slopes]), level


def _response_moments(domain: Domain) -> tuple[float, float]:
    """The mean and the sum of squares about it. Wide rows have no room for their joint scatter."""
    if len(domain.y) == domain.n < domain.p:
        return float(domain.y.mean()), float(domain.n * domain.y.var())
    return domain.joint_mean[-1], domain.joint_scatter[-1, -1]


def _centre_of_prior(
    first: Domain, location: float | None, spread: float | None
) -> tuple[float, float]:
    location = _response_moments(first)[0] if location is None else location
    spread = math.sqrt(_response_moments(first)[1] / first.n) if spread is None else spread
    return float(location), float(positive(spread, "spread"))


def null_evidence(
    domains: list[Domain], location: float | None = None, spread: float | None = None
) -> float:
    """The log evidence of one intercept and one noise for all the domains."""
    location, spread = _centre_of_prior(domains[0], location, spread)
    labelled = [domain for domain in domains if domain.n]
    counts = np.array([domain.n for domain in labelled])
    means = np.array([_response_moments(domain)[0] - location for domain in labelled]) / spread
    squares = sum(_response_moments(domain)[1] for domain in labelled) / spread**2
    precision = 1 + INTERCEPT**2 * counts.sum()
    residual = squares + counts @ means**2 - (INTERCEPT * counts @ means) ** 2 / precision
    n = counts.sum()
    value = -0.5 * math.log(precision) - (NOISE_SHAPE + n / 2) * math.log(1 + residual / 2)
    return value + _constant(n, spread)
