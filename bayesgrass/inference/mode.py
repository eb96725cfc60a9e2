"""The posterior mode, found over the frames themselves."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values

from bayesgrass.distributions.base import FrameRV, mode_logp
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.geometry.frames import check_frames, polar
from bayesgrass.geometry.optimize import Minimum, minimize_frames
from bayesgrass.inference.graphs import Batched, gradients, stabilized
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.inference.prior import PriorDraws, check_variables
from bayesgrass.inference.runners import one_blas_thread
from bayesgrass.inference.settings import check_count
from bayesgrass.inference.target import Layout

# Each start is the best of this many prior draws.
TRIES = 16
# Newton's method finishes the ordinary variables, if there are no more than this.
MOST_POLISHED = 1500


def find_map(
    *,
    start: Mapping[str, Any] | None = None,
    starts: int | None = None,
    max_iter: int = 3000,
    random_seed: Any = 0,
    model: pm.Model | None = None,
) -> dict[str, np.ndarray]:
    """Find the posterior mode of a PyMC model that may hold frames.

    ``pm.find_MAP`` would shrink a frame's latent matrix to zero. This searches the frames
    themselves, by Riemannian L-BFGS from several starts. As in PyMC, a bounded variable's density
    is taken on its own scale, with no Jacobian.

    Parameters
    ----------
    start : dict, optional
        Values of some free variables for the first start. The rest come from the prior.
    starts : int, optional
        How many searches to run: by default 8, or 1 if ``start`` is given.
    max_iter : int
        Most steps in each search.
    random_seed : int or Generator
    model : Model, optional
        By default, that of the ``with`` block.

    Returns
    -------
    dict
        The value of each free variable and deterministic at the best point found.

    Examples
    --------
    >>> import bayesgrass as bg
    >>> with pm.Model():
    ...     line = bg.Uniform("line", p=3, d=1)
    ...     _ = pm.Potential("pull", 5 * line[0, 0] ** 2)
    ...     abs(find_map()["line"]).round(4).ravel()
    array([1., 0., 0.])
    """
    model = pm.modelcontext(model)
    check_variables(model, proper=False)
    count = check_count((1 if start else 8) if starts is None else starts, "starts")
    with one_blas_thread(), np.errstate(all="ignore"):
        points = _candidates(model, start or {}, count, np.random.default_rng(random_seed))
        objective = _Objective(model, [values[0] for values in points])
        logps = objective.logp(*points)[0].reshape(count, TRIES)
        logps = np.where(np.isfinite(logps), logps, -np.inf)
        if start and logps[0].max() == -np.inf:
            raise ValueError("The log density is not finite at start.")
        best = (TRIES * np.arange(count) + logps.argmax(axis=1))[logps.max(axis=1) > -np.inf]
        if not len(best):
            raise ValueError("The log density is not finite at any prior draw. Give a start.")
        searches = [
            minimize_frames(objective, objective.pack([x[i] for x in points]), max_iter=max_iter)
            for i in best
        ]
        found = objective.polished(min(searches, key=lambda search: search.value))
    for note in objective.notes:
        warnings.warn(note, BayesgrassWarning, stacklevel=2)
    if not found.converged:
        warnings.warn(
            f"The search for the mode stopped after {found.n_iter} steps without converging. The "
            "density may have no maximum, as when a scale can shrink to 0; else raise max_iter.",
            BayesgrassWarning,
            stacklevel=2,
        )
    return objective.named_values(found.frames)


def _is_frame(rv: Any) -> bool:
    return isinstance(rv.owner.op, FrameRV)


def _candidates(
    model: pm.Model, start: Mapping[str, Any], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """``TRIES`` points for each search: frames as they are, other variables unconstrained."""
    names = [rv.name for rv in model.free_RVs]
    if unknown := sorted(set(start) - set(names) - {x.name for x in model.deterministics}):
        raise ValueError(f"start names {unknown}, but the model's free variables are {names}.")
    latents = PriorDraws(model)(rng, count * TRIES)
    layout = Layout(model, [np.asarray(x[0]) for x in latents])
    graph = model.replace_rvs_by_values(model.free_RVs)
    draws = [np.array(x) for x in layout.evaluate(graph, layout.join(latents))]
    coordinates = []
    for rv, values in zip(model.free_RVs, draws, strict=True):
        if rv.name in start:
            given = np.asarray(start[rv.name], dtype=float)
            if given.shape != values.shape[1:]:
                raise ValueError(
                    f"start[{rv.name!r}] must have shape {values.shape[1:]}, not {given.shape}."
                )
            values[:TRIES] = polar(check_frames(given, rv.name)) if _is_frame(rv) else given
        transform = None if _is_frame(rv) else model.rvs_to_transforms[rv]
        coordinates.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
    return evaluate_at_draws(model, coordinates, draws)


class _Objective:
    """The negative log density, of the frames and then one vector of the other variables."""

    def __init__(self, model: pm.Model, example: list[np.ndarray]) -> None:
        frames = [rv for rv in model.free_RVs if _is_frame(rv)]
        values = model.rvs_to_values | {rv: rv.type() for rv in frames}
        transforms = model.rvs_to_transforms | dict.fromkeys(frames)
        mappings = {"rvs_to_values": values, "rvs_to_transforms": transforms}
        others = [rv for rv in model.basic_RVs if rv not in frames]
        terms = transformed_conditional_logp(others, jacobian=False, **mappings) if others else []
        priors = [mode_logp(rv, values[rv]) for rv in frames]
        terms += replace_rvs_by_values([logp for logp, _ in priors] + model.potentials, **mappings)
        self.notes = list(dict.fromkeys(note for _, note in priors if note))

        point = {values[rv]: np.asarray(x) for rv, x in zip(model.free_RVs, example, strict=True)}
        (logp,), inner = stabilized([sum(term.sum() for term in terms)], point)
        self.logp = Batched([logp, *gradients(logp, inner)], inner)
        self.named = [*model.free_RVs, *model.deterministics]
        self.values = Batched(replace_rvs_by_values(self.named, **mappings), point)
        self.is_frame = [_is_frame(rv) for rv in model.free_RVs]
        self.shapes = [np.shape(x) for x in example]

    def pack(self, arrays: list[np.ndarray], batch: tuple[int, ...] = ()) -> list[np.ndarray]:
        pairs = list(zip(arrays, self.is_frame, strict=True))
        others = [np.reshape(x, (*batch, -1)) for x, is_frame in pairs if not is_frame]
        vector = np.concatenate([np.zeros((*batch, 0)), *others], axis=-1)
        return [*(x for x, is_frame in pairs if is_frame), vector]

    def unpack(self, frames: list[np.ndarray], vectors: np.ndarray) -> list[np.ndarray]:
        """A batch of points that share their frames."""
        arrays, remaining, used = [], iter(frames), 0
        for shape, is_frame in zip(self.shapes, self.is_frame, strict=True):
            if is_frame:
                arrays.append(np.repeat(next(remaining)[None], len(vectors), axis=0))
            else:
                size = int(np.prod(shape))
                arrays.append(vectors[:, used : used + size].reshape(len(vectors), *shape))
                used += size
        return arrays

    def __call__(self, point: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
        logp, *slopes = self.logp(*self.unpack(point[:-1], point[-1][None]))
        return -logp[0], self.pack([-slope[0] for slope in slopes])

    def polished(self, found: Minimum) -> Minimum:
        """Newton steps on the vector, whose scales may differ too much for L-BFGS to finish."""
        *frames, vector = found.frames
        if not 0 < len(vector) <= MOST_POLISHED:
            return found
        steps = 1e-5 * np.maximum(np.abs(vector), 1.0)
        shifted = vector + np.concatenate([np.diag(steps), -np.diag(steps)])
        blocks = np.array_split(shifted, -(-len(shifted) // 256))
        slopes = np.concatenate(
            [self.pack(self.logp(*self.unpack(frames, x))[1:], (len(x),))[-1] for x in blocks]
        )
        hessian = (slopes[len(vector) :] - slopes[: len(vector)]) / (2 * steps[:, None])
        if not np.isfinite(hessian).all() or np.diag(hessian).min() <= 0:
            return found
        scale = np.diag(hessian) ** -0.5
        scaled = scale[:, None] * (hessian + hessian.T) / 2 * scale
        inverse = scale[:, None] * np.linalg.pinv(scaled, rtol=1e-11, hermitian=True) * scale
        value, gradient = self([*frames, vector])
        for _ in range(3):
            trial = vector - inverse @ gradient[-1]
            trial_value, trial_gradient = self([*frames, trial])
            if not trial_value <= value + 1e-13 * abs(value):
                break
            vector, value, gradient = trial, trial_value, trial_gradient
        finished = not frames and abs(gradient[-1] @ inverse @ gradient[-1]) < 1e-10
        return Minimum([*frames, vector], value, found.converged or finished, found.n_iter)

    def named_values(self, point: list[np.ndarray]) -> dict[str, np.ndarray]:
        arrays = self.values(*self.unpack(point[:-1], point[-1][None]))
        return {x.name: np.array(array[0]) for x, array in zip(self.named, arrays, strict=True)}
