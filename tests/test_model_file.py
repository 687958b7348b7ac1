"""Old model files open, damaged ones are refused, and none holds a row."""

import copy
import json
import re
import tracemalloc
import warnings
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from fault_tools import answers, both_kinds, fitted, houses, numbers, quick, strict
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import NeuralBagClassifier, load
from neuralbag._cli import run
from neuralbag._encoding.schema import Schema
from neuralbag._model.file import FORMAT_VERSION, read_model, write_model
from neuralbag._utils import archive as _archive

pytestmark = strict
MODELS = Path(__file__).parent / "models"
EXPECTED = json.loads((MODELS / "format_1.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"]).astype({"sold_on": "datetime64[s]"})
ODD = [None, True, -1, 0, 2**31, 10**400, 0.5, -1e308, "nan", "inf", "", "x", [], [10**9] * 2, [[]], {}]


@pytest.fixture(params=["regressor", "classifier"])
def name(request):
    return request.param


@pytest.fixture
def old(name):
    return MODELS / f"format_1_{name}.nbag"


@pytest.fixture
def parts(old, tmp_path):
    """The header and the arrays, with a schema as the command line adds one."""
    saved = read_model(old)
    write_model(tmp_path / "whole", replace(saved, schema=Schema(saved.model.encoding.columns)))
    return _archive.read_archive(tmp_path / "whole", "model", FORMAT_VERSION)[1:]


def opened(path):
    try:
        return load(path)
    except ValueError as error:
        assert "is damaged" in str(error) or "newer than this release" in str(error)
        return None


def forged(path, header, arrays):
    """Load an edit under a checksum that matches it. Whether it was refused; if not, it must answer."""
    text = json.dumps(header)
    metadata = {"format": "neuralbag model", "format_version": str(FORMAT_VERSION), "header": text}
    path.write_bytes(safetensors.numpy.save(arrays, metadata | {"sha256": _archive._checksum(text, arrays)}))
    if (model := opened(path)) is None:
        return True
    rows = ROWS.set_axis(getattr(model, "feature_names_in_", ROWS.columns), axis=1)
    with np.errstate(all="ignore"):  # a forged scale of 1e308 is a model, if a silly one
        assert not np.isnan(answers(model, rows, 0.5)[:, 0]).any()
    return False


def places(entry, path=()):
    """Every place in a piece of JSON; of a list, only those in its first and last items."""
    keys = (
        entry if type(entry) is dict else sorted({0, len(entry) - 1}) if type(entry) is list and entry else ()
    )
    for key in keys:
        yield (*path, key)
        yield from places(entry[key], (*path, key))


def test_format_1_opens_with_its_old_answers(name, old):
    assert_allclose(answers(load(old), ROWS), EXPECTED[name], rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Column")
def test_format_2_opens_with_its_old_answers(name):
    expected, model = (
        json.loads((MODELS / "format_2.json").read_text()),
        load(MODELS / f"format_2_{name}.nbag"),
    )
    rows = pd.DataFrame(expected["rows"]).astype({"sold_on": "datetime64[s]"})
    found, expected = answers(model, rows), np.array(expected[name])
    if name == "regressor":  # the recorded bounds ignore a gap in a column that had none at fit
        [gapped] = np.flatnonzero(model._model.encode(rows).new_gaps.any(axis=1))
        assert (found[gapped, [2, 4]] > expected[gapped, [2, 4]]).all()
        found[gapped, [2, 4]] = expected[gapped, [2, 4]]
    assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


def test_the_manual_names_every_key_and_the_file_names_no_class(name, tmp_path):
    load(MODELS / f"format_3_{name}.nbag").save(tmp_path / "model")
    header = _archive.read_archive(tmp_path / "model", "model", FORMAT_VERSION)[1]["model"]
    manual = (MODELS.parents[1] / "docs/model-format.md").read_text(encoding="utf-8")
    del header["info"]["metrics"]
    keys = {place[-1] for place in places(header) if type(place[-1]) is str}
    assert keys <= set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", manual))))
    assert not re.search("[A-Z]", " ".join(keys))


def by_the_manual(network, shape, weights, inputs):
    """One network's outputs, from the flat weights as docs/model-format.md describes them."""
    rest = iter(weights.astype(np.float64))

    def take(*size):
        return np.fromiter(rest, float, int(np.prod(size))).reshape(size)

    def layer(units, n_out):  # (n_rows, groups, n_in) to (n_rows, groups, n_out)
        matrices = take(units.shape[1], units.shape[2] + 1, n_out)
        return np.einsum("rgi,gio->rgo", units, matrices[:, :-1]) + matrices[:, -1]

    units = [inputs.numbers]
    for codes, n_levels in zip(inputs.codes.T, shape["n_levels"], strict=True):
        units.append(np.pad(take(n_levels, 8) if n_levels > 8 else np.eye(n_levels), [(1, 0), (0, 0)])[codes])
    if network["embedding"]:
        waves = np.cos(2 * np.pi * layer(inputs.numbers[:, :, None], network["embedding"]["frequencies"]))
        units.append(layer(waves, 4).reshape(len(waves), -1))
    units = np.hstack(units)
    units = (layer(units[:, :, None], 1)[:, :, 0] if network["scale_rate"] else units)[:, None]
    for width in network["hidden"]:
        z = layer(units, width)
        units = {"relu": np.maximum(z, 0), "tanh": np.tanh(z), "silu": z / (1 + np.exp(-z))}[
            network["activation"]
        ]
    z = layer(units, shape["loss"].get("n_classes", 1))[:, 0]
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True) if shape["loss"]["name"] == "log_loss" else z


