"""Bag any scikit-learn estimator until a size rule says that more members would not help."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import BaseDecisionTree
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from .._encoding.contrast import Contrast
from .._encoding.frames import as_table
from .._encoding.identifiers import item_codes, without_row_numbers
from .._encoding.target import read_groups, read_labels, read_numbers, read_weights
from .._oob.copies import find_copies, item_columns
from .._oob.size import NoiseRule, SizeTracker, WindowRule, check_count
from .._utils.counts import is_count
from .members import MemberTrainer, Voting, flat_target, is_hard
from .tree_inputs import TreeInputs, learn_tree_inputs

_Rule = NoiseRule | WindowRule


class _AutoBagging(BaseEstimator):
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str | _Rule = "auto",
        *,
        max_estimators: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_estimators = max_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Add members until the rule stops, and keep as many as it chose.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            For a decision tree: a pandas or polars frame or an array, with text, dates and gaps as
            they come. Any other estimator gets its rows of `X` unchanged.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), default=None
            Weights scale the members' loss and the out-of-bag figures, never the draw. Rows of
            weight 0 are not trained on.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group are drawn together, so the out-of-bag figures are for new groups.
            scikit-learn's searches pass `groups` on only under metadata routing.

        Returns
        -------
        self
        """
        before = dict(self.__dict__)
        try:
            self._fit(X, y, sample_weight, groups)
        except BaseException:  # a failed refit leaves the old model whole
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        check_count("max_estimators", self.max_estimators, 1)
        size: Any = NoiseRule() if self.n_estimators == "auto" else self.n_estimators
        rule, cap = (size, self.max_estimators) if isinstance(size, _Rule) else (None, size)
        if not is_count(cap):
            raise ValueError(
                f"n_estimators={size!r} is not allowed. Use 'auto', a positive whole number, NoiseRule() "
                "or WindowRule()."
            )
        self._check_estimator()
        trainer = self._read(X, y, sample_weight, groups)
        n_classes = 0 if trainer.voting.labels is None else len(trainer.voting.labels)
        tracker = SizeTracker(trainer.targets, trainer.weights, n_classes)
        estimators, decision = [], None
        for member, left_out, outputs in self._grow(trainer, int(cap), stops_early=rule is not None):
            if not np.isfinite(outputs).all():
                raise ValueError(f"{member!r} predicts NaN or infinity. Check that it fits alone.")
            estimators.append(member)
            tracker.add(left_out, outputs)
            if rule and (decision := rule.decide(tracker.curve())):
                break
        self._voting = trainer.voting
        self.estimators_ = estimators[: decision.size] if decision else estimators
        self.n_estimators_ = len(self.estimators_)
        self.size_curve_ = tracker.curve()
        self.oob_score_ = float(self.size_curve_.score[-1])
        predictions = tracker.predictions()
        if n_classes:
            self.oob_decision_function_ = predictions
        else:
            self.oob_prediction_ = predictions[:, 0]
        if rule and not decision:
            needed = rule.needed(self.size_curve_)[-1] if isinstance(rule, NoiseRule) else np.nan
            estimate = f"; it expects to need about {needed:.0f}" if needed > cap else ""
            warnings.warn(
                f"max_estimators={cap} was reached before {rule!r} stopped{estimate}. "
                "All members are kept. Raise max_estimators to let the rule choose.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if n_never_out := np.isnan(predictions[:, 0]).sum():
            warnings.warn(
                f"{n_never_out} of {len(predictions)} rows were in every bag. Their out-of-bag prediction "
                "is NaN and oob_score_ skips them. Use more members.",
                stacklevel=3,
            )

    def _check_estimator(self) -> None:
        if self.estimator is None:
            return
        kind = get_tags(self).estimator_type
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "__sklearn_tags__"):
            raise ValueError(f"estimator={self.estimator!r} is not an instance of a scikit-learn {kind}.")
        tags = get_tags(self.estimator)
        if tags.estimator_type not in (kind, None):
            raise ValueError(f"estimator={self.estimator!r} is a {tags.estimator_type}. Pass a {kind}.")
        if tags.input_tags.pairwise:
            raise ValueError("A precomputed kernel or distance cannot be bagged by rows. Pass the features.")

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> MemberTrainer:
        for_trees = self.estimator is None or (
            isinstance(self.estimator, BaseDecisionTree) and not issparse(X)
        )
        X = X if for_trees else indexable(X)[0]
        n_rows = as_table(X).n_rows if for_trees else X.shape[0] if hasattr(X, "shape") else len(X)
        validate_data(self, X, skip_check_array=True)
        targets, voting = self._read_target(flat_target(y), n_rows)
        weights = read_weights(sample_weight, n_rows)
        counted = np.flatnonzero(weights)
        if len(counted) == 1 < n_rows:
            raise ValueError("Only one row has a positive sample_weight. A bag needs another to leave out.")
        contrast = Contrast(targets[counted], of_classes=voting.labels is not None)
        self._inputs: TreeInputs | None = learn_tree_inputs(X, counted, contrast) if for_trees else None
        if groups is not None:
            units = np.unique(read_groups(groups, n_rows)[counted], return_inverse=True)[1]
        else:
            units = _join_copies(X, self._inputs, counted, targets[counted], voting.labels is not None)
        X = self._inputs.encode(X, type(self).__name__) if self._inputs else X
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return MemberTrainer(self.estimator, X, targets, weights, counted, units, voting, seed)

    def _grow(self, trainer: MemberTrainer, cap: int, stops_early: bool) -> Iterator[tuple]:
        """Members in order. Workers run ahead by a batch, and what lies past the stop is dropped."""
        n_workers = effective_n_jobs(self.n_jobs)
        if n_workers == 1:
            yield from map(trainer.train, range(cap))
            return
        # Trees release the GIL; other estimators may not.
        with Parallel(self.n_jobs, prefer="threads" if self._inputs else None) as parallel:
            start = 0
            while start < cap:
                each = max(start // (8 * n_workers), 4) if stops_early else 32
                batch = range(start, min(start + each * n_workers, cap))
                yield from parallel(delayed(trainer.train)(index) for index in batch)
                start = batch.stop

    def _mean_outputs(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "estimators_")
        if self._inputs:
            X = self._inputs.encode(X, type(self).__name__)
        elif hasattr(self, "n_features_in_") and getattr(X, "ndim", 2) == 1:
            raise ValueError("X is 1D. Reshape your data: X.reshape(1, -1) for a single row.")
        else:
            validate_data(self, X, reset=False, skip_check_array=True)
        # The generator keeps the members' order, so the sum does not depend on the threads.
        outputs = Parallel(self.n_jobs, require="sharedmem", return_as="generator")(
            delayed(self._voting.outputs)(estimator, X) for estimator in self.estimators_
        )
        shrink = 0.5 ** len(self.estimators_).bit_length()  # exact, and the sum cannot overflow
        return np.asarray(sum(shrink * each for each in outputs)) / (shrink * len(self.estimators_))

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray, Voting]:
        return read_numbers(y, n_rows), Voting(None)  # the classifier reads labels instead

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.allow_nan = tags.input_tags.string = True
        elif isinstance(self.estimator, BaseEstimator):
            tags.input_tags = get_tags(self.estimator).input_tags
            tags.input_tags.string |= isinstance(self.estimator, BaseDecisionTree)
        return tags


