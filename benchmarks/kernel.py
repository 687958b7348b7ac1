"""Microseconds per network and epoch of a whole `fit`, beside JAX and scikit-learn's MLP, on one core.

    python benchmarks/kernel.py [--alone]

Ours includes encoding, selection, the estimate and the noise model. `--alone` leaves out the peers.
"""

import os
import sys
import time
import warnings
from itertools import pairwise
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, CORES[:1])  # before the libraries size their thread pools

import numpy as np  # noqa: E402
from sklearn.neural_network import MLPRegressor  # noqa: E402

from neuralbag import Network, NeuralBagRegressor  # noqa: E402
from neuralbag._networks.simd import LANES, MANY_REGISTERS, TILE, add_outer, load, store  # noqa: E402
from neuralbag._utils.jit import kernel  # noqa: E402


class Workload(NamedTuple):
    rows: int
    inputs: int
    hidden: tuple[int, ...]
    activation: str
    batch: int
    bags: int
    epochs: int

    @property
    def flops(self):
        """Of the products in one network's epoch: three for a trained row, one for a left-out row."""
        sizes = [a * b for a, b in pairwise((self.inputs, *self.hidden, 1))]
        return 2 * self.rows * (0.632 * (3 * sum(sizes) - sizes[0]) + 0.368 * sum(sizes))


WORKLOADS = {
    "paper": Workload(500, 1, (6,), "tanh", 500, 200, 3000),
    "small": Workload(1024, 8, (32, 32), "relu", 128, 32, 400),
    "wide": Workload(5120, 20, (128, 128), "relu", 256, 8, 100),
}
PEER_SHARE = 10  # the peers have no fixed costs to spread, so a tenth of the epochs times them as well
CHAINS = 8 if MANY_REGISTERS else 6


@kernel(LANES)
def multiply_in_registers(buffer, n_rounds):
    total, a, b = (
        load(buffer, 0, 1, CHAINS, TILE),
        load(buffer, 0, 1, 1, TILE),
        load(buffer, 1, 0, CHAINS, TILE),
    )
    for _ in range(n_rounds):
        total = add_outer(b, total, a)
    store(buffer, 0, 1, total)


def best_seconds(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def table(work):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (work.rows, work.inputs)).astype(np.float32)
    return X, (np.sin(3 * X.sum(axis=1)) + 0.1 * rng.normal(size=work.rows)).astype(np.float32)


def ours(work, n_jobs):
    batch = "full" if work.batch == work.rows else work.batch
    network = Network(hidden=work.hidden, activation=work.activation, batch_size=batch)
    settings = {
        "n_estimators": work.bags,
        "max_epochs": work.epochs,
        "patience": None,
        "sampling": "bootstrap",
    }
    model = NeuralBagRegressor(networks=[network], n_jobs=n_jobs, random_state=0, **settings)
    os.sched_setaffinity(0, CORES[:n_jobs])
    seconds = best_seconds(lambda: model.fit(*table(work)))
    os.sched_setaffinity(0, CORES[:1])
    return 1e6 * seconds / (work.bags * work.epochs)


def peers(work):
    import _jax_peer

    (X, y), epochs, distinct = table(work), work.epochs // PEER_SHARE, int(0.632 * work.rows)
    jax = _jax_peer.seconds(X, y, work.hidden, work.activation, work.batch, work.bags, epochs) / work.bags
    mlp = MLPRegressor(
        hidden_layer_sizes=work.hidden, activation=work.activation, max_iter=epochs, n_iter_no_change=epochs
    )
    mlp.set_params(batch_size=min(work.batch, distinct))
    return 1e6 * jax / epochs, 1e6 * best_seconds(lambda: mlp.fit(X[:distinct], y[:distinct])) / epochs


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peak = (
        2
        * CHAINS
        * TILE
        * 10**7
        / best_seconds(lambda: multiply_in_registers(np.zeros(64, np.float32), 10**7))
    )
    print(f"{LANES} lanes; the core's float32 peak is {peak / 1e9:.0f} GFLOP/s")
    print("| workload | neuralbag | share of peak | two threads | JAX | MLPRegressor |\n" + "|---" * 6 + "|")
    for name, work in WORKLOADS.items():
        one, two = ours(work, 1), ours(work, 2)
        cells = [name, f"{one:.4g}", f"{work.flops / one * 1e6 / peak:.0%}", f"{one / two:.2f}×"]
        cells += ["", ""] if "--alone" in sys.argv else [f"{t:.4g} ({t / one:.2f}×)" for t in peers(work)]
        print(f"| {' | '.join(cells)} |", flush=True)
