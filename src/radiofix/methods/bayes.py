"""The default tracker as a method: on a recording, live, and on scans that stand alone."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from radiofix.batch.parallel import Spread, in_parallel
from radiofix.batch.shards import Stays
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.kernels.arrays import Bools, Codes, owners_of, ranges
from radiofix.methods.fingerprinting import scans_of
from radiofix.methods.protocol import Method
from radiofix.pdr.odometer import Odometer
from radiofix.site.walkable import Walkable
from radiofix.tracker.anchor_status import activity_of, in_hindsight
from radiofix.tracker.calibration.traffic import learned, sample_of
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.posterior import Estimates, strayed
from radiofix.tracker.replay import Question, replayed


def watched(hmm: Hmm, batches: Iterable[Readings]) -> Hmm:
    """Return the model, knowing which anchors work when."""
    activity = activity_of(batches, len(hmm.layout.anchor_ids))
    return hmm.with_signal(status=in_hindsight(hmm.layout, hmm.p, *activity)[0])


def taught(hmm: Hmm, readings: Readings | Stays, spread: Spread = in_parallel) -> Hmm:
    return learned(hmm, sample_of(hmm, readings), rounds=hmm.p.rounds, spread=spread)


@dataclass(frozen=True, slots=True)
class Tracked:
    """Answers from estimates: those of a live pass, or else of smoothing each stay by itself."""

    hmm: Hmm
    away_after_s: float
    lag_s: float = math.inf
    estimates: Estimates | None = None
    has_own_times: ClassVar[bool] = False

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        hmm, found = self.hmm, self.estimates
        found = found or hmm.infer(hmm.observe_stays(readings, odometer, self.away_after_s))[0]
        return hmm.fixes(found, moments, self.lag_s)


@dataclass(frozen=True, slots=True)
class Live:
    """Devices teach one another, so all shards are tracked together before any is answered."""

    hmm: Hmm
    stays: Stays
    lag_s: float
    has_own_times: ClassVar[bool] = False

    def methods(self, questions: Iterable[Question]) -> Iterator[Method]:
        found = replayed(self.hmm, self.stays, questions, self.lag_s)
        return map(partial(Tracked, self.hmm, self.stays.away_after_s, self.lag_s), found)


@dataclass(frozen=True, slots=True)
class LoneScans:
    """A fingerprint that stands alone needs no grid. The other stays go to `walks`."""

    survey: SurveyMap
    floors: Codes
    walks: Tracked | None
    walkable: Walkable | None
    p: Parameters
    has_own_times: ClassVar[bool] = False

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        alone, sizes, count = stands_alone(readings), np.diff(moments.starts), len(moments.time)
        fixes = Fixes.of(moments, np.empty((count, 2)), np.empty(count, np.int32))
        for stays in filter(len, (np.flatnonzero(alone), np.flatnonzero(~alone))):
            own = readings.where(np.isin(owners_of(readings.starts), stays))
            asked = moments.of_stays(stays)
            if self.walks and not alone[stays[0]]:
                found = self.walks.locate(own, asked, odometer)
            else:
                found = self._each_alone(own, asked)
            rows = ranges(moments.starts[stays], sizes[stays])
            fixes.xy[rows] = found.xy
            fixes.floor[rows] = found.floor
            fixes.radius[rows] = found.radius
        return fixes

    def _each_alone(self, readings: Readings, moments: Moments) -> Fixes:
        xy, floor, radius = self.survey.locate(scans_of(readings)[1])
        stay, floor = owners_of(moments.starts), self.floors[floor]
        xy = self.walkable.nearest(xy, floor) if self.walkable else xy
        strayed_m2 = strayed(self.p, np.abs(moments.time - readings.first_time[stay]), 1.0)
        return Fixes.of(moments, xy[stay], floor[stay], np.sqrt(radius[stay] ** 2 + strayed_m2))


def stands_alone(readings: Readings) -> Bools:
    alone: Bools = np.ceil(readings.first_time) == np.ceil(readings.last_time)
    return alone
