"""Explanations against exact Shapley values and CatBoost's TreeSHAP, and what the drift checks cost.

    python benchmarks/explanations.py [--tables FOLDER --names NAME ...]

Without tables it makes up one of 20 columns. Everything runs on one thread, and times are CPU times.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from math import comb
from unittest.mock import patch

import numpy as np
import pandas as pd
from _tables import Table, load_tables, split
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from sklearn.datasets import make_friedman1

from neuralbag import NeuralBagClassifier, NeuralBagRegressor
from neuralbag._inspection import shapley

EXACT_COLUMNS, BACKGROUND = 10, 32


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        function()
    return (time.process_time() - start) / repeats


def exact_values(predict: Callable, row: pd.DataFrame, background: pd.DataFrame, free: np.ndarray):
    """From every coalition of the `free` columns. The others are the same in the row and the background."""
    n, subsets = len(free), np.arange(2 ** len(free))
    members = (subsets[:, None] >> np.arange(n) & 1).astype(bool)
    mixed = background.iloc[np.tile(np.arange(len(background)), len(subsets))].reset_index(drop=True)
    for own, name in zip(members.T, free, strict=True):
        mixed.loc[own.repeat(len(background)), name] = row[name].iloc[0]
    worth = predict(mixed).reshape(len(subsets), -1).mean(axis=1)
    weights = np.array([1 / (n * comb(n - 1, min(size, n - 1))) for size in members.sum(axis=1)])
    return np.array([np.sum(weights * (worth[subsets | 1 << j] - worth)) for j in range(n)])


def error_against_exact(model, X: pd.DataFrame, rows: pd.DataFrame) -> float:
    """The summed distance from the exact values over their summed size, with the most important columns."""
    free = X.columns[np.argsort(-model.feature_importances_)[:EXACT_COLUMNS]]
    predict = (lambda X: model.predict_proba(X)[:, 1]) if hasattr(model, "classes_") else model.predict
    missed = size = 0.0
    for i in range(len(rows)):
        row, background = rows.iloc[[i]], X.sample(BACKGROUND, random_state=i)
        for name in X.columns.difference(free):
            background[name] = row[name].iloc[[0] * BACKGROUND].array
        exact = exact_values(predict, row, background, free)
        found = model.explain(row, background)["values"][0, X.columns.get_indexer(free)]
        missed, size = missed + np.abs(found - exact).sum(), size + np.abs(exact).sum()
    return missed / size


def error_by_default(model, rows: pd.DataFrame) -> float:
    """The same measure with the stored background and every column, against 32 times as many orders."""
    found = model.explain(rows)["values"]
    with patch.object(shapley, "TRIPS", 32 * shapley.TRIPS):
        settled = model.explain(rows)["values"]
    return np.abs(found - settled).sum() / np.abs(settled).sum()


def cost_of_checks(model, X: pd.DataFrame, method: str) -> float:
    """The time of one call over that of the same model without its checks, less 1."""
    bare = copy(model)
    bare._saved = replace(model._saved, model=replace(model._model, novelty=None))
    bare._encode = lambda X: bare._model.encoding.encode(X)
    rounds = [[seconds(lambda m=m: getattr(m, method)(X), 20) for m in (model, bare)] for _ in range(15)]
    checked, unchecked = np.min(rounds, axis=0)
    return checked / unchecked - 1


def measure(table: Table, n_exact: int, n_timed: int) -> dict[str, object]:
    train, test = split(len(table.y), 0)
    X, y, rows = table.X.iloc[train], table.y[train], table.X.iloc[test[:n_timed]]
    classes = table.task == "classification"
    model = (NeuralBagClassifier if classes else NeuralBagRegressor)(random_state=0, n_jobs=1).fit(X, y)
    text = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    pool, asked = (
        Pool(part.fillna(dict.fromkeys(text, "")), labels, cat_features=text)
        for part, labels in [(X, y), (rows, None)]
    )
    peer = CatBoostClassifier if classes else CatBoostRegressor
    peer = peer(random_seed=0, verbose=0, allow_writing_files=False, thread_count=1).fit(pool)
    tree_shap = seconds(lambda: peer.get_feature_importance(asked, type="ShapValues", thread_count=1))
    costs = {"predict, 1 row": ("predict", 1), "predict, 100 rows": ("predict", 100)}
    costs |= {} if classes else {"interval, 1 row": ("predict_interval", 1)}
    return {
        "table": table.name,
        "columns": X.shape[1],
        "error, stored": f"{error_by_default(model, rows[:20]):.1%}",
        "error, given": f"{error_against_exact(model, X, rows[:n_exact]):.1%}",
        "ms a row": round(1e3 * seconds(lambda: model.explain(rows)) / len(rows), 2),
        "TreeSHAP": round(1e3 * tree_shap / len(rows), 2),
        **{name: f"{cost_of_checks(model, rows[:n], method):+.1%}" for name, (method, n) in costs.items()},
    }


def made_up() -> Table:
    X, y = make_friedman1(5_000, 20, noise=1, random_state=0)
    return Table("friedman1", "regression", pd.DataFrame(X).add_prefix("x"), y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", help="a folder with an index.json")
    parser.add_argument("--names", nargs="+", help="tables of regression or of two classes")
    parser.add_argument("--exact-rows", type=int, default=10)
    parser.add_argument(
        "--timed-rows", type=int, default=1_000, help="TreeSHAP has a fixed cost, so use many"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tables = load_tables(args.tables, args.names) if args.tables else [made_up()]
    results = [measure(table, args.exact_rows, args.timed_rows) for table in tables]
    print(pd.DataFrame(results).fillna("").to_string(index=False))
