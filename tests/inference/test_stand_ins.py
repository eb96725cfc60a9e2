"""Priors whose draws and density are not one law: the evidence is right, or the cause is named."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import integrate, special, stats

import bayesgrass as bg
from bayesgrass.inference.target import Target


def sampled(draws=400):
    return bg.sample_smc(draws, chains=2, cores=1, random_seed=0)


def assert_evidence(idata, expected):
    value, se = bg.log_evidence(idata)
    assert se < 0.3
    assert value == pytest.approx(expected, abs=4 * se + 0.01)


def test_missing_values_in_a_multivariate_normal():
    rng = np.random.default_rng(0)
    cov = 0.5 + 0.5 * np.eye(3)
    y = rng.multivariate_normal([1, 0, -1], cov, size=10)
    y[[0, 2, 2, 5, 7, 8], [0, 1, 2, 1, 2, 0]] = np.nan
    with pm.Model():
        with pytest.warns(pm.exceptions.ImputationWarning):
            pm.MvNormal("y", pm.Normal("mu", 0, 2, shape=3), cov, observed=y)
        idata = sampled()
    seen = ~np.isnan(y.ravel())
    joint = np.kron(np.eye(10), cov) + np.kron(np.ones((10, 10)), 4 * np.eye(3))
    inner, values = joint[np.ix_(seen, seen)], y.ravel()[seen]
    assert_evidence(idata, stats.multivariate_normal(cov=inner).logpdf(values))
    filled = joint[np.ix_(~seen, seen)] @ np.linalg.solve(inner, values)
    posterior = idata["posterior"]
    np.testing.assert_allclose(posterior["y_unobserved"].mean(["chain", "draw"]), filled, atol=0.2)
    residuals = posterior["y"].values - posterior["mu"].values[:, :, None]
    rows = stats.multivariate_normal(cov=cov).logpdf(residuals)
    np.testing.assert_allclose(idata["sample_stats"]["loglik"], rows.sum(axis=-1))


def test_a_beta_prior_whose_draws_round_to_the_boundary():
    with pm.Model():
        pm.Binomial("y", 10, pm.Beta("p", 0.001, 0.001), observed=10)
        assert_evidence(sampled(), special.betaln(10.001, 0.001) - special.betaln(0.001, 0.001))


@pytest.mark.parametrize("inverse", [False, True])
def test_the_vague_gamma_prior_on_a_precision(inverse):
    y, a = np.array([0.3, -1.2, 2.0, 0.7]), 0.001
    with pm.Model():
        sigma = pm.InverseGamma("v", a, a) ** 0.5 if inverse else pm.Gamma("tau", a, a) ** -0.5
        pm.Normal("y", 0, sigma, observed=y)
        assert_evidence(sampled(), stats.multivariate_t(shape=np.eye(4), df=2 * a).logpdf(y))


def test_a_dirichlet_prior_whose_draws_round_to_zero():
    counts, a = np.array([6, 0, 2]), np.full(3, 0.02)
    with pm.Model():
        pm.Multinomial("y", 8, pm.Dirichlet("p", a), observed=counts)
        assert_evidence(sampled(), stats.dirichlet_multinomial(a, 8).logpmf(counts))


def test_ordered_normals_have_the_evidence_of_their_order_statistics():
    with pm.Model():
        x = pm.Normal("x", shape=8, transform=transforms.ordered, initval=np.arange(8.0))
        pm.Normal("y", x[-1], 0.5, observed=2.0)
        idata = sampled()

    def integrand(top):
        return 8 * stats.norm.cdf(top) ** 7 * stats.norm.pdf(top) * stats.norm.pdf(2, top, 0.5)

    assert_evidence(idata, np.log(integrate.quad(integrand, -5, 8)[0]))
    assert idata["evidence"]["log_prior_mass"] == pytest.approx(-special.gammaln(9), abs=0.3)
    assert "integrates to" in idata["posterior"].attrs["notes"]
    assert (np.diff(idata["posterior"]["x"]) > 0).all()


def test_a_prior_with_a_density_and_no_draws():
    with pm.Model():
        x = pm.CustomDist("x", logp=lambda value: -0.5 * ((value - 3) / 4) ** 2)
        pm.Normal("y", x, observed=1.0)
        assert_evidence(sampled(), stats.norm.logpdf(1, 3, np.sqrt(17)))


def test_draws_that_do_not_follow_the_density_are_named_and_not_used():
    with pm.Model():
        x = pm.CustomDist(
            "x",
            logp=lambda value: pm.logp(pm.Normal.dist(0, 2), value),
            random=lambda rng, size: rng.normal(0, np.sqrt(2), size),
        )
        pm.Normal("y", x, observed=4.0)
        with pytest.warns(bg.BayesgrassWarning, match="draws of x do not follow"):
            idata = sampled()
    assert_evidence(idata, stats.norm.logpdf(4, 0, np.sqrt(5)))


def test_a_density_that_leaves_out_a_term_in_its_parent_is_found():
    with pm.Model() as model:
        pm.CustomDist(
            "x",
            pm.LogNormal("scale"),
            logp=lambda value, scale: -0.5 * (value / scale) ** 2,
            random=lambda scale, rng, size: rng.normal(0, scale, size),
        )
    assert Target(model, has_gradients=False).stand_ins == {"x": "mismatched"}


def test_sound_priors_get_no_stand_in():
    with pm.Model() as model:
        scale = pm.HalfStudentT("scale", 3, 1)
        pm.ZeroSumNormal("groups", scale, shape=5)
        pm.TruncatedNormal("bounded", 0, scale, lower=-1, upper=2)
        pm.Uniform("angle", -np.pi, np.pi, default_transform=transforms.circular)
        pm.Weibull("soft", 2, 1, default_transform=transforms.log_exp_m1)
        pm.NormalMixture("either", [0.3, 0.7], [-3, 3], 1)
    assert not Target(model, has_gradients=False).stand_ins


def test_a_point_mass_that_a_transform_hides_is_named():
    with pm.Model():
        x = pm.CustomDist(
            "x",
            logp=lambda value: np.log(0.6) - value,
            random=lambda rng, size: rng.exponential(size=size) * (rng.random(size) < 0.6),
            default_transform=transforms.log,
        )
        pm.Normal("y", x, observed=0.0)
        with pytest.warns(bg.BayesgrassWarning, match="x fall on a boundary.* point mass"):
            sampled()


def test_prior_draws_that_have_no_density_are_named():
    with pm.Model():
        pm.AsymmetricLaplace("x", kappa=1, mu=0, b=pm.Normal("rate", 1, 1))
        with pytest.warns(bg.BayesgrassWarning) as caught:
            sampled(100)
    assert "density of x is not finite" in str(caught[0].message)


def test_a_parameter_that_is_sometimes_impossible_restricts_the_prior():
    with pm.Model():
        scale = pm.Normal("scale", 1, 1)
        pm.Normal("x", 0, scale)
        pm.Normal("y", scale, observed=0.0)
        restricted = stats.norm.logcdf(0.5 / np.sqrt(0.5)) - stats.norm.logcdf(1)
        assert_evidence(sampled(), stats.norm.logpdf(0, 1, np.sqrt(2)) + restricted)


def spike(rng, size):
    return rng.normal(size=size) * (rng.random(size) < 0.9)


@pytest.mark.filterwarnings("ignore:.*RandomVariable:DeprecationWarning")  # from pm.Simulator
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pm.Normal("x", tau=pm.Gamma("tau", 0.001, 0.001)), "x are beyond 1e"),
        (lambda: pm.Deterministic("noisy", pm.Normal.dist(pm.Normal("x"))), "noisy is random"),
        (lambda: pm.Censored("x", pm.Normal.dist(), 0, None), "x is free, and Censored"),
        (lambda: pm.CustomDist("x", logp=lambda x: -(x**2) / 2, random=spike), "x are equal"),
        (lambda: pm.CustomDist("x", logp=lambda x: -pt.log1p(abs(x)) / 2), "x seems improper"),
        (
            lambda: pm.Normal(
                "y", pm.Normal("x"), observed=pm.Minibatch(np.ones(9), batch_size=3), total_size=9
            ),
            "pm.Minibatch",
        ),
        (
            lambda: pm.Simulator(
                "y", lambda rng, x, size: rng.normal(x, 1, size), pm.Normal("x"), observed=[1.0]
            ),
            "pm.Simulator",
        ),
    ],
)
def test_refused_by_name(build, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        build()
        sampled()
