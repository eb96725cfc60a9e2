"""Small models of the kinds in PyMC's gallery and Bambi's, against their exact evidences.

Each function builds its model and returns the log evidence, which it works out in SciPy: normal
variables in closed form, and the others by quadrature.
"""

import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from pytensor.conditional import ifelse
from scipy import sparse, special, stats

import bayesgrass as bg

RNG = np.random.default_rng(0)
N = 12
X, GROUP = RNG.normal(size=N), np.arange(N) % 4
Y = 0.5 + X + RNG.normal(size=4)[GROUP] + 0.7 * RNG.normal(size=N)
COUNTS = RNG.poisson(np.exp(0.8 + 0.5 * X)) * (RNG.random(N) < 0.7)
EYE, ONES, SAME = np.eye(N), np.ones((N, N)), GROUP[:, None] == GROUP
LAGS = abs(np.arange(N)[:, None] - np.arange(N))
NORMAL, HALF = stats.norm(), stats.halfnorm()


def integral(log_likelihood, *priors):
    """Gauss–Legendre over the priors' quantiles. The function gets columns, and gives rows."""
    nodes, weights = special.roots_legendre({1: 200, 2: 90, 3: 40}[len(priors)])
    grids = np.meshgrid(*(prior.ppf((nodes + 1) / 2) for prior in priors))
    mass = np.prod(np.meshgrid(*[weights / 2] * len(priors)), axis=0).ravel()
    with np.errstate(divide="ignore"):
        rows = log_likelihood(*(grid.reshape(-1, 1) for grid in grids))
    return special.logsumexp(rows.sum(axis=1), b=mass)


def gaussian(cov, y=Y):
    """A normal log density with mean 0, as a column, for a batch of covariances."""
    square = np.linalg.solve(cov, y) @ y
    return -0.5 * (square + np.linalg.slogdet(2 * np.pi * cov)[1])[..., None]


def eight_schools():
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
    effects = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", effects, se, observed=y)
    return integral(
        lambda tau: gaussian(25 + np.eye(8) * (tau**2 + se**2)[:, None], y), stats.halfcauchy(0, 5)
    )


def group_evidence(same=SAME):
    def given(tau, sigma):
        return gaussian(
            ONES + np.outer(X, X) + tau[:, None] ** 2 * same + sigma[:, None] ** 2 * EYE
        )

    return integral(given, HALF, HALF)


def bambi_group_intercepts():
    """As Bambi writes y ~ x + (1|g), with its names."""
    pm.modelcontext(None).add_coords({"g__factor_dim": list("abcd"), "__obs__": range(N)})
    offset = pm.Normal("1|g_offset", dims="g__factor_dim")
    groups = pm.Deterministic("1|g", offset * pm.HalfNormal("1|g_sigma"), dims="g__factor_dim")
    mu = pm.Normal("Intercept") + pt.dot(X[:, None], pt.atleast_1d(pm.Normal("x"))) + groups[GROUP]
    pm.Normal("y", mu, pm.HalfNormal("sigma"), observed=Y, dims="__obs__")
    return group_evidence()


def sparse_design():
    design = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(np.eye(4)[GROUP]))
    groups = pm.Normal("z", shape=4) * pm.HalfNormal("tau")
    shifts = pytensor.sparse.structured_dot(design, groups[:, None])[:, 0]
    pm.Normal("y", pm.Normal("a") + pm.Normal("b") * X + shifts, pm.HalfNormal("s"), observed=Y)
    return group_evidence()


def zero_sum_groups():
    groups = pm.ZeroSumNormal("groups", pm.HalfNormal("tau"), shape=4)
    mu = pm.Normal("a") + pm.Normal("b") * X + groups[GROUP]
    pm.Normal("y", mu, pm.HalfNormal("sigma"), observed=Y)
    return group_evidence(SAME - 1 / 4)


def named_dimensions():
    with warnings.catch_warnings(action="ignore"):  # that the module is experimental
        import pymc.dims as pmd

    pm.modelcontext(None).add_coords({"group": list("abcd"), "row": range(N)})
    x, group = pmd.Data("x", X, dims="row"), pmd.Data("g", GROUP, dims="row")
    groups = pmd.Deterministic("groups", pmd.Normal("z", dims="group") * pmd.HalfNormal("tau"))
    mu = pmd.Normal("a") + pmd.Normal("b") * x + groups.isel(group=group)
    pmd.Normal("y", mu, pmd.HalfNormal("sigma"), observed=pmd.as_xtensor(Y, dims=["row"]))
    return group_evidence()


