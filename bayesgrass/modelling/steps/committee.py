"""Class memberships for unlabelled rows, and how far to trust them.

Four linear rules are fitted in closed form. One ignores the unlabelled rows; the others learn
from them, along a neighbour graph or by EM. Each is refitted with some labels hidden, and its
success on those labels sets its sharpness and its share of the vote. So where the unlabelled
rows do not cluster by class, the first rule wins and they change little.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.neighbors import kneighbors_graph

from ...data import Domain
from ...likelihoods.class_means import (
    ClassMoments,
    MeansPosterior,
    MeansPrior,
    log_predictive,
    update,
)
from ..draws import checked_rows, some_rows
from ..parts.proportions import log_proportions

# The neighbour search is quadratic in the rows, so it sees at most this many unlabelled ones.
MOST_ROWS = 3000
NEIGHBOURS = 10
FOLDS = 6
# A rule's log densities are multiplied by a sharpness. Real classes are seldom Gaussian,
# and a rule that has learnt from its own guesses is too sure, so the prior lies below 1.
LOG_SHARPNESS = np.linspace(np.log(0.02), np.log(8), 61)
LOG_SHARPNESS_PRIOR = -(((LOG_SHARPNESS - np.log(0.7)) / 0.6) ** 2) / 2
# A few held-out rows rank the rules poorly, so their verdict counts half.
VOTE_POWER = 0.5


class Committee(NamedTuple):
    """Calibrated rules and their shares of the vote. The first uses no unlabelled row."""

    rules: list[MeansPosterior]
    sharpness: np.ndarray
    shares: np.ndarray
    log_proportions: np.ndarray

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """The class probabilities (n, C) of rows."""
        votes = [
            softmax(sharpness * log_predictive(rule, rows) + self.log_proportions, axis=1)
            for rule, sharpness in zip(self.rules, self.sharpness, strict=True)
        ]
        return np.tensordot(self.shares, votes, axes=1)

    def simulate(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """New rows as the first rule expects them."""
        rule = self.rules[0]
        codes = rng.choice(len(rule.means), size, p=np.exp(self.log_proportions))
        root = np.linalg.cholesky(rule.scale / (rule.dof - 2))
        noise = rng.normal(size=(size, len(root))) @ root.T
        return rule.means[codes] + noise * np.sqrt(1 + rule.variances[codes, None])


def row_weight(n_labelled: int, n_unlabelled: int) -> float:
    """What an unlabelled row counts for: a quarter, and together at most ten times the labels."""
    return min(0.25, 10 * max(n_labelled, 30) / max(n_unlabelled, 1))


def committee_of(domain: Domain, prior: MeansPrior, learn: bool) -> Committee:
    """A domain's committee. With ``learn`` it uses the unlabelled rows."""
    rows = checked_rows(domain)
    rest = domain.unlabelled[some_rows(len(domain.unlabelled), MOST_ROWS if learn else 0)]
    offsets = log_proportions(domain.counts)
    return fit_committee(prior, domain.rows(rows), domain.codes[rows], rest, offsets)


def fit_committee(
    prior: MeansPrior,
    labelled: np.ndarray,
    codes: np.ndarray,
    unlabelled: np.ndarray,
    offsets: np.ndarray,
) -> Committee:
    """Fit the rules, and judge each on labels that it has not seen.

    ``prior`` carries what the source has to say. ``offsets``, the log class proportions, stay
    fixed: left to EM, a class that is ahead swallows its neighbours.
    """
    rows = np.vstack([labelled, unlabelled])
    known = np.zeros((len(rows), len(offsets)))
    known[np.arange(len(codes)), codes] = 1
    graph = _neighbour_graph(rows) if len(unlabelled) else None
    learner = _Learner(prior, rows, graph, row_weight(len(labelled), len(unlabelled)), offsets)
    rules = learner.fit_rules(known)

    unseen = np.zeros((len(rules), len(codes), len(offsets)))
    tested = np.zeros(len(codes), dtype=bool)
    for hidden in _folds(codes):
        rest = known.copy()
        rest[hidden], tested[hidden] = 0, True
        unseen[:, hidden] = [log_predictive(rule, rows[hidden]) for rule in learner.fit_rules(rest)]
    truth = known[: len(codes)] * tested[:, None]
    scores = LOG_SHARPNESS_PRIOR + np.column_stack(
        [
            (truth * log_softmax(sharpness * unseen + offsets, axis=2)).sum(axis=(1, 2))
            for sharpness in np.exp(LOG_SHARPNESS)
        ]
    )
    sharpness = np.exp(softmax(scores, axis=1) @ LOG_SHARPNESS)
    shares = softmax(VOTE_POWER * logsumexp(scores, axis=1))
    return Committee(rules, sharpness, shares, offsets)


class _Learner(NamedTuple):
    """What stays the same when labels are hidden."""

    prior: MeansPrior
    rows: np.ndarray
    graph: sparse.csr_array | None
    weight: float
    offsets: np.ndarray

    def fit_rules(self, known: np.ndarray) -> list[MeansPosterior]:
        """The rule from the labels alone; then from the graph, from EM, and from both in turn."""
        free = ~known.any(axis=1, keepdims=True)

        def fit(memberships: np.ndarray) -> MeansPosterior:
            weights = known + self.weight * free * memberships
            return update(self.prior, ClassMoments.from_weights(self.rows, weights))

        def guess(rule: MeansPosterior) -> np.ndarray:
            return softmax(log_predictive(rule, self.rows) + self.offsets, axis=1)

        def improve(rule: MeansPosterior, steps: int) -> MeansPosterior:
            for _ in range(steps):
                rule = fit(guess(rule))
            return rule

        plain = fit(np.zeros_like(known))
        if self.graph is None:
            return [plain]
        # Label spreading (Zhou et al. 2004). The plain rule's guesses weigh as much as the labels.
        seeds = known + free * guess(plain) * max(known.sum(), 1) / free.sum()
        spread = seeds
        for _ in range(20):
            spread = 0.9 * (self.graph @ spread) + 0.1 * seeds
        # Spreading blurs every row towards the average, which the cube undoes.
        cubed = (spread / spread.max(axis=1, keepdims=True)) ** 3
        smooth = fit(cubed / cubed.sum(axis=1, keepdims=True))
        return [plain, smooth, improve(plain, 4), improve(smooth, 10)]


def _folds(codes: np.ndarray) -> list[np.ndarray]:
    """Stratified folds. The only row of a class is never hidden."""
    order = np.argsort(codes, kind="stable")
    order = order[np.bincount(codes)[codes[order]] > 1]
    return [order[start::FOLDS] for start in range(min(FOLDS, len(order)))]


def _neighbour_graph(rows: np.ndarray) -> sparse.csr_array:
    """The symmetrically normalised graph of nearest neighbours."""
    edges = sparse.csr_array(kneighbors_graph(rows, min(NEIGHBOURS, len(rows) - 1)))
    edges = edges + edges.T
    scale = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ edges @ scale)
