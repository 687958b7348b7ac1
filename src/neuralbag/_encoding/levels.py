"""Categories as people type them: one level under several spellings, and words that mean missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, compress, islice

from .cells import Coded
from .contrast import ChanceAlike
from .names import level_key, rough_keys, spelling_key, tidy

# In any letter case, these are missing among numbers and dates, and wherever a model has no such level.
MISSING_WORDS = frozenset(["", *"na n/a n.a. #n/a <na> nan nat null none \\n ? . - -- – —".split()])  # noqa: SIM905
ROUGHLY_MISSING = frozenset(rough_keys(list(MISSING_WORDS)))
# Among other words only these spellings are, since Na is sodium, Nan a name and None a degree of pain.
GAP_SIGNS = frozenset(["?", ".", "-", "--", "–", "—"])
GAPS = GAP_SIGNS | {"", *"NA N/A N/a n/a N.A. n.a. #N/A <NA> NaN nan NaT NULL null \\N".split()}  # noqa: SIM905

_COMPANY = 200
_COMMON_ROWS, _COMMON_SHARE = 5, 0.2  # either makes a spelling common; the share is of the commonest one's
_CLEARLY_APART = 1e-3
_LETTER_BY_DIGIT = re.compile(r"\d[^\W\d]|[^\W\d]\d")


def merge_spellings(
    counts: dict[str, int], n_missing: int, chance_alike: ChanceAlike | None, is_feature: bool = True
) -> dict[str, str | None]:
    """The level of each cell: itself, its commonest spelling, or None where it means missing."""
    tidied, totals = list(map(tidy, counts)), Counter({"": n_missing})
    for cell, count in zip(tidied, counts.values(), strict=True):
        totals[cell] += count
    gaps, families = _gaps(totals, is_feature), defaultdict(list)
    level_of: dict[str, str] = {cell: cell for cell in totals.keys() & GAPS - gaps}
    for cell, _ in totals.most_common():
        if cell not in GAPS:
            families[spelling_key(cell)].append(cell)
    for key, family in families.items():
        answers = key == "no" and "yes" in families
        common = common_spellings({cell: totals[cell] for cell in family}) if family[1:] else family
        apart = len(common) > 1 and (
            (_are_codes(common) and not answers) or (chance_alike and chance_alike(common) < _CLEARLY_APART)
        )
        level_of |= {cell: cell if apart else family[0] for cell in family}
    return dict(zip(counts, map(level_of.get, tidied), strict=True))


def common_spellings(counts: dict[str, int]) -> list[str]:
    least = min(_COMMON_ROWS, _COMMON_SHARE * max(counts.values()))
    return [cell for cell, count in counts.items() if count >= least]


def _are_codes(spellings: list[str]) -> bool:
    """Such as AA and Aa, CO and Co, 250 and 250.0, or aB3x and Ab3x. In those, how it is written counts."""
    letters = set(filter(str.isalpha, spelling_key(spellings[0])))
    n_odd = sum(
        cell not in (cell.lower(), cell.upper(), cell.title(), cell.capitalize()) for cell in spellings
    )
    return (len(letters) <= 2 or n_odd > 1) or bool(_LETTER_BY_DIGIT.search(spellings[0]))


def worth_merging(counts: dict[str, int]) -> dict[str, int]:
    """Of many levels, only those that resemble another or a missing word, and some for their company."""
    if len(counts) <= _COMPANY:
        return counts
    keys = rough_keys(list(counts))
    shared = ROUGHLY_MISSING | {key for key, n in Counter(keys).items() if n > 1}
    cells = chain(islice(counts, _COMPANY), compress(counts, map(shared.__contains__, keys)))
    return {cell: counts[cell] for cell in cells}


def _gaps(counts: Counter[str], is_feature: bool) -> set[str]:
    """The cells that mean missing. NA and - are also real levels, when their company says so."""
    gaps, others = counts.keys() & GAPS, counts.keys() - GAPS
    codes = others - {"YES", "NO"}
    if codes and all(len(code) > 1 and code.isalpha() and code.isupper() for code in codes):
        gaps -= {"NA"}  # Namibia, or North America
    if "+" in others:
        gaps -= {"-"}
    if others & set("!,:;*/"):  # the levels are signs themselves
        gaps -= GAP_SIGNS
    if is_feature and gaps - {""}:
        # Two common ways to say missing may mean two things, such as "not asked" and "no answer".
        common = common_spellings({cell: count for cell, count in counts.most_common() if cell in gaps})
        usual = "" if "" in common else common[0]
        gaps -= {cell for cell in common if cell != usual and counts[cell] > 1}
    return gaps


def level_matcher(levels: Sequence[str], as_in_format_2: bool = False) -> Callable[[str], str | None]:
    """From a cell to the one level that it spells; failing that to None if missing, or to itself."""
    exact = {tidy(level): level for level in reversed(levels)} | {level: level for level in levels}
    key_of, spelled = level_key if as_in_format_2 else spelling_key, defaultdict(list)
    for level in levels:
        spelled[key_of(tidy(level))].append(level)

    def match(written: str) -> str | None:
        cell = written if written in exact else tidy(written)
        if cell in exact:
            return exact[cell]
        found = spelled.get(key_of(cell), [])
        if found and (as_in_format_2 or (len(found) == 1 and not GAPS & {cell, found[0]})):
            return found[0]
        return None if cell.lower() in MISSING_WORDS else cell

    return match


def respelled(cells: Coded, level_of: Callable[[str], str | None]) -> Coded:
    merged: dict[str, int] = {}
    places = [-1 if to is None else merged.setdefault(to, len(merged)) for to in map(level_of, cells.values)]
    return Coded(cells.spread(places, -1, "i4"), list(merged))
