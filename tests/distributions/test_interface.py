"""What PyMC users expect of any distribution."""

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions.distribution import support_point
from pymc.logprob.utils import ParameterValueError

from bayesgrass import BayesgrassWarning, Procrustean, Uniform, WrappedNormal
from bayesgrass.geometry import distance
from bayesgrass.geometry.frames import random_frames

CENTRE = np.eye(5, 2)
CENTRES = random_frames(np.random.default_rng(0), 5, 2, 3)
COORDS = {"group": ["a", "b", "c"], "feature": list("vwxyz"), "component": [1, 2]}
centred = pytest.mark.parametrize("prior", [Procrustean, WrappedNormal])


@centred
@pytest.mark.parametrize(
    ("mean", "sigma", "extra", "shape"),
    [
        (CENTRE, 0.3, {}, (5, 2)),
        (CENTRE, [0.1, 0.5], {}, (2, 5, 2)),
        (CENTRES, 0.3, {}, (3, 5, 2)),
        (CENTRES, [[0.1], [0.4]], {}, (2, 3, 5, 2)),
        (CENTRES, 0.3, {"size": (4, 3)}, (4, 3, 5, 2)),
        (CENTRE, 0.1, {"shape": (4, 5, 2)}, (4, 5, 2)),
        (CENTRE[:, :1], 1, {"size": 1}, (1, 5, 1)),
    ],
)
def test_batch_shapes(prior, mean, sigma, extra, shape):
    with pm.Model() as model:
        variable = prior("x", mean=mean, sigma=sigma, **extra)
    draws = pm.draw(variable, random_seed=0)
    assert draws.shape == variable.type.shape == shape
    assert pm.logp(variable, draws).eval().shape == shape[:-2]
    start = support_point(variable).eval()
    assert start.shape == shape
    assert np.abs(pm.logp(variable, start).eval()).max() < 15
    point = model.initial_point(random_seed=0)
    assert model.compile_logp(sum=False)(point)[0].shape == shape[:-2]
    assert np.isfinite(model.compile_dlogp()(point)).all()


@centred
def test_each_member_of_a_batch_has_its_own_parameters(prior):
    sigmas = [1e-3, 1e-6, 0.3]
    draws = pm.draw(prior.dist(CENTRES, sigmas), random_seed=1)
    np.testing.assert_allclose(np.log(distance(draws, CENTRES) / sigmas), 0.7, atol=1)
    singles = [pm.logp(prior.dist(CENTRES[i], sigmas[i]), draws[i]).eval() for i in range(3)]
    together = pm.logp(prior.dist(CENTRES, sigmas), draws).eval()
    np.testing.assert_allclose(together, singles, atol=1e-6)


@centred
def test_seeds_empty_batches_and_pickles(prior):
    law = prior.dist(CENTRE, 0.3)
    first, second = pm.draw(law, draws=2, random_seed=1)
    assert distance(first, second) > 0.01
    copy = cloudpickle.loads(cloudpickle.dumps(law))
    np.testing.assert_array_equal(pm.draw(copy, random_seed=1), first)
    assert pm.draw(prior.dist(CENTRE, 0.3, size=0)).shape == (0, 5, 2)


@centred
def test_a_tight_prior_starts_at_its_centre_or_at_its_initval(prior):
    np.testing.assert_allclose(support_point(prior.dist(CENTRES, 0.1)).eval(), CENTRES, atol=1e-14)
    with pm.Model() as model:
        variables = [
            prior(f"x{i}", CENTRE, 0.8, initval=x) for i, x in enumerate([CENTRES[0], CENTRE])
        ]
    frames = model.compile_fn(model.replace_rvs_by_values(variables))(model.initial_point(0))
    np.testing.assert_allclose(frames, [CENTRES[0], CENTRE], atol=1e-12)


@centred
def test_prior_and_posterior_prediction_with_a_random_centre_and_sigma(prior):
    with pm.Model(coords=COORDS):
        centre = Uniform("centre", dims=("feature", "component"))
        sigma = pm.LogNormal("sigma", -5, 1)
        prior("x", centre, sigma, observed=CENTRES, dims=("group", "feature", "component"))
        result = pm.sample_prior_predictive(50, random_seed=0)
        result["posterior"] = result["prior"]
        result.update(pm.sample_posterior_predictive(result, random_seed=1, progressbar=False))
        pm.compute_log_likelihood(result, progressbar=False)
    centres, sigmas = result.prior["centre"].values[0], result.prior["sigma"].values[0]
    for group in ("prior_predictive", "posterior_predictive"):
        assert result[group]["x"].dims == ("chain", "draw", "group", "feature", "component")
        ratios = distance(result[group]["x"].values[0], centres[:, None]) / sigmas[:, None]
        assert np.mean(ratios**2) == pytest.approx(3 if prior is Procrustean else 6, rel=0.2)
    expected = pm.logp(prior.dist(centres[7], sigmas[7]), CENTRES).eval()
    np.testing.assert_allclose(result.log_likelihood["x"][0, 7], expected, rtol=1e-8)


