"""The estimators inside scikit-learn's own checks and tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

REASON = "a repeated row is drawn into other bags than one row of double weight"
EXCUSED = {f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [NeuralBagRegressor(), NeuralBagClassifier()], expected_failed_checks=lambda _: EXCUSED
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier])
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(max_epochs=2))


def test_both_estimators_share_their_defaults():
    classifier, regressor = NeuralBagClassifier().get_params(), NeuralBagRegressor().get_params()
    of_regressor = {"loss": "squared_error", "tweedie_power": 1.5, "exposure": None}
    assert classifier | of_regressor == regressor | dict.fromkeys(["class_weight", "threshold", "pos_label"])


def test_search_over_a_pipeline_finds_the_capable_network():
    X, y = make_friedman1(300, noise=0.5, random_state=0)
    options = [[Network(hidden=())], [Network(hidden=(32,))]]
    pipeline = make_pipeline(StandardScaler(), NeuralBagRegressor(n_estimators=4, random_state=0))
    search = GridSearchCV(pipeline, {"neuralbagregressor__networks": options}, cv=2).fit(X, y)
    assert search.best_index_ == 1
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_cross_validation_on_a_frame_with_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"colour": rng.choice(["red", "green", "blue"], 150), "size": rng.normal(size=150)})
    y = np.where((X["colour"] == "red") ^ (X["size"] > 0), "yes", "no")
    assert cross_val_score(NeuralBagClassifier(random_state=0), X, y, cv=2).min() > 0.85


def test_groups_arrive_under_metadata_routing():
    X, y = make_friedman1(120, random_state=0)
    with config_context(enable_metadata_routing=True):
        model, groups = NeuralBagRegressor(max_epochs=3), {"groups": np.arange(120) // 6}
        fitted = cross_validate(model, X, y, cv=GroupKFold(2), params=groups, return_estimator=True)[
            "estimator"
        ]
    assert [each._model.info.question for each in fitted] == ["new groups"] * 2
