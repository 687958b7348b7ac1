"""Whether the target tells some cells of a column apart, which settles if they may count as one value."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import Coded, level_text
from .names import tidy

_FEW_NUMBERS = 10  # they may stand for classes

# From some tidy cells to the chance that their targets would differ as much if they all meant the same.
ChanceAlike = Callable[[Sequence[str]], float]


@dataclass(frozen=True, eq=False)
class Contrast:
    targets: NDArray[Any]  # of the rows that are learned from: numbers, or codes of classes
    of_classes: bool

    def within(self, read_cells: Callable[[], Coded], rows: Any = slice(None)) -> ChanceAlike:
        """For one column. Few columns raise the question, so nothing is read until one does."""

        @cache
        def rows_by_cell() -> dict[str, list[NDArray[np.intp]]]:
            cells, found = read_cells(), defaultdict(list)
            index = cells.index[rows]
            order = np.argsort(index, kind="stable")
            starts = np.searchsorted(index[order], np.arange(len(cells.values)))
            for value, own in zip(cells.values, np.split(order, starts)[1:], strict=True):
                found[tidy(level_text(value))].append(own)
            return found

        return lambda cells: self._chance([np.concatenate(rows_by_cell()[cell]) for cell in cells])

    @cached_property
    def _is_coded(self) -> bool:
        return self.of_classes or len(np.unique(self.targets)) <= _FEW_NUMBERS

    def _chance(self, parts: list[NDArray[np.intp]]) -> float:
        from scipy import stats  # slow to import

        targets = [self.targets[rows] for rows in parts if len(rows)]
        distinct = np.unique(np.concatenate([*targets, []]))
        if len(targets) < 2 or len(distinct) < 2:
            return 1.0
        if not self._is_coded:
            return float(stats.kruskal(*targets).pvalue)
        table = [np.bincount(distinct.searchsorted(own), minlength=len(distinct)) for own in targets]
        return float(stats.chi2_contingency(table).pvalue)
