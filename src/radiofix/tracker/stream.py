"""The live tracker on a stream: it knows who is present, and gives each interval's rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from radiofix.data.fixes import Fixes
from radiofix.data.ids import id_key
from radiofix.data.presence import Presence, last_heard
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Floats, owners_of, ranges, starts_of
from radiofix.site.zones import no_history, with_zones, zone_map
from radiofix.tracker.estimates import COLUMNS, Estimates
from radiofix.tracker.live import LiveFilter
from radiofix.tracker.live_learning import StayKey
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import take


@dataclass(slots=True)
class _Stay:
    key: StayKey
    last_time: float
    estimate: Floats | None  # the latest
    zone_state: Floats


class Stream:
    def __init__(self, stage: Stage, *, interval_s: float, away_after_s: float) -> None:
        self.until = -math.inf  # Rows up to this time have been given.
        self.filter = LiveFilter(stage, away_after_s)
        self._stage, self._zones = stage, zone_map(stage.layout.site)
        self._interval_s, self._away_after_s = interval_s, away_after_s
        self._stays: dict[str, _Stay] = {}  # each present device's latest

    def step(self, readings: Readings | None, until: float) -> tuple[list[str], Fixes]:
        """Return the devices and rows of the stays up to a time.

        `readings` are all of those up to it, since the last whole second of the step before.
        """
        readings = readings and readings.split_at(self._away_after_s)
        before = list(self._stays.values())
        heard_before = {stay.key: stay.last_time for stay in before}
        heard = self._stays_of(readings) if readings else []
        place = {stay.key: stay for stay in before + heard}
        stays = [place[key] for key in sorted(place)]
        first = np.array([stay.key[1] for stay in stays], np.float64)
        end = np.array([stay.last_time for stay in stays], np.float64) + self._away_after_s
        begin = np.maximum(first, np.nextafter(self.until, math.inf))
        presence = Presence(begin, np.minimum(end, until), (begin.min(initial=until), until), True)
        moments = presence.every(self._interval_s)
        latest = np.array([heard_before.get(stay.key, np.nan) for stay in stays], np.float64)
        latest = latest[owners_of(moments.starts)]

        owner = [i for i, stay in enumerate(stays) if stay.estimate is not None]
        rows = np.array([stays[i].estimate for i in owner]).reshape(-1, COLUMNS)
        if readings:
            index = {stay.key: i for i, stay in enumerate(stays)}
            own = np.array([index[stay.key] for stay in heard])
            asked = moments.of_stays(own)
            at = ranges(moments.starts[own], np.diff(asked.starts))
            latest[at] = np.fmax(latest[at], last_heard(readings, asked))
            ticks = self._stage.ticks(readings, asked, None)
            due = np.flatnonzero(ticks.time <= until)
            stay = owners_of(ticks.stays)[due]
            keys = [heard[i].key for i in np.unique(stay).tolist()]
            rows = np.concatenate((rows, self.filter.feed(take(ticks, due, stay), keys)))
            owner += own[stay].tolist()
        sizes = np.bincount(owner, minlength=len(stays)).astype(np.int64)
        found = Estimates(rows[np.argsort(owner, kind="stable")], starts_of(sizes))

        states = np.array([stay.zone_state for stay in stays]).reshape(no_history(len(stays)).shape)
        fixes = with_zones(self._stage.fixes(found, moments), self._zones, states)
        for i, known in enumerate(stays):
            known.zone_state = states[i]
            if sizes[i]:
                known.estimate = found.rows[found.starts[i + 1] - 1]
        self._stays = {
            d: s for d, s in self._stays.items() if s.last_time + self._away_after_s >= until
        }
        self.until = until
        return [stay.key[0] for stay in stays], replace(fixes, last_heard=latest)

    def _stays_of(self, readings: Readings) -> list[_Stay]:
        """Return the stay that each run of readings continues or begins."""
        stays = []
        spans = zip(readings.first_time.tolist(), readings.last_time.tolist(), strict=True)
        for name, (first, last) in zip(readings.stay_devices, spans, strict=True):
            stay = self._stays.get(device := id_key(name))
            if stay is None or first - stay.last_time > self._away_after_s:
                stay = self._stays[device] = _Stay((name, first), last, None, no_history(1)[0])
            stay.last_time = last
            stays.append(stay)
        return stays
