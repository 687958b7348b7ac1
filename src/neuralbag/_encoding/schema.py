"""What a model remembers of its training file, so that other files are read the same way."""

from dataclasses import dataclass, replace
from typing import Any

from .columns import is_text_list
from .encoding import Encoding
from .frames import MAX_COLUMNS

KINDS = ("number", "boolean", "date", "category")


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # one of KINDS
    levels: tuple[str, ...] = ()  # those that repeat, in the model's spelling
    unit: str = ""  # what stood beside the numbers
    decimal: str | None = None  # with `marks`, settles a 1,234 that a later file cannot settle itself
    marks: str = ""  # which of the point and the comma stood in the numbers
    date_format: str | None = None  # settles day and month


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]  # the model's columns, in its order
    target: Field | None = None
    separator: str | None = None

    @classmethod
    def from_encoding(cls, encoding: Encoding) -> "Schema":
        """For a model fitted in Python. Constant and empty columns are read as text, which never fails."""
        return cls(
            tuple(
                Field(column.name, column.kind if column.kind in KINDS else "category", column.levels)
                for column in encoding.columns
            )
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "fields": list(map(_field_to_json, self.fields)),
            "target": self.target and _field_to_json(self.target),
            "separator": self.separator,
        }

    @classmethod
    def from_json(cls, entries: Any) -> "Schema":
        """The inverse of `to_json`, raising ValueError for anything that it could not have written."""
        if not (
            isinstance(entries, dict)
            and entries.keys() == {"fields", "target", "separator"}
            and type(entries["fields"]) is list
            and 1 <= len(entries["fields"]) <= MAX_COLUMNS
            and isinstance(entries["separator"], str | None)
        ):
            raise ValueError("A stored schema must have 'fields', 'target' and 'separator'.")
        fields = tuple(map(_field_from_json, entries["fields"]))
        if len({field.name for field in fields}) < len(fields):
            raise ValueError("A stored schema has two fields of one name.")
        target = None if entries["target"] is None else _field_from_json(entries["target"])
        return cls(fields, target, entries["separator"])


def _field_to_json(field: Field) -> dict[str, Any]:
    return vars(field) | {"levels": list(field.levels)}


def _field_from_json(entries: Any) -> Field:
    if not (
        isinstance(entries, dict)
        and entries.keys() == Field.__dataclass_fields__.keys()
        and type(entries["name"]) is type(entries["unit"]) is str
        and entries["kind"] in KINDS
        and is_text_list(entries["levels"])
        and entries["decimal"] in (None, ".", ",")
        and entries["marks"] in ("", ".", ",", ".,")
        and isinstance(entries["date_format"], str | None)
    ):
        raise ValueError("A stored schema has an invalid field.")
    return replace(Field(**entries), levels=tuple(entries["levels"]))
