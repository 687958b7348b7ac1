"""Which rows a fit takes for copies, for items that recur, and for tallies."""

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick
from numpy.testing import assert_array_equal
from sklearn.metrics import root_mean_squared_error as rmse

from neuralbag import AutoBaggingRegressor, NeuralBagClassifier, NeuralBagRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*may be more accurate")


def sales(name="P{}".format):
    rng = np.random.default_rng(0)
    product, weights, prices = rng.integers(60, size=900), rng.uniform(0, 5, 60), rng.uniform(5, 100, 60)
    return pd.DataFrame({"product": list(map(name, product)), "weight": weights[product]}), prices[product]


@pytest.mark.parametrize("name", ["P{}".format, int], ids=["words", "numbers"])
def test_products_that_recur_are_learned_as_if_each_row_were_a_group(name):
    X, y = sales(name)
    model, expected = (quick(NeuralBagRegressor).fit(X, y, groups=ids) for ids in (None, np.arange(900)))
    assert_array_equal(model.predict(X), expected.predict(X))
    assert any("'product', so they are taken for items that recur" in note for note in model.notes_)


@pytest.mark.filterwarnings("error")
def test_bagged_trees_learn_them_too():
    X, y = sales()
    assert AutoBaggingRegressor(random_state=0).fit(X, y).oob_score_ > 0.99


@pytest.mark.parametrize("rows", [np.arange(300).repeat(3), np.r_[:300, :30]], ids=["all", "a tenth"])
def test_copies_are_drawn_together_beside_row_numbers(rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.normal(size=300)
    model = quick(NeuralBagRegressor, max_epochs=1).fit(np.c_[X[rows], np.arange(len(rows))], y[rows])
    left_out = model._model.info.left_out
    assert_array_equal(left_out, left_out[:, np.unique(rows, True)[1][rows]])
    assert any(note.startswith(f"{len(rows) - 300} rows are copies") for note in model.notes_)


def test_a_table_grouped_by_its_columns_and_label_teaches_what_its_rows_would():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(4, size=50_000), "b": rng.choice(list("vwxyz"), 50_000)})
    chances = 1 / (1 + np.exp(0.75 - X.a / 2 - (X.b == "v")))
    tallies = X.assign(y=rng.random(len(X)) < chances).value_counts().reset_index()
    model = NeuralBagClassifier(effort=0.2, random_state=0).fit(
        tallies[["a", "b"]], tallies.y, tallies["count"]
    )
    assert rmse(chances, model.predict_proba(X)[:, 1]) < 0.02
    assert not any("No skill" in note for note in model.notes_)
    assert model.oob_decision_function_.shape == (40, 2)
