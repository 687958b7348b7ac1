import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

from neuralbag import oob_size_curve

TREES = [
    ensemble.RandomForestClassifier(),
    ensemble.RandomForestClassifier(max_depth=2, max_samples=0.5),
    ensemble.RandomForestClassifier(class_weight="balanced_subsample"),
    ensemble.RandomForestRegressor(min_samples_leaf=5),
    ensemble.ExtraTreesClassifier(bootstrap=True),
    ensemble.ExtraTreesRegressor(bootstrap=True),
    ensemble.BaggingClassifier(max_features=2),
    ensemble.BaggingRegressor(DecisionTreeRegressor(max_depth=3), bootstrap_features=True),
]
OTHERS = [
    ensemble.BaggingClassifier(KNeighborsClassifier(), max_features=3),
    ensemble.BaggingClassifier(RidgeClassifier()),
    ensemble.BaggingRegressor(Ridge()),
]


def fitted(model, n_estimators=24, change=lambda X: X, weights=None, **params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    y = X[:, 0] + X[:, 3] + 0.3 * rng.normal(size=100)
    if is_classifier(model):
        # A class of one row is missing from many bags, which scikit-learn's own score allows for trees only.
        rare = np.arange(100) < (20 if model in OTHERS else 1)
        y = np.where(rare, "rare", np.where(y > 0, "up", "down"))
    X = change(X)
    model = clone(model).set_params(n_estimators=n_estimators, random_state=0, **params)
    return model.fit(X, y, sample_weight=weights), X, y


@pytest.mark.parametrize("model", TREES + OTHERS)
def test_curve_meets_scikit_learns_score_at_each_size(model):
    curve = oob_size_curve(*fitted(model, 28, oob_score=True))
    assert len(curve) == 28
    assert_allclose(curve.score[23], fitted(model, 24, oob_score=True)[0].oob_score_)


def test_hard_voting_counts_votes():
    model, X, y = fitted(TREES[1], oob_score=True)
    votes = np.zeros((100, 3))
    for tree, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(100), drawn)
        votes[rows, tree.predict(X[rows]).astype(int)] += 1
    expected = (model.classes_[votes.argmax(axis=1)] == y).mean()
    assert_allclose(oob_size_curve(model, X, y, voting="hard").score[-1], expected)


@pytest.mark.parametrize("model", TREES)
@pytest.mark.parametrize(
    "change", [sparse.csc_array, lambda X: pd.DataFrame(X, columns=list("abcd")).mask(X % 1 < 0.2)]
)
def test_sparse_input_frames_and_gaps_are_recognised(model, change):
    assert np.isfinite(oob_size_curve(*fitted(model, 10, change)).limit[-1])


@pytest.mark.parametrize("model", TREES)
def test_weighted_fits_are_recognised(model):
    weights = np.r_[np.linspace(0.5, 2, 80), np.zeros(20)]
    assert np.isfinite(oob_size_curve(*fitted(model, 10, weights=weights), weights).limit[-1])


@pytest.mark.parametrize("by", ["class_weight", "sample_weight", "bagging"])
def test_a_curve_never_ignores_heavy_rare_rows(by):
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) < 12
    weights = None if by == "class_weight" else np.where(y, 24.0, 1)
    model = ensemble.RandomForestClassifier(40, class_weight="balanced" if weights is None else None)
    model = ensemble.BaggingClassifier(n_estimators=40) if by == "bagging" else model
    model.set_params(random_state=0).fit(X, y, sample_weight=weights)
    if all(0 in drawn for drawn in model.estimators_samples_):  # newer scikit-learn draws by weight
        with pytest.raises(ValueError, match="no member left out 12 of the heaviest"):
            oob_size_curve(model, X, y, weights)
    else:  # noise cannot find the rare rows
        assert oob_size_curve(model, X, y, weights).score[-1] <= np.average(~y, weights=weights) + 1e-9


@pytest.mark.parametrize("n_estimators", [1, 3, 40])
def test_mild_weights_and_rows_that_chance_put_in_every_bag_are_accepted(n_estimators):
    X, y = np.random.default_rng(0).normal(size=(2000, 1)), np.arange(2000) < 800
    for class_weight in (None, "balanced"):
        model = ensemble.RandomForestClassifier(n_estimators, max_depth=1, class_weight=class_weight)
        assert len(oob_size_curve(model.set_params(random_state=0).fit(X, y), X, y)) == n_estimators


@pytest.mark.parametrize("model", TREES + OTHERS)
def test_other_rows_are_refused(model):
    model, X, y = fitted(model, oob_score=model in OTHERS)
    longer = np.r_[:100, :20]
    for X_other, y_other in [(X[:90], y[:90]), (X[longer], y[longer]), (X[::-1], y[::-1]), (X, y[::-1])]:
        with pytest.raises(ValueError, match="not fitted on these rows"):
            oob_size_curve(model, X_other, y_other)


def test_models_without_out_of_bag_rows_are_refused():
    for model in (ensemble.ExtraTreesRegressor(), ensemble.BaggingRegressor(bootstrap=False)):
        with pytest.raises(ValueError, match="bootstrap=True"):
            oob_size_curve(*fitted(model, 3))
    with pytest.raises(ValueError, match="does not tell which rows"):
        oob_size_curve(*fitted(ensemble.GradientBoostingRegressor(), 3))
    model, X, y = fitted(ensemble.BaggingRegressor(bootstrap=False, max_samples=0.5), 3, warm_start=True)
    assert len(oob_size_curve(model, X, y)) == 3
    with pytest.raises(ValueError, match="warm_start"):
        oob_size_curve(model.set_params(n_estimators=5).fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        oob_size_curve(ensemble.RandomForestRegressor(), X, y)
