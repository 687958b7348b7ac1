"""One class for each kind of column: what it learns, how it reads and encodes cells, and how it is saved.

The tags and the fields are part of the model format. A new field needs a default.
Text is parsed by modules that load pyarrow, so they are imported only where there is such text.
"""

import heapq
import math
import sys
from collections.abc import Callable
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from .cells import (
    Cells,
    Coded,
    Dates,
    as_number,
    level_text,
    refuse_infinity,
    to_dates,
    to_numbers,
    to_seconds,
)
from .contrast import ChanceAlike
from .frames import Table
from .inputs import Inputs
from .levels import ROUGHLY_MISSING, level_matcher, merge_spellings, respelled, worth_merging
from .names import count_words, rough_keys, tidy
from .scaling import DAY, Cycle, Scaling, cycle_inputs, first_year_for, learn_cycles, learn_scaling, scale
from .sparse import matrix_tokens
from .tokens import Tokens
from .vocabulary import Keys, Vocabulary, commonest, learn_vocabulary, weighted_tokens
from .words import cell_keys, normalised, normalised_in_format_2

if TYPE_CHECKING:
    from .text_column import TextColumn

MAX_LEVELS = 65_535  # a column's level for missing cells included
_MOST_TIDIED = 4_096
_SHORT_TEXT = 80  # letters, on average
_LEVEL_SHARE = 0.2
_EXPOSURE_ADVICE = "Use a number above 0, or delete the row."
Count = Annotated[int, Meta(ge=0, le=sys.maxsize)]
WithinDay = Annotated[float, Meta(ge=-DAY, le=DAY)]
Year = Annotated[int, Meta(ge=-100, le=10_000)]
RowSelection = NDArray[np.intp] | slice


class Column(Struct, frozen=True, dict=True, forbid_unknown_fields=True, tag_field="kind"):
    """One column of the user's table. The `Encoding` that holds it fills in the positions that it feeds."""

    name: str
    n_missing: Count = 0
    n_distinct: Count = 0
    looks_like_identifier: bool = False
    number_positions: tuple[int, ...] = ()
    code_positions: tuple[int, ...] = ()  # at most one
    gap_words: tuple[tuple[str, Count], ...] = ()  # what was written in the missing cells, and in how many
    levels: ClassVar[tuple[str, ...]] = ()
    token_positions: ClassVar[tuple[int, ...]] = ()

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def n_numbers(self) -> int:
        return 0

    @property
    def n_levels(self) -> int:
        """Its codes run from 0 to this. If the column had gaps, the last code marks them."""
        return int(self.n_missing > 0)

    @property
    def n_tokens(self) -> int:
        return 0

    @property
    def is_used(self) -> bool:
        return bool(self.n_numbers or self.n_levels or self.n_tokens)

    def read(self, text: "TextColumn") -> tuple[Cells, Self]:
        """The values of cells that are written as text, and the column with what they show of spelling."""
        return respelled(text.coded(), level_matcher(())), self

    def learn(self, cells: Any, rows: RowSelection) -> "Column":
        """The column with the statistics of these rows, which may show it to be constant or empty."""
        raise NotImplementedError

    def encode(self, table: Table, position: int, inputs: Inputs) -> Tokens | None:
        """Fill in its numbers and codes, and return its tokens if it has any."""
        inputs.codes[:, self.code_positions[0]] = table.coded(position).index < 0
        return None

    def describe(self) -> str:
        """One short line on how the column is used, without its name."""
        parts = [self._summary()]
        parts += [f"{self.n_missing:,} missing"] if self.n_missing and self.n_levels else []
        parts += ["looks like an identifier"] if self.looks_like_identifier else []
        return ", ".join(parts if self.is_used else [*parts, "not used"])

    def _summary(self) -> str:
        return self.kind


class Constant(Column, frozen=True, tag="constant"):
    """One value. All that it can tell is where it is missing."""


class Empty(Column, frozen=True, tag="empty"):
    @property
    def n_levels(self) -> int:
        return 0


