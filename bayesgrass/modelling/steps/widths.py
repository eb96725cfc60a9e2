"""Making a design ready for the sparse or the dense prior, and choosing between the two."""

from dataclasses import replace

import numpy as np

from ..choices import Choice
from ..columns import all_rows
from ..design import Design, Focus
from ..parts.wide_priors import DensePrior, SparsePrior
from ..spec import Candidate
from .reduction import choose_basis, reduce_design
from .screening import dense_screen, response_functions, sparse_screen

WIDE_PRIORS = ("sparse", "dense")
# The dense prior samples a number for each direction and each dimension that the rows span.
MOST_DENSE_RANK, MOST_CHOSEN_RANK = 1000, 300
# Leaving out constant columns and taking contrasts is a p × p product. Both priors can do without.
WIDEST_BASIS = 2000
# A screen's log Bayes factor below this shows no signal that is linear in the columns.
SIGNAL = 3.0
# With this many rows to a dimension, a first fit can use all the columns without interpolating.
AMPLE = 3


def wide_design(design: Design, d: int, *, pooled: bool) -> tuple[Design, tuple[Choice, ...]]:
    """The scaled design, with all its columns, as the prior of its ``focus`` takes it."""
    assert design.focus is not None
    prior = design.focus.prior
    choices: tuple[Choice, ...] = ()
    # Which contrasts are off would depend on the levels' order, so each level has its own switch.
    by_level = prior == "sparse" and design.maps[0].categories
    if max(domain.p for domain in design.domains) <= WIDEST_BASIS and not by_level:
        design, choices = reduce_design(design, d, pooled=pooled, most=None)
    design = _rotated(design, pooled) if prior == "dense" else design
    first = design.domains[0]
    screen = sparse_screen if prior == "sparse" else dense_screen
    _, directions, power = screen(first.X, response_functions(first), d + 1)
    is_ample = prior == "dense" and first.n >= AMPLE * first.p
    return replace(design, focus=Focus(prior, None if is_ample else directions, power)), choices


def choose_prior(design: Design, d: int, among: tuple[str, ...]) -> Choice | None:
    """For one scaled domain: one of ``among``, or else "uniform". None if it is narrow."""
    domain = design.domains[0]
    rows = all_rows(domain)
    if len(rows) <= d + 1 or choose_basis(rows, int(domain.n), d) is None:
        return None
    targets, rank = response_functions(domain), min(len(rows) - 1, domain.p)
    sparse = sparse_screen(domain.X, targets, 1).log_factor
    dense = dense_screen(domain.X, targets, 1).log_factor
    by = f"log Bayes factors of linear fits: {sparse:.1f} if sparse and {dense:.1f} if dense"
    # Only a search among few columns can find a signal that no linear fit shows.
    is_hidden = max(sparse, dense) < SIGNAL and domain.n < AMPLE * rank
    chosen = "sparse" if sparse > dense or is_hidden else "dense"
    if chosen not in among or (chosen == "dense" and rank > MOST_CHOSEN_RANK):
        chosen, by = "uniform", f"{by}; the dense prior is not tried on data of this size or kind"
    return Choice("prior", chosen, "sparse; dense; uniform on principal components", by)


def with_wide_prior(candidate: Candidate) -> Candidate:
    """The candidate under the prior that its design was made ready for, if there is one."""
    design, shared = candidate.design, candidate.spec.coupling.shared
    if design.focus is None:
        return candidate
    if design.focus.prior == "dense":
        return candidate.with_parts(prior=DensePrior.of(design, shared))
    if not shared:
        raise ValueError(
            "prior='sparse' selects the columns of one frame, so the domains must have the same "
            "columns and share it. Use shared=True, or prior='dense'."
        )
    return candidate.with_parts(prior=SparsePrior())


def _rotated(design: Design, pooled: bool) -> Design:
    """Every principal component of the rows, which loses nothing that a likelihood could see."""
    count, domains, maps = len(design.domains), [], []
    for group in [range(count)] if pooled else [range(k, k + 1) for k in range(count)]:
        rows = np.vstack([all_rows(design.domains[k]) for k in group])
        varies = np.ptp(rows, axis=0) > 1e-13
        _, sizes, own = np.linalg.svd(rows[:, varies], full_matrices=False)
        own = own[sizes > 1e-7 * sizes[0]].T
        if own.shape[1] > MOST_DENSE_RANK:
            raise ValueError(
                f"The rows span {own.shape[1]:,} dimensions, and the dense prior's limit is "
                f"{MOST_DENSE_RANK:,}. Use prior='sparse', or max_features with prior='uniform'."
            )
        if spare := own.shape[1] < len(own):
            axis = np.random.default_rng(0).standard_normal(len(own))
            own = np.linalg.qr(np.column_stack([own, axis])).Q
        axes = np.zeros((len(varies), own.shape[1]))
        axes[varies] = own
        for k in group:
            before = design.maps[k].basis
            basis = axes if before is None else before @ axes
            domains.append(design.domains[k].transformed(0.0, axes))
            maps.append(replace(design.maps[k], basis=basis, spare=spare))
    return replace(design, domains=domains, maps=maps)
