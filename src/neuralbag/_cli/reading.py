"""A saved model and a file of rows for it, as `predict` and `evaluate` need them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._encoding.names import listed
from .._encoding.schema import Schema
from .._files.prediction_file import PredictionRows
from .._model.file import read_model
from .._model.model import Model
from .terminal import tell


def open_model(path: Path) -> tuple[Model, Schema]:
    saved = read_model(path)
    if saved.schema is None:  # fitted in Python
        return saved.model, Schema(saved.model.encoding.columns)
    return saved.model, saved.schema.with_statistics(saved.model.encoding)


def with_remarks(chunks: Iterable[PredictionRows]) -> Iterator[PredictionRows]:
    """Pass the chunks on, and after the last say what was odd about them."""
    unknown, first_blank, n_blank, n_without_target = Counter[str](), 0, 0, 0
    for rows in chunks:
        unknown.update(rows.n_unknown)
        first_blank = first_blank or min(rows.blank_rows, default=0)
        n_blank += len(rows.blank_rows)
        n_without_target += rows.n_without_target
        yield rows
        for note in rows.notes:
            tell(note)
    if n_without_target:
        tell(f"{n_without_target:,} row(s) without a target are left out.")
    if n_blank:
        tell(
            f"{n_blank:,} row(s), from row {first_blank}, have none of the model's cells and are predicted "
            "as all missing. Delete any that are not data."
        )
    if unknown:
        names = listed([name for name, _ in unknown.most_common()])
        tell(f"{unknown.total():,} cell(s) in {names} hold a new or rare level, which the model ignores.")
