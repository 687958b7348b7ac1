"""How the bytes of each format become rows of cells."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralbag._cli import run
from neuralbag._files import files
from neuralbag._files.files import FileOptions, read_whole
from neuralbag._files.prediction_file import read_rows
from neuralbag._files.training_file import read_training

TEXT = "rooms,side,price\n2,north,10.5\n3,south,20.25\n4,south,31.5\n"
CELLS = {"rooms": ["2", "3", "4"], "side": ["north", "south", "south"], "price": ["10.5", "20.25", "31.5"]}
FRAME = pd.read_csv(io.StringIO(TEXT))
GRID = [list(FRAME), *FRAME.to_numpy().tolist()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[1, 10, 10_000], ids="{} cells a chunk".format)
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CELLS", request.param)


def save(content, name="t.csv"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def cells(path, wanted="price"):
    chunk = read_whole(path, [wanted], FileOptions())
    text = (column.cast(pa.large_string()).to_pylist() for column in chunk.columns)
    return dict(zip(chunk.header, text, strict=True))


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")
    return "t.xlsx"


def with_xml_replaced(path, *replacements):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v />", "<v/>").replace("<v></v>", "<v/>")
            for before, after in replacements:
                xml = xml.replace(before, after)
            new.writestr(name, xml)
    return "new.xlsx"


separators = pytest.mark.parametrize("separator", [",", "\t", ";", ", "])


@separators
@pytest.mark.parametrize(
    ("rows", "row"),
    [
        (["2|1|ok", '3|2|"quiet', "", '4|3|a 55" screen', "5|4|ok"], 3),
        (['2|1|"quiet', '3"|2|b'], 2),
        (['2|1|"real\nbreak"', '3|2|"never closed', "4|3|ok"], 3),
        (["2|1|ok", '3|2|"never closed'], 3),
    ],
)
def test_a_stray_quote_is_refused_with_its_row(rows, row, separator, any_chunks):
    schema = read_training(save(TEXT), "price", ignore=["side"]).schema
    path = save("\n".join(["rooms|price|note", *rows]).replace("|", separator))
    with pytest.raises(ValueError, match=f"Row {row} .*quote"):
        read_training(path, "price")
    with pytest.raises(ValueError, match=f"Row {row} .*quote"):
        list(read_rows(path, schema))


@separators
@pytest.mark.parametrize(
    "rows",
    [
        ['2|1|"quiet street', "3|2|ok", '4|3|screen 55"'],
        ['2|1|"', '3|2|"'],  # ditto marks
        ['"2|1|a', '3"|2|b'],
        ['2|1|"quiet|', '3|2|55"|'],
    ],
)
def test_two_stray_quotes_that_make_valid_csv_get_a_note(rows, separator, any_chunks):
    path = save("\n".join(["rooms|price|note", *rows]).replace("|", separator))
    chunk = read_whole(path, ["price"], FileOptions())
    assert len(chunk.rows) == 1 and chunk.notes[0].startswith("Row 2 of t.csv opens a quote")


def test_a_greeting_that_looks_like_rows_is_read_as_pandas_wrote_it():
    table = FRAME.assign(note=["Hello, Ann,\nThanks, and bye, now, Bo", "ok", "fine"])[["note", *FRAME]]
    assert cells(save(table.to_csv(index=False))) == {"note": table.note.tolist()} | CELLS


def test_a_long_file_keeps_its_rows_and_their_numbers(any_chunks):
    notes = ["x" * (row % 7) + "\nmore" * (row % 3) for row in range(300)]
    text = pd.DataFrame({"note": notes, "price": range(300)}).to_csv(index=False)
    assert cells(save(text)) == {"note": notes, "price": list(map(str, range(300)))}
    with pytest.raises(ValueError, match=r"Row 302 .* more cells"):
        cells(save(text + "a,1,2\n"))


def test_a_stray_quote_among_the_names_is_pointed_out():
    [note] = read_whole(save('price,"note\n1,a\n2,55"\n3,c\n'), ["price"], FileOptions()).notes
    assert note.startswith("Row 1 of t.csv opens a quote")


def test_real_line_breaks_and_inch_marks_are_kept(any_chunks):
    notes = ["1 Main St\nParis, France", 'a "b"\n\nc', "x\n"]
    path = save(pd.DataFrame({"price": [1, 2, 3], "the\nnote": notes}).to_csv(index=False) + '4,55"\n5,6" x')
    assert cells(path)["the note"] == [*notes, '55"', '6" x']
    assert cells(save('a, price, b\n"x, ""y""", 1, "p,\nq"\n')) == {
        "a": ['x, "y"'],
        "price": ["1"],
        "b": ["p,\nq"],
    }


