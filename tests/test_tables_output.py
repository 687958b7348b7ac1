import csv

import numpy as np
import pandas as pd
import pytest

from neuralbag._files.output import write_table


def read_back(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    others = ["-1", "-2.5e-3", "-", "007", "<=50K", 'a,"b"', "a\r=1", "Zürich", ""]
    write_table([pd.DataFrame({"=name": formulas + others})], tmp_path / "out.csv")
    expected = [f"'{cell}" for cell in ["=name", *formulas]] + others
    assert read_back(tmp_path / "out.csv") == [[cell] for cell in expected]


def test_chunks_share_one_header_and_floats_are_exact(capsysbinary):
    frame = pd.DataFrame({"a": [-1 / 3, np.nan], "b": np.float32([0.1, 2]), "c": [True, False], "d": [-1, 2]})
    assert write_table([frame[:0], frame[:1], frame[1:]]) == 2
    assert capsysbinary.readouterr().out == b"a,b,c,d\n-0.3333333333333333,0.1,True,-1\n,2,False,2\n"


@pytest.mark.parametrize("name", ["old.csv", "old.parquet"])
def test_nothing_is_lost_to_a_failure_or_a_slip(tmp_path, name):
    old = tmp_path / name
    old.write_text("precious")
    (tmp_path / "link.csv").symlink_to(old)

    def failing():
        yield pd.DataFrame({"a": [1]})
        raise ValueError("bad row")

    with pytest.raises(ValueError, match="bad row"):
        write_table(failing(), old)
    with pytest.raises(ValueError, match="is an input"):
        write_table([], tmp_path / "link.csv", inputs=["-", old])
    assert old.read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def test_a_file_behind_standard_input_is_an_input(tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("precious")
    with open(tmp_path / "rows.csv") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        with pytest.raises(ValueError, match="is an input"):
            write_table([], tmp_path / "rows.csv", inputs=["-"])


def test_parquet_holds_the_values_themselves(tmp_path):
    frame = pd.DataFrame({"id": ["=1+1", "007", "a\nb"], "prediction": [-1 / 3, np.nan, 2.0]})
    assert write_table([frame[:0], frame[:1], frame[1:]], tmp_path / "out.parquet") == 3
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
    with pytest.raises(ValueError, match="is an input"):
        write_table([frame], tmp_path / "out.parquet", inputs=[tmp_path])
    with pytest.raises(ValueError, match=r"Cannot write a \.json file"):
        write_table([frame], tmp_path / "out.json")
