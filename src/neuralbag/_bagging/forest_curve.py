"""The out-of-bag size curve of a forest or bagging model that scikit-learn has already fitted."""

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats import binom
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import r2_score
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted, validate_data

from .._encoding.target import read_labels, read_numbers, read_weights
from .._oob.size import SizeCurve, SizeTracker
from .members import Voting, flat_target, is_hard

_TREES_CHECKED = 10  # together they trained on 99% of the rows
# Older trees may send a training row with gaps to another leaf than the one that it was counted in.
_GAPS_FIND_THEIR_LEAVES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


def oob_size_curve(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, voting: str = "soft"
) -> SizeCurve:
    """Out-of-bag figures of a fitted ensemble's first 1, 2, ... members, without refitting.

    Parameters
    ----------
    model : fitted random forest, extra-trees or bagging model
        Its members must have left rows out: extra-trees need `bootstrap=True`.
    X, y, sample_weight
        What it was fitted on, in the same order.
    voting : {"soft", "hard"}, default="soft"
        For classes: average the members' probabilities, as scikit-learn does, or count their votes.

    Returns
    -------
    SizeCurve
        For a rule's `decide` and for `plots.SizeDisplay`.

    Raises
    ------
    ValueError
        If the model has no out-of-bag rows, or if its trees, draws or stored out-of-bag predictions
        show that it was fitted on other rows. Also if it drew its rows by weight, as scikit-learn 1.9
        does, and the heavy ones were never left out.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from neuralbag import NoiseRule
    >>> X, y = load_wine(return_X_y=True)
    >>> curve = oob_size_curve(RandomForestClassifier(100, random_state=0).fit(X, y), X, y)
    >>> len(curve), round(float(curve.score[-1]), 1)
    (100, 1.0)
    >>> NoiseRule(tolerance=0.05).decide(curve).size < 100
    True
    """
    hard = is_hard(voting)
    draws = _draws(model)
    features = getattr(model, "estimators_features_", None)  # a forest's trees see every column
    dtype = np.float32 if features is None else None
    X = validate_data(model, X, reset=False, dtype=dtype, accept_sparse="csr", ensure_all_finite=False)
    n_rows, y = X.shape[0], flat_target(y)
    weights = read_weights(sample_weight, n_rows)
    _check_length(model, draws, weights)
    n_classes = len(model.classes_) if is_classifier(model) else 0
    classes, targets = read_labels(y, n_rows) if n_classes else (np.empty(0), read_numbers(y, n_rows))
    if n_classes and classes.tolist() != model.classes_.tolist():
        raise _other_rows(f"its classes are {model.classes_} and those of y are {classes}")
    reader = Voting(np.arange(n_classes) if n_classes else None, hard)  # members predict class indices
    tracker = SizeTracker(targets, weights, n_classes)
    leaves_are_exact = _GAPS_FIND_THEIR_LEAVES or not (X != X).sum()
    for index, (member, drawn) in enumerate(zip(model.estimators_, draws, strict=True)):
        columns = slice(None) if features is None else features[index]
        counts = np.bincount(drawn, minlength=n_rows)
        if index < _TREES_CHECKED and isinstance(member, BaseDecisionTree) and leaves_are_exact:
            rows = np.flatnonzero(counts)
            _check_leaves(member, X[rows][:, columns], targets[rows], counts[rows])
        rows = np.flatnonzero(counts == 0)
        tracker.add(rows, reader.outputs(member, X[rows][:, columns]) if rows.size else np.empty(0))
    predictions = tracker.predictions()
    if np.isnan(predictions).all():
        raise ValueError("Every member trained on every row, so none is out of bag. Fit with bootstrap=True.")
    if hasattr(model, "oob_score_"):
        _check_stored(model, targets, None if hard and n_classes else predictions)
    _check_heavy_rows(draws, np.isnan(predictions[:, 0]), weights > 0)
    return tracker.curve()


def _draws(model: Any) -> list[NDArray[np.integer]]:
    if not (hasattr(type(model), "estimators_samples_") and (is_classifier(model) or is_regressor(model))):
        raise ValueError(
            f"{type(model).__name__} does not tell which rows its members left out. Pass a random forest, "
            "extra-trees or bagging model; of a pipeline, its last step and the transformed rows. "
            "neuralbag's own models keep their curve in size_curve_."
        )
    check_is_fitted(model)
    if getattr(model, "n_outputs_", 1) != 1:
        raise ValueError(f"The model has {model.n_outputs_} targets. A size curve is for one.")
    draws = model.estimators_samples_  # rebuilt on each access, so read once
    if len(draws) != len(model.estimators_):
        raise ValueError("After warm_start the model has lost its first members' rows. Fit it in one go.")
    return draws


