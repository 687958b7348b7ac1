from math import ceil

import numpy as np
import pytest
from fault_tools import scored_rows
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, load
from neuralbag._oob.calibration import class_quantiles, quantiles_of, thresholds

SMALL = {"networks": [Network(hidden=(16, 16))], "max_estimators": 16, "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:The size rule wanted")


def scored(n, targets=None, **rest):
    return scored_rows(np.zeros(n) if targets is None else targets, **rest)


def inside(y, bounds):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def skewed(n, seed):
    """Never negative, with a long upper tail and noise that grows sevenfold. The last is the true mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 2))
    floor, scale = 3 * X[:, 1] ** 2, 0.2 + 1.2 * X[:, 0]
    return X, floor + rng.exponential(scale), floor + scale


@pytest.fixture(scope="module")
def model():
    return NeuralBagRegressor(**SMALL).fit(*skewed(3000, 0)[:2])


@given(st.integers(40, 400), st.sampled_from([0.5, 0.8, 0.9, 0.95]))
def test_each_tail_takes_its_conformal_rank(n, level):
    scores = np.random.default_rng(n).permutation(n) + 1.0 - n // 3  # the k-th smallest is k - n // 3
    rank = ceil((n + 1) * (1 + level) / 2)
    expected = n // 3 - (n + 1 - rank), rank - n // 3
    assert_allclose(
        quantiles_of(scores, scored(n)).at([(1 - level) / 2, (1 + level) / 2]) * [-1, 1], expected, atol=1.01
    )


def test_with_just_enough_rows_both_tails_take_the_largest_error():
    X, y = np.zeros((19, 1)), np.arange(19.0) ** 3 - 10
    model = NeuralBagRegressor(**SMALL).fit(X, y)
    (lower, upper), centre = model.predict_interval(X[:1], 0.95)[0], model.predict(X[:1])[0]
    assert upper - centre == pytest.approx(centre - lower) and upper > 0.8 * y.max()


def test_a_class_takes_its_own_threshold_if_it_has_the_rows():
    claims = np.concatenate([np.linspace(0.51, 0.99, 49), np.linspace(0.1, 0.5, 9), [0.01, 0.02]])
    codes = np.repeat([0, 1, 2], [49, 9, 2])
    found = thresholds(class_quantiles(scored(60, codes, n_classes=3), np.tile(claims[:, None], 3)), 0.9)
    # The 45th largest of 49, the 9th of 9, and for the class of 2 rows the 55th of all 60.
    # The grid of quantiles may lower each as far as the next row.
    assert (found <= [0.5501, 0.1001, 0.2501]).all() and (found >= [0.54, 0.1, 0.2]).all()


def test_rows_count_for_what_they_are_worth():
    rng, units = np.random.default_rng(0), np.arange(2000) // 50
    assert quantiles_of(rng.normal(size=2000), scored(2000)).n_effective == 2000
    assert quantiles_of(rng.normal(size=2000), scored(2000, groups=units)).n_effective > 1000
    assert quantiles_of(rng.normal(size=40)[units], scored(2000, groups=units)).n_effective == 40
    assert (
        quantiles_of(np.arange(4.0), scored(4, weights=np.array([1, 1, 1, 9.0]))).n_effective == 2
    )  # 144 / 84


@pytest.mark.parametrize(("level", "slack"), [(0.5, 0.04), (0.8, 0.03), (0.9, 0.025), (0.99, 0.008)])
def test_each_tail_misses_its_share_of_skewed_rows(model, level, slack):
    X, y, _ = skewed(10_000, 1)
    lower, upper = model.predict_interval(X, level).T
    assert_allclose([np.mean(y < lower), np.mean(y > upper)], (1 - level) / 2, atol=slack)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(level, abs=slack)


def test_the_width_follows_the_noise(model):
    X, y, _ = skewed(6000, 1)
    bounds = model.predict_interval(X)
    assert np.corrcoef(np.ptp(bounds, axis=1), X[:, 0])[0, 1] > 0.9
    for third in range(3):
        assert 0.84 < inside(y, bounds)[X[:, 0] * 3 // 1 == third].mean() < 0.96


def test_bounds_nest_and_are_never_negative(model):
    X = np.random.default_rng(2).uniform(-2, 3, (500, 2))  # mostly far outside the table
    inner = np.column_stack([model.predict(X)] * 2)
    for level in (0.01, 0.5, 0.8, 0.9, 0.99):
        confidence, outer = model.predict_interval(X, level, "confidence"), model.predict_interval(X, level)
        for narrow, wide in ((inner, outer), (confidence, outer), (model.predict(X)[:, None], confidence)):
            assert ((wide - narrow) * [-1, 1] > -1e-9).all()
        inner = outer
    assert inner.min() == 0


@pytest.mark.parametrize("sampling", ["folds", "bootstrap"])
@pytest.mark.filterwarnings("ignore:.*left out by no bag")
def test_confidence_intervals_hold_the_true_curve(sampling):
    shares = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (1300, 3))
        curve = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
        model = NeuralBagRegressor(sampling=sampling, random_state=seed, n_jobs=1)
        model.fit(X[:300], rng.normal(curve[:300], 0.3))
        shares.append(inside(curve[300:], model.predict_interval(X[300:], kind="confidence")).mean())
    assert 0.8 < np.mean(shares) < 0.98


def test_weights_say_which_rows_to_cover():
    rng = np.random.default_rng(0)
    X, noisy = rng.normal(size=(2000, 2)), np.arange(2000) % 2 == 0  # no column tells the two kinds apart
    y = rng.normal(X[:, 0], np.where(noisy, 2, 0.2))
    for weights, noise in ((np.where(noisy, 1, 0.01), 2), (np.where(noisy, 0.01, 1), 0.2)):
        bounds = NeuralBagRegressor(**SMALL).fit(X, y, weights).predict_interval(X)
        assert np.ptp(bounds, axis=1).mean() == pytest.approx(2 * 1.645 * noise, rel=0.15)


def test_a_constant_target_has_no_width():
    X = np.arange(40.0)[:, None]
    assert_array_equal(NeuralBagRegressor(**SMALL).fit(X, np.full(40, 7.0)).predict_interval(X), 7)


def test_what_cannot_be_answered_is_refused():
    X, y, _ = skewed(15, 0)
    model = NeuralBagRegressor(**SMALL).fit(X, y)
    assert np.isfinite(model.predict_interval(X, 0.9)).all()
    with pytest.raises(ValueError, match="95% needs 19 out-of-bag rows, and this model has 15"):
        model.predict_interval(X, 0.95)
    with pytest.raises(ValueError, match="95% needs 19"):
        NeuralBagClassifier(**SMALL).fit(X, y > np.median(y)).predict_set(X, 0.95)
    for level in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(ValueError, match="not between 0 and 1"):
            model.predict_interval(X, level)
    with pytest.raises(ValueError, match="kind='wide'"):
        model.predict_interval(X, kind="wide")
    with pytest.warns(UserWarning, match="left out by no bag"):
        single = NeuralBagRegressor(**SMALL, n_estimators=1).fit(*skewed(200, 0)[:2])
    with pytest.raises(ValueError, match="at least 2 bags"):
        single.predict_interval(X, kind="confidence")


def test_intervals_survive_a_file(model, tmp_path):
    X = skewed(50, 1)[0]
    model.save(tmp_path / "m.nbag")
    for kind in ("prediction", "confidence"):
        assert_array_equal(*(m.predict_interval(X, 0.8, kind) for m in (model, load(tmp_path / "m.nbag"))))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_sets_hold_a_rare_class_too(class_weight):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 13_000, p=[0.6, 0.35, 0.05])
    X = rng.normal(np.array([[0, 0], [2, 0], [0, 1.5]])[y])
    model = NeuralBagClassifier(**SMALL, class_weight=class_weight).fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    smaller = model.predict(X)[:, None] == np.arange(3)
    for level in (0.5, 0.9, 0.99):
        sets = model.predict_set(X, level)
        assert (sets >= smaller).all()
        assert all(sets[y == code, code].mean() > level - 0.06 for code in range(3))
        smaller = sets
    assert model.predict_set(X, 0.9).sum(axis=1).mean() < 1.9


def test_sets_work_beside_a_class_of_one_row():
    y = np.repeat([0, 1, 2], [50, 50, 1])
    X = np.random.default_rng(0).normal(4 * y[:, None], size=(101, 2))
    model = NeuralBagClassifier(**SMALL).fit(X, y)
    for level in (0.5, 0.9, 0.95, 0.99):
        assert model.predict_set(X, level)[np.arange(100), y[:100]].mean() >= level
