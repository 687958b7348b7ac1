import html
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from neuralbag import Blocks, Network, NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._inspection.cells import number
from neuralbag._report import summary, write_report

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*near the cap", "ignore:.*left out by no bag")
TINY = {"networks": [Network(hidden=(16,))], "n_estimators": 8, "max_epochs": 25, "random_state": 0}
SCRIPT, IMAGE = "<script>alert(1)</script>", '"><img src=x onerror=alert(1)>'
NAMES = [SCRIPT, "$ in, $ out\x01", "_leading", "价格 цена", "long" * 60, "{{ 7 * 7 }}"]


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.S)).split())


def words_in_pictures(page):
    pictures = [ElementTree.fromstring(b64decode(data)) for data in re.findall(r"base64,([^\"]+)", page)]
    return {text.text for svg in pictures for text in svg.findall(".//{*}text")}


def page_of(model, folder, *table):
    model.report(folder / "report.html", *table)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    rng = np.random.default_rng(0)
    cells = [
        rng.normal(size=300),
        np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300)),
        rng.choice([IMAGE, "$x$", None], 300),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D"),
        rng.random(300) < 0.5,
        [f"key {i}" for i in range(300)],
    ]
    X = pd.DataFrame(dict(zip(NAMES, cells, strict=True)))
    y = (100 + 20 * X[SCRIPT] + rng.normal(size=300)).rename("</title>$price$")
    y[123] += 60
    model = NeuralBagRegressor(**TINY).fit(X, y)
    return model, X, y, page_of(model, tmp_path_factory.mktemp("report"), X, y)


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(X.sum(axis=1) > 1, IMAGE, "_usual")
    model = NeuralBagClassifier(**TINY).fit(X, y)
    return model, X, y, page_of(model, tmp_path_factory.mktemp("report"), X, y)


def test_it_leads_with_the_error_and_names_the_worst_row(awkward):
    model, _, y, page = awkward
    text = words(page)
    assert f"On new rows, expect an error of about {model.oob_loss_:.2f} in </title>$price$." in text[:250]
    assert f"Always guessing the mean is off by {y.std(ddof=0):.1f}." in text[:250]
    assert "Column {{ 7 * 7 }} looks like an identifier" in text
    assert re.findall(r'<th scope="row">(\d+)', page)[0] == "123"
    assert all(note.replace("'", "") in text.replace("'", "") for note in model.notes_)


def test_names_and_values_stay_text(awkward):
    page = awkward[-1]
    assert "<script" not in page and "<img src=x" not in page
    assert all(name in words(page) for name in [*NAMES, IMAGE])
    assert {"$x$", "actual </title>$price$"} <= words_in_pictures(page)


def test_dependence_is_the_mean_answer_for_a_rewritten_column(awkward):
    estimator, X, y, _ = awkward
    model, left_out = estimator._model, estimator._model.info.left_out[:, :, None]
    parts = summary.summarise(model, X, y, None, 1).evidence.dependences
    assert {part.name for part in parts} == set(NAMES[:5])
    for part in parts:
        levels = [{"(missing)": None, "0": False, "1": True}.get(level, level) for level in part.levels]
        for value, mean in zip([*part.grid, *levels], part.means, strict=True):
            by_bag = model.ensemble.bag_outputs(model.encode(X.assign(**{part.name: value})))
            outputs = model.ensemble.shrunk((by_bag * left_out).sum(axis=0) / left_out.sum(axis=0))
            assert_allclose(mean, model.from_outputs(outputs).mean(), rtol=1e-6)


def test_columns_show_how_each_was_read(awkward):
    model, X, *_ = awkward
    assert (
        list(model.columns_.index) == list(X) and model.columns_.missing.tolist() == X.isna().sum().tolist()
    )


