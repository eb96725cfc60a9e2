"""The marginal LAD likelihood of classes with one covariance and a given prior on their means."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.linalg import eigh

from bayesgrass.data import Domain
from bayesgrass.likelihoods.class_means import (
    ClassMoments,
    MeansPrior,
    log_left_out,
    log_marginal,
    update,
)
from bayesgrass.likelihoods.terms import Draws, add_potential, by_domain
from bayesgrass.ops.logdet import WeightedLogdets

SOFT_LABELS = (
    "Unlabelled rows were given soft labels and counted at a reduced weight, so the model's "
    "normalising constant is not the probability of the data."
)


class Part(NamedTuple):
    """One domain's share of the likelihood. ``spread`` stands in for the prior's own."""

    frame: TensorVariable
    spread: TensorVariable
    domain: Domain
    prior: MeansPrior


def tied_means_likelihood(name: str, parts: Sequence[Part]) -> TensorVariable:
    """Add Σ log m₀(X) + log m₁(Xη) − log m₀(Xη), summed over domains, to the current model.

    m₁ is the marginal density of ``class_means``, and m₀ the same with no classes. So the class
    means differ inside the frame, and the rest of x given ηᵀx follows one law for all classes.
    """
    null = sum(
        float(log_marginal(part.prior.without_classes(), ClassMoments.of(part.domain)))
        for part in parts
    )
    return add_potential(
        name,
        pt.add(null, *map(_gain, parts)),
        family="inverse",
        data="+".join(sorted(part.domain.fingerprint for part in parts)),
        refusal=SOFT_LABELS if any(part.domain.has_soft_labels for part in parts) else "",
        inputs={
            f"{field}{index}": getattr(part, field)
            for index, part in enumerate(parts)
            for field in ("frame", "spread")
        },
        n_rows=sum(len(part.domain.y) for part in parts),
        pointwise=partial(_pointwise, [(part.domain, part.prior) for part in parts]),
        null=null,
    )


def _gain(part: Part) -> Any:
    """log m₁(Xη) − log m₀(Xη)."""
    moments = ClassMoments.of(part.domain)
    flat, tight = part.prior.without_classes(), part.prior._replace(spread=0.0)
    blind, seen = update(flat, moments), moments.counts > 0
    among = np.ix_(seen, seen)
    # In this basis the means' precision is diagonal at every spread, so the spread only reweighs
    # fixed rank-one pieces.
    rates, basis = eigh(
        tight.pattern[among], tight.kernel[among] + np.diag(1 / moments.counts[seen])
    )
    vectors = basis.T @ (moments.means - tight.centres)[seen]
    matrices = np.stack([blind.scale, tight.scale + moments.within])
    layout = np.array([[0, 0]] + [[1, piece] for piece in range(1, len(rates) + 2)])

    growth = part.spread * np.append([0.0, 0.0], np.maximum(rates, 0))
    d = part.frame.type.shape[-1]
    power = (blind.dof + d - 1) / 2
    fit = WeightedLogdets()(
        part.frame, 1 / (1 + growth), np.array([power, -power]), matrices, vectors, layout
    )[0]
    return fit - d / 2 * (pt.log1p(growth).sum() + update(tight, moments).occam - blind.occam)


def _pointwise(
    parts: list[tuple[Domain, MeansPrior]], draws: Draws, rows: np.ndarray
) -> np.ndarray:
    """log p(row | other rows, frames, spreads). The domains' rows are numbered in turn."""
    values = []
    for index, which in by_domain([domain for domain, _ in parts], rows):
        domain, prior = parts[index]
        X, codes, moments = domain.rows(which), domain.codes[which], ClassMoments.of(domain)
        frames = draws[f"frame{index}"]
        reduced, scores = moments.projected(frames), X @ frames
        inside = prior.projected(frames, draws[f"spread{index}"])
        values.append(
            log_left_out(update(prior.without_classes(), moments), X, codes)
            + log_left_out(update(inside, reduced), scores, codes)
            - log_left_out(update(inside.without_classes(), reduced), scores, codes)
        )
    return np.concatenate(values, axis=1)
