"""From a table to the numbers, category codes and tokens that networks take."""

import warnings
from functools import cached_property
from math import isnan
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from .cells import Coded, refuse_infinity
from .columns import (
    AnyColumn,
    Category,
    Column,
    Exposure,
    FreeText,
    Number,
    Scaled,
    SparseColumns,
    Spelling,
    Tokenised,
)
from .contrast import Contrast
from .frames import MAX_COLUMNS, SparseTable, Table, as_table, refuse_too_wide
from .inputs import Inputs
from .kinds import are_long_codes, is_free_text, learn_column
from .scaling import scale
from .sparse import SplitMatrix, as_csr, learn_columns
from .tokens import side_by_side

Columns = Annotated[tuple[AnyColumn, ...], msgspec.Meta(min_length=1, max_length=MAX_COLUMNS)]
_FEW_ROWS = 32


class _NumberColumns(NamedTuple):
    """The number and boolean columns side by side, so that they are transformed together."""

    positions: NDArray[np.intp]  # (n,) in the table; they feed numbers[:, :n]
    scaling: NDArray[np.float64]  # (4, n), the fields of Scaling
    flags: NDArray[np.intp]  # (n,) in codes; -1 without a flag
    plain: bool  # none is a duration


class TokenCount(NamedTuple):
    """The size of one column of tokens."""

    n_tokens: int  # in its vocabulary
    per_row: float


