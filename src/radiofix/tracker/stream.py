"""The live tracker on a stream: it knows who is present, and gives each interval's rows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.ids import id_key
from radiofix.data.motion import Steps
from radiofix.data.presence import Presence, multiple_from
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Floats, Ints, owners_of, ranges, starts_of
from radiofix.pdr.odometer import STANDING_S, Odometer, Stride
from radiofix.site.zones import no_history, with_zones, zone_map
from radiofix.tracker.calibration.online import StayKey
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations
from radiofix.tracker.online import OnlinePass, latest_of_each
from radiofix.tracker.posterior import COLUMNS, TIME, Estimates


@dataclass(slots=True)
class _Stay:
    number: int
    key: StayKey
    last_time: float
    zone_state: Floats = field(default_factory=lambda: no_history(1))


class _Recent:
    """Each stay's latest rows, which start with their time."""

    def __init__(self, columns: int) -> None:
        self._stay, self._rows = np.empty(0, np.int64), np.empty((0, columns))

    def add(self, stay: Ints, rows: Floats) -> None:
        self._stay, self._rows = latest_of_each(
            np.append(self._stay, stay), np.vstack((self._rows, rows))
        )

    def of(self, stays: Ints) -> tuple[Floats, Ints]:
        low, high = (np.searchsorted(self._stay, stays + side) for side in (0, 1))
        return self._rows[ranges(low, high - low)], starts_of(high - low)

    def keep(self, stays: Ints, since: float) -> None:
        """Keep what some stays' answers from a time on will need."""
        outdated = np.append((np.diff(self._stay) == 0) & (self._rows[1:, TIME] <= since), False)
        kept = np.isin(self._stay, stays) & ~outdated[: len(self._stay)]
        self._stay, self._rows = self._stay[kept], self._rows[kept]


class Stream:
    def __init__(
        self, hmm: Hmm, stride: Stride, *, interval_s: float, away_after_s: float, lag_s: float
    ) -> None:
        self.until = -math.inf  # Readings up to this time have been used.
        self.online = OnlinePass(hmm, lag_s=lag_s, away_after_s=away_after_s)
        self._stride, self._zones = stride, zone_map(hmm.layout.site, hmm.layout.floor_ids)
        self._interval_s, self._away_after_s, self._lag_s = interval_s, away_after_s, lag_s
        self._given = -math.inf  # Rows up to this time are out.
        self._stays: list[_Stay] = []
        self._latest: dict[str, _Stay] = {}  # of each device
        self._numbered = 0
        self._estimates, self._heard = _Recent(COLUMNS), _Recent(1)
        self._steps: Steps | None = None

    def add_steps(self, steps: Steps) -> None:
        self._steps = Steps.joined([self._steps, steps]) if self._steps else steps

    def step(self, readings: Readings | None, until: float) -> None:
        """Take all readings up to a time, since the last whole second of the step before."""
        stays, parts = list[_Stay](), list[Observations]()
        if readings:
            readings = readings.split_at(self._away_after_s)
            stays = self._stays_of(readings)
            asked = None if self._lag_s else self._moments(stays, self.until, until)
            parts.append(self.online.hmm.observe(readings, asked))
            self._note_heard(readings, _numbers(stays))
        if self._steps:
            stays, parts = self._with_steps(self._steps, stays, parts, until)
        for observations in parts:
            due = np.flatnonzero(observations.ticks.time <= until)
            own = observations.stay[due]
            stays = [stays[i] for i in np.unique(own).tolist()]
            stay, rows = self.online.feed(observations.taken(due, own), [s.key for s in stays])
            self._estimates.add(_numbers(stays)[stay], rows)
        self.until = until

    def rows(self, until: float) -> tuple[list[str], Fixes]:
        """Return the stays' devices and their rows up to a time, with the stream's lag."""
        stays, since = sorted(self._stays, key=lambda stay: stay.key), self._given
        numbers, moments = _numbers(stays), self._moments(stays, since, until)
        fixes = self.online.hmm.fixes(Estimates(*self._estimates.of(numbers)), moments, self._lag_s)
        states = np.concatenate([no_history(0), *(stay.zone_state for stay in stays)])
        fixes = with_zones(fixes, self._zones, states)
        for stay, state in zip(stays, states, strict=True):
            stay.zone_state[0] = state
        heard, starts = self._heard.of(numbers)
        last_heard = Moments(heard.ravel(), starts).latest_at(moments)
        self._forget_until(max(since, until))
        return [stay.key[0] for stay in stays], replace(fixes, last_heard=last_heard)

    def _forget_until(self, given: float) -> None:
        self._given, away_s = given, self._away_after_s
        self._stays = [stay for stay in self._stays if stay.last_time + away_s >= given]
        self._latest = {d: s for d, s in self._latest.items() if s.last_time + away_s >= given}
        for recent in (self._estimates, self._heard):
            recent.keep(_numbers(self._stays), given)

    def _moments(self, stays: list[_Stay], after: float, until: float) -> Moments:
        first, last = np.array([(stay.key[1], stay.last_time) for stay in stays]).reshape(-1, 2).T
        begin = np.maximum(first, np.nextafter(after, math.inf))
        end = np.minimum(last + self._away_after_s, until)
        return Presence(begin, end, (begin.min(initial=until), until), True).every(self._interval_s)

    def _stays_of(self, readings: Readings) -> list[_Stay]:
        """Return the stay that each run of readings continues or begins."""
        stays = []
        spans = zip(readings.first_time.tolist(), readings.last_time.tolist(), strict=True)
        for name, (first, last) in zip(readings.stay_devices, spans, strict=True):
            stay = self._latest.get(device := id_key(name))
            if stay is None or first - stay.last_time > self._away_after_s:
                stay = self._latest[device] = _Stay(self._numbered, (name, first), last)
                self._stays.append(stay)
                self._numbered += 1
            stay.last_time = last
            stays.append(stay)
        return stays

    def _note_heard(self, readings: Readings, numbers: Ints) -> None:
        """Of the readings before one row, only the last is needed."""
        stay, row = owners_of(readings.starts), multiple_from(readings.time, self._interval_s)
        last = np.append((np.diff(stay) != 0) | (np.diff(row) != 0), True)
        self._heard.add(numbers[stay[last]], readings.time[last, None])

    def _with_steps(
        self, steps: Steps, heard: list[_Stay], parts: list[Observations], until: float
    ) -> tuple[list[_Stay], list[Observations]]:
        """Steps move the silent stays too."""
        numbers = {stay.number for stay in heard}
        stays = heard + [stay for stay in self._stays if stay.number not in numbers]
        self._steps = steps.since(math.floor(until) - STANDING_S - 1)
        if not stays:
            return [], []
        names, device = np.unique([stay.key[0] for stay in stays], return_inverse=True)
        odometer = Odometer.of(steps, self._stride, tuple(names.tolist()), live=True)
        first, last = np.array([(stay.key[1], stay.last_time) for stay in stays]).T
        begin = np.maximum(first, np.floor(self.until) + 1)
        end = np.minimum(np.ceil(last) + self._away_after_s, until)
        observations = parts[0] if parts else Observations.none(len(self.online.hmm.emissions))
        return stays, [observations.with_steps(odometer, device.astype(np.int32), begin, end)]


def _numbers(stays: list[_Stay]) -> Ints:
    return np.array([stay.number for stay in stays], np.int64)