ANY_CELL = st.text('a,;" é\n', max_size=6).map(lambda cell: cell.replace("\n", "\nb\n"))


@given(
    st.lists(
        st.tuples(
            ANY_CELL, ANY_CELL, st.sampled_from(["", ",", ",,"]), st.sampled_from(["", "\n", " \n", ",\n"])
        ),
        min_size=1,
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 30),
)
def test_what_the_csv_module_writes_comes_back_with_its_row_numbers(rows, quoting, chunk_cells):
    stream, numbers = io.StringIO("title\na,b,price\n"), [2]
    stream.seek(0, io.SEEK_END)
    for a, b, spare_separators, blank_row in rows:
        stream.write(blank_row)
        csv.writer(stream, quoting=quoting).writerow([a, b, 1])
        stream.seek(stream.tell() - 2)
        stream.write(f"{spare_separators}\r\n")
        numbers.append(numbers[-1] + 1 + bool(blank_row))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK_CELLS", chunk_cells)
        chunk = read_whole(save(stream.getvalue()), ["price"], FileOptions())
    assert [column.to_pylist() for column in chunk.columns[:2]] == [[row[j] for row in rows] for j in (0, 1)]
    assert chunk.rows.tolist() == numbers[1:]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.bz2", bz2.compress(TEXT.encode())),
        ("t.XZ", lzma.compress(TEXT.encode())),
        ("t.json", FRAME.to_json(orient="records", indent=2)),
        ("t.json", FRAME.to_json()),
        ("t.jsonl", FRAME.to_json(orient="records", lines=True) + "\n"),
        ("t.ndjson.gz", gzip.compress(FRAME.to_json(orient="records", lines=True).encode())),
        ("t.parquet.gzip", FRAME.to_parquet(compression="gzip")),
    ],
    ids=lambda value: value if str(value).startswith("t.") else "",
)
def test_other_formats(name, content):
    assert cells(save(content, name)) == CELLS


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("name", ["t.feather", "t.arrow", "t.arrows"])
def test_arrow_files_and_streams(name, new_writer, any_chunks):
    table = pa.table(FRAME.astype({"side": "category"}))
    with new_writer(name, table.schema) as writer:
        writer.write_table(table)
    assert cells(name) == CELLS


def test_json_keeps_long_integers_and_time_zones():
    records = [{"id": 2**53 + 1, "price": 1, "at": "2024-01-01T09:00:00+09:00"}, {"price": None, "at": [1]}]
    expected = {"id": [str(2**53 + 1), ""], "price": ["1", ""], "at": [records[0]["at"], "[1]"]}
    assert cells(save(json.dumps(records), "t.json")) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((f"t{end}", f"is a {end} file") for end in (".xls", ".xlsb", ".ods", ".zip", ".orc", ".zst")),
        ("t.tar.gz", "is a .tar file"),
        ("t.json", "not a JSON table"),
        ("t.xz", "damaged"),
        ("t.bz2", "Cannot read"),
        ("t.feather", "damaged"),
    ],
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        cells(save(TEXT, name))


