import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.inspection import PartialDependenceDisplay, partial_dependence

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor
from neuralbag.plots import (
    CalibrationDisplay,
    EpochDisplay,
    ImportanceDisplay,
    PredictionDisplay,
    SizeDisplay,
)

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap")
NETWORKS = [Network(hidden=(16,)), Network(hidden=())]
TINY = {"networks": NETWORKS, "n_estimators": 8, "max_epochs": 25, "random_state": 0}


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=300), "colour": rng.choice(["red", "green"], 300)})
    X["age"] = np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300))
    X["shape"] = rng.choice(["round", "flat", None], 300)
    y = 2 * X["size"] + 3 * (X["colour"] == "red") + rng.normal(size=300)
    return X, y.rename("price"), np.where(y > 3, "dear", "fair")


X, PRICES, LABELS = table(0)


@pytest.fixture(scope="module")
def regressor():
    return NeuralBagRegressor(**TINY).fit(X, PRICES)


@pytest.fixture(scope="module")
def classifier():
    return NeuralBagClassifier(**TINY).fit(X, LABELS)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_epochs_show_every_candidate_and_every_members_choice(regressor, ax):
    display, members = EpochDisplay.from_estimator(regressor, ax=ax), regressor.members_
    for candidate, curve in enumerate(regressor.epoch_curves_):
        assert_array_equal(display.lines_[candidate].get_ydata(), curve.losses)
        own = members["network"] == candidate
        assert_array_equal(ax.collections[candidate].get_offsets()[:, 0], members["epoch"][own])
        assert display.shares[candidate] == pytest.approx(members["weight"][own].sum())


def test_predictions_of_new_rows_are_the_models(regressor, ax):
    new, prices, _ = table(1)
    display = PredictionDisplay.from_estimator(regressor, new, prices, level=0.8, ax=ax)
    lower, upper = regressor.predict_interval(new, 0.8).T
    assert not display.out_of_bag
    assert_array_equal(display.predicted, regressor.predict(new))
    assert display.coverage == pytest.approx(prices.between(lower, upper).mean())
    assert len(ax.lines[1].get_xdata()) == (~prices.between(lower, upper)).sum()


def test_training_rows_are_never_shown_as_fitted(regressor, ax):
    display, model = PredictionDisplay.from_estimator(regressor, X, PRICES, ax=ax), regressor._model
    by_bag, left_out = model.ensemble.bag_outputs(model.encode(X)), model.info.left_out[:, :, None]
    means = model.ensemble.shrunk((by_bag * left_out).sum(axis=0) / left_out.sum(axis=0))
    assert_allclose(display.predicted, model.from_outputs(means), atol=1e-5)
    assert ax.get_xlabel() == "predicted price, out of bag"
    assert 0.85 < display.coverage < 0.95


def test_calibration_is_scikit_learns_for_the_rarer_class(classifier, ax):
    new, _, labels = table(1)
    display = CalibrationDisplay.from_estimator(classifier, new, labels, ax=ax)
    expected = calibration_curve(labels == "dear", classifier.predict_proba(new)[:, 0], n_bins=10)
    assert_allclose([display.prob_true, display.prob_pred], expected)
    assert (display.label, round(display.counts.sum())) == ("dear", 300)


def test_importance_bars_are_in_order(regressor):
    display = ImportanceDisplay.from_estimator(regressor, X, PRICES, top=2)
    matplotlib.pyplot.close(display.figure_)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["size", "colour"]
    assert_allclose(display.bars_.datavalues, regressor.oob_importance(X, PRICES).importances_mean[:2])


def test_names_are_drawn_as_they_are_written(ax):
    names = ["$ in and $ out", r"$\frac{$", r"a\$b", "_hidden", "цена"]
    ImportanceDisplay(np.ones((5, 2)), names).plot(ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert all(f">{name}</text>" in svg.getvalue() for name in names)


def test_a_long_name_wraps_between_its_words(ax):
    ImportanceDisplay(np.ones((1, 2)), ["NumberOfTime30-59DaysPastDueNotWorse"]).plot(ax)
    assert ax.get_yticklabels()[0].get_text() == "NumberOfTime30-59DaysPastDue\nNotWorse"


def test_an_outlier_is_drawn_at_the_edge(ax):
    predicted = np.linspace(0, 10, 200)
    PredictionDisplay(np.append(predicted[:-1], 1e6), predicted, predicted[:, None] + [-1e3, 1e3]).plot(ax)
    assert -2 < ax.get_ylim()[0] < ax.get_ylim()[1] < 25
    assert sum(len(line.get_xdata()) for line in ax.lines[:3]) == 200


@pytest.mark.parametrize(("loss", "name"), [("poisson", "Poisson deviance"), ("absolute_error", "MAE")])
def test_axes_name_the_chosen_loss(loss, name):
    model = NeuralBagRegressor(**TINY | {"max_epochs": 2}, loss=loss).fit(X, PRICES.abs())
    first, second, third, fourth = Figure().subplots(4)
    assert name in EpochDisplay.from_estimator(model, ax=first).ax_.get_ylabel()
    assert name in SizeDisplay.from_estimator(model, ax=[second, third]).ax_[1].get_ylabel()
    assert name in ImportanceDisplay.from_estimator(model, X, PRICES.abs(), ax=fourth).ax_.get_xlabel()


def test_the_wrong_model_or_label_is_refused(regressor, classifier):
    with pytest.raises(ValueError, match="needs a fitted NeuralBagClassifier"):
        CalibrationDisplay.from_estimator(regressor, X, PRICES)
    with pytest.raises(ValueError, match="not fitted"):
        EpochDisplay.from_estimator(NeuralBagRegressor())
    with pytest.raises(ValueError, match="'free', which is not a class"):
        CalibrationDisplay.from_estimator(classifier, X, ["free"] * 300)


@pytest.mark.parametrize("column", ["size", "colour", "age"])
def test_scikit_learns_partial_dependence(regressor, classifier, column):
    if column != "size":  # before 1.7 it mis-shapes a grid of two levels, and has no custom_values
        pytest.importorskip("sklearn", "1.7")
    for model, answer in [
        (regressor, regressor.predict),
        (classifier, lambda X: classifier.predict_proba(X)[:, 1]),
    ]:
        options = {"categorical_features": ["colour", "shape"], "grid_resolution": 4}
        if column == "age":  # scikit-learn's own grid is NaN where a column has gaps
            options["custom_values"] = {"age": [-1.0, 0.0, 1.0]}
        found = partial_dependence(model, X, [column], **options)
        expected = [answer(X.assign(**{column: value})).mean() for value in found["grid_values"][0]]
        assert_allclose(found["average"][0], expected, rtol=1e-6)


def test_scikit_learns_partial_dependence_display(regressor, ax):
    rows = X.dropna(subset=["age", "shape"])  # scikit-learn makes no grid for a column with gaps
    options = {"categorical_features": ["colour", "shape"], "grid_resolution": 5, "ax": ax}
    display = PartialDependenceDisplay.from_estimator(regressor, rows, list(X), **options)
    green, red = display.pd_results[1]["average"][0]
    assert red - green == pytest.approx(3, abs=0.5)
    assert (np.diff(display.lines_[0, 0].get_ydata()) > 0).all()
    assert np.isfinite(display.lines_[0, 2].get_xydata()).all()
