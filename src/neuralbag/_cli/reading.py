"""A saved model and a file of rows for it, as `predict` and `evaluate` need them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._encoding.inputs import Inputs
from .._encoding.names import listed
from .._encoding.schema import Schema
from .._files.prediction_file import PredictionRows
from .._model.file import read_model
from .._model.model import Model
from .._model.unusable import LEAST_ROWS
from .terminal import tell


def open_model(path: Path) -> tuple[Model, Schema]:
    saved = read_model(path)
    if saved.schema is None:  # fitted in Python
        return saved.model, Schema(saved.model.encoding.columns)
    return saved.model, saved.schema.with_statistics(saved.model.encoding)


class Complaints:
    """Encodes a file's chunks, and tells of the columns that are unusable in most of its rows."""

    def __init__(self, model: Model) -> None:
        self._model, self._n_rows, self._n_unusable = model, 0, Counter[str]()
        self._words: dict[str, str] = {}

    def encode(self, rows: PredictionRows) -> Inputs:
        inputs = self._model.encode(rows.X)
        self._n_rows += inputs.n_rows
        if inputs.n_rows >= LEAST_ROWS:
            found = self._model.batch_check.complaints(rows.X, inputs)
            self._n_unusable.update(dict.fromkeys(found, inputs.n_rows))
            self._words = found | self._words
        return inputs

    def tell(self) -> None:
        for name, n_rows in self._n_unusable.items():
            if 2 * n_rows > self._n_rows:
                words = self._words[name]
                tell(words if n_rows == self._n_rows else words.replace("in every row", "in most rows"))


def with_remarks(chunks: Iterable[PredictionRows]) -> Iterator[PredictionRows]:
    """Pass the chunks on, and after the last say what was odd about them."""
    unknown, first_blank, n_blank, left_out = Counter[str](), 0, 0, Counter[str]()
    n_empty = 0
    for rows in chunks:
        unknown.update(rows.n_unknown)
        first_blank = first_blank or min(rows.blank_rows, default=0)
        n_blank += len(rows.blank_rows)
        n_empty += int(rows.is_empty.sum())
        left_out.update({"without a target": rows.n_without_target, "of weight 0": rows.n_without_weight})
        yield rows
        for note in rows.notes:
            tell(note)
    for which, n_rows in (+left_out).items():
        tell(f"{n_rows:,} row(s) {which} are left out.")
    if n_empty:
        tell(f"{n_empty:,} row(s) within the table are empty, and get no prediction.")
    if n_blank:
        tell(
            f"{n_blank:,} row(s), from row {first_blank}, have none of the model's cells and are predicted "
            "as all missing. Delete any that are not data."
        )
    if unknown:
        names = listed([name for name, _ in unknown.most_common()])
        tell(f"{unknown.total():,} cell(s) in {names} hold a new or rare level, which the model ignores.")
