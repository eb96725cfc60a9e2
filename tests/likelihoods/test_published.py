"""The published density, against least squares on the projected rows."""

import numpy as np
import pymc as pm
import pytest
from pytensor.compile.mode import Mode

import bayesgrass as bg
from bayesgrass.geometry.frames import random_frames
from bayesgrass.likelihoods.profile import profile_term
from bayesgrass.likelihoods.published import published_likelihood

PLAIN = Mode(linker="py", optimizer=None)


def squares(X, Y):
    """The residual sum of squares of each column of Y, with an intercept."""
    design = np.c_[X, np.ones(len(X))]
    return np.sum((Y - design @ np.linalg.lstsq(design, Y)[0]) ** 2, axis=0)


def values(frames, domains):
    with pm.Model() as model:
        published_likelihood("data", frames, domains)
        profile_term("expected", frames, domains, weights="equal")
    return [potential.eval(mode=PLAIN) for potential in model.potentials]


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("widths", [(4,), (4, 4), (4, 3), (4, 3, 4)])
def test_the_regression_is_least_squares_on_all_the_coordinates(widths, classes):
    rng = np.random.default_rng(0)
    Xs = [rng.normal(k, 1, (40 - 10 * k, p)) for k, p in enumerate(widths)]
    ys = [np.arange(len(X)) % 3 if classes else X[:, 0] + rng.normal(size=len(X)) for X in Xs]
    Ys = [np.eye(3)[y] if classes else y[:, None] for y in ys]
    by_width = {p: random_frames(rng, p, 2) for p in widths}
    frames = [by_width[p] for p in widths]
    regression, inverse, profile = values(frames, list(map(bg.Domain, Xs, ys)))
    noise = squares(Xs[0], Ys[0]).mean() / (40 - 4 - 1)
    total = squares(np.vstack(list(map(np.matmul, Xs, frames))), np.vstack(Ys)).sum()
    assert regression == pytest.approx(-total / (2 * noise), rel=1e-5)
    assert inverse == pytest.approx(profile)


def test_wide_data_takes_the_responses_variance_for_the_noise():
    rng = np.random.default_rng(0)
    X, y, frame = rng.normal(size=(8, 12)), rng.normal(size=8), random_frames(rng, 12, 2)
    expected = -squares(X @ frame, y) / (2 * y.var())
    assert values(frame, [bg.Domain(X, y)])[0] == pytest.approx(expected, rel=1e-5)


def test_it_finds_the_direction_but_offers_no_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    with pm.Model():
        domain = bg.Domain(X, X[:, 1] + 0.3 * rng.normal(size=80))
        published_likelihood("data", bg.Uniform("eta", p=3, d=1), [domain])
        idata = bg.sample_smc(100, chains=1, random_seed=0, progressbar=False)
    assert bg.mean_subspace(idata)[1, 0] > 0.99
    with pytest.raises(ValueError, match="each response twice"):
        bg.log_evidence(idata)
