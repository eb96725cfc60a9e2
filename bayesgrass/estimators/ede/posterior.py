"""Exact draws from the posterior of EDEwP: λ from its marginal law, then the conjugate laws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from ..settings import check_count
from .path import Path

# Cells of the quadrature over log λ: each is 0.3% of λ wide on the default range.
CELLS = 8000


@dataclass(frozen=True)
class ConjugateModel:
    """A fitted path with its data, the mean frame, the λ chosen and the range of its prior."""

    path: Path
    rows: np.ndarray
    y: np.ndarray
    mean: np.ndarray
    alpha: float
    bounds: tuple[float, float]

    def __post_init__(self) -> None:
        if self.path.minimum(np.array([self.bounds[1]])).item() <= 1e-28 * (self.y @ self.y):
            raise ValueError(
                "y is constant, or the unpenalised directions fit it exactly: "
                "the noise level has no posterior."
            )

    def coefficients(self, free: Any, seen: Any, unseen: Any) -> Any:
        """Flat coefficients from those on the path's axes, for arrays or PyTensor variables.

        ``unseen`` is a draw from the prior, of which the part that the data leave alone is kept.
        """
        axes = self.path.axes
        return self.path.coefficients(free, unseen + (seen - unseen @ axes) @ axes.T)

    def coords(self) -> dict[str, np.ndarray]:
        r, s = self.mean.shape
        return {"landmark": np.arange(r), "axis": np.arange(s), "row": np.arange(len(self.y))}


def sample(model: ConjugateModel, draws: int, chains: int, seed: Any) -> xr.DataTree:
    """The posterior, with the pointwise log-likelihood."""
    draws, chains = check_count(draws, "draws", 1), check_count(chains, "chains", 1)
    rng, path, size = np.random.default_rng(seed), model.path, chains * draws

    alphas = _draw_alphas(rng, model, size)
    sigmas = np.sqrt(path.minimum(alphas) / rng.chisquare(path.residual_dof, (size, 1)))

    def noise(width: int) -> np.ndarray:
        return sigmas * rng.standard_normal((size, width))

    # Given λ and σ, the coefficients on the path's axes are independent.
    free = path.free_scores.T + noise(path.n_free - 1)
    seen = path.gains(alphas) * path.scores.T
    seen += noise(len(path.lengths)) / np.sqrt(path.lengths**2 + alphas[:, None])
    unseen = noise(len(path.axes)) / np.sqrt(alphas[:, None])
    coefficients = model.coefficients(free, seen, unseen)
    intercepts = path.y_mean + noise(1) / path.n**0.5 - coefficients @ path.x_mean[:, None]

    residuals = (model.y - intercepts - coefficients @ model.rows.T) / sigmas
    log_likelihood = -0.5 * residuals**2 - np.log(sigmas * (2 * np.pi) ** 0.5)

    coords = {"chain": np.arange(chains), "draw": np.arange(draws), **model.coords()}

    def group(**variables: tuple[tuple[str, ...], np.ndarray]) -> xr.Dataset:
        return xr.Dataset(
            {
                name: xr.DataArray(
                    values.reshape([len(coords[dim]) for dim in dims]).copy(),
                    {dim: coords[dim] for dim in dims},
                    dims,
                )
                for name, (dims, values) in variables.items()
            }
        )

    sampled = ("chain", "draw")
    return xr.DataTree.from_dict(
        {
            "posterior": group(
                coef=((*sampled, "landmark", "axis"), coefficients),
                intercept=(sampled, intercepts),
                sigma=(sampled, sigmas),
                alpha=(sampled, alphas),
            ),
            "log_likelihood": group(y=((*sampled, "row"), log_likelihood)),
            "observed_data": group(y=(("row",), model.y)),
            "constant_data": group(mean=(("landmark", "axis"), model.mean)),
        }
    )


def _draw_alphas(rng: np.random.Generator, model: ConjugateModel, size: int) -> np.ndarray:
    lower, upper = model.bounds
    if lower == upper:
        return np.full(size, lower)
    edges, width = np.linspace(np.log(lower), np.log(upper), CELLS, endpoint=False, retstep=True)
    masses = softmax(model.path.log_evidence(np.exp(edges + width / 2))[:, 0])
    return np.exp(rng.choice(edges, size, p=masses) + width * rng.random(size))
