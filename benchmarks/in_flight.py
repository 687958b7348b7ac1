"""How many threads a fit of a million rows has work for, counted on any machine.

    python benchmarks/in_flight.py [--efforts 1 3 10]

The fit is told that it has 256 threads. Its race runs in full, and it is stopped once it has handed out the
first round of its first wave.
"""

import argparse
from contextlib import suppress
from unittest.mock import patch

import numpy as np
from scale import smooth, steps

from neuralbag import NeuralBagRegressor
from neuralbag._networks.trainer import ThreadTrainer
from neuralbag._utils.threads import Threads

N_ROWS = 1_000_000


class CountedError(Exception):
    pass


def tasks_at_once(X, y, effort):
    """In the race and in the wave, and the wave's bags, which are all that is left once one candidate is."""
    found, advance = {}, ThreadTrainer.advance

    def counting(trainer, data, jobs):
        stage = "wave" if data.inputs.n_rows == N_ROWS else "race"
        if stage not in found:
            with patch.object(Threads, "map", lambda _, __, tasks: found.update({stage: len(tasks)})):
                advance(trainer, data, jobs)
        if stage == "wave":
            found["bags"] = len(jobs[0].state.arrays)
            raise CountedError
        return advance(trainer, data, jobs)

    with patch.object(ThreadTrainer, "advance", counting), suppress(CountedError):
        NeuralBagRegressor(effort=effort, n_jobs=256, random_state=0).fit(X, y)
    return found.values()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--efforts", type=float, nargs="+", default=[1, 3, 10])
    efforts = parser.parse_args().efforts
    print("| table | `effort` | tasks in the race | in the first wave | its bags |\n|---|--:|--:|--:|--:|")
    for generator in (smooth, steps):
        X, y = generator(np.random.default_rng(0), N_ROWS, 50)
        for effort in efforts:
            print(
                f"| {generator.__name__} | {effort:g} |",
                *(f"{n} |" for n in tasks_at_once(X, y, effort)),
                flush=True,
            )
