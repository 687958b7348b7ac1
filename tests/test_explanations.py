"""Shapley values against brute force, and what is built on them."""

import warnings
from itertools import product
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fault_tools import houses, numbers, quick, strict
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_selection import SelectFromModel

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, Periodic, load
from neuralbag._inspection import shapley
from neuralbag._networks.spec import TunedNetwork
from neuralbag.plots import SummaryDisplay, WaterfallDisplay

pytestmark = strict
X, PRICES = houses(400)
X = X.assign(rooms=np.arange(400) % 5, same=1.0)
PRICES = np.abs(PRICES) * (1 + X.rooms.to_numpy() * (X.town == "Graz").to_numpy(bool) / 4)
VIEWS = [TunedNetwork(hidden=(16,), learning_rate=0.03, views=("ranks", "counts", "crosses"))]
EMBEDDED = [
    TunedNetwork(
        hidden=(8, 8),
        embedding=Periodic(),
        scale_rate=1,
        screening=1,
        lookup_rate=1,
        views=("ranks", "counts"),
    ),
    TunedNetwork(hidden=(), learning_rate=0.1, log_link=1.5, views=("linear",)),
]
TASKS = {
    "embedded": (NeuralBagRegressor, {"networks": EMBEDDED, "combine": "best"}, PRICES),
    "number": (NeuralBagRegressor, {}, PRICES),
    "views": (NeuralBagRegressor, {"networks": VIEWS}, PRICES),
    "logs": (NeuralBagRegressor, {"loss": "squared_log_error"}, PRICES),
    "two": (NeuralBagClassifier, {}, np.where(PRICES > 600, "high", "low")),
    "three": (NeuralBagClassifier, {}, np.digitize(PRICES, [400, 650])),
}


@pytest.fixture(scope="module")
def models():
    return {name: quick(kind, n_jobs=1, **more).fit(X, y) for name, (kind, more, y) in TASKS.items()}


def answer(model, rows):
    if not hasattr(model, "classes_"):
        return model.predict(rows)
    return model.predict_proba(rows)[:, 1 if len(model.classes_) == 2 else slice(None)]


def brute_force(model, row, background):
    n, subsets = X.shape[1], list(product([False, True], repeat=X.shape[1]))
    both = pd.concat([row, background], ignore_index=True)
    sources = np.where(np.repeat(subsets, len(background), 0).T, 0, np.tile(both.index[1:], len(subsets)))
    mixed = pd.DataFrame({name: both[name].array[own] for name, own in zip(X, sources, strict=True)})
    worth = dict(zip(subsets, np.mean(np.split(answer(model, mixed), len(subsets)), axis=1), strict=True))
    return np.array(
        [
            sum(
                (worth[(*s[:j], True, *s[j + 1 :])] - worth[s]) / (n * comb(n - 1, sum(s)))
                for s in subsets
                if not s[j]
            )
            for j in range(n)
        ]
    )


@pytest.mark.parametrize("task", TASKS)
def test_values_are_near_the_exact_ones_and_add_up(models, task):
    model, rows, background = models[task], X[:6], X[100:120]
    found = model.explain(rows, background)
    exact = np.array([brute_force(model, rows[i : i + 1], background) for i in range(6)])
    assert np.abs(found["values"] - exact).sum() < 0.05 * np.abs(exact).sum()
    assert_allclose(found.base_values[0], answer(model, background).mean(axis=0))
    for own in (found, model.explain(rows)):
        assert_allclose(own["values"].sum(axis=1) + own.base_values, answer(model, rows), 1e-10, 1e-12)
        assert not own["values"][:, -1].any()


@pytest.mark.parametrize("task", ["embedded", "three"])
def test_split_networks_agree_with_whole_ones(models, task, monkeypatch):
    quickly = models[task].explain(X[:5])["values"]
    monkeypatch.setattr(shapley, "SplitNetwork", lambda *_: None)
    assert_allclose(quickly, models[task].explain(X[:5])["values"], atol=1e-4 * np.abs(quickly).max())


