"""What the live tracker learns between epochs: which anchors work, and the signal model."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np

from radiofix.tracker.anchor_status import EPOCH_S, AnchorStatus, AnchorWatch, Status
from radiofix.tracker.calibration.traffic import learned
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations

StayKey = tuple[str, float]  # the device, and the time of the stay's first reading


@dataclass(slots=True)
class _Excerpt:
    """A few epochs of one stay."""

    priority: float
    parts: list[Observations] = field(default_factory=list)
    status: dict[int, Status] = field(default_factory=dict)  # by epoch
    size: int = 0


class OnlineLearner:
    """Learns from a bounded sample of the past, in which recent traffic weighs more."""

    def __init__(self, hmm: Hmm, lag_s: float) -> None:
        self.watch, self._can_wait = AnchorWatch(hmm.layout, hmm.p), lag_s > 0
        self._p, ticks = hmm.p, hmm.p.ticks_per_anchor * len(hmm.layout.anchor_ids)
        self._room = int(np.clip(ticks, hmm.p.least_ticks, hmm.p.most_ticks))
        self._batches: list[tuple[Observations, list[StayKey]]] = []
        self._sample: dict[tuple[StayKey, int], _Excerpt] = {}
        self._seen = self._seen_at_round = self._epoch_at_round = 0

    def note(self, observations: Observations, keys: list[StayKey]) -> None:
        self._batches.append((observations, keys))

    def after_epoch(self, hmm: Hmm, epoch: int) -> Hmm:
        """Return the model for the next epoch."""
        heard, keys = self._heard_in_epoch()
        ticks = len(heard.ticks.time)
        self.watch.hear(heard.evidence[0])
        self._add(heard, keys, epoch)

        # Learn again as the traffic grows, so that early rounds come soon and later ones are few.
        self._seen += ticks
        due = min(hmm.p.relearn_at_growth * self._seen_at_round, hmm.p.relearn_after_ticks)
        # Rows that wait for a lag can also wait for a round in each epoch, while rounds are small.
        if self._can_wait and self._seen < self._room:
            due = 0
        stale = (epoch - self._epoch_at_round) * EPOCH_S > hmm.p.relearn_after_s
        if self._sample and (self._seen - self._seen_at_round > due or stale):
            self._seen_at_round, self._epoch_at_round = self._seen, epoch
            hmm = self._learned(hmm)
        return hmm.with_signal(status=AnchorStatus.always(self.watch.status))

    def _heard_in_epoch(self) -> tuple[Observations, list[StayKey]]:
        """Return its whole ticks with readings, in an order that no batches have a say in."""
        noted = Observations.joined([batch for batch, _ in self._batches])
        keys, self._batches = [key for _, own in self._batches for key in own], []
        rank = {key: i for i, key in enumerate(sorted(set(keys)))}
        stay, ranked = np.array([rank[key] for key in keys])[noted.stay], list(rank)
        rows = np.flatnonzero((noted.ticks.time % 1 == 0) & noted.ticks.heard)
        rows = rows[np.argsort(stay[rows], kind="stable")]
        return noted.taken(rows, stay[rows]), [ranked[i] for i in np.unique(stay[rows]).tolist()]

    def _add(self, heard: Observations, keys: list[StayKey], epoch: int) -> None:
        """Keep the excerpts of highest priority. Gumbel noise makes that a fair sample."""
        window, sizes = epoch // self._p.excerpt_epochs, np.diff(heard.ticks.stays).tolist()
        newness = window * self._p.excerpt_epochs * EPOCH_S / self._p.remember_s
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
                excerpt.parts.append(heard.of_stays(slice(i, i + 1)))
                excerpt.status[epoch] = self.watch.status

    def _learned(self, hmm: Hmm) -> Hmm:
        names, excerpts = zip(*sorted(self._sample.items()), strict=True)
        sample = Observations.joined([part for excerpt in excerpts for part in excerpt.parts])
        # Excerpts that follow one another in a stay are tracked as one.
        opens = [(key, window - 1) not in self._sample for key, window in names]
        stay = np.repeat(np.cumsum(opens), [excerpt.size for excerpt in excerpts])
        sample = sample.taken(np.arange(len(stay)), stay)
        sample.ticks.step[:] = np.nan  # The steps of the silent seconds between were not kept.
        by_epoch = {epoch: own for excerpt in excerpts for epoch, own in excerpt.status.items()}
        epochs = sorted(by_epoch)
        status = AnchorStatus(np.array(epochs), np.array([by_epoch[epoch] for epoch in epochs]))
        return learned(hmm.with_signal(status=status), sample, rounds=1)
