"""ONNX Runtime against the estimators' own answers."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, Periodic
from neuralbag._utils.extras import require

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

QUICK = {"n_estimators": 4, "max_epochs": 4, "random_state": 0, "n_jobs": 1}
SMALL = QUICK | {"networks": [Network(hidden=(8,), embedding=Periodic())]}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # about rows that these few bags all drew


def feed(session, X):
    """As docs/onnx.md does it."""
    columns = {}
    for entry in session.get_inputs():
        cells = X[entry.name]
        if cells.dtype.kind == "M":
            cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
        if entry.type == "tensor(string)":
            columns[entry.name] = cells.astype("string").fillna("<NA>").to_numpy(object)
        elif cells.dtype.kind == "m":
            columns[entry.name] = cells.dt.total_seconds().to_numpy()
        else:
            columns[entry.name] = cells.to_numpy(float, na_value=np.nan)
    return columns


@pytest.fixture
def export(tmp_path):
    def session_of(model, level=0.9):
        model.to_onnx(tmp_path / "model.onnx", level)
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(tmp_path / "model.onnx", options)

    return session_of


def assert_agrees(model, session, X, y, level=0.9, columns=None):
    answers = session.run(None, columns or feed(session, X))
    if isinstance(model, NeuralBagRegressor):
        expected = [model.predict(X), *model.predict_interval(X, level).T]
        size = np.abs(y).max()
        assert_allclose(answers, expected, rtol=0, atol=1e-4 * np.std(y / size) * size)
        return
    labels, probabilities, sets = answers
    expected = model.predict_proba(X)
    assert_allclose(probabilities, expected, rtol=0, atol=1e-4)
    clear = np.diff(np.sort(expected)[:, -2:])[:, 0] > 2e-4
    assert labels[clear].tolist() == model.predict(X)[clear].tolist()
    # Rounding may move a probability across its threshold, but no further.
    assert (model._model.predict_set(expected - 1e-4, level) <= sets)[clear].all()
    assert (model._model.predict_set(expected + 1e-4, level) >= sets)[clear].all()


def mixed_table(n_rows=200):
    rng = np.random.default_rng(0)
    moments = pd.Series(pd.Timestamp("1968-01-01") + pd.to_timedelta(rng.integers(1e8, size=n_rows), "s"))
    X = pd.DataFrame(
        {
            "when": moments,
            "size": rng.lognormal(size=n_rows),
            "colour": rng.choice(["red", "blå", "None"], n_rows),
            "constant": 0.1,
            "town": rng.choice([f"town {i}" for i in range(20)], n_rows),
            "grade": pd.Categorical(rng.choice([1, 2, 30], n_rows)),
            "dose": pd.Categorical(rng.choice([0.1, 2.0], n_rows)),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "zoned": moments.sample(frac=1, random_state=0).dt.tz_localize("Etc/GMT+5").array,
            "wait": pd.to_timedelta(rng.integers(1000, size=n_rows), "s"),
            "one or none": 1.0,
            "identifier": [f"row {i}" for i in range(n_rows)],
            "empty": np.nan,
        }
    )
    y = np.log(X["size"]) + (X["colour"] == "red") + X["grade"].astype(int) / 15 + moments.dt.hour / 12
    gappy = ["when", "size", "colour", "town", "grade", "flag", "one or none", "identifier"]
    for name in gappy:
        X.loc[rng.random(n_rows) < 0.1, name] = None
    return X, y.to_numpy()


def test_every_shared_table(shared, export):
    tables = shared / "tables"
    for entry in [
        e for name in ("index.json", "extras.json") for e in json.loads((tables / name).read_text())
    ]:
        X = pd.read_csv(tables / entry["file"], dtype=dict.fromkeys(entry["categorical"], "str"))
        X = X.sample(min(len(X), 500), random_state=0)
        y, kind = X.pop(entry["target"]), entry["task"]
        model = (NeuralBagRegressor if kind == "regression" else NeuralBagClassifier)(**QUICK)
        assert_agrees(model.fit(X[:400], y[:400]), export(model), X, y)


@pytest.mark.parametrize("classes", [False, True])
def test_every_kind_of_column_with_gaps_and_unseen_levels(export, classes):
    X, y = mixed_table()
    y = np.array(["low", "middle", "high"])[np.digitize(y, [1, 2.5])] if classes else y
    model = (NeuralBagClassifier if classes else NeuralBagRegressor)(**QUICK).fit(X, y)
    X.loc[:20, ["colour", "town"]] = "unseen"
    X.loc[10:30, ["dose", "zoned"]] = None  # these had no gaps at fit
    X["grade"] = X["grade"].astype(float).replace(2, 7)
    session = export(model, 0.8)
    assert [entry.name for entry in session.get_inputs()] == list(X.columns.drop(["constant", "empty"]))
    assert_agrees(model, session, X, y, 0.8)
    assert_agrees(model, session, X[:1], y, 0.8)
    assert [len(answer) for answer in session.run(None, feed(session, X[:0]))] == [0, 0, 0]
    # ONNX Runtime spells a gap with `str`, and "None" is one of the colours.
    as_they_come = {"colour": X.colour.to_numpy(object, na_value=np.nan), "town": X.town.to_numpy(object)}
    assert_agrees(model, session, X, y, 0.8, feed(session, X) | as_they_come)
    as_empty = {name: X[name].fillna("").to_numpy(object) for name in ("colour", "town")}
    assert_agrees(model, session, X, y, 0.8, feed(session, X) | as_empty)


@pytest.mark.parametrize(
    "settings",
    [
        {"networks": [Network(hidden=())]},
        {"networks": [Network(hidden=(5, 1, 3), activation="relu")], "n_estimators": 1},
        {"networks": [Network(hidden=(n,), activation="tanh") for n in (5, 6, 7)], "combine": "best"},
    ],
)
def test_other_networks_and_a_target_that_is_never_negative(export, settings):
    X, y = mixed_table()
    y = np.maximum(y - 2, 0)
    model = NeuralBagRegressor(**QUICK | {"max_epochs": 30} | settings).fit(X, y)
    assert (model.predict_interval(X)[:, 0] == 0).any()
    assert_agrees(model, export(model), X, y)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1e6), (1e-9, 1e-8), (1 + 1e-9, 0)]
)
@pytest.mark.parametrize("n_columns", [1, 2])
def test_extreme_scales_on_unnamed_columns(export, scale, offset, n_columns):
    base = np.random.default_rng(0).normal(size=(100, n_columns))
    X, y = base * scale + offset, base.sum(axis=1) * scale + offset
    model = NeuralBagRegressor(**SMALL).fit(X, y)
    X[:3, 0] = 1e308, -1e308, np.nan
    assert_agrees(model, export(model), X, y, columns={f"x{j}": cells for j, cells in enumerate(X.T)})


def test_columns_keep_their_names_and_outputs_give_way(export):
    names = ["prediction", "prediction_", "lower", "constant0", "Unsqueeze0", "rows", "größe / m²", ""]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, len(names))), columns=names)
    model = NeuralBagRegressor(**SMALL).fit(X, y := X.sum(axis=1))
    session = export(model)
    assert [entry.name for entry in session.get_outputs()] == ["prediction__", "lower_", "upper"]
    assert_agrees(model, session, X, y, columns=feed(session, X.rename(columns={"": "unnamed"})))


def test_a_gap_in_a_column_that_had_none_widens_alike(export):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    model = NeuralBagRegressor(**SMALL).fit(X, X.a)
    assert_agrees(model, export(model), X.assign(a=X.a.where(X.b > 0)), X.a)


def test_empty_text_can_be_a_level(export):
    X = pd.DataFrame({"a": ["", "x", None] * 30})
    model = NeuralBagRegressor(**SMALL).fit(X, y := np.array([0.0, 1, 5] * 30))
    assert_agrees(model, export(model), X, y)


@pytest.mark.parametrize("labels", [[3, 7], [False, True], ["0", "1"], [1.0, 2.0]])
def test_labels_keep_their_type_even_if_no_column_is_used(export, labels):
    X, y = pd.DataFrame({"a": np.ones(60)}), np.array(labels)[[0, 1, 1] * 20]
    model = NeuralBagClassifier(**SMALL).fit(X, y)
    session = export(model)
    assert_agrees(model, session, X, y)
    assert type(session.run(["label"], feed(session, X))[0].tolist()[0]) is type(labels[0])
    assert session.get_modelmeta().custom_metadata_map == {"classes": json.dumps(labels), "level": "0.9"}


@pytest.mark.parametrize(
    ("kind", "outputs"),
    [(NeuralBagRegressor, ["prediction"]), (NeuralBagClassifier, ["label", "probabilities"])],
)
def test_too_few_rows_for_the_level_export_with_a_warning(export, kind, outputs):
    X = pd.DataFrame({"a": np.arange(15.0)})
    model = kind(**SMALL).fit(X, X["a"] // 8)
    with pytest.warns(UserWarning, match="graph has no .* needs 19"):
        session = export(model, 0.95)
    assert [entry.name for entry in session.get_outputs()] == outputs
    assert_allclose(session.run(None, feed(session, X))[0], model.predict(X), atol=5e-5)
    assert session.get_modelmeta().custom_metadata_map["level"] == "null"
    with pytest.raises(ValueError, match="level=90"):
        export(model, 90)


def test_a_model_too_large_for_onnx_is_refused_and_the_old_file_stays(tmp_path, monkeypatch):
    X, path = np.random.default_rng(0).normal(size=(60, 20)), tmp_path / "model.onnx"
    model = NeuralBagRegressor(**SMALL).fit(X, X[:, 0])
    model.to_onnx(path)
    before = path.read_bytes()
    monkeypatch.setattr("neuralbag._model.onnx.graph._MAX_BYTES", len(before) // 2)
    with pytest.raises(ValueError, match="that an ONNX file holds"):
        model.to_onnx(path)
    assert path.read_bytes() == before


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[onnx\]"'):
        require("onnx", "onnx")


@pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier])
def test_loading_a_graph_gives_no_warning(kind, tmp_path, capfd):
    x = np.arange(200)
    kind(effort=0.05, random_state=0).fit(np.c_[x, x % 7], x % 5).to_onnx(tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert {constant.name for constant in graph.initializer} <= {name for n in graph.node for name in n.input}
    onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert not capfd.readouterr().err
