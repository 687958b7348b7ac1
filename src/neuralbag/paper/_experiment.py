"""One run of the paper's experiment. All of the bagged methods choose from the same training."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import root_mean_squared_error
from sklearn.utils import check_random_state

from .._encoding.encoding import Encoding, learn_encoding
from .._fit.growth import Trained, combine, harvest, start_waves
from .._fit.problem import Problem, Rows, pose
from .._fit.recipe import Plan, make_plan
from .._fit.waves import Wave, train_waves
from .._fit.workshop import Workshop, open_workshop
from .._model.ensemble import Ensemble
from .._model.target import Target, learn_numbers
from .._networks.state import Chunk
from .._oob.bags import Bags, draw_bags
from .._oob.selection import Selector
from .._parameters import checked, resources_from, settings_from
from .._utils.threads import Threads
from ._data import Data, make_data
from ._first_minimum import FirstMinimum
from ._regressor import LEARNING_RATE, regressor, tanh_networks
from ._results import Outcome, Run

# B-CV stopped early, by the epochs that it waits for a new minimum.
EARLY_STOPS = {
    "B-CV, first minimum": 1,
    "B-CV, patience 10": 10,
    "B-CV, patience 100": 100,
    "B-CV, patience 1000": 1000,
}
_CURVE_EPOCHS = 400


class _SharedWave(Wave):
    """One width's networks, judged together for NBAG and each alone for the forms of B-CV."""

    def __init__(self, problem: Problem, plan: Plan, candidate: int, bags: Bags, seed: int) -> None:
        layout, schedule = plan.layouts[candidate], plan.schedules[candidate]
        super().__init__(problem, layout, schedule, bags, True, (seed, 0, candidate))
        self._candidate = candidate
        self._alone = Selector(problem.judges, self.left_out, layout.n_weights, False)
        self._stops = {
            method: FirstMinimum(len(self.left_out), layout.n_weights, patience)
            for method, patience in EARLY_STOPS.items()
        }

    def observe(self, chunk: Chunk, threads: Threads) -> None:
        super().observe(chunk, threads)
        own_errors = self._alone.observe(chunk.outputs, chunk.weights, threads)
        for stop in self._stops.values():
            stop.observe(own_errors, chunk.weights)

    def kept(self) -> dict[str, Trained]:
        """By method."""
        judged_alone = copy(self)
        judged_alone.selector = self._alone
        (together,), (alone,) = (harvest({self._candidate: wave}) for wave in (self, judged_alone))
        stopped = {
            method: replace(alone, weights=stop.weights, checks=stop.checks, errors=stop.errors)
            for method, stop in self._stops.items()
        }
        return {"B-CV": alone, "NBAG": together, **stopped}


def run(
    seed: int = 0,
    n_estimators: int = 200,
    max_epochs: int = 30_000,
    max_hidden: int = 12,
    *,
    learning_rate: float = LEARNING_RATE,
    n_jobs: int | None = -1,
    on_width: Callable[[int], object] | None = None,
) -> Run:
    """Run every method on one draw of the paper's data. The paper reports ten such runs.

    Parameters
    ----------
    seed : int, default=0
        Of the data and of the training: NBAG is `regressor(random_state=seed)` on `make_data(seed)`.
    n_estimators, max_epochs, max_hidden : int
        The paper's B, E and H, as in `regressor`.
    learning_rate : float, default=0.003
        Adam's. It decides how early a network meets its first local minimum.
    n_jobs : int, default=-1
        Threads. It never changes the result.
    on_width : callable, default=None
        Called with each width, once its networks are trained.

    Returns
    -------
    Run
        Its `outcomes` hold each method's test `predictions`, `rmse`, and chosen `widths` and `epochs`.

    Examples
    --------
    >>> from neuralbag import paper
    >>> result = paper.run(seed=0, n_estimators=10, max_epochs=3000, max_hidden=8)
    >>> result.outcomes["NBAG"].rmse < paper.PUBLISHED["B-CV"][0]
    True
    """
    started = time.monotonic()
    for name, count in (("n_estimators", n_estimators), ("max_epochs", max_epochs)):
        checked({name: count}, name, least=1)  # the estimator would also take "auto"
    networks = tanh_networks(max_hidden, learning_rate)
    parameters = regressor(n_estimators, max_epochs, networks=networks, n_jobs=n_jobs).get_params(deep=False)
    settings, data = settings_from(parameters), make_data(seed)
    encoding = learn_encoding(data.X, settings.categorical_features, None)
    target = learn_numbers(None, data.y, np.ones(len(data.y)))
    problem = _pose(encoding, target, data.X, data.y)
    plan = make_plan(problem, settings)

    fit_seed = int(check_random_state(seed).randint(2**31))  # as the estimator derives it
    with open_workshop(resources_from(parameters), fit_seed, started) as workshop:
        bagged, curves = _bagged(problem, plan, workshop, on_width)
        ensembles = {"I-CH": _cheating(data, encoding, target, plan, workshop), **bagged}

    order = ("I-CH", "B-CV", "NBAG", "NBAG-hf", *EARLY_STOPS)
    outcomes = {method: _outcome(ensembles[method], data, encoding, target) for method in order}
    epochs = np.unique(np.geomspace(1, max_epochs, _CURVE_EPOCHS).round().astype(np.int64))
    oob_rmse = target.scale * np.sqrt(curves[:, epochs - 1])
    return Run(seed, data, outcomes, epochs, oob_rmse, time.monotonic() - started)


