"""Calibrate the signal model on a survey, and measure it on places that it has not seen."""

from dataclasses import replace

import numpy as np

from radiofix.data.hold_out import FOLDS, folds_of, squares
from radiofix.data.readings import Survey
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Bools, Floats
from radiofix.tracker import posterior
from radiofix.tracker.calibration.radio_map import fit_radio_map
from radiofix.tracker.calibration.signal_fit import PlacedLevels, fit_signal
from radiofix.tracker.calibration.traffic import at_ticks
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations, tick_positions

_HELD_OUT_TICKS, _HELD_OUT_SECONDS = 3000, 30


def surveyed(hmm: Hmm, survey: Survey) -> tuple[Hmm, int, Floats]:
    """Return the model with a radio map, the number of places, and any held-out errors."""
    observations, (xy, floor) = hmm.observe(survey.readings), tick_positions(survey)
    signal, layout, p, cell_m = hmm.signal, hmm.layout, hmm.p, float(hmm.space.cell_m[0])
    corner, side_m = layout.bounds[0, :2], p.surveyed_place_cells * cell_m

    def fitted(used: Bools) -> Hmm:
        own = np.where(used, floor, -1).astype(np.int32)
        place = squares(xy, own, side_m, corner)
        levels = PlacedLevels.of(observations, signal.status, xy, own, place, None)
        fit = fit_signal(levels, layout, signal.prior, signal.prior, p, surveyed=True)
        radio_map, rough_db2 = fit_radio_map(levels, layout, fit, cell_m, p)
        model = replace(fit.model.aged(p), shadow_db2=rough_db2)
        learned = replace(signal.with_map(radio_map), prior=model, model=model)
        return replace(hmm, emissions=(learned,))

    places = len(np.unique(squares(xy, floor, side_m, corner)))
    calibrated = fitted(np.ones(len(xy), bool))
    if places < FOLDS:
        log.warning(
            f"The survey covers {counted(places, 'place')}, too few to learn the path loss or to "
            "measure the error. Tracking will learn the rest from its traffic."
        )
    # A walk is held out in stretches, or its next step would give each position away.
    walking = len(xy) > 1 and np.mean(np.abs(np.diff(xy, axis=0)).max(axis=1) > 0.01) > 0.5
    fold = folds_of(squares(xy, floor, layout.spacing_m if walking else side_m, corner))
    if places < FOLDS or fold.max() + 1 < FOLDS:
        return calibrated, places, np.empty(0)
    errors = [_errors(fitted(fold != k), observations, xy, fold == k) for k in range(FOLDS)]
    return calibrated, places, np.concatenate(errors)


def _errors(hmm: Hmm, observations: Observations, xy: Floats, held: Bools) -> Floats:
    """Track the first seconds of each run of held-out ticks, with nothing learned from them."""
    ticks = np.arange(len(held))
    opens = np.diff(held, prepend=False) | np.isin(ticks, observations.ticks.stays)
    run = np.cumsum(opens)
    rows = np.flatnonzero(held & (ticks - np.flatnonzero(opens)[run - 1] < _HELD_OUT_SECONDS))
    every = len(rows) // _HELD_OUT_TICKS + 1
    rows = rows[np.unique(run[rows], return_inverse=True)[1] % every == 0]
    found = at_ticks(hmm, observations.taken(rows, run[rows]))
    error: Floats = np.hypot(*(found[:, [posterior.X, posterior.Y]] - xy[rows]).T)
    return error
