"""Valid data is never changed on a guess: five properties, over tables of the kinds that people have."""

import csv
import io
import re
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import NeuralBagRegressor, load
from neuralbag._cli import run
from neuralbag._encoding.contrast import Contrast
from neuralbag._encoding.encoding import learn_encoding
from neuralbag._files import files
from neuralbag._files.training_file import read_training

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # about huge prices, and so few epochs
seeds = st.integers(0, 2**32 - 1)
FIT = "fit t.csv --out m --seed 0 --effort 0.05 --max-epochs 3 --target"
REMARKS = ["Total waste of money", "total", "Sum", "in total fine", "Subtotal", "ok", "Grand Total", ""]
LOOKALIKES = [
    ["AA", "Aa", "aa"],
    ["CO", "Co"],
    ["Polish", "polish"],
    ["St", "St."],
    ["x2", "x²"],
    ["250", "250.0", "250.00"],
    ["1.1", "1.10"],
    ["7", "07", "007"],
    ["Na", "K", ""],
    ["NAT", "Nan", "NaN"],
    ["None", "Mild", "N/A"],
    ["N/A", "?", "", "yes"],
    [1, 2, 3, 9998, 9999],
    [0.5, 20, 31, 47, -9999998, -9999999],
    [2**60, 2**60 + 1, 2**60 + 2],
]


@pytest.fixture(scope="module", autouse=True)
def folder():
    with tempfile.TemporaryDirectory() as path, chdir(path):
        yield


