"""What kind a column is taken for, and what its cells then mean, in frames and files alike."""

import datetime as dt
import warnings

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import NeuralBagRegressor
from neuralbag._encoding.encoding import Encoding, learn_encoding
from neuralbag._encoding.levels import MISSING_WORDS
from neuralbag._encoding.names import rough_keys, spelling_key, tidy
from neuralbag._encoding.schema import Schema
from neuralbag._encoding.target import (
    read_groups,
    read_labels,
    read_numbers,
    read_weights,
    warn_if_misaligned,
)
from neuralbag._encoding.text_column import TextColumn
from neuralbag._files.prediction_file import read_rows
from neuralbag._files.training_file import read_training
from neuralbag._model.format_1 import _upgrade_columns

DAYS = pd.date_range("2024-01-01", periods=60)
AMOUNTS = np.arange(60) * 101.25
YEARS = ["<1", *map(str, range(1, 21)), ">20"] * 5


def frame(cells):
    return pd.DataFrame({"x": cells})


def inputs(encoding, cells):
    return np.hstack(encoding.encode(frame(cells)).blocks())


def own_inputs(cells):
    return inputs(learn_encoding(frame(cells)), cells)


@pytest.fixture
def save(tmp_path):
    def save(x, y=None):
        frame(x).assign(y=np.sin(np.arange(len(x))) if y is None else y).to_csv(
            tmp_path / "t.csv", index=False
        )
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((list(DAYS.strftime(form)), DAYS) for form in ["%d/%m/%Y", "%Y/%m/%d", "%m/%d/%y", "%d %b %Y"]),
        (list(DAYS[:3].astype(str)) * 2, [*DAYS[:3]] * 2),
        ([*DAYS.astype(str), *["never"] * 5], [*DAYS, *[None] * 5]),
        ([f"${amount:,.2f}" for amount in AMOUNTS], AMOUNTS),
        ([f"{amount:.2f}".replace(".", ",") for amount in AMOUNTS], AMOUNTS),
        ([f"{amount} %" for amount in AMOUNTS], AMOUNTS),
        ([*map(str, AMOUNTS), "n/a", "?"], [*AMOUNTS, None, None]),
        ([*map(str, AMOUNTS), *["unknown", ">9000"] * 5], [*AMOUNTS, *[None, 9000] * 5]),
        (YEARS, pd.Categorical(YEARS)),
        (["Paris", "PARIS ", "Paris", "Rome", "?"] * 2, pd.Categorical([*["Paris"] * 3, "Rome", None] * 2)),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_text_means_the_same_in_a_frame_in_a_file_and_alone(text, meaning, save):
    expected = own_inputs(meaning)
    encoding = msgspec.convert(msgspec.to_builtins(learn_encoding(frame(text))), Encoding)
    assert_array_equal(inputs(encoding, text), expected)
    assert_array_equal(
        np.hstack(learn_encoding(pl.DataFrame({"x": text})).encode(frame(text)).blocks()), expected
    )
    for row in (1, len(text) // 2, -2, -1):
        assert_array_equal(inputs(encoding, [text[row]])[0], expected[row])
    table = read_training(save(text), "y")
    assert_array_equal(own_inputs(table.X["x"]), expected)
    assert_array_equal(inputs(table.schema.spell(learn_encoding(table.X)), text), expected)
    (rows,) = read_rows(save(text), Schema(encoding.columns))
    assert_array_equal(inputs(encoding, rows.X["x"]), expected)


def test_numbers_beside_text_keep_their_value():
    assert_array_equal(own_inputs([1.234, "12,5", "1.000,5", 7]), own_inputs([1.234, 12.5, 1000.5, 7]))


@pytest.mark.parametrize("text", [["75001", "75002"], ["1.5", "2.5"], ["True", "False"], ["007", "012"]])
def test_what_any_reader_would_have_typed_stays_a_category_in_a_frame(text):
    assert learn_encoding(frame(text * 20)).columns[0].kind == "category"


def test_a_target_may_not_hold_words_however_common(save):
    with pytest.raises(ValueError, match="'unknown' in row 62"):
        read_training(save(range(70), [*AMOUNTS, *["unknown"] * 10]), "y")


def test_an_open_order_of_day_and_month_is_refused_without_naming_a_flag():
    with pytest.raises(ValueError, match=r"which part is the day\. Convert the column"):
        learn_encoding(frame(["01/02/2024", "03/04/2024"]))


@pytest.mark.parametrize(
    ("fitted", "cell", "other", "message"),
    [
        (
            DAYS + pd.to_timedelta(np.arange(60) * 5, "h"),
            "2024-01-05 10:00+09:00",
            "2024-01-05 10:00",
            "zone",
        ),
        (
            pd.date_range("2024", periods=99, freq="h", tz="UTC"),
            "2024-01-02 10:00",
            "2024-01-02 10:00+09:00",
            "zone",
        ),
        (DAYS, "01/02/2024", "2024-02-13", "not a date"),
        (AMOUNTS, "1,234", "12.5", "decimal mark"),
    ],
)
def test_a_refused_row_is_refused_in_any_company(fitted, cell, other, message):
    encoding = learn_encoding(frame(fitted))
    inputs(encoding, [other])
    for company in ([], [other], [other] * 50):
        with pytest.raises(ValueError, match=message):
            inputs(encoding, [cell, *company])


def test_stamps_with_and_without_a_zone_are_refused_at_fit():
    with pytest.raises(ValueError, match="no time zone in row 0"):
        learn_encoding(frame([*DAYS.astype(str), "2024-01-05 10:00+09:00"]))


@given(
    st.sampled_from([None, "Asia/Tokyo", "Europe/Paris"]),
    st.integers(0, 399),
    st.integers(0, 24 * 3600 - 1),
    st.sampled_from([1, 40]),
)
@example("Europe/Paris", 14, 23 * 3600 + 1800, 1)
@example("Europe/Paris", 14, 23 * 3600 + 1800, 40)
def test_a_model_of_whole_days_gives_the_answer_of_the_day(zone, day, seconds, n_rows):
    days = pd.date_range("1969-06-01" if zone is None else "2023-01-01", periods=400, tz=zone)
    encoding = learn_encoding(frame(days))
    asked = [days[day] + dt.timedelta(seconds=seconds)] * n_rows
    assume(asked[0].day == days[day].day)
    # On the day that the clocks change, an hour is open, which is 0.05 in the cycle of the week.
    tolerance = 1e-6 if asked[0].utcoffset() == days[day].utcoffset() else 0.06
    assert_allclose(inputs(encoding, asked)[0], inputs(encoding, days)[day], atol=tolerance)


def test_the_day_is_the_one_that_is_written(save):
    encoding, text = learn_encoding(frame(DAYS)), ["2024-01-06 02:00+09:00", "2024-01-06 23:00"]
    (rows,) = read_rows(save(text), Schema(encoding.columns))
    for cells in (text, rows.X["x"]):
        assert_array_equal(inputs(encoding, cells), inputs(encoding, [DAYS[5]] * 2))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_another_spelling_is_the_same_level(dtype):
    encoding = learn_encoding(frame(pd.Series(["Paris", "Paris", "Rome", "Rome", None], dtype=dtype)))
    asked = pd.Series(["PARIS", " rome", "Oslo", "N/A"], dtype=dtype)
    assert encoding.encode(frame(asked)).codes[:, 0].tolist() == [1, 2, 0, 3]


@given(st.lists(st.text("aA3 .,0\0\u200b\u00a0é\u0301e３İIıi", max_size=4), min_size=1, max_size=30))
def test_the_quick_keys_never_part_two_spellings_of_a_level(cells):
    rough = {}
    for cell, key in zip(cells, rough_keys(cells), strict=True):
        assert rough.setdefault(spelling_key(tidy(cell)), key) == key


def test_spellings_are_merged_among_many_levels():
    towns = [f"Town {i}" for i in range(500)] * 2
    (column,) = learn_encoding(frame([*towns, "TOWN 499", "?"])).columns
    assert (column.levels[0], column.counts[0], column.n_distinct, column.n_missing) == (
        "Town 499",
        3,
        500,
        1,
    )


def test_the_graph_knows_days_and_spellings(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    X = pd.DataFrame({"day": DAYS - pd.Timedelta(days=20_000), "town": ["Paris", "paris.", "Rome", "?"] * 15})
    y = (DAYS.day_of_week > 4) + np.arange(60) % 4
    with warnings.catch_warnings(action="ignore"):
        model = NeuralBagRegressor(n_estimators=4, max_epochs=10, random_state=0).fit(X, y)
        model.to_onnx(tmp_path / "model.onnx")
    X = X.assign(day=X["day"] + pd.Timedelta(hours=17), town=["PARIS", "paris.", "?", "n/a"] * 15)
    feed = {
        "day": (X["day"] - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
        "town": X["town"].to_numpy(object),
    }
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feed)[0]
    assert_allclose(found, model.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "labels", [pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")]), [0, 1], [2023, 2024], ["a", 1], DAYS[:2]]
)
def test_any_kind_of_name_identifies_its_column(labels):
    X = pd.DataFrame([[1, 5], [2, 3], [4, 4]], columns=labels)
    encoding = msgspec.convert(msgspec.to_builtins(learn_encoding(X)), Encoding)
    assert_array_equal(encoding.encode(X).numbers, encoding.encode(X.to_numpy()).numbers)
    with pytest.raises(ValueError, match="same order"):
        encoding.encode(X.iloc[:, ::-1])


@pytest.mark.parametrize("read", [read_numbers, read_labels, read_weights, read_groups])
@pytest.mark.parametrize("dtype", [float, int, str])
def test_a_masked_value_is_missing(read, dtype):
    with pytest.raises(ValueError, match=r"NaN.* at row 1"):
        read(np.ma.array(np.array([1, 9, 2]).astype(dtype), mask=[0, 1, 0]), 3)


@pytest.mark.filterwarnings("error")
def test_an_index_in_another_order_is_pointed_out():
    X = frame([1, 2, 3]).iloc[[2, 0, 1]]
    with pytest.warns(UserWarning, match=r"groups\.loc\[X\.index\]"):
        warn_if_misaligned(X, y=X["x"], groups=X["x"].sort_index())
    warn_if_misaligned(X, y=pd.Series([1, 2, 3], index=[7, 8, 9]), sample_weight=[1, 2, 3], groups=None)
    warn_if_misaligned(X.to_numpy().tolist(), y=X["x"])


@pytest.mark.parametrize(
    ("counts", "task"),
    [
        ([1780, 200, 17, 2, 1], "regression"),
        ([220, 330, 250, 130, 50, 14, 4], "regression"),
        ([700, 200, 100], "classification"),
        ([500, 20, 300, 10], "classification"),
        ([990, 10], "classification"),
    ],
)
def test_whole_numbers_that_fall_away_from_zero_are_counts(counts, task, save):
    y = np.repeat(np.arange(len(counts)), counts)
    assert read_training(save(np.arange(len(y)), y), "y").task == task


def test_a_category_keeps_its_order_and_counts():
    cells, order = ["high", "low", "high", "low", "high"], ["low", "middle", "high"]
    ordered = frame(pd.Categorical(cells, order, ordered=True))
    for X in (ordered, pl.DataFrame({"x": pl.Series(cells, dtype=pl.Enum(order))})):
        for categorical in (None, ["x"]):
            (column,) = learn_encoding(X, categorical).columns
            assert (column.levels, column.counts, column.order) == (("high", "low"), (3, 2), tuple(order))
    assert learn_encoding(frame(pd.Categorical(cells, order))).columns[0].order == ()


def test_the_description_has_a_row_for_each_column():
    described = learn_encoding(pd.DataFrame({"size": [1, 2, 9, None], "same": "x"})).describe()
    assert described.loc["size"].tolist() == ["number", "number, median 2, 1 missing", 1, 3, True]
    assert described.loc["same"].tolist() == ["constant", "constant, not used", 0, 1, False]


def test_format_1_keeps_its_answers_in_frames_and_files(tmp_path):
    column = {"n_missing": 0, "n_distinct": 9, "looks_like_identifier": False, "zoned": False}
    column |= {"scaling": [0.0, 1e9, 0.0, 1.0], "cycles": [], "levels": []}
    field = {"levels": [], "unit": "", "decimal": None, "marks": "", "date_format": None}
    town, day, cost = ({"name": kind, "kind": kind} for kind in ("category", "date", "number"))
    town["levels"] = ["Paris"]
    columns = [column | town | {"scaling": None}, column | day | {"cycles": ["week"]}, column | cost]
    euros = {"unit": "€", "decimal": ",", "marks": ".,"}
    fields = [field | town, field | day | {"date_format": "%d/%m/%Y"}, field | cost | euros]
    encoding, schema = _upgrade_columns(
        {"named": True, "columns": columns}, {"fields": fields, "target": None, "separator": ";"}
    )
    encoding = msgspec.convert(encoding, Encoding)
    (tmp_path / "rows.csv").write_text("category;date;number\nPARIS;01/02/2024 06:00;1.234 €\n", "utf-8")
    (rows,) = read_rows(tmp_path / "rows.csv", msgspec.convert(schema, Schema).with_statistics(encoding))
    assert rows.X.iloc[0].tolist() == ["Paris", pd.Timestamp("2024-02-01 06:00"), 1234]
    numbers, codes, *_ = encoding.encode(rows.X.assign(category="PARIS"))
    weeks = dt.datetime(2024, 2, 1, 6, tzinfo=dt.UTC).timestamp() / (7 * 86_400)
    assert codes[0, 0] == 0 and numbers[0, 2] == pytest.approx(2**0.5 * np.sin(2 * np.pi * weeks))


@given(
    st.lists(st.text("019-+.? \xa0", max_size=3) | st.sampled_from(["NaN", "-1", "2.5"])), st.integers(0, 2)
)
@example(["", "1", "-2"], 1)
@example(["1", "-", "2"], 0)
@example(["1", "\xa02"], 0)
def test_present_cells_are_trimmed_and_not_missing(cells, skipped):
    column = TextColumn("x", pa.array(cells, pa.large_string())[skipped:], np.arange(len(cells))[skipped:])
    trimmed = [cell.strip() for cell in cells[skipped:]]
    assert column.present().to_pylist() == [
        None if cell.lower() in MISSING_WORDS else cell for cell in trimmed
    ]


def test_a_rare_or_new_spelling_goes_to_the_one_level_that_it_matches():
    encoding = learn_encoding(frame(["İzmir", "Aydın", "Paris", "PARIS", "AA", "aa"] * 20 + ["paris"]))
    assert len(encoding.columns[0].levels) == 5
    asked, meant = ["izmir", "AYDIN", "pariS", "Aa"], ["İzmir", "Aydın", "Paris", "never seen"]
    assert_array_equal(inputs(encoding, asked), inputs(encoding, meant))


def test_thousands_written_with_k_are_read():
    numbers = [*range(810, 850), 2000, 2500, 3_000_000]
    assert_array_equal(own_inputs([*map(str, numbers[:-3]), "2k", "2.5K", "3M"]), own_inputs(numbers))


@pytest.mark.parametrize(("first", "last"), [(1940, 2004), (1925, 1968), (2015, 2075), (1995, 2024)])
def test_years_of_two_digits_get_the_century_that_keeps_them_together(first, last):
    days = pd.date_range(f"{first}-01-31", f"{last}-12-31", periods=300).normalize()
    encoding = learn_encoding(frame(written := days.strftime("%m/%d/%y")))
    assert_array_equal(np.diff(inputs(encoding, written)[:, 0]) > 0, True)
    if first != 2015:  # those might as well be 1915 to 1975
        assert_array_equal(inputs(encoding, written[:1]), inputs(encoding, days[:1]))


def test_a_duration_needs_its_unit():
    durations = pd.to_timedelta(np.arange(60), "min")
    encoding = learn_encoding(frame(durations))
    for written in (["0:30:00"], ["30 min"], ["P0DT0H30M0S"], durations[30:31].tolist()):
        assert_array_equal(inputs(encoding, written), inputs(encoding, durations[30:31]))
    for bare in ([1_800_000], [1.8e6] * 100, ["1800000"]):
        with pytest.raises(ValueError, match="not a duration with its unit"):
            inputs(encoding, bare)


@pytest.mark.parametrize("dtype", ["date32[pyarrow]", "date64[pyarrow]", "timestamp[ms][pyarrow]"])
def test_arrows_types_of_date(dtype):
    assert_array_equal(own_inputs(pd.Series(DAYS).astype(dtype)), own_inputs(DAYS))


def test_periods_are_dates_in_batches_of_any_size():
    months = pd.period_range("2020-01", periods=60, freq="M")
    model = NeuralBagRegressor(effort=0.05, random_state=0).fit(frame(months).assign(z=AMOUNTS), AMOUNTS)
    expected = model.predict(frame(months.to_timestamp()).assign(z=AMOUNTS))
    assert_array_equal(model.predict(frame(months).assign(z=AMOUNTS)[:3]), expected[:3])
    assert_array_equal(model.predict({"x": months[0], "z": AMOUNTS[0]}), expected[:1])
