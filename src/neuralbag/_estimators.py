"""scikit-learn's face on a fit."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Bunch, Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ._encoding.frames import as_table, as_unmasked
from ._encoding.inputs import Inputs
from ._encoding.target import read_groups, read_labels, read_numbers, read_weights, warn_if_misaligned
from ._fit.dataset import Labels
from ._fit.limits import check_classes
from ._fit.recipe import Recipe
from ._fit.stages import fit
from ._inspection.decisions import tradeoff_of, with_decisions, with_threshold
from ._inspection.sample import sample_of
from ._inspection.suspects import with_suspects
from ._losses import LogLoss
from ._model.file import Saved, read_model, write_model
from ._model.info import EpochCurve
from ._model.model import Model
from ._model.unusable import LEAST_ROWS
from ._oob.size import SizeCurve
from ._parameters import (
    class_weights_from,
    from_json,
    loss_from,
    positive_from,
    resources_from,
    settings_from,
    threshold_from,
    to_json,
)
from ._utils.archive import damaged
from ._utils.atomic import PathLike

_PARAMETERS = """effort : float or "max", default=1
        A multiple of the default arithmetic, which is counted and not timed. "max" goes on until
        `time_limit`, or until more stops paying.
    networks : list of Network, default=None
        The candidates, the paper's h. None is the built-in set, which races for a place.
    n_estimators : "auto", int, NoiseRule or WindowRule, default="auto"
        Bags, the paper's B; a bag holds a network of each candidate that has a share. A rule adds whole
        waves of bags until it is content, and "auto" is `NoiseRule(0.02)`.
    max_estimators : int, default=80
        The most bags that a rule may ask for.
    sampling : "folds", "bootstrap" or Blocks, default="folds"
        Each bag leaves out one fold, stratified by class; or is the paper's draw with replacement; or,
        for rows in time order, leaves out runs of consecutive rows.
    selection : {"ensemble", "individual"}, default="ensemble"
        A bag picks its epoch by the error of all networks that left its rows out (equations 5 to 7),
        or by its own error.
    combine : {"blend", "best"}, default="blend"
        Weight the candidates by out-of-bag loss; or keep each bag's one best, in a plain mean.
    max_epochs : "auto" or int, default="auto"
        The paper's E. "auto" shrinks as tables grow.
    patience : "auto", int or None, default="auto"
        Epochs that a candidate's wave trains past its best. None runs all of `max_epochs`.
    categorical_features : "from_dtype", or names or positions, default="from_dtype"
        Columns of numbers to read as categories. Text and categorical types always are.
    text_features : "auto", names or positions, or None, default="auto"
        Columns to read as free text. "auto" finds them, and None reads all text as categories.
    monotonic_cst : dict or array of shape (n_features,), default=None
        By column, 1 if the prediction must never fall as it rises, or -1 if it must never rise. For
        numbers, dates and ordered categories; of two classes, for the probability of `classes_[1]`.
    time_limit : float, default=None
        Seconds after which the best model so far is returned.
    checkpoint : path, default=None
        A file in which to keep the training. The same fit resumes from it; any other is refused.
    device : str, default="cpu"
        "cuda" trains on a GPU, through PyTorch.
    n_jobs : int, default=-1
        Threads. It never changes the model.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Above 0, standard error gets a bar with the loss so far and the time left in each stage."""

_ATTRIBUTES = """oob_loss_se_ : float
        The standard error of `oob_loss_`.
    n_estimators_ : int
        Bags in the model.
    members_ : dict of ndarray
        For each network, its "bag", its candidate ("network", a position in `epoch_curves_`), the
        "epoch" that it kept, and its "weight" in the prediction.
    epoch_curves_ : tuple of EpochCurve
        For each candidate, its `network`, and its out-of-bag `losses` at some `epochs`.
    size_curve_ : SizeCurve
        Out-of-bag figures by the number of bags.
    notes_ : tuple of str
        What the fit found that you should know, such as copied rows or a lack of skill.
    columns_ : pandas DataFrame
        How each column was read: its "kind", "read_as", "missing", "distinct" and "used".
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of how far shuffling moves the predictions. It needs no table.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only after a fit on named columns."""


# Saved beside the settings and the seed.
_OWN = {"class_weight", "threshold", "pos_label", "loss", "tweedie_power"}


def _documented(kind: type) -> Any:
    if kind.__doc__:
        kind.__doc__ = kind.__doc__.replace("{parameters}", _PARAMETERS).replace("{attributes}", _ATTRIBUTES)
    return kind


class _NeuralBag(BaseEstimator):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _recipe = Recipe()
    _saved: Saved

    def __init__(
        self,
        *,
        effort: float | str = 1,
        networks: Any = None,
        n_estimators: Any = "auto",
        max_estimators: int = 80,
        sampling: Any = "folds",
        selection: str = "ensemble",
        combine: str = "blend",
        max_epochs: int | str = "auto",
        patience: int | str | None = "auto",
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        monotonic_cst: Any = None,
        time_limit: float | None = None,
        checkpoint: PathLike | None = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.effort = effort
        self.networks = networks
        self.n_estimators = n_estimators
        self.max_estimators = max_estimators
        self.sampling = sampling
        self.selection = selection
        self.combine = combine
        self.max_epochs = max_epochs
        self.patience = patience
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.monotonic_cst = monotonic_cst
        self.time_limit = time_limit
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the ensemble, choosing its epochs, candidates and size on out-of-bag rows.

        Parameters
        ----------
        X : pandas or polars DataFrame, array or sparse matrix of shape (n_rows, n_features)
            As it comes: numbers, text, booleans, dates and missing cells.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), default=None
            Scales each row's loss. A row of weight 0 takes no part at all.
        groups : array of shape (n_rows,), default=None
            Rows of one group are left out together, so the estimates are for new groups.
            scikit-learn's searches pass `groups` on only with metadata routing enabled.
        """
        parameters = self.get_params(deep=False)
        settings, resources = settings_from(parameters), resources_from(parameters)
        rule = threshold_from(parameters.get("threshold"))
        n_rows, name = as_table(X).n_rows, getattr(y, "name", None)
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, groups=groups)
        if y is not None and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(as_unmasked(y), warn=True)
        weights = read_weights(sample_weight, n_rows)
        groups = None if groups is None else read_groups(groups, n_rows)
        labels = self._read_labels(y, weights, groups, name if isinstance(name, str) and name else None)
        positive = None
        if labels.classes is not None:
            counts = np.bincount(labels.values, weights > 0).tolist()
            positive = positive_from(parameters["pos_label"], rule, labels.classes, counts)
        given = int(self.random_state) if isinstance(self.random_state, Integral) else None
        seed = int(check_random_state(self.random_state).randint(2**31))

        result = fit(X, labels, settings, resources, self._recipe, seed, self.random_state is not None)

        model, learned = result.model, (result.labels.values, result.labels.sample_weights)
        model = with_suspects(model, sample_of(model, result.inputs, *learned, is_own=True))
        model = with_decisions(model, result.out_of_bag, *learned, rule, positive)
        kept = {name: parameters[name] for name in parameters.keys() & _OWN} | {"random_state": given}
        kept |= {name: value for name, value in vars(settings).items() if name in parameters}
        self._adopt(Saved(model, to_json(kept)))
        out_of_bag = result.inputs.totals(result.out_of_bag)
        setattr(self, "oob_prediction_" if labels.classes is None else "oob_decision_function_", out_of_bag)
        for warning in result.warnings:
            warnings.warn(warning, UserWarning, stacklevel=2)
        return self

    def _read_labels(
        self, y: Any, weights: NDArray[np.float64], groups: NDArray[np.intp] | None, name: str | None
    ) -> Labels:
        raise NotImplementedError

    def _adopt(self, saved: Saved) -> None:
        self._saved, model = saved, saved.model
        info, by_candidate = model.info, model.ensemble.members
        self.__dict__.pop("feature_names_in_", None)
        self._importances: list[NDArray[np.float64]] = []  # found on first use
        self.n_features_in_ = model.encoding.n_features
        if model.encoding.feature_names:
            self.feature_names_in_ = np.array(model.encoding.feature_names, object)
        if model.target.classes is not None:
            self.classes_ = model.target.classes
        self.oob_loss_, self.oob_loss_se_ = info.estimate.loss, info.estimate.loss_se
        self.oob_score_, self.notes_ = info.estimate.score, info.notes
        self.n_estimators_ = model.ensemble.n_bags
        self.size_curve_: SizeCurve = info.size_curve
        self.epoch_curves_: tuple[EpochCurve, ...] = info.epoch_curves
        members = {
            "bag": np.concatenate([own.bags for own in by_candidate]),
            "network": np.concatenate([np.full(len(own.bags), own.candidate) for own in by_candidate]),
            "epoch": np.concatenate([own.epochs for own in by_candidate]),
            "weight": np.concatenate([own.shares for own in by_candidate]) / self.n_estimators_,
        }
        order = np.argsort(members["bag"], kind="stable")
        self.members_ = {key: column[order] for key, column in members.items()}

    @property
    def columns_(self) -> Any:
        return self._model.encoding.describe()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        from ._inspection.explanations import importances

        if self._model.profile is None or self._model.encoding.sparse:
            raise AttributeError(
                "A model from a sparse matrix, or from a file of format 1, has no feature_importances_. "
                "Use oob_importance."
            )
        if not self._importances:
            self._importances.append(importances(self._model, self.n_jobs))
        return self._importances[0].copy()

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # for its error; it is too slow to call before each prediction
        return self._saved.model

    def _encode(self, X: Any) -> Inputs:
        model = self._model
        X = model.own_columns(X)
        inputs = model.encoding.encode(X, model.owner)
        if inputs.n_rows >= LEAST_ROWS:
            for complaint in model.batch_check.complaints(X, inputs).values():
                warnings.warn(complaint, UserWarning, stacklevel=3)
        return inputs

    def explain(self, X: Any, background: Any = None) -> Bunch:
        """Each row's Shapley values for the original columns, which add up to its prediction.

        Parameters
        ----------
        X : table
        background : table, default=None
            The rows to compare with, of which up to 1,024 are used. None stands for made-up rows with
            the training columns' distributions, and without a word of text.

        Returns
        -------
        Bunch
            As `shap.Explanation(**result)` takes it: `values` (n_rows, n_features), `base_values`
            (n_rows,), the cells as `display_data` and as numbers in `data`, and `feature_names`. Values are
            in the target's units or, of two classes, in the probability of `pos_label`. More classes add
            a last axis to the first two, which `output_names` names.
        """
        from ._inspection.explanations import explanation

        return explanation(self._model, X, background, self.n_jobs)

    def drift(self, X: Any) -> Any:
        """How each column of some rows differs from the training table.

        Returns
        -------
        pandas DataFrame
            Indexed by column. "drifted" says that it has changed, beyond chance and by enough to matter.
            "shift" is the largest change in a share of its rows. "missing" and "unseen" (out of range, or
            an unknown level) are such shares, beside "missing_in_training" and "unseen_expected". "used"
            says whether the model reads the column.
        """
        from ._inspection.drift import drift_table

        return drift_table(self._model, X)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, for `neuralbag.load`. It holds no pickle and no row of the table."""
        check_is_fitted(self)
        write_model(path, self._saved)

    def oob_importance(
        self, X: Any, y: Any, *, sample_weight: Any = None, n_repeats: int = 5, random_state: Any = 0
    ) -> Bunch:
        """How much the out-of-bag loss rises when each original column is shuffled.

        `X` and `y` are the training table, which is checked by its fingerprint. The model keeps no
        weights, so after a weighted fit pass its `sample_weight` again.

        Returns
        -------
        Bunch
            As from scikit-learn's `permutation_importance`: `importances` (n_features, n_repeats),
            `importances_mean` and `importances_std`, in the units of `oob_loss_`.
        """
        from ._inspection.importance import oob_importance

        return oob_importance(self._model, X, y, n_repeats, random_state, self.n_jobs, sample_weight)

    def report(self, path: PathLike, X: Any = None, y: Any = None, *, sample_weight: Any = None) -> None:
        """Write one self-contained HTML page.

        `X` and `y` are the training table, which is then predicted out of bag, or a test table. Without
        them the page leaves out what needs rows.
        """
        from ._report import write_report

        write_report(path, self._model, X, y, self.n_jobs, sample_weight)

    def to_onnx(self, path: PathLike, level: float = 0.9) -> None:
        """Write one ONNX graph from the raw columns to the predictions, with intervals or sets at `level`."""
        from ._model.onnx import write_onnx

        write_onnx(path, self._model, level)

    def __dir__(self) -> list[str]:
        """Without `feature_importances_`, which a notebook would otherwise compute just to show the model."""
        return [
            name for name in object.__dir__(self) if name != "feature_importances_" and hasattr(self, name)
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_saved")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@_documented
class NeuralBagRegressor(RegressorMixin, _NeuralBag):
    """An ensemble of networks that predicts a number, and tunes itself on its out-of-bag rows.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "absolute_error", "squared_log_error", "poisson", "gamma" or "tweedie". It trains, selects and
        blends the networks, and is what `oob_loss_` estimates.
    tweedie_power : float, default=1.5
        From 1, which is Poisson, to 2, which is gamma.
    exposure : name or position, default=None
        A column of X, such as years insured, over which the target is a total. Predictions and intervals
        are totals, so an exposure of 1 gives the rate. `loss`, `oob_loss_` and `oob_score_` are of the
        rate, weighted by the exposure. For counts, also pass `loss="poisson"`.
    {parameters}

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row as predicted by the bags that left it out, at the epochs and in the blend
        chosen without it; NaN if no bag did. It is not saved.
    oob_score_ : float
        The R² to expect on new rows.
    oob_loss_ : float
        The RMSE, MAE, RMSLE or mean deviance to expect on new rows, as `loss` says.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, noise=1, random_state=0)
    >>> model = NeuralBagRegressor(random_state=0).fit(X[:500], y[:500])
    >>> round(model.oob_loss_)
    1
    >>> model.predict_interval(X[500:], level=0.9).shape
    (100, 2)
    """

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        exposure: Any = None,
        effort: float | str = 1,
        networks: Any = None,
        n_estimators: Any = "auto",
        max_estimators: int = 80,
        sampling: Any = "folds",
        selection: str = "ensemble",
        combine: str = "blend",
        max_epochs: int | str = "auto",
        patience: int | str | None = "auto",
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        monotonic_cst: Any = None,
        time_limit: float | None = None,
        checkpoint: PathLike | None = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            effort=effort,
            networks=networks,
            n_estimators=n_estimators,
            max_estimators=max_estimators,
            sampling=sampling,
            selection=selection,
            combine=combine,
            max_epochs=max_epochs,
            patience=patience,
            categorical_features=categorical_features,
            text_features=text_features,
            monotonic_cst=monotonic_cst,
            time_limit=time_limit,
            checkpoint=checkpoint,
            device=device,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.exposure = exposure

    def _read_labels(
        self, y: Any, weights: NDArray[np.float64], groups: NDArray[np.intp] | None, name: str | None
    ) -> Labels:
        return Labels(read_numbers(y, len(weights)), weights, loss_from(self.__dict__), groups, name=name)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The prediction for each row, of shape (n_rows,)."""
        return self._model.predict(self._encode(X), self.n_jobs)

    def predict_interval(self, X: Any, level: float = 0.9, kind: str = "prediction") -> NDArray[np.float64]:
        """Lower and upper bounds, of shape (n_rows, 2), calibrated on out-of-bag rows.

        They widen for a row that leaves the training range, or has a level or a gap that the fit never saw.

        Parameters
        ----------
        X : table
        level : float, default=0.9
            The share of rows to cover. It is met on average in practice, and not guaranteed.
        kind : {"prediction", "confidence"}, default="prediction"
            Cover a new row's target, noise and all; or only its expected value.
        """
        return self._model.predict_interval(self._encode(X), level, kind, self.n_jobs)

    def predict_quantiles(self, X: Any, quantiles: Any) -> NDArray[np.float64]:
        """What each row's target stays under with these chances, of shape (n_rows, n_quantiles).

        Any quantiles between 0 and 1 come from the one fit, and they never cross.
        """
        return self._model.predict_quantiles(self._encode(X), quantiles, self.n_jobs)


