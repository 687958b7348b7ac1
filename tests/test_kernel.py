"""The kernel against plain NumPy. test_kernel_builds.py runs this file again for each lane count."""

import numpy as np
import pytest
import reference_network as reference
from numpy.testing import assert_allclose, assert_array_equal

from neuralbag._encoding.encoding import TokenCount
from neuralbag._encoding.inputs import Inputs
from neuralbag._encoding.tokens import Tokens, side_by_side, spans_of
from neuralbag._encoding.views import View
from neuralbag._losses import AbsoluteError, SquaredError, Tweedie, loss_for
from neuralbag._networks.layout import Monotone, Shape, lay_out
from neuralbag._networks.monotone import weight_bounds
from neuralbag._networks.predict import add_outputs
from neuralbag._networks.screening import screen
from neuralbag._networks.simd import HAS_BFLOAT16
from neuralbag._networks.spec import Periodic, TunedNetwork
from neuralbag._networks.state import AVERAGE, MOMENT, WEIGHTS, ChunkPlan, TrainingArrays, first_state
from neuralbag._networks.train import advance

WAVES = Periodic(frequencies=5, sigma=0.7)
VIEWS = (View("scaled", (0, 1, 2), (0, 1)), View("ranks", (4, 1, 3), (0, 1)), View("counts", (5,), (3,)))
POSITIVE = {"positive": True, "most_log": 30}
TEXTS = (TokenCount(16, 3), TokenCount(5, 1))
CASES = {
    "paper": (
        TunedNetwork(hidden=(6,), activation="tanh", weight_decay=0, average=0),
        Shape(1, (), loss_for(0)),
    ),
    "linear": (TunedNetwork(hidden=()), Shape(3, (2,), loss_for(2))),
    "no inputs": (TunedNetwork(hidden=(3,), embedding=WAVES, scale_rate=1), Shape(0, (), loss_for(3))),
    "only categories": (TunedNetwork(hidden=(4,), embedding=WAVES), Shape(0, (1, 8, 9), loss_for(0))),
    "deep": (TunedNetwork(hidden=(7, 9, 1, 5), activation="relu", average=0.5), Shape(4, (), loss_for(0))),
    "wide": (TunedNetwork(hidden=(17, 16), average_ramp=2), Shape(9, (), loss_for(13))),
    "everything": (
        TunedNetwork(
            hidden=(8, 13),
            embedding=WAVES,
            scale_rate=3,
            periodic_rate=0.5,
            periodic_decay=2,
        ),
        Shape(3, (3, 11), loss_for(4)),
    ),
    "views": (
        TunedNetwork(hidden=(5,), embedding=WAVES, views=("ranks", "absent", "counts", "scaled")),
        Shape(7, (3, 11, 2, 12), loss_for(0), VIEWS),
    ),
    "one view": (TunedNetwork(hidden=(5,), views=("counts",)), Shape(7, (3, 11, 2, 12), loss_for(0), VIEWS)),
    "steps": (
        TunedNetwork(
            hidden=(32,),
            embedding=WAVES,
            embedding_activation="tanh",
            embedding_width=1,
            embedding_rate=0.3,
            muon_rate=0.5,
            muon_steps=1,
        ),
        Shape(3, (2,), loss_for(2)),
    ),
    "sparse": (TunedNetwork(hidden=(4,), scale_rate=5, sparsity=9), Shape(4, (3,), loss_for(0))),
    "lookups": (
        TunedNetwork(hidden=(4,), lookup_rate=2, weight_decay=1, views=("counts", "scaled")),
        Shape(7, (3, 11, 2, 12), loss_for(3), VIEWS),
    ),
    "positive": (TunedNetwork(hidden=(4,)), Shape(2, (), SquaredError(**POSITIVE))),
    "log link": (TunedNetwork(hidden=(4,), log_link=1.3), Shape(2, (), SquaredError(**POSITIVE))),
    "poisson": (TunedNetwork(hidden=(4,)), Shape(2, (), Tweedie(power=1, **POSITIVE))),
    "gamma": (TunedNetwork(hidden=(4,)), Shape(2, (), Tweedie(power=2, **POSITIVE))),
    "absolute": (TunedNetwork(hidden=(4,)), Shape(2, (), AbsoluteError())),
    "absolute log": (TunedNetwork(hidden=(4,), log_link=1.5), Shape(2, (), AbsoluteError(**POSITIVE))),
    "monotone": (
        TunedNetwork(hidden=(6, 5), activation="relu", embedding=WAVES, scale_rate=1),
        Shape(4, (3, 2), loss_for(2), monotone=Monotone((0,), (1,), (2,), (0,))),
    ),
    "tokens": (
        TunedNetwork(hidden=(5,), embedding=WAVES, scale_rate=1, lookup_rate=1, token_width=4),
        Shape(2, (3, 11), loss_for(3), token_counts=TEXTS),
    ),
    "tokens alone": (
        TunedNetwork(hidden=(4,), token_width=9, token_rate=0.05, token_penalty=2, token_growth=3),
        Shape(0, (), Tweedie(power=1, **POSITIVE), token_counts=TEXTS[:1]),
    ),
    "tokens, monotone": (
        TunedNetwork(hidden=(6,), activation="relu", token_width=1),
        Shape(2, (), AbsoluteError(), monotone=Monotone((0,), (1,)), token_counts=TEXTS),
    ),
    "tokens unread": (TunedNetwork(hidden=(4,)), Shape(2, (), loss_for(0), token_counts=TEXTS)),
    "muon": (TunedNetwork(hidden=(32, 5, 32), muon_rate=0.5), Shape(41, (), loss_for(0))),
    "many waves": (
        TunedNetwork(hidden=(33,), embedding=Periodic(frequencies=17, sigma=3)),
        Shape(1, (), loss_for(0)),
    ),
}
PAIRED = {  # layers that train in bfloat16 where the CPU has it
    "odd inputs": (TunedNetwork(hidden=(32,), activation="tanh", scale_rate=1), Shape(19, (), loss_for(0))),
    "two layers": (TunedNetwork(hidden=(16, 64)), Shape(2, (), loss_for(2))),
}
OTHERS = {
    "screened": (
        TunedNetwork(hidden=(4,), embedding=WAVES, embedding_width=2, scale_rate=1, screening=1),
        Shape(300, (3,), loss_for(0)),
    ),
    "many tokens": (
        TunedNetwork(hidden=(4,), token_width=4, average=0),
        Shape(1, (), loss_for(0), token_counts=(TokenCount(2_000, 3),)),
    ),
    "many levels": (
        TunedNetwork(hidden=(4,), lookup_rate=1, weight_decay=1),
        Shape(1, (65_535,), loss_for(0)),
    ),
}
every_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(autouse=True)
def float32_products(monkeypatch):
    monkeypatch.setenv("NEURALBAG_BFLOAT16", "0")