@pytest.mark.parametrize("stored", ["<v/>", "<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_that_was_never_calculated_is_refused(stored):
    path = with_xml_replaced(workbook([*GRID, [5, "north", "=A5*10"]]), ("<v/>", stored))
    with pytest.raises(ValueError, match=r"Cell C5 of sheet 'Sheet' .* never calculated"):
        cells(path)


def test_calculated_formulas_and_those_outside_the_table_are_no_obstacle():
    path = with_xml_replaced(
        workbook([["=TODAY()"], GRID[0], [5, '=""', "=A3*0", "=1"]]),
        ("A3*0</f><v/>", "A3*0</f><v>0</v>"),
        ('r="B3"', 'r="B3" t="str"'),
    )
    assert cells(path) == {"rooms": ["5"], "side": [""], "price": ["0"]}


def test_merged_cells_fill_their_range_but_titles_and_footnotes_do_not():
    def merge(sheet):
        for span in ("A1:E1", "B4:B5", "A6:C6"):
            sheet.merge_cells(span)

    path = workbook([["Price"], *GRID, ["Source: a survey"]], merge)
    assert cells(path) == {
        name: [*column, "Source: a survey" * (name == "rooms")] for name, column in CELLS.items()
    }


def test_hidden_sheets_are_skipped_and_hidden_rows_and_columns_are_not():
    def hide(sheet):
        old = sheet.parent.create_sheet("old", 0)
        old.append(GRID[0])
        old.append([1, "east", 1])
        old.sheet_state, sheet.parent.active = "hidden", 1
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True

    assert cells(workbook(GRID, hide)) == CELLS


def test_another_sheet_with_the_same_columns_is_named():
    path = workbook(GRID, lambda sheet: sheet.parent.copy_worksheet(sheet))
    assert "Only sheet 'Sheet' is read, and not 'Sheet Copy'." in read_training(path, "price").notes


def test_a_workbook_may_name_its_parts_as_it_likes():
    with zipfile.ZipFile(workbook(GRID)) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"workbook.xml", b"book2.xml")
            new.writestr(name.replace("workbook.xml", "book2.xml"), xml)
    assert cells("new.xlsx") == CELLS


def test_excels_escapes_are_decoded_once():
    written = ["a_x000D_b", "a_x005F_x000D_b", "_xD83D__xDE00_", "max_x12"]
    path = workbook([["note", "price"], *([note, 1] for note in written)])
    assert cells(path)["note"] == ["a\rb", "a_x000D_b", "😀", "max_x12"]


def test_error_cells_are_read_as_in_a_csv_export():
    assert cells(workbook([*GRID, ["#REF!", "#N/A", "#DIV/0!"]])) == cells(
        save(TEXT + "#REF!,#N/A,#DIV/0!\n")
    )


@pytest.mark.parametrize("kind", [(38, 0), (18, 0), (38, 10)])
def test_decimal_ids_keep_every_digit(kind):
    schema = read_training(save(TEXT), "price").schema
    ids = [2**53 + 1, 12345678901, 10 ** (kind[0] - 1) if kind[1] == 0 else 0]
    table = pa.table(FRAME).append_column("id", pa.array(map(Decimal, ids), pa.decimal128(*kind)))
    pq.write_table(table, "t.parquet")
    (rows,) = read_rows("t.parquet", schema, keep=["id"])
    assert rows.kept["id"].tolist() == list(map(str, ids))


def test_decimals_become_the_nearest_float(any_chunks):
    numbers = ["7", "0.3", "1.234", "0.00000001", "0"]
    price = pa.array(map(Decimal, numbers), pa.decimal128(38, 18))
    pq.write_table(pa.table({"x": range(5), "price": price}), "t.parquet")
    assert read_training("t.parquet", "price").y.tolist() == list(map(float, numbers))


def test_far_dates_in_sparks_timestamps():
    dates = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1), dt.datetime(2024, 1, 1, 1, 2, 3, 4)]
    table = pa.table({"until": dates, "price": [1.5, 2.5, 3.5]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_training("t.parquet", "price").X["until"].tolist() == dates


def test_bytes_and_lists_become_the_same_text_in_any_chunk(any_chunks):
    pq.write_table(pa.table({"price": [b"a", b"\xff", None], "tags": [[1], [], None]}), "t.parquet")
    assert cells("t.parquet") == {"price": ["a", "\\xff", ""], "tags": ["[1]", "[]", ""]}


def test_an_index_that_only_the_metadata_holds(any_chunks):
    FRAME.drop(columns="rooms").set_axis(pd.RangeIndex(2, 5, name="rooms")).to_parquet("t.parquet")
    assert cells("t.parquet") == CELLS


def test_a_folder_of_parts(tmp_path, any_chunks):
    (tmp_path / "parts").mkdir()
    save("", "parts/_SUCCESS"), save("", "parts/.part.2.parquet.crc")
    FRAME[:1].astype({"rooms": "int8"}).to_parquet("parts/part.2.parquet")
    FRAME.iloc[[2, 1], ::-1][::-1].set_axis([7, 3]).to_parquet("parts/part.10.parquet")
    assert cells("parts") == CELLS
    FRAME.drop(columns="side").to_parquet("parts/part.11.parquet")
    with pytest.raises(ValueError, match=r"part\.11\.parquet has other columns"):
        cells("parts")
    (tmp_path / "parts/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta"):
        cells("parts")


def test_no_file_of_a_folder_is_skipped_unnamed(tmp_path):
    (tmp_path / "parts").mkdir()
    for row, name in enumerate(["a.parquet", "b.parquet.gzip", "c.parquet.snappy"]):
        FRAME[row : row + 1].to_parquet(f"parts/{name}")
    assert cells("parts") == CELLS and not read_training("parts", "price").notes
    save(TEXT, "parts/d.csv"), FRAME.to_parquet("parts/_e.parquet"), save("", "parts/_SUCCESS")
    assert read_training("parts", "price").notes[0].endswith("skipped: '_e.parquet', 'd.csv'.")


def test_periods_and_intervals_in_parquet_are_read_as_pandas_means_them():
    months, bands = pd.period_range("2024-11", periods=3, freq="M"), pd.cut([1, 1, 7], [0, 5, 10])
    FRAME.assign(month=months, band=pd.arrays.IntervalArray(bands)).to_parquet("t.parquet")
    X = read_training("t.parquet", "price").X
    assert X.month.tolist() == months.to_timestamp().tolist() and X.band.tolist() == list(map(str, bands))


def test_partitions_are_columns():
    table = pa.table({"price": [1, 2, 3], "zip": ["007", "a/b c", None], "year": [2023, 2024, 2024]})
    pq.write_to_dataset(table, "t.parquet", partition_cols=["year", "zip"])
    rows = pd.DataFrame(cells("t.parquet")).sort_values("price")[["zip", "year"]].to_numpy().tolist()
    assert rows == [["007", "2023"], ["a/b c", "2024"], ["", "2024"]]


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "{} TOTAL:"])
@pytest.mark.parametrize("layout", ["below", "above", "decimal commas"])
def test_subtotals_are_left_out(label, layout):
    lines, prices = [], {"Paris": [1.5, 2.25, 4.0], "Nice": [7.5], "Lyon": [3.5, 1000.5]}
    for town, group in prices.items():
        rows, total = [f"{town};2;{price}" for price in group], f"{label.format(town)};;{sum(group)}"
        lines += [total, *rows] if layout == "above" else [*rows, total]
    text = "\n".join(["town;rooms;price", *lines, "Grand Total;;1019.25"])
    table = read_training(save(text.replace(".", ",") if layout == "decimal commas" else text), "price")
    assert table.y.tolist() == np.concatenate(list(prices.values())).tolist()
    assert "4 row(s) of totals" in table.notes[0]
    assert table.notes[0].endswith("row 2, 6, 8, 11." if layout == "above" else "row 5, 7, 10, 11.")


def test_a_name_with_the_word_total_is_data():
    text = "item,size,price\nMint,1,2.5\nMint Total,1,2.5\nSage,2,3.5\nLime,2,1.5\nTotal Care,3,4\nX,1,1\n"
    assert len(read_training(save(text), "price").y) == 6


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("fit t.csv --out m --target a --target b", "--target"),
        ("fit t.csv --out m --target a --weight=w --weight w", "--weight"),
        ("predict m t.csv --keep a --keep b --out p.csv --out q.csv", "--out"),
        ("evaluate m t.csv --json --json --decimal . --decimal ,", "--decimal"),
    ],
)
def test_an_option_with_one_value_is_given_once(command, option, capsys):
    assert run(command.split()) == 2
    assert f"{option} takes one value" in capsys.readouterr().err


def test_subtotals_may_repeat_their_groups_year():
    lines = [
        f"{year},{item},{price}"
        for year in (2023, 2024)
        for item, price in [("a", 10.25), ("b", year / 4), ("c", 7.5), ("Total", 17.75 + year / 4)]
    ]
    assert len(read_training(save("\n".join(["year,item,price", *lines])), "price").y) == 6
