"""What the user should know of how a table's columns were read: all that was merged, lost or assumed."""

from collections import defaultdict
from collections.abc import Sequence

from .columns import Category, Column, Constant, Empty, Exposure, Scaled, SparseColumns
from .names import listed

_MANY_RARE = 0.2  # of a column's cells


def reading_notes(columns: Sequence[Column]) -> list[str]:
    """On cells that were not taken as they were written."""
    notes, by_words = [], defaultdict(list)
    for column in columns:
        notes += [f"In column {column.name!r}, {what}." for what in _assumptions(column)]
        if column.gap_words:
            words, counts = zip(*column.gap_words, strict=True)
            by_words[listed(words)].append(f"{sum(counts):,} in column {column.name!r}")
    return notes + [
        f"Cells that say {words} count as missing: {', '.join(at)}." for words, at in by_words.items()
    ]


def _assumptions(column: Column) -> list[str]:
    if isinstance(column, Category) and (merged := column.merged_spellings()):
        return [f"{listed(merged)} joined a commoner spelling"]
    if not isinstance(column, Scaled):
        return []
    found, spelling = [], column.spelling
    if bounds := [word for word in spelling.words if word not in dict(column.gap_words)]:
        found.append(f"{listed(bounds)} count as the bound that they name")
    if spelling.magnitudes:
        found.append("k after a number is read as thousands, M as millions and B as billions")
    if spelling.short_years and (first := spelling.first_year):
        found.append(f"years of two digits are read as {first} to {first + 99}")
    return found


def unused_notes(columns: Sequence[Column]) -> list[str]:
    """On columns that the networks get none of, or only a part. Identifiers have a note of their own."""
    notes, by_reason = [], defaultdict(list)
    for column in columns:
        if column.looks_like_identifier or isinstance(column, Exposure):
            continue
        if not column.is_used:
            by_reason[_why_unused(column)].append(repr(column.name))
        elif isinstance(column, Category):
            n_rare = column.n_distinct - len(column.levels)
            if n_rare > _MANY_RARE * (n_rare + sum(column.counts)):
                notes.append(
                    f"In column {column.name!r}, {n_rare:,} levels are too rare to use, and add nothing."
                )
    return [
        *(
            f"Left out, because {reason}: column{'s' * (len(names) > 1)} {', '.join(names)}."
            for reason, names in by_reason.items()
        ),
        *notes,
    ]


def _why_unused(column: Column) -> str:
    if isinstance(column, Empty):
        return "no row has a value"
    if isinstance(column, Constant):
        return "every row has the same value"
    return "no two rows fill the same one" if isinstance(column, SparseColumns) else "no value occurs twice"
