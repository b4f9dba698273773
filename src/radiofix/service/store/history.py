"""The service's memory: readings, tracks and settings. What `append` has returned from is on disk.

Rows are read by the thousand but may come one at a time. So the latest few writes are small
blocks, which the write that fills them replaces with a full one, in the same transaction.
"""

import math
import threading
import time
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import polars as pl

from radiofix.clocks.host import HostClock
from radiofix.service.store.blocks import HISTORY, Block, blocks_of, full_size
from radiofix.service.store.database import Database

Kind = Literal["readings", "tracks"]
# What is stored of each, and exported.
READINGS = pl.Schema({"time": float, "device": str, "anchor": str, "rssi": float})
TRACKS = pl.Schema(
    {"time": float, "device": str, "x": float, "y": float, "floor": str}
    | {"radius": float, "zone": str, "silence": float}
)
_MOST_SMALL_BLOCKS, _BLOCKS_A_DELETE = 16, 20
_DAY_S = 86_400.0
# When a row was stored, by the store's clock, and how far ahead of that the host's clock was.
_STAMPS = ("stored", "host_ahead")
_PROVISIONAL = "provisional tracks"


class Store:
    def __init__(self, database: Database, keep_s: float | None = None) -> None:
        self._db, self.keep_s, self._lock = database, keep_s, threading.RLock()
        self._latest = {kind: database.all_of(f"latest {kind}") for kind in HISTORY}
        saved = database.all_of("settings")
        self._settings_blocks = list(saved)
        self._settings = {k: v for block in saved.values() for k, v in block.about.items()}
        self._erased = False
        state = self.setting("clock") or self._last_stamp()
        self._clock = HostClock(min(keep_s or _DAY_S, _DAY_S), saved=state)

    def stamped(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Note in rows that they are stored now, which is what `keep_s` counts from."""
        now = self._clock.now()
        stamps = zip(_STAMPS, (math.ceil(now), round(time.time() - now)), strict=True)
        return rows.hstack([pl.Series(name, np.full(len(rows), float(t))) for name, t in stamps])

    def append(self, kind: Kind, rows: pl.DataFrame) -> None:
        rows = rows if "stored" in rows else self.stamped(rows)
        with self._lock:
            latest = self._latest[kind]
            parts = [*(block.rows for block in latest.values()), rows]
            if len(parts) <= _MOST_SMALL_BLOCKS and len(rows) < full_size(kind, rows):
                block = Block(f"latest {kind}", rows, {})
                latest[self._db.write([block])[0]] = block
            else:
                self._replace_latest(kind, pl.concat(parts, how="diagonal_relaxed", rechunk=True))

    def read(
        self, kind: Kind, first: float = -math.inf, last: float = math.inf
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows from one time to another, both included, in the order that they came.

        A part lacks any column that was added after it was stored.
        """
        with self._lock:
            numbers, latest = self._db.between(kind, first, last), [*self._latest[kind].values()]
        for blocks in (map(self._db.get, numbers), latest):
            for block in filter(None, blocks):
                rows, times = block.rows.drop(_STAMPS), block.rows["time"].to_numpy()
                if not (wanted := (first <= times) & (times <= last)).all():
                    rows = rows.filter(wanted)
                if len(rows):
                    yield rows.sort("time", maintain_order=True) if kind == "tracks" else rows

    def forget_old(self) -> None:
        """Erase what was stored over `keep_s` ago, which no sender's clock has a say in."""
        if not self.keep_s:
            return
        now = self._clock.now()
        oldest = now - self.keep_s
        for kind in HISTORY:
            while numbers := self._db.stored_before(kind, oldest, _BLOCKS_A_DELETE):
                old = {number: block for number in numbers if (block := self._db.get(number))}
                kept = {n: b._replace(rows=_recent(b.rows, oldest, now)) for n, b in old.items()}
                self._erased = False
                self._db.rewrite(kept)
                if not old:
                    break
            with self._lock:
                if self._db.stored_before(f"latest {kind}", oldest, 1):
                    parts = [block.rows for block in self._latest[kind].values()]
                    rows = pl.concat(parts, how="diagonal_relaxed")
                    self._erased = False
                    self._replace_latest(kind, _recent(rows, oldest, now))
        self._erased = self._erased or self._db.erase_deleted()

    def save_clock(self) -> None:
        self.set(clock=self._clock.saved())

    def setting(self, name: str) -> Any:
        return self._settings.get(name)

    def set(self, **changes: Any) -> None:
        with self._lock:
            block = Block("settings", pl.DataFrame(), self._settings | changes)
            self._settings_blocks = self._db.write([block], self._settings_blocks)
            self._settings = block.about

    def _replace_latest(self, kind: str, rows: pl.DataFrame) -> None:
        if len(rows) >= full_size(kind, rows):
            self._db.write(blocks_of(kind, rows), self._latest[kind])
            self._latest[kind] = {}
        else:
            blocks = [Block(f"latest {kind}", rows, {})] if len(rows) else []
            numbers = self._db.write(blocks, self._latest[kind])
            self._latest[kind] = dict(zip(numbers, blocks, strict=True))

    def _last_stamp(self) -> list[float] | None:
        """The clock's state, for a store that has none: when it last stored a reading."""
        newest = self._db.newest("latest readings") or self._db.newest("readings")
        return HostClock.at(newest.rows["stored"][-1]) if newest else None


def with_schema(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Return just those columns. One that a source or an older block lacks is empty."""
    if rows.schema == schema:
        return rows
    return pl.concat([schema.to_frame(), rows], how="diagonal_relaxed").select(schema.names())


def _recent(rows: pl.DataFrame, oldest: float, now: float) -> pl.DataFrame:
    """After a long stop the store's clock is behind for a while. Then the host's was right."""
    stored, by_host = pl.col("stored"), pl.col("stored") + pl.col("host_ahead")
    was_behind = (stored < oldest) & (by_host <= now + 1)
    return rows.with_columns(
        stored=pl.when(was_behind).then(by_host).otherwise(stored),
        host_ahead=pl.when(was_behind).then(0.0).otherwise("host_ahead"),
    ).filter(stored >= oldest)


class TrackWriter:
    """Stores a tracker's rows: each once, and none lost while it waits for hindsight.

    A provisional row is on disk, outside the history, until its final one has been stored.
    """

    def __init__(self, database: Database, store: Store) -> None:
        self._db, self._store = database, store
        self._last_times: dict[int, float] = {}  # of the provisional blocks
        self._may_repeat = True

    def take_over(self) -> None:
        """Begin a new tracker's rows. What a killed one left provisional becomes history."""
        self._last_times, self._may_repeat = {}, True
        if left := self._db.all_of(_PROVISIONAL):
            self._append(pl.concat([block.rows for block in left.values()], how="diagonal"))
            self._may_repeat = True
            self._db.write([], left)

    def hold(self, rows: pl.DataFrame, until: float) -> None:
        if len(rows):
            (number,) = self._db.write([Block(_PROVISIONAL, self._store.stamped(rows), {})])
            self._last_times[number] = until

    def settle(self, rows: pl.DataFrame, after: float, until: float) -> None:
        """Store final rows. Only those after one time and up to the other are still to come."""
        self._append(rows)
        held = {n: last for n, last in self._last_times.items() if after < last <= until}
        self._db.write([], self._last_times.keys() - held)
        self._last_times = held

    def _append(self, rows: pl.DataFrame) -> None:
        """A tracker may begin before the last one ended. Look for repeats until it is past that."""
        if self._may_repeat and len(rows):
            times = rows["time"].to_numpy()
            stored = list(self._store.read("tracks", times.min(), times.max()))
            self._may_repeat = bool(stored)
            for part in stored:
                rows = rows.join(part, ["time", "device"], "anti", maintain_order="left")
        if len(rows):
            self._store.append("tracks", rows)
