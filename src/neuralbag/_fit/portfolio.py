"""The built-in candidates, best first. benchmarks/portfolio.py learns such a list from many tables."""

import re
from typing import Any

from .._networks.spec import Periodic, TunedNetwork

_VIEWS = {"s": "scaled", "r": "ranks", "l": "linear", "x": "crosses"}
_KNOBS = (
    *("embedding_start", "embedding_rate", "periodic_rate", "periodic_decay"),
    *("learning_rate", "weight_decay", "scale_rate", "screening", "sparsity", "lookup_rate", "muon_rate"),
)


def _network(line: str) -> TunedNetwork:
    cells: list[Any] = line.split()
    hidden, activation, views, curve, frequencies, sigma, width, *knobs, muon_steps, beta, ramp, batch = cells
    own: dict[str, Any] = dict(zip(_KNOBS, map(float, knobs), strict=True))
    return TunedNetwork(
        hidden=tuple(map(int, re.findall(r"\d+", hidden))),
        activation=activation,
        views=(*(_VIEWS[letter] for letter in views), "counts"),
        embedding=Periodic(frequencies=int(frequencies), sigma=float(sigma)) if int(frequencies) else None,
        embedding_activation="cosine" if curve == "cos" else "tanh",
        embedding_width=int(width),
        muon_steps=int(muon_steps),
        square_average=float(beta),
        average=0.998,
        average_ramp=float(ramp),
        batch_size=int(batch),
        **own,
    )


# The columns are as `_network` unpacks them. Rates and batches are those for a table of 3,000 rows.
_TABLE = """
32x32       silu sr    cos  4  0.5  1 1   0.3 1   0 0.03  0.1  3  1    0    1   0.8 3 0.99 6 128
32x32       relu r     cos  8  0.2  1 0.1 1   0.3 1 0.02  0.05 1  0.5  0.03 2   0.5 3 0.95 6 128
32x32x32    silu sr    cos  8  0.5  4 0.1 0.3 0.3 1 0.02  0.05 1  0.25 0.03 1   0   3 0.95 6 64
32x32       relu r     tanh 16 10   2 0.3 1   3   0 0.025 0.05 3  0.5  0    2   0.5 3 0.95 6 128
32x32       relu s     cos  32 28   4 0.1 1   1   0 0.01  0.05 3  0    0    1   0.4 3 0.95 6 128
32x32       relu rx    cos  4  0.5  1 1   0.3 3   1 0.01  0.1  3  0    0    1   0.3 1 0.99 6 128
-           relu l     cos  0  0    1 0.1 1   0.3 0 0.05  0    1  2    0.3  2   0   3 0.95 6 128
32x32       relu s     cos  8  0.4  4 1   1   1   0 0.01  0.05 3  0    0    1   0.5 3 0.95 6 128
32x32       silu sr    cos  16 3    2 0.1 1   0.3 1 0.03  0.05 3  0.5  0.1  1   0.8 3 0.95 4 64
64x64x64    relu r     tanh 16 10   2 0.3 1   3   0 0.025 0.2  3  0.5  0    2   0.5 3 0.95 6 128
32x32       silu sr    cos  8  0.5  1 0.3 0.1 3   1 0.03  0.1  3  0.5  0.03 1   0.3 3 0.99 6 128
64x32       relu rx    cos  4  0.5  1 1   0.3 3   1 0.02  0.5  3  0.25 0    0.5 0.3 1 0.99 6 128
32x32x32    silu sr    cos  4  0.2  4 0.1 0.3 0.3 1 0.02  0.1  1  0.25 0.03 0.3 0   3 0.95 6 64
32x32x32    relu s     cos  16 2    2 0.1 1   3   0 0.02  0.1  3  0.5  0    2   0.5 3 0.95 6 128
64x64       relu s     cos  16 12   2 0.1 1   1   0 0.02  0.2  3  0    0    1   0.4 3 0.99 6 128
64x64x64    relu sr    cos  16 3    2 0.1 0.3 3   0 0.025 0.3  3  0.5  0    0.5 0.5 2 0.99 6 128
32x32       relu s     cos  8  0.2  1 0.1 0.1 1   1 0.04  0.25 1  0.25 0.2  0.3 0.5 1 0.99 4 64
32x32       silu l     cos  8  3    4 0.1 1   1   0 0.02  0.5  2  0    0    2   0.5 1 0.99 2 128
128x128x128 relu sr    cos  8  0.5  2 1   0.3 3   0 0.02  0.5  3  0.5  0    1   0.5 3 0.99 6 128
32x32       relu s     cos  8  0.2  1 0.1 1   3   1 0.02  0.05 1  0.5  0.03 2   0.5 3 0.95 6 128
64x64x64    relu sr    cos  8  0.5  2 1   0.3 3   0 0.025 0.3  3  0.5  0    1   0.5 2 0.99 6 128
32x32x32    relu r     tanh 8  1    4 0.1 0.3 1   0 0.02  0.1  1  1    0.2  0.3 0.3 1 0.99 2 64
32x32       relu r     cos  8  0.2  1 0.1 1   0.3 1 0.02  0.05 1  3    0.3  2   0.5 1 0.95 6 128
"""
_NETWORKS = tuple(map(_network, _TABLE.strip().splitlines()))

PORTFOLIO, SPARSE = _NETWORKS[:-1], _NETWORKS[-1]  # the last finds a few useful numbers among very many
QUICK = _network(
    "32x32 relu r cos 4 0.5 1 1 0.3 3 0 0.03 0.05 3 0.5 0 1 0.5 2 0.99 6 128"
)  # trains alone, at the least effort
