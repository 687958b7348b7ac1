"""Learn the recipe's candidates: try random networks on many tables, then order them by gain for cost.

    python benchmarks/portfolio.py search CACHE TABLES [TABLES ...] [--candidates 100] [--rows 3000]
    python benchmarks/portfolio.py order CACHE [--length 24]

`search` keeps each run's predictions in the folder CACHE, and resumes from it. It skips tables whose `use`
is "check" and those with free text. `order` trains nothing. Use one CACHE for each number of rows.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _tables import load_tables, split
from neuralbag._fit.problem import find_units
from neuralbag._oob.judges import Judges

from neuralbag._encoding.encoding import learn_encoding
from neuralbag._losses import loss_for
from neuralbag._networks.layout import Shape, lay_out, padded
from neuralbag._networks.predict import add_outputs
from neuralbag._networks.spec import Periodic, TunedNetwork
from neuralbag._networks.state import ChunkPlan, TrainingArrays, first_state
from neuralbag._networks.train import advance
from neuralbag._oob.bags import draw_bags
from neuralbag._oob.blend import blend_shares
from neuralbag._oob.selection import Selector
from neuralbag._utils.threads import Threads

N_FOLDS = 4
MOST_TEST_ROWS = 8000
CLIP = 0.05  # of a table's log ratio, so that a few tables with little noise do not decide the order
COST_POWER = 0.5  # a candidate of four times the work must gain twice as much


class Runs(NamedTuple):
    """One table's cached runs. A claim is the predicted number, or the true class's probability."""

    train: Judges
    test: Judges
    oob_claims: np.ndarray  # (n_candidates, n_training_rows)
    test_claims: np.ndarray  # (n_candidates, n_test_rows)
    work: np.ndarray  # (n_candidates,)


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


def scaled_for(network, n_rows):
    """Decay, sparsity and the steps' noise act at each step, and a large table has many in an epoch."""
    calm = min(3000 / n_rows, 1)
    return replace(
        network,
        learning_rate=network.learning_rate * calm**0.5,
        weight_decay=network.weight_decay * calm**0.5,
        sparsity=network.sparsity * calm,
        batch_size=network.batch_size if n_rows < 8000 else 256,
    )


def judges_of(targets, n_classes, units=None):
    rows, ones = np.arange(len(targets)), np.ones(len(targets))
    return Judges(rows, targets, ones, ones, rows if units is None else units, n_classes)


def encode(table, most_rows):
    """The shape; the inputs, with the training rows first; and the training and test rows as judges."""
    train, test = split(len(table.y), 0)
    rows, n_rows = np.r_[train, test][: most_rows + MOST_TEST_ROWS], min(len(train), most_rows)
    encoding = learn_encoding(table.X.iloc[rows[:n_rows]])
    inputs, y, n_classes = encoding.encode(table.X.iloc[rows]), table.y[rows], 0
    if table.task == "classification":
        classes, y = np.unique(y, return_inverse=True)
        n_classes = len(classes)
    else:
        y = (y - y[:n_rows].mean()) / y[:n_rows].std()
    y, shape = y.astype(float), Shape(encoding.n_numbers, encoding.n_levels, loss_for(n_classes))
    units = find_units(inputs.take(slice(n_rows)), y[:n_rows], None, n_classes > 0)
    return shape, inputs, judges_of(y[:n_rows], n_classes, units), judges_of(y[n_rows:], n_classes)


