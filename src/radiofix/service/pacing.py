"""The tracker in real time: its clock goes on through silence, and stragglers are still used."""

import math
import statistics
from collections import deque

import numpy as np
import polars as pl

from radiofix.api.streaming import Tracker

LATENESS_S = 0.5
STRAGGLER_S = 10.0
_REAL_TIME_WITHIN_S = 60.0
_PATIENCE_S = 3.0


class Paced:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self._lags: deque[float] = deque(maxlen=101)  # of the senders' clocks behind ours
        self._idle_since = math.inf

    def step(self, rows: pl.DataFrame | None, now: float) -> pl.DataFrame:
        """Take what has arrived, if anything, and return the rows that have become final."""
        tracker, parts = self.tracker, []
        if rows is not None:
            lag = now - float(np.median(rows["time"].to_numpy()))
            if abs(lag) < _REAL_TIME_WITHIN_S:
                self._lags.append(lag)
            # A gateway that sends in batches is a little late. Better then than never.
            time, final = pl.col("time"), tracker.final_until
            straggling = time.is_between(final - STRAGGLER_S, final)
            parts.append(
                tracker.push(
                    rows.with_columns(time=pl.when(straggling).then(final + 0.01).otherwise(time))
                )
            )
            self._idle_since = now
        clock = tracker.clock
        if self._lags:
            clock = now - statistics.median(self._lags) - _PATIENCE_S
        elif (
            now - self._idle_since > _PATIENCE_S
        ):  # A replay has paused or ended: give its last rows.
            clock, self._idle_since = clock + LATENESS_S + 1, math.inf
        return pl.concat([*parts, tracker.advance(clock)])
