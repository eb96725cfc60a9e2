"""What matters most on wide data: which columns are selected, and how well the scores are known."""

from typing import Any

import numpy as np

from .subspace import SubspacePosterior
from .verdicts import ROUGHLY_FROM

SELECTED = 0.5
# A stand-in has at least this correlation with the column, and adds this much probability.
ALIKE, WORTH_NAMING = 0.5, 0.1


def score_correlations(posterior: SubspacePosterior, prob: float) -> np.ndarray:
    """Lower limits of the canonical correlations between the true and the mean's scores."""
    if posterior.score_sines is None:
        return np.zeros(0)
    return np.sqrt(1 - np.quantile(posterior.score_sines, prob, axis=0) ** 2)


def known_scores(correlations: np.ndarray) -> int:
    """How many directions are determined, going by their scores."""
    return int(np.sum(correlations**2 >= ROUGHLY_FROM))


def selection(posterior: SubspacePosterior) -> dict[str, Any] | None:
    """The features that probably have a part, and the groups that stand in for each other."""
    if posterior.switches is None:
        return None
    firsts = np.unique(posterior.owners, return_index=True)[1]
    names, on = posterior.columns[firsts], posterior.switches[:, firsts]
    chances = on.mean(axis=0)
    order = np.argsort(-chances, kind="stable")
    chosen = order[chances[order] > SELECTED]
    return {
        "features": names[chosen].tolist(),
        "false_share": float(1 - chances[chosen].mean()) if len(chosen) else None,
        "expected_count": float(chances.sum()),
        "stand_ins": [
            {"features": names[group].tolist(), "probability": chance}
            for group, chance in _stand_ins(posterior, on > 0.5)
        ],
    }


def _stand_ins(posterior: SubspacePosterior, on: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Correlated columns of which one is probably on, but seldom two at once."""
    if posterior.root is None:
        return []
    chances = on.mean(axis=0)
    doubtful = np.flatnonzero((chances >= WORTH_NAMING) & (chances <= 1 - WORTH_NAMING))
    doubtful = doubtful[np.argsort(-chances[doubtful], kind="stable")]
    columns = posterior.root[:, np.searchsorted(posterior.homes, doubtful)]
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    on, alike = on[:, doubtful], np.abs(columns.T @ columns) >= ALIKE
    groups, free = [], np.ones(len(doubtful), bool)
    for first in range(len(doubtful)):
        members, some = [first], on[:, first]
        for other in np.flatnonzero(free & alike[first] & free[first]):
            apart, together = np.mean(on[:, other] & ~some), np.mean(on[:, other] & some)
            if apart >= WORTH_NAMING and together * np.mean(~some) < apart * np.mean(some) / 3:
                members.append(int(other))
                some = some | on[:, other]
        if len(members) > 1 and some.mean() > SELECTED:
            free[members] = False
            groups.append((doubtful[members], float(some.mean())))
    return groups
