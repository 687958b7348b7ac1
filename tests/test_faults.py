"""Situations that trip up libraries of this kind, and their neighbours, through the public interface."""

import warnings

import numpy as np
import pandas as pd
import pytest
from fault_tools import answers, both_kinds, fitted, houses, numbers, out_of_bag, quick, strict, target_for
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from neuralbag import (
    AutoBaggingClassifier,
    AutoBaggingRegressor,
    Blocks,
    Network,
    NeuralBagClassifier,
    NeuralBagRegressor,
    load,
)

pytestmark = strict
REGRESSORS = [NeuralBagRegressor, AutoBaggingRegressor]
CLASSIFIERS = [NeuralBagClassifier, AutoBaggingClassifier]
every_kind = pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
every_sampling = pytest.mark.parametrize("sampling", ["folds", "bootstrap", Blocks()], ids=str)


def small(kind):
    return kind(n_estimators=8, random_state=0) if "Auto" in kind.__name__ else quick(kind)


def built_in(kind):
    """With the default candidates, which race."""
    return small(kind) if "Auto" in kind.__name__ else quick(kind, networks=None, max_epochs=2)


def assert_sound(model, X, folder):
    found = answers(model, X, level=0.3)
    assert np.isfinite(found).all() and np.isfinite(model.oob_score_)
    if hasattr(model, "save"):
        assert np.isfinite([model.oob_loss_, model.oob_loss_se_]).all()
        model.save(folder / "model")
        assert_array_equal(answers(load(folder / "model"), X, level=0.3), found)


def test_rows_in_every_bag_are_nan_skipped_and_counted():
    X, y = numbers(100)
    with pytest.warns(UserWarning) as caught:
        model = quick(NeuralBagRegressor, n_estimators=3, sampling="bootstrap").fit(X, y + 1000)
    unheard = np.isnan(model.oob_prediction_)
    assert any(str(warning.message).startswith(f"{unheard.sum()} of 100 rows") for warning in caught)
    assert unheard.any() and (np.abs(model.oob_prediction_[~unheard] - 1000) < 5).all()
    plain = r2_score(y[~unheard] + 1000, model.oob_prediction_[~unheard])
    assert model.oob_score_ == pytest.approx(plain, abs=0.05)


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_of_noise_show_no_skill(grouped):
    rng, copies = np.random.default_rng(0), np.tile(np.arange(100), 5)
    X, y = rng.normal(size=(100, 8))[copies], rng.normal(size=100)[copies]
    model = quick(NeuralBagRegressor, networks=[Network()], max_epochs=30)
    model.fit(X, y, groups=copies if grouped else None)
    assert model.oob_score_ < 0.1
    assert any("400 rows are copies" in note for note in model.notes_) != grouped


def test_natural_repeats_stay_independent():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
    model = quick(NeuralBagClassifier).fit(X, X.sum(axis=1) % 2)
    assert model.oob_score_ > 0.99 and not any("copies" in note for note in model.notes_)


@pytest.mark.parametrize("sampling", ["folds", "bootstrap"])
def test_heavy_rare_rows_are_still_left_out(sampling):
    X, y = numbers(400)[0], np.arange(400) < 20
    model = quick(NeuralBagClassifier, n_estimators=30, sampling=sampling).fit(X, y, np.where(y, 19, 1))
    assert np.isfinite(model.oob_decision_function_[y]).all()


@pytest.mark.parametrize("wild", [1e6, -1e300])
def test_rows_without_weight_change_nothing(wild):
    (X, y), counted = numbers(200), np.arange(200) >= 20
    one, other = (quick(NeuralBagRegressor).fit(X, np.where(counted, y, v), counted) for v in (wild, 0))
    assert one.oob_score_ == other.oob_score_ > 0.9
    assert_array_equal(answers(one, X), answers(other, X))


