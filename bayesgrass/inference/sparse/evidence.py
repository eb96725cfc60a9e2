"""The evidence under the sparse prior, which tempering from the prior puts tens of nats too low.

For any set γ of columns, Z = P(γ)·Z(γ)/P(γ | data). The set is a central one. Z(γ) comes from
bridge sampling (Meng and Wong 1996), and P(γ | data) from its share of the visits. Where it has
too few, the walkers start at it under a prior tilted steeply its way, and are slowly released: that
is annealed importance sampling (Neal 2001) of 1/P(γ | data). If it errs, the evidence is too low.
"""

import copy

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, multigammaln

from bayesgrass.geometry.frames import top_eigenvectors
from bayesgrass.inference.sparse.proposals import RIDGE
from bayesgrass.inference.sparse.walkers import Draw, Walkers

# The share of the visits that is enough to measure.
ENOUGH = 0.08
# In sweeps.
BRIDGING, SETTLING, RELEASING = 80, 10, 100


def log_evidences(walkers: Walkers, draws: list[Draw], teams: int) -> tuple[np.ndarray, float]:
    """An estimate from each team of walkers, and the likely size of a bias that they share."""
    when, who = _central_visit(walkers.p, draws)
    # All have one parent, so that they face one reference.
    walkers = walkers.descendants(np.full(len(walkers.others), who))
    walkers.return_to(Draw(*(np.repeat(x[who, None], len(x), axis=0) for x in draws[when])))
    chosen = np.setdiff1d(draws[when].on[who], walkers.p)
    logs = walkers.log_sets[len(chosen)] + _bridged(walkers, chosen, teams)
    signs = np.append(np.full(walkers.p, -1.0), 0.0)
    signs[chosen] = 1.0

    def misses(draw: Draw) -> np.ndarray:
        return len(chosen) - signs[draw.on].sum(axis=1)

    def tilted(tilt: float) -> np.ndarray:
        walkers.pull = tilt * signs
        return misses(walkers.sweep())

    visits, bias = np.array([misses(draw) for draw in draws]), 0.0
    if np.mean(visits == 0) < ENOUGH:
        tilts = (np.log(walkers.p) + 4) * np.linspace(1, 0, RELEASING + 1) ** 1.5
        visits = np.array([tilted(tilts[0]) for _ in range(SETTLING)])
        work = -np.diff(tilts) @ np.array([tilted(tilt) for tilt in tilts[:-1]])
        logs += logsumexp(work.reshape(teams, -1), axis=1) - np.log(len(work) / teams)
        bias = logsumexp(work) - np.log(len(work)) - work.mean()
    shares = np.mean(visits.T.reshape(teams, -1) == 0, axis=1)
    shares = np.maximum(shares, 0.5 * teams / visits.size)
    # The teams' own shares give the error, but a mean of their reciprocals would be too high.
    own = logs - np.log(shares)
    return own - logsumexp(own) + logsumexp(logs) - np.log(shares.mean()), bias


def _central_visit(p: int, draws: list[Draw]) -> tuple[int, int]:
    """The draw and the walker whose set differs least from the others."""
    visits = np.concatenate([draw.on.ravel() for draw in draws])
    agreement = np.bincount(visits, minlength=p + 1) / (len(draws) * len(draws[0].on)) - 0.5
    agreement[p] = 0.0
    scores = np.array([agreement[draw.on].sum(axis=1) for draw in draws])
    return divmod(int(scores.argmax()), scores.shape[1])


class _Chart:
    """Coordinates for the span and the others, in which the posterior given a set is nearly normal.

    The span is that of ``axes @ [I; sinh(Z)]``, where the axes have white scores.
    """

    def __init__(self, walkers: Walkers, chosen: np.ndarray, frames: np.ndarray) -> None:
        self.walkers, self.chosen, self.d = walkers, chosen, walkers.d
        rows, s, d = walkers.columns.rows[chosen], len(chosen), walkers.d
        root = np.linalg.cholesky(rows @ rows.T + RIDGE * np.eye(s)).T
        white = np.linalg.qr(root @ frames).Q.mT.reshape(-1, s)
        self.axes = np.linalg.solve(root, top_eigenvectors(white.T @ white, s))
        log_volume = (
            d * (s - d) / 2 * np.log(np.pi) + multigammaln(d / 2, d) - multigammaln(s / 2, d)
        )
        self.constant = d * np.linalg.slogdet(self.axes)[1] - log_volume

    def points(self, frames: np.ndarray, others: np.ndarray) -> np.ndarray:
        turned = np.linalg.solve(self.axes, frames)
        slopes = turned[:, self.d :] @ np.linalg.inv(turned[:, : self.d])
        return np.hstack([np.arcsinh(slopes).reshape(len(frames), -1), others])

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """The likelihood times the normalised prior given the set, at a point for each walker."""
        walkers, count, s, d = copy.copy(self.walkers), len(points), len(self.chosen), self.d
        Z, walkers.others = np.hsplit(points, [(s - d) * d])
        G = self.axes[:, :d] + self.axes[:, d:] @ np.sinh(Z).reshape(count, s - d, d)
        prior = self.constant - s / 2 * np.linalg.slogdet(G.mT @ G)[1]
        density = walkers.evaluate(np.tile(self.chosen, (count, 1)), G).density
        return density + prior + np.log(np.cosh(Z)).sum(axis=1)


def _bridged(walkers: Walkers, chosen: np.ndarray, teams: int) -> np.ndarray:
    """log Z(chosen) by team. Each half of the walkers is bridged to a normal fit of the other."""
    draws = [walkers.sweep(jumps=0) for _ in range(2 * SETTLING + BRIDGING)][2 * SETTLING :]
    frames = np.array([draw.frames[:, : len(chosen)] for draw in draws])
    chart = _Chart(walkers, chosen, np.concatenate(frames))
    points = np.array([chart.points(x, one.others) for x, one in zip(frames, draws, strict=True)])
    noise, size = walkers.rng.standard_normal(points.shape), points.shape[-1]
    fresh, white, constants = (
        np.empty_like(points),
        np.empty_like(points),
        np.empty(points.shape[1]),
    )
    for half in (0, 1):
        rest, own = np.concatenate(points[:, 1 - half :: 2]), slice(half, None, 2)
        mean = rest.mean(axis=0)
        covariance = (rest - mean).T @ (rest - mean) / len(rest)
        root = np.linalg.cholesky(covariance + np.diag(1e-3 * covariance.diagonal() + 1e-14))
        fresh[:, own] = mean + noise[:, own] @ root.T
        white[:, own] = (points[:, own] - mean) @ np.linalg.inv(root).T
        constants[own] = np.log(root.diagonal()).sum() + size / 2 * np.log(2 * np.pi)
    ours, theirs = (
        (np.array([chart.log_density(row) for row in x]) + constants + 0.5 * np.vecdot(z, z)).T
        for x, z in ((points, white), (fresh, noise))
    )
    pairs = zip(ours.reshape(teams, -1), theirs.reshape(teams, -1), strict=True)
    return np.array([_bridge(*pair) for pair in pairs])


def _bridge(posterior: np.ndarray, normal: np.ndarray) -> float:
    """The optimal bridge, from the log ratio of the two densities at as many draws of each."""
    normal = np.nan_to_num(normal, nan=-np.inf)

    def imbalance(log_evidence: float) -> float:
        return expit(normal - log_evidence).sum() - expit(log_evidence - posterior).sum()

    middle = np.median(posterior)
    return brentq(imbalance, middle - 1e4, middle + 1e4) if imbalance(middle - 1e4) > 0 else np.nan
