"""One run of tempered SMC, along a path to the posterior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from bayesgrass.inference.moves import Outcome, Stage, jumps
from bayesgrass.inference.path import Leg, Path
from bayesgrass.inference.target import Target

MOST_STAGES, MOST_SETTLING, MOST_TRIES = 2000, 50, 200
# About this much of the time goes on tempering, where further moves give further draws.
TEMPERING_SHARE = 0.7


class Goal(NamedTuple):
    """Moves go on until no more than this correlation with their start is left."""

    correlation: float
    everywhere: bool  # in every coordinate, and not the log-likelihood alone
    effort: float  # the most moves to make, as a multiple of the usual


TEMPERING = Goal(0.35, everywhere=False, effort=1.0)
LAST = Goal(0.1, everywhere=True, effort=2.0)
RENEWAL = Goal(0.5, everywhere=False, effort=0.5)
FURTHER = Goal(0.25, everywhere=True, effort=0.4)


class Settings(NamedTuple):
    draws: int
    particles: int
    threshold: float
    schedule: np.ndarray | None
    moves: int | None
    # Rough posterior draws of some latents, by name. With them there is no tempering or evidence.
    start: Mapping[str, np.ndarray] | None = None


class StageRecord(NamedTuple):
    """A row of the ``tempering`` group. ``ess`` is a fraction of the particles."""

    alpha: float
    ess: float
    log_increment: float
    acceptance: float
    step_size: float
    steps: float
    moves: int
    correlation: float


@dataclass
class Chain:
    """What a run gives. The draws are rows of unconstrained numbers."""

    draws: np.ndarray = field(init=False)
    prior: np.ndarray = field(init=False)
    likelihood: np.ndarray = field(init=False)
    lineage: np.ndarray = field(init=False)
    stages: list[StageRecord] = field(default_factory=list)
    variance: float = 0.0
    not_a_number: int = 0
    settled: bool = True
    last_phase: float = np.nan  # its part of the log evidence

    @property
    def log_evidence(self) -> float:
        return sum(stage.log_increment for stage in self.stages)


def run_chain(
    target: Target,
    path: Path,
    settings: Settings,
    seed: np.random.SeedSequence,
    report: Callable[[float], None] = lambda done: None,
) -> Chain:
    """Run one chain. ``report`` hears the share that is done, and may raise to stop the run."""
    parts = [path, *path.others]
    # Unlike ``spawn``, this gives the same seeds when a chain is run again.
    *seeds, spare = (
        np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, k))
        for k in range(len(parts))
    )
    tempering = 1.0 if settings.draws <= settings.particles else TEMPERING_SHARE
    with np.errstate(all="ignore"):
        runs = []
        for index, (part, own) in enumerate(zip(parts, [seed, *seeds], strict=True)):
            fewer = min(max(settings.particles // 4, 50), settings.particles)
            options = settings._replace(particles=fewer) if part.light else settings
            share = tempering / len(parts)
            tell = partial(_report_part, report, index * share, share)
            runs.append(_Run(target, part, options, own, tell).arrive())
        for run in runs:
            run.report = partial(_report_part, report, tempering, 1 - tempering)
        chain = _merged(runs, settings.draws) if path.others else runs[0].finish(settings.draws)
    if path.first:
        first = run_chain(
            target, path.first, settings._replace(draws=1), spare, lambda _: report(1)
        )
        chain.last_phase = chain.log_evidence - first.log_evidence
    return chain


def _report_part(report: Callable[[float], None], start: float, share: float, done: float) -> None:
    report(start + share * done)


def _merged(runs: list["_Run"], draws: int) -> Chain:
    """Each region gives draws in proportion to its evidence. The stages are the heaviest's."""
    logs = np.array([run.chain.log_evidence for run in runs])
    before = logs - [run.chain.last_phase for run in runs]
    shares = softmax(logs)
    counts = np.bincount(resample(shares, draws, runs[0].rng), minlength=len(runs))
    parts = [run.finish(int(count)) for run, count in zip(runs, counts, strict=True) if count]
    *stages, last = runs[shares.argmax()].chain.stages
    chain = Chain(
        stages=[*stages, last._replace(log_increment=last.log_increment - np.log(shares.max()))],
        variance=float(shares**2 @ [run.chain.variance for run in runs]),
        not_a_number=sum(run.chain.not_a_number for run in runs),
        last_phase=logsumexp(logs) - (logsumexp(before) if runs[0].done else 0.0),
    )
    for index, part in enumerate(parts):
        part.lineage += index * runs[0].settings.particles
    # Relatives stay side by side, but any stretch of the chain holds all the regions.
    lineage = np.concatenate([part.lineage for part in parts])
    order = np.argsort(runs[0].rng.permutation(lineage.max() + 1)[lineage], kind="stable")
    for name in ("draws", "prior", "likelihood", "lineage"):
        setattr(chain, name, np.concatenate([getattr(part, name) for part in parts])[order])
    return chain


