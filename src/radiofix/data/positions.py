"""Tables of who was where and when: a track, or the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from radiofix.data.ids import Labels
from radiofix.data.packets import BURST_S
from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, latest_row

LONGEST_GAP_S = 30.0


class Whereabouts(NamedTuple):
    """Positions between rows. Where none is known, `xy` is NaN."""

    xy: Floats
    floor: Labels | None
    still: Bools


@dataclass(frozen=True, slots=True, kw_only=True)
class Times:
    """Rows of time and device. `dated` tells that the times were given as dates."""

    source: str
    time: Floats
    dated: bool
    device: Labels | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        devices = [part.device for part in parts if part.device]
        return replace(
            parts[0],
            time=np.concatenate([part.time for part in parts]),
            dated=any(part.dated for part in parts),
            device=Labels.joined(devices) if devices else None,
        )

    def device_in(self, known: tuple[str, ...]) -> Codes:
        """Return each row's index in `known`, or -1. Rows need no device if only one is known."""
        if self.device:
            return self.device.codes_in(known)
        if len(known) > 1:
            raise InputError(
                f"{self.source} needs a device column, since there are {len(known):,} devices."
            )
        return np.zeros(len(self.time), np.int32)


@dataclass(frozen=True, slots=True, kw_only=True)
class Positions(Times):
    xy: Floats  # NaN where a track has no answer
    floor: Labels | None
    radius: Floats | None
    last_heard: Floats | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def optional(name: str) -> Floats | None:
            own = [(getattr(part, name), len(part.time)) for part in parts]
            if all(column is None for column, _ in own):
                return None
            return np.concatenate([np.full(n, np.nan) if c is None else c for c, n in own])

        floor = Labels.joined([part.floor or Labels.empty(len(part.time)) for part in parts])
        return replace(
            super(Positions, cls).joined(parts),  # A dataclass with slots has no bare super().
            xy=np.concatenate([part.xy for part in parts]),
            floor=floor if floor.names else None,
            radius=optional("radius"),
            last_heard=optional("last_heard"),
        )

    def taken(self, rows: Ints) -> Self:
        return replace(
            self,
            time=self.time[rows],
            device=self.device and self.device.taken(rows).trimmed(),
            xy=self.xy[rows],
            floor=self.floor and self.floor.taken(rows),
            radius=None if self.radius is None else self.radius[rows],
            last_heard=None if self.last_heard is None else self.last_heard[rows],
        )

    @property
    def timeless(self) -> bool:
        return bool(np.isnan(self.time).all())

    def row_for_row(self, rows: int, other: str) -> Whereabouts:
        """Return the positions as those of so many scans without time, in their order."""
        if rows != len(self.time):
            raise InputError(
                f"{other} has {rows:,} rows and {self.source} has {len(self.time):,}. Without "
                "times they are matched row for row."
            )
        return Whereabouts(self.xy, self.floor, ~np.isnan(self.xy[:, 0]))

    def at(self, device: Labels, time: Floats) -> Whereabouts:
        """Interpolate, but not across floors, nor across a long gap in which the device moved."""
        before, after = self._neighbours(device, time)
        since = np.where(before >= 0, time - self.time[before], np.inf)
        until = np.where(after >= 0, self.time[after] - time, np.inf)
        bracketed = (before >= 0) & (after >= 0)
        if self.floor:
            bracketed &= self.floor.codes[before] == self.floor.codes[after]
        stride = self.xy[after] - self.xy[before]
        still = bracketed & (stride == 0).all(axis=1)
        between = still | (bracketed & (since + until <= LONGEST_GAP_S))
        nearest = np.where(since <= until, before, after)
        # One packet reaches anchors a moment apart, so a row also speaks for that moment.
        xy = np.where((np.minimum(since, until) <= BURST_S)[:, None], self.xy[nearest], np.nan)
        share = since[between] / (since + until)[between]
        xy[between] = self.xy[before[between]] + share[:, None] * stride[between]
        floor = self.floor and Labels(self.floor.names, self.floor.codes[nearest])
        return Whereabouts(xy, floor, still)

    def seconds_to_row(self, device: Labels, time: Floats) -> Floats:
        """Return how far each time is from its device's nearest row."""
        gaps = [
            np.where(row >= 0, np.abs(time - self.time[row]), np.inf)
            for row in self._neighbours(device, time)
        ]
        nearest: Floats = np.minimum(*gaps)
        return nearest

    def _neighbours(self, device: Labels, time: Floats) -> tuple[Ints, Ints]:
        """Return the device's last row up to each time and its next one, or -1."""
        own = self.device_in(device.names)
        order = np.argsort(own.astype(np.min_scalar_type(-len(device.names) - 1)), kind="stable")
        follows = (np.diff(own[order]) == 0) & (own[order[1:]] >= 0)
        if (follows & (np.diff(self.time[order]) <= 0)).any():
            order = np.lexsort((self.xy[:, 1], self.xy[:, 0], self.time, own))
        place = latest_row(own[order], self.time[order], device.codes, time)
        padded = np.append(order, -1)
        before, after = padded[place], padded[place + 1]
        return (
            np.where(own[before] == device.codes, before, -1),
            np.where(own[after] == device.codes, after, -1),
        )
