"""The service's memory: one SQLite file. What `append` has returned from is on disk.

A batch of rows is one Parquet blob, which is far quicker and smaller than a record for each.
"""

import io
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import polars as pl

from radiofix.core.errors import InputError
from radiofix.service.errors import StoreFailed

VERSION = 1
Kind = Literal["readings", "tracks", "marks"]
_BATCHES_A_READ = 200
_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (
    id INTEGER PRIMARY KEY, kind TEXT, first REAL, last REAL, stored REAL, rows BLOB
);
CREATE INDEX batches_by_time ON batches (kind, last, first);
CREATE INDEX batches_by_age ON batches (stored);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Store:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            path.touch(0o600)
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InputError(f"{path} is of version {version}. Upgrade radiofix to open it.")
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = FAST"):
                self._db.execute(f"PRAGMA {pragma}")
            if version == 0:
                self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Cannot open the store {path}: {error}.") from None

    def append(self, kind: Kind, rows: pl.DataFrame, now: float) -> None:
        rows.write_parquet(blob := io.BytesIO(), statistics=False)
        span = rows["time"].min(), rows["time"].max()
        self._run(
            "INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)", kind, *span, now, blob.getvalue()
        )

    def read(self, kind: Kind, first: float = -1e18, last: float = 1e18) -> Iterator[pl.DataFrame]:
        """Yield the rows from one time to another, both included, in the order that they came."""
        found = self._run(
            "SELECT id FROM batches WHERE kind = ? AND last >= ? AND first <= ?", kind, first, last
        )
        ids = sorted(number for (number,) in found)
        for start in range(0, len(ids), _BATCHES_A_READ):
            some = ids[start : start + _BATCHES_A_READ]
            query = (
                f"SELECT rows FROM batches WHERE id IN ({','.join('?' * len(some))}) ORDER BY id"
            )
            if parts := [pl.read_parquet(io.BytesIO(blob)) for (blob,) in self._run(query, *some)]:
                yield pl.concat(parts).filter(pl.col("time").is_between(first, last))

    def batches(self, kind: Kind) -> int:
        return int(self._run("SELECT count(*) FROM batches WHERE kind = ?", kind)[0][0])

    def forget_before(self, stored: float) -> None:
        """Delete by when rows were stored, so that no sender's clock can bring that about."""
        self._run("DELETE FROM batches WHERE stored < ? AND kind != 'marks'", stored)

    def forget_marks(self, first: float) -> int:
        query = "DELETE FROM batches WHERE kind = 'marks' AND first >= ? RETURNING id"
        return len(self._run(query, first))

    def setting(self, name: str) -> str | None:
        found = self._run("SELECT value FROM settings WHERE name = ?", name)
        return str(found[0][0]) if found else None

    def set(self, name: str, value: str) -> None:
        self._run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._db.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                raise StoreFailed(f"The store failed: {error}.") from None
