"""The marginal LAD and RLD terms, against products of SciPy's multivariate t densities."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.graph.replace import graph_replace
from scipy import stats
from scipy.special import logsumexp
from sklearn.datasets import load_wine

import bayesgrass as bg
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.geometry.frames import random_frames
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.likelihoods.terms import terms_of
from bayesgrass.likelihoods.wishart import Stack, data_shape

PLAIN = Mode(linker="py", optimizer=None)
FIXED = {"scale": 2.0, "dof": 3.0, "strength": 0.5}
QUICK = {"progressbar": False, "random_seed": 0}
# For each domain, its columns, its frame and its rows' classes.
LAYOUTS = {
    "one domain": [(4, 0, [0, 1, 2, 0, 1, 2, 0, 0, 1, 1])],
    "one-row classes": [(3, 0, [0, 1, 2, 2, 2, 2])],
    "wide": [(9, 0, [0, 1, 0, 1, 1])],
    "one frame": [(4, 0, [0, 1, 2, 0, 1, 2]), (4, 0, [0, 2, 2, 3])],
    "two frames": [(4, 0, [0, 1, 2, 0, 1, 2]), (3, 1, [1])],
    "three domains": [(4, 0, [0, 1, 0, 1, 1]), (3, 1, [0, 1, 1]), (4, 0, [1, 0, 0])],
}


def log_m(rows, psi, dof, strength, cells=None):
    """The chain rule, row by row. The cells have a mean each, and share the covariance."""
    cells = np.zeros(len(rows)) if cells is None else cells
    total, means, counts = 0.0, {}, {}
    for seen, (x, cell) in enumerate(zip(rows, cells, strict=True)):
        mean, count, df = means.get(cell, 0 * x), counts.get(cell, strength), dof + seen
        total += stats.multivariate_t(mean, psi * (count + 1) / count / df, df).logpdf(x)
        psi = psi + count / (count + 1) * np.outer(x - mean, x - mean)
        means[cell], counts[cell] = mean + (x - mean) / (count + 1), count + 1
    return total


def direct(data, frames, scale, dof, strength, covariance="separate"):
    """The density with Ψ = scale·I."""

    def m(rows, cells=None):
        return log_m(rows, scale * np.eye(rows.shape[1]), dof, strength, cells)

    reduced = [X @ frame for (X, _), frame in zip(data, frames, strict=True)]
    U, y = np.vstack(reduced), np.concatenate([y for _, y in data])
    classes = m(U, y) if covariance == "shared" else sum(m(U[y == c]) for c in set(y))
    return classes + sum(m(X) - m(own) for (X, _), own in zip(data, reduced, strict=True))


def make(layout, d=2):
    rng = np.random.default_rng(0)
    data = [(rng.normal(0.3, 1.0, (len(y), p)), np.array(y)) for p, _, y in LAYOUTS[layout]]
    frames = {owner: random_frames(rng, p, d) for p, owner, _ in LAYOUTS[layout]}
    return data, [frames[owner] for _, owner, _ in LAYOUTS[layout]]


class Built:
    """The term at given frames. Its hyperparameters' variables are set by name."""

    def __init__(self, data, frames, variables=(), at=None, **options):
        self.at = dict(at or {})
        with pm.Model() as self.model:
            tensors = {}
            for key, frame in {id(frame): frame for frame in frames}.items():
                tensors[key] = bg.Uniform(f"frame{key}", p=frame.shape[0], d=frame.shape[1])
                self.at[f"frame{key}"] = frame
            for name in variables:
                self.at[name], options[name] = options[name], pm.Exponential(name, 1.0)
            domains = [bg.Domain(X, y) for X, y in data]
            paired = [tensors[id(frame)] for frame in frames]
            self.potential = bg.rld_likelihood("data", paired, domains, **options)
        self.term = terms_of(self.model)[0]

    def evaluate(self, outputs):
        draws = [np.array([self.at[rv.name]]) for rv in self.model.free_RVs]
        return evaluate_at_draws(self.model, outputs, draws)

    def value(self):
        return self.evaluate([self.potential])[0][0]

    def inputs(self):
        arrays = self.evaluate(list(self.term.inputs.values()))
        return dict(zip(self.term.inputs, arrays, strict=True))

    def pointwise(self):
        return self.term.pointwise(self.inputs(), np.arange(self.term.n_rows))[0]


