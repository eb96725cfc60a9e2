"""Whole fits: two domains, an update by a tenth more rows, and predictive intervals."""

import warnings
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
from problems import ratio_rows, row, timed

import bayesgrass as bg
from bayesgrass.data.designs import design_c


def regressor(**options) -> bg.MCADRegressor:
    return bg.MCADRegressor(2, random_state=0, cores=1, **options)


def two_domains(alpha: float) -> dict:
    data = design_c(np.random.default_rng([10, 30]), alpha, 30)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        seconds = timed(lambda: regressor().fit(data.X, data.y, X_target=data.Z, y_target=data.xi))[
            1
        ]
    ours = f"{seconds:.1f} s, {len(caught)} warnings"
    return row(f"Design C, α = {alpha:g}", ours, "", np.nan, "15 s, with none")


def update(rows: int) -> Iterator[dict]:
    _, X, y = ratio_rows(rows + rows // 10)
    earlier = regressor().fit(X[:rows], y[:rows])
    updated, seconds, _ = timed(lambda: deepcopy(earlier).partial_fit(X[rows:], y[rows:]))
    whole, full, _ = timed(lambda: regressor().fit(X, y))
    radii = [bg.credible_radius(fit) for fit in (updated, whole)]
    apart = bg.geometry.distance(updated.components_.T, whole.components_.T)
    ours = f"{seconds:.1f} s, radius {radii[0]:.4f}, {apart:.4f} from the other"
    peer = f"fit {full:.1f} s, radius {radii[1]:.4f}"
    yield row(f"`partial_fit`, a tenth more than {rows} rows", ours, peer, seconds / full, "0.2")
    if rows == 400:
        new = np.random.default_rng(0).standard_normal((50_000, X.shape[1]))
        seconds = timed(lambda: whole.predict_interval(new))[1]
        yield row("`predict_interval`, 50,000 rows", f"{seconds:.1f} s", "", np.nan, "3.3 s")


def measure() -> Iterator[dict]:
    regressor(draws=50, chains=1).fit(*ratio_rows(200)[1:])  # to warm the caches
    for rows in (400, 4000):
        yield from update(rows)
    for alpha in (0.1, 1.0, 5.0):
        yield two_domains(alpha)
