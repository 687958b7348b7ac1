from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._inspection import importance as _importance
from neuralbag._inspection.importance import oob_importance, with_swaps
from neuralbag._inspection.sample import training_sample

pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap")
TINY = {"networks": [Network(hidden=(16,))], "n_estimators": 8, "max_epochs": 30, "random_state": 0}


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "sold_on": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D"),
            "size": np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300)),
            "same": 1.0,
            "colour": rng.choice(["red", "green", None], 300),
        }
    )
    y = 1000 + 50 * X["size"].fillna(2) + 30 * (X["colour"] == "red") + rng.normal(size=300)
    return NeuralBagRegressor(**TINY).fit(X, y), X, y


def by_hand(estimator, X):
    """Each row's mean over the bags that left it out, from a table that is encoded afresh."""
    model = estimator._model
    left_out = model.info.left_out[:, :, None]
    means = (model.ensemble.bag_outputs(model.encode(X)) * left_out).sum(axis=0) / left_out.sum(axis=0)
    return model.from_outputs(model.ensemble.shrunk(means))


@pytest.mark.parametrize("pass_rows", [1, 900, 4096])
def test_a_swap_equals_rewriting_the_original_column(mixed, monkeypatch, pass_rows):
    monkeypatch.setattr(_importance, "_PASS_ROWS", pass_rows)
    estimator, X, y = mixed
    table, rng = training_sample(estimator._model, X, y), np.random.default_rng(1)
    swaps = [(column, rng.permutation(300)) for column in (0, 1, 3, 0, 2, 3, 1)]
    for (column, donors), found in zip(swaps, with_swaps(table, table, swaps, np.copy, 1), strict=True):
        rewritten = X.assign(**{X.columns[column]: X.iloc[donors, column].to_numpy()})
        assert_allclose(found, by_hand(estimator, rewritten), rtol=1e-6)


@pytest.mark.parametrize("classes", [False, True])
def test_only_the_first_column_matters_by_as_much_as_a_plain_loop_finds(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = 1 * (X[:, 0] + rng.normal(size=400) / 2 > 0) if classes else 70 * X[:, 0] + rng.normal(size=400)
    estimator = (NeuralBagClassifier if classes else NeuralBagRegressor)(**TINY).fit(X, y)

    def loss(rows):
        answers = by_hand(estimator, np.column_stack([X[rows, 0], X[:, 1:]]))
        return -np.log(answers[np.arange(400), y]).mean() if classes else np.mean((answers - y) ** 2) ** 0.5

    found = estimator.oob_importance(X, y, n_repeats=20)
    expected = np.mean([loss(rng.permutation(400)) for _ in range(20)]) - loss(slice(None))
    assert found.importances.shape == (4, 20)
    assert found.importances_mean[0] == pytest.approx(expected, rel=0.08)
    assert np.abs(found.importances_mean[1:]).max() < 0.05 * expected
    assert 0 < found.importances_std[0] < 0.2 * expected


def test_neither_threads_nor_loading_change_it(mixed, tmp_path):
    estimator, X, y = mixed
    estimator.save(tmp_path / "model.nbag")
    loaded = load(tmp_path / "model.nbag").set_params(n_jobs=1)
    found = oob_importance(estimator._model, X, y, 5, 0, 3)
    assert_array_equal(loaded.oob_importance(X, y).importances, found.importances)
    assert found.importances_mean.argsort().tolist()[2:] == [3, 1]
    assert not found.importances[2].any()


def test_a_sample_of_a_large_table_gives_about_the_same(mixed, monkeypatch):
    estimator, X, y = mixed
    whole = estimator.oob_importance(X, y)
    monkeypatch.setattr(_importance, "_MOST_ROWS", 150)
    part = estimator.oob_importance(X, y)
    assert part.n_rows < 200 < whole.n_rows
    assert_allclose(part.importances_mean, whole.importances_mean, rtol=0.2, atol=1)


def test_weights_count_and_weightless_rows_do_not():
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:, 2] = np.arange(300) % 2
    y, weights = np.where(X[:, 2], X[:, 0], X[:, 1]), np.where(np.arange(300) < 20, 0.0, 1.0)
    y[:20] = 1e6
    model = NeuralBagRegressor(**TINY).fit(X, y, weights)._model
    even = oob_importance(model, X, y, 5, 0, 1).importances_mean
    odd = oob_importance(model, X, y, 5, 0, 1, weights * (X[:, 2] + 0.01)).importances_mean
    assert even[0] == pytest.approx(even[1], rel=0.4)
    assert odd[0] > 5 * odd[1]


def test_bad_input_is_refused(mixed):
    estimator, X, y = mixed
    for table in [(X[::-1], y[::-1]), (X[:100], y[:100]), (X, y + 1)]:
        with pytest.raises(ValueError, match="not the table that this model was fitted on"):
            estimator.oob_importance(*table)
    with pytest.raises(ValueError, match="n_repeats"):
        estimator.oob_importance(X, y, n_repeats=0)
    record = estimator._model.info
    model = replace(estimator._model, info=replace(record, left_out_bits=0 * record.left_out_bits))
    with pytest.raises(ValueError, match="no out-of-bag rows"):
        oob_importance(model, X, y, 5, 0, 1)
