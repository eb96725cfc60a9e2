"""One data set: its checked rows, its classes or slices, and their moments."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from . import responses
from .moments import (
    Moments,
    group_moments,
    joint_moments,
    merge,
    place,
    soft_moments,
    weighted_mean,
    weighted_scatter,
)
from .rows import Rows, apply, as_matrix, check_finite, column_names, hash_rows, is_dask, read_only

if TYPE_CHECKING:
    import xarray as xr

# A larger array is not copied: it is reduced at once, a block at a time.
MOST_COPIED_CELLS = 2**23
MOST_SCATTER_BYTES = 2**32


class Domain:
    """Rows of features with a response, reduced to the moments that the models need.

    A domain never centres or scales its rows.

    Parameters
    ----------
    X : array, DataFrame, or a Dask array or DataFrame, shape (n, p)
        Finite numbers. An array of over 8 million cells is kept by reference, so do not change it
        afterwards. Dask input is reduced in one pass, and a uniform subsample of up to 4 million
        cells is kept. A response that has to be cut at its quantiles is read once more, alone.
    y : array of shape (n,), optional
        Class labels or numbers. NaN, None or empty text marks an unlabelled row.
    kind : {"auto", "classes", "continuous"}
        "auto" takes text, booleans, categoricals and up to 20 distinct whole numbers for classes,
        and anything else, or any numbers given with ``slices``, for a continuous response.
    slices : int or increasing numbers, optional
        How many slices of about equal size to cut a continuous response into, or the cuts. A value
        on a cut goes to the lower slice. The default is √n / 2 slices, from 2 to 10.

    Attributes
    ----------
    p, n : int
        The number of columns, and of labelled rows.
    columns : list of str or None
    kind : {"classes", "continuous"}
    X, y, codes : arrays
        The labelled rows, their responses, and the index of each one's class or slice.
    unlabelled : array of shape (m, p)
    complete : bool
        False if ``X`` or ``unlabelled`` is a subsample. The moments always cover every row.
    labels : list
        The sorted class labels, or the slice numbers.
    cuts : array or None
    counts, means, scatters : arrays of shape (C,), (C, p) and (C, p, p)
        Of each class or slice. A scatter is a sum of squares about the mean.

    Examples
    --------
    >>> domain = Domain([[0.0], [2.0], [5.0], [9.0]], ["cat", "cat", "dog", None])
    >>> domain.labels, domain.counts.tolist(), domain.means.tolist(), len(domain.unlabelled)
    (['cat', 'dog'], [2, 1], [[1.0], [5.0]], 1)
    """

    p: int
    columns: list[str] | None
    kind: str
    y: np.ndarray
    codes: np.ndarray
    complete: bool
    labels: list[Any]
    cuts: np.ndarray | None
    counts: np.ndarray
    means: np.ndarray
    _rows: Rows
    _unlabelled: Rows
    _guessed: bool = False
    # These are set where the rows in hand would not give them, or would take long to.
    _scatters: np.ndarray | None = None
    _joint: Moments | None = None
    _hash: int | None = None

    def __init__(self, X: Any, y: Any = None, *, kind: str = "auto", slices: Any = None) -> None:
        if kind not in responses.KINDS:
            raise ValueError(f"kind must be one of {responses.KINDS}; got {kind!r}.")
        if kind == "classes" and slices is not None:
            raise ValueError("slices applies to a continuous response, but kind is 'classes'.")
        if kind == "auto" and slices is not None:
            kind = "continuous"
        if kind == "auto" and responses.is_categorical(y):
            kind = "classes"
        self.columns, self._guessed = column_names(X), kind == "auto"
        if is_dask(X):
            from .streaming import reduce_collection

            vars(self).update(reduce_collection(Domain, X, y, kind, slices))
            return
        values = as_matrix(X)
        if len(values) == 0:
            raise ValueError("X has no rows.")
        check_finite(values, "X", self.columns)
        self.y, labelled = responses.read_response(np.full(len(values), np.nan) if y is None else y)
        if len(labelled) != len(values):
            raise ValueError(f"X has {len(values)} rows but y has {len(labelled)}: lengths differ.")
        if values.size <= MOST_COPIED_CELLS:
            values = np.array(values, dtype=float, order="C")
        self.p, self.complete = values.shape[1], True
        self._rows = Rows(values, None if labelled.all() else np.flatnonzero(labelled))
        self._unlabelled = Rows(values, np.flatnonzero(~labelled))
        self._group(responses.guess_kind(self.y) if kind == "auto" else kind, slices)

    def _group(self, kind: str, slices: Any) -> None:
        """Sort the labelled rows into classes or slices, and take their moments."""
        self.kind, self.cuts, self._scatters = kind, None, None
        if kind == "continuous":
            self.y = responses.as_continuous(self.y)
            self.cuts = responses.find_cuts(self.y, slices)
        self.labels, self.codes = responses.encode(self.y, self.cuts)
        size = len(self.labels)
        if self._rows.values.size > MOST_COPIED_CELLS and len(self.y) > size * self.p:
            parts = (group_moments(X, self.codes[part], size) for part, X in self._rows.blocks())
            self.counts, self.means, self._scatters = reduce(merge, parts)
        else:
            X = self._rows.take()
            self.counts = np.bincount(self.codes, minlength=size)
            means = [weighted_mean(X[self.codes == code]) for code in range(size)]
            self.means = np.reshape(means, (size, self.p))

    def _replace(self, **changes: Any) -> "Domain":
        """A copy with some fields changed, and nothing cached."""
        other = object.__new__(Domain)
        fields = {name: getattr(self, name) for name in Domain.__annotations__}
        vars(other).update(fields | changes)
        return other

    def __repr__(self) -> str:
        groups = "classes" if self.kind == "classes" else "slices"
        return f"Domain(n={self.n}, p={self.p}, {groups}={len(self.labels)})"

    @property
    def n(self) -> int:
        """The number of labelled rows; with soft labels, their total weight."""
        return self.counts.sum().item()

    @property
    def has_soft_labels(self) -> bool:
        """Whether unlabelled rows count in the classes, by weights rather than whole rows."""
        return self.counts.dtype.kind == "f"

    @cached_property
    def X(self) -> np.ndarray:
        """The labelled rows."""
        return self._rows.take()

    @cached_property
    def unlabelled(self) -> np.ndarray:
        """The rows that have no response."""
        return self._unlabelled.take()

    @property
    def positions(self) -> np.ndarray | None:
        """Where the labelled rows stood among all the rows, if some had no label."""
        return self._rows.index

    def rows(self, which: slice | np.ndarray) -> np.ndarray:
        """``X[which]``, without ever building all of ``X``."""
        return self._rows.take(which)

    @cached_property
    def scatters(self) -> np.ndarray:
        """Each class's sum of squares about its mean, shape (C, p, p)."""
        if self._scatters is not None:
            return read_only(self._scatters)
        size = 8 * len(self.labels) * self.p**2
        if size > MOST_SCATTER_BYTES:
            raise ValueError(
                f"The scatter matrices of {len(self.labels)} classes in {self.p} columns would "
                f"take {size / 2**30:.1f} GB. Reduce the columns first, as with PCA."
            )
        return read_only(group_moments(self.X, self.codes, len(self.labels)).scatters)

    @cached_property
    def within(self) -> np.ndarray:
        """The sum of the classes' scatters, shape (p, p)."""
        if self._scatters is not None:
            return read_only(self._scatters.sum(axis=0))
        return read_only(weighted_scatter(self.X, self.means[self.codes]))

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of the labelled rows."""
        return read_only(weighted_mean(self.means, self.counts))

    @cached_property
    def scatter(self) -> np.ndarray:
        """The labelled rows' sum of squares about their mean."""
        return read_only(self.within + weighted_scatter(self.means, self.mean, self.counts))

    @cached_property
    def _joint_moments(self) -> Moments:
        if self.kind != "continuous":
            raise ValueError("The response holds classes; pass kind='continuous' if it does not.")
        parts = (joint_moments(X, self.y[part]) for part, X in self._rows.blocks())
        return reduce(merge, parts) if self._joint is None else self._joint

    @property
    def joint_mean(self) -> np.ndarray:
        """The mean of [x, y], for a continuous response."""
        return read_only(self._joint_moments.means[0])

    @property
    def joint_scatter(self) -> np.ndarray:
        """The scatter of [x, y], for a continuous response."""
        return read_only(self._joint_moments.scatters[0])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labelled rows and responses. Their order and slicing do not count."""
        parts = (hash_rows(X, self.y[part]) for part, X in self._rows.blocks())
        return f"{(sum(parts) if self._hash is None else self._hash) % 2**64:016x}"

    def transformed(self, centre: Any, matrix: Any) -> "Domain":
        """The domain of ``(x - centre) @ matrix``. A vector stands for a diagonal matrix."""
        centre, matrix = np.array(centre, dtype=float), np.array(matrix, dtype=float)
        if centre.shape not in [(), (self.p,)] or matrix.ndim > 2 or matrix.shape[:1] != (self.p,):
            raise ValueError(
                f"A centre of shape {centre.shape} and a matrix of shape {matrix.shape} do not fit "
                f"{self.p} columns."
            )
        if not (np.isfinite(centre).all() and np.isfinite(matrix).all()):
            raise ValueError("The centre and the matrix must be finite.")
        centre = np.broadcast_to(centre, self.p)
        joint = self._joint
        if joint is not None:
            wider = np.append(matrix, 1.0) if matrix.ndim == 1 else np.pad(matrix, (0, 1))
            wider.flat[-1] = 1.0
            means = apply(joint.means - np.append(centre, 0.0), wider)
            joint = Moments(joint.counts, means, _congruent(joint.scatters, wider))
        # Nine digits, so that maps that differ by rounding alone give one fingerprint.
        rounded = [np.frexp(part) for part in (centre, matrix)]
        key = b"".join((m.round(9) + 0.0).tobytes() + e.tobytes() for m, e in rounded)
        return self._replace(
            p=matrix.shape[-1],
            columns=self.columns if matrix.ndim == 1 else None,
            means=apply(self.means - centre, matrix) * (self.counts > 0)[:, None],
            _rows=self._rows.mapped(centre, matrix),
            _unlabelled=self._unlabelled.mapped(centre, matrix),
            _scatters=None if self._scatters is None else _congruent(self._scatters, matrix),
            _joint=joint,
            _hash=int(hashlib.sha256(self.fingerprint.encode() + key).hexdigest()[:16], 16),
        )

    def with_soft_labels(self, memberships: Any) -> "Domain":
        """The domain in which unlabelled row i counts ``memberships[i, c]`` times in class c.

        ``n``, ``mean`` and ``scatter`` follow the class moments. ``X``, ``y`` and ``codes`` stay.
        """
        memberships = np.asarray(memberships, dtype=float)
        shape = (len(self._unlabelled), len(self.labels))
        if memberships.shape != shape:
            raise ValueError(f"memberships must have shape {shape}; got {memberships.shape}.")
        if not (np.isfinite(memberships).all() and (memberships >= 0).all()):
            raise ValueError("memberships must be finite and not negative.")
        hard = Moments(self.counts, self.means, self.scatters)
        counts, means, scatters = merge(hard, soft_moments(self.unlabelled, memberships))
        return self._replace(counts=counts, means=means, _scatters=scatters)

    def to_dataset(self) -> "xr.Dataset":
        """The domain as arrays and text, fit for netCDF."""
        from .storage import to_dataset

        return to_dataset(self)

    @staticmethod
    def from_dataset(dataset: "xr.Dataset") -> "Domain":
        """The domain that `to_dataset` stored."""
        from .storage import read_fields

        domain = object.__new__(Domain)
        vars(domain).update(read_fields(dataset))
        return domain


def _congruent(scatters: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    mapped = apply(apply(scatters, matrix).mT, matrix)
    return (mapped + mapped.mT) / 2


def match_domains(domains: Sequence[Domain]) -> list[Domain]:
    """Give the domains one list of labels, with a count of zero where a class is absent.

    The first domain sets the kind of response and the cuts, and its response must vary. The
    others may have one class, one row or no labelled row.
    """
    if len(domains) == 0 or not all(isinstance(domain, Domain) for domain in domains):
        raise TypeError("Expected one Domain or more: wrap the data as Domain(X, y).")
    first = domains[0]
    _require_variation(first)
    domains = [_grouped_like(domain, first) for domain in domains]
    labels = responses.join_labels([domain.labels for domain in domains])
    return [_with_labels(domain, labels) for domain in domains]


def domain_like(domain: Domain, which: np.ndarray, unlabelled: np.ndarray) -> Domain:
    """Some of a domain's labelled rows and other unlabelled ones, with its columns and labels."""
    y = np.append(domain.y[which].astype(object), [None] * len(unlabelled))
    part = Domain(np.vstack([domain.X[which], unlabelled]), y, kind=domain.kind, slices=domain.cuts)
    return _with_labels(part, domain.labels)._replace(columns=domain.columns, y=domain.y[which])


