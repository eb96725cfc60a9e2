"""What is settled for normal classes before sampling: the covariances, and the domains' tie."""

from collections.abc import Callable

import numpy as np

from ...data import Domain
from ...likelihoods.class_means import MeansPrior
from ...likelihoods.wishart import HEAVY_TAILS, tail_weight
from ..choices import Choice
from ..design import Design, same_columns
from ..parts.couplings import OneFrame, TwoFrames
from ..parts.normal_classes import OneCovariance, OwnCovariances
from ..parts.priors import UniformPrior
from ..posterior import Transfer
from ..spec import Candidate, Spec
from .class_tie import Sample, Source, Tie, judge, untied

# Gives the reduced design and its record, on one basis or on one for each domain.
type Reduce = Callable[[bool], tuple[Design, tuple[Choice, ...]]]

# Each class's own covariance costs the sampler as much as the whole of a shared model.
MOST_SEPARATE_CLASSES = 6
NO_LABELS_NOTE = (
    "The target has no labels, so its rows are classified as the source's would be, in units "
    "learnt from its own rows. Nothing checks that, and the probabilities may be too sure."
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


def normal_classes(
    domains: list[Domain], reduce: Reduce, shared: bool | None, d: int, separate: bool
) -> tuple[Candidate, Transfer | None]:
    """The model of normal classes, without soft labels. ``shared=None`` leaves that to the tie."""

    def likelihood(priors: list[MeansPrior], pooled: bool) -> OneCovariance | OwnCovariances:
        return OwnCovariances(pooled) if separate else OneCovariance(priors)

    if len(domains) == 1 or not domains[1].n:
        design, choices = reduce(True)
        priors = [untied(Sample.of(design.domains[0])).prior]
        choices += (Choice("target", "the source's rule", note=NO_LABELS_NOTE),) * (
            len(domains) - 1
        )
        spec = Spec(d, UniformPrior(), likelihood(priors, False), OneFrame())
        return Candidate(spec, design, choices), None

    (design, choices), source, tie = _find_tie(reduce, same_columns(*domains), shared, d)
    chosen, target = tie.chosen, design.domains[1]
    shared = shared or chosen.kind == "frame"
    transfer, notes = Transfer(tie.probability, tie.strength, tie.helped), _absent(target, tie)
    if separate and not shared and tie.helped:
        transfer, notes = Transfer(tie.probability, 0.0, False), [UNTIED_NOTE, *notes]
    record = Choice(
        "tie",
        f"{chosen.kind}, at a strength of {chosen.strength:g}",
        "none; likeness; positions; frame",
        f"a probability of {tie.probability:.2f} for some tie, from the class means",
        note=" ".join(notes),
    )
    close = chosen.kind == "frame" and chosen.strength >= 0.75
    part = likelihood([source.prior, chosen.prior], close and not affords_covariances(domains[1]))
    is_tied = chosen.kind != "none" and not separate
    spec = Spec(d, UniformPrior(), part, OneFrame() if shared else TwoFrames(is_tied))
    return Candidate(spec, design, (*choices, record)), transfer


def _find_tie(reduce: Reduce, same: bool, shared: bool | None, d: int) -> tuple[tuple, Source, Tie]:
    """Try the ties that need common columns. If none holds, each domain gets its own basis."""
    if same or shared:
        reduced = reduce(True)
        first, second = reduced[0].domains
        source = Source(Sample.of(first))
        width = min(d, first.p, int(np.count_nonzero(first.counts)) - 1)
        tie = judge(source.in_same_columns(Sample.of(second), width, shared))
        if shared or tie.chosen.kind in ("frame", "positions"):
            return reduced, source, tie
    reduced = reduce(False)
    first, second = reduced[0].domains
    source = Source(Sample.of(first))
    return reduced, source, judge(source.in_other_columns(Sample.of(second)))


def _absent(target: Domain, tie: Tie) -> list[str]:
    absent = [repr(label) for label, n in zip(target.labels, target.counts, strict=True) if not n]
    if not absent:
        return []
    placed = tie.chosen.kind != "none" and tie.chosen.strength > 0
    outcome = "only the source says where" if placed else "nothing says where"
    return [f"The target has no labelled row of {', '.join(absent)}, so {outcome} such rows lie."]
