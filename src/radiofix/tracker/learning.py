"""Learn gains and path loss from unlabelled traffic, by expectation-maximisation.

Each round tracks a sample of the traffic, then fits the signal model to where it was placed.
"""

from functools import partial

import numpy as np

from radiofix.batch.parallel import Spread, in_parallel, shards
from radiofix.kernels.arrays import Floats
from radiofix.tracker import estimates
from radiofix.tracker.anchor_watch import Status
from radiofix.tracker.evidence import Field
from radiofix.tracker.grid import Grid
from radiofix.tracker.hindsight import smooth
from radiofix.tracker.signal_fit import Mapped, fit_signal
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, stays_in
from radiofix.tracker.visits import Visits

_PLACE_IN_CELLS = 4
_STEPS_A_ROUND = 3


def learn(
    stage: Stage,
    model: SignalModel,
    ticks: Ticks,
    status: Status,
    *,
    rounds: int,
    spread: Spread = in_parallel,
) -> SignalModel:
    """Improve on `model`, given the anchors' status at each tick. The prior is the stage's."""
    for _ in range(rounds):
        visits = visits_in(stage, model, ticks, status, spread)
        if not visits.heard.any():
            break
        fitted = fit_signal(
            visits, stage.layout, stage.prior, model,
            mapped=_mapped(stage, visits), surveyed=False, steps=_STEPS_A_ROUND,
        ).model  # fmt: skip
        # Where each packet reaches one anchor, ever weaker devices in ever deeper shadows explain
        # the silences ever better. Stop before the levels are explained worse than by their mean.
        if fitted.shadow_db2 > max(visits.level[visits.heard > 0].var(), model.shadow_db2):
            break
        model = fitted
    return model


def visits_in(
    stage: Stage, model: SignalModel, ticks: Ticks, status: Status, spread: Spread = in_parallel
) -> Visits:
    """Track the ticks, and return what was heard where."""
    jobs = (
        (stays_in(ticks, span), status[ticks.stays[span.start] : ticks.stays[span.stop]])
        for span in shards(ticks.stays, smallest=100)
    )
    rows = np.concatenate(list(spread(partial(_at_ticks, stage.grid, stage.field(model)), jobs)))
    xy, floor = rows[:, [estimates.X, estimates.Y]], rows[:, estimates.FLOOR].astype(np.int32)
    return Visits.of(
        ticks,
        xy=xy,
        floor=floor,
        power_db=rows[:, estimates.POWER_DB],
        status=status,
        place=stage.places(xy, floor, _PLACE_IN_CELLS * stage.grid.cell_m),
        most=stage.most_visits,
    )


def _at_ticks(grid: Grid, field: Field, job: tuple[Ticks, Status]) -> Floats:
    ticks, status = job
    rows = smooth(grid, field, ticks, status, np.arange(len(status))).rows
    return rows[rows[:, estimates.HEARD] > 0]


def _mapped(stage: Stage, visits: Visits) -> Mapped:
    if not (known := stage.radio_map):
        return Mapped()
    spots = known.spots(visits.xy, visits.floor)
    return Mapped(
        known.relief_db[:, spots].T.astype(float), known.doubt_db2[:, spots].T.astype(float)
    )
