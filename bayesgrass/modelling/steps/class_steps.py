"""The steps around sampling classes with one covariance: soft labels before, tempering after."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ..choices import Choice
from ..parts.normal_classes import OneCovariance
from ..posterior import Posterior
from ..spec import Candidate
from .committee import committee_of
from .soft_labels import label_support, with_soft_labels
from .tempering import tempered

if TYPE_CHECKING:
    from ..selection import Selection


def class_posterior(selection: "Selection", may_learn: bool) -> Posterior:
    """With ``may_learn``, the last domain's unlabelled rows may be given soft labels."""
    spec, design, choices = selection.candidate
    last, likelihood = design.domains[-1], spec.likelihood
    if not isinstance(likelihood, OneCovariance) or not selection.d:
        return noting_unused_rows(selection.posterior())
    # Soft labels would turn noise into a finding. Asking for more than even odds would often forgo
    # them where they help most, with two or three labels a class.
    learn = may_learn and last.n > 0 and label_support(last, likelihood.priors[-1]) > 0
    pairs = zip(design.domains, likelihood.priors, strict=False)
    committees = [committee_of(one, prior, learn and one is last) for one, prior in pairs]
    if learn and len(last.unlabelled):
        design, steps = with_soft_labels(design, likelihood.priors[-1], committees[-1])
        spec = replace(spec, likelihood=replace(likelihood, soft=True))
        selection = selection.sampling(Candidate(spec, design, (*choices, *steps)))
    return tempered(noting_unused_rows(selection.posterior()), committees)


def noting_unused_rows(posterior: Posterior) -> Posterior:
    """The posterior, with a note if a labelled domain's unlabelled rows taught it nothing."""
    domains = posterior.design.domains[0 if posterior.design.is_open else -1 :]
    if not any(one.n and len(one.unlabelled) and not one.has_soft_labels for one in domains):
        return posterior
    note = "The unlabelled rows served only to centre, scale and reduce the columns."
    return posterior.noting(
        Choice("unlabelled rows", "not used", "soft labels; not used", note=note)
    )
