"""Categories as people type them: one level under several spellings, and words that mean missing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .names import level_key, tidy
from .text_column import MISSING_WORDS, TextColumn, distinct


def learn_levels(column: TextColumn, is_target: bool = False) -> tuple[Any, list[str]]:
    """The column as a Categorical, each level in its commonest spelling; and the spellings merged away."""
    cells, index = distinct(column.text)
    cells = list(map(tidy, cells))
    counts: Counter[str] = Counter()
    for cell, count in zip(cells, np.bincount(index).tolist(), strict=True):
        counts[cell] += count
    for word in _missing_words(counts, is_target):
        del counts[word]
    first: dict[str, str] = {}
    level_of = {cell: first.setdefault(level_key(cell), cell) for cell, _ in counts.most_common()}
    merged = [cell for cell, level in level_of.items() if cell != level]
    if sum(len(cell) == 1 for cell in merged) > 5:  # an alphabet, in which a is not A
        level_of, merged = {cell: cell for cell in counts}, []
    return _categorical([level_of.get(cell) for cell in cells], index), merged


def _missing_words(counts: Counter[str], is_target: bool) -> set[str]:
    """The cells that mean missing. NA, none and - are also real levels, when their company says so."""
    words = {cell for cell in counts if cell.lower() in MISSING_WORDS}
    others = counts.keys() - words
    if "" in words and not is_target:  # the file has another way to say missing
        words -= {"NA", "None"}
    codes = others - {"YES", "NO"}
    if codes and all(len(code) > 1 and code.isalpha() and code.isupper() for code in codes):
        words -= {"NA"}  # Namibia, or North America
    if "+" in others:
        words -= {"-"}
    if others:
        words -= {"none", "NONE", "None"} if is_target else {"none", "NONE"}
    return words


def match_levels(column: TextColumn, levels: Sequence[str]) -> Any:
    """The column as a Categorical in the spellings of `levels`. Other cells stay as they are."""
    exact = {tidy(level): level for level in reversed(levels)} | {level: level for level in levels}
    loose = defaultdict(list)
    for level in levels:
        loose[level_key(tidy(level))].append(level)

    def match(written: str) -> str | None:
        cell = written if written in exact else tidy(written)
        if cell in exact:
            return exact[cell]
        if similar := loose.get(level_key(cell)):
            return similar[0]
        return None if cell.lower() in MISSING_WORDS else cell

    cells, index = distinct(column.text)
    return _categorical(list(map(match, cells)), index)


def _categorical(levels: list[str | None], index: Any) -> Any:
    codes, categories = pd.factorize(np.array(levels, object))
    return pd.Categorical.from_codes(codes[index], pd.Index(categories, dtype=object))