def run(network, shape, inputs, train, test, seed):
    """Train one partition into folds, and return the arrays that the cache keeps."""
    n_rows, centre = len(train.rows), train.constant_guess(train.weights)
    layout = lay_out(network := scaled_for(network, n_rows), shape)
    strata = train.targets.astype(np.intp) if train.n_classes else None
    bags = draw_bags("folds", N_FOLDS, train.units, strata, N_FOLDS, np.random.default_rng(0))
    data = TrainingArrays(inputs.take(train.rows), train.targets, train.weights)
    biases = np.log(centre) if train.n_classes else centre
    state = first_state(layout, bags.counts, bags.out_of_bag, biases, (seed,))
    selector = Selector(train, bags.out_of_bag, layout.n_weights, True)
    n_trained = n_rows - n_rows // N_FOLDS
    batch = min(padded(n_trained * network.batch_size // 1024 + 1), network.batch_size)
    plan, cap = ChunkPlan(batch, max(round(n_trained / batch), 1), 1), min(256, 10_000 / n_rows**0.5)
    while len(selector.curve) < min(cap, 1.5 * np.argmin([np.inf, *selector.curve]) + 6):
        state, chunk = advance(data, layout, state, plan)
        selector.observe(chunk.outputs, chunk.weights, Threads(1))

    oob = np.empty((n_rows, shape.n_outputs))
    for left_out, outputs in zip(bags.out_of_bag, selector.best.impartial_outputs, strict=True):
        oob[left_out] = outputs[: left_out.sum()]
    totals = np.zeros((1, len(test.rows), shape.n_outputs))
    shares, slots = np.full(N_FOLDS, 1 / N_FOLDS), np.zeros(N_FOLDS, np.intp)
    add_outputs(layout, selector.best.weights, shares, slots, inputs, n_rows + test.rows, totals)
    work = len(selector.curve) * plan.steps * layout.step_cost(batch)
    return {"oob": train.claims(oob), "test": test.claims(totals[0]), "work": work}


def search(cache, folders, n_candidates, most_rows):
    for folder in folders:
        entries = json.loads((folder / "index.json").read_text())
        names = [entry["name"] for entry in entries if entry.get("use") != "check" and not entry.get("text")]
        for table in load_tables(folder, names):
            shape, inputs, train, test = encode(table, most_rows)
            (own := cache / table.name).mkdir(parents=True, exist_ok=True)
            np.savez(own / "targets.npz", train=train.targets, test=test.targets, n_classes=train.n_classes)
            for number in range(n_candidates):
                if not (path := own / f"{number}.npz").exists():
                    arrays = run(random_candidate(number), shape, inputs, train, test, number)
                    np.savez(own / "unfinished.npz", **arrays)
                    (own / "unfinished.npz").replace(path)
            print(table.name, flush=True)


def read_runs(cache):
    """Of the candidates that every table has."""
    folders = sorted(cache.iterdir())
    n_candidates = min(len(list(folder.glob("[0-9]*.npz"))) for folder in folders)
    for folder in folders:
        targets = dict(np.load(folder / "targets.npz"))
        judges = (judges_of(targets[part], int(targets["n_classes"])) for part in ("train", "test"))
        runs = [dict(np.load(folder / f"{number}.npz")) for number in range(n_candidates)]
        yield Runs(*judges, *(np.array([run[name] for run in runs]) for name in ("oob", "test", "work")))


def log_loss_of_blend(runs, team):
    """The log of the test rows' RMSE or log loss, with shares that the out-of-bag rows chose."""
    claims = runs.oob_claims[team, :, None]
    outputs = np.broadcast_to(claims, (*claims.shape[:2], max(runs.train.n_classes, 1)))
    shares = blend_shares(runs.train, outputs)
    return np.log(runs.test.losses(shares @ runs.test_claims[team]).mean()) / (
        1 if runs.test.n_classes else 2
    )


def order(tables, length):
    """Add, one at a time, the candidate that gains most for its work."""
    n_candidates = len(tables[0].work)
    work = np.exp(np.mean([np.log(runs.work / runs.work.mean()) for runs in tables], axis=0))
    alone = [[log_loss_of_blend(runs, [number]) for runs in tables] for number in range(n_candidates)]
    team, current = [], np.median(alone, axis=0)
    for _ in range(min(length, n_candidates)):
        others = [number for number in range(n_candidates) if number not in team]
        losses = np.array([[log_loss_of_blend(runs, [*team, other]) for runs in tables] for other in others])
        gains = np.clip(current - losses, -CLIP, CLIP).mean(axis=1)
        best = np.argmax(gains / work[others] ** COST_POWER)
        team, current = [*team, others[best]], losses[best]
    return team


def report(tables, length):
    """Each head of the list, scored on the half of the tables that had no say in its order."""
    ratios = []
    for half in range(2):
        team = order(tables[half::2], length)
        for runs in tables[1 - half :: 2]:
            typical = np.median([log_loss_of_blend(runs, [number]) for number in range(len(runs.work))])
            ratios.append([log_loss_of_blend(runs, team[: n + 1]) - typical for n in range(len(team))])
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
    if arguments.step == "search":
        search(arguments.cache, arguments.tables, arguments.candidates, arguments.rows)
    else:
        report(list(read_runs(arguments.cache)), arguments.length)