def random_tokens(rng, n_rows, count):
    rows, ids = np.nonzero(rng.random((n_rows, count.n_tokens)) < count.per_row / count.n_tokens)
    spans = rng.permutation(spans_of(np.bincount(rows, minlength=n_rows)))
    return Tokens(spans[:, None], ids.astype(np.uint32), rng.normal(0.3, 0.5, len(ids)).astype(np.float32))


def token_matrices(examples, layout):
    (spans, ids, values), matrices = examples.inputs.tokens, []
    for column, count in enumerate(layout.shape.token_counts):
        matrices.append(np.zeros((len(spans), count.n_tokens)))
        for line, (start, stop) in zip(matrices[-1], spans[:, column], strict=True):
            line[ids[start:stop]] = values[start:stop]
    return matrices


def problem(case, n_trained, n_oob=37, n_bags=1):
    network, shape = (CASES | PAIRED | OTHERS)[case]
    rng, n_rows = np.random.default_rng(0), n_trained + n_oob
    codes = rng.integers(np.array(shape.n_levels, int) + 1, size=(n_rows, len(shape.n_levels)))
    inputs = Inputs(rng.normal(size=(n_rows, shape.n_numbers)).astype(np.float32), codes.astype(np.uint16))
    targets = rng.integers(shape.n_outputs, size=n_rows) if shape.n_outputs > 1 else rng.normal(size=n_rows)
    targets = np.exp(targets) if getattr(shape.loss, "positive", False) else targets
    tokens = side_by_side([random_tokens(rng, n_rows, count) for count in shape.token_counts])
    inputs = inputs._replace(tokens=tokens)
    examples = TrainingArrays(
        inputs, targets.astype(np.float32), rng.uniform(0.2, 2, n_rows).astype(np.float32)
    )
    counts = np.array(
        [rng.permutation(np.r_[rng.integers(1, 4, n_trained), [0] * n_oob]) for _ in range(n_bags)]
    )
    layout = lay_out(network, shape)
    state = first_state(layout, counts.astype(np.uint8), counts == 0, np.ones(shape.n_outputs), (0,))
    layout.layers[-1].matrices(state.arrays[:, WEIGHTS])[:] *= 10  # or the gradients below it are tiny
    for table in layout.token_tables:
        state.arrays[:, WEIGHTS, table.weights] = rng.normal(0, 0.3, table.n_tokens * table.width)
    return examples, layout, state


