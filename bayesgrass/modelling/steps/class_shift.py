"""The class proportions of a domain with no labels, learnt from its rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from ...diagnostics.evidence import SUPPORT
from ...likelihoods.class_means import ClassMoments, update
from ..choices import step
from ..design import Cases, Design
from ..draws import checked_rows, some_rows
from ..parts.proportions import log_proportions
from ..posterior import CLASS_SHIFTS, Posterior
from .class_tie import Sample, untied

MOST_ROWS, MATCHED = 3000, 1000
# The prior SD of the log of each class's ratio of proportions, and of the ratio of the noises.
SHIFT_SD, NOISE_SD = 1.5, 1.0


def recentred_target(
    scaled: Design, reduced: Design, each: bool
) -> tuple[Design, np.ndarray | None]:
    """The scaled design, with the target's centre and scale learnt beside its proportions.

    Centring on its own mean takes other proportions for a shift. The target is the source's classes
    in other proportions, with more or less noise, and in other units: for ``each`` column or one
    for all. The log ratios of the proportions come too, or None if the rows do not show any.
    """
    (source, target), first = scaled.domains, reduced.domains[0]
    classes = update(untied(Sample.of(first)).prior, ClassMoments.of(first))
    whiten = np.linalg.inv(np.linalg.cholesky(classes.scale / classes.dof)).T
    spread = (classes.means - classes.means.mean(axis=0)) @ whiten
    axes = whiten @ np.linalg.svd(spread, full_matrices=False).Vh[: len(spread) - 1].T
    axes = axes if reduced.maps[0].basis is None else reduced.maps[0].basis @ axes
    rows = target.unlabelled[some_rows(len(target.unlabelled), MOST_ROWS)]
    if len(rows) <= 2 * axes.shape[1]:
        return scaled, None
    usual, within = log_proportions(source.counts), np.var(source.X - source.means[source.codes], 0)

    def units(shifts: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
        shares = np.exp(log_softmax(usual + shifts))
        mean = shares @ source.means
        variances = noise * within + shares @ (source.means - mean) ** 2
        return mean, np.sqrt(variances if each else variances.mean()).clip(1e-6)

    def log_likelihood(shifts: np.ndarray, noise: float) -> float:
        mean, sds = units(shifts, noise)
        scores, centres = (mean + sds * rows) @ axes, source.means @ axes
        logs = (scores @ centres.T - np.sum(centres**2, axis=1) / 2) / noise
        total = logsumexp(logs + log_softmax(usual + shifts), axis=1).sum()
        total -= np.sum(scores**2) / (2 * noise) + scores.size * np.log(noise) / 2
        # The map's Jacobian, up to a constant.
        return total + len(rows) * np.linalg.slogdet(np.atleast_2d(np.cov(scores.T)))[1] / 2

    if (found := _supported(log_likelihood, len(usual), len(rows))) is None:
        return scaled, None
    mean, sds = units(*found)
    old = scaled.maps[1]
    columns = replace(old, centre=old.centre - mean * old.scale / sds, scale=old.scale / sds)
    moved = target.transformed(-mean / sds, sds * np.ones(target.p))
    return replace(scaled, domains=[source, moved], maps=[scaled.maps[0], columns]), found[0]


def _supported(
    log_likelihood: Callable[[np.ndarray, float], float], classes: int, rows: int
) -> tuple[np.ndarray, float] | None:
    """The shifts and the noise at their mode, unless no shift does about as well."""

    def cost(point: np.ndarray) -> float:
        shifts = np.pad(point[1:], (0, classes + 1 - len(point)))
        prior = (point[0] / NOISE_SD) ** 2 + np.sum((shifts / SHIFT_SD) ** 2)
        return prior / 2 - log_likelihood(shifts, np.exp(point[0]))

    none, some = (minimize(cost, np.zeros(k), bounds=[(-8, 8)] * k) for k in (1, 1 + classes))
    # Schwarz's approximation of what the further unknowns cost.
    if not none.fun - some.fun - (classes - 1) * np.log(rows) / 2 > SUPPORT:
        return None
    return some.x[1:], float(np.exp(some.x[0]))


def with_unlabelled_shifts(posterior: Posterior) -> Posterior:
    """Learn the proportions of each domain of a population that has no labels.

    The classes are taken to look as they do elsewhere (Saerens et al. 2002).
    """
    design = posterior.design
    if design.maps[0].covariates:
        return posterior
    # Bayes's rule needs calibrated probabilities, and an unknown offset flattens the domain's own.
    known = max(design.labelled, key=lambda k: np.sort(design.domains[k].counts).tolist())
    cases = design.cases(known, checked_rows(design.domains[known]))
    usual = np.log(posterior.mean(cases).mean(axis=0))
    for index in sorted(set(range(len(design.domains))) - set(design.labelled)):
        rows = design.domains[index].unlabelled
        rows = rows[some_rows(len(rows), MOST_ROWS)]
        ratio = partial(_ratio, posterior.mean(Cases(known, rows)), usual)
        if found := _supported(ratio, len(usual), len(rows)):
            shares = softmax(usual + found[0])
            shifts = _matched(posterior.predictor.law(Cases(index, rows[:MATCHED])).mean(), shares)
            posterior = with_shift(posterior, index, shifts, shares)
    return posterior


def _matched(chances: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The shifts (draws, classes) after which each draw's probabilities average to ``shares``."""
    factors = np.ones((len(chances), len(shares), 1))
    for _ in range(100):
        means = factors * (chances.mT @ (1 / (chances @ factors))) / chances.shape[1]
        factors = factors * shares[:, None] / np.maximum(means, 1e-12)
        factors /= factors.max(axis=1, keepdims=True)
    return np.log(factors[..., 0])


def _ratio(chances: np.ndarray, usual: np.ndarray, shifts: np.ndarray, _: float) -> float:
    """The log likelihood ratio of rows with these class probabilities, for shifted proportions."""
    return np.log(chances @ np.exp(log_softmax(usual + shifts) - usual)).sum()


def with_shift(
    posterior: Posterior, index: int, shifts: np.ndarray, shares: np.ndarray
) -> Posterior:
    """Add ``shifts`` (draws or 1, classes) to a domain's log probabilities, to give ``shares``."""
    design = posterior.design
    every = posterior.inputs.get(CLASS_SHIFTS, np.zeros((1, len(design.domains) + 1, len(shares))))
    every = every + np.eye(every.shape[1])[:, [index]] * shifts[:, None]
    pairs = zip(design.domains[0].labels, shares, strict=True)
    text = ", ".join(f"{share:.0%} {label}" for label, share in pairs)
    note = (
        f"The class proportions of {design.names[index]!r}, which has no labels, were estimated "
        f"from its rows: {text}. That assumes that its classes look as they do elsewhere."
    )
    record = step("class proportions", text, note, by="the likelihood of its unlabelled rows")
    return replace(posterior, inputs={**posterior.inputs, CLASS_SHIFTS: every}).noting(record)