class Encoding(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """What was learned about each column of a table, and so how to encode its like."""

    columns: Columns
    named: bool  # the names came with the table
    labels: tuple[str, ...] = ()  # as text, those of a frame whose columns had other labels than text

    def __post_init__(self) -> None:
        if len({column.name for column in self.columns}) < len(self.columns):
            raise ValueError("Two columns have one name")
        if sum(isinstance(column, Exposure) for column in self.columns) > 1:
            raise ValueError("Two columns are the exposure")
        # Positions are always derived anew, so no file can make them disagree with the levels.
        columns, n_numbers, n_codes = list(self.columns), 0, 0
        late = [column.n_numbers > 0 and not isinstance(column, Number) for column in columns]
        for position in sorted(range(len(columns)), key=late.__getitem__):
            column = columns[position]
            numbers = tuple(range(n_numbers, n_numbers + column.n_numbers))
            codes = (n_codes,) if column.n_levels else ()
            columns[position] = msgspec.structs.replace(
                column, number_positions=numbers, code_positions=codes
            )
            n_numbers, n_codes = n_numbers + len(numbers), n_codes + len(codes)
        n_tokenised = 0
        for position, column in enumerate(columns):
            if isinstance(column, Tokenised):
                own = (n_tokenised,) if column.n_tokens else ()
                columns[position] = msgspec.structs.replace(column, token_positions=own)
                n_tokenised += len(own)
            if isinstance(column, SparseColumns) and not (
                len(column.filled) == position == len(columns) - 1
                and max(column.filled, default=0) < column.n_columns
            ):
                raise ValueError("The columns do not fit their sparse matrix")
        msgspec.structs.force_setattr(self, "columns", tuple(columns))

    @property
    def sparse(self) -> SparseColumns | None:
        """The last column, after a fit on a sparse matrix. The columns are then not those of the matrix."""
        return last if isinstance(last := self.columns[-1], SparseColumns) else None

    @cached_property
    def exposure(self) -> Exposure | None:
        return next((column for column in self.columns if isinstance(column, Exposure)), None)

    @cached_property
    def n_features(self) -> int:
        return self.sparse.n_columns if self.sparse else len(self.columns)

    @cached_property
    def n_numbers(self) -> int:
        return sum(column.n_numbers for column in self.columns)

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        """For each column of codes, its largest code."""
        return tuple(n for _, n in sorted((c.code_positions, c.n_levels) for c in self.columns if c.n_levels))

    @cached_property
    def medians(self) -> NDArray[np.float32]:
        """(n_numbers,): each number's and date's median, encoded, and 0 elsewhere. A gap gets this too."""
        medians = np.zeros(self.n_numbers, np.float32)
        for column in self.columns:
            if isinstance(column, Scaled):
                medians[column.number_positions[0]] = -column.scaling.mean / column.scaling.std
        return medians

    @cached_property
    def token_counts(self) -> tuple[TokenCount, ...]:
        vocabularies = (column.vocabulary for column in self.columns if isinstance(column, Tokenised))
        return tuple(TokenCount(len(each), each.per_row) for each in vocabularies if each)

    @cached_property
    def feature_names(self) -> tuple[str, ...] | None:
        return tuple(column.name for column in self.columns) if self.named else None

    def table(self, X: Any) -> Table:
        """`X` with one column for each of `columns`."""
        return self._aligned(as_table(X))

    def _aligned(self, table: Table) -> Table:
        return SplitMatrix(as_csr(table.data), sparse.filled) if (sparse := self.sparse) else table

    def encode(self, X: Any, owner: str = "Encoding") -> Inputs:
        """Encode rows with the columns that were learned. `owner` is the name used in messages."""
        table = as_table(X)
        self._check_columns(table, owner)
        table = self._aligned(table)
        if table.n_rows <= _FEW_ROWS:
            table = table.as_array()
        inputs = Inputs(
            np.empty((table.n_rows, self.n_numbers), np.float32),
            np.zeros((table.n_rows, len(self.n_levels)), np.uint16),
        )
        if self._number_columns.positions.size:
            self._encode_numbers(table, inputs)
        tokens = [own for j, column in self._other_columns if (own := column.encode(table, j, inputs))]
        if isnan(inputs.numbers.sum()):
            inputs = inputs._replace(new_gaps=np.isnan(inputs.numbers))
            np.copyto(inputs.numbers, self.medians, where=inputs.new_gaps)
        if self.exposure:
            inputs = inputs._replace(exposures=self.exposure.values(table.cells(self._exposure_at)))
        return inputs._replace(tokens=side_by_side(tokens)) if tokens else inputs

    def mix(self, first: Inputs, second: Inputs, from_first: NDArray[np.bool_]) -> Inputs:
        """Rows with the cells of `first` where the (n_rows, n_columns) mask is true, else of `second`."""
        numbers, codes, tokens = (from_first.take(sources, axis=1) for sources in self._sources)
        return Inputs(
            np.where(numbers, first.numbers, second.numbers),
            np.where(codes, first.codes, second.codes),
            first.tokens.where(tokens, second.tokens) if tokens.size else first.tokens,
        )

    @cached_property
    def _sources(self) -> list[NDArray[np.intp]]:
        """For each column of numbers, of codes and of tokens, the table's column that feeds it."""
        fed = zip(
            *((c.number_positions, c.code_positions, c.token_positions) for c in self.columns), strict=True
        )
        pairs = (sorted((at, j) for j, positions in enumerate(part) for at in positions) for part in fed)
        return [np.array([j for _, j in part], np.intp) for part in pairs]

    def describe(self) -> Any:
        """A data frame with a row for each column, indexed by its name."""
        import pandas as pd

        return pd.DataFrame(
            [(c.kind, c.describe(), c.n_missing, c.n_distinct, c.is_used) for c in self.columns],
            pd.Index([column.name for column in self.columns], name="column"),
            ["kind", "read_as", "missing", "distinct", "used"],
        )

    def _encode_numbers(self, table: Table, inputs: Inputs) -> None:
        columns: Any = self.columns
        positions, scaling, all_flags, plain = self._number_columns
        for rows, part, tile in table.tiles(positions, lambda j: columns[j].values(table.cells(j)), plain):
            median, spread, mean, std = scaling[:, part]
            if not np.isfinite(tile).all():
                if (infinite := np.isinf(tile).any(axis=0)).any():
                    first = infinite.argmax()
                    refuse_infinity(tile[:, first], table.name(positions[part][first]), rows.start)
                missing, flags = np.isnan(tile), all_flags[part]
                inputs.codes[rows, flags[flags >= 0]] = missing[:, flags >= 0]
                np.copyto(tile, median, where=missing & (flags >= 0))
            inputs.numbers[rows, part] = scale(tile, median, spread, mean, std)

    @cached_property
    def _number_columns(self) -> _NumberColumns:
        chosen = {j: column for j, column in enumerate(self.columns) if isinstance(column, Number)}
        return _NumberColumns(
            np.array(list(chosen), np.intp),
            np.array([column.scaling for column in chosen.values()], np.float64).T.copy(),
            np.array([(*column.code_positions, -1)[0] for column in chosen.values()], np.intp),
            not any(column.spelling.duration for column in chosen.values()),
        )

    @cached_property
    def _exposure_at(self) -> int:
        return [column.kind for column in self.columns].index("exposure")

    @cached_property
    def _other_columns(self) -> list[tuple[int, Column]]:
        return [(j, c) for j, c in enumerate(self.columns) if c.is_used and not isinstance(c, Number)]

    def _check_columns(self, table: Table, owner: str) -> None:
        fitted = self.feature_names or self.labels
        if fitted and table.labels and (given := table.names or tuple(map(str, table.labels))) != fitted:
            # The labels 0, 1, 2... are no names, unless they come back in another order.
            numbered = _is_numbering(self.labels) or (not table.names and _is_numbering(given))
            if not numbered or set(given) == set(fitted):
                raise ValueError(_name_mismatch(fitted, given))
        if table.n_columns != self.n_features:
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting {self.n_features} features "
                "as input."
            )
        if self.named and not table.names:
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names. "
                "Columns are taken in the order of fit.",
                stacklevel=4,
            )


def _is_numbering(labels: tuple[str, ...]) -> bool:
    return bool(labels) and labels == tuple(map(str, range(len(labels))))


def _name_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    """scikit-learn's wording, which its users know and its checks require."""
    lines = []
    for title, names in [
        ("unseen at fit time", sorted(set(given) - set(fitted))),
        ("seen at fit time, yet now missing", sorted(set(fitted) - set(given))),
    ]:
        if names:
            shown = names[:5] + ["..."] * (len(names) > 5)
            lines += [f"Feature names {title}:", *(f"- {name}" for name in shown)]
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    return "\n".join(["The feature names should match those that were passed during fit.", *lines, ""])


