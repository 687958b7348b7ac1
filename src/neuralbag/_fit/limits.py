"""Refuse a fit that is too large, before it allocates. docs/limits.md states the figures."""

from math import exp

from .._encoding.encoding import Encoding
from .._networks.layout import Layout
from .._utils.memory import machine_memory
from .dataset import Dataset
from .plan import Plan

MAX_CLASSES = 4_096
MAX_WEIGHTS = 10**8  # in one network
MAX_BAGS = 10_000
_LITTLE_MEMORY = 10**7  # bytes; asking the system would take longer than a small fit's first epoch


def check_classes(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The target has {n_classes:,} classes and the limit is {MAX_CLASSES:,}. Merge the rare ones or, "
            "if it is a quantity, use regression."
        )


def check_table(n_rows: int, encoding: Encoding, n_outputs: int) -> None:
    _check_memory(
        _table_bytes(n_rows, encoding.n_numbers, len(encoding.n_levels), n_outputs),
        f"{n_rows:,} rows of {len(encoding.columns):,} columns and {n_outputs:,} output(s)",
        "Use fewer rows, columns or classes",
    )


def check_plan(data: Dataset, plan: Plan) -> None:
    largest, n_bags = max(_layouts(plan), key=lambda layout: layout.n_weights), _first_wave(plan)
    if largest.n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"The network {largest.network} has {largest.n_weights:,} weights on this table and the limit is "
            f"{MAX_WEIGHTS:,}. Use narrower layers or fewer columns."
        )
    if n_bags > MAX_BAGS:
        raise ValueError(f"n_estimators is {n_bags:,} and the limit is {MAX_BAGS:,}. Use fewer, or 'auto'.")
    _check_memory(
        memory_needed(data, plan),
        f"{n_bags:,} bags of networks with up to {largest.n_weights:,} weights, on {data.n_rows:,} rows,",
        "Use a smaller n_estimators, smaller networks, or fewer rows or columns",
    )


def memory_needed(data: Dataset, plan: Plan) -> int:
    """About the most bytes held up to the end of the first wave, beside the caller's own table."""
    shape, n_bags = plan.candidates[0].layout.shape, _first_wave(plan)
    share = exp(-1) if plan.settings.sampling == "bootstrap" else 1 / plan.n_folds
    n_scored = share * len(data.scored)  # by each bag

    def network_bytes(layout: Layout) -> float:
        # Adam's four arrays, the best weights and a check's; the order of the rows; the predictions.
        return 26 * layout.n_weights + 4 * data.n_rows + n_scored * (24 + 16 * shape.n_outputs)

    each = sorted(map(network_bytes, _layouts(plan)), reverse=True)
    training = n_bags * sum(each[: plan.n_winners])
    if plan.n_winners:
        training = max(training, plan.recipe.race_folds * sum(each))
    bags = n_bags * (4 * data.n_rows + n_scored * (64 + 32 * shape.n_outputs))
    table = _table_bytes(data.n_rows, shape.n_numbers, len(shape.n_levels), shape.n_outputs)
    table += data.inputs.tokens.nbytes
    return int(table + bags + training + 8 * sum(layout.n_weights for layout in _layouts(plan)))


def _layouts(plan: Plan) -> list[Layout]:
    return [candidate.layout for candidate in plan.candidates]


def _first_wave(plan: Plan) -> int:
    return min(plan.wave_size, plan.max_bags)


def _table_bytes(n_rows: int, n_numbers: int, n_codes: int, n_outputs: int) -> int:
    return n_rows * (4 * n_numbers + 2 * n_codes + 24 * n_outputs + 64)


def _check_memory(needed: int, what: str, remedy: str) -> None:
    if needed > _LITTLE_MEMORY and needed > (present := machine_memory()):
        raise ValueError(
            f"{what} need about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB. {remedy}."
        )
