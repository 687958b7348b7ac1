"""The kernel as other machines and later processes get it. Each build is a process of its own."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import neuralbag

TESTS = Path(__file__).parent
LANES = "4", "8", "16"
PREDICT = """
import numpy as np
from neuralbag._networks import layout, passes, predict, spec
from neuralbag._losses import loss_for
plan = layout.lay_out(spec.TunedNetwork(hidden=(1,), activation="tanh"), layout.Shape(1, (), loss_for(0)))
inputs, totals = passes.Inputs(np.zeros((1, 1)), np.zeros((1, 0))), np.zeros((1, 1, 1))
predict.add_outputs(plan, np.ones((1, plan.n_weights)), [1], [0], inputs, [0], totals)
print(f"{totals.item():.3f}")
"""


def run_python(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module", autouse=True)
def lane_builds(tmp_path_factory):
    """The kernel's tests for each lane count. They run side by side, while this file's other tests do."""
    folder, builds = tmp_path_factory.mktemp("lanes"), {}
    for lanes in LANES:
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-qx",
            "-n0",
            "-p",
            "no:cacheprovider",
            TESTS / "test_kernel.py",
        ]
        if lanes == "16":  # selection has no vectors, so one build checks its bounds
            command.append(f"{TESTS / 'test_selection.py'}::test_selector_matches_brute_force")
        environment = os.environ | {"NEURALBAG_LANES": lanes, "NUMBA_BOUNDSCHECK": "1"}
        with open(folder / lanes, "w") as log:
            builds[lanes] = subprocess.Popen(command, env=environment, stdout=log, stderr=log), folder / lanes
    yield builds
    for process, _ in builds.values():
        process.kill()
        process.wait()


def test_the_bounds_check_catches_a_vector_that_overhangs():
    code = """
import numba, numpy as np, pytest
from neuralbag._networks.simd import load, store
copy = numba.njit(lambda array, at: store(array, 0, 0, load(array, at, 0, 1, 4)))
copy(np.zeros(8, np.float32), 4)
for at in (5, -1):
    pytest.raises(IndexError, copy, np.zeros(8, np.float32), at)
for wrong in (np.zeros(8), np.zeros(16, np.float32)[::2]):
    pytest.raises(numba.TypingError, copy, wrong, 0)
"""
    run_python("-c", code, NUMBA_BOUNDSCHECK="1")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.parametrize(("features", "lanes"), [("+avx,+avx2,-avx512f", "8"), ("-avx,-avx512f", "4")])
def test_lanes_follow_numbas_target_not_the_host(features, lanes):
    code = "from neuralbag._networks.simd import LANES; print(LANES)"
    assert run_python("-c", code, NUMBA_CPU_FEATURES=features, NEURALBAG_LANES="").stdout.strip() == lanes


def test_only_the_first_process_compiles_and_an_edit_elsewhere_is_never_stale(tmp_path):
    shutil.copytree(
        Path(neuralbag.__file__).parent, tmp_path / "neuralbag", ignore=shutil.ignore_patterns("__pycache__")
    )

    def output_and_compiled():
        result = run_python("-c", PREDICT, PYTHONPATH=str(tmp_path))
        return result.stdout.strip(), "compiling" in result.stderr

    assert output_and_compiled() == ("1.762", True)  # tanh(1) + 1
    assert output_and_compiled() == ("1.762", False)
    source = tmp_path / "neuralbag/_networks/activations.py"
    source.write_text(source.read_text().replace("value = _tanh(z)", "value = _tanh(z) + 0.75"))
    assert output_and_compiled() == ("2.512", True)


@pytest.mark.parametrize("lanes", LANES)
def test_each_lane_count_matches_the_reference_with_bounds_checked(lane_builds, lanes):
    process, log = lane_builds[lanes]
    assert process.wait() == 0, log.read_text()
