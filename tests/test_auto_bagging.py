import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from neuralbag import AutoBaggingClassifier, AutoBaggingRegressor, NoiseRule, WindowRule

few_members = pytest.mark.filterwarnings("ignore:.*rows were in every bag")


def problem(n_rows=200, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + noise * rng.normal(size=n_rows)


def regressor(*args, **params):
    return AutoBaggingRegressor(*args, random_state=0, **params)


def classifier(*args, **params):
    return AutoBaggingClassifier(*args, random_state=0, **params)


def expected_failures(_):
    reason = "a bootstrap draws a row of weight 2 once or not at all, and two equal rows separately"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@few_members
@pytest.mark.filterwarnings("ignore:.*rows are copies")
@parametrize_with_checks(
    [
        AutoBaggingClassifier(n_estimators=NoiseRule(0.5, pilot=4)),
        AutoBaggingRegressor(n_estimators=4),
        AutoBaggingClassifier(RidgeClassifier(), 3, "hard"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


class Spy(RegressorMixin, BaseEstimator):
    """Takes row numbers as its column, and keeps those it is shown."""

    def fit(self, X, y, sample_weight=None):
        self.trained_, self.weights_, self.asked_, self.mean_ = X[:, 0], sample_weight, [], y.mean()
        return self

    def predict(self, X):
        self.asked_.append(X[:, 0])
        return self.mean_ + X[:, 0] / 100


def test_each_member_predicts_exactly_its_left_out_groups_once():
    rng = np.random.default_rng(0)
    rows, y, weights = np.arange(90), rng.normal(size=90), rng.uniform(1, 2, 90)
    model = regressor(Spy(), 30).fit(rows[:, None], y, weights, groups=[f"g{row // 3}" for row in rows])
    expected = np.full((30, 90), np.nan)
    for row, member in zip(expected, model.estimators_, strict=True):
        (asked,) = member.asked_
        assert sorted([*asked, *member.trained_]) == list(rows)
        assert not set(asked // 3) & set(member.trained_ // 3)
        assert_allclose((member.weights_ / weights[member.trained_]).sum(), 90)
        row[asked] = member.mean_ + asked / 100
    assert_allclose(model.oob_prediction_, np.nanmean(expected, axis=0))
    assert_allclose(model.oob_score_, r2_score(y, model.oob_prediction_, sample_weight=weights))


@pytest.mark.parametrize("rule", [NoiseRule(0.05), WindowRule(1, 2)])
def test_keeps_the_first_members_up_to_the_size_chosen(rule):
    X, y = problem()
    model = regressor(n_estimators=rule).fit(X, y)
    decision = rule.decide(regressor(n_estimators=100).fit(X, y).size_curve_)
    assert (model.n_estimators_, len(model.size_curve_)) == (decision.size, decision.stopped_at)
    assert len(model.estimators_) == decision.size
    assert_allclose(model.predict(X), np.mean([tree.predict(X) for tree in model.estimators_], axis=0))


def test_members_that_agree_stop_within_30():
    X, _ = problem()
    X[:, 0] += 5 * np.sign(X[:, 0])
    for model, y in [
        (classifier(), X[:, 0] > 0),
        (regressor(), np.sign(X[:, 0])),
        (regressor(), [0.1] * 200),
    ]:
        assert len(model.fit(X, y).size_curve_) <= 30
        assert model.oob_score_ == pytest.approx(1)
        assert_allclose(model.predict(X), y)


def test_says_when_the_cap_comes_first():
    with pytest.warns(ConvergenceWarning, match=r"max_estimators=35 .* need about \d+"):
        assert regressor(max_estimators=35).fit(*problem()).n_estimators_ == 35


def test_hard_and_soft_voting():
    X, y = problem()
    y = np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 0.5])]
    stump = DecisionTreeClassifier(max_depth=2, class_weight={"low": 2, "mid": 1, "high": 1})
    soft, hard = (classifier(stump, 25, voting).fit(X, y) for voting in ("soft", "hard"))
    assert hard.classes_.tolist() == ["high", "low", "mid"]
    assert_allclose(soft.predict_proba(X), np.mean([m.predict_proba(X) for m in soft.estimators_], axis=0))
    votes = np.mean([m.predict(X)[:, None] == hard.classes_ for m in hard.estimators_], axis=0)
    assert_allclose(hard.predict_proba(X), votes)
    assert_array_equal(hard.predict(X), hard.classes_[votes.argmax(axis=1)])


@pytest.mark.parametrize("estimator", [None, make_pipeline(ExtraTreeRegressor())])
def test_n_jobs_and_pickling_change_nothing(estimator):
    X, y = problem(60)
    one, two = (regressor(estimator, NoiseRule(0.05), n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.size_curve_.loss, two.size_curve_.loss)
    assert_array_equal(one.oob_prediction_, two.oob_prediction_)
    assert_array_equal(one.predict(X), pickle.loads(pickle.dumps(two)).predict(X))


def test_groups_reach_fit_under_metadata_routing():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 10
    X, y = rng.normal(size=(30, 3))[groups] + 0.01 * rng.normal(size=(300, 3)), rng.normal(size=30)[groups]
    assert regressor(n_estimators=30).fit(X, y).oob_score_ > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        model, params = regressor(n_estimators=30), {"groups": groups}
        result = cross_validate(model, X, y, cv=GroupKFold(2), params=params, return_estimator=True)
    assert max(fitted.oob_score_ for fitted in result["estimator"]) < 0.3


@few_members
def test_metadata_routing_does_not_change_a_member_that_wraps_another():
    X, y = problem(60)
    model = classifier(CalibratedClassifierCV(RidgeClassifier(), cv=2), 3)
    expected = model.fit(X, y > 0).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(model.fit(X, y > 0).predict_proba(X), expected)


@few_members
@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_joblibs_backend_changes_nothing(backend):
    X, y = problem(60)
    expected = regressor(Ridge(), 4).fit(X, y).predict(X)
    with joblib.parallel_config(backend=backend):
        assert_array_equal(regressor(Ridge(), 4, n_jobs=2).fit(X, y).predict(X), expected)


def test_rows_in_every_bag_are_nan_skipped_and_counted():
    X, y = problem(100)
    with pytest.warns(UserWarning, match="in every bag") as caught:
        model = regressor(n_estimators=3).fit(X, y + 1000)
    left_out = ~np.isnan(model.oob_prediction_)
    assert str(caught[0].message).startswith(f"{(~left_out).sum()} of 100")
    assert_allclose(model.oob_score_, r2_score(y[left_out] + 1000, model.oob_prediction_[left_out]))


@pytest.mark.parametrize(
    ("estimator", "convert"),
    [(None, np.asarray), (KNeighborsRegressor(1), pd.DataFrame), (DecisionTreeRegressor(), sparse.csr_array)],
)
def test_copied_rows_are_drawn_together(estimator, convert):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 4)).repeat(5, axis=0), rng.normal(size=100).repeat(5)
    with pytest.warns(UserWarning, match="400 of 500 rows are copies"):
        assert regressor(estimator, 30).fit(convert(X), y).oob_score_ < 0.1


def test_natural_repeats_stay_independent():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
    with warnings.catch_warnings(action="error"):
        assert classifier().fit(X, X[:, 0] ^ X[:, 1]).oob_score_ == pytest.approx(1)


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(25)])
def test_heavy_rare_rows_count_and_are_still_left_out(estimator):
    X, _ = problem(400)
    y = np.arange(400) < 20
    X[y] += 1
    model = classifier(estimator, 30).fit(X, y, np.where(y, 19, 1))
    assert np.isfinite(model.oob_decision_function_).all()
    assert model.predict(X[y]).mean() > 0.8


