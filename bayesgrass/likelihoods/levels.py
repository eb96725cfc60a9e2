"""The rows of a multilevel model, and how firmly a pilot's fit says that they hold each level."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .pilot import Guess
from .series import LinkForm
from .whitening import Whitening

STEP = 1e-3
# The prior SD with which a pilot fits the offsets and the covariates, in the family's reach.
WIDE = 3.0


class Rows(NamedTuple):
    """The labelled rows of every domain in turn, each domain in its own whitened columns.

    ``whitened`` is (rank, rows), filled with zeros below a narrower domain's. ``covariates`` is
    (k, rows), and ``groups`` is None or each row's group. ``gaps`` (vectors, rank + k, rows) are as
    uncertain as the rows' missing cells, in the whitened columns and then in the covariates.
    """

    sizes: list[int]
    whitened: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    covariates: np.ndarray
    groups: np.ndarray | None
    gaps: np.ndarray | None = None

    @property
    def domains(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def by_domain(self, values: np.ndarray, count: int) -> np.ndarray:
        """Sums (count, ...) over each domain's rows, of values (..., rows)."""
        return sums(values, self.domains, count)


def sums(values: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """Sums (count, ...) over the rows with each code, of values (..., rows)."""
    totals = np.zeros((count, *values.shape[:-1]))
    np.add.at(totals, codes, np.moveaxis(values, -1, 0))
    return totals


def whitened_rows(whitenings: list[Whitening], tables: list[np.ndarray]) -> np.ndarray:
    rank = max(len(one.sds) for one in whitenings)
    parts = [one.rows(X) for one, X in zip(whitenings, tables, strict=True)]
    return np.hstack([np.pad(part, ((0, rank - len(part)), (0, 0))) for part in parts])


class Working(NamedTuple):
    """A guess at each row, and its log density's slope and curvature (outputs, rows) there.

    The curvature is replaced by its mean where that varies only through the noise.
    """

    scores: np.ndarray
    signal: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray

    @classmethod
    def at(cls, form: LinkForm, guess: Guess, scores: np.ndarray, rows: Rows, offset: Any) -> Self:
        law = form.law(guess.link, scores, rows.offset + offset)
        moves = STEP * np.eye(form.family.outputs)[:, :, None]
        with np.errstate(all="ignore"):
            up, here, down = (
                law._replace(signal=law.signal + move).logpdf(rows.y) for move in (moves, 0, -moves)
            )
        curvatures = np.nan_to_num((2 * here - up - down) / STEP**2).clip(0)
        if form.family.has_spread:
            curvatures = np.full_like(curvatures, np.average(curvatures[0], weights=rows.weights))
        slopes = np.nan_to_num(up - down) / (2 * STEP)
        return cls(scores, law.signal, rows.weights * slopes, rows.weights * curvatures + 1e-9)

    def regression(self, columns: np.ndarray, sd: float) -> np.ndarray:
        """One Newton step (outputs, k) for the coefficients of columns (k, rows), a priori ± sd."""
        hessians = (columns * self.curvatures[:, None]) @ columns.T + np.eye(len(columns)) / sd**2
        return np.linalg.solve(hessians, (self.slopes @ columns.T)[..., None])[..., 0]


class Population(NamedTuple):
    """Which domains depart from the common link, and whether their frames turn as well.

    There may be more domains than have rows. Those follow the population's law.
    """

    moving: np.ndarray
    turns: bool


class Start(NamedTuple):
    """A pilot's guesses, the first at each row, and the other effects that go with them.

    ``offsets`` is (moving domains, outputs), and ``coefficients`` (outputs, covariates).
    """

    guesses: Sequence[Guess]
    working: Working
    offsets: np.ndarray
    coefficients: np.ndarray


def find_start(
    form: LinkForm,
    pilot: Callable[..., list[Guess]],
    count: int,
    rows: Rows,
    moving: np.ndarray,
    known: dict[int, list[Guess]],
) -> Start:
    """``pilot(form, y, ...)`` fits the first ``count`` rows, which are those of the first frame."""
    flat, outputs = replace(form, d=0), form.family.outputs
    columns = np.vstack([np.eye(len(moving))[moving][:, rows.domains], rows.covariates])

    def guessed(form: LinkForm, offset: np.ndarray, known: dict) -> list[Guess]:
        given = {"offset": offset[:count], "weights": rows.weights[:count]}
        return pilot(form, rows.y[:count], known=known, **given)

    def refined(form: LinkForm, guess: Guess, effects: np.ndarray) -> tuple[Working, np.ndarray]:
        # Rows under a frame of their own have no guess at their scores: any will do.
        scores = guess.basis.T @ rows.whitened[: len(guess.basis)]
        level, wide = np.zeros((outputs, 1)), WIDE * form.family.reach
        for _ in range(4):
            working = Working.at(form, guess, scores, rows, level + effects @ columns)
            step = working.regression(np.vstack([columns, np.ones(len(rows.y))]), wide).clip(-1, 1)
            effects, level = effects + step[:, :-1], level + step[:, -1:]
        return working, effects

    effects = refined(flat, guessed(flat, rows.offset, {})[0], np.zeros((outputs, len(columns))))[1]
    # A pilot takes one offset for all the outputs.
    offset = rows.offset + effects[0] @ columns if outputs == 1 else rows.offset
    guesses = guessed(form, offset, known)
    working, effects = refined(form, guesses[0], effects)
    return Start(guesses, working, effects[:, : moving.sum()].T, effects[:, moving.sum() :])
