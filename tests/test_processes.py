"""Threads, forks, Ctrl-C, nested searches, and a new process that can cache nothing."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from fault_tools import answers, both_kinds, can_fork, fitted, in_a_fork, numbers, quick, strict
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_array_equal

from neuralbag import AutoBaggingClassifier, AutoBaggingRegressor, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._utils.threads import thread_count

pytestmark = strict
X, Y = numbers()
KINDS = [NeuralBagRegressor, NeuralBagClassifier] * 2


def fit_and_answer(kind):
    model = (
        kind(n_estimators=8, random_state=0, n_jobs=2) if "Auto" in kind.__name__ else quick(kind, n_jobs=2)
    )
    return answers(fitted(model, X, Y), X)


# Numba tries each folder with a temporary file. Permission bits would not stop root, so that is what fails.
NEW_PROCESS = """
import pickle, sys, tempfile, warnings
from concurrent.futures import ThreadPoolExecutor
import numba

def read_only(*_, **__):
    raise OSError(30, "Read-only file system")

tempfile.TemporaryFile = read_only
from neuralbag._utils import code_cache
code_cache.holds = lambda *_: False  # nor was anything compiled ahead
from test_processes import KINDS, X, fit_and_answer
from neuralbag import load

warnings.simplefilter("ignore", UserWarning)
with ThreadPoolExecutor(4) as pool:
    found = list(pool.map(fit_and_answer, KINDS))
loaded = [(model.predict(X), model.predict_proba(X)) for model in map(load, sys.argv[1:])]
pickle.dump((found, loaded), sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def new_process(tmp_path_factory):
    """One compilation serves several tests."""
    folder, high = tmp_path_factory.mktemp("labels"), Y > 0
    labels = (
        high,
        high.astype(int),
        high.astype(int).astype(str),
        high.astype(int).astype(str).astype(object),
    )
    models = {folder / str(i): quick(NeuralBagClassifier).fit(X, y) for i, y in enumerate(labels)}
    for path, model in models.items():
        model.save(path)
    command = [sys.executable, "-c", NEW_PROCESS, *models]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, timeout=280)
    assert result.returncode == 0, result.stderr.decode()
    return result.stderr, *pickle.loads(result.stdout), models.values()


def test_four_threads_compile_at_once_where_nothing_is_writable(new_process):
    said, found, _, _ = new_process
    assert said.count(b"compiling") == 1
    for kind, theirs in zip(KINDS, found, strict=True):
        assert_array_equal(theirs, fit_and_answer(kind))


def test_a_new_process_gets_the_same_labels_and_probabilities(new_process):
    *_, loaded, models = new_process
    for model, (labels, probabilities) in zip(models, loaded, strict=True):
        assert (labels.dtype.kind, labels.tolist()) == (model.classes_.dtype.kind, model.predict(X).tolist())
        assert_array_equal(probabilities, model.predict_proba(X))


@can_fork
def test_a_full_disk_does_not_stop_a_kernel_that_cannot_be_cached(tmp_path):
    resource, source = pytest.importorskip("resource"), tmp_path / "tiny.py"
    source.write_text("from neuralbag._utils.jit import kernel\n@kernel()\ndef after(x): return x + 1")

    def without_room():
        sys.path.append(str(tmp_path))
        after = import_module("tiny").after
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        assert after(1) == 2

    assert in_a_fork(without_room) == 0


def test_four_threads_get_the_serial_results():
    kinds = [*KINDS, AutoBaggingRegressor, AutoBaggingClassifier]
    shared = quick(NeuralBagRegressor).fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        found, repeats = pool.map(fit_and_answer, kinds), pool.map(answers, [shared] * 16, [X] * 16)
    np.testing.assert_equal(list(found), list(map(fit_and_answer, kinds)))
    np.testing.assert_equal(list(repeats), [answers(shared, X)] * 16)


@can_fork
@pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier, AutoBaggingRegressor])
def test_a_fork_after_a_threaded_fit_fits_again(kind):
    expected = fit_and_answer(kind)
    assert in_a_fork(lambda: assert_array_equal(fit_and_answer(kind), expected)) == 0


@can_fork
@both_kinds
def test_ctrl_c_stops_a_long_fit_and_its_threads(kind):
    expected, long = fit_and_answer(kind), numbers(20_000, 20)

    def child():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model, sent = quick(kind, networks=None, max_epochs=10**5, patience=None, n_jobs=2), []
        timer = threading.Timer(
            0.7, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
        )
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            fitted(model, *long)
        assert time.monotonic() - sent[0] < 2
        timer.join()
        assert threading.active_count() == 1 and not hasattr(model, "n_estimators_")
        assert_array_equal(fit_and_answer(kind), expected)

    assert in_a_fork(child) == 0


def test_every_core_means_a_workers_share_inside_a_search(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tasks = [delayed(thread_count)(n_jobs) for n_jobs in (-1, 3)]
    assert Parallel(1)(tasks) == [cpu_count(), 3]
    assert Parallel(2, backend="threading")(tasks) == [1, 3]
    assert Parallel(2, backend="loky")(tasks) == [max(cpu_count() // 2, 1), 3]
