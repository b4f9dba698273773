"""A store of format version 1, as release 0.1.0 wrote it."""

import io
import sqlite3
from contextlib import closing

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE batches (
    id INTEGER PRIMARY KEY, kind TEXT, first REAL, last REAL, stored REAL, rows BLOB
);
CREATE INDEX batches_by_time ON batches (kind, last, first);
CREATE INDEX batches_by_age ON batches (stored);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = 1;
"""


def write_version_1(folder, batches, **settings):
    """Each batch is its kind, its rows and when it was stored."""
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "store.sqlite")) as db:
        db.executescript(_SCHEMA)
        for kind, rows, stored in batches:
            rows.write_parquet(blob := io.BytesIO(), statistics=False)
            row = kind, rows["time"].min(), rows["time"].max(), stored, blob.getvalue()
            db.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)", row)
        db.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())
        db.commit()
    return folder / "store.sqlite"