class Spelling(Struct, frozen=True, forbid_unknown_fields=True):
    """How the training table wrote numbers or dates, which settles what a later cell leaves open."""

    unit: str = ""  # of measurement, such as $, % or kg
    decimal: Literal[".", ","] | None = None
    marks: Literal["", ".", ",", ".,"] = ""  # which of the point and the comma stood in the numbers
    date_format: str | None = None
    words: tuple[str, ...] = ()  # those too common to be slips, such as "unknown" or ">20"
    magnitudes: bool = False  # 2k is 2,000, and 3M is 3,000,000
    duration: bool = False  # a bare number then leaves its unit open
    short_years: bool = False  # some had two digits
    first_year: Year | None = None  # of the hundred that two digits stand for; None is POSIX's, 1969


class Scaled(Column, frozen=True):
    """A column whose values lie on a line."""

    scaling: Scaling = Scaling(0.0, 1.0, 0.0, 1.0)
    spelling: Spelling = Spelling()

    @property
    def n_numbers(self) -> int:
        return 1

    def values(self, cells: Cells) -> NDArray[Any]:
        """A frame's cells as numbers, with NaN for gaps."""
        raise NotImplementedError

    def shown(self, values: NDArray[Any]) -> NDArray[Any]:
        """Some of `values`, as a reader would know them."""
        return values.astype(np.float64)

    def read_frame(self, cells: Coded, at_fit: bool = False) -> tuple[Any, Self]:
        from .text_column import Reading, frame_text

        return self.read(frame_text(self.name, cells, Reading(in_file=False, at_fit=at_fit)))

    def _learn(self, values: NDArray[Any], rows: RowSelection, finish: Callable[..., Column]) -> Column:
        ordered = np.sort(values[rows]).astype(np.float64, copy=False)
        n_rows, ordered = len(ordered), ordered[: np.searchsorted(ordered, np.nan)]
        if not len(ordered):
            return Empty(self.name, n_rows)
        if math.isinf(ordered[0]) or math.isinf(ordered[-1]):
            refuse_infinity(values, self.name)
        if (scaling := learn_scaling(ordered)) is None:
            return Constant(self.name, n_rows - len(ordered), 1)
        n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        learned = replace(self, n_missing=n_rows - len(ordered), n_distinct=n_distinct, scaling=scaling)
        return finish(learned, ordered)


class Number(Scaled, frozen=True, tag="number"):
    """It has no `encode` of its own: `Encoding` scales all such columns together, for speed."""

    def read(self, text: "TextColumn") -> tuple[Cells, Self]:
        from .text_numbers import read_durations, read_numbers

        if self.spelling.duration:
            return read_durations(text), self
        numbers, spelling = read_numbers(text, self.spelling)
        return numbers, replace(self, spelling=spelling, gap_words=text.gap_words(numbers))

    def values(self, cells: Cells) -> NDArray[Any]:
        if self.spelling.duration:
            return to_seconds(cells, self.name, self.read_frame)
        plain = not self.spelling.unit and self.spelling.decimal != ","
        return to_numbers(cells, self.name, self.read_frame, plain)

    def learn(self, cells: Any, rows: RowSelection) -> Column:
        return self._learn(self.values(cells), rows, Number._finish)

    def _finish(self, ordered: NDArray[np.float64]) -> Column:
        low, high, n = float(ordered[0]), float(ordered[-1]), self.n_distinct
        if (n, low, high) == (2, 0, 1):
            return self if self.spelling.duration else Boolean(**asdict(self))
        return replace(
            self, looks_like_identifier=n == len(ordered) + self.n_missing and are_serials(ordered)
        )

    def _summary(self) -> str:
        return f"number, median {self.scaling.median:.6g}" + " seconds" * self.spelling.duration