def without_each_row(data):
    for k, (X, y) in enumerate(data):
        for i in range(len(y)):
            yield [*data[:k], (np.delete(X, i, 0), np.delete(y, i)), *data[k + 1 :]]


def standardized(X):
    return (X - X.mean(0)) / X.std(0)


@pytest.mark.parametrize("covariance", ["separate", "shared"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_value_and_each_rows_share_follow_the_chain_rule(layout, covariance):
    data, frames = make(layout)
    options = FIXED | {"covariance": covariance}
    expected = direct(data, frames, **options)
    built = Built(data, frames, **options)
    assert built.value() == pytest.approx(expected, abs=1e-9)
    ratios = [expected - direct(rest, frames, **options) for rest in without_each_row(data)]
    np.testing.assert_allclose(built.pointwise(), ratios, atol=1e-9)
    null = sum(log_m(X, 2 * np.eye(X.shape[1]), 3.0, 0.5) for X, _ in data)
    assert built.term.null == pytest.approx(null, abs=1e-9)


@pytest.mark.parametrize(
    ("layout", "covariance", "variables"),
    [
        ("one domain", "separate", ["dof"]),
        ("wide", "separate", ["scale"]),
        ("one frame", "shared", ["strength"]),
        ("three domains", "separate", list(FIXED)),
    ],
)
def test_hyperparameters_may_be_variables(layout, covariance, variables):
    data, frames = make(layout)
    fixed = Built(data, frames, covariance=covariance, **FIXED)
    learnt = Built(data, frames, variables, covariance=covariance, **FIXED)
    assert learnt.value() == pytest.approx(fixed.value(), abs=1e-9)
    np.testing.assert_allclose(learnt.pointwise(), fixed.pointwise(), atol=1e-9)
    assert learnt.term.null is None


@pytest.mark.parametrize("layout", ["one domain", "wide", "one frame", "two frames"])
def test_the_prior_made_from_the_data(layout):
    (data, frames), (dof, strength, fraction) = make(layout), (4.0, 0.7, 0.3)
    shapes, best = [data_shape(bg.Domain(X, y)) for X, y in data], dof + 1
    projected = [frame.T @ shape @ frame for frame, shape in zip(frames, shapes, strict=True)]
    fitted = []
    for (X, _), frame, shape in zip(data, frames, projected, strict=True):
        n, U = len(X), X @ frame
        added = U.T @ U - np.outer(U.sum(0), U.sum(0)) / (n + strength)
        fitted.append(best * (added / n + shape / n**2))

    def density(data):
        U = np.vstack([X @ frame for (X, _), frame in zip(data, frames, strict=True)])
        y, psi = np.concatenate([y for _, y in data]), best * np.mean(projected, axis=0)
        total = sum(log_m(U[y == c], (fraction + 1e-3) * psi, dof, strength) for c in set(y))
        for (X, _), frame, shape, psi in zip(data, frames, shapes, fitted, strict=True):
            total += log_m(X, 3 * shape, 3.0, 0.1) - log_m(X @ frame, psi, dof, strength)
        return total

    at = {"data_dof": dof, "data_strength": strength, "data_scale": fraction}
    built, expected = Built(data, frames, at=at), density(data)
    assert built.value() == pytest.approx(expected, abs=1e-8)
    ratios = [expected - density(rest) for rest in without_each_row(data)]
    np.testing.assert_allclose(built.pointwise(), ratios, atol=1e-8)


def test_no_hyperparameters_beat_the_maximised_likelihood_ratio():
    """The subtracted term must not be able to earn evidence by fitting badly."""
    X, y = load_wine(return_X_y=True)
    X, rng = standardized(X), np.random.default_rng(0)
    frame = np.linalg.eigh(X.T @ X)[1][:, :6]
    built = Built([(X, y)], [frame])

    def fit(U):
        return -len(U) / 2 * np.linalg.slogdet(np.cov(U.T, bias=True))[1]

    bound = sum(fit(X[y == c] @ frame) for c in range(3)) - fit(X @ frame)
    draws = [np.repeat(frame[None], 3000, 0), *np.exp(rng.normal(0, 6, (3, 3000)))]
    values = evaluate_at_draws(built.model, [built.potential], draws)[0] - built.term.null
    assert 0 < values.max() < bound


@pytest.mark.parametrize("extra", ["constant", "duplicate", "nearly duplicate"])
def test_a_direction_without_variance_earns_no_evidence(extra):
    rng = np.random.default_rng(0)
    X = standardized(rng.normal(size=(60, 9)))
    columns = {"constant": np.ones(60), "duplicate": X[:, 0]}
    X = np.c_[X, columns.get(extra, X[:, 0] + 0.05 * rng.normal(size=60))]
    frame = np.linalg.eigh(np.cov(X.T))[1][:, :1]
    built = Built([(X, np.arange(60) % 2)], [frame])
    draws = [np.repeat(frame[None], 2000, 0), *np.exp(rng.normal(0, 4, (3, 2000)))]
    values = evaluate_at_draws(built.model, [built.potential], draws)[0]
    assert values.max() - built.term.null < 3


def test_the_default_prior_ignores_the_columns_units():
    [(X, y)], [frame] = make("one domain")
    at, units = {"data_dof": 4.0, "data_strength": 0.7, "data_scale": 0.3}, [1e6, 1, 1e-3, 5]
    plain = Built([(X, y)], [frame], at=at)
    scaled = Built([(X * units, y)], [np.linalg.qr(frame / np.c_[units]).Q], at=at)
    assert scaled.value() - scaled.term.null == pytest.approx(plain.value() - plain.term.null)


def test_only_a_joint_rotation_leaves_two_frames_density_alone():
    data, (eta, gamma) = make("two frames")
    turn = random_frames(np.random.default_rng(1), 2, 2)
    pairs = [eta, gamma], [eta @ turn, gamma @ turn], [eta, gamma @ turn]
    plain, joint, single = (Built(data, pair, **FIXED).value() for pair in pairs)
    assert joint == pytest.approx(plain, abs=1e-9)
    assert abs(single - plain) > 0.01


def test_unlabelled_rows_and_domains_add_nothing():
    [(X, y)], frames = make("one domain")
    more = (np.vstack([X, X + 1]), np.append(y, np.full(len(y), np.nan)))
    built = Built([more, (X, None)], frames * 2, **FIXED)
    assert built.value() == pytest.approx(direct([(X, y)], frames, **FIXED), abs=1e-9)


def test_the_gradient_matches_differences():
    [(X, y)], [frame] = make("one domain")
    eta = pt.tensor(shape=frame.shape)
    with pm.Model() as model:
        term = bg.lad_likelihood("data", eta, bg.Domain(X, y))
    given = {rv: rv.type() for rv in model.free_RVs}
    term, inputs = graph_replace(term, given), [eta, *given.values()]
    function = pytensor.function(inputs, [term, *pt.grad(term, inputs)], mode=PLAIN)
    point, rng = [frame, 4.0, 0.7, 0.3], np.random.default_rng(1)
    for k, gradient in enumerate(function(*point)[1:]):
        step = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (function(*point[:k], point[k] + s, *point[k + 1 :])[0] for s in (step, -step))
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=1e-5)


def test_pointwise_values_keep_their_precision_with_many_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 2)), np.arange(200_000) % 2
    built = Built([(X, y)], [np.eye(2, 1)], **FIXED)
    values = built.term.pointwise(built.inputs(), np.arange(50))[0]
    assert np.mean(values - stats.norm.logpdf(X[:50]).sum(1)) == pytest.approx(0, abs=3e-3)


