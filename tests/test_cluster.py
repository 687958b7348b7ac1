"""Fits on a real Dask cluster, which these tests start on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from unittest import mock

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score
from test_kernel import problem

from neuralbag import Network, NeuralBagRegressor
from neuralbag._networks.backends import on_cluster, open_trainer
from neuralbag._networks.state import ChunkPlan, TrainingArrays
from neuralbag._networks.train import advance
from neuralbag._networks.trainer import Job
from neuralbag._utils.threads import Threads, thread_count

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("neuralbag._networks.backends.cluster")
pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap")

X = np.random.default_rng(0).normal(size=(300, 3))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


def new_model():
    networks = [Network(hidden=(8,)), Network(hidden=(4, 4))]
    return NeuralBagRegressor(networks=networks, n_estimators=8, max_epochs=8, random_state=0)


def answers(model):
    return np.column_stack([model.predict(X), model.predict_interval(X), model.oob_prediction_])


@pytest.fixture(scope="module")
def local():
    return answers(new_model().fit(X, y))


def start(processes):
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS here, for its workers to inherit
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=processes,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def in_process(local):
    yield from start(processes=False)


@pytest.fixture(scope="module")
def all_cores():
    return thread_count(-1)


@pytest.fixture(scope="module")
def processes(local, all_cores):  # after a local fit, the workers find the kernel compiled
    yield from start(processes=True)


def held(client):
    """What fits have left on the scheduler and the workers."""
    names = [*client.cluster.scheduler.plugins, *client.cluster.scheduler.worker_plugins]
    names += [
        name for own in client.run(lambda dask_worker: list(dask_worker.plugins)).values() for name in own
    ]
    return [name for name in names if name.startswith("neuralbag")]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_work_spreads_each_table_travels_once_and_the_model_is_the_local_one(in_process, local, monkeypatch):
    arrived, trained = [], []

    def count_tables(plugin, worker):
        arrived.extend(
            (worker.address, i.inputs.numbers.shape) for i in plugin.items if type(i) is TrainingArrays
        )

    def counted(examples, *rest):
        trained.append((distributed.get_worker().address, examples))
        return advance(examples, *rest)

    monkeypatch.setattr(cluster._Constants, "setup", count_tables)
    monkeypatch.setattr(cluster, "advance", counted)
    with on_cluster(in_process.scheduler.address):
        model = new_model().fit(X, y)
    assert_array_equal(answers(model), local)
    shapes = X.shape, (len(X), X.shape[1] + 1)  # the noise model also reads the prediction
    expected = Counter((worker, shape) for worker in in_process.nthreads() for shape in shapes)
    assert Counter(arrived) == expected
    # Any table that came by another way would be another object.
    copies = {id(examples): (worker, examples.inputs.numbers.shape) for worker, examples in trained}
    assert Counter(copies.values()) == expected
    assert len(trained) > 4 * len(copies)
    assert not held(in_process)


def test_a_repeated_task_starts_from_the_same_state(in_process, monkeypatch):
    examples, layout, state = problem("everything", 40, n_bags=3)
    expected, expected_chunk = advance(*problem("everything", 40, n_bags=3), budget := ChunkPlan(16, 3, 2))
    submit = in_process.submit
    monkeypatch.setattr(in_process, "submit", lambda task, **how: submit(lambda: task() and task(), **how))
    with joblib.parallel_config(backend="dask", client=in_process) as config:
        trainer = cluster.ClusterTrainer(config["backend"])
    [(state, chunk)] = trainer.advance(examples, [Job(layout, state, budget)])
    trainer.close()
    for ours, theirs in zip([*state, *chunk], [*expected, *expected_chunk], strict=True):
        assert_array_equal(ours, theirs)


def test_a_client_that_vanishes_leaves_no_table_behind(in_process):
    examples, layout, state = problem("paper", 40)
    with on_cluster(in_process.scheduler.address):
        trainer = cluster.ClusterTrainer(joblib.parallel.get_active_backend()[0])
        trainer.advance(examples, [Job(layout, state, ChunkPlan(16, 1, 1))])
        assert held(in_process)
    wait_until(lambda: not held(in_process))


def test_a_table_too_large_to_send_is_refused_before_any_task(in_process, monkeypatch):
    monkeypatch.setattr(cluster, "_MAX_BYTES", X.size * 4)
    monkeypatch.setattr(cluster, "advance", trained := mock.Mock())
    with on_cluster(in_process.scheduler.address):
        with pytest.raises(ValueError, match="Fit on one machine"):
            new_model().fit(X, y)
        with pytest.raises(ValueError, match="take 5 GB"):
            open_trainer("cpu", Threads(), 5 * 10**9)
    assert not trained.called and not held(in_process)


def test_a_thread_limit_that_the_process_began_with_outlasts_dask():
    code = "import distributed, neuralbag._utils.threads as t; print(t.thread_count(-1))"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=environment)) == 1


def test_a_search_with_more_fits_than_threads_does_not_deadlock(in_process):
    with joblib.parallel_config(backend="dask", client=in_process):
        scores = cross_val_score(new_model(), X, y, cv=3, n_jobs=-1)
    assert_array_equal(scores, cross_val_score(new_model(), X, y, cv=3))


def test_the_thread_limit_that_dask_sets_for_its_workers_does_not_bind_the_client(processes, all_cores):
    assert "OMP_NUM_THREADS" in os.environ
    assert thread_count(-1) == all_cores


def test_a_worker_killed_in_mid_fit_loses_nothing(processes, local, monkeypatch):
    (victim, pid), _ = processes.run(os.getpid).items()
    scheduler, gather, rounds = processes.cluster.scheduler, processes.gather, []

    def kill_during_the_second_round(futures):
        rounds.append(futures)
        if len(rounds) == 1:
            results = gather(futures)
            os.kill(pid, signal.SIGSTOP)  # so that it is sure to die with tasks in hand
            return results
        if len(rounds) == 2:
            try:
                keys = {future.key for future in futures}
                wait_until(lambda: keys & {task.key for task in list(scheduler.workers[victim].processing)})
            finally:
                os.kill(pid, signal.SIGKILL)
        return gather(futures)

    monkeypatch.setattr(processes, "gather", kill_during_the_second_round)
    with joblib.parallel_config(backend="dask", client=processes):
        model = new_model().fit(X, y)
    assert victim not in scheduler.workers
    assert_array_equal(answers(model), local)
