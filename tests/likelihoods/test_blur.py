"""Uncertain scores through a link, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesgrass.likelihoods.blur import blurred


@pytest.mark.parametrize("d", [1, 2, 4])
def test_a_linear_link_is_exact_and_a_square_has_the_right_mean(d):
    rng = np.random.default_rng(d)
    scores, moves, slopes = rng.normal(size=(d, 6)), rng.normal(size=(d, 3, 6)), rng.normal(size=d)
    moves[..., 0] = 0
    covariances = np.einsum("arn,brn->nab", moves, moves)
    mean, variance = blurred(lambda u: slopes[None] @ u, scores, moves, d)
    assert_allclose(mean[0], slopes @ scores)
    assert_allclose(variance, covariances @ slopes @ slopes, atol=1e-9)
    mean, _ = blurred(lambda u: (u**2).sum(axis=0, keepdims=True), scores, moves, d)
    assert_allclose(mean[0], (scores**2).sum(axis=0) + np.trace(covariances, axis1=1, axis2=2))


def test_a_square_of_one_score_has_the_right_variance():
    centres, widths = np.array([[0.0, 1.0, -2.0]]), np.array([1.0, 0.5, 0.1])
    _, variance = blurred(np.square, centres, widths[None, None], 1)
    assert_allclose(variance, 4 * centres[0] ** 2 * widths**2 + 2 * widths**4)
