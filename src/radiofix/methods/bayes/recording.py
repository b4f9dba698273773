"""The tracker for a recording: learn from a sample, freeze, then smooth each stay by itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.core.arrays import Ints
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.readings import Readings
from radiofix.methods.bayes.estimates import Estimates
from radiofix.methods.bayes.hindsight import smooth
from radiofix.methods.bayes.learning import learn
from radiofix.methods.bayes.stage import Stage
from radiofix.methods.protocol import Manner
from radiofix.radio.anchor_watch import Status, activity, epoch_of, status_in_hindsight
from radiofix.radio.signal_model import SignalModel
from radiofix.radio.stride import Odometer
from radiofix.radio.ticks import Ticks, tick_edges, ticks_of

_ROUNDS = 3
_SAMPLE_PER_ANCHOR, _SAMPLE_READINGS, _EXCERPT_READINGS = 3000, (60_000, 400_000), 2500


@dataclass(frozen=True, slots=True, kw_only=True)
class Recorded:
    stage: Stage
    model: SignalModel
    epochs: Ints  # those with readings
    status: Status  # (epochs, anchors)
    odometer: Odometer | None = None
    manner: Manner = Manner.CONTINUOUS

    @classmethod
    def unlearned(cls, stage: Stage, readings: Readings) -> Self:
        """Return the tracker with the stage's own model, knowing only which anchors work when."""
        epochs, status = watched(stage, readings)
        return cls(stage=stage, model=stage.prior, epochs=epochs, status=status)

    def taught_by(self, readings: Readings) -> Self:
        ticks = sample_of(readings)
        model = learn(self.stage, self.model, ticks, self.status_at(ticks), rounds=_ROUNDS)
        return replace(self, model=model)

    def estimate(self, ticks: Ticks) -> Estimates:
        field = self.stage.field(self.model)
        return smooth(self.stage.grid, field, ticks, self.status, self._epoch(ticks))

    def locate(self, readings: Readings, moments: Moments | None) -> Fixes:
        assert moments is not None
        return self.stage.fixes(
            self.estimate(self.stage.ticks(readings, None, self.odometer)), moments
        )

    def status_at(self, ticks: Ticks) -> Status:
        return self.status[self._epoch(ticks)]

    def _epoch(self, ticks: Ticks) -> Ints:
        return np.searchsorted(self.epochs[:-1], epoch_of(ticks.time))


def sample_of(readings: Readings) -> Ticks:
    """Return a bounded, evenly spread sample to learn from."""
    most = np.clip(_SAMPLE_PER_ANCHOR * len(readings.anchor_ids), *_SAMPLE_READINGS)
    return ticks_of(readings.sample(int(most), _EXCERPT_READINGS))


def watched(stage: Stage, readings: Readings) -> tuple[Ints, Status]:
    """Return the epochs that have readings, and each anchor's status in each."""
    if stage.survey:
        return np.zeros(1, np.int64), np.zeros((1, 0), np.int8)
    edges = tick_edges(readings)
    epochs, period = np.unique(epoch_of(readings.time[edges[:-1]]), return_inverse=True)
    period, shape = np.repeat(period, np.diff(edges)), (len(epochs), len(readings.anchor_ids))
    activities = activity(period, readings.anchor, readings.rssi, np.ones(len(period)), shape)
    return epochs, status_in_hindsight(stage.layout, activities)
