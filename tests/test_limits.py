"""What is too large is refused at once, with the figure and the remedy."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from fault_tools import numbers, quick, strict

from neuralbag import AutoBaggingRegressor, Network, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._fit import limits

pytestmark = strict


@contextmanager
def peak_bytes():
    peak = []
    tracemalloc.start()
    try:
        yield peak
        peak.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((4, 20_001), {}, "20,001 columns and the limit is 20,000. Select fewer"),
        ((40, 3), {"networks": [Network(hidden=(10**6, 10**6))]}, "limit is 100,000,000. Use narrower"),
        ((40, 3), {"n_estimators": 10**9}, "1,000,000,000 and the limit is 10,000. Use fewer"),
        ((40, 3), {"networks": [Network(hidden=(9000, 9000))]}, "need about 3..* has 8.0 GB. Use a smaller"),
    ],
)
def test_too_large_a_fit_is_refused_before_it_allocates(shape, settings, message, monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 8e9)
    X, y = numbers(*shape)
    with peak_bytes() as peak, pytest.raises(ValueError, match=message):
        quick(NeuralBagRegressor, **settings).fit(X, y)
    assert peak[0] < 10**7


def test_too_large_a_table_is_refused_before_it_is_encoded(monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 1e7)
    X = np.broadcast_to(np.arange(50_000.0)[:, None], (50_000, 200))
    with peak_bytes() as peak, pytest.raises(ValueError, match=r"50,000 rows of 200 columns.*Use fewer rows"):
        quick(NeuralBagRegressor).fit(X, X[:, 0])
    assert peak[0] < X.size


def test_too_many_classes():
    with pytest.raises(ValueError, match=r"5,000 classes and the limit is 4,096.*use regression"):
        NeuralBagClassifier().fit(numbers(5000)[0], np.arange(5000))


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "hidden"), [(100_000, 0, (4,)), (200, 0, (512, 512)), (10_000, 40, (4,))]
)
def test_the_estimate_of_memory_is_near_the_measured_peak(n_rows, n_classes, hidden, monkeypatch):
    (X, y), estimates, estimate = numbers(n_rows), [], limits.memory_needed
    kind, y = (NeuralBagClassifier, np.arange(n_rows) % n_classes) if n_classes else (NeuralBagRegressor, y)
    model = quick(kind, networks=[Network(hidden=hidden)], max_epochs=1).fit(X[:100], y[:100])
    monkeypatch.setattr(limits, "memory_needed", lambda *given: estimates.append(estimate(*given)) or 0)
    with peak_bytes() as peak:
        model.fit(X, y)
    assert 0.5 < estimates[0] / peak[0] < 1.5


@pytest.mark.parametrize(
    "model", [quick(NeuralBagRegressor, n_estimators=2, max_epochs=1), AutoBaggingRegressor(n_estimators=1)]
)
def test_a_million_distinct_strings(model):
    y = np.arange(10**6) % 2.0
    X = pd.DataFrame({"key": pd.Series(np.arange(10**6)).astype(str).radd("key "), "x": y})
    with peak_bytes() as peak:
        model.fit(X, y)
    assert peak[0] < 5e8 and model.oob_score_ > 0.9
