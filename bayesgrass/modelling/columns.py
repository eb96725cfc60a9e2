"""From the user's columns to the model's, frozen at the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data import Domain
from ..data.checks import Extent
from ..data.columns import Encoding
from .gaps import Gaps

MOST_COLUMNS = 20_000
# Enough to find principal axes.
MOST_ROWS = 20_000


@dataclass(frozen=True)
class TableMap:
    """How a table becomes numbers, how far its rows reached, and the law of its missing cells.

    ``lacking`` names the columns that the domain had no value for. Its new rows need none.
    """

    encoding: Encoding
    extent: Extent | None = None
    gaps: Gaps | None = None
    lacking: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnMap:
    """A domain's model coordinates are ``(x - centre) / scale``, times ``basis`` if it has one.

    x is a row of the user's table as ``table`` encodes it. A basis holds principal axes, which come
    with a ``stretch``, or else the numbers that vary and each category's contrasts. For the dense
    prior it holds every axis of the rows and, if ``spare``, one more that stands for all the rest.
    """

    names: list[str] | None
    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None = None
    stretch: np.ndarray | None = None
    table: TableMap | None = None
    spare: bool = False
    covariates: list[int] = field(default_factory=list)

    @property
    def reading(self) -> TableMap:
        """``table``, or that of plain numbers."""
        return self.table or TableMap(Encoding.numeric(len(self.centre), self.names))

    @property
    def categories(self) -> list[slice]:
        """The columns of x that hold each category's levels."""
        return list(self.table.encoding.blocks.values()) if self.table else []

    def spread(self, missing: np.ndarray, count: int | None = None) -> np.ndarray:
        """`Gaps.spread` in the model's coordinates, and after those in any covariates."""
        assert self.table and self.table.gaps
        vectors = self.table.gaps.spread(missing, count) / self.scale
        inside = vectors if self.basis is None else vectors @ self.basis
        return np.concatenate([inside, vectors[..., self.covariates]], axis=-1)

    def covariate_values(self, rows: np.ndarray) -> np.ndarray | None:
        """The centred, scaled columns of x that act outside the directions, if any do."""
        own = self.covariates
        return (rows[:, own] - self.centre[own]) / self.scale[own] if own else None

    def with_covariates_of(self, other: "ColumnMap") -> "ColumnMap":
        """The domains share a covariate's slope, so they must share its units."""
        centre, scale = self.centre.copy(), self.scale.copy()
        centre[self.covariates] = other.centre[other.covariates]
        scale[self.covariates] = other.scale[other.covariates]
        return replace(self, centre=centre, scale=scale)

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        scaled = (rows - self.centre) / self.scale
        return scaled if self.basis is None else scaled @ self.basis

    def directions(self, frame: np.ndarray) -> np.ndarray:
        """A frame of the model's as an orthonormal basis in the user's units, in the same order."""
        columns = (frame if self.basis is None else self.basis @ frame) / self.scale[:, None]
        basis, triangle = np.linalg.qr(columns)
        return basis * np.where(np.diag(triangle) < 0, -1.0, 1.0)

    def columns_of(self, directions: np.ndarray) -> np.ndarray:
        """Directions (p, d) in the user's units, in the model's columns."""
        columns = directions * self.scale[:, None]
        return columns if self.basis is None else self.basis.T @ columns


def all_rows(domain: Domain) -> np.ndarray:
    """The labelled and unlabelled rows, or a fixed random subset of very many."""
    if len(domain.y) + len(domain.unlabelled) <= MOST_ROWS:
        return np.vstack([domain.X, domain.unlabelled])
    rng = np.random.default_rng(0)
    some, others = (
        np.sort(rng.permutation(len(x))[:MOST_ROWS]) for x in (domain.y, domain.unlabelled)
    )
    return np.vstack([domain.rows(some), domain.unlabelled[others]])


def learn_columns(
    domains: list[Domain],
    standardize: bool,
    categories: Sequence[slice] = (),
    weights: np.ndarray | None = None,
) -> ColumnMap:
    """The map that centres and scales all the rows of domains with the same columns.

    A category's levels share a scale, at which its contrasts have unit variance on average. A rare
    level then varies little, and so is shrunk. ``weights`` go with a lone domain's labelled rows.
    """
    if domains[0].p > MOST_COLUMNS:
        raise ValueError(
            f"There are {domains[0].p:,} columns, and the limit is {MOST_COLUMNS:,}. Select or "
            "reduce them first."
        )
    parts = []
    for domain in domains:
        if weights is not None:
            mean = domain.X[0] + np.average(domain.X - domain.X[0], axis=0, weights=weights)
            parts.append((weights.sum(), mean, np.average((domain.X - mean) ** 2, 0, weights)))
        elif domain.n and not (domain.complete and domain.n * domain.p < max(2**23, domain.p**2)):
            variances = np.diag(domain.scatter) / domain.n
            parts.append((domain.n, domain.mean, variances))
        elif domain.n:
            parts.append((domain.n, domain.mean, np.mean((domain.X - domain.mean) ** 2, axis=0)))
        if len(rows := domain.unlabelled):
            parts.append((len(rows), rows[0] + (rows - rows[0]).mean(0), (rows - rows[0]).var(0)))
    counts, means, variances = map(np.array, zip(*parts, strict=True))
    centre = means[0] + counts @ (means - means[0]) / counts.sum()
    variance = counts @ (variances + (means - centre) ** 2) / counts.sum()
    if not np.isfinite(variance).all():
        raise ValueError("A column's values are too large to square. Rescale it.")
    # Rounding alone must not be blown up into a feature.
    varies = variance > (1e-14 * centre) ** 2
    if not varies.any():
        extent = "its only row" if counts.sum() == 1 else "its rows"
        raise ValueError(f"Every feature of a domain is constant over {extent}.")
    scale = np.where(varies, np.sqrt(variance), np.maximum(np.abs(centre), 1.0))
    for block in categories:
        scale[block] = np.sqrt(variance[block].sum() / max(varies[block].sum() - 1, 1)) or 1.0
    overall = np.full(len(centre), np.sqrt(variance[varies].mean()))
    return ColumnMap(domains[0].columns, centre, scale if standardize else overall)
