"""The path from an earlier posterior to that of a like model, such as one with more rows.

The earlier draws are first shifted and narrowed as the two models' gradients suggest, which does
most of the work. Tempering then brings in the ratio of the two densities.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import xarray as xr

from bayesgrass.distributions.angular import Colouring
from bayesgrass.inference.anchor import Anchors
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.moves import Hamiltonian, RoundStage
from bayesgrass.inference.path import Bridge, Path
from bayesgrass.inference.pilot import MOST_STEPS, Effort, can_anchor, refit, survey
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.inference.settings import FEWEST_PARTICLES
from bayesgrass.inference.target import Target
from bayesgrass.inference.whitened import Chart, Whitened
from bayesgrass.likelihoods.terms import Term

# With log weights that spread further than this, a new start is quicker and safer.
MOST_SPREAD = 8.0


class UnlikeModelError(ValueError):
    """The earlier model has other free variables."""


class Earlier(NamedTuple):
    """A result, and the model that it is the posterior of."""

    tree: xr.DataTree
    model: pm.Model

    def check(self, model: pm.Model) -> None:
        if not isinstance(self.model, pm.Model):
            raise TypeError("start is an earlier result, so start_model must be its PyMC model.")
        if self.model is model:
            raise ValueError(
                "start_model must be a separate model that still has its own data and priors."
            )
        old, new = ([rv.name for rv in one.free_RVs] for one in (self.model, model))
        if old != new:
            raise UnlikeModelError(
                f"start_model has the free variables {old} and this model has {new}. An update "
                "needs the same ones, in the same order."
            )
        drawn = self.tree["posterior"].data_vars if "posterior" in self.tree.children else ()
        if missing := [name for name in old if name not in drawn]:
            raise ValueError(f"start has no posterior draws of {', '.join(missing)}.")

    def particles(self, target: Target) -> np.ndarray:
        """The draws, chain after chain, as particles of the earlier model's ``target``."""
        draws, latents = [], []
        for rv, latent in zip(self.model.free_RVs, target.layout.latents, strict=True):
            values = np.asarray(self.tree["posterior"][rv.name], dtype=float)
            draws.append(values.reshape(-1, *values.shape[2:]))
            # A frame serves as its own latent.
            transform = None if latent.is_frame else self.model.rvs_to_transforms[rv]
            latents.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
        particles = target.layout.join(evaluate_at_draws(self.model, latents, draws))
        if particles.shape[1] != target.layout.size:
            raise ValueError("The draws in start do not have the shapes that start_model gives.")
        return np.array(particles)

    def check_likelihood(self, chosen: np.ndarray, likelihood: np.ndarray) -> None:
        """Refuse a model that does not give the log-likelihoods which the result stores."""
        if "sample_stats" in self.tree.children and "loglik" in self.tree["sample_stats"]:
            stored = np.ravel(self.tree["sample_stats"]["loglik"])[chosen]
            if not np.allclose(stored, likelihood, rtol=1e-6, atol=1e-4):
                raise ValueError(
                    "start is not the posterior of start_model: its draws have other "
                    "log-likelihoods there. Pass the model with the data that it was sampled on, "
                    "and draws that were not changed afterwards."
                )

    def evidence(self) -> tuple[float, float]:
        if "evidence" not in self.tree.children:
            return np.nan, np.nan
        return float(self.tree["evidence"]["value"]), float(self.tree["evidence"]["se"])


