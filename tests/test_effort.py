"""Effort, the budget behind it, and time limits."""

import threading

import numpy as np
import pytest
from fault_tools import numbers
from numpy.testing import assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

from neuralbag import NeuralBagClassifier, NeuralBagRegressor
from neuralbag._fit import budget, stages
from neuralbag._fit.intervals import fit_intervals
from neuralbag._fit.recipe import Recipe
from neuralbag._networks import trainer
from neuralbag._networks.trainer import ThreadTrainer
from neuralbag._utils import jit


@pytest.fixture
def work(monkeypatch):
    """Counts the work of each round of training, and lets the clock run on it alone."""
    rounds, advance = [], ThreadTrainer.advance

    def counted(trainer, data, jobs):
        steps = [len(job.state.arrays) * job.plan.n_checks * job.plan.steps for job in jobs]
        rounds.append(
            sum(n * job.layout.step_cost(job.plan.batch) for n, job in zip(steps, jobs, strict=True))
        )
        return advance(trainer, data, jobs)

    monkeypatch.setattr(ThreadTrainer, "advance", counted)
    monkeypatch.setattr(jit, "time", type("Clock", (), {"monotonic": lambda: sum(rounds) / 1.4e10}))
    return rounds


def test_more_effort_keeps_16_threads_busy_on_a_large_table(monkeypatch):
    X, y = make_friedman1(100_000, n_features=5, random_state=0)
    met, real = threading.Event(), trainer.advance
    together = threading.Barrier(16, met.set, timeout=30)

    def advance(data, *task):
        if data.inputs.n_rows < len(X):  # the race
            return real(data, *task)
        together.wait()
        together.abort()  # ends the fit
        together.wait()

    monkeypatch.setattr(trainer, "advance", advance)
    model = NeuralBagRegressor(effort=10, n_jobs=32, random_state=0)
    model._recipe = Recipe(race_rows=1, race_epochs=0.02)
    with pytest.raises(threading.BrokenBarrierError):
        model.fit(X, y)
    assert met.is_set()


def test_more_effort_does_more_work_for_a_lower_loss_and_stays_honest(work):
    (X, y), found = make_friedman1(3200, n_features=5, noise=1, random_state=0), []
    for effort in (0.05, 1, 4):
        work.clear()
        model = NeuralBagRegressor(effort=effort, random_state=0).fit(X[:200], y[:200])
        found.append(
            (sum(work), len(model.epoch_curves_), -root_mean_squared_error(y[200:], model.predict(X[200:])))
        )
        assert abs(model.oob_loss_ + found[-1][2]) < 3 * model.oob_loss_se_
    works, n_candidates, gains = np.transpose(found)
    assert works[0] < works[1] / 20 and works[1] < works[2] < 6 * works[1]
    assert 1 == n_candidates[0] < n_candidates[1] < n_candidates[2]
    assert gains[0] < gains[1] < gains[2] + 0.03


def test_with_each_row_left_out_once_the_estimate_still_allows_for_the_other_bags():
    (X, y), ratios = make_friedman1(6000, noise=0.5, random_state=0), []
    for seed in range(8):
        own = slice(500 * seed, 500 * seed + 500)
        model = NeuralBagRegressor(effort=0.05, random_state=seed).fit(X[own], y[own])
        losses = model.oob_loss_, root_mean_squared_error(y[own], model.oob_prediction_)
        ratios.append(np.array(losses) / root_mean_squared_error(y[4000:], model.predict(X[4000:])))
    corrected, plain = np.mean(ratios, axis=0)
    assert 1 < corrected < plain - 0.02


def test_a_seed_fixes_the_model_at_any_effort():
    X, y = numbers()
    one, other = (NeuralBagRegressor(effort=0.3, random_state=0, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.predict(X), other.predict(X))


@pytest.mark.parametrize("least_work", [3e9, 1.2e10])
def test_the_budget_takes_bags_and_then_epochs(least_work, work, monkeypatch):
    recipe, plans, afford = (
        Recipe(least_work=least_work, work_per_column=0, work_per_number=0),
        [],
        budget.afford,
    )
    monkeypatch.setattr(NeuralBagRegressor, "_recipe", recipe)
    monkeypatch.setattr(
        stages, "afford", lambda *given: work.clear() or plans.append(afford(*given)) or plans[0]
    )
    monkeypatch.setattr(
        stages, "fit_intervals", lambda *given: plans.append(sum(work)) or fit_intervals(*given)
    )
    model = NeuralBagRegressor(random_state=0).fit(*make_friedman1(500, random_state=0))
    assert plans[0].n_folds == recipe.cheapest_folds and model._model.info.stopped_by in ("budget", "rule")
    assert 0.3 * least_work < plans[1] < 1.2 * least_work


def test_max_uses_the_time_and_keeps_it(work):
    X, y = make_friedman1(500, random_state=0)
    NeuralBagRegressor(effort="max", time_limit=2, n_jobs=1, random_state=0).fit(X, y)
    assert 1.1 < sum(work) / 1.4e10 < 2.2


def test_a_short_limit_lowers_the_effort_where_one_check_would_overrun(work):
    X, y = numbers(2000, 300)
    model = NeuralBagRegressor(effort=30, time_limit=0.5, n_jobs=1, random_state=0).fit(X, y)
    assert sum(work) / 1.4e10 < 1 and model.oob_score_ > 0.5


def test_a_limit_that_cannot_be_kept_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(stages, "learn_encoding", None)
    with pytest.raises(
        ValueError, match=r"time_limit=2 is too short: 500 rows of 20,000 columns.*about \d s"
    ):
        NeuralBagRegressor(time_limit=2).fit(np.zeros((500, 20_000)), np.arange(500))
    with pytest.raises(ValueError, match=r"4,096 output\(s\) need about"):
        NeuralBagClassifier(time_limit=2).fit(np.zeros((12_288, 2)), np.arange(12_288) % 4096)


@pytest.mark.parametrize("effort", [0, -1, "high", np.inf, True, None])
def test_other_efforts_are_refused(effort):
    with pytest.raises(ValueError, match="Use a number above 0, or 'max'"):
        NeuralBagRegressor(effort=effort).fit(*numbers())
