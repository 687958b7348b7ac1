"""Every constant of the default fit. docs/defaults.md gives the evidence."""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

from .._networks.spec import Periodic, TunedNetwork

_SMALL = TunedNetwork(
    hidden=(32, 32), activation="relu", scale_rate=3, muon_rate=0.5, average=0.998, average_ramp=6
)
_WIDE = replace(_SMALL, hidden=(64, 64), muon_rate=0)
_CANDIDATES = (
    replace(_SMALL, embedding=Periodic(sigma=0.4)),
    replace(
        _SMALL,
        embedding=Periodic(frequencies=16, sigma=5),
        embedding_start=0.1,
        periodic_rate=5,
        muon_rate=0.4,
    ),
    replace(
        _WIDE, activation="silu", embedding=Periodic(), learning_rate=0.025, periodic_decay=1, scale_rate=2
    ),
    replace(_SMALL, embedding=Periodic(frequencies=32, sigma=28), embedding_start=0.1, muon_rate=0.4),
    replace(_WIDE, embedding=Periodic(frequencies=4), embedding_start=0.1, weight_decay=0.5, scale_rate=0),
)


class Scale(NamedTuple):
    """More folds give each network more rows, but a wave more networks: small tables can afford them."""

    below_rows: float
    n_folds: int
    n_partitions: int
    n_winners: int


@dataclass(frozen=True)
class Recipe:
    candidates: tuple[TunedNetwork, ...] = _CANDIDATES
    scales: tuple[Scale, ...] = (
        Scale(2_000, 10, 2, 3),
        Scale(5_000, 8, 2, 3),
        Scale(100_000, 5, 2, 2),
        Scale(inf, 4, 1, 2),
    )
    fewest_folds: int = 4  # a network trains on at least three quarters of the rows
    tolerance: float = 0.02  # of the noise rule
    shrinks: bool = True

    # How the candidates and their training follow the table
    most_embedded: int = 1000  # numbers; an embedding makes five inputs of each
    most_dense_levels: int = 4_096  # with more, a step moves only the levels that its batch has
    lookup_rate: float = 3.0
    log_links: tuple[float, ...] = (1.5, 1.0)  # Tweedie powers, for twins of the first candidates
    calm_rows: int = 20_000  # beyond it, the rate and the decay fall
    wide_rows: int = 50_000
    wide_hidden: tuple[int, ...] = (64, 64)
    batches: tuple[tuple[float, int], ...] = (
        (50_000, 128),
        (200_000, 256),
        (inf, 1024),
    )  # below so many rows
    fewest_epochs: int = 16
    most_epochs: int = 256  # up to `small_rows`; then it falls as 1 / √rows
    small_rows: int = 1500
    check_work: int = 4 * 10**9  # of one network between two checks

    # The rows that are scored
    most_scored_rows: int = 2**16
    most_scored_outputs: int = 2**21
    n_periods: int = 64  # of rows in time order; each counts as one piece of evidence

    # The race
    race_rows: int = 2**15  # a larger table races on a sample
    race_folds: int = 4
    race_scored_rows: int = 1000
    race_epochs: float = 0.4  # as a share of a wave's
    least_share: float = 0.12  # of the blend, for a candidate to be worth a wave

    # The budget. Work is counted in multiplications of a trained row's forward pass.
    least_work: float = 1.2e11
    work_per_column: float = 3e9
    work_per_number: float = 5e4  # in each row
    work_per_category: float = 5e6
    cheapest_folds: int = 5
    cheapest_epochs: int = 4
    overdraft: float = 1.1

    # Shares of a time limit; the rest is for the estimate and the noise model
    race_time: float = 0.25
    growth_time: float = 0.93

    # The noise model behind intervals
    noise_network: TunedNetwork = TunedNetwork(  # noqa: RUF009 (it is frozen)
        hidden=(16, 16), activation="relu", learning_rate=0.03, weight_decay=0.1, average_ramp=4
    )
    noise_folds: int = 4
    noise_rows: int = 2**14
    noise_epochs: int = 48
    noise_patience: int = 8
    residual_power: float = 0.25  # of a positive target
    reshaping_rows: int = 400  # the fewest from which the residuals' shape is learned row by row
    bin_edges: tuple[float, ...] = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1)
