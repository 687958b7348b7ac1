"""What differs between machines: the kernel's cache, memory limits and the installed command."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from neuralbag._cli import run

CACHED = """
from neuralbag._utils.jit import kernel

@kernel()
def emptied_index(x): return x + 1
@kernel()
def cut_index(x): return x + 2
@kernel()
def zeroed_index(x): return x + 3
@kernel()
def emptied_data(x): return x + 4
@kernel()
def cut_data(x): return x + 5
@kernel()
def zeroed_data(x): return x + 6

kernels = emptied_index, cut_index, zeroed_index, emptied_data, cut_data, zeroed_data
assert [each(0) for each in kernels] == [1, 2, 3, 4, 5, 6]
print(sum(len(each.stats.cache_hits) for each in kernels))
"""


@pytest.fixture
def cache_hits(tmp_path):
    """Run the kernels in a new process, and count those that it did not have to compile."""
    (tmp_path / "cached.py").write_text(CACHED)

    def count(**environment):
        environment = os.environ | environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output([sys.executable, tmp_path / "cached.py"], env=environment))

    return count


def test_damaged_cache_files_are_compiled_again_and_repaired(cache_hits, tmp_path):
    assert cache_hits() == 0
    for part, suffix in [("index", "nbi"), ("data", "nbc")]:
        [emptied], [cut], [zeroed] = (
            tmp_path.rglob(f"*{damage}_{part}*.{suffix}") for damage in ("emptied", "cut", "zeroed")
        )
        emptied.write_bytes(b"")
        cut.write_bytes(cut.read_bytes()[:-100])
        zeroed.write_bytes(bytes(zeroed.stat().st_size))
    assert cache_hits() == 0
    assert cache_hits() == 6


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_two_kinds_of_cpu_share_no_cache_file(cache_hits, tmp_path):
    assert cache_hits(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+sse3") == 0
    first = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    assert cache_hits(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="-sse3") == 0
    assert first == {path: path.read_bytes() for path in first}
    assert len(list(tmp_path.rglob("*.nb?"))) == 2 * len(first) == 24


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="needs a Unix")
@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": "max", "other/memory.max": 5}, 2000),
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": 1000}, 1000),
        ("4:memory:/job/a:b\n3:cpu:/x", {"memory/job/memory.limit_in_bytes": 3000, "x/memory.max": 5}, 3000),
        ("4:cpu,memory:/job", {"cpu,memory/job/memory.limit_in_bytes": 3000}, 3000),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 4000}, 4000),
        (None, {"memory.max": 5000}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        (None, {}, None),
    ],
)
def test_the_tightest_limit_on_the_processs_cgroups_counts(tmp_path, groups, limits, expected):
    from neuralbag._utils.memory import machine_memory

    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_memory(tmp_path) == (expected or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


@pytest.mark.parametrize("name", ["pima_diabetes", "eucalyptus", "socmob"])
def test_the_commands_run_on_real_tables(shared, name, tmp_path, monkeypatch, capsys):
    [entry] = [each for each in json.loads((shared / "suite/index.json").read_text()) if each["name"] == name]
    table, target = pd.read_csv(shared / "suite" / entry["file"]), entry["target"]
    test = table.sample(200, random_state=0)
    monkeypatch.chdir(tmp_path)
    table.drop(test.index).to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)

    quick = "--seed 0 --max-epochs 30 --max-estimators 8"
    assert run(f"fit train.csv --target {target} --out model.nbag {quick}".split()) == 0
    assert run(["predict", "model.nbag", "test.csv", "--out", "answers.csv"]) == 0
    capsys.readouterr()
    assert run(["evaluate", "model.nbag", "test.csv", "--json"]) == 0
    result, y = json.loads(capsys.readouterr().out), test[target].to_numpy()
    predictions = pd.read_csv("answers.csv")["prediction"].to_numpy()
    assert (result["task"], result["rows"]) == (entry["task"], 200)
    if entry["task"] == "regression":
        assert result["rmse"] == pytest.approx(np.sqrt(np.mean((predictions - y) ** 2)))
        assert result["rmse"] < 0.8 * y.std()
    else:
        assert result["accuracy"] == pytest.approx(np.mean(predictions == y))
        assert result["accuracy"] > test[target].value_counts(normalize=True).max()
