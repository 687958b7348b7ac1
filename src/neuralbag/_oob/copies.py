"""Tell rows that were copied from rows that merely happen to be equal.

A copy on each side of a bag makes its out-of-bag error a training error. Natural repeats are
different: new rows will repeat them too, so they stay independent.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations
from math import prod

import numpy as np
from numpy.typing import NDArray

from .._encoding.tokens import scrambled

_MANY_ORIGINALS = 8
_LEAST_REPEATED = 0.02  # of the distinct rows; fewer copies flatter nothing much
_BY_CHANCE = 0.1  # of the repeats: if chance explains more, they may all be natural
_MOST_ODDS, _MOST_PROBED_COLUMNS = 4.0, 64
_EVEN_GAPS = 0.05  # how much two equal steps may differ once scaled; half as many pairs do so by chance
_CROWD = 5  # among few copies, a row so much commoner than the others, such as all zeros, is none
_IDENTIFIED, _LEAST_IN_ITEMS, _PAIRED_COLUMNS = 0.9, 0.4, 4
_CELLS_AT_ONCE = 1 << 15  # stays in cache
_PROBES, _NEIGHBOURS = 48, 16
_GAP = 6.0  # between the distance to a near copy and that to the next row
_TARGET_WEIGHT = 3.0
_TREE_DIMENSIONS = 16

Codes = NDArray[np.intp]


def find_copies(
    columns: Sequence[NDArray], target: NDArray, strata: NDArray[np.integer] | None
) -> Codes | None:
    """Dense group codes (n_rows,) that join each row with its copies, or None if rows are independent.

    `columns` are numeric arrays (n_rows, any width) that together make the table. Copies are looked
    for in the whole table (a join that fanned out), then in each class of `strata` (oversampling).
    """
    columns = [block for block in columns if block.shape[1]]
    hashes = hash_rows(columns, len(target))
    if not columns or np.count_nonzero(np.diff(np.sort(hashes)) == 0) < _MANY_ORIGINALS:
        return None
    _, originals, inputs, n_equal = np.unique(hashes, True, True, True)
    # Equal inputs with another target show that the inputs repeat by themselves.
    mixed = np.bincount(inputs, target != target[originals][inputs]) > 0
    repeated = (n_equal > 1) & ~mixed

    twins = cache(lambda: _twins_if_independent(columns, originals))
    near_misses = cache(lambda: _near_misses(columns, originals, hashes[originals]))

    def copied_among(scope: NDArray[np.bool_]) -> NDArray[np.bool_]:
        counts, n_rows = np.sort(n_equal[repeated & scope]), int(scope.sum())
        least = max(_MANY_ORIGINALS, _LEAST_REPEATED * n_rows, 2 * int((mixed & scope).sum()))
        natural = _BY_CHANCE * len(counts) / n_rows
        if len(counts) < least or twins() > natural:
            return np.zeros_like(scope)
        if 2 * len(counts) > n_rows:
            return scope & (n_equal > 1)
        if near_misses() > natural:
            return np.zeros_like(scope)
        return scope & (n_equal > 1) & (n_equal <= _CROWD * counts[-_MANY_ORIGINALS])

    copied = copied_among(np.ones(len(originals), np.bool_))
    if strata is not None and not copied.any():
        for code in np.unique(strata[originals[repeated]]):
            copied |= copied_among(strata[originals] == code)
    if not copied.any():
        return None
    first_rows = np.where(copied[inputs], originals[inputs], np.arange(len(target)))
    return np.unique(first_rows, return_inverse=True)[1]


def _twins_if_independent(columns: Sequence[NDArray], rows: Codes) -> float:
    """How many equals each of some distinct rows would have, were they put together from cells at random."""
    twins = float(len(rows))
    for column in chain.from_iterable(block.T for block in columns):
        if (twins := twins * _chance_of_equal(column[rows])) < _BY_CHANCE * _LEAST_REPEATED:
            break
    return twins


def _near_misses(columns: Sequence[NDArray], rows: Codes, hashes: NDArray[np.uint64]) -> float:
    """The same for columns that hang together: where rows are equal by chance, others miss by one column."""
    places = [(block, j) for block in columns for j in range(block.shape[1])]
    salts, twins = _salts(len(places)), 0.0
    for at in np.unique(np.linspace(0, len(places) - 1, _MOST_PROBED_COLUMNS).astype(np.intp)):
        block, j = places[at]
        alike = np.unique(hashes - _hash_cells(block[rows, j], salts[at]), return_counts=True)[1]
        if n_near := float(np.sum(alike * (alike - 1.0))):
            chance = _chance_of_equal(block[rows, j])
            twins = max(twins, n_near / len(rows) * min(chance / (1 - chance), _MOST_ODDS))
    return twins


def _chance_of_equal(cells: NDArray) -> float:
    values, counts = np.unique(cells.astype(np.float64), return_counts=True)
    chance = float(np.sum(counts * (counts - 1.0)) / (len(cells) * (len(cells) - 1.0)))
    if (values == values.round()).all():  # codes and counts have only so many values to take
        return max(chance, 1 / (values[-1] - values[0] + 1))
    # So have amounts on a grid. Scaling hides its step, but the fuller it is, the more gaps equal the next.
    gaps = np.diff(values)
    even = np.sum(np.abs(np.diff(gaps)) < _EVEN_GAPS * gaps[1:]) / max(len(gaps) - 1, 1) - _EVEN_GAPS
    return max(chance, 2 * even / (1 + even) / len(values))


def item_columns(groups: Codes, by_name: dict[str, NDArray], strata: NDArray[np.integer] | None) -> list[str]:
    """Which of some columns of codes all but name the groups, as a product does, or a shop and a product.

    Such a group is no copy, but one item that recurs. The code 0 names nothing.
    """
    firsts, sizes = np.unique(groups, return_index=True)[1], np.bincount(groups)
    if strata is not None:  # the class that was not oversampled
        sizes = sizes * (strata[firsts] == np.bincount(strata[firsts]).argmax())
    names, levels = list(by_name), list(by_name.values())
    n_levels = [len(np.unique(column)) for column in levels]
    richest = np.argsort(n_levels)[::-1][:_PAIRED_COLUMNS].tolist()
    for chosen in chain(combinations(richest, 1), combinations(richest, 2)):
        codes = np.column_stack([levels[j][firsts] for j in chosen])
        _, index, counts = np.unique(hash_rows([codes], len(codes)), return_inverse=True, return_counts=True)
        named = codes.all(axis=1)
        # Any two columns of many levels name the rows. Items fill most of their pairs.
        filled = 2 * len(counts) >= prod(n_levels[j] for j in chosen)
        least = max(_IDENTIFIED * sizes[named].sum(), _LEAST_IN_ITEMS * sizes.sum())
        if filled and sizes[named & (counts[index] == 1)].sum() >= least:
            return [names[j] for j in chosen]
    return []


def find_near_copies(numbers: Sequence[NDArray], codes: Sequence[NDArray], targets: NDArray) -> Codes | None:
    """For copies whose numbers were jittered or rounded. The numbers and the `targets` are scaled."""
    if not sum(block.shape[1] for block in numbers) or len(targets) < _PROBES:
        return None
    points = np.column_stack([*numbers, (_TARGET_WEIGHT * targets).astype(np.float32)])
    kinds = hash_rows(codes, len(targets))
    if (radius := _radius_of_copies(points, kinds)) is None:
        return None
    from scipy.sparse import coo_array, csgraph  # slow to import, and few tables come this far
    from scipy.spatial import KDTree

    if points.shape[1] > _TREE_DIMENSIONS:  # a random projection nearly keeps distances
        axes = np.random.default_rng(0).normal(size=(points.shape[1], _TREE_DIMENSIONS))
        points = points @ (axes / _TREE_DIMENSIONS**0.5).astype(np.float32)
    points = np.column_stack([points, 2 * radius * np.unique(kinds, return_inverse=True)[1]])
    points, of_row = np.unique(points, axis=0, return_inverse=True)
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS, distance_upper_bound=radius)
    near = np.isfinite(distances)
    links = coo_array((near[near], (np.nonzero(near)[0], neighbours[near])), shape=(len(points),) * 2)
    n_groups, groups = csgraph.connected_components(links, directed=False)
    # Rows with the very same inputs are one setting that was measured again, or else `find_copies` has them.
    n_settings = len(np.unique(hash_rows([*numbers, *codes], len(targets))))
    jittered = 2 * (n_settings - n_groups) > len(points) - n_groups
    return groups[of_row.ravel()].astype(np.intp) if jittered and n_groups >= _MANY_ORIGINALS else None


def _radius_of_copies(points: NDArray, kinds: NDArray[np.uint64]) -> float | None:
    """A distance in the gap, if a third of some probed rows have neighbours far nearer than the rest."""
    probes = np.random.default_rng(0).choice(len(points), _PROBES, replace=False)
    lengths, gaps = np.einsum("nd,nd->n", points, points), list[NDArray]()
    for tried, probe in enumerate(probes):
        if tried >= 12 and not gaps:  # the usual case, which should cost little
            return None
        apart = kinds != kinds[probe]  # another level is as far as one standard deviation
        rough = lengths - 2 * np.einsum("nd,d->n", points, points[probe]) + apart
        nearest = np.argpartition(rough, _NEIGHBOURS)[: _NEIGHBOURS + 1]
        distances = np.sqrt(np.sort(((points[nearest] - points[probe]) ** 2).sum(axis=1) + apart[nearest]))
        distances = distances[distances > 0]
        if (at := np.flatnonzero(distances[1:] > _GAP * distances[:-1])).size:
            gaps.append(distances[at[-1] : at[-1] + 2])
    return float(np.sqrt(np.median(gaps, axis=0).prod())) if 3 * len(gaps) >= _PROBES else None


def hash_rows(columns: Sequence[NDArray], n_rows: int) -> NDArray[np.uint64]:
    """64 bits for each row: far quicker to sort than the rows, and as good as unique."""
    hashes, salts = np.zeros(n_rows, np.uint64), _salts(sum(block.shape[1] for block in columns))
    for block in (block for block in columns if block.shape[1]):
        own, salts = np.split(salts, [block.shape[1]])
        step = max(1, _CELLS_AT_ONCE // block.shape[1])
        for start in range(0, n_rows, step):
            hashes[start : start + step] += _hash_cells(block[start : start + step], own).sum(axis=1)
    return hashes


def _salts(n_columns: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=n_columns, dtype=np.uint64)


def _hash_cells(values: NDArray, salts: NDArray[np.uint64]) -> NDArray[np.uint64]:
    cells = np.add(values, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    cells[np.isnan(cells)] = np.nan  # of the many NaNs, one
    return scrambled(cells.view(np.uint64) ^ salts)
