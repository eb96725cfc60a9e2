"""What the transformers that make frames share: a reference, and the form of the output."""

from typing import Any

import numpy as np
from scipy.linalg import qr
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ... import geometry
from ...data import checks
from ...geometry.frames import orientation, polar
from .inputs import by_name


def reference_basis(frame: np.ndarray) -> np.ndarray:
    """One basis for a span, whichever basis it came in, so that features are reproducible."""
    pivots = qr(frame.T, mode="r", pivoting=True)[1][: frame.shape[1]]
    return frame @ polar(frame[pivots].T)


def mean_frame(frames: np.ndarray) -> np.ndarray:
    """The orthogonalised mean, in its `reference_basis`.

    Frames that a transformer has aligned give it at once: it is the frame nearest their average.
    """
    mean = polar(frames.mean(axis=0))
    overlaps = mean.T @ frames
    if np.abs(overlaps - overlaps.mT).max() > 1e-10 or np.linalg.eigvalsh(overlaps).min() < 1e-6:
        mean = geometry.orthogonalized_mean(frames)
    return reference_basis(mean)


def check_specimens(estimator: Any, frames: np.ndarray, *, reset: bool) -> None:
    """Warn of frames far from the estimator's ``mean_``. With ``reset`` they set what is far."""
    cosines = np.square(estimator.mean_.T @ frames).sum(axis=(1, 2))
    distances = np.sqrt(np.maximum(frames.shape[2] - cosines, 0))
    if reset:
        estimator._far_limit = checks.far_limit(distances)
    checks.warn(checks.far_specimens(distances, estimator._far_limit), stacklevel=4)


class FrameMaker(TransformerMixin, BaseEstimator):
    """Turns specimens into orthonormal bases, and matches those to the training mean."""

    align: bool
    flatten: bool

    def _bases(self, X: Any, *, reset: bool) -> np.ndarray:
        """An orthonormal basis (r, s) for each specimen: its singular vectors unless aligned."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> "FrameMaker":
        """Find the mean frame of the training specimens. ``y`` is ignored."""
        self._learn(self._bases(by_name(self, X, True), reset=True))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Frames (n, r, s), or rows (n, r·s) with ``flatten`` or a DataFrame output."""
        check_is_fitted(self, "mean_")
        bases = self._bases(by_name(self, X, False), reset=False)
        check_specimens(self, bases, reset=False)
        return self._match(bases)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform`, with one decomposition of each specimen."""
        bases = self._bases(by_name(self, X, True), reset=True)
        self._learn(bases)
        return self._match(bases)

    def _learn(self, bases: np.ndarray) -> None:
        self.mean_ = reference_basis(geometry.orthogonalized_mean(bases))
        check_specimens(self, bases, reset=True)
        if not self.align:
            # Each singular vector is an axis without a sign, and so is their average.
            axes = np.linalg.svd(bases.transpose(2, 1, 0), full_matrices=False)[0][..., 0].T
            self._axes = axes * orientation(axes)

    def _match(self, bases: np.ndarray) -> np.ndarray:
        if self.align:
            frames = geometry.align(bases, self.mean_)
        else:
            frames = bases * np.copysign(1.0, (bases * self._axes).sum(axis=1, keepdims=True))
        chosen = getattr(self, "_sklearn_output_config", {})
        as_table = chosen.get("transform", get_config()["transform_output"]) != "default"
        return frames.reshape(len(frames), -1) if self.flatten or as_table else frames

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names of the flat columns: ``frame_<row>_<column>``."""
        check_is_fitted(self, "mean_")
        return np.array([f"frame_{i}_{j}" for i, j in np.ndindex(self.mean_.shape)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
