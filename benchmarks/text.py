"""Free text and sparse matrices, beside the usual recipes.

    python benchmarks/text.py FOLDER [--parts tables matrix memory] [--peers NAME ...] [--cache FILE]

FOLDER is as in _tables.py, and its index gives each table's `text` columns. neuralbag is not told of them.
Every learner gets one thread, and times are CPU seconds. Without --peers, the only peer is CatBoost on
TF-IDF as recorded in FOLDER/peers.csv, whose times are from another day.
"""

import argparse
import json
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from _learners import loss_of
from _tables import load_tables, split
from scipy import sparse
from scipy.stats import gmean
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from neuralbag import NeuralBagClassifier, NeuralBagRegressor

PEERS = ("tfidf_catboost", "text_catboost")


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def ours(task):
    return (NeuralBagClassifier if task == "classification" else NeuralBagRegressor)(n_jobs=1, random_state=0)


def run_peer(peer, table, texts, train, test):
    """Default CatBoost, with each text as a category and also as 30 numbers, or as one of `text_features`."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = list(table.X.select_dtypes(exclude=["number", "bool"]))
    X, start, added = table.X.fillna(dict.fromkeys(categories, "missing")), time.process_time(), {}
    for name in texts:
        if peer == "text_catboost":
            added[f"{name} as text"] = X[name]
        else:
            reduced = make_pipeline(TfidfVectorizer(), TruncatedSVD(30, random_state=0)).fit(
                X[name].iloc[train]
            )
            added |= {f"{name} {j}": column for j, column in enumerate(reduced.transform(X[name]).T)}
    X, kind = X.assign(**added), CatBoostClassifier if table.task == "classification" else CatBoostRegressor
    model = kind(random_seed=0, thread_count=1, verbose=0, allow_writing_files=False)
    text_features = list(added) if peer == "text_catboost" else None
    model.fit(X.iloc[train], table.y[train], cat_features=categories, text_features=text_features)
    seconds = time.process_time() - start
    return loss_of(model, table.task, X.iloc[test], table.y[test]), seconds


def read_results(path):
    rows = pd.read_csv(path).itertuples() if path and path.exists() else ()
    return {(row.table, row.peer): (row.loss, row.cpu_seconds) for row in rows}


def tables(arguments):
    index = json.loads((arguments.folder / "index.json").read_text())
    texts = {entry["name"]: entry["text"] for entry in index if entry.get("text")}
    recorded, measured, lines = (
        read_results(arguments.folder / "peers.csv"),
        read_results(arguments.cache),
        {},
    )
    for table in load_tables(arguments.folder, arguments.tables or list(texts)):
        train, test = split(len(table.y), 0)
        model, seconds = timed(ours(table.task).fit, table.X.iloc[train], table.y[train])
        loss = loss_of(model, table.task, table.X.iloc[test], table.y[test])
        line = lines[table.name] = {"loss": loss, "seconds": seconds, "oob/test": model.oob_loss_ / loss}
        if known := recorded.get((table.name, PEERS[0])):
            line |= {"loss/recorded": loss / known[0], "time/recorded": seconds / known[1]}
        for peer in PEERS:
            if peer in arguments.peers and (table.name, peer) not in measured:
                measured[table.name, peer] = run_peer(peer, table, texts[table.name], train, test)
                if arguments.cache:
                    rows = [(*key, *result) for key, result in measured.items()]
                    columns = ["table", "peer", "loss", "cpu_seconds"]
                    pd.DataFrame(rows, columns=columns).to_csv(arguments.cache, index=False)
            if known := measured.get((table.name, peer)):
                line |= {f"loss/{peer}": loss / known[0], f"time/{peer}": seconds / known[1]}
    results = pd.DataFrame(lines).T
    ratios = results.filter(like="/")
    summary = {"geometric mean": ratios.apply(gmean), "median": ratios.median(), "most": ratios.max()}
    print(pd.concat([results, pd.DataFrame(summary).T]).to_string(float_format="{:.3f}".format, na_rep=""))


def matrix(arguments):
    [table] = load_tables(arguments.folder, ["clothing_reviews"])
    text = (table.X["Title"].fillna("") + " " + table.X["Review Text"].fillna("")).to_numpy()
    train, test = split(len(text), 0)
    X = TfidfVectorizer().fit(text[train]).transform(text)
    for model in (ours(table.task), LogisticRegressionCV(scoring="neg_log_loss", max_iter=1_000)):
        _, seconds = timed(model.fit, X[train], table.y[train])
        loss = loss_of(model, table.task, X[test], table.y[test])
        print(f"TF-IDF matrix, {type(model).__name__}: log loss {loss:.4f} in {seconds:.2f} s")


def large_fit(skew):
    """100,000 rows of 50 entries in 1,000,000 columns, which are equally common at a `skew` of 1."""
    rng, n_rows, n_columns = np.random.default_rng(0), 110_000, 1_000_000
    columns = (n_columns * rng.random(50 * n_rows) ** skew).astype(np.int32)
    X = sparse.csr_array((np.ones(len(columns)), columns, 50 * np.arange(n_rows + 1)), (n_rows, n_columns))
    y = X @ rng.normal(size=n_columns) + rng.normal(size=n_rows)
    model, seconds = timed(ours("regression").fit, X[:100_000], y[:100_000])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # in Linux's units
    scores = f"R² {model.score(X[100_000:], y[100_000:]):.3f}, out of bag {model.oob_score_:.3f}"
    return f"Large matrix, skew {skew}: the process peaks at {peak:.2f} GB; {seconds:.1f} s; {scores}"


def memory(arguments):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print(*pool.map(large_fit, (1, 4)), sep="\n")


def main():
    parts = {part.__name__: part for part in (memory, tables, matrix)}  # a child inherits its parent's peak
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--tables", nargs="+", help="by default, all that have text")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[], help="run these, which is slow")
    parser.add_argument("--cache", type=Path, help="a CSV file that keeps those runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ours("regression").fit(np.eye(20), np.arange(20))  # loads the kernels
    with threadpool_limits(1):
        for name, part in parts.items():
            if name in arguments.parts:
                part(arguments)


if __name__ == "__main__":
    main()
