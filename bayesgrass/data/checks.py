"""The data check: what in a table would quietly spoil a fit or a prediction.

Each function returns sentences, and none if all is well. NaN is a missing cell, and is passed over.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BayesgrassWarning
from ..words import counted, quoted, some

# About the chance that a clean table with power-law tails has a cell named.
FALSE_ALARMS = 0.02
MOST_STRAYS, TAIL = 30, 40
# A tail's log spacings are judged together with this many of a moderately heavy tail's.
USUAL_SPACING, USUAL_COUNT = 0.35, 6
# Centres and spreads come from about this many rows.
MOST_ROWS = 5000
MOST_NAMED = 3

type Names = Sequence[str] | None


def warn(messages: Iterable[str], stacklevel: int = 3) -> None:
    """Give each message as a warning."""
    for message in messages:
        warnings.warn(message, BayesgrassWarning, stacklevel=stacklevel + 1)


def check_training(X: np.ndarray, columns: Names = None, name: str = "X") -> list[str]:
    """The check at a fit: cells that dominate a column, and columns with hardly any spread."""
    return dominant_cells(X, columns, name) + narrow_columns(X, columns, name)


def strays(sizes: np.ndarray, tests: int = 1) -> np.ndarray:
    """The positions of the few positive sizes that lie far beyond the tail of the others.

    In a power-law tail, k·log(size₍ₖ₎ / size₍ₖ₊₁₎) are independent exponentials (Rényi's
    representation), so the gaps further down tell how likely one is near the top. Lighter tails
    have smaller gaps there. ``tests`` is how many such searches are made.
    """
    order = np.flatnonzero(sizes > 0)
    order = order[np.argsort(-sizes[order], kind="stable")]
    if len(order) < 8:
        return order[:0]
    gaps = -np.diff(np.log(sizes[order[: MOST_STRAYS + TAIL + 1]]))
    spacings = gaps * np.arange(1, len(gaps) + 1)
    m = int(np.clip(len(order) // 8, 6, TAIL))
    for k in range(int(np.clip(len(order) // 10, 1, MOST_STRAYS)), 0, -1):
        usual = np.append(spacings[k : k + m], [USUAL_SPACING] * USUAL_COUNT).mean()
        log_chance = -spacings[k - 1] / usual
        if gaps[k - 1] > np.log(4) and log_chance < np.log(FALSE_ALARMS / (tests * k * (k + 1))):
            return np.sort(order[:k])
    return order[:0]


def dominant_cells(X: np.ndarray, columns: Names = None, name: str = "X") -> list[str]:
    """Name the cells that hold most of a column's variance, and are not just its tail."""
    sample = _sample(X)
    centre = _medians(sample)
    reach = np.fmax(np.fmax.reduce(X) - centre, centre - np.fmin.reduce(X))
    # Strays lie over four times as far out as the ninth decile, which rules out most columns.
    deviations = np.sort(np.nan_to_num(np.abs(sample - centre)), axis=0)
    ninth = deviations[-1 - max(len(sample) // 10, 1) % len(sample)]
    found = []
    for j in np.flatnonzero(reach > 4 * ninth).tolist():
        sizes = np.nan_to_num(np.abs(X[:, j].astype(float) - centre[j])) / reach[j]
        sizes[sizes * reach[j] <= 1e-12 * abs(centre[j])] = 0.0
        rows = strays(sizes, X.shape[1])
        if (share := (sizes[rows] ** 2).sum() / max((sizes**2).sum(), 1.0)) > 0.5:
            rest = np.delete(X[:, j], rows)
            found.append(
                f"{_column(columns, j, X.shape[1], name)} holds "
                f"{some(dict.fromkeys(float(f'{v:.6g}') for v in X[rows, j]), 3)} in "
                f"{_rows(rows)}, and otherwise {np.nanmin(rest):.4g} to {np.nanmax(rest):.4g}. "
                f"That is {share:.0%} of its spread. Mend it if it is a slip or a code for a "
                "missing value."
            )
    if len(found) > MOST_NAMED:
        found[MOST_NAMED:] = [
            f"{name} has such cells in {len(found) - MOST_NAMED:,} more of its columns."
        ]
    return found


def narrow_columns(X: np.ndarray, columns: Names = None, name: str = "X") -> list[str]:
    """Name the columns that vary, but so little that scaling them would only magnify noise."""
    low, high = (extreme.reduce(X).astype(float) for extreme in (np.fmin, np.fmax))
    size = np.maximum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        single = (low.astype(np.float32) == low) & (high.astype(np.float32) == high)
    single &= (low % 1 != 0) | (high % 1 != 0)
    narrow = np.flatnonzero((high > low) & (high - low <= np.where(single, 5e-7, 1e-8) * size))
    if len(narrow) == 0:
        return []
    j = narrow[0]
    others = [columns[k] if columns else int(k) for k in narrow[1:]]
    return [
        f"{_column(columns, j, X.shape[1], name)} has hardly any spread: it stays within "
        f"{high[j] - low[j]:.2g} of {low[j]:.6g}, which may be rounding alone. Drop it, or "
        "subtract that value if the differences are real."
        + (f" The same goes for {some(others)}." if others else "")
    ]


def misaligned(X: Any, **others: Any) -> list[str]:
    """Name the pandas arguments that have X's row labels in another order."""
    if not isinstance(X, pd.DataFrame | pd.Series):
        return []
    found = []
    for name, other in others.items():
        if not isinstance(other, pd.DataFrame | pd.Series) or len(other) != len(X):
            continue
        ours, theirs = X.index.to_flat_index(), other.index.to_flat_index()
        if not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
            row = int(np.argmax(ours.to_numpy(object) != theirs.to_numpy(object)))
            found.append(
                f"The rows of {name} have the table's labels in another order: at position {row}, "
                f"{theirs.tolist()[row]!r} against {ours.tolist()[row]!r}. Rows are paired by "
                f"position. Pass {name}.loc[table.index] to pair them by label, or "
                f"{name}.to_numpy() if the order is right."
            )
    return found


def thin_slices(counts: np.ndarray) -> list[str]:
    """Say if the slices of a response are too small to have means of their own."""
    rows, slices = int(counts.sum()), np.count_nonzero(counts)
    if slices <= max(rows / 2, 2):
        return []
    return [
        f"{rows:,} rows in {slices:,} slices leave most slices a single row, and directions that "
        "are arbitrary. Ask for fewer slices, with ten rows or more in each."
    ]


@dataclass(frozen=True)
class Extent:
    """How far the training rows reach, for the check at prediction.

    ``Extent(**fields)`` takes back what `dataclasses.asdict` and JSON make of one.

    Attributes
    ----------
    centre, scale : tuples of float
        Each column's mean and standard deviation. A scale of zero exempts the column.
    limits : tuple of float
        How many standard deviations out a cell may lie: more where the tails are heavy.
    row_limit : float
        The same for the root mean square of a row's cells, each over its own limit.
    rows : int
        How many training rows there were.
    """

    centre: tuple[float, ...]
    scale: tuple[float, ...]
    limits: tuple[float, ...]
    row_limit: float
    rows: int

    def __post_init__(self) -> None:
        for field in fields(self)[:3]:
            object.__setattr__(self, field.name, tuple(map(float, getattr(self, field.name))))

    @classmethod
    def learn(cls, X: np.ndarray) -> "Extent":
        """The extent of these rows."""
        sample = _sample(X)
        given = ~np.isnan(sample)
        n = np.maximum(given.sum(axis=0), 1)
        centre = np.nansum(sample, axis=0) / n
        deviations = np.where(given, sample - centre, 0.0)
        varies = (np.fmax.reduce(sample) > np.fmin.reduce(sample)) & (n >= 5)
        scale = np.sqrt((deviations**2).sum(axis=0) / n) * varies
        z = _over(deviations, scale)
        # How far the skewness and kurtosis exceed a normal sample's, by column and on average.
        skew, kurtosis = np.abs((z**3).sum(axis=0) / n), (z**4).sum(axis=0) / n - 3
        pooled = np.median(kurtosis[varies]) if varies.any() else 0.0
        excess = np.maximum(kurtosis - 3 * np.sqrt(24 / n), 2 * skew - 6 * np.sqrt(6 / n))
        excess = np.maximum(excess, 0) + np.clip(pooled - np.sqrt(96 / n.sum()), 0, 4) * (
            0.2 + 50 / n
        )
        reach = np.fmax(np.fmax.reduce(X) - centre, centre - np.fmin.reduce(X))
        limits = (7.5 + 60 / n) * (1 + excess * (0.2 + 40 / n))
        limits = np.maximum(limits, 1.5 * _over(np.nan_to_num(reach), scale))
        rows = np.sqrt(((z / limits) ** 2).mean(axis=1))
        return cls(tuple(centre), tuple(scale), tuple(limits), float(2.5 * rows.max()), len(X))

    def far_rows(self, X: np.ndarray, columns: Names = None, name: str = "X") -> list[str]:
        """Name the rows that lie far from the training rows."""
        z = np.abs(np.nan_to_num(_over(X - np.array(self.centre), np.array(self.scale))))
        used = np.minimum(z / self.limits, 1e100)
        far = (used.max(axis=1) > 1) | (np.sqrt((used**2).mean(axis=1)) > max(self.row_limit, 0.4))
        if not far.any():
            return []
        row, j = np.unravel_index((used * far[:, None]).argmax(), z.shape)
        rows = np.flatnonzero(far)
        return [
            f"{name} has {counted(len(rows), 'row')} far from the training data: {_rows(rows)}. In "
            f"row {row}, {quoted(columns[j]) if columns else f'column {j}'} is {X[row, j]:.6g}, "
            f"which is {z[row, j]:.3g} standard deviations from {self.centre[j]:.4g}. Check the "
            "units: results there are extrapolations."
        ]


def mistaken_domain(X: np.ndarray, source: Extent, target: Extent) -> list[str]:
    """Say if rows that are taken for the target's are much more like the source's."""
    if len(X) < 10 or len(source.scale) != len(target.scale):
        return []
    both = np.minimum(source.scale, target.scale) > 0
    rows = _sample(X)[:, both]
    if np.isnan(rows).all():
        return []

    def surprise(extent: Extent) -> float:
        """Minus the mean log density of a cell, under a Student t law in each column."""
        centre, scale = np.array(extent.centre)[both], np.array(extent.scale)[both]
        return np.nanmean(np.log(scale) + 5 * np.log(np.hypot(2, _over(rows - centre, scale))))

    # A few target rows fit any others badly, and a few new rows may fall anywhere.
    if surprise(target) - surprise(source) < 0.3 + 4 / target.rows + 2 / rows.size**0.5:
        return []
    return [
        "These rows are taken for the target's, but are much more like the source's. If they are "
        "the source's, pass domain='source'. A Pipeline scales X and not X_target: use "
        "Preprocessed in its place."
    ]


def far_limit(distances: np.ndarray) -> float:
    """The distance from the mean beyond which a specimen is unlike these. A few may be, too."""
    if len(distances) < 10:
        return np.inf
    low, middle, high = np.log(np.quantile(distances, [0.25, 0.5, 0.75]) + 1e-6)
    return float(np.exp(max(middle + np.log(4), high + 4 * (high - low))))


def far_specimens(distances: np.ndarray, limit: float) -> list[str]:
    """Name the specimens beyond the `far_limit`."""
    far = np.flatnonzero(distances > limit)
    if len(far) == 0:
        return []
    return [
        f"X has {counted(len(far), 'specimen')} far from the training mean: "
        f"{some(far.tolist(), 5)} (counting from 0), at a distance of up to {distances.max():.2g} "
        f"where {limit:.2g} would be a lot. Look for points that are misplaced, swapped, or coded "
        "as missing."
    ]


def _sample(X: np.ndarray) -> np.ndarray:
    if len(X) > MOST_ROWS:
        X = X[np.random.default_rng(0).choice(len(X), MOST_ROWS, replace=False)]
    return X.astype(float, copy=False)


def _medians(X: np.ndarray) -> np.ndarray:
    """The lower medians. Unlike `numpy.nanmedian`, it is quiet about an empty column."""
    middle = np.maximum((~np.isnan(X)).sum(axis=0) - 1, 0) // 2
    return np.sort(X, axis=0)[middle, np.arange(X.shape[1])]


def _over(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values / np.where(scale > 0, scale, np.inf)


def _column(columns: Names, j: int, width: int, name: str) -> str:
    if columns:
        return f"Column {quoted(columns[j])} of {name}"
    return f"Column {j} of {name}" if width > 1 else name


def _rows(rows: np.ndarray) -> str:
    return f"row{'s' * (len(rows) > 1)} {some(rows.tolist(), 5)} (counting from 0)"
