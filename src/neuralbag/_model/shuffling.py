"""How far predictions move when a column takes its cells from other rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._utils.threads import slices
from .ensemble import Ensemble

_WORK = 2e10  # multiplications: about a second
_CELLS = 2**22  # mixed at one time
_MOST_SHUFFLES, _LEAST_ROWS = 8, 16


def shuffle_effects(
    encoding: Encoding, ensemble: Ensemble, inputs: Inputs, columns: Sequence[int], n_jobs: int | None = 1
) -> NDArray[np.float64]:
    """For each column, the mean distance that the outputs move when it takes its cells from other rows.

    On a wide table, fewer shuffles, bags and rows keep the work within a budget.
    """
    if not columns:
        return np.zeros(0)
    affordable = _WORK / (inputs.n_rows * len(columns) * ensemble.row_cost)
    ensemble = _first_bags(ensemble, int(np.clip(affordable * ensemble.n_bags, 1, ensemble.n_bags)))
    rng, n_shuffles = np.random.default_rng(0), int(np.clip(affordable, 1, _MOST_SHUFFLES))
    n_rows = max(int(_WORK / (len(columns) * ensemble.row_cost)), _LEAST_ROWS)
    rows = np.tile(np.arange(inputs.n_rows), n_shuffles)[:n_rows]
    donors = np.concatenate([rng.permutation(inputs.n_rows) for _ in range(n_shuffles)])[:n_rows]
    plain, n_columns, effects = ensemble.outputs(inputs, n_jobs)[rows], len(encoding.columns), []
    for part in slices(len(columns), len(columns) * len(rows) * n_columns // _CELLS):
        n = part.stop - part.start
        kept = np.repeat(columns[part], len(rows))[:, None] != np.arange(n_columns)
        mixed = encoding.mix(inputs.take(np.tile(rows, n)), inputs.take(np.tile(donors, n)), kept)
        moved = ensemble.outputs(mixed, n_jobs).reshape(n, *plain.shape) - plain
        effects.append(np.abs(moved).mean(axis=(1, 2)))
    return np.concatenate(effects)


def _first_bags(ensemble: Ensemble, n_bags: int) -> Ensemble:
    if n_bags == ensemble.n_bags:
        return ensemble
    members = tuple(
        replace(own, **{name: getattr(own, name)[kept] for name in ("bags", "epochs", "shares", "weights")})
        for own in ensemble.members
        if (kept := own.bags < n_bags).any()
    )
    return structs.replace(ensemble, n_bags=n_bags, members=members)
