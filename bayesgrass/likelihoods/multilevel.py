"""A sampled link with levels: domains that depart from it, groups of rows, and covariates."""

import math
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from .arrays import NUMPY
from .blur import blurred, gap_moves
from .chunks import Chunks
from .departures import add_departures, narrowed
from .families import Law
from .levels import Population, Rows, Start, Working, sums
from .series import Link, LinkForm
from .smooth import TENSORS, add_link
from .terms import Draws, add_potential
from .whitening import Whitening


def multilevel_term(
    name: str,
    form: LinkForm,
    frames: list[TensorVariable],
    whitenings: list[Whitening],
    rows: Rows,
    population: Population,
    start: Start,
    fingerprint: str,
) -> TensorVariable:
    """``frames`` and ``whitenings`` have one entry for all the domains, or one for each of two."""
    common, guesses, held = add_link(name, form, start.guesses)
    shapes = [np.shape(value) for value in start.guesses[0].link]
    common = Link(*map(pt.specify_shape, common, shapes))
    count, rank = len(population.moving), len(rows.whitened)
    inputs: dict[str, Any] = {}
    further: dict[str, np.ndarray] = {}
    bases: Any = np.zeros((count, rank, 0))
    if frames:
        own = _bases(frames, whitenings, start, guesses)
        inputs |= {f"basis_{index}": basis for index, basis in enumerate(own)}
        padded = [np.eye(rank, len(w.sds)) @ one for one, w in zip(own, whitenings, strict=True)]
        bases = pt.specify_shape(pt.stack(padded) + np.zeros((count, 1, 1)), (count, rank, form.d))

    link = Link(common.signal[None], common.spread[None], common.shape)
    if population.moving.any():
        departures = add_departures(name, form, common, bases, population, rows, start)
        link, bases, remoteness, further, more = departures
        inputs["remoteness"], held = remoteness, (*held, *more)

    chunks = Chunks.of(rows.sizes)
    at, weights = chunks.rows.ravel(), (rows.weights[chunks.rows] * chunks.real).ravel()
    scores = np.zeros((0, 0))
    if frames:
        scores = chunks.spread(bases).mT @ chunks.cut(rows.whitened)
    values = {
        part: chunks.joined(series.values(scores, chunks.spread(getattr(link, part)), TENSORS))
        for part, series in form.series.items()
    }
    if len(rows.covariates):
        shape, key = start.coefficients.shape, f"{name}_covariates"
        inputs["covariates"] = pm.Normal(key, 0.0, form.family.reach, shape=shape)
        further[key] = start.coefficients
    signal, blur = values["signal"], None
    if rows.gaps is not None and not frames:
        blur = pt.sqr(inputs["covariates"] @ rows.gaps[:, rank:, at]).sum(axis=(0, 1))
    elif rows.gaps is not None:
        signal, blur = _blurred(
            form, link, bases, scores, inputs.get("covariates"), rows.gaps, chunks
        )
    signal = signal + rows.offset[at] if rows.offset.any() else signal
    if len(rows.covariates):
        signal = signal + inputs["covariates"] @ rows.covariates[:, at]
    if rows.groups is not None:
        effects, size = _group_effects(name, form, signal, rows, at, weights, start.working)
        signal += effects[:, rows.groups[at]]
        inputs |= {"group_effects": effects, "group_spread": size}
        further[f"{name}_groups"] = np.zeros(effects.type.shape)
    law = Law(
        form.family, signal, values["spread"][0] if "spread" in values else None, link.shape, blur
    )

    def pointwise(draws: Draws, chosen: np.ndarray) -> np.ndarray:
        parts = []
        for k in np.unique(rows.domains[chosen]):
            own = chosen[rows.domains[chosen] == k]
            drawn = Link(draws["signal"][:, k], draws["spread"][:, k], draws["shape"])
            offset = rows.offset[own]
            if "covariates" in draws:
                offset = offset + draws["covariates"] @ rows.covariates[:, own]
            basis, gaps = draws["bases"][:, k], None if rows.gaps is None else rows.gaps[..., own]
            moves, shifts = gap_moves(gaps, basis, draws.get("covariates"))
            law = form.law(drawn, basis.mT @ rows.whitened[:, own], offset, NUMPY, moves, shifts)
            parts.append(rows.weights[own] * law.logpdf(rows.y[own]))
        return np.concatenate(parts, axis=1)

    tries = len(start.guesses)
    guesses |= {key: np.repeat(value[None], tries, axis=0) for key, value in further.items()}
    if len(frames) > 1:
        # The second frame has no guess, so each of these is tried with several of its prior draws.
        guesses = {key: np.concatenate([value] * 4) for key, value in guesses.items()}
    return add_potential(
        name,
        law.logpdf(rows.y[at], TENSORS) @ weights,
        family="conditional",
        data=fingerprint,
        inputs=link._asdict() | {"bases": bases} | inputs,
        n_rows=len(rows.y),
        # A row's density given its group's effect is no score of a new group.
        pointwise=pointwise if rows.groups is None else None,
        guesses=guesses,
        held=held,
    )


