"""Blocks of particles bound the memory, and change no value."""

import subprocess
import sys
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


TALL = """
import resource
import numpy as np, pymc as pm, bayesgrass as bg
rng = np.random.default_rng(0)
X = rng.normal(size=(100_000, 2))
y = rng.random(len(X)) < 1 / (1 + np.exp(-X @ [1.0, -0.5]))
with pm.Model():
    pm.Bernoulli("y", logit_p=X @ pm.Normal("slope", shape=2), observed=y)
    idata = bg.sample_smc(chains=1, random_seed=0)
print(*idata["posterior"]["slope"].mean(["chain", "draw"]).values)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_a_logistic_model_of_100_000_rows_runs_in_under_a_gigabyte():
    run = subprocess.run([sys.executable, "-c", TALL], capture_output=True, text=True, check=True)
    *slopes, kilobytes = map(float, run.stdout.split())
    assert slopes == pytest.approx([1.0, -0.5], abs=0.035)
    assert kilobytes < 1e6
