"""Rows as programs hold them: dicts, lists of dicts, and frames with more columns; and MLflow."""

import re
import sys
from pathlib import Path

import pytest
from fault_tools import houses, numbers, quick, strict
from numpy.testing import assert_array_equal

from neuralbag import NeuralBagRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*may be more accurate")
X, Y = houses()
WIDER = X.assign(id=range(len(X))).iloc[:, ::-1]


@pytest.fixture(scope="module")
def model():
    return quick(NeuralBagRegressor, max_epochs=3).fit(X, Y)


@strict
def test_every_form_gives_the_frames_answer(model):
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    arrow, expected = pyarrow.table(WIDER), model.predict(X)
    reindexed = dict(WIDER) | {"area": X.area.set_axis(X.index[::-1])}
    for rows in (
        WIDER,
        WIDER.to_dict("records"),
        WIDER.to_dict("list"),
        reindexed,
        arrow,
        polars.from_arrow(arrow),
    ):
        assert_array_equal(model.predict(rows), expected)
    for row, record in enumerate(arrow.to_pylist()[:30]):
        assert_array_equal(model.predict(record), expected[row : row + 1])
    assert_array_equal(model.predict_interval(WIDER), model.predict_interval(X))
    assert model.drift(WIDER).equals(model.drift(X))
    assert_array_equal(model.oob_importance(WIDER, Y).importances, model.oob_importance(X, Y).importances)


def test_a_misspelt_key_is_not_a_missing_cell(model):
    first, second = X[:2].to_dict("records")
    second["Area"] = second.pop("area")
    for rows, words in [([first, second], "Row 1 of X has no 'area'"), ([first, [1]], "list among dicts")]:
        with pytest.raises(ValueError, match=words):
            model.predict(rows)
    with pytest.raises(ValueError, match="now missing:\n- area"):
        model.predict(WIDER.rename(columns={"area": "Area"}))


def test_a_model_without_names_takes_no_dict():
    with pytest.raises(ValueError, match="without column names"):
        quick(NeuralBagRegressor, max_epochs=1).fit(*numbers()).predict({"x0": 1, "x1": 2, "x2": 3})


def test_the_mlflow_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("mlflow")
    page = (Path(__file__).parents[1] / "docs" / "serving.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow puts its copy of the package first
    X.rename(columns={"street": "district"}).assign(price=Y).to_csv("houses.csv", index=False)
    exec("".join(re.findall(r"^```py\w*\n(.*?)^```", page, re.M | re.S)), names := {})
    rows = names["houses"][["district", "area"]]
    assert_array_equal(names["served"].predict(rows), names["model"].predict(names["houses"]))
    whole = names["houses"][["area", "district"]].dropna().astype({"area": "int64"})
    assert_array_equal(names["served"].predict(whole), names["model"].predict(whole))
    assert not list(tmp_path.rglob("*.pkl"))
    required = Path("price_model/requirements.txt").read_text()
    assert "numba" in required and "neuralbag" not in required
    assert Path("price_model/code/neuralbag/_report/report.html").is_file()
