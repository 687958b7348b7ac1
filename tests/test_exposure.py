"""A total over an exposure means the same in Python, on the command line and in ONNX."""

import json

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

from neuralbag import NeuralBagRegressor, load
from neuralbag._cli import run

pytestmark = pytest.mark.filterwarnings("ignore:.*may be more accurate")


def policies(n_rows, seed, rate=1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"years": np.exp(rng.uniform(-3, 1, n_rows)).round(3), "age": rng.random(n_rows).round(3)}
    )
    return X, rng.poisson(rate * X.years * np.exp(X.age))


X, CLAIMS = policies(2000, 0, rate=30)


@pytest.fixture(scope="module")
def model():
    return quick(NeuralBagRegressor, exposure="years", loss="poisson").fit(X, CLAIMS)


def test_it_predicts_totals_and_an_exposure_of_one_gives_the_rate(model):
    rates = model.predict(X.assign(years=1))
    assert_allclose(rates, 30 * np.exp(X.age), rtol=0.1)
    assert_allclose(model.predict(X), rates * X.years)
    assert model.oob_prediction_.sum() == pytest.approx(CLAIMS.sum(), rel=0.01)
    found = model.explain(X[:5])
    assert_allclose(found.base_values + found["values"].sum(axis=1), model.predict(X[:5]))


def test_it_is_the_fit_of_the_rate_weighted_by_the_exposure(model):
    plain = quick(NeuralBagRegressor, loss="poisson").fit(X[["age"]], CLAIMS / X.years, X.years)
    assert_allclose(model.predict(X), plain.predict(X[["age"]]) * X.years, rtol=1e-6)
    assert model.oob_loss_ == pytest.approx(plain.oob_loss_)


def test_intervals_hold_the_total_over_short_and_long_exposures(model):
    rows, claims = policies(6000, 1, rate=30)
    low, high = model.predict_interval(rows, 0.8).T
    inside = pd.Series((low <= claims) & (claims <= high))
    assert inside.groupby(pd.qcut(rows.years, 3), observed=True).mean().between(0.73, 0.87).all()
    below = claims[:, None] <= model.predict_quantiles(rows, [0.25, 0.9])
    assert below.mean(axis=0) == pytest.approx([0.25, 0.9], abs=0.04)


@pytest.mark.parametrize("years", [0, -1, np.nan, np.inf])
def test_what_is_no_exposure_is_refused_with_its_row(model, years):
    rows = X.assign(years=X.years.mask(X.index == 7, years))
    for call in (lambda: model.predict(rows), lambda: NeuralBagRegressor(exposure=0).fit(rows, CLAIMS)):
        with pytest.raises(ValueError, match=r"'years' .* row 7"):
            call()


def test_rows_without_the_column_are_told_how_to_get_the_rate(model, tmp_path, capsys):
    with pytest.raises(ValueError, match="To get the rate, add that column with 1"):
        model.predict({"age": 0.5})
    model.save(tmp_path / "m")
    X[["age"]].assign(id=1).to_csv(tmp_path / "t.csv", index=False)
    assert run(["predict", str(tmp_path / "m"), str(tmp_path / "t.csv")]) == 1
    assert "To get the rate, add that column with 1" in " ".join(capsys.readouterr().err.split())


def test_the_command_line_python_and_onnx_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows, claims = policies(2000, 0)
    rows.assign(claims=claims).to_csv("t.csv", index=False)
    command = "fit t.csv --target claims --exposure years --out m --max-epochs 5 --seed 0 --increasing age"
    assert run([*command.split(), "--json"]) == 0
    summary, model = json.loads(capsys.readouterr().out), load("m")
    expected = np.column_stack([model.predict(rows), model.predict_interval(rows, 0.9)])
    assert expected[:, 0].sum() == pytest.approx(claims.sum(), rel=0.01)

    assert run(["predict", "m", "t.csv", "--interval", "0.9", "--out", "p.csv"]) == 0
    assert_allclose(pd.read_csv("p.csv"), expected)
    assert run(["evaluate", "m", "t.csv", "--json"]) == 0
    deviance = mean_poisson_deviance(claims, expected[:, 0]) / rows.years.mean()
    assert json.loads(capsys.readouterr().out)["deviance"] == pytest.approx(deviance)
    assert summary["deviance"] == pytest.approx(deviance, rel=0.03)

    onnxruntime = pytest.importorskip("onnxruntime")
    model.to_onnx("m.onnx", level=0.9)
    found = onnxruntime.InferenceSession("m.onnx").run(None, {name: rows[name].to_numpy() for name in rows})
    assert_allclose(np.column_stack(found), expected, rtol=1e-3, atol=1e-3)
