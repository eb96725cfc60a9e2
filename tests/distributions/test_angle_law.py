import numpy as np
import pytest
from scipy import special, stats

from bayesgrass.distributions.angle_law import draw_sines, log_constant, log_constant_table
from bayesgrass.geometry import principal_angles
from bayesgrass.geometry.frames import random_frames
from bayesgrass.kernels.spline import cubic_spline


def tabulated(p, d, kappa):
    """The log constant and the mean of Σ sin²θ, which is minus its derivative in κ."""
    values, slopes = cubic_spline(np.log(np.atleast_1d(kappa)), log_constant_table(p, d))
    return values, -slopes / kappa


@pytest.mark.parametrize(
    ("p", "d", "kappa", "expected"),
    [(5, 1, 3, -2.138171), (5, 2, 2, -2.190512), (7, 3, 1.5, -2.448407), (12, 4, 1, -2.619997)],
)
def test_reference_constants(p, d, kappa, expected):
    assert log_constant(p, d, kappa) == pytest.approx(expected, abs=1e-6)
    assert log_constant(p, p - d, kappa) == pytest.approx(expected, abs=1e-6)
    assert tabulated(p, d, kappa)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("p", [2, 3, 20, 500])
def test_lines_follow_kummers_function(p):
    for kappa in (1e-6, 0.5, p / 2, 0.6 * p, 600):
        expected = np.log(special.hyp1f1(0.5, p / 2, kappa)) - kappa
        assert log_constant(p, 1, kappa) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("p", "kappa"), [(4, 7.0), (9, 40.0), (68, 34.0), (68, 300.0)])
def test_planes_follow_quadrature_over_the_angles(p, kappa):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    large = (nodes[:, None] + 1) * np.pi / 4
    small = large * (nodes + 1) / 2
    x, y = np.sin(large) ** 2, np.sin(small) ** 2
    mass = np.outer(weights, weights) * large * (x * y) ** ((p - 4) / 2) * (x - y)
    expected = np.log(np.sum(mass * np.exp(-kappa * (x + y))) / mass.sum())
    assert log_constant(p, 2, kappa) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("p", "d"), [(68, 2), (500, 10)])
@pytest.mark.parametrize("kappa", [1e10, 1e20, 1e200])
def test_large_concentration_limit(p, d, kappa):
    size = d * (p - d)
    log_volume = size / 2 * np.log(np.pi)
    log_volume += special.multigammaln(d / 2, d) - special.multigammaln(p / 2, d)
    expected = size / 2 * np.log(np.pi / kappa) - log_volume
    assert log_constant(p, d, kappa) == pytest.approx(expected, abs=1e-5)
    assert tabulated(p, d, kappa)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("p", "d"), [(2, 1), (13, 2), (68, 2), (20, 10), (500, 10)])
def test_the_table_holds_between_its_knots(p, d):
    rng = np.random.default_rng(0)
    kappas = p / 2 * np.exp(np.concatenate([rng.uniform(-40, 35, 40), rng.normal(0, 1, 40)]))
    expected = [log_constant(p, d, kappa) for kappa in kappas]
    np.testing.assert_allclose(tabulated(p, d, kappas)[0], expected, rtol=0, atol=5e-6)


@pytest.mark.parametrize(("p", "d", "kappa"), [(5, 2, 3.0), (7, 4, 2.0), (8, 4, 1.5), (6, 5, 4.0)])
def test_draws_match_rejection_from_the_uniform_law(p, d, kappa):
    rng = np.random.default_rng(1)
    r = min(d, p - d)
    sines = np.sin(principal_angles(np.eye(p, d), random_frames(rng, p, d, 40_000)))[:, ::-1][:, :r]
    kept = sines[kappa * (sines**2).sum(axis=1) < rng.standard_exponential(len(sines))]
    ours = draw_sines(rng, p, d, np.full(10_000, kappa))
    assert len(kept) > 1000
    assert stats.ks_2samp(ours, kept).pvalue.min() > 1e-3


@pytest.mark.parametrize("kappa", [1e-3, 100.0, 240.0, 260.0, 500.0, 1e4, 1e14])
def test_draws_have_the_right_mean_and_variance_on_a_large_grassmannian(kappa):
    count = 8000
    total = (draw_sines(np.random.default_rng(2), 500, 10, np.full(count, kappa)) ** 2).sum(axis=1)
    step = max(1e-2 * kappa, 0.1)
    mean, further = tabulated(500, 10, np.array([kappa, kappa + step]))[1]
    assert abs(total.mean() - mean) < 4 * total.std() / np.sqrt(count)
    assert total.var() == pytest.approx((mean - further) / step, rel=0.1)


def test_each_draw_follows_its_own_concentration():
    kappas = np.exp(np.random.default_rng(3).uniform(0, 5, 2000))
    total = (draw_sines(np.random.default_rng(4), 12, 4, kappas) ** 2).sum(axis=1)
    errors = total / tabulated(12, 4, kappas)[1] - 1
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(2000)
    assert errors.std() < 0.3
