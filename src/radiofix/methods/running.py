"""Run a method over all stays, on all cores, a shard at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from radiofix.core.arrays import starts_of
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.parallel import in_parallel, shards
from radiofix.core.presence import Presence
from radiofix.core.readings import Readings
from radiofix.core.zones import ZoneMap, no_history, with_zones
from radiofix.methods.protocol import Manner, Method
from radiofix.methods.smoothers import Smoother
from radiofix.methods.smoothing import smoothed

DEFAULT_INTERVAL_S = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    method: Method
    smoother: Smoother | None
    zones: ZoneMap
    interval_s: float | None

    def over(
        self, readings: Readings, presence: Presence, asked: Moments | None = None
    ) -> Iterator[tuple[slice, Fixes]]:
        """Yield runs of stays with their answers, in order.

        They answer at the asked moments, else at each interval, else at the method's own times.
        """
        if asked:
            rows = np.diff(asked.starts)
        elif self.interval_s or self.method.manner is not Manner.PER_PACKET:
            rows = presence.counts(self.interval_s or DEFAULT_INTERVAL_S)
        else:
            rows = np.zeros(len(readings.device), np.int64)
        spans = shards(readings.starts + starts_of(rows))
        if self.method.manner is Manner.COUPLED:
            whole = self._locate(readings, presence, asked)
            yield from ((span, whole.stays(span)) for span in spans)
            return

        def locate(span: slice) -> Fixes:
            return self._locate(
                readings.stays(span), presence.stays(span), asked and asked.stays(span)
            )

        yield from zip(spans, in_parallel(locate, spans, label="Tracking"), strict=True)

    def _locate(self, readings: Readings, presence: Presence, wanted: Moments | None) -> Fixes:
        if self.interval_s:
            wanted = presence.every(self.interval_s)
        own = None if self.smoother else wanted
        if own is None and self.method.manner is not Manner.PER_PACKET:
            own = presence.every(DEFAULT_INTERVAL_S)
        fixes = self.method.locate(readings, own)
        if self.smoother:
            fixes = smoothed(fixes, wanted or fixes.moments, self.smoother, live=presence.live)
        return with_zones(fixes, self.zones, no_history(len(readings.device)))
