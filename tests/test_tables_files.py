import gzip
import io
import json
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neuralbag._encoding.encoding import learn_encoding
from neuralbag._encoding.schema import Schema
from neuralbag._files import files
from neuralbag._files.files import FileOptions
from neuralbag._files.prediction_file import read_rows
from neuralbag._files.training_file import read_training

CLEAN = """price,area,town,sold_on,garden
1200.5,1234.5,Zürich,2024-01-31,true
-900.25,,Paris,2024-02-01,false
1500.75,80.25,Zürich,2023-12-05,true
1100.5,-3.5,,2024-03-04,
1300.5,2000,Paris,,false
"""
EXPECTED = {
    "area": [1234.5, None, 80.25, -3.5, 2000],
    "town": ["Zürich", "Paris", "Zürich", None, "Paris"],
    "sold_on": [*map(pd.Timestamp, ["2024-01-31", "2024-02-01", "2023-12-05", "2024-03-04"]), None],
    "garden": [1, 0, 1, None, 0],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(date_format):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["sold_on"])
    return frame.to_csv(index=False, date_format=date_format)


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("2000", "2.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"'),
    "title": "Price\nTown;area\n\n" + CLEAN,
    "empty rows": CLEAN.replace("true\n", "true\n\n,,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "missing words": CLEAN.replace(",,Paris", ",N/A,Paris")
    .replace("5,,2024", "5,NA,2024")
    .replace(",\n", ",?\n"),
    "level spellings": CLEAN.replace("25,Zürich", "25, ZU\u0308RICH").replace("true", "TRUE"),
    "minus signs": CLEAN.replace("-3.5", "(3.5)").replace("-900", "−900"),
    **{
        form: dated(form)
        for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"]
    },
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def fit(save):
    """Read one column, x, for training."""

    def fit(cells, separator="\t", **options):
        rows = "".join(f"{cell}{separator}{100 + row}\n" for row, cell in enumerate(cells))
        return read_training(save(f"x{separator}y\n{rows}"), "y", **options)

    return fit


@pytest.fixture
def predict(save):
    def predict(schema, cells, separator="\t", **options):
        path = save(f"x{separator}id\n" + "".join(f"{cell}{separator}1\n" for cell in cells))
        return [cell for rows in read_rows(path, schema, **options) for cell in contents(rows.X)["x"]]

    return predict


def contents(frame):
    return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}


def assert_reads_clean(path, save, **options):
    table = read_training(path, "price", **options)
    assert contents(table.X) == EXPECTED
    assert table.y.tolist() == [1200.5, -900.25, 1500.75, 1100.5, 1300.5]
    clean = save(CLEAN, "clean.csv")
    (forth,) = read_rows(path, read_training(clean, "price").schema, **options)
    (back,) = read_rows(clean, table.schema)
    assert contents(forth.X) == contents(back.X) == EXPECTED


@pytest.mark.parametrize("variant", VARIANTS)
def test_spellings_of_one_table(variant, save):
    assert_reads_clean(save(VARIANTS[variant]), save)


def test_containers(save, tmp_path, monkeypatch):
    assert_reads_clean(save(gzip.compress(CLEAN.encode()), "table.CSV.GZ"), save)
    assert_reads_clean(save(CLEAN.encode("utf-16")), save, options=FileOptions(encoding="utf-16"))
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["sold_on"], dtype={"town": "category"})
    frame.to_parquet(tmp_path / "table.parquet")
    assert_reads_clean(tmp_path / "table.parquet", save)
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        pd.DataFrame({"Read me": ["first"]}).to_excel(workbook, sheet_name="Notes")
        frame.to_excel(workbook, sheet_name="Sales", startrow=2, index=False)
    assert_reads_clean(tmp_path / "table.xlsx", save)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert contents(read_training("-", "price").X) == EXPECTED


def test_predict_matches_names_streams_and_keeps_text(save, monkeypatch):
    schema = read_training(save(CLEAN), "price").schema
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(id=["007", " NA", "", "1e3", "a\nb"]).iloc[:, ::-1]
    path = save(frame.rename(columns=lambda name: name.replace("_", " ").title()).to_csv(index=False))
    monkeypatch.setattr(files, "CHUNK_CELLS", 12)
    chunks = list(read_rows(path, schema, keep=["id"]))
    assert len(chunks) == 3 and contents(pd.concat(chunk.X for chunk in chunks)) == EXPECTED
    assert pd.concat(chunk.kept for chunk in chunks)["id"].tolist() == frame["id"].tolist()


