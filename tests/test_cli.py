import csv
import io
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import Blocks, NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._cli import run
from neuralbag._files import files
from neuralbag._inspection.cells import number

QUICK = "--seed 0 --max-epochs 4 --max-estimators 16"
pytestmark = pytest.mark.filterwarnings("ignore:.*may be more accurate")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def frame(self):
        assert self.status == 0, self.err
        text = pd.read_csv(io.StringIO(self.out), dtype=object)  # Python's float() is exact
        numbers = text.filter(regex="^(lower|upper|probability_)").columns.tolist()
        numbers += [] if "probability" in self.out else ["prediction"]
        return text.astype(dict.fromkeys(numbers, float))


def houses(n_rows=120):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, n_rows).round(1), rng.choice(["Bern", "Graz", "Lyon"], n_rows)
    price = (3 * area + 80 * (town == "Bern") + rng.normal(0, 30, n_rows)).round(1)
    return pd.DataFrame({"price": price, "area": area, "town": town})


def sales():
    return houses().assign(sold=lambda table: np.where(table.pop("price") > 450, "yes", "no"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    for name, table in {"price": houses(), "sold": sales()}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        paths = [str(folder / f"{name}.csv"), "--out", str(folder / f"{name}.nbag")]
        assert run(["fit", *paths, "--target", name, *QUICK.split()]) == 0
    return folder


@pytest.fixture
def neuralbag(fitted, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has price.csv, price.nbag, sold.csv and sold.nbag."""
    for path in fitted.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)

    def call(command, *more):
        capsys.readouterr()
        return Result(run([*command.split(), *more]), *capsys.readouterr())

    return call


def test_help_and_version(neuralbag):
    assert neuralbag("--version").out == f"neuralbag {version('neuralbag')}\n"
    for command in ("demo", "fit", "predict", "evaluate", "size", "paper", "export"):
        assert f"\n  {command} " in neuralbag("").out
        assert neuralbag(f"{command} --help").out.startswith(f"Usage: neuralbag {command}")


def test_fit_gives_the_librarys_model_and_figures(neuralbag):
    summary = neuralbag(f"fit price.csv --target price --out m.nbag {QUICK} --json").json
    X, y = houses().drop(columns="price"), houses().price
    model = NeuralBagRegressor(random_state=0, max_epochs=4, max_estimators=16).fit(X, y)
    assert_array_equal(load("m.nbag").predict(X), model.predict(X))
    assert (summary["rmse"], summary["oob_loss_se"]) == (model.oob_loss_, model.oob_loss_se_)
    assert summary["mae"] == pytest.approx(np.abs(model.oob_prediction_ - y).mean())
    assert summary["constant_loss"] == pytest.approx(y.std(ddof=0), rel=0.02)
    assert sum(candidate["share"] for candidate in summary["candidates"]) == pytest.approx(1)
    assert (summary["task"], summary["question"], summary["rows"]) == ("regression", "new rows", 120)


def test_the_summary_says_everything_once(neuralbag):
    table = sales().assign(id=range(120))
    table.loc[:1, "sold"] = None
    table.to_csv("t.csv", index=False)
    status, out, err = neuralbag("fit t.csv --target sold --out m.nbag --seed 0 --max-epochs 1")
    assert status == 0 and "epoch" in err
    for words in (
        "category, 3 levels",
        "classification of sold, because the target has 2 labels",
        "Error to expect on new rows",
        "constant guess",
        "average precision for yes",
        "confusion matrix",
        "2 row(s) without a target",
        "Column 'id' looks like an identifier",
        "A larger --max-epochs",
    ):
        assert (out + err).count(words) == 1, words


def test_later_rows_are_the_only_ones_measured(neuralbag):
    table = houses().assign(day=range(120))
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    command = f"fit t.csv --target price --order-by day --ignore day --gap 2 --out m.nbag {QUICK}"
    summary = neuralbag(command, "--json").json
    model = NeuralBagRegressor(sampling=Blocks(gap=2), random_state=0, max_epochs=4, max_estimators=16)
    model.fit(table[["area", "town"]], table.price)
    left_out = model._model.info.left_out
    first = left_out[left_out[:, -1]][0].argmax()
    assert summary["question"] == "later rows" and first >= 60
    assert summary["mae"] == pytest.approx(np.abs(model.oob_prediction_ - table.price)[first:].mean())
    assert summary["last_value_loss"] == pytest.approx((table.price.diff()[first:] ** 2).mean() ** 0.5, 1e-4)
    assert "last value" in neuralbag(command).out


def test_groups_and_weights_reach_the_fit_and_are_not_features(neuralbag):
    table = houses().assign(street=np.arange(120) // 6, w=np.arange(120) % 3)
    table.to_csv("t.csv", index=False)
    summary = neuralbag(f"fit t.csv --target price --group street --weight w --out m {QUICK} --json").json
    model = NeuralBagRegressor(random_state=0, max_epochs=4, max_estimators=16)
    model.fit(table[["area", "town"]], table.price, table.w, table.street)
    assert (summary["question"], summary["rmse"]) == ("new groups", model.oob_loss_)


@pytest.mark.parametrize("target", ["price", "sold"])
def test_the_papers_method(neuralbag, target):
    assert neuralbag(f"fit {target}.csv --target {target} --method paper --out m {QUICK}").status == 0
    model = load("m")
    assert (model.sampling, model.combine, model.n_estimators_) == ("bootstrap", "best", 16)
    assert [network.hidden for network in model.networks] == [(width,) for width in range(1, 13)]


def test_a_checkpoint_lasts_until_the_model_is_saved(neuralbag, monkeypatch):
    def full_disk(path, saved):
        raise OSError(28, "No space left on device", str(path))

    command, old = f"fit price.csv --target price --out price.nbag --checkpoint c {QUICK}", load("price.nbag")
    with monkeypatch.context() as patch:
        patch.setattr("neuralbag._model.file.write_model", full_disk)
        assert neuralbag(command).err.endswith("error: price.nbag: No space left on device.\n")
    assert Path("c").exists()
    assert neuralbag(command).status == 0 and not Path("c").exists()
    assert load("price.nbag").oob_loss_ == old.oob_loss_


def test_the_report_numbers_rows_as_the_file_does(neuralbag, monkeypatch):
    table = houses().assign(day=range(120, 0, -1))
    table.loc[[0, 1], "price"] = None
    table.to_csv("t.csv", index=False)
    calls = []
    monkeypatch.setattr(
        "neuralbag._report.write_report", lambda *given, **named: calls.append((given, named))
    )
    assert neuralbag(f"fit t.csv --target price --order-by day --out m --report r.html {QUICK}").status == 0
    (((path, _, _, y, *_), named),) = calls
    assert path == Path("r.html")
    assert_array_equal(table.price[named["row_numbers"] - 2], y)


def test_a_byte_order_mark_before_the_target_changes_nothing(neuralbag):
    Path("marked.csv").write_bytes(b"\xef\xbb\xbf" + Path("price.csv").read_bytes())
    assert neuralbag(f"fit marked.csv --target price --out marked.nbag {QUICK}").status == 0
    assert neuralbag("predict marked.nbag marked.csv") == neuralbag("predict price.nbag price.csv")
    assert neuralbag("evaluate marked.nbag marked.csv") == neuralbag("evaluate price.nbag price.csv")


def test_flags_settle_an_ambiguous_file(neuralbag):
    table = houses().assign(town=lambda t: t.town + "é", day=[f"0{1 + i % 9}/02/2024" for i in range(120)])
    table.to_csv("t.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    command = f"fit t.csv --target price --out m {QUICK} --json"
    assert "--encoding" in neuralbag(command).err
    assert "--date-format" in neuralbag(f"{command} --encoding cp1252").err
    summary = neuralbag(f"{command} --encoding cp1252 --decimal , --date-format %d/%m/%Y").json
    assert [column["kind"] for column in summary["columns"]] == ["number", "category", "date"]


def test_predict_matches_names_and_keeps_order_in_any_chunks(neuralbag, monkeypatch):
    table = houses().assign(id=[f"{i:03}" for i in range(120)])
    table[["town", "id", "area"]].to_csv("t.csv", index=False)
    monkeypatch.setattr(files, "CHUNK_CELLS", 150)
    result = neuralbag("predict price.nbag t.csv --keep id --interval 0.8")
    model, X = load("price.nbag"), table[["area", "town"]]
    assert result.out.startswith("id,prediction,lower,upper\n000,") and result.err == ""
    assert_array_equal(result.frame.prediction, model.predict(X))
    assert_array_equal(result.frame[["lower", "upper"]], model.predict_interval(X, 0.8))
    assert neuralbag("predict price.nbag t.csv --keep id --interval 0.8 --out p.csv").out == ""
    assert Path("p.csv").read_text() == result.out


def test_predict_classes_sets_and_thresholds(neuralbag):
    model, X = load("sold.nbag"), sales().drop(columns="sold")
    frame = neuralbag("predict sold.nbag sold.csv --interval 0.95").frame
    assert list(frame) == ["prediction", "probability_no", "probability_yes", "set"]
    assert_array_equal(frame.prediction, model.predict(X))
    assert_array_equal(frame.iloc[:, 1:3], model.predict_proba(X))
    assert frame["set"].tolist() == ["|".join(model.classes_[row]) for row in model.predict_set(X, 0.95)]
    cut = float(frame.probability_yes.sort_values().iloc[20])
    chosen = neuralbag(f"predict sold.nbag sold.csv --threshold {cut!r} --positive YES").frame.prediction
    assert_array_equal(chosen, np.where(frame.probability_yes >= cut, "yes", "no"))


@pytest.mark.parametrize(("positive", "rule"), [("yes", "false_negative=9,false_positive=1"), ("NO", "f1")])
def test_a_fitted_threshold_travels(neuralbag, positive, rule):
    command = f"fit sold.csv --target sold --out m {QUICK} --threshold {rule} --positive {positive}"
    summary, positive = neuralbag(command, "--json").json, positive.lower()
    frame, measured = neuralbag("predict m sold.csv").frame, neuralbag("evaluate m sold.csv --json").json
    flagged = frame[f"probability_{positive}"] >= summary["threshold"]
    assert summary["threshold"] != 0.5 and summary["flagged_class"] == positive
    assert_array_equal(frame.prediction == positive, flagged)
    assert_array_equal(frame.prediction, load("m").predict(sales()))
    assert measured["recall"] == pytest.approx(flagged[sales().sold == positive].mean())
    assert measured["accuracy"] == pytest.approx(np.trace(measured["confusion_matrix"]) / 120)
    assert f"threshold for {positive}" in neuralbag("evaluate m sold.csv").out


@pytest.mark.parametrize("name", ["price", "sold"])
def test_reasons_are_the_largest_shapley_values(neuralbag, name):
    assert neuralbag(f"predict {name}.nbag {name}.csv --reasons 3 --out p.parquet").status == 0
    frame, values = pd.read_parquet("p.parquet"), load(f"{name}.nbag").explain(houses())["values"]
    assert list(frame)[-4:] == ["reason_1", "reason_1_effect", "reason_2", "reason_2_effect"]
    first = np.abs(values).argmax(axis=1)
    assert_array_equal(frame.reason_1, np.array(["area", "town"])[first])
    assert_allclose(frame.reason_1_effect, values[np.arange(120), first])


def test_an_unusable_column_is_told_once_for_the_whole_file(neuralbag, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CELLS", 90)
    houses().assign(area=houses().area * 100).to_csv("t.csv", index=False)
    houses().assign(area=houses().area[:90]).to_csv("some.csv", index=False)
    for command in ("predict", "evaluate"):
        assert neuralbag(f"{command} price.nbag t.csv").err.count("'area' is far out of range") == 1
        assert neuralbag(f"{command} price.nbag some.csv").err == ""


def test_the_terminal_and_the_page_agree_on_a_test_table_with_exposures(neuralbag):
    table = houses().assign(years=np.arange(120) % 3 + 1)
    table["claims"] = np.random.default_rng(0).poisson(table.years * table.pop("price") / 500)
    table[:80].to_csv("t.csv", index=False)
    table[80:].to_csv("test.csv", index=False)
    assert "Poisson deviance" in neuralbag(f"fit t.csv --target claims --exposure years --out m {QUICK}").out
    result = neuralbag("evaluate m test.csv --report r.html --json").json
    assert result["actual_total"] == pytest.approx(table.claims[80:].sum())
    assert result["predicted_total"] == pytest.approx(neuralbag("predict m test.csv").frame.prediction.sum())
    page = Path("r.html").read_text(encoding="utf-8")
    assert "On these 40 test rows" in page
    assert all(f">{number(result[key])}<" in page for key in ("deviance", "predicted_total"))


def test_predict_tells_of_new_levels_and_blank_rows(neuralbag):
    Path("t.csv").write_text("id,area,town\nunits,-,\na,50,Oslo\nb,60,Bern\nTotal,110,\n")
    result = neuralbag("predict price.nbag t.csv --keep id")
    assert result.frame.id.tolist() == ["units", "a", "b", "Total"]
    assert all(words in result.err for words in ("from row 2", "1 cell(s) in 'town'"))


def test_evaluate_agrees_with_plain_numpy(neuralbag, monkeypatch):
    table = houses()
    table.loc[:49, "price"] = None  # the whole first chunk
    table.to_csv("t.csv", index=False)
    monkeypatch.setattr(files, "CHUNK_CELLS", 150)
    result = neuralbag("evaluate price.nbag t.csv --json").json
    errors = (load("price.nbag").predict(table[["area", "town"]]) - table.price)[50:]
    assert (result["rows"], result["rows_without_target"]) == (70, 50)
    assert_allclose([result["rmse"], result["mae"]], [(errors**2).mean() ** 0.5, errors.abs().mean()])

    result = neuralbag("evaluate sold.nbag sold.csv --json").json
    predicted, actual = load("sold.nbag").predict(sales().drop(columns="sold")), sales().sold
    counts = [[int(((actual == a) & (predicted == p)).sum()) for p in ("no", "yes")] for a in ("no", "yes")]
    assert (result["confusion_matrix"], result["accuracy"]) == (counts, np.trace(counts) / 120)


def test_a_model_fitted_in_python(neuralbag):
    X, y = houses()[["area"]].to_numpy(), houses().price.to_numpy() > 400
    model = NeuralBagClassifier(max_epochs=2, n_estimators=8, random_state=0).fit(X, y)
    model.save("m")
    pd.DataFrame({"x0": X[:, 0], "dear": y}).to_csv("t.csv", index=False)
    assert_array_equal(neuralbag("predict m t.csv").frame.probability_True, model.predict_proba(X)[:, 1])
    assert "--target" in neuralbag("evaluate m t.csv").err
    assert neuralbag("evaluate m t.csv --target dear --json").json["accuracy"] == model.score(X, y)


def test_markup_and_control_characters_stay_text(neuralbag, monkeypatch):
    table = sales().rename(columns={"area": "[/bold]:smile:", "town": "\x1b[31mtown"})
    table.replace({"yes": "=1+1", "no": "[red]\x1b[2J"}).to_csv("t.csv", index=False)
    out = neuralbag(f"fit t.csv --target sold --out m {QUICK}").out + neuralbag("evaluate m t.csv").out
    assert all(text in out for text in ("[/bold]:smile:", r"\x1b[31mtown", r"[red]\x1b[2J"))
    cells = list(csv.reader(io.StringIO(neuralbag("predict m t.csv").out)))
    assert {row[0] for row in cells[1:]} <= {"'=1+1", "[red]\x1b[2J"}
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in out + neuralbag("predict m t.csv").out + neuralbag("predict m sold.csv").err


def test_size_agrees_with_the_library_and_draws(neuralbag):
    from neuralbag import AutoBaggingRegressor, NoiseRule

    result = neuralbag("size price.csv --target price --tolerance 0.05 --seed 0 --jobs 1 --json").json
    model = AutoBaggingRegressor(n_estimators=NoiseRule(0.05), random_state=0)
    assert result["n_estimators"] == model.fit(houses()[["area", "town"]], houses().price).n_estimators_
    assert Path("neuralbag-size.png").read_bytes().startswith(b"\x89PNG")
    out = neuralbag("size sold.csv --target sold --learner forest --max-estimators 5 --plot p.svg").out
    assert "needs more than 5 tree(s)" in out and "<svg" in Path("p.svg").read_text()


def test_export_writes_the_librarys_graph(neuralbag):
    pytest.importorskip("onnx")
    assert neuralbag("export price.nbag a.onnx --interval 0.8").status == 0
    load("price.nbag").to_onnx("b.onnx", 0.8)
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()


def test_a_cluster_gives_the_same_model(neuralbag):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        command = f"fit sold.csv --target sold --out m {QUICK} --scheduler {cluster.scheduler_address} --json"
        assert neuralbag(command).json["oob_loss"] == load("sold.nbag").oob_loss_
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.parametrize(
    ("command", "package", "extra"),
    [
        ("export price.nbag m.onnx", "onnx", "onnx"),
        ("fit price.csv --target price --out m --device cuda", "torch", "gpu"),
        ("fit price.csv --target price --out m --scheduler unused", "distributed", "dask"),
    ],
)
def test_a_missing_extra_names_its_install_command(neuralbag, monkeypatch, command, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    for name in [name for name in sys.modules if name.startswith("neuralbag._model.onnx")]:
        monkeypatch.delitem(sys.modules, name)  # it asks for its extra when it is first imported
    status, _, err = neuralbag(command)
    assert status == 1 and "pip install" in err and f"[{extra}]" in err


def test_demo_leaves_no_files(neuralbag):
    before = sorted(Path().iterdir())
    status, out, _ = neuralbag("demo")
    assert status == 0 and "Error to expect on new rows" in out and "prediction,lower,upper" in out
    assert sorted(Path().iterdir()) == before


FIT = "fit price.csv --target price"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fitt", "No such command"),
        ("fit price.csv --out m", "--target"),
        ("fit absent.csv --target price --out m", "No such file"),
        ("fit price.csv --target prize --out m", "nearest name to 'prize' is 'price'"),
        ("fit header.csv --target y --out m", "no rows"),
        ("fit infinite.csv --target y --out m", "'inf' in row 3"),
        ("fit same.csv --target y --out price.nbag", "only one class"),
        ("fit price.csv --target price --categorical price --out m", "like an identifier"),
        (f"{FIT} --out price.csv", "is an input"),
        (f"{FIT} --out m --report ./price.csv", "is an input"),
        (f"{FIT} --out m --checkpoint m", "two outputs"),
        (f"{FIT} --out m --checkpoint sold.nbag", "not a neuralbag checkpoint"),
        (f"{FIT} --out m --report absent/r.html", "folder does not exist"),
        (f"{FIT} --out .", "is a folder"),
        (f"{FIT} --out -", "needs a file's name"),
        (f"{FIT} --out m --group town --order-by area", "not both"),
        (f"{FIT} --out m --gap 3", "needs --order-by"),
        (f"{FIT} --out m --time-limit nan", "--time-limit"),
        (f"{FIT} --out m --jobs 0", "--jobs"),
        (f"{FIT} --out m --device abacus", "abacus"),
        ("predict absent.nbag price.csv", "absent.nbag: No such file"),
        ("predict price.csv price.nbag", "not a neuralbag model"),
        ("predict price.nbag same.csv --out sold.csv", "no columns 'area', 'town'"),
        ("predict price.nbag price.csv --out price.nbag", "is an input"),
        ("predict price.nbag price.csv --interval 90", "Write 90% as 0.9"),
        ("predict price.nbag price.csv --interval 0.999", "999 out-of-bag rows"),
        ("predict price.nbag clash.csv --keep prediction", "also the name of a column of the output"),
        ("predict price.nbag price.csv --threshold 0.2 --positive yes", "predicts a number"),
        ("predict sold.nbag sold.csv --threshold 0.2", "go together"),
        ("predict sold.nbag sold.csv --threshold 20 --positive yes", "not a probability"),
        ("predict sold.nbag sold.csv --threshold 0.2 --positive maybe", "('no', 'yes')"),
        (f"{FIT} --out m --threshold f1 --positive yes", "predicts a number"),
        ("fit price.csv --target town --out m --threshold f1 --positive Bern", "two classes"),
        ("fit sold.csv --target sold --out m --threshold false_positive=1 --positive yes", "costs such as"),
        ("fit sold.csv --target sold --out m --threshold f1 --positive maybe", "('no', 'yes')"),
        ("evaluate price.nbag price.csv --report price.csv", "is an input"),
        ("evaluate price.nbag sold.csv", "no column 'price'"),
        ("export price.nbag price.nbag", "is an input"),
        ("size price.csv --target price --plot p.txt", "--plot"),
    ],
)
def test_a_mistake_gets_one_line_before_training_and_changes_no_file(neuralbag, command, words):
    Path("header.csv").write_text("x,y\n")
    Path("infinite.csv").write_text("x,y\n1,2.5\ninf,3.5\n")
    Path("same.csv").write_text("x,y\n1,a\n2,a\n3,a\n")
    Path("clash.csv").write_text("area,town,prediction\n50,Bern,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = neuralbag(command)
    assert status in (1, 2) and out == ""
    assert err.startswith("neuralbag: error: ") and err.count("\n") == 1 and words in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def process(*arguments, **streams):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], text=True, **pipes | streams)


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("--help", {"numpy", "rich"}),
        ("predict price.nbag - --interval 0.9", {"sklearn", "scipy.linalg", "matplotlib"}),
    ],
)
def test_quick_commands_import_nothing_slow(neuralbag, command, unneeded):
    code = "import sys; from neuralbag._cli import run; print(run(sys.argv[1:]), *sys.modules)"
    with open("price.csv") as rows:
        out, _ = process("-c", code, *command.split(), stdin=rows).communicate()
    status, *modules = out.splitlines()[-1].split()
    assert status == "0" and not unneeded & set(modules)


def test_a_closed_pipe_is_quiet(neuralbag, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with process("-m", "neuralbag", "predict", "price.nbag", "price.csv") as child:
        child.stdout.close()
        assert child.stderr.read() == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_gets_one_line(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        child = process("-m", "neuralbag", "--help", stdout=full)
        assert child.communicate()[1] == "neuralbag: error: No space left on device.\n"
    assert child.returncode == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_fit_and_keeps_the_old_model(neuralbag):
    import signal

    old = Path("price.nbag").read_bytes()
    code = "import signal as s, neuralbag._cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    with process("-c", code, *f"{FIT} --out price.nbag --method paper".split()) as child:
        try:
            child.stderr.readline()  # the training has begun
            child.send_signal(signal.SIGINT)
            _, err = child.communicate(timeout=30)
        finally:
            child.kill()
    assert child.returncode == 130 and "Traceback" not in err
    assert Path("price.nbag").read_bytes() == old


def test_evaluate_weighs_rows_as_the_fit_did(neuralbag):
    table = houses().assign(n=np.arange(120) % 4)
    table.to_csv("t.csv", index=False)
    assert neuralbag(f"fit t.csv --target price --weight n --out m {QUICK}").status == 0
    errors = (load("m").predict(table) - table.price) ** 2
    found = neuralbag("evaluate m t.csv --json").json
    assert (found["rows"], found["rows_without_weight"], found["weighted"]) == (90, 30, True)
    assert found["rmse"] == pytest.approx(np.average(errors, weights=table.n) ** 0.5)
    table.rename(columns={"n": "count"}).to_csv("other.csv", index=False)
    assert neuralbag("evaluate m other.csv --weight count --json").json["rmse"] == found["rmse"]
    unweighted = neuralbag("evaluate m other.csv --json")
    assert unweighted.json["rmse"] == pytest.approx(errors.mean() ** 0.5) and "--weight" in unweighted.err
