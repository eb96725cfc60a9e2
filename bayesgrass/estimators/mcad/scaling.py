"""From the user's columns to the model's: centring, scaling, and reducing wide data."""

from typing import NamedTuple

import numpy as np

from ...data import Domain
from .reduction import choose_basis, principal_axes, score_stretch, stretch_new

MOST_COLUMNS = 20_000
# Enough to find principal axes.
MOST_ROWS = 20_000


class Scaling(NamedTuple):
    """A domain's model coordinates are ``(x - centre) / scale``, times ``basis`` if it has one.

    A basis holds principal axes, which come with a ``stretch``, or picks the columns that vary.
    """

    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None = None
    stretch: np.ndarray | None = None

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        scaled = (rows - self.centre) / self.scale
        return scaled if self.basis is None else scaled @ self.basis

    def new_coordinates(self, rows: np.ndarray, domain: Domain) -> np.ndarray:
        """The coordinates of rows to predict, on the footing of the fitted ``domain``'s."""
        if self.stretch is None:
            return self.coordinates(rows)
        return stretch_new(self.coordinates(rows), all_rows(domain), self.stretch)

    def note(self, owner: str) -> str:
        """What the basis did, for a reader. ``owner`` starts the sentence."""
        assert self.basis is not None
        before, after = self.basis.shape
        if self.stretch is None:
            return f"{owner} constant columns ({before - after} of {before}) were left out."
        return (
            f"{owner} {before} columns were first reduced to their {after} leading principal "
            "components. The uncertainty is conditional on that, and a signal outside them is "
            "missed: see max_features."
        )

    def directions(self, frame: np.ndarray) -> np.ndarray:
        """A frame of the model's as an orthonormal basis in the user's units, in the same order."""
        columns = (frame if self.basis is None else self.basis @ frame) / self.scale[:, None]
        basis, triangle = np.linalg.qr(columns)
        return basis * np.where(np.diag(triangle) < 0, -1.0, 1.0)


def all_rows(domain: Domain) -> np.ndarray:
    """The labelled and unlabelled rows, or a fixed random subset of very many."""
    if len(domain.y) + len(domain.unlabelled) <= MOST_ROWS:
        return np.vstack([domain.X, domain.unlabelled])
    rng = np.random.default_rng(0)
    some, others = (
        np.sort(rng.permutation(len(x))[:MOST_ROWS]) for x in (domain.y, domain.unlabelled)
    )
    return np.vstack([domain.rows(some), domain.unlabelled[others]])


def scale_domains(
    domains: list[Domain], *, standardize: bool, pooled: bool
) -> tuple[list[Domain], list[Scaling]]:
    """Centre and scale each domain by all its rows or, if ``pooled``, by all the domains' rows."""
    for domain in domains:
        if domain.p > MOST_COLUMNS:
            raise ValueError(
                f"There are {domain.p:,} columns, and the limit is {MOST_COLUMNS:,}. Select or "
                "reduce them first."
            )
    if pooled:
        scalings = [_scaling(domains, standardize)] * len(domains)
    else:
        scalings = [_scaling([domain], standardize) for domain in domains]
    pairs = zip(domains, scalings, strict=True)
    return [domain.transformed(one.centre, 1 / one.scale) for domain, one in pairs], scalings


def _scaling(domains: list[Domain], standardize: bool) -> Scaling:
    parts = []
    for domain in domains:
        if domain.n and not (domain.complete and domain.n * domain.p < 2**23):
            variances = np.diag(domain.scatter) / domain.n
            parts.append((domain.n, domain.mean, variances))
        elif domain.n:
            parts.append((domain.n, domain.mean, np.mean((domain.X - domain.mean) ** 2, axis=0)))
        if len(rows := domain.unlabelled):
            parts.append((len(rows), rows[0] + (rows - rows[0]).mean(0), (rows - rows[0]).var(0)))
    counts, means, variances = map(np.array, zip(*parts, strict=True))
    centre = means[0] + counts @ (means - means[0]) / counts.sum()
    variance = counts @ (variances + (means - centre) ** 2) / counts.sum()
    if not np.isfinite(variance).all():
        raise ValueError("A column's values are too large to square. Rescale it.")
    # Rounding alone must not be blown up into a feature.
    varies = variance > (1e-14 * centre) ** 2
    if not varies.any():
        extent = "its only row" if counts.sum() == 1 else "its rows"
        raise ValueError(f"Every feature of a domain is constant over {extent}.")
    overall = np.sqrt(variance[varies].mean())
    if not standardize:
        return Scaling(centre, np.full(len(centre), overall))
    return Scaling(centre, np.where(varies, np.sqrt(variance), np.maximum(np.abs(centre), 1.0)))


def reduce_domains(
    domains: list[Domain], scalings: list[Scaling], d: int, *, pooled: bool, most: int | str | None
) -> tuple[list[Domain], list[Scaling]]:
    """Keep the leading principal components of wide domains, on one basis if ``pooled``.

    ``most`` is the estimators' ``max_features``.
    """
    reduced, fitted = [], []
    for group in [range(len(domains))] if pooled else [[k] for k in range(len(domains))]:
        rows = np.vstack([all_rows(domains[k]) for k in group])
        basis = None
        if most == "auto" and len(rows) > d + 1:
            basis = choose_basis(rows, int(sum(domains[k].n for k in group)), d)
        elif isinstance(most, int) and most < rows.shape[1]:
            basis = principal_axes(rows, most)
        stretch = None if basis is None else score_stretch(rows, basis)
        if basis is None:
            basis = _varying_columns(rows, [domains[k] for k in group])
        for k in group:
            reduced.append(domains[k] if basis is None else domains[k].transformed(0.0, basis))
            fitted.append(scalings[k]._replace(basis=basis, stretch=stretch))
    return reduced, fitted


def _varying_columns(rows: np.ndarray, domains: list[Domain]) -> np.ndarray | None:
    """No likelihood sees a constant column, so left in it would take importance at random."""
    varies = np.ptp(rows, axis=0) > 1e-13
    for domain in domains:
        if not varies.all() and domain.n > len(rows) - len(domain.unlabelled):
            varies |= np.diag(domain.scatter) > 1e-20 * domain.n
    return None if varies.all() else np.eye(len(varies))[:, varies]