def test_a_model_fitted_in_python_reads_files(save):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["sold_on"]).drop(columns="price").assign(same=1)
    encoding = learn_encoding(frame)
    text = EUROPEAN.replace("\n", ";1\n").replace("garden;1", "garden;same")
    (rows,) = read_rows(save(text), Schema(encoding.columns))
    assert_array_equal(encoding.encode(rows.X).numbers, encoding.encode(frame).numbers)
    assert_array_equal(encoding.encode(rows.X).codes, encoding.encode(frame).codes)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "1,234,567", "1,23,456"], [1234, 1234567, 123456]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["$1,200.50", "-$3", "7"], [1200.5, -3, 7]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["１２", "5-", "+1e3", "-"], [12, -5, 1000, None]),
        (["007", "012", "NA", ""], ["007", "012", "NA", None]),
        (["DE", "NA", "FR"], ["DE", "NA", "FR"]),
        (["mild", "none", "NA"], ["mild", "none", None]),
        (["+", "-"], ["+", "-"]),
        (["4G", "5G"], ["4G", "5G"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        ([*"abcdefgABCDEFG"], [*"abcdefgABCDEFG"]),
        (["0", "1", "2", "3+"] * 3, ["0", "1", "2", "3+"] * 3),
        (["13/1/2024 1:05 PM", "2/1/2024 9:30"], pd.to_datetime(["2024-01-13 13:05", "2024-01-02 09:30"])),
        (
            ["2024-01-01T01:00+02:00", "2024-01-01 00:00Z"],
            pd.to_datetime(["2023-12-31 23:00Z", "2024-01-01 00:00Z"]),
        ),
    ],
)
def test_cells_mean_the_same_at_fit_and_alone_at_predict(cells, expected, fit, predict):
    table = fit(cells * 2)
    schema = msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(table.schema))), Schema)
    assert schema == table.schema and contents(table.X)["x"] == list(expected) * 2
    assert [predict(schema, [cell])[0] for cell in cells] == list(expected)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        ([1, 2, 3, "four", 5], ",", "'four' in row 5.*--categorical"),
        ([*np.arange(12) / 7, *["unknown"] * 2], ",", "'unknown' in row 14"),
        ([1, "inf"], ",", "infinite"),
        (["1,234", "2,500"], "\t", "--decimal"),
        (["1.234", "2.500"], ";", "--decimal"),
        (["1.5", "2.5", "3,5"], ";", "'3,5' in row 4.*--decimal"),
        (["5%", "7%", "0.2"], ",", "no % sign"),
        ([f"{i} kg" for i in range(30)] + ["5 lb"], ",", "'5 lb'"),
        (["01/02/2024", "03/04/2024"], ",", "--date-format %d/%m/%Y or --date-format %m/%d/%Y"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ",", "'02/15/2024' in row 4"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], ",", "'2024-02-30'.*not a date"),
        (["2024-01-01", "2024-01-02", "soon"], ",", "'soon'.*not a date"),
        (["2024-01-01 10:00Z", "2024-01-02 10:00"], ",", "no time zone"),
        ([1, "2,5"], ",", "Row 3 .* more cells"),
        ([1, "2,5,6,7"], ",", "Row 3 .* more cells"),
        (["2,5,6,7", 1], ",", "Row 2 .* more cells"),
    ],
)
def test_doubtful_cells_are_refused(cells, separator, message, fit):
    with pytest.raises(ValueError, match=message):
        fit(cells, separator)


def test_flags_settle_doubt(fit, predict):
    assert fit(["1,234", "2,500"], options=FileOptions(decimal=",")).X["x"].tolist() == [1.234, 2.5]
    assert fit(["1,234", "2,500"], options=FileOptions(decimal=".")).X["x"].tolist() == [1234, 2500]
    assert fit([1, 2, "x"], categorical=["X"]).X["x"].tolist() == ["1", "2", "x"]
    for cell, form in [("01/02/2024", "%d/%m/%Y"), ("20240201", "%Y%m%d"), ("01.02.24 00h", "%d.%m.%y %Hh")]:
        table = fit([cell], options=FileOptions(date_format=form))
        assert table.X["x"].tolist() == predict(table.schema, [cell]) == [pd.Timestamp("2024-02-01")]
    for options in (FileOptions("klingon"), FileOptions(decimal=";"), FileOptions(date_format="%Q")):
        with pytest.raises(ValueError, match=r"^--"):
            fit([1, 2], options=options)


