"""Which rows each bag trains on, and which it leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._utils.counts import is_count

_RUNS_PER_FOLD = 3  # for length="auto": long runs, yet each bag is scored on several periods
_PLACED_ONE_BY_ONE = 256  # the largest groups; the others are too small to unbalance a fold

_Draws = Iterator[tuple[NDArray, NDArray[np.bool_]]]  # each bag's counts and out-of-bag mask


@dataclass(frozen=True, eq=False)
class Bags:
    """A row in the gap around a left-out run is neither trained on nor out of bag."""

    counts: NDArray[np.uint8]  # (n_bags, n_rows): how often a bag trains on each row
    out_of_bag: NDArray[np.bool_]  # (n_bags, n_rows): the paper's γ

    def take(self, rows: NDArray[np.intp]) -> "Bags":
        return Bags(self.counts.take(rows, axis=1), self.out_of_bag.take(rows, axis=1))


@dataclass(frozen=True)
class Blocks:
    """Leave out runs of consecutive rows, for rows in time order.

    One bag in each partition leaves out the latest rows, and so sees only earlier ones.

    Parameters
    ----------
    length : int or "auto", default="auto"
        Rows in a run. "auto" gives each bag about three runs.
    gap : int or "auto", default="auto"
        Rows on either side of a left-out run that the bag does not train on. Make it at least
        the longest lag or horizon in the table. "auto" is a tenth of `length`.

    Examples
    --------
    >>> Blocks(length=50, gap=5)
    Blocks(length=50, gap=5)
    """

    length: int | Literal["auto"] = "auto"
    gap: int | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        for name, value, least in (("length", self.length, 1), ("gap", self.gap, 0)):
            if not (is_count(value, least) or value == "auto"):
                raise ValueError(
                    f"Blocks got {name}={value!r}. Use 'auto' or a whole number of rows, at least {least}."
                )


def draw_bags(
    sampling: str | Blocks,
    n_bags: int,
    groups: NDArray[np.integer],
    strata: NDArray[np.integer] | None,
    n_folds: int,
    rng: np.random.Generator,
) -> Bags:
    """Draw bags in which rows of one group never sit on both sides.

    `groups` (n_rows,) holds dense codes of what is drawn together, and `strata` class codes. With
    k = `usable_folds(...)`, bag i leaves out fold i % k of partition i // k. Asking for more bags
    does not change the earlier ones.
    """
    n_folds = usable_folds(sampling, groups, n_folds)
    if isinstance(sampling, Blocks):
        draws = _block_draws(sampling, groups, n_folds, rng)
    elif sampling == "folds":
        draws = _fold_draws(groups, strata, n_folds, rng)
    elif sampling == "bootstrap":
        draws = _bootstrap_draws(groups, rng)
    else:
        raise ValueError(f"sampling={sampling!r} is unknown. Use 'folds', 'bootstrap' or Blocks().")
    bags = Bags(np.empty((n_bags, len(groups)), np.uint8), np.empty((n_bags, len(groups)), np.bool_))
    for bag, (counts, out_of_bag) in enumerate(islice(draws, n_bags)):
        bags.counts[bag], bags.out_of_bag[bag] = counts, out_of_bag
    return bags


def usable_folds(sampling: str | Blocks, groups: NDArray[np.integer], n_folds: int) -> int:
    """The most folds, up to `n_folds`, that leave none empty."""
    n_rows, n_groups = len(groups), int(groups.max(initial=-1)) + 1
    if n_rows < 2:
        raise ValueError(
            f"A bag needs a row to train on and one to leave out, but n_samples={n_rows}. Give more rows."
        )
    if n_groups < 2:
        raise ValueError("All rows are in one group, so no bag can leave any out. Give at least 2 groups.")
    n_folds = max(2, min(n_folds, n_groups))
    if isinstance(sampling, Blocks) and sampling.length != "auto":
        while (n_folds - 2) * sampling.length >= latest_rows(n_rows, n_folds).start:
            n_folds -= 1
    return n_folds


def latest_rows(n_rows: int, n_folds: int) -> slice:
    """The rows that the last bag of each `Blocks` partition leaves out, given the usable `n_folds`."""
    return slice(n_rows - max(1, n_rows // n_folds), n_rows)


def _bootstrap_draws(groups: NDArray[np.integer], rng: np.random.Generator) -> _Draws:
    n_groups = int(groups.max()) + 1
    while True:
        counts = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups).astype(np.uint8)
        if not counts.all():
            counts = counts[groups]
            yield counts, counts == 0


def _fold_draws(
    groups: NDArray[np.integer], strata: NDArray[np.integer] | None, n_folds: int, rng: np.random.Generator
) -> _Draws:
    sizes = np.bincount(groups)
    group_strata = np.zeros(len(sizes), np.uint8) if strata is None else _rarest_class(groups, strata)
    while True:
        folds = _partition(sizes, group_strata, n_folds, rng)[groups]
        for fold in range(n_folds):
            yield folds != fold, folds == fold


def _rarest_class(groups: NDArray[np.integer], strata: NDArray[np.integer]) -> NDArray[np.integer]:
    """A group of mixed classes counts for its rarest, which most needs spreading. 0 is the rarest of all."""
    rank = np.bincount(strata).argsort(kind="stable").argsort()
    rank = rank.astype(np.min_scalar_type(len(rank)))  # NumPy sorts small integers by radix
    rarest = np.full(groups.max() + 1, len(rank), rank.dtype)
    np.minimum.at(rarest, groups, rank[strata])
    return rarest


def _partition(
    sizes: NDArray[np.integer], strata: NDArray[np.integer], n_folds: int, rng: np.random.Generator
) -> NDArray[np.integer]:
    """Each unit's fold: the largest go to the lightest folds, the others are dealt class by class."""
    folds = np.empty(len(sizes), np.min_scalar_type(n_folds))
    if sizes.min() == sizes.max():
        dealt = rng.permutation(len(sizes))
    else:
        # Largest first balances best, but without jitter every partition would be the same.
        order = np.argsort(-sizes * rng.uniform(1, 3, len(sizes)))
        largest, dealt = np.split(order, [max(_PLACED_ONE_BY_ONE, n_folds)])
        load = np.zeros((int(strata.max()) + 1, n_folds))
        total = np.zeros(n_folds)
        for group in largest:
            folds[group] = fold = np.lexsort((total, load[strata[group]]))[0]
            load[strata[group], fold] += sizes[group]
            total[fold] += sizes[group]
    dealt = dealt[np.argsort(strata[dealt], kind="stable")]
    folds[dealt] = np.arange(len(dealt)) % n_folds
    return rng.permutation(n_folds).astype(folds.dtype)[folds]


