"""Measured motion: a phone's samples, and the steps that its carrier took."""

from dataclasses import dataclass

from radiofix.data.ids import Labels
from radiofix.kernels.arrays import Floats

GRAVITY_M_S2 = 9.80665


@dataclass(frozen=True, slots=True, kw_only=True)
class Imu:
    """Samples in order of time, in the phone's axes. A sensor with no value has NaN."""

    time_s: Floats
    acceleration_m_s2: Floats  # (samples, 3), with gravity
    turning_rad_s: Floats  # (samples, 3)
    field_ut: Floats  # (samples, 3)
    rotation: Floats  # (samples, 4): x, y, z, w, from the phone's axes to east, north and up


@dataclass(frozen=True, slots=True, kw_only=True)
class Steps:
    """Rows are in order of device and then time."""

    device: Labels
    time: Floats
    length: Floats
    east_north: Floats  # (steps, 2), in metres; NaN where nothing gives a heading
    # When each device's motion was being recorded, so that no step means no movement.
    recorded: Floats  # (devices, 2): from and until
    dated: bool
    sampled: bool = False  # Samples showed that span. A table of steps only suggests it.
