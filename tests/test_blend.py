"""Blending, shrinkage and the error estimate, on predictions whose truth is known."""

import numpy as np
import pytest
from fault_tools import scored_rows
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from neuralbag._oob.blend import blend_shares, fit_blend
from neuralbag._oob.estimate import cross_fit, standard_error
from neuralbag._oob.rows import OobPredictions


def two_partitions(members, n_folds, rng):
    """From `members` (n_candidates, 2 * n_folds, n_rows, n_outputs)."""
    folds = rng.integers(n_folds, size=(2, members.shape[2]))
    left_out = np.array([partition == fold for partition in folds for fold in range(n_folds)])
    return OobPredictions(left_out, members[:, left_out].astype(np.float32))


def estimate_of(rows, predictions, blend):
    return cross_fit(rows, predictions, rows.groups % 5 if blend else None).estimate(
        np.ones(len(rows), bool), 1
    )[0]


def best_factor(rows, outputs, centre):
    return rows.loss.best_factor(outputs, rows.targets, rows.weights, centre)


def mean_loss(rows, outputs, centre, factor):
    return rows.loss.row_losses(rows.loss.shrink(outputs, centre, factor), rows.targets).mean()


def test_shares_follow_inverse_variance_and_skip_a_useless_candidate():
    rng = np.random.default_rng(0)
    y = rng.normal(size=20_000)
    means = np.stack([y + rng.normal(0, 1, len(y)), y + rng.normal(0, 2, len(y)), -5 * y])[..., None]
    assert_allclose(blend_shares(scored_rows(y), means), [0.8, 0.2, 0], atol=0.051)


@pytest.mark.parametrize("overconfidence", [0.6, 1, 3])
def test_shrinkage_matches_a_general_minimiser(overconfidence):
    rng = np.random.default_rng(0)
    logits, centre = rng.normal(0, 1.5, (5000, 3)), np.array([0.3, 0.3, 0.4])
    rows = scored_rows((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    claimed = softmax(overconfidence * logits, axis=1)

    def loss(power):
        return mean_loss(rows, claimed, centre, power)

    best = minimize_scalar(loss, bounds=(0.01, 2.5)).x
    assert best_factor(rows, claimed, centre) == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("blend", [False, True])
def test_the_estimate_is_the_whole_ensembles_error_not_that_of_two_members(blend):
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 3, 40_000)
    y, members = truth + rng.normal(size=len(truth)), truth + rng.normal(size=(1, 16, len(truth)))
    estimate = estimate_of(scored_rows(y), two_partitions(members[..., None], 8, rng), blend)
    assert estimate.loss == pytest.approx(np.sqrt(1 + 1 / 16), rel=0.02)  # two members have 1.22


def test_the_whole_ensemble_is_shrunk_for_its_own_size():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 3))
    rows = scored_rows((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    members = softmax(logits + rng.normal(0, 1.2, (1, 16, *logits.shape)), axis=-1)
    centre, predictions = rows.baseline, two_partitions(members, 8, rng)
    blend, ideal = fit_blend(rows, predictions, centre), best_factor(rows, members[0].mean(axis=0), centre)
    assert abs(blend.of_all.factor - ideal) < abs(blend.of_oob.factor - ideal) / 2
    shown = mean_loss(rows, members[0].mean(axis=0), centre, blend.of_all.factor)
    raw = mean_loss(rows, predictions.means[0], centre, 1)
    assert abs(estimate_of(rows, predictions, True).loss - shown) < abs(raw - shown) / 2


def test_choosing_among_many_useless_candidates_claims_no_skill():
    rng, scores = np.random.default_rng(0), []
    for _ in range(10):
        members = np.repeat(rng.normal(size=(40, 1, 60, 1)), 8, axis=1)
        scores.append(
            estimate_of(scored_rows(rng.normal(size=60)), two_partitions(members, 4, rng), True).score
        )
    assert np.mean(scores) < 0


def test_standard_error_counts_groups_not_rows():
    values = np.random.default_rng(0).normal(size=30)
    found = standard_error(np.repeat(values, 5), np.full(150, 1 / 150), np.arange(150) // 5)
    assert found == pytest.approx(values.std(ddof=1) / np.sqrt(30))


def test_sampled_rows_keep_a_rare_class_and_still_stand_for_the_table():
    thinned = scored_rows(np.arange(100_000) < 50, 2).subsample(5000, np.random.default_rng(0))
    assert thinned.targets.sum() == 50
    assert len(thinned) < 5500
    assert np.average(thinned.targets, weights=thinned.weights) == pytest.approx(50 / 100_000, rel=0.05)