def _block_draws(
    blocks: Blocks, groups: NDArray[np.integer], n_folds: int, rng: np.random.Generator
) -> _Draws:
    n_rows, n_others = len(groups), n_folds - 1
    n_earlier = latest_rows(n_rows, n_folds).start
    length = max(1, n_earlier // (_RUNS_PER_FOLD * n_others)) if blocks.length == "auto" else blocks.length
    gap = length // 10 if blocks.gap == "auto" else blocks.gap
    folds = np.full(n_rows, n_others)
    while True:
        runs = (np.arange(n_earlier) + rng.integers(length)) // length
        rounds = np.tile(np.arange(n_others), (runs[-1] // n_others + 1, 1))
        folds[:n_earlier] = rng.permuted(rounds, axis=1).ravel()[runs]
        for fold in range(n_folds):
            out_of_bag = folds == fold
            left_out_groups = np.zeros(n_rows, np.bool_)
            left_out_groups[groups[out_of_bag]] = True
            trained = ~(_widen(out_of_bag, gap) | left_out_groups[groups])
            if not trained.any():
                raise ValueError(
                    f"Blocks(length={length}, gap={gap}) leaves a bag none of the {n_rows} rows to train on. "
                    "Use a smaller gap or longer runs, and no groups that span the whole period."
                )
            yield trained, out_of_bag


def _widen(mask: NDArray[np.bool_], gap: int) -> NDArray[np.bool_]:
    """True within `gap` places of a True."""
    gap = min(gap, len(mask))
    seen = np.cumsum(np.pad(mask, (gap + 1, gap)))
    return seen[2 * gap + 1 :] > seen[: len(mask)]
