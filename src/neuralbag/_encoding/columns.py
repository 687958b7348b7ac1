"""What is learned about one column: its kind, its statistics and its levels."""

import heapq
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import (
    DATE_TYPES,
    DURATION_TYPES,
    NUMBER_TYPES,
    Cells,
    Coded,
    Dates,
    as_number,
    level_text,
    refuse_infinity,
    to_dates,
    to_numbers,
)
from .scaling import CYCLE_SECONDS, Scaling, learn_cycles, learn_scaling

MAX_LEVELS = 4_096  # a column's level for missing cells included
SCALED_KINDS = ("number", "boolean", "date")
KINDS = (*SCALED_KINDS, "category", "constant", "empty")
_ISO_DATE = re.compile(r"\d{4}-[01]\d-[0-3]\d($|[T ]\d\d:)")
_PADDED = re.compile(r"0\d")  # 007 is a code, not a quantity


@dataclass(frozen=True)
class Column:
    """One column of the user's table. The `Encoding` that holds it fills in the positions it feeds."""

    name: str
    kind: str  # one of KINDS
    n_missing: int
    n_distinct: int
    looks_like_identifier: bool = False
    scaling: Scaling | None = None  # for SCALED_KINDS; a date is scaled as seconds since 1970
    cycles: tuple[str, ...] = ()  # a date feeds its trend, then a sine and a cosine for each cycle
    zoned: bool = False  # the dates had a time zone
    levels: tuple[str, ...] = ()  # levels[i] has code i + 1
    number_positions: tuple[int, ...] = ()
    code_positions: tuple[int, ...] = ()  # at most one

    @property
    def n_numbers(self) -> int:
        return 1 + 2 * len(self.cycles) if self.scaling else 0

    @property
    def missing_code(self) -> int:
        """The last code if the column had gaps, else 0. In a column without levels it is a flag."""
        return len(self.levels) + 1 if self.n_missing and self.kind != "empty" else 0

    @property
    def n_levels(self) -> int:
        return self.missing_code or len(self.levels)

    def codes(self, cells: Coded) -> NDArray[np.uint16]:
        find = self._codes_by_value.get
        found = [find(v, 0) if type(v) is str else find(level_text(v)) or find(v, 0) for v in cells.values]
        return cells.spread(found, self.missing_code, np.uint16)

    @cached_property
    def _codes_by_value(self) -> dict[Any, int]:
        """Each level's code, also under the values it may turn into: "007" as 7, and "3" as "3.0"."""
        exact = {level: code for code, level in enumerate(self.levels, 1)}
        aliases: dict[Any, int] = {}
        for level, code in reversed(exact.items()):  # the most frequent level keeps a shared alias
            number = {"True": 1, "False": 0}.get(level, as_number(level))
            if number is not None and abs(number) < 2**53 and level.strip():
                aliases[number] = code
                if level == level_text(number):
                    aliases[str(float(number))] = code
        return aliases | exact

    def describe(self) -> str:
        """One short line on how the column is used, without its name."""
        parts = [self.kind]
        if self.kind == "date":
            parts = ["date: " + ", ".join(["trend", *(f"cycle of the {cycle}" for cycle in self.cycles)])]
        elif self.kind == "number" and self.scaling:
            parts.append(f"median {self.scaling.median:.6g}")
        elif self.kind == "category":
            n_rare = self.n_distinct - len(self.levels)
            parts.append(f"{len(self.levels):,} level{'' if len(self.levels) == 1 else 's'}")
            parts += [f"{n_rare:,} more too rare to use"] if n_rare else []
        parts += [f"{self.n_missing:,} missing"] if self.missing_code else []
        parts += ["looks like an identifier"] if self.looks_like_identifier else []
        parts += [] if self.n_numbers or self.n_levels else ["not used"]
        return ", ".join(parts)

    def to_json(self) -> dict[str, Any]:
        entries = {key: getattr(self, key) for key in _STORED}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in entries.items()}

    @classmethod
    def from_json(cls, entries: Any) -> "Column":
        if not isinstance(entries, dict) or entries.keys() != _STORED.keys():
            raise ValueError(f"A stored column must have exactly the entries {', '.join(_STORED)}.")
        for key, is_valid in _STORED.items():
            if not is_valid(entries[key]):
                raise ValueError(f"Stored column {entries['name']!r:.80} has an invalid {key!r}.")
        column = cls(**entries)
        if (
            (column.kind in SCALED_KINDS) != (column.scaling is not None)
            or (column.cycles and column.kind != "date")
            or (column.levels and column.kind != "category")
            or column.n_levels > MAX_LEVELS
        ):
            raise ValueError(f"Stored column {column.name!r:.80} has entries that do not fit its kind.")
        scaling = Scaling(*column.scaling) if column.scaling else None
        return replace(column, scaling=scaling, cycles=tuple(column.cycles), levels=tuple(column.levels))


def is_text_list(value: Any) -> bool:
    """Whether a piece of JSON is a list of distinct strings."""
    return type(value) is list and all(type(v) is str for v in value) and len(set(value)) == len(value)


def _is_scaling(value: Any) -> bool:
    if type(value) is not list or len(value) != 4:
        return False
    if not all(type(entry) is float and math.isfinite(entry) for entry in value):
        return False
    _, spread, mean, std = value
    return spread > 0 and abs(mean) < 1e6 and std > 1e-20  # so that inputs are finite in float32