def test_a_later_file_does_not_inherit_what_it_may_not_share(fit, predict, monkeypatch):
    schema = fit([1.5, 2.5], ",").schema
    assert predict(schema, ["1,5"], ";") == [1.5]
    for cell, separator in [("1,234", ";"), ("1.234", ";"), ('"1,234"', ",")]:
        with pytest.raises(ValueError, match="--decimal"):
            predict(schema, [cell], separator)
    with pytest.raises(ValueError, match="--date-format"):
        predict(fit(["31.01.2024"]).schema, ["1/2/2024"])
    monkeypatch.setattr(files, "CHUNK_CELLS", 2)
    assert predict(schema, ["1,5", "1,234"], ";") == [1.5, 1.234]
    with pytest.raises(ValueError, match="--decimal"):
        predict(schema, ["1.234", "1,5"], "\t")
    with pytest.raises(ValueError, match=r"Row 4 .* more cells"):
        predict(schema, ["1", "2", "1,5,6,7"], ",")


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_formatted_numbers_come_back(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    cells = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    path.write_text("x;y\n" + "".join(f"{cell};1\n" for cell in cells))
    assert read_training(path, "y").X["x"].tolist() == [float(f"{number:.2f}") for number in numbers]


def test_roles_and_rows_left_out(save):
    text = (
        ",id,g,w,t,x,y\n0,a,p,1,3,30,1.5\n1,b,q,2,1,10,2.5\n2,c,p,9,9,oops,\n3,d,p,0,2,20,4\n,Total,,,,60,8\n"
    )
    table = read_training(save(text), "Y", ignore=["id"], group="g", weight="w", order_by="t")
    assert contents(table.X) == {"t": [1, 2, 3], "x": [10, 20, 30]}
    assert (table.y.tolist(), table.weights.tolist(), table.groups.tolist()) == (
        [2.5, 4, 1.5],
        [2, 0, 1],
        [1, 0, 0],
    )
    assert table.rows.tolist() == [3, 5, 2] and table.n_without_target == 1 and len(table.notes) == 3


@pytest.mark.parametrize(
    ("cells", "task", "expected_task", "labels"),
    [
        (["cat", "Cat ", "none"], None, "classification", ["cat", "cat", "none"]),
        (["1", "-1", "1.0"], None, "classification", [1, -1, 1]),
        (["TRUE", "false"], None, "classification", [True, False]),
        (["0", "1", "2"], None, "classification", [0, 1, 2]),
        (["01", "02"], None, "classification", ["01", "02"]),
        (["0", "1", "2"], "regression", "regression", [0.0, 1.0, 2.0]),
        (["5", "6", "7"], None, "regression", [5.0, 6.0, 7.0]),
        (["5", "6", "7"], "classification", "classification", [5, 6, 7]),
        (["0.5", "1", "2"], "classification", "classification", ["0.5", "1", "2"]),
    ],
)
def test_task_and_labels(cells, task, expected_task, labels, save):
    path = save("x,y\n1,\n" + "".join(f"1,{cell}\n" for cell in cells * 5))
    table = read_training(path, "y", task=task)
    assert table.task == expected_task and repr(table.y.tolist()) == repr(labels * 5)
    classes = np.unique(table.y) if table.task == "classification" else None
    (rows,) = read_rows(path, table.schema, target="y", classes=classes)
    assert repr(rows.y.tolist()) == repr(labels * 5) and rows.n_without_target == table.n_without_target == 1


def test_predict_reports_what_the_model_does_not_know(save):
    schema = read_training(save(CLEAN), "price").schema
    path = save(CLEAN.replace("Paris", "Rome") + "EUR,,,,\n")
    (rows,) = read_rows(path, schema)
    assert rows.n_unknown == {"town": 2} and rows.blank_rows == [7]
    with pytest.raises(ValueError, match="not one of the model's classes"):
        list(read_rows(path, schema, target="price", classes=np.array([1, 2])))
    (rows,) = read_rows(save(CLEAN.splitlines()[0] + "\n,1,Paris,2024-01-01,true\n"), schema, target="price")
    assert (len(rows.X), rows.n_without_target) == (0, 1)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("x,price\n\n", "a.csv", "no rows"),
        ("x;prize\n1;2\n", "a.csv", "nearest name to 'price' is 'prize'"),
        ("x,x,price\n1,2,3\n", "a.csv", "2 columns named 'x'"),
        ("price\n1\n", "a.csv", "no column to learn from"),
        ("x,price\n1,\n", "a.csv", "no value in any row"),
        ('x,price\n"1,2\n', "a.csv", "damaged"),
        ("price" + ",x" * 20_000, "a.csv", "limit is 20,000"),
        (CLEAN.encode("cp1252"), "a.csv", "--encoding"),
        (CLEAN.encode("utf-16"), "a.csv", "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "a.csv.gz", "damaged"),
        (CLEAN, "a.xlsx", "damaged"),
        (CLEAN, "a.parquet", "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files(content, name, message, save):
    with pytest.raises(ValueError, match=message):
        read_training(save(content, name), "price")


@pytest.mark.parametrize("name", ["absent.csv", "absent.xlsx", "absent.parquet", "."])
def test_absent_files(name, tmp_path):
    with pytest.raises(ValueError, match="Cannot read"):
        read_training(tmp_path / name, "price")


def test_altered_schemas_are_refused(save):
    stored = msgspec.to_builtins(read_training(save(CLEAN), "price").schema)
    for entries in (stored, stored["fields"][0]):
        for key, original in list(entries.items()):
            for entries[key] in (3.5, [[]], {"x": 1}):
                with pytest.raises(msgspec.ValidationError):
                    msgspec.convert(stored, Schema)
            entries[key] = original


@pytest.mark.parametrize("name", ["titanic", "german_credit", "abalone", "wine_white", "segment"])
def test_real_tables_equal_pandas(name, shared):
    (entry,) = (e for e in json.loads((shared / "tables/index.json").read_text()) if e["name"] == name)
    path = shared / "tables" / entry["file"]
    table = read_training(path, entry["target"])
    expected = pd.read_csv(path)
    assert (table.task == "regression") == (entry["task"] == "regression")
    assert table.y.tolist() == expected.pop(entry["target"]).tolist()
    assert contents(table.X) == contents(expected)


ITEMS = "item,x,y,price\n" + "".join(f"i{i},{i + 1},{i % 3 + 0.5},{10 + i * 1.5}\n" for i in range(12))


@pytest.mark.parametrize("chunk_cells", [8, 1000])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ITEMS.replace("i4,5,", "i4,"), "Row 6 of .* fewer cells than the 4"),
        (ITEMS.replace("i1,", '"i,\n1",').replace("i4,5,", '"i,4",'), "Row 6 of .* fewer cells"),
        (ITEMS[:-8], "Row 13 of .* fewer cells"),
        (ITEMS + "\nSource: a survey\n", "Row 15 of .* fewer cells"),
        (ITEMS.replace("price\n", "price\n,kg,m,1\n"), "'kg' in row 2"),
    ],
)
def test_rows_that_are_not_data_stop_fit_and_predict(save, monkeypatch, chunk_cells, content, message):
    monkeypatch.setattr(files, "CHUNK_CELLS", chunk_cells)
    schema = read_training(save(ITEMS), "price").schema
    with pytest.raises(ValueError, match=message):
        read_training(save(content), "price")
    with pytest.raises(ValueError, match=message):
        list(read_rows(save(content), schema))


