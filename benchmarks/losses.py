"""Other losses, quantiles and constraints, beside boosted trees that are given the same.

    python benchmarks/losses.py SUITE [--use check] [--parts deviance quantiles monotone]

The peers learn at a rate of 0.05, and stop 50 rounds after their best on a fifth of the training rows.
"""

import argparse
import time
import warnings
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from _learners import loss_of, make_learner
from _tables import load_tables, split, suite_names
from scipy.stats import gmean
from sklearn import metrics

LEVELS = (0.1, 0.5, 0.9)
LOSSES = {  # the metric, LightGBM's objective and CatBoost's
    "absolute_error": (metrics.mean_absolute_error, "l1", "MAE"),
    "squared_log_error": (metrics.root_mean_squared_log_error, "l2", "RMSE"),
    "poisson": (metrics.mean_poisson_deviance, "poisson", "Poisson"),
    "tweedie": (partial(metrics.mean_tweedie_deviance, power=1.5), "tweedie", "Tweedie:variance_power=1.5"),
    "gamma": (metrics.mean_gamma_deviance, "gamma", "Tweedie:variance_power=1.99"),  # it has no gamma
}
# What an analyst would impose: risk rises with arrears, and price with size and quality.
CONSTRAINTS = {
    "heloc": {"ExternalRiskEstimate": 1, "AverageMInFile": 1, "NetFractionRevolvingBurden": -1},
    "credit_card_default": {"PAY_0": 1, "PAY_2": 1, "PAY_3": 1, "LIMIT_BAL": -1},
    "king_county_houses": {"sqft_living": 1, "grade": 1, "condition": 1, "view": 1},
}


def stopped_early(name, table, **parameters):
    """The fitted peer, and the test rows as it takes them."""
    (train, test), n_trees = split(len(table.y), 0), {"n_estimators": 3000, "learning_rate": 0.05}
    (model, X), (held, used) = (
        make_learner(name, table, 0, **n_trees, **parameters),
        np.split(train, [len(train) // 5]),
    )
    stop = (
        {"early_stopping_rounds": 50}
        if name == "CatBoost"
        else {"callbacks": [lightgbm.early_stopping(50, verbose=False)]}
    )
    return model.fit(X.iloc[used], table.y[used], eval_set=[(X.iloc[held], table.y[held])], **stop), X.iloc[
        test
    ]


def ours(table, **parameters):
    (train, test), (model, X) = split(len(table.y), 0), make_learner("neuralbag", table, 0, **parameters)
    return model.fit(X.iloc[train], table.y[train]), X.iloc[test], table.y[test]


def deviances(table):
    for loss, (metric, *objectives) in LOSSES.items():
        if loss == "gamma" and table.y.min() <= 0:
            continue
        model, X, y = ours(table, loss=loss)
        found, unit = {"neuralbag": metric(y, model.predict(X))}, table.y.mean()
        logs = loss == "squared_log_error"  # else in units of the mean, where CatBoost's log link starts
        scaled = table._replace(y=np.log1p(table.y) if logs else table.y / unit)
        for name, objective in zip(("LightGBM", "CatBoost"), objectives, strict=True):
            peer, X = stopped_early(name, scaled, objective=objective)
            found[name] = metric(y, np.expm1(peer.predict(X).clip(0)) if logs else peer.predict(X) * unit)
        yield {"table": table.name, "loss": loss} | {
            name: v / min(found.values()) for name, v in found.items()
        }


def quantiles(table):
    start = time.perf_counter()
    model, X, y = ours(table)
    found, middle = model.predict_quantiles(X, LEVELS).T, time.perf_counter()
    peers = (stopped_early("LightGBM", table, objective="quantile", alpha=level) for level in LEVELS)
    theirs, end = [peer.predict(rows) for peer, rows in peers], time.perf_counter()
    pinball = [
        sum(metrics.mean_pinball_loss(y, own, alpha=level) for own, level in zip(each, LEVELS, strict=True))
        for each in (found, theirs)
    ]
    lower, upper = model.predict_interval(X).T
    inside = (lower <= y) & (y <= upper)
    fifths = [inside[rows].mean() for rows in np.array_split(np.argsort(model.predict(X)), 5)]
    ratios = {"pinball": pinball[0] / pinball[1], "time": (middle - start) / (end - middle)}
    about = {"table": table.name, "rows": len(table.y), "zeros": np.mean(table.y == 0)}
    return about | ratios | {"coverage": inside.mean(), "worst fifth": min(fifths)}


def constrained(table):
    signs = CONSTRAINTS[table.name]
    if table.name == "heloc":  # its signs are for the label that a high risk estimate goes with
        second = table.y == np.unique(table.y)[1]
        signs = {
            k: v * int(np.sign(np.corrcoef(table.X.ExternalRiskEstimate, second)[0, 1]))
            for k, v in signs.items()
        }
    free, bound = (
        loss_of(model, table.task, X, y) for model, X, y in (ours(table), ours(table, monotonic_cst=signs))
    )
    peer, X = stopped_early("LightGBM", table, monotone_constraints=[signs.get(name, 0) for name in table.X])
    theirs = loss_of(peer, table.task, X, table.y[split(len(table.y), 0)[1]])
    return {
        "table": table.name,
        "over our free model": bound / free,
        "over constrained LightGBM": bound / theirs,
    }


def show(rows):
    print((frame := pd.DataFrame(rows)).round(3).to_string(index=False), end="\n\n", flush=True)
    return frame


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite")
    parser.add_argument("--use", choices=["tune", "check"], default="check")
    parser.add_argument("--parts", nargs="+", default=["deviance", "quantiles", "monotone"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    def numeric(*tags):
        tables = load_tables(options.suite, suite_names(options.suite, options.use, tags))
        return [table for table in tables if table.task == "regression"]

    ours(min(numeric(), key=lambda table: table.X.size))  # compiling is not fit time
    if "deviance" in options.parts:
        found = show(row for table in numeric("skewed", "counts") for row in deviances(table))
        print(found.assign(won=found.neuralbag == 1).groupby("loss").won.agg(["sum", "size"]), end="\n\n")
    if "quantiles" in options.parts:
        found = show(map(quantiles, numeric()))
        print(found[["pinball", "time"]].agg(gmean), f"mean coverage {found.coverage.mean():.3f}\n", sep="\n")
    if "monotone" in options.parts:
        show(map(constrained, load_tables(options.suite, CONSTRAINTS)))
