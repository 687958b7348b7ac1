"""Split text into words, and hash them, their pairs and their runs of letters.

Saved models hold these hashes, so any change here changes their predictions.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import count, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .levels import GAPS, MISSING_WORDS
from .names import level_key, spelling_key, tidy
from .tokens import expanded, scrambled, spans_of

WORD, PAIR, RUN = range(3)  # a key's lowest two bits; the hash lies above them
_KEY_BITS = 34
_BLOCK_LETTERS = 2**20  # split at one time
_MANY_CELLS = 64
_RUN_LETTERS, _MOST_RUN_LETTERS = 4, 32  # in a run, and of a word

# Ranges, since `\w` would break Indic words at their vowel signs, and grows with Python's version.
_SIGNS = r"!-/:-@\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u0965\u2000-\u2bff\U0001f000-\U0001faff"
_IDEOGRAPHS = r"\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # with kana; each is taken as a word
_UNSPACED_LETTERS = r"\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
_LETTERS = rf"[^ {_SIGNS}{_IDEOGRAPHS}]+"
_WORD = re.compile(rf"{_LETTERS}(?:'{_LETTERS})?|[^ ]")
_UNSPACED = re.compile(rf"[{_UNSPACED_LETTERS}]{{2,}}")
_TERM = re.compile(rf"[{_IDEOGRAPHS}{_UNSPACED_LETTERS}]{{1,2}}|[^\s,;|{_IDEOGRAPHS}{_UNSPACED_LETTERS}]+")
_SPELLED = re.compile(rf"[^\d{_SIGNS}]{{2}}")

# Unicode 14's punctuation of living scripts beyond _SIGNS: Armenian, Hebrew, Arabic and Urdu, Syriac, N'Ko,
# Indic, Thai, Tibetan, Burmese, Georgian, Ethiopic, Cree, Khmer, Mongolian, Ol Chiki and Tifinagh.
_OTHER_SIGNS = re.compile(
    r"[\u055d\u0589\u058a\u05be\u05c0\u05c3\u05c6\u0609\u060a\u060d\u061d\u061e\u066a-\u066d\u06d4\u0700-\u070d"
    r"\u07f7-\u07f9\u0970\u09fd\u0a76\u0af0\u0df4\u0e4f\u0e5a\u0e5b\u0f04-\u0f0a\u0f0d-\u0f12\u0f14\u104a\u104b"
    r"\u10fb\u1360\u1362-\u1368\u166e\u17d4-\u17d6\u17d8-\u17da\u1800-\u1809\u1c7e\u1c7f\u2d70\u2e00-\u2e5d]"
)
# Armenian writes these marks over a vowel within the word, and a variation selector only picks a glyph.
_WITHIN_WORDS = re.compile(r"[\u055a-\u055c\u055e\u055f\ufe00-\ufe0f]")
_WORD_SPACE = "\u1361"  # Ethiopic

_Index = NDArray[np.int64]


class Counts(NamedTuple):
    """How often each token occurs in each of some cells, in the order of the cells and then of the keys."""

    cells: NDArray[np.int64]  # from 0
    keys: NDArray[np.int64]
    counts: NDArray[np.intp]


def normalised(cell: str) -> str:
    """Empty if the cell is missing."""
    cell = tidy(_with_signs_apart(cell))
    return "" if cell in GAPS else spelling_key(cell).replace("’", "'")


def normalised_in_format_2(cell: str) -> str:
    text = level_key(tidy(cell)).replace("’", "'")
    return "" if text in MISSING_WORDS else text


def _with_signs_apart(cell: str) -> str:
    if cell.isascii():
        return cell
    return _OTHER_SIGNS.sub(r" \g<0> ", _WITHIN_WORDS.sub("", cell)).replace(_WORD_SPACE, " ")


def terms(cell: str) -> list[str]:
    """What a reader would count as words. An address, a hash or a code is at most one."""
    return [term for term in _TERM.findall(_with_signs_apart(cell).casefold()) if _SPELLED.search(term)]


def cell_keys(cells: Sequence[str]) -> NDArray[np.int64]:
    """Of whole, normalised cells. They are longer than those of tokens, as no two levels may share one."""
    digests = (blake2b(cell.encode(errors="surrogatepass"), digest_size=8).digest() for cell in cells)
    return np.frombuffer(b"".join(digests), "<i8").astype(np.int64)


def count_tokens(cells: Sequence[str], with_runs: bool) -> Iterator[tuple[slice, Counts]]:
    """For one block of the normalised cells after another."""
    blocks = np.cumsum(np.fromiter(map(len, cells), np.intp, len(cells)) + 1) // _BLOCK_LETTERS
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(blocks)) + 1).tolist(), len(cells)]):
        yield slice(start, stop), _counted(cells[start:stop], with_runs)


def _counted(cells: Sequence[str], with_runs: bool) -> Counts:
    # Splitting at spaces is quick, and the rest is then done once for each different piece.
    owners, pieces, distinct = _split_at_spaces(cells)
    at, index, words = _split(distinct, _words)
    owners, index = _replaced(owners, pieces, at, index, len(distinct))
    hashes, paired = _hashes(words)[index], owners[1:] == owners[:-1]
    pairs = scrambled((hashes[:-1] << 32 | hashes[1:]).view(np.uint64)).view(np.int64) & (2**32 - 1)
    found = [(owners, hashes, WORD), (owners[1:][paired], pairs[paired], PAIR)]
    if with_runs:
        at, of_word, runs = _split(words, _runs)
        found.append((*_replaced(owners, index, at, _hashes(runs)[of_word], len(words)), RUN))
    entries = np.concatenate([cell << _KEY_BITS | hashed << 2 | kind for cell, hashed, kind in found])
    entries, counts = np.unique(entries, return_counts=True)
    return Counts(entries >> _KEY_BITS, entries & (2**_KEY_BITS - 1), counts)


def _split(texts: Sequence[str], split: Callable[[str], list[str]]) -> tuple[_Index, _Index, list[str]]:
    """For each part in turn, its text's position and its own among the distinct parts; and those."""
    places, lengths, index = defaultdict[str, int](count().__next__), [], list[int]()
    for parts in map(split, texts):
        lengths.append(len(parts))
        index += map(places.__getitem__, parts)
    owners = np.repeat(np.arange(len(texts)), np.array(lengths, np.intp))
    return owners, np.fromiter(index, np.intp, len(index)), list(places)


