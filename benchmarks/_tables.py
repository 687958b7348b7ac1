"""The benchmark tables: a folder of CSV files, described by its index.json.

Each entry of the index has `name`, `file`, `task` ("regression" or "classification"), `target`
and `categorical` (column names). The suite's entries also have `use` ("tune" or "check"), `tags`
and `text`, and beside them lies peers.csv, with slow peers' losses on split 0.
"""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Table(NamedTuple):
    name: str
    task: str
    X: pd.DataFrame
    y: np.ndarray


def load_tables(folder: str | Path, names: Collection[str] | None = None) -> Iterator[Table]:
    """Every table in the index, or those in `names`, read one at a time."""
    folder = Path(folder)
    entries = json.loads((folder / "index.json").read_text())
    if unknown := set(names or ()) - {entry["name"] for entry in entries}:
        raise ValueError(f"{folder / 'index.json'} lists no table named {sorted(unknown)}.")
    for entry in entries:
        if not names or entry["name"] in names:
            X = pd.read_csv(folder / entry["file"], dtype=dict.fromkeys(entry["categorical"], "str"))
            y = X.pop(entry["target"]).to_numpy()
            yield Table(entry["name"], entry["task"], X, y)


def suite_names(folder: str | Path, use: str | None, tags: Collection[str] = ()) -> list[str]:
    """Of one use and with any of these tags. Free text has its own benchmark, and the test rows of
    maternal_health_risk are mostly copies of its training rows.
    """
    return [
        entry["name"]
        for entry in json.loads((Path(folder) / "index.json").read_text())
        if use in (None, entry.get("use"))
        and (not tags or set(tags) & set(entry.get("tags", ())))
        and not (entry.get("text") or entry["name"] == "maternal_health_risk")
    ]


def split(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training rows, then test rows: the first fifth of a seeded permutation is for testing."""
    order = np.random.default_rng(seed).permutation(n_rows)
    return order[n_rows // 5 :], order[: n_rows // 5]
