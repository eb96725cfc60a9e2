"""Normal rows whose means and covariances have a conjugate prior, and are integrated out.

In k dimensions Σ ~ InvWishart(dof + k − 1, Ψ) and μ | Σ ~ N(0, Σ/strength). The prior keeps its
form under projection, so the same numbers serve for all the columns and for a subspace.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data import Domain
from ..data.moments import Moments, merge
from .student import log_student_t

# Past this `tail_weight`, shuffled labels begin to earn evidence from class covariances.
HEAVY_TAILS = 1.5


class Cells(NamedTuple):
    """Sets of rows with a mean each. Those of one group share a covariance."""

    counts: np.ndarray  # (M,)
    means: np.ndarray  # (M, p)
    scatters: np.ndarray  # (G, p, p), about the cells' own means
    group: np.ndarray  # (M,)

    @property
    def sizes(self) -> np.ndarray:
        """The rows in each group."""
        return np.bincount(self.group, self.counts)

    @classmethod
    def whole(cls, domain: Domain, columns: slice, width: int) -> "Cells":
        """All of a domain's rows as one cell, in ``columns`` of ``width``."""
        moments = Moments(np.array([domain.n]), domain.mean[None], domain.scatter[None])
        return cls(*_padded(moments, columns, width), np.zeros(1, dtype=int))

    @classmethod
    def classes(
        cls, domains: Sequence[Domain], columns: Sequence[slice], width: int, shared: bool
    ) -> "Cells":
        """Each class, pooled over the domains."""
        parts = [
            _padded(Moments(domain.counts, domain.means, domain.scatters), own, width)
            for domain, own in zip(domains, columns, strict=True)
        ]
        counts, means, scatters = parts[0]
        for part in parts[1:]:
            counts, means, scatters = merge(Moments(counts, means, scatters), part)
        if shared:
            return cls(counts, means, scatters.sum(axis=0)[None], np.zeros(len(counts), dtype=int))
        return cls(counts, means, scatters, np.arange(len(counts)))


def _padded(moments: Moments, columns: slice, width: int) -> Moments:
    before, after = columns.start, width - columns.stop
    means = np.pad(moments.means, ((0, 0), (before, after)))
    scatters = np.pad(moments.scatters, ((0, 0), (before, after), (before, after)))
    return Moments(moments.counts, means, scatters)


def data_shape(domain: Domain) -> np.ndarray:
    """A Ψ that follows the rows' scales and correlations. The responses play no part.

    A row that shapes its own prior flatters leave-one-out, the more so the wider the data. So the
    correlations are shrunk, and are gone by p = n/2.
    """
    covariance = domain.scatter / max(domain.n - 1, 1)
    variances = np.diag(covariance)
    typical = variances[variances > 0].mean() if variances.any() else 1.0
    shrinkage = np.clip((2 * domain.p / max(domain.n, 1)) ** 2, 1e-6, 1.0)
    diagonal = np.diag(np.where(variances > 0, variances, typical))
    return (1 - shrinkage) * covariance + shrinkage * diagonal


