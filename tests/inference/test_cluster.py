"""Chains on a Dask cluster of two worker processes on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pymc as pm
import pytest
from distributed import Client, LocalCluster

import bayesgrass as bg
from bayesgrass.data.designs import design_b

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_same_draws_as_locally_though_a_worker_is_killed(cluster):
    with pm.Model() as model:
        pm.Potential("pull", 60 * (bg.Uniform("eta", p=20, d=2)[0] ** 2).sum())
    local = bg.sample_smc(300, cores=1, random_seed=1, model=model)
    with Client(cluster) as client:
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(3000):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    os.kill(processes[busy[0]], signal.SIGKILL)
                    killed.append(busy[0])
                    return
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        remote = bg.sample_smc(300, random_seed=1, model=model)
        killer.join()
    assert killed
    np.testing.assert_array_equal(remote["posterior"]["eta"], local["posterior"]["eta"])


def test_the_candidate_dimensions_run_on_the_cluster(cluster):
    X, y, _ = design_b(np.random.default_rng(0))
    estimator = bg.MCADRegressor(degree=2, max_components=3, draws=100, chains=2, random_state=0)
    local = estimator.fit(X[:120, :4], y[:120]).dimensions_, estimator.idata_["posterior"]["eta"]
    with Client(cluster) as client:
        client.wait_for_workers(2)
        before = tasks_done(client)
        estimator.fit(X[:120, :4], y[:120])
        assert tasks_done(client) - before >= 2 * (len(local[0]) - 1)
    assert estimator.dimensions_.equals(local[0])
    np.testing.assert_array_equal(estimator.idata_["posterior"]["eta"], local[1])
