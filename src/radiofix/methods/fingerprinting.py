"""Methods that need only a survey: k-NN, the two forests, and the default tracker on top of one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.batch.shards import Stays
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings, Survey
from radiofix.data.scans import Fingerprints, Scans
from radiofix.fingerprints.compound import CompoundForest, partners
from radiofix.fingerprints.forest import SingleForest
from radiofix.fingerprints.neighbours import WeightedNeighbours
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of, ranges, starts_of
from radiofix.methods.protocol import Manner
from radiofix.methods.smoothing import nearest_fix
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker.estimates import strayed
from radiofix.tracker.matching import scans_of
from radiofix.tracker.recording import Recorded
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, tick_edges, ticks_of

MOST_SCANS, _MOST_SCANS_AT_A_SPOT = 100_000, 150
_SCRAP = 0.15


def fingerprints_of(survey: Survey) -> Fingerprints:
    """Return a scan for each second of a survey, without the scraps and with no spot in excess."""
    readings, edges = survey.readings, tick_edges(survey.readings)
    ticks = ticks_of(readings)
    xy = np.add.reduceat(survey.xy, edges[:-1]) / np.diff(edges)[:, None]
    whole = Fingerprints(
        scans=scans_of(ticks, len(readings.anchor_ids)),
        xy=xy.round(4),
        floor=survey.floor[edges[:-1]],
        stay=owners_of(ticks.stays),
    )
    whole = whole.rows(_whole_scans(ticks, whole.scans))
    _, spot, count = np.unique(
        np.column_stack((whole.xy, whole.floor)), axis=0, return_inverse=True, return_counts=True
    )
    chance = np.minimum(_MOST_SCANS_AT_A_SPOT / count[spot], 1)
    chance *= min(MOST_SCANS / chance.sum(), 1)
    return whole.rows(np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance))


def floors_in(layout: Layout, survey: SurveyMap) -> Codes:
    """Return the layout's number for each of the survey's floors, and -1 for floor -1."""
    numbers = np.full(len(survey.floor_ids) + 1, -1, np.int32)
    numbers[survey.places.floor] = layout.anchor_floor
    return numbers


@dataclass(frozen=True, slots=True, kw_only=True)
class PerScan:
    """Places each scan by itself or, with compound fingerprints, together with an earlier one."""

    locator: WeightedNeighbours | SingleForest | CompoundForest
    survey: SurveyMap
    floors: Codes
    live: bool
    manner: Manner = Manner.PER_PACKET

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        ticks = ticks_of(readings)
        stay, rows = (
            owners_of(ticks.stays),
            _whole_scans(ticks, self.survey.fingerprints.scans),
        )
        starts = starts_of(np.bincount(stay[rows], minlength=len(readings.device)))
        # Live, a scan is whole only when its second is over.
        time = ticks.time[rows] if self.live else readings.time[tick_edges(readings)[1:] - 1][rows]
        scans = scans_of(ticks, len(readings.anchor_ids)).rows(rows)
        xy, floor = self._solve(scans, starts, readings.device[stay[rows]], time, odometer)
        fixes = Fixes.of(Moments(time, starts), xy, self.floors[floor])
        return fixes if moments is None else nearest_fix(fixes, moments, live=self.live)

    def _solve(
        self, scans: Scans, starts: Ints, device: Codes, time: Floats, odometer: Odometer | None
    ) -> tuple[Floats, Codes]:
        if not isinstance(self.locator, CompoundForest):
            return self.locator.locate(scans)
        walked = np.full((len(time), 2), np.nan)
        if odometer:
            walked = odometer.between(device, odometer.recorded[device, 0] - 1, time)
        return self.locator.locate(scans, *partners(starts, walked))


@dataclass(frozen=True, slots=True, kw_only=True)
class OnSurvey:
    """The default tracker for a recording. A scan that stands alone needs no grid."""

    survey: SurveyMap
    floors: Codes
    tracker: Recorded | None
    walkable: Walkable | None
    manner: Manner = Manner.CONTINUOUS

    @classmethod
    def of(cls, survey: SurveyMap, layout: Layout, stays: Stays) -> Self:
        tracker, walkable = None, Walkable(layout) if layout.site.floors else None
        if not all(_alone(shard.readings).all() for shard in stays):
            stage = Stage.on_survey(layout, survey, live=False)
            stage = replace(stage, away_after_s=stays.away_after_s)
            tracker = Recorded.unlearned(stage, stays.traffic)
        return cls(
            survey=survey, floors=floors_in(layout, survey), tracker=tracker, walkable=walkable
        )

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        alone, sizes = _alone(readings), np.diff(moments.starts)
        fixes = Fixes.of(
            moments, np.empty((len(moments.time), 2)), np.empty(len(moments.time), np.int32)
        )
        for stays in (np.flatnonzero(alone), np.flatnonzero(~alone)):
            if not len(stays):
                continue
            own = readings.where(np.isin(owners_of(readings.starts), stays))
            rows = ranges(moments.starts[stays], sizes[stays])
            if self.tracker and not alone[stays[0]]:
                found = self.tracker.locate(own, moments.of_stays(stays), odometer)
            else:
                found = self._each_alone(own, moments.of_stays(stays))
            fixes.xy[rows], fixes.floor[rows], fixes.radius[rows] = (
                found.xy,
                found.floor,
                found.radius,
            )
        return fixes

    def _each_alone(self, readings: Readings, moments: Moments) -> Fixes:
        xy, floor, radius = self.survey.locate(
            scans_of(ticks_of(readings), len(readings.anchor_ids))
        )
        stay, floor = owners_of(moments.starts), self.floors[floor]
        xy = self.walkable.nearest(xy, floor) if self.walkable else xy
        strayed_m2 = strayed(np.abs(moments.time - readings.first_time[stay]), 1.0)
        return Fixes.of(moments, xy[stay], floor[stay], np.sqrt(radius[stay] ** 2 + strayed_m2))


def _whole_scans(ticks: Ticks, survey: Scans) -> Ints:
    """Leave out the scraps: a few beacons, heard between two WiFi scans of hundreds."""
    lone = (np.diff(ticks.stays) == 1)[owners_of(ticks.stays)]
    return np.flatnonzero(lone | (survey.fullness_of(scans_of(ticks, survey.anchors)) >= _SCRAP))


def _alone(readings: Readings) -> Bools:
    alone: Bools = np.ceil(readings.first_time) == np.ceil(readings.last_time)
    return alone
