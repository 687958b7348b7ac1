"""A killed fit resumes to the very same model, and a failed write loses nothing."""

import errno
import os
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from fault_tools import answers, both_kinds, can_fork, fitted, houses, in_a_fork, out_of_bag, quick, strict
from numpy.testing import assert_array_equal

from neuralbag import NeuralBagRegressor, NoiseRule, load
from neuralbag._cli import run
from neuralbag._fit import checkpoint, stages, waves
from neuralbag._fit.context import FitContext
from neuralbag._networks.trainer import ThreadTrainer
from neuralbag._utils import archive as _archive
from neuralbag._utils.atomic import replacing

pytestmark = [strict, can_fork]
X, Y = houses()


def long_fit(kind=NeuralBagRegressor, **settings):
    """A race, several waves and, for numbers, a noise model."""
    rule = NoiseRule(1e-9)
    return quick(
        kind, **{"networks": None, "n_estimators": rule, "max_estimators": 36, "max_epochs": 4} | settings
    )


def everything(model):
    return np.column_stack([answers(model, X), out_of_bag(model)])


@pytest.fixture
def checks(monkeypatch):
    """Make every check a chunk and a write, and count the checks trained."""
    monkeypatch.setattr(waves, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(checkpoint.Checkpoint, "due", True)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # a killed process loses no cached page
    advance, trained = ThreadTrainer.advance, []
    monkeypatch.setattr(ThreadTrainer, "advance", lambda *given: trained.append(1) or advance(*given))
    return trained


def killed(function, stage, during_the_write=False, nth=2):
    """Run `function` in a child that is killed at the nth save of stages that start with `stage`."""

    def child():
        save, seen = checkpoint.Checkpoint.save, []

        def die(*_):
            os.kill(os.getpid(), signal.SIGKILL)

        def save_or_die(self, name, arrays):
            seen.extend([name] * name.startswith(stage))
            if len(seen) == nth and during_the_write:
                os.fsync = die
            save(self, name, arrays)
            if len(seen) == nth:
                die()

        checkpoint.Checkpoint.save = save_or_die
        function()

    assert in_a_fork(child) == -signal.SIGKILL


@both_kinds
def test_a_fit_killed_anywhere_resumes_to_the_unbroken_model(kind, checks, tmp_path):
    expected, n_checks = everything(fitted(long_fit(kind), X, Y)), len(checks)
    moments = [
        ("race", False, 2),
        ("bags", False, 2),
        ("bags", True, 4),
        ("bags", False, 6),  # the second wave: each has four checks
        ("noise", False, 3),
    ]
    for moment in moments[: 5 if kind is NeuralBagRegressor else 4]:
        model = long_fit(kind, checkpoint=tmp_path / "state")
        killed(lambda model=model: fitted(model, X, Y), *moment)
        assert len(list(tmp_path.glob(".*.partial"))) == moment[1]
        checks.clear()
        assert_array_equal(everything(fitted(model.set_params(n_jobs=1), X, Y)), expected)
        assert 0 < len(checks) < n_checks and os.listdir(tmp_path) == ["state"]
        n_checks = len(checks)  # a later kill leaves less to do
        (tmp_path / "state").unlink()


def test_without_a_seed_the_checkpoints_own_is_used(checks, tmp_path, monkeypatch):
    model = long_fit(random_state=None, checkpoint=tmp_path / "state")
    killed(lambda: model.fit(X, Y), "bags")
    seed = _archive.read_archive(tmp_path / "state", "checkpoint", 1)[1]["seed"]
    resumed = everything(model.fit(X, Y))
    monkeypatch.setattr("neuralbag._estimators.fit", lambda *given, **_: stages.fit(*given[:5], seed, True))
    assert_array_equal(everything(long_fit().fit(X, Y)), resumed)


def test_the_command_line_resumes(checks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(price=Y).to_csv("t.csv", index=False)
    command = [
        "fit",
        "t.csv",
        "--target",
        "price",
        "--seed",
        "0",
        "--max-epochs",
        "4",
        "--max-estimators",
        "8",
    ]
    assert run([*command, "--out", "unbroken"]) == 0
    n_checks, command = len(checks), [*command, "--out", "resumed", "--checkpoint", "state"]
    killed(lambda: run(command), "bags")
    assert run(command) == 0 and len(checks) < 2 * n_checks
    assert_array_equal(answers(load("resumed"), X), answers(load("unbroken"), X))
    assert sorted(os.listdir()) == ["resumed", "t.csv", "unbroken"]


def test_after_a_time_limit_the_rest_gives_the_unbroken_model(tmp_path, monkeypatch):
    model, race = long_fit(checkpoint=tmp_path / "state", max_epochs=10), stages.run_race

    def with_other_winners(data, plan, context):
        result = race(data, plan, context)
        result.winners[:] = sorted(set(result.curves) - set(result.winners))[:2]
        return result

    with monkeypatch.context() as patch:
        patch.setattr(FitContext, "time_left", 0)
        patch.setattr(stages, "run_race", with_other_winners)
        assert any("time limit" in note for note in model.fit(X, Y).notes_)
    assert_array_equal(everything(model.fit(X, Y)), everything(long_fit(max_epochs=10).fit(X, Y)))


def test_the_most_effort_resumes_with_the_plan_that_the_clock_first_gave(checks, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint.Checkpoint, "due", False)
    monkeypatch.setattr(stages, "effort_for", Mock(side_effect=[0.3, 0.2]))
    model = NeuralBagRegressor(effort="max", time_limit=600, max_estimators=4, checkpoint=tmp_path / "state")
    first, n_checks = everything(model.fit(X, Y)), len(checks)
    assert_array_equal(everything(model.fit(X, Y)), first)
    assert len(checks) == n_checks > 0


@pytest.mark.parametrize(
    ("other", "arguments", "settings"),
    [
        ("data", {"y": Y[::-1]}, {}),
        ("data", {"X": X.assign(area=X.area.shift())}, {}),
        ("data", {"sample_weight": np.arange(len(Y)) + 1}, {}),
        ("data", {"groups": np.arange(len(Y)) // 2}, {}),
        ("settings", {}, {"random_state": 1}),
        ("settings", {}, {"max_epochs": 3}),
        ("settings", {}, {"sampling": "bootstrap"}),
        ("code", {}, {}),
    ],
)
def test_another_fits_checkpoint_is_refused_and_kept(other, arguments, settings, tmp_path, monkeypatch):
    model = quick(NeuralBagRegressor, max_epochs=2, checkpoint=tmp_path / "state").fit(X, Y)
    before = (tmp_path / "state").read_bytes()
    if other == "code":
        read = Path.read_bytes
        monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "recipe.py"))
        monkeypatch.setattr(stages, "code_fingerprint", checkpoint.code_fingerprint.__wrapped__)
    with pytest.raises(ValueError, match=f"made with other {other}. Delete it"):
        model.set_params(**settings).fit(**{"X": X, "y": Y} | arguments)
    assert (tmp_path / "state").read_bytes() == before


def test_a_refused_fit_does_not_block_its_correction(tmp_path):
    model = quick(NeuralBagRegressor, n_estimators=10**6, checkpoint=tmp_path / "state")
    with pytest.raises(ValueError, match="limit"):
        model.fit(X, Y)
    assert model.set_params(n_estimators=8).fit(X, Y).n_estimators_ == 8


def test_a_file_that_is_no_checkpoint_is_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(ValueError, match="not a neuralbag checkpoint"):
        quick(NeuralBagRegressor, checkpoint=tmp_path / "notes").fit(X, Y)
    assert (tmp_path / "notes").read_text() == "precious"


def test_a_full_disk_leaves_the_old_files_whole(checks, tmp_path):
    resource = pytest.importorskip("resource")
    unbroken, model = long_fit().fit(X, Y), long_fit(checkpoint=tmp_path / "state")
    unbroken.save(tmp_path / "model")
    killed(lambda: model.fit(X, Y), "bags")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        for write in (lambda: unbroken.save(tmp_path / "model"), lambda: model.fit(X, Y)):
            with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
                write()

    assert in_a_fork(without_room) == 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert_array_equal(everything(model.fit(X, Y)), everything(unbroken))


def test_only_abandoned_partial_files_are_removed(tmp_path):
    path = tmp_path / "model[1]"
    for name in (".model[1].0123abcd.partial", ".model[1].mine.partial"):
        (tmp_path / name).write_text("half")
    with replacing(path) as slow:
        slow.write(b"slow")
        slow.flush()
        with replacing(path) as fast:
            fast.write(b"fast")
    assert path.read_bytes() == b"slow" and sorted(os.listdir(tmp_path)) == [
        ".model[1].mine.partial",
        "model[1]",
    ]
