"""The trainer that takes all bags of a job through each step together, as batched PyTorch products."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..._utils.arrays import Array1, Array2, Array3
from ..._utils.jit import kernel
from ..._utils.threads import slices
from ..layout import ONE_HOT
from ..screening import screen
from ..state import (
    AVERAGE,
    CURSOR,
    EPSILON,
    MOMENT,
    MOMENTUM,
    NEWTON_SCHULZ,
    SQUARE,
    STEPS,
    STREAM,
    TINY,
    WEIGHTS,
    Chunk,
    ChunkPlan,
    State,
    TrainingArrays,
    empty_chunk,
    optimiser_for,
)
from ..tokens import measure_overlaps
from ..train import draw_rows
from ..trainer import Job
from .gpu_network import BatchedNetwork, inverse_link, slopes
from .gpu_tokens import Entries, entries_of, step_tokens, token_sums

_DRAWING = draw_rows.__code__
_SLAB_UNITS = 2**26  # bags × units × rows in one pass; with what autograd keeps, about a gigabyte


@kernel(_DRAWING.co_code, _DRAWING.co_consts, CURSOR, STREAM)  # from outside the folder that names the cache
def _draw_batches(
    order: Array2[np.uint32],
    n_trained: Array1[np.int64],
    counters: Array2[np.uint64],
    rows: Array3[np.uint32],
) -> None:
    """Fill (n_bags, n_steps, batch) as the CPU trainer would. A bag no larger than a batch is taken whole."""
    for bag in range(len(rows)):
        for step in range(rows.shape[1]):
            if rows.shape[2] < n_trained[bag]:
                draw_rows(order[bag, : n_trained[bag]], counters[bag], rows[bag, step])
            else:
                for r in range(n_trained[bag]):
                    rows[bag, step, r] = order[bag, r]


class _Table(NamedTuple):
    numbers: Tensor
    codes: Tensor
    targets: Tensor
    weights: Tensor
    spans: Tensor
    ids: Tensor
    values: Tensor
    n_tokens: NDArray[np.int64]  # of each cell, kept on the host


class TorchTrainer:
    """Keeps the latest table and the running jobs on the device. After each chunk, `State` is up to date."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._data: TrainingArrays | None = None
        self._runs: dict[int, _Run] = {}  # by the id of their state, which they hold

    def advance(self, data: TrainingArrays, jobs: Sequence[Job]) -> list[tuple[State, Chunk]]:
        with torch.inference_mode(False):  # whatever the caller's mode, training needs gradients
            if data is not self._data:
                (numbers, codes, (spans, ids, values), *_), targets, weights = self._data = data
                columns = (
                    numbers,
                    codes.astype(np.int32),
                    targets,
                    weights,
                    spans,
                    ids.astype(np.int32),
                    values,
                )
                uploaded: Any = (_upload(column, self._device) for column in columns)
                self._table, self._runs = _Table._make([*uploaded, np.diff(spans)[..., 0]]), {}
            for job in jobs:
                screen(data, job.layout, job.state)
                measure_overlaps(data, job.layout, job.state)
            self._runs = {
                id(job.state): self._runs.get(id(job.state)) or _Run(self._table, job, self._device)
                for job in jobs
            }
            return [(job.state, self._runs[id(job.state)].advance(job.plan)) for job in jobs]


def _upload(array: NDArray[Any], device: str) -> Tensor:
    return torch.tensor(array, device=device)


def _levelled(x: Tensor, n_steps: int) -> Tensor:
    """Matrices with their singular values pushed toward 1."""
    (a, b, c), x = NEWTON_SCHULZ, x / (torch.linalg.matrix_norm(x, keepdim=True) + TINY)
    for _ in range(n_steps):
        gram = x.mT @ x
        x = a * x + x @ (b * gram + c * gram @ gram)
    return x


