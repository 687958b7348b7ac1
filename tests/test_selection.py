"""Streamed selection against equations 5 to 7, computed by brute force from every prediction of a wave."""

import numpy as np
import pytest
from fault_tools import bag_predictions, scored_rows
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._oob.selection import Selector
from neuralbag._utils.threads import Threads


def row_errors(phi, gamma, y, classes, together):
    """(n_bags, n_checks, n_rows) from phi (n_bags, n_checks, n_rows, n_outputs)."""
    if together:  # eq. 5
        mean = np.einsum("bn,beno->eno", 1.0 * gamma, phi) / np.maximum(gamma.sum(axis=0), 1)[:, None]
        phi = np.broadcast_to(mean, phi.shape)
    if classes:
        return -np.log(np.maximum(phi[:, :, np.arange(len(y)), y.astype(int)], 1e-7))
    return (phi[..., 0] - y) ** 2


def bag_errors(errors, gamma, weights):  # eq. 6
    return np.einsum("bn,ben->be", gamma * weights, errors) / (gamma @ weights)[:, None]


@given(
    st.integers(0, 999),
    st.sampled_from([0, 2, 5]),
    st.booleans(),
    st.sampled_from([1, 3]),
    st.integers(1, 12),
)
def test_selector_matches_brute_force(seed, n_classes, together, group_size, chunk):
    rng, (n_bags, n_checks, n_rows) = np.random.default_rng(seed), (5, 12, 42)
    groups = np.arange(n_rows) // group_size
    gamma = np.array(
        [(rng.permutation(groups.max() + 1) < rng.integers(3, 8))[groups] for _ in range(n_bags)]
    )
    y = 1.0 * rng.integers(n_classes, size=n_rows) if n_classes else rng.normal(size=n_rows)
    weights = rng.uniform(0.1, 2, n_rows)
    phi = rng.dirichlet(np.ones(n_classes or 2), (n_bags, n_checks, n_rows))[..., : n_classes or 1].astype(
        np.float32
    )
    networks = rng.normal(size=(n_bags, n_checks, 3)).astype(np.float32)

    selector = Selector(scored_rows(y, n_classes, weights, groups), gamma, 3, together)
    packed = np.full((n_bags, n_checks, gamma.sum(axis=1).max(), phi.shape[3]), np.nan, np.float32)
    for bag, mask in enumerate(gamma):
        packed[bag, :, : mask.sum()] = phi[bag][:, mask]
    pieces = [slice(start, start + chunk) for start in range(0, n_checks, chunk)]
    streamed = np.hstack(
        [selector.observe(packed[:, piece], networks[:, piece], Threads()) for piece in pieces]
    )

    errors = row_errors(phi.astype(float), gamma, y, n_classes, together)
    expected = bag_errors(errors, gamma, weights)
    assert_allclose(streamed, expected, rtol=1e-10)
    assert_array_equal(selector.best.checks, expected.argmin(axis=1))  # eq. 7
    assert_array_equal(selector.best.weights, networks[np.arange(n_bags), expected.argmin(axis=1)])
    for bag, mask in enumerate(gamma):
        for entry, row in enumerate(np.flatnonzero(mask)):
            check = bag_errors(errors, gamma, weights * (groups != groups[row]))[bag].argmin()
            assert_array_equal(selector.best.cross_fitted_outputs[bag, entry], phi[bag, check, row])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [NeuralBagRegressor, NeuralBagClassifier])
@pytest.mark.parametrize("sampling", ["bootstrap", "folds"])
@pytest.mark.parametrize("selection", ["ensemble", "individual"])
def test_a_fit_keeps_what_the_equations_choose(kind, sampling, selection, monkeypatch):
    rng, classes = np.random.default_rng(0), kind is NeuralBagClassifier
    X = rng.normal(size=(90, 3))
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.5, 90)
    y = np.digitize(y, [-0.5, 0.5]) if classes else y
    stored, observe = {}, Selector.observe

    def storing(wave, outputs, *rest):
        stored.setdefault(wave, []).append(outputs.copy())
        observe(wave, outputs, *rest)

    monkeypatch.setattr(Selector, "observe", storing)
    networks = [Network(hidden=(width,), learning_rate=0.05) for width in (2, 5, 9)]
    settings = {"n_estimators": 16, "max_epochs": 40, "patience": None, "combine": "best", "random_state": 0}
    model = kind(networks=networks, sampling=sampling, selection=selection, **settings).fit(X, y)

    gamma, errors = model._model.info.left_out, []
    targets = y if classes else (y - y.mean()) / y.std()
    for chunks in list(stored.values())[:3]:
        outputs = np.concatenate(chunks, axis=1)
        phi = np.zeros((16, 40, 90, outputs.shape[3]))
        for bag, mask in enumerate(gamma):
            phi[bag][:, mask] = outputs[bag, :, : mask.sum()]
        errors.append(
            bag_errors(row_errors(phi, gamma, targets, classes, selection == "ensemble"), gamma, np.ones(90))
        )
    widths, epochs = np.divmod(np.hstack(errors).argmin(axis=1), 40)
    assert_array_equal(model.members_["network"], widths)
    assert_array_equal(model.members_["epoch"], epochs + 1)
    assert_allclose(model.members_["weight"], 1 / 16)
    predictions = model.predict_proba(X) if classes else model.predict(X)[:, None]
    assert_allclose(predictions, bag_predictions(model, X).mean(axis=0), atol=1e-6)  # eq. 2
