import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neuralbag._encoding.target import read_groups, read_labels, read_numbers, read_weights
from neuralbag._utils.fingerprint import fingerprint


@pytest.mark.parametrize("repeats", [1, 40])
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pd.Categorical, pd.array])
@pytest.mark.parametrize("labels", [[5, 2, 5], [True, False, True], ["1", "0", "1"], [2.0, 1.0, 2.0]])
def test_labels_are_sorted_and_keep_their_type(labels, wrap, repeats):
    classes, codes = read_labels(wrap(labels * repeats), 3 * repeats)
    assert classes.tolist() == labels[1:] and type(classes.tolist()[0]) is type(labels[0])
    assert codes.tolist() == [1, 0, 1] * repeats


def test_numbers_weights_and_groups():
    y = np.array([1.0, 2.0])
    assert not np.shares_memory(read_numbers(y, 2), y)
    assert_array_equal(read_numbers(pd.Series([1, 2], dtype="Int64"), 2), y)
    assert_array_equal(read_weights(None, 2), [1, 1])
    assert_array_equal(read_weights([0, 3], 2), [0, 3])
    for groups in ([9, 2, 9, 5] * 20, ["z", "b", "z", "c"] * 20):
        assert read_groups(groups, 80).tolist() == [0, 1, 0, 2] * 20


@pytest.mark.parametrize(
    ("read", "values", "message"),
    [
        (read_numbers, [1, np.nan], "y contains NaN at row 1"),
        (read_numbers, [1, np.inf], "y contains infinity"),
        (read_numbers, [1, "high"], "'high' at row 1"),
        (read_numbers, [1, 2, 3], "X has 2 rows and y has 3"),
        (read_numbers, None, "requires y to be passed"),
        (read_numbers, [1j, 2], "Complex data not supported"),
        (read_labels, ["a", np.nan], "missing value at row 1"),
        (read_labels, pd.Series(["a", None], dtype="string"), "missing value at row 1"),
        (read_labels, ["a", 1], "mixes int and str"),
        (read_labels, [1, np.inf], "infinity"),
        (read_weights, [1, -1], "Negative"),
        (read_weights, [0, 0], "weight is zero"),
        (read_weights, [[1], [1]], "1d array"),
        (read_groups, ["a", None], "groups contains NaN or a missing value"),
    ],
)
def test_bad_values(read, values, message):
    with pytest.raises(ValueError, match=message):
        read(values, 2)


def test_fingerprint_sees_values_shapes_and_types_but_not_layout():
    X = np.arange(12.0).reshape(3, 4)
    assert fingerprint(X, None) == fingerprint(np.asfortranarray(X), None)
    assert fingerprint(np.array(["a" * 2], object)) == fingerprint(np.array(["".join("aa")], object))
    others = [X, X.reshape(4, 3), X.view(np.int64), X + (X == 11), X[:, :0], X[:0]]
    assert len(set(map(fingerprint, others))) == len(others)