def test_a_column_that_equals_the_background_gets_nothing(models):
    found = models["number"].explain(X[:5].assign(rooms=2), X[50:70].assign(rooms=2))
    assert not found["values"][:, 4].any() and found["values"][:, 0].all()


def test_the_batch_the_threads_and_the_file_change_nothing(models, tmp_path):
    model, expected = models["number"], models["number"].explain(X[:40])["values"]
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model").set_params(n_jobs=2)
    assert_array_equal(loaded.explain(X[:40])["values"], expected)
    assert_allclose(model.explain(X.iloc[7].to_dict())["values"][0], expected[7], rtol=1e-10)
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


def test_the_stored_background_is_like_the_table_and_is_none_of_its_rows():
    rows, y = numbers(2000)
    rows[:, 1] += 2 * rows[:, 0]
    model = quick(NeuralBagRegressor, max_epochs=2, n_estimators=8).fit(rows, y)._model
    stored, real = model.profile.numbers, model.encode(rows).numbers
    assert_allclose(*(np.quantile(each, [0.1, 0.5, 0.9], axis=0) for each in (stored, real)), atol=0.15)
    assert np.corrcoef(stored.T)[0, 1] == pytest.approx(np.corrcoef(real.T)[0, 1], abs=0.1)
    assert not np.isin(stored, real).any()


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_format_1_is_explained_against_a_typical_row(name):
    model, rows = load(Path(__file__).parent / "models" / f"format_1_{name}.nbag"), houses(4)[0]
    found = model.explain(rows := rows[list(model.feature_names_in_)])
    assert_allclose(found["values"].sum(axis=1) + found.base_values, answer(model, rows), atol=1e-10)
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="Fit it again"):
        model.drift(rows)


def test_too_many_columns_are_refused_at_once(models, monkeypatch):
    monkeypatch.setattr(shapley, "MOST_COLUMNS", 4)
    with pytest.raises(ValueError, match="uses 5 columns"):
        models["number"].explain(X)


def test_importances_select_the_useful_columns():
    rows, _ = numbers(300, 8)
    model = quick(NeuralBagRegressor, networks=[Network(hidden=(), learning_rate=0.1)], max_epochs=40)
    assert not hasattr(model, "feature_importances_")
    selector = SelectFromModel(model).fit(rows, 3 * rows[:, 2] - rows[:, 5])
    assert np.flatnonzero(selector.get_support()).tolist() == [2, 5]
    assert_allclose(selector.estimator_.feature_importances_[[2, 5]], [0.75, 0.25], atol=0.05)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_rare_flag_gets_its_share_of_importance(as_text):
    rng = np.random.default_rng(0)
    x, flag = rng.uniform(-1, 1, 4000), np.arange(4000) % 200 == 0
    table = pd.DataFrame({"x": x, "flag": np.where(flag, "yes", "no") if as_text else flag})
    model = quick(
        NeuralBagRegressor, networks=[Network(hidden=(), learning_rate=0.1, weight_decay=0)], max_epochs=60
    )
    model.fit(table, x + 8 * flag)
    moves = np.array([2 / 3, 2 * 0.005 * 0.995 * 8])  # the mean distance between two rows' parts
    assert_allclose(model.feature_importances_, moves / moves.sum(), atol=0.02)


def test_the_waterfall_runs_from_the_base_to_the_prediction(models):
    display = WaterfallDisplay.from_estimator(models["two"], X, row=3, label="high", top=3, ax=Figure().gca())
    first, _, last = display.bars_
    assert first.get_x() + first.get_width() == pytest.approx(models["two"].predict_proba(X)[3, 0])
    assert last.get_x() == pytest.approx(display.base_value)
    assert display.ax_.get_yticklabels()[-1].get_text() == "4 other columns"
    with pytest.raises(ValueError, match="not one of the model's classes"):
        WaterfallDisplay.from_estimator(models["two"], X, label="middling")


