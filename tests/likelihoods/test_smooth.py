"""The conditional likelihood with sampled coefficients."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesgrass as bg
from bayesgrass.geometry.frames import random_frames
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.likelihoods.families import Classes, Count, Law, Normal, Ordered, Positive, Student
from bayesgrass.likelihoods.pilot import pilot
from bayesgrass.likelihoods.series import LinkForm
from bayesgrass.likelihoods.terms import terms_of
from bayesgrass.likelihoods.whitening import Whitening


def rows(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)) @ (np.eye(p) + 0.3 * rng.normal(size=(p, p))) + 2, rng


def test_the_evidence_matches_an_integral_over_the_angle_and_the_prior():
    X, rng = rows(25, 2)
    y = np.sin(X[:, 0]) + 0.5 * rng.normal(size=25)
    with pm.Model():
        eta = bg.Uniform("eta", p=2, d=1)
        bg.conditional_likelihood("y", eta, bg.Domain(X, y), link="smooth")
        idata = bg.sample_smc(500, chains=4, cores=1, random_seed=1)

    # Given the rest, the coefficients integrate out of a normal likelihood.
    family, count = Normal.of(y), 7500
    series, spread = LinkForm(family, 1).series.values()
    angles = np.repeat((np.arange(150) + 0.5) * np.pi / 150, count // 150)
    scores = np.column_stack([np.cos(angles), np.sin(angles)]) @ (X - X.mean(axis=0)).T
    scores /= scores.std(axis=1, keepdims=True)
    sds = np.exp(series.log_sds(rng.normal(series.centres, series.widths, (count, 4))))
    design = series.features(scores.reshape(1, -1)).T.reshape(count, 25, -1) * sds[:, None]
    variances, axes = np.linalg.eigh(design @ design.mT)
    z = ((y - family.centre) / family.width @ axes)[..., None]
    log_spread = np.linspace(-4, 2, 25)
    noise = family.scale(Law(family, None, log_spread, None))
    total = np.maximum(variances, 0)[..., None] + noise**2
    logs = -0.5 * (z**2 / total + np.log(2 * np.pi * total * family.width**2)).sum(axis=1)
    logs += stats.norm.logpdf(log_spread, 0, np.exp(spread.base))
    value = bg.log_evidence(idata).value
    assert value == pytest.approx(logsumexp(logs, b=0.25 / count), abs=0.3)


@pytest.mark.parametrize("options", [{"link": "smooth"}, {"degree": 1}, {"degree": 3}])
def test_the_rows_sum_to_a_likelihood_that_ignores_a_common_turn_of_the_frames(options):
    (X, rng), (Z, _) = rows(40, 4), rows(15, 3, seed=1)
    domains = [bg.Domain(one, one[:, 0] * one[:, 1]) for one in (X, Z)]
    with pm.Model() as model:
        frames = [bg.Uniform("eta", p=4, d=2), bg.Uniform("gamma", p=3, d=2)]
        bg.conditional_likelihood(
            "y", frames, domains, family="student", spread="varying", **options
        )
    (term,) = terms_of(model)
    draws = {name: np.repeat(values[:1], 5, axis=0) for name, values in term.guesses.items()}
    turns = random_frames(rng, 2, 2, 5)
    draws |= {"eta": draws["eta"] @ turns, "gamma": random_frames(rng, 3, 2) @ turns}
    outputs = [*model.potentials, *term.inputs.values()]
    value, *inputs = evaluate_at_draws(model, outputs, [draws[rv.name] for rv in model.free_RVs])
    np.testing.assert_allclose(value, value[0])
    each = term.pointwise(dict(zip(term.inputs, inputs, strict=True)), np.arange(55))
    np.testing.assert_allclose(each.sum(axis=1), value)


def test_new_rows_get_the_scores_of_the_frame_itself_when_the_columns_are_dependent():
    X, rng = rows(6, 9)
    whitening, frame = Whitening.of(X), random_frames(rng, 9, 2)
    basis = whitening.basis(frame, random_frames(rng, 5, 2))
    scores = whitening.scores(frame, basis, X)
    np.testing.assert_allclose(scores, basis.T @ whitening.rows(X), atol=1e-10)
    np.testing.assert_allclose(np.cov(scores, bias=True), np.eye(2), atol=1e-10)
    projection = whitening.projection(frame, basis)
    np.testing.assert_allclose(frame @ frame.T @ projection, projection, atol=1e-10)


RESPONSES = {
    Student: lambda a, b, rng: a + 0.5 * np.exp(0.7 * b) * rng.normal(size=len(a)),
    Positive: lambda a, b, rng: np.exp(np.sin(1.5 * a) + b**2 / 3 + 0.2 * rng.normal(size=len(a))),
    Count: lambda a, b, rng: rng.poisson(np.exp(2 + np.tanh(a) * b / 2 + a / 3)),
    Classes: lambda a, b, rng: (a > 0) + 2 * (b + 0.3 * rng.normal(size=len(a)) > 0),
    Ordered: lambda a, b, rng: np.digitize(4 * a * b + rng.logistic(size=len(a)), [-3, 0, 3]),
}


@pytest.mark.parametrize("kind", RESPONSES)
def test_the_pilot_finds_the_plane(kind):
    rng = np.random.default_rng(0)
    X, plane = rng.normal(size=(400, 6)), random_frames(rng, 6, 2)
    y = RESPONSES[kind](*(X @ plane).T, rng).astype(float)
    whitening = Whitening.of(X)
    best = pilot(LinkForm(kind.of(y), 2, varying=kind is Student), whitening, X, y)[0]
    assert bg.geometry.distance(whitening.frame(best.basis), plane, "chordal") < 0.25


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([np.nan, 2, -1, 4], {"family": "count"}, "row 2 is -1"),
        ([1.5, 2, 0, 4], {"family": "positive"}, "row 2 is 0"),
        ([1.5, 2, 0, 4], {"family": "ordered"}, "needs classes"),
        (list("abab"), {"family": "student"}, "numeric response"),
        ([1, 2, 0, 4], {"family": "count", "spread": "varying"}, "noise scale"),
        ([1, 2, 0, 4], {"family": "count", "location": 1.0}, "do not apply"),
        ([1.5, 2, 0, 4], {"link": "smooth", "link_scale": 1.0}, "link_scale and adapt"),
        ([1.5, 2, 0, 4], {"link": "spline"}, "link must be one of"),
        ([1.5, 2, 0, 4], {"family": "gamma"}, "family must be one of"),
        ([1.5, 2, 0, 4], {"spread": "wide"}, "spread must be one of"),
    ],
)
def test_bad_arguments_are_named(y, options, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        bg.conditional_likelihood("y", np.eye(2, 1), bg.Domain(rows(4, 2)[0], y), **options)


@pytest.mark.parametrize("family", ["normal", "student", "positive", "count", "classes", "ordered"])
def test_pytensor_itself_can_take_the_gradient(family):
    """As pm.sample does. It broadcasts only an axis that it knows to have length 1."""
    rng = np.random.default_rng(0)
    kind = "classes" if family in ("classes", "ordered") else "continuous"
    domain = bg.Domain(rng.normal(size=(30, 3)), 1 + np.arange(30) % 4, kind=kind)
    with pm.Model() as model:
        eta = bg.Uniform("eta", p=3, d=1)
        bg.conditional_likelihood("y", eta, domain, link="smooth", family=family)
    point = {name: x + 0.1 * rng.normal(size=x.shape) for name, x in model.initial_point().items()}
    gradient = model.compile_dlogp(mode="FAST_COMPILE")(point)
    assert gradient.size == sum(x.size for x in point.values()) and np.isfinite(gradient).all()
