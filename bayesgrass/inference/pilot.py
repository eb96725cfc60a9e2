"""Fitting a first law near the posterior, or finding that tempering should start at the prior.

Many searches find the modes. Hamiltonian chains then set out from each mode that may matter, and
their draws give the anchors, the chart and the t law. The law is fixed before any chain of the
sampler starts, so the evidence stays unbiased however poor the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesgrass.inference.anchor import Anchors
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.moves import Hamiltonian, RoundStage
from bayesgrass.inference.path import FittedBridge, Path, Student, from_prior
from bayesgrass.inference.search import Mode, find_modes, laplace_chart
from bayesgrass.inference.target import Group, Target
from bayesgrass.inference.whitened import Chart, Whitened
from bayesgrass.likelihoods.terms import Term

# The chart is dense, and is factored several times.
MOST_FITTED = 1000
# Each search begins at the best of this many prior draws.
TRIES = 16
# A log-likelihood that varies less than this under the prior takes only a few stages.
EASY_SPREAD = 5.0
MOST_WINDOWS, MOST_STEPS = 6, 16
# Groups of walkers that are this many standard deviations apart have not met.
APART = 3.0


class Effort(NamedTuple):
    searches: int
    walkers: int
    moves: int

    @classmethod
    def of(cls, population: int, size: int) -> "Effort":
        """A small part of the cost of a run with this many particles in all."""
        searches, walkers = (8, 32) if population < 500 else (16, 64)
        return cls(searches, walkers, max(6, min(6 * size, 2 * population) // walkers))


def choose_path(
    target: Target,
    structure: Structure,
    terms: Sequence[Term],
    population: int,
    rng: np.random.Generator,
) -> Path:
    """The path from a fitted law where that is both sound and worth its pilot, else the prior's."""
    plain = from_prior(target, structure)
    if not can_anchor(target):
        return plain
    effort = Effort.of(population, target.layout.size)
    with np.errstate(all="ignore"):
        modes, scales = survey(target, structure, terms, effort.searches, rng)
        if not modes:
            return plain
        pilot = Pilot(target.phases[0][0], structure, modes, scales, effort, rng)
        law, agrees = pilot.run()
    # A term gives guesses where prior draws would not find the modes. The law spans all of them.
    if not (agrees or any(term.guesses for term in terms)):
        return plain
    bridge = FittedBridge(target, pilot.posterior, pilot.move, law)
    return Path("fitted", bridge.draw, [bridge, *plain.legs[1:]], pilot.move.steps > 6)


def can_anchor(target: Target) -> bool:
    """Any other latent than an expansion has arbitrary parts that no anchor holds."""
    frames = [latent for latent in target.layout.latents if latent.is_frame]
    small = target.layout.size <= MOST_FITTED
    return target.has_gradients and small and all(frame.is_expansion for frame in frames)


def survey(
    target: Target,
    structure: Structure,
    terms: Sequence[Term],
    searches: int,
    rng: np.random.Generator,
    known: np.ndarray | None = None,
) -> tuple[list[Mode], np.ndarray]:
    """The modes, or none if they are not worth seeking, and the prior's scales.

    The searches begin at prior draws, at the terms' guesses and at any ``known`` particles.
    """
    draws, group = target.draw(rng, searches * TRIES), target.phases[0][0]
    prior, likelihood, _ = group.densities(draws, 1.0)
    scales = np.subtract(*np.quantile(draws, [0.84, 0.16], axis=0)) / 2
    # A wall in the density defeats the searches and the curvatures.
    if not np.isfinite(prior + likelihood).all() or likelihood.std() < EASY_SPREAD:
        return [], scales
    starts = draws[np.arange(0, len(draws), TRIES) + likelihood.reshape(-1, TRIES).argmax(axis=1)]
    latents = {latent.name: latent for latent in target.layout.latents}
    held = np.zeros(target.layout.size, dtype=bool)
    for name in (name for term in terms for name in term.held):
        held[latents[name].span] = True
    starts[:, held] = np.median(draws[:, held], axis=0)
    for name, values in (pair for term in terms for pair in term.guesses.items()):
        if name in latents:
            span, rows = latents[name].span, np.reshape(values, (len(values), -1))[:searches]
            starts[:, span] = np.where(held[span], rows[0], starts[:, span])
            starts[: len(rows), span] = rows
    if known is not None:
        starts[-len(known) :] = known
    return find_modes(group, structure, starts, scales, ~held, rng), scales


