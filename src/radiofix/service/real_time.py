"""The tracker in real time: its clock goes on through silence, and stragglers are still used."""

import math
import statistics
import time
from collections import deque

import numpy as np
import polars as pl

from radiofix.api.streaming import Tracker
from radiofix.batch.rows import Rows
from radiofix.clocks.stream_clock import Arrival
from radiofix.methods.model import Model
from radiofix.site.schema import Site
from radiofix.tracker.stream import Stream

LATENESS_S = 0.5
HINDSIGHT_S = 10.0  # of the stored tracks
_SMOOTH_EVERY_S = 3.0  # Each time, the pass runs over the last HINDSIGHT_S again.
STRAGGLER_S = 10.0
_REAL_TIME_WITHIN_S = 60.0
_PATIENCE_S = 3.0
_PACE_OVER_S, _FEWEST_BATCHES = 5.0, 5


class RealTimeTracker(Tracker):
    """Returns rows with no lag. A second pass over the same readings gives them with hindsight.

    The pace is the running time's, so that no step of the host's clock moves the tracker.
    """

    def __init__(self, site: Site, model: Model | None = None) -> None:
        super().__init__(site=site, model=model, lateness=LATENESS_S, time_unit="s")
        # The running time at recent batches, and how far their own times were from it.
        self._offsets: deque[tuple[float, float]] = deque()
        self._idle_since = math.inf
        self._host_offset, self._host_set_back = -math.inf, -math.inf
        self._unsmoothed, self._smoothed = list[Rows](), list[pl.DataFrame]()
        self._start_smoothing()

    def smoothed(self) -> list[pl.DataFrame]:
        """Return the rows that have had their hindsight since the last call."""
        if self.final_until - self._lagged.until >= _SMOOTH_EVERY_S:
            self._smooth(self.final_until, HINDSIGHT_S)
        parts, self._smoothed = self._smoothed, []
        return parts

    def pause(self) -> pl.DataFrame:
        rows, self._idle_since = super().pause(), math.inf
        self._smooth(self.final_until, 0.0)
        return rows

    def finish(self) -> None:
        """Smooth all that is left. Unlike `flush`, this follows no clock that is ahead."""
        self.advance(self.stream_clock.front)
        self.pause()

    def step(self, rows: pl.DataFrame | None, now: float) -> pl.DataFrame:
        """Take what has arrived, if anything, and return the rows that have become final."""
        ran = time.monotonic()
        if now - ran < self._host_offset - LATENESS_S:
            self._host_set_back = ran
        self._host_offset = now - ran
        parts = [] if rows is None or rows.is_empty() else [self._pushed(rows, now, ran)]
        if self._offsets:
            parts.append(self.advance(self._expected(ran) - _PATIENCE_S))
        elif ran - self._idle_since > _PATIENCE_S:
            parts.append(self.pause())
        return pl.concat(parts) if parts else self.advance(self.clock)

    def _pushed(self, rows: pl.DataFrame, now: float, ran: float) -> pl.DataFrame:
        horizon = math.inf
        if self._offsets:
            horizon = self._expected(ran)
            horizon = LATENESS_S + max(horizon, now if now < horizon + _REAL_TIME_WITHIN_S else 0)
        clock = self.stream_clock
        final, leaps, times = self.final_until, clock.leaps, rows["time"].to_numpy()
        # A gateway that sends in batches is a little late. Better then than never.
        straggling = (final - STRAGGLER_S <= times) & (times <= final)
        if ran - self._host_set_back < STRAGGLER_S:  # What it has stamped since is not late.
            straggling &= np.abs(times - now) > LATENESS_S
        retimed = rows.with_columns(time=np.where(straggling, final + 0.01, times))
        found = self.push(retimed, arrival=Arrival(now, horizon))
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

    def _stepped(self, until: float) -> bool:
        if self._stream is not self._followed:  # All clocks went back.
            self._smooth(self._followed.until, 0.0)
            self._start_smoothing()
        if until > self.final_until:
            self._unsmoothed += [rows.where(rows.time <= until) for rows in self._waiting]
        return super()._stepped(until)

    def _start_smoothing(self) -> None:
        self._followed, self.smoothed_until = self._stream, -math.inf
        self._lagged = Stream(
            self._stream.online.hmm,
            self._known.stride_or_default,
            interval_s=self._interval_s,
            away_after_s=self._away_after_s,
            lag_s=HINDSIGHT_S,
        )

    def _smooth(self, until: float, held_back_s: float) -> None:
        parts, self._unsmoothed = list(filter(len, self._unsmoothed)), []
        if until > self._lagged.until:
            self._lagged.step(Rows.joined(parts).sorted() if parts else None, until)
        if until - held_back_s > self.smoothed_until:
            self.smoothed_until = until - held_back_s
            self._smoothed.append(self._table(*self._lagged.rows(self.smoothed_until)))
