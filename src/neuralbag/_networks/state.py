"""Training as plain arrays: what is learned, what changes between steps, and what comes back."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._utils.arrays import Array1, Array2, Array3, Array4, Floats, ReadOnly
from .layout import COSINE, ONE_HOT, TANH, Layout
from .monotone import weight_bounds, within_bounds

MOMENTUM = 0.9  # Adam's β₁
EPSILON = 1e-8
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # Muon's polynomial
TINY = 1e-12
WEIGHTS, AVERAGE, MOMENT, SQUARE = range(4)  # along the second axis of State.arrays
STEPS, CURSOR, STREAM = range(3)  # along the second axis of State.counters

_SWEPT_PER_STEP, _LONGEST_SWEEP_PERIOD = 2**15, 64  # weights of lookup tables, and steps

MOVING = ("arrays", "counters", "order")  # the fields of a State that training changes


class TrainingArrays(NamedTuple):
    """The one copy of the table that all bags share."""

    inputs: Inputs
    targets: ReadOnly[Floats]  # (n_rows,): standardised numbers, or class codes
    weights: ReadOnly[Floats]  # (n_rows,)


class State(NamedTuple):
    """Some bags' networks of one layout, between two steps. Every field's first axis is the bag."""

    arrays: Array3[np.float32]  # (n_bags, 4, n_weights)
    counters: Array2[np.uint64]  # (n_bags, 3)
    counts: Array2[np.uint8]  # (n_bags, n_rows): a row is trained once, with its count as a weight
    order: Array2[np.uint32]  # (n_bags, most rows): the bag's distinct rows, shuffled as they are drawn
    n_trained: Array1[np.int64]  # (n_bags,)
    oob_rows: Array2[np.uint32]  # (n_bags, most out-of-bag rows): the rows that each check predicts
    n_oob: Array1[np.int64]  # (n_bags,)

    def part(self, bags: slice) -> "State":
        return State._make(field[bags] for field in self)


@dataclass(frozen=True)
class ChunkPlan:
    batch: int  # rows in a step; a bag with no more than this takes all of its rows
    steps: int  # between checks
    n_checks: int


class Chunk(NamedTuple):
    """What each check saw."""

    outputs: Array4[np.float32]  # (n_bags, n_checks, most out-of-bag rows, n_outputs); unset past n_oob
    weights: Array3[np.float32]  # (n_bags, n_checks, n_weights), averaged


def empty_chunk(layout: Layout, state: State, plan: ChunkPlan) -> Chunk:
    n_bags, most_oob = state.oob_rows.shape
    return Chunk(
        np.empty((n_bags, plan.n_checks, most_oob, layout.shape.n_outputs), np.float32),
        np.empty((n_bags, plan.n_checks, layout.n_weights), np.float32),
    )


class Optimiser(NamedTuple):
    """The settings of AdamW, the moving average, Muon, sparsity, and the lookup and token tables."""

    rates: Floats  # (tokens_at,)
    kept: Floats  # (tokens_at,): the share of each weight that its decay leaves
    square_average: float
    average: float
    average_ramp: float
    matrices: Array2[np.int64]  # where Muon steps in Adam's place: (weights_at, n_in, n_out) for each
    muon_rate: float
    muon_steps: int
    scales_at: int
    n_sparse: int  # how many scales a step moves toward 0, and by how much
    threshold: float
    adam_from: int  # as in Layout
    lookup_rate: float
    sweep_period: int  # steps from one decay and average of those tables to the next
    bounds: Array2[np.float32]  # as from `weight_bounds`
    token_rate: float
    token_penalty: float
    token_growth: float


@lru_cache(maxsize=16)
def optimiser_for(layout: Layout) -> Optimiser:
    network = layout.network
    rates, decays = np.ones(layout.tokens_at), np.ones(layout.tokens_at)
    factors = {
        "periodic": network.periodic_rate,
        "embedding": network.embedding_rate,
        "scales": network.scale_rate,
    }
    for layer, role in zip(layout.layers, layout.roles, strict=True):
        layer.matrices(rates)[:] = factors.get(role, 1)
        layer.matrices(decays)[:] = network.periodic_decay if role == "periodic" else 1
        layer.matrices(decays)[:, -1] = 0
        if role == "scales":
            layer.matrices(rates)[:, -1] = 0
    rates *= min(network.learning_rate, 1e30)  # beyond that the rate itself would overflow
    kept = np.maximum(1 - rates * decays * network.weight_decay, 0)
    matrices = []
    for layer in layout.muon_layers:
        matrices.append((layer.weights_at, layer.n_in, layer.n_out))
        layer.matrices(rates)[:, :-1] = 0
    period = min(layout.adam_from // _SWEPT_PER_STEP + 1, _LONGEST_SWEEP_PERIOD)
    rates[: layout.adam_from] = 0
    kept[: layout.adam_from] **= period
    scales = layout.scales if network.sparsity else None
    return Optimiser(
        rates.astype(np.float32),
        kept.astype(np.float32),
        network.square_average,
        network.average,
        network.average_ramp,
        matrices=np.array(matrices, np.int64).reshape(-1, 3),
        muon_rate=network.muon_rate * network.learning_rate,
        muon_steps=network.muon_steps,
        scales_at=scales.weights_at if scales else 0,
        n_sparse=scales.groups if scales else 0,
        threshold=network.sparsity * network.scale_rate * network.learning_rate,
        adam_from=layout.adam_from,
        lookup_rate=network.lookup_rate * network.learning_rate,
        sweep_period=period,
        bounds=weight_bounds(layout),
        token_rate=network.token_rate,
        token_penalty=network.token_penalty,
        token_growth=network.token_growth,
    )


def _first_weights(
    layout: Layout, baseline: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float32]:
    weights = rng.random(layout.tokens_at, np.float32) * 2 - 1
    for category in layout.categories:
        if category.weights_at != ONE_HOT:
            weights[category.weights] *= 0.1  # a rare level starts out, and stays, near "unknown"
    for layer, role in zip(layout.layers, layout.roles, strict=True):
        matrices = layer.matrices(weights)
        if layer.activation == COSINE and layout.network.embedding:
            matrices[:, 0] = rng.normal(0, layout.network.embedding.sigma, (layer.groups, layer.n_out))
        elif role == "periodic" and layout.network.embedding:
            # One step in each of equally likely stretches of a bell curve, which the logistic stands for.
            places = (np.arange(layer.n_out) + rng.random((layer.groups, layer.n_out))) / layer.n_out
            thresholds = np.arctanh(0.96 * (2 * places - 1)) * 1.15
            matrices[:, 0] = layout.network.embedding.sigma
            matrices[:, 1] = -layout.network.embedding.sigma * thresholds
        elif role == "scales":
            matrices[:, 0], matrices[:, 1] = 1, 0
        else:
            matrices *= ((3 if layer.activation == TANH else 1) / max(layer.n_in, 1)) ** 0.5
        if role == "embedding":
            matrices *= layout.network.embedding_start
    last = layout.layers[-1]
    last.matrices(weights)[0, :-1] *= 0.1  # start near the constant guess
    last.matrices(weights)[0, -1] = layout.head.first_biases(baseline)
    weights[last.weights.stop :] = 0
    lookups_end = max((c.weights.stop for c in layout.categories if c.weights_at != ONE_HOT), default=0)
    weights[lookups_end : layout.layers[0].weights_at] = 0
    return within_bounds(weights, weight_bounds(layout))


def _listed(masks: NDArray[np.bool_]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Each mask's positions, padded with zeros, and how many it has."""
    lengths = np.count_nonzero(masks, axis=1).astype(np.int64)
    positions = np.zeros((len(masks), lengths.max()), np.uint32)
    for line, mask, length in zip(positions, masks, lengths, strict=True):
        line[:length] = np.flatnonzero(mask)
    return positions, lengths


def first_state(
    layout: Layout,
    counts: NDArray[np.uint8],
    oob_rows: NDArray[np.bool_],
    baseline: NDArray[np.float64],
    seed: tuple[int, ...],
) -> State:
    """Untrained networks for bags given as (n_bags, n_rows) counts and masks; each has its own stream."""
    arrays = np.zeros((len(counts), 4, layout.n_weights), np.float32)
    counters = np.zeros((len(counts), 3), np.uint64)
    rng = np.random.default_rng(seed)
    for bag in range(len(counts)):
        arrays[bag, [WEIGHTS, AVERAGE], : layout.tokens_at] = _first_weights(layout, baseline, rng)
        counters[bag, STREAM] = rng.integers(2**63)
    return State(arrays, counters, counts, *_listed(counts > 0), *_listed(oob_rows))
