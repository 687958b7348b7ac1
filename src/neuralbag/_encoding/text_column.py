"""One column of a file, and what its readers share."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING_WORDS = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "nat",
        "null",
        "none",
        "\\n",
        "?",
        ".",
        "-",
        "--",
        "–",
        "—",
    ]
)
_SAMPLE = 2_000
# Looking up every mix of letter case is quicker than lowering every cell.
_MISSING = pa.array(
    {
        "".join(letters)
        for word in MISSING_WORDS
        for letters in product(*zip(word, word.upper(), strict=True))
    },
    pa.large_string(),
)


@dataclass(frozen=True, eq=False)
class TextColumn:
    name: str
    cells: Any  # a pyarrow array: text, or from Parquet also numbers and timestamps
    rows: NDArray[np.int64]

    @property
    def is_text(self) -> bool:
        return bool(self.cells.type == pa.large_string())

    @property
    def text(self) -> Any:
        """The cells as they were written."""
        return self.cells if self.is_text else self.cells.cast(pa.large_string()).fill_null("")

    def present(self) -> Any:
        """Trimmed text, null where missing. Not kept: it would double the file's memory."""
        text = pc.utf8_trim_whitespace(self.text)
        return pc.if_else(pc.is_in(text, _MISSING), None, text)

    @cached_property
    def sample(self) -> Any:
        """Some cells that are not missing, from all over the column."""
        present = self.present().drop_null()
        if len(present) > _SAMPLE:
            present = present.take(
                np.sort(np.random.default_rng(0).choice(len(present), _SAMPLE, replace=False))
            )
        return pa.array(present.to_pylist(), pa.large_string())

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Raise for the first of the bad cells, if any."""
        if bad.any():
            first, n_more = int(bad.argmax()), int(bad.sum()) - 1
            more = f" (and {n_more:,} more)" if n_more else ""
            cell = f"{self.text[first].as_py()[:60]!r} in row {self.rows[first]}{more}"
            raise ValueError(f"Column {self.name!r} holds {cell}, which {problem}")


def distinct(text: Any) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct cells, and each row's position among them; -1 for null."""
    values = pc.unique(text).drop_null()
    return values.to_pylist(), np.asarray(pc.index_in(text, values).fill_null(-1))


def matches(text: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))
