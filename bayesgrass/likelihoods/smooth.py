"""A link whose coefficients are sampled, with any family, as variables and a term of a model."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..ops.hermite import HermiteSeries
from ..ops.orthonormal import orthonormalize
from .arrays import NUMPY, Arrays
from .pilot import Guess
from .series import Link, LinkForm, Series
from .terms import Draws, add_potential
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


class Block(NamedTuple):
    """Labelled rows under one frame, which is None at d = 0.

    ``offset`` adds to their signal, and ``weights`` multiply their log densities. ``gaps`` (rows,
    vectors, p) are as uncertain as their missing cells: see `blurred`.
    """

    frame: TensorVariable | None
    whitening: Whitening
    X: np.ndarray
    y: np.ndarray
    offset: np.ndarray | None = None
    weights: np.ndarray | None = None
    gaps: np.ndarray | None = None

    def log_densities(self, form: LinkForm, link: Link, basis: Any, xp: Arrays) -> Any:
        scores, moves = basis.mT @ self.whitening.rows(self.X), None
        if self.gaps is not None:
            rows, count, p = self.gaps.shape
            flat = self.gaps.swapaxes(0, 1).reshape(-1, p) + self.whitening.centre
            moves = basis.mT @ self.whitening.rows(flat)
            moves = moves.reshape((-1,) * (basis.ndim - 2) + (form.d, count, rows))
        logs = form.law(link, scores, self.offset, xp, moves).logpdf(self.y, xp)
        return logs if self.weights is None else self.weights * logs

    def take(self, rows: np.ndarray) -> "Block":
        """Some of the rows, without the frame."""
        by_row: list[Any] = [x if x is None else x[rows] for x in self[2:]]
        return Block(None, self.whitening, *by_row)


def smooth_term(
    name: str, form: LinkForm, blocks: list[Block], guesses: Sequence[Guess], fingerprint: str
) -> TensorVariable:
    """One link for all the blocks. The ``guesses`` are a `pilot`'s, for the first block's frame."""
    link, starts, held = add_link(name, form, guesses)
    lead, whitening = blocks[0][:2]
    bases: list[Any] = [np.zeros((len(block.whitening.sds), 0)) for block in blocks]
    if lead is not None:
        if lead in pm.modelcontext(None).free_RVs:
            starts[str(lead.name)] = whitening.frame(np.array([one.basis for one in guesses]))
        basis = whitening.basis(lead, guesses[0].basis, TENSORS)
        # The other frames turn as the first does, so that their bases keep their meaning.
        turn = orthonormalize(lead.T @ whitening.frame(basis, TENSORS))
        bases = [
            basis if frame is lead else own.basis(frame @ turn, None, TENSORS)
            for frame, own, *_ in blocks
        ]
    value = pt.zeros(())
    for block, basis in zip(blocks, bases, strict=True):
        value += block.log_densities(form, link, basis, TENSORS).sum()
    edges = np.cumsum([0, *(len(block.y) for block in blocks)])

    def pointwise(draws: Draws, rows: np.ndarray) -> np.ndarray:
        drawn, parts = Link(*(draws[field] for field in Link._fields)), []
        for k, (start, stop) in enumerate(pairwise(edges)):
            some = blocks[k].take(rows[(rows >= start) & (rows < stop)] - start)
            parts.append(some.log_densities(form, drawn, draws[f"basis_{k}"], NUMPY))
        return np.concatenate(parts, axis=1)

    return add_potential(
        name,
        value,
        family="conditional",
        data=fingerprint,
        inputs=link._asdict() | {f"basis_{k}": basis for k, basis in enumerate(bases)},
        n_rows=int(edges[-1]),
        pointwise=pointwise,
        guesses=starts,
        held=held,
    )
