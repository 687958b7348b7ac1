"""Learn the recipe's candidates: try random networks on many tables, then order them by gain for cost.

    python benchmarks/portfolio.py search CACHE TABLES [TABLES ...] [--candidates 100] [--rows 3000]
    python benchmarks/portfolio.py order CACHE [--length 24]

`search` keeps each run's predictions in the folder CACHE, and resumes from it. It skips tables whose `use`
is "check" and those with free text. `order` trains nothing. Use one CACHE for each number of rows.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _learners import make_learner
from _tables import load_tables, split

from neuralbag import NeuralBagRegressor
from neuralbag._fit.recipe import Recipe
from neuralbag._losses import loss_for
from neuralbag._networks.spec import Periodic, TunedNetwork
from neuralbag._oob.blend import blend_shares
from neuralbag._oob.rows import ScoredRows

N_FOLDS = 4
MOST_TEST_ROWS = 8000
CLIP = 0.05  # of a table's log ratio, so that a few tables with little noise do not decide the order
COST_POWER = 0.5  # a candidate that takes four times as long must gain twice as much


class Runs(NamedTuple):
    """One table's cached runs. A row keeps its predicted number, or its true class's probability."""

    train: ScoredRows
    test: ScoredRows
    oob: np.ndarray  # (n_candidates, n_training_rows)
    predicted: np.ndarray  # (n_candidates, n_test_rows)
    seconds: np.ndarray  # (n_candidates,)


def random_candidate(number):
    rng = np.random.default_rng(number)

    def pick(*options):
        return options[rng.integers(len(options))]

    activation = pick("cosine", "cosine", "tanh")
    sigma = pick(1, 2, 4, 10) if activation == "tanh" else pick(0.1, 0.2, 0.3, 0.5, 1, 3, 8, 28)
    smooth = activation == "tanh" or sigma < 2
    numbers = pick(*[("scaled",), ("ranks",)] * 3, ("scaled", "ranks"), ("linear",))
    return TunedNetwork(
        hidden=pick((32,), *[(32, 32), (32, 32, 32)] * 2, (64, 32), (64, 64), (64, 64, 64)),
        activation=pick("relu", "relu", "silu"),
        embedding=Periodic(frequencies=pick(4, 8, 16) if smooth else pick(16, 32), sigma=sigma),
        embedding_activation=activation,
        embedding_width=pick(1, 1, 2, 2, 4),
        embedding_start=pick(0.1, 0.1, 0.3, 1) if smooth else 0.1,
        embedding_rate=pick(0.1, 0.3, 1),
        periodic_rate=pick(0.3, 1, 1, 3),
        periodic_decay=pick(0, 0, 1) if smooth else 0,
        views=(*numbers, "counts", *pick(*[()] * 7, ("crosses",))),
        learning_rate=pick(0.007, 0.01, 0.015, 0.02, 0.03, 0.04),
        weight_decay=pick(0.02, 0.05, 0.1, 0.2, 0.3, 0.5),
        scale_rate=pick(1, 2, 3, 6, 10),
        screening=pick(0, 0.25, 0.5, 0.5, 1),
        sparsity=pick(0, 0, 0.03, 0.1, 0.2),
        lookup_rate=pick(0.3, 0.5, 1, 2),
        muon_rate=pick(0, 0.3, 0.5, 0.5, 0.8),
        muon_steps=pick(1, 2, 3),
        square_average=pick(0.95, 0.99),
        batch_size=pick(64, 128, 128),
        average=0.998,
        average_ramp=pick(2, 4, 6),
    )


def run(network, table, train, test, targets):
    """Fit the network alone, sized for the table as any candidate is. Returns what the cache keeps."""
    model, X = make_learner("neuralbag", table, 0, n_estimators=N_FOLDS, n_jobs=1)
    model._recipe = Recipe(portfolio=(network,), sparse=None, log_link_share=0, shrinks=False, noise_epochs=1)
    start = time.process_time()
    model.fit(X.iloc[train], targets[train])
    seconds = time.process_time() - start
    if table.task == "regression":
        return {"oob": model.oob_prediction_, "predicted": model.predict(X.iloc[test]), "seconds": seconds}
    oob = model.oob_decision_function_[np.arange(len(train)), targets[train]]
    predicted = model.predict_proba(X.iloc[test])[np.arange(len(test)), targets[test]]
    return {"oob": oob, "predicted": predicted, "seconds": seconds}


def search(cache, folders, n_candidates, most_rows):
    NeuralBagRegressor(effort=0.3).fit(np.eye(20), np.arange(20))  # loads the kernels
    for folder in folders:
        entries = json.loads((folder / "index.json").read_text())
        names = [entry["name"] for entry in entries if entry.get("use") != "check" and not entry.get("text")]
        for table in load_tables(folder, names):
            rows, n_rows = np.concatenate(parts := split(len(table.y), 0)), min(len(parts[0]), most_rows)
            train, test, targets, n_classes = rows[:n_rows], rows[n_rows:][:MOST_TEST_ROWS], table.y, 0
            if table.task == "classification":
                classes = np.unique(table.y[train])
                test, n_classes = test[np.isin(table.y[test], classes)], len(classes)
                targets = np.searchsorted(classes, table.y)
            (own := cache / table.name).mkdir(parents=True, exist_ok=True)
            np.savez(own / "targets.npz", train=targets[train], test=targets[test], n_classes=n_classes)
            for number in range(n_candidates):
                if not (path := own / f"{number}.npz").exists():
                    arrays = run(random_candidate(number), table, train, test, targets)
                    np.savez(own / "unfinished.npz", **arrays)
                    (own / "unfinished.npz").replace(path)
            print(table.name, flush=True)


def scored_rows(targets, n_classes):
    rows, ones = np.arange(len(targets)), np.ones(len(targets))
    return ScoredRows(rows, targets.astype(float), ones, ones, rows, loss_for(n_classes))


def read_runs(cache):
    """Of the candidates that every table has."""
    folders = sorted(cache.iterdir())
    n_candidates = min(len(list(folder.glob("[0-9]*.npz"))) for folder in folders)
    for folder in folders:
        targets = dict(np.load(folder / "targets.npz"))
        rows = (scored_rows(targets[part], int(targets["n_classes"])) for part in ("train", "test"))
        runs = [dict(np.load(folder / f"{number}.npz")) for number in range(n_candidates)]
        yield Runs(*rows, *(np.array([run[name] for run in runs]) for name in Runs._fields[2:]))


def log_loss_of_blend(runs, blended):
    """The log of the test rows' RMSE or log loss, with shares that the out-of-bag rows chose."""
    loss, oob = runs.test.loss, runs.oob[blended, :, None]
    shares = blend_shares(runs.train, np.broadcast_to(oob, (*oob.shape[:2], loss.n_outputs)))
    return np.log(loss.metric(loss.pointwise(shares @ runs.predicted[blended], runs.test.targets).mean(), 1))


