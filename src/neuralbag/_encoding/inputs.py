"""An encoded table, as networks take it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Inputs(NamedTuple):
    numbers: NDArray[np.float32]  # (n_rows, n_numbers), C order, finite
    codes: NDArray[np.uint16]  # (n_rows, n_categories), C order; 0 is "nothing known"

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    def take(self, rows: Any) -> "Inputs":
        return Inputs(self.numbers[rows], self.codes[rows])