def test_the_summary_has_a_dot_for_each_value(models):
    display = SummaryDisplay.from_estimator(models["three"], X[:30], label=2, ax=Figure().gca())
    assert display.ax_.get_yticklabels()[0].get_text() == "area"
    expected = models["three"].explain(X[:30])["values"][:, 0, 2]
    assert_allclose(display.dots_[0].get_offsets()[:, 0], expected)


def test_shaps_plots_take_the_result(models):
    warnings.simplefilter("ignore")  # of its own deprecations; pytest restores the filters
    shap, plt = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    for task, output in [("two", ...), ("three", (..., 1))]:
        explanation = shap.Explanation(**models[task].explain(X[:20]))
        explanation = explanation if output is ... else explanation[output]
        for draw, part in [("waterfall", explanation[0]), ("beeswarm", explanation), ("bar", explanation)]:
            getattr(shap.plots, draw)(part, show=False)
            assert any("area" in tick.get_text() for tick in plt.gcf().axes[0].get_yticklabels())
            plt.close("all")


def test_free_text_gets_its_share_and_its_line_in_drift(tmp_path):
    rng = np.random.default_rng(0)
    words, good = [f"word{k}" for k in range(60)], rng.random(500) < 0.5
    notes = [" ".join([*rng.choice(words, 9), "splendid" if own else "dreadful"]) for own in good]
    rows = pd.DataFrame({"note": notes, "size": rng.normal(size=500)})
    y = 4 * good + rows["size"]
    quick(NeuralBagRegressor, text_features=["note"], max_epochs=25).fit(rows, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for background in (None, rows[100:150]):
        found = model.explain(rows[:40], background)
        assert_allclose(found["values"].sum(axis=1) + found.base_values, model.predict(rows[:40]), atol=1e-9)
        assert_array_equal(found["values"][:, 0] > 0, good[:40])
    assert model.feature_importances_[0] > 0.5 and not model.drift(rows).drifted.any()
    assert model.drift(rows.assign(note="")).drifted.tolist() == [True, False]
    with pytest.warns(UserWarning, match="'note' is missing in every row"):
        model.predict(rows.assign(note=None))
    model.report(tmp_path / "report.html", rows[:200], y[:200])
    assert "word1" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_sparse_matrix_is_explained_as_its_filled_columns_and_the_rest(tmp_path):
    rng = np.random.default_rng(0)
    dense = np.column_stack([rng.normal(size=300), rng.random((300, 30)) < 0.1])
    rows, y = sparse.coo_matrix(dense), dense[:, 0] + 3 * dense[:, 1]
    model = quick(NeuralBagRegressor).fit(rows, y)
    found = model.explain(sparse.csr_array(dense[:20]))
    assert_allclose(found["values"].sum(axis=1) + found.base_values, model.predict(rows)[:20], atol=1e-9)
    assert model.drift(rows).index.tolist() == found.feature_names and len(found.feature_names) == 2
    model.report(tmp_path / "report.html", rows, y)


def test_showing_a_model_computes_no_importances():
    model = quick(NeuralBagRegressor, max_epochs=1).fit(X, PRICES)
    model._repr_mimebundle_()
    assert not model._importances and model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore")
def test_shaps_plots_take_words_dates_and_the_names_of_classes(models):
    shap = pytest.importorskip("shap")
    import matplotlib.pyplot as plt

    plt.switch_backend("Agg")
    three = shap.Explanation(**models["three"].explain(X[:30]))
    by_name = three[:, :, str(models["three"].classes_[1])]
    assert_array_equal(by_name.values, three.values[:, :, 1])
    for found in (shap.Explanation(**models["number"].explain(X[:30])), by_name):
        shap.plots.violin(found, show=False)
        shap.plots.beeswarm(found, show=False)
        shap.plots.bar(found.cohorts(2).abs.mean(0), show=False)
        plt.close("all")
    axes = shap.plots.waterfall(shap.Explanation(**models["number"].explain(X.dropna()[:1]))[0], show=False)
    assert f"{X.dropna().town.iloc[0]} = town" in [label.get_text() for label in axes.get_yticklabels()]
    plt.close("all")
