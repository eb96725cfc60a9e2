"""The data of a fit, in the model's columns. There is nothing statistical here."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data import Domain, match_domains
from ..data.responses import as_continuous, read_response
from .columns import ColumnMap, learn_columns


class Cases(NamedTuple):
    """Rows of the domain at position ``domain``, in the model's columns."""

    domain: int
    X: np.ndarray

    def take(self, which: slice | np.ndarray) -> "Cases":
        return self._replace(X=self.X[which])


@dataclass(frozen=True)
class Design:
    """Any number of named domains, each with the map that brought it to the model's columns."""

    names: list[Any]
    domains: list[Domain]
    maps: list[ColumnMap]

    @property
    def labelled(self) -> list[int]:
        """The positions of the domains that have a labelled row."""
        return [index for index, domain in enumerate(self.domains) if domain.n]

    def cases(self, index: int, which: slice | np.ndarray = slice(None)) -> Cases:
        """Some of a domain's labelled rows."""
        return Cases(index, self.domains[index].rows(which))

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
        common = learn_columns(self.domains, standardize) if pooled else None
        domains, maps = [], []
        for domain in self.domains:
            own = common or learn_columns([domain], standardize)
            domains.append(domain.transformed(own.centre, 1 / own.scale))
            maps.append(replace(own, names=domain.columns))
        return replace(self, domains=domains, maps=maps)

    def only(self, index: int) -> "Design":
        """The design of one domain."""
        return Design([self.names[index]], [self.domains[index]], [self.maps[index]])

    def hiding(self, hidden: dict[int, np.ndarray]) -> "Design":
        """The design in which some labelled rows, by domain, have lost their responses."""
        domains = list(self.domains)
        for index, which in hidden.items():
            domain = domains[index]
            y = np.append(domain.y.astype(object), [None] * len(domain.unlabelled))
            y[which] = None
            rows = np.vstack([domain.X, domain.unlabelled])
            fewer = Domain(rows, y, kind=domain.kind, slices=domain.cuts)
            domains[index] = match_domains([self.domains[0], fewer])[1]
        return replace(self, domains=domains)


def raw_design(names: list[Any], domains: list[Domain]) -> Design:
    """Domains in the user's own columns."""
    maps = [ColumnMap(one.columns, np.zeros(one.p), np.ones(one.p)) for one in domains]
    return Design(names, domains, maps)


def same_columns(source: Domain, target: Domain) -> bool:
    """Whether two domains have as many columns, and no names that differ."""
    named_apart = source.columns and target.columns and source.columns != target.columns
    return source.p == target.p and not named_apart
