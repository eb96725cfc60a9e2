"""Landmark configurations as points of a Grassmannian (Shaw 2014, chapter 3)."""

import re
from typing import Any

import numpy as np

from ...data import checks
from ...data.landmarks import coded_as_missing
from ...words import counted, some
from ..settings import check_count
from .base import FrameMaker
from .inputs import read_array, refuse, restack, track_columns
from .missing import ShapeModel

# A shape thinner than this, relative to its length, is a line up to single-precision rounding.
THINNEST = 1e-7
# The axis in a column's name, as in "x1", "Y_12" or "nose.z".
AXIS = re.compile(r"(?<![a-z])[xyz](?![a-z])")


class LandmarkFrames(FrameMaker):
    """Turn landmarks into frames that no affine map of the shape can change.

    The r × s matrix of a specimen's centred landmarks spans an s-dimensional subspace, which is
    the same after any translation, rotation, reflection, stretch or shear. The output is the
    orthonormal basis of that subspace nearest to the mean of the training shapes.

    ``X`` is a stack (n, r, s), or flat rows ordered x₁, y₁, x₂, y₂, ... A landmark with a NaN is
    estimated from the specimen's other landmarks and the training shapes, with a warning.

    Parameters
    ----------
    n_dims : int, optional
        Coordinates a landmark. Needed only for flat rows whose width fits both 2 and 3, and
        whose columns are not named after their axes.
    center : bool
        Remove the translation. Shaw (2014) does not.
    align : bool
        If False, return left singular vectors with matched signs, as Shaw (2014) does. Those
        change under affine maps.
    flatten : bool
        Return rows (n, r·s) for models that take no stacks. So does ``set_output``.

    Attributes
    ----------
    mean_ : array (r, s)
        The orthogonalised mean of the training frames.

    Examples
    --------
    >>> shapes = np.random.default_rng(0).normal(size=(20, 7, 2))
    >>> frames = LandmarkFrames().fit(shapes)
    >>> sheared = shapes @ [[2.0, 1.0], [0.0, -3.0]] + [5.0, 8.0]
    >>> np.allclose(frames.transform(sheared), frames.transform(shapes))
    True
    """

    def __init__(
        self,
        *,
        n_dims: int | None = None,
        center: bool = True,
        align: bool = True,
        flatten: bool = False,
    ) -> None:
        self.n_dims = n_dims
        self.center = center
        self.align = align
        self.flatten = flatten

    def _bases(self, X: Any, *, reset: bool) -> np.ndarray:
        array = read_array(X)
        stack = restack(self, array, self._shape(X, array) if reset else self.mean_.shape)
        track_columns(self, X, array, reset)
        stack = self._completed(stack, reset)
        rounding = 4 * np.finfo(stack.dtype).eps * np.linalg.norm(stack, axis=1).astype(float)
        points = stack.astype(float)
        if self.center:
            points -= points.mean(axis=1, keepdims=True)

        # Scaling each axis keeps the span, and keeps units out of the test of rank.
        spread = np.maximum(np.linalg.norm(points, axis=1), np.finfo(float).tiny)
        bases, lengths, _ = np.linalg.svd(points / spread[:, None], full_matrices=False)
        flat = (lengths[:, -1] <= THINNEST) | (lengths[:, -1:] * spread <= rounding).any(axis=1)
        s = stack.shape[2]
        kind = {1: "coincident", 2: "collinear"}.get(s, "collinear or coplanar")
        refuse(flat, lambda _: f"has {kind} landmarks, which do not span {s} dimensions")
        return bases if self.align else np.linalg.svd(points, full_matrices=False)[0]

    def _completed(self, stack: np.ndarray, reset: bool) -> np.ndarray:
        """The specimens, with an estimate of each missing landmark."""
        refuse(np.isinf(stack).any(axis=(1, 2)), lambda _: "has a coordinate that is inf")
        checks.warn(_codes(stack), stacklevel=5)
        gaps = np.isnan(stack).any(axis=2)
        if reset:
            self._shapes = ShapeModel.learn(np.where(gaps[..., None], np.nan, stack.astype(float)))
        if not gaps.any():
            return stack
        stack = self._shapes.completed(stack)
        refuse(
            np.isnan(stack).any(axis=(1, 2)),
            lambda i: f"has {gaps[i].sum()} landmarks missing (NaN), and too few to estimate them",
        )
        specimens, count = np.flatnonzero(gaps.any(axis=1)).tolist(), int(gaps.sum())
        note = (
            f"Estimated {counted(count, 'missing landmark')} from the training shapes, in "
            f"specimen{'s' * (len(specimens) > 1)} {some(specimens)} (counting from 0)."
        )
        checks.warn([note], stacklevel=5)
        return stack

    def _shape(self, X: Any, array: np.ndarray) -> tuple[int, int]:
        """Landmarks, and coordinates a landmark, of the training specimens."""
        s, width = self.n_dims, array[0].size
        if s is not None:
            check_count(s, "n_dims", 1)
        if shown := array.shape[2] if array.ndim == 3 else _named_axes(X):
            if s not in (None, shown):
                raise ValueError(f"n_dims is {s}, but X has {shown} coordinates.")
            s = shown
        elif s is None:
            fitting = [dims for dims in (2, 3) if width % dims == 0]
            if len(fitting) != 1:
                raise ValueError(
                    f"Rows of {width} feature(s) do not tell whether the landmarks are 2-D or 3-D. "
                    "Set n_dims, or pass a stack (specimens, landmarks, coordinates)."
                )
            (s,) = fitting
        if width % s:
            raise ValueError(
                f"Rows of {width} feature(s) do not hold landmarks of {s} coordinates."
            )
        if width // s <= s + self.center:
            raise ValueError(
                f"X has {width} feature(s): {width // s} landmarks of {s} coordinates. All such "
                f"shapes are affine images of each other; at least {s + self.center + 1} "
                "landmarks are needed. A stack is ordered (specimens, landmarks, coordinates)."
            )
        return width // s, s


def _codes(stack: np.ndarray) -> list[str]:
    """Name the first landmark that holds a code for a missing one."""
    found = np.argwhere(coded_as_missing(stack))
    if len(found) == 0 or stack.shape[2] == 1:
        return []
    i, j = found[0]
    return [
        f"Landmark {j} of specimen {i} (counting from 0) is at {tuple(stack[i, j].tolist())}, a "
        f"usual code for a missing one ({len(found):,} in all). Make it NaN to have it estimated."
    ]


def _named_axes(X: Any) -> int | None:
    """Coordinates a landmark, if every column's name shows its axis. They must then alternate."""
    names = [str(name) for name in getattr(X, "columns", [])]
    found = [AXIS.findall(name.lower()) for name in names]
    axes = [letters[0] for letters in found if len(letters) == 1]
    s = len(set(axes))
    others = [name for name, letters in zip(names, found, strict=True) if not letters]
    if s > 1 and 0 < len(others) <= len(axes) / 2:
        raise ValueError(
            f"The names of {len(axes)} columns show an axis, and {some(others)} would be taken for "
            "coordinates too. Leave out what is no coordinate, or pass an array."
        )
    if len(axes) < len(names) or s < 2:
        return None
    if axes != axes[:s] * (len(axes) // s):
        raise ValueError(
            "The columns must go landmark by landmark, as in x1, y1, x2, y2, ..., but their names "
            f"show another order or a missing one: {', '.join(names[:6])}, ... Reorder them, or "
            "pass a stack (specimens, landmarks, coordinates)."
        )
    return s
