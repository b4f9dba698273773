"""The simulated store, played to the service in real time."""

import threading
from contextlib import suppress
from itertools import count

import polars as pl

from radiofix.service.engine import Engine
from radiofix.service.errors import TryAgain

DEMO_S, _BEAT_S = 600.0, 0.25


class DemoSource(threading.Thread):
    """Play the readings over and over, each round with new devices."""

    def __init__(self, readings: pl.DataFrame, engine: Engine) -> None:
        super().__init__(name="Demo", daemon=True)
        self.counts: dict[str, int] = {}
        self._readings, self._engine, self._stopping = readings, engine, threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        for lap in count():
            begin, sent = self._engine.clock.now(), 0
            rows = self._readings.with_columns(pl.col("time") + begin, pl.col("device") + f"-{lap}")
            while (now := self._engine.clock.now()) < begin + DEMO_S:
                due = rows["time"].search_sorted(now)
                with suppress(TryAgain):
                    self._engine.submit(rows[sent:due])
                    sent = due
                if self._stopping.wait(_BEAT_S):
                    return