def test_the_manual_is_enough_to_predict(name, old, parts):
    header, arrays = parts
    ensemble, target = header["model"]["ensemble"], header["model"]["target"]
    inputs, mean = load(old)._model.encode(ROWS), 0
    for own in ensemble["teams"]:
        for share, weights in zip(arrays[own["shares"]], arrays[own["weights"]], strict=True):
            mean += (
                share * by_the_manual(own["network"], ensemble["shape"], weights, inputs) / ensemble["n_bags"]
            )
    centre, power = arrays[ensemble["shrinkage"]["centre"]], ensemble["shrinkage"]["factor"]
    if name == "regressor":
        found = target["offset"] + target["scale"] * (centre + power * (mean - centre))
    else:
        odds = centre * (mean / centre) ** power
        found = odds / odds.sum(axis=1, keepdims=True)
    assert_allclose(found, np.array(EXPECTED[name])[:, : found.shape[1]], rtol=1e-4, atol=1e-5)


def test_truncations_and_byte_edits_never_change_an_answer(old, tmp_path):
    data, rng, path = old.read_bytes(), np.random.default_rng(0), tmp_path / "model"
    header_end, expected = 8 + int.from_bytes(data[:8], "little"), answers(load(old), ROWS)
    for length in [*range(10), header_end, len(data) - 1, *rng.integers(len(data), size=50)]:
        path.write_bytes(data[:length])
        assert opened(path) is None
    for position in [*range(8), *rng.integers(header_end, size=300), *rng.integers(len(data), size=100)]:
        edited = bytearray(data)
        edited[position] ^= 1 << rng.integers(8)
        path.write_bytes(edited)
        if model := opened(path):
            assert_array_equal(answers(model, ROWS), expected)


def test_forged_headers_are_refused_or_work(parts, tmp_path):
    (header, arrays), rng, refused = parts, np.random.default_rng(0), []
    for *parents, key in places(header):
        parent = reduce(getitem, parents, header)
        kept = parent[key]
        for choice in rng.choice(len(ODD), 2, replace=False):
            parent[key] = ODD[choice]
            refused.append(forged(tmp_path / "model", header, arrays))
        parent[key] = kept
    assert 0.7 < np.mean(refused) < 1 and not forged(tmp_path / "model", header, arrays)


def test_forged_arrays_are_refused_or_work(parts, tmp_path):
    header, arrays = parts
    for key, array in arrays.items():
        assert forged(tmp_path / "model", header, {k: a for k, a in arrays.items() if k != key})
        for edit in (
            (array.astype(np.int8), array[None], np.array(array.flat[0])) if np.isfinite(array).all() else ()
        ):
            assert forged(tmp_path / "model", header, arrays | {key: edit})
        gaps = np.full_like(array, np.nan if array.dtype.kind == "f" else 99)
        for edit in (array[:0], array[..., 1:], np.tile(array, 2), -array, 0 * gaps, gaps):
            forged(tmp_path / "model", header, arrays | {key: np.ascontiguousarray(edit)})


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("model ensemble teams 0 network hidden", [10**9, 10**9]),
        ("model ensemble teams 0 network hidden", [1] * 1000),
        ("model ensemble teams 0 network embedding", {"frequencies": 10**12, "sigma": 1}),
        ("model ensemble n_bags", 10**12),
        ("model ensemble shape n_numbers", 10**12),
        ("model info n_rows", 10**12),
        ("model target classes", {"dtype": "<U900000000", "values": ["a", "b", "c"]}),
        ("model target classes", {"dtype": "U", "values": ["a", "a", "b"]}),
        ("model target classes", {"dtype": "|i1", "values": [0.5, 1, 2]}),
        ("model target classes", {"dtype": "U", "values": ["z" * 10**5, *map(str, range(4000))]}),
        ("schema fields 0 name", "other"),
        ("parameters sampling", {"type": "Model"}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_huge_and_false_claims_are_refused_in_little_memory(parts, place, value, tmp_path):
    header, arrays = copy.deepcopy(parts)
    *parents, key = (int(word) if word.isdigit() else word for word in place.split())
    reduce(getitem, parents, header)[key] = value
    tracemalloc.start()
    try:
        assert forged(tmp_path / "model", header, arrays) and tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_other_files_get_their_own_message(parts, tmp_path):
    path = tmp_path / "model"
    with pytest.raises(FileNotFoundError):
        load(path)
    for kind, version, message in [
        ("model", FORMAT_VERSION + 1, "newer.*Upgrade"),
        ("checkpoint", 1, "not a neuralbag model"),
    ]:
        _archive.write_archive(path, kind, version, *parts)
        with pytest.raises(ValueError, match=message):
            load(path)


def test_a_file_too_large_to_open_is_not_written(old, tmp_path, monkeypatch):
    monkeypatch.setattr(_archive, "_MOST_HEADER_BYTES", 1000)
    with pytest.raises(ValueError, match="Leave out columns of long text"):
        load(old).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "?", "U", "O", "M8[D]", "m8[ns]"])
