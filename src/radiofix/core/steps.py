"""Measured motion: a row for each step that a device's carrier took."""

from dataclasses import dataclass

from radiofix.core.arrays import Floats
from radiofix.core.ids import Labels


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
