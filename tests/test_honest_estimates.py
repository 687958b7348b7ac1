"""Tables on which a fit could mislead: what it says of itself must hold."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from fault_tools import both_kinds, numbers, quick, target_for
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from neuralbag import Blocks, NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._cli import run
from neuralbag._fit import race
from neuralbag._fit.recipe import Recipe
from neuralbag._oob.copies import find_near_copies
from neuralbag.plots import PredictionDisplay

pytestmark = pytest.mark.filterwarnings("ignore:.*may be more accurate")


def test_near_copies_do_not_flatter_the_estimate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 8))
    y = X[:, 0] + rng.normal(0, 2, 2300)
    copies = X[:300].repeat(3, axis=0) + rng.normal(0, 0.01, (900, 8))
    model = NeuralBagRegressor(random_state=0).fit(copies, y[:300].repeat(3))
    assert model.oob_loss_ == pytest.approx(root_mean_squared_error(y[300:], model.predict(X[300:])), rel=0.1)
    lower, upper = model.predict_interval(X[300:]).T
    assert np.mean((lower <= y[300:]) & (y[300:] <= upper)) > 0.85
    assert any("600 rows are copies" in note for note in model.notes_)


@pytest.mark.parametrize("n_columns", [4, 60])
@pytest.mark.parametrize("how", ["every row", "the target too", "one class"])
def test_jittered_copies_are_joined_and_other_rows_are_not(n_columns, how):
    rng = np.random.default_rng(0)
    X, codes, y = rng.normal(size=(400, n_columns)), rng.integers(3, size=(400, 1)), rng.normal(size=400)
    rows = np.arange(400).repeat(3)
    if how == "one class":
        y, rows = 1.0 * (np.arange(400) < 60), np.r_[:400, np.arange(60).repeat(5)]
    assert find_near_copies([X], [codes], y) is None
    jitter = rng.normal(0, 0.003, (len(rows), n_columns + 1))
    groups = find_near_copies(
        [X[rows] + jitter[:, 1:]], [codes[rows]], y[rows] + jitter[:, 0] * (how == "the target too")
    )
    assert np.mean((groups[:, None] == groups) != (rows[:, None] == rows)) < 1e-4


def test_three_weighted_positives_still_give_a_ranking():
    areas = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = np.r_[np.arange(60) < 3, np.arange(1000) < 500]
        X = rng.normal(size=(1060, 3)) + 1.5 * y[:, None]
        model = NeuralBagClassifier(class_weight="balanced", random_state=seed).fit(X[:60], y[:60])
        areas.append(roc_auc_score(y[60:], model.predict_proba(X[60:])[:, 1]))
    assert min(areas) > 0.75 and np.mean(areas) > 0.9


@pytest.fixture(scope="module")
def claims():
    """Mostly zeros, and far noisier than the signal."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3))
    y = rng.poisson(0.06 * np.exp(0.5 * X[:, 0]))
    return quick(NeuralBagRegressor, n_estimators=8, max_epochs=6).fit(X, y), X, y


def test_a_small_but_clear_gain_is_skill(claims):
    model = claims[0]
    assert model.oob_loss_ + model.oob_loss_se_ > model._model.info.estimate.constant_loss
    assert not any("No skill" in note for note in model.notes_)


def test_the_display_covers_what_predict_interval_covers(claims):
    model, X, y = claims
    lower, upper = model.predict_interval(X).T
    shown = PredictionDisplay.from_estimator(model, X, y, ax=Figure().subplots())
    assert shown.coverage == pytest.approx(np.mean((lower <= y) & (y <= upper)), abs=0.03)


