"""One self-contained HTML page about a model: summarise, draw, render."""

from collections.abc import Sequence
from typing import Any

from .._model.model import Model
from .._utils.atomic import PathLike, replacing
from .page import render
from .pictures import draw
from .summary import summarise


def write_report(
    path: PathLike,
    model: Model,
    X: Any,
    y: Any,
    n_jobs: int | None,
    sample_weight: Any = None,
    *,
    row_numbers: Any = None,
    notes: Sequence[str] = (),
) -> None:
    """For a table read from a file, `row_numbers` says where each row stood, and `notes` how it was read."""
    if (X is None) != (y is None):
        raise ValueError("Pass both X and y of the training table or a test table, or neither.")
    summary = summarise(model, X, y, sample_weight, n_jobs)
    page = render(summary, draw(summary), row_numbers, notes)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
