"""The data of a fit, in the model's columns. There is nothing statistical here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data import Domain
from ..data.domain import domain_like
from ..data.responses import as_continuous, read_response
from ..words import some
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

    @staticmethod
    def joined(parts: list["RowData"]) -> "RowData":
        """The rows of each in turn. The gaps of tables that may differ are left out."""
        fields = zip(*(part[:4] for part in parts), strict=True)
        return RowData(*(None if own[0] is None else np.concatenate(own) for own in fields))


class Membership(NamedTuple):
    """Domains from one population: their names, and each row's position among those."""

    names: list[Any]
    labelled: np.ndarray
    unlabelled: np.ndarray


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

    ``row_data``, if there is any, goes with each domain's labelled rows. A design with a
    ``membership`` starts as one table, so that its columns are treated alike, and is then `split`.
    """

    names: list[Any]
    domains: list[Domain]
    maps: list[ColumnMap]
    row_data: list[RowData] | None = None
    group_labels: list[Any] | None = None
    focus: Focus | None = None
    membership: Membership | None = None

    def extras(self, index: int) -> RowData:
        return RowData() if self.row_data is None else self.row_data[index]

    @property
    def is_open(self) -> bool:
        """Whether the domains come from a population, so that there may be new ones."""
        return self.membership is not None

    @property
    def has_levels(self) -> bool:
        """Whether there is anything that only a sampled link can take."""
        given = any(values is not None for values in self.extras(0)[:4])
        return self.is_open or given or bool(self.maps[0].covariates)

    def position(self, domain: Any) -> int:
        """That of a named domain. None means a new one if there may be, and else the last."""
        if domain is None:
            return -1 if self.is_open else len(self.names) - 1
        if domain in self.names:
            return self.names.index(domain)
        if self.is_open:
            raise ValueError(
                f"domain must be one of {some(self.names)}; got {domain!r}. Leave it out for a "
                "new domain."
            )
        if domain == "target":
            raise ValueError("domain='target' needs a fit that was given X_target.")
        raise ValueError(f"domain must be 'source' or 'target'; got {domain!r}.")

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

    def read_responses(self, y: Any, count: int | None) -> np.ndarray:
        """A user's responses for ``count`` new rows, in the form of `responses`."""
        values, known = read_response(y)
        if count not in (None, len(known)):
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
        """Each domain centred and scaled by all its rows or, if ``pooled``, by everyone's.

        Covariates move to the row data, and leave zeros that no direction can use.
        """
        weights = self.extras(0).weights

        def learnt(domains: list[Domain], old: ColumnMap) -> ColumnMap:
            categories = old.categories if old.basis is None else ()
            return learn_columns(domains, standardize, categories, weights)

        common = learnt(self.domains, self.maps[0]) if pooled else None
        domains, row_data = [], []
        maps: list[ColumnMap] = []
        for index, (domain, old) in enumerate(zip(self.domains, self.maps, strict=True)):
            own = common or learnt([domain], old)
            own = replace(own, names=domain.columns, table=old.table, covariates=old.covariates)
            if maps and own.covariates:
                own = own.with_covariates_of(maps[0])
            factors, extras = 1 / own.scale, self.extras(index)
            if own.covariates:
                factors[own.covariates] = 0.0
                extras = extras._replace(covariates=own.covariate_values(domain.X))
            domains.append(domain.transformed(own.centre, factors))
            maps.append(own)
            row_data.append(extras)
        has_data = self.row_data is not None or bool(self.maps[0].covariates)
        return replace(self, domains=domains, maps=maps, row_data=row_data if has_data else None)

    def split(self) -> "Design":
        """The domains that ``membership`` finds in the one table."""
        assert self.membership is not None
        (names, labelled, unlabelled), (whole,) = self.membership, self.domains
        masks = [(labelled == k, unlabelled == k) for k in range(len(names))]
        domains = [domain_like(whole, own, whole.unlabelled[rest]) for own, rest in masks]
        row_data = [self.extras(0).take(own) for own, _ in masks]
        maps = self.maps * len(names)
        return replace(self, names=names, domains=domains, maps=maps, row_data=row_data)

    def only(self, index: int) -> "Design":
        """The design of one domain."""
        own = slice(index, index + 1)
        one = replace(self, names=self.names[own], domains=self.domains[own], maps=self.maps[own])
        return replace(one, row_data=self.row_data and self.row_data[own], membership=None)

    def hiding(self, hidden: dict[int, np.ndarray]) -> "Design":
        """The design in which some labelled rows, by domain, have lost their responses."""
        domains, row_data = list(self.domains), self.row_data and list(self.row_data)
        for index, which in hidden.items():
            domain = domains[index]
            kept = np.delete(np.arange(len(domain.y)), which)
            domains[index] = domain_like(
                domain, kept, np.vstack([domain.X[which], domain.unlabelled])
            )
            if row_data:
                row_data[index] = row_data[index].take(kept)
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
