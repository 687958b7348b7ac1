"""Packages that only some features need."""

from importlib import import_module
from typing import Any


def require(package: str, extra: str) -> Any:
    """Import `package`, or say how to install the extra that brings it."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f'This needs {package}, which could not be imported ({error}). Run `pip install ".[{extra}]"` '
            "in your clone of neuralbag."
        ) from error