def _copies_in(
    X: Any, inputs: TreeInputs | None, rows: NDArray[np.intp], targets: NDArray, strata: NDArray | None
) -> NDArray | None:
    """`X` is the user's. `inputs` is how trees read it, if the members are trees."""
    if issparse(X):
        sums = X @ np.random.default_rng(0).normal(size=(X.shape[1], 1))  # equal where rows are
        return find_copies([sums[rows]], targets, strata)
    try:
        encoding = (inputs or learn_tree_inputs(X, rows)).encoding
    except (TypeError, ValueError):  # only the estimator can read it
        return None
    table = as_table(X)
    encoded = encoding.encode(table).take(rows)
    numbers = without_row_numbers(encoding, encoded, table, rows)
    units = find_copies([*numbers, encoded.codes], targets, strata)
    if units is None or item_columns(units, item_codes(encoding, encoded, table, rows), strata):
        return None
    return units


def _join_copies(
    X: Any, inputs: TreeInputs | None, rows: NDArray[np.intp], targets: NDArray, classes: bool
) -> NDArray:
    units = _copies_in(X, inputs, rows, targets, targets if classes else None)
    if units is None:
        return np.arange(len(rows))
    warnings.warn(
        f"{len(rows) - units.max() - 1} of {len(rows)} rows are copies of others. Each is drawn together "
        "with its original, so that the out-of-bag figures stay honest. If they are independent, pass "
        "groups=range(n_rows).",
        stacklevel=5,
    )
    return units