def test_a_left_out_row_is_scored_in_another_class_of_a_shared_covariance():
    data, frames = make("one domain")
    ((X, y),), options = data, FIXED | {"covariance": "shared"}
    stack = Stack([bg.Domain(X, y)], [0], shared_covariance=True, identity=True)
    classes = stack.class_posteriors(Built(data, frames, **options).inputs())
    U, prior = X @ frames[0], (2 * np.eye(2), 3.0, 0.5)
    expected = log_m(U, *prior, np.append(1, y[1:])) - log_m(U[1:], *prior, y[1:])
    assert classes.log_density_without(1, 0, X[:1], stack.columns[0]) == pytest.approx(expected)


def test_loo_and_the_evidence_match_refits_by_quadrature():
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    X = rng.normal(size=(20, 2)) + np.outer(y - 0.5, [1.5, 0.5])
    angles = np.linspace(0, np.pi, 400, endpoint=False)
    lines = np.stack([np.cos(angles), np.sin(angles)], axis=1)[..., None]

    def evidence(data):
        built = Built(data, [lines[0]], **FIXED)
        return logsumexp(evaluate_at_draws(built.model, [built.potential], [lines])[0], b=1 / 400)

    whole = evidence([(X, y)])
    refits = [whole - evidence(rest) for rest in without_each_row([(X, y)])]
    with Built([(X, y)], [lines[0]], **FIXED).model:
        idata = bg.sample_smc(2000, chains=2, **QUICK)
    np.testing.assert_allclose(az.loo(idata, pointwise=True).elpd_i, refits, atol=0.04)
    assert bg.log_evidence(idata).value == pytest.approx(whole, abs=0.1)


