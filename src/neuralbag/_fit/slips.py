"""Find targets that are plainly typing errors or codes. One of them would drown all of the others."""

import re

import numpy as np
from numpy.typing import NDArray

_MOST_SLIPS = 5  # more than a handful are a kind of row, which may be learned
_MOST_CODES = 0.05  # of the rows, if all hold one value such as 99999
_TAIL = 20  # the values after a gap, which say how heavy the tail is
_LEAST_JUMP = 10.0
_SPACINGS = 12.0  # under a power law, a gap of so many usual ones has a chance of about e^-12


def find_slips(values: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows beyond a gap that the rest of the tail gives no reason to expect."""
    if len(values) < _TAIL + 10:
        return np.empty(0, np.intp)
    distances = np.abs(values / 2 - np.median(values / 2))  # halves cannot overflow
    weights = weights / weights.max()
    distances *= weights / np.maximum(
        np.median(weights), np.maximum(weights, 1e-300)
    )  # a short exposure's rate may be huge
    farthest = values[distances.argmax()]
    n_codes = int(np.count_nonzero(values == farthest)) if re.fullmatch(r"-?9{3,}\.0", str(farthest)) else 0
    counts = [*range(1, min(_MOST_SLIPS, len(values) // 30) + 1)]
    counts += [n_codes] * (counts[-1] < n_codes <= _MOST_CODES * len(values))
    n_top = counts[-1] + _TAIL + 1
    top = -np.sort(np.partition(-distances, n_top - 1)[:n_top])
    for count in reversed(counts):
        tail = top[count : count + _TAIL + 1]
        if tail[-1] > 0:
            heaviness = np.log(tail[:-1] / tail[-1]).mean()  # Hill's estimator
            if np.log(top[count - 1]) - np.log(tail[0]) > max(np.log(_LEAST_JUMP), _SPACINGS * heaviness):
                return np.flatnonzero(distances > tail[0])
    return np.empty(0, np.intp)
