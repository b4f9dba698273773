"""The live tracker: it filters forward, and learns at fixed epochs of data time, from the past.

Nothing here depends on how ticks are cut into batches, so a stream and a file give the same rows.
"""

from collections.abc import Sequence

import numpy as np

from radiofix.batch.parallel import in_parallel, shards
from radiofix.kernels.arrays import Floats, Ints, owners_of
from radiofix.tracker.anchor_watch import EPOCH_S, epoch_of
from radiofix.tracker.estimates import COLUMNS
from radiofix.tracker.filtering import LAST_TICK, TICKS_SEEN
from radiofix.tracker.following import NO_BELIEF, Belief, follow
from radiofix.tracker.live_learning import LiveLearner, StayKey, Taught
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, join, stays_in, take

_LINKS_TO_START_A_STAY = 200  # A first tick weighs many more cells than a later one.


class LiveFilter:
    def __init__(self, stage: Stage, away_after_s: float) -> None:
        self.learner = Taught(stage) if stage.survey else LiveLearner(stage)
        self._grid, self._away_after_s = stage.grid, away_after_s
        self._epoch: int | None = None
        self._beliefs: dict[StayKey, Belief] = {}
        self._lone_ticks: dict[StayKey, tuple[Ticks, int]] = {}  # of stays with no belief yet

    def feed(self, ticks: Ticks, keys: Sequence[StayKey]) -> Floats:
        """Return an estimate for each tick. Ticks may not be older than those fed before."""
        rows = np.empty((len(ticks.time), COLUMNS))
        epoch, stay = epoch_of(ticks.time), owners_of(ticks.stays)
        order = np.argsort(epoch, kind="stable")
        epochs, firsts = np.unique(epoch[order], return_index=True)
        batches = zip(epochs.tolist(), np.split(order, firsts[1:]), strict=False)
        for number, chosen in batches:
            if number != self._epoch:
                self._begin(number)
            batch = take(ticks, chosen, stay[chosen])
            own = [keys[i] for i in stay[chosen[batch.stays[:-1]]].tolist()]
            rows[chosen] = self._filter(batch, own)
            self.learner.note(batch, own)
        return rows

    def _begin(self, epoch: int) -> None:
        if self._epoch is not None:
            self.learner.close_epoch(self._epoch)
        self._epoch, oldest = epoch, epoch * EPOCH_S - self._away_after_s - 1
        self._beliefs = {k: b for k, b in self._beliefs.items() if b.memory[LAST_TICK] >= oldest}
        self._lone_ticks = {k: v for k, v in self._lone_ticks.items() if v[0].time[v[1]] >= oldest}

    def _filter(self, ticks: Ticks, keys: list[StayKey]) -> Floats:
        ticks, asked = self._with_lone_ticks(ticks, keys)
        beliefs = [self._beliefs.get(key, NO_BELIEF) for key in keys]
        field, status = self.learner.field, self.learner.status

        def filter_stays(span: slice) -> tuple[Floats, list[Belief]]:
            return follow(self._grid, field, stays_in(ticks, span), status, beliefs[span])

        starting = np.cumsum([0, *(belief is NO_BELIEF for belief in beliefs)])
        spans = shards(ticks.starts[ticks.stays] + _LINKS_TO_START_A_STAY * starting, smallest=1000)
        results = list(in_parallel(filter_stays, spans))
        whole = np.flatnonzero(ticks.time % 1 == 0)
        first_whole = np.append(whole, -1)[np.searchsorted(whole, ticks.stays[:-1])].tolist()
        after = (belief for _, part in results for belief in part)
        for key, belief, tick in zip(keys, after, first_whole, strict=True):
            if belief.memory[TICKS_SEEN] > 1:
                self._beliefs[key] = belief
            elif belief.memory[TICKS_SEEN]:
                self._lone_ticks[key] = (ticks, tick)
        return np.concatenate([rows for rows, _ in results])[asked]

    def _with_lone_ticks(self, ticks: Ticks, keys: list[StayKey]) -> tuple[Ticks, Ints]:
        """Put back the tick of each stay that has had only one. Also return the given rows."""
        held = {i: lone for i, key in enumerate(keys) if (lone := self._lone_ticks.pop(key, None))}
        if not held:
            return ticks, np.arange(len(ticks.time))
        firsts = [
            take(batch, np.array([row]), np.zeros(1, np.int64)) for batch, row in held.values()
        ]
        stay = np.concatenate((list(held), owners_of(ticks.stays)))
        order = np.argsort(stay, kind="stable")
        return take(join([*firsts, ticks]), order, stay[order]), np.flatnonzero(order >= len(held))
