"""Tell rows that were copied from rows that merely happen to be equal.

A copy on each side of a bag makes its out-of-bag error a training error. Natural repeats are
different: new rows will repeat them too, so they stay independent.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._encoding.tokens import scrambled

_MANY_ORIGINALS = 8
_CHANCE_TWINS = 0.1  # rows are fine-grained if fewer than this share would meet an equal by chance
_CELLS_AT_ONCE = 1 << 15  # stays in cache
_PROBES, _NEIGHBOURS = 48, 16
_GAP = 6.0  # between the distance to a near copy and that to the next row
_TARGET_WEIGHT = 3.0
_TREE_DIMENSIONS = 16


def find_copies(
    columns: Sequence[NDArray], target: NDArray, strata: NDArray[np.integer] | None
) -> NDArray[np.intp] | None:
    """Dense group codes (n_rows,) that join each row with its copies, or None if rows are independent.

    `columns` are numeric arrays (n_rows, any width) that together make the table. Copies are looked
    for in the whole table (a join that fanned out), then in each class of `strata` (oversampling).
    """
    columns = [block for block in columns if block.shape[1]]
    hashes = _hash_rows(columns, len(target))
    if not columns or np.count_nonzero(np.diff(np.sort(hashes)) == 0) < _MANY_ORIGINALS:
        return None
    inputs = np.unique(hashes, return_inverse=True)[1]
    whole = _hash_rows([inputs[:, None], target.reshape(len(target), -1)], len(target))
    _, originals, kinds = np.unique(whole, return_index=True, return_inverse=True)
    n_equal = np.bincount(kinds)
    # Equal inputs with another target show that the inputs repeat by themselves.
    repeated = (n_equal > 1) & (n_equal == np.bincount(inputs)[inputs[originals]])

    def are_copies(scope: NDArray[np.intp]) -> bool:
        return _mostly_repeats(n_equal[scope], repeated[scope]) and _fine_grained(columns, originals[scope])

    if are_copies(np.arange(len(originals))):
        return kinds
    if strata is None:
        return None
    classes = strata[originals]
    copied = [code for code in np.unique(classes[repeated]) if are_copies(np.flatnonzero(classes == code))]
    if not copied:
        return None
    first_rows = np.where(np.isin(strata, copied), originals[kinds], np.arange(len(target)))
    return np.unique(first_rows, return_inverse=True)[1]


def find_near_copies(columns: Sequence[NDArray], targets: NDArray) -> NDArray[np.intp] | None:
    """The same for copies whose numbers, the first of `columns`, were jittered or rounded.

    The numbers and the `targets` are scaled.
    """
    numbers, *codes = columns
    if not numbers.shape[1] or len(targets) < _PROBES:
        return None
    points = np.column_stack([numbers, (_TARGET_WEIGHT * targets).astype(np.float32)])
    kinds = _hash_rows([block for block in codes if block.shape[1]], len(targets))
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
    return groups[of_row.ravel()].astype(np.intp) if n_groups >= _MANY_ORIGINALS else None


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


def _mostly_repeats(n_equal: NDArray[np.intp], repeated: NDArray[np.bool_]) -> bool:
    """Whether most rows repeat, without counting on a few very common ones such as a row of zeros."""
    if repeated.sum() < _MANY_ORIGINALS:
        return False
    capped = np.minimum(n_equal, np.sort(n_equal[repeated])[-_MANY_ORIGINALS])
    return bool(capped[repeated].sum() > capped[~repeated].sum())


def _fine_grained(columns: Sequence[NDArray], distinct_rows: NDArray[np.intp]) -> bool:
    """Whether rows put together from these columns' values at random would seldom be equal."""
    n_rows = len(distinct_rows)
    twins = float(n_rows)
    for block in columns:
        for column in block.T:
            values, counts = np.unique(column[distinct_rows].astype(np.float64), return_counts=True)
            chance = (counts * (counts - 1.0)).sum() / (n_rows * (n_rows - 1.0))
            if (values == values.round()).all():  # codes and counts have only so many values to take
                chance = max(chance, 1 / (values[-1] - values[0] + 1))
            twins *= chance
            if twins < _CHANCE_TWINS:
                return True
    return False


def _hash_rows(columns: Sequence[NDArray], n_rows: int) -> NDArray[np.uint64]:
    """64 bits for each row: far quicker to sort than the rows, and as good as unique."""
    hashes = np.zeros(n_rows, np.uint64)
    salts = np.random.default_rng(0)
    for block in columns:
        salt = salts.integers(2**64, size=block.shape[1], dtype=np.uint64)
        step = max(1, _CELLS_AT_ONCE // block.shape[1])
        for start in range(0, n_rows, step):
            cells = np.add(block[start : start + step], 0.0, dtype=np.float64)  # -0.0 becomes 0.0
            cells[np.isnan(cells)] = np.nan  # of the many NaNs, one
            hashes[start : start + step] += scrambled(cells.view(np.uint64) ^ salt).sum(axis=1)
    return hashes
