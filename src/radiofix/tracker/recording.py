"""The tracker for a recording: learn from a sample, freeze, then smooth each stay by itself."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.batch.parallel import Spread, in_parallel
from radiofix.batch.shards import Stays
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Ints, Singles
from radiofix.methods.protocol import Manner
from radiofix.pdr.odometer import Odometer
from radiofix.tracker.anchor_watch import (
    Status,
    add_activity,
    epoch_of,
    no_activity,
    status_in_hindsight,
)
from radiofix.tracker.estimates import Estimates
from radiofix.tracker.hindsight import smooth
from radiofix.tracker.learning import learn
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, tick_edges, ticks_of

_ROUNDS = 3
_SAMPLE_PER_ANCHOR, _SAMPLE_READINGS, _EXCERPT_READINGS = 3000, (60_000, 400_000), 2500


@dataclass(frozen=True, slots=True, kw_only=True)
class Recorded:
    stage: Stage
    model: SignalModel
    epochs: Ints  # those with readings
    status: Status  # (epochs, anchors)
    manner: Manner = Manner.CONTINUOUS

    @classmethod
    def unlearned(cls, stage: Stage, batches: Iterable[Readings]) -> Self:
        """Return the tracker with the stage's own model, knowing only which anchors work when."""
        epochs, status = _watched(stage, batches)
        return cls(stage=stage, model=stage.prior, epochs=epochs, status=status)

    def taught_by(self, readings: Readings | Stays, spread: Spread = in_parallel) -> Self:
        ticks = sample_of(readings)
        status = self.status_at(ticks)
        model = learn(self.stage, self.model, ticks, status, rounds=_ROUNDS, spread=spread)
        return replace(self, model=model)

    def estimate(self, ticks: Ticks) -> Estimates:
        field = self.stage.field(self.model)
        return smooth(self.stage.grid, field, ticks, self.status, self._epoch(ticks))

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        return self.stage.fixes(self.estimate(self.stage.ticks(readings, None, odometer)), moments)

    def status_at(self, ticks: Ticks) -> Status:
        return self.status[self._epoch(ticks)]

    def _epoch(self, ticks: Ticks) -> Ints:
        return np.searchsorted(self.epochs[:-1], epoch_of(ticks.time))


def sample_of(readings: Readings | Stays) -> Ticks:
    """Return a bounded, evenly spread sample to learn from."""
    most = np.clip(_SAMPLE_PER_ANCHOR * len(readings.anchor_ids), *_SAMPLE_READINGS)
    return ticks_of(readings.sample(int(most), _EXCERPT_READINGS))


def _watched(stage: Stage, batches: Iterable[Readings]) -> tuple[Ints, Status]:
    """Return the epochs that have readings, and each anchor's status in each."""
    if stage.survey:
        return np.zeros(1, np.int64), np.zeros((1, 0), np.int8)
    epochs, activity = activity_of(batches, len(stage.layout.anchor_ids))
    return epochs, status_in_hindsight(stage.layout, activity)[0]


def activity_of(batches: Iterable[Readings], anchors: int) -> tuple[Ints, Singles]:
    """Return the epochs that have readings, and what each anchor heard in each."""
    epochs, activity = np.empty(0, np.int64), no_activity(0, anchors)
    for readings in batches:
        own, starts = _runs_of_epochs(readings)
        if len(more := np.union1d(epochs, own)) > len(epochs):
            known, activity = activity, no_activity(len(more), anchors)
            activity[np.searchsorted(more, epochs)], epochs = known, more
        rows = np.searchsorted(epochs, own)
        add_activity(activity, rows, starts, readings.anchor, readings.rssi, np.empty(0))
    return epochs, activity


def _runs_of_epochs(readings: Readings) -> tuple[Ints, Ints]:
    edges = tick_edges(readings)[:-1]
    epoch = epoch_of(readings.time[edges])
    opens = np.append(True, epoch[1:] != epoch[:-1])
    return epoch[opens], np.append(edges[opens], len(readings.time))
