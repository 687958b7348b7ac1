"""Out-of-bag and test curves over ensemble size on many tables, and what each size rule makes of them.

    python benchmarks/menagerie.py TABLES [--members trees|networks] [--gallery PNG] [--cache FOLDER]

Each table gets one pool of bootstrap members, and a seed is another order of that pool. The whole
pool is the very large ensemble that every size is compared with.
"""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from _tables import Table, load_tables, split
from joblib import Memory
from matplotlib.figure import Figure

import neuralbag
from neuralbag import NoiseRule, WindowRule
from neuralbag._oob.size import SizeCurve, SizeTracker

POOL = {"trees": 1500, "networks": 750}  # a rule may use two thirds of it
SEEDS = 10
MAX_TRAINING_ROWS, MAX_TEST_ROWS = 1500, 2000
METHODS = {"NoiseRule": NoiseRule(), "WindowRule": WindowRule(), "100": 100, "500": 500}
NEAR = 0.05  # a curve has levelled off once its loss is within this share of the whole pool's


class Member(NamedTuple):
    left_out: np.ndarray
    out_of_bag: np.ndarray  # (len(left_out), n_outputs)
    test: np.ndarray  # (n_test_rows, n_outputs)


class Curves(NamedTuple):
    """One curve for each seed. The first seed's runs through the whole pool."""

    out_of_bag: list[SizeCurve]
    test: list[SizeCurve]


def trees(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, classes: bool) -> Iterator[Member]:
    model = (neuralbag.AutoBaggingClassifier if classes else neuralbag.AutoBaggingRegressor)(random_state=0)
    trainer = model._read(X, y, None, None)  # fit's own members, with the predictions that fit forgets
    test_inputs = model._inputs.encode(X_test, "")
    for tree, left_out, outputs in map(trainer.train, range(POOL["trees"])):
        test = trainer.voting.outputs(tree, test_inputs)
        yield Member(left_out, outputs.astype(np.float32), test.astype(np.float32))


def networks(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, classes: bool) -> Iterator[Member]:
    kind = neuralbag.NeuralBagClassifier if classes else neuralbag.NeuralBagRegressor
    model = kind(networks=[neuralbag.Network(hidden=(32,))], sampling="bootstrap", random_state=0)
    model = model.set_params(n_estimators=POOL["networks"]).fit(X, y)._model
    inputs = map(model.encoding.encode, (X, X_test))
    outputs = (model.ensemble.bag_outputs(rows).astype(np.float32) for rows in inputs)
    for left_out, own, test in zip(model.info.left_out, *outputs, strict=True):
        yield Member(np.flatnonzero(left_out), own[left_out], test)


