import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn import config_context
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_validate

from neuralbag import Blocks, Network, NeuralBagClassifier, NeuralBagRegressor

SMALL = {"networks": [Network(hidden=(32, 32))], "max_estimators": 16, "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:The size rule wanted")


def coverage(model, X, y):
    lower, upper = model.predict_interval(X, 0.9).T
    return np.mean((lower <= y) & (y <= upper))


def notes(model):
    return [note.split(":")[0] for note in model.notes_]


def patients(n, seed):
    """No model can do better on new patients than an RMSE of √1.04."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(n), 10)
    X = np.column_stack([rng.normal(size=len(groups)), rng.normal(size=(n, 5))[groups]])
    return X, rng.normal(X[:, 0] + rng.normal(size=n)[groups], 0.2), groups


def test_groups_give_the_error_on_new_groups():
    (X, y, groups), (X_new, y_new, _) = patients(80, 0), patients(1000, 1)
    plain, grouped = (NeuralBagRegressor(**SMALL).fit(X, y, groups=g) for g in (None, groups))
    plain_error, error = (root_mean_squared_error(y_new, m.predict(X_new)) for m in (plain, grouped))
    assert plain.oob_loss_ < 0.4 * plain_error and coverage(plain, X_new, y_new) < 0.6
    assert abs(grouped.oob_loss_ - error) < 2 * grouped.oob_loss_se_ < 0.4
    assert error < 0.9 * plain_error and 0.84 < coverage(grouped, X_new, y_new) < 0.97


def test_groups_are_routed():
    X, y, groups = patients(30, 0)
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            NeuralBagRegressor(**SMALL), X, y, cv=KFold(2), params={"groups": groups}, return_estimator=True
        )
    assert all(model.oob_loss_ > 0.6 for model in found["estimator"])


def test_groups_that_share_nothing_do_not_widen_the_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = rng.normal(X[:, 0])
    model = NeuralBagRegressor(**SMALL).fit(X[:1000], y[:1000], groups=np.arange(1000) % 8)
    assert 0.87 < coverage(model, X[1000:], y[1000:]) < 0.93


def slow_series(seed):
    """Inputs and noise both move slowly, so that a row's neighbours give its noise away."""
    slow = lfilter([0.2], [1, -0.98], np.random.default_rng(seed).normal(size=(1000, 7)), axis=0)
    return slow[:, 1:], slow[:, 1] + slow[:, 0]


def test_blocks_give_the_error_on_later_rows():
    found = []
    for seed in range(8):
        X, y = slow_series(seed)
        for sampling in ("folds", Blocks()):
            model = NeuralBagRegressor(**SMALL, sampling=sampling).fit(X[:800], y[:800])
            error = root_mean_squared_error(y[800:], model.predict(X[800:]))
            found.append([np.log(model.oob_loss_ / error), coverage(model, X[800:], y[800:])])
    (plain_ratio, plain_coverage), (ratio, share) = np.reshape(found, (8, 2, 2)).mean(axis=0)
    assert np.exp(plain_ratio) < 0.5 and plain_coverage < 0.65
    assert 0.75 < np.exp(ratio) < 1.3 and share > 0.8


def test_the_latest_rows_do_not_choose_their_own_epoch_or_blend():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2))
    slopes = np.where(np.arange(800) < 700, 1, -1)
    model = NeuralBagRegressor(**SMALL, sampling=Blocks()).fit(X, rng.normal(slopes * X[:, 0], 0.1))
    # The earlier rows teach the opposite of the latest. Only a look ahead would stop learning them.
    unwarned = np.sqrt(np.mean((2 * X[700:, 0]) ** 2))
    assert 0.95 < model.oob_loss_ / unwarned < 1.2
    assert "The table drifts" in notes(model)


def test_no_skill_is_found_in_a_random_walk():
    levels = np.cumsum(np.random.default_rng(0).normal(0.2, 1, 802))
    steps = np.diff(levels)
    model = NeuralBagRegressor(**SMALL, sampling=Blocks())
    assert "No skill found" in notes(model.fit(steps[:-1, None], steps[1:]))
    assert "No skill found over time" in notes(model.fit(levels[1:-1, None], levels[2:]))
    assert model._model.info.last_value_loss == pytest.approx(np.sqrt(np.mean(steps[-100:] ** 2)), 1e-4)


def test_skill_is_not_denied():
    series = lfilter([1], [1, 0.8], np.random.default_rng(0).normal(size=801))
    model = NeuralBagRegressor(**SMALL, sampling=Blocks()).fit(series[:-1, None], series[1:])
    assert not [note for note in notes(model) if "skill" in note or "drifts" in note]


@pytest.mark.parametrize("n_rows", [20, 101])
@pytest.mark.parametrize(
    "asked", [{}, {"n_estimators": 2}, {"n_estimators": 11}, {"selection": "individual", "combine": "best"}]
)
def test_blocks_work_on_small_tables(n_rows, asked):
    X = np.random.default_rng(0).normal(size=(n_rows, 1))
    y, level, parameters = X[:, 0], 0.99 if n_rows > 99 else 0.95, SMALL | asked | {"sampling": Blocks()}
    regressor = NeuralBagRegressor(**parameters).fit(X, y)
    assert regressor.oob_loss_ < 0.5 and np.isfinite(regressor.predict_interval(X, level)).all()
    labels = np.where(np.arange(n_rows) == 0, 2, y > 0)  # one class is absent from the latest rows
    classifier = NeuralBagClassifier(**parameters).fit(X, labels)
    assert classifier.predict_set(X, level)[np.arange(n_rows), labels].mean() >= 0.9


def test_blocks_need_the_bag_that_looks_forward():
    with pytest.raises(ValueError, match="never leave out the latest rows"):
        NeuralBagRegressor(n_estimators=1, sampling=Blocks()).fit(*slow_series(0))
