import numpy as np
import pytest

from bayesgrass.geometry import distance
from bayesgrass.geometry.frames import polar, random_frames, top_eigenvectors
from bayesgrass.geometry.optimize import minimize_frames


def rayleigh(matrix):
    return lambda frames: (-np.sum(frames[0] * (matrix @ frames[0])), [-2 * matrix @ frames[0]])


@pytest.mark.parametrize("scale", [1.0, 1e9])
def test_finds_leading_eigenvectors_in_any_units(scale):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((40, 20))
    matrix = scale * rows.T @ rows
    result = minimize_frames(rayleigh(matrix), [random_frames(rng, 20, 3)])
    assert result.converged
    assert distance(result.frames[0], top_eigenvectors(matrix, 3)) < 1e-5


def test_turns_the_bases_of_several_frames():
    rng = np.random.default_rng(1)
    targets = [rng.standard_normal((6, 2)), rng.standard_normal((4, 3))]

    def objective(frames):
        return -sum(map(np.vdot, frames, targets)), [-target for target in targets]

    result = minimize_frames(objective, [random_frames(rng, *x.shape) for x in targets])
    for frame, target in zip(result.frames, targets, strict=True):
        np.testing.assert_allclose(frame, polar(target), atol=1e-4)


def test_says_when_it_stopped_early():
    start = random_frames(np.random.default_rng(2), 20, 2)
    assert not minimize_frames(rayleigh(np.diag(np.arange(20.0))), [start], max_iter=2).converged


def test_refuses_a_start_that_is_not_finite():
    with pytest.raises(ValueError, match="not finite"):
        minimize_frames(lambda frames: (np.nan, frames), [np.eye(3, 1)])
