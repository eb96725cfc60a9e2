"""The map between two domains' coordinates when their original columns share a unit."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import bayesgrass as bg
from bayesgrass.geometry.frames import random_frames
from bayesgrass.likelihoods.adaptation import Units, free_map, on_one_footing


def domain(p):
    rng = np.random.default_rng(p)
    return bg.Domain(rng.normal(size=(100, p)), rng.normal(size=100))


def test_the_expected_map_undoes_the_scaling_of_both_domains():
    rng = np.random.default_rng(0)
    eta, gamma = random_frames(rng, 6, 2), random_frames(rng, 4, 2)
    source = Units(rng.normal(size=6), np.full(6, 0.8))
    target = Units(rng.normal(size=4), np.full(4, 1.3))
    with pm.Model() as model:
        frames = [pt.constant(eta), pt.constant(gamma)]
        affine = free_map("map", frames, domain(4), [source, target])
    centre = {model["map_strain"]: np.zeros((2, 2)), model["map_shift"]: np.zeros(2)}
    affine = affine.eval(centre, mode="FAST_COMPILE")

    # A source row and a target row with the same scores must reach the link at the same place.
    scores = rng.normal(size=(5, 2))
    X = (scores @ eta.T - source.centre) / source.scale
    Z = (scores @ gamma.T - target.centre) / target.scale
    assert_allclose(Z @ affine[:-1] + affine[-1], X @ eta, atol=1e-12)


@pytest.mark.parametrize(
    ("centre", "scale", "expected"),
    [(0.1, 1.4, True), (3.0, 1.0, False), (0.0, 10.0, False), (0.0, [1, 1, 1, 0.1], False)],
)
def test_another_origin_or_unit_is_another_footing(centre, scale, expected):
    units = [Units(np.zeros(6), np.ones(6)), Units(np.full(4, centre), np.ones(4) * scale)]
    assert on_one_footing(units, [domain(6), domain(4)]) == expected