def test_labels_keep_their_type(dtype, tmp_path):
    X, y = numbers(40)
    labels = np.where(y > 0, "1", "0").astype(dtype) if dtype in "UO" else (y > 0).astype(int).astype(dtype)
    model = quick(NeuralBagClassifier, max_epochs=1).fit(X, labels)
    model.save(tmp_path / "model")
    assert_array_equal(model.classes_, np.unique(labels), strict=True)
    assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X), strict=True)


@both_kinds
def test_the_file_holds_no_rows_values(kind, tmp_path):
    X, y = houses()
    warnings.filterwarnings("ignore", ".*the target in row 7")  # the note must not quote it either
    X["email"] = [f"secret{row}@example.org" for row in range(len(X))]
    X.loc[7, ["area", "town"]], y[7] = (98765.4321, "secret town"), 56789.1234
    model, groups = quick(kind), [f"secret group {row // 2}" for row in range(len(X))]
    fitted(model, X, y, None, groups).save(tmp_path / "library")
    X.assign(y=y, group=groups).to_csv(tmp_path / "table.csv", index=False)
    command = f"fit {tmp_path}/table.csv --target y --group group --out {tmp_path}/command --max-epochs 1"
    assert run([*command.split(), "--max-estimators", "8"]) == 0
    inputs = model._model.encode(X).numbers[7]
    for data in ((tmp_path / name).read_bytes() for name in ("library", "command")):
        assert b"Bern" in data and b"secret" not in data and inputs.tobytes() not in data
        for value in (98765.4321, 56789.1234):
            assert not any(
                form in data
                for form in (
                    str(value)[:8].encode(),
                    np.float32(value).tobytes(),
                    np.float64(value).tobytes(),
                )
            )


@pytest.mark.filterwarnings("ignore:Column")
def test_format_3_opens_with_its_old_answers(name):
    expected, model = (
        json.loads((MODELS / "format_3.json").read_text()),
        load(MODELS / f"format_3_{name}.nbag"),
    )
    assert_allclose(answers(model, expected["rows"]), expected[name], rtol=1e-4, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Column")
def test_format_2_of_the_command_line_keeps_its_readings_and_its_meaning(tmp_path):
    """These files merged AA and aa, took 2k for a gap and 53 for 2053, and split words in the old way."""
    expected = json.loads((MODELS / "format_2_command_line.json").read_text())
    rows = pd.DataFrame(expected["rows"])
    rows.to_csv(tmp_path / "rows.csv", index=False)

    def predicted(model):
        assert run(["predict", str(model), str(tmp_path / "rows.csv"), "--out", str(tmp_path / "p.csv")]) == 0
        return pd.read_csv(tmp_path / "p.csv").prediction

    counts = load(path := MODELS / "format_2_exposure.nbag")
    for totals in (counts.predict(rows), predicted(path)):
        assert_allclose(totals, expected["totals"], rtol=1e-4)
    assert_allclose(counts.predict(rows.assign(years=1)), expected["rates"], rtol=1e-4)
    with pytest.warns(UserWarning, match="format 2"):
        bounds = counts.predict_interval(rows.assign(years=1), 0.8)
    assert_allclose(bounds, expected["rate_intervals"], rtol=1e-4, atol=1e-4)

    frauds = load(path := MODELS / "format_2_first_class.nbag")
    assert_allclose(frauds.predict_proba(rows)[:, 0], expected["chances_of_fraud"], rtol=1e-4)
    assert frauds.predict(rows).tolist() == predicted(path).tolist() == expected["labels"]
    assert frauds.pos_label == "fraud"


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_classifier_takes_a_new_threshold(version, tmp_path):
    model = load(MODELS / f"format_{version}_classifier.nbag")
    if len(model.classes_) > 2:
        with pytest.raises(ValueError, match="two classes"):
            model.set_threshold(0.2)
        return
    own, model.pos_label = model.threshold_, model.classes_[1]
    assert model.set_threshold("f1").threshold_ == pytest.approx(own, abs=0.15)
    model.set_threshold(0.2).save(tmp_path / "model")
    assert load(tmp_path / "model").threshold_ == 0.2