class EarlierBridge(Bridge):
    """The first law is the earlier posterior, whose chart may differ by a shift and scales."""

    def __init__(
        self, earlier: Whitened, log_evidence: float, posterior: Whitened, move: Hamiltonian
    ) -> None:
        super().__init__(posterior, move)
        self.earlier, self.log_evidence = earlier, log_evidence

    def origin(self, points: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prior, likelihood, gradient = self.earlier.densities(points, 1.0)
        return prior + likelihood - self.log_evidence, gradient

    def force(self, points: np.ndarray) -> np.ndarray:
        return self.earlier.gradient(points, 1.0)


def update_path(
    earlier: Earlier,
    target: Target,
    structure: Structure,
    terms: Sequence[Term],
    chains: int,
    most: int,
    rng: np.random.Generator,
) -> Path | None:
    """A path with up to ``most`` particles a chain, or None where a new start is better."""
    old = Target(earlier.model, has_gradients=target.has_gradients, phased=False)
    for ours, theirs in zip(target.layout.latents, old.layout.latents, strict=True):
        if ours.shape != theirs.shape:
            raise UnlikeModelError(
                f"{ours.name} has the shape {theirs.shape} in start_model and {ours.shape} here."
            )
    # A result with warnings would pass its faults on, and each phase needs an evidence of its own.
    warned = earlier.tree["posterior"].attrs.get("warnings", "[]") != "[]"
    unusual = target.stand_ins or old.stand_ins
    if warned or unusual or len(target.phases) > 1 or not can_anchor(target, terms):
        return None
    # Such a frame is not its own latent.
    is_coloured = any(isinstance(x, Colouring) for x in earlier.model.rvs_to_transforms.values())
    if is_coloured or _has_wall(old, rng) or _has_wall(target, rng):
        return None
    particles = earlier.particles(old)
    count = min(len(particles) // chains, most)
    if count < FEWEST_PARTICLES or Structure.of(old).symmetries != structure.symmetries:
        return None
    with np.errstate(all="ignore"):
        chosen = _spaced(len(particles), max(4 * target.layout.size, 128))
        sample, group = particles[chosen], old.phases[0][0]
        earlier.check_likelihood(chosen, group.densities(sample, 1.0).likelihood)
        anchors = Anchors.fitted(structure, sample, rng)
        before = Whitened(group, anchors, Chart.of_scales(sample.mean(0), sample.std(0) + 1e-12))
        before, points = refit(before, sample, rng, rounds=4)
        after, spread = _transported(before, target, points)
        if not spread < MOST_SPREAD or _has_new_mode(after, target, terms, points, rng):
            return None
        move = Hamiltonian(most_steps=MOST_STEPS)
        stage = RoundStage(1.0, points[_spaced(len(points), 32)], after)
        for done in range(4):
            move(stage, rng, tune_path=done > 1)
        given = before.anchors.place(particles[_spaced(len(particles), chains * count)], rng)
    value, se = earlier.evidence()
    if np.isnan(value):
        # Only differences matter to the weights.
        value, se = 0.0, np.nan
    bridge = EarlierBridge(before, value, after, move)
    points = before.chart.points(given).reshape(chains, count, -1)
    return Path("earlier", None, [bridge], given=points, error=se)


def _has_wall(target: Target, rng: np.random.Generator) -> bool:
    """Shifted draws would leave a strip beside a wall unvisited."""
    with np.errstate(all="ignore"):
        return bool(np.isneginf(target.phases[0][0].densities(target.draw(rng, 64), 1.0)[1]).any())


def _spaced(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total, min(count, total), endpoint=False).astype(int)


def _transported(before: Whitened, target: Target, points: np.ndarray) -> tuple[Whitened, float]:
    """The new density in the chart that best matches it to the old, and the log weights' SD."""
    old, chart = before.densities(points, 1.0), before.chart
    still = Whitened(target.phases[0][0], before.anchors, chart)
    new = still.densities(points, 1.0)
    if not np.isfinite(new.gradient + old.gradient).all():
        return still, np.inf
    scales = np.sqrt(old.gradient.std(axis=0) / new.gradient.std(axis=0))
    centre = chart.particles(scales**2 * (new.gradient - old.gradient).mean(axis=0))
    chart = chart.stretched(np.eye(len(scales)), scales)._replace(centre=centre)
    moved = Whitened(still.group, before.anchors, chart)
    spreads = [
        np.nan_to_num(np.std(one.prior + one.likelihood - old.prior - old.likelihood), nan=np.inf)
        for one in (new, moved.densities(points, 1.0))
    ]
    return (still, moved)[int(np.argmin(spreads))], min(spreads)


def _has_new_mode(
    after: Whitened,
    target: Target,
    terms: Sequence[Term],
    points: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Whether a search from the prior finds mass that is far from all the earlier draws."""
    structure, known = after.anchors.structure, after.chart.particles(points[:1])
    modes, _ = survey(target, structure, terms, Effort.of(len(points), 0), rng, known)
    if not modes:
        return False
    tops = after.anchors.place(np.array([mode.chart.centre for mode in modes]), rng)
    scales = points.std(axis=0)
    farthest = np.square(points / scales).sum(axis=1).max()
    return bool(np.any(np.square(after.chart.points(tops) / scales).sum(axis=1) > farthest))
