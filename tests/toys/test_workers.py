"""Real processes: a local pool, and a Dask cluster on loopback that loses a worker."""

import subprocess
import sys
import time
from dataclasses import fields

import numpy as np
import pytest

import pertinent as pt
from pertinent.toys.workers import workers

distributed = pytest.importorskip("distributed")


def decay(pause=0.0):
    def model(x, height, lifetime):  # a closure, which plain pickle could not send
        time.sleep(pause)
        return height * np.exp(-x / lifetime)

    x = np.linspace(0, 5, 12)
    data = pt.Measurement(10 * np.exp(-x / 2), np.full(12, 0.2), x=x)
    return pt.fit(data, model, {"height": 10, "lifetime": 2})


def assert_same(one, other):
    for field in fields(one):
        np.testing.assert_equal(getattr(one, field.name), getattr(other, field.name))


def test_local_processes_give_the_serial_result():
    fit = decay()
    with workers(jobs=2) as pool:
        parallel = pt.ensemble(fit, 600, rng=3, executor=pool)
    assert_same(parallel, pt.ensemble(fit, 600, rng=3))


@pytest.fixture
def cluster():
    """A scheduler and two worker processes, which nothing restarts and nothing else can reach."""
    # Even without a dashboard Dask serves health checks, by default on every interface.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs=quiet, **options) as local:
        line = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        line += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        line += ["--dashboard-address", quiet["dashboard_address"]]
        processes = [subprocess.Popen(line, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_a_cluster_that_loses_a_worker_gives_exactly_the_serial_result(cluster):
    local, (doomed, survivor) = cluster
    fit, held = decay(pause=0.001), []

    def end_a_worker(done, total):
        states = local.scheduler.workers.values()
        if not held and done >= total / 4:
            held.extend(len(state.processing) for state in states)
            doomed.kill()

    options = {"n": 1280, "rng": 3, "batch_size": 32}
    with workers(scheduler=local.scheduler_address) as executor:
        found = pt.ensemble(fit, executor=executor, progress=end_a_worker, **options)
    assert len(held) == 2 and min(held) > 0, "both workers had unfinished chunks"
    assert len(local.scheduler.workers) == 1 and survivor.poll() is None
    assert found.failed == 0
    assert_same(found, pt.ensemble(fit, **options))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"jobs": 0}, "from 1 to"), ({"jobs": 2, "scheduler": "unused"}, "not both")],
)
def test_bad_choices_of_workers_are_named(options, words):
    with pytest.raises(pt.InputError, match=words), workers(**options):
        pass
