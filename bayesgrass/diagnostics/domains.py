"""What to say of several domains, and of rows that look like repeats."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..data import Domain
from ..words import counted, some
from .predictions import figures
from .verdicts import percent

MOST_ROWS, MOST_AXES, FAR_NEIGHBOUR = 2000, 10, 30
# In three dimensions or more, chance seldom puts a neighbour this much nearer than the far one.
NEAR = 0.1
MANY = 0.25


def transfer_sentence(table: pd.DataFrame, transfer: Any) -> str:
    """Of a source and a target. Only a measured gain counts as help."""
    target = table.iloc[-1]
    tie = ""
    if transfer is not None:
        tie = f" The probability that the domains are tied is {percent(transfer.probability)}."
    if np.isnan(target["gain"]):
        return f"What the source adds to the target's predictions was not measured.{tie}"
    if target["gain_se"] == 0:
        return f"The source did not help: the target was fitted without it.{tie}"
    change = f"the target's leave-one-out log score by {_gain(target)}"
    if target["helped"]:
        return f"The source helped: it raises {change}.{tie}"
    return f"The source did not clearly help: it changes {change}.{tie}"


def population_sentences(table: pd.DataFrame) -> list[str]:
    """Of domains from one population: which do not belong, and which gain from the others."""
    found, apart = [], table[table["related"] < 0.5]
    if len(table) > 2 and len(apart):
        verb = "is" if len(apart) == 1 else "are"
        found.append(f"Of {len(table)} domains, {some(apart.index)} {verb} probably unrelated.")
    elif len(apart):
        found.append("The two domains are probably unrelated.")
    elif table["related"].notna().all():
        found.append(f"All {len(table)} domains are probably related.")
    if table["angle"].max() > 0:
        name, angle = table["angle"].idxmax(), table["angle"].max()
        found.append(f"The furthest from the common subspace is {some([name])}, at {angle:.0f}°.")
    helped = table[table["helped"]].sort_values("gain", ascending=False)
    if helped.empty:
        return [*found, "No domain's left-out predictions gain clearly from the others."]
    return [
        *found,
        f"The other domains helped {some(helped.index)}. The largest gain in leave-one-out log "
        f"score is {_gain(helped.iloc[0])}.",
    ]


def _gain(row: pd.Series) -> str:
    return f"{figures(row['gain'])} (standard error {figures(row['gain_se'])})"


def repeat_warnings(domains: list[Domain]) -> list[str]:
    """A caution if many rows lie far nearer to one other row than to the rest."""
    counts = np.sum([_near_copies(domain) for domain in domains], axis=0)
    if counts[0] <= MANY * counts[1]:
        return []
    return [
        f"Of {counted(int(counts[1]), 'row')}, {counts[0]:,} are near copies of another. If they "
        "are repeated measurements, pass `groups`: without it noise can pass for a direction, and "
        "leave-one-out flatters the fit."
    ]


def _near_copies(domain: Domain) -> tuple[int, int]:
    """How many rows have one, and how many were looked at. Repeats tend to stand together."""
    X = domain.rows(slice(MOST_ROWS))
    if len(X) < 12:
        return 0, 0
    # Columns with few values repeat by chance.
    X = X[
        :, 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0) >= min(20, len(X) / 6)
    ]
    scores, sizes, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    scores = scores[:, sizes > 1e-3 * sizes.max(initial=0)][:, :MOST_AXES]
    if scores.shape[1] < 3:
        return 0, len(X)
    nearest, far = KDTree(scores).query(scores, [2, min(FAR_NEIGHBOUR, len(X) // 2)])[0].T
    return int(np.sum(nearest < NEAR * far)), len(X)
