"""What the live tracker learns between epochs: which anchors work, and the signal model."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np

from radiofix.kernels.arrays import owners_of
from radiofix.tracker.anchor_watch import EPOCH_S, AnchorWatch, Status, add_activity, no_activity
from radiofix.tracker.learning import learn
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, join, take

StayKey = tuple[str, float]  # the device, and the time of the stay's first reading

_EXCERPT_EPOCHS = 4
_TICKS_PER_ANCHOR, _TICKS_KEPT = 30, (1500, 20_000)
_REMEMBER_S = 86_400.0
# Learn again when the traffic has grown by this share, so that early lessons come quickly and
# later ones cost little; but at least once in so many ticks or seconds.
_GROWTH, _MOST_TICKS_BETWEEN, _MOST_S_BETWEEN = 0.6, 300_000, 3600.0


@dataclass(slots=True)
class _Excerpt:
    """A few epochs of one stay."""

    priority: float
    ticks: list[Ticks] = field(default_factory=list)
    status: list[Status] = field(default_factory=list)
    size: int = 0


class Taught:
    """In place of a learner, where a survey has said all that there is to know."""

    def __init__(self, stage: Stage) -> None:
        self.field, self.status = stage.field(stage.prior), np.zeros(0, np.int8)
        self.faults = self.status

    def note(self, ticks: Ticks, keys: list[StayKey]) -> None:
        pass

    def close_epoch(self, epoch: int) -> None:
        pass


class LiveLearner:
    """Learns from a bounded sample of the past, in which recent traffic weighs more."""

    def __init__(self, stage: Stage) -> None:
        self.watch = AnchorWatch(stage.layout)
        self.prior = self.model = stage.prior
        self.field = stage.field(stage.prior)
        self._stage = stage
        self._room = int(np.clip(_TICKS_PER_ANCHOR * len(stage.layout.anchor_ids), *_TICKS_KEPT))
        self._batches: list[tuple[Ticks, list[StayKey]]] = []
        self._sample: dict[tuple[StayKey, int], _Excerpt] = {}
        self._seen = self._seen_at_lesson = self._epoch_at_lesson = 0

    @property
    def status(self) -> Status:
        return self.watch.status

    @property
    def faults(self) -> Status:
        return self.watch.faults

    def note(self, ticks: Ticks, keys: list[StayKey]) -> None:
        self._batches.append((ticks, keys))

    def close_epoch(self, epoch: int) -> None:
        ticks = join([batch for batch, _ in self._batches])
        keys = [key for _, own in self._batches for key in own]
        self._batches = []
        rank = {key: i for i, key in enumerate(sorted(set(keys)))}
        stay = np.array([rank[key] for key in keys])[owners_of(ticks.stays)]
        whole = np.flatnonzero((ticks.time % 1 == 0) & (np.diff(ticks.starts) > 0))
        whole = whole[np.argsort(stay[whole], kind="stable")]
        ticks, ranked = take(ticks, whole, stay[whole]), list(rank)
        activity, first = no_activity(1, len(self.watch.status)), np.zeros(len(whole), np.int64)
        add_activity(activity, first, ticks.starts, ticks.anchor, ticks.level, ticks.readings)
        self.watch.update(activity[0])
        self._add(ticks, [ranked[i] for i in np.unique(stay[whole]).tolist()], epoch)

        self._seen += len(whole)
        due = min(_GROWTH * self._seen_at_lesson, _MOST_TICKS_BETWEEN)
        stale = (epoch - self._epoch_at_lesson) * EPOCH_S > _MOST_S_BETWEEN
        if self._sample and (self._seen - self._seen_at_lesson > due or stale):
            self._seen_at_lesson, self._epoch_at_lesson = self._seen, epoch
            self._learn()

    def _add(self, ticks: Ticks, keys: list[StayKey], epoch: int) -> None:
        """Keep the excerpts of highest priority. Gumbel noise makes that a fair sample."""
        window, sizes = epoch // _EXCERPT_EPOCHS, np.diff(ticks.stays).tolist()
        newness = window * _EXCERPT_EPOCHS * EPOCH_S / _REMEMBER_S
        for key, size in zip(keys, sizes, strict=True):
            if (key, window) not in self._sample:
                luck = (zlib.crc32(f"{window} {key[1]!r}".encode()) + 0.5) / 2**32
                self._sample[key, window] = _Excerpt(newness - math.log(-math.log(luck)))
            self._sample[key, window].size += size
        ranked = sorted(self._sample.items(), key=lambda item: -item[1].priority)
        kept = np.searchsorted(np.cumsum([excerpt.size for _, excerpt in ranked]), self._room) + 1
        self._sample = dict(ranked[:kept])
        for i, key in enumerate(keys):
            if excerpt := self._sample.get((key, window)):
                rows = np.arange(ticks.stays[i], ticks.stays[i + 1])
                excerpt.ticks.append(take(ticks, rows, np.zeros_like(rows)))
                excerpt.status.append(
                    np.broadcast_to(self.watch.status, (len(rows), len(self.watch.status)))
                )

    def _learn(self) -> None:
        excerpts = sorted(self._sample.items())
        ticks = join([part for _, excerpt in excerpts for part in excerpt.ticks])
        status = np.concatenate([part for _, excerpt in excerpts for part in excerpt.status])
        # Excerpts that follow one another in a stay are tracked as one.
        names = [name for name, _ in excerpts]
        opens = [(key, window - 1) not in self._sample for key, window in names]
        stay = np.repeat(np.cumsum(opens), [excerpt.size for _, excerpt in excerpts])
        ticks = take(ticks, np.arange(len(stay)), stay)
        ticks.step[:] = np.nan  # The steps of the silent seconds between them were not kept.
        self.model = learn(self._stage, self.model, ticks, np.ascontiguousarray(status), rounds=1)
        self.field = self._stage.field(self.model)
