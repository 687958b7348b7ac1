import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from neuralbag._oob.copies import find_copies


def assert_same_units(units, expected):
    assert_array_equal(np.unique(units), np.arange(len(np.unique(expected))))
    assert_array_equal(units[:, None] == units, expected[:, None] == expected)


@pytest.mark.parametrize("n_columns", [1, 5, 300])
@pytest.mark.parametrize("classes", [False, True])
def test_a_join_that_fanned_out(n_columns, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, n_columns)).astype(np.float32)
    y = rng.integers(2, size=100) if classes else rng.normal(size=100)
    rows = rng.permutation(np.repeat(np.arange(100), rng.geometric(0.3, 100)))
    no_codes = np.empty((len(rows), 0), np.int32)
    assert_same_units(find_copies([X[rows], no_codes], y[rows], y[rows] if classes else None), rows)
    assert find_copies([X], y, y if classes else None) is None


def test_gaps_and_signed_zeros_match():
    X = np.random.default_rng(0).normal(size=(20, 3))
    X[::2, 0], X[::3, 1] = np.nan, 0.0
    twin = np.where(np.isnan(X) | (X == 0), -X, X)
    assert_same_units(find_copies([np.vstack([X, twin])], np.zeros(40), None), np.arange(40) % 20)


def test_oversampling_joins_only_that_class():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(520, 4)), np.repeat([0, 1], [500, 20])
    X[:100] = 0
    rows = np.r_[np.arange(520), rng.integers(500, 520, 200)]
    assert_same_units(find_copies([X[rows]], y[rows], y[rows]), rows)


@pytest.mark.parametrize("n_bits", [2, 4, 9])
@pytest.mark.parametrize("scale", [1, 0.37])
def test_parity_repeats_naturally(n_bits, scale):
    X = np.random.default_rng(0).integers(2, size=(3000, n_bits))
    y = X.sum(axis=1) % 2
    assert find_copies([X * scale], y, y) is None


def test_other_natural_repeats():
    rng = np.random.default_rng(0)
    shop = rng.integers(50, size=2000)
    sold = rng.integers(2, size=2000)
    assert find_copies([rng.normal(size=(50, 4))[shop]], sold, sold) is None
    assert find_copies([shop[:, None]], np.sin(shop), None) is None
    for amounts in (shop, rng.integers(4000, size=2000)):
        assert find_copies([np.tanh(amounts[:, None] / amounts.max())], np.sin(amounts), None) is None


def test_a_few_copies_are_joined_and_a_crowd_of_zeros_is_not():
    rows = np.r_[:100, :10]
    X = np.vstack([np.random.default_rng(0).normal(size=(100, 3))[rows], np.zeros((900, 3))])
    assert_same_units(find_copies([X], np.zeros(1010), None), np.r_[rows, 100:1000])


@pytest.mark.parametrize("name", ["mammography", "titanic", "concrete", "energy", "adult"])
def test_real_tables_are_independent_until_copied(shared, name):
    entry = next(e for e in json.loads((shared / "tables/index.json").read_text()) if e["name"] == name)
    X = pd.read_csv(shared / "tables" / entry["file"]).apply(lambda column: column.factorize()[0])
    y = X.pop(entry["target"]).to_numpy()
    strata = y if entry["task"] == "classification" else None
    assert find_copies([X.to_numpy()], y, strata) is None
    assert find_copies([X.to_numpy().repeat(3, axis=0)], y.repeat(3), None).max() < len(y)
