"""One run of the paper's experiment. All of the bagged methods choose from the same training."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import root_mean_squared_error
from sklearn.utils import check_random_state

from .._encoding.encoding import Encoding, learn_encoding
from .._fit.context import FitContext, open_context
from .._fit.dataset import Dataset, Labels, make_dataset
from .._fit.growth import combine
from .._fit.plan import Plan, make_plan
from .._fit.recipe import Recipe
from .._fit.waves import Harvest, TrainedNetworks, train_wave
from .._losses import SquaredError
from .._model.ensemble import Ensemble
from .._model.target import Target, learn_target
from .._networks.layout import Shape
from .._networks.state import Chunk
from .._oob.bags import Bags
from .._oob.selection import Selector
from .._parameters import checked, resources_from, settings_from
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


class _EachAlone:
    """Watches one width's training, and lets each network choose by its own error: the forms of B-CV."""

    def __init__(self, dataset: Dataset, bags: Bags, n_weights: int, context: FitContext) -> None:
        self._selector, self._context = Selector(dataset.scored, bags.out_of_bag, n_weights, False), context
        self._stops = {
            method: FirstMinimum(len(bags.counts), n_weights, patience)
            for method, patience in EARLY_STOPS.items()
        }

    def observe(self, chunk: Chunk) -> None:
        own_errors = self._selector.observe(chunk.outputs, chunk.weights, self._context.threads)
        for stop in self._stops.values():
            stop.observe(own_errors, chunk.weights)

    def kept(self) -> dict[str, TrainedNetworks]:
        """By method."""
        best = TrainedNetworks.kept_by(self._selector)
        return {"B-CV": best} | {
            method: replace(best, weights=stop.weights, checks=stop.checks, errors=stop.errors)
            for method, stop in self._stops.items()
        }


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
    target = learn_target(SquaredError(), data.y, np.ones(len(data.y)))
    dataset = _dataset(encoding, target, data.X, data.y)
    plan = make_plan(dataset, settings, Recipe())

    fit_seed = int(check_random_state(seed).randint(2**31))  # as the estimator derives it
    with open_context(resources_from(parameters), fit_seed, started) as context:
        bagged, curves = _bagged(dataset, plan, target, context, on_width)
        ensembles = {"I-CH": _cheating(data, encoding, target, plan, context), **bagged}

    order = ("I-CH", "B-CV", "NBAG", "NBAG-hf", *EARLY_STOPS)
    outcomes = {method: _outcome(ensembles[method], data, encoding, target) for method in order}
    epochs = np.unique(np.geomspace(1, max_epochs, _CURVE_EPOCHS).round().astype(np.int64))
    oob_rmse = target.scale * np.sqrt(curves[:, epochs - 1])
    return Run(seed, data, outcomes, epochs, oob_rmse, time.monotonic() - started)


def _dataset(encoding: Encoding, target: Target, X: NDArray[np.float64], y: NDArray[np.float64]) -> Dataset:
    shape, labels = (
        Shape(encoding.n_numbers, encoding.n_levels, target.loss),
        Labels(y, np.ones(len(y)), target.loss),
    )
    return make_dataset(shape, encoding.encode(X), target.scaled(y), labels, False, Recipe(), 0)


def _bagged(
    dataset: Dataset,
    plan: Plan,
    target: Target,
    context: FitContext,
    on_width: Callable[[int], object] | None,
) -> tuple[dict[str, Ensemble], NDArray[np.float64]]:
    """Each bagged method's ensemble, and eq. 5's mean (n_widths, n_epochs). The seeds are those of `grow`."""
    bags = plan.draw_bags(dataset, plan.max_bags, np.random.default_rng([context.seed, 1]))
    by_width, curves = [], []
    for index, candidate in enumerate(plan.candidates):  # one by one, so that only one chunk is held
        alone = _EachAlone(dataset, bags, candidate.layout.n_weights, context)
        harvest = train_wave("bags", dataset, plan, [index], bags, 0, context, alone.observe)
        by_width.append(alone.kept() | {"NBAG": harvest.networks[index]})
        curves.append(harvest.curves[index])
        if on_width:
            on_width(index + 1)

    def best_of(method: str, indices: Iterable[int]) -> Ensemble:
        networks = {index: by_width[index][method] for index in indices}
        return combine(dataset, plan, target, Harvest(networks, bags.out_of_bag, {})).ensemble

    ensembles = {method: best_of(method, range(len(by_width))) for method in by_width[0]}
    mean_width = round(_choices(ensembles["NBAG"])[0].mean())
    return ensembles | {"NBAG-hf": best_of("NBAG", [mean_width - 1])}, np.array(curves)


def _cheating(data: Data, encoding: Encoding, target: Target, plan: Plan, context: FitContext) -> Ensemble:
    """I-CH is one bag that holds each training row once, and whose out-of-bag rows are the test set."""
    X, y = np.concatenate([data.X, data.X_test]), np.concatenate([data.y, data.y_test])
    dataset, is_test = _dataset(encoding, target, X, y), np.arange(len(y))[None] >= len(data.y)
    bag = Bags((~is_test).astype(np.uint8), is_test)
    harvest = train_wave("I-CH", dataset, plan, range(len(plan.candidates)), bag, 1, context)
    return combine(dataset, plan, target, harvest).ensemble


def _choices(ensemble: Ensemble) -> NDArray[np.int64]:
    """(2, n_bags): the width and the epoch that each bag kept."""
    choices = np.zeros((2, ensemble.n_bags), np.int64)
    for members in ensemble.members:
        choices[0, members.bags], choices[1, members.bags] = members.network.hidden[0], members.epochs
    return choices


def _outcome(ensemble: Ensemble, data: Data, encoding: Encoding, target: Target) -> Outcome:
    predictions = target.restore(ensemble.outputs(encoding.encode(data.X_test))[:, 0])
    return Outcome(predictions, float(root_mean_squared_error(data.y_test, predictions)), *_choices(ensemble))