def measure(table: Table, members: str) -> Curves:
    train, test = split(len(table.y), 0)
    train, test = train[:MAX_TRAINING_ROWS], test[:MAX_TEST_ROWS]
    classes = table.task == "classification"
    y = np.unique(table.y, return_inverse=True)[1] if classes else table.y.astype(float)
    n_classes = y.max() + 1 if classes else 0
    grow = trees if members == "trees" else networks
    pool = list(grow(table.X.iloc[train], y[train], table.X.iloc[test], classes))

    def track(rows: np.ndarray, votes: Iterable[tuple[np.ndarray, np.ndarray]]) -> SizeCurve:
        tracker = SizeTracker(y[rows], None, n_classes)
        for voted, outputs in votes:
            tracker.add(voted, outputs)
        return tracker.curve()

    curves, every = Curves([], []), np.arange(len(test))
    for seed in range(SEEDS):
        order = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))]
        order = order[: len(pool) * 2 // 3] if seed else order
        curves.out_of_bag.append(track(train, ((member.left_out, member.out_of_bag) for member in order)))
        curves.test.append(track(test, ((every, member.test) for member in order)))
    return curves


def choose(method: int | NoiseRule | WindowRule, curves: list[SizeCurve]) -> np.ndarray:
    """(n_seeds, 2): the members kept, and those trained."""
    if isinstance(method, int):
        return np.full((len(curves), 2), method)
    decisions, cap = map(method.decide, curves), len(curves[-1])
    return np.array([(d.size, d.stopped_at) if d and d.stopped_at <= cap else (cap, cap) for d in decisions])


def excess(curves: list[SizeCurve]) -> np.ndarray:
    """(n_seeds, n_sizes): the loss above the whole pool's, as a share of it."""
    return np.array([curve.loss[: len(curves[-1])] for curve in curves]) / curves[0].loss[-1] - 1


def judge(curves: Curves, method: int | NoiseRule | WindowRule) -> dict[str, float]:
    sizes, trained = choose(method, curves.out_of_bag).T
    return {
        "size": sizes.mean(),
        "spread %": 100 * sizes.std(ddof=1) / sizes.mean(),
        "trained": trained.mean(),
        "excess %": 100 * excess(curves.test)[np.arange(SEEDS), sizes - 1].mean(),
    }


def overestimate(curves: Curves) -> dict[str, float]:
    """How many times larger a size is when read from the out-of-bag curve than from the test curve."""
    levelled = [1 + np.argmax(excess(side).mean(axis=0) <= NEAR) for side in curves]
    window = [choose(WindowRule(), side)[:, 0].mean() for side in curves]
    return {f"loss within {NEAR:.0%}": levelled[0] / levelled[1], "WindowRule": window[0] / window[1]}


def report(results: dict[str, Curves]) -> None:
    rows = {(name, key): judge(curves, METHODS[key]) for name, curves in results.items() for key in METHODS}
    frame = pd.DataFrame(rows).T
    for key in METHODS:
        print(f"\n{key}\n{frame.xs(key, level=1).round(1).to_string()}")
    print(f"\nMean over tables\n{frame.groupby(level=1, sort=False).mean().round(2).to_string()}")
    ratios = pd.DataFrame({name: overestimate(curves) for name, curves in results.items()}).T
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    print(f"\nOut-of-bag size over test size\n{ratios.round(2).to_string()}")


def draw_gallery(results: dict[str, Curves], members: str, path: Path) -> None:
    n_rows = -(-len(results) // 4)
    figure = Figure(figsize=(11, 2.1 * n_rows + 0.8), layout="constrained")
    sizes = np.arange(1, POOL[members] * 2 // 3 + 1)
    for place, (name, curves) in enumerate(results.items(), 1):
        ax = figure.add_subplot(n_rows, 4, place, xscale="log", title=name)
        ax.set(xlim=(1, sizes[-1]), ylim=(-6, 30))
        for side, label, colour in zip(curves, ("out-of-bag", "test"), ("C0", "C1"), strict=True):
            percent = 100 * excess(side)
            ax.plot(sizes, percent.T, color=colour, linewidth=0.4, alpha=0.35)
            ax.plot(sizes, percent.mean(axis=0), color=colour, label=f"{label}: mean and each seed")
        for key, height, colour in (("NoiseRule", -2, "C3"), ("WindowRule", -4.3, "0.2")):
            chosen = choose(METHODS[key], curves.out_of_bag)[:, 0]
            ax.plot(chosen, np.full(SEEDS, height), "|", color=colour, label=f"{key}: each seed's size")
        ax.axhline(0, color="0.6", linewidth=0.6, zorder=0)
        ax.xaxis.set_major_formatter("{x:.0f}")
    figure.supxlabel(f"{members} in the ensemble")
    figure.supylabel(f"squared or Brier loss, % above that of {POOL[members]:,} {members}")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, help="a folder with index.json")
    parser.add_argument("--members", choices=POOL, default="trees")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--gallery", type=Path, help="where to save the picture")
    parser.add_argument("--cache", type=Path, help="keep the curves here, to try rules without training")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*(copies|cap of)")
    cached = Memory(args.cache, verbose=0).cache(measure)
    results = {table.name: cached(table, args.members) for table in load_tables(args.tables, args.only)}
    report(results)
    if args.gallery:
        draw_gallery(results, args.members, args.gallery)


if __name__ == "__main__":
    main()