def _other_rows(evidence: str) -> ValueError:
    return ValueError(
        f"The model was not fitted on these rows: {evidence}. "
        "Pass the X, y and sample_weight given to fit, in the same order."
    )


def _check_length(model: Any, draws: list[NDArray[np.integer]], weights: NDArray[np.float64]) -> None:
    n_reached = 1 + max(int(drawn.max()) for drawn in draws)
    if model.max_samples is None:  # then each member draws as many rows as there are
        fits = len(draws[0]) == len(weights)
    else:  # the chance that no draw reached the last rows
        fits = (weights[:n_reached].sum() / weights.sum()) ** sum(map(len, draws)) > 1e-12
    if n_reached > len(weights) or not fits:
        raise _other_rows(f"it drew from about {n_reached:,} rows and X has {len(weights):,}")


def _check_heavy_rows(draws: list[NDArray[np.integer]], never_out: NDArray, counted: NDArray) -> None:
    """Rows drawn by weight can be in every bag. A curve without them would flatter the model."""
    n_rows, n_never_out = counted.sum(), never_out[counted].sum()
    if n_never_out and np.mean([never_out[drawn].mean() for drawn in draws]) > 0.01:
        by_chance = np.prod([counted[np.unique(drawn)].sum() / n_rows for drawn in draws])
        if binom.sf(n_never_out - 1, n_rows, by_chance) < 1e-6:
            raise ValueError(
                f"The model drew its rows by weight, and no member left out {n_never_out:,} of the heaviest, "
                "so a curve would ignore them. Fit it with class_weight='balanced_subsample', or give "
                "the weights to AutoBaggingClassifier or AutoBaggingRegressor, which draw rows evenly."
            )


def _check_leaves(member: Any, X: Any, targets: NDArray, counts: NDArray[np.intp]) -> None:
    """A tree remembers how many of its rows reached each leaf, and their mean target."""
    tree = member.tree_
    if tree.n_node_samples[0] != len(targets):  # it dropped rows of weight 0, and does not say which
        return
    leaves = member.apply(X)
    if not np.array_equal(np.bincount(leaves)[leaves], tree.n_node_samples[leaves]):
        raise _other_rows("X does not fill its trees' leaves as the training rows did")
    if member.monotonic_cst is not None or member.criterion == "absolute_error":
        return  # leaves hold something other than a mean
    totals = np.bincount(leaves, counts)[leaves]
    # A mean under unknown weights cannot be checked, unless it is of one row.
    known = (tree.n_node_samples[leaves] == 1) | np.array_equal(totals, tree.weighted_n_node_samples[leaves])
    if is_classifier(member):
        cells = leaves * tree.max_n_classes + targets
        stored, means = tree.value[leaves, 0, targets], np.bincount(cells, counts)[cells] / totals
    else:
        stored, means = tree.value[leaves, 0, 0], np.bincount(leaves, counts * targets)[leaves] / totals
    if not _close(means[known], stored[known]):
        raise _other_rows("y does not give the values in its trees' leaves")


def _check_stored(model: Any, targets: NDArray, predictions: NDArray[np.float64] | None) -> None:
    """Compare with what `oob_score=True` left on the model, which works for any kind of member."""
    stored = model.oob_decision_function_ if is_classifier(model) else model.oob_prediction_
    if len(stored) != len(targets):
        raise _other_rows(f"it was fitted on {len(stored):,} rows and X has {len(targets):,}")
    if predictions is not None:
        left_out = ~np.isnan(predictions[:, 0])
        if not _close(predictions[left_out].ravel(), stored[left_out].ravel()):
            raise _other_rows("X does not give its stored out-of-bag predictions")
    if model.oob_score is True:  # rather than a metric of the user's
        score = np.mean(targets == stored.argmax(axis=1)) if stored.ndim == 2 else r2_score(targets, stored)
        if not np.isclose(score, model.oob_score_, atol=1e-4):
            raise _other_rows("y does not give its stored out-of-bag score")


def _close(found: NDArray, stored: NDArray) -> bool:
    """Equal up to float32 rounding, left_out against the spread so that an offset hides nothing."""
    return not found.size or np.allclose(found, stored, rtol=1e-11, atol=1e-4 * np.ptp(stored))