def reference_sums(examples, layout, weights, rows):
    matrices = [matrix[rows] for matrix in token_matrices(examples, layout)]
    return reference.token_sums(layout.network, layout.shape, weights, matrices)


def reference_gradient(examples, layout, state, weights, rows, of=reference.gradient):
    (numbers, codes, *_), row_weights = examples.inputs, examples.weights * state.counts[0]
    columns = numbers[rows].astype(float), codes[rows], examples.targets[rows], row_weights[rows]
    return of(
        layout.network, layout.shape, weights, *columns, reference_sums(examples, layout, weights, rows)
    )


@pytest.mark.parametrize(
    ("case", "n_rows"),
    [(case, 33) for case in CASES]
    + [("paper", n) for n in (1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 511, 512, 513, 1100)]
    + [("everything", 530)],
)
def test_gradient_matches_reference(case, n_rows):
    examples, layout, state = problem(case, n_rows)
    expected = reference_gradient(
        examples, layout, state, state.arrays[0, WEIGHTS].astype(float), state.order[0]
    )
    expected[: layout.adam_from] = 0  # these lookup tables keep no momentum; their updates are tested below
    advance(examples, layout, state, ChunkPlan(n_rows, 1, 1))
    found = state.arrays[0, MOMENT, : layout.tokens_at] / 0.1
    assert_allclose(found, expected[: layout.tokens_at], atol=2e-4 * np.abs(expected).max())


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this CPU, or this lane count, has no bfloat16 products")
@pytest.mark.parametrize("case", PAIRED)
@pytest.mark.parametrize("n_rows", [1, 33, 70])
def test_bfloat16_gradient_matches_reference_to_its_precision(case, n_rows, monkeypatch):
    monkeypatch.delenv("NEURALBAG_BFLOAT16")
    examples, layout, state = problem(case, n_rows)
    start = state.arrays[0, WEIGHTS].astype(float)
    expected = reference_gradient(examples, layout, state, start, state.order[0])
    advance(examples, layout, state, ChunkPlan(n_rows, 1, 1))
    for layer in layout.layers:
        found, wanted = state.arrays[0, MOMENT, layer.weights] / 0.1, expected[layer.weights]
        assert 1e-5 < np.abs(found - wanted).max() / np.abs(wanted).max() < 2e-2


