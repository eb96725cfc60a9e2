"""Videos and image sets as points of a Grassmannian (Shaw 2014, chapter 3)."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..settings import check_count
from .base import FrameMaker
from .inputs import read_array, refuse, track_columns


class AppearanceFrames(FrameMaker):
    """Represent each set of images by the subspace of its leading singular vectors.

    The images are not centred, and their order does not matter. ``X`` is a stack
    (sets, images, pixels) or (sets, images, height, width); a list of such sets, which may hold
    different numbers of images; or flat rows, image after image, with ``n_pixels``.

    Parameters
    ----------
    n_components : int
        Dimension s of each subspace.
    n_pixels : int, optional
        Values in one image. Needed only for flat rows.
    align : bool
        Return the basis nearest to the training mean. If False, return the singular vectors with
        matched signs.
    flatten : bool
        Return rows (n, pixels·s) for models that take no stacks. So does ``set_output``.

    Attributes
    ----------
    mean_ : array (pixels, s)
        The orthogonalised mean of the training frames.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> videos = [rng.random((length, 4, 3)) for length in (9, 20, 14)]
    >>> AppearanceFrames(2).fit_transform(videos).shape
    (3, 12, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_pixels: int | None = None,
        align: bool = True,
        flatten: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_pixels = n_pixels
        self.align = align
        self.flatten = flatten

    def _bases(self, X: Any, *, reset: bool) -> np.ndarray:
        s = check_count(self.n_components, "n_components", 1)
        sets = self._sets(X, reset)
        if reset:
            self._image_shape = sets[0].shape[1:]
        expected, pixels = self._image_shape, int(np.prod(self._image_shape))
        if s >= pixels:
            raise ValueError(f"n_components={s} must be less than the {pixels} pixels of an image.")

        def check(bad: list, fault: Any) -> None:
            refuse(np.array(bad), fault, "Set")

        # A flattened image matches any image of its size, but a transposed one does not match.
        shapes = [images.shape[1:] for images in sets]
        check(
            [
                shape != expected
                and (np.prod(shape) != pixels or min(len(shape), len(expected)) > 1)
                for shape in shapes
            ],
            lambda i: f"has images of shape {shapes[i]}, but {expected} is expected",
        )
        check(
            [not np.isfinite(images).all() for images in sets],
            lambda _: "has a missing (NaN or inf) pixel",
        )
        bases, ranks = zip(*(_leading_vectors(images, pixels, s) for images in sets), strict=True)
        check(
            [rank < s for rank in ranks],
            lambda i: (
                f"has {len(sets[i])} images that span {ranks[i]} dimensions, "
                f"fewer than n_components={s}"
            ),
        )
        return np.stack(bases)

    def _sets(self, X: Any, reset: bool) -> list[np.ndarray]:
        """One array (images, ...) a set."""
        if isinstance(X, np.ndarray) and (X.ndim > 2 or (X.dtype == object and X.ndim == 1)):
            X = list(X)
        if isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) > 1:
            return [_read_set(images) for images in X]
        rows = read_array(X)
        if rows.ndim == 3:
            return list(rows)
        if self.n_pixels is None:
            raise ValueError("Flat rows need n_pixels, the number of values in one image.")
        check_count(self.n_pixels, "n_pixels", 1)
        track_columns(self, X, rows, reset)
        if rows.shape[1] % self.n_pixels:
            raise ValueError(
                f"Rows of {rows.shape[1]} feature(s) do not hold whole images of "
                f"n_pixels={self.n_pixels}."
            )
        return list(rows.reshape(len(rows), -1, self.n_pixels))


def _read_set(images: Any) -> np.ndarray:
    if isinstance(images, np.ma.MaskedArray):
        images = np.ma.filled(images.astype(float), np.nan)
    return check_array(images, allow_nd=True, ensure_all_finite=False, ensure_min_samples=0)


def _leading_vectors(images: np.ndarray, pixels: int, s: int) -> tuple[np.ndarray, int]:
    """The top s left singular vectors of the pixels × images matrix, and its numerical rank."""
    columns = images.reshape(len(images), pixels).T.astype(float)
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, :s], int((lengths > 1e-7 * lengths.max(initial=0.0)).sum())
