"""Calibrate the tracker on a survey, and measure it on places that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from radiofix.data.readings import Survey
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Bools, Codes, Floats
from radiofix.methods.model import HeldOut
from radiofix.tracker import estimates
from radiofix.tracker.radio_map import fit_radio_map
from radiofix.tracker.recording import Recorded
from radiofix.tracker.signal_fit import fit_signal
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, take, tick_edges, ticks_of
from radiofix.tracker.visits import Visits

_PLACE_IN_CELLS = 2
_FOLDS = 4
_HELD_OUT_TICKS, _HELD_OUT_SECONDS = 3000, 30


@dataclass(frozen=True, slots=True)
class _Surveyed:
    """A survey by ticks."""

    tracker: Recorded
    ticks: Ticks
    xy: Floats
    floor: Codes

    def stage_from(self, used: Bools) -> Stage:
        stage, floor = self.tracker.stage, np.where(used, self.floor, -1).astype(np.int32)
        visits = Visits.of(
            self.ticks,
            xy=self.xy,
            floor=floor,
            power_db=np.zeros(len(used)),
            status=self.tracker.status_at(self.ticks),
            place=stage.places(self.xy, floor, _PLACE_IN_CELLS * stage.grid.cell_m),
            most=2 * stage.most_visits,
        )
        fit = fit_signal(visits, stage.layout, stage.prior, stage.prior, surveyed=True, steps=8)
        radio_map, rough_db2 = fit_radio_map(visits, stage.layout, fit, stage.grid.cell_m)
        model = replace(fit.model.aged(), shadow_db2=rough_db2)
        return replace(stage, prior=model, radio_map=radio_map)

    def errors(self, stage: Stage, held: Bools) -> Floats:
        """Track the first seconds of each run of held-out ticks, with nothing learned from them."""
        opens = np.diff(held, prepend=False) | np.isin(np.arange(len(held)), self.ticks.stays)
        run = np.cumsum(opens)
        age = np.arange(len(held)) - np.flatnonzero(opens)[run - 1]
        rows = np.flatnonzero(held & (age < _HELD_OUT_SECONDS))
        rows = rows[
            np.unique(run[rows], return_inverse=True)[1] % (len(rows) // _HELD_OUT_TICKS + 1) == 0
        ]
        found = (
            replace(self.tracker, stage=stage, model=stage.prior)
            .estimate(take(self.ticks, rows, run[rows]))
            .rows
        )
        xy = found[found[:, estimates.HEARD] > 0][:, [estimates.X, estimates.Y]]
        error: Floats = np.hypot(*(xy - self.xy[rows]).T)
        return error


def survey_stage(stage: Stage, survey: Survey) -> tuple[Stage, HeldOut | None]:
    """Return the stage with a signal model and a radio map learned from the survey."""
    edges = tick_edges(survey.readings)
    xy = np.add.reduceat(survey.xy, edges[:-1]) / np.diff(edges)[:, None]
    tracker = Recorded.unlearned(stage, [survey.readings])
    surveyed = _Surveyed(tracker, ticks_of(survey.readings), xy, survey.floor[edges[:-1]])
    spots = len(np.unique(stage.places(xy, surveyed.floor, _PLACE_IN_CELLS * stage.grid.cell_m)))
    learned = surveyed.stage_from(np.ones(len(xy), bool))
    if spots < _FOLDS:
        log.warning(
            f"The survey covers {counted(spots, 'place')}, too few to learn the path loss or to "
            "measure the error. Tracking will learn the rest from its traffic."
        )
        return learned, None
    # A walk is held out in stretches, or its next step would give each position away.
    walking = np.mean(np.abs(np.diff(xy, axis=0)).max(axis=1) > 0.01) > 0.5
    side_m = stage.layout.spacing_m if walking else _PLACE_IN_CELLS * stage.grid.cell_m
    blocks, block = np.unique(stage.places(xy, surveyed.floor, side_m), return_inverse=True)
    if len(blocks) < _FOLDS:
        return learned, None
    fold = np.random.default_rng(0).permutation(len(blocks))[block] % _FOLDS
    error = np.concatenate(
        [surveyed.errors(surveyed.stage_from(fold != k), fold == k) for k in range(_FOLDS)]
    )
    return learned, HeldOut(
        places=spots, mean_m=float(error.mean()), p90_m=float(np.quantile(error, 0.9))
    )
