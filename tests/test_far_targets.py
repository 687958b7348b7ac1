"""A far target is learned from like any other, and named if the model cannot account for it."""

import json

import numpy as np
import pandas as pd
import pytest
from fault_tools import numbers, quick
from hypothesis import given, settings
from hypothesis import strategies as st

from neuralbag import NeuralBagRegressor
from neuralbag._cli import run

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(may be more accurate|of the loss comes from|far out of range)"
)


def test_a_dear_kind_of_row_is_learned_and_not_named():
    weight = np.random.default_rng(0).random(1042)
    X = pd.DataFrame({"kind": ["cable"] * 1000 + ["phone"] * 42, "weight": weight})
    model = NeuralBagRegressor(random_state=0).fit(X, np.where(X.kind == "phone", 999, 5 + 40 * weight))
    assert model.predict(X[1000:]) == pytest.approx(999, rel=0.02)
    assert not any("of the loss" in note for note in model.notes_)


def test_bulk_orders_are_learned():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"quantity": [300] * 5 + [1, 2, 3, 4, 5] * 100, "price": rng.uniform(9, 11, 505)})
    model = NeuralBagRegressor(random_state=0).fit(X, X.quantity * X.price)
    assert model.predict(X[:5]) == pytest.approx(3000, rel=0.2)


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([999, 99_999, 3e7]), st.booleans())
def test_every_row_with_a_weight_is_learned_from(seed, n_huge, huge, tweedie):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(300, 2)), rng.uniform(5, 45, 300), np.arange(300) % 10 < 9
    y[rng.choice(300, n_huge)] = huge
    model = quick(NeuralBagRegressor, loss="tweedie" if tweedie else "squared_error", max_epochs=4)
    model.fit(X, y, weights)
    assert (model._model.info.out_of_bag_rows == weights).all()
    assert model.predict(X[weights]).sum() == pytest.approx(y[weights].sum(), rel=0.15)


@pytest.mark.parametrize("slips", [{17: 99999}, {17: -1e9, 40: 4e8}, dict.fromkeys(range(17, 29), -9999)])
def test_a_mistyped_target_is_named_with_a_remedy_that_works(slips):
    X, y = numbers(600)
    y = 50 + 5 * y
    typed = y[:300].copy()
    typed[list(slips)] = list(slips.values())
    with pytest.warns(UserWarning, match='rows? 17.*Correct.*loss="absolute_error"'):
        quick(NeuralBagRegressor).fit(X[:300], typed)
    robust = NeuralBagRegressor(loss="absolute_error", random_state=0).fit(X[:300], typed)
    assert np.abs(robust.predict(X[300:]) - y[300:]).mean() < 1  # the noise alone makes 0.8


def test_the_command_line_names_the_rows_of_the_file_and_its_own_flag(tmp_path, capsys):
    X, y = numbers(100)
    y[[17, 50]] = 99999
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t", index=False)
    assert run(f"fit {tmp_path}/t --target y --out {tmp_path}/m --max-epochs 1 --json".split()) == 0
    notes = json.loads(capsys.readouterr().out)["notes"]
    assert any("in rows 19, 52, which" in note and "--loss absolute_error" in note for note in notes)
