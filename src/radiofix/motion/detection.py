"""Steps as bounces of the acceleration's magnitude, which is the same however a phone is turned."""

from typing import NamedTuple

import numpy as np

from radiofix.core.arrays import Floats, Ints
from radiofix.core.compiled import kernel
from radiofix.motion.ticks import TICK_S, tick_means, ticks_of

_BAND_HZ = (0.8, 2.6)
_LEAST_BOUNCE_M_S2 = 0.8
_SHARE_OF_USUAL = 0.2
_SHORTEST_STEP_S = 0.28
_MEMORY_S = 2.0
_WEINBERG = 0.46  # metres for a bounce of 1 m/s²


class Bounces(NamedTuple):
    sample: Ints  # the sample that confirms each step
    length_m: Floats


def find_steps(time_s: Floats, acceleration_m_s2: Floats) -> Bounces:
    """Find the steps in samples that have no long gap, using nothing later than each step."""
    from scipy import signal  # Slow to import, and ready steps do not need it.

    ticks_s = ticks_of(time_s)
    if len(ticks_s) < 2:
        return Bounces(np.empty(0, np.int64), np.empty(0))
    magnitude = tick_means(time_s, np.linalg.norm(acceleration_m_s2, axis=1), ticks_s)
    band = signal.butter(2, _BAND_HZ, "bandpass", fs=1 / TICK_S, output="sos")
    wave = np.asarray(signal.sosfilt(band, magnitude - magnitude[0]), np.float64)
    bounce = bounces(
        wave, _LEAST_BOUNCE_M_S2, _SHARE_OF_USUAL, _SHORTEST_STEP_S / TICK_S, _MEMORY_S / TICK_S
    )
    found = np.flatnonzero(bounce)
    # Weinberg's rule: a step's length goes with the fourth root of its bounce.
    return Bounces(np.searchsorted(time_s, ticks_s[found + 1]), _WEINBERG * bounce[found] ** 0.25)


@kernel
def bounces(wave: Floats, least: float, share: float, shortest: float, memory: float) -> Floats:
    """Return the height of each step at the tick where the wave falls through zero, else 0.

    The height is the wave's range since the fall before. It must reach `least`, and a `share` of
    the highest recent step, which fades over `memory` ticks. Steps are `shortest` ticks apart.
    """
    heights = np.zeros(len(wave))
    low, high, usual, last = 0.0, 0.0, 0.0, -np.inf
    fading = np.exp(-1 / memory)
    for i in range(1, len(wave)):
        usual *= fading
        if wave[i - 1] > 0 >= wave[i]:
            height = high - low
            if height >= max(least, share * usual) and i - last >= shortest:
                heights[i], usual, last = height, max(usual, height), i
            low, high = 0.0, 0.0
        low, high = min(low, wave[i]), max(high, wave[i])
    return heights
