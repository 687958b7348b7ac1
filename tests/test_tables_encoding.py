import copy
import datetime as dt
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag._encoding.encoding import Encoding, learn_encoding


def encoded(X, **options):
    return learn_encoding(X, **options).encode(X)


def assert_same(left, right):
    assert_allclose(left.numbers, right.numbers, atol=1e-6)
    assert_array_equal(left.codes, right.codes)


def column(values, dtype=None):
    return pd.DataFrame({"a": pd.Series(values, dtype=dtype)})


def mixed(n=200):
    rng = np.random.default_rng(0)
    start = dt.datetime(2020, 1, 1)
    return {
        "size": [None if i % 7 == 0 else float(v) for i, v in enumerate(rng.lognormal(size=n))],
        "when": [None if i == 3 else start + dt.timedelta(hours=101 * i) for i in range(n)],
        "colour": [["red", "blue", "red", None][i] for i in rng.integers(4, size=n)],
        "count": rng.integers(9, size=n).tolist(),
        "flag": [None if i == 5 else bool(i % 3) for i in range(n)],
        "wait": [dt.timedelta(minutes=int(v)) for v in rng.integers(99, size=n)],
        "day": [dt.date(2021, 1, 1) + dt.timedelta(days=i) for i in range(n)],
        "same": [0.1] * n,
    }


@pytest.mark.parametrize("shape", [(101, 3), (3_000, 40)])
def test_numbers_follow_the_formula(shape):
    X = np.random.default_rng(0).lognormal(size=shape)
    low, median, high = np.percentile(X, [25, 50, 75], axis=0)
    z = (X - median) / (high - low)
    clipped = z / np.sqrt(1 + (z / 3) ** 2)
    for table in (X, np.asfortranarray(X), pd.DataFrame(X), pl.DataFrame(X), X.astype(object), X.tolist()):
        numbers = encoded(table).numbers
        assert numbers.dtype == np.float32 and numbers.flags.c_contiguous
        assert_allclose(numbers, (clipped - clipped.mean(0)) / clipped.std(0), atol=1e-5)


@pytest.mark.parametrize(("factor", "offset"), [(1e-300, 0), (1e300, 0), (4e307, 0), (0.1, 1e9)])
def test_scale_and_offset_do_not_matter(factor, offset):
    X = np.random.default_rng(0).normal(size=(100, 2))
    assert_allclose(encoded(X * factor + offset).numbers, encoded(X).numbers, atol=1e-4)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=12), st.floats(allow_infinity=False))
def test_inputs_are_always_finite_and_storable(values, new):
    encoding = learn_encoding(np.array(values)[:, None])
    assert np.isfinite(encoding.encode(np.array([*values, new])[:, None]).numbers).all()
    assert msgspec.convert(msgspec.to_builtins(encoding), Encoding) == encoding


def test_rare_values_in_a_big_table_count_and_stay_moderate():
    X = np.zeros((50_000, 2))
    X[7, 0], X[9, 1] = 5.0, np.nan
    matrix = encoded(X)
    assert matrix.numbers.shape == (50_000, 1) and matrix.numbers[7, 0] == pytest.approx(10)
    assert_array_equal(np.flatnonzero(matrix.codes), [9])


def test_every_container_gives_the_same_matrix():
    frame = pd.DataFrame(mixed())
    encoding = learn_encoding(frame)
    kinds = ["number", "date", "category", "number", "boolean", "number", "date", "constant"]
    assert [c.kind for c in encoding.columns] == kinds
    rows = [list(row) for row in zip(*mixed().values(), strict=True)]
    arrow = frame.copy().convert_dtypes(dtype_backend="pyarrow")  # some releases overwrite NaT in the source
    for other in (pl.DataFrame(mixed()), rows, frame.convert_dtypes(), arrow, frame.astype(object)):
        assert_same(encoded(other), encoding.encode(frame))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_row_alone_equals_the_row_in_its_table(library):
    frame = library.DataFrame(mixed())
    before = copy.deepcopy(frame)
    encoding = learn_encoding(frame)
    whole = encoding.encode(frame)
    for row in range(9):
        alone = encoding.encode(frame[row : row + 1])
        assert_array_equal(alone.numbers[0], whole.numbers[row])
        assert_array_equal(alone.codes[0], whole.codes[row])
    assert frame.equals(before)


