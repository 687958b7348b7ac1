"""Every constant of a fit at the default effort. docs/defaults.md gives the reasons."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from .._networks.spec import TunedNetwork
from .portfolio import PORTFOLIO, QUICK, SPARSE

_NOISE_NETWORK = TunedNetwork(
    hidden=(16, 16), activation="relu", learning_rate=0.03, weight_decay=0.1, average_ramp=4
)


class Scale(NamedTuple):
    """More folds give each network more rows, but a wave more networks: small tables can afford them."""

    below_rows: float
    n_folds: int
    n_partitions: int
    n_winners: int


@dataclass(frozen=True)
class Recipe:
    effort: float = 1

    # The candidates
    portfolio: tuple[TunedNetwork, ...] = PORTFOLIO
    n_candidates: int = 7  # from the head of the portfolio
    quick: TunedNetwork = QUICK
    least_racing_effort: float = 0.15  # below it, the quick candidate trains alone
    sparse: TunedNetwork | None = SPARSE  # joins from `sparse_numbers`
    sparse_numbers: int = 150
    log_links: tuple[float, ...] = (1.5, 1.0)  # Tweedie powers, in turn, for twins of the first candidates
    log_link_share: float = 0.25  # of the candidates

    # Bags
    scales: tuple[Scale, ...] = (
        Scale(2_000, 10, 2, 3),
        Scale(5_000, 8, 2, 3),
        Scale(100_000, 5, 2, 3),
        Scale(inf, 4, 1, 2),
    )
    fewest_folds: int = 4  # a network trains on at least three quarters of the rows
    ample_folds: int = 8  # at a high effort
    tolerance: float = 0.02  # of the noise rule
    shrinks: bool = True

    # How the candidates and their training follow the table
    most_embedded: int = 500  # numbers
    most_dense_levels: int = 4_096  # with more, any network moves only the levels that a batch has
    calm_rows: tuple[int, int] = (3_000, 27_000)  # the rate and the decay fall as rows^-½, then as rows^-¼
    wide_rows: int = 50_000
    wide_units: int = 64
    batches: tuple[tuple[float, int], ...] = ((8_000, 128), (200_000, 256), (inf, 1024))  # below so many rows
    fewest_epochs: float = 16
    most_epochs: float = 256  # up to `small_rows`; then it falls as 1 / √rows
    small_rows: int = 1500
    patience: tuple[float, int] = (1.5, 6)  # training stops at this multiple of the best check, plus this
    check_work: int = 4 * 10**9  # of one network between two checks

    # The rows that are scored
    most_scored_rows: int = 2**16
    most_scored_outputs: int = 2**21
    n_periods: int = 64  # of rows in time order; each counts as one piece of evidence
    n_cross_fits: int = 5

    # The race
    race_rows: int = 2**15  # a larger table races on a sample
    race_folds: int = 4
    race_scored_rows: int = 1000
    race_epochs: float = 0.25  # as a share of a wave's
    race_work: float = 0.3  # at most, as a share of the budget, on top of it
    least_share: float = 0.12  # of the blend, for a candidate to be worth a wave

    # The budget, in the units of `Layout.step_cost`
    least_work: float = 7e10
    work_per_column: float = 1.3e10  # times the square root of their number
    most_paid_columns: int = 100  # further ones add mostly noise, which more training does not cure
    work_per_number: float = 5e4  # in each row
    work_per_category: float = 5e6
    cheapest_folds: int = 5
    cheapest_epochs: int = 4
    halving_overdraft: float = 1.4
    overdraft: float = 1.1

    # Shares of a time limit; the rest is for the estimate and the intervals
    race_time: float = 0.25
    growth_time: float = 0.93

    # The small networks behind intervals
    noise_network: TunedNetwork = _NOISE_NETWORK
    noise_folds: int = 4
    noise_rows: int = 2**14
    noise_epochs: int = 48
    noise_patience: int = 8
    residual_power: float = 0.25  # of a positive target
    reshaping_rows: float = 400  # the fewest from which the residuals' shape is learned row by row
    bin_edges: tuple[float, ...] = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1)