def _pose(encoding: Encoding, target: Target, X: NDArray[np.float64], y: NDArray[np.float64]) -> Problem:
    inputs, rows = encoding.encode(X), Rows(y, np.ones(len(y)))
    return pose(encoding, inputs, target.standardise(y), rows, np.arange(len(y)), "bootstrap", 0)


def _bagged(
    problem: Problem, plan: Plan, workshop: Workshop, on_width: Callable[[int], object] | None
) -> tuple[dict[str, Ensemble], NDArray[np.float64]]:
    """Each bagged method's ensemble, and eq. 5's mean (n_widths, n_epochs). The seeds are those of `grow`."""
    rng = np.random.default_rng([workshop.seed, 1])
    bags = draw_bags("bootstrap", plan.max_bags, problem.units, None, plan.n_folds, rng)
    by_width, curves = [], []
    for candidate in range(len(plan.layouts)):
        wave = _SharedWave(problem, plan, candidate, bags, workshop.seed)
        train_waves("bags", problem, [wave], workshop)
        by_width.append(wave.kept())
        curves.append(wave.selector.curve)
        if on_width:
            on_width(candidate + 1)

    def best_of(trained: list[Trained]) -> Ensemble:
        return combine(problem, plan, trained, bags.out_of_bag)[0]

    ensembles = {method: best_of([kept[method] for kept in by_width]) for method in by_width[0]}
    mean_width = round(_choices(ensembles["NBAG"])[0].mean())
    return ensembles | {"NBAG-hf": best_of([by_width[mean_width - 1]["NBAG"]])}, np.array(curves)


def _cheating(data: Data, encoding: Encoding, target: Target, plan: Plan, workshop: Workshop) -> Ensemble:
    """I-CH is one bag that holds each training row once, and whose out-of-bag rows are the test set."""
    X, y = np.concatenate([data.X, data.X_test]), np.concatenate([data.y, data.y_test])
    problem = _pose(encoding, target, X, y)
    is_test = np.arange(len(y))[None] >= len(data.y)
    bag = Bags((~is_test).astype(np.uint8), is_test)
    waves = start_waves(problem, plan, range(len(plan.layouts)), bag, (workshop.seed, 1))
    for wave in waves.values():  # one by one, so that only one chunk is held at a time
        train_waves("I-CH", problem, [wave], workshop)
    return combine(problem, plan, harvest(waves), is_test)[0]


def _choices(ensemble: Ensemble) -> NDArray[np.int64]:
    """(2, n_bags): the width and the epoch that each bag kept."""
    choices = np.zeros((2, ensemble.n_bags), np.int64)
    for team in ensemble.teams:
        choices[0, team.bags], choices[1, team.bags] = team.network.hidden[0], team.epochs
    return choices


def _outcome(ensemble: Ensemble, data: Data, encoding: Encoding, target: Target) -> Outcome:
    predictions = target.restore(ensemble.outputs(encoding.encode(data.X_test))[:, 0])
    return Outcome(predictions, float(root_mean_squared_error(data.y_test, predictions)), *_choices(ensemble))
