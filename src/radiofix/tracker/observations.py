"""What is observed of each stay, second by second. One such second is a tick."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from radiofix.data.fixes import Moments
from radiofix.data.packets import mean_by_anchor
from radiofix.data.readings import Readings, Survey
from radiofix.data.scans import Scans
from radiofix.kernels.arrays import (
    Bools,
    Codes,
    Floats,
    Ints,
    latest_row,
    owners_of,
    ranges,
    starts_of,
)
from radiofix.pdr.odometer import Odometer
from radiofix.tracker.parameters import Parameters

_LONGEST_STEP_M = 1000.0


class Evidence(NamedTuple):
    """One kind of evidence. Tick `t` has the entries from `starts[t]` to `starts[t + 1]`."""

    starts: Ints
    source: Codes  # such as an anchor
    value: Floats  # such as its mean level
    weight: Floats  # such as how many readings make that up

    def taken(self, ticks: Ints) -> Self:
        """Return that of some ticks. Tick -1 has none."""
        sizes = np.where(ticks >= 0, self.starts[ticks + 1] - self.starts[ticks], 0)
        starts, entries = starts_of(sizes), ranges(self.starts[ticks], sizes)
        return type(self)(starts, self.source[entries], self.value[entries], self.weight[entries])

    def from_sources(self, first: int, count: int) -> Self:
        """Return the entries of a run of sources, which are then numbered from 0."""
        own = (self.source >= first) & (self.source < first + count)
        if not first and own.all():
            return self
        starts, source = starts_of(own.astype(np.int64))[self.starts], self.source[own] - first
        return type(self)(starts, source, self.value[own], self.weight[own])

    def as_scans(self, anchors: int) -> Scans:
        return Scans(anchors=anchors, starts=self.starts, anchor=self.source, rssi=self.value)


class Ticks(NamedTuple):
    """Tick `t` is the second up to time t. One with no reading and no step is left out.

    A tick whose time is not whole is *partial*: its second as far as it had got by then.
    """

    stays: Ints  # (stays + 1,)
    time: Floats
    step: Floats  # (ticks, 2): the movement since the whole second before; NaN if not measured
    heard: Bools


class Observations(NamedTuple):
    ticks: Ticks
    evidence: tuple[Evidence, ...]  # of each kind

    @classmethod
    def of(cls, readings: Readings, p: Parameters, partial_at: Moments | None = None) -> Self:
        """Return the anchors' mean levels at whole ticks, and at partial ones up to some times."""
        edges = tick_edges(readings)
        low, high, time = edges[:-1], edges[1:], np.ceil(readings.time[edges[:-1]])
        if partial_at and (between := partial_at.time % 1 != 0).any():
            stay, asked = owners_of(partial_at.starts)[between], partial_at.time[between]
            last = latest_row(owners_of(readings.starts), readings.time, stay, asked)
            is_own = (last >= readings.starts[stay]) & (readings.time[last] > asked // 1)
            last = np.unique(last[is_own])
            low = np.concatenate((edges[np.searchsorted(edges, last, side="right") - 1], low))
            high, time = np.concatenate((last + 1, high)), np.append(readings.time[last], time)
            order = np.argsort(high, kind="stable")
            low, high, time = low[order], high[order], time[order]
        # Fades only ever take away, so a mean in dB would give them too much say.
        strength = np.exp(readings.rssi * p.softness_per_db)
        starts, anchor, mean, count = mean_by_anchor(
            low, high, readings.anchor, strength, len(readings.anchor_ids)
        )
        stays, unmeasured = np.searchsorted(low, readings.starts), np.full((len(time), 2), np.nan)
        levels = Evidence(starts, anchor, np.log(mean) / p.softness_per_db, count)
        return cls(Ticks(stays, time, unmeasured, np.ones(len(time), bool)), (levels,))

    @classmethod
    def none(cls, kinds: int) -> Self:
        start, nothing = np.zeros(1, np.int64), np.empty(0)
        ticks = Ticks(start, nothing, np.empty((0, 2)), np.empty(0, bool))
        return cls(ticks, (Evidence(start, np.empty(0, np.int32), nothing, nothing),) * kinds)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def end_to_end(own: Sequence[Ticks | Evidence]) -> list[Ints]:
            edges, *columns = zip(*own, strict=True)
            starts = starts_of(np.concatenate([np.diff(part) for part in edges]))
            return [starts, *map(np.concatenate, columns)]

        ticks = [part.ticks for part in parts]
        kinds = zip(*(p.evidence for p in parts), strict=True)
        evidence = tuple(Evidence._make(end_to_end(kind)) for kind in kinds)
        return cls(Ticks._make(end_to_end(ticks)), evidence)

    @property
    def stay(self) -> Codes:
        return owners_of(self.ticks.stays)

    def taken(self, rows: Ints, stay: Codes | Ints) -> Self:
        """Return some ticks in a new order, cut into stays wherever `stay` changes."""
        stays = np.append(np.flatnonzero(np.diff(stay, prepend=-1)), len(rows))
        ticks = Ticks._make([stays, *(column[rows] for column in self.ticks[1:])])
        return type(self)(ticks, tuple(kind.taken(rows) for kind in self.evidence))

    def of_stays(self, span: slice) -> Self:
        stays = self.ticks.stays[span.start : span.stop + 1]
        rows = np.arange(stays[0], stays[-1])
        return self.taken(rows, owners_of(stays - stays[0]))

    def with_steps(self, odometer: Odometer, device: Codes, begin: Floats, end: Floats) -> Self:
        """Add the measured movement of each stay, also in its silent seconds between two times."""
        recorded = np.ceil(odometer.recorded[device])
        begin, end = np.fmax(np.ceil(begin), recorded[:, 0]), np.minimum(end, recorded[:, 1])
        sizes = np.nan_to_num(end - begin + 1).clip(0).astype(np.int64)
        stay = owners_of(starts_of(sizes))
        time = ranges(begin.astype(np.int64), sizes).astype(float)
        silent = odometer.knows(device[stay], time - 1, time)
        silent &= ~np.isin(stay + 1j * time, self.stay + 1j * self.ticks.time)
        stay, time = np.append(self.stay, stay[silent]), np.append(self.ticks.time, time[silent])
        order = np.lexsort((time, stay))
        stay, time, rows = stay[order], time[order], np.where(order < len(self.stay), order, -1)
        step = odometer.between(device[stay], np.ceil(time) - 1, time)
        stays = starts_of(np.bincount(stay, minlength=len(device)))
        ticks = Ticks(stays, time, np.clip(step, -_LONGEST_STEP_M, _LONGEST_STEP_M), rows >= 0)
        return type(self)(ticks, tuple(kind.taken(rows) for kind in self.evidence))


def tick_positions(survey: Survey) -> tuple[Floats, Codes]:
    edges = tick_edges(survey.readings)
    firsts, counts = edges[:-1], np.diff(edges)[:, None]
    return np.add.reduceat(survey.xy, firsts) / counts, survey.floor[firsts]


def tick_edges(readings: Readings) -> Ints:
    """Return where each whole tick's readings start, and where the last one's end."""
    opens = np.ones(len(readings.time) + 1, bool)
    opens[1:-1] = np.diff(np.ceil(readings.time)) != 0
    opens[readings.starts] = True
    return np.flatnonzero(opens)
