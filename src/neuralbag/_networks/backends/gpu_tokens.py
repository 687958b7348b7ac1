"""Token tables in PyTorch, for many bags at once, as in tokens.py."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..layout import Layout, TokenTable
from ..state import AVERAGE, MOMENT, SQUARE, TINY, WEIGHTS, optimiser_for
from ..tokens import sweep_period


class Entries(NamedTuple):
    """Every token in one column of (n_bags, n_rows) cells."""

    n_rows: int
    bags: Tensor
    rows: Tensor
    ids: Tensor
    values: Tensor  # (n_entries, 1)


def entries_of(spans: Tensor, ids: Tensor, values: Tensor, n_entries: int) -> Entries:
    """`spans` is (n_bags, n_rows, 2). To count their entries here would wait for the device."""
    n_rows, (starts, stops) = spans.shape[1], spans.flatten(0, 1).unbind(1)
    cells = torch.repeat_interleave(stops - starts, output_size=n_entries)
    places = torch.arange(len(cells), device=spans.device) + (stops - (stops - starts).cumsum(0))[cells]
    return Entries(n_rows, cells // n_rows, cells % n_rows, ids[places].long(), values[places, None])


def _lines(table: TokenTable, weights: Tensor) -> Tensor:
    return weights[:, table.weights].unflatten(1, (table.n_tokens, table.width))


def token_sums(layout: Layout, weights: Tensor, entries: Sequence[Entries]) -> list[Tensor]:
    """For each table, the (n_bags, n_rows, width) that it feeds."""
    sums = []
    for table, (n_rows, bags, rows, ids, values) in zip(layout.token_tables, entries, strict=True):
        zeros = weights.new_zeros(len(weights), n_rows, table.width)
        sums.append(
            zeros.index_put_((bags, rows), _lines(table, weights)[bags, ids] * values, accumulate=True)
        )
    return sums


def step_tokens(
    layout: Layout, arrays: Tensor, entries: Sequence[Entries], sums: Sequence[Tensor], progress: Any
) -> None:
    """`sums` have the gradients of the batch's mean loss.

    `progress` is as in the kernel, with each bag's (n_bags, 1) number of rows before its share.
    """
    step, batch, n_rows, share, fresh = progress
    optimiser = optimiser_for(layout)
    beta, rate, penalty = optimiser.square_average, optimiser.token_rate, optimiser.token_penalty
    for table, own_sums, (_, bags, rows, ids, values) in zip(layout.token_tables, sums, entries, strict=True):
        whole = arrays[..., table.weights_at : table.padded_stop]
        weights, average, rates, squares = (whole[:, i] for i in (WEIGHTS, AVERAGE, MOMENT, SQUARE))
        deltas = own_sums.grad * n_rows[..., None]
        squares[:, -1:].lerp_(deltas.square().sum((1, 2))[:, None] / n_rows, 1 - beta)
        usual = (squares[:, -1:] / (1 - beta**step)).sqrt() + TINY

        period = sweep_period(weights.shape[1], batch)
        if (step - 1) % period == 0:
            grown = weights.abs() * optimiser.token_growth + 1
            own = rate / (grown * (squares * n_rows + 1) * rate + 1)
            weights /= own * (penalty * share * period) + 1
            rates[:] = own * grown
            average.lerp_(weights, min(fresh * period, 1))

        changes = (
            _lines(table, arrays[:, MOMENT])[bags, ids] * (deltas / usual[..., None])[bags, rows] * values
        )
        # By flat places: to add into a view that is not contiguous, a GPU first copies all of it.
        firsts = bags * arrays.stride(0) + WEIGHTS * arrays.stride(1) + table.weights_at + ids * table.width
        places = firsts[:, None] + torch.arange(table.width, device=arrays.device)
        arrays.view(-1).index_put_((places,), -changes, accumulate=True)
