"""The rows of several domains, cut into chunks of one length that each lie in one domain.

A graph then treats all the domains in one batch, and does not grow with their number.
"""

from typing import Any, NamedTuple, Self

import numpy as np

LENGTHS = (16, 32, 64, 128, 208)
# What a chunk costs beyond its rows, in rows.
OVERHEAD = 24


class Chunks(NamedTuple):
    """``rows`` (chunks, length) numbers the rows through all the domains.

    A domain's last chunk is filled up with copies of its last row, which are not ``real``.
    """

    owners: np.ndarray
    rows: np.ndarray
    real: np.ndarray

    @classmethod
    def of(cls, sizes: list[int]) -> Self:
        lengths = [*LENGTHS, max(sizes)]
        costs = [sum(-(-size // one) for size in sizes) * (one + OVERHEAD) for one in lengths]
        length, ends = lengths[int(np.argmin(costs))], np.cumsum(sizes)
        starts = [np.arange(end - size, end, length) for size, end in zip(sizes, ends, strict=True)]
        owners = np.repeat(np.arange(len(sizes)), list(map(len, starts)))
        rows, last = np.concatenate(starts)[:, None] + np.arange(length), ends[owners, None] - 1
        return cls(owners, np.minimum(rows, last), rows <= last)

    def cut(self, values: np.ndarray) -> np.ndarray:
        """From (k, rows) to (chunks, k, length)."""
        return np.ascontiguousarray(values[:, self.rows].swapaxes(0, 1))

    def joined(self, values: Any) -> Any:
        """From a tensor (chunks, k, length or 1) to (k, chunks × length)."""
        whole = values + np.zeros(self.rows.shape[1]) if values.type.shape[-1] == 1 else values
        return whole.swapaxes(0, 1).reshape((values.type.shape[1], self.rows.size))

    def spread(self, values: Any) -> Any:
        """From a tensor with a first axis of domains to one with a first axis of chunks."""
        count, *rest = values.type.shape
        # A product is far quicker than indexing, above all in the gradient.
        chosen = np.eye(count)[self.owners] @ values.reshape((count, int(np.prod(rest))))
        return chosen.reshape((len(self.owners), *rest))
