"""Rows unlike the training rows get wider intervals, a warning and a line in `drift`. Others get none."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick, strict
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._model.file import FORMAT_VERSION
from neuralbag._utils.archive import read_archive, write_archive

pytestmark = strict


def flats(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": 400 + rng.lognormal(7, 0.5, n_rows),
            "income": np.where(rng.random(n_rows) < 0.3, np.nan, rng.lognormal(0, 2, n_rows)),
            "pool": rng.random(n_rows) < 0.02,
            "town": rng.choice(["Bern", "Graz", "Lyon"], n_rows, p=[0.6, 0.3, 0.1]),
            "agent": [f"a{k}" for k in rng.zipf(1.2, n_rows)],
            "sold": np.datetime64("2020-01-01", "s") + rng.integers(900, size=n_rows) * 86_400,
            "same": 1,
        }
    )
    return X, 2000 + X.area.to_numpy() + 500 * (X.town == "Bern").to_numpy() + rng.normal(0, 150, n_rows)


NEW, PRICES = flats(500, 1)


@pytest.fixture(scope="module")
def model():
    return quick(NeuralBagRegressor, max_epochs=25, n_estimators=8).fit(*flats(1500, 0))


def width(model, X):
    return np.diff(model._model.predict_interval(model._model.encode(X), 0.9))[:, 0]


@pytest.mark.parametrize("n_rows", [1, 5, 12, 100, 5000])
def test_fresh_rows_raise_no_alarm(model, n_rows):
    for seed in range(2, 22 if n_rows < 1000 else 5):
        model.predict(X := flats(n_rows, seed)[0])
        assert not model.drift(X).drifted.any()


@pytest.mark.parametrize("share", [0.005, 0.012, 0.04, 0.3])
def test_a_column_of_mostly_zeros_and_a_heavy_tail_raises_no_alarm(share):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (9000, 20)) * (rng.random((9000, 20)) < share)
    model = quick(NeuralBagClassifier, max_epochs=1, n_estimators=8).fit(X[:1000], rng.random(1000) < 0.5)
    for rows in (X[1000:], *np.split(X[1000:], 40)):
        model.predict(rows)
    assert not model.drift(X[1000:]).drifted.any()
    with pytest.warns(UserWarning, match="'x3' is missing in every row"):
        model.predict(np.where(np.arange(20) == 3, np.nan, X[:30]))


def test_fresh_rows_keep_their_intervals(model):
    plain = replace(model._model, novelty=None)
    before, after = np.diff(plain.predict_interval(plain.encode(NEW), 0.9))[:, 0], width(model, NEW)
    assert np.mean(before == after) > 0.97 and after.mean() < 1.01 * before.mean()


@pytest.mark.parametrize(
    ("column", "cells", "words"),
    [
        ("area", NEW.area / 10.764, "far out of range, with values such as 1.* median was 1,"),
        ("area", NEW.area * 10.764, "far out of range"),
        ("income", NEW.income * 1e6, "far out of range"),
        ("sold", NEW.sold - pd.Timedelta(days=9000), "far out of range, with values such as 199"),
        ("area", np.nan, "missing in every row"),
        ("income", None, "missing in every row"),
        ("pool", None, "missing in every row"),
        ("sold", pd.NaT, "missing in every row"),
        ("town", None, "missing in every row"),
        ("town", "Oslo", "no level that the model knows, such as 'Bern'"),
    ],
)
@pytest.mark.parametrize("n_rows", [20, 500])
def test_an_unusable_column_is_named(model, column, cells, words, n_rows):
    X = NEW.assign(**{column: cells})[:n_rows]
    with pytest.warns(UserWarning, match=f"Column '{column}' .*{words}") as caught:
        model.predict(X)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.drift(X).query("drifted").index.tolist() == [column]


def test_a_moderate_change_is_drift_and_no_warning(model):
    X = NEW.assign(area=NEW.area * 1.25, town=NEW.town.replace({"Graz": "Lyon", "Lyon": "Graz"}))
    X.loc[:49, "sold"] = pd.NaT
    model.predict(X)
    table = model.drift(X)
    assert list(table.index) == list(X) and table.drifted.dtype == bool
    assert table.index[table.drifted].tolist() == ["area", "town", "sold"]
    assert table.missing.tolist() == X.isna().mean().tolist()
    assert table.loc["town", "shift"] == pytest.approx(0.2, abs=0.06)


def test_intervals_widen_as_a_row_leaves_the_range(model):
    row, top = NEW[:1], flats(1500, 0)[0].area.max()
    assert (np.diff([width(model, row.assign(area=top * k))[0] for k in (1, 1.3, 2, 4)]) > 0).all()
    assert width(model, NEW.assign(town="Oslo")).mean() > 1.3 * width(model, NEW).mean()
    with pytest.warns(UserWarning, match="area"):
        lower, upper = model.predict_interval(NEW.assign(area=NEW.area / 10.764)).T
    assert np.mean((lower <= PRICES) & (upper >= PRICES)) > 0.75


def test_a_line_that_goes_on_is_covered():
    rng = np.random.default_rng(0)
    x, later = rng.uniform(0, 10, (500, 1)), rng.uniform(10, 24, (300, 1))
    model = quick(NeuralBagRegressor, max_epochs=40).fit(x, 3 * x[:, 0] + rng.normal(size=500))
    with pytest.warns(UserWarning, match="far out of range"):
        (lower, upper), y = model.predict_interval(later).T, 3 * later[:, 0] + rng.normal(size=300)
    assert np.mean((lower <= y) & (y <= upper)) > 0.85


@pytest.mark.parametrize("as_date", [False, True])
def test_intervals_cover_a_gap_in_a_column_that_had_none(as_date):
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 20, 900).round()
    X = pd.DataFrame(
        {
            "x": pd.Timestamp("2024") + pd.to_timedelta(days, "D") if as_date else days,
            "other": rng.normal(size=900),
        }
    )
    y = days + rng.normal(size=900)
    model = NeuralBagRegressor(effort=0.1, random_state=0).fit(X[:300], y[:300])
    gapped = X.assign(x=X.x.where(X.index % 2 == 0))
    (low, high), whole = model.predict_interval(gapped).T, model.predict_interval(X)
    assert ((low <= y) & (y <= high))[1::2].mean() > 0.85
    assert_array_equal(low[::2], whole[::2, 0])
    assert_array_equal(model.predict_interval(gapped[1:2])[0], [low[1], high[1]])


def test_the_file_and_onnx_widen_alike(model, tmp_path):
    from test_onnx import feed, onnxruntime

    X = NEW[:150].assign(town=["Bern", "Oslo", None] * 50)
    X.loc[:59, "area"] = np.geomspace(1, 1e6, 60)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_interval(X), model.predict_interval(X))
    assert load(tmp_path / "model").drift(X).equals(model.drift(X))
    model.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_allclose(session.run(["lower", "upper"], feed(session, X)), model.predict_interval(X).T, 1e-3, 1)


def test_a_profile_that_does_not_fit_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model")
    version, header, arrays = read_archive(path, "model", FORMAT_VERSION)
    parts = header["model"]["profile"] | {f"novelty {k}": v for k, v in header["model"]["novelty"].items()}
    names = {part: name for part, name in parts.items() if isinstance(name, str)}
    edits = [{name: arrays[name][None]} for name in names.values()]
    edits += [
        {names[part]: arrays[names[part]] + 900} for part in ("codes", "novelty numbers", "novelty codes")
    ]
    edits += [{names[part]: arrays[names[part]] * np.nan} for part in ("numbers", "novelty bounds")]
    forged = [(header, arrays | edit) for edit in edits]
    forged.append(
        (
            json.loads(json.dumps(header).replace('"threshold": null', '"threshold": {"probability": 0.2}')),
            arrays,
        )
    )
    for own in forged:
        write_archive(path, "model", version, *own)
        with pytest.raises(ValueError, match="is damaged"):
            load(path)


@pytest.mark.parametrize(("n_levels", "n_rows"), [(200, 3000), (20, 500), (1000, 8000)])
def test_many_equally_common_levels_raise_no_false_alarm(n_levels, n_rows):
    rng = np.random.default_rng(0)
    fresh = [pd.DataFrame({"shop": pd.Categorical(rng.integers(n_levels, size=n_rows))}) for _ in range(41)]
    model = quick(NeuralBagRegressor, max_epochs=1).fit(fresh.pop(), rng.random(n_rows))
    assert not any(model.drift(rows).drifted.any() for rows in fresh)
    assert model.drift(
        fresh[0].query("shop in [0, 1, 2]").sample(n_rows, replace=True, random_state=0)
    ).drifted.all()
