"""The principal angles of the Procrustean law: its normalising constant and exact draws.

Under the uniform law their r = min(d, p − d) sines are the singular values of a bidiagonal matrix
whose squared entries are z_j (1 − z_{j−1}), for 2r − 1 independent Beta variables z (Edelman and
Sutton 2008). The Procrustean law tilts this chain by exp(−κ Σ z_j (1 − z_{j−1})).
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.interpolate import CubicHermiteSpline
from scipy.special import betaln, expit, gammaln, log_expit, logsumexp

from bayesgrass.kernels.beta_chain import draw_counts, log_messages, log_moments


def concentration(sigma: np.ndarray) -> np.ndarray:
    """κ = 1/σ², kept finite and positive where the law is a point or uniform, to rounding."""
    return np.clip(sigma, 1e-140, 1e140) ** -2.0


def log_constant(p: int, d: int, kappa: float) -> float:
    """log E[exp(−κ Σ sin²θ)] under the uniform law."""
    if p == d:
        return 0.0
    return float(_log_laplace(*_beta_shapes(p, d), kappa).sum() + _count_law(p, d, kappa)[1][0, 0])


@lru_cache(maxsize=64)
def log_constant_table(p: int, d: int) -> np.ndarray:
    """`log_constant` as a `cubic_spline` table in log κ, for a σ that varies."""
    exact = np.vectorize(lambda log_kappa: log_constant(p, d, np.exp(log_kappa)))
    # Beyond these ends the constant is linear in log κ. It bends most near κ = p/2.
    edges = np.log(p / 2) + np.array([-32, -16, -6, -2, 0, 2, 6, 16, 28])
    panels = list(pairwise(edges))
    rows = []
    while panels:
        low, high = panels.pop(0)
        series = Chebyshev.interpolate(exact, 16, domain=(low, high))
        if np.abs(series.coef[-2:]).max() > 1e-9 + 1e-12 * abs(series.coef[0]):
            panels[:0] = [(low, (low + high) / 2), ((low + high) / 2, high)]
            continue
        knots = np.linspace(low, high, 129)
        spline = CubicHermiteSpline(knots, series(knots), series.deriv()(knots))
        rows.append(np.column_stack([knots[:-1], spline.c.T]))
    table = np.vstack([*rows, [high, 0, 0, -d * (p - d) / 2, series(high)]])
    table[0, 1:] = 0
    return table


def draw_sines(rng: np.random.Generator, p: int, d: int, kappas: np.ndarray) -> np.ndarray:
    """One draw of the r sines for each κ."""
    r = min(d, p - d)
    alphas, betas = _beta_shapes(p, d)
    counts = np.zeros((len(kappas), 2 * r - 1))
    if r > 1:
        order = np.argsort(kappas)
        for rows in np.split(order, np.flatnonzero(np.diff(kappas[order])) + 1):
            uniforms = rng.random((len(rows), 2 * r - 2))
            counts[rows] = draw_counts(*_count_law(p, d, kappas[rows[0]]), uniforms)
    z = _tilted_beta(rng, *np.broadcast_arrays(alphas + counts, betas, kappas[:, None]))
    entries = np.sqrt(z)
    entries[:, 1:] *= np.sqrt(1 - z[:, :-1])
    bidiagonal, index = np.zeros((len(kappas), r, r)), np.arange(2 * r - 1)
    bidiagonal[:, index // 2, (index + 1) // 2] = entries
    return np.minimum(np.linalg.svdvals(bidiagonal), 1.0)


@lru_cache(maxsize=64)
def _beta_shapes(p: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    i, a = np.arange(min(d, p - d), 0, -1), abs(p - 2 * d)
    alphas, betas = np.column_stack([a + i, i - 1]), np.column_stack([i, a + i])
    return alphas.ravel()[:-1] / 2, betas.ravel()[:-1] / 2


@lru_cache(maxsize=16)
def _count_law(p: int, d: int, kappa: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `draw_counts`, cut off where the counts' tails are lost in rounding."""
    limit = 32
    while True:
        log_factorials = gammaln(np.arange(1.0, limit + 1))
        moments = log_moments(*_beta_shapes(p, d), float(kappa), 2 * limit)
        after = log_messages(moments, log_factorials)
        before = log_messages(moments[::-1].copy(), log_factorials)[::-1]
        last = before[:-1, -1] + after[1:, -1] - log_factorials[-1] - after[0, 0]
        if not np.any(last > -33):
            return moments, after, log_factorials
        limit *= 2


def _peak(alpha: np.ndarray, beta: np.ndarray, kappa: np.ndarray | float) -> np.ndarray:
    """The z at which z^α (1 − z)^β exp(−κz), the density in the log odds, is largest."""
    root = np.hypot(kappa + beta - alpha, 2 * np.sqrt(alpha * beta))
    return 2 * alpha / (alpha + beta + kappa + root)


def _log_laplace(alphas: np.ndarray, betas: np.ndarray, kappa: float) -> np.ndarray:
    """log E[exp(−κz)] for Beta variables. SciPy's ₁F₁ underflows at large κ."""
    peak = _peak(alphas, betas, kappa)
    width = (alphas * (1 - peak) ** 2 + betas * peak**2) ** -0.5
    # The trapezoid rule in the log odds, on nodes that spread out from the peak.
    nodes, step = np.linspace(-6, 6, 401, retstep=True)
    t = np.log(peak / (1 - peak)) + width * np.sinh(nodes)[:, None]
    terms = alphas * log_expit(t) + betas * log_expit(-t) - kappa * expit(t)
    total = logsumexp(terms + np.log(step * np.cosh(nodes))[:, None], axis=0)
    return total + np.log(width) - betaln(alphas, betas)


def _tilted_beta(
    rng: np.random.Generator, alpha: np.ndarray, beta: np.ndarray, kappa: np.ndarray
) -> np.ndarray:
    """Draws from z^(α−1) (1 − z)^(β−1) exp(−κz), by rejection from a Beta with shrunken odds."""
    shape = alpha.shape
    alpha, beta, kappa = alpha.ravel(), beta.ravel(), kappa.ravel()
    total, touch = alpha + beta, _peak(alpha, beta, kappa)
    stretch = kappa / (total - kappa * touch)  # The envelope then touches at the peak.
    draws = np.full(alpha.size, np.nan)
    while (waiting := np.flatnonzero(np.isnan(draws))).size:
        tries = np.repeat(waiting, min(16, 1 + 512 // waiting.size))
        x, y = rng.standard_gamma(alpha[tries]), rng.standard_gamma(beta[tries])
        z = x / (x + (1 + stretch[tries]) * y)
        excess = kappa[tries] * (z - touch[tries]) / total[tries]
        kept = total[tries] * (excess - np.log1p(excess)) < rng.standard_exponential(tries.size)
        draws[tries[kept]] = z[kept]
    return draws.reshape(shape)
