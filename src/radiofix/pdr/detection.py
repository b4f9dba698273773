"""Steps as bounces of the acceleration's magnitude, which is the same however a phone is turned."""

from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Bools, Floats, Ints
from radiofix.kernels.compiled import kernel
from radiofix.pdr.sampling import TICK_S, tick_means, ticks_of

_BAND_HZ = (1.2, 2.4)  # Narrow, because a pocket or a swinging arm adds a beat at half the rate.
_LEAST_BOUNCE_M_S2 = 1.1
_SHORTEST_STEP_S = 0.28
_WEINBERG_M = 0.42  # the length of a step that bounces by 1 m/s²
_GRAVITY_MEMORIES_S = (0.3, 2.0)
_GREATEST_TILTING_RAD = np.radians(25)


class Found(NamedTuple):
    sample: Ints  # the sample that confirms each step
    length_m: Floats


def find_steps(time_s: Floats, acceleration_m_s2: Floats) -> Found:
    """Find the steps in samples that have no long gap, using nothing later than each step."""
    from scipy import signal  # Slow to import, and ready steps do not need it.

    ticks_s = ticks_of(time_s)
    if len(ticks_s) < 2:
        return Found(np.empty(0, np.int64), np.empty(0))
    magnitude = tick_means(time_s, np.linalg.norm(acceleration_m_s2, axis=1), ticks_s)
    band = signal.butter(2, _BAND_HZ, "bandpass", fs=1 / TICK_S, output="sos")
    wave = np.asarray(signal.sosfilt(band, magnitude - magnitude[0]), np.float64)
    bounce = bounces(wave, _LEAST_BOUNCE_M_S2, round(_SHORTEST_STEP_S / TICK_S))
    at = np.flatnonzero((bounce > 0) & _carried(time_s, acceleration_m_s2, ticks_s))
    # Weinberg's rule: a step's length goes with the fourth root of its bounce.
    return Found(np.searchsorted(time_s, ticks_s[at + 1]), _WEINBERG_M * bounce[at] ** 0.25)


def _carried(time_s: Floats, acceleration_m_s2: Floats, ticks_s: Floats) -> Bools:
    """Say where gravity keeps its direction: a phone that is picked up or put away turns over."""
    from scipy import signal

    even = np.column_stack([tick_means(time_s, axis, ticks_s) for axis in acceleration_m_s2.T])
    quick, slow = (
        np.asarray(signal.lfilter([1.0], [1.0, TICK_S / memory_s - 1], even, axis=0), np.float64)
        for memory_s in _GRAVITY_MEMORIES_S
    )
    sizes = np.linalg.norm(quick, axis=1) * np.linalg.norm(slow, axis=1)
    return np.asarray((quick * slow).sum(axis=1) > sizes * np.cos(_GREATEST_TILTING_RAD), np.bool_)


@kernel
def bounces(wave: Floats, least: float, shortest: int) -> Floats:
    """Return the height of each step at the tick where the wave falls through zero, else 0.

    The height is the wave's range since the fall before, and must reach `least`. Steps are at
    least `shortest` ticks apart.
    """
    heights = np.zeros(len(wave))
    low, high, last = 0.0, 0.0, -shortest
    for i in range(len(wave)):
        if i and wave[i - 1] > 0 >= wave[i]:
            if high - low >= least and i - last >= shortest:
                heights[i], last = high - low, i
            low, high = 0.0, 0.0
        low, high = min(low, wave[i]), max(high, wave[i])
    return heights