@pytest.mark.parametrize("n_counted", [180, 3])
@pytest.mark.parametrize("estimator", [None, KNeighborsRegressor(1)])
def test_rows_without_weight_change_nothing(estimator, n_counted):
    X, y = problem()
    counted = np.arange(200) >= 200 - n_counted
    alone = regressor(estimator, 30).fit(X[counted], y[counted])
    model = regressor(estimator, 30).fit(X, np.where(counted, y, 1e6), counted.astype(float))
    assert_allclose(model.predict(X), alone.predict(X))
    assert_allclose(model.oob_score_, alone.oob_score_)


@few_members
@pytest.mark.parametrize("counts", [(50, 50, 1), (9, 1), (10,)])
@pytest.mark.parametrize("estimator", [None, LogisticRegression(), SVC()])
def test_bags_that_lack_a_class(estimator, counts):
    y = np.repeat(np.array(["b", "c", "a"])[: len(counts)], counts)
    X = problem(len(y))[0] + 10 * (y == "b")[:, None]
    model = classifier(estimator, 12).fit(X, y)
    assert model.predict_proba(X).shape == (len(y), len(counts))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(model.predict(X[:9]), "b")


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 1e9), (1, 1e10), (1e-12, 0), (1e-200, 0), (1e200, 0)])
def test_extreme_scales_and_offsets(scale, offset):
    (X, y), (X_new, y_new) = problem(), problem(seed=1)
    plain = regressor(n_estimators=30).fit(X, y)
    moved = regressor(n_estimators=30).fit(X * scale + offset, y * scale + offset, np.full(200, scale))
    predictions = (moved.predict(X_new * scale + offset) - offset) / scale
    assert r2_score(y_new, predictions) == pytest.approx(plain.score(X_new, y_new), abs=0.02)
    assert moved.oob_score_ == pytest.approx(plain.oob_score_, abs=0.02)