def test_two_classes_get_thresholds_for_the_rarer(two_classes):
    *_, y, page = two_classes
    rows = re.findall(r"<td>(0\.\d+)</td><td>(.*?)%</td><td>(.*?)%</td><td>(.*?)%</td>", page)
    assert f"Where to draw the line for “{IMAGE}”" in words(page)
    assert f"--positive '{IMAGE}'" in words(page)
    _, flagged, precision, recall = map(float, next(row for row in rows if row[0] == "0.5"))
    assert flagged * precision / recall == pytest.approx(100 * np.mean(y == IMAGE), abs=0.2)


def test_a_rare_class_leads_with_lift_and_cost_on_a_test_table(two_classes, tmp_path):
    _, X, y, _ = two_classes
    costs = {"false_positive": 1, "false_negative": 5}
    model = NeuralBagClassifier(**TINY, threshold=costs).fit(X, y == IMAGE)
    new = np.random.default_rng(1).normal(size=(400, 2))
    actual = new[:, 0] > 1
    text, flagged = words(page_of(model, tmp_path, new, actual)), model.predict(new)
    top = actual[np.argsort(-model.predict_proba(new)[:, 1])[:40]].sum() / actual.sum()
    assert f"On these 400 test rows, the tenth that the model ranks highest holds {top:.1%}" in text[:200]
    assert f"they cost {number(1000 * np.mean(1 * (flagged & ~actual) + 5 * (actual & ~flagged)))}." in text
    order = [
        "Which rows to look at first",
        "Which columns matter",
        "Why these rows",
        "How each column was read",
    ]
    assert sorted(order, key=text.index) == order
    assert "differ from the training rows in x1." in words(page_of(model, tmp_path, new * [1, 3], actual))


def test_counts_lead_with_totals_and_name_their_loss(two_classes, tmp_path):
    X = two_classes[1]
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0] - 1))
    model = NeuralBagRegressor(**TINY, loss="poisson").fit(X, y)
    for text in (words(page_of(model, tmp_path, *table)) for table in [(X, y), ()]):
        assert (
            f"add up to {np.nansum(model.oob_prediction_) / y[model.oob_prediction_ > 0].sum():.1%}" in text
        )
        assert f"Poisson deviance ± standard error{number(model.oob_loss_)}" in text


def test_another_loss_is_named_with_its_constant_guess(awkward, tmp_path):
    _, X, y, _ = awkward
    model = NeuralBagRegressor(**TINY, loss="absolute_error").fit(X[:200], y[:200])
    text, (X, y) = words(page_of(model, tmp_path, X[200:], y[200:])), (X[200:], y[200:])
    assert f"a mean absolute error of about {number((model.predict(X) - y).abs().mean())} in" in text
    assert f"guessing the median is off by {number((y - y.median()).abs().mean())}." in text


def test_reasons_add_up_to_the_rows_prediction(awkward):
    model, X, y, _ = awkward
    reasons = summary.summarise(model._model, X, y, None, 1).evidence.reasons
    found = [own.base + sum(effect for *_, effect in own.effects) for own in reasons]
    assert_allclose(found, model.predict(X.iloc[[own.row for own in reasons]]))
    assert found[0] > found[1] > found[2] and reasons[0].effects[0][0] == SCRIPT


def test_a_loaded_model_gives_the_same_page_whatever_matplotlibs_settings(two_classes, tmp_path):
    model, X, y, page = two_classes
    model.save(tmp_path / "model.nbag")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page_of(load(tmp_path / "model.nbag"), tmp_path, X, y) == page
        assert matplotlib.rcParams["text.usetex"]


def test_without_the_table_it_holds_no_row(awkward, tmp_path):
    text = words(page_of(awkward[0], tmp_path))
    assert "How each column was read" in text and "made without the training table" in text
    assert "The rows fitted worst" not in text


def test_the_wrong_table_leaves_the_old_page(awkward, tmp_path):
    model, X, y, _ = awkward
    (path := tmp_path / "report.html").write_text("old")
    for table, message in [((X, y[1:]), "inconsistent"), ((X,), "both X and y")]:
        with pytest.raises(ValueError, match=message):
            model.report(path, *table)
    assert path.read_text() == "old"


