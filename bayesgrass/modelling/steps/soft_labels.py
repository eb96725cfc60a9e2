"""Count a domain's unlabelled rows, lightly, in their likely classes."""

from dataclasses import replace

from ...data import Domain
from ...diagnostics.evidence import SUPPORT
from ...likelihoods.class_means import ClassMoments, MeansPrior, log_marginal
from ..choices import Choice, step
from ..design import Design
from .committee import Committee, committee_of, row_weight

WEAK_LABELS_NOTE = (
    "The labelled rows alone do not show that the classes differ, so the directions may reflect "
    "nothing but the soft labels. Label more rows before relying on them."
)


def label_support(domain: Domain, prior: MeansPrior) -> float:
    """The log Bayes factor that a domain's classes differ, from its labelled rows."""
    moments = ClassMoments.of(domain)
    return float(log_marginal(prior, moments) - log_marginal(prior.without_classes(), moments))


def with_soft_labels(
    design: Design, prior: MeansPrior, committee: Committee | None = None
) -> tuple[Design, list[Choice]]:
    """The design with soft labels in its last domain, from a committee fitted to that domain."""
    *others, domain = design.domains
    rows, committee = domain.unlabelled, committee or committee_of(domain, prior, learn=True)
    weight, support = row_weight(len(domain.y), len(rows)), label_support(domain, prior)
    soft = domain.with_soft_labels(weight * committee.probabilities(rows))
    note = (
        f"{len(rows):,} unlabelled rows were given soft labels, and each counts as {weight:.2g} "
        "of a row. The uncertainty is conditional on those labels."
    )
    note += f" {WEAK_LABELS_NOTE}" * (support < SUPPORT)
    by = f"a log Bayes factor of {support:.1f} that the labelled classes differ"
    record = step("unlabelled rows", "soft labels", note, by)
    return replace(design, domains=[*others, soft]), [record]