def test_missing_number_is_the_median_with_a_flag():
    X = np.array([[1.0], [2.0], [9.0], [np.nan]])
    X.flags.writeable = False
    matrix = encoded(X)
    assert matrix.numbers[3] == matrix.numbers[1]
    assert_array_equal(matrix.codes.T, [[0, 0, 0, 1]])
    assert_same(encoded(np.ma.masked_equal([[1], [2], [9], [-1]], -1)), matrix)
    assert_same(encoded(column([Decimal(1), Decimal(2), Decimal(9), None])), matrix)


def test_constants_feed_nothing():
    encoding = learn_encoding(pd.DataFrame({"a": [0.3, 0.1 + 0.2] * 5, "b": "x", "c": np.nan}))
    assert (encoding.n_numbers, encoding.n_levels) == (0, ())
    assert encoding.encode(pd.DataFrame({"a": [0.2], "b": "y", "c": "word"})).numbers.shape == (1, 0)


def test_levels_by_frequency_with_rare_and_unseen_at_zero():
    encoding = learn_encoding(column([*"ccbbaaaz", None]))
    assert encoding.columns[0].levels == ("a", "b", "c") and encoding.n_levels == (4,)
    assert encoding.columns[0].describe() == "category, 3 levels, 1 more too rare to use, 1 missing"
    assert encoding.encode(column([*"abczq", None])).codes[:, 0].tolist() == [1, 2, 3, 0, 0, 4]


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize("fitted", [[3, 3, 3, 7, 7], [3.0, 3.0, 3.0, 7.0, 7.0], list("33377")])
def test_a_level_matches_in_any_type(fitted, repeats):
    encoding = learn_encoding(column(fitted), categorical=["a"])
    reordered = pd.CategoricalDtype([9, 7, 3])
    for values, dtype in [([7, 3], None), ([7, 3], "f4"), (["7", "3.0"], None), ([7, 3], reordered)]:
        assert encoding.encode(column(values * repeats, dtype)).codes[:2, 0].tolist() == [2, 1]
    assert encoding.encode(pl.DataFrame({"a": [7, 3] * repeats})).codes[:2, 0].tolist() == [2, 1]


