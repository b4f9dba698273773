"""Methods that need only a survey: k-NN and the two forests."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings, Survey
from radiofix.data.scans import Fingerprints, Scans
from radiofix.fingerprints.compound import CompoundForest, partners
from radiofix.fingerprints.forest import SingleForest
from radiofix.fingerprints.neighbours import WeightedNeighbours
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.kernels.arrays import Codes, Floats, Ints, owners_of, starts_of
from radiofix.lateration.post_filters import nearest_fix
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout
from radiofix.tracker.observations import Observations, Ticks, tick_edges, tick_positions
from radiofix.tracker.parameters import DEFAULTS

MOST_SCANS, _MOST_SCANS_AT_A_SPOT = 100_000, 150
_SCRAP = 0.15


def scans_of(readings: Readings) -> tuple[Ticks, Scans]:
    """Return a scan for each second with readings."""
    ticks, (levels,) = Observations.of(readings, DEFAULTS)
    return ticks, levels.as_scans(len(readings.anchor_ids))


def fingerprints_of(survey: Survey) -> Fingerprints:
    """Return a scan for each second of a survey, without the scraps and with no spot in excess."""
    (ticks, scans), (xy, floor) = scans_of(survey.readings), tick_positions(survey)
    whole = Fingerprints(scans=scans, xy=xy.round(4), floor=floor, stay=owners_of(ticks.stays))
    whole = whole.rows(_whole_scans(ticks, scans, scans))
    _, spot, count = np.unique(
        np.column_stack((whole.xy, whole.floor)), axis=0, return_inverse=True, return_counts=True
    )
    chance = np.minimum(_MOST_SCANS_AT_A_SPOT / count[spot], 1)
    chance *= min(MOST_SCANS / chance.sum(), 1)
    return whole.rows(np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance))


def floors_in(layout: Layout, survey: SurveyMap) -> Codes:
    """Return the layout's number for each of the survey's floors, and -1 for floor -1."""
    numbers = np.full(len(survey.floor_ids) + 1, -1, np.int32)
    numbers[survey.places.floor] = layout.surveyed_floor
    return numbers


@dataclass(frozen=True, slots=True, kw_only=True)
class PerScan:
    """Places each scan by itself or, with compound fingerprints, together with an earlier one."""

    locator: WeightedNeighbours | SingleForest | CompoundForest
    survey: SurveyMap
    floors: Codes
    live: bool
    has_own_times: ClassVar[bool] = True

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        ticks, scans = scans_of(readings)
        stay = owners_of(ticks.stays)
        rows = _whole_scans(ticks, scans, self.survey.fingerprints.scans)
        starts = starts_of(np.bincount(stay[rows], minlength=len(readings.device)))
        # Live, a scan is whole only when its second is over.
        time = ticks.time[rows] if self.live else readings.time[tick_edges(readings)[1:] - 1][rows]
        xy, floor = self._solve(
            scans.rows(rows), starts, readings.device[stay[rows]], time, odometer
        )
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


def _whole_scans(ticks: Ticks, scans: Scans, survey: Scans) -> Ints:
    """Leave out the scraps: a few beacons, heard between two WiFi scans of hundreds."""
    lone = (np.diff(ticks.stays) == 1)[owners_of(ticks.stays)]
    return np.flatnonzero(lone | (survey.fullness_of(scans) >= _SCRAP))
