"""A run of the sparse sampler: searching, comparing the chains, and the result."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import logsumexp

from bayesgrass.inference import runners
from bayesgrass.inference.graphs import Batched
from bayesgrass.inference.results import add_messages, evidence_group, labelled
from bayesgrass.inference.settings import check_count
from bayesgrass.inference.sparse.density import Density
from bayesgrass.inference.sparse.evidence import log_evidences
from bayesgrass.inference.sparse.proposals import Columns
from bayesgrass.inference.sparse.walkers import Draw, Walkers
from bayesgrass.inference.target import Mass
from bayesgrass.likelihoods.terms import terms_of

# Walkers search in teams, which never meet unless they end in disagreement.
TEAM, FEWEST_TEAMS = 4, 4
FIRST_POWER = 0.1
# In sweeps.
ANNEALING, TUNING, FEWEST_KEPT = 120, 30, 125
# The sweeps to each draw, in successive tries.
THINNING = (1, 3)
MOST_R_HAT = 1.05


class Estimate(NamedTuple):
    """One chain's evidence."""

    log_evidence: float
    variance: float
    last_phase: float = np.nan


class SparseSampling:
    """Sample a model that has one `Selected` frame, which acts on the columns of ``X``.

    Moves add, drop and swap columns. The likelihood's power rises to 1 first, since a walker that
    starts at full power may bend the link to fit the wrong columns, and stay there. One walker then
    moves to the columns ``guess``, if they are given. The other teams still check it.
    """

    def __init__(
        self,
        model: pm.Model,
        X: np.ndarray,
        *,
        draws: int,
        chains: int,
        guess: np.ndarray | None = None,
        random_seed: Any = None,
    ) -> None:
        self.model, self.X, self.rng = model, X, np.random.default_rng(random_seed)
        self.draws, self.chains = check_count(draws, "draws"), check_count(chains, "chains")
        self.teams = chains * -(-FEWEST_TEAMS // chains)
        self.guess = guess
        self.warnings: list[str] = []

    def cancel(self) -> None:
        """Nothing runs before `result`."""

    def result(self, *, progressbar: bool, title: str = "") -> xr.DataTree:
        """The warnings are stored in the result, and not raised."""
        start = time.perf_counter()
        with (
            runners.one_blas_thread(),
            runners.progress(1, title, progressbar) as report,
            np.errstate(all="ignore"),
        ):
            density = Density(self.model)
            columns = Columns(self.X, density.free)
            walkers = Walkers(density, columns, TEAM * self.teams, self.rng)
            walkers, draws = self._sample(walkers, lambda power: report(0, power))
            tree = self._tree(walkers, draws)
            estimates = self._estimates(walkers, draws)
            tree["evidence"] = evidence_group(self.model, estimates, {}, Mass())
        attrs = {"inference_library": "bayesgrass", "move": "add, drop and swap"}
        tree["posterior"].attrs.update(attrs, sampling_time=time.perf_counter() - start)
        add_messages(tree, "warnings", self.warnings)
        notes = [note for term in terms_of(self.model) if term for note in term.notes]
        add_messages(tree, "notes", notes)
        return tree

    def _sample(
        self, walkers: Walkers, report: Callable[[float], None]
    ) -> tuple[Walkers, list[Draw]]:
        for power in np.geomspace(FIRST_POWER, 1, ANNEALING):
            walkers.power = power
            walkers.sweep(tune=True)
            report(power)
        guess = None if self.guess is None else self.guess[walkers.density.free[self.guess]]
        if guess is not None and len(guess) >= walkers.d:
            terms = filter(None, terms_of(self.model))
            walkers.place_first(guess, {k: v[0] for t in terms for k, v in t.guesses.items()})
        draws = [walkers.sweep(tune=True) for _ in range(TUNING)]
        count = max(-(-self.draws * self.chains // len(walkers.others)), FEWEST_KEPT)
        # A run that wants few draws, as a trial of a dimension does, is not worth prolonging.
        for thinning in THINNING[: 1 if self.draws < FEWEST_KEPT else None]:
            # At first a straggler may join its own team only, so that the teams stay independent.
            parents = _leaders(
                draws[len(draws) // 2 :], self.teams if thinning == 1 else 1, self.rng
            )
            finders = len(set(parents // TEAM))
            walkers = walkers.descendants(parents)
            draws = [walkers.sweep(tune=True) for _ in range(TUNING)]
            walkers = walkers.descendants(_leaders(draws[TUNING // 2 :], self.teams, self.rng))
            draws = [walkers.sweep() for _ in range(count * thinning)][::thinning]
            if (r_hat := _r_hat(draws, walkers.p, self.teams)) <= MOST_R_HAT:
                break
        else:
            self.warnings.append(
                f"The chains disagree about which columns matter (R-hat {r_hat:.2f}), so the "
                "inclusion probabilities and intervals are rough. Raise draws."
            )
        if finders == 1 and r_hat <= MOST_R_HAT:
            self.warnings.append(
                f"Only one of {self.teams} independent searches found the columns that fit best, "
                "so a better set may have been missed. Raise chains."
            )
        return walkers, draws

    def _estimates(self, walkers: Walkers, draws: list[Draw]) -> list[Estimate]:
        logs, bias = log_evidences(walkers, draws, self.teams)
        variance = logs.var(ddof=1) + self.teams * bias**2
        if not variance <= self.teams:
            self.warnings.append(
                f"The log evidence is uncertain by {np.sqrt(variance / self.teams):.2g}: the "
                f"chains give {', '.join(f'{x:.1f}' for x in logs)}. It may be too low."
            )
        each = self.teams // self.chains
        means = logsumexp(logs.reshape(self.chains, each), axis=1) - np.log(each)
        return [Estimate(mean, variance / each) for mean in means]

    def _tree(self, walkers: Walkers, draws: list[Draw]) -> xr.DataTree:
        """Each chain holds its walkers' draws, one walker after another."""
        model, samples = self.model, ("chain", "draw")
        total = len(walkers.others) * len(draws) // self.chains
        kept = np.linspace(0, total, self.draws, endpoint=False).astype(int)
        who, when = np.divmod(np.ravel(total * np.arange(self.chains)[:, None] + kept), len(draws))
        on, frames, others, likelihood, _ = (x[who, when] for x in _stacked(draws, walkers.p))
        variables = [*model.free_RVs, *model.deterministics]
        graph = Batched(model.replace_rvs_by_values(variables), walkers.density.layout.point)
        arrays = graph(*walkers.density.values(walkers.dense(on, frames), others))
        named = {
            variable.name: np.reshape(x, (self.chains, self.draws, *x.shape[1:]))
            for variable, x in zip(variables, arrays, strict=True)
        }
        posterior = labelled(model, named, samples)
        stats = {"loglik": (samples, likelihood.reshape(self.chains, -1))}
        coords = {dim: posterior[dim] for dim in samples}
        return xr.DataTree.from_dict(
            {"posterior": posterior, "sample_stats": xr.Dataset(stats, coords)}
        )


def _stacked(draws: list[Draw], p: int) -> Draw:
    """The draws as arrays (walkers, draws, ...), with as many slots as the widest has."""
    slots = max(draw.on.shape[1] for draw in draws)

    def widened(x: np.ndarray, value: int) -> np.ndarray:
        widths = [(0, 0), (0, slots - x.shape[1]), (0, 0)][: x.ndim]
        return np.pad(x, widths, constant_values=value)

    wide = [one._replace(on=widened(one.on, p), frames=widened(one.frames, 0)) for one in draws]
    return Draw(*(np.stack(part, axis=1) for part in zip(*wide, strict=True)))


def _leaders(draws: list[Draw], teams: int, rng: np.random.Generator) -> np.ndarray:
    """Each walker itself or, if it has fallen far behind its team's best, one that has not."""
    levels = np.array([draw.level for draw in draws])
    means = np.nan_to_num(levels.mean(axis=0), nan=-np.inf).reshape(teams, -1)
    is_abreast = means >= means.max(axis=1, keepdims=True) - 3 * np.median(levels.std(axis=0)) - 3
    parents = np.arange(means.size).reshape(means.shape)
    for team, abreast in zip(parents, is_abreast, strict=True):
        if abreast.any():
            team[~abreast] = rng.choice(team[abreast], np.sum(~abreast))
    return parents.ravel()


def _r_hat(draws: list[Draw], p: int, teams: int) -> float:
    """The worst over the log-likelihood, and each visited column's inclusion and importance."""
    on, frames, _, likelihood, _ = _stacked(draws, p)
    on = on.reshape(teams, -1)
    places, count = (on + (p + 1) * np.arange(teams)[:, None]).ravel(), likelihood.size / teams
    levels = likelihood.reshape(teams, -1) - likelihood.mean()
    means, squares = [levels.mean(axis=1)[:, None]], [np.mean(levels**2, axis=1)[:, None]]
    for values in (np.ones(on.size), np.sum(frames**2, axis=-1).ravel()):
        for moments, power in ((means, 1), (squares, 2)):
            sums = np.bincount(places, values**power, teams * (p + 1))
            moments.append(sums.reshape(teams, -1)[:, :p] / count)
    mean, square = np.hstack(means), np.hstack(squares)
    within = np.mean(square - mean**2, axis=0)
    return float(np.sqrt(1 + np.max(mean.var(axis=0, ddof=1) / (within + 1e-10))))