def logistic():
    pm.Bernoulli("y", logit_p=pm.Normal("a") + pm.Normal("b") * X, observed=Y > 0)
    return integral(lambda a, b: special.log_expit(np.sign(Y) * (a + b * X)), NORMAL, NORMAL)


def robust_regression():
    pm.StudentT(
        "y", pm.Gamma("nu", 2, 0.1), mu=pm.Normal("b") * X, sigma=pm.HalfNormal("s"), observed=Y
    )
    priors = stats.gamma(2, scale=10), NORMAL, HALF
    return integral(lambda nu, b, s: stats.t.logpdf(Y, nu, b * X, s), *priors)


def zero_inflated_counts():
    rate = pt.exp(pm.Normal("a") + pm.Normal("b") * X)
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), rate, observed=COUNTS)

    def given(a, b, psi):
        return np.log(
            psi * stats.poisson.pmf(COUNTS, np.exp(a + b * X)) + (1 - psi) * (COUNTS == 0)
        )

    return integral(given, NORMAL, NORMAL, stats.beta(2, 2))


def negative_binomial():
    pm.NegativeBinomial("y", pm.LogNormal("mu"), pm.Exponential("alpha", 1), observed=COUNTS)
    priors = stats.lognorm(1), stats.expon()
    return integral(lambda mu, n: stats.nbinom.logpmf(COUNTS, n, n / (n + mu)), *priors)


def censored_survival():
    times = np.minimum(np.exp(Y / 2), 2.0)
    law = pm.Weibull.dist(pm.Gamma("shape", 4, 2), pm.LogNormal("scale"))
    pm.Censored("y", law, None, 2.0, observed=times)

    def given(shape, scale):
        law = stats.weibull_min(shape, scale=scale)
        return np.where(times < 2, law.logpdf(times), law.logsf(times))

    return integral(given, stats.gamma(4, scale=0.5), stats.lognorm(1))


def ordinal_regression():
    """Cutpoints of unequal means, so that the order keeps neither a half nor all of the prior."""
    levels, ordered = np.digitize(Y, [0, 1]), pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", [-0.5, 0.5], transform=ordered)
    pm.OrderedLogistic("y", pm.Normal("b") * X, cuts, observed=levels, compute_p=False)

    def given(low, high, b):
        below = [0, special.expit(low - b * X), special.expit(high - b * X), 1]
        return np.log(np.maximum(np.choose(levels + 1, below) - np.choose(levels, below), 0))

    return integral(given, stats.norm(-0.5), stats.norm(0.5), NORMAL) - NORMAL.logcdf(0.5**0.5)


def normal_mixture():
    pm.NormalMixture("y", pm.Dirichlet("w", [2, 2]), pm.Normal("means", shape=2), 1, observed=Y)

    def given(w, a, b):
        return np.log(w * NORMAL.pdf(Y - a) + (1 - w) * NORMAL.pdf(Y - b))

    return integral(given, stats.beta(2, 2), NORMAL, NORMAL)


def correlated_pair():
    sds = pm.LogNormal.dist(0, 0.5, shape=2)
    root, *_ = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=sds)
    pm.MvNormal("y", 0, chol=root, observed=np.column_stack([X, Y]))

    def given(a, b, r):
        rest = stats.norm.logpdf(Y, r * b / a * X, b * np.sqrt(1 - r**2))
        return stats.norm.logpdf(X, 0, a) + rest

    return integral(given, stats.lognorm(0.5), stats.lognorm(0.5), stats.beta(2, 2, -1, 2))


def gaussian_process():
    kernel = pm.gp.cov.ExpQuad(1, pm.Gamma("length", 4, 4))
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", X[:, None], Y, pm.HalfNormal("s"))

    def given(length, s):
        smooth = np.exp(-0.5 * ((X[:, None] - X) / length[:, None]) ** 2)
        return gaussian(smooth + (s[:, None] ** 2 + 1e-6) * EYE)

    return integral(given, stats.gamma(4, scale=0.25), HALF)


def local_level():
    walk = pm.GaussianRandomWalk("walk", 0, 0.5, init_dist=pm.Normal.dist(), shape=N)
    pm.Normal("y", walk, pm.HalfNormal("s"), observed=Y)
    cov = 1 + 0.25 * np.minimum.outer(np.arange(N), np.arange(N))
    return integral(lambda s: gaussian(cov + s[:, None] ** 2 * EYE), HALF)


def latent_autoregression():
    start = pm.Normal.dist(0, 1 / 0.8)
    pm.Normal("y", pm.AR("level", [0.6], 1, init_dist=start, shape=N), observed=Y)
    return gaussian(0.6**LAGS / 0.64 + EYE)[0]