def test_later_rows_are_scored_by_the_latest_beside_the_last_value(tmp_path):
    levels = np.cumsum(np.random.default_rng(0).normal(size=401))
    X, y = levels[:-1, None], levels[1:]
    model = NeuralBagRegressor(**TINY, sampling=Blocks(20, 1)).fit(X, y)._model
    write_report(tmp_path / "r.html", model, X, y, 1, row_numbers=np.arange(400) + 7000, notes=["A <note>."])
    text = words((tmp_path / "r.html").read_text(encoding="utf-8"))
    shown = summary.summarise(model, X, y, None, 1).evidence.agreement.actual
    assert len(shown) <= 200 and (shown == y[-len(shown) :]).all()
    assert f"Last value {number(np.mean(np.diff(levels)[-len(shown) :] ** 2) ** 0.5)}" in text
    assert "On later rows" in text and "A <note>." in text and re.search(r" 7\d{3} ", text)


def test_many_columns_and_classes_with_a_leak(tmp_path):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(600, 30)), rng.integers(12, size=600)
    X = pd.DataFrame(X).add_prefix("x").assign(outcome=codes.astype(str).astype(object) + "!")
    y = np.char.add("_class ", codes.astype(str))
    page = page_of(NeuralBagClassifier(**TINY).fit(X, y), tmp_path, X, y)
    assert "Column outcome gives the target away" in words(page)
    assert re.search("Which columns matter[^±]*± [^.]*.[^.]*. outcome ", words(page))
    assert any(text.startswith("“_class") for text in words_in_pictures(page))


@pytest.mark.parametrize(("X", "y"), [(np.ones((6, 1)), np.arange(6.0)), (np.eye(12, 2), np.ones(12))])
def test_a_table_with_nothing_to_learn(tmp_path, X, y):
    page = page_of(NeuralBagRegressor(**TINY).fit(X, y), tmp_path, X, y)
    assert "The rows fitted worst" in words(page) and not re.search(r"\b(nan|inf)\b", words(page))


def test_pyplot_is_not_needed(two_classes, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.delattr(matplotlib, "pyplot", raising=False)
    model, X, y, page = two_classes
    assert page_of(model, tmp_path, X, y) == page


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (9.996, "10.0"), (48213.7, "48,214"), (-0.01234, "-0.0123"), (2e-9, "2.00e-09")],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


# The page may run no script, so a page around it takes the measurements.
MEASURE = """<script>onload = () => document.body.textContent = Array.from(frames, frame => {
  const d = frame.document, images = [...d.images];
  const fits = d.documentElement.scrollWidth <= d.documentElement.clientWidth;
  const shown = images.length > 5 && images.every(i => i.naturalWidth > 0 && i.width > 200 && i.alt);
  const outside = d.querySelectorAll("script, [href], [src]:not([src^=data])").length;
  return `fits=${fits} shown=${shown} outside=${outside};`
}).join("")</script>"""


def test_in_a_browser_it_fits_wide_and_narrow_screens(awkward, two_classes, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    frames = [
        f'<iframe width="{width}" srcdoc="{html.escape(fitted[-1])}"></iframe>'
        for fitted in (awkward, two_classes)
        for width in (340, 1200)
    ]
    (path := tmp_path / "frames.html").write_text(f"<meta charset=utf-8>{MEASURE}{''.join(frames)}", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and not os.geteuid()
    )
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, path.as_uri()], capture_output=True, check=True, timeout=120).stdout
    assert re.findall(rb"fits=\w+ shown=\w+ outside=\d+;", dom) == [b"fits=true shown=true outside=0;"] * 4


def test_a_part_of_the_training_table_is_not_passed_off_as_a_test(awkward, tmp_path):
    model, X, y, _ = awkward
    assert "cannot tell whether it was trained on some" in words(page_of(model, tmp_path, X[:60], y[:60]))
