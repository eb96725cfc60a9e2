"""A test of whether draws follow a density, which needs neither its gradient nor its constant.

Metropolis steps that start from the density's own law look the same run backwards. So whatever is
measured before and after them rises as often as it falls, and a sign test of that is exact.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

STEPS_EACH, MOST_STEPS = 8, 48
FALSE_ALARM = 1e-6


def drifting(
    densities: Callable[..., list[np.ndarray]],
    draws: Sequence[np.ndarray],
    moved: Sequence[int],
    periodic: Sequence[bool],
) -> list[int]:
    """Those of the ``moved`` variables that drift away from their draws.

    ``densities(*draws)`` gives each variable's log density, and their sum is the joint one.
    """
    rng, count = np.random.default_rng(0), len(draws[0])
    with np.errstate(all="ignore"):
        first = np.array(densities(*draws))
        now, terms = [x.copy() for x in draws], first.copy()
        widths = {i: np.subtract(*np.quantile(draws[i], [0.84, 0.16], axis=0)) for i in moved}
        steps = min(STEPS_EACH * len(moved), MOST_STEPS)
        for _ in range(steps):
            proposed = list(now)
            for i in moved:
                # A mixture of step sizes needs no tuning, which would spoil the symmetry.
                size = 1.5 * np.exp(-2.5 * rng.random(count)) / math.sqrt(max(now[i][0].size, 1))
                size *= rng.random(count) < STEPS_EACH / steps
                step = (size * (widths[i] * rng.standard_normal(now[i].shape)).T).T
                proposed[i] = (now[i] + step).astype(now[i].dtype)
                if periodic[i]:
                    proposed[i] = np.where(
                        step, (proposed[i] + np.pi) % (2 * np.pi) - np.pi, now[i]
                    )
            new = np.array(densities(*proposed))
            change = np.sum(new - terms, axis=0)
            accepted = np.isfinite(change) & (np.log(rng.random(count)) < change)
            terms[:, accepted] = new[:, accepted]
            for i in moved:
                now[i][accepted] = proposed[i][accepted]
        return [i for i in moved if _drifts(draws[i], now[i], widths[i], terms[i] - first[i])]


def _drifts(before: np.ndarray, after: np.ndarray, width: np.ndarray, gain: np.ndarray) -> bool:
    centre = np.median(before, axis=0)
    start, end = (((x - centre) / width).reshape(len(x), -1) for x in (before, after))
    shifts, spreads = np.tanh(end - start), np.tanh(np.abs(end) - np.abs(start))
    changes = np.column_stack([np.tanh(gain), shifts, spreads, shifts.sum(1), spreads.sum(1)])
    changes = np.nan_to_num(changes)
    # Hoeffding's bound, for terms whose signs are fair coins.
    limit = 2 * math.log(2 * changes.shape[1] / FALSE_ALARM)
    return bool(np.any(changes.sum(axis=0) ** 2 > limit * np.sum(changes**2, axis=0)))