def test_one_wild_target_does_not_flatten_the_others():
    X, y = problem()
    model = regressor(n_estimators=30).fit(X, np.r_[1e15, y[1:]])
    assert np.median(np.abs(model.predict(X) - y)) < 0.2


def test_a_column_over_many_decades_keeps_its_order():
    y = np.random.default_rng(0).uniform(-30, 30, 300)
    assert regressor(n_estimators=30).fit(10 ** y[:, None], y).oob_score_ > 0.999


@pytest.mark.parametrize("shape", [(2, 1), (10, 3), (10, 200)])
def test_tiny_and_wide_tables(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    model = regressor(n_estimators=NoiseRule(0.05)).fit(X, y)
    assert np.isfinite(model.oob_score_)
    assert np.abs(model.predict(X)).max() <= np.abs(y).max() + 1e-12


def mixed_table(n_rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "colour": rng.choice(["red", "blue"], n_rows),
            "count": pd.array(rng.choice([1, 2, None], n_rows), "Int64"),
            "sold_on": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
            "fixed": 0.1,
        }
    )
    return X, 1.0 * (X.colour == "red") + X["count"].isna() + (X.sold_on.dt.day_of_week > 4)


@pytest.mark.parametrize("estimator", [None, DecisionTreeRegressor(max_depth=8)])
def test_trees_take_text_dates_and_gaps(estimator):
    X, y = mixed_table()
    before = X.copy()
    model = regressor(estimator, 30).fit(X, y)
    pd.testing.assert_frame_equal(X, before)
    assert model.oob_score_ > 0.95
    expected = model.predict(X)
    assert_array_equal(model.predict(pl.from_pandas(X)), expected)
    assert_array_equal(model.predict(X.astype({"count": float}).assign(fixed=0.2)), expected)
    assert_array_equal(model.predict(X[:1]), expected[:1])
    blue = X.colour == "blue"
    with_green = model.predict(X.assign(colour=np.where(blue, "blue", "green")))
    assert np.isfinite(with_green).all()
    assert_array_equal(with_green[blue], expected[blue])
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[X.columns[::-1]])


def test_other_estimators_get_the_input_unchanged():
    X, _ = mixed_table()
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), Ridge())
    assert regressor(by_name, 20).fit(X, X.colour == "red").oob_score_ > 0.99
    texts = [f"{word} w{number}" for number in range(20) for word in ("good", "bad")]
    model = classifier(make_pipeline(CountVectorizer(), MultinomialNB()), 20).fit(texts, [1, 0] * 20)
    assert model.predict(["bad", "good"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"n_estimators": "many"},
        {"n_estimators": NoiseRule},
        {"max_estimators": 2.5},
        {"voting": "loud"},
        {"estimator": Ridge()},
        {"estimator": SVC},
    ],
)
def test_bad_parameters_are_named(params):
    X, y = problem(20)
    with pytest.raises(ValueError, match=next(iter(params))):
        classifier(**params).fit(X, y > 0)


def test_a_failed_refit_leaves_the_old_model():
    X, y = problem(20)
    model = regressor(n_estimators=20).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="at least 2 groups"):
        model.fit(X[:, :2], y, groups=np.zeros(20))
    with pytest.raises(ValueError, match="Only one row has a positive"):
        model.fit(X, y, np.arange(20) == 0)
    assert np.array_equal(model.predict(X), before) and model.n_features_in_ == X.shape[1]
