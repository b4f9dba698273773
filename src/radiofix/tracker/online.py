"""The pass, resumed batch after batch, with a model that learns at fixed epochs of data time.

Nothing here depends on how ticks are cut into batches, so a stream and a file give the same rows.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiofix.batch.parallel import in_parallel, shards
from radiofix.kernels.arrays import Floats, Ints, owners_of, ranges, starts_of
from radiofix.tracker.anchor_status import EPOCH_S, epoch_of
from radiofix.tracker.calibration.online import OnlineLearner, StayKey
from radiofix.tracker.forward_backward import Belief, Resumption
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations
from radiofix.tracker.posterior import COLUMNS, TIME, Estimates, look_ahead_s

_TICKS_TO_START_A_STAY = 25  # A first tick weighs many more cells than a later one.


class _Paused(NamedTuple):
    """A stay between batches: its belief at a checkpoint, and the ticks since, to be run again.

    That is far smaller than the beliefs of all those ticks.
    """

    belief: Belief | None
    since: Observations  # of many stays
    first: int
    ticks: int
    last_time: float


class OnlinePass:
    def __init__(self, hmm: Hmm, *, lag_s: float, away_after_s: float) -> None:
        self.hmm, self.learner = hmm, OnlineLearner(hmm, lag_s) if hmm.has_signal else None
        self._lag_s, self._away_after_s = lag_s - look_ahead_s(lag_s), away_after_s
        self._epoch: int | None = None
        self._paused: dict[StayKey, _Paused] = {}

    def feed(self, observations: Observations, keys: Sequence[StayKey]) -> tuple[Ints, Floats]:
        """Return estimates, each with its stay. A later one for the same time takes its place.

        Ticks may not be older than those fed before.
        """
        stays, rows = list[Ints]([np.empty(0, np.int64)]), [np.empty((0, COLUMNS))]
        epoch, stay = epoch_of(observations.ticks.time), observations.stay
        order = np.argsort(epoch, kind="stable")
        epochs, firsts = np.unique(epoch[order], return_index=True)
        for number, chosen in zip(epochs.tolist(), np.split(order, firsts[1:]), strict=False):
            if number != self._epoch:
                self._begin(number)
            batch = observations.taken(chosen, stay[chosen])
            own = stay[chosen[batch.ticks.stays[:-1]]].astype(np.int64)
            own_keys = [keys[i] for i in own.tolist()]
            estimates = self._resume(batch, own_keys)
            stays.append(own[owners_of(estimates.starts)])
            rows.append(estimates.rows)
            if self.learner:
                self.learner.note(batch, own_keys)
        return np.concatenate(stays), np.concatenate(rows)

    def _begin(self, epoch: int) -> None:
        if self.learner and self._epoch is not None:
            self.hmm = self.learner.after_epoch(self.hmm, self._epoch)
        self._epoch, oldest = epoch, epoch * EPOCH_S - self._away_after_s - 1
        self._paused = {key: own for key, own in self._paused.items() if own.last_time >= oldest}

    def _resume(self, batch: Observations, keys: list[StayKey]) -> Estimates:
        paused = [self._paused.get(key) for key in keys]
        since = batch.ticks.time[batch.ticks.stays[:-1]] - self._lag_s
        beliefs, batch = [own and own.belief for own in paused], _after_paused(batch, paused)
        time, starts, stay = batch.ticks.time, batch.ticks.stays, batch.stay
        is_new, whole = np.array([belief is None for belief in beliefs]), time % 1 == 0
        last_time = np.maximum.reduceat(np.where(whole, time, -math.inf), starts[:-1])
        settled = whole & (time <= last_time[stay] - self._lag_s)
        checkpoint = np.maximum.reduceat(np.where(settled, np.arange(len(time)), -1), starts[:-1])
        # After one tick a belief is broad, and most randomised addresses never get a second.
        checkpoint[is_new & (np.add.reduceat(settled, starts[:-1], dtype=int) < 2)] = -1

        def run(span: slice) -> tuple[Estimates, list[Belief | None]]:
            own = np.maximum(checkpoint[span] - starts[span.start], -1)
            resumption = Resumption(beliefs[span], since[span], own)
            return self.hmm.infer(batch.of_stays(span), self._lag_s, resumption)

        work = starts + _TICKS_TO_START_A_STAY * starts_of(is_new.astype(np.int64))
        results = list(in_parallel(run, shards(work, smallest=125)))
        rest = np.flatnonzero(whole & (np.arange(len(time)) > checkpoint[stay]))
        waiting, sizes = batch.taken(rest, stay[rest]), np.bincount(stay[rest], minlength=len(keys))
        saved = (belief for _, part in results for belief in part)
        spans = zip(starts_of(sizes).tolist(), sizes.tolist(), last_time.tolist(), strict=False)
        for key, belief, before, span in zip(keys, saved, beliefs, spans, strict=True):
            if span[2] > -math.inf:
                self._paused[key] = _Paused(belief or before, waiting, *span)
        counts = np.concatenate([np.diff(part.starts) for part, _ in results])
        return Estimates(np.concatenate([part.rows for part, _ in results]), starts_of(counts))


def _after_paused(batch: Observations, paused: list[_Paused | None]) -> Observations:
    """Put each stay's ticks since its checkpoint in front of its new ones."""
    groups = defaultdict(list)
    for i, own in enumerate(paused):
        if own and own.ticks:
            groups[id(own.since)].append((i, own))
    if not groups:
        return batch
    parts, stays = [], []
    for group in groups.values():
        numbers, firsts, sizes = np.array([(i, own.first, own.ticks) for i, own in group]).T
        stays.append(np.repeat(numbers, sizes))
        parts.append(group[0][1].since.taken(ranges(firsts, sizes), stays[-1]))
    stay = np.concatenate([*stays, batch.stay])
    order = np.argsort(stay, kind="stable")
    return Observations.joined([*parts, batch]).taken(order, stay[order])


def latest_of_each(stay: Ints, rows: Floats) -> tuple[Ints, Floats]:
    """Put rows that start with a time in order of stay and time. Of two alike, keep the later."""
    order = np.lexsort((rows[:, TIME], stay))
    last = np.append((np.diff(stay[order]) != 0) | (np.diff(rows[order, TIME]) != 0), True)
    order = order[last[: len(order)]]
    return stay[order], rows[order]
