"""Blocks of particles bound the memory, and change no value."""

import tracemalloc

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special

from bayesgrass.inference import blocks
from bayesgrass.inference.graphs import Batched
from bayesgrass.inference.target import Target


def test_a_tall_logistic_model_takes_less_memory_than_one_array_of_particles_by_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 3)), rng.random(20_000) < 0.5
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("slope", shape=3), observed=y)
    target = Target(model, has_gradients=True)
    particles = target.draw(rng, 401)
    tracemalloc.start()
    _, likelihood, gradient = target.phases[0][0].densities(particles, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(particles) * len(X)
    logits = particles @ X.T
    np.testing.assert_allclose(likelihood, special.log_expit(np.where(y, logits, -logits)).sum(1))
    np.testing.assert_allclose(gradient, (y - special.expit(logits)) @ X - particles)


@pytest.mark.parametrize(("room", "remembers"), [(2**24, True), (10, False)])
def test_each_block_has_its_own_memo_while_there_is_room(monkeypatch, room, remembers):
    monkeypatch.setattr(blocks, "MOST_REMEMBERED", room)
    a, b = pt.scalar(), pt.scalar()
    function = Batched([pt.exp(a) * b], {a: np.zeros(()), b: np.zeros(())}, held=[0])
    function.block, memo, first = 4, {}, np.arange(11.0)
    np.testing.assert_allclose(function(first, first, memo=memo)[0], np.exp(first) * first)
    (again,) = function(0 * first, first, memo=memo)
    np.testing.assert_allclose(again, np.exp(first * remembers) * first)
