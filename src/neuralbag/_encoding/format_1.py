"""The columns of a format 1 model file, as format 2 has them."""

from typing import Any

_SHARED = ["name", "kind", "n_missing", "n_distinct", "looks_like_identifier"]
_OWN = {"number": ["scaling"], "boolean": ["scaling"], "date": ["scaling", "cycles", "zoned"]}


def upgrade_columns(encoding: Any, schema: Any) -> tuple[Any, Any]:
    encoding = {"named": encoding["named"], "columns": [_column(column) for column in encoding["columns"]]}
    if schema is not None:
        fields, target = [_field(field) for field in schema["fields"]], schema["target"]
        schema = {"fields": fields, "target": target and _field(target), "separator": schema["separator"]}
    return encoding, schema


def _column(old: Any) -> dict[str, Any]:
    new = {key: old[key] for key in _SHARED + _OWN.get(old["kind"], [])}
    # These models gave another spelling of a level no code, and their answers must stay.
    return new | {"levels": old["levels"], "exact": True} if old["kind"] == "category" else new


def _field(old: Any) -> dict[str, Any]:
    spelling = {key: old[key] for key in ("unit", "decimal", "marks", "date_format")}
    own = {"levels": old["levels"]} if old["kind"] == "category" else {"spelling": spelling}
    return {"name": old["name"], "kind": old["kind"], **own}
