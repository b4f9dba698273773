"""When a device is present, and so which times get a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.data.fixes import Moments
from radiofix.data.ids import Labels
from radiofix.data.readings import Readings
from radiofix.errors import InputError
from radiofix.kernels.arrays import Floats, Ints, ranges, starts_of

AWAY_AFTER_S = 120.0
LEAD_S = 10.0
MAX_ROWS = 2_000_000_000
MAX_ROWS_A_STAY = 100_000_000


@dataclass(frozen=True, slots=True)
class Presence:
    """Each stay lasts from `begin` to `end`, both included. One device's stays do not overlap."""

    begin: Floats
    end: Floats
    recording: tuple[float, float]
    live: bool

    @classmethod
    def of(
        cls, readings: Readings, away_after_s: float, recording: tuple[float, float], *, live: bool
    ) -> Self:
        first, last = readings.first_time, readings.last_time
        begin, end = first - (0.0 if live else LEAD_S), last + away_after_s
        returns = np.flatnonzero(np.diff(readings.device) == 0) + 1
        begin[returns] = np.maximum(begin[returns], (last[returns - 1] + first[returns]) / 2)
        end[returns - 1] = np.minimum(end[returns - 1], np.nextafter(begin[returns], -np.inf))
        return cls(begin, end, recording, live)

    def stays(self, span: slice) -> Self:
        return replace(self, begin=self.begin[span], end=self.end[span])

    def cut_at(self, time: float) -> tuple[Self, Self]:
        """Return one stay's presence before a time, and from it on."""
        at = np.array([time])
        return replace(self, end=np.nextafter(at, -np.inf)), replace(self, begin=at)

    def covering(self, readings: Readings) -> Self:
        """Return the presence with the margins of a stay that has been cut."""
        begin = np.minimum(self.begin, readings.first_time)
        return replace(self, begin=begin, end=np.maximum(self.end, readings.last_time))

    def counts(self, interval_s: float) -> Ints:
        """Return how many rows `every` gives each stay."""
        return self._multiples(interval_s)[1]

    def every(self, interval_s: float) -> Moments:
        """Return the whole multiples of an interval, as far as the recording reaches."""
        low, sizes = self._multiples(interval_s)
        return Moments(np.round(ranges(low, sizes) * interval_s, 6), starts_of(sizes))

    def _multiples(self, interval_s: float) -> tuple[Ints, Ints]:
        start, stop = np.array(self.recording)
        low = np.maximum(multiple_from(self.begin, interval_s), multiple_until(start, interval_s))
        high = np.minimum(multiple_until(self.end, interval_s), multiple_from(stop, interval_s))
        sizes = np.maximum(high - low + 1, 0)
        if sizes.sum() > MAX_ROWS or sizes.max(initial=0) > MAX_ROWS_A_STAY:
            raise InputError(
                f"A row every {interval_s:g} s makes {sizes.sum():,} rows. The limit is "
                f"{MAX_ROWS:,}, and {MAX_ROWS_A_STAY:,} for one device. Ask for fewer."
            )
        return low, sizes


class Asked:
    """Pairs of device and time. Rows with no device are left out."""

    def __init__(self, device: Labels, time: Floats) -> None:
        rows = np.flatnonzero(device.codes >= 0)
        self._rows = rows[np.lexsort((time[rows], device.codes[rows]))]
        # Complex numbers sort by their real part first, which makes one key of two.
        self._key = device.codes[self._rows] + 1j * time[self._rows]
        self._codes = {name: code for code, name in enumerate(device.names)}

    def counts(self, presence: Presence, devices: list[str]) -> Ints:
        return self._ranges(presence, devices)[1]

    def during(self, presence: Presence, devices: list[str]) -> tuple[Moments, Ints]:
        """Given each stay's device, return the asked times within the stays, and their rows."""
        low, sizes = self._ranges(presence, devices)
        found = ranges(low, sizes)
        return Moments(self._key.imag[found], starts_of(sizes)), self._rows[found]

    def _ranges(self, presence: Presence, devices: list[str]) -> tuple[Ints, Ints]:
        device = np.array([self._codes.get(name, -1) for name in devices])
        low = np.searchsorted(self._key, device + 1j * presence.begin)
        return low, np.searchsorted(self._key, device + 1j * presence.end, side="right") - low


def multiple_until(time: Floats, interval_s: float) -> Ints:
    """Return the number of the last row that is not after a time. Rows are timed to 1 µs."""
    nearest = np.round(time / interval_s)
    number: Ints = (nearest - (np.round(nearest * interval_s, 6) > time)).astype(np.int64)
    return number


def multiple_from(time: Floats, interval_s: float) -> Ints:
    """Return the number of the first row that is not before a time."""
    return -multiple_until(-time, interval_s)
