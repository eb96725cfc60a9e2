"""The profile likelihood and the penalties, against sums written out from the rows."""

from itertools import combinations

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode

import bayesgrass as bg
from bayesgrass import covariance_penalty, mean_penalty
from bayesgrass.geometry.frames import random_frames
from bayesgrass.likelihoods.profile import profile_term
from bayesgrass.likelihoods.terms import terms_of

PLAIN = Mode(linker="py", optimizer=None)


def three_domains(widths=(5, 4, 3)):
    """Rows, labels and a frame for each. The second lacks class a and the third class d."""
    rng = np.random.default_rng(0)
    cases = []
    for p, labels, size in zip(widths, ["abcd", "bcd", "abc"], [20, 12, 9], strict=True):
        y = np.repeat(list(labels), size + np.arange(len(labels)))
        X = rng.normal(size=(len(y), p)) + rng.normal(size=(4, p))[np.searchsorted(list("abcd"), y)]
        cases.append((X + 2, y, random_frames(rng, p, 2)))
    return cases


def value_of(term, frames, cases, **options):
    with pm.Model():
        potential = term("term", frames, [bg.Domain(X, y) for X, y, _ in cases], **options)
    return potential.eval(mode=PLAIN)


def log_volume(scores):
    return np.linalg.slogdet(np.atleast_2d(np.cov(scores.T, bias=True)))[1]


def gain(X, y, frame):
    within = sum(np.mean(y == c) * log_volume(X[y == c] @ frame) for c in set(y))
    return (log_volume(X @ frame) - within) / 2


def penalty(cases, statistic, weights, center):
    total = 0.0
    for pair in combinations(cases, 2):
        common = sorted(set(pair[0][1]) & set(pair[1][1]))
        gaps = [np.subtract(*(statistic(X[y == c] @ Q) for X, y, Q in pair)) for c in common]
        sizes = [sum(np.sum(y == c) for _, y, _ in pair) for c in common]
        offset = np.mean(gaps, axis=0) if center else 0.0
        if weights == "rows":
            gaps.append(np.subtract(*(statistic(X @ Q) for X, _, Q in pair)))
            sizes.append(sum(len(y) for _, y, _ in pair))
        for gap, size in zip(gaps, sizes, strict=True):
            total += (size if weights == "rows" else 1) * np.sum((gap - offset) ** 2)
    return total


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("weights", ["rows", "equal", "given"])
def test_profile_is_the_weighted_gain(count, weights):
    cases = three_domains()[:count]
    given = [2.0, 0.5, 3.0][:count]
    factors = {"rows": [len(y) for _, y, _ in cases], "equal": [1] * count, "given": given}[weights]
    options = {"weights": given if weights == "given" else weights, "shrinkage": 0}
    value = value_of(profile_term, [Q for *_, Q in cases], cases, **options)
    assert_allclose(value, np.dot(factors, [gain(*case) for case in cases]))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("weights", ["rows", "equal"])
@pytest.mark.parametrize("center", [False, True])
def test_penalties_sum_over_pairs_and_common_classes(count, weights, center):
    cases = three_domains()[:count]
    frames, options = [Q for *_, Q in cases], {"sigma": 0.7, "weights": weights, "center": center}
    means = penalty(cases, lambda scores: scores.mean(axis=0), weights, center)
    assert_allclose(value_of(mean_penalty, frames, cases, **options), -means / (2 * 0.7**2))
    volumes = penalty(cases, log_volume, weights, center)
    value = value_of(covariance_penalty, frames, cases, shrinkage=0, **options)
    assert_allclose(value, -volumes / (2 * 0.7**2))


@pytest.mark.parametrize("term", [profile_term, mean_penalty, covariance_penalty])
def test_one_frame_serves_every_domain(term):
    cases = three_domains((4, 4, 4))
    frame = cases[0][2]
    copies = value_of(term, [frame.copy() for _ in cases], cases)
    assert_allclose(value_of(term, frame, cases), copies)
    assert_allclose(value_of(term, [frame] * 3, cases), copies)


@pytest.mark.parametrize("term", [profile_term, mean_penalty, covariance_penalty])
def test_gradient_matches_differences_and_evidence_is_refused(term):
    cases = three_domains()
    frames = [pt.matrix(shape=Q.shape) for *_, Q in cases]
    with pm.Model() as model:
        value = term("term", frames, [bg.Domain(X, y) for X, y, _ in cases])
    assert "no evidence" in terms_of(model)[0].refusal
    function = pytensor.function(frames, [value, *pt.grad(value, frames)], mode=PLAIN)
    rng = np.random.default_rng(1)
    steps = [1e-6 * rng.normal(size=Q.shape) for *_, Q in cases]
    up, (_, *gradients), down = (
        function(*(Q + sign * step for (*_, Q), step in zip(cases, steps, strict=True)))
        for sign in (1, 0, -1)
    )
    assert_allclose((up[0] - down[0]) / 2, sum(map(np.vdot, gradients, steps)), rtol=1e-6)