@_documented
class NeuralBagClassifier(ClassifierMixin, _NeuralBag):
    """An ensemble of networks that predicts a class, and tunes itself on its out-of-bag rows.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", default=None
        Scales each class's loss, and so its probabilities. The estimates stay those of unweighted classes.
    threshold : float, "f1", "balanced_accuracy" or dict, default=None
        For two classes: the probability of `pos_label` from which `predict` gives it; or a metric, or
        `{"false_positive": cost, "false_negative": cost}`, by which out-of-bag rows choose that.
    pos_label : label, default=None
        Of two classes, the one that `threshold`, `explain` and the report serve. None is `classes_[1]`.
        With a metric or costs that must not be the commoner class, unless it is 1 or True.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    threshold_ : float
        For two classes only: what `threshold` came to, or 0.5 without one. `set_threshold` changes it.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's probabilities from the bags that left it out, at the epochs and in the
        blend chosen without it; NaN if no bag did. It is not saved.
    oob_score_ : float
        The accuracy of `predict` to expect on new rows.
    oob_loss_ : float
        The log loss to expect on new rows.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = NeuralBagClassifier(random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.95
    True
    >>> model.predict_set(X[:1], level=0.9)
    array([[ True, False, False]])
    """

    def __init__(
        self,
        *,
        effort: float | str = 1,
        networks: Any = None,
        n_estimators: Any = "auto",
        max_estimators: int = 80,
        sampling: Any = "folds",
        selection: str = "ensemble",
        combine: str = "blend",
        max_epochs: int | str = "auto",
        patience: int | str | None = "auto",
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        monotonic_cst: Any = None,
        time_limit: float | None = None,
        checkpoint: PathLike | None = None,
        class_weight: Any = None,
        threshold: Any = None,
        pos_label: Any = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            effort=effort,
            networks=networks,
            n_estimators=n_estimators,
            max_estimators=max_estimators,
            sampling=sampling,
            selection=selection,
            combine=combine,
            max_epochs=max_epochs,
            patience=patience,
            categorical_features=categorical_features,
            text_features=text_features,
            monotonic_cst=monotonic_cst,
            time_limit=time_limit,
            checkpoint=checkpoint,
            device=device,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
        self.threshold = threshold
        self.pos_label = pos_label

    def _read_labels(
        self, y: Any, weights: NDArray[np.float64], groups: NDArray[np.intp] | None, name: str | None
    ) -> Labels:
        classes, codes = read_labels(y, len(weights))
        if classes.dtype.kind == "f":
            check_classification_targets(classes[codes])
        check_classes(len(classes))
        totals = np.bincount(codes, weights / weights.max()).astype(np.float64)
        if np.count_nonzero(totals) < 2:
            only = classes.tolist()[totals.argmax()]
            raise ValueError(f"The target holds only one class, {only!r}. Give rows of at least two.")
        class_weights = class_weights_from(self.class_weight, classes, totals)
        return Labels(codes, weights, LogLoss(len(classes)), groups, classes, class_weights, name)

    @property
    def threshold_(self) -> float:
        if self._model.target.n_classes != 2:
            raise AttributeError("Only a model of two classes has a threshold_.")
        return self._model.cutoff

    @threshold_.setter
    def threshold_(self, value: Any) -> None:
        raise AttributeError(f"threshold_ cannot be assigned. Call set_threshold({value!r}).")

    def set_threshold(self, rule: Any) -> Self:
        """Give a fitted or loaded model another `threshold`, for `pos_label`, without a refit.

        `threshold_`, `oob_score_`, the report and whatever is saved or exported afterwards follow it.

        Parameters
        ----------
        rule : float, "f1", "balanced_accuracy", dict or None
            As `threshold`.
        """
        model, parsed = self._model, threshold_from(rule)
        if model.target.n_classes != 2:
            raise ValueError(f"A threshold is for two classes, and this model has {model.target.n_classes}.")
        positive = positive_from(self.pos_label, parsed, self.classes_, tradeoff_of(model).n_rows)
        parameters = self._saved.parameters | to_json({"threshold": rule, "pos_label": self.pos_label})
        self._adopt(
            replace(self._saved, model=with_threshold(model, parsed, positive), parameters=parameters)
        )
        self.threshold = rule
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return self._model.predict(self._encode(X), self.n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class or, with a `threshold`, `pos_label` where that is reached."""
        probabilities = self._model.predict(self._encode(X), self.n_jobs)
        return self.classes_[self._model.choices(probabilities)]

    def predict_set(self, X: Any, level: float = 0.9) -> NDArray[np.bool_]:
        """The classes that cannot be ruled out, as a boolean (n_rows, n_classes).

        Calibrated on out-of-bag rows, so that about `level` of each class's rows have it in their set.
        A class with too few rows for that shares one threshold with the others. The likeliest is always in.
        """
        return self._model.predict_set(self._model.predict(self._encode(X), self.n_jobs), level)


def load(path: PathLike) -> NeuralBagRegressor | NeuralBagClassifier:
    """Open a file that `save` or the command line wrote. Nothing in it is executed.

    Raises
    ------
    ValueError
        If the file is damaged, or from a newer release.
    """
    saved = read_model(path)
    kind = NeuralBagRegressor if saved.model.target.classes is None else NeuralBagClassifier
    try:
        estimator = kind(**from_json(saved.parameters))
        settings_from(estimator.get_params(deep=False))
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise damaged(path, "model", error) from None
    estimator._adopt(saved)
    return estimator