@every_kind
def test_a_refit_is_a_fresh_fit(kind):
    X, y = numbers(seed=1)
    again, fresh = fitted(fitted(small(kind), *houses(120)), X, y), fitted(small(kind), X, y)
    assert_array_equal(answers(again, X), answers(fresh, X))
    assert_array_equal(out_of_bag(again), out_of_bag(fresh))
    assert not hasattr(again, "feature_names_in_")


@every_kind
def test_a_failed_refit_leaves_the_old_model_whole(kind):
    X, y = houses()
    model = fitted(small(kind), X, y)
    before, attributes = answers(model, X), dict(vars(model))
    with pytest.raises(ValueError, match="at least 2 groups"):
        model.fit(numbers()[0], np.arange(120) % 3, groups=np.zeros(120))
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert_array_equal(answers(model, X), before)


def test_words_as_labels_with_the_defaults():
    X, y = numbers(90)
    words = np.array(["pear", "apple", "fig"])[np.digitize(y, [-0.5, 0.5])]
    model = NeuralBagClassifier(random_state=0).fit(X, words)
    assert model.classes_.tolist() == ["apple", "fig", "pear"] and (model.predict(X) == words).mean() > 0.7


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("counts", [(50, 50, 1), (30, 1), (1,) * 12])
def test_classes_of_one_row(kind, counts, tmp_path):
    X = numbers(sum(counts))[0]
    model = built_in(kind).fit(X, np.repeat(np.arange(len(counts)), counts))
    assert model.predict_proba(X).shape == (len(X), len(counts))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_sound(model, X, tmp_path)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e6, 1e9), (1, 1e12), (1e300, 0), (1e-300, 0), (-1e-9, -1), (1e306, 1.5e308)]
)
def test_scale_and_offset_do_not_matter(kind, scale, offset, tmp_path):
    (X, y), (new, truth) = numbers(), numbers(seed=1)
    plain, moved = small(kind).fit(X, y), small(kind).fit(X * abs(scale) + offset, y * scale + offset)
    new_moved = new * abs(scale) + offset
    score = r2_score(truth, (moved.predict(new_moved) - offset) / scale)
    assert score == pytest.approx(plain.score(new, truth), abs=0.02) and score > 0.8
    assert_sound(moved, new_moved, tmp_path)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("value", [0.0, 0.1, -1e300])
def test_a_constant_target(kind, value, tmp_path):
    X = numbers(40)[0]
    model = built_in(kind).fit(X, np.full(40, value))
    assert_allclose(answers(model, X), value, rtol=1e-15)
    assert_sound(model, X, tmp_path)


@both_kinds
@pytest.mark.parametrize("rate", [1e6, 1e30])
def test_a_wild_learning_rate_is_named_or_harmless(kind, rate, tmp_path):
    (X, y), wild = numbers(), Network(learning_rate=rate)
    try:
        assert_sound(fitted(quick(kind, networks=[wild], max_epochs=4), X, y), X, tmp_path)
    except ValueError as error:
        assert f"diverged at a learning rate of {rate:g}" in str(error)
    beside = fitted(quick(kind, networks=[wild, Network()], max_epochs=4), X, y)
    assert beside.score(X, target_for(beside, y)) > 0.8


@every_kind
@pytest.mark.parametrize("shape", [(2, 1), (3, 3), (10, 3), (10, 200)])
def test_tiny_and_wide_tables(kind, shape, tmp_path):
    X, y = numbers(*shape)
    assert_sound(fitted(built_in(kind), X, y), X, tmp_path)


@every_kind
@pytest.mark.parametrize("cells", [[0.1] * 40, [np.nan] * 40, [f"key {i}" for i in range(40)]])
def test_without_a_usable_column_every_row_gets_one_answer(kind, cells, tmp_path):
    X = pd.DataFrame({"only": cells})
    model = fitted(built_in(kind), X, numbers(40)[1])
    assert len(np.unique(answers(model, X), axis=0)) == 1
    assert_sound(model, X, tmp_path)


