"""What a model remembers of its training file, so that other files are read the same way."""

from msgspec import Struct
from msgspec.structs import replace

from .columns import AnyColumn, Exposure, Number, Scaled
from .encoding import Columns, Encoding


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    fields: Columns  # the model's columns as the file spelled them
    target: AnyColumn | None = None
    separator: str | None = None
    weight: Number | None = None

    def spell(self, encoding: Encoding) -> Encoding:
        """The encoding of this file's table, knowing also how the file wrote its numbers and dates."""
        return Encoding(tuple(map(_spelled, encoding.columns, self.fields)), encoding.named)

    def with_statistics(self, encoding: Encoding) -> "Schema":
        """With what the fit learned of numbers and dates, such as whether their hours matter."""
        pairs = zip(self.spell(encoding).columns, self.fields, strict=True)
        return replace(self, fields=tuple(new if type(new) is type(old) else old for new, old in pairs))


def _spelled(column: AnyColumn, field: AnyColumn) -> AnyColumn:
    if not (isinstance(column, Scaled | Exposure) and isinstance(field, Scaled | Exposure)):
        return column
    first_year = field.spelling.first_year or column.spelling.first_year
    return replace(column, spelling=replace(field.spelling, first_year=first_year))
