"""The conditional term, against one dense multivariate t density of all the responses."""

import math
from itertools import product

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import eval_hermitenorm, expit, logsumexp

import bayesgrass as bg
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.geometry.frames import random_frames
from bayesgrass.inference.pointwise import evaluate_at_draws
from bayesgrass.likelihoods.adaptation import SLACK
from bayesgrass.likelihoods.link import link_from
from bayesgrass.likelihoods.terms import terms_of

LOCATION, SPREAD, SCALES = 0.5, 2.0, np.array([0.9, 0.5, 0.3])
QUICK = {"progressbar": False, "random_seed": 0}
# For each domain, its rows, its columns and its frame.
LAYOUTS = {
    "one domain": [(14, 3, 0)],
    "wide": [(5, 9, 0)],
    "one frame": [(12, 3, 0), (4, 3, 0)],
    "two frames": [(12, 4, 0), (1, 3, 1)],
    "three domains": [(12, 4, 0), (9, 3, 1), (3, 4, 0)],
}


def features(U, scales):
    """Products of normalised Hermite polynomials, each times the scale of its degree."""
    columns = []
    for powers in product(range(len(scales) + 1), repeat=U.shape[1]):
        if 0 < sum(powers) <= len(scales):
            norm = math.prod(map(math.factorial, powers)) ** 0.5
            columns.append(scales[sum(powers) - 1] * eval_hermitenorm(powers, U).prod(1) / norm)
    return np.column_stack(columns)


def level_of(d, scales):
    return np.sqrt(1 + sum(s**2 * math.comb(d + k, k + 1) for k, s in enumerate(scales)))


def tied_shape(coordinates, scales):
    """The shape of the responses' t law, on 2 degrees of freedom, with one link for all."""
    F = features(U := np.vstack(coordinates), scales)
    level = level_of(U.shape[1], scales)
    return (SPREAD / level) ** 2 * (np.eye(len(F)) + F @ F.T + 4 * level**2)


def log_t(y, shape, without=()):
    kept = np.delete(np.arange(len(y)), without)
    law = stats.multivariate_t(np.full(len(kept), LOCATION), shape[np.ix_(kept, kept)], 2)
    return law.logpdf(y[kept])


def make(layout, d=2):
    rng = np.random.default_rng(0)
    data = [(rng.normal(0.2, 1, (n, p)), rng.normal(1, 2, n)) for n, p, _ in LAYOUTS[layout]]
    frames = {owner: random_frames(rng, p, d) for _, p, owner in LAYOUTS[layout]}
    return data, [frames[owner] for _, _, owner in LAYOUTS[layout]]


class Built:
    """The term at given frames, with its other variables drawn from their priors."""

    def __init__(self, data, frames, degree, **options):
        self.at, rng = {}, np.random.default_rng(1)
        self.domains, self.degree = [bg.Domain(X, y, kind="continuous") for X, y in data], degree
        with pm.Model() as self.model:
            tensors = {}
            for key, frame in {id(frame): frame for frame in frames}.items():
                tensors[key] = bg.Uniform(f"frame{key}", p=frame.shape[0], d=frame.shape[1])
                self.at[f"frame{key}"] = frame
            paired = [tensors[id(frame)] for frame in frames]
            options = {"location": LOCATION, "spread": SPREAD} | options
            self.potential = bg.conditional_likelihood(
                "data", paired, self.domains, degree, **options
            )
        for rv in self.model.free_RVs[len(tensors) :]:
            dims = self.model.named_vars_to_dims.get(rv.name, ())
            self.at[rv.name] = rng.uniform(0.2, 1, [len(self.model.coords[dim]) for dim in dims])
        self.term = terms_of(self.model)[0]

    def evaluate(self, outputs):
        draws = [np.array([self.at[rv.name]]) for rv in self.model.free_RVs]
        return evaluate_at_draws(self.model, outputs, draws)

    def value(self):
        return self.evaluate([self.potential])[0][0]

    def inputs(self):
        arrays = self.evaluate(list(self.term.inputs.values()))
        return dict(zip(self.term.inputs, arrays, strict=True))

    def check(self, shape):
        """The value is the t density, and each row's share a ratio of two of them."""
        y = np.concatenate([domain.y for domain in self.domains])
        assert self.value() == pytest.approx(log_t(y, shape), abs=1e-8)
        ratios = [log_t(y, shape) - log_t(y, shape, [i]) for i in range(len(y))]
        pointwise = self.term.pointwise(self.inputs(), np.arange(len(y)))[0]
        np.testing.assert_allclose(pointwise, ratios, atol=1e-8)


