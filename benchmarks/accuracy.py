"""Loss against fit time: our efforts and the peers' defaults, side by side on the same cores.

    python benchmarks/accuracy.py SUITE [--use check] [--learners 0.05 1 30 max LightGBM CatBoost ...]
                                        [--tables NAME ...] [--csv FILE] [--chart PNG]

A number is an effort, and "max" is that effort for 60 s on one core, on the tables that AutoGluon ran.
Bagged CatBoost and AutoGluon take hours, so their losses on the same split come from the suite's peers.csv.
What `--csv` already holds is not measured again. RealMLP needs `pip install pytabkit`.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _learners import LEARNERS, loss_of, make_learner
from _tables import load_tables, split, suite_names
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score

YARDSTICK = "bagged_catboost"


def measure(table, name):
    train, test = split(len(table.y), 0)
    if name in LEARNERS:
        model, X = make_learner(name, table, 0)
    else:
        effort = (
            {"effort": "max", "time_limit": 60, "n_jobs": 1} if name == "max" else {"effort": float(name)}
        )
        model, X = make_learner("neuralbag", table, 0, **effort)
    X_train, X_test, y, seconds = X.iloc[train], X.iloc[test], table.y[test], []
    while sum(seconds) < 0.3 and len(seconds) < 3:  # the quickest fits are timed more than once
        start = time.perf_counter()
        model.fit(X_train, table.y[train])
        seconds.append(time.perf_counter() - start)
    loss = arena_error = loss_of(model, table.task, X_test, y)
    if len(getattr(model, "classes_", ())) == 2:
        arena_error = 1 - roc_auc_score(y == model.classes_[1], model.predict_proba(X_test)[:, 1])
    found = {"seconds": min(seconds), "loss": loss, "arena_error": arena_error}
    return {"table": table.name, "learner": name, **found, "estimate": getattr(model, "oob_loss_", np.nan)}


def compared(ours, theirs):
    ratios = (ours / theirs).dropna()
    won = f"{(ratios < 1).sum()} of {len(ratios)}"
    return f"{gmean(ratios):.3f} | {ratios.median():.3f} | {won} | {ratios.max():.3f}"


def print_tables(results, peers, arena):
    loss, error, seconds, estimate = (
        results.pivot(index="table", columns="learner", values=name)[results.learner.unique()]
        for name in ("loss", "arena_error", "seconds", "estimate")
    )
    theirs = peers.pivot(index="table", columns="peer", values="loss").reindex(loss.index)
    errors = peers.pivot(index="table", columns="peer", values="arena_error").reindex(arena)
    for title, ours, yardstick in [
        ("bagged CatBoost", loss.join(theirs["neuralbag_0.1.0"]), theirs[YARDSTICK]),
        ("default LightGBM", loss, loss.get("LightGBM", theirs.lightgbm)),
        ("AutoGluon in 60 s", loss, theirs.autogluon_60s),
        ("bagged CatBoost, in TabArena's metrics", error, errors[YARDSTICK]),
    ]:
        print(f"\n| over {title} | loss | median | tables won | worst |\n" + "|---" * 5 + "|")
        for name in ours:
            if (ours[name] / yardstick).notna().any():
                print(f"| {name} | {compared(ours[name], yardstick)} |")
    timed = [name for name in ("LightGBM", "CatBoost", "1") if name in seconds]
    print("\n| | seconds |", *(f"over {name} |" for name in timed), "estimate over test loss, median |")
    print("|---" * (len(timed) + 3) + "|")
    for name in seconds:
        ratios = [f"{gmean((seconds[name] / seconds[peer]).dropna()):.3g} |" for peer in timed]
        print(
            f"| {name} | {gmean(seconds[name].dropna()):.3g} |",
            *ratios,
            f"{(estimate / loss)[name].median():.3f} |",
        )
    print("\n" + loss.div(theirs[YARDSTICK], axis=0).round(3).to_string())


def draw(results, peers, path):
    from matplotlib.figure import Figure

    theirs = peers[peers.peer == YARDSTICK].set_index("table")
    results = results.assign(ratio=results.loss / results.table.map(theirs.loss)).dropna(subset="ratio")
    points = results[results.learner != "max"].groupby("learner")[["seconds", "ratio"]].agg(gmean)
    ours = points[~points.index.isin(LEARNERS)].sort_values("seconds")
    # It was timed on one core of another machine: place it by its time over default CatBoost's there.
    slowdown = theirs.cpu_seconds / peers[peers.peer == "catboost"].set_index("table").cpu_seconds
    points.loc["bagged CatBoost"] = points.seconds["CatBoost"] * gmean(slowdown[results.table.unique()]), 1

    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = figure.subplots()
    ax.axhline(1, color="0.85", zorder=0)
    ax.plot(ours.seconds, ours.ratio, color="C3")
    for name, point in points.iterrows():
        colour, label, above = ("C3", f"effort={name}", -16) if name in ours.index else ("0.3", name, 9)
        ax.scatter(*point, s=60, color=colour, zorder=3)
        ax.annotate(label, point, xytext=(0, above), textcoords="offset points", ha="center", color=colour)
    ax.set(xscale="log", xlabel="fit time on 2 cores", ylabel="test loss over bagged CatBoost's")
    title = f"neuralbag (red) and its peers on {results.table.nunique()} check tables"
    ax.set_title(f"{title}\n(geometric means; lower left is better)", fontsize=10)
    ax.xaxis.set_major_formatter("{x:g} s"), ax.margins(0.12), ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--use", choices=["tune", "check"], default="check")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--learners", nargs="+", default=["0.05", "1", "30", "max", "LightGBM", "CatBoost"])
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--chart")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    peers = pd.read_csv(options.suite / "peers.csv")
    tables = list(load_tables(options.suite, options.tables or suite_names(options.suite, options.use)))
    kept = options.csv and options.csv.exists()
    results = pd.read_csv(options.csv, dtype={"learner": str}).to_dict("records") if kept else []
    for name in {name if name in LEARNERS else "0.3" for name in options.learners}:
        measure(min(tables, key=lambda table: table.X.size), name)  # imports and compiling are not fit time
    for table in tables:
        for name in options.learners:
            wanted = name != "max" or table.name in set(peers.table[peers.peer == "autogluon_60s"])
            if wanted and not any((row["table"], row["learner"]) == (table.name, name) for row in results):
                results.append(measure(table, name))
                if options.csv:
                    pd.DataFrame(results).to_csv(options.csv, index=False)
    print_tables(pd.DataFrame(results), peers, suite_names(options.suite, None, ["tabarena"]))
    if options.chart:
        draw(pd.DataFrame(results), peers, options.chart)
