"""A batch of Markov chains that move in step, so that one call of the model serves them all."""

import copy
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bayesgrass.distributions.selected import log_set_prior
from bayesgrass.geometry.frames import polar, wishart_roots
from bayesgrass.inference.sparse.density import Density
from bayesgrass.inference.sparse.others import Hamiltonian
from bayesgrass.inference.sparse.proposals import (
    Columns,
    Langevin,
    State,
    Vacancy,
    at,
    leaving_chances,
    pick,
)
from bayesgrass.kernels.orthonormal import gram_schmidt

# Tries to add or drop a column in each sweep.
JUMPS = 3

# New columns and rows, and the log of the reverse density over the forward, given the new state.
type Proposal = tuple[np.ndarray, np.ndarray, Callable[[State], np.ndarray]]


class Draw(NamedTuple):
    """Where the walkers are. ``level`` is the log-likelihood plus the log prior of the set."""

    on: np.ndarray
    frames: np.ndarray
    others: np.ndarray
    likelihood: np.ndarray
    level: np.ndarray


class Walkers:
    """The model sees each walker's span in the basis whose scores face that walker's ``reference``.

    That changes no posterior of the span, and keeps what is tuned in the basis from going stale.

    Attributes
    ----------
    power : float
        The likelihood's.
    pull : array (p + 1,)
        Added to each column's prior log odds of being on.
    information : array (walkers, d, d)
        The log-likelihood's curvature in white scores.
    """

    def __init__(
        self, density: Density, columns: Columns, count: int, rng: np.random.Generator
    ) -> None:
        self.density, self.columns, self.rng = density, columns, rng
        self.p, self.d = density.variable.type.shape
        free = np.flatnonzero(density.free)
        self.log_sets = np.append(log_set_prior(len(free), self.d)[0], -np.inf)
        self.power, self.pull = 1.0, np.zeros(self.p + 1)
        self.others = np.tile(np.median(density.prior_draws, axis=0), (count, 1))
        self.hamiltonian = Hamiltonian(density, count)
        self.information = np.zeros((count, self.d, self.d))
        self.lengths, self.is_growing = np.full(count, 0.5), rng.random(count) < 0.5
        self.reference = rng.standard_normal((count, columns.rank, self.d))
        size = min(self.d + 2, len(free))
        on = np.array([rng.choice(free, size, replace=False) for _ in range(count)])
        self.state = self.evaluate(on, rng.standard_normal((count, size, self.d)))

    def dense(self, on: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Matrices (walkers, p, d) that hold the rows, and zeros for the columns that are off."""
        matrices = np.zeros((len(on), self.p + 1, self.d))
        matrices[np.arange(len(on))[:, None], on] = rows
        return matrices[:, :-1]

    def evaluate(self, on: np.ndarray, G: np.ndarray) -> State:
        """The state, whose density is −inf where the scores have fewer than d dimensions."""
        white, sizes = gram_schmidt(self.columns.rows[on].mT @ G)
        diagonal = sizes.diagonal(0, 1, 2)
        is_sound = diagonal.min(axis=1) > 1e-7 * np.abs(G).max(axis=(1, 2))
        if not is_sound.all():
            white[~is_sound], sizes[~is_sound] = 0.0, np.eye(self.d)
            G = np.where(is_sound[:, None, None], G, np.eye(*G.shape[1:]))
        faced = np.linalg.solve(sizes, polar(white.mT @ self.reference))
        frames, lengths = gram_schmidt(G @ faced)
        density, likelihood, slope = self.density.by_frame(
            self.dense(on, frames), self.others, self.power
        )
        whole = np.zeros((len(on), self.d, self.p + 1))
        whole[..., :-1] = slope.mT
        # Only the span matters, so the part of the gradient within it is dropped.
        own = at(whole.mT, on)
        whole.mT[np.arange(len(on))[:, None], on] = own - frames @ (frames.mT @ own)
        whole = faced @ np.linalg.inv(lengths) @ whole
        is_sound &= np.isfinite(density + whole.sum(axis=(1, 2)))
        whole[~is_sound] = 0.0
        curvature = self.power * faced @ self.information @ faced.mT
        density = np.where(is_sound, density, -np.inf)
        return State(on, G, faced, frames, density, np.array(likelihood), whole, curvature)

    def sizes(self, on: np.ndarray) -> np.ndarray:
        return np.sum(on < self.p, axis=1)

    def log_posterior(self, state: State) -> np.ndarray:
        sets = self.log_sets[self.sizes(state.on)] + self.pull[state.on].sum(axis=1)
        return state.density + sets - 0.5 * np.sum(state.G**2, axis=(1, 2))

    def accept(self, new: State, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metropolis–Hastings, given the log of the reverse proposal's density over the forward.

        Returns each walker's chance of moving, and whether it did.
        """
        log_ratio = self.log_posterior(new) - self.log_posterior(self.state) + log_odds
        chances = np.nan_to_num(np.exp(np.minimum(log_ratio, 0.0)))
        if (taken := self.rng.random(len(chances)) < chances).any():
            for ours, theirs in zip(self.state, new, strict=True):
                ours[taken] = theirs[taken]
        return chances, taken

    def sweep(self, *, jumps: int = JUMPS, tune: bool = False) -> Draw:
        """Move everything once. With ``tune`` the moves learn, and so are not exact."""
        frames = self.dense(self.state.on, self.state.frames)
        self.others = self.hamiltonian(frames, self.others, self.power, self.rng, tune)
        self.renew(tune)
        self.slide(tune)
        for _ in range(jumps):
            self.resize()
        if jumps:
            self.swap()
        state = self.state
        level = state.likelihood + self.log_sets[self.sizes(state.on)]
        return Draw(*map(np.array, (state.on, state.frames, self.others, state.likelihood, level)))

    def renew(self, tune: bool) -> None:
        """Draw G afresh given its span, drop the spare slots, and evaluate at the new others."""
        sizes = self.sizes(self.state.on)
        order = np.argsort(self.state.on, axis=1)[:, : sizes.max() + 1]
        on, frames = at(self.state.on, order), at(self.state.frames, order)
        if tune:
            self.reference = gram_schmidt(self.columns.rows[on].mT @ frames)[0]
        G = frames @ wishart_roots(self.rng, len(on), sizes, self.d).mT
        self.state = state = self.evaluate(on, G)
        if tune:
            # Each row's gradient varies as much as the density curves.
            white = np.linalg.solve(state.faced, state.slope @ self.columns.whitening.T)
            seen = white @ white.mT / (self.power**2 * max(self.columns.rank - self.d, 1))
            self.information += 0.2 * (seen - self.information)
            curvature = self.power * state.faced @ self.information @ state.faced.mT
            self.state = state._replace(curvature=curvature)

    def slide(self, tune: bool) -> None:
        lengths = self.lengths * self.rng.uniform(0.3, 1.0, len(self.lengths))
        forward = Langevin(self.columns, self.state, lengths)
        new = self.evaluate(self.state.on, forward.draw(self.rng))
        back = Langevin(self.columns, new, lengths).log_density(self.state.G)
        chances, _ = self.accept(new, back - forward.log_density(new.G))
        if tune:
            self.lengths = np.clip(self.lengths * np.exp(0.3 * (chances - 0.6)), 0.02, 1.0)

    def make_room(self, slots: int) -> None:
        on, G, frames = self.state.on, self.state.G, self.state.frames
        if (more := slots - on.shape[1]) > 0:
            G, frames = (np.pad(x, ((0, 0), (0, more), (0, 0))) for x in (G, frames))
            on = np.pad(on, ((0, 0), (0, more)), constant_values=self.p)
            self.state = self.state._replace(on=on, G=G, frames=frames)

    def _adding_chances(self, vacancy: Vacancy, state: State) -> np.ndarray:
        # The cap keeps a poor approximation from staking everything on one column.
        logs = np.minimum(vacancy.gains(state.slope, state.curvature), np.float32(np.log(self.p)))
        return vacancy.entering_chances(logs + self.pull, np.full(len(logs), self.p))

    def resize(self) -> None:
        """Each walker goes on adding columns, or dropping them, until one is refused.

        That crosses the sizes faster than a fresh choice each time, and is as exact.
        """
        self.make_room(self.sizes(self.state.on).max() + 1)
        on, G, log_odds = self.state.on.copy(), self.state.G.copy(), np.empty(len(self.others))
        proposals = []
        for who, propose in ((self.is_growing, self._add), (~self.is_growing, self._drop)):
            if who.any():
                on[who], G[who], odds = propose(self.state.of(who))
                proposals.append((who, odds))
        new = self.evaluate(on, G)
        for who, odds in proposals:
            log_odds[who] = odds(new.of(who))
        self.is_growing = self.is_growing == self.accept(new, log_odds)[1]

    def _add(self, old: State) -> Proposal:
        slot = old.on.argmax(axis=1)
        vacancy = Vacancy(self.columns, old.on, slot)
        chances = self._adding_chances(vacancy, old)
        column = pick(chances, self.rng)
        law = vacancy.row_law(old.G, old.slope, old.curvature, column)
        row = law.draw(self.rng)
        forward = at(chances, column) + law.log_density(row)

        def log_odds(new: State) -> np.ndarray:
            return at(leaving_chances(self.columns, new, self.pull), slot) - forward

        return *vacancy.filled(old.G, column, row), log_odds

    def _drop(self, old: State) -> Proposal:
        chances = leaving_chances(self.columns, old, self.pull)
        slot = pick(chances, self.rng)
        vacancy, column = Vacancy(self.columns, old.on, slot), at(old.on, slot)

        def log_odds(new: State) -> np.ndarray:
            law = vacancy.row_law(new.G, new.slope, new.curvature, column)
            back = at(self._adding_chances(vacancy, new), column)
            return back + law.log_density(at(old.G, slot)) - at(chances, slot)

        return vacancy.on, vacancy.emptied(old), log_odds

    def swap(self) -> None:
        """Put another column in the place of one, as a correlated one may stand in for it."""
        old = self.state
        slot = pick(np.where(old.on < self.p, 0.0, -np.inf), self.rng)
        vacancy = Vacancy(self.columns, old.on, slot)
        G = vacancy.emptied(old)

        def options(state: State) -> tuple[np.ndarray, np.ndarray]:
            slope = vacancy.slope_without(state)
            logs = vacancy.gains(slope, state.curvature) + self.pull
            return slope, vacancy.entering_chances(logs, at(state.on, slot))

        slope, chances = options(old)
        column = pick(chances, self.rng)
        law = vacancy.row_law(G, slope, old.curvature, column)
        row = law.draw(self.rng)
        new = self.evaluate(*vacancy.filled(G, column, row))
        forward = at(chances, column) + law.log_density(row)
        (slope, chances), column = options(new), at(old.on, slot)
        law = vacancy.row_law(G, slope, new.curvature, column)
        self.accept(new, at(chances, column) + law.log_density(at(old.G, slot)) - forward)

    def place_first(self, chosen: np.ndarray, guesses: Mapping[str, np.ndarray]) -> None:
        """Put the first walker at these columns, as near as can be to the guessed values."""
        data, frame = self.columns.rows[chosen].T, np.eye(len(chosen), self.d)
        if (guess := guesses.get(self.density.variable.name)) is not None:
            frame = np.linalg.lstsq(data, self.columns.rows[:-1].T @ guess)[0]
        values = self.density.values(self.state.frames, self.others)
        for latent, array in zip(self.density.layout.latents, values, strict=True):
            if latent.name in guesses and not latent.is_transformed:
                array[0] = guesses[latent.name]
        self.make_room(len(chosen))
        on, rows = self.state.on, self.state.frames
        on[0], rows[0] = self.p, 0.0
        on[0, : len(chosen)], rows[0, : len(chosen)] = chosen, frame
        self.reference[0] = data @ frame
        self.state = self.evaluate(on, rows)

    def return_to(self, draw: Draw) -> None:
        self.others = draw.others
        self.state = self.evaluate(draw.on, draw.frames)

    def descendants(self, parents: np.ndarray) -> "Walkers":
        """New walkers, each of which is where its parent is."""
        new = copy.copy(self)
        new.state, new.hamiltonian = self.state.of(parents), copy.copy(self.hamiltonian)
        new.hamiltonian.steps = self.hamiltonian.steps[parents]
        for name in ("others", "information", "lengths", "reference"):
            setattr(new, name, getattr(self, name)[parents])
        return new