class _Run:
    """One job's bags, which are all at the same step."""

    def __init__(self, table: _Table, job: Job, device: str) -> None:
        self._table, self._layout, self._state, self._device = table, job.layout, job.state, device
        self._network, self._optimiser = BatchedNetwork(job.layout, device), optimiser_for(job.layout)
        self._bounds = _upload(self._optimiser.bounds, device)
        self._rates, self._kept = (
            _upload(self._optimiser.rates, device),
            _upload(self._optimiser.kept, device),
        )
        self._arrays, self._counts = _upload(job.state.arrays, device), _upload(job.state.counts, device)
        self._watched = _upload(job.state.oob_rows.astype(np.int64), device)

    def advance(self, plan: ChunkPlan) -> Chunk:
        state, chunk = self._state, empty_chunk(self._layout, self._state, plan)
        sizes = np.minimum(state.n_trained, plan.batch)[:, None]
        # Each place's weight in its batch's mean; 0 where a small bag's batch is padded.
        shares = _upload(((np.arange(sizes.max()) < sizes) / sizes).astype(np.float32), self._device)
        n_rows, of_bag = (
            _upload(each.astype(np.float32), self._device)
            for each in (sizes, sizes / state.n_trained[:, None])
        )
        ramp = self._optimiser.average_ramp
        drawn = np.zeros((len(sizes), plan.steps, sizes.max()), np.uint32)
        for check in range(plan.n_checks):
            _draw_batches(state.order, state.n_trained, state.counters, drawn)
            for at, rows in enumerate(_upload(drawn.astype(np.int64), self._device).unbind(1)):
                state.counters[:, STEPS] += 1
                entries, step = self._entries(rows, drawn[:, at]), int(state.counters[0, STEPS])
                sums = [
                    x.requires_grad_() for x in token_sums(self._layout, self._arrays[:, WEIGHTS], entries)
                ]
                gradient = self._gradient(rows, shares, sums)
                fresh = max(1 - self._optimiser.average, ramp / (step - 1 + ramp))
                if sums:
                    progress = step, plan.batch, n_rows, of_bag, fresh
                    step_tokens(self._layout, self._arrays, entries, sums, progress)
                if self._optimiser.adam_from:
                    self._step_lookups(gradient, rows, shares > 0)
                self._update(gradient, step, fresh)
            self._check(chunk.outputs[:, check])
            chunk.weights[:, check] = self._arrays[:, AVERAGE].cpu().numpy()
        state.arrays[:] = self._arrays.cpu().numpy()
        return chunk

    def _slabs(self, rows: Tensor) -> list[slice]:
        layout = self._layout  # a token's work stands for the memory that its entries take
        return slices(
            rows.shape[1], rows.numel() * (layout.n_units + layout.token_cost // 8) // _SLAB_UNITS + 1
        )

    def _entries(self, rows: Tensor, on_host: NDArray[Any]) -> list[Entries]:
        table, n_read = self._table, len(self._layout.token_tables)
        return [
            entries_of(table.spans[rows, j], table.ids, table.values, int(table.n_tokens[on_host, j].sum()))
            for j in range(n_read)
        ]

    def _outputs(self, weights: Tensor, rows: Tensor, sums: list[Tensor]) -> Tensor:
        return self._network(weights, self._table.numbers[rows], self._table.codes[rows], sums)

    def _gradient(self, batch: Tensor, shares: Tensor, sums: list[Tensor]) -> Tensor:
        """Of the weights before the token tables. Each of `sums` gets its own as `grad`."""
        weights = self._arrays[:, WEIGHTS, : self._layout.tokens_at].detach().requires_grad_()
        for slab in self._slabs(batch):
            rows = batch[:, slab]
            outputs = self._outputs(weights, rows, [x[:, slab] for x in sums])
            targets = self._table.targets[rows]
            row_weights = self._table.weights[rows] * self._counts.gather(1, rows) * shares[:, slab]
            outputs.backward(slopes(self._layout.head, outputs.detach(), targets) * row_weights[:, None])
        assert weights.grad is not None
        return weights.grad

    def _step_lookups(self, gradient: Tensor, rows: Tensor, real: Tensor) -> None:
        """As lookups.py does. `real` is false where a small bag's batch is padded."""
        for category in self._layout.categories:
            if category.weights_at != ONE_HOT:
                codes = self._table.codes[rows, category.column].long()
                counts = gradient.new_zeros(len(rows), category.n_levels + 1)
                counts = counts.scatter_add_(1, codes, real.float())[:, 1:, None]
                lines = gradient[:, category.weights].unflatten(1, (category.n_levels, category.width))
                n_known = counts.sum((1, 2), keepdim=True).clamp(min=1)
                size = (lines.square().sum((1, 2), keepdim=True) / (n_known * category.width)).sqrt() + TINY
                change = self._optimiser.lookup_rate * lines / (size * counts.clamp(min=1).sqrt())
                self._arrays[:, WEIGHTS, category.weights] -= change.flatten(1)

    def _update(self, gradient: Tensor, step: int, fresh: float) -> None:
        """Muon, sparsity, AdamW and the moving average."""
        arrays = self._arrays[..., : self._layout.tokens_at]
        weights, average, moment, square = (arrays[:, i] for i in (WEIGHTS, AVERAGE, MOMENT, SQUARE))
        optimiser = self._optimiser
        beta, adam = optimiser.square_average, slice(optimiser.adam_from, None)
        if optimiser.adam_from:
            lookups = slice(optimiser.adam_from)
            gradient[:, lookups] = 0
            if step % optimiser.sweep_period == 0:
                weights[:, lookups] *= self._kept[lookups]
                average[:, lookups].lerp_(weights[:, lookups], min(fresh * optimiser.sweep_period, 1))
        if optimiser.n_sparse:
            scales = weights[:, optimiser.scales_at : optimiser.scales_at + 2 * optimiser.n_sparse : 2]
            scales -= scales.clamp(-optimiser.threshold, optimiser.threshold)
        moment.lerp_(gradient, 1 - MOMENTUM)
        for first, n_in, n_out in optimiser.matrices.tolist():
            part = slice(first, first + n_in * n_out)
            ahead = moment[:, part].lerp(gradient[:, part], 1 - MOMENTUM).unflatten(1, (n_in, n_out))
            levelled = _levelled(ahead, optimiser.muon_steps).flatten(1)
            weights[:, part] -= optimiser.muon_rate * max(n_in, n_out) ** 0.5 * levelled
        square.mul_(beta).addcmul_(gradient, gradient, value=1 - beta)
        root = (1 - beta**step) ** 0.5
        weights[:, adam] *= self._kept[adam]
        weights.addcdiv_(
            self._rates * moment, square.sqrt().add_(EPSILON * root), value=-root / (1 - MOMENTUM**step)
        )
        if optimiser.bounds.size:
            weights.clamp_(*self._bounds)
        average[:, adam].lerp_(weights[:, adam], fresh)

    def _check(self, seen: NDArray[np.float32]) -> None:
        for slab in self._slabs(self._watched):
            weights, rows = self._arrays[:, AVERAGE], self._watched[:, slab]
            entries = self._entries(rows, self._state.oob_rows[:, slab])
            outputs = self._outputs(weights, rows, token_sums(self._layout, weights, entries))
            seen[:, slab] = inverse_link(self._layout.head, outputs).mT.cpu().numpy()
