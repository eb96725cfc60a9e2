"""The route from a law that can be drawn from to the posterior.

A path has a first law and one or more legs. Each leg raises some ratio of densities from the power
0 to the power 1, and says in which coordinates the particles move meanwhile.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import gammaln

from bayesgrass.inference.gauge import Gauge, Structure
from bayesgrass.inference.moves import Hamiltonian, RandomWalk, RoundStage, Stage
from bayesgrass.inference.target import Densities, Phase, Target
from bayesgrass.inference.whitened import Whitened

PRIOR_SHARE = 0.1
# A bridge is short, and a slow coordinate is left to mix over several of its stages.
STAGE_GRADIENTS = 40


class Leg(Protocol):
    """Its ``groups`` give the density so far as the prior, and the ratio as the likelihood."""

    @property
    def groups(self) -> Sequence: ...

    def moves(self) -> Sequence[Hamiltonian | RandomWalk]:
        """A new move for each group."""

    def stage(self, alpha: float, points: np.ndarray, rng: np.random.Generator) -> Stage:
        """Make these points ready to move."""

    def again(self, stage: Stage, rng: np.random.Generator) -> Stage:
        """Another stage at the same power, whose moves leave this one as it is."""

    def particles(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The model's latents at these points of the leg's own coordinates."""


class Path(NamedTuple):
    """The legs, of which any after the first is a `Tempering`, and the first leg's first points.

    Attributes
    ----------
    draw, given
        The points come from ``draw(rng, count)``, or are given as (chains, count, size).
    error
        The standard error of the log of the given points' normalising constant.
    slow, light
        Reasons for fewer particles: each move is dear, or the path's region has little mass.
    others
        If the posterior has separate regions, this path serves the heaviest, and these the rest.
    first
        If this path brings in two phases at once, that of the first alone, for its evidence.
    """

    start: str
    draw: Callable[[np.random.Generator, int], np.ndarray] | None
    legs: Sequence[Leg]
    slow: bool = False
    given: np.ndarray | None = None
    error: float = 0.0
    others: Sequence["Path"] = ()
    light: bool = False
    first: "Path | None" = None


class Tempering:
    """A likelihood brought in on the latents themselves, with a geometry fitted at each stage."""

    def __init__(self, groups: Phase, structure: Structure) -> None:
        self.groups, self.structure = groups, structure

    def moves(self) -> Sequence[Hamiltonian | RandomWalk]:
        return [Hamiltonian() if group.has_gradients else RandomWalk() for group in self.groups]

    def stage(self, alpha: float, points: np.ndarray, rng: np.random.Generator) -> Stage:
        stage = Stage(alpha, points, Gauge(self.structure, points, rng))
        stage.focus(self.groups[0])
        return stage

    def again(self, stage: Stage, rng: np.random.Generator) -> Stage:
        return self.stage(stage.alpha, stage.particles.copy(), rng)

    def particles(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for symmetry in self.structure.symmetries:
            symmetry.shuffle(points, rng)
        return points


def from_prior(target: Target, structure: Structure) -> Path:
    return Path("prior", target.draw, [Tempering(phase, structure) for phase in target.phases])


class Student(NamedTuple):
    """A multivariate t law about 0, with a squared scale for each coordinate."""

    variances: np.ndarray
    freedom: float

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        stretch = np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        return rng.standard_normal((count, len(self.variances))) * np.sqrt(self.variances) * stretch

    def log_density(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and the gradient."""
        nu, size = self.freedom, len(self.variances)
        constant = gammaln((nu + size) / 2) - gammaln(nu / 2)
        constant -= np.log(nu * np.pi * self.variances).sum() / 2
        gradient = points / self.variances
        spread = 1 + np.vecdot(points, gradient) / nu
        gradient *= (-(1 + size / nu) / spread)[:, None]
        return constant - (nu + size) / 2 * np.log(spread), gradient


class Bridge:
    """A leg from another law to the posterior, in a chart that was fitted beforehand."""

    def __init__(self, posterior: Whitened, move: Hamiltonian) -> None:
        self.posterior, self.move = posterior, move

    @property
    def groups(self) -> Sequence:
        return [self]

    def moves(self) -> Sequence[Hamiltonian]:
        return [replace(self.move, most_moves=min(-(-STAGE_GRADIENTS // self.move.steps), 12))]

    def stage(self, alpha: float, points: np.ndarray, rng: np.random.Generator) -> Stage:
        return RoundStage(alpha, points, self.posterior if alpha == 1 else self)

    def again(self, stage: Stage, rng: np.random.Generator) -> Stage:
        return copy(stage)

    def particles(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.posterior.anchors.release(self.posterior.chart.particles(points), rng)

    def origin(self, points: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first law's log density and force. ``prior`` is the model's, at these points."""
        raise NotImplementedError

    def force(self, points: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def densities(self, points: np.ndarray, alpha: float, memo: dict | None = None) -> Densities:
        prior, likelihood, gradient = self.posterior.densities(points, 1.0)
        origin, force = self.origin(points, prior)
        ratio = np.where(np.isfinite(prior), prior + likelihood - origin, -np.inf)
        return Densities(origin, ratio, alpha * gradient + (1 - alpha) * force)

    def gradient(self, points: np.ndarray, alpha: float, memo: dict | None = None) -> np.ndarray:
        return alpha * self.posterior.gradient(points, 1.0) + (1 - alpha) * self.force(points)


class FittedBridge(Bridge):
    """The first law is a t law fitted to the posterior, with a share of the prior mixed in.

    The moves feel the t law's force alone, which leaves them exact.
    """

    def __init__(
        self, target: Target, posterior: Whitened, move: Hamiltonian, law: Student
    ) -> None:
        super().__init__(posterior, move)
        self.target, self.law = target, law

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        points, posterior = self.law.draw(rng, count), self.posterior
        if len(wide := np.flatnonzero(rng.random(count) < PRIOR_SHARE)):
            # A model's graph is traced again for each new number of particles.
            spare = self.target.draw(rng, max(len(wide), count // 4))[: len(wide)]
            points[wide] = posterior.chart.points(posterior.anchors.place(spare, rng))
        return points

    def origin(self, points: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted, force = self.law.log_density(points)
        wide = np.where(np.isfinite(prior), prior + np.log(PRIOR_SHARE), -np.inf)
        return np.logaddexp(fitted + np.log1p(-PRIOR_SHARE), wide), force

    def force(self, points: np.ndarray) -> np.ndarray:
        return self.law.log_density(points)[1]
