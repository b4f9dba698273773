"""What every method does."""

from typing import ClassVar, Protocol

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.pdr.odometer import Odometer


class Method(Protocol):
    has_own_times: ClassVar[bool]  # It answers at those, such as packets', when asked for none.

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        """Answer at the moments. Only a method with its own times is given none."""