WEIGHTS = {
    "two rows": np.arange(60) < 2,
    "sixty decades": np.logspace(-30, 30, 60),
    "all of float64": np.logspace(-300, 308, 60),
    "one row outweighs all": np.where(np.arange(60), 1e-30, 1e30),
    "huge": np.full(60, 1e308),
    "tiny": np.full(60, 1e-320),
}


@every_kind
@pytest.mark.parametrize("name", WEIGHTS)
def test_extreme_weights(kind, name, tmp_path):
    (X, y), model = numbers(60), built_in(kind)
    assert_sound(model.fit(X, np.arange(60) % 2 if is_classifier(model) else y, WEIGHTS[name]), X, tmp_path)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_single_row_with_weight_is_named(kind):
    with pytest.raises(ValueError, match="Only one row has a positive sample_weight"):
        small(kind).fit(*numbers(20), np.arange(20) == 3)


@pytest.mark.parametrize("other", [1, 1e308])
def test_a_class_of_weight_zero_is_never_predicted(other, tmp_path):
    X, y = numbers()
    model = fitted(quick(NeuralBagClassifier, class_weight={"low": 0, "high": other}), X, y)
    assert set(model.predict(X)) == {"high"}
    assert_sound(model, X, tmp_path)


@pytest.mark.parametrize("ratio", [1e3, 1e30, 1e160])
def test_balancing_undoes_any_weights_by_class(ratio):
    X, y = numbers()
    weights = np.where(y > np.median(y), ratio, 1 / ratio)
    model = fitted(quick(NeuralBagClassifier, class_weight="balanced"), X, y, weights)
    assert model.score(X, target_for(model, y)) > 0.85


@both_kinds
@every_sampling
@pytest.mark.parametrize("n_rows", [3, 60])
@pytest.mark.parametrize("n_bags", [1, 2, 3])
def test_very_few_bags(kind, sampling, n_rows, n_bags, tmp_path):
    (X, y), model = numbers(n_rows), quick(kind, sampling=sampling, n_estimators=n_bags)
    if n_bags == 1 and isinstance(sampling, Blocks):
        with pytest.raises(ValueError, match="Allow at least 2 in n_estimators"):
            fitted(model, X, y)
    else:
        assert fitted(model, X, y).n_estimators_ == n_bags
        assert_sound(model, X, tmp_path)


@both_kinds
@every_sampling
def test_a_rule_capped_below_the_number_of_folds(kind, sampling, tmp_path):
    X, y = numbers()
    try:
        model = fitted(quick(kind, sampling=sampling, n_estimators="auto", max_estimators=3), X, y)
    except ValueError as error:
        assert isinstance(sampling, Blocks) and "max_estimators" in str(error)
        return
    assert model.n_estimators_ == 3
    assert_sound(model, X, tmp_path)


@every_kind
def test_two_groups_that_are_the_two_classes(kind, tmp_path):
    X, y = numbers()
    model = fitted(built_in(kind), X, y, None, y > np.median(y))
    assert model.oob_score_ < 0.6
    assert_sound(model, X, tmp_path)


@every_kind
def test_columns_in_another_order_are_refused(kind):
    X, y = houses()
    with pytest.raises(ValueError, match="same order"):
        fitted(small(kind), X, y).predict(X[X.columns[::-1]])


@every_kind
def test_new_levels_gaps_and_types_at_predict(kind):
    X, y = numbers()
    X = pd.DataFrame({"x": (10 * X[:, 0]).round(), "colour": np.where(X[:, 1] > 0, "red", "blue")})
    model, blue = fitted(small(kind), X, y), X.colour == "blue"
    plain, green = answers(model, X), answers(model, X.replace("red", "green"))
    assert np.isfinite(green).all()
    assert_array_equal(green[blue], plain[blue])
    for types in ({"x": int, "colour": "category"}, {"x": "Int64", "colour": "string"}, object, str):
        assert_array_equal(answers(model, X.astype(types)), plain)
    gaps = answers(model, X.assign(x=X.x.where(blue), colour=X.colour.where(blue)))
    warnings.filterwarnings("ignore", "Column .* (is missing in every row|is far out of range)")
    assert np.isfinite(gaps).all() and np.isfinite(answers(model, X.assign(x=None, colour=np.nan))).all()
    assert_array_equal(gaps[blue], plain[blue])
    assert np.isfinite(answers(model, X.assign(x=np.resize([1e308, -1e308], 120)))).all()
    with pytest.raises(ValueError, match="'x'"):
        model.predict(X.assign(x="many"))


