"""Categories as people type them: one level under several spellings, and words that mean missing."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, compress, islice

from .cells import Coded
from .names import level_key, rough_keys, tidy

_COMPANY = 200
MISSING_WORDS = frozenset(["", *"na n/a n.a. #n/a <na> nan nat null none \\n ? . - -- – —".split()])  # noqa: SIM905
ROUGHLY_MISSING = frozenset(rough_keys(list(MISSING_WORDS)))


def merge_spellings(counts: dict[str, int], has_gaps: bool, is_target: bool = False) -> dict[str, str | None]:
    """The level of each cell: its commonest spelling, or None where it means missing."""
    tidied, totals = list(map(tidy, counts)), Counter[str]()
    for cell, count in zip(tidied, counts.values(), strict=True):
        totals[cell] = totals.get(cell, 0) + count
    for word in _missing_words(totals, has_gaps or "" in totals, is_target):
        del totals[word]
    first: dict[str, str] = {}
    level_of = {cell: first.setdefault(level_key(cell), cell) for cell, _ in totals.most_common()}
    if sum(len(cell) == 1 for cell, level in level_of.items() if cell != level) > 5:
        level_of = {cell: cell for cell in totals}  # an alphabet, in which a is not A
    return dict(zip(counts, map(level_of.get, tidied), strict=True))


def worth_merging(counts: dict[str, int]) -> dict[str, int]:
    """Of many levels, only those that resemble another or a missing word, and some for their company."""
    if len(counts) <= _COMPANY:
        return counts
    keys = rough_keys(list(counts))
    shared = ROUGHLY_MISSING | {key for key, n in Counter(keys).items() if n > 1}
    cells = chain(islice(counts, _COMPANY), compress(counts, map(shared.__contains__, keys)))
    return {cell: counts[cell] for cell in cells}


def _missing_words(counts: Counter[str], has_gaps: bool, is_target: bool) -> set[str]:
    """The cells that mean missing. NA, none and - are also real levels, when their company says so."""
    words = {cell for cell in counts if cell.lower() in MISSING_WORDS}
    others = counts.keys() - words
    if has_gaps and not is_target:  # the table has another way to say missing
        words -= {"NA", "None"}
    codes = others - {"YES", "NO"}
    if codes and all(len(code) > 1 and code.isalpha() and code.isupper() for code in codes):
        words -= {"NA"}  # Namibia, or North America
    if "+" in others:
        words -= {"-"}
    if others:
        words -= {"none", "NONE", "None"} if is_target else {"none", "NONE"}
    return words


def level_matcher(levels: Sequence[str]) -> Callable[[str], str | None]:
    """A function from a cell to the level that it spells; failing that to None if missing, or to itself."""
    exact = {tidy(level): level for level in reversed(levels)} | {level: level for level in levels}
    loose = {level_key(tidy(level)): level for level in reversed(levels)}

    def match(written: str) -> str | None:
        cell = written if written in exact else tidy(written)
        if cell in exact:
            return exact[cell]
        return loose.get(level_key(cell)) or (None if cell.lower() in MISSING_WORDS else cell)

    return match


def respelled(cells: Coded, level_of: Callable[[str], str | None]) -> Coded:
    merged: dict[str, int] = {}
    places = [-1 if to is None else merged.setdefault(to, len(merged)) for to in map(level_of, cells.values)]
    return Coded(cells.spread(places, -1, "i4"), list(merged))