class Pilot:
    """Walkers that set out from the modes, and the geometry that is refitted as they spread."""

    def __init__(
        self,
        group: Group,
        structure: Structure,
        modes: Sequence[Mode],
        scales: np.ndarray,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self.group, self.structure, self.effort, self.rng = group, structure, effort, rng
        # Half of the walkers go to the heaviest mode, and the other modes share the rest.
        half = np.arange(effort.walkers // 2)
        self.homes = np.append(0 * half, 1 + half % (len(modes) - 1) if modes[1:] else 0 * half)
        self.tops = np.array([mode.chart.centre for mode in modes])
        noise = rng.standard_normal((effort.walkers, len(scales)))
        rough = [modes[home].chart.particles(y) for home, y in zip(self.homes, noise, strict=True)]
        anchors = Anchors.fitted(structure, np.array(rough), rng)
        self.walkers = anchors.place(self.tops[self.homes], rng)
        chart = laplace_chart(Whitened(group, anchors, Chart.of_scales(self.walkers[0], scales)))
        self.posterior = Whitened(group, anchors, chart)
        self.move = Hamiltonian(step_size=0.3, most_steps=MOST_STEPS)

    def run(self) -> tuple[Student, bool]:
        """The law, and whether the walkers settled and those from different modes met."""
        for window in range(MOST_WINDOWS):
            before = self.posterior.chart
            self.posterior, points = refit(self.posterior, self.walk(), self.rng)
            self.walkers = self.posterior.chart.particles(points[-len(self.walkers) :])
            growth = np.square(self.posterior.chart.root @ before.inverse).sum(axis=0).max()
            gap = self.widest_gap(points)
            if window and growth < 2 and (gap < APART or window > 2):
                break
        return fit_student(points), growth < 5 and gap < APART

    def walk(self) -> np.ndarray:
        """The walkers' particles after each move but the first."""
        chart = self.posterior.chart
        stage, visited = RoundStage(1.0, chart.points(self.walkers), self.posterior), []
        for done in range(self.effort.moves):
            self.move(stage, self.rng, tune_path=done % 2 == 1)
            visited.append(stage.particles)
        return chart.particles(np.concatenate(visited[1:]))

    def widest_gap(self, points: np.ndarray) -> float:
        """How far any mode's walkers are from the first mode's, along the line between the two."""
        posterior, homes = self.posterior, np.resize(self.homes, len(points))
        tops = posterior.chart.points(posterior.anchors.place(self.tops.copy(), self.rng))
        gaps = [0.0]
        for home in range(1, len(tops)):
            along = points @ (tops[home] - tops[0])
            first, other = along[homes == 0], along[homes == home]
            gaps.append(abs(first.mean() - other.mean()) / np.sqrt((first.var() + other.var()) / 2))
        return max(gaps)


def refit(
    posterior: Whitened, particles: np.ndarray, rng: np.random.Generator, rounds: int = 1
) -> tuple[Whitened, np.ndarray]:
    """Anchors and a chart that suit these draws, and the draws' points there.

    With each further round the old chart counts for less.
    """
    anchors, chart = Anchors.fitted(posterior.anchors.structure, particles, rng), posterior.chart
    gradients = posterior.group.gradient(particles, 1.0)
    anchors.add(particles, gradients)
    for _ in range(rounds):
        chart = chart.refitted(chart.points(particles), gradients @ chart.root.T)
    # For a normal law, a point plus its gradient is the centre itself.
    chart = chart._replace(centre=chart.particles(chart.root @ gradients.mean(axis=0)))
    return Whitened(posterior.group, anchors, chart), chart.points(particles)


def fit_student(points: np.ndarray) -> Student:
    """A law at least as wide as the points, whose tails are as heavy as theirs."""
    count, size = points.shape
    variances, chance = np.square(points).mean(axis=0), np.ones(size, dtype=bool)
    # The variances up to the Marchenko–Pastur edge differ by chance alone, and are pooled.
    for _ in range(3):
        common = variances[chance].mean()
        ratio = min(variances[chance].var() / common**2, 2 * size / count)
        chance = variances <= 1.05 * common * (1 + np.sqrt(ratio)) ** 2
    variances = np.maximum(np.where(chance, common, variances), 1.0)
    # The log of a t law's squared radius has a variance of about 2/size + 2/freedom.
    excess = np.log(np.square(points) @ (1 / variances)).var() - 2 / size
    return Student(variances, float(np.clip(2 / max(excess, 1e-9), 5, max(30, size))))
