"""Which way a phone points, as unit complex numbers: east + i north."""

import numpy as np
from numpy.typing import NDArray

from radiofix.data.motion import Imu
from radiofix.kernels.arrays import Floats, Ints
from radiofix.pdr.sampling import TICK_S, tick_means, ticks_of, unbroken

Directions = NDArray[np.complex128]
_STEP_S = 0.6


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
