"""Small tables, quick estimators and child processes, for the tests of faults."""

import multiprocessing

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._losses import loss_for
from neuralbag._oob.rows import ScoredRows

SMALL = [Network(hidden=(8,), learning_rate=0.03)]

# A setting that held a quick model back is expected here. Any other warning is a fault.
strict = pytest.mark.filterwarnings(
    "error", "ignore:.*may be more accurate", "ignore:.*left out by no bag", "ignore:.*in every bag"
)
can_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
both_kinds = pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier])


def quick(kind, **settings):
    return kind(**{"networks": SMALL, "n_estimators": 16, "max_epochs": 12, "random_state": 0} | settings)


def numbers(n_rows=120, n_columns=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] + rng.normal(0, 0.2, n_rows)


def houses(n_rows=150, seed=0):
    """Numbers with gaps, few and many levels, and a date."""
    rng = np.random.default_rng(seed)
    area, day = rng.uniform(30, 200, n_rows), rng.integers(1500, size=n_rows)
    X = pd.DataFrame(
        {
            "area": np.where(rng.random(n_rows) < 0.1, np.nan, area),
            "town": rng.choice(np.array(["Bern", "Graz", "Lyon", None]), n_rows),
            "street": [f"street {k}" for k in rng.integers(12, size=n_rows)],
            "sold_on": np.datetime64("2020-01-01", "s") + day * np.timedelta64(1, "D"),
        }
    )
    return X, 3 * area + 80 * np.asarray(X.town == "Bern", bool) + day / 10 + rng.normal(0, 30, n_rows)


def target_for(model, y):
    """`y`, or for a classifier whether it is above its median."""
    return np.where(y > np.median(y), "high", "low") if is_classifier(model) else y


def fitted(model, X, y, *more):
    return model.fit(X, target_for(model, y), *more)


def answers(model, X, level=0.8):
    """Side by side: predictions and both kinds of interval, or probabilities and sets."""
    if is_classifier(model):
        sets = [model.predict_set(X, level)] if hasattr(model, "predict_set") else []
        return np.column_stack([model.predict_proba(X), *sets])
    kinds = ("prediction", "confidence")[: model.n_estimators_] if hasattr(model, "predict_interval") else ()
    return np.column_stack([model.predict(X), *(model.predict_interval(X, level, kind) for kind in kinds)])


def bag_predictions(estimator, X):
    """(n_bags, n_rows, n_outputs)."""
    model = estimator._model
    return model.target.restore(model.ensemble.bag_outputs(model.encode(X)))


def scored_rows(targets, n_classes=0, weights=None, groups=None):
    positions = np.arange(len(targets))
    weights, groups = (
        np.ones(len(targets)) if weights is None else weights,
        positions if groups is None else groups,
    )
    return ScoredRows(positions, 1.0 * targets, weights, weights, groups, loss_for(n_classes))


def out_of_bag(model):
    return model.oob_decision_function_ if is_classifier(model) else model.oob_prediction_


def in_a_fork(function, seconds=30):
    """The exit code of a child that calls `function`: 0, 1 after an error, or minus a signal's number."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(seconds)
    code = child.exitcode
    child.kill()
    child.join()
    return code