@pytest.mark.parametrize("classes", [False, True])
def test_the_terminal_and_the_page_give_one_figure(classes, tmp_path, capsys):
    X, y = numbers(200)
    y = y + np.random.default_rng(1).normal(size=200)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y > 0.5 if classes else y).round(3)
    table.to_csv(tmp_path / "t", index=False)
    assert run(f"fit {tmp_path}/t --target y --out {tmp_path}/m --max-epochs 20 --seed 0 --json".split()) == 0
    load(tmp_path / "m").report(
        tmp_path / "page",
        pd.read_csv(tmp_path / "t").drop(columns="y"),
        table.y,
    )
    key, label = ("roc_auc", "ROC AUC") if classes else ("mae", "MAE")
    shown = re.search(rf"{label}</dt><dd>([\d.]+)", (tmp_path / "page").read_text(encoding="utf-8"))[1]
    assert float(shown) == pytest.approx(json.loads(capsys.readouterr().out)[key], abs=5e-4)


@pytest.mark.parametrize("combine", ["best", "blend"])
def test_intervals_hold_their_predictions(combine):
    X = numbers(300)[0]
    model = quick(NeuralBagRegressor, combine=combine).fit(X, np.maximum(X[:, 0], 0))
    (lower, upper), predicted = model.predict_interval(X).T, model.predict(X)
    assert ((lower >= 0) & (lower <= predicted) & (predicted <= upper)).all()


@both_kinds
@pytest.mark.parametrize(("blocks", "share"), [(Blocks(400, 200), 0.3), (Blocks(10, 1), 0.6)])
def test_a_race_on_a_sample_keeps_runs_and_gaps_in_the_tables_own_rows(kind, blocks, share, monkeypatch):
    monkeypatch.setattr(kind, "_recipe", Recipe(race_rows=300))
    raced, train_wave = [], race.train_wave
    monkeypatch.setattr(race, "train_wave", lambda *given: raced.append(given) or train_wave(*given))
    time, model = np.arange(4000.0), kind(sampling=blocks, max_epochs=1, n_estimators=4, random_state=0)
    model.fit(time[:, None], target_for(model, np.sin(time)))
    _, sample, _, _, bags, *_ = raced[0]
    rows = np.searchsorted(model._model.encode(time[:, None]).numbers[:, 0], sample.inputs.numbers[:, 0])
    assert sample.n_rows < 400
    for trained, left_out in zip(bags.counts > 0, bags.out_of_bag, strict=True):
        assert trained.mean() > share and np.abs(rows[trained, None] - rows[left_out]).min() > blocks.gap


def test_a_large_table_gives_the_real_reason_for_its_few_bags(monkeypatch):
    monkeypatch.setattr(NeuralBagRegressor, "_recipe", Recipe(scales=Recipe.scales[-1:]))
    info = quick(NeuralBagRegressor, n_estimators="auto").fit(*numbers())._model.info
    assert "take too long" in info.why_no_more_bags


def test_a_network_prints_on_any_console():
    assert all(str(network).isascii() for network in Recipe.portfolio)


def test_a_table_without_a_mistake_gives_no_certainty_beyond_its_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=10_200)
    X = rng.normal(size=(len(y), 3)) + 8 * np.eye(3)[y]
    probabilities = NeuralBagClassifier(random_state=0).fit(X[:200], y[:200]).predict_proba(X[200:])
    labels = np.where(np.arange(10_000) % 500, y[200:], (y[200:] + 1) % 3)  # too rare for 200 rows to show
    entropy = -0.998 * np.log(0.998) - 0.002 * np.log(0.001)
    assert -np.log(probabilities[np.arange(10_000), labels]).mean() < 1.2 * entropy
    assert probabilities.min() > 1e-4 and np.allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("signal", [0, 1.7])
def test_under_class_weights_skill_is_judged_as_the_fit_was_asked(signal):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 1500, p=[0.85, 0.08, 0.05, 0.02])
    X = rng.normal(size=(1500, 4)) + signal * np.eye(4)[y]
    notes = NeuralBagClassifier(class_weight="balanced", effort=0.1, random_state=0).fit(X, y).notes_
    assert any("No skill" in note for note in notes) == (not signal)
