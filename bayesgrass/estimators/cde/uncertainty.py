"""The sampling error of a CDE subspace: its asymptotic law, and the bootstrap.

Near the estimate η, a subspace is the span of η + η⊥T for a matrix T of shape (p − d, d).
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data.rows import block_slices
from ...geometry.frames import complement, horizontal, polar
from .criteria import covariance, target_share
from .problem import Problem

if TYPE_CHECKING:
    import xarray as xr

MOST_PARAMETERS = 4000
# Past this standard error of some direction, in radians, the linear approximation is poor.
LINEAR_UP_TO = 0.25
CHAINS = 4
USE_BOOTSTRAP = "Use method='bootstrap'."


class AsymptoticLaw:
    """T is normal, with the sandwich covariance H⁻¹(Ω_x/n + Ω_z/m)H⁻¹ of CDE1 or CDE2.

    H is the Hessian of F, and Ω the covariance of each row's influence on the gradient of F.
    """

    def __init__(self, problem: Problem, eta: np.ndarray, mu: float | None) -> None:
        size = (len(eta) - eta.shape[1]) * eta.shape[1]
        if problem.basis is not None or len(problem.X) <= len(eta):
            raise ValueError(f"The asymptotic law needs more rows than columns. {USE_BOOTSTRAP}")
        if size > MOST_PARAMETERS:
            raise ValueError(
                f"The subspace has d(p − d) = {size} parameters, and the asymptotic law is "
                f"limited to {MOST_PARAMETERS}. {USE_BOOTSTRAP}"
            )
        self.problem, self.eta, self.outside, self.size = problem, eta, complement(eta), size
        self.mu = 1.0 if mu is None else mu
        self.loss = None if mu is None else problem.loss
        curvatures, axes = np.linalg.eigh(self._hessian())
        if size and curvatures[0] <= 1e-9 * max(curvatures[-1], self.mu):
            raise ValueError(
                "The estimate is not an isolated minimum, so it has no asymptotic law: other "
                f"subspaces fit as well. Lower n_components or raise max_iter. {USE_BOOTSTRAP}"
            )
        inverse = (axes / curvatures) @ axes.T
        variances, axes = np.linalg.eigh(inverse @ self._gradient_covariance() @ inverse)
        self.root = axes * np.sqrt(variances.clip(0))
        worst = np.sqrt(variances.max(initial=0.0))
        self.warnings = (
            [
                f"One direction has a standard error of {worst:.2g} radians, too large for the "
                f"asymptotic law to be accurate. Lower n_components. {USE_BOOTSTRAP}"
            ]
            if worst > LINEAR_UP_TO
            else []
        )

    def _frames(self, T: np.ndarray) -> np.ndarray:
        shape = (*T.shape[:-1], self.outside.shape[1], self.eta.shape[1])
        return polar(self.eta + self.outside @ T.reshape(shape))

    def _hessian(self, step: float = 1e-5) -> np.ndarray:
        def gradient(T: np.ndarray) -> np.ndarray:
            frame = self._frames(T)
            euclidean = self.problem.objective(frame, self.mu, self.loss)[1]
            return (self.outside.T @ horizontal(frame, euclidean)).ravel()

        rows = [gradient(T) - gradient(-T) for T in step * np.eye(self.size)]
        differences = np.reshape(rows, (self.size, self.size))
        return (differences + differences.T) / (4 * step)

    def _gradient_covariance(self) -> np.ndarray:
        problem, result = self.problem, np.zeros((self.size, self.size))
        alone = problem.sample.target is None
        for side, stack in enumerate([problem.X] if alone else [problem.X, problem.Z]):
            rows = stack[..., 0] - stack[..., 0].mean(axis=0)
            influences = [self._on_criterion(rows, own) for own in ([0, 1] if alone else [side])]
            if side == 0 and self.loss is not None:
                influences.append(self._on_loss(rows))
            total = np.zeros(self.size)
            for part in block_slices(len(rows), self.size + 1):
                psi = np.sum([influence(part) for influence in influences], axis=0) / len(rows)
                psi = psi.reshape(len(psi), self.size)
                result += psi.T @ psi
                total += psi.sum(axis=0)
            result -= np.outer(total, total) / len(rows)
        return result

    def _on_criterion(self, rows: np.ndarray, side: int) -> Any:
        """How rows of one domain move −2μ·η⊥ᵀAη/c, through its moments, α and c."""
        problem, eta, outside = self.problem, self.eta, self.outside
        start, spreads = problem.start.frames[0], problem.spreads
        X, Z = problem.X[..., 0], problem.Z[..., 0]
        alpha, sign = target_share(spreads), 2 * side - 1
        weight = alpha if side else 1 - alpha
        shift = problem.settings.mean_term * sign * (Z.mean(axis=0) - X.mean(axis=0))
        if problem.settings.center_each:
            shift = np.zeros_like(shift)
        gap, deviations = covariance(Z) - covariance(X), rows.std(axis=0)
        slopes = np.divide(0.5, deviations, np.zeros_like(deviations), where=deviations > 0)
        slopes *= sign * 2 * alpha * (1 - alpha) / (spreads[side] * len(eta))
        pull, gap_pull = outside.T @ problem.criterion(eta)[1] @ eta, outside.T @ gap @ eta

        def influence(part: slice) -> np.ndarray:
            x = rows[part]
            u, v, first, on_alpha = x @ eta, x @ outside, x @ start, x**2 @ slopes
            on_scale = np.sum(first * (weight * first + 2 * shift @ start), axis=1)
            on_scale += on_alpha * np.vdot(start, gap @ start)
            change = _outer(v, weight * u + shift @ eta) + _outer(shift[None] @ outside, u)
            change += on_alpha[:, None, None] * gap_pull
            change -= on_scale[:, None, None] * pull / problem.scale
            return -2 * self.mu / problem.scale * change

        return influence

    def _on_loss(self, rows: np.ndarray) -> Any:
        """How source rows move −2·mean(v eᵀ)Bᵀ / var y, with v = η⊥ᵀx and e the residual."""
        problem, known = self.problem, self.problem.labelled
        Y = np.nan_to_num(problem.Y - problem.Y[known].mean(axis=0))
        x = np.zeros_like(rows)
        x[known] = rows[known] - rows[known].mean(axis=0)
        U, V, n = x @ self.eta, x @ self.outside, len(known)
        whitened = np.linalg.solve(U.T @ U / n + problem.ridge * np.eye(U.shape[1]), U.T).T
        B = whitened.T @ Y / n
        E, partial, variance = Y - U @ B, V - whitened @ (U.T @ V / n), np.vdot(Y, Y) / n
        K = V.T @ E / n

        def change(part: slice) -> np.ndarray:
            result = _outer(partial[part], E[part] @ B.T) + _outer(E[part] @ K.T, whitened[part])
            return result - np.square(Y[part]).sum(axis=1)[:, None, None] * (K @ B.T) / variance

        # An unlabelled row has no influence, so the labelled ones' is measured from its mean.
        mean = sum(change(part).sum(axis=0) for part in block_slices(len(x), self.size + 1)) / n
        labelled = np.isin(np.arange(len(x)), known)[:, None, None]
        return lambda part: (change(part) - labelled[part] * mean) * (-2 * len(x) / (n * variance))

    def standard_errors(self) -> np.ndarray:
        """Of each entry of η⊥T, shape (p, d)."""
        roots = self.root.reshape(self.outside.shape[1], self.eta.shape[1], self.size)
        return np.linalg.norm(np.tensordot(self.outside, roots, 1), axis=-1)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Frames (count, p, d)."""
        return self._frames(rng.standard_normal((count, self.size)) @ self.root.T)


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left[:, :, None] * right[:, None, :]


