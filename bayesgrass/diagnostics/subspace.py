"""The posterior of one subspace, and the basis-free quantities that describe it.

With a draw Q and P = QQᵀ, the mean subspace is spanned by the leading eigenvectors of the mean of
P, and a feature's importance is its diagonal entry of P. Nothing of size p × p is formed for a
large p.
"""

import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.linalg import svds

from ..data import Domain
from ..geometry.frames import (
    check_frames,
    horizontal,
    polar,
    random_frames,
    top_eigenvectors,
    wishart_roots,
)
from .results import Result, as_tree, choose_frame, frame_names, group

# Bases count as tied when the first frame's rotations keep this share of the agreement that a
# frame's own rotations reach. For independent bases the share is near 0.
TIED = 0.75
# Past this many coordinates the mean is found by iteration.
WIDEST_PROJECTOR = 1000


class SubspacePosterior:
    """The draws of one frame, with the map from its coordinates to the user's columns.

    Attributes
    ----------
    draws : array (chains × draws, p, d)
        The frames, in the model's coordinates.
    features : Index
        The user's columns. They outnumber p if the data were reduced first.
    columns, owners : Index, array (features,)
        The name and number of each feature's column: a category has a feature for each level.
    basis : array (features, p) or None
        That reduction.
    unseen : int
        How many dimensions it hid from the model. The data say nothing of the subspace there, so
        distances, importances and loadings take that part from the prior.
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
        # A constant column has no part in the basis, and none in the subspace either.
        self.varies = np.ones(width, bool) if basis is None else abs(basis.values).max(1) > 1e-12
        column = constants.get(f"{self.name}_column")
        self.columns = self.features if column is None else pd.Index(column.values, name="column")
        self.owners = np.arange(width) if column is None else pd.factorize(self.columns)[0]
        # A category's K levels have K − 1 dimensions between them.
        levels = np.bincount(self.owners, self.varies)[self.owners]
        self.room = self.varies * np.where(levels > 1, 1 - 1 / np.maximum(levels, 1), 1.0)
        self.unseen = max(round(self.room.sum()) - self.p, 0)
        names, domains = (getattr(result, name, ()) for name in ("frame_names_", "domains_"))
        owners = zip(names, domains, strict=True)
        self._domains = [one for name, one in owners if name == self.name and one.p == self.p]
        self.centre = np.asarray(constants.get(f"{self.name}_centre", np.zeros(width)))
        self.scale = np.asarray(constants.get(f"{self.name}_scale", np.ones(width)))

    @cached_property
    def within(self) -> Self:
        """The posterior with nothing `unseen`: what was sampled, and so what must converge."""
        if not self.unseen:
            return self
        inner = copy.copy(self)
        inner.unseen = 0
        for name in ("lifted", "distances", "importance", "prior_importance", "_by_coordinate"):
            vars(inner).pop(name, None)
        return inner

    def lift(self, frames: np.ndarray, variances: np.ndarray | None = None) -> np.ndarray:
        """Frames (draws, p + d, d), whose last d rows stand for their part in what is `unseen`.

        The prior is the span of a normal matrix, whose rows have these ``variances`` (draws, p)
        where they were seen, and 1 elsewhere.
        """
        if not self.unseen:
            return frames
        rng, d = np.random.default_rng(0), self.d
        seen, rest = (wishart_roots(rng, len(frames), n, d).mT for n in (self.p, self.unseen))
        if variances is not None:
            precision = frames.mT @ (frames / variances[..., None])
            seen = np.linalg.solve(np.linalg.cholesky(precision).mT, seen)
        turned = rest.mT @ random_frames(rng, d, d, len(frames))
        blocks = polar(np.concatenate([seen, turned], axis=1))
        blocks = blocks @ polar(blocks[:, :d]).mT
        return np.concatenate([frames @ blocks[:, :d], blocks[:, d:]], axis=1)

    @cached_property
    def lifted(self) -> np.ndarray:
        """The `aligned` draws, with their `unseen` part."""
        variances = group(self.tree, "posterior").get(f"{self.name}_variances")
        return self.lift(
            self.aligned, None if variances is None else variances.values.reshape(-1, self.p)
        )

    def padded(self, frame: np.ndarray) -> np.ndarray:
        """A frame (p, k) in the coordinates of `lifted`."""
        return np.pad(frame, ((0, self.d * bool(self.unseen)), (0, 0)))

    @cached_property
    def prior_draws(self) -> np.ndarray | None:
        """The result's draws from the prior. Without them the prior is taken to be uniform."""
        prior = group(self.tree, "prior").get(self.name)
        if prior is None:
            return None
        return check_frames(prior.values, f"the prior's {self.name}").reshape(-1, self.p, self.d)

    @cached_property
    def own_mean(self) -> np.ndarray:
        """The mean subspace: best determined direction first, each largest entry positive."""
        vectors = _mean_frame(self.draws)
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
        frames = self.lifted if self.unseen else self.draws
        return _distances(self.padded(self.own_mean), frames)

    @cached_property
    def root(self) -> np.ndarray | None:
        """R, for which RᵀR is the scatter of the rows that the frame acts on. A fit has them."""
        return _scatter_root(self._domains)

    @cached_property
    def score_sines(self) -> np.ndarray | None:
        """The sines (draws, d) of the angles between each draw's scores and the mean's, rising."""
        if self.root is None:
            return None
        scores = np.linalg.qr(np.tensordot(self.draws, self.root, axes=(1, 1)).mT).Q
        outside = horizontal(np.linalg.qr(self.root @ self.own_mean).Q, scores)
        return np.linalg.svdvals(outside)[:, ::-1].clip(max=1)

    @cached_property
    def switches(self) -> np.ndarray | None:
        """Under a sparse prior, whether each feature's column is on in each draw."""
        on = group(self.tree, "posterior").get(f"{self.name}_on")
        if on is None or on.shape[2:] != (self.p,):
            return None
        switches = on.values.reshape(-1, self.p)
        if self.basis is None and self.columns is self.features:
            return switches
        # Here a basis only drops constant columns and takes the contrasts of categories.
        columns = np.zeros((self.owners.max() + 1, len(switches)), bool)
        np.logical_or.at(columns, self.homes, switches.T)
        return columns[self.owners].T

    @cached_property
    def homes(self) -> np.ndarray:
        """Under a sparse prior, the number of the column that each coordinate belongs to."""
        return self.owners if self.basis is None else self.owners[abs(self.basis).argmax(axis=0)]

    @cached_property
    def inclusion(self) -> np.ndarray | None:
        """Each feature's probability of being on."""
        return None if self.switches is None else self.switches.mean(axis=0)

    def to_features(self, frames: np.ndarray) -> np.ndarray:
        """Frames over the user's centred, scaled columns."""
        return frames if self.basis is None else self.basis @ frames

    @cached_property
    def importance(self) -> np.ndarray:
        """Each feature's posterior mean importance."""
        return self._mean_importance(self.lifted if self.unseen else self.draws)

    @cached_property
    def prior_importance(self) -> np.ndarray:
        """Each feature's prior mean importance."""
        if self.prior_draws is not None:
            return self._mean_importance(self.lift(self.prior_draws))
        if self.basis is None or self.unseen:
            return self.room * self.d / (self.p + self.unseen)
        return np.sum(self.basis**2, axis=1) * self.d / self.p

    def loadings(self, rows: np.ndarray) -> np.ndarray:
        """The aligned draws of some features, as an array (features, d, draws)."""
        if self.basis is None:
            return self._by_coordinate[rows]
        seen = np.tensordot(self.basis[rows], self._by_coordinate[: self.p], axes=1)
        if not self.unseen:
            return seen
        # Each feature has its own seed, so that a table and a figure show the same interval.
        noise = np.array(
            [np.random.default_rng(row).standard_normal(seen.shape[1:]) for row in rows]
        )
        hidden = np.einsum("fan,abn->fbn", noise, self._by_coordinate[self.p :])
        return seen + np.sqrt(self._unseen_shares[rows])[:, None, None] * hidden

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """For each feature, the sum of ``values`` over its column's levels."""
        return np.bincount(self.owners, values)[self.owners]

    def column_importances(self, rows: np.ndarray) -> np.ndarray:
        """The draws (features, draws) of the importance of each of these features' columns."""
        owners, back = np.unique(self.owners[rows], return_inverse=True)
        levels = np.flatnonzero(np.isin(self.owners, owners))
        starts = np.searchsorted(self.owners[levels], owners)
        return np.add.reduceat(np.sum(self.loadings(levels) ** 2, axis=1), starts)[back]

    def blocks(self) -> list[np.ndarray]:
        """The features' positions, in runs short enough for `loadings` to take a few megabytes."""
        width = len(self.features)
        count = 1 + width * self.d * len(self.draws) // 2**20
        return np.array_split(np.arange(width), min(count, width))

    def coordinates(self, X: np.ndarray) -> np.ndarray:
        """Rows in the user's units, in the coordinates on which the frame acts."""
        scaled = (X - self.centre) / self.scale
        return scaled if self.basis is None else scaled @ self.basis

    def _mean_importance(self, frames: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return np.einsum("npd,npd->p", frames, frames) / len(frames)
        seen = np.sum((self.basis @ _mean_projector(frames[:, : self.p])) * self.basis, axis=1)
        if not self.unseen:
            return seen
        return seen + np.sum(frames[:, self.p :] ** 2) / len(frames) * self._unseen_shares

    @cached_property
    def _unseen_shares(self) -> np.ndarray:
        """Each feature's part in the `unseen` dimensions. They sum to 1."""
        assert self.basis is not None
        return np.maximum(self.room - np.sum(self.basis**2, axis=1), 0) / self.unseen

    @cached_property
    def _by_coordinate(self) -> np.ndarray:
        return np.ascontiguousarray(self.lifted.transpose(1, 2, 0))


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


def _mean_frame(frames: np.ndarray) -> np.ndarray:
    """The leading eigenvectors of the mean of QQᵀ."""
    _, p, d = frames.shape
    if p <= WIDEST_PROJECTOR or len(frames) == 1:
        return top_eigenvectors(_mean_projector(frames), d)
    _, sizes, axes = svds(frames.mT.reshape(-1, p), k=d, tol=1e-6, random_state=0)
    return np.ascontiguousarray(axes[np.argsort(-sizes)].T)


def _distances(mean: np.ndarray, frames: np.ndarray) -> np.ndarray:
    blocks = np.array_split(frames, min(len(frames), 1 + frames.size // 2**22))
    return np.concatenate([np.linalg.norm(horizontal(mean, x), axis=(1, 2)) for x in blocks])


def _scatter_root(domains: list[Domain]) -> np.ndarray | None:
    """A matrix R, of no more rows than columns, for which RᵀR is the scatter within the domains."""
    parts = []
    for domain in domains:
        if len(domain.y) > domain.p or len(domain.y) < domain.n:
            values, vectors = np.linalg.eigh(domain.scatter)
            parts.append(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T)
        elif domain.n:
            parts.append(domain.X - domain.mean)
    return np.linalg.qr(np.vstack(parts), mode="r") if parts else None


def _labels(variable: xr.DataArray, axis: int) -> pd.Index:
    return pd.Index(variable[variable.dims[axis]].values, name="feature")
