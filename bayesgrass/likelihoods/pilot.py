"""A quick fit of a sampled link, which the model faces and the sampler starts from.

It climbs the posterior in the frame and the coefficients by damped Newton steps. The amplitudes
follow Laplace's approximation of their marginal, since their joint mode is the tip of a funnel.
Nothing here changes the posterior: it only chooses the coordinates in which that is sampled.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..geometry.frames import complement, polar, random_frames
from .families import Law
from .first_frames import first_bases, further_directions
from .series import Link, LinkForm, Series
from .whitening import Whitening

MOST_ROWS = 2000
# In each round, how many of the best candidates go on, and for how many steps.
ROUNDS = ((12, 6), (5, 10), (3, 25))
# For differences. The signal's must be small beside the least noise.
STEP, SIGNAL_STEP = 1e-3, 3e-5


class Fitted(NamedTuple):
    """A series' coefficients, its amplitudes, and the precision that the rows give the former."""

    coefficients: np.ndarray
    amplitudes: np.ndarray
    information: np.ndarray


@dataclass(frozen=True)
class Guess:
    """A local mode. ``score`` is a rough log evidence given its frame, plus the frame's prior."""

    basis: np.ndarray
    series: dict[str, Fitted]
    shape: np.ndarray
    score: float = -np.inf

    @property
    def link(self) -> Link:
        values = {name: one.coefficients for name, one in self.series.items()}
        return Link(values["signal"], values.get("spread", np.zeros((1, 0))), self.shape)


def pilot(
    form: LinkForm,
    whitening: Whitening,
    X: np.ndarray,
    y: np.ndarray,
    *,
    offset: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    known: dict[int, list[Guess]] | None = None,
) -> list[Guess]:
    """A few local modes, the best first, all facing that one's basis. The result is not random.

    An ``offset`` (rows,) is added to the signal, and ``weights`` multiply the rows' log densities.
    Each d builds on smaller ones. Their results are looked up in ``known``, or added to it.
    """
    if form.d > len(whitening.sds):
        raise ValueError(
            f"The rows span {len(whitening.sds)} dimensions, too few for {form.d} directions."
        )
    known = {} if known is None else known
    if form.d in known:
        return known[form.d]
    rng = np.random.default_rng(0)
    weights = np.ones(len(y)) if weights is None else weights
    offset = np.zeros(len(y)) if offset is None else offset
    kept = np.sort(rng.permutation(np.flatnonzero(weights))[:MOST_ROWS])
    share = weights.sum() / weights[kept].sum()
    rows = whitening.rows(X[kept])
    fit = _Fit(replace(form, d=0), whitening, rows, y[kept], offset[kept], weights[kept])
    with np.errstate(all="ignore"):
        if 0 not in known:
            known[0] = [fit.informed(fit.climb(fit.blank(np.zeros((len(rows), 0))), 25), share)]
        # Many directions are not added one by one.
        for d in sorted({1, 2, 3, form.d} & set(range(1, form.d + 1))):
            before, fit = fit, replace(fit, form=replace(form, d=d))
            if d not in known:
                smaller = known[before.form.d][0]
                guesses = fit.search(smaller.basis, before.slopes(smaller))
                known[d] = [fit.informed(guess, share) for guess in fit.aligned(guesses)]
    return known[form.d]