def are_serials(distinct: NDArray[np.float64]) -> bool:
    """Whether rising whole numbers lie so close together, in steps of any size, that amounts would repeat."""
    n = len(distinct)
    if n < 30 or np.abs(distinct[[0, -1]]).max() > 2**53 or (distinct % 1).any():
        return False
    steps = np.diff(distinct).astype(np.int64)
    return bool(steps.sum() // np.gcd.reduce(steps) < max(2 * n, n * n / 20))


class Boolean(Number, frozen=True, tag="boolean"):
    def read(self, text: "TextColumn") -> tuple[Cells, Self]:
        from .text_numbers import truth_as_digits

        return super().read(truth_as_digits(text))

    def _summary(self) -> str:
        return self.kind


class Exposure(Column, frozen=True, tag="exposure"):
    """What the target is a total over. No network reads it: it multiplies their prediction of the rate."""

    spelling: Spelling = Spelling()

    @property
    def n_levels(self) -> int:
        return 0

    @cached_property
    def _number(self) -> Number:
        return Number(self.name, spelling=self.spelling)

    def read(self, text: "TextColumn") -> tuple[Cells, Self]:
        cells, number = self._number.read(text)
        text.refuse(~(to_numbers(cells, self.name) > 0), f"is not an exposure. {_EXPOSURE_ADVICE}")
        return cells, replace(self, spelling=number.spelling)

    def values(self, cells: Cells) -> NDArray[np.float64]:
        values = self._number.values(cells).astype(np.float64)
        if (rows := np.flatnonzero(~(np.isfinite(values) & (values > 0)))).size:
            raise ValueError(
                f"Column {self.name!r} holds {values[rows[0]]:g} at row {rows[0]}, which is not an exposure. "
                + _EXPOSURE_ADVICE
            )
        return values

    def describe(self) -> str:
        return "exposure, which multiplies the predicted rate"

    @property
    def if_absent(self) -> str:
        return (
            f"This model predicts a total over {self.name!r}. To get the rate, add that column with 1 in "
            "every row."
        )


class Date(Scaled, frozen=True, tag="date"):
    """Seconds since 1970 feed a trend, then a sine and a cosine for each cycle."""

    cycles: Annotated[tuple[Cycle, ...], Meta(max_length=3)] = ()
    zoned: bool = False
    # For dates that told only the day: their offset from UTC, and their earliest and latest time of day at
    # that offset, which daylight saving sets apart. Other times are moved there, to get their day's answer.
    whole_days: tuple[WithinDay, WithinDay, WithinDay] | None = None

    @property
    def n_numbers(self) -> int:
        return 1 + 2 * len(self.cycles)

    def read(self, text: "TextColumn") -> tuple[Cells, Self]:
        from .text_dates import read_dates

        dates, spelling = read_dates(text, self.spelling)
        column = replace(self, spelling=spelling, gap_words=text.gap_words(dates.seconds))
        if text.reading.at_fit:
            return dates, replace(column, zoned=dates.all_or_none_zoned(self.name, text.rows))
        return column._comparable(dates, text.rows) if text.reading.in_file else dates, column

    def values(self, cells: Cells) -> NDArray[Any]:
        dates = self._comparable(to_dates(cells, self.name, self.read_frame))
        if self.whole_days is None:
            return dates.seconds
        seconds, (offset, earliest, latest) = dates.seconds, self.whole_days
        if latest > earliest:  # daylight saving: a row with the zone's summer or winter offset knows its day
            local = (dates.offsets == offset) | (dates.offsets == offset - latest)
            seconds = np.where(
                local, np.floor((seconds + dates.offsets) / DAY) * DAY - dates.offsets, seconds
            )
        times = seconds + offset - np.floor((seconds + offset) / DAY) * DAY  # far quicker than %
        return seconds + (np.minimum(np.maximum(times, earliest), latest) - times)

    def shown(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.astype("datetime64[s]")

    def _comparable(self, dates: Dates, rows: NDArray[np.int64] | None = None) -> Dates:
        """With a time zone if the column had one at fit, else without. Each row is read by itself."""
        odd = np.isnan(dates.offsets) == self.zoned
        if odd is np.False_ or not (odd := odd & ~np.isnan(dates.seconds)).any():
            return dates
        if "day" in self.cycles:
            raise ValueError(
                f"Column {self.name!r} had {'a' if self.zoned else 'no'} time zone at fit and has "
                f"{'none' if self.zoned else 'one'} in row {odd.argmax() if rows is None else rows[odd][0]}, "
                "so its hours cannot be compared. Pass it as at fit."
            )
        seconds = dates.seconds
        if self.whole_days:  # the day is the one that is written
            seconds = np.where(odd, seconds + np.nan_to_num(dates.offsets) - self.whole_days[0], seconds)
        return Dates(seconds, 0.0 if self.zoned else np.nan)

    def learn(self, cells: Any, rows: RowSelection) -> Column:
        dates = to_dates(cells, self.name, self.read_frame)
        column = replace(self, zoned=dates.all_or_none_zoned(self.name), whole_days=dates.whole_days(rows))
        return column._learn(dates.seconds, rows, Date._finish)

    def _finish(self, ordered: NDArray[np.float64]) -> Column:
        spelling = replace(self.spelling, first_year=self.spelling.first_year or first_year_for(ordered))
        return replace(self, cycles=learn_cycles(np.unique(ordered)), spelling=spelling)

    def encode(self, table: Table, position: int, inputs: Inputs) -> None:
        seconds, trend = self.values(table.cells(position)), self.number_positions[0]
        missing = np.isnan(seconds)
        filled = np.where(missing, self.scaling.median, seconds) if self.code_positions else seconds
        inputs.numbers[:, trend] = scale(filled, *self.scaling)  # `Encoding` notes the other gaps
        inputs.numbers[:, trend + 1 : trend + self.n_numbers] = cycle_inputs(seconds, self.cycles)
        for flag in self.code_positions:
            inputs.codes[:, flag] = missing

    def _summary(self) -> str:
        return "date: " + ", ".join(["trend", *(f"cycle of the {cycle}" for cycle in self.cycles)])


class Category(Column, frozen=True, tag="category"):
    # Those that repeat, the commonest first; levels[i] has code i + 1.
    levels: tuple[str, ...] = ()  # type: ignore[misc]
    counts: tuple[Count, ...] = ()  # the rows of each level; empty if that was not recorded
    order: tuple[str, ...] = ()  # all the levels of an ordered type, the lowest first
    variants: tuple[str, ...] = ()  # other spellings of `levels` that the training table had
    exact: bool = False  # in a frame, only a level's own spelling matches it
    as_in_format_2: bool = False  # see `level_matcher`

    def __post_init__(self) -> None:
        n = len(self.levels)
        if self.n_levels > MAX_LEVELS or len(set(self.levels)) < n or len(self.counts) not in (0, n):
            raise ValueError(f"The levels of {self.name!r:.80} are too many, repeat or lack their counts")

    @property
    def n_levels(self) -> int:
        return len(self.levels) + (self.n_missing > 0)

    @property
    def n_numbers(self) -> int:
        """An ordered category also feeds its place in the order."""
        return int(len(self.order) > 1)

    @property
    def missing_code(self) -> int:
        return self.n_levels if self.n_missing else 0

    def read(self, text: "TextColumn") -> tuple[Coded, Self]:
        cells = text.coded()
        if not text.reading.at_fit:
            return respelled(cells, self._match), self
        counts, n_missing = cells.count(slice(None))
        level_of = merge_spellings(counts, n_missing, text.chance_alike, text.is_feature)
        return respelled(cells, level_of.get), self._with_levels(counts, n_missing, level_of)

    def learn(self, cells: Any, rows: RowSelection, chance_alike: ChanceAlike | None = None) -> Column:
        counts, n_missing = cells.count(rows)
        identifier = len(counts) >= max(10, 0.9 * sum(counts.values()))
        exact = identifier and len(counts) > _MOST_TIDIED  # too many to tidy, and too few of them repeat
        level_of = {}
        if not (exact or cells.declared):
            level_of = merge_spellings(worth_merging(counts), n_missing, chance_alike)
        column = self._with_levels(counts, n_missing, level_of)
        if column.n_distinct == 0 or (column.n_distinct == 1 and not column.n_missing):
            return (Constant if column.n_distinct else Empty)(self.name, column.n_missing, column.n_distinct)
        order = tuple(map(level_text, cells.order)) if len(cells.order) <= MAX_LEVELS else ()
        return replace(column, looks_like_identifier=identifier, exact=exact, order=order)

    def _with_levels(self, counts: dict[Any, int], n_missing: int, level_of: dict[str, str | None]) -> Self:
        changed = {cell: level for cell, level in level_of.items() if cell != level}
        gap_words = count_words({cell: counts[cell] for cell, level in changed.items() if level is None})
        for cell, level in changed.items():
            counts[level] = counts.get(level, 0) + counts.pop(cell)
        n_missing += counts.pop(None, 0)
        repeated = [(-count, level) for level, count in counts.items() if count >= 2]
        kept = {level: -count for count, level in heapq.nsmallest(MAX_LEVELS - (n_missing > 0), repeated)}
        variants = tuple(cell for cell, level in changed.items() if level in kept or level is None)
        found = {"levels": tuple(kept), "counts": tuple(kept.values()), "variants": variants}
        return replace(self, n_missing=n_missing, n_distinct=len(counts), gap_words=gap_words, **found)

    def merged_spellings(self) -> list[str]:
        """The variants that a reader could tell from their level."""
        return [
            cell for cell in dict.fromkeys(map(tidy, self.variants)) if self._match(cell) not in (cell, None)
        ]

    def encode(self, table: Table, position: int, inputs: Inputs) -> None:
        cells = table.coded(position)
        for at in self.code_positions:
            inputs.codes[:, at] = self.codes(cells)
        for at in self.number_positions:
            inputs.numbers[:, at] = self.places(cells)

    def places(self, cells: Coded) -> NDArray[np.float64]:
        """From the lowest level to the highest in even steps, with a variance of 1; 0 where unknown."""
        n = len(self.order)
        by_code = np.append(0, (np.arange(n) - (n - 1) / 2) / ((n * n - 1) / 12) ** 0.5)
        return by_code[self._in_order.codes(cells)]

    @cached_property
    def _in_order(self) -> "Category":
        return Category(self.name, levels=self.order)

    def codes(self, cells: Coded) -> NDArray[np.uint16]:
        find = self._codes_by_value.get
        found = [find(v, 0) if type(v) is str else find(level_text(v)) or find(v, 0) for v in cells.values]
        if not self.exact and 0 in found:
            unknown = [j for j, code in enumerate(found) if not code and isinstance(cells.values[j], str)]
            keys = rough_keys([cells.values[j] for j in unknown])
            for j in compress(unknown, map(self._rough_keys.__contains__, keys)):
                found[j] = find(self._match(cells.values[j]), 0)
        return cells.spread(found, self.missing_code, np.uint16)

    @cached_property
    def _rough_keys(self) -> frozenset[str]:
        return ROUGHLY_MISSING.union(rough_keys(self.levels))

    @cached_property
    def _match(self) -> Callable[[str], str | None]:
        return level_matcher(self.levels, self.as_in_format_2)

    @cached_property
    def _codes_by_value(self) -> dict[Any, int]:
        """Each level's code, also under the values it may turn into: "007" as 7, and "3" as "3.0"."""
        exact = {level: code for code, level in enumerate(self.levels, 1)}
        aliases: dict[Any, int] = {None: self.missing_code}
        for level, code in reversed(exact.items()):  # the most frequent level keeps a shared alias
            number = {"True": 1, "False": 0}.get(level, as_number(level))
            if number is not None and abs(number) < 2**53 and level.strip():
                aliases[number] = code
                if level == level_text(number):
                    aliases[str(float(number))] = code
        return aliases | exact

    def _summary(self) -> str:
        n, n_rare = len(self.levels), self.n_distinct - len(self.levels)
        rare = f", {n_rare:,} more too rare to use" if n_rare else ""
        return f"category, {n:,} level{'s' * (n != 1)}{rare}" + ", ordered" * self.n_numbers


class Tokenised(Column, frozen=True):
    """A column whose cells are sets of tokens."""

    vocabulary: Vocabulary | None = None  # a file's schema has none
    token_positions: tuple[int, ...] = ()  # type: ignore[misc]

    @property
    def n_tokens(self) -> int:
        return len(self.vocabulary or ())


class FreeText(Tokenised, frozen=True, tag="text"):
    """It feeds its tokens and its length and, if whole cells repeat, also a code. It keeps only hashes."""

    with_runs: bool = False  # of letters, which suit names with their slips and abbreviations
    hashed_levels: Keys | None = None  # keys[i] has code i + 1
    length_scaling: Scaling | None = None  # of the log of the number of letters
    as_in_format_2: bool = False  # cells are normalised as they were then

    def __post_init__(self) -> None:
        if self.n_levels > MAX_LEVELS:
            raise ValueError(f"The levels of {self.name!r:.80} are too many")

    @property
    def n_numbers(self) -> int:
        return int(self.length_scaling is not None)

    @property
    def n_levels(self) -> int:
        return len(self.hashed_levels or ()) + (self.n_missing > 0)

    def read(self, text: "TextColumn") -> tuple[Coded, Self]:
        return respelled(text.coded(), lambda cell: tidy(cell) or None), self

    def normalised(self, cells: Coded) -> list[str]:
        """For each of the values; empty where it is missing."""
        normalise = normalised_in_format_2 if self.as_in_format_2 else normalised
        return [normalise(level_text(value)) for value in cells.values]

    def learn(self, cells: Any, rows: RowSelection) -> Column:
        written, n_missing = cells.count(rows)
        counts: dict[str, int] = {}
        gaps = {}
        for cell, count in written.items():
            if text := normalised(cell):
                counts[text] = counts.get(text, 0) + count
            else:
                gaps[cell] = count
        n_missing += sum(gaps.values())
        if not counts or (len(counts) == 1 and not n_missing):
            return (Constant if counts else Empty)(self.name, n_missing, len(counts))
        texts = sorted(counts)  # an order that does not depend on the frame's library
        repeats = np.array([counts[text] for text in texts])
        with_runs = sum(map(len, texts)) <= _SHORT_TEXT * len(texts)
        vocabulary = learn_vocabulary(texts, repeats, int(repeats.sum()) + n_missing, with_runs)
        levels = commonest(repeats, MAX_LEVELS - 1)
        if repeats[levels].sum() < _LEVEL_SHARE * repeats.sum():
            levels = levels[:0]
        return FreeText(
            self.name,
            n_missing,
            len(texts),
            gap_words=count_words(gaps),
            vocabulary=vocabulary,
            with_runs=bool(with_runs),
            hashed_levels=Keys(np.unique(cell_keys([texts[level] for level in levels]))),
            length_scaling=learn_scaling(np.sort(np.repeat(_log_lengths(texts), repeats))),
        )

    def encode(self, table: Table, position: int, inputs: Inputs) -> Tokens | None:
        cells = table.coded(position)
        texts = [*self.normalised(cells), ""]  # the last is for index -1
        missing = np.array([not text for text in texts])
        if scaling := self.length_scaling:
            lengths = scale(np.where(missing, scaling.median, _log_lengths(texts)), *scaling)
            inputs.numbers[:, self.number_positions[0]] = lengths[cells.index]
        for at in self.code_positions:
            codes = missing * self.n_levels * (self.n_missing > 0)
            if self.hashed_levels:
                places, known = self.hashed_levels.find(cell_keys(texts))
                codes[known] = places[known] + 1
            inputs.codes[:, at] = codes[cells.index]
        if not self.vocabulary:
            return None
        return weighted_tokens(self.vocabulary, texts, self.with_runs).take(cells.index)

    def _summary(self) -> str:
        n = len(self.hashed_levels or ())
        return f"text, {self.n_tokens:,} tokens" + f", {n:,} level{'s' * (n != 1)}" * (n > 0)


def _log_lengths(texts: list[str]) -> NDArray[np.float64]:
    return np.log1p(np.fromiter(map(len, texts), np.float64, len(texts)))


class SparseColumns(Tokenised, frozen=True, tag="sparse"):
    """All of a sparse matrix but its `filled` columns, which come before this one as numbers."""

    n_columns: Count = 1  # of the whole matrix
    filled: tuple[Count, ...] = ()

    def encode(self, table: Table, position: int, inputs: Inputs) -> Tokens | None:
        return matrix_tokens(self.vocabulary, table.data) if self.vocabulary else None

    def _summary(self) -> str:
        return f"sparse, {self.n_tokens:,} of {self.n_columns - len(self.filled):,} columns"


AnyColumn = Number | Boolean | Exposure | Date | Category | FreeText | SparseColumns | Constant | Empty
