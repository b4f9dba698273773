"""What was heard where: the table that every calibration learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of
from radiofix.tracker.anchor_watch import STUCK, WORKING, Status
from radiofix.tracker.ticks import Ticks


@dataclass(frozen=True, slots=True, kw_only=True)
class Visits:
    """A row for each stay and place, however long it lasted, so that lingering adds no weight."""

    place: Ints
    xy: Floats  # (visits, 2)
    floor: Codes
    ticks: Floats
    power_db: Floats  # as the tracker judged it
    scatter: Floats  # (visits, 2): the fading's sum of squares, and its degrees of freedom
    level: Floats  # (visits, anchors): the mean, where heard
    weakest: Floats
    heard: Floats  # in how many ticks
    readings: Floats
    listening: Bools

    @classmethod
    def of(
        cls,
        ticks: Ticks,
        *,
        xy: Floats,
        floor: Codes,
        power_db: Floats,
        status: Status,
        place: Ints,
        most: int,
    ) -> Self:
        """Gather placed ticks into at most so many visits. Floors below 0 are skipped."""
        anchors = status.shape[1]
        key = np.unique(place, return_inverse=True)[1] * len(ticks.stays) + owners_of(ticks.stays)
        keys, first = np.unique(key, return_index=True)
        chosen = np.flatnonzero(floor[first] >= 0)
        chosen = chosen[:: max(1, -(-len(chosen) // most))]
        visit = np.full(len(keys), len(chosen))  # One more row takes what is left out.
        visit[chosen] = np.arange(len(chosen))
        visit, first, rows = visit[np.searchsorted(keys, key)], first[chosen], len(chosen) + 1
        tick = owners_of(ticks.starts)
        owner = np.where(status[tick, ticks.anchor] == STUCK, rows - 1, visit[tick])
        link = owner * anchors + ticks.anchor

        def by_link(values: Floats) -> Floats:
            return np.bincount(link, values, rows * anchors).reshape(rows, anchors).astype(float)

        def mean(values: Floats) -> Floats:
            return np.bincount(visit, values, rows) / np.maximum(count, 1)

        count, heard = np.bincount(visit, minlength=rows), by_link(np.ones(len(link)))
        steady = ticks.level - (power_db - mean(power_db)[visit])[tick]
        level = by_link(steady) / np.maximum(heard, 1)
        squares = np.bincount(owner, (steady - level.ravel()[link]) ** 2 * ticks.readings, rows)
        weakest = np.full(heard.size, np.inf)
        np.minimum.at(weakest, link, ticks.level)
        return cls(
            place=place[first],
            xy=np.column_stack([mean(axis) for axis in xy.T])[:-1],
            floor=floor[first],
            ticks=count[:-1].astype(np.float64),
            power_db=mean(power_db)[:-1],
            scatter=np.column_stack((squares, np.maximum(heard - 1, 0).sum(axis=1)))[:-1],
            level=level[:-1],
            weakest=weakest.reshape(heard.shape)[:-1],
            heard=heard[:-1],
            readings=by_link(ticks.readings)[:-1],
            listening=status[first] == WORKING,
        )

    def __len__(self) -> int:
        return len(self.place)
