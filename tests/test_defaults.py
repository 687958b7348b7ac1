"""What one untuned `fit` does: accuracy, honesty, size, the race and the limits on time and epochs."""

import tracemalloc
from itertools import count
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
from fault_tools import bag_predictions
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, NoiseRule, WindowRule
from neuralbag._fit import waves
from neuralbag._fit.recipe import Recipe
from neuralbag._utils import jit as _jit

SMALL = {"networks": [Network(hidden=(8,))], "random_state": 0}


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    return NeuralBagRegressor(random_state=0).fit(X[:1000], y[:1000]), X, y


def test_defaults_beat_boosted_trees_on_a_smooth_table(friedman):
    model, X, y = friedman
    peer = HistGradientBoostingRegressor(random_state=0).fit(X[:1000], y[:1000])
    ours, theirs = (root_mean_squared_error(y[1000:], each.predict(X[1000:])) for each in (model, peer))
    assert ours < 0.8 * theirs
    assert abs(model.oob_loss_ - ours) < 3 * model.oob_loss_se_ < 0.15 * ours


def test_a_default_wave_leaves_each_row_out_twice_and_the_race_drops_candidates(friedman):
    model = friedman[0]
    assert model._model.info.left_out.sum(axis=0).min() >= 2
    assert model.members_["weight"].sum() == pytest.approx(1)
    losers = [position for position, curve in enumerate(model.epoch_curves_) if curve.raced]
    assert losers
    assert not set(losers) & set(model.members_["network"])


@pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier])
def test_pure_noise_gives_a_constant_guess_and_says_so(kind):
    scores, ratios, told = [], [], 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2150, 20)), rng.permutation(2150) % 2
        model = kind(random_state=seed).fit(X[:150], y[:150])
        if kind is NeuralBagRegressor:
            ratios.append(root_mean_squared_error(y[150:], model.predict(X[150:])) / 0.5)
        else:
            ratios.append(log_loss(y[150:], model.predict_proba(X[150:])) / np.log(2))
        scores.append(model.oob_score_ - 0.5 * (kind is NeuralBagClassifier))
        told += any("No skill" in note for note in model.notes_)
    assert np.mean(ratios) < 1.03
    assert np.mean(scores) < (0.02 if kind is NeuralBagRegressor else 0.05)
    assert told >= 5


def test_a_category_with_thousands_of_levels_is_learned():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(1500, size=10_000), rng.normal(size=10_000)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": x})
    y = rng.normal(size=1500)[codes] + np.sin(2 * x) + rng.normal(0, 0.3, 10_000)
    assert (
        NeuralBagRegressor(max_epochs=30, random_state=0).fit(X[:9000], y[:9000]).score(X[9000:], y[9000:])
        > 0.85
    )


@pytest.mark.parametrize("rule", [NoiseRule(0.002, pilot=8), WindowRule(2, 12)])
def test_waves_are_added_until_the_rule_is_content(rule):
    X, y = make_friedman1(150, noise=2, random_state=0)
    model = NeuralBagRegressor(n_estimators=rule, max_estimators=400, **SMALL).fit(X, y)
    wave = 2 * round(1 / model._model.info.left_out.mean())
    assert wave < model.n_estimators_ < rule.decide(model.size_curve_).stopped_at + wave


def test_a_cap_that_holds_the_model_back_is_named():
    X, y = make_friedman1(150, random_state=0)
    with pytest.warns(UserWarning, match="cap of 3 epochs"):
        NeuralBagRegressor(max_epochs=3, **SMALL).fit(X, y)
    with pytest.warns(UserWarning, match="max_estimators"):
        model = NeuralBagRegressor(n_estimators=NoiseRule(1e-6), max_estimators=21, **SMALL).fit(X, y)
    assert model.n_estimators_ == 21


@pytest.mark.parametrize("patience", [3, 20])
def test_a_wave_stops_exactly_patience_epochs_after_its_best(patience):
    X, y = make_friedman1(100, noise=5, random_state=0)
    losses = NeuralBagRegressor(patience=patience, **SMALL).fit(X, y).epoch_curves_[0].losses
    assert len(losses) == losses.argmin() + 1 + patience


def test_the_time_limit_returns_the_best_so_far(monkeypatch):
    X, y = make_friedman1(300, random_state=0)
    ticks = count()

    class Clock:  # a tenth of a second passes at each look
        monotonic = staticmethod(lambda: next(ticks) / 10)

    monkeypatch.setattr(_jit, "time", Clock)
    start = _jit.clock()
    model = NeuralBagRegressor(max_epochs=10**6, patience=None, time_limit=30, random_state=0).fit(X, y)
    assert 27 < _jit.clock() - start < 33
    assert model.score(X, y) > 0.8
    assert any("time limit" in note for note in model.notes_)


def test_compiling_uses_up_no_time_limit(monkeypatch):
    monkeypatch.setattr(_jit, "time", SimpleNamespace(monotonic=lambda: 0))  # only compiling moves it now
    before = _jit.clock()
    numba.njit(lambda x: x + 1)(1)
    assert _jit.clock() < before


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_memory_does_not_grow_with_the_epochs(monkeypatch):
    monkeypatch.setattr(waves, "_CHUNK_BYTES", 2**18)
    (X, y), peaks = make_friedman1(200, random_state=0), []
    for epochs in (200, 4000):  # keeping every prediction would take 12 MB more
        tracemalloc.start()
        NeuralBagRegressor(
            max_epochs=epochs, patience=None, n_estimators=20, sampling="bootstrap", **SMALL
        ).fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2**19


def test_a_table_with_more_rows_than_are_scored_still_predicts_each_out_of_bag(monkeypatch):
    monkeypatch.setattr(NeuralBagRegressor, "_recipe", Recipe(most_scored_rows=400))
    monkeypatch.setattr("neuralbag._model.ensemble._WIDENED_ROWS", 600)
    X, y = make_friedman1(2000, noise=1, random_state=0)
    model = NeuralBagRegressor(**SMALL).fit(X, y)
    left_out, by_bag = model._model.info.left_out, bag_predictions(model, X)[..., 0]
    assert_allclose(model.oob_prediction_, (left_out * by_bag).sum(axis=0) / left_out.sum(axis=0), atol=1.5)
    assert abs(model.oob_loss_ - root_mean_squared_error(y, model.oob_prediction_)) < 3 * model.oob_loss_se_