@every_case
@pytest.mark.parametrize("batch", [10, 30])
def test_updates_match_reference(case, batch):
    examples, layout, state = problem(case, 30)
    start = state.arrays[0, WEIGHTS].astype(float)
    _, chunk = advance(examples, layout, state, ChunkPlan(batch, 3, 1))
    batches = np.resize(state.order[0], (3, batch))  # after one epoch, the order is the order of drawing

    def gradient_at(weights, step):
        return reference_gradient(examples, layout, state, weights, batches[step])

    def step_tokens(t, weights):
        deltas = reference_gradient(examples, layout, state, weights, batches[t - 1], reference.token_deltas)
        return tables.step(t, weights, batches[t - 1], deltas)

    if layout.token_tables:
        tables = reference.TokenTables(layout.network, layout.shape, token_matrices(examples, layout), 30)
    weights, average = reference.adamw(
        layout.network,
        layout.shape,
        start,
        gradient_at,
        examples.inputs.codes[batches],
        weight_bounds(layout),
        step_tokens if layout.token_tables else None,
    )
    # Adam divides by the gradient's size, so a gradient near zero magnifies its own rounding.
    assert np.quantile(np.abs(state.arrays[0, WEIGHTS] - weights), 0.98) < 2e-5
    assert_allclose(state.arrays[0, WEIGHTS], weights, atol=1e-3)
    assert np.quantile(np.abs(chunk.weights[0, 0] - average), 0.98) < 2e-5


@every_case
@pytest.mark.parametrize("n_oob", [1, 32, 300])
def test_checks_and_predictions_match_reference(case, n_oob):
    examples, layout, state = problem(case, 40, n_oob, n_bags=2)
    _, chunk = advance(examples, layout, state, ChunkPlan(16, 2, 2))
    for bag, rows in enumerate(state.oob_rows):
        totals = np.zeros((2, n_oob, layout.shape.n_outputs))
        add_outputs(layout, chunk.weights[bag], np.ones(2), np.arange(2), examples.inputs, rows, totals)
        assert_array_equal(totals, chunk.outputs[bag])
        (numbers, codes, *_), weights = examples.inputs.take(rows), state.arrays[bag, AVERAGE].astype(float)
        sums = reference_sums(examples, layout, weights, rows)
        expected = reference.outputs(layout.network, layout.shape, weights, numbers, codes, sums)
        assert_allclose(totals[1], expected, atol=3e-5)


@every_case
@pytest.mark.parametrize("batch", [7, 50])
def test_neither_chunks_nor_neighbouring_bags_change_a_network(case, batch):
    examples, layout, together = problem(case, 50, n_bags=3)
    advance(examples, layout, together, ChunkPlan(batch, 4, 6))
    _, _, apart = problem(case, 50, n_bags=3)
    for n_checks in (1, 2, 3):
        for bag in range(3):
            advance(examples, layout, apart.part(slice(bag, bag + 1)), ChunkPlan(batch, 4, n_checks))
    assert_array_equal(apart.arrays, together.arrays)


def test_each_epoch_is_a_new_shuffle_of_the_bag():
    examples, layout, state = problem("paper", 100)
    rows, orders = state.order[0].copy(), set()
    for _ in range(3):
        advance(examples, layout, state, ChunkPlan(20, 5, 1))
        assert_array_equal(np.sort(state.order[0]), rows)
        orders.add(state.order.tobytes())
    assert len(orders) == 3


def test_the_callers_float_mode_is_restored():
    advance(*problem("paper", 10), ChunkPlan(10, 1, 1))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_levels_that_no_row_has_decay_once_in_a_period_by_as_much_as_at_each_step():
    examples, layout, state = problem("many levels", 30)
    unused = np.setdiff1d(np.arange(65_535), examples.inputs.codes[:, 0] - 1)
    before = state.arrays[0, WEIGHTS, layout.categories[0].weights].reshape(-1, 8)[unused]
    _, chunk = advance(examples, layout, state, ChunkPlan(10, 16, 2))  # the period is 17
    after = state.arrays[0, WEIGHTS, layout.categories[0].weights].reshape(-1, 8)[unused]
    assert_allclose(after, before * 0.99**17, rtol=1e-5)
    averages = chunk.weights[0, :, layout.categories[0].weights].reshape(2, -1, 8)[:, unused]
    assert_allclose(averages, [before, after], rtol=1e-5)


def test_tokens_that_no_row_has_decay_once_in_a_period():
    examples, layout, state = problem("many tokens", 30)
    unused, table = np.setdiff1d(np.arange(2_000), examples.inputs.tokens.ids), layout.token_tables[0]
    before = state.arrays[0, WEIGHTS, table.weights].reshape(-1, 4)[unused]
    _, chunk = advance(examples, layout, state, ChunkPlan(10, 13, 1))  # one period
    rate = 0.2 / (1 + 0.2 * (1 + 20 * np.abs(before)))
    expected = before / (1 + rate * 12 * 13 * 10 / 30)
    assert_allclose(chunk.weights[0, 0, table.weights].reshape(-1, 4)[unused], expected, rtol=1e-5)


