"""What a method is asked, and what it answers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.core.arrays import Codes, Floats, Ints, starts_of


@dataclass(frozen=True, slots=True)
class Moments:
    """Times, in order of stay and then time."""

    time: Floats
    starts: Ints  # (stays + 1,)

    def stays(self, span: slice) -> Self:
        starts = self.starts[span.start : span.stop + 1]
        return type(self)(self.time[starts[0] : starts[-1]], starts - starts[0])


@dataclass(frozen=True, slots=True)
class Fixes:
    """A position for each moment. With no answer, `xy` is NaN and `floor` is -1."""

    moments: Moments
    xy: Floats  # (moments, 2)
    floor: Codes
    radius: Floats  # NaN from a method that cannot say

    @classmethod
    def without_radius(cls, moments: Moments, xy: Floats, floor: Codes) -> Self:
        return cls(moments, xy, floor, np.full(len(floor), np.nan))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        starts = starts_of(np.concatenate([np.diff(part.moments.starts) for part in parts]))
        return cls(
            Moments(np.concatenate([part.moments.time for part in parts]), starts),
            np.concatenate([part.xy for part in parts]),
            np.concatenate([part.floor for part in parts]),
            np.concatenate([part.radius for part in parts]),
        )

    def taken(self, rows: Ints, moments: Moments) -> Self:
        """Return the given rows as the answers for other moments. Row -1 is no answer."""
        return type(self)(
            moments,
            np.vstack((self.xy, (np.nan, np.nan)))[rows],
            np.append(self.floor, np.int32(-1))[rows],
            np.append(self.radius, np.nan)[rows],
        )