def coordinates(data, frames):
    return [X @ frame for (X, _), frame in zip(data, frames, strict=True)]


@pytest.mark.parametrize(
    ("layout", "d", "degree"),
    [*product(LAYOUTS, [2], [1, 2]), ("one domain", 1, 3), ("one domain", 3, 3)],
)
def test_the_value_and_each_rows_share(layout, d, degree):
    data, frames = make(layout, d)
    built = Built(data, frames, degree, link_scale=SCALES[:degree])
    built.check(tied_shape(coordinates(data, frames), SCALES[:degree]))
    y = np.concatenate([y for _, y in data])
    assert built.term.null == pytest.approx(log_t(y, SPREAD**2 * (np.eye(len(y)) + 4)))


def test_the_link_scales_are_learnt_by_default():
    data, frames = make("one domain")
    built = Built(data, frames, 3)
    built.check(tied_shape(coordinates(data, frames), built.at["data_link_scale"]))


@pytest.mark.parametrize(
    ("layout", "degree"), [("one frame", 2), ("two frames", 2), ("three domains", 1)]
)
def test_adapted_domains(layout, degree):
    data, frames = make(layout)
    scales = SCALES[:degree]
    built = Built(data, frames, degree, link_scale=scales, adapt=True)
    level, (source, *targets) = level_of(2, scales), coordinates(data, frames)
    common, own, gains = [features(source, scales)], [np.eye(len(source))], [np.ones(len(source))]
    for k, U in enumerate(targets, start=1):
        prefix = "data_" if len(data) == 2 else f"data_{k}_"
        at = {name.removeprefix(prefix): value for name, value in built.at.items()}
        if frames[k] is not frames[0]:
            affine = built.inputs()[f"map_{k}"][0]
            U = data[k][0] @ affine[:-1] + affine[-1]
        tie = expit(at["tie_log_odds"])
        F = features(U, (1 - tie) * at["own_link_scale"] + SLACK * tie * scales)
        noise = np.exp(2 * at["log_noise"]) * np.eye(len(U))
        common.append(tie * features(U, scales))
        own.append(F @ F.T + (level * at["offset_scale"]) ** 2 + noise)
        gains.append(np.full(len(U), np.exp(at["log_gain"])))
    F, gain = np.vstack(common), np.concatenate(gains)
    shape = F @ F.T + 4 * level**2 + block_diag(*own)
    built.check((SPREAD / level) ** 2 * np.outer(gain, gain) * shape)
    alone = log_t(data[0][1], tied_shape([source], scales))
    assert built.evaluate([built.term.first])[0][0] == pytest.approx(alone)


def test_rows_that_fill_several_blocks():
    rng = np.random.default_rng(0)
    X, y, frame = rng.normal(size=(300, 3)), rng.normal(size=300), random_frames(rng, 3, 2)
    value = Built([(X, y)], [frame], 2, link_scale=SCALES[:2]).value()
    assert value == pytest.approx(log_t(y, tied_shape([X @ frame], SCALES[:2])))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("degree", [1, 2])
def test_the_responses_units_change_only_the_jacobian(unit, degree):
    rng = np.random.default_rng(0)
    X, frames = rng.normal(size=(100, 12)), [random_frames(rng, 12, 2)]
    y = X @ frames[0][:, 0] + rng.normal(size=100)
    plain, scaled = (
        Built([(X, u * y)], frames, degree, location=None, spread=None).value() for u in (1, unit)
    )
    assert scaled + 100 * np.log(unit) == pytest.approx(plain, abs=1e-6)


def test_only_a_joint_rotation_leaves_two_frames_density_alone():
    data, (eta, gamma) = make("two frames")
    turn = random_frames(np.random.default_rng(1), 2, 2)
    pairs = [eta, gamma], [eta @ turn, gamma @ turn], [eta, gamma @ turn]
    plain, joint, single = (Built(data, pair, 3, link_scale=SCALES).value() for pair in pairs)
    assert joint == pytest.approx(plain, abs=1e-9)
    assert abs(single - plain) > 0.01


