"""From frames back to rows, so that any scikit-learn model can follow."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from ... import geometry
from ...geometry.frames import complement, orientation
from ..settings import check_choice, check_number
from .base import mean_frame, reference_basis
from .inputs import read_frames

MEANS = {"orthogonalized": mean_frame, "karcher": geometry.karcher_mean}


class _FrameReader(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class TangentCoordinates(_FrameReader):
    """Coordinates of subspaces in the tangent space at their training mean.

    They do not depend on the basis of a frame, and their norm is its geodesic distance from the
    mean. A linear model on them is the tangent-space regression of Shaw (2014).

    ``X`` is a stack of frames (n, r, s), or the rows ``frames.reshape(n, -1)``.

    Parameters
    ----------
    mean : {"orthogonalized", "karcher"}
        Which mean to take.
    whiten : float in [0, 1]
        Above 0, turn to the principal axes of the training coordinates and divide each by its
        standard deviation to this power. The total variance is kept, and axes along which the
        training frames do not vary are dropped. 0.5 stops a few large modes of variation from
        ruling a kernel or a nearest-neighbour search.

    Attributes
    ----------
    mean_ : array (r, s)
        The point of tangency.

    Examples
    --------
    >>> frames = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 5, 2))).Q
    >>> TangentCoordinates().fit_transform(frames).shape
    (30, 6)
    """

    def __init__(self, *, mean: str = "orthogonalized", whiten: float = 0.0) -> None:
        self.mean = mean
        self.whiten = whiten

    def fit(self, X: Any, y: Any = None) -> "TangentCoordinates":
        """Find the mean of the training frames. ``y`` is ignored."""
        check_choice(self.mean, "mean", tuple(MEANS))
        check_number(self.whiten, "whiten", most=1)
        frames = read_frames(self, X, reset=True)
        self.mean_ = reference_basis(MEANS[self.mean](frames))
        r, s = self.mean_.shape
        self._n_features_out = s * (r - s)
        if self.whiten:
            self._fit_whitening(geometry.tangent_coordinates(self.mean_, frames))
        return self

    def _fit_whitening(self, rows: np.ndarray) -> None:
        _, lengths, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        kept = lengths > max(1e-8 * lengths[0], 1e-12)
        if not kept.any():
            raise ValueError(f"The {len(rows)} sample(s) span one subspace: nothing to whiten.")
        lengths, axes = lengths[kept], axes[kept]
        self._axes = axes.T * orientation(axes.T)
        factors = lengths**-self.whiten
        self._factors = factors * np.linalg.norm(lengths) / np.linalg.norm(lengths * factors)
        self._n_features_out = len(lengths)

    def transform(self, X: Any) -> np.ndarray:
        """Rows (n, s(r − s)); fewer columns with ``whiten``."""
        check_is_fitted(self, "mean_")
        rows = geometry.tangent_coordinates(self.mean_, read_frames(self, X, reset=False))
        return rows @ self._axes * self._factors if self.whiten else rows

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The frames (n, r, s) at these coordinates."""
        check_is_fitted(self, "mean_")
        rows = check_array(X)
        if rows.shape[1] != self._n_features_out:
            raise ValueError(f"X has {rows.shape[1]} coordinates, not {self._n_features_out}.")
        if self.whiten:
            rows = rows / self._factors @ self._axes.T
        steps = rows.reshape(len(rows), self.mean_.shape[1], -1).mT
        return geometry.exp(self.mean_, complement(self.mean_) @ steps)


class FrameDistances(_FrameReader):
    """Distances to each training frame, for models that take ``metric="precomputed"``.

    Followed by ``KNeighborsClassifier(1, metric="precomputed")`` this is the Procrustes nearest
    neighbour of Shaw (2014), whose "Procrustes distance" is the squared chordal one.

    ``X`` is a stack of frames (n, r, s), or the rows ``frames.reshape(n, -1)``.

    Parameters
    ----------
    metric : {"chordal", "geodesic"}
        The norm of the sines of the principal angles, or of the angles.

    Attributes
    ----------
    frames_ : array (n, r, s)
        The training frames.

    Examples
    --------
    >>> axes = np.eye(3)[:, :, None]
    >>> FrameDistances().fit(axes[:2]).transform(axes[1:])
    array([[1., 0.],
           [1., 1.]])
    """

    def __init__(self, *, metric: str = "chordal") -> None:
        self.metric = metric

    def fit(self, X: Any, y: Any = None) -> "FrameDistances":
        """Keep the training frames. ``y`` is ignored."""
        check_choice(self.metric, "metric", ("chordal", "geodesic"))
        self.frames_ = read_frames(self, X, reset=True).copy()
        self._n_features_out = len(self.frames_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Distances (n, training frames)."""
        check_is_fitted(self, "frames_")
        frames = read_frames(self, X, reset=False)
        return np.stack([geometry.distance(frame, self.frames_, self.metric) for frame in frames])
