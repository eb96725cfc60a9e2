import numpy as np
import pytest

from bayesgrass.geometry import distance
from bayesgrass.modelling.steps.reduction import choose_basis, score_stretch, stretch_new


def centred(n, p, seed=0):
    rows = np.random.default_rng(seed).normal(size=(n, p))
    return rows - rows.mean(axis=0)


@pytest.mark.parametrize(("n", "p", "d"), [(178, 13, 2), (30, 10, 2), (9, 20, 2), (1000, 200, 2)])
def test_affordable_columns_are_all_kept(n, p, d):
    assert choose_basis(centred(n, p), n, d) is None


def test_the_basis_holds_the_leading_axes():
    rows = centred(300, 800) * np.r_[np.full(5, 10.0), np.ones(795)]
    basis = choose_basis(rows, 300, 9)
    np.testing.assert_allclose(basis.T @ basis, np.eye(30), atol=1e-12)
    exact = np.linalg.svd(rows, full_matrices=False)[2][:5].T
    assert distance(basis[:, :5], exact) < 1e-6


def test_more_labels_and_fewer_directions_keep_more():
    rows = centred(400, 500)
    widths = [choose_basis(rows, *case).shape[1] for case in [(30, 2), (200, 2), (200, 5)]]
    assert widths == [30, 100, 54]


def test_few_rows_lose_nothing():
    rows = centred(12, 100)
    basis = choose_basis(rows, 12, 2)
    np.testing.assert_allclose(rows @ basis @ basis.T, rows, atol=1e-10)


def test_rows_of_low_rank_still_give_an_orthonormal_basis():
    basis = choose_basis(centred(100, 2) @ centred(3, 200, seed=1)[:2], 100, 3)
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="Lower n_components"):
        choose_basis(centred(4, 100), 4, 3)


def spiked_rows(n, p, rng):
    signal = rng.normal(size=n)
    rows = rng.normal(size=(n, p))
    rows[:, 0] += 5 * signal
    return rows, signal


def test_stretched_new_rows_carry_the_signal_as_strongly_as_the_fitted_rows():
    rows, signal = spiked_rows(2200, 3000, np.random.default_rng(0))
    old, new = rows[:200] - rows[:200].mean(axis=0), rows[200:] - rows[:200].mean(axis=0)
    basis = choose_basis(old, 200, 9)
    stretched = stretch_new(new @ basis, old @ basis, score_stretch(old, basis))
    fitted = np.polyfit(signal[:200], old @ basis[:, 0], 1)[0]
    assert np.polyfit(signal[200:], new @ basis[:, 0], 1)[0] / fitted < 0.7
    assert np.polyfit(signal[200:], stretched[:, 0], 1)[0] / fitted == pytest.approx(1, abs=0.08)


def test_rows_that_shaped_the_basis_are_not_stretched_even_when_rounded():
    rows, _ = spiked_rows(100, 800, np.random.default_rng(1))
    basis = choose_basis(rows, 100, 9)
    stretch, seen = score_stretch(rows, basis), rows @ basis
    assert stretch.min() > 1.2
    np.testing.assert_allclose(stretch_new(rows.round(3) @ basis, seen, stretch), seen, atol=0.01)


def test_a_basis_that_spans_every_row_needs_no_stretch():
    rows, _ = spiked_rows(25, 800, np.random.default_rng(2))
    rows -= rows.mean(axis=0)
    np.testing.assert_allclose(score_stretch(rows, choose_basis(rows, 25, 2)), 1)
