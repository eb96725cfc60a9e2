"""What a regressor's evidences say: whether the source helped, and whether outliers misled it."""

import math

import numpy as np
import xarray as xr
from scipy import stats
from scipy.special import expit

from ...data import Domain
from ...diagnostics.evidence import SUPPORT
from .setups import Setup, Transfer


def _source_support(tree: xr.DataTree, source: Domain) -> float:
    """The log Bayes factor for a direction, from the source's responses alone."""
    from ...likelihoods.conditional import null_evidence

    evidence = tree["evidence"]
    given_source = float(evidence["last_phase"].mean()) if "data_tie" in tree["posterior"] else 0.0
    return float(evidence["value"]) - given_source - null_evidence([source])


def judge_transfer(joint: xr.DataTree, target_alone: xr.DataTree, source: Domain) -> Transfer:
    """Compare the target's evidence given the source with its own, with or without a direction."""
    some, none = (float(target_alone["evidence"][name]) for name in ("value", "null"))
    alone = np.logaddexp(some, none) - math.log(2)
    tied = expit(float(joint["evidence"]["last_phase"].mean()) - alone)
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


def _supports(tree: xr.DataTree, setup: Setup, target_alone: xr.DataTree | None) -> list[float]:
    """The log Bayes factor for a direction in the source and, if it has one, in the target."""
    from ...likelihoods.conditional import null_evidence

    if target_alone is not None:
        both, target = (
            float(one["evidence"]["value"] - one["evidence"]["null"])
            for one in (tree, target_alone)
        )
        return [both - target, target]
    factors = [_source_support(tree, setup.domains[0])]
    if "data_tie" in tree["posterior"] and can_stand_alone(setup.domains[-1]):
        given_source = float(tree["evidence"]["last_phase"].mean())
        factors.append(given_source - null_evidence(setup.domains[1:]))
    return factors


def can_stand_alone(target: Domain) -> bool:
    """Whether the target's labelled rows are enough for an evidence of their own."""
    return target.n >= 3 and bool(np.ptp(target.y) > 0)


def link_warnings(tree: xr.DataTree, setup: Setup, target_alone: xr.DataTree | None) -> list[str]:
    """Each domain answers for its own directions, so a strong one cannot vouch for the other.

    ``target_alone`` is given for untied domains.
    """
    if setup.likelihood != "conditional" or tree["evidence"].attrs["refusal"]:
        return []
    factors, found = _supports(tree, setup, target_alone), []
    owners = ["the"] if len(setup.domains) == 1 else ["the source's", "the target's"]
    for owner, domain, factor in zip(owners, setup.domains, factors, strict=False):
        # When neither has one, the fit's own verdict says so.
        if target_alone is not None and factor < SUPPORT <= max(factors):
            found.append(f"No direction was found in {owner} rows: its loadings describe noise.")
        # A polynomial can earn evidence from pure noise by reaching a few extreme responses.
        elif SUPPORT <= factor <= _heavy_tails_support(domain.y[:20_000]):
            found.append(
                f"Heavy tails alone explain {owner} response as well as the directions do, so a "
                "few extreme rows may have made them. Transform the response, or try "
                "likelihood='inverse', which uses only its order."
            )
    return found
