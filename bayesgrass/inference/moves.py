"""Markov moves of all particles at once, which tune themselves from stage to stage."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesgrass.inference.gauge import Gauge
from bayesgrass.inference.metric import Metric
from bayesgrass.inference.target import Densities, Group

# Enough particles to tell how fast a coordinate mixes.
WATCHED = 400


class Stage:
    """The particles at one temperature, with their densities and the geometry fitted to them."""

    def __init__(self, alpha: float, particles: np.ndarray, gauge: Gauge) -> None:
        self.alpha, self.particles, self.gauge = alpha, particles, gauge
        self.metrics: dict[Group, Metric] = {}
        self.not_a_number = 0
        self.group: Any = None

    def focus(self, group: Group) -> None:
        """Make ready to move this group of variables."""
        if group is self.group:
            return
        self.group = group
        self.memo: dict = {}
        self.now = self.densities(self.particles)
        if group not in self.metrics:
            gradients = self.now.gradient if group.has_gradients else None
            self.metrics[group] = Metric(self.gauge, group.moving, self.particles, gradients)
        self.metric = self.metrics[group]

    def densities(self, particles: np.ndarray) -> Densities:
        densities = self.group.densities(particles, self.alpha, self.memo)
        self.gauge.add_gradient(particles, densities.gradient)
        return densities

    def gradient(self, particles: np.ndarray) -> np.ndarray:
        gradient = self.group.gradient(particles, self.alpha, self.memo)
        return self.gauge.add_gradient(particles, gradient)

    def watched(self, particles: np.ndarray) -> np.ndarray:
        return self.gauge.watched(particles[:: max(1, len(particles) // WATCHED)])

    def accept(
        self, proposed: np.ndarray, new: Densities, cost: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The Metropolis step. Gives each particle's chance, and the rate to tune the step by."""
        log_ratio = (
            new.prior
            - self.now.prior
            + self.alpha * (new.likelihood - self.now.likelihood)
            + self.gauge.log_factor(proposed)
            - self.gauge.log_factor(self.particles)
            - cost
        )
        chance = np.where(np.isfinite(log_ratio), np.exp(np.minimum(log_ratio, 0.0)), 0.0)
        # A path that flew off to absurd values says nothing about the model.
        plausible = new.prior > np.min(self.now.prior) - 10
        self.not_a_number += int(np.sum(plausible & np.isnan(new.likelihood)))
        rejected = rng.random(len(chance)) >= chance
        for values, old in zip((proposed, *new), (self.particles, *self.now), strict=True):
            values[rejected] = old[rejected]
        self.particles, self.now = proposed, new
        return chance, float(chance.mean())


class _Round:
    """The gauge and the metric of coordinates that need neither."""

    colour = whiten = times = staticmethod(np.copy)

    def add_gradient(self, points: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return gradient

    def log_factor(self, points: np.ndarray) -> float:
        return 0.0

    def watched(self, points: np.ndarray) -> np.ndarray:
        return points.copy()


class RoundStage(Stage):
    """A stage in a chart where the density is round already. It has one group."""

    def __init__(self, alpha: float, points: np.ndarray, group: Any) -> None:
        flat: Any = _Round()
        super().__init__(alpha, points, flat)
        self.metrics[group] = flat
        super().focus(group)

    def focus(self, group: Any) -> None:
        """Its one group is in focus already."""


class Outcome(NamedTuple):
    acceptance: float
    step_size: float
    steps: int


@dataclass
class RandomWalk:
    """Normal proposals with the particles' covariance. They need no gradient."""

    step_size: float = 0.5
    most_moves = 200

    def __call__(self, stage: Stage, rng: np.random.Generator, tune_path: bool) -> Outcome:
        noise = stage.metric.colour(rng.standard_normal(stage.particles.shape))
        proposed = stage.particles + self.step_size * noise
        _, rate = stage.accept(proposed, stage.densities(proposed), np.zeros(()), rng)
        outcome = Outcome(rate, self.step_size, 1)
        self.step_size *= math.exp(1.5 * (rate - 0.27))
        return outcome


@dataclass
class Hamiltonian:
    """Leapfrog paths, long enough for the slowest coordinate that a longer path would help."""

    step_size: float = 0.5
    path_length: float = 1.5
    most_moves: int = 12
    most_steps: int = 48

    @property
    def steps(self) -> int:
        return min(max(round(self.path_length / self.step_size), 2), self.most_steps)

    def __call__(self, stage: Stage, rng: np.random.Generator, tune_path: bool) -> Outcome:
        start, metric, steps = stage.particles, stage.metric, self.steps
        # Unequal steps break periodic paths, and the short ones get through narrow places.
        step = self.step_size * rng.uniform(0.65, 1.25, size=(len(start), 1))
        noise = rng.standard_normal(start.shape)
        shift = step * metric.colour(noise)
        position, force = start, 0.5 * stage.now.gradient
        impulse = force.copy()
        for done in range(1, steps + 1):
            push = metric.times(force)
            push *= step * step
            shift += push
            position = position + shift
            if done == steps // 2:
                halfway = position
            if done < steps:
                force = stage.gradient(position)
                impulse += force
        new = stage.densities(position)
        change = step * metric.whiten(impulse + 0.5 * new.gradient)
        kinetic = np.vecdot(change, noise + 0.5 * change)
        path = [stage.watched(x) for x in (start, halfway, position)] if tune_path else []
        # The error that a normal target would give. A jump in the density adds to the real one
        # whatever the step, so tuning by that alone would shrink the step without end.
        forces = [step * metric.whiten(x.gradient) for x in (stage.now, new)]
        error = np.vecdot(forces[1] - forces[0], forces[1] + forces[0]) / 8
        smooth = float(np.nan_to_num(np.exp(-np.maximum(error, 0.0))).mean())
        chance, rate = stage.accept(position, new, kinetic, rng)

        outcome = Outcome(rate, self.step_size, steps)
        if smooth > 0.9 and rate < 0.65:
            self.path_length = max(0.7 * steps * self.step_size, 0.2)
        elif path and rate > 0.4:
            self._tune_path(path, chance[:: max(1, len(chance) // WATCHED)] > 0.1, steps)
        rate = max(rate, smooth - 0.13)
        self.step_size = min(self.step_size * math.exp(1.5 * (rate - 0.8)), 1.0)
        return outcome

    def _tune_path(self, path: list[np.ndarray], sound: np.ndarray, steps: int) -> None:
        """Lengthen the path while some coordinate has not gone far and is still gathering speed.

        A squared jump that grows faster than the path pays for the extra steps. One that is held
        within a mode stops growing, and is left to the weights.
        """
        start, halfway, end = path
        half, whole = (jumps(start[sound], later[sound]) for later in (halfway, end))
        growing = whole > half * (steps / (steps // 2)) ** 1.15
        slowest = whole[growing].min(initial=1.0)
        change = np.clip((0.55 / slowest) ** (0.35 if slowest < 0.55 else 0.6), 0.7, 1.5)
        self.path_length = float(
            np.clip(self.path_length * change, 1.0, self.most_steps * self.step_size)
        )


def jumps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each column's mean squared change: 0 if it stood still, 1 if it was drawn afresh."""
    spread = before.var(axis=0) + after.var(axis=0)
    varies = spread > 1e-20 * np.mean(before**2, axis=0)
    return np.where(varies, np.mean((after - before) ** 2, axis=0) / (spread + 1e-300), 1.0)
