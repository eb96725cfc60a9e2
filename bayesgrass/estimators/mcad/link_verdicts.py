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
    probability = float(tied * expit(_source_support(joint, source) - SUPPORT))
    strength = probability * float(joint["posterior"]["data_tie"].mean())
    return Transfer(probability, strength, helped=bool(probability >= expit(SUPPORT)))


def _heavy_tails_support(y: np.ndarray) -> float:
    """Roughly, the log Bayes factor of Student t responses against normal ones, or 0."""
    widths, dofs = np.geomspace(0.05, 1, 20)[:, None, None], np.array([2, 4, 8])[:, None]
    heavy = stats.t.logpdf((y - np.median(y)) / y.std(), dofs, scale=widths).sum(axis=-1).max()
    # Choosing the tails' weight costs about two nats.
    return max(heavy - 2 - stats.norm.logpdf(stats.zscore(y)).sum(), 0.0)


def outlier_warnings(tree: xr.DataTree, setup: Setup) -> list[str]:
    """A polynomial can earn evidence from pure noise by reaching a few extreme responses."""
    if setup.likelihood != "conditional" or tree["evidence"].attrs["refusal"]:
        return []
    if setup.extras.get("untied"):
        factor, domains = float(tree["evidence"]["value"] - tree["evidence"]["null"]), setup.domains
    else:
        factor, domains = _source_support(tree, setup.domains[0]), setup.domains[:1]
    if factor < SUPPORT or sum(_heavy_tails_support(one.y[:20_000]) for one in domains) < factor:
        return []
    return [
        "Heavy tails alone explain the response as well as the directions do, so a few extreme "
        "rows may have made them. Transform the response, or try likelihood='inverse', which "
        "uses only its order."
    ]
