"""Which tokens a column of text has a use for, and what each weighs: TF-IDF, without the words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tokens import Tokens, spans_of
from .words import count_tokens

MOST_WORDS = 2**15  # tokens of one column
_MOST_LETTERS = 2**24  # that a vocabulary is learned from
_MOST_TABLE_BITS = 21
_KIND_WEIGHTS = np.array([1, 1, 0.5])  # of words, pairs and runs; a word has several runs


@dataclass(frozen=True, eq=False)
class Keys:
    """A set of hashes, or of a matrix's columns."""

    keys: NDArray[np.int64]  # rising

    def __post_init__(self) -> None:
        if self.keys.ndim != 1 or (self.keys[1:] <= self.keys[:-1]).any():
            raise ValueError("The keys of a vocabulary do not rise")

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each key's position, which means something only where the mask says that it is known."""
        at = self._positions.take(keys & (len(self._positions) - 1)).astype(np.intp)
        shared = np.flatnonzero(at < 0)
        at[shared] = np.searchsorted(self.keys[:-1], keys[shared])
        return at, self.keys.take(at) == keys if len(self) else np.zeros(len(keys), np.bool_)

    @cached_property
    def _positions(self) -> NDArray[np.int32]:
        """By a key's lowest bits, or -1 where several share them: far quicker than searching for all."""
        positions = np.zeros(2 ** min(len(self).bit_length() + 3, _MOST_TABLE_BITS), np.int32)
        slots, own = self.keys & (len(positions) - 1), np.arange(len(self))
        positions[slots] = own
        positions[slots[positions[slots] != own]] = -1
        return positions


@dataclass(frozen=True, eq=False)
class Vocabulary(Keys):
    weights: NDArray[np.float32]  # of each key
    per_row: float  # how many of them a training row has, on average

    def __post_init__(self) -> None:
        super().__post_init__()
        sound = np.isfinite(self.weights).all() and (self.weights > 0).all() and 0 <= self.per_row < 2**32
        if self.weights.shape != self.keys.shape or not sound:
            raise ValueError("The weights of a vocabulary do not fit its keys")


def commonest(n_rows: NDArray[Any], most: int) -> NDArray[np.intp]:
    """Rising positions of at most `most` keys. What only one row has could never be checked on another."""
    repeated = np.flatnonzero(n_rows >= 2)
    return np.sort(repeated[np.argsort(-n_rows[repeated], kind="stable")[:most]])


def learn_vocabulary(cells: list[str], repeats: NDArray[np.intp], n_rows: int, with_runs: bool) -> Vocabulary:
    """From distinct, normalised cells and the number of rows that hold each."""
    every = -(-sum(map(len, cells)) // _MOST_LETTERS)
    cells, sampled = cells[::every], repeats[::every]
    parts = [
        _totals(found.keys, sampled[block][found.cells]) for block, found in count_tokens(cells, with_runs)
    ]
    keys, holders = _totals(*map(np.concatenate, zip(*parts, strict=True)))
    kept = commonest(holders, MOST_WORDS)
    shares = holders[kept] / sampled.sum()
    weights = (1 - np.log(shares)) * _KIND_WEIGHTS[keys[kept] & 3]
    return Vocabulary(keys[kept], weights.astype(np.float32), float(shares.sum() * repeats.sum() / n_rows))


def weighted_tokens(vocabulary: Vocabulary, cells: Sequence[str], with_runs: bool) -> Tokens:
    """A row of length 1 for each normalised cell."""
    parts = []
    for block, found in count_tokens(cells, with_runs):
        places, known = vocabulary.find(found.keys)
        owners, ids, n_cells = found.cells[known], places[known].astype(np.uint32), block.stop - block.start
        values = (1 + np.log(found.counts[known])) * vocabulary.weights[ids]
        values /= np.sqrt(np.bincount(owners, values * values, n_cells))[owners]
        lengths = np.bincount(owners, minlength=n_cells)
        parts.append((lengths, ids, values.astype(np.float32)))
    lengths, ids, values = map(np.concatenate, zip(*parts, strict=True))
    return Tokens(spans_of(lengths)[:, None], ids, values)


def _totals(keys: NDArray[np.int64], amounts: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(index, amounts)
