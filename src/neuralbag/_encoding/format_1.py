"""The columns of a format 1 model file, as format 2 has them."""

from typing import Any


def upgrade_columns(encoding: Any, schema: Any) -> tuple[Any, Any]:
    return encoding, schema
