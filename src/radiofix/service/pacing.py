"""The tracker in real time: its clock goes on through silence, and stragglers are still used."""

import math
import statistics
import time
from collections import deque

import numpy as np
import polars as pl

from radiofix.api.streaming import Tracker
from radiofix.clocks.stream import Arrival

LATENESS_S = 0.5
STRAGGLER_S = 10.0
_REAL_TIME_WITHIN_S = 60.0
_PATIENCE_S = 3.0
_PACE_OVER_S, _FEWEST_BATCHES = 5.0, 5


class Paced:
    """The pace is the running time's, so that no step of the host's clock moves the tracker."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        # The running time at recent batches, and how far their own times were from it.
        self._offsets: deque[tuple[float, float]] = deque()
        self._idle_since = math.inf
        self._host_offset, self._host_set_back = -math.inf, -math.inf

    def step(self, rows: pl.DataFrame | None, now: float) -> pl.DataFrame:
        """Take what has arrived, if anything, and return the rows that have become final."""
        tracker, ran = self.tracker, time.monotonic()
        if now - ran < self._host_offset - LATENESS_S:
            self._host_set_back = ran
        self._host_offset = now - ran
        parts = [] if rows is None else [self._pushed(rows, now, ran)]
        if self._offsets:
            parts.append(tracker.advance(self._expected(ran) - _PATIENCE_S))
        elif ran - self._idle_since > _PATIENCE_S:
            parts.append(tracker.pause())
            self._idle_since = math.inf
        return pl.concat(parts) if parts else tracker.advance(tracker.clock)

    def _pushed(self, rows: pl.DataFrame, now: float, ran: float) -> pl.DataFrame:
        tracker, horizon = self.tracker, math.inf
        if self._offsets:
            horizon = self._expected(ran)
            horizon = LATENESS_S + max(horizon, now if now < horizon + _REAL_TIME_WITHIN_S else 0)
        clock = tracker.stream_clock
        final, leaps, times = tracker.final_until, clock.leaps, rows["time"].to_numpy()
        # A gateway that sends in batches is a little late. Better then than never.
        straggling = (final - STRAGGLER_S <= times) & (times <= final)
        if ran - self._host_set_back < STRAGGLER_S:  # What it has stamped since is not late.
            straggling &= np.abs(times - now) > LATENESS_S
        retimed = rows.with_columns(time=np.where(straggling, final + 0.01, times))
        found = tracker.push(retimed, arrival=Arrival(now, horizon))
        self._idle_since = ran
        if clock.leaps != leaps:
            self._offsets.clear()
        elif len(times := times[(final - STRAGGLER_S <= times) & (times <= clock.front)]):
            middle = float(np.quantile(times, 0.5, method="lower"))
            if self._offsets or abs(now - middle) < _REAL_TIME_WITHIN_S:
                self._offsets.append((ran, middle - ran))
            while len(self._offsets) > _FEWEST_BATCHES and self._offsets[0][0] < ran - _PACE_OVER_S:
                self._offsets.popleft()
        return found

    def _expected(self, ran: float) -> float:
        """Return the time that a reading which arrives just now usually has."""
        return ran + statistics.median(offset for _, offset in self._offsets)