def test_az_compare_and_the_evidence_prefer_the_true_dimension():
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    domain = bg.Domain(standardized(rng.normal(size=(150, 4)) + 2 * np.eye(3, 4, -1)[y]), y)
    fits = {}
    for d in (1, 2):
        with pm.Model():
            bg.lad_likelihood("data", bg.Uniform("eta", p=4, d=d), domain)
            fits[f"d={d}"] = bg.sample_smc(300, chains=2, **QUICK)
    assert az.compare(fits).index[0] == "d=2"
    assert list(bg.compare_evidence(fits, null="d=0").index) == ["d=2", "d=1", "d=0"]


def test_heavy_tails_and_wide_data_are_noted():
    rng, y, frame = np.random.default_rng(0), np.arange(200) % 2, np.eye(4, 1)
    normal, skewed = rng.normal(size=(200, 4)), standardized(rng.lognormal(size=(200, 4)))
    assert Built([(np.c_[normal[:, :3], 0 * y], y)], [frame]).term.notes == ()
    assert "heavier tails" in Built([(skewed, y)], [frame]).term.notes[0]
    assert Built([(skewed, y)], [frame], covariance="shared").term.notes == ()
    assert "optimistic" in Built(*make("wide")).term.notes[0]


@pytest.mark.parametrize(
    ("shift", "factor", "message"), [(50, 1, "means are far"), (0, 1000, "variances are far")]
)
def test_rows_far_outside_the_prior_warn(shift, factor, message):
    [(X, y)], frames = make("one domain")
    with pytest.warns(BayesgrassWarning, match=message):
        Built([(X * factor + shift, y)], frames, **FIXED)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scale": 0}, ValueError, "scale must be positive"),
        ({"dof": np.nan}, ValueError, "dof must be positive"),
        ({"strength": [1, 2]}, ValueError, "strength must be a single number"),
        ({"form": "exact"}, ValueError, "form must be"),
        ({"covariance": "diagonal"}, ValueError, "covariance must be"),
        ({"form": "profile", "dof": 3}, ValueError, "form='marginal' only"),
        ({"shrinkage": 1}, TypeError, "does not take shrinkage"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        Built(*make("one domain"), **options)


def test_bad_data_is_named():
    [(X, y)], [frame] = make("one domain")
    with pm.Model():
        with pytest.raises(TypeError, match="takes one Domain"):
            bg.lad_likelihood("data", frame, X)
        with pytest.raises(ValueError, match="4 columns, but its frame has 3 rows"):
            bg.lad_likelihood("data", frame[:3], bg.Domain(X, y))
        with pytest.raises(ValueError, match="one class"):
            bg.lad_likelihood("data", frame, bg.Domain(X, 0 * y))
