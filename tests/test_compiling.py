"""Compiling ahead, in parallel, and only what is used."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fault_tools import numbers, quick

import neuralbag
from neuralbag import NeuralBagClassifier, NeuralBagRegressor
from neuralbag._utils.code_cache import holds
from neuralbag._utils.jit import UNITS

TOY = """
from neuralbag._utils.arrays import Floats
from neuralbag._utils.jit import kernel, part

@part()
def double(x: Floats) -> None: x[0] *= 2
@part()
def add(x: Floats, n: int) -> None: x[0] += n
@part()
def unused(x: Floats) -> None: x[0] = 0
@kernel()
def both(x: Floats, everything: bool) -> None:
    double(x)
    add(x, 3)
    if everything:
        unused(x)
"""
# This process compiles nothing until the helper has had every other unit, or has died.
WITH_HELPER = """
import sys, threading, time
import numpy as np, pytest, toy
from neuralbag._utils.compiling import compiled
from neuralbag._utils.jit import UNITS, Unit

def load(unit, load=Unit.load):
    while threading.active_count() > 1:
        time.sleep(0.01)
    load(unit)

Unit.load, sys.executable = load, sys.argv[1]
compiled([toy.both, toy.double, toy.add], n_jobs=2)
toy.both(x := np.ones(1, np.float32), False)
print(x.item(), sum(len(unit.dispatcher.stats.cache_hits) for unit in UNITS.values()))
pytest.raises(RuntimeError, toy.both, x, True).match("unused is not compiled")
"""
EVERY_KIND = """
import tempfile
def read_only(*_, **__):  # how Numba tries a folder; permission bits would not stop root
    raise OSError(30, "Read-only file system")
tempfile.TemporaryFile = read_only

import numpy as np, pandas as pd
from neuralbag import NeuralBagClassifier, NeuralBagRegressor
x = np.arange(120)
X = pd.DataFrame({"x": np.sin(x), "level": (x % 12).astype(str), "words": [f"word {i % 7}" for i in x]})
settings = {"categorical_features": ["level"], "text_features": ["words"], "effort": 0.2}
NeuralBagRegressor(loss="poisson", **settings).fit(X, x % 5).predict_interval(X)
NeuralBagClassifier(**settings).fit(X, x % 3).explain(X[:1])
"""


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("helper", ["works", "dies", "is missing"])
def test_a_helper_process_takes_a_share_and_may_fail(tmp_path, helper):
    (tmp_path / "toy.py").write_text(TOY)
    (tmp_path / "main.py").write_text(WITH_HELPER)
    executable = sys.executable if helper == "works" else tmp_path / "python"
    if helper == "dies":
        executable.symlink_to(shutil.which("true"))
    said = python(tmp_path / "main.py", executable, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout
    assert said.split() == ["5.0", "2" if helper == "works" else "0"]
    assert not list(tmp_path.rglob("*unused*"))


def test_code_compiled_ahead_serves_a_read_only_image_whose_files_have_other_dates(tmp_path):
    package, environment = tmp_path / "neuralbag", {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    shutil.copytree(Path(neuralbag.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    assert f"is under {package}" in python("-m", "neuralbag", "compile", **environment).stderr
    for source in package.rglob("*.py"):
        os.utime(source, (1, 1))
    assert "compiling" not in python("-c", EVERY_KIND, **environment).stderr


@pytest.mark.filterwarnings("ignore:.*near the cap")
def test_fits_call_each_kernel_with_the_types_that_it_is_annotated_with():
    X, y = numbers()
    quick(NeuralBagRegressor).fit(np.asfortranarray(X), y).predict_interval(X[::2])
    quick(NeuralBagClassifier, selection="individual").fit(X, y > 0).predict(X)
    used = [unit for unit in UNITS.values() if unit.pointer]
    assert len(used) > 10
    assert all(unit.dispatcher.signatures == [unit.argument_types] for unit in used)


def test_a_kernel_runs_from_a_zip_file(tmp_path):
    shutil.make_archive(tmp_path / "package", "zip", Path(neuralbag.__file__).parents[1], "neuralbag")
    code = """
import numpy as np
from neuralbag._encoding import views
assert ".zip" in views.__file__
views.Ranks(np.array([0]), np.array([[0.0, 2]]), np.array([[0.0, 8]])).fill(x := np.ones((1, 1), "f"), x, 0)
print(x.item())
"""
    assert python("-c", code, PYTHONPATH=str(tmp_path / "package.zip")).stdout == "4.0\n"


def test_disabling_the_jit_is_named_as_the_cause():
    code = (
        "import pytest; pytest.raises(ImportError, __import__, 'neuralbag._utils.jit').match('DISABLE_JIT')"
    )
    python("-c", code, NUMBA_DISABLE_JIT="1")


def test_an_index_without_its_code_is_no_cache(tmp_path):
    (tmp_path / "test.python-1.py311.nbi").touch()  # all that a full disk lets Numba write
    assert not holds(tmp_path, python)
    (tmp_path / "test.python-1.py311.1.nbc").touch()
    assert holds(tmp_path, python)