def test_an_adapted_map_turns_with_the_frames():
    data, frames = make("two frames")
    turn = random_frames(np.random.default_rng(1), 2, 2)
    plain = Built(data, frames, 2, adapt=True)
    turned = Built(data, [frame @ turn for frame in frames], 2, adapt=True)
    assert abs(turned.value() - plain.value()) > 1e-4
    turned.at["data_strain"] = turn.T @ plain.at["data_strain"] @ turn
    turned.at["data_shift"] = plain.at["data_shift"] @ turn
    assert turned.value() == pytest.approx(plain.value(), abs=1e-9)


def test_a_new_rows_law_is_a_ratio_of_marginals_and_simulation_follows_it():
    [(X, y)], frames = make("one domain")
    built = Built([(X[1:], y[1:])], frames, 2, link_scale=SCALES[:2])
    many = {key: np.repeat(value, 4000, axis=0) for key, value in built.inputs().items()}
    link, shape = link_from(many, built.domains, 2), tied_shape([X @ frames[0]], SCALES[:2])
    law = link.predictive(0, X[:1])
    assert law.logpdf(y[:1])[0, 0] == pytest.approx(log_t(y, shape) - log_t(y, shape, [0]))
    np.testing.assert_allclose(link.expected(0, X[:1]), law.centre)
    rng = np.random.default_rng(0)
    draws = link.responses(0, X[:1], *link.draw(rng), rng)
    assert stats.kstest(((draws - law.centre) / law.scale)[:, 0], "t", (law.dof,)).pvalue > 0.01


def test_loo_and_the_evidence_match_refits_by_quadrature():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.7, 1.7, size=(20, 2))
    y = 0.5 * X[:, 0] + 0.2 * X[:, 0] ** 2 + rng.uniform(-1.5, 1.5, 20)
    angles = np.linspace(0, np.pi, 60, endpoint=False)
    shapes = [tied_shape([X @ [[np.cos(a)], [np.sin(a)]]], SCALES[:2]) for a in angles]

    def evidence(without):
        return logsumexp([log_t(y, shape, without) for shape in shapes], b=1 / len(shapes))

    whole = evidence([])
    with Built([(X, y)], [np.eye(2, 1)], 2, link_scale=SCALES[:2]).model:
        idata = bg.sample_smc(2000, chains=2, **QUICK)
    refits = [whole - evidence([i]) for i in range(20)]
    np.testing.assert_allclose(az.loo(idata, pointwise=True).elpd_i, refits, atol=0.05)
    assert bg.log_evidence(idata).value == pytest.approx(whole, abs=0.1)


def test_az_compare_and_the_evidence_prefer_the_true_dimension():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.7, 1.7, size=(120, 3))
    domain = bg.Domain(X, 2 * X[:, 0] + X[:, 1] ** 2 + rng.uniform(-1, 1, 120))
    fits = {}
    for d in (1, 2):
        with pm.Model():
            bg.conditional_likelihood("data", bg.Uniform("eta", p=3, d=d), domain)
            fits[f"d={d}"] = bg.sample_smc(300, chains=2, **QUICK)
    assert az.compare(fits).index[0] == "d=2"
    assert list(bg.compare_evidence(fits, null="d=0").index) == ["d=2", "d=1", "d=0"]


def test_a_linear_link_in_two_directions_is_noted():
    assert "one direction only" in Built(*make("one domain"), 1).term.notes[0]
    assert Built(*make("one domain", d=1), 1).term.notes == ()


def test_unscaled_columns_warn():
    [(X, y)], frames = make("one domain")
    with pytest.warns(BayesgrassWarning, match="Centre and scale"):
        Built([(1000 * X, y)], frames, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 0}, "degree must be a whole number"),
        ({"degree": 1.5}, "degree must be a whole number"),
        ({"degree": 30}, "the limit is"),
        ({"degree": 2, "link_scale": -1}, "link_scale must be positive"),
        ({"degree": 2, "link_scale": SCALES}, "each of the 2 degrees"),
        ({"degree": 2, "spread": 0}, "spread must be positive"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Built(*make("one domain"), **options)


def test_classes_are_refused():
    [(X, y)], [frame] = make("one domain")
    with pm.Model(), pytest.raises(ValueError, match="needs a numeric response"):
        bg.conditional_likelihood("data", frame, bg.Domain(X, y > 0))
