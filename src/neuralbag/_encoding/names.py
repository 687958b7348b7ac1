"""Match column names and category levels as people type them."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

_INVISIBLE = dict.fromkeys([0x0, 0x200B, 0x2060, 0xFEFF])
_NAME_GAPS = re.compile(r"[\s_]+")
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")


def tidy(text: str) -> str:
    """Drop the differences that nobody can see: spacing, and how accents are stored."""
    if text.isascii() and text.isprintable() and "  " not in text:  # most text, at a fifth of the cost
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def name_key(name: str) -> str:
    return _NAME_GAPS.sub("", unicodedata.normalize("NFKC", tidy(name)).casefold())


def level_key(level: str) -> str:
    """What the spellings of a tidy level share: "Red" and "red.", "3" and "3.0", "2,5" and "2.5"."""
    key = unicodedata.normalize("NFKC", level).casefold()
    if number := _DECIMAL.fullmatch(key):
        return number[1] if number[2] in ("0", "00") else f"{number[1]}.{number[2]}"
    return key.removesuffix(".") or key


def spelling_key(level: str) -> str:
    """As `level_key`, which the hashes in saved models rest on, but also right for Turkish."""
    return _with_one_i(level_key(level))


def _with_one_i(folded: str) -> str:
    """Turkish pairs İ with i and I with ı, and Unicode's case folding does neither."""
    return folded if folded.isascii() else folded.replace("i\u0307", "i").replace("ı", "i")


def rough_keys(cells: Sequence[str]) -> list[str]:
    """Equal wherever `spelling_key` of the tidy cells is. Made all at once, they cost a tenth."""
    text = "\0".join([*cells, ""])
    if text.count("\0") > len(cells):
        return rough_keys(list(map(tidy, cells)))
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[\u200b\u2060\ufeff]", "", text))
    text = "".join(_with_one_i(text.casefold()).split()).replace(",", ".")
    return re.sub(r"\.[.0]*\0", "\0", text).split("\0")[:-1]


def count_words(counts: dict[str, int]) -> tuple[tuple[str, int], ...]:
    """The tidy cells that are not blank, the commonest first."""
    totals = Counter[str]()
    for cell, count in sorted(counts.items()):
        totals[tidy(cell)] += count
    return tuple((cell, count) for cell, count in totals.most_common() if cell)


def find_columns(wanted: Sequence[str], header: Sequence[str], source: str) -> dict[str, int]:
    """Each wanted name's position. An exact match wins; otherwise case, spaces and underscores are free."""
    exact, loose, claimed = defaultdict(list), defaultdict(list), set(map(tidy, wanted))
    for position, name in enumerate(header):
        exact[name].append(position)
        if name and name not in claimed:
            loose[name_key(name)].append(position)
    found = {name: exact.get(tidy(name)) or loose.get(name_key(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if not positions]:
        raise AbsentColumnsError(_absent_message(absent, header, source), absent)
    for name, positions in found.items():
        if len(positions) > 1:
            raise ValueError(
                f"{source} has {len(positions)} columns named {name!r}. Give each column its own name."
            )
    return {name: positions[0] for name, positions in found.items()}


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"{name[:60]!r}" for name in names[:most]) + more


class AbsentColumnsError(ValueError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


def _absent_message(absent: list[str], header: Sequence[str], source: str) -> str:
    by_key = {name_key(name): name for name in header if name}
    message = f"{source} has no column{'s' * (len(absent) > 1)} {listed(absent)}."
    if nearest := difflib.get_close_matches(name_key(absent[0]), by_key, n=1):
        return f"{message} The nearest name to {absent[0]!r} is {by_key[nearest[0]]!r}."
    return f"{message} Its columns are {listed(list(by_key.values()), 12)}."
