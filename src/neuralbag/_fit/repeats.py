"""Without groups from the user, find which rows a bag must draw together: copies, and the rows of a tally."""

from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.frames import Table
from .._encoding.identifiers import item_codes, without_row_numbers
from .._encoding.inputs import Inputs
from .._encoding.names import listed
from .._oob.copies import find_copies, find_near_copies, item_columns
from .._oob.tallies import deal_tallies
from .dataset import Labels


class Drawn(NamedTuple):
    """What bags are drawn from."""

    rows: Any  # selects among the rows that train; of a tally, each several times
    labels: Labels
    notes: list[str]


def with_repeats(
    table: Table,
    rows: Any,
    encoding: Encoding,
    inputs: Inputs,
    labels: Labels,
    targets: NDArray[Any],
    in_time_order: bool,
) -> Drawn:
    """`inputs`, `labels` and the scaled `targets` are those of the table's `rows`."""
    alone = Drawn(slice(None), labels, [])
    if labels.groups is not None:
        return alone
    numbers, codes = without_row_numbers(encoding, inputs, table, rows), inputs.blocks()[1:]
    blocks, strata = [*numbers, *codes], labels.loss.strata(labels.values)
    if not in_time_order and (shares := deal_tallies(blocks, labels.values, labels.sample_weights)):
        dealt = replace(labels.take(shares.rows), sample_weights=shares.weights, groups=shares.groups)
        note = "Rows with the same cells never have the same target, so the weights are taken for counts."
        return Drawn(shares.rows, dealt, [note])
    groups = find_copies(blocks, labels.values, strata)
    if groups is None and not in_time_order:  # there, rows are near their neighbours by nature
        groups = find_near_copies(numbers, codes, targets)
    if groups is None:
        return alone
    if items := item_columns(groups, item_codes(encoding, inputs, table, rows), strata):
        columns = listed(items)
        note = (
            f"Rows repeat with their value of {columns}, so they are taken for items that recur, and the "
            "estimate is for more rows of the same items. For new items, make each item a group."
        )
        return alone._replace(notes=[note])
    note = (
        f"{len(groups) - groups.max() - 1} rows are copies of others. Copies were drawn together, so that no "
        "network is scored on a copy of a row that it trained on. If such rows will come again, give each "
        "row a group of its own."
    )
    return Drawn(slice(None), replace(labels, groups=groups), [note])