_STORED: dict[str, Any] = {
    "name": lambda value: type(value) is str,
    "kind": lambda value: value in KINDS,
    "n_missing": lambda value: type(value) is int and value >= 0,
    "n_distinct": lambda value: type(value) is int and value >= 0,
    "looks_like_identifier": lambda value: type(value) is bool,
    "scaling": lambda value: value is None or _is_scaling(value),
    "cycles": lambda value: is_text_list(value) and set(value) <= CYCLE_SECONDS.keys(),
    "zoned": lambda value: type(value) is bool,
    "levels": is_text_list,
}


def learn_column(name: str, cells: Cells, rows: NDArray[np.intp] | slice, untyped: bool) -> Column:
    """Learn from the given rows. `untyped` says that text may be numbers, as in an array of strings."""
    if isinstance(cells, Coded) and not cells.declared:
        cells = _typed(name, cells, untyped)
    if isinstance(cells, Coded):
        return _learn_levels(name, cells.values, cells.index[rows])
    values = cells.seconds if isinstance(cells, Dates) else cells
    ordered = np.sort(values[rows]).astype(np.float64, copy=False)
    n_rows = len(ordered)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    n_missing = n_rows - len(ordered)
    if not len(ordered):
        return Column(name, "empty", n_missing, 0)
    if math.isinf(ordered[0]) or math.isinf(ordered[-1]):
        refuse_infinity(values, name)
    n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    if (scaling := learn_scaling(ordered)) is None:
        return Column(name, "constant", n_missing, 1)
    if isinstance(cells, Dates):
        cycles = learn_cycles(np.unique(ordered))
        return Column(name, "date", n_missing, n_distinct, scaling=scaling, cycles=cycles, zoned=cells.zoned)
    low, high = float(ordered[0]), float(ordered[-1])
    kind = "boolean" if (n_distinct, low, high) == (2, 0, 1) else "number"
    counts_rows = n_distinct == n_rows >= 30 and high - low < 2 * n_rows and high % 1 == 0
    return Column(name, kind, n_missing, n_distinct, counts_rows and not (ordered % 1).any(), scaling)


def _learn_levels(name: str, values: list[Any], index: NDArray[np.integer]) -> Column:
    n_missing, *counts = np.bincount(index.astype(np.intp) + 1, minlength=len(values) + 1).tolist()
    if set(map(type, values)) != {str}:
        merged: Counter[str] = Counter()
        for value, count in zip(values, counts, strict=True):
            merged[level_text(value)] += count
        values, counts = list(merged), list(merged.values())
    n_distinct = len(counts) - counts.count(0)
    if n_distinct == 0 or (n_distinct == 1 and not n_missing):
        return Column(name, "constant" if n_distinct else "empty", n_missing, n_distinct)
    repeated = [(-count, value) for value, count in zip(values, counts, strict=True) if count >= 2]
    levels = tuple(value for _, value in heapq.nsmallest(MAX_LEVELS - (n_missing > 0), repeated))
    identifier = n_distinct >= max(10, 0.9 * (len(index) - n_missing))
    return Column(name, "category", n_missing, n_distinct, identifier, levels=levels)


def _typed(name: str, cells: Coded, untyped: bool) -> Cells:
    """Decide whether Python objects are numbers, dates or categories."""
    types = set(map(type, cells.values))
    if any(issubclass(kind, complex | np.complexfloating) for kind in types):
        raise ValueError(f"Complex data not supported: column {name!r}. Split it into two real columns.")
    try:
        if any(issubclass(kind, DATE_TYPES) for kind in types) or _are_iso_dates(cells.values):
            return to_dates(cells, name)
        if all(issubclass(kind, NUMBER_TYPES + DURATION_TYPES) for kind in types) or _are_quantities(
            cells.values, typed=any(issubclass(kind, NUMBER_TYPES) for kind in types), untyped=untyped
        ):
            return to_numbers(cells, name)
    except ValueError as error:
        raise ValueError(
            f"{error} If the column holds categories, name it in categorical_features."
        ) from None
    return cells


def _are_iso_dates(values: list[Any]) -> bool:
    """Whether distinct values are dates that a CSV reader left as text."""
    sample = values[:: max(1, len(values) // 1_000)]
    n_dates = sum(isinstance(value, str) and bool(_ISO_DATE.match(value)) for value in sample)
    return n_dates >= max(10, 0.9 * len(sample))


def _are_quantities(values: list[Any], typed: bool, untyped: bool) -> bool:
    """Whether distinct values, some or all of them text, are numbers apart from a few stray words."""
    sample = values[:: max(1, len(values) // 1_000)]
    read = [as_number(value) for value in sample]
    numbers = [number for number in read if number is not None and math.isfinite(number)]
    n_words, fractions = read.count(None), any(number % 1 for number in numbers)
    if not numbers or any(isinstance(value, str) and _PADDED.match(value) for value in sample):
        return False
    if typed:
        return fractions or len(numbers) > n_words
    if n_words:  # a reader that met one stray word leaves the whole column as text
        return len(numbers) >= 10 * min(n_words, 1 + n_words / 2)
    return untyped or (fractions and len(numbers) >= 10)
