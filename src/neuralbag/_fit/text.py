"""What a fit does about tokens: which candidates read them, how often those are checked, and their work."""

from dataclasses import replace
from itertools import cycle

from .._networks.layout import Layout, Shape
from .._networks.spec import TunedNetwork

# A table's rate, penalty and growth, for one candidate after another. The first suits most text.
_TABLES = ((0.2, 12, 20), (0.05, 32, 60), (0.3, 3, 5))
_WIDTH, _MOST_WIDTH = 4, 16  # more classes get more
_MOST_WEIGHTS = 2**19  # of one network's tables, unless even a width of 1 needs more
_ROWS_PER_CHECK, _MOST_CHECKS = 3_000, 4
_WORK_PER_TOKEN = 3e4  # in each row; see the recipe's budget


def with_token_twins(networks: list[TunedNetwork], shape: Shape) -> list[TunedNetwork]:
    """Each network reads the tokens. Half of them also race without, in case tokens are only noise."""
    if not shape.token_counts:
        return networks
    if not shape.n_levels and sum(count.per_row for count in shape.token_counts) > 4 * shape.n_numbers:
        networks = networks[::3]  # they differ in how they take the other inputs, which here are few
    reading = [reading_tokens(network, shape, table) for network, table in zip(networks, cycle(_TABLES))]
    has_rivals = len(networks) > 1 and (shape.n_numbers or shape.n_levels)
    return reading + networks[::2] if has_rivals else reading


def reading_tokens(
    network: TunedNetwork, shape: Shape, table: tuple[float, ...] = _TABLES[0]
) -> TunedNetwork:
    if not shape.token_counts:
        return network
    wanted = min(-(-shape.n_outputs // _WIDTH) * _WIDTH, _MOST_WIDTH)
    room = max(_MOST_WEIGHTS // sum(count.n_tokens for count in shape.token_counts), 1)
    width, (rate, penalty, growth) = min(wanted, room // _WIDTH * _WIDTH or room), table
    return replace(network, token_width=width, token_rate=rate, token_penalty=penalty, token_growth=growth)


def least_checks(layout: Layout, n_trained: int, steps: int) -> int:
    """In an epoch. On a large table, a network that reads tokens is often at its best after about one."""
    return min(n_trained // _ROWS_PER_CHECK, _MOST_CHECKS, steps) if layout.token_tables else 1


def token_work(shape: Shape) -> float:
    """What each row adds to the default budget."""
    return _WORK_PER_TOKEN * sum(count.per_row for count in shape.token_counts)