def bootstrap(
    problem: Problem, eta: np.ndarray, mu: float | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Refits to resampled domains, each in the basis nearest to ``eta``, and any warnings."""
    fits = [problem.refitted(mu, rng) for _ in range(count)]
    frames = np.array([fit.frames[0] for fit in fits])
    short = sum(not fit.converged for fit in fits)
    message = f"{short} of {count} bootstrap fits stopped short of a minimum. Raise max_iter."
    return frames @ polar(frames.mT @ eta), [message] if short else []


def as_result(
    frames: np.ndarray, features: Any, centre: np.ndarray | None, method: str, warnings: list[str]
) -> "xr.DataTree":
    """Independent draws, laid out as the diagnostics and plots expect of a posterior."""
    import xarray as xr

    draws = frames.reshape(CHAINS, -1, *frames.shape[1:])
    origin = {
        "asymptotic": "draws from the asymptotic normal law of the CDE estimate",
        "bootstrap": "CDE estimates from bootstrap samples of the domains",
    }[method]
    notes = [
        f"These are {origin}, not a posterior: read the intervals as confidence intervals. The "
        "draws are independent, so R-hat says nothing.",
        "They describe the subspace that CDE aims at for this n_components and mu. It leans "
        "towards the directions of most variance, whether or not they carry the response.",
    ]
    dims = ("chain", "draw", "feature", "component")
    coords = dict(zip(dims, map(np.arange, draws.shape), strict=True)) | {"feature": features}
    attrs = {"notes": json.dumps(notes), "warnings": json.dumps(warnings)}
    groups = {"posterior": xr.Dataset({"eta": (dims, draws)}, coords, attrs)}
    if centre is not None:
        constants = {"eta_centre": ("feature", centre), "eta_scale": ("feature", 1 + 0 * centre)}
        groups["constant_data"] = xr.Dataset(constants, {"feature": features})
    return xr.DataTree.from_dict(groups)