@pytest.mark.parametrize("shared", [False, True])
def test_the_terms_add_up_to_rlds_objective(shared):
    cases = three_domains((4, 4, 4))[:2]
    (X, y, _), (Z, xi, _) = cases
    fit = bg.RLD(2, penalty=4.0, shared=shared).fit(X, y, X_target=Z, y_target=xi)
    frames = [fit.components_.T, fit.target_components_.T]
    tie = value_of(mean_penalty, frames, cases, sigma=0.5, weights="equal", center=not shared)
    assert_allclose(value_of(profile_term, frames, cases, weights="equal") + tie, fit.objective_)


@pytest.mark.parametrize(("widths", "shared"), [((7, 5, 2), False), ((6, 6, 2), True)])
def test_find_map_reaches_rlds_maximum_from_its_start(widths, shared):
    (X, y, _), (Z, xi, _) = three_domains(widths)[:2]
    fit = bg.RLD(2, penalty=4.0, shared=shared).fit(X, y, X_target=Z, y_target=xi)
    start = dict(zip(["eta", "gamma"], fit.start_, strict=False))
    domains = [bg.Domain(X, y), bg.Domain(Z, xi)]
    with pm.Model():
        frames = [bg.Uniform(name, p=len(frame), d=2) for name, frame in start.items()]
        gain = profile_term("data", frames, domains, weights="equal")
        tie = mean_penalty("tie", frames, domains, sigma=0.5, weights="equal", center=not shared)
        pm.Deterministic("objective", gain + tie)
        mode = bg.find_map(start=start, starts=1)
    assert abs(mode["objective"] - fit.objective_) < 1e-6
    assert bg.geometry.distance(mode["eta"], fit.components_.T) < 1e-3


def test_three_domains_can_be_sampled_with_every_term():
    """On G(2, 1) the posterior mean of a projector is an integral over one angle."""
    cases = [(X, y, None) for X, y, _ in three_domains((2, 2, 2))]
    domains = [bg.Domain(X, y) for X, y, _ in cases]
    with pm.Model():
        eta = bg.Uniform("eta", p=2, d=1)
        profile_term("data", eta, domains, weights=[3.0, 2.0, 1.0], shrinkage=0)
        mean_penalty("means", eta, domains, sigma=10.0)
        covariance_penalty("volumes", eta, domains, sigma=5.0, shrinkage=0)
        draws = bg.sample_smc(1000, chains=2, random_seed=0, progressbar=False).posterior["eta"]

    angles, logs = np.arange(90) * np.pi / 90, []
    for angle in angles:
        at = [(X, y, np.array([[np.cos(angle)], [np.sin(angle)]])) for X, y, _ in cases]
        means = penalty(at, lambda scores: scores.mean(axis=0), "rows", False)
        volumes = penalty(at, log_volume, "rows", False)
        logs.append(np.dot([3, 2, 1], [gain(*case) for case in at]) - means / 200 - volumes / 50)
    expected = np.average(np.cos(angles) ** 2, weights=np.exp(logs - np.max(logs)))
    squares = draws.to_numpy()[..., 0, 0] ** 2
    assert abs(expected - 0.5) > 0.1
    assert abs(squares.mean() - expected) < 4 * squares.std() / np.sqrt(1000)


def test_a_target_of_one_class_adds_nothing_to_the_profile():
    source, (Z, xi, gamma), _ = three_domains()
    both = value_of(profile_term, [source[2], gamma], [source, (Z[:1], xi[:1], gamma)])
    assert_allclose(both, value_of(profile_term, source[2], [source]))


def test_bad_arguments_are_named():
    cases = three_domains()
    frames = [Q for *_, Q in cases]
    unlabelled = (cases[1][0], None, None)
    few = (cases[1][0][:14], cases[1][1][:14], None)
    for message, term, own_frames, own_cases, options in [
        ("at least two", mean_penalty, frames[:1], cases[:1], {}),
        ("2 frames for 3 domains", mean_penalty, frames[:2], cases, {}),
        ("4 columns, but its frame has 5 rows", profile_term, frames[0], cases, {}),
        ("same number of directions", mean_penalty, [frames[0], frames[1][:, :1]], cases[:2], {}),
        ("sigma must be", covariance_penalty, frames, cases, {"sigma": 0.0}),
        ("weights must be", mean_penalty, frames, cases, {"weights": "count"}),
        ("weights must be", profile_term, frames, cases, {"weights": [1, 2]}),
        ("Domain 1 needs labelled rows", mean_penalty, frames[:2], [cases[0], unlabelled], {}),
        ("singular", profile_term, frames[:2], [cases[0], few], {"shrinkage": 0}),
    ]:
        with pytest.raises(ValueError, match=message):
            value_of(term, own_frames, own_cases, **options)