class _Run:
    def __init__(
        self,
        target: Target,
        path: Path,
        settings: Settings,
        seed: np.random.SeedSequence,
        report: Callable[[float], None],
    ) -> None:
        self.target, self.path, self.settings = target, path, settings
        self.rng, self.report = np.random.Generator(np.random.SFC64(seed)), report
        self.given = None if path.given is None else path.given[seed.spawn_key[-1]]
        self.chain, self.done, self.moves = Chain(), 0, path.legs[0].moves()
        self.most_moves = self.moves[0].most_moves

    @property
    def leg(self) -> Leg:
        return self.path.legs[self.done]

    def temper(self) -> tuple[Stage, np.ndarray]:
        """The last stage, and each of its particles' parents."""
        chain, count = self.chain, self.settings.particles
        if self.given is None:
            particles, likelihood, tried = self.first_particles()
        else:
            particles, tried = self.given, count
            likelihood = self.leg.groups[0].densities(particles, 1.0).likelihood
            likelihood = np.nan_to_num(likelihood, nan=-1e300, neginf=-1e300)
        correlation, last = 0.0, LAST if self.given is None else RENEWAL
        for index, leg in enumerate(self.path.legs):
            if index:
                particles = self.leg.particles(particles, self.rng)
                self.done, self.moves = index, leg.moves()
                likelihood = leg.groups[0].densities(particles, 0.0).likelihood
                likelihood = np.nan_to_num(likelihood, nan=-1e300)
            alpha, first_stage = 0.0, len(chain.stages)
            while alpha < 1:
                previous, alpha = alpha, self.next_alpha(alpha, likelihood)
                top = likelihood.max()
                weights = np.exp((alpha - previous) * (likelihood - top))
                increment = (alpha - previous) * top + np.log(weights.sum() / tried)
                effective = effective_size(weights)
                # What the last moves left of the log-likelihood's past makes the errors add up.
                inflation = (1 + correlation) / (1 - correlation)
                chain.variance += (1 / effective - 1 / tried) * inflation
                parents, tried = resample(weights, count, self.rng), count
                stage = self.leg.stage(alpha, particles[parents], self.rng)
                is_last = self.progress(alpha) == 1
                mixing = self.mix(stage, last if is_last else TEMPERING)
                record = StageRecord(self.progress(alpha), effective / count, increment, *mixing)
                chain.stages.append(record)
                correlation = min(max(record.correlation, 0.0), 0.99)
                particles, likelihood = stage.particles, stage.now.likelihood
            chain.last_phase = sum(record.log_increment for record in chain.stages[first_stage:])
        return stage, parents

    def progress(self, alpha: float) -> float:
        """The power; with two legs, each takes half of the way from 0 to 1."""
        return (self.done + alpha) / len(self.path.legs)

    def settle(self, start: Mapping[str, np.ndarray]) -> tuple[Stage, np.ndarray]:
        """Move rough draws at full power until their density stops changing."""
        particles = self.target.draw(self.rng, self.settings.particles)
        for latent in self.target.layout.latents:
            if latent.name in start:
                given = start[latent.name]
                latent.of(particles)[:] = given[self.rng.integers(len(given), size=len(particles))]
        level = self.target.phases[0][0].densities(particles, 1.0).likelihood
        quiet = 0
        while quiet < 2 and len(self.chain.stages) < MOST_SETTLING:
            # A straggler far out in a tail is stuck at the step size that suits the rest.
            low, middle = np.quantile(level[np.isfinite(level)], [0.25, 0.5])
            weights = 1.0 * (level >= middle - 8 * (middle - low) - 10)
            parents = resample(weights, len(weights), self.rng)
            stage = self.leg.stage(1.0, particles[parents], self.rng)
            outcome = self.mix(stage, TEMPERING)
            self.chain.stages.append(StageRecord(1.0, weights.mean(), np.nan, *outcome))
            particles, level = stage.particles, stage.now.likelihood
            quiet = quiet + 1 if abs(np.median(level) - middle) < 0.3 * level.std() else 0
        self.chain.settled = quiet == 2
        self.mix(stage, LAST)
        return stage, parents

    def arrive(self) -> Self:
        start = self.settings.start
        self.last, self.parents = self.temper() if start is None else self.settle(start)
        return self

    def finish(self, draws: int) -> Chain:
        rounds = [self.last]
        while len(rounds) * self.settings.particles < draws:
            rounds.append(self.leg.again(rounds[-1], self.rng))
            self.mix(rounds[-1], FURTHER, len(rounds) * self.settings.particles / draws)
        return self.collect(rounds, self.parents, draws)

    def first_particles(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Enough prior draws that the model allows, their log-likelihoods, and how many were tried.

        A transform such as ``ordered``, or a likelihood of -inf, may rule out most draws.
        """
        count, draw = self.settings.particles, self.path.draw
        assert draw is not None
        kept: list[np.ndarray] = []
        likelihoods, tried, valid = [], 0, 0
        while sum(map(len, kept)) < 0.7 * count and tried < MOST_TRIES * count:
            particles = draw(self.rng, count)
            prior, likelihood, _ = self.leg.groups[0].densities(particles, 1.0)
            inside = np.isfinite(prior)
            if np.any(likelihood[inside] == np.inf):
                raise ValueError("The log-likelihood is +inf at some prior draws.")
            self.chain.not_a_number += int(np.isnan(likelihood[inside]).sum())
            possible = inside & np.isfinite(likelihood)
            kept.append(particles[possible])
            likelihoods.append(likelihood[possible])
            tried, valid = tried + count, valid + inside.sum()
            if tried >= 10 * count and not sum(map(len, kept)):
                what = "log-likelihood" if valid else "prior's own log density"
                raise ValueError(
                    f"The {what} is NaN or -inf at all {tried} prior draws. Check the data and the "
                    "model. If only a small region is possible, give it a prior of its own."
                )
        return np.concatenate(kept), np.concatenate(likelihoods), tried

    def next_alpha(self, alpha: float, likelihood: np.ndarray) -> float:
        done = len(self.chain.stages)
        if self.settings.schedule is not None:
            return float(self.settings.schedule[done])
        if done == MOST_STAGES:
            raise RuntimeError(
                f"After {done} stages the likelihood's power is only {alpha:.3g}. The posterior "
                "may be improper, or far narrower than the prior: rescale the data or the prior."
            )
        return next_temperature(alpha, likelihood, self.settings.threshold)

    def mix(
        self, stage: Stage, goal: Goal, done: float | None = None
    ) -> tuple[float, float, float, int, float]:
        """Move until the particles have forgotten enough, or more moves no longer help."""
        if done is None:
            # From the prior the power grows about geometrically, and its cube root more evenly.
            done = self.progress(stage.alpha ** (1 / 3 if self.path.start == "prior" else 1))
        likelihood = _ranks(stage.now.likelihood)
        watched = stage.watched(stage.particles) if goal.everywhere else None
        limit = self.settings.moves or self.most_moves * goal.effort
        phase = self.leg.groups
        outcomes: list[Outcome] = []
        excesses: list[float] = []
        while len(outcomes) < limit:
            self.report(done)
            # Every third move tunes its path, and is followed by one of any dearer group.
            thorough = len(outcomes) % 3 == 0
            made = []
            for group, move in zip(phase if thorough else phase[:1], self.moves, strict=False):
                stage.focus(group)
                made.append(move(stage, self.rng, tune_path=thorough))
            outcomes.append(made[0])
            correlation = 1 - float(jumps(likelihood, _ranks(stage.now.likelihood)))
            excess = correlation - goal.correlation
            if watched is not None:
                worst = 1 - jumps(watched, stage.watched(stage.particles)).min()
                # The highest of many sample correlations is high by chance.
                excess = max(excess, worst - goal.correlation) - 3 / np.sqrt(len(watched))
            excesses.append(excess)
            if self.settings.moves is None and (excess < 0 or self.has_stalled(excesses)):
                break
        self.chain.not_a_number += stage.not_a_number
        acceptance, step_size, steps = np.mean(outcomes, axis=0)
        return acceptance, step_size, steps, len(outcomes), correlation

    def has_stalled(self, excesses: list[float]) -> bool:
        """Whether the last moves gained next to nothing, as when the particles sit in modes."""
        span = max(self.most_moves // 4, 3)
        return len(excesses) > span and excesses[-1 - span] - excesses[-1] < 0.02

    def collect(self, rounds: list[Stage], parents: np.ndarray, draws: int) -> Chain:
        """The draws, with relatives side by side and each frame in a random basis."""
        chain = self.chain
        total = len(rounds) * len(parents)
        keep = np.linspace(0, total, draws, endpoint=False).astype(int)

        def gather(arrays: list[np.ndarray]) -> np.ndarray:
            return np.stack(arrays, axis=1).reshape(total, *arrays[0].shape[1:])[keep]

        points = gather([stage.particles for stage in rounds])
        chain.draws = self.leg.particles(points, self.rng)
        chain.prior = gather([stage.now.prior for stage in rounds])
        chain.likelihood = gather([stage.now.likelihood for stage in rounds])
        if self.done or self.path.start != "prior":
            # Such a leg's prior holds the first phase, or its chart's and anchors' factors.
            chain.prior, first, _ = self.target.phases[0][0].densities(chain.draws, 1.0)
            chain.likelihood = chain.likelihood + first if self.done else chain.likelihood
        chain.lineage = gather([parents] * len(rounds))
        return chain


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def next_temperature(alpha: float, likelihood: np.ndarray, threshold: float) -> float:
    """The power at which the particles keep this fraction of their effective size."""
    gaps = likelihood - likelihood.max()

    def surplus(log_step: float) -> float:
        return effective_size(np.exp(np.exp(log_step) * gaps)) - threshold * len(gaps)

    if surplus(np.log1p(-alpha)) >= 0:
        return 1.0
    smallest = np.log(1e-3 / -gaps.min())
    step = np.exp(brentq(surplus, smallest, np.log1p(-alpha), xtol=1e-3))
    return float(min(max(alpha + step, np.nextafter(alpha, 1)), 1.0))


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: the parent of each new particle, in order."""
    edges = np.cumsum(weights)
    points = (1 - rng.random() + np.arange(count)) / count
    return np.searchsorted(edges / edges[-1], points)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks, equal for values that differ by rounding alone. A long tail does not sway them."""
    rounded = values.round(8)
    return np.searchsorted(np.sort(rounded), rounded).astype(float)