def tail_weight(domain: Domain) -> float:
    """Mardia's (1970) kurtosis of up to 2000 rows, as a multiple of a normal sample's."""
    rows = domain.rows(slice(None, None, max(1, -(-len(domain.y) // 2000))))
    if len(rows) <= 2 * domain.p:
        return 1.0
    rows = rows[:, np.ptp(rows, axis=0) > 0]
    scores, sizes, _ = np.linalg.svd((rows - rows.mean(0)) / rows.std(0), full_matrices=False)
    scores = scores[:, sizes > 1e-7 * sizes.max(initial=0)]
    n, rank = scores.shape
    expected = max(rank, 1) * (rank + 2) * (n - 1) / (n + 1)
    return float(n * np.sum(np.vecdot(scores, scores) ** 2) / expected)


def log_student(
    squares: np.ndarray, logdet: Any, k: int, strength: Any, dof: Any, *, left_out: bool
) -> np.ndarray:
    """The log density of a new row or, if ``left_out``, of a training row given the others.

    ``strength`` and ``dof`` are the prior's plus the rows counted. ``squares`` is rᵀΨₙ⁻¹r for the
    row's deviation r from the posterior mean, and ``logdet`` is log|Ψₙ|.
    """
    if left_out:
        # The same quantities, from the rows without this one.
        kept = np.maximum(1 - strength / (strength - 1) * squares, 1e-300)
        squares = squares * (strength / (strength - 1)) ** 2 / kept
        strength, dof, logdet = strength - 1, dof - 1, logdet + np.log(kept)
    variance = (1 + 1 / strength) / dof
    return log_student_t(squares / variance, dof, k) - (logdet + k * np.log(variance)) / 2


class Projected:
    """The cells' posteriors on each of n frames (n, p, d). The hyperparameters are (n,) each.

    Ψ is ``scale`` times ``shape``, plus ``echo`` times what the rows themselves add to it.
    """

    def __init__(
        self,
        cells: Cells,
        shape: np.ndarray,
        frames: np.ndarray,
        scale: np.ndarray,
        dof: np.ndarray,
        strength: np.ndarray,
        echo: np.ndarray | None = None,
    ) -> None:
        self.cells, self.frames, self.d = cells, frames, frames.shape[-1]
        self.strengths = strength[:, None] + cells.counts
        self.dofs = dof[:, None] + cells.sizes
        means = cells.means @ frames
        self.means = means * (cells.counts / self.strengths)[..., None]
        scatters = np.stack([self._project(matrix) for matrix in cells.scatters], axis=1)
        for cell, group in enumerate(cells.group):
            outer = means[:, cell, :, None] * self.means[:, cell, None, :]
            scatters[:, group] += strength[:, None, None] * outer
        if echo is not None:
            scatters *= 1 + echo[:, None, None, None]
        scatters += (scale[:, None, None] * self._project(shape))[:, None]
        self.roots = np.linalg.cholesky(scatters)
        self.whiteners = np.linalg.inv(self.roots)
        self.logdets = 2 * np.log(self.roots.diagonal(0, -2, -1)).sum(axis=-1)

    def _project(self, matrix: np.ndarray) -> np.ndarray:
        return self.frames.mT @ (matrix @ self.frames)

    def residuals(self, cell: int, rows: np.ndarray, columns: slice) -> np.ndarray:
        """Whitened deviations (n, d, rows) from a cell's mean, of rows that fill ``columns``."""
        whitener = self.whiteners[:, self.cells.group[cell]]
        maps = whitener @ self.frames[:, columns].mT
        scores = (maps.reshape(-1, rows.shape[1]) @ rows.T).reshape(len(maps), self.d, len(rows))
        scores -= whitener @ self.means[:, cell, :, None]
        return scores

    def log_density(
        self, cell: int, rows: np.ndarray, columns: slice, *, left_out: bool = False
    ) -> np.ndarray:
        """The log density (n, rows) of the rows' coordinates in a cell: see `log_student`."""
        residuals, group = self.residuals(cell, rows, columns), self.cells.group[cell]
        squares = np.einsum("ndr,ndr->nr", residuals, residuals)
        posterior = self.strengths[:, cell, None], self.dofs[:, group, None]
        logdet = self.logdets[:, group, None]
        return log_student(squares, logdet, self.d, *posterior, left_out=left_out)

    def log_density_without(
        self, cell: int, own: int, rows: np.ndarray, columns: slice
    ) -> np.ndarray:
        """The log density in ``cell`` of training rows of the cell ``own``, each being left out."""
        group = self.cells.group[cell]
        if cell == own or group != self.cells.group[own]:
            return self.log_density(cell, rows, columns, left_out=cell == own)
        here, there = (self.residuals(one, rows, columns) for one in (cell, own))
        pull = self.strengths[:, own, None] / (self.strengths[:, own, None] - 1)
        kept = np.maximum(1 - pull * np.sum(there**2, axis=1), 1e-300)
        squares = np.sum(here**2, axis=1) + pull * np.sum(here * there, axis=1) ** 2 / kept
        posterior = self.strengths[:, cell, None], self.dofs[:, group, None] - 1
        logdet = self.logdets[:, group, None] + np.log(kept)
        return log_student(squares, logdet, self.d, *posterior, left_out=False)


class AllColumns:
    """One domain's rows as one cell, in the basis where Ψ's shape is I and the scatter diagonal."""

    def __init__(self, domain: Domain, shape: np.ndarray) -> None:
        root = np.linalg.cholesky(shape)
        whitener = np.linalg.inv(root)
        values, vectors = np.linalg.eigh(whitener @ domain.scatter @ whitener.T)
        self.n, self.values, self.basis = domain.n, np.maximum(values, 0), whitener.T @ vectors
        self.mean, self.logdet = domain.mean @ self.basis, 2 * np.log(np.diag(root)).sum()

    def left_out(
        self, rows: np.ndarray, scale: np.ndarray, dof: np.ndarray, strength: np.ndarray
    ) -> np.ndarray:
        """The log density (n, rows) of each row given the others, for n sets of hyperparameters."""
        if all(np.ptp(x) == 0 for x in (scale, dof, strength)):
            scale, dof, strength = scale[:1], dof[:1], strength[:1]
        scores, inverse = rows @ self.basis - self.mean, 1 / (scale[:, None] + self.values)
        total = strength[:, None] + self.n
        shift, weight = strength[:, None] / total, strength[:, None] * self.n / total
        # The deviation is scores + shift·mean, and Ψₙ is diagonal but for weight·mean·meanᵀ.
        across, along = (inverse * self.mean) @ scores.T, (inverse @ self.mean**2)[:, None]
        squares = inverse @ (scores**2).T + 2 * shift * across + shift**2 * along
        squares -= weight * (across + shift * along) ** 2 / (1 + weight * along)
        logdet = self.logdet - np.log(inverse).sum(axis=1)[:, None] + np.log1p(weight * along)
        posterior = total, dof[:, None] + self.n
        return log_student(squares, logdet, len(self.mean), *posterior, left_out=True)


class Stack:
    """The domains side by side, with one run of columns for each distinct frame.

    ``owners`` gives each domain's frame as a number. Ψ follows the data unless ``identity`` is set.
    """

    def __init__(
        self, domains: list[Domain], owners: list[int], *, shared_covariance: bool, identity: bool
    ) -> None:
        widths = [domains[owners.index(frame)].p for frame in range(max(owners) + 1)]
        edges = np.cumsum([0, *widths]).tolist()
        self.domains, self.width, self.identity = domains, edges[-1], identity
        self.columns = [slice(edges[frame], edges[frame + 1]) for frame in owners]
        self.labelled = [index for index, domain in enumerate(domains) if domain.n]
        self.classes = Cells.classes(domains, self.columns, self.width, shared_covariance)
        self.wholes = [
            Cells.whole(domain, own, self.width)
            for domain, own in zip(domains, self.columns, strict=True)
        ]
        self.shapes = np.zeros((len(domains), self.width, self.width))
        for shape, domain, own in zip(self.shapes, domains, self.columns, strict=True):
            shape[own, own] = np.eye(domain.p) if identity else data_shape(domain)
        self.pooled_shape = self.shapes[self.labelled].mean(axis=0)

    def class_posteriors(self, draws: Mapping[str, np.ndarray]) -> Projected:
        """From draws of an inverse term's inputs."""
        prior = draws["class_scale"], draws["dof"], draws["strength"]
        return Projected(self.classes, self.pooled_shape, draws["frames"], *prior)

    def whole_scales(self, index: int, scale: Any) -> tuple[Any, Any]:
        """The ``scale`` and ``echo`` of `Projected` for all of a domain's rows, in m(Xη).

        That term is subtracted, so a Ψ that fitted the rows badly in some direction would pass for
        evidence of it. A shrunken Ψ does fit badly wherever columns are correlated. So a Ψ made
        from the data follows the rows exactly here, but for a slight ridge.
        """
        if self.identity:
            return scale, None
        n = self.domains[index].n
        return scale * max(n**-2.0, 1e-4), scale / n

    def whole_posterior(self, index: int, draws: Mapping[str, np.ndarray]) -> Projected:
        """Of a domain's rows as one cell, from draws of an inverse term's inputs."""
        ridge, echo = self.whole_scales(index, draws["scale"])
        prior = ridge, draws["dof"], draws["strength"], echo
        return Projected(self.wholes[index], self.shapes[index], draws["frames"], *prior)
