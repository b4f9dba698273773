"""Uneven samples on an even clock, without looking ahead."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from radiofix.kernels.arrays import Floats

TICK_S = 0.02
LONGEST_GAP_S = 1.0


def unbroken(time_s: Floats) -> Iterator[slice]:
    """Yield the stretches of samples that have no long gap."""
    breaks = np.flatnonzero(np.diff(time_s) > LONGEST_GAP_S) + 1
    for first, end in pairwise([0, *breaks, len(time_s)]):
        if end > first:
            yield slice(first, end)


def ticks_of(time_s: Floats) -> Floats:
    """Return the times of the ticks, from the first sample until the last."""
    ticks_s = time_s[0] + TICK_S * np.arange(int((time_s[-1] - time_s[0]) / TICK_S) + 2)
    return np.asarray(ticks_s[ticks_s <= time_s[-1]], np.float64)


def tick_means(time_s: Floats, values: Floats, ticks_s: Floats) -> Floats:
    """Return the mean between each tick and the next, so that fast vibration does not alias."""
    area = np.concatenate(([0.0], np.cumsum(values[1:] * np.diff(time_s))))
    return np.diff(np.interp(ticks_s, time_s, area)) / np.diff(ticks_s)
