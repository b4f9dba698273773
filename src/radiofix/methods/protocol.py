"""What every method does."""

from enum import Enum, auto
from typing import Protocol

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.pdr.odometer import Odometer


class Manner(Enum):
    PER_PACKET = auto()  # It has times of its own, at which it answers when asked for none.
    CONTINUOUS = auto()  # It answers at any time, for each stay by itself.


class Method(Protocol):
    @property
    def manner(self) -> Manner: ...

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        """Answer at the moments. Only a per-packet method is given none."""