@pytest.mark.parametrize("chunk_cells", [8, 16, 1000])
@pytest.mark.parametrize("last", ["TOTAL:,78,18,219\n", "Gesamt,78,18,219\n", ",78,,219\n\n"])
def test_a_row_of_sums_is_predicted_but_not_learned_or_scored(save, monkeypatch, chunk_cells, last):
    monkeypatch.setattr(files, "CHUNK_CELLS", chunk_cells)
    table = read_training(path := save(ITEMS + last), "price")
    assert len(table.y) == 12 and table.notes[0].endswith("are left out: row 14.")
    assert sum(len(rows.X) for rows in read_rows(path, table.schema, target="price")) == 12
    assert sum(len(rows.X) for rows in read_rows(path, table.schema)) == 13


def test_a_last_row_that_says_total_and_is_no_sum_is_kept_with_a_note(save):
    table = read_training(save(ITEMS + "Total,3,1.5,20\n"), "price")
    assert len(table.y) == 13 and "says 'Total', but its numbers do not prove it" in table.notes[0]


def test_rows_that_only_resemble_totals_are_kept(save):
    table = read_training(save("cover,x,y\ntotal,1,1\ntotal,2,2\npart,3,3\npart,6,6\n"), "y")
    (rows,) = read_rows(save("cover,x\npart,1\ntotal,2\n"), table.schema)
    assert (len(table.X), len(rows.X)) == (4, 2)


def test_a_label_with_one_row_is_pointed_out(save):
    note, _ = read_training(save("x,y\n-,label\n1,a\n2,a\n3,b\n4,b\n"), "y").notes
    assert "'label'" in note and "row 2" in note
