"""What each ingredient of the default recipe is worth: test loss and fit time without it.

    python benchmarks/ablation.py TABLES [TABLES ...]

Each table gives at most 4,000 training rows, and all of its others are for testing.
"""

import sys
import time
import warnings
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from _learners import loss_of, make_learner
from _tables import load_tables

from neuralbag._fit import recipe
from neuralbag._oob import blend

MOST_ROWS = 4000
SMALL_TABLE_SPLITS = 3  # a table under 1,500 rows is cheap, and its test rows are few


def candidates(**changes):
    return patch.object(
        recipe, "CANDIDATES", tuple(replace(network, **changes) for network in recipe.CANDIDATES)
    )


def variants():
    """Each one's name, its change to the recipe, and its parameters."""
    yield "the defaults", nullcontext(), {}
    yield "the defaults, another seed", nullcontext(), {"random_state": 99}
    yield "no embeddings", candidates(embedding=None), {}
    yield "no Muon", candidates(muon_rate=0), {}
    yield "no averaging of weights", candidates(average=0), {}
    yield "no input scales", candidates(scale_rate=0), {}
    yield (
        "embeddings train like any layer",
        candidates(periodic_rate=1, periodic_decay=0, embedding_start=1),
        {},
    )
    yield (
        "no sharpness",
        patch.object(blend, "fit_sharpness", lambda _, __, centre: blend.Sharpness(centre, 1.0)),
        {},
    )
    yield "the bootstrap in place of folds", nullcontext(), {"sampling": "bootstrap"}
    yield "no race: all five get whole waves", nullcontext(), {"networks": list(recipe.CANDIDATES)}
    for index in range(len(recipe.CANDIDATES)):
        others = recipe.CANDIDATES[:index] + recipe.CANDIDATES[index + 1 :]
        yield f"without candidate {index}", patch.object(recipe, "CANDIDATES", others), {}


def measure(table, parameters):
    n_rows, results = len(table.y), []
    for seed in range(SMALL_TABLE_SPLITS if n_rows < 1500 else 1):
        train, test = np.split(
            np.random.default_rng(100 + seed).permutation(n_rows), [min(n_rows * 2 // 3, MOST_ROWS)]
        )
        (model, X), start = make_learner("neuralbag", table, seed), time.perf_counter()
        model.set_params(**parameters).fit(X.iloc[train], table.y[train])
        results.append((time.perf_counter() - start, loss_of(model, table.task, X.iloc[test], table.y[test])))
    return np.mean(results, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, base = [table for folder in sys.argv[1:] for table in load_tables(folder)], None
    measure(tables[0], {"max_epochs": 1})  # compile
    print("| recipe | loss | median table | hurt most | fit time |\n" + "|---" * 5 + "|")
    for name, change, parameters in variants():
        with change:
            results = np.array([measure(table, parameters) for table in tables])
        base = results if base is None else base
        losses, means = (results / base)[:, 1], np.exp(np.log(results / base).mean(axis=0))
        worst = f"{tables[losses.argmax()].name} {losses.max():.2f}"
        print(f"| {name} | {means[1]:.3f} | {np.median(losses):.3f} | {worst} | {means[0]:.2f} |", flush=True)
