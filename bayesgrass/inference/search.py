"""Finding a posterior's modes from many starts at once, and weighing them roughly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesgrass.inference.anchor import Anchors
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.target import Group
from bayesgrass.inference.whitened import Chart, Whitened

MOST_STEPS, PAIRS, MOST_MODES = 200, 8, 8
# A mode whose log mass is this far under the best is left out. Laplace's estimate is rough.
NEGLIGIBLE = 10.0

type Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Mode(NamedTuple):
    """A local maximum, as the centre of the chart of its normal approximation."""

    chart: Chart
    log_mass: float


def find_modes(
    group: Group,
    structure: Structure,
    starts: np.ndarray,
    scales: np.ndarray,
    moving: np.ndarray,
    rng: np.random.Generator,
) -> list[Mode]:
    """The distinct modes that may matter, heaviest first. ``scales`` are those of the prior."""
    anchors = Anchors.loose(structure)

    def objective(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        particles = scaled * scales
        prior, likelihood, gradient = group.densities(particles, 1.0)
        level = prior + likelihood + anchors.add(particles, gradient)
        return level, gradient * (scales * moving)

    tops, levels = climb(objective, anchors.place(starts, rng) / scales)
    order = [i for i in np.argsort(-levels) if np.isfinite(levels[i])]
    if not order:
        return []
    tops, levels = tops[order] * scales, levels[order]
    # Anchors fitted to one particle turn all the others to face it.
    Anchors.fitted(structure, tops[:1].copy(), rng).place(tops, rng)
    modes: list[Mode] = []
    for top, level in zip(tops, levels, strict=True):
        # No mode is wider than the prior, which bounds the mass of all the lower ones.
        heaviest = max((mode.log_mass for mode in modes), default=-np.inf)
        if len(modes) == MOST_MODES or level + np.log(scales).sum() < heaviest - NEGLIGIBLE:
            break
        if all(np.sum(mode.chart.points(top) ** 2) > 4 for mode in modes):
            chart = laplace_chart(Whitened(group, anchors, Chart.of_scales(top, scales)))
            modes.append(Mode(chart, level + chart.log_volume))
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - NEGLIGIBLE]


def laplace_chart(density: Whitened) -> Chart:
    """The chart of the curvature at this chart's centre, and nowhere wider than this chart."""
    size, step = len(density.chart.centre), 1e-6
    gradients = density.gradient(step * np.eye(size + 1, size), 1.0)
    curvature = np.nan_to_num((gradients[-1] - gradients[:-1]) / step, posinf=0.0, neginf=0.0)
    values, vectors = np.linalg.eigh(curvature + curvature.T)
    return density.chart.stretched(vectors, np.maximum(np.abs(values) / 2, 1.0) ** -0.5)


def climb(objective: Objective, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L-BFGS on each row, in step. A row whose trial fails tries a shorter one in the next call."""
    levels, gradients = objective(points)
    steps, changes = np.zeros((2, PAIRS, *points.shape))
    inverses = np.zeros((PAIRS, len(points)))
    reach, scale = np.ones(len(points)), 1 / (1 + np.linalg.norm(gradients, axis=1))
    calm = np.zeros(len(points))
    for done in range(MOST_STEPS):
        direction, weights = gradients.copy(), np.empty_like(inverses)
        recent = [i % PAIRS for i in range(max(done - PAIRS, 0), done)]
        for i in reversed(recent):
            weights[i] = inverses[i] * np.vecdot(steps[i], direction)
            direction -= weights[i, :, None] * changes[i]
        direction *= scale[:, None]
        for i in recent:
            weight = weights[i] - inverses[i] * np.vecdot(changes[i], direction)
            direction += weight[:, None] * steps[i]
        step = reach[:, None] * direction
        promised = np.vecdot(step, gradients)
        calm = np.where(promised > 1e-3, 0, calm + 1)
        if calm.min() >= 3:
            break
        trial_levels, trial_gradients = objective(points + step)
        rises = np.isfinite(trial_levels) & (trial_levels > levels + 1e-4 * promised)
        change = gradients - trial_gradients
        curvature = np.vecdot(step, change)
        sound, slot = rises & (curvature > 0), done % PAIRS
        steps[slot], changes[slot] = (np.where(sound[:, None], x, 0.0) for x in (step, change))
        inverses[slot] = np.where(sound, 1 / curvature, 0.0)
        scale = np.where(sound, curvature / np.vecdot(change, change), scale * (1 + rises))
        reach = np.where(rises, np.minimum(3 * reach, 1.0), reach / 4)
        points[rises] += step[rises]
        levels[rises], gradients[rises] = trial_levels[rises], trial_gradients[rises]
    return points, levels
