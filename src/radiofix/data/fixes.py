"""What a method is asked, and what it answers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, ranges, starts_of

NO_ANSWER, OUTSIDE = -1, -2  # in place of a floor


@dataclass(frozen=True, slots=True)
class Moments:
    """Times, in order of stay and then time."""

    time: Floats
    starts: Ints  # (stays + 1,)

    def of_stays(self, stays: Ints) -> Self:
        sizes = np.diff(self.starts)[stays]
        return type(self)(self.time[ranges(self.starts[stays], sizes)], starts_of(sizes))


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
