"""Reducing a Dask collection to a domain's moments, a block of rows at a time.

Each block becomes a small summary, and the summaries merge in a tree. The features are read once.
A continuous response is read beforehand, alone, if its quantiles are needed for the cuts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from . import responses
from .moments import Moments, merge
from .rows import Rows, is_dask

MOST_KEPT_CELLS = 2**22
FEWEST_KEPT_ROWS = 2000


class Sample(NamedTuple):
    """Rows in their first order, each with a random key. The lowest keys are a uniform sample."""

    keys: np.ndarray
    rows: np.ndarray
    y: np.ndarray

    def thinned(self) -> "Sample":
        most = max(MOST_KEPT_CELLS // self.rows.shape[1], FEWEST_KEPT_ROWS)
        if len(self.keys) <= most:
            return self
        kept = np.sort(np.argpartition(self.keys, most)[:most])
        return Sample(*(part[kept] for part in self))

    def joined(self, other: "Sample") -> "Sample":
        # An empty response is of floats, which must not change the type of the labels.
        if not (len(self.keys) and len(other.keys)):
            return self if len(self.keys) else other
        return Sample(*map(np.concatenate, zip(self, other, strict=True))).thinned()


class Summary(NamedTuple):
    """What is kept of some blocks."""

    size: int
    labels: list[Any]
    moments: Moments
    joint: Moments | None
    hash: int
    labelled: Sample
    unlabelled: Sample


class _NotClassesError(Exception):
    """Whole numbers that were tried as classes turned out to be a measurement."""


def reduce_collection(
    in_memory: Callable[..., Any], X: Any, y: Any, kind: str, slices: Any
) -> dict[str, Any]:
    """The fields of ``Domain(X, y, kind=kind, slices=slices)``. ``in_memory`` makes a block's."""
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array, a row an observation; got {X.ndim} axes.")
    reduce = partial(_reduce, in_memory, _paired_blocks(X, y))
    if kind == "auto" and is_dask(y) and getattr(y, "dtype", np.dtype(float)).kind != "f":
        try:
            return reduce("classes", None, guessed=True)
        except _NotClassesError:
            pass
    given = np.empty(0)
    if y is not None and kind != "classes" and np.ndim(slices) == 0:
        given = responses.read_response(y.compute() if is_dask(y) else y)[0]
    kind = responses.guess_kind(given) if kind == "auto" else kind
    if kind == "classes":
        return reduce(kind, None)
    return reduce(kind, responses.find_cuts(responses.as_continuous(given), slices))


def _paired_blocks(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """Delayed blocks of whole rows, each with its responses."""
    rows = _blocks(X)
    if y is None:
        return [(block, None) for block in rows]
    lengths = _known_lengths(X)
    if is_dask(y):
        if lengths and _known_lengths(y):
            _check_lengths(sum(lengths), y.shape[0])
            y = y.rechunk({0: lengths})
        if len(parts := _blocks(y)) == len(rows):
            return list(zip(rows, parts, strict=True))
        y = y.compute()
    lengths = lengths or dask.compute(*map(dask.delayed(len), rows))
    _check_lengths(sum(lengths), len(y))
    ends = np.cumsum(lengths)
    parts = [
        getattr(y, "iloc", y)[end - length : end] for length, end in zip(lengths, ends, strict=True)
    ]
    return [
        (block, dask.delayed(part, traverse=False)) for block, part in zip(rows, parts, strict=True)
    ]


def _blocks(collection: Any) -> list[Any]:
    if hasattr(type(collection), "chunks") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    # Optimised apart, X and y would each load the partitions that they share.
    blocks = collection.to_delayed(optimize_graph=False)
    return blocks if isinstance(blocks, list) else blocks.ravel().tolist()


def _known_lengths(collection: Any) -> tuple[int, ...]:
    known = hasattr(type(collection), "chunks") and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else ()


def _check_lengths(rows: int, given: int) -> None:
    if rows != given:
        raise ValueError(f"X has {rows} rows but y has {given}: lengths differ.")


def _reduce(
    in_memory: Callable[..., Any],
    blocks: list[tuple[Any, Any]],
    kind: str,
    cuts: np.ndarray | None,
    *,
    guessed: bool = False,
) -> dict[str, Any]:
    summarise, combine = dask.delayed(_summarise), dask.delayed(_combine)
    parts = [
        summarise(in_memory, *pair, index, kind, cuts, guessed) for index, pair in enumerate(blocks)
    ]
    while len(parts) > 1:
        parts = [combine(guessed, *parts[first : first + 2]) for first in range(0, len(parts), 2)]
    summary = parts[0].compute()
    if summary is None:
        raise ValueError("X has no rows.")
    _, rows, y = summary.labelled
    return {
        "p": rows.shape[1],
        "kind": kind,
        "y": y,
        "codes": np.searchsorted(summary.labels if cuts is None else cuts, y),
        "complete": len(rows) + len(summary.unlabelled.rows) == summary.size,
        "labels": summary.labels,
        "cuts": cuts,
        "counts": summary.moments.counts,
        "means": summary.moments.means,
        "_rows": Rows(rows),
        "_unlabelled": Rows(summary.unlabelled.rows),
        "_scatters": summary.moments.scatters,
        "_joint": summary.joint,
        "_hash": summary.hash,
    }


def _summarise(
    in_memory: Callable[..., Any],
    X: Any,
    y: Any,
    index: int,
    kind: str,
    cuts: np.ndarray | None,
    guessed: bool,
) -> Summary | None:
    if len(X) == 0 and (y is None or len(y) == 0):
        return None
    try:
        if guessed:
            _require_classes(responses.read_response(y)[0])
        block = in_memory(X, y, kind=kind, slices=cuts)
    except ValueError as error:
        raise ValueError(f"In block {index} of the Dask collection: {error}") from None
    rng, others = np.random.default_rng(index), block.unlabelled
    return Summary(
        len(X),
        block.labels,
        Moments(block.counts, block.means, block.scatters),
        None if cuts is None else block._joint_moments,
        int(block.fingerprint, 16),
        Sample(rng.random(block.n), block.X, block.y).thinned(),
        Sample(rng.random(len(others)), others, np.zeros(len(others))).thinned(),
    )


def _combine(guessed: bool, a: Summary | None, b: Summary | None = None) -> Summary | None:
    if a is None or b is None:
        return a or b
    labels = responses.join_labels([a.labels, b.labels])
    if guessed:
        _require_classes(np.array(labels))
    responses.check_group_count(len(labels))
    position = {label: index for index, label in enumerate(labels)}
    placed = [
        part.moments.placed([position[label] for label in part.labels], len(labels))
        for part in (a, b)
    ]
    return Summary(
        a.size + b.size,
        labels,
        merge(*placed),
        None if a.joint is None or b.joint is None else merge(a.joint, b.joint),
        a.hash + b.hash,
        a.labelled.joined(b.labelled),
        a.unlabelled.joined(b.unlabelled),
    )


def _require_classes(y: np.ndarray) -> None:
    if responses.guess_kind(np.unique(y)) != "classes":
        raise _NotClassesError
