"""Is the reported error what new rows show? On real tables, and on pure noise.

python benchmarks/honesty.py SUITE [--splits 10]
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from _learners import loss_of, make_learner
from _tables import Table, load_tables, split, suite_names
from sklearn.dummy import DummyClassifier, DummyRegressor


def pooled(losses, task):
    return np.sqrt(np.mean(np.square(losses))) if task == "regression" else np.mean(losses)


def real_tables(folder, n_splits):
    print("| table | `oob_loss_` | `oob_loss_se_` | test loss | ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for table in load_tables(folder, suite_names(folder, "check")):
        rows = []
        for seed in range(n_splits):
            (train, test), (model, X) = split(len(table.y), seed), make_learner("neuralbag", table, seed)
            model.fit(X.iloc[train], table.y[train])
            rows.append(
                (model.oob_loss_, model.oob_loss_se_, loss_of(model, table.task, X.iloc[test], table.y[test]))
            )
        claimed, se, shown = (pooled(column, table.task) for column in zip(*rows, strict=True))
        ratios.append(claimed / shown)
        print(f"| {table.name} | {claimed:.5g} | {se:.2g} | {shown:.5g} | {ratios[-1]:.3f} |", flush=True)
    print(f"| geometric mean | | | | {np.exp(np.log(ratios).mean()):.3f} |")
    print(f"| median | | | | {np.median(ratios):.3f} |\n")


def noise(n_repeats=3, n_test=4000):
    print(
        "| pure noise | mean `oob_score_` | test loss over a constant guess's | the worst fit's |\n"
        + "|---" * 4
        + "|"
    )
    for task, constant in (("regression", DummyRegressor()), ("classification", DummyClassifier())):
        scores, ratios = [], []
        for seed, (n, width, _) in enumerate(product((100, 300, 1000), (5, 30, 200), range(n_repeats))):
            rng = np.random.default_rng(seed)
            y = rng.normal(size=n + n_test) if task == "regression" else rng.permutation(n + n_test) % 2
            model, X = make_learner(
                "neuralbag", Table("", task, pd.DataFrame(rng.normal(size=(len(y), width))), y), seed
            )
            ours, plain = (loss_of(each.fit(X[:n], y[:n]), task, X[n:], y[n:]) for each in (model, constant))
            scores.append(model.oob_score_), ratios.append(ours / plain)
        print(f"| {task} | {np.mean(scores):.3f} | {np.mean(ratios):.3f} | {max(ratios):.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", help="without it, only noise")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.suite:
        real_tables(options.suite, options.splits)
    noise()
