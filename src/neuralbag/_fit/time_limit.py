"""Keep a time limit. Training can stop at any check, but what comes before and after it cannot.

The speeds are those of a core of 2020 with AVX2.
"""

from .._encoding.encoding import count_letters
from .._encoding.frames import Table
from .dataset import Dataset
from .plan import Plan
from .settings import Settings

WORK_PER_SECOND = 1.4e10  # of one thread
_SECONDS_PER_COLUMN, _SECONDS_PER_CELL, _SECONDS_PER_OUTPUT = 2e-4, 3e-8, 1e-7
_SECONDS_PER_LETTER = 7e-8
_GRACE = 1.0  # seconds


def check_time_limit(limit: float | None, table: Table, settings: Settings, n_outputs: int) -> None:
    """Before any work, refuse a limit that even the least effort would miss by far."""
    if limit is None:
        return
    n_rows, n_columns = table.n_rows, table.cells_per_row
    least = n_columns * (_SECONDS_PER_COLUMN + n_rows * _SECONDS_PER_CELL) + closing_seconds(
        n_rows, n_outputs
    )
    n_letters = 0
    if least <= limit + _GRACE:
        n_letters = count_letters(table, settings.categorical_features, settings.text_features)
    if (least := least + n_letters * _SECONDS_PER_LETTER) > limit + _GRACE:
        text = f", with {n_letters:,} letters of text," * bool(n_letters)
        raise ValueError(
            f"time_limit={limit:g} is too short: {n_rows:,} rows of {n_columns:,} columns and {n_outputs:,} "
            f"output(s){text} need about {least:.0f} s or more. Allow more time, or use fewer columns "
            "or classes."
        )


def closing_seconds(n_rows: int, n_outputs: int) -> float:
    """For the blend, the estimate and each row's out-of-bag prediction."""
    return n_rows * n_outputs * _SECONDS_PER_OUTPUT


def starts_in_time(data: Dataset, plan: Plan, seconds: float, n_threads: int) -> bool:
    """Whether the first checks of the race and of the first wave, which cannot be cut short, leave time."""
    works = sorted((candidate.check_work for candidate in plan.candidates), reverse=True)
    work = min(plan.wave_size, plan.max_bags) * sum(works[: plan.n_winners]) + sum(works) * bool(
        plan.n_winners
    )
    spare = seconds - closing_seconds(data.n_rows, data.shape.n_outputs)
    return work / (WORK_PER_SECOND * n_threads) < max(spare / 3, _GRACE / 2)
