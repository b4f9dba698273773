"""When a device is present, and so which times get a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.core.arrays import Codes, Floats, Ints, latest_row, owners_of, starts_of
from radiofix.core.errors import InputError
from radiofix.core.fixes import Moments
from radiofix.core.readings import Readings

AWAY_AFTER_S = 120.0
LEAD_S = 10.0
MAX_ROWS = 200_000_000


@dataclass(frozen=True, slots=True)
class Presence:
    """Each stay lasts from `begin` to `end`, both included. One device's stays do not overlap."""

    device: Codes
    begin: Floats
    end: Floats
    recording: tuple[float, float]
    live: bool

    @classmethod
    def of(cls, readings: Readings, *, away_after_s: float, live: bool) -> Self:
        first, last = readings.first_time, readings.last_time
        begin, end = first - (0.0 if live else LEAD_S), last + away_after_s
        returns = np.flatnonzero(np.diff(readings.device) == 0) + 1
        begin[returns] = np.maximum(begin[returns], (last[returns - 1] + first[returns]) / 2)
        end[returns - 1] = np.minimum(end[returns - 1], np.nextafter(begin[returns], -np.inf))
        return cls(readings.device, begin, end, (first.min(), last.max()), live)

    def every(self, interval_s: float) -> Moments:
        """Return the whole multiples of an interval, as far as the recording reaches."""
        start, stop = self.recording
        low = np.maximum(np.ceil(self.begin / interval_s), np.floor(start / interval_s))
        high = np.minimum(np.floor(self.end / interval_s), np.ceil(stop / interval_s))
        sizes = np.maximum(high - low + 1, 0)
        if sizes.sum() > MAX_ROWS:
            raise InputError(
                f"A row every {interval_s:g} s makes {sizes.sum():,.0f} rows, and the limit is "
                f"{MAX_ROWS:,}. Choose a longer interval."
            )
        starts = starts_of(sizes.astype(np.int64))
        multiple = np.arange(starts[-1]) + (low - starts[:-1])[owners_of(starts)]
        return Moments(np.round(multiple * interval_s, 6), starts)

    def at(self, device: Codes, time: Floats) -> tuple[Moments, Ints]:
        """Return the asked times at which their device is present, and the row of each."""
        stay = latest_row(self.device, self.begin, device, time)
        present = (stay >= 0) & (self.device[stay] == device) & (time <= self.end[stay])
        rows = np.flatnonzero(present)
        rows = rows[np.lexsort((time[rows], stay[rows]))]
        starts = starts_of(np.bincount(stay[rows], minlength=len(self.device)))
        return Moments(time[rows], starts), rows
