"""Run a method over all stays, a shard at a time, on all cores or on a cluster."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from radiofix.batch.parallel import Spread, in_parallel, shards
from radiofix.batch.shards import Shard, Stays
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.presence import Asked
from radiofix.errors import log
from radiofix.kernels.arrays import Ints, starts_of
from radiofix.lateration.post_filters import Smoother, smoothed
from radiofix.methods.bayes import Live
from radiofix.methods.protocol import Method
from radiofix.pdr.odometer import Odometer
from radiofix.site.zones import ZoneMap, no_history, with_zones
from radiofix.terminal import progress

DEFAULT_INTERVAL_S = 1.0


class Task(NamedTuple):
    """All that differs from one shard to the next."""

    shard: Shard
    asked: Moments | None
    odometer: Odometer | None

    def unnamed(self) -> "Task":
        """Return it without the devices' ids, which no worker needs to know."""
        readings = replace(self.shard.readings, device_ids=())
        return self._replace(shard=replace(self.shard, readings=readings))


class Answer(NamedTuple):
    devices: list[str]  # of each stay
    rows: Ints | None  # those of the asked times
    fixes: Fixes


@dataclass(frozen=True, slots=True)
class Locator:
    """Answers at the asked moments, else at each interval, else at the method's own times."""

    smoother: Smoother | None
    interval_s: float | None
    has_own_times: bool

    def rows(self, shard: Shard) -> Ints:
        """Return about how many rows each stay takes, beside any that are asked for."""
        if self.interval_s or not self.has_own_times:
            return shard.presence.counts(self.interval_s or DEFAULT_INTERVAL_S)
        return np.zeros(len(shard.readings.device), np.int64)

    def moments(self, task: Task) -> tuple[Moments | None, Moments | None]:
        """Return the moments to ask the method for, and those that are wanted in the end."""
        readings, presence = task.shard.readings, task.shard.presence
        wanted = presence.every(self.interval_s) if self.interval_s else task.asked
        own = None if self.smoother else wanted
        if own is None and not self.has_own_times:
            span = presence.covering(readings) if self.smoother else presence
            own = span.every(DEFAULT_INTERVAL_S)
        return own, wanted

    def locate(self, method: Method, task: Task) -> Fixes:
        shard, (own, wanted) = task.shard, self.moments(task)
        fixes = method.locate(shard.readings, own, task.odometer)
        if self.smoother:
            live = shard.presence.live
            fixes = smoothed(fixes, wanted or fixes.moments, self.smoother, live=live)
        heard = Moments(shard.readings.time, shard.readings.starts)
        fixes = replace(fixes, last_heard=heard.latest_at(fixes.moments))
        return fixes.between(shard.since, shard.until) if shard.is_piece else fixes


@dataclass(frozen=True, slots=True)
class Run:
    method: Method | Live
    locator: Locator
    zones: ZoneMap
    stays: Stays
    asked: Asked | None
    odometer: Odometer | None
    spread: Spread

    def answers(self) -> Iterator[Answer]:
        """Yield the shards' answers, in order."""
        sent: deque[tuple[list[str], Ints | None, bool, int]] = deque()

        def tasks() -> Iterator[Task]:
            for task, rows in self._tasks():
                readings = task.shard.readings
                sent.append((readings.stay_devices, rows, task.shard.continues, len(readings.time)))
                yield task

        done = ((sent.popleft(), fixes) for fixes in self._fixes(tasks()))
        states = no_history(0)
        for (devices, rows, continues, _), fixes in progress(
            done, total=self.stays.recording.count, label="Tracking", size=lambda one: one[0][3]
        ):
            # Zones are found here, since a stay's zone runs on from one piece into the next.
            states = states if continues else no_history(len(devices))
            yield Answer(devices, rows, with_zones(fixes, self.zones, states))

    def _fixes(self, tasks: Iterator[Task]) -> Iterator[Fixes]:
        locator = self.locator
        if isinstance(self.method, Live):
            if self.spread is not in_parallel:
                log.info("Live, devices teach one another, so the tracker runs on this machine.")
            methods = self.method.methods(
                (task.shard, locator.moments(task)[0], task.odometer) for task, _ in self._tasks()
            )
            return in_parallel(lambda job: locator.locate(*job), zip(methods, tasks, strict=True))
        return self.spread(partial(locator.locate, self.method), map(Task.unnamed, tasks))

    def _tasks(self) -> Iterator[tuple[Task, Ints | None]]:
        for group in self.stays:
            readings = group.readings
            rows = self.locator.rows(group)
            if self.asked:
                rows += self.asked.counts(group.presence, readings.stay_devices)
            for span in shards(readings.starts + starts_of(rows)):
                shard = group.stays(span)
                names = shard.readings.device_ids
                asked = own = None
                if self.asked:
                    asked, own = self.asked.during(shard.presence, shard.readings.stay_devices)
                yield Task(shard, asked, self.odometer and self.odometer.narrowed(names)), own