def spatial_effects():
    neighbours = 1.0 * (LAGS == 1)
    field = pm.CAR("field", np.zeros(N), neighbours, 0.8, pm.Gamma("tau", 3, 3))
    pm.Normal("y", field, observed=Y)
    cov = np.linalg.inv(np.diag(neighbours.sum(axis=0)) - 0.8 * neighbours)
    return integral(lambda tau: gaussian(cov / tau[:, None] + EYE), stats.gamma(3, scale=1 / 3))


def updated_prior():
    mu = pm.Interpolated("mu", np.array([-1.0, 0.0, 3.0]), np.array([0.0, 0.5, 0.0]))
    pm.Normal("y", mu, 2, observed=Y)
    return integral(lambda mu: stats.norm.logpdf(Y, mu, 2), stats.triang(0.25, -1, 4))


def truncated_prior():
    pm.Poisson("y", pm.Truncated("rate", pm.Gamma.dist(2, 1), upper=2), observed=COUNTS)

    class Prior:
        ppf = staticmethod(lambda q: stats.gamma.ppf(q * stats.gamma.cdf(2, 2), 2))

    return integral(lambda rate: stats.poisson.logpmf(COUNTS, rate), Prior)


def branching():
    b = pm.Normal("b")
    pm.Normal("y", ifelse(b > 0, pt.sqrt(b) * X, b * X), 2, observed=Y)
    return integral(
        lambda b: stats.norm.logpdf(Y, np.where(b > 0, abs(b) ** 0.5, b) * X, 2), NORMAL
    )


def switchpoint():
    x, y, tau = pt.as_tensor(X), pt.as_tensor(Y), pm.Normal("tau")
    pm.Potential("y", -((y[x < tau] + 0.5) ** 2).sum() / 8 - ((y[x >= tau] - 1) ** 2).sum() / 8)
    edges = np.array([-np.inf, *np.sort(X), np.inf])
    levels = [-((Y - np.where(edge >= X, -0.5, 1)) ** 2).sum() / 8 for edge in edges[:-1]]
    return special.logsumexp(levels, b=np.diff(NORMAL.cdf(edges)))


def missing_covariate():
    with pytest.warns(pm.exceptions.ImputationWarning):
        x = pm.Normal("x", observed=np.where(GROUP == 0, np.nan, X))
    pm.Normal("y", pm.Normal("b") * x, observed=Y)
    seen = GROUP != 0
    given = integral(lambda b: stats.norm.logpdf(Y, b * X * seen, np.hypot(1, b * ~seen)), NORMAL)
    return given + NORMAL.logpdf(X[seen]).sum()


def angles():
    pm.VonMises("y", pm.VonMises("mu", 3, 1), 2, observed=np.arctan2(X, -1))
    return integral(
        lambda mu: stats.vonmises.logpdf(np.arctan2(X, -1), 2, mu), stats.vonmises(1, 3)
    )


def recurrence():
    rate = pm.Beta("rate", 2, 2)
    path = pytensor.scan(
        lambda last, rate: last * rate,
        outputs_info=pt.as_tensor(2.0, dtype="float64"),
        non_sequences=rate,
        n_steps=4,
        return_updates=False,
    )
    pm.Normal("y", path, observed=Y[:4])
    return integral(lambda r: NORMAL.logpdf(Y[:4] - 2 * r ** np.arange(1, 5)), stats.beta(2, 2))


QUICK = [
    *(eight_schools, bambi_group_intercepts, zero_sum_groups, named_dimensions, logistic),
    *(zero_inflated_counts, censored_survival, ordinal_regression),
    *(updated_prior, branching, missing_covariate, angles),
]
SLOW = [
    *(robust_regression, negative_binomial, normal_mixture, gaussian_process, local_level),
    *(latent_autoregression, truncated_prior, sparse_design, switchpoint, recurrence),
    *(correlated_pair, spatial_effects),
]


@pytest.mark.filterwarnings("ignore:SplineWrapper should implement")  # from pm.Interpolated
@pytest.mark.parametrize(
    "build", [*QUICK, *(pytest.param(build, marks=pytest.mark.slow) for build in SLOW)]
)
def test_the_evidence_is_the_exact_one(build):
    with pm.Model():
        expected = build()
        idata = bg.sample_smc(400, chains=2, cores=1, random_seed=0)
    value, se = bg.log_evidence(idata)
    assert se < 0.2
    assert value == pytest.approx(expected, abs=4 * se + 0.01)
