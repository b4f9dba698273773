"""A tracker's rows into the store: each once, and none lost while it waits for hindsight."""

import polars as pl

from radiofix.service.store.blocks import Block
from radiofix.service.store.database import Database
from radiofix.service.store.history import Store

_PROVISIONAL = "provisional tracks"


class TrackWriter:
    """A provisional row is on disk, outside the history, until its final one has been stored."""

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

    def write(self, final: pl.DataFrame, new: pl.DataFrame, waiting: tuple[float, float]) -> None:
        """Store final rows, and new provisional ones. Only rows of the `waiting` times are left."""
        self._append(final)
        after, until = waiting
        done = [number for number, last in self._last_times.items() if not after < last <= until]
        blocks = [Block(_PROVISIONAL, self._store.stamped(new), {})] if len(new) else []
        if blocks or done:
            numbers = self._db.write(blocks, done)
            self._last_times = {n: last for n, last in self._last_times.items() if n not in done}
            self._last_times |= dict.fromkeys(numbers, until)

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
