"""A phone's samples to steps, each with a length and a direction, and with no look ahead.

A step is a bounce of the acceleration's magnitude, which is the same however a phone is turned.
Directions are unit complex numbers: east + i north.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from radiofix.data.ids import Labels
from radiofix.data.motion import Imu, Steps
from radiofix.kernels.arrays import Bools, Floats, Ints
from radiofix.kernels.compiled import kernel

_BAND_HZ = (1.2, 2.4)  # Narrow, because a pocket or a swinging arm adds a beat at half the rate.
_LEAST_BOUNCE_M_S2 = 1.1
_SHORTEST_STEP_S = 0.28
_WEINBERG_M = 0.42  # the length of a step that bounces by 1 m/s²
_GRAVITY_MEMORIES_S = (0.3, 2.0)
_GREATEST_TILTING_RAD = np.radians(25)
Directions = NDArray[np.complex128]
_STEP_S = 0.6
TICK_S = 0.02
LONGEST_GAP_S = 1.0


def reckon(device: str, imu: Imu, *, dated: bool) -> Steps:
    """Return the steps of one device. None rests on a sample later than its own time."""
    samples, lengths = [], []
    for stretch in unbroken(imu.time_s):
        found, length_m = find_steps(imu.time_s[stretch], imu.acceleration_m_s2[stretch])
        samples.append(stretch.start + found)
        lengths.append(length_m)
    sample, length_m = np.concatenate(samples), np.concatenate(lengths)
    return Steps(
        device=Labels.same(device, len(sample)),
        time=imu.time_s[sample],
        length=length_m,
        east_north=length_m[:, None] * step_directions(imu, sample),
        recorded=imu.time_s[None, [0, -1]],
        dated=dated,
        sampled=True,
    )


def find_steps(time_s: Floats, acceleration_m_s2: Floats) -> tuple[Ints, Floats]:
    """In samples with no long gap, return the one that confirms each step, and its length."""
    from scipy import signal  # Slow to import, and ready steps do not need it.

    ticks_s = ticks_of(time_s)
    if len(ticks_s) < 2:
        return np.empty(0, np.int64), np.empty(0)
    magnitude = tick_means(time_s, np.linalg.norm(acceleration_m_s2, axis=1), ticks_s)
    band = signal.butter(2, _BAND_HZ, "bandpass", fs=1 / TICK_S, output="sos")
    wave = np.asarray(signal.sosfilt(band, magnitude - magnitude[0]), np.float64)
    bounce = bounces(wave, _LEAST_BOUNCE_M_S2, round(_SHORTEST_STEP_S / TICK_S))
    at = np.flatnonzero((bounce > 0) & _carried(time_s, acceleration_m_s2, ticks_s))
    # Weinberg's rule: a step's length goes with the fourth root of its bounce.
    return np.searchsorted(time_s, ticks_s[at + 1]), _WEINBERG_M * bounce[at] ** 0.25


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


def step_directions(imu: Imu, samples: Ints) -> Floats:
    """Return east and north of the mean direction during each step, or NaN if there is none."""
    pointing = _pointing(imu.rotation)
    if not pointing.all():
        pointing = np.where(pointing == 0, _fused(imu), pointing)
    total = np.concatenate(([0], np.cumsum(pointing)))
    summed = total[samples + 1] - total[np.searchsorted(imu.time_s, imu.time_s[samples] - _STEP_S)]
    size = np.where(summed == 0, np.nan, np.abs(summed))
    heading: Floats = np.column_stack([summed.real, summed.imag]) / size[:, None]
    return heading


def _pointing(rotation: Floats) -> Directions:
    """Return where the phone's top would point if it were laid flat by the shortest way, or 0.

    Unlike the top's own bearing, this holds for an upright phone. It shrinks to nothing as the
    phone turns face down, where it is undefined.
    """
    known = np.where(np.isfinite(rotation).all(axis=1, keepdims=True), rotation, 0.0)
    return np.asarray(1j * (known[:, 3] + 1j * known[:, 2]) ** 2, np.complex128)


def _fused(imu: Imu) -> Directions:
    """Fuse gyroscope, accelerometer and compass with Laidig and Seel's VQF."""
    pointing = np.zeros(len(imu.time_s), np.complex128)
    sensors = np.hstack([imu.turning_rad_s, imu.acceleration_m_s2, imu.field_ut])
    complete = np.flatnonzero(np.isfinite(sensors).all(axis=1) & imu.field_ut.any(axis=1))
    for stretch in unbroken(imu.time_s[complete]):
        from vqf import VQF

        rows = complete[stretch]
        time_s = imu.time_s[rows]
        ticks_s = ticks_of(time_s)
        if len(ticks_s) < 2:
            continue
        even = np.column_stack([tick_means(time_s, axis, ticks_s) for axis in sensors[rows].T])
        fused = VQF(TICK_S).updateBatch(*map(np.ascontiguousarray, np.hsplit(even, 3)))
        at_ticks = np.concatenate(([0], _pointing(np.roll(fused["quat9D"], -1, axis=1))))
        pointing[rows] = at_ticks[np.searchsorted(ticks_s, time_s, side="right") - 1]
    return pointing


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
