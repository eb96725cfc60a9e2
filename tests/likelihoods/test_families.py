"""Each family's density, distribution function, mean and draws agree, in both array libraries."""

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid

from bayesgrass.inference.program import Program
from bayesgrass.likelihoods.families import Classes, Count, Law, Normal, Ordered, Positive, Student
from bayesgrass.likelihoods.smooth import TENSORS

CASES = {
    "normal": (Normal(3.0, 2.0, 0.1), []),
    "student": (Student(3.0, 2.0, 0.1), [0.7]),
    "positive": (Positive(1.0, 0.8, 0.01), [1.5, 0.9]),
    "positive, near a logarithm": (Positive(1.0, 0.8, 0.01), [1.5, 1e-5]),
    "positive, a negative power": (Positive(1.0, 0.8, 0.01), [3.0, -0.3]),
    "count": (Count(4.0), [0.5]),
    "two classes": (Classes(2), []),
    "classes": (Classes(4), []),
    "two ordered": (Ordered(2), []),
    "ordered": (Ordered(5), [0.2, -1.0, 0.5]),
}


def law_of(case, rows):
    family, shape = CASES[case]
    signal = np.linspace(0.4, -0.9, family.outputs)[:, None] * np.ones(rows)
    return Law(family, signal, np.array([0.3]) if family.has_spread else None, np.array(shape))


def grid_of(family):
    if family.is_discrete:
        return np.arange(getattr(family, "count", 400), dtype=float)
    even = np.sinh(np.linspace(-6.4, 6.4, 20_001))
    return np.exp(even) if isinstance(family, Positive) else even


@pytest.mark.parametrize("case", CASES)
def test_the_density_sums_to_the_distribution_function_and_gives_the_mean(case):
    family = CASES[case][0]
    y = grid_of(family)
    law = law_of(case, len(y))
    density = np.exp(law.logpdf(y))
    if family.is_discrete:
        mass, mean = density.cumsum(), density @ y
    elif family.has_mean:
        mass, mean = cumulative_trapezoid(density, y, initial=0), np.trapezoid(density * y, y)
    else:
        mass = cumulative_trapezoid(density * y, np.log(y), initial=0)
        mean = np.interp(0.5, mass + law.cdf(y)[0], y)
    np.testing.assert_allclose(mass, law.cdf(y), atol=2e-3)
    assert mass[-1] == pytest.approx(1, abs=2e-3)
    assert law.expected()[0] == pytest.approx(mean, rel=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_draws_follow_the_distribution_function(case):
    law = law_of(case, 20_000)
    y = np.sort(law.draw(np.random.default_rng(0))).astype(float)
    share = np.searchsorted(y, y, side="right") / len(y)
    # The 0.1% point of Kolmogorov's law.
    assert np.abs(share - law.cdf(y)).max() < 1.95 / np.sqrt(len(y))


@pytest.mark.parametrize("case", CASES)
def test_tensors_and_batches_of_draws_give_the_same_density(case):
    law = law_of(case, 30)
    y = law.draw(np.random.default_rng(0)).astype(float)
    tensors = [x if x is None else pt.constant(x) for x in law[1:]]
    (value,) = Program([], [Law(law.family, *tensors).logpdf(y, TENSORS)])()
    np.testing.assert_allclose(value, law.logpdf(y), rtol=1e-9)
    batch = Law(law.family, *(x if x is None else np.stack([x + 0.1, x]) for x in law[1:]))
    np.testing.assert_allclose(batch.logpdf(y)[1], value, rtol=1e-9)
    np.testing.assert_allclose(batch.cdf(y)[1], law.cdf(y))
    assert batch.draw(np.random.default_rng(0)).shape == batch.expected().shape == (2, 30)


def test_the_laws_are_the_named_ones():
    y = np.arange(5.0)
    law = law_of("student", 5)
    scale = 2 * law.family.scale(law)
    np.testing.assert_allclose(law.logpdf(y), stats.t.logpdf(y, 2 + np.exp(0.7), 3.8, scale))
    k, mean = np.exp(0.5), 4 * np.exp(0.4)
    expected = stats.nbinom.logpmf(y, k, k / (k + mean))
    np.testing.assert_allclose(law_of("count", 5).logpdf(y), expected)
    cuts = np.cumsum([0, *np.exp([0.2, -1.0, 0.5])])
    expected = special.expit(np.append(cuts - cuts.mean(), np.inf) - 0.4)
    np.testing.assert_allclose(law_of("ordered", 5).cdf(y), expected)


def test_an_impossible_response_has_no_density():
    assert np.all(law_of("positive", 2).logpdf(np.array([0.0, -1.0])) == -np.inf)
    assert np.all(law_of("count", 2).logpdf(np.array([0.5, -1.0])) == -np.inf)


def test_the_noise_cannot_fall_below_the_rounding_of_tied_responses():
    y = np.random.default_rng(0).normal(size=200).round(1)
    family = Student.of(y)
    law = Law(family, (y[None] - family.centre) / family.width, np.array([-50.0]), np.array([9.0]))
    assert np.exp(law.logpdf(y)).max() * 0.1 <= 1


@pytest.mark.parametrize(
    ("family", "value"), [(Count, -1), (Count, 2.5), (Positive, 0), (Student, np.inf)]
)
def test_a_response_outside_the_family_is_named_by_its_row(family, value):
    with pytest.raises(ValueError, match=f"row 2 is {value}"):
        family.check(np.array([1, np.nan, value, 4]))


@pytest.mark.parametrize("log_shape", [25.0, 38.0, 300.0])
def test_a_vast_shape_gives_the_limiting_law_and_not_rounding_error(log_shape):
    y, shape = np.arange(5.0), np.array([log_shape])
    student, count = (law_of(name, 5)._replace(shape=shape) for name in ("student", "count"))
    np.testing.assert_allclose(student.logpdf(y), law_of("normal", 5).logpdf(y), atol=1e-5)
    np.testing.assert_allclose(count.logpdf(y), stats.poisson.logpmf(y, 4 * np.exp(0.4)), atol=1e-5)
