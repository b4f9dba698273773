"""What one device's motion sensors measured."""

from dataclasses import dataclass

from radiofix.core.arrays import Floats

GRAVITY_M_S2 = 9.80665


@dataclass(frozen=True, slots=True, kw_only=True)
class Imu:
    """Samples in order of time, in the phone's axes. A sensor with no value has NaN."""

    time_s: Floats
    acceleration_m_s2: Floats  # (samples, 3), with gravity
    turning_rad_s: Floats  # (samples, 3)
    field_ut: Floats  # (samples, 3)
    rotation: Floats  # (samples, 4): x, y, z, w, from the phone's axes to east, north and up
