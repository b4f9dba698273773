"""What every method does."""

from typing import Protocol

from radiofix.core.fixes import Fixes, Moments
from radiofix.core.readings import Readings


class Method(Protocol):
    @property
    def per_packet(self) -> bool:
        """Whether the method has times of its own, at which it answers when asked for none."""

    def locate(self, readings: Readings, moments: Moments | None) -> Fixes:
        """Answer for each stay by itself. Only a per-packet method is given no moments."""
