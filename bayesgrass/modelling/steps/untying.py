"""What a polynomial link's evidences say: whether the domains are tied, and if outliers misled."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import stats
from scipy.special import expit

from ...data import Domain
from ...diagnostics.evidence import SUPPORT
from ...likelihoods.conditional import null_evidence
from ..choices import Choice
from ..design import Design
from ..parts.couplings import OneFrame, TwoFrames
from ..posterior import Transfer
from ..selection import Selection
from ..spec import Candidate

UNTIED_NOTE = (
    "The source did not explain the target's responses, so each domain has a link of its own, "
    "fitted to its own rows."
)


def target_alone(selection: Selection, standardize: bool) -> xr.DataTree:
    """A run for the target's evidence with no source, under the same prior for its frame."""
    spec, design = selection.runs.spec(selection.width), selection.runs.design.only(1)
    sampler, key = selection.runs.sampler, ("target alone", spec.coupling.shared, spec.d)
    if key in sampler.kept:
        return sampler.kept[key]
    if spec.coupling.shared:
        # The source's scaling would handicap it. A prior's centre must keep its meaning.
        each = standardize and spec.prior.is_uniform and design.maps[0].basis is None
        design = replace(design.scaled(standardize=each, pooled=False), maps=design.maps)
    spec = replace(spec, prior=spec.prior.only(1), coupling=OneFrame())
    sampler.kept[key] = sampler.run(spec.model(design), spec, design, (2,), "target alone", draws=1)
    return sampler.kept[key]


def can_judge_tie(selection: Selection) -> bool:
    joint = selection.runs.result(selection.width)
    tested = "data_tie" in joint["posterior"] and not joint["evidence"].attrs["refusal"]
    return tested and can_stand_alone(selection.runs.design.domains[-1])


def untied(candidate: Candidate, transfer: Transfer) -> Candidate:
    """The candidate in which the domains share nothing."""
    by = f"a probability of {transfer.probability:.2f} that they are tied"
    record = Choice("domains", "untied", "tied; untied", by, note=UNTIED_NOTE)
    return candidate.with_parts(record, coupling=TwoFrames(tied=False))


def _source_support(tree: xr.DataTree, source: Domain) -> float:
    """The log Bayes factor for a direction, from the source's responses alone."""
    evidence = tree["evidence"]
    given_source = float(evidence["last_phase"].mean()) if "data_tie" in tree["posterior"] else 0.0
    return float(evidence["value"]) - given_source - null_evidence([source])


def judge_transfer(selection: Selection, standardize: bool) -> Transfer:
    """Compare the target's evidence given the source with its own, with or without a direction."""
    joint, alone = selection.runs.result(selection.width), target_alone(selection, standardize)
    source = selection.runs.design.domains[0]
    some, none = (float(alone["evidence"][name]) for name in ("value", "null"))
    own = np.logaddexp(some, none) - math.log(2)
    tied = expit(float(joint["evidence"]["last_phase"].mean()) - own)
    # A source with no signal still knows the level of the response, which is not transfer.
    informed = expit(_source_support(joint, source) - SUPPORT)
    # Nor is an unrelated link at the same level. The prior puts half of the tie over 0.5.
    tie = joint["posterior"].dataset["data_tie"]
    probability = float(tied * informed * min(1, 2 * float((tie > 0.5).mean())))
    strength = probability * float(tie.mean())
    return Transfer(probability, strength, helped=bool(probability >= expit(SUPPORT)))


def _heavy_tails_support(y: np.ndarray) -> float:
    """Roughly, the log Bayes factor of Student t responses against normal ones, or 0."""
    widths, dofs = np.geomspace(0.05, 1, 20)[:, None, None], np.array([2, 4, 8])[:, None]
    heavy = stats.t.logpdf((y - np.median(y)) / y.std(), dofs, scale=widths).sum(axis=-1).max()
    # Choosing the tails' weight costs about two nats.
    return max(heavy - 2 - stats.norm.logpdf(stats.zscore(y)).sum(), 0.0)


def _supports(tree: xr.DataTree, design: Design, alone: xr.DataTree | None) -> list[float]:
    """The log Bayes factor for a direction in the source and, if it has one, in the target."""
    if alone is not None:
        both, target = (
            float(one["evidence"]["value"] - one["evidence"]["null"]) for one in (tree, alone)
        )
        return [both - target, target]
    factors = [_source_support(tree, design.domains[0])]
    if "data_tie" in tree["posterior"] and can_stand_alone(design.domains[-1]):
        given_source = float(tree["evidence"]["last_phase"].mean())
        factors.append(given_source - null_evidence(design.domains[1:]))
    return factors


def can_stand_alone(target: Domain) -> bool:
    """Whether the target's labelled rows are enough for an evidence of their own."""
    return target.n >= 3 and bool(np.ptp(target.y) > 0)


def link_warnings(tree: xr.DataTree, design: Design, alone: xr.DataTree | None) -> list[str]:
    """Each domain answers for its own directions, so a strong one cannot vouch for the other.

    The target's run ``alone`` is given for untied domains.
    """
    if tree["evidence"].attrs["refusal"]:
        return []
    factors, found = _supports(tree, design, alone), []
    owners = ["the"] if len(design.domains) == 1 else ["the source's", "the target's"]
    for owner, domain, factor in zip(owners, design.domains, factors, strict=False):
        # When neither has one, the fit's own verdict says so.
        if alone is not None and factor < SUPPORT <= max(factors):
            found.append(f"No direction was found in {owner} rows: its loadings describe noise.")
        # A polynomial can earn evidence from pure noise by reaching a few extreme responses.
        elif SUPPORT <= factor <= _heavy_tails_support(domain.y[:20_000]):
            found.append(
                f"Heavy tails alone explain {owner} response as well as the directions do, so a "
                "few extreme rows may have made them. Transform the response, or try "
                "likelihood='inverse', which uses only its order."
            )
    return found
