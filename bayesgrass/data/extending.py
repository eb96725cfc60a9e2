"""Adding rows and classes to a domain."""

from typing import Any

import numpy as np

from .domain import Domain, _with_labels, match_domains
from .moments import Moments, merge
from .rows import Rows


def extended(domain: Domain, X: np.ndarray, y: np.ndarray, unlabelled: np.ndarray) -> Domain:
    """The domain with more rows, under its own labels and cuts. Any soft labels are dropped.

    If it holds only a subsample of its rows, the new ones enter its moments alone.
    """
    if domain.complete:
        y = np.concatenate([domain.y.astype(object), y.astype(object)])
        return _like(
            domain, np.vstack([domain.X, X]), y, np.vstack([domain.unlabelled, unlabelled])
        )
    if domain.has_soft_labels:
        raise ValueError("Rows cannot be added to Dask input that was given soft labels.")
    if not len(y):
        return domain
    more = _like(domain, X, y, unlabelled[:0])
    counts, means, scatters = merge(
        *(Moments(k.counts, k.means, k.scatters) for k in (domain, more))
    )
    is_numeric = domain.kind == "continuous"
    return domain._replace(
        counts=counts,
        means=means,
        _scatters=scatters,
        _joint=merge(domain._joint_moments, more._joint_moments) if is_numeric else None,
        _hash=int(domain.fingerprint, 16) + int(more.fingerprint, 16),
    )


def emptied(domain: Domain) -> Domain:
    """A domain with the same columns, labels and cuts, and no rows."""
    none = Rows(np.zeros((0, domain.p)))
    rows = {"_rows": none, "_unlabelled": none, "y": domain.y[:0], "codes": domain.codes[:0]}
    moments = {"counts": 0 * domain.counts, "means": 0 * domain.means}
    return domain._replace(**rows, **moments, _scatters=None, _joint=None, _hash=None)


def with_classes(domains: list[Domain], classes: Any) -> list[Domain]:
    """The domains with these labels, some of which may have no row yet."""
    declared = Domain(np.zeros((len(classes), 1)), classes, kind="classes")
    if unknown := [label for label in domains[0].labels if label not in declared.labels]:
        raise ValueError(f"y holds {unknown[0]!r}, which is not among classes.")
    return match_domains([*domains, declared])[:-1]


def _like(domain: Domain, X: np.ndarray, y: np.ndarray, unlabelled: np.ndarray) -> Domain:
    responses = np.append(y.astype(object), [None] * len(unlabelled))
    made = Domain(np.vstack([X, unlabelled]), responses, kind=domain.kind, slices=domain.cuts)
    return _with_labels(made, domain.labels)._replace(columns=domain.columns)
