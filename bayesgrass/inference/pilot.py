"""Fitting a first law near the posterior, or finding that tempering should start at the prior.

Many searches find the modes. Hamiltonian chains then set out from each mode that may matter, and
their draws give the anchors, the chart and the t law: one for each region, if they keep apart.
The law is fixed before any chain of the sampler starts, so the evidence stays unbiased however poor
the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesgrass.inference.anchor import Anchors
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.moves import Hamiltonian, RoundStage
from bayesgrass.inference.path import FittedBridge, Path, Student, from_prior
from bayesgrass.inference.regions import Cells, Region
from bayesgrass.inference.search import Mode, find_modes, laplace_chart
from bayesgrass.inference.target import Group, Target
from bayesgrass.inference.whitened import Chart, Whitened
from bayesgrass.likelihoods.terms import Term

# The chart is dense, and is factored several times. That pays for longer where a term has guesses.
MOST_FITTED, MOST_GUIDED = 1000, 3000
# A log-likelihood that varies less than this under the prior takes only a few stages.
EASY_SPREAD = 5.0
# In the prior's scales, past the range of its draws.
FUNNEL = 3.0
MOST_WINDOWS, MOST_STEPS = 6, 16
MOST_REGIONS = 4
# Regions whose log mass is this far under the best are left out, or get fewer particles.
WEIGHTLESS, LIGHT = 7.0, 3.0


class Effort(NamedTuple):
    draws: int
    searches: int
    walkers: int
    moves: int

    @classmethod
    def of(cls, population: int, size: int) -> "Effort":
        """A small part of the cost of a run with this many particles in all."""
        searches, walkers = (8, 32) if population < 500 else (min(population // 40, 48), 64)
        moves = max(6, min(6 * size, 2 * population) // walkers)
        return cls(min(max(population, 128), 4000), searches, walkers, moves)


def choose_path(
    target: Target,
    structure: Structure,
    terms: Sequence[Term],
    population: int,
    rng: np.random.Generator,
) -> Path:
    """The path from a fitted law where that is both sound and worth its pilot, else the prior's."""
    plain = from_prior(target, structure)
    if not can_anchor(target, terms):
        return plain
    effort, group = Effort.of(population, target.layout.size), target.phases[0][0]
    # A term gives guesses where prior draws would not find the modes.
    guided = any(term.guesses for term in terms)
    with np.errstate(all="ignore"):
        known = None
        for wider in (effort, effort._replace(searches=min(4 * effort.searches, 128))):
            modes, scales = survey(target, structure, terms, wider, rng, known)
            if not modes:
                return plain
            pilots = [whole := Pilot(group, structure, modes, scales, effort, rng).run()]
            # Where some modes are separate, there may be more.
            if len(whole.parts) == 1 or guided:
                break
            known = whole.cells.tops
        if 1 < len(whole.parts) <= MOST_REGIONS:
            pilots = [
                Pilot(group, structure, [modes[k] for k in own], scales, effort, rng).run(region)
                for own in whole.parts
                for region in [Region(whole.cells, own, list(range(len(modes))))]
            ]
        bridges = [FittedBridge(target, one.posterior, one.move, one.law) for one in pilots]
        shortfalls = _shortfalls(pilots) if pilots[1:] else np.zeros(1)
    sound = len(whole.parts) <= MOST_REGIONS and all(pilot.settled for pilot in pilots)
    if not (sound or guided):
        return plain
    kept = [k for k in np.argsort(shortfalls) if shortfalls[k] < WEIGHTLESS]
    among = [mode for k in kept for mode in whole.parts[k]]
    paths = []
    for k in kept:
        region = Region(whole.cells, whole.parts[k], among) if kept[1:] else None
        bridges[k].posterior.region = region
        legs, slow = [bridges[k], *plain.legs[1:]], bridges[k].move.steps > 6
        paths.append(Path("fitted", bridges[k].draw, legs, slow, light=shortfalls[k] > LIGHT))
    return paths[0]._replace(others=paths[1:])


def _shortfalls(pilots: Sequence["Pilot"]) -> np.ndarray:
    """How far each region's log mass is under the greatest, roughly."""
    masses = []
    for pilot in pilots:
        # The ratio to the law is too high at the posterior's draws, and too low at the law's.
        count, middles = len(pilot.walkers), []
        for points in pilot.posterior.chart.points(pilot.walkers), pilot.law.draw(pilot.rng, count):
            prior, likelihood, _ = pilot.posterior.densities(points, 1.0)
            ratios = prior + likelihood - pilot.law.log_density(points)[0]
            middles.append(np.nanquantile(np.maximum(ratios, -1e300), 0.6))
        masses.append(max(np.mean(middles), middles[0] - WEIGHTLESS))
    return np.nan_to_num(np.nanmax(masses) - masses)


