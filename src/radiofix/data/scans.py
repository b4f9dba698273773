"""A survey as scans: what was heard at each of many known positions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, owners_of, ranges, require_array, starts_of

NOT_HEARD_DBM = -105.0  # stands in where a method needs a level for every anchor


@dataclass(frozen=True, slots=True, kw_only=True)
class Scans:
    """Scan `i` heard `anchor[k]` at `rssi[k]`, for k from `starts[i]` to `starts[i + 1]`."""

    anchors: int
    starts: Ints
    anchor: Codes
    rssi: Floats

    def __post_init__(self) -> None:
        links = self.anchor.size
        require_array(self.starts, (max(self.starts.size, 1),), np.int64, 0, links)
        require_array(self.anchor, (links,), np.int32, 0, self.anchors - 1)
        require_array(self.rssi, (links,), np.float64, -200, 0)
        if self.starts[0] or self.starts[-1] != links or (np.diff(self.starts) < 0).any():
            raise ValueError("the scans are out of order")

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def from_dense(cls, rssi: Floats) -> Self:
        """Take (scans, anchors), in which NaN, 100 and -200 mean not heard."""
        heard = (rssi > -200) & (rssi < 0)
        anchor = np.nonzero(heard)[1].astype(np.int32)
        starts = starts_of(heard.sum(axis=1))
        return cls(anchors=rssi.shape[1], starts=starts, anchor=anchor, rssi=rssi[heard])

    def fullness_of(self, others: Self) -> Floats:
        """Return each other scan's size, beside that of our scans that hear the same anchors."""
        sizes, own = np.diff(others.starts), np.diff(self.starts)[owners_of(self.starts)]
        company = np.bincount(self.anchor, own, self.anchors) / np.maximum(
            np.bincount(self.anchor, None, self.anchors), 1
        )
        usual = np.bincount(owners_of(others.starts), company[others.anchor], len(sizes))
        fullness: Floats = sizes**2 / np.maximum(usual, 1)
        return fullness

    def rows(self, rows: Ints) -> Self:
        sizes = self.starts[rows + 1] - self.starts[rows]
        links = ranges(self.starts[rows], sizes)
        return replace(
            self, starts=starts_of(sizes), anchor=self.anchor[links], rssi=self.rssi[links]
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Fingerprints:
    """Scans with their positions, in order of stay and then time."""

    scans: Scans
    xy: Floats  # (scans, 2)
    floor: Codes
    stay: Codes  # A walk, or a stop at a point. A scan that stands alone has its own.

    def __post_init__(self) -> None:
        require_array(self.xy, (len(self.scans), 2), np.float64, -1e9, 1e9)
        require_array(self.floor, (len(self.scans),), np.int32, 0, 10_000)
        require_array(self.stay, (len(self.scans),), np.int32, 0, 2**31)

    def rows(self, rows: Ints) -> Self:
        xy, floor, stay = self.xy[rows], self.floor[rows], self.stay[rows]
        return replace(self, scans=self.scans.rows(rows), xy=xy, floor=floor, stay=stay)
