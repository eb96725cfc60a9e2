"""How well the data determine each direction, and whether they found any."""

import math

import numpy as np
import pandas as pd

from .evidence import SUPPORT, support
from .results import check_prob, messages
from .subspace import SubspacePosterior

WELL, ROUGHLY, BY_PRIOR, UNDETERMINED = STATUSES = (
    "well determined",
    "roughly determined",
    "set by the prior",
    "undetermined",
)
# How far a direction's concentration must go, from that of a free direction (0) to certainty (1).
ROUGHLY_FROM, WELL_FROM = 0.5, 0.9


def direction_table(posterior: SubspacePosterior, prob: float) -> pd.DataFrame:
    """The table that `direction_summary` documents."""
    p, d = posterior.p + posterior.unseen, posterior.d
    mean = posterior.padded(posterior.mean)
    cosines = np.sum((mean.T @ posterior.lifted) ** 2, axis=2)
    concentration = cosines.mean(axis=0)
    order = np.argsort(-concentration, kind="stable")
    ranked = concentration[order]
    # A free direction takes an even share of what the better ones leave of the trace, d.
    baseline, score = np.empty(d), np.empty(d)
    baseline[order] = (d - np.cumsum(ranked) + ranked) / (p - np.arange(d))
    score[order] = np.minimum.accumulate(_gain(ranked, baseline[order]))
    status = np.select([score >= WELL_FROM, score >= ROUGHLY_FROM], [WELL, ROUGHLY], UNDETERMINED)

    if d == p:
        status = np.full(d, WELL)
    elif posterior.prior_draws is not None:
        prior = np.sum((mean.T @ posterior.lift(posterior.prior_draws)) ** 2, axis=2).mean(axis=0)
        borrowed = (score >= ROUGHLY_FROM) & (_gain(concentration, prior) < ROUGHLY_FROM)
        status = np.where(borrowed, BY_PRIOR, status)
    factor = support(posterior.tree)
    if posterior.null_won or (factor is not None and factor.value < SUPPORT):
        # Noise, too, has a direction that fits best, and the draws may gather about it.
        status = np.full(d, UNDETERMINED)

    sines = np.sqrt(1 - cosines.clip(max=1))
    return pd.DataFrame(
        {
            "concentration": concentration,
            "baseline": baseline,
            "degrees": np.degrees(np.quantile(np.arcsin(sines), check_prob(prob), axis=0)),
            "status": status,
        },
        index=pd.RangeIndex(1, d + 1, name="direction"),
    )


def no_direction(posterior: SubspacePosterior, directions: pd.DataFrame) -> str:
    """The sentence that says why no direction was found, or "" if one was."""
    factor = support(posterior.tree)
    if factor is not None and factor.value < SUPPORT:
        return (
            "No direction was found: the data are explained about as well, or better, with none "
            f"(Bayes factor {bayes_factor(factor.value)}, where {math.exp(SUPPORT):.0f} is needed)."
        )
    if posterior.null_won:
        return "No direction was found: the model with none won the comparison of dimensions."
    if factor is None and posterior.unseen:
        directions = direction_table(posterior.within, 0.9)
    if factor is None and (directions["status"] == UNDETERMINED).all():
        return "No direction was found: the posterior does not settle on any."
    return ""


def caveats(posterior: SubspacePosterior, directions: pd.DataFrame) -> list[str]:
    """Notes on what the tables and the verdict do not show."""
    notes = []
    if support(posterior.tree) is None and not posterior.null_won:
        notes.append(
            "This result has no Bayes factor against the null model (d = 0). Noise alone can make "
            "a direction look determined."
        )
    # Our sampler stores prior draws whenever they are not uniform; other samplers never do.
    ours = "evidence" in posterior.tree.children or messages(posterior.tree, "notes")
    if posterior.prior_draws is None and not ours:
        notes.append("The result holds no prior draws, so the prior is taken to be uniform.")
    if posterior.d == posterior.p + posterior.unseen:
        notes.append("There are as many directions as columns, so the subspace is the whole space.")
    elif (directions["status"] != UNDETERMINED).sum() > 1:
        notes.append(
            "The data fix the subspace, not its axes. The loadings and their intervals are for one "
            "choice of axes, with the best determined first; importance holds for any choice."
        )
    return notes


def bayes_factor(log_factor: float) -> str:
    """A Bayes factor in a few characters, however large or small."""
    exponent = log_factor / math.log(10)
    if abs(exponent) >= 4:
        return f"about 10{str(round(exponent)).translate(str.maketrans('-0123456789', _RAISED))}"
    return np.format_float_positional(10**exponent, precision=2, fractional=False, trim="-")


def percent(probability: float) -> str:
    """A probability that is never rounded to certainty."""
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "under 1%" if probability < 0.01 else "over 99%"


_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"


def _gain(concentration: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return (concentration - baseline) / np.maximum(1 - baseline, 1e-12)