@dataclass
class _Fit:
    """The rows' ``values`` are those of the signal's outputs and then of the spread."""

    form: LinkForm
    whitening: Whitening
    rows: np.ndarray
    y: np.ndarray
    offset: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        self.family, outputs = self.form.family, self.form.family.outputs
        self.centres, self.widths = np.reshape(list(self.family.priors.values()), (-1, 2)).T
        self.width = outputs + self.family.has_spread
        self.places = {"signal": slice(outputs), "spread": slice(outputs, self.width)}

    def blank(self, basis: np.ndarray) -> Guess:
        fitted = {}
        for name, series in self.form.series.items():
            zeros = np.zeros((series.outputs, len(series.base)))
            fitted[name] = Fitted(zeros, series.centres, zeros)
        return Guess(basis, fitted, self.centres)

    def search(self, smaller: np.ndarray, residuals: np.ndarray) -> list[Guess]:
        """The best modes, from fresh candidates and from a smaller basis with its residuals."""
        d, rank, rng = self.form.d, len(self.rows), np.random.default_rng(self.form.d)
        bases = further_directions(self.rows, smaller, residuals, d)
        bases[1:1] = first_bases(self.rows, self.y, d, self.family.outputs > 1, self.whitening.sds)
        while len(bases) < ROUNDS[0][0]:
            added = random_frames(rng, rank, d - smaller.shape[1])
            bases.append(np.linalg.qr(np.hstack([smaller, added])).Q)
        guesses = [self.blank(basis) for basis in bases]
        # Large problems get fewer candidates, of which the first are the likeliest.
        work = len(self.y) * (d * rank**2 + 2500 * self.family.outputs)
        thrift = int(np.clip(work / 5e6, 1, 4))
        for count, steps in ROUNDS:
            guesses = [self.climb(guess, steps) for guess in guesses[: -(-count // thrift)]]
            guesses.sort(key=lambda guess: -guess.score)
        return guesses

    def values(self, guess: Guess) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The values (width, rows), and each series' features."""
        scores = guess.basis.T @ self.rows
        features = {name: series.features(scores) for name, series in self.form.series.items()}
        values = np.vstack([guess.series[name].coefficients @ features[name] for name in features])
        values[self.places["signal"]] += self.offset
        return values, features

    def log_densities(self, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
        log_spread = values[..., -1, :] if self.family.has_spread else None
        law = Law(self.family, values[..., self.places["signal"], :], log_spread, shape)
        return self.weights * law.logpdf(self.y)

    def derivatives(self, values: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's log density, and its slope and curvature in each value and shape parameter."""
        size = self.width + len(shape)
        steps = np.where(np.arange(size) < self.family.outputs, SIGNAL_STEP, STEP)
        moves = np.vstack([np.zeros(size), np.diag(steps), -np.diag(steps)])
        moved = values + moves[:, : self.width, None]
        logs = self.log_densities(moved, shape + moves[:, self.width :])
        up, down = logs[1 : size + 1], logs[size + 1 :]
        slopes = (up - down) / (2 * steps[:, None])
        return logs[0], slopes, (2 * logs[0] - up - down) / steps[:, None] ** 2

    def slopes(self, guess: Guess) -> np.ndarray:
        """Of each row's log density in its values: the residuals, in any family."""
        return self.derivatives(self.values(guess)[0], guess.shape)[1][: self.width]

    def log_prior(self, guess: Guess, sds: dict[str, np.ndarray]) -> float:
        squares = sum(((guess.series[name].coefficients / sds[name]) ** 2).sum() for name in sds)
        squares += (((guess.shape - self.centres) / self.widths) ** 2).sum()
        # A uniform frame is an angular Gaussian in the whitened columns.
        unwhitened = guess.basis / self.whitening.sds[:, None]
        return -0.5 * (squares + len(self.rows) * np.linalg.slogdet(unwhitened.T @ unwhitened)[1])

    def climb(self, guess: Guess, steps: int) -> Guess:
        values, features = self.values(guess)
        for step in range(steps):
            logs, slopes, curvatures = self.derivatives(values, guess.shape)
            if not np.isfinite(curvatures).all():
                break
            # Positive everywhere; for Student's t it is close to the weights of EM.
            damped = np.abs(curvatures) + 0.5 * slopes**2 / self.weights
            fitted, changes, sds, occam = {}, {}, {}, 0.0
            for name, series in self.form.series.items():
                own, old = self.places[name], guess.series[name]
                sds[name] = np.exp(series.log_sds(old.amplitudes))
                fitted[name], changes[name], cost = _newton(
                    series, old, features[name], slopes[own], damped[own]
                )
                occam += cost
            height = logs.sum() + self.log_prior(guess, sds)
            is_settled = step > 2 and abs(height - occam - guess.score) < 0.01
            guess = replace(guess, series=fitted, score=height - occam)
            if is_settled:
                break
            turn = self.frame_step(guess, slopes[: self.width], damped[: self.width])
            drift = self.shape_step(guess, slopes[self.width :], curvatures[self.width :])
            for length in (1.0, 0.4, 0.1, 0.01):
                series_moved = {
                    name: one._replace(coefficients=one.coefficients + length * changes[name])
                    for name, one in fitted.items()
                }
                basis, shape = polar(guess.basis + length * turn), guess.shape + length * drift
                trial = Guess(basis, series_moved, shape, guess.score)
                moved = self.values(trial)
                if self.log_densities(moved[0], shape).sum() + self.log_prior(trial, sds) > height:
                    guess, (values, features) = trial, moved
                    break
        return guess

    def shape_step(self, guess: Guess, slopes: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        gradient = slopes.sum(axis=1) - (guess.shape - self.centres) / self.widths**2
        return np.clip(gradient / (np.abs(curvatures).sum(axis=1) + self.widths**-2), -0.5, 0.5)

    def frame_step(self, guess: Guess, slopes: np.ndarray, damped: np.ndarray) -> np.ndarray:
        """Gauss–Newton for each principal direction of the link's gradients, on its own."""
        basis, (rank, d) = guess.basis, guess.basis.shape
        if d in (0, rank):
            return np.zeros_like(basis)
        gradients = self.gradients(guess)
        turn = _principal_directions(gradients, damped)
        gradients, outside = turn.T @ gradients, complement(basis)
        inside, stiffness = (x / self.whitening.sds[:, None] for x in (basis @ turn, outside))
        rows, inverse = outside.T @ self.rows, rank * np.linalg.inv(inside.T @ inside)
        pull = rows @ (gradients * slopes[:, None]).sum(axis=0).T - stiffness.T @ inside @ inverse
        hessians = (rows * (gradients**2 * damped[:, None]).sum(axis=0)[:, None]) @ rows.T
        hessians += inverse.diagonal()[:, None, None] * (stiffness.T @ stiffness)
        steps = np.linalg.solve(hessians, pull.T[..., None])[..., 0].T
        return outside @ (steps / np.maximum(1, 2 * np.linalg.norm(steps, axis=0))) @ turn.T

    def gradients(self, guess: Guess) -> np.ndarray:
        """Of the values in the scores: (width, d, rows)."""
        scores, series = guess.basis.T @ self.rows, self.form.series
        parts = [series[name].gradients(scores, guess.series[name].coefficients) for name in series]
        return np.concatenate(parts)

    def aligned(self, guesses: list[Guess]) -> list[Guess]:
        """The same fits in bases that face the best one's, whose firmest direction comes first."""
        best, results = guesses[0], []
        reference = best.basis @ _principal_directions(self.gradients(best), self.slopes(best) ** 2)
        for guess in guesses:
            basis = self.whitening.basis(self.whitening.frame(guess.basis), reference)
            turn, fitted = guess.basis.T @ basis, {}
            for name, one in guess.series.items():
                turned = self.form.series[name].turned(one.coefficients, turn)
                fitted[name] = one._replace(coefficients=turned)
            results.append(replace(guess, basis=basis, series=fitted))
        return results

    def informed(self, guess: Guess, share: float) -> Guess:
        """With the information in its present basis, for ``share`` times as many rows."""
        values, features = self.values(guess)
        _, slopes, curvatures = self.derivatives(values, guess.shape)
        weights, fitted = share * np.maximum(np.nan_to_num(curvatures), 0), {}
        for name, old in guess.series.items():
            arrays = features[name], slopes[self.places[name]], weights[self.places[name]]
            new = _newton(self.form.series[name], old, *arrays)[0]
            fitted[name] = old._replace(information=new.information)
        return replace(guess, series=fitted)


def _newton(
    series: Series, old: Fitted, features: np.ndarray, slopes: np.ndarray, weights: np.ndarray
) -> tuple[Fitted, np.ndarray, float]:
    """The fit with new amplitudes, the coefficients' step, and the evidence that they cost."""
    sds = np.exp(series.log_sds(old.amplitudes))
    scaled = features * sds[:, None]
    hessians = (scaled * weights[:, None]) @ scaled.T + np.eye(len(sds))
    covariances = np.linalg.inv(hessians)
    change = np.matvec(covariances, slopes @ scaled.T - old.coefficients / sds)
    # The share of each coefficient's prior variance that the rows leave.
    left = covariances.diagonal(0, 1, 2).clip(1e-16, 1)
    deviations = (old.amplitudes - series.centres) / series.widths
    surplus = ((old.coefficients / sds + change) ** 2 + left - 1).sum(axis=0)
    curvature = series.design * 2 * (1 - left).sum(axis=0) @ series.design.T
    gradient = series.design @ surplus - deviations / series.widths
    step = np.linalg.solve(curvature + np.diag(series.widths**-2.0), gradient)
    step /= max(1.0, np.abs(step @ series.design).max())
    new = Fitted(old.coefficients, old.amplitudes + step, (1 / left - 1) / sds**2)
    cost = 0.5 * (np.linalg.slogdet(hessians)[1].sum() + deviations @ deviations)
    return new, change * sds, cost


def _principal_directions(gradients: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The directions within the span, by how firmly the rows hold them."""
    return np.linalg.eigh((gradients * weights[:, None] @ gradients.mT).sum(axis=0))[1][:, ::-1]
