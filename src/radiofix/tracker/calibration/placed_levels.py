"""What was heard where: the table that every calibration learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of
from radiofix.tracker.anchor_status import STUCK, WORKING, AnchorStatus
from radiofix.tracker.observations import Observations

_MOST_VISITS, _MOST_LINKS = 2500, 1_500_000


@dataclass(frozen=True, slots=True, kw_only=True)
class PlacedLevels:
    """A row for each visit of a stay to a place, however long, so that lingering adds no weight."""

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

    @property
    def share(self) -> Floats:
        """Visits to one place share its shadows, so together they count once."""
        _, place, crowd = np.unique(self.place, return_inverse=True, return_counts=True)
        return 1 / crowd[place]

    @classmethod
    def of(
        cls,
        observations: Observations,
        working: AnchorStatus,
        xy: Floats,
        floor: Codes,
        place: Ints,
        power_db: Floats | None,
    ) -> Self:
        """Gather placed ticks into visits. Floors below 0 are skipped. A survey gives no powers."""
        ticks, levels = observations.ticks, observations.evidence[0]
        status = working.status[working.row_at(ticks.time)]
        anchors = status.shape[1]
        most = min(_MOST_VISITS, _MOST_LINKS // anchors) * (2 if power_db is None else 1)
        power_db = np.zeros(len(xy)) if power_db is None else power_db
        key = np.unique(place, return_inverse=True)[1] * len(ticks.stays) + observations.stay
        keys, first = np.unique(key, return_index=True)
        chosen = np.flatnonzero(floor[first] >= 0)
        chosen = chosen[:: max(1, -(-len(chosen) // most))]
        visit = np.full(len(keys), len(chosen))  # One more row takes what is left out.
        visit[chosen] = np.arange(len(chosen))
        visit, first, rows = visit[np.searchsorted(keys, key)], first[chosen], len(chosen) + 1
        tick = owners_of(levels.starts)
        owner = np.where(status[tick, levels.source] == STUCK, rows - 1, visit[tick])
        link = owner * anchors + levels.source

        def by_link(values: Floats) -> Floats:
            return np.bincount(link, values, rows * anchors).reshape(rows, anchors).astype(float)

        def mean(values: Floats) -> Floats:
            return np.bincount(visit, values, rows) / np.maximum(count, 1)

        count, heard = np.bincount(visit, minlength=rows), by_link(np.ones(len(link)))
        steady = levels.value - (power_db - mean(power_db)[visit])[tick]
        level = by_link(steady) / np.maximum(heard, 1)
        squares = np.bincount(owner, (steady - level.ravel()[link]) ** 2 * levels.weight, rows)
        weakest = np.full(heard.size, np.inf)
        np.minimum.at(weakest, link, levels.value)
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
            readings=by_link(levels.weight)[:-1],
            listening=status[first] == WORKING,
        )
