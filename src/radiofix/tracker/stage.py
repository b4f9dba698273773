"""A site as the tracker sees it, and the steps that every way of tracking shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.presence import AWAY_AFTER_S
from radiofix.data.readings import Readings
from radiofix.errors import InputError
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.kernels.arrays import Codes, Floats, Ints
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker import matching
from radiofix.tracker.estimates import Estimates, answer
from radiofix.tracker.evidence import Field, field_of
from radiofix.tracker.grid import MOST_CELLS, Grid, build_grid, cell_size_m
from radiofix.tracker.radio_map import RadioMap
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.ticks import Ticks, ticks_of, with_steps

MOST_ANCHORS = 3000
_CELL_IN_ERRORS = 0.12
_MOST_VISITS, _MOST_LINKS = 2500, 1_500_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Stage:
    layout: Layout
    walkable: Walkable
    grid: Grid
    prior: SignalModel  # what is known before the tracked traffic
    radio_map: RadioMap | None
    live: bool
    survey: SurveyMap | None = None  # With one, it is the evidence, and nothing is learned.
    away_after_s: float = AWAY_AFTER_S  # Steps move a silent device for so long.

    @classmethod
    def of(
        cls, layout: Layout, prior: SignalModel | None, radio_map: RadioMap | None, *, live: bool
    ) -> Self:
        if len(layout.anchor_ids) > MOST_ANCHORS:
            raise InputError(f"The site has more than {MOST_ANCHORS:,} anchors. Split it in parts.")
        walkable = Walkable(layout)
        return cls(
            layout=layout,
            walkable=walkable,
            grid=build_grid(layout, walkable, cell_size_m(layout)),
            prior=prior or SignalModel.assumed(layout),
            radio_map=radio_map,
            live=live,
        )

    @classmethod
    def on_survey(cls, layout: Layout, survey: SurveyMap, *, live: bool) -> Self:
        walkable = Walkable(layout)
        area = sum(free.area for free in walkable.free)
        cell_m = max(
            np.clip(survey.usual_error_m * _CELL_IN_ERRORS, 0.4, 1.5), np.sqrt(area / MOST_CELLS)
        )
        grid, unused = build_grid(layout, walkable, float(cell_m)), SignalModel.assumed(layout)
        return cls(
            layout=layout,
            walkable=walkable,
            grid=grid,
            prior=unused,
            radio_map=None,
            live=live,
            survey=survey,
        )

    @property
    def most_visits(self) -> int:
        return min(_MOST_VISITS, _MOST_LINKS // len(self.layout.anchor_ids))

    def places(self, xy: Floats, floor: Codes, side_m: float) -> Ints:
        """Return a number for the square, of the given side, that each point is in."""
        column, row = np.floor((xy - self.layout.bounds[0, :2]) / side_m).astype(np.int64).T
        number: Ints = (floor.astype(np.int64) << 54) + (column << 27) + row
        return number

    def field(self, model: SignalModel) -> Field:
        field = field_of(model, self.radio_map, self.layout, self.grid, live=self.live)
        return field._replace(match_m=self.survey.usual_error_m) if self.survey else field

    def ticks(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Ticks:
        """Return the evidence and the measured movement, second by second."""
        ticks = ticks_of(readings, moments if self.live else None)
        if self.survey:
            ticks = matching.matched(ticks, self.survey)
        return (
            with_steps(ticks, readings.device, odometer, self.away_after_s) if odometer else ticks
        )

    def fixes(self, found: Estimates, moments: Moments) -> Fixes:
        """Answer with points where someone can stand, and with none for a device outside."""
        xy, floor, radius = answer(found, moments.starts, moments.time, self.live)
        standing = self.walkable.nearest(xy, floor)
        standing[floor < 0] = radius[floor < 0] = np.nan
        across_m = np.hypot(*(self.layout.bounds[:, 2:] - self.layout.bounds[:, :2]).max(axis=0))
        return Fixes.of(moments, standing, floor, np.minimum(radius, across_m))