def shop(seed):
    """Prices with a few huge ones, short codes, recurring items, and remarks that speak of totals."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([12, 50, 300]))
    item = rng.integers(n_rows // 4, size=n_rows)
    price = rng.uniform(5, 45, n_rows)[item].round(rng.choice([0, 2]))
    price[rng.choice(n_rows, rng.integers(5), replace=False)] = rng.choice([999, 9999, 99999])
    return pd.DataFrame(
        {
            "item": [f"item{k}" for k in item],
            "code": rng.choice(["AA", "Aa", "aa", "Na", "K"], n_rows),
            "quantity": rng.integers(1, 6, n_rows),
            "remark": rng.choice(REMARKS, n_rows),
            "price": price,
        }
    )


def command(line):
    with open("out.txt", "w", encoding="utf-8") as output, redirect_stdout(output):
        assert run(line.split()) == 0
    return Path("out.txt").read_text(encoding="utf-8")


@settings(max_examples=100)
@given(seeds, st.sampled_from(["price", "code", "kind"]))
@example(1469, "price")  # prices of 22, 22 and 44
@example(5508, "price")  # a price of 999 that is the sum of those above it by chance
def test_a_file_loses_no_row_that_has_a_target(seed, target):
    table = shop(seed).assign(kind=lambda table: np.where(table.quantity > 4, "total", "item"))
    table.to_csv("t.csv", index=False)
    assert_array_equal(read_training("t.csv", target).y, table[target])


@given(st.integers(5, 40), st.sampled_from([1, 0.5, 3, 1000]), st.booleans())
def test_a_doubling_series_holds_no_row_of_sums(n_rows, first, falling):
    doses = (first * 2.0 ** np.arange(n_rows))[:: -1 if falling else 1]
    pd.DataFrame({"dose": doses, "cost": 2.5 * doses}).to_csv("t.csv", index=False)
    assert len(read_training("t.csv", "cost").y) == n_rows


@given(seeds, st.sampled_from(["Total", "Gesamt", ""]))
def test_a_row_of_sums_is_the_one_exception(seed, label):
    table = shop(seed)
    sums = f"{label},,{table.quantity.sum()},,{table.price.sum():.2f}\n"
    Path("t.csv").write_text(table.to_csv(index=False) + sums)
    assert_array_equal(read_training("t.csv", "price").y, table.price)


@given(seeds, st.sampled_from(["squared_error", "tweedie", "gamma", "absolute_error"]))
def test_every_row_with_a_weight_is_learned_from(seed, loss):
    X, rng = shop(seed), np.random.default_rng(seed)
    y, weights = X.pop("price").to_numpy(), rng.choice([0, 1, 1, 1, 2.5], len(X))
    weights[[y.argmax(), y.argmin()]] = 1
    model = quick(NeuralBagRegressor, loss=loss, max_epochs=1).fit(X, y, weights)._model
    left_out = model.info.left_out
    assert_array_equal(left_out.any(axis=0), weights > 0)  # each is scored by some bags
    assert not left_out.all(axis=0).any()  # and trains the others
    if loss != "absolute_error":  # whose constant guess is the median
        constant = np.average(y, weights=weights)
        assert model.target.restore(model.ensemble.shrinkage.centre) == pytest.approx(constant, rel=1e-5)


@pytest.fixture(scope="module")
def shop_model(folder):
    shop(3).to_csv("t.csv", index=False)
    command(f"{FIT} price")
    return Path("m").rename("shop.nbag")


@given(seeds, st.sampled_from([60, 10**6]), st.booleans())
def test_predict_writes_one_line_for_each_row_in_order(shop_model, seed, chunk_cells, with_sums):
    table, rng = shop(seed), np.random.default_rng(seed)
    if with_sums:
        table.loc[len(table)] = ["Total", "", table.quantity.sum(), "", table.price.sum()]
    table["id"] = table.index.astype(str)
    empty = np.isin(table.index, rng.integers(1, len(table) - 1, rng.integers(4)))
    text = table.astype(object).mask(pd.Series(empty), axis=0).to_csv(index=False)
    Path("rows.csv").write_text(",,,,,\n" + text + ",,,,,\n\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK_CELLS", chunk_cells)
        _, *lines = csv.reader(io.StringIO(command(f"predict {shop_model} rows.csv --keep id")))
    assert [line[0] for line in lines] == table.id.mask(empty, "").tolist()
    expected = np.where(empty, np.nan, load(shop_model).predict(table))
    assert_allclose([float(line[1] or "nan") for line in lines], expected)


@pytest.mark.parametrize("values", LOOKALIKES, ids=str)
@settings(max_examples=5)
@given(seeds, st.booleans())
def test_common_values_that_the_target_tells_apart_stay_apart(values, seed, declared):
    rng = np.random.default_rng(seed)
    which = rng.choice(len(values), 400, p=rng.dirichlet(np.full(len(values), 20)))
    X, y = pd.DataFrame({"x": np.array(values)[which]}), 5.0 * which + rng.normal(size=400)
    X.assign(y=y).to_csv("t.csv", index=False)
    for table in (X, read_training("t.csv", "y", categorical=["x"] * declared).X):
        encoding = learn_encoding(table, ["x"] if declared else "from_dtype", contrast=Contrast(y, False))
        assert len(np.unique(np.hstack(encoding.encode(table).blocks()), axis=0)) == len(values)


def test_the_networks_tell_far_codes_apart_and_still_see_the_real_values():
    rng = np.random.default_rng(0)
    income, answer = rng.lognormal(10, 0.5, 600).round(), rng.choice(3, 600, p=[0.8, 0.1, 0.1])
    y = np.choose(answer, [5 * np.log(income) - 50, -10, 20]) + rng.normal(size=600)
    X = np.choose(answer, [income, 9999998, 9999999])[:, None]
    assert NeuralBagRegressor(effort=0.2, random_state=0).fit(X, y).oob_loss_ < 1.2


TROUBLES = {
    "constant": lambda rng, y: np.ones(len(y)),
    "empty": lambda rng, y: np.full(len(y), np.nan),
    "hashes": lambda rng, y: [f"h{k:x}" for k in rng.integers(2**60, size=len(y))],
    "serial": lambda rng, y: 1000 + rng.integers(1, 9) * rng.permutation(len(y)),
    "copy": lambda rng, y: y,
    "logarithm": lambda rng, y: np.log(y),
    "refusals": lambda rng, y: np.where(rng.random(len(y)) < 0.2, "refused", rng.random(len(y)).astype(str)),
    "question marks": lambda rng, y: rng.choice(["red", "blue", "?"], len(y)),
    "unknown days": lambda rng, y: np.where(
        rng.random(len(y)) < 0.2, "n/a", pd.date_range("2020", periods=len(y)).astype(str)
    ),
}


@pytest.mark.parametrize("trouble", TROUBLES)
@settings(max_examples=3)
@given(seeds)
def test_a_column_that_is_left_out_gapped_or_leaking_is_named(trouble, seed):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(30, 200, 200).round(1), rng.choice(["Bern", "Graz"], 200)
    y = (area * rng.lognormal(0, 0.3, 200)).round(2)
    X = pd.DataFrame({"area": area, "town": town, "odd": TROUBLES[trouble](rng, y)})
    X.assign(y=y).to_csv("t.csv", index=False)
    printed = " ".join(command(f"{FIT} y --max-estimators 16".replace("epochs 3", "epochs 20")).split())
    for notes in (quick(NeuralBagRegressor).fit(X, y).notes_, load("m").notes_):
        assert set(re.findall("'(area|town|odd)'", " ".join(notes))) == {"odd"}
    assert "'odd'" in printed


@settings(max_examples=10)
@given(
    seeds,
    st.sampled_from(
        [
            "price",
            "price --exposure quantity",
            "code",
            "kind --threshold 0.2 --positive fraud",
            "kind --threshold f1 --positive fraud",
        ]
    ),
)
def test_a_model_means_the_same_in_python_on_the_command_line_and_in_onnx(seed, task):
    onnxruntime = pytest.importorskip("onnxruntime")
    table, rows = (
        shop(each).assign(kind=lambda t: np.where(t.index % 4, "legit", "fraud")) for each in (seed, 3)
    )
    table.to_csv("t.csv", index=False), rows.to_csv("rows.csv", index=False)
    command(f"{FIT} {task}")
    command("export m m.onnx")
    expected = load("m").predict(rows)
    written = pd.read_csv(io.StringIO(command("predict m rows.csv")), keep_default_na=False).prediction
    session = onnxruntime.InferenceSession("m.onnx")
    feed = {
        entry.name: rows[entry.name].to_numpy(object if entry.type == "tensor(string)" else float)
        for entry in session.get_inputs()
    }
    for found in (written, session.run(None, feed)[0]):
        if task.startswith("price"):
            assert_allclose(found, expected, atol=1e-4 * table.price.std() * rows.quantity.max())
        else:
            assert_array_equal(found, expected)