@every_kind
def test_nullable_columns_equal_floats_with_nan(kind):
    X, y = numbers()
    floats = pd.DataFrame({"a": (9 * X[:, 0]).round(), "b": X[:, 1], "c": 1.0 * (X[:, 2] > 0)})
    floats = floats.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    nullable = floats.astype({"a": "Int64", "b": "Float64", "c": "boolean"})
    expected = answers(fitted(small(kind), floats, y), floats)
    for table in (floats, nullable):
        assert_array_equal(answers(fitted(small(kind), nullable, y), table), expected)


@every_kind
def test_a_constant_column_that_changes_later_is_ignored(kind):
    X, y = numbers(1000)
    X[:, 1] = 0.1
    model = fitted(small(kind), X, y)
    assert_array_equal(answers(model, X + np.array([0, 0.1, 0])), answers(model, X))


def test_a_date_gives_a_trend_and_cycles():
    days = np.random.default_rng(0).integers(1500, size=500)
    X = pd.DataFrame(
        {"x": numbers(500)[1], "sold_on": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}
    )
    y = days / 500 + np.sin(2 * np.pi * days / 365.25) + 2 * (X.sold_on.dt.day_of_week >= 5)
    assert quick(NeuralBagRegressor, max_epochs=40).fit(X, y).oob_score_ > 0.9


@both_kinds
def test_a_level_that_the_rows_cannot_support_names_the_rows_needed(kind):
    X, y = numbers(15)
    with pytest.raises(ValueError, match="95% needs 19 out-of-bag rows"):
        answers(fitted(quick(kind), X, y), X, level=0.95)


@both_kinds
def test_importance_finds_the_one_column_that_matters(kind):
    X, y = numbers(200, 4)
    model = fitted(quick(kind), X, y)
    found = model.oob_importance(X, target_for(model, y)).importances_mean
    assert found.shape == (4,) and np.isfinite(found).all() and found[0] > 5 * found[1:].max()
    with pytest.raises(ValueError, match="not the table that this model was fitted on"):
        model.oob_importance(X[::-1], target_for(model, y))


def test_weights_reach_importance_and_the_report(monkeypatch):
    (X, _), heavy = numbers(200), np.arange(200) % 2 == 0
    y, weights = np.where(heavy, X[:, 0], -X[:, 0]), np.where(heavy, 1, 1e-6)
    model = quick(NeuralBagRegressor).fit(X, y, weights)
    weighted, plain = (
        model.oob_importance(X, y, sample_weight=w).importances_mean[0] for w in (weights, None)
    )
    assert weighted > 0.8 and abs(plain) < 0.3
    calls = []
    monkeypatch.setattr("neuralbag._report.write_report", lambda *given: calls.append(given))
    model.report("page.html", X, y, sample_weight=weights)
    assert calls[0][5] is weights


@pytest.mark.parametrize(("sampling", "expected"), [(Blocks(), ["key"]), ("folds", ["day", "key"])])
def test_the_clock_of_rows_in_time_order_is_no_identifier(sampling, expected):
    from neuralbag._inspection.suspects import suspects_in

    X = pd.DataFrame({"day": np.arange(120), "key": np.random.default_rng(0).permutation(120)})
    model = quick(NeuralBagRegressor, sampling=sampling).fit(X, numbers()[1])._model
    assert [suspect.column for suspect in suspects_in(model, None)] == expected
    assert [column.name for column in model.encoding.columns if "identifier" in column.describe()] == expected
