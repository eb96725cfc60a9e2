"""Scores of unit covariance, which depend on a frame through its span alone."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..geometry.frames import orientation
from .arrays import NUMPY, Arrays


class Whitening(NamedTuple):
    """The columns' mean and covariance S = axesᵀ·sds²·axes, frozen. Empty directions are left out.

    A frame η has the scores (ηᵀSη)^(−1/2)·ηᵀ(x − centre), up to a rotation that `basis` settles.
    """

    centre: np.ndarray
    axes: np.ndarray
    sds: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray | None = None) -> Self:
        shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
        centre = shares @ X
        _, sds, axes = np.linalg.svd((X - centre) * np.sqrt(shares)[:, None], full_matrices=False)
        kept = sds > 1e-8 * sds[0]
        return cls(centre, axes[kept], sds[kept])

    def within(self, directions: np.ndarray) -> tuple["Whitening", np.ndarray]:
        """That of the span of some directions (p, k), and the matrix that lifts its bases here."""
        frame = np.linalg.qr(directions).Q
        lift, sds, turn = np.linalg.svd(self.sds[:, None] * self.axes @ frame, full_matrices=False)
        kept, signs = sds > 1e-8 * sds[0], orientation(lift)
        axes = (frame @ turn.T * signs).T
        return Whitening(self.centre, axes[kept], sds[kept]), (lift * signs)[:, kept]

    def rows(self, X: np.ndarray) -> np.ndarray:
        """Rows within the span of the training rows, whitened and transposed: (rank, rows)."""
        return self.axes / self.sds[:, None] @ (X - self.centre).T

    def basis(self, frame: Any, reference: Any = None, xp: Arrays = NUMPY) -> Any:
        """The frame (..., rank, d) in whitened columns, so that its scores are ``basis.mT @ rows``.

        With a ``reference``, which is such a basis, it is turned to face that, and so depends on
        the span alone. Its first column is then the nearest in the span to the reference's first.
        """
        basis = xp.orthonormalize(self.sds[:, None] * self.axes @ frame)
        return basis if reference is None else basis @ xp.orthonormalize(basis.mT @ reference)

    def frame(self, basis: Any, xp: Arrays = NUMPY) -> Any:
        """The frame (..., p, d) within the training rows' span that has this basis."""
        return xp.orthonormalize(self.axes.T / self.sds @ basis)

    def projection(self, frame: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """The matrix (..., p, d) that takes any centred row, new ones too, to its scores."""
        return frame @ np.linalg.inv(basis.mT @ (self.sds[:, None] * self.axes @ frame))

    def scores(self, frame: np.ndarray, basis: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The scores (..., d, rows) of any rows, for draws of a frame and of its `basis`."""
        return self.projection(frame, basis).mT @ (X - self.centre).T