def can_anchor(target: Target, terms: Sequence[Term]) -> bool:
    """Any other latent than an expansion has arbitrary parts that no anchor holds."""
    frames = [latent for latent in target.layout.latents if latent.is_frame]
    small = target.layout.size <= (MOST_GUIDED if any(x.guesses for x in terms) else MOST_FITTED)
    return target.has_gradients and small and all(frame.is_expansion for frame in frames)


def survey(
    target: Target,
    structure: Structure,
    terms: Sequence[Term],
    effort: Effort,
    rng: np.random.Generator,
    known: np.ndarray | None = None,
) -> tuple[list[Mode], np.ndarray]:
    """The modes, or none if they are not worth seeking, and the prior's scales.

    The searches begin at prior draws, at the terms' guesses and at any ``known`` particles.
    """
    draws, group = target.draw(rng, effort.draws), target.phases[0][0]
    prior, likelihood, gradient = group.densities(draws, 1.0)
    scales = np.subtract(*np.quantile(draws, [0.84, 0.16], axis=0)) / 2
    guided = any(term.guesses for term in terms)
    is_easy = likelihood.std() < EASY_SPREAD and not guided
    # A wall in the density defeats the searches and the curvatures.
    if not np.isfinite(prior + likelihood).all() or is_easy:
        return [], scales
    # A narrow mode shows as a steep slope before it shows as a height.
    scores = likelihood, rng.random(len(draws)), np.linalg.norm(gradient * scales, axis=1)
    starts = draws[np.argsort(np.negative(scores)).T.ravel()[: effort.searches]]
    latents = {latent.name: latent for latent in target.layout.latents}
    held = np.zeros(target.layout.size, dtype=bool)
    for name in (name for term in terms for name in term.held):
        held[latents[name].span] = True
    starts[:, held] = np.median(draws[:, held], axis=0)
    for name, values in (pair for term in terms for pair in term.guesses.items()):
        if name in latents:
            span, rows = latents[name].span, np.reshape(values, (len(values), -1))[: len(starts)]
            starts[:, span] = np.where(held[span], rows[0], starts[:, span])
            starts[: len(rows), span] = rows
    if known is not None:
        starts[-len(known) :] = known
    modes = find_modes(group, structure, starts, scales, ~held, rng)
    if guided or not modes:
        return modes, scales
    # A top far outside the prior's range, where the prior is denser, is down a funnel with no mass.
    tops = np.array([mode.chart.centre for mode in modes])
    beyond = np.maximum(draws.min(axis=0) - tops, tops - draws.max(axis=0)) > FUNNEL * scales
    if (far := beyond.any(axis=1)).any():
        return [] if group.densities(tops[far], 0.0).prior.max() > prior.max() else modes, scales
    return modes, scales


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
        self.effort, self.rng = effort, rng
        # Half of the walkers go to the heaviest mode, and the other modes share the rest.
        half = np.arange(effort.walkers // 2)
        self.homes = np.append(0 * half, 1 + half % (len(modes) - 1) if modes[1:] else 0 * half)
        tops = np.array([mode.chart.centre for mode in modes])
        noise = rng.standard_normal((effort.walkers, len(scales)))
        clouds = np.array([mode.chart.particles(noise) for mode in modes])
        self.cells = Cells(structure, tops, list(clouds), scales)
        anchors = Anchors.fitted(structure, clouds[self.homes, np.arange(effort.walkers)], rng)
        self.walkers = anchors.place(tops[self.homes], rng)
        chart = laplace_chart(Whitened(group, anchors, Chart.of_scales(self.walkers[0], scales)))
        self.posterior = Whitened(group, anchors, chart)
        self.move = Hamiltonian(step_size=0.3, most_steps=MOST_STEPS)

    def run(self, region: Region | None = None) -> Self:
        """Fit the ``law``, and find the ``parts``: groups of modes between which no walker went."""
        self.posterior.region = region
        for window in range(MOST_WINDOWS):
            before, visited = self.posterior.chart, self.walk()
            self.parts = self.cells.joined(visited, np.resize(self.homes, len(visited)))
            self.posterior, points = refit(self.posterior, visited, self.rng)
            self.walkers = self.posterior.chart.particles(points[-len(self.walkers) :])
            growth = np.square(self.posterior.chart.root @ before.inverse).sum(axis=0).max()
            if window and growth < 2 and (len(self.parts) == 1 or window > 2):
                break
        self.law, self.settled = fit_student(points), growth < 5
        return self

    def walk(self) -> np.ndarray:
        """The walkers' particles after each move but the first."""
        chart = self.posterior.chart
        stage, visited = RoundStage(1.0, chart.points(self.walkers), self.posterior), []
        for done in range(self.effort.moves):
            self.move(stage, self.rng, tune_path=done % 2 == 1)
            visited.append(stage.particles)
        return chart.particles(np.concatenate(visited[1:]))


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
    return Whitened(posterior.group, anchors, chart, posterior.region), chart.points(particles)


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