def order(tables, length):
    """Add, one at a time, the candidate that gains most for its time."""
    n_candidates = len(tables[0].seconds)
    cost = np.exp(np.mean([np.log(runs.seconds / runs.seconds.mean()) for runs in tables], axis=0))
    alone = [[log_loss_of_blend(runs, [number]) for runs in tables] for number in range(n_candidates)]
    chosen, current = [], np.median(alone, axis=0)
    for _ in range(min(length, n_candidates)):
        others = [number for number in range(n_candidates) if number not in chosen]
        losses = np.array([[log_loss_of_blend(runs, [*chosen, new]) for runs in tables] for new in others])
        gains = np.clip(current - losses, -CLIP, CLIP).mean(axis=1)
        best = np.argmax(gains / cost[others] ** COST_POWER)
        chosen, current = [*chosen, others[best]], losses[best]
    return chosen


def report(tables, length):
    """Each head of the list, scored on the half of the tables that had no say in its order."""
    ratios = []
    for half in range(2):
        chosen = order(tables[half::2], length)
        for runs in tables[1 - half :: 2]:
            typical = np.median([log_loss_of_blend(runs, [number]) for number in range(len(runs.seconds))])
            ratios.append([log_loss_of_blend(runs, chosen[: n + 1]) - typical for n in range(len(chosen))])
    print("Test loss on held-out tables, over that of the median candidate.")
    for size, (number, logs) in enumerate(zip(order(tables, length), np.transpose(ratios), strict=True), 1):
        print(f"{size}: {np.exp(logs.mean()):.4f}, median {np.exp(np.median(logs)):.4f}")
        print(f"    {random_candidate(number)!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["search", "order"])
    parser.add_argument("cache", type=Path)
    parser.add_argument("tables", type=Path, nargs="*")
    parser.add_argument("--candidates", type=int, default=100)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--length", type=int, default=24)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.step == "search":
        search(arguments.cache, arguments.tables, arguments.candidates, arguments.rows)
    else:
        report(list(read_runs(arguments.cache)), arguments.length)