def _blurred(
    form: LinkForm,
    link: Link,
    bases: Any,
    scores: Any,
    slopes: Any,
    gaps: np.ndarray,
    chunks: Chunks,
) -> tuple[TensorVariable, TensorVariable]:
    """`blurred`, a chunk at a time. ``slopes`` are the covariates', if there are any."""
    (count, length), vectors, rank = chunks.rows.shape, len(gaps), bases.type.shape[1]
    cut = gaps[..., chunks.rows].transpose(2, 1, 0, 3).reshape(count, -1, vectors * length)
    moves = chunks.spread(bases).mT @ np.ascontiguousarray(cut[:, :rank])
    moves, shifts = moves.reshape((count, form.d, vectors, length)), None
    if slopes is not None:
        shifts = (slopes @ np.ascontiguousarray(cut[:, rank:])).reshape((count, vectors, length))
    coefficients = chunks.spread(link.signal)
    values = partial(form.series["signal"].values, coefficients=coefficients, xp=TENSORS)
    mean, variance = blurred(values, scores, moves, form.d, shifts)
    return mean.reshape((1, count * length)), variance.reshape((count * length,))


def _bases(
    frames: list[TensorVariable], whitenings: list[Whitening], start: Start, guesses: dict
) -> list[TensorVariable]:
    """Each frame in its whitened columns. The guesses at the frames are added to ``guesses``."""
    reference, free = start.guesses[0].basis, pm.modelcontext(None).free_RVs
    if frames[0] in free:
        guesses[frames[0].name] = whitenings[0].frame(
            np.array([one.basis for one in start.guesses])
        )
    bases = [whitenings[0].basis(frames[0], reference, TENSORS)]
    for frame, whitening in zip(frames[1:], whitenings[1:], strict=True):
        # A second frame's basis matters, since the link is the first's. So it turns as that does.
        turn = TENSORS.orthonormalize(frames[0].T @ whitenings[0].frame(bases[0], TENSORS))
        bases.append(whitening.basis(frame @ turn, None, TENSORS))
    return bases


def _group_effects(
    name: str,
    form: LinkForm,
    signal: TensorVariable,
    rows: Rows,
    at: np.ndarray,
    weights: np.ndarray,
    working: Working,
) -> tuple[TensorVariable, TensorVariable]:
    """Normal effects (outputs, groups) with a learnt SD, and that SD.

    Close repeats fix a group's whole level, so its effect is sampled about what the link leaves of
    that. Otherwise the effects would pin the frame.
    """
    assert rows.groups is not None
    codes, count = rows.groups, int(rows.groups.max()) + 1
    information = sums(working.curvatures, codes, count).T + 1e-9
    residuals = working.slopes / working.curvatures
    means = sums(working.slopes, codes, count).T / information
    repeats = len(codes) - len(np.unique(codes))
    if form.family.has_spread and repeats:
        within = np.square(residuals - means[:, codes]).sum() / repeats
        information *= np.clip(np.square(residuals).mean() / (within + 1e-12), 1, 1e8)
    totals = np.maximum(np.bincount(codes, rows.weights, count), 1e-9)
    levels = sums(rows.weights * working.signal, codes, count).T / totals + means.clip(-3, 3)
    fitted = pt.zeros(information.shape)[:, codes[at]].inc(signal * (weights / totals[codes[at]]))
    size = pt.exp(pm.Normal(f"{name}_group_spread", math.log(0.5 * form.family.reach), 1.2))
    return narrowed(f"{name}_groups", size, information, levels - fitted), size
