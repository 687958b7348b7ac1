"""How often intervals and sets hold new rows' targets, and how tight they are beside MAPIE's.

    python benchmarks/intervals.py FOLDER [--parts intervals widening sets paper] [--tables NAME ...]
                                          [--seeds 3] [--runs 10] [--cache DIR]

The Winkler score is an interval's width, plus 2 / (1 - level) times the distance by which it misses.
A ratio is ours over the peer's, so below 1 we win. `--cache` keeps the peers' intervals between runs.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_tables, split
from scipy.stats import gmean

from neuralbag import NeuralBagClassifier, NeuralBagRegressor
from neuralbag.paper import make_data
from neuralbag.paper._data import noise_variance

LEVEL = 0.9
OTHER_LEVELS = (0.5, 0.8, 0.95, 0.99)
PEERS = ("CatBoost", "forest")


def peer_intervals(peer, X, y, X_test, seed):
    """Cross-conformal (CV+, 5 folds) default CatBoost, or jackknife+-after-bootstrap of 100 trees."""
    from catboost import CatBoostRegressor
    from mapie.regression import CrossConformalRegressor, JackknifeAfterBootstrapRegressor
    from sklearn.tree import DecisionTreeRegressor

    common = {"confidence_level": LEVEL, "random_state": seed}
    if peer == "CatBoost":
        learner = CatBoostRegressor(verbose=0, random_seed=seed, allow_writing_files=False, thread_count=1)
        model = CrossConformalRegressor(learner, **common)
    else:  # bagged full trees are scikit-learn's default regression forest
        learner = DecisionTreeRegressor(random_state=seed)
        model = JackknifeAfterBootstrapRegressor(learner, resampling=100, **common)
    model.fit_conformalize(X, y)
    # MAPIE holds a number for each pair of a test row and a training row.
    pieces = np.array_split(X_test, len(X_test) // 1000 + 1)
    return np.concatenate([model.predict_interval(piece)[1][:, :, 0] for piece in pieces])


def peer_score(peer, table, seed, cache):
    train, test = split(len(table.y), seed)
    kept = cache and cache / f"intervals-{peer}-{table.name}-{seed}.npy"
    if kept and kept.exists():
        return winkler(table.y[test], np.load(kept))
    X = pd.get_dummies(table.X).to_numpy(float)
    bounds = peer_intervals(peer, X[train], table.y[train], X[test], seed)
    if kept:
        cache.mkdir(parents=True, exist_ok=True)
        np.save(kept, bounds)
    return winkler(table.y[test], bounds)


def winkler(y, bounds):
    lower, upper = bounds.T
    return np.mean(upper - lower + 2 / (1 - LEVEL) * np.abs(y - np.clip(y, lower, upper)))


def covered(y, bounds):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def in_parts(values, key, n_parts):
    """The mean of `values` in each of `n_parts` equal parts of the rows, by rising `key`."""
    return [values[part].mean() for part in np.array_split(np.argsort(key), n_parts)]


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def head(*cells):
    print()
    show(*cells)
    show("---", *["--:"] * (len(cells) - 1))


def percents(shares):
    return [f"{share:.1%}" for share in shares]


def fitted(kind, table, seed):
    train, test = split(len(table.y), seed)
    model = kind(random_state=seed).fit(table.X.iloc[train], table.y[train])
    return model, table.X.iloc[test], table.y[test]


def measure_intervals(table, seed, cache):
    model, X, y = fitted(NeuralBagRegressor, table, seed)
    bounds = model.predict_interval(X, LEVEL)
    return (
        [covered(y, model.predict_interval(X, level)).mean() for level in (LEVEL, *OTHER_LEVELS)],
        in_parts(covered(y, bounds), model.predict(X), 5),
        winkler(y, bounds) / np.array([peer_score(peer, table, seed, cache) for peer in PEERS]),
    )


def intervals(tables, seeds, cache):
    head("table", "rows", "coverage", "by fifth of the prediction, %", *(f"Winkler / {p}" for p in PEERS))
    coverages, ratios = [], []
    for table in tables:
        by_level, fifths, ratio = zip(*(measure_intervals(table, seed, cache) for seed in seeds), strict=True)
        coverages.append(np.mean(by_level, axis=0))
        ratios.append(gmean(ratio))
        show(
            table.name,
            f"{len(table.y):,}",
            f"{coverages[-1][0]:.1%}",
            " ".join(f"{100 * share:.0f}" for share in np.mean(fifths, axis=0)),
            *(f"{value:.2f}" for value in ratios[-1]),
        )
    mean, *others = percents(np.mean(coverages, axis=0))
    show("mean (geometric for ratios)", "", mean, "", *(f"{value:.2f}" for value in gmean(ratios)))
    head("level", *(f"{level:.0%}" for level in OTHER_LEVELS))
    show("mean coverage", *others)


def measure_widening(table, seed):
    model, X, y = fitted(NeuralBagRegressor, table, seed)
    main = pd.Series(model.feature_importances_, X.columns)[X.select_dtypes("number").columns].idxmax()
    cases = [model._model.encoding.encode(X.assign(**{main: X[main] * by})) for by in (1, 0.1, 10, np.nan)]
    sides = model._model, replace(model._model, novelty=None)
    return [[covered(y, side.predict_interval(rows, LEVEL)).mean() for rows in cases] for side in sides]


def widening(tables, seeds):
    head("coverage when the main number is", "unchanged", "a tenth", "ten times", "missing")
    widened, plain = np.mean([measure_widening(table, seed) for table in tables for seed in seeds], axis=0)
    show("with widening", *percents(widened))
    show("without", *percents(plain))


def measure_sets(table, seed):
    model, X, y = fitted(NeuralBagClassifier, table, seed)
    sets, truth = model.predict_set(X, LEVEL), y[:, None] == model.classes_
    rarest = np.unique(table.y, return_counts=True)[1].argmin()
    return len(model.classes_), sets[truth].mean(), sets[truth[:, rarest], rarest].mean(), sets.sum(1).mean()


def sets(tables, seeds):
    head("table", "classes", "coverage", "of the rarest class", "mean size")
    rows = []
    for table in tables:
        n_classes, *shares, size = np.mean([measure_sets(table, seed) for seed in seeds], axis=0)
        rows.append([*shares, size])
        show(table.name, f"{n_classes:.0f}", *percents(shares), f"{size:.2f}")
    *shares, size = np.mean(rows, axis=0)
    show("mean", "", *percents(shares), f"{size:.2f}")


def measure_paper(sampling, seed):
    X, y, X_test, curve = make_data(seed, n_test_rows=6000)
    model = NeuralBagRegressor(sampling=sampling, random_state=seed).fit(X, y)
    x, noise = X_test[:, 0], np.sqrt(noise_variance(X_test[:, 0]))
    bounds = model.predict_interval(X_test, LEVEL)
    return (
        *in_parts(covered(np.random.default_rng([seed, 1]).normal(curve, noise), bounds), x, 3),
        covered(curve, model.predict_interval(X_test, LEVEL, "confidence")).mean(),
        np.corrcoef(np.ptp(bounds, axis=1), noise)[0, 1],
    )


def paper(n_runs):
    thirds = ("left third", "middle third", "right third")
    head("sampling", *thirds, "true curve in the confidence interval", "correlation of width and noise")
    for sampling in ("folds", "bootstrap"):
        *shares, correlation = np.mean([measure_paper(sampling, seed) for seed in range(n_runs)], axis=0)
        show(sampling, *percents(shares), f"{correlation:.2f}")


def main():
    parts = ["intervals", "widening", "sets", "paper"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="CSV files and their index.json")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, default=3, help="splits of each table")
    parser.add_argument("--runs", type=int, default=10, help="samples of the paper's function")
    parser.add_argument("--cache", type=Path, help="a folder for the peers' intervals")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # remarks on single fits, such as the cap on bags
    tables, seeds = list(load_tables(arguments.folder, arguments.tables)), range(arguments.seeds)
    numeric = [table for table in tables if table.task == "regression"]
    if "intervals" in arguments.parts and numeric:
        intervals(numeric, seeds, arguments.cache)
    if "widening" in arguments.parts and numeric:
        widening(numeric, seeds)
    if "sets" in arguments.parts and len(numeric) < len(tables):
        sets([table for table in tables if table.task != "regression"], seeds)
    if "paper" in arguments.parts:
        paper(arguments.runs)


if __name__ == "__main__":
    main()
