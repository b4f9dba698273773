"""Calibrate the signal model on a survey, and measure it on places that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from radiofix.data.hold_out import FOLDS, folds_of, squares
from radiofix.data.readings import Survey
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Bools, Codes, Floats
from radiofix.tracker import posterior
from radiofix.tracker.calibration.placed_levels import PlacedLevels
from radiofix.tracker.calibration.radio_map import fit_radio_map
from radiofix.tracker.calibration.signal_fit import fit_signal
from radiofix.tracker.calibration.traffic import at_ticks
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations, tick_positions

_HELD_OUT_TICKS, _HELD_OUT_SECONDS = 3000, 30


def surveyed(hmm: Hmm, survey: Survey) -> tuple[Hmm, int, Floats]:
    """Return the model with a radio map, the number of places, and any held-out errors."""
    xy, floor = tick_positions(survey)
    ticks = _SurveyedTicks(hmm, hmm.observe(survey.readings), xy, floor)
    corner, side_m = hmm.layout.bounds[0, :2], ticks.place_m
    places = len(np.unique(squares(xy, floor, side_m, corner)))
    calibrated = ticks.fitted(np.ones(len(xy), bool))
    if places < FOLDS:
        log.warning(
            f"The survey covers {counted(places, 'place')}, too few to learn the path loss or to "
            "measure the error. Tracking will learn the rest from its traffic."
        )
    # A walk is held out in stretches, or its next step would give each position away.
    walking = len(xy) > 1 and np.mean(np.abs(np.diff(xy, axis=0)).max(axis=1) > 0.01) > 0.5
    fold = folds_of(squares(xy, floor, hmm.layout.spacing_m if walking else side_m, corner))
    if places < FOLDS or fold.max() + 1 < FOLDS:
        return calibrated, places, np.empty(0)
    errors = [ticks.errors(ticks.fitted(fold != k), fold == k) for k in range(FOLDS)]
    return calibrated, places, np.concatenate(errors)


@dataclass(frozen=True, slots=True)
class _SurveyedTicks:
    hmm: Hmm
    observations: Observations
    xy: Floats
    floor: Codes

    @property
    def place_m(self) -> float:
        return float(self.hmm.p.surveyed_place_cells * self.hmm.space.cell_m[0])

    def fitted(self, used: Bools) -> Hmm:
        hmm, floor = self.hmm, np.where(used, self.floor, -1).astype(np.int32)
        signal, layout, p = hmm.signal, hmm.layout, hmm.p
        place = squares(self.xy, floor, self.place_m, layout.bounds[0, :2])
        levels = PlacedLevels.of(self.observations, signal.status, self.xy, floor, place, None)
        fit = fit_signal(levels, layout, signal.prior, signal.prior, p, surveyed=True)
        radio_map, rough_db2 = fit_radio_map(levels, layout, fit, float(hmm.space.cell_m[0]), p)
        model = replace(fit.model.aged(p), shadow_db2=rough_db2)
        signal = replace(signal.with_map(radio_map), prior=model, model=model)
        return replace(hmm, emissions=(signal,))

    def errors(self, hmm: Hmm, held: Bools) -> Floats:
        """Track the first seconds of each run of held-out ticks, with nothing learned from them."""
        ticks = np.arange(len(held))
        opens = np.diff(held, prepend=False) | np.isin(ticks, self.observations.ticks.stays)
        run = np.cumsum(opens)
        rows = np.flatnonzero(held & (ticks - np.flatnonzero(opens)[run - 1] < _HELD_OUT_SECONDS))
        every = len(rows) // _HELD_OUT_TICKS + 1
        rows = rows[np.unique(run[rows], return_inverse=True)[1] % every == 0]
        found = at_ticks(hmm, self.observations.taken(rows, run[rows]))
        error: Floats = np.hypot(*(found[:, [posterior.X, posterior.Y]] - self.xy[rows]).T)
        return error