@centred
def test_parameters_and_observations_can_be_data(prior):
    with pm.Model() as model:
        frames = pm.Data("frames", CENTRES)
        prior(
            "x", pm.Data("mean", CENTRE), pm.Data("sigma", 0.3), observed=frames, shape=frames.shape
        )
        logp = model.compile_logp()
        pm.set_data({"frames": CENTRES[:2], "mean": CENTRES[2], "sigma": 0.6})
    expected = pm.logp(prior.dist(CENTRES[2], 0.6), CENTRES[:2]).eval().sum()
    assert logp({}) == pytest.approx(expected, abs=1e-6)


@centred
def test_a_matrix_that_is_no_frame_has_no_density(prior):
    values = np.stack([CENTRE, 2 * CENTRE, np.zeros((5, 2)), np.full((5, 2), np.nan)])
    for law in (prior.dist(CENTRE, 0.1), Uniform.dist(5, 2)):
        assert np.isneginf(pm.logp(law, values).eval()).tolist() == [False, True, True, True]


@centred
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sigma": 0}, "sigma must be positive"),
        ({"sigma": [0.1, np.nan]}, "sigma must be positive"),
        ({"mean": np.ones((5, 2))}, "rank deficient"),
        ({"mean": 2 * CENTRE}, "not orthonormal"),
        ({"mean": CENTRE.T}, "transpose"),
        ({"mean": CENTRE[:, 0]}, "as a column"),
        ({"shape": (6, 2)}, "5 × 2"),
        ({"shape": 3}, "size="),
        ({"observed": 2 * CENTRES}, "observed are not orthonormal"),
        ({"observed": np.eye(5, 3)}, "5 × 2"),
        ({"observed": np.where(CENTRES > 0.5, np.nan, CENTRES)}, "observed contains NaN"),
    ],
)
def test_bad_arguments_are_refused_at_once(prior, arguments, cause):
    with pm.Model(), pytest.raises(ValueError, match=cause):
        prior("x", **{"mean": CENTRE, "sigma": 0.3, **arguments})


@centred
def test_bad_symbolic_parameters_are_refused_when_evaluated(prior):
    mean, sigma = pt.matrix(shape=(5, 2)), pt.scalar()
    law = prior.dist(mean, sigma)
    for values in ({mean: 2 * CENTRE, sigma: 0.3}, {mean: CENTRE, sigma: -0.3}):
        with np.errstate(invalid="ignore"), pytest.raises(ParameterValueError):
            pm.logp(law, CENTRE).eval(values)
        with pytest.raises(ValueError, match=r"orthonormal|positive"):
            law.eval(values)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"p": 3, "d": 4}, "between 1 and p"),
        ({"p": 3, "d": 0}, "between 1 and p"),
        ({"p": 3}, "needs d"),
        ({"p": 3.5, "d": 1}, "fixed integer"),
        ({"p": 4, "d": 2, "dims": ("feature", "component")}, "4 × 2"),
    ],
)
def test_bad_uniform_sizes_are_refused(arguments, cause):
    with pm.Model(coords=COORDS), pytest.raises(ValueError, match=cause):
        Uniform("x", **arguments)


def test_models_print_their_priors():
    with pm.Model() as model:
        Procrustean("b", Uniform("a", 5, 2), 0.3)
    assert "b ~ Procrustean(a, 0.3)" in model.str_repr()


def test_a_sigma_that_starts_among_the_wrapped_normals_false_modes_is_warned_of():
    with pm.Model():
        variance = pm.HalfNormal("variance", pm.Exponential("scale", 0.25))
        with pytest.warns(BayesgrassWarning, match=r"starts at 2, .* past 0.5. .*false modes"):
            WrappedNormal("wide", CENTRE, pt.sqrt(variance), observed=CENTRES)
        WrappedNormal("unobserved", CENTRE, variance)
        WrappedNormal("fixed", CENTRE, 2.0, observed=CENTRES)
        WrappedNormal("started", CENTRE, pm.HalfNormal("sigma", initval=0.1), observed=CENTRES)
