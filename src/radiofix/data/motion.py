"""Measured motion: a phone's samples, and the steps that its carrier took."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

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

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Merge steps in order of device and time. A step that is given twice counts once."""
        device = Labels.joined([Labels.empty(0), *(part.device for part in parts)])
        recorded = np.tile([np.inf, -np.inf], (len(device.names), 1))
        names = [name for part in parts for name in part.device.names]
        owner = Labels.each(names).codes_in(device.names)
        spans = np.concatenate([np.empty((0, 2)), *(part.recorded for part in parts)])
        np.minimum.at(recorded[:, 0], owner, spans[:, 0])
        np.maximum.at(recorded[:, 1], owner, spans[:, 1])
        columns = (np.column_stack([part.time, part.length, part.east_north]) for part in parts)
        rows = np.concatenate([np.empty((0, 4)), *columns])
        # Complex numbers sort by their real part first, which makes one key of two.
        _, order = np.unique(device.codes + 1j * rows[:, 0], return_index=True)
        return cls(
            device=Labels(device.names, device.codes[order]),
            time=rows[order, 0],
            length=rows[order, 1],
            east_north=rows[order, 2:],
            recorded=recorded,
            dated=any(part.dated for part in parts),
            sampled=all(part.sampled for part in parts),
        )

    def paired_with(self, devices: tuple[str, ...]) -> Self:
        """One device's steps are those of the only one heard: each is named after its own file."""
        is_pair = len(self.device.names) == len(devices) == 1
        return replace(self, device=Labels(devices, self.device.codes)) if is_pair else self

    def since(self, time: float) -> Self:
        """Return the later steps, with only their devices."""
        kept = self.time >= time
        return replace(
            self,
            device=self.device.where(kept),
            time=self.time[kept],
            length=self.length[kept],
            east_north=self.east_north[kept],
            recorded=self.recorded[np.unique(self.device.codes[kept])],
        )