def test_long_integers_stay_distinct_levels():
    values = [2**60, 2**60 + 1, None] * 30
    for frame in (column(values, "Int64"), pl.DataFrame({"a": values})):
        assert encoded(frame, categorical=[True]).codes[:3, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize("dtype", ["float64", "object", "string", "category", "datetime64[ns]", "Int64"])
def test_all_missing_columns_of_any_type(dtype, n_rows):
    encoding = learn_encoding(pd.DataFrame(mixed()))
    matrix = encoding.encode(
        pd.DataFrame({name: pd.Series([None] * n_rows, dtype=dtype) for name in mixed()})
    )
    assert_array_equal(matrix.codes[0], encoding.n_levels)
    assert_same(matrix, encoding.encode(pl.DataFrame({name: [None] * n_rows for name in mixed()})))


def test_identifiers_and_the_level_limit():
    frame = pd.DataFrame({"id": np.arange(140_000), "key": [f"k{i}" for i in range(140_000)]})
    frame["pair"] = [f"p{i // 2}" for i in range(140_000)]
    encoding = learn_encoding(frame)
    assert [c.looks_like_identifier for c in encoding.columns] == [True, True, False]
    assert encoding.n_levels == (65_535,) and encoding.encode(frame).codes.max() == 65_535


def test_only_the_given_rows_are_learned_from():
    frame = pd.DataFrame(mixed())
    assert learn_encoding(frame, rows=np.arange(50, 150)) == learn_encoding(frame[50:150])


def test_text_that_holds_numbers():
    reals = np.linspace(0, 1, 40)
    for text in (str, bytes):
        assert_same(encoded(reals.astype(text)[:, None]), encoded(reals[:, None]))
    assert_same(encoded(column(reals.astype(str))), encoded(reals[:, None]))
    assert learn_encoding(column([str(75000 + i % 20) for i in range(40)])).columns[0].kind == "category"
    for values in ([*reals, "oops"], [*reals.astype(str), "oops"]):
        with pytest.raises(ValueError, match=r"'a' holds 'oops' in row 40.*categorical_features"):
            learn_encoding(column(values))


@pytest.mark.parametrize(
    ("step", "n", "zone", "cycles"),
    [
        ("h", 100, None, ("day",)),
        ("h", 20_000, None, ("year", "week", "day")),
        ("D", 800, "Europe/Paris", ("year", "week")),
        ("W", 200, None, ("year",)),
        ("MS", 60, None, ("year",)),
        ("YS", 30, None, ()),
    ],
)
def test_dates_get_the_cycles_they_support(step, n, zone, cycles):
    encoding = learn_encoding(column(pd.date_range("2001-01-01", periods=n, freq=step, tz=zone)))
    assert encoding.columns[0].cycles == cycles and encoding.n_numbers == 1 + 2 * len(cycles)


def test_iso_text_is_dates():
    days = pd.date_range("2024-01-01", periods=50)
    assert_same(encoded(column([*days.astype(str), ""])), encoded(column([*days, None])))


def test_dates_are_moments_whatever_their_zone():
    moments = pd.date_range("2024-01-01", periods=100, freq="h", tz="UTC")
    encoding = learn_encoding(column(moments))
    matrix = encoding.encode(column(moments))
    assert_allclose(matrix.numbers[:, 1], np.sqrt(2) * np.sin(2 * np.pi * moments.hour / 24), atol=1e-6)
    tokyo = column(moments.tz_convert("Asia/Tokyo"))
    for other in (tokyo, pl.from_pandas(tokyo), tokyo.astype(str)):
        assert_same(encoding.encode(other), matrix)
    with pytest.raises(ValueError, match="time zone"):
        encoding.encode(column(moments.tz_localize(None)))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[1.0], [np.inf]]), "'x0' holds infinity .* at row 1"),
        (np.ones((3, 1), complex), "Complex data not supported"),
        (np.ones(3), "Reshape your data"),
        ([[1, 2], [3]], "rows of equal length"),
        (np.ones((0, 3)), "0 sample"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required."),
        (np.ones((1, 20_001)), "limit is 20,000"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns are named 'a'"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(ValueError, match=message):
        learn_encoding(X)


@pytest.mark.parametrize("categorical", ["a", ["b"], [1], [True, False]])
def test_bad_categorical_features(categorical):
    with pytest.raises(ValueError, match="categorical_features"):
        learn_encoding(column([1, 2]), categorical)


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"b": [1], "a": [1]}, "must be in the same order"),
        ({"a": [1], "c": [1]}, "unseen at fit time:\n- c\n.*now missing:\n- b\n"),
        ({"a": [1], "b": ["many"]}, "'b' holds 'many' in row 0"),
        ({"a": [1], "b": [-np.inf]}, "'b' holds infinity"),
        ({"a": [1], "b": [dt.datetime(2020, 1, 1)]}, "'b' holds .*number"),
        ({0: [1]}, "X has 1 features, but Model is expecting 2 features"),
    ],
)
def test_bad_rows_at_predict(columns, message, repeats):
    encoding = learn_encoding(pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 7]}))
    with pytest.raises(ValueError, match=message):
        encoding.encode(pd.DataFrame({name: cells * repeats for name, cells in columns.items()}), "Model")


def test_json_and_pickle_change_nothing():
    frame = pd.DataFrame(mixed())
    encoding = learn_encoding(frame)
    stored = json.loads(json.dumps(msgspec.to_builtins(encoding), allow_nan=False))
    for restored in (msgspec.convert(stored, Encoding), pickle.loads(pickle.dumps(encoding))):
        assert restored == encoding and restored.feature_names == tuple(frame)
        assert_same(restored.encode(frame), encoding.encode(frame))


def test_altered_json_is_refused_or_stays_in_bounds():
    frame = pd.DataFrame(mixed(40))
    stored = msgspec.to_builtins(learn_encoding(frame))
    edits = [None, -1, 0, 7, "date", "category", "empty", [], ["day"], [[]], {}, [0.0, 0.0, 0.0, 0.0], True]
    n_refused = 0
    for entries in stored["columns"][:3]:
        for key, original in list(entries.items()):
            for entries[key] in edits:
                try:
                    encoding = msgspec.convert(stored, Encoding)
                    matrix = encoding.encode(frame)
                except (ValueError, msgspec.ValidationError):
                    n_refused += 1
                    continue
                assert (matrix.codes <= encoding.n_levels).all() and np.isfinite(matrix.numbers).all()
            entries[key] = original
    assert n_refused > 250


def test_arrays_need_no_heavy_library():
    script = (
        "import sys; from neuralbag._encoding import encoding, target\n"
        "rows = [[1, 'a'], [2, 'a']]; encoding.learn_encoding(rows).encode(rows)\n"
        "assert not {'pandas', 'polars', 'sklearn', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
