"""The posterior of one subspace, and the basis-free quantities that describe it.

With a draw Q and P = QQᵀ, the mean subspace is spanned by the leading eigenvectors of the mean of
P, and a feature's importance is its diagonal entry of P. Only the mean of P is ever formed.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ..geometry.frames import check_frames, horizontal, polar, top_eigenvectors
from .results import Result, as_tree, choose_frame, frame_names, group

# Bases count as tied when the first frame's rotations keep this share of the agreement that a
# frame's own rotations reach. For independent bases the share is near 0.
TIED = 0.75


class SubspacePosterior:
    """The draws of one frame, with the map from its coordinates to the user's columns.

    Attributes
    ----------
    draws : array (chains × draws, p, d)
        The frames, in the model's coordinates.
    features : Index
        The user's columns. They outnumber p if the data were reduced first.
    basis : array (features, p) or None
        That reduction.
    centre, scale : array (features,)
        The frame acts on ``(x - centre) / scale``, times `basis` if there is one.
    null_won : bool
        Whether the result is a fit that chose d = 0. Its own model may offer no evidence.
    """

    def __init__(self, result: Result, var_name: str | None = None) -> None:
        self.tree = as_tree(result)
        self.name = choose_frame(self.tree, var_name)
        table = getattr(result, "dimensions_", None)
        self.null_won = table is not None and table["probability"].idxmax() == 0
        variable = group(self.tree, "posterior")[self.name]
        if variable.ndim > 4:
            dim = variable.dims[2]
            raise ValueError(
                f"{self.name!r} holds several frames a draw, along {dim!r}. "
                f"Select one first: idata.isel({{{dim!r}: 0}})."
            )
        self.shape = variable.shape[:2]
        self.p, self.d = variable.shape[2:]
        self.draws = check_frames(variable.values, self.name).reshape(-1, self.p, self.d)

        constants = group(self.tree, "constant_data")
        basis = constants.get(f"{self.name}_basis")
        self.basis = None if basis is None else basis.values
        self.features = _labels(variable, -2) if basis is None else _labels(basis, 0)
        width = len(self.features)
        self.centre = np.asarray(constants.get(f"{self.name}_centre", np.zeros(width)))
        self.scale = np.asarray(constants.get(f"{self.name}_scale", np.ones(width)))

    @cached_property
    def projector(self) -> np.ndarray:
        """The posterior mean of QQᵀ."""
        return _mean_projector(self.draws)

    @cached_property
    def prior_draws(self) -> np.ndarray | None:
        """The result's draws from the prior. Without them the prior is taken to be uniform."""
        prior = group(self.tree, "prior").get(self.name)
        if prior is None:
            return None
        return check_frames(prior.values, f"the prior's {self.name}").reshape(-1, self.p, self.d)

    @cached_property
    def prior_projector(self) -> np.ndarray:
        """The prior mean of QQᵀ."""
        if self.prior_draws is None:
            return np.eye(self.p) * self.d / self.p
        return _mean_projector(self.prior_draws)

    @cached_property
    def own_mean(self) -> np.ndarray:
        """The mean subspace: best determined direction first, each largest entry positive."""
        vectors = top_eigenvectors(self.projector, self.d)
        loadings = self.to_features(vectors)
        return vectors * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(self.d)])

    @cached_property
    def own_rotations(self) -> np.ndarray:
        """The rotation that brings each draw nearest to `own_mean`."""
        return polar(self.draws.mT @ self.own_mean)

    @cached_property
    def own_aligned(self) -> np.ndarray:
        """The draws, each in the basis nearest to `own_mean`: a function of its span alone."""
        return self.draws @ self.own_rotations

    @cached_property
    def tied_aligned(self) -> np.ndarray | None:
        """The draws turned by the first frame's rotations, if the model ties the two bases."""
        first = frame_names(self.tree)[0]
        other = group(self.tree, "posterior")[first]
        if first == self.name or other.ndim > 4 or other.shape[-1] != self.d:
            return None
        turned = self.draws @ SubspacePosterior(self.tree, first).own_rotations
        shared, own = (np.sum(x.mean(axis=0) ** 2) for x in (turned, self.own_aligned))
        return turned if shared > TIED * own else None

    @property
    def aligned(self) -> np.ndarray:
        """The draws in bases that match `mean`, direction by direction."""
        return self.own_aligned if self.tied_aligned is None else self.tied_aligned

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean subspace. A tied frame's directions match the first frame's."""
        if self.tied_aligned is None:
            return self.own_mean
        return self.own_mean @ polar(self.own_mean.T @ self.tied_aligned.mean(axis=0))

    @cached_property
    def distances(self) -> np.ndarray:
        """Each draw's chordal distance to the mean subspace."""
        return np.linalg.norm(horizontal(self.own_mean, self.draws), axis=(1, 2))

    def to_features(self, frames: np.ndarray) -> np.ndarray:
        """Frames over the user's centred, scaled columns."""
        return frames if self.basis is None else self.basis @ frames

    @cached_property
    def importance(self) -> np.ndarray:
        """Each feature's posterior mean importance."""
        return self._diagonal(self.projector)

    @cached_property
    def prior_importance(self) -> np.ndarray:
        """Each feature's prior mean importance."""
        return self._diagonal(self.prior_projector)

    def loadings(self, rows: np.ndarray) -> np.ndarray:
        """The aligned draws of some features, as an array (features, d, draws)."""
        if self.basis is None:
            return self._by_coordinate[rows]
        return np.tensordot(self.basis[rows], self._by_coordinate, axes=1)

    def blocks(self) -> list[np.ndarray]:
        """The features' positions, in runs short enough for `loadings` to take a few megabytes."""
        width = len(self.features)
        count = 1 + width * self.d * len(self.draws) // 2**20
        return np.array_split(np.arange(width), min(count, width))

    def coordinates(self, X: np.ndarray) -> np.ndarray:
        """Rows in the user's units, in the coordinates on which the frame acts."""
        scaled = (X - self.centre) / self.scale
        return scaled if self.basis is None else scaled @ self.basis

    def _diagonal(self, projector: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return np.diag(projector)
        return np.sum((self.basis @ projector) * self.basis, axis=1)

    @cached_property
    def _by_coordinate(self) -> np.ndarray:
        return np.ascontiguousarray(self.aligned.transpose(1, 2, 0))


def members(tree: xr.DataTree, name: str) -> tuple[xr.DataArray, list[SubspacePosterior]]:
    """A variable that may hold several frames a draw, and the posterior of each in C order."""
    variable = group(tree, "posterior")[name]
    dims, sizes = variable.dims[2:-2], variable.shape[2:-2]
    picks = (dict(zip(dims, index, strict=True)) for index in np.ndindex(sizes))
    return variable, [SubspacePosterior(tree.isel(pick) if pick else tree, name) for pick in picks]


def check_units(units: str) -> bool:
    """Whether `units` asks for the user's own."""
    if units not in ("scaled", "original"):
        raise ValueError(f"units must be 'scaled' or 'original', not {units!r}.")
    return units == "original"


def _mean_projector(frames: np.ndarray) -> np.ndarray:
    rows = frames.mT.reshape(-1, frames.shape[1])
    return rows.T @ rows / len(frames)


def _labels(variable: xr.DataArray, axis: int) -> pd.Index:
    return pd.Index(variable[variable.dims[axis]].values, name="feature")
