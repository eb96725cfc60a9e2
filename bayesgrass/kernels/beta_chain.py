"""Exact draws from a chain of Beta variables tilted by exp(−κ Σ z_j (1 − z_{j−1})).

Expanding each exp(κ z_j z_{j−1}) as a series puts a count on each link of the chain. The counts
form a discrete Markov chain, and given them the z_j are independent, each with a density
proportional to z^(α + its two counts − 1) (1 − z)^(β − 1) exp(−κz).
"""

import math

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def log_moments(alphas: np.ndarray, betas: np.ndarray, kappa: float, count: int) -> np.ndarray:
    """log E[(z√κ)^m] for m < count, under each Beta law tilted by exp(−κz)."""
    moments = np.zeros((len(alphas), count))
    for j in range(len(alphas)):
        # Ratios of successive moments obey a continued fraction, which forgets its start.
        ratio = 0.0
        for m in range(count + 60 + int(12 * math.sqrt(alphas[j] + betas[j] + count)), 0, -1):
            shape = alphas[j] + m - 1
            ratio = shape / (shape + betas[j] + kappa * (1 - ratio))
            if m < count:
                moments[j, m] = math.log(ratio) + 0.5 * math.log(kappa)
        for m in range(1, count):
            moments[j, m] += moments[j, m - 1]
    return moments


@kernel
def log_messages(moments: np.ndarray, log_factorials: np.ndarray) -> np.ndarray:
    """Row j: the log weight of z_j and all after it, given the count on the link before z_j."""
    length, count = len(moments), len(log_factorials)
    messages, terms, ratios = np.empty((length, count)), np.empty(count), np.empty(2 * count)
    for n in range(count):
        messages[length - 1, n] = moments[length - 1, n]
    for j in range(length - 2, -1, -1):
        for m in range(1, 2 * count):
            ratios[m] = math.exp(moments[j, m] - moments[j, m - 1])
        level = total = 0.0
        for n in range(count):
            if n % 16 == 0:
                level, total = -np.inf, 0.0
                for m in range(count):
                    terms[m] = moments[j, n + m] + messages[j + 1, m] - log_factorials[m]
                    level = max(level, terms[m])
                for m in range(count):
                    terms[m] = math.exp(terms[m] - level) if terms[m] > level - 300 else 0.0
                    total += terms[m]
            else:  # Products are cheaper than exponentials, and safe for a few rows at a time.
                shrink, total, shifted = 1 / total, 0.0, ratios[n:]
                for m in range(count):
                    terms[m] *= shifted[m] * shrink
                    total += terms[m]
            level += math.log(total)
            messages[j, n] = level
    return messages


@kernel
def draw_counts(
    moments: np.ndarray, messages: np.ndarray, log_factorials: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """For each row of ``uniforms`` (one a link), the sum of the two counts beside each z_j."""
    sums = np.zeros((len(uniforms), len(moments)))
    for row in range(len(uniforms)):
        n = 0
        for j in range(len(moments) - 1):
            left, m = uniforms[row, j], 0
            while m < len(log_factorials) - 1:
                weight = moments[j, n + m] + messages[j + 1, m] - log_factorials[m]
                left -= math.exp(weight - messages[j, n])
                if left <= 0:
                    break
                m += 1
            sums[row, j] += m
            sums[row, j + 1] += m
            n = m
    return sums