class AutoBaggingClassifier(ClassifierMixin, _AutoBagging):
    """Bag any classifier, adding members until out-of-bag rows show that there are enough.

    Parameters
    ----------
    estimator : classifier, default=None
        The member to clone. None is a full decision tree.
    n_estimators : "auto", int, NoiseRule or WindowRule, default="auto"
        The number of members, or the rule that chooses it. "auto" is `NoiseRule()`.
    voting : {"soft", "hard"}, default="soft"
        Average the members' probabilities, or count their votes. Members without `predict_proba` vote.
    max_estimators : int, default=1000
        Caps a rule. Reaching it gives a `ConvergenceWarning`.
    n_jobs : int, default=None
        Members fitted at once; -1 uses every core. It does not change the model.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    estimators_ : list of classifiers
        The members kept. The default tree predicts positions in `classes_`.
    n_estimators_ : int
    classes_ : ndarray of shape (n_classes,)
    size_curve_ : SizeCurve
        Out-of-bag figures after each member that the rule saw, which may be more than it kept.
    oob_score_ : float
        Weighted out-of-bag accuracy, from all those members.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Their out-of-bag probabilities; NaN for a row that was in every bag.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = AutoBaggingClassifier(random_state=0).fit(X, y)
    >>> model.n_estimators_ < 100, model.oob_score_ > 0.9
    (True, True)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str | _Rule = "auto",
        voting: str = "soft",
        *,
        max_estimators: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            estimator, n_estimators, max_estimators=max_estimators, n_jobs=n_jobs, random_state=random_state
        )
        self.voting = voting

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The members' mean probabilities, or each class's share of the votes: (n_rows, n_classes)."""
        return self._mean_outputs(X)

    def predict(self, X: Any) -> NDArray:
        """The likeliest class of each row; a tie goes to the first in `classes_`."""
        likeliest = self._mean_outputs(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray, Voting]:
        hard = is_hard(self.voting)
        self.classes_, codes = read_labels(y, n_rows)
        if self.classes_.dtype.kind == "f":
            check_classification_targets(self.classes_[codes])
        # A given estimator sees the labels, which its class_weight may name; codes are quicker.
        return codes, Voting(np.arange(len(self.classes_)) if self.estimator is None else self.classes_, hard)


class AutoBaggingRegressor(RegressorMixin, _AutoBagging):
    """Bag any regressor, adding members until out-of-bag rows show that there are enough.

    Parameters
    ----------
    estimator : regressor, default=None
        The member to clone. None is a full decision tree.
    n_estimators : "auto", int, NoiseRule or WindowRule, default="auto"
        The number of members, or the rule that chooses it. "auto" is `NoiseRule()`.
    max_estimators : int, default=1000
        Caps a rule. Reaching it gives a `ConvergenceWarning`.
    n_jobs : int, default=None
        Members fitted at once; -1 uses every core. It does not change the model.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    estimators_ : list of regressors
        The members kept.
    n_estimators_ : int
    size_curve_ : SizeCurve
        Out-of-bag figures after each member that the rule saw, which may be more than it kept.
    oob_score_ : float
        Weighted out-of-bag R², from all those members.
    oob_prediction_ : ndarray of shape (n_rows,)
        Their out-of-bag predictions; NaN for a row that was in every bag.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, noise=1, random_state=0)
    >>> model = AutoBaggingRegressor(random_state=0).fit(X, y)
    >>> 50 < model.n_estimators_ < 300, round(model.oob_score_, 1)
    (True, 0.7)
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The members' mean prediction: (n_rows,)."""
        return self._mean_outputs(X)[:, 0]
