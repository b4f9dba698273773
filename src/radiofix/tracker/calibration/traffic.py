"""Learn gains and path loss from unlabelled traffic, by expectation-maximisation.

Each round tracks a sample of the traffic, then fits the signal model to where it was placed.
"""

from functools import partial

import numpy as np

from radiofix.batch.parallel import Spread, in_parallel, shards
from radiofix.batch.shards import Stays
from radiofix.data.hold_out import squares
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Floats
from radiofix.tracker import posterior
from radiofix.tracker.calibration.signal_fit import PlacedLevels, fit_signal
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations


def sample_of(hmm: Hmm, readings: Readings | Stays) -> Observations:
    """Return a bounded, evenly spread sample to learn from."""
    p = hmm.p
    most = np.clip(p.sample_per_anchor * len(readings.anchor_ids), p.least_sample, p.most_sample)
    return hmm.observe(readings.sample(int(most), p.excerpt_readings))


def learned(hmm: Hmm, sample: Observations, *, rounds: int, spread: Spread = in_parallel) -> Hmm:
    for _ in range(rounds):
        levels, signal = tracked_levels(hmm, sample, spread), hmm.signal
        if not levels.heard.any():
            break
        mapped = [np.zeros(1)] * 2
        if known := signal.radio_map:
            spots = known.spots(levels.xy, levels.floor)
            mapped = [own[:, spots].T.astype(float) for own in (known.mean_db, known.variance_db2)]
        fit = fit_signal(levels, hmm.layout, signal.prior, signal.model, hmm.p, mapped=mapped)
        # Where each packet reaches one anchor, ever weaker devices in ever deeper shadows explain
        # the silences ever better. Stop before the levels are explained worse than by their mean.
        spread_db2 = levels.level[levels.heard > 0].var()
        if fit.model.shadow_db2 > max(spread_db2, signal.model.shadow_db2):
            break
        hmm = hmm.with_signal(model=fit.model)
    return hmm


def tracked_levels(hmm: Hmm, sample: Observations, spread: Spread = in_parallel) -> PlacedLevels:
    """Track the sample, and return what was heard where."""
    jobs = map(sample.of_stays, shards(sample.ticks.stays, smallest=100))
    rows = np.concatenate(list(spread(partial(at_ticks, hmm), jobs)))
    xy, floor = rows[:, [posterior.X, posterior.Y]], rows[:, posterior.FLOOR].astype(np.int32)
    side_m = hmm.p.tracked_place_cells * hmm.space.cell_m[0]
    place = squares(xy, floor, side_m, hmm.layout.bounds[0, :2])
    return PlacedLevels.of(sample, hmm.signal.status, xy, floor, place, rows[:, posterior.POWER_DB])


def at_ticks(hmm: Hmm, observations: Observations) -> Floats:
    rows = hmm.infer(observations)[0].rows
    return rows[rows[:, posterior.IS_TICK] > 0]
