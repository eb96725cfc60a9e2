"""The PyMC term, against the closed forms that it rearranges."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode

from bayesgrass.data import Domain, match_domains
from bayesgrass.geometry.frames import random_frames
from bayesgrass.likelihoods.class_means import ClassMoments, MeansPrior, log_marginal
from bayesgrass.likelihoods.tied_means import Part, tied_means_likelihood

PLAIN = Mode(linker="py", optimizer=None)


@pytest.fixture
def case():
    """Two domains of different widths. The second lacks a class and has unlabelled rows."""
    rng = np.random.default_rng(0)
    domains = match_domains(
        [
            Domain(rng.normal(size=(12, 5)), np.arange(12) % 3),
            Domain(rng.normal(size=(7, 4)), [0, 0, 0, 2, 2, None, None]),
        ]
    )
    priors = []
    for p in (5, 4):
        pattern, scale = (a @ a.T for a in (rng.normal(size=(3, 2)), rng.normal(size=(p, 9))))
        priors.append(MeansPrior(rng.normal(size=(3, p)), rng.random(3), pattern, 1.0, scale, 5.0))
    return domains, priors, [random_frames(rng, p, 2, 1)[0] for p in (5, 4)]


def build(domains, priors):
    frames, spread = [pt.tensor(shape=(domain.p, 2)) for domain in domains], pt.scalar()
    with pm.Model():
        parts = [Part(f, spread, d, p) for f, d, p in zip(frames, domains, priors, strict=True)]
        return tied_means_likelihood("data", parts), [*frames, spread]


def closed_form(domains, priors, frames, spread):
    total = 0.0
    for domain, prior, frame in zip(domains, priors, frames, strict=True):
        moments, inside = ClassMoments.of(domain), prior.projected(frame, spread)
        total += log_marginal(prior.without_classes(), moments)
        total += log_marginal(inside, moments.projected(frame))
        total -= log_marginal(inside.without_classes(), moments.projected(frame))
    return total


def test_value_and_gradient(case):
    domains, priors, frames = case
    term, inputs = build(domains, priors)
    function = pytensor.function(inputs, [term, *pytensor.grad(term, inputs)], mode=PLAIN)
    value, *gradients = function(*frames, 2.5)
    assert value == pytest.approx(closed_form(domains, priors, frames, 2.5))
    steps = [1e-7 * np.random.default_rng(1).normal(size=frame.shape) for frame in frames]
    moved = closed_form(domains, priors, map(np.add, frames, steps), 2.5 + 1e-7)
    slope = sum(map(np.vdot, gradients, [*steps, 1e-7]))
    assert moved - value == pytest.approx(slope, rel=1e-3)


def test_pointwise_values_match_refitting_without_each_row(case):
    domains, priors, frames = case
    term = build(domains, priors)[0].tag.bayesgrass_term
    draws = {"frame0": frames[0][None], "frame1": frames[1][None]}
    draws |= {"spread0": np.array([2.5]), "spread1": np.array([2.5])}
    expected = []
    for index, domain in enumerate(domains):
        for row in range(len(domain.y)):
            fewer = list(domains)
            fewer[index] = Domain(np.delete(domain.X, row, axis=0), np.delete(domain.y, row))
            rest = closed_form(match_domains(fewer), priors, frames, 2.5)
            expected.append(closed_form(domains, priors, frames, 2.5) - rest)
    assert term.n_rows == 17
    np.testing.assert_allclose(term.pointwise(draws, np.arange(17))[0], expected)
    np.testing.assert_allclose(term.pointwise(draws, np.array([15]))[0], expected[15])


def test_soft_labels_forfeit_the_evidence(case):
    domains, priors, _ = case
    assert build(domains, priors)[0].tag.bayesgrass_term.refusal == ""
    soft = domains[1].with_soft_labels(np.full((2, 3), 0.1))
    assert "soft labels" in build([domains[0], soft], priors)[0].tag.bayesgrass_term.refusal
