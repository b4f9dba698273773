"""Readings as the methods see them: flat arrays, one stay after another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.core.arrays import Bools, Codes, Floats, Ints, owners_of, ranges, starts_of

NO_PACKET = -1


@dataclass(frozen=True, slots=True, kw_only=True)
class Readings:
    """Signal strengths, in order of device and then time.

    A *stay* is a run of one device's readings. Methods treat each stay by itself, so nothing is
    ever smoothed across devices or across the absences at which `split_at` cuts.
    """

    device_ids: tuple[str, ...]
    anchor_ids: tuple[str, ...]
    device: Codes  # (stays,)
    starts: Ints  # (stays + 1,)
    time: Floats
    anchor: Codes
    rssi: Floats
    packet: Ints  # NO_PACKET where the log names none

    @property
    def first_time(self) -> Floats:
        return self.time[self.starts[:-1]]

    @property
    def last_time(self) -> Floats:
        return self.time[self.starts[1:] - 1]

    @property
    def stay_devices(self) -> list[str]:
        return [self.device_ids[device] for device in self.device.tolist()]

    def split_at(self, silence_s: float) -> Self:
        """Start a new stay after every longer silence."""
        starts = np.union1d(self.starts, np.flatnonzero(np.diff(self.time) > silence_s) + 1)
        parent = np.searchsorted(self.starts, starts[:-1], side="right") - 1
        return replace(self, starts=starts, device=self.device[parent])

    def stays(self, span: slice) -> Self:
        """Return a view of some consecutive stays."""
        starts = self.starts[span.start : span.stop + 1]
        return self._with(slice(starts[0], starts[-1]), self.device[span], starts - starts[0])

    def where(self, keep: Bools) -> Self:
        """Return some of the readings, without the stays that this leaves empty."""
        sizes = np.bincount(owners_of(self.starts)[keep], minlength=len(self.device))
        return self._with(keep, self.device[sizes > 0], starts_of(sizes[sizes > 0]))

    def sample(self, most: int, excerpt: int) -> Self:
        """Return about `most` readings, as evenly spread stays of at most `excerpt` each."""
        pieces = -(-np.diff(self.starts) // excerpt)
        stay = owners_of(starts_of(pieces))
        firsts = self.starts[stay] + excerpt * ranges(np.zeros_like(pieces), pieces)
        sizes = np.diff(firsts, append=self.starts[-1])
        count = min(len(sizes), int(np.ceil(len(sizes) * most / self.starts[-1])))
        chosen = np.linspace(0, len(sizes) - 1, count).round().astype(np.int64)
        rows = ranges(firsts[chosen], sizes[chosen])
        return self._with(rows, self.device[stay[chosen]], starts_of(sizes[chosen]))

    def _with(self, rows: slice | Bools | Ints, device: Codes, starts: Ints) -> Self:
        return replace(
            self,
            device=device,
            starts=starts,
            time=self.time[rows],
            anchor=self.anchor[rows],
            rssi=self.rssi[rows],
            packet=self.packet[rows],
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    """Readings, and where the device was at each."""

    readings: Readings
    xy: Floats  # (readings, 2)
    floor: Codes

    def where(self, keep: Bools) -> Self:
        return replace(
            self, readings=self.readings.where(keep), xy=self.xy[keep], floor=self.floor[keep]
        )