def learn_encoding(
    X: Any,
    categorical: Any = "from_dtype",
    rows: Any = None,
    text: Any = None,
    contrast: Contrast | None = None,
    exposure: Exposure | None = None,
) -> Encoding:
    """Learn how to encode a table from the rows at positions `rows`, or from all.

    Text and categorical types are categories, and so are the columns that `categorical` gives by names,
    positions or a boolean mask. `text` gives those of free text in the same way, or is "auto" to find them.
    `contrast` has the targets of those rows.
    """
    table = as_table(X)
    declared = _declared_positions(categorical, table, "categorical_features", "from_dtype")
    texts = _declared_positions(text, table, "text_features", "auto")
    rows = slice(None) if rows is None else np.asarray(rows)
    if not isinstance(rows, slice) and not rows.size:
        raise ValueError("There are no rows to learn from.")
    if isinstance(table, SparseTable):
        if declared or texts:
            raise ValueError("A sparse matrix has no categorical_features or text_features. Leave them out.")
        return _learn_matrix(as_csr(table.data), rows)
    refuse_too_wide(table.n_columns)
    untyped = isinstance(table.data, np.ndarray) and table.data.dtype.kind in "UST"

    def learn(j: int) -> Any:
        name = table.name(j)
        if exposure and name == exposure.name:
            return exposure
        chance_alike = contrast.within(lambda: table.coded(j), rows) if contrast else None
        if j in texts:
            return FreeText(name).learn(table.coded(j), rows)
        if j in declared or are_long_codes(cells := table.cells(j), lambda: table.coded(j)):
            return Category(name).learn(table.coded(j), rows, chance_alike)
        return learn_column(name, cells, rows, untyped, isinstance(text, str), chance_alike)

    columns = tuple(map(learn, range(table.n_columns)))
    return Encoding(columns, table.names is not None, () if table.names else tuple(map(str, table.labels)))


def count_letters(table: Table, categorical: Any, text: Any) -> int:
    """In the different cells of free text, which takes far longer to encode than any other column."""
    declared = _declared_positions(categorical, table, "categorical_features", "from_dtype")
    texts, n_letters = _declared_positions(text, table, "text_features", "auto"), 0
    for j in range(0 if isinstance(table, SparseTable) else table.n_columns):
        if isinstance(cells := table.cells(j), Coded) and (
            j in texts or (isinstance(text, str) and j not in declared and is_free_text(cells, slice(None)))
        ):
            n_letters += sum(len(value) for value in cells.values if isinstance(value, str))
    return n_letters


def find_exposure(table: Table, given: Any) -> tuple[Exposure, NDArray[np.float64]]:
    """The column that a name or a position stands for, and its values."""
    if isinstance(table, SparseTable):
        raise ValueError("exposure cannot name a column of a sparse matrix. Pass a frame or an array.")
    if isinstance(given, bool) or not isinstance(given, str | tuple | int | np.integer):
        raise ValueError(f"exposure is a {type(given).__name__}. Put it in X, and pass that column's name.")
    [position] = _declared_positions([given], table, "exposure", "")
    cells = table.cells(position)
    duration = isinstance(cells, np.ndarray) and cells.dtype.kind == "m"
    column = Exposure(table.name(position), spelling=Spelling(duration=duration))
    values = column.values(cells)
    return msgspec.structs.replace(column, n_distinct=len(np.unique(values))), values


def _learn_matrix(matrix: Any, rows: Any) -> Encoding:
    filled, vocabulary = learn_columns(matrix if isinstance(rows, slice) else matrix[rows])
    table, last = SplitMatrix(matrix, filled), len(filled)
    numbers: Any = [Number(table.name(j)).learn(table.cells(j), rows) for j in range(last)]
    rest = SparseColumns(table.name(last), vocabulary=vocabulary, n_columns=matrix.shape[1], filled=filled)
    return Encoding((*numbers, rest), named=False)


def _declared_positions(given: Any, table: Table, parameter: str, default: str) -> set[int]:
    if given is None or (isinstance(given, str) and given == default):
        return set()
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"{parameter} is {given!r}. Pass {default!r}, or a list of names or positions.")
    entries = list(given)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != table.n_columns:
            raise ValueError(
                f"{parameter} is a mask of {len(entries)} for {table.n_columns} columns. "
                "Give one entry for each column."
            )
        return set(np.flatnonzero(entries).tolist())
    by_name = {name: position for position, name in enumerate(table.labels) if isinstance(name, str | tuple)}
    positions = set()
    for entry in entries:
        if isinstance(entry, str | tuple) and entry in by_name:
            positions.add(by_name[entry])
        elif isinstance(entry, int | np.integer) and -table.n_columns <= entry < table.n_columns:
            positions.add(int(entry) % table.n_columns)
        else:
            raise ValueError(
                f"{parameter} holds {entry!r}, which is not a column of X. Use "
                f"{'a name or ' if by_name else ''}a position from 0 to {table.n_columns - 1}."
            )
    return positions
