"""Give each column of a file its type, and read its cells as that type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._files.files import FileOptions
from . import text_numbers
from .schema import Field
from .text_column import TextColumn, matches
from .text_dates import check_date_format, fits_exactly, read_dates, share_of_dates
from .text_levels import match_levels

_MAY_BE_CATEGORIES = "; if the column holds categories, pass --categorical"


def infer_field(column: TextColumn, date_format: str | None) -> tuple[Field, str | None]:
    """The column's type, and a note where numbers were taken for categories."""
    name = column.name
    if not column.is_text:
        return Field(name, "date" if pa.types.is_timestamp(column.cells.type) else "number"), None
    sample = column.sample
    if not len(sample):
        return Field(name, "category"), None
    if matches(sample, "(?i)^(true|false)$").all() and text_numbers.is_truth(column.present()):
        return Field(name, "boolean"), None
    unit = text_numbers.find_unit(sample)
    numeric = text_numbers.is_number(sample, unit)
    if numeric.all():
        dated = date_format is not None and fits_exactly(sample, date_format)
    else:
        dated = share_of_dates(sample, date_format) > 0.5
    if dated:
        return Field(name, "date"), None
    n_numbers, n_words = (len(pc.unique(sample.filter(mask))) for mask in (numeric, ~numeric))
    if numeric.mean() <= 0.5 and not (n_numbers >= 10 and n_words <= 3):
        return Field(name, "category"), None
    if reason := _why_codes(sample, numeric, n_numbers, n_words):
        return Field(name, "category"), f"Column {name!r} is read as categories, because {reason}."
    return Field(name, "number", unit=unit), None


def _why_codes(sample: Any, numeric: NDArray[np.bool_], n_numbers: int, n_words: int) -> str | None:
    """Why a column of mostly numbers is not one of quantities. Without a reason, its words are errors."""
    if matches(sample.filter(numeric), r"\d[.,]\d").any():
        return None
    padded = matches(sample, r"^0\d+$")
    if padded.mean() >= 0.05 or (padded.any() and len(pc.unique(pc.utf8_length(sample))) == 1):
        return f"{sample.filter(padded)[0].as_py()!r} has a leading zero"
    words = sample.filter(~numeric)
    if n_words:
        many = n_words >= max(20, 0.1 * n_numbers)  # ticket numbers, some with letters
        rarest = pc.min(pc.value_counts(words).field("counts")).as_py()
        scale = n_numbers + n_words <= 12 and rarest >= max(3, 0.05 * len(sample))  # 0, 1, 2, 3+
        if many or scale:
            return f"it holds {words[0].as_py()[:60]!r} beside its numbers"
    return None


class CellReader:
    """Reads the columns of one file, and holds its later chunks to what the earlier ones showed."""

    def __init__(self, options: FileOptions, separator: str | None, like_training: bool | None) -> None:
        """`like_training` says if the training file had the same separator; None while reading that file."""
        if options.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is {options.decimal!r}. Pass a point or a comma.")
        if options.date_format is not None:
            check_date_format(options.date_format)
        self._options, self._separator, self._like_training = options, separator, like_training
        self._advice = _MAY_BE_CATEGORIES if like_training is None else ""
        self._shown: dict[str, str | None] = {}  # decimal marks that columns have shown
        self._settled: dict[str, Field] = {}

    def survey(self, columns: Sequence[tuple[TextColumn, Field]]) -> None:
        """Look for decimal marks, before reading: one column's 12,5 settles another's 1.234."""
        for column, field in columns:
            if field.kind == "number" and column.is_text and not self._shown.get(field.name):
                self._shown[field.name] = text_numbers.shown_mark(column.sample, field.unit)

    def read(self, column: TextColumn, field: Field) -> tuple[Any, Field]:
        """The values, and the field with the spelling that this file has."""
        if field.kind == "category":
            return match_levels(column, field.levels), field
        read = self._dates if field.kind == "date" else self._numbers
        values, self._settled[field.name] = read(column, field)
        return values, self._settled[field.name]

    def _dates(self, column: TextColumn, field: Field) -> tuple[Any, Field]:
        earlier = self._settled.get(field.name, field)
        if date_format := self._options.date_format or earlier.date_format:
            check_date_format(date_format)
        moments, date_format = read_dates(column, date_format, self._advice)
        return moments, replace(field, date_format=date_format)

    def _numbers(self, column: TextColumn, field: Field) -> tuple[NDArray[np.float64], Field]:
        numbers, decimal, marks = text_numbers.typed_numbers(column), None, ""
        if numbers is None:
            text = column.present()
            if field.kind == "boolean":
                text = text_numbers.truth_as_digits(text)
            if field.unit == "%":
                column.refuse(matches(text, "[^%]$"), "has no % sign, and the column is in percent. Add it.")
            earlier = self._settled.get(field.name)
            marks = text_numbers.marks_in(text, field.unit)
            decimal = (earlier and earlier.decimal) or (
                self._decimal(column, text, field, marks) if marks else None
            )
            numbers = text_numbers.parse_numbers(text, decimal or ".", field.unit)
            self._refuse_unread(column, text, numbers, field.unit, decimal)
        column.refuse(np.isinf(numbers), "is infinite. Use a finite number, or leave the cell empty.")
        return numbers, replace(field, decimal=decimal, marks=marks)

    def _decimal(self, column: TextColumn, text: Any, field: Field, marks: str) -> str | None:
        """The decimal mark by the flag, the column, the other columns, the training file, or custom."""
        own = (
            self._options.decimal or self._shown.get(field.name) or text_numbers.shown_mark(text, field.unit)
        )
        if own:
            return own
        others = set(self._shown.values()) - {None}
        if others == {"."} or (others == {","} and self._separator != ","):  # there, "1,2" may be a list
            return others.pop()
        if self._like_training and field.decimal and set(marks) <= set(field.marks):
            return field.decimal
        if marks == "." and not others and self._separator != ";":
            return "."
        column.refuse(
            matches(text, "[.,]") & text_numbers.is_number(text, field.unit),
            "could have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,",
        )
        return None

    def _refuse_unread(
        self, column: TextColumn, text: Any, numbers: NDArray[np.float64], unit: str, decimal: str | None
    ) -> None:
        unread = np.isnan(numbers) & np.asarray(text.is_valid())
        if unread.any():
            column.refuse(
                unread & ~text_numbers.is_number(text, unit),
                f"is not a number. Correct the cell or leave it empty{self._advice}.",
            )
            column.refuse(
                unread, f"is not a number with the decimal mark {decimal!r}. Correct it, or pass --decimal."
            )
