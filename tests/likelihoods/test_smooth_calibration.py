"""Simulation-based calibration (Talts and others 2018) of the smooth link with each family.

The data come from plain normal coefficients on symmetrically whitened scores, so the check covers
the pilot, the facing and the partial centring, as well as the sampler.
"""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesgrass as bg
from bayesgrass.geometry.frames import polar, random_frames
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.likelihoods.families import Classes, Count, Normal, Ordered, Positive
from bayesgrass.likelihoods.pilot import pilot
from bayesgrass.likelihoods.series import Link, LinkForm
from bayesgrass.likelihoods.smooth import Block, smooth_term
from bayesgrass.likelihoods.terms import terms_of
from bayesgrass.likelihoods.whitening import Whitening

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")]

P, ROWS, DRAWS = 3, 30, 100
# All of one family's checks together raise a false alarm about this often.
FALSE_ALARM = 0.01
# The positive family holds the Student one, with its learnt tails.
FORMS = {
    "normal": LinkForm(Normal(1.0, 2.0, 0.01), 2),
    "positive": LinkForm(Positive(0.0, 0.1, 0.01), 1, varying=True),
    "count": LinkForm(Count(3.0), 1),
    "classes": LinkForm(Classes(3), 1),
    "ordered": LinkForm(Ordered(4), 1),
}


def prior_link(form, rng):
    values = {"spread": np.zeros((1, 0))}
    for name, series in form.series.items():
        sds = np.exp(series.log_sds(rng.normal(series.centres, series.widths)))
        values[name] = sds * rng.standard_normal((series.outputs, len(sds)))
    shape = np.array([rng.normal(*prior) for prior in form.family.priors.values()])
    return Link(values["signal"], values["spread"], shape)


def quantities(frames, law, y):
    """Each is free of the frame's basis."""
    projector = frames @ frames.mT
    found = [projector[..., 0, 0], projector[..., 1, 2], law.signal[..., 0, 0]]
    found += [law.signal[..., 0, :].std(axis=-1), law.logpdf(y).sum(axis=-1)]
    if law.log_spread is not None:
        found.append(law.log_spread[..., 0])
    return np.concatenate([np.stack(found, axis=-1), law.shape], axis=-1)


def ranks(form, power, seed):
    rng = np.random.default_rng(seed)
    X, frame = rng.normal(size=(ROWS, P)) * [1, 2, 0.5] + 1, random_frames(rng, P, form.d)
    truth = form.law(prior_link(form, rng), ROWS**0.5 * polar((X - X.mean(axis=0)) @ frame).T)
    y, whitening = truth.draw(rng).astype(float), Whitening.of(X)
    with pm.Model() as model:
        block = Block(bg.Uniform("eta", p=P, d=form.d), whitening, X, y, None, np.full(ROWS, power))
        smooth_term("y", form, [block], pilot(form, whitening, X, y), "")
        idata = bg.sample_smc(DRAWS, chains=1, random_seed=rng, log_likelihood=False)
    draws = [idata["posterior"][rv.name].values[0] for rv in model.free_RVs]
    *link, basis = evaluate_at_draws(model, list(terms_of(model)[0].inputs.values()), draws)
    drawn = quantities(draws[0], form.law(Link(*link), basis.mT @ whitening.rows(X)), y)
    below = (drawn < quantities(frame, truth, y)).sum(axis=0)
    return (below + rng.random(len(below))) / (DRAWS + 1)


def lowest_p_value(form, data_sets, power=1.0):
    """Times the number of checks. Folding the ranks shows a posterior of the wrong width."""
    columns = np.transpose([ranks(form, power, seed) for seed in range(data_sets)])
    tests = [stats.kstest(x, "uniform").pvalue for x in [*columns, *abs(2 * columns - 1)]]
    return min(tests) * len(tests)


@pytest.mark.parametrize("family", FORMS)
def test_the_truth_has_uniform_ranks(family):
    assert lowest_p_value(FORMS[family], 100) > FALSE_ALARM


def test_a_likelihood_counted_four_times_fails():
    assert lowest_p_value(FORMS["count"], 30, power=4.0) < FALSE_ALARM
