"""Linear models with closed forms, which tell quickly whether wide data look sparse or dense.

They are fitted to a few functions of the response, as sliced inverse regression is, so a link that
bends still shows. They choose a prior and where sampling starts, and are no part of any posterior.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_softmax, logsumexp

from ...data import Domain
from ...likelihoods.families.normal import robust_units

# The sets kept at each size, the largest size, and how far past the best one to look.
BEAM, MOST_SCREENED, PATIENCE = 30, 40, 6
# A column that keeps less of its variance given the others, as in a spectrum, is no separate cause.
DISTINCT = 0.01
# The signal's variance over the noise's.
RATIOS = np.geomspace(1e-3, 1e5, 41)
# The dense prior's power of the covariance is N(0, POWER_SD²).
POWER_SD, POWERS = 0.7, np.linspace(-1.5, 2, 15)


class Screen(NamedTuple):
    """A rough log Bayes factor against no signal, and directions (p, k) that seem to hold it."""

    log_factor: float
    directions: np.ndarray
    power: float = 0.0


def response_functions(domain: Domain) -> np.ndarray:
    """Orthonormal, centred columns (n, k): of the classes, or the first powers of a number."""
    if domain.kind == "classes":
        columns = 1.0 * (domain.codes[:, None] == np.unique(domain.codes))
    else:
        centre, width = robust_units(domain.y)
        columns = np.clip((domain.y - centre) / width, -4, 4)[:, None] ** np.arange(4)
    basis, sizes = np.linalg.qr(np.column_stack([np.ones(len(columns)), columns[:, 1:]]))
    return basis[:, 1:][:, np.abs(sizes.diagonal()[1:]) > 1e-6]


class _Subset(NamedTuple):
    """Some columns, and what a regression on them leaves of the others and of the targets."""

    columns: tuple[int, ...]
    basis: np.ndarray  # (n, size)
    squares: np.ndarray  # (p,)
    products: np.ndarray  # (k, p)
    unexplained: np.ndarray  # (k,)

    def losses(self) -> np.ndarray:
        """The log of what each further column would leave unexplained."""
        left = self.unexplained[:, None] - self.products**2 / np.maximum(self.squares, 1e-6)
        is_distinct = self.squares > DISTINCT * len(self.basis)
        losses = np.where(is_distinct, np.log(np.maximum(left, 1e-12)).sum(axis=0), 1.0)
        losses[list(self.columns)] = np.inf
        return losses

    def plus(self, column: int, X: np.ndarray, targets: np.ndarray) -> "_Subset":
        axis = X[:, column] - self.basis @ (X[:, column] @ self.basis)
        axis /= max(float(np.linalg.norm(axis)), 1e-3)
        overlaps, parts = axis @ X, axis @ targets
        return _Subset(
            (*self.columns, column),
            np.column_stack([self.basis, axis]),
            self.squares - overlaps**2,
            self.products - np.outer(parts, overlaps),
            np.maximum(self.unexplained - parts**2, 0),
        )


def sparse_screen(X: np.ndarray, targets: np.ndarray, fewest: int) -> Screen:
    """The best set that a beam search finds, filled up to ``fewest`` columns."""
    (n, p), X = X.shape, X - X.mean(axis=0)
    empty = np.zeros((n, 0)), np.sum(X**2, axis=0), targets.T @ X, np.ones(targets.shape[1])
    beam, best, factors = [_Subset((), *empty)], [], []
    for size in range(1, min(max(fewest, min(MOST_SCREENED, n // 4)), p) + 1):
        losses = np.array([one.losses() for one in beam]).ravel()
        count = min(2 * BEAM, len(beam) * (p - size + 1))
        first = np.argpartition(losses, count - 1)[:count]
        steps: dict[frozenset, tuple[int, int]] = {}
        for index in first[np.argsort(losses[first])].tolist():
            old, column = divmod(index, p)
            steps.setdefault(frozenset((*beam[old].columns, column)), (old, column))
        beam = [beam[old].plus(column, X, targets) for old, column in [*steps.values()][:BEAM]]
        if size > fewest and losses.min() > 0:
            break
        # Zellner's prior, with about an equal chance for each size.
        g = n * RATIOS[:, None] / size
        logs = -size * np.log1p(g) - (n - 1) * np.log((1 + g * beam[0].unexplained) / (1 + g))
        sets = gammaln(p + 1) - gammaln(size + 1) - gammaln(p - size + 1)
        factors.append(_averaged(logs / 2) - sets - np.log(5))
        best.append(beam[0].columns)
        if size >= max(fewest, int(np.argmax(factors)) + PATIENCE):
            break
    chosen = best[min(max(int(np.argmax(factors)) + 1, fewest), len(best)) - 1]
    return Screen(max(factors), 1.0 * (np.arange(p)[:, None] == chosen))


def dense_screen(X: np.ndarray, targets: np.ndarray, fewest: int) -> Screen:
    """Ridge regression under the dense prior, and a draw of each target's coefficients.

    A draw leaves residuals as large as the noise, where the best fit would leave too little.
    """
    n, rng = len(X), np.random.default_rng(0)
    left, sizes, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    parts, count = left.T @ targets, targets.shape[1]
    priors = spectrum(sizes**2) ** POWERS[:, None]
    priors = n * RATIOS[:, None, None] * priors / (priors @ sizes**2)[:, None]
    priors = priors.reshape(-1, len(sizes))
    kept = 1 / (1 + priors * sizes**2)
    unexplained = np.maximum(1 - np.sum(parts**2, axis=0), 0) + kept @ parts**2
    logs = 0.5 * (np.log(kept).sum(axis=1)[:, None] - (n - 1) * np.log(unexplained))
    powers = np.tile(POWERS, len(RATIOS))
    logs += log_softmax(-0.5 * (powers / POWER_SD) ** 2)[:, None] + np.log(len(powers))
    # Of the ratios that fit about as well, the least, since an exact fit may seem best of all.
    best = np.argmax(logs > logs.max(axis=0) - 0.5, axis=0)
    spreads = (priors * kept)[best].T
    noise = np.sqrt(spreads * unexplained[best, range(count)] / n)
    draws = spreads * sizes[:, None] * parts + noise * rng.standard_normal(parts.shape)
    others = np.eye(len(sizes), min(max(fewest - count, 0), len(sizes)))
    return Screen(_averaged(logs), axes.T @ np.hstack([draws, others]), powers[best[0]])


def spectrum(variances: np.ndarray) -> np.ndarray:
    """The components' variances plus a floor, relative to that floor."""
    return 1 + variances / np.quantile(variances[variances > 1e-14 * variances.max()], 0.1)


def _averaged(logs: np.ndarray) -> float:
    """Over the grid on the first axis, for each of the independent targets."""
    return float(np.sum(logsumexp(logs, axis=0) - np.log(len(logs))))
