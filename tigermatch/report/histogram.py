"""The scores of the matched pairs against those of random pairs, as shapes to draw."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.report.bands import FEWEST

_TICKS = 6
_TAIL = 0.002  # of each distribution, at either end, is drawn in the outermost bars


class Histogram(NamedTuple):
    """Places are percentages of the plot's width and height."""

    matched: list[float]  # the height of each bar
    random: list[float]
    ticks: list[tuple[float, str]]
    tallest: float  # the share of its pairs in the tallest bar
    matched_median: float
    random_median: float
    beaten: float  # the share of random pairs below the median matched pair


def histogram(matched: NDArray[np.floating], random: NDArray[np.floating]) -> Histogram | None:
    """None where there are so few pairs that a bar would be one of them."""
    both = matched, random = matched[~np.isnan(matched)], random[~np.isnan(random)]
    if min(map(len, both)) < FEWEST:
        return None
    ends = np.array([np.quantile(scores, [_TAIL, 1 - _TAIL]) for scores in both], float)
    step = _round_step(max(float(np.ptp(ends)), 1e-3) / _TICKS)
    first = math.floor(ends.min() / step)
    steps = max(math.ceil(ends.max() / step) - first, 1)
    bars = steps * (5 if len(matched) >= 100 else 2)
    edges = np.linspace(first * step, (first + steps) * step, bars + 1)
    shares = np.array([np.histogram(s.clip(*edges[[0, -1]]), edges)[0] / len(s) for s in both])
    heights = (100 * shares / shares.max()).round(1).tolist()
    ticks = [(round(100 * k / steps, 2), f"{(first + k) * step:g}") for k in range(steps + 1)]
    middle = float(np.median(matched))
    beaten = float((random < middle).mean())
    return Histogram(
        heights[0], heights[1], ticks, shares.max(), middle, float(np.median(random)), beaten
    )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