def _split_at_spaces(cells: Sequence[str]) -> tuple[_Index, _Index, list[str]]:
    """Arrow takes a third of the time, once it has started."""
    if len(cells) < _MANY_CELLS:
        return _split(cells, str.split)
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = pa.array([cell.encode(errors="surrogatepass") for cell in cells], pa.large_binary())
    lists = pc.split_pattern(encoded, " ")
    pieces = lists.flatten().dictionary_encode()
    distinct = [piece.decode(errors="surrogatepass") for piece in pieces.dictionary.to_pylist()]
    return np.asarray(lists.value_parent_indices()), np.asarray(pieces.indices), distinct


def _replaced(owners: _Index, index: _Index, wholes: _Index, parts: _Index, n: int) -> tuple[_Index, _Index]:
    """`owners` and `index`, with each of the `n` things that it points to replaced by its `parts`."""
    source, at = expanded(*spans_of(np.bincount(wholes, minlength=n))[index].T)
    return owners[source], parts[at]


def _words(piece: str) -> list[str]:
    return _WORD.findall(_UNSPACED.sub(_windows, piece))


def _windows(letters: re.Match[str]) -> str:
    """Without a dictionary to find the words, every two neighbouring letters stand for one."""
    return f" {' '.join(map(''.join, pairwise(letters[0])))} "


def _runs(word: str) -> list[str]:
    padded = f" {word[:_MOST_RUN_LETTERS]} "
    return [padded[at : at + _RUN_LETTERS] for at in range(len(padded) - _RUN_LETTERS + 1)]


def _hashes(texts: list[str]) -> NDArray[np.int64]:
    return np.array([crc32(text.encode(errors="surrogatepass")) for text in texts], np.int64)
