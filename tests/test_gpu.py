"""The GPU trainer, on PyTorch's CPU device, against the Numba kernel."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_kernel import (
    every_case,
    float32_products,  # noqa: F401
    problem,
)

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, Periodic
from neuralbag._fit.checkpoint import Checkpoint
from neuralbag._networks.state import MOMENT, ChunkPlan, first_state
from neuralbag._networks.train import advance
from neuralbag._networks.trainer import Job

torch = pytest.importorskip("torch")
gpu = pytest.importorskip("neuralbag._networks.backends.gpu")
torch.set_num_threads(1)
pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap")

X = np.random.default_rng(0).normal(size=(200, 3))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
SETTINGS = {
    "networks": [Network(hidden=(8,), embedding=Periodic()), Network(hidden=(4, 4), activation="tanh")],
    "n_estimators": 8,
    "max_epochs": 6,
    "random_state": 0,
}


def on_torch(examples, layout, state, *budgets):
    trainer = gpu.TorchTrainer("cpu")
    for budget in budgets:
        [(state, chunk)] = trainer.advance(examples, [Job(layout, state, budget)])
    return state, chunk


@every_case
@pytest.mark.parametrize("slab_units", [2**26, 500])
def test_gradient_matches_the_kernel(case, slab_units, monkeypatch):
    monkeypatch.setattr(gpu, "_SLAB_UNITS", slab_units)
    examples, layout, start = problem(case, 33, n_bags=2)
    expected, expected_chunk = advance(examples, layout, deepcopy(start), ChunkPlan(33, 1, 1))
    state, chunk = on_torch(examples, layout, start, ChunkPlan(33, 1, 1))
    moments = expected.arrays[:, MOMENT]
    assert_allclose(state.arrays[:, MOMENT], moments, atol=2e-4 * np.abs(moments).max())
    assert_allclose(chunk.outputs, expected_chunk.outputs, atol=2e-4)


@every_case
@pytest.mark.parametrize("batch", [7, 20, 100])
def test_chunks_match_the_kernel_on_bags_of_unequal_size(case, batch):
    examples, layout, _ = problem(case, 30)
    counts = np.array([np.resize([1, 2, 3], 67) * (np.arange(67) >= 67 - n) for n in (5, 20, 45)], np.uint8)
    start = first_state(layout, counts, counts == 0, np.ones(layout.shape.n_outputs), (0,))
    budgets = ChunkPlan(batch, 3, 1), ChunkPlan(batch, 3, 2)
    expected = deepcopy(start)
    for budget in budgets:
        _, expected_chunk = advance(examples, layout, expected, budget)
    state, chunk = on_torch(examples, layout, start, *budgets)
    assert_array_equal(state.order, expected.order)
    assert_array_equal(state.counters, expected.counters)
    for ours, theirs in [(state.arrays, expected.arrays), (chunk.weights, expected_chunk.weights)]:
        # Adam divides by the gradient's size, so a gradient near zero magnifies its own rounding.
        assert np.quantile(np.abs(ours - theirs), 0.98) < 2e-5
        assert_allclose(ours, theirs, atol=2e-3)
    for bag, n_oob in enumerate(state.n_oob):
        assert_allclose(chunk.outputs[bag, :, :n_oob], expected_chunk.outputs[bag, :, :n_oob], atol=2e-4)


@pytest.mark.parametrize("case", ["screened", "many levels", "many tokens"])
def test_screening_and_sweeps_of_large_lookup_tables_match_the_kernel(case):
    examples, layout, start = problem(case, 30)
    expected, _ = advance(examples, layout, deepcopy(start), ChunkPlan(10, 9, 2))
    state, _ = on_torch(examples, layout, start, *[ChunkPlan(10, 9, 1)] * 2)
    assert_allclose(state.arrays, expected.arrays, atol=2e-3)


def test_the_table_and_the_state_are_uploaded_once(monkeypatch):
    examples, layout, state = problem("everything", 30)
    uploaded, upload = [], gpu._upload
    monkeypatch.setattr(gpu, "_upload", lambda array, device: uploaded.append(array) or upload(array, device))
    on_torch(examples, layout, state, *[ChunkPlan(10, 1, 1)] * 3)
    for array in (examples.inputs.numbers, state.arrays, state.counts):
        assert sum(array is other for other in uploaded) == 1


def test_a_step_makes_no_tensor_on_another_device():
    """The default device is set to one that holds no data, so a stray tensor would raise."""
    expected, _ = on_torch(*problem("everything", 30), ChunkPlan(10, 2, 1))
    with torch.device("meta"):
        state, _ = on_torch(*problem("everything", 30), ChunkPlan(10, 2, 1))
    assert_array_equal(state.arrays, expected.arrays)


def test_a_regressor_matches_the_cpu_fit_and_holds_nothing_of_pytorch():
    with torch.inference_mode():
        model = NeuralBagRegressor(device="torch:cpu", **SETTINGS).fit(X, y)
    expected = NeuralBagRegressor(**SETTINGS).fit(X, y)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-3)
    # The noise model trains ReLUs for longer, and one rounding can move the epoch that a bag keeps.
    widths = [np.diff(each.predict_interval(X)) for each in (model, expected)]
    assert np.median(np.abs(widths[0] / widths[1] - 1)) < 0.05
    assert b"torch" not in pickle.dumps(model).replace(b"torch:cpu", b"")


def test_a_classifier_matches_the_cpu_fit():
    labels, settings = np.digitize(y, [-0.5, 0.5]), SETTINGS | {"sampling": "bootstrap", "n_estimators": 20}
    with torch.no_grad():
        model = NeuralBagClassifier(device="torch:cpu", **settings).fit(X, labels)
    expected = NeuralBagClassifier(**settings).fit(X, labels)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-3)


def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch):
    model = NeuralBagClassifier(device="torch:cpu", **SETTINGS)
    expected, save = model.fit(X, y > 0).predict_proba(X), Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "due", True)
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            model.set_params(checkpoint=tmp_path / "fit").fit(X, y > 0)
    assert_array_equal(model.fit(X, y > 0).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:999", "finds . CUDA devices"), ("gpu", "not allowed"), (0, "not allowed")]
)
def test_a_device_that_is_not_there_is_refused_before_any_work(tmp_path, device, message):
    with pytest.raises(ValueError, match=message):
        NeuralBagRegressor(device=device, checkpoint=tmp_path / "fit").fit(X, y)
    assert not list(tmp_path.iterdir())