def test_a_batch_of_several_slabs_takes_one_step_on_its_tokens():
    examples, layout, state = problem("tokens alone", 600)
    weights, rows, matrices = (
        state.arrays[0, WEIGHTS].astype(float),
        state.order[0],
        token_matrices(examples, layout),
    )
    tables = reference.TokenTables(layout.network, layout.shape, matrices, 600)
    tables.overlaps = reference.TokenTables(layout.network, layout.shape, [matrices[0][::2]], 600).overlaps
    tables.step(
        1, weights, rows, reference_gradient(examples, layout, state, weights, rows, reference.token_deltas)
    )
    advance(examples, layout, state, ChunkPlan(600, 1, 1))
    assert_allclose(state.arrays[0, WEIGHTS, layout.tokens_at :], weights[layout.tokens_at :], atol=1e-5)


def first_scales(examples, layout, state):
    screen(examples, layout, state)
    return layout.scales.matrices(state.arrays[0, WEIGHTS])[:, 0, 0].copy()


def test_screening_finds_a_line_a_bend_and_a_weak_column_behind_them():
    examples, layout, state = problem("screened", 150)
    x = examples.inputs.numbers
    examples.targets[:] = 8 * x[:, 5] + 8 * np.abs(x[:, 70]) + x[:, 200] + 0.1 * examples.targets
    scales = first_scales(examples, layout, state)
    assert set(np.argsort(scales[:300])[-3:]) == {5, 70, 200}
    assert np.median(scales[:300]) < 0.1
    assert_array_equal(scales[300:], [1, 1, 1, *scales[:300].repeat(2)])


def test_screening_sees_no_row_out_of_the_bag():
    expected = first_scales(*problem("screened", 50))
    examples, layout, state = problem("screened", 50)
    examples.targets[state.oob_rows[0]] = examples.inputs.numbers[state.oob_rows[0]] = 1e3
    assert_array_equal(first_scales(examples, layout, state), expected)


@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_screening_keeps_every_scale_when_the_target_is_constant(n_rows):
    examples, layout, state = problem("screened", n_rows)
    examples.targets[:] = 2
    assert_allclose(first_scales(examples, layout, state), 1)


def test_a_steps_cost_follows_the_batch_and_not_the_levels():
    network = TunedNetwork(lookup_rate=1)
    few, many = (lay_out(network, Shape(2, (n_levels,), loss_for(0))) for n_levels in (12, 65_535))
    assert few.step_cost(128) == many.step_cost(128) < few.step_cost(256) / 1.8


@pytest.mark.parametrize("case", [name for name, (network, _) in CASES.items() if not network.token_width])
def test_the_onnx_form_matches_reference(case):
    runtime = pytest.importorskip("onnxruntime")
    from neuralbag._model.onnx.columns import Encoded
    from neuralbag._model.onnx.graph import FLOAT, Graph, integers
    from neuralbag._model.onnx.networks import _run

    examples, layout, state = problem(case, 5, n_bags=2)
    (numbers, codes, *_), weights, graph = examples.inputs, state.arrays[:, WEIGHTS], Graph([])
    inputs = Encoded(
        [graph.constant(numbers.T[None, None])],
        [graph.constant(column.astype(np.int64)) for column in codes.T],
        graph.constant(np.zeros((1, 1, 1, len(numbers)), np.float32)),
    )
    graph.output("z", _run(graph, layout, weights, inputs).op("Reshape", integers(-1)), FLOAT)
    [z] = runtime.InferenceSession(graph.to_bytes({})).run(None, {})
    z = z.reshape(2, -1, len(numbers)).swapaxes(1, 2)
    expected = [reference.last_layer(layout.network, layout.shape, own, numbers, codes) for own in weights]
    assert_allclose(z, expected, atol=3e-5)
