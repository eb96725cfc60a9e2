"""The data of a fit, in the model's columns. There is nothing statistical here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data import Domain, match_domains
from ..data.responses import as_continuous, read_response
from .columns import ColumnMap, TableMap, learn_columns


class RowData(NamedTuple):
    """What comes with rows beside their features and responses, or None where it was not given.

    ``groups`` are positions in `Design.group_labels`, or −1 for a new group. ``covariates`` is
    (rows, k), centred and scaled. ``missing`` marks the cells of the encoded table that were
    missing, and now hold their means: see `ColumnMap.spread`.
    """

    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    exposure: np.ndarray | None = None
    covariates: np.ndarray | None = None
    missing: np.ndarray | None = None

    def take(self, which: slice | np.ndarray) -> "RowData":
        return RowData(*(None if values is None else values[which] for values in self))


class Cases(NamedTuple):
    """Rows in the model's columns, of the domain at position ``domain``, or of a new one at −1."""

    domain: int
    X: np.ndarray
    extras: RowData = RowData()

    def take(self, which: slice | np.ndarray) -> "Cases":
        return self._replace(X=self.X[which], extras=self.extras.take(which))


class Focus(NamedTuple):
    """The "sparse" or "dense" ``prior`` that wide columns are kept whole for.

    A rough first fit to all of them would interpolate, so it looks within the span of
    ``directions`` (p, k). ``power`` is a guess at the dense prior's. No posterior depends on these.
    """

    prior: str
    directions: np.ndarray | None = None
    power: float = 0.0


@dataclass(frozen=True)
class Design:
    """Any number of named domains, each with the map that brought it to the model's columns.

    ``row_data``, if there is any, goes with each domain's labelled rows.
    """

    names: list[Any]
    domains: list[Domain]
    maps: list[ColumnMap]
    row_data: list[RowData] | None = None
    group_labels: list[Any] | None = None
    focus: Focus | None = None

    def extras(self, index: int) -> RowData:
        return RowData() if self.row_data is None else self.row_data[index]

    @property
    def labelled(self) -> list[int]:
        """The positions of the domains that have a labelled row."""
        return [index for index, domain in enumerate(self.domains) if domain.n]

    def cases(self, index: int, which: slice | np.ndarray = slice(None)) -> Cases:
        """Some of a domain's labelled rows."""
        return Cases(index, self.domains[index].rows(which), self.extras(index).take(which))

    def responses(self, index: int) -> np.ndarray:
        """A domain's responses as a law takes them: numbers, or each class's position."""
        domain = self.domains[index]
        return domain.y if domain.kind == "continuous" else domain.codes

    def read_responses(self, y: Any, count: int) -> np.ndarray:
        """A user's responses for ``count`` new rows, in the form of `responses`."""
        values, known = read_response(y)
        if len(known) != count:
            raise ValueError(f"X has {count} rows but y has {len(known)}: lengths differ.")
        if not known.all():
            raise ValueError(f"y is missing in row {known.argmin()}, so it has no density.")
        if self.domains[0].kind == "continuous":
            return as_continuous(values)
        labels = self.domains[0].labels
        codes = pd.Index(labels).get_indexer(values)
        if (codes < 0).any():
            row = int(codes.argmin())
            raise ValueError(
                f"y is {values.tolist()[row]!r} in row {row}, which is none of the fitted classes "
                f"{labels[:10]}."
            )
        return codes

    def scaled(self, *, standardize: bool, pooled: bool) -> "Design":
        """Each domain centred and scaled by all its rows or, if ``pooled``, by everyone's."""
        categories = self.maps[0].categories if self.maps[0].basis is None else ()
        common = learn_columns(self.domains, standardize, categories) if pooled else None
        domains, maps = [], []
        for domain, old in zip(self.domains, self.maps, strict=True):
            own = common or learn_columns(
                [domain], standardize, old.categories if old.basis is None else ()
            )
            domains.append(domain.transformed(own.centre, 1 / own.scale))
            maps.append(replace(own, names=domain.columns, table=old.table))
        return replace(self, domains=domains, maps=maps)

    def only(self, index: int) -> "Design":
        """The design of one domain."""
        own = slice(index, index + 1)
        parts = {"names": self.names[own], "domains": self.domains[own], "maps": self.maps[own]}
        return replace(self, **parts, row_data=self.row_data and self.row_data[own])

    def hiding(self, hidden: dict[int, np.ndarray]) -> "Design":
        """The design in which some labelled rows, by domain, have lost their responses."""
        domains, row_data = list(self.domains), self.row_data and list(self.row_data)
        for index, which in hidden.items():
            domain = domains[index]
            y = np.append(domain.y.astype(object), [None] * len(domain.unlabelled))
            y[which] = None
            rows = np.vstack([domain.X, domain.unlabelled])
            fewer = Domain(rows, y, kind=domain.kind, slices=domain.cuts)
            domains[index] = match_domains([self.domains[0], fewer])[1]
            if row_data:
                row_data[index] = row_data[index].take(np.delete(np.arange(len(domain.y)), which))
        return replace(self, domains=domains, row_data=row_data)


def raw_design(
    names: list[Any], domains: list[Domain], tables: Sequence[TableMap | None] = ()
) -> Design:
    """Domains in the user's own columns."""
    maps = [
        ColumnMap(one.columns, np.zeros(one.p), np.ones(one.p), table=table)
        for one, table in zip_longest(domains, tables)
    ]
    return Design(names, domains, maps)


def same_columns(source: Domain, target: Domain) -> bool:
    """Whether two domains have as many columns, and no names that differ."""
    named_apart = source.columns and target.columns and source.columns != target.columns
    return source.p == target.p and not named_apart
