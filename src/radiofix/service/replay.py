"""The simulated store, played to the service in real time."""

import time
from contextlib import suppress
from itertools import count

import polars as pl

from radiofix.service.engine import Engine
from radiofix.service.errors import Overloaded, StoreFailed

_BEAT_S = 0.25


def play(readings: pl.DataFrame, duration_s: float, engine: Engine) -> None:
    """Play the readings over and over, each round with new devices, until the engine stops."""
    for lap in count():
        begin, sent = engine.clock.now(), 0
        rows = readings.select(
            pl.col("time") + begin,
            pl.col("device") + f"-{lap}",
            "anchor",
            pl.col("rssi").cast(float),
        )
        while (now := engine.clock.now()) < begin + duration_s:
            if not engine.healthy:
                return
            due = rows["time"].search_sorted(now)
            with suppress(Overloaded, StoreFailed):
                engine.submit(rows[sent:due])
                sent = due
            time.sleep(_BEAT_S)
