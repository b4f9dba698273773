"""A site as the tracker sees it, and the steps that every way of tracking shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.core.arrays import Floats
from radiofix.core.errors import InputError
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.layout import Layout
from radiofix.core.walkable import Walkable
from radiofix.methods.bayes import estimates
from radiofix.methods.bayes.estimates import Estimates, answer
from radiofix.methods.bayes.evidence import Field, field_of
from radiofix.methods.bayes.grid import Grid, build_grid, cell_size_m
from radiofix.radio.anchor_watch import Status
from radiofix.radio.radio_map import RadioMap
from radiofix.radio.signal_fit import Mapped, fit_signal
from radiofix.radio.signal_model import SignalModel
from radiofix.radio.ticks import Ticks
from radiofix.radio.visits import Visits

MOST_ANCHORS = 3000
_PLACE_IN_CELLS = 4
_MOST_VISITS, _MOST_LINKS = 2500, 1_500_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Stage:
    layout: Layout
    walkable: Walkable
    grid: Grid
    prior: SignalModel  # what is known before the tracked traffic
    radio_map: RadioMap | None

    @classmethod
    def of(cls, layout: Layout, prior: SignalModel | None, radio_map: RadioMap | None) -> Self:
        if len(layout.anchor_ids) > MOST_ANCHORS:
            raise InputError(f"The site has more than {MOST_ANCHORS:,} anchors. Split it in parts.")
        walkable = Walkable(layout)
        return cls(
            layout=layout,
            walkable=walkable,
            grid=build_grid(layout, walkable, cell_size_m(layout)),
            prior=prior or SignalModel.assumed(layout),
            radio_map=radio_map,
        )

    @property
    def most_visits(self) -> int:
        return min(_MOST_VISITS, _MOST_LINKS // len(self.layout.anchor_ids))

    def field(self, model: SignalModel) -> Field:
        return field_of(model, self.radio_map, self.layout, self.grid)

    def visits(self, ticks: Ticks, rows: Floats, status: Status) -> Visits:
        """Return what was heard where, given an estimate and the anchors' status for each tick."""
        return Visits.of(
            ticks,
            xy=rows[:, [estimates.X, estimates.Y]],
            floor=rows[:, estimates.FLOOR].astype(np.int32),
            power_db=rows[:, estimates.POWER_DB],
            status=status,
            place_m=_PLACE_IN_CELLS * self.grid.cell_m,
            most=self.most_visits,
        )

    def refit(self, visits: Visits, model: SignalModel, *, steps: int) -> SignalModel:
        """Return the model that best explains tracked visits, starting from `model`."""
        if not visits.heard.any():
            return model
        mapped = Mapped()
        if known := self.radio_map:
            spots = known.spots(visits.xy, visits.floor)
            mapped = Mapped(
                *(v[:, spots].T.astype(float) for v in (known.relief_db, known.doubt_db2))
            )
        return fit_signal(
            visits, self.layout, self.prior, model, mapped=mapped, surveyed=False, steps=steps
        ).model

    def fixes(self, found: Estimates, moments: Moments, *, live: bool) -> Fixes:
        """Answer with points where someone can stand, and with none for a device outside."""
        xy, floor, radius = answer(found, moments.starts, moments.time, live)
        standing = self.walkable.nearest(xy, floor)
        standing[floor < 0] = radius[floor < 0] = np.nan
        across_m = np.hypot(*(self.layout.bounds[:, 2:] - self.layout.bounds[:, :2]).max(axis=0))
        return Fixes.of(moments, standing, floor, np.minimum(radius, across_m))
