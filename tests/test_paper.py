import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import typer
from fault_tools import bag_predictions
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from neuralbag import load, paper
from neuralbag._cli.paper import paper as command
from neuralbag.paper import _experiment
from neuralbag.paper._first_minimum import FirstMinimum

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # tiny fits end at their cap on epochs

SEED, SCALE = 3, {"n_estimators": 8, "max_epochs": 3000, "max_hidden": 8}


@pytest.fixture(scope="module")
def result():
    return paper.run(SEED, **SCALE)


def test_data_follow_equation_8():
    data = paper.make_data(0, n_rows=200_000)
    x, x_test = data.X[:, 0], data.X_test[:, 0]
    assert_allclose(data.y_test, np.sin(np.pi * x_test) * np.cos(1.25 * np.pi * x_test), atol=1e-12)
    assert_allclose(np.quantile(x, [0, 0.25, 1]), [-1, -0.5, 1], atol=0.01)
    noise = data.y - paper.true_curve(x)
    for centre, variance in [(-0.5, 0.005), (0, 0.01), (0.5, 0.025)]:
        assert np.mean(noise[abs(x - centre) < 0.03] ** 2) == pytest.approx(variance, rel=0.06)


def test_regressor_adds_nothing_to_the_paper():
    model = paper.regressor()
    assert (model.n_estimators, model.max_epochs, model.patience) == (200, 30_000, None)
    assert (model.sampling, model.selection, model.combine) == ("bootstrap", "ensemble", "best")
    assert [network.hidden for network in model.networks] == [(width,) for width in range(1, 13)]
    extras = {
        (n.activation, n.embedding, n.batch_size, n.weight_decay, n.average, n.scale_rate)
        for n in model.networks
    }
    assert extras == {("tanh", None, "full", 0, 0, 0)}


@pytest.mark.parametrize("name", ["n_estimators", "max_epochs", "max_hidden"])
@pytest.mark.parametrize("value", [0, 2.5, "auto"])
def test_a_bad_scale_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        paper.run(0, **SCALE | {name: value})


@pytest.mark.parametrize(("method", "selection"), [("NBAG", "ensemble"), ("B-CV", "individual")])
def test_the_experiment_is_the_estimator(result, method, selection, tmp_path):
    data, outcome = paper.make_data(SEED), result.outcomes[method]
    model = paper.regressor(**SCALE, selection=selection, random_state=SEED, n_jobs=1).fit(data.X, data.y)
    assert_array_equal(outcome.predictions, model.predict(data.X_test))
    assert_array_equal(outcome.widths, model.members_["network"] + 1)
    assert_array_equal(outcome.epochs, model.members_["epoch"])
    assert outcome.rmse == pytest.approx(np.sqrt(np.mean((outcome.predictions - data.y_test) ** 2)))
    assert_allclose(outcome.predictions, bag_predictions(model, data.X_test).mean(axis=0)[:, 0])  # eq. 2
    model.save(tmp_path / "paper.nbag")
    assert_array_equal(load(tmp_path / "paper.nbag").predict(data.X_test), outcome.predictions)


def test_every_choice_matches_brute_force(monkeypatch):
    seen, observe = {}, _experiment._EachAlone.observe

    def record(wave, chunk):
        seen.setdefault(wave, []).append(chunk.outputs[..., 0].copy())
        observe(wave, chunk)

    monkeypatch.setattr(_experiment._EachAlone, "observe", record)
    found = paper.run(SEED, 6, 600, 5, learning_rate=0.03)
    y = found.data.y
    left_out = paper.regressor(6, 1, 1, random_state=SEED).fit(found.data.X, y)._model.info.left_out
    outputs = np.zeros((6, 5, 600, len(y)))  # φ by bag, width and epoch; 0 where the bag trained on the row
    for width, chunks in enumerate(seen.values()):
        for bag, own in enumerate(np.concatenate(chunks, axis=1)):
            outputs[bag, width][:, left_out[bag]] = own[:, : left_out[bag].sum()]
    z = (y - y.mean()) / y.std()
    row_errors = (outputs.sum(axis=0) / np.maximum(left_out.sum(axis=0), 1) - z) ** 2  # eq. 5
    surface = y.std() * np.sqrt(row_errors[..., left_out.any(axis=0)].mean(axis=-1))
    assert_allclose(found.oob_rmse, surface[:, found.epochs - 1])

    fixed = round(found.outcomes["NBAG"].widths.mean())
    for bag, rows in enumerate(left_out):
        together = row_errors[..., rows].mean(axis=-1)  # eq. 6
        alone = ((outputs[bag] - z) ** 2)[..., rows].mean(axis=-1)
        expected = {
            "NBAG": np.unravel_index(together.argmin(), together.shape),
            "B-CV": np.unravel_index(alone.argmin(), alone.shape),
            "NBAG-hf": (fixed - 1, together[fixed - 1].argmin()),
        }
        for method, patience in _experiment.EARLY_STOPS.items():
            stops = [first_minimum(errors, patience) for errors in alone]
            width = alone[range(5), stops].argmin()
            expected[method] = width, stops[width]
        for method, (width, epoch) in expected.items():
            outcome = found.outcomes[method]
            assert (outcome.widths[bag], outcome.epochs[bag]) == (width + 1, epoch + 1), method


