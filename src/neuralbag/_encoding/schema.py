"""What a model remembers of its training file, so that other files are read the same way."""

from msgspec import Struct
from msgspec.structs import replace

from .columns import AnyColumn, Number, Scaled
from .encoding import Columns, Encoding


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    fields: Columns  # the model's columns as the file spelled them
    target: AnyColumn | None = None
    separator: str | None = None
    exposure: Number | None = None  # the model then predicts the target for each unit of this column

    def spell(self, encoding: Encoding) -> Encoding:
        """The encoding of this file's table, knowing also how the file wrote its numbers and dates."""
        columns = tuple(
            replace(column, spelling=field.spelling)
            if isinstance(column, Scaled) and isinstance(field, Scaled)
            else column
            for column, field in zip(encoding.columns, self.fields, strict=True)
        )
        return Encoding(columns, encoding.named)

    def with_statistics(self, encoding: Encoding) -> "Schema":
        """With what the fit learned of numbers and dates, such as whether their hours matter."""
        pairs = zip(self.spell(encoding).columns, self.fields, strict=True)
        return replace(self, fields=tuple(new if type(new) is type(old) else old for new, old in pairs))
