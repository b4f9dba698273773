"""What a method is asked, and what it answers."""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, ranges, starts_of
from radiofix.kernels.compiled import kernel

NO_ANSWER, OUTSIDE = -1, -2  # in place of a floor


@dataclass(frozen=True, slots=True)
class Moments:
    """Times, in order of stay and then time."""

    time: Floats
    starts: Ints  # (stays + 1,)

    def of_stays(self, stays: Ints) -> Self:
        sizes = np.diff(self.starts)[stays]
        return type(self)(self.time[ranges(self.starts[stays], sizes)], starts_of(sizes))

    def nearest(self, asked: Self, reach_s: float, *, live: bool) -> Ints:
        """Return the stay's nearest row in reach of each asked time, or -1. Live, its latest."""
        ahead_s = 0.0 if live else reach_s
        return _nearest(self.starts, self.time, asked.starts, asked.time, reach_s, ahead_s)

    def latest_at(self, asked: Self) -> Floats:
        """Return the stay's latest time up to each asked one, or NaN before its first."""
        return np.append(self.time, np.nan)[self.nearest(asked, sys.float_info.max, live=True)]


@kernel
def _nearest(
    starts: Ints, time: Floats, at_starts: Ints, at: Floats, back_s: float, ahead_s: float
) -> Ints:
    rows = np.full(len(at), -1)
    for stay in range(len(starts) - 1):
        first, end = starts[stay], starts[stay + 1]
        i = first
        for k in range(at_starts[stay], at_starts[stay + 1]):
            while i < end and time[i] <= at[k]:
                i += 1
            since = at[k] - time[i - 1] if i > first else np.inf
            until = time[i] - at[k] if i < end else np.inf
            if until < since and until <= ahead_s:
                rows[k] = i
            elif since <= back_s:
                rows[k] = i - 1
    return rows


@dataclass(frozen=True, slots=True)
class Fixes:
    """A position for each moment. Where the floor is NO_ANSWER or OUTSIDE, `xy` is NaN."""

    moments: Moments
    xy: Floats  # (moments, 2)
    floor: Codes
    radius: Floats  # NaN from a method that cannot say
    zone: Codes  # -1 for none
    last_heard: Floats  # NaN before a stay's first reading

    @classmethod
    def of(cls, moments: Moments, xy: Floats, floor: Codes, radius: Floats | None = None) -> Self:
        unknown, no_zone = np.full(len(floor), np.nan), np.full(len(floor), -1, np.int32)
        return cls(
            moments, xy, floor, unknown.copy() if radius is None else radius, no_zone, unknown
        )

    @classmethod
    def none(cls) -> Self:
        return cls.of(
            Moments(np.empty(0), np.zeros(1, np.int64)), np.empty((0, 2)), np.empty(0, np.int32)
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        starts = starts_of(np.concatenate([np.diff(part.moments.starts) for part in parts]))
        time = np.concatenate([part.moments.time for part in parts])
        columns = zip(
            *((p.xy, p.floor, p.radius, p.zone, p.last_heard) for p in parts), strict=True
        )
        return cls(Moments(time, starts), *map(np.concatenate, columns))

    def between(self, since: float, until: float) -> Self:
        """Return one stay's fixes from a time to just before another."""
        rows = np.arange(*np.searchsorted(self.moments.time, (since, until)))
        return self.taken(rows, Moments(self.moments.time[rows], np.array([0, len(rows)])))

    def taken(self, rows: Ints, moments: Moments) -> Self:
        """Return the given rows as the answers for other moments. Row -1 is no answer."""
        return type(self)(
            moments,
            np.vstack((self.xy, (np.nan, np.nan)))[rows],
            np.append(self.floor, np.int32(NO_ANSWER))[rows],
            np.append(self.radius, np.nan)[rows],
            np.append(self.zone, np.int32(-1))[rows],
            np.append(self.last_heard, np.nan)[rows],
        )