def first_minimum(errors, patience):
    best = 0
    for check, error in enumerate(errors):
        if error < errors[best]:
            best = check
        elif check - best >= patience:
            break
    return best


@given(
    arrays(np.float64, (3, 30), elements=st.integers(0, 9), fill=st.nothing()),
    st.integers(1, 12),
    st.integers(1, 30),
)
def test_first_minimum_ignores_how_checks_are_chunked(errors, patience, chunk):
    weights = np.arange(90, dtype=np.float32).reshape(3, 30, 1)
    stop = FirstMinimum(3, 1, patience)
    for start in range(0, 30, chunk):
        stop.observe(errors[:, start : start + chunk], weights[:, start : start + chunk])
    expected = np.array([first_minimum(own, patience) for own in errors])
    assert_array_equal(stop.checks, expected + 1)
    assert_array_equal(stop.errors, errors[range(3), expected])
    assert_array_equal(stop.weights, weights[range(3), expected])


def test_cheating_picks_on_the_test_rows_but_never_trains_on_them(result, monkeypatch):
    outcome = result.outcomes["I-CH"]
    assert len(outcome.widths) == 1
    assert outcome.rmse < 0.03
    upside_down = result.data._replace(y_test=-result.data.y_test)
    monkeypatch.setattr(_experiment, "make_data", lambda seed: upside_down)
    misled = paper.run(SEED, **SCALE | {"n_estimators": 1}).outcomes["I-CH"]
    assert misled.epochs[0] < 300 < outcome.epochs[0]
    assert misled.rmse > 0.8 * upside_down.y_test.std()


def test_table_has_our_figures_beside_the_published(result):
    runs = [
        replace(result, outcomes={"NBAG": replace(result.outcomes["NBAG"], rmse=rmse)})
        for rmse in (0.01, 0.02, 0.03)
    ]
    assert "| NBAG   | 0.0200 (0.0100) | 0.0303 (0.0052) |" in paper.table_1(runs)
    assert paper.summarise(runs[:1])[0].sd is None


def test_pictures_show_the_results(result):
    lines = {line.get_label().split(",")[0]: line for line in paper.figure_1(result).axes[1].lines}
    order = result.data.X_test[:, 0].argsort()
    for method in paper.PUBLISHED:
        assert_array_equal(lines[method].get_ydata(), result.outcomes[method].predictions[order])
    surface, curves = paper.oob_figure(result).axes[:2]
    assert_array_equal(surface.collections[1].get_offsets()[:, 0], result.outcomes["NBAG"].epochs)
    assert_array_equal(curves.lines[-1].get_ydata(), result.oob_rmse[-1])


def test_command_prints_the_table_and_writes_the_pictures(result, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[command.__module__], "_QUICK", SCALE)
    app = typer.Typer()
    app.command()(command)
    arguments = ["--quick", "--seed", str(SEED), "--out", str(tmp_path / "new")]
    assert paper.table_1([result]) in CliRunner().invoke(app, [*arguments, "--runs", "1"]).stdout
    assert [path.read_bytes()[:4] for path in (tmp_path / "new").iterdir()] == [b"\x89PNG"] * 2

    document = json.loads(CliRunner().invoke(app, [*arguments, "--runs", "2", "--json"]).stdout)
    assert [run["seed"] for run in document["runs"]] == [SEED, SEED + 1]
    assert document["runs"][0]["rmse"]["NBAG"] == result.outcomes["NBAG"].rmse
    assert [line["method"] for line in document["table"][:4]] == list(paper.PUBLISHED)


def test_command_imports_nothing_heavy_until_it_runs():
    code = "import sys, neuralbag._cli.paper; print({'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
