"""A link whose coefficients are sampled, with any family, as variables and a term of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain
from ..ops.hermite import HermiteSeries
from ..ops.orthonormal import orthonormalize
from .arrays import Arrays
from .pilot import Guess, pilot
from .series import Link, LinkForm, Series
from .terms import Draws, add_potential, by_domain
from .whitening import Whitening

TENSORS = Arrays(
    square=pt.sqr,
    exp=pt.exp,
    expm1=pt.expm1,
    log=pt.log,
    log1p=pt.log1p,
    sigmoid=pt.sigmoid,
    softplus=pt.softplus,
    gammaln=pt.gammaln,
    orthonormalize=orthonormalize,
    series=HermiteSeries(),
)


class LinkVariables(NamedTuple):
    """The link's tensors, and the ``guesses`` and ``held`` variables of its `Term`."""

    link: Link
    guesses: dict[str, np.ndarray]
    held: tuple[str, ...]


def add_link(name: str, form: LinkForm, guesses: Sequence[Guess]) -> LinkVariables:
    """Add a link's variables to the current model, in coordinates that suit the first guess."""
    tensors = {"spread": pt.zeros((1, 0)), "shape": pt.zeros(0)}
    starts, held = {}, []
    for part, series in form.series.items():
        fits, start = [guess.series[part] for guess in guesses], f"{name}_{part}"
        information = fits[0].information
        amplitudes = series.centres
        if series.names:
            dim = _dim(f"{start}_part", series.names)
            amplitudes = pm.Normal(f"{start}_amplitudes", series.centres, series.widths, dims=dim)
            starts[f"{start}_amplitudes"] = np.array([fit.amplitudes for fit in fits])
            held.append(f"{start}_amplitudes")
        tensors[part] = add_coefficients(start, series, amplitudes, information)
        sds = np.exp([series.log_sds(fit.amplitudes) for fit in fits])[:, None]
        coefficients = np.array([fit.coefficients for fit in fits])
        starts[start] = coefficients / sds * np.sqrt(1 + sds**2 * information)
    if priors := form.family.priors:
        dim = _dim(f"{name}_parameter", list(priors))
        tensors["shape"] = pm.Normal(f"{name}_shape", *np.transpose([*priors.values()]), dims=dim)
        starts[f"{name}_shape"] = np.array([guess.shape for guess in guesses])
    return LinkVariables(Link(**tensors), starts, tuple(held))


def add_coefficients(
    name: str, series: Series, amplitudes: Any, information: np.ndarray
) -> TensorVariable:
    """Coefficients with the series' prior, each sampled in units of its posterior SD.

    ``information`` (outputs, F) is a guess at the precision that the rows give each. Where that is
    large the form is the centred one, and where it is small the non-centred: neither has a funnel.
    """
    sds = pt.exp(series.log_sds(amplitudes))
    narrowing = pt.sqrt(1 + pt.sqr(sds) * information)
    return pm.Normal(name, 0.0, narrowing, shape=information.shape) * (sds / narrowing)


def _dim(name: str, labels: Sequence) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name


def smooth_term(
    name: str,
    frames: list[TensorVariable],
    domains: list[Domain],
    responses: list[np.ndarray],
    form: LinkForm,
    fingerprint: str,
) -> TensorVariable:
    """One link for all the domains. Those that share a frame share its centre and covariance."""
    groups: dict[TensorVariable, list[int]] = {}
    for index, frame in enumerate(frames):
        groups.setdefault(frame, []).append(index)
    rows = {frame: np.vstack([domains[i].X for i in own]) for frame, own in groups.items()}
    ys = {frame: np.concatenate([responses[i] for i in own]) for frame, own in groups.items()}
    whitenings = {
        frame: Whitening.of(np.vstack([rows[frame], *(domains[i].unlabelled for i in own)]))
        for frame, own in groups.items()
    }
    lead = frames[0]
    guesses = pilot(form, whitenings[lead], rows[lead], ys[lead])
    link, starts, held = add_link(name, form, guesses)
    if lead in pm.modelcontext(None).free_RVs:
        starts[str(lead.name)] = whitenings[lead].frame(np.array([one.basis for one in guesses]))

    bases = {lead: whitenings[lead].basis(lead, guesses[0].basis, TENSORS)}
    # The other frames turn as the first does, so that their bases keep their meaning.
    turn = orthonormalize(lead.T @ whitenings[lead].frame(bases[lead], TENSORS))
    bases |= {f: whitenings[f].basis(f @ turn, None, TENSORS) for f in groups if f is not lead}
    value = pt.zeros(())
    for frame, basis in bases.items():
        law = form.law(link, basis.T @ whitenings[frame].rows(rows[frame]), xp=TENSORS)
        value += law.logpdf(ys[frame], TENSORS).sum()

    used = [whitenings[frame] for frame in frames]

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        drawn, parts = Link(*(draws[field] for field in Link._fields)), []
        for index, own in by_domain(domains, rows):
            scores = draws[f"basis_{index}"].mT @ used[index].rows(domains[index].rows(own))
            parts.append(form.law(drawn, scores).logpdf(responses[index][own]))
        return np.concatenate(parts, axis=1)

    return add_potential(
        name,
        value,
        family="conditional",
        data=fingerprint,
        inputs=link._asdict() | {f"basis_{i}": bases[frame] for i, frame in enumerate(frames)},
        n_rows=sum(map(len, responses)),
        pointwise=pointwise,
        guesses=starts,
        held=held,
    )
