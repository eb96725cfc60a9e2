"""What the classifier settles before sampling: the covariances, the tie, and the soft labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...data import Domain
from ...diagnostics.evidence import SUPPORT
from ...likelihoods.class_means import ClassMoments, log_marginal
from ...likelihoods.wishart import HEAVY_TAILS, tail_weight
from .draws import checked_rows
from .scaling import Scaling
from .setups import Setup, Transfer
from .soft_labels import Committee, fit_committee, log_proportions, row_weight, subsample
from .tie import Sample, Source, Tie, judge, untied

# Gives the reduced domains, their scalings and their notes, on one basis or on one each.
type Reduce = Callable[[bool], tuple[list[Domain], list[Scaling], tuple[str, ...]]]

# Each class's own covariance costs the sampler as much as the whole of a shared model.
MOST_SEPARATE_CLASSES = 6
NO_LABELS_NOTE = (
    "The target has no labels, so its rows are classified as the source's would be, after its own "
    "centring and scaling. Nothing checks that, and the probabilities may be too sure."
)
UNUSED_NOTE = "The unlabelled rows served only to centre, scale and reduce the columns."
WEAK_LABELS_NOTE = (
    "The labelled rows alone do not show that the classes differ, so the directions may reflect "
    "nothing but the soft labels. Label more rows before relying on them."
)
UNTIED_NOTE = "With its own frame and class covariances, the target takes nothing from the source."


def affords_covariances(domain: Domain) -> bool:
    """Whether a covariance for each class is worth more than what one for all has to offer.

    That is a steadier estimate, a tie to a source's means, and the use of unlabelled rows.
    """
    classes = len(domain.labels)
    per_class = 30 if len(domain.unlabelled) > domain.n else 10
    enough = domain.n >= max(per_class * classes, 5 * domain.p)
    # With heavy tails, chance differences in the classes' spread pass for strong evidence.
    return enough and classes <= MOST_SEPARATE_CLASSES and tail_weight(domain) <= HEAVY_TAILS


def last_labelled(domains: list[Domain]) -> int:
    """The target's position, or the source's if the target has no labels."""
    return len(domains) - 1 if domains[-1].n else 0


def class_setup(
    domains: list[Domain], reduce: Reduce, shared: bool | None, d: int, covariance: str
) -> Setup:
    """The setup of the inverse likelihood, without soft labels.

    ``shared=None`` leaves the number of frames to the evidence. The extras are the ``covariance``,
    the labelled domains' ``priors``, the ``transfer``, and whether separate covariances are
    ``pooled`` over the domains.
    """
    extras: dict[str, Any] = {"covariance": covariance, "transfer": None, "pooled": False}
    if len(domains) == 1 or not domains[1].n:
        reduced, scalings, notes = reduce(True)
        extras["priors"] = [untied(Sample.of(reduced[0])).prior]
        notes += (NO_LABELS_NOTE,) * (len(domains) - 1)
        return Setup(reduced, scalings, True, "inverse", extras, notes)

    (reduced, scalings, notes), source, tie = _find_tie(reduce, _same_columns(*domains), shared, d)
    shared = shared or tie.chosen.kind == "frame"
    transfer = Transfer(tie.probability, tie.strength, tie.helped)
    if covariance == "separate" and not shared and tie.helped:
        transfer, notes = Transfer(tie.probability, 0.0, False), (*notes, UNTIED_NOTE)
    close = tie.chosen.kind == "frame" and tie.chosen.strength >= 0.75
    extras |= {"priors": [source.prior, tie.chosen.prior], "transfer": transfer}
    extras["pooled"] = close and not affords_covariances(domains[1])
    return Setup(reduced, scalings, shared, "inverse", extras, notes + _absent(reduced[1], tie))


def _same_columns(source: Domain, target: Domain) -> bool:
    named_apart = source.columns and target.columns and source.columns != target.columns
    return source.p == target.p and not named_apart


def _find_tie(reduce: Reduce, same: bool, shared: bool | None, d: int) -> tuple[tuple, Source, Tie]:
    """Try the ties that need common columns. If none holds, each domain gets its own basis."""
    if same or shared:
        reduced = reduce(True)
        source, target = Source(Sample.of(reduced[0][0])), Sample.of(reduced[0][1])
        width = min(d, reduced[0][0].p, int(np.count_nonzero(reduced[0][0].counts)) - 1)
        tie = judge(source.in_same_columns(target, width, shared))
        if shared or tie.chosen.kind in ("frame", "positions"):
            return reduced, source, tie
    reduced = reduce(False)
    source = Source(Sample.of(reduced[0][0]))
    return reduced, source, judge(source.in_other_columns(Sample.of(reduced[0][1])))


def _absent(target: Domain, tie: Tie) -> tuple[str, ...]:
    absent = [repr(label) for label, n in zip(target.labels, target.counts, strict=True) if not n]
    if not absent:
        return ()
    placed = tie.chosen.kind != "none" and tie.chosen.strength > 0
    outcome = "only the source says where" if placed else "nothing says where"
    return (f"The target has no labelled row of {', '.join(absent)}, so {outcome} such rows lie.",)


def fit_committees(setup: Setup, learn: bool) -> list[Committee]:
    """A committee for each labelled domain. With ``learn``, the last uses its unlabelled rows."""
    committees = []
    parts = zip(setup.extras["priors"], setup.domains, checked_rows(setup.domains), strict=False)
    for prior, domain, rows in parts:
        rest = subsample(domain.unlabelled)[: None if learn and domain is setup.domains[-1] else 0]
        offsets = log_proportions(domain.counts)
        committees.append(
            fit_committee(prior, domain.rows(rows), domain.codes[rows], rest, offsets)
        )
    return committees


def label_support(setup: Setup) -> float:
    """The log Bayes factor that the last domain's classes differ, from its labelled rows."""
    prior, moments = setup.extras["priors"][-1], ClassMoments.of(setup.domains[-1])
    return float(log_marginal(prior, moments) - log_marginal(prior.without_classes(), moments))


def with_soft_labels(setup: Setup) -> Setup:
    """The setup whose last domain counts its unlabelled rows, lightly, in their likely classes."""
    *others, domain = setup.domains
    rows = domain.unlabelled
    weight = row_weight(len(domain.y), len(rows))
    soft = domain.with_soft_labels(weight * setup.extras["committees"][-1].probabilities(rows))
    note = (
        f"{len(rows):,} unlabelled rows were given soft labels, and each counts as {weight:.2g} "
        "of a row. The uncertainty is conditional on those labels."
    )
    notes = (*setup.notes, note, *[WEAK_LABELS_NOTE] * (label_support(setup) < SUPPORT))
    return setup._replace(domains=[*others, soft], notes=notes)
