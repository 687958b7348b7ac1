"""How numbers and dates become inputs of a size that suits a network."""

import math
import sys
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

CLIP = 3.0  # in spreads from the median
FAR = 1e9  # in spreads: the clip is flat out here, and squares cannot overflow
DAY = 86_400.0
Cycle = Literal["year", "week", "day"]
CYCLE_SECONDS: dict[Cycle, float] = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}
_ROUNDING = 16 * 2.0**-52  # relative differences this small are arithmetic, not data
_LARGEST_INPUT = 10.0  # plain standardising would send a one-in-a-million flag to 1,000
_FLAT = 20.0  # in spreads: from here, the clip is within 1% of its end
_FLOAT32_GAP, _LEAST_GAP = 1e-6, 1e-11  # between clipped values: what survives in float32, and in float64
_SAMPLE = 8_192


class Scaling(NamedTuple):
    """The bounds keep inputs finite in float32, whatever a model file says."""

    median: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
    spread: Annotated[float, Meta(gt=0, le=sys.float_info.max)]
    mean: Annotated[float, Meta(gt=-1e6, lt=1e6)]  # of the clipped values
    std: Annotated[float, Meta(gt=1e-20, le=sys.float_info.max)]


def scale(x: NDArray[np.float64], median: Any, spread: Any, mean: Any, std: Any) -> NDArray[np.float64]:
    """Centre, divide, clip smoothly and standardise. A missing number must already be the median."""
    with np.errstate(over="ignore"):
        z = np.minimum(np.maximum((x - median) / spread, -FAR), FAR)
    return (z / np.sqrt(1 + z * z * CLIP**-2) - mean) / std


def cycle_inputs(seconds: NDArray[np.float64], cycles: Sequence[Cycle]) -> NDArray[np.float64]:
    """(n_rows, 2 * n_cycles): the sine and cosine of each cycle's angle, of variance 1; 0 where missing."""
    turns = seconds / np.array([CYCLE_SECONDS[cycle] for cycle in cycles])[:, None]
    angles, inputs = 2 * np.pi * (turns - np.floor(turns)), np.empty((2 * len(cycles), len(seconds)))
    np.sin(angles, out=inputs[::2])
    np.cos(angles, out=inputs[1::2])
    inputs *= math.sqrt(2)
    np.copyto(inputs, 0, where=np.isnan(seconds))
    return inputs.T


def learn_scaling(ordered: NDArray[np.float64]) -> Scaling | None:
    """The scaling for sorted finite values, or None if they are constant up to rounding."""
    low, high = float(ordered[0]), float(ordered[-1])
    if high - low <= _ROUNDING * max(abs(low), abs(high)):
        return None
    real = _without_codes(ordered)
    median = _quantile(real, 0.5)
    n_at_median = np.searchsorted(ordered, median, "right") - np.searchsorted(ordered, median, "left")
    step = max(1, int(len(ordered) - n_at_median) // _SAMPLE)  # a rare value is never stepped over
    sample = ordered[step // 2 :: step]
    spread, codes = _spread(real, median), None
    if max(high - median, median - low) > _FLAT * spread:
        codes = _crushed_codes(ordered, median, spread)
    while codes is not None and np.ptp(scale(codes, median, spread, 0.0, 1.0)) < _LEAST_GAP:
        if (spread := 2 * spread) > abs(codes[0] - median):
            break
    clipped = scale(sample, median, spread, 0.0, 1.0)
    # Only near 0 has a float32 the digits to keep such codes apart. Their ranks then show the networks.
    mean = float(clipped.mean() if codes is None else scale(codes, median, spread, 0.0, 1.0)[0])
    farthest = float(np.abs(scale(ordered[[0, -1]], median, spread, mean, 1.0)).max())
    return Scaling(median, spread, mean, max(float(clipped.std()), farthest / _LARGEST_INPUT))


def _crushed_codes(ordered: NDArray[np.float64], median: float, spread: float) -> NDArray[np.float64] | None:
    """Two common values so far out, such as 9998 and 9999, that the clip would make them one."""
    strided = ordered[:: max(4, len(ordered) // 200)]
    common = np.unique(strided[1:][strided[1:] == strided[:-1]])
    clipped = scale(common, median, spread, 0.0, 1.0)
    crushed = (np.diff(clipped) < _FLOAT32_GAP) & (np.abs(clipped[1:]) > 0.99 * CLIP)
    return common[crushed.argmax() :][:2] if crushed.any() else None


def _without_codes(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Less a value or two far beyond the others, such as 999999, if common enough to set the spread."""
    n = len(ordered)
    if ordered[0] != ordered[n // 8] and ordered[-1] != ordered[-1 - n // 8]:
        return ordered
    with np.errstate(over="ignore"):
        gaps = np.diff(ordered)
        cut = int(gaps.argmax()) + 1
        n_below, n_above = np.count_nonzero(gaps[: cut - 1]) + 1, np.count_nonzero(gaps[cut:]) + 1
        real = ordered[:cut] if n_below > n_above else ordered[cut:]
        is_code = (
            min(n_below, n_above) <= 2 < max(n_below, n_above) and gaps[cut - 1] / 10 > real[-1] - real[0]
        )
    return real if is_code and real[-1] - real[0] > _ROUNDING * np.abs(real[[0, -1]]).max() else ordered


def _quantile(ordered: NDArray[np.float64], share: float) -> float:
    place, weight = divmod(share * (len(ordered) - 1), 1)
    below, above = float(ordered[int(place)]), float(ordered[int(place) + (weight > 0)])
    return below if below == above else below * (1 - weight) + above * weight


def _spread(ordered: NDArray[np.float64], median: float) -> float:
    """The interquartile range or, where most rows share one value, the usual distance of the others."""
    spread = _quantile(ordered, 0.75) - _quantile(ordered, 0.25)
    wide = _quantile(ordered, 0.95) / 2 - _quantile(ordered, 0.05) / 2
    noise = max(_ROUNDING / 4 * abs(median), 1e-9 * wide)
    if spread <= noise:
        with np.errstate(over="ignore"):
            distances = np.abs(ordered - median)
        spread = _quantile(np.sort(distances[distances > noise]), 0.5)
    return min(spread, float(np.finfo(np.float64).max))


def learn_cycles(distinct: NDArray[np.float64]) -> tuple[Cycle, ...]:
    """The cycles that sorted distinct moments span, sample finely enough, and move around in."""
    span, usual_gap = distinct[-1] - distinct[0], np.quantile(np.diff(distinct), 0.25)
    sample = distinct[np.random.default_rng(0).integers(len(distinct), size=_SAMPLE)]  # a stride would alias
    return tuple(
        cycle
        for cycle, period in CYCLE_SECONDS.items()
        # The last test leaves out the hour by which daylight saving moves a midnight.
        if usual_gap < 2 * period <= 2 * span and cycle_inputs(sample, [cycle]).var(axis=0).sum() > 0.1
    )


def first_year_for(ordered: NDArray[np.float64]) -> int:
    """Of the hundred years around some sorted moments or, if they span more, around their median."""
    first, middle, last = (1970 + ordered[[0, len(ordered) // 2, -1]] / CYCLE_SECONDS["year"]).clip(1, 9999)
    return round((first + last) / 2 if last - first < 98 else middle) - 50