def _require_variation(domain: Domain) -> None:
    if domain.n == 0:
        raise ValueError("No row has a response: y is missing or all NaN.")
    if np.count_nonzero(domain.counts) > 1:
        return
    if domain.n == 1:
        raise ValueError("Only 1 sample has a response, which makes one class; two are needed.")
    if domain.kind == "classes":
        label = domain.labels[domain.counts.argmax()]
        raise ValueError(f"The response is constant: it has one class, {label!r}, and needs two.")
    if np.ptp(domain.y) == 0:
        raise ValueError(f"The response is constant (always {domain.y[0]:g}).")
    raise ValueError(f"The cuts {domain.cuts} leave every response in one slice.")


def _grouped_like(domain: Domain, first: Domain) -> Domain:
    if domain.kind == first.kind and np.array_equal(domain.cuts, first.cuts):  # type: ignore[arg-type]
        return domain
    whole = domain.y.dtype.kind != "f" or (domain.y == np.round(domain.y)).all()
    readable = domain._guessed and (first.kind == "continuous" or whole)
    if domain.kind != first.kind and domain.n > 0 and not readable:
        raise ValueError(
            f"The first domain's response is of kind {first.kind!r} but another's is of kind "
            f"{domain.kind!r}. Pass the same kind to both."
        )
    if domain.n != len(domain.y):
        raise ValueError(
            "A domain with soft labels, or one read from Dask, cannot be sliced again. Build it "
            "with the first domain's kind, and with slices=first.cuts."
        )
    other = domain._replace()
    other._group(first.kind, first.cuts)
    return other


def _with_labels(domain: Domain, labels: list[Any]) -> Domain:
    if list(map(repr, domain.labels)) == list(map(repr, labels)):
        return domain
    index = {label: position for position, label in enumerate(labels)}
    positions, size = [index[label] for label in domain.labels], len(labels)
    return domain._replace(
        labels=labels,
        codes=np.array(positions, dtype=np.intp)[domain.codes],
        counts=place(domain.counts, positions, size),
        means=place(domain.means, positions, size),
        _scatters=None if domain._scatters is None else place(domain._scatters, positions, size),
    )
