"""The store's format: an SQLite file of packed tables, indexed by their times and their age.

In SQLite's file (https://sqlite.org/fileformat2.html), a row starts on a page of its table, and
goes on over pages of its own. Each block is padded to lie wholly on the latter. SQLite leaves stray
copies on a table's pages as it moves rows about, which would outlive a deletion. And a block can
then be found again whatever else is damaged.
"""

import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from radiofix.service.store.packing import is_intact, pack, unpack

VERSION = 2
HISTORY = ("readings", "tracks")
PAGE = 1024
_ON_THE_TABLES_PAGE = (PAGE - 12) * 32 // 255 - 23  # for a row that about fills its last page
_LINK, _OTHER_COLUMNS = 4, 64  # bytes, at most
_MAGIC, _HEAD = b"\x89rfx", struct.Struct(">4sI")
_LOG_HEAD, _FRAME_HEAD = 32, struct.Struct(">4xI8s8x")
# A block has a span for each such period that it has rows in, so a wild time widens no span.
SPAN_S = 600
_READING_ROWS, _TRACK_ROWS, _TRACK_ROWS_A_DEVICE, _MOST_TRACK_ROWS = 1024, 4096, 100, 25_000
_SCHEMA = f"""
PRAGMA page_size = {PAGE};
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE blocks (id INTEGER PRIMARY KEY, kind TEXT, stored REAL, content BLOB);
CREATE INDEX blocks_by_age ON blocks (kind, stored);
CREATE TABLE spans (
    block INTEGER REFERENCES blocks ON DELETE CASCADE, first REAL, last REAL, kind TEXT,
    PRIMARY KEY (block, first)
) WITHOUT ROWID;
CREATE INDEX spans_by_time ON spans (kind, first, last);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_PRAGMAS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON; PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 2097152;
"""


class Block(NamedTuple):
    kind: str
    rows: pl.DataFrame
    about: dict[str, Any]


Numbered = Iterable[tuple[int, Block]]


def unpacked(content: bytes) -> tuple[int, Block]:
    """Return a block with its number."""
    rows, about = unpack(content)
    return about.pop("block"), Block(about.pop("kind"), rows, about)


def full_size(kind: str, rows: pl.DataFrame) -> int:
    """The rows that fill a block: few, so that damage costs little, but enough to pack well."""
    if kind == "readings":
        return _READING_ROWS
    wanted = _TRACK_ROWS_A_DEVICE * rows["device"].n_unique()
    return min(max(_TRACK_ROWS, wanted), _MOST_TRACK_ROWS)


def blocks_of(kind: str, rows: pl.DataFrame) -> list[Block]:
    """Cut rows of history into blocks that are full, if there are enough for one."""
    size = -(-len(rows) // max(len(rows) // full_size(kind, rows), 1))
    return [Block(kind, part, {}) for part in rows.iter_slices(size)]


def connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)
    return sqlite3.connect(path, timeout=1, check_same_thread=False)


def prepare(db: sqlite3.Connection) -> None:
    if not db.execute("PRAGMA page_count").fetchone()[0]:
        db.executescript(_SCHEMA)
    db.executescript(_PRAGMAS)


def insert(db: sqlite3.Connection, number: int, block: Block) -> None:
    kind, rows, about = block
    # From one second to the next, a device's track row hardly changes.
    ordered = rows.sort("device", maintain_order=True) if kind.endswith("tracks") else rows
    stored = rows["stored"].min() if "stored" in rows else None
    about = about | {"block": number, "kind": kind}
    content = _padded(pack(ordered, about, tight=kind == "tracks"))
    db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?)", (number, kind, stored, content))
    if kind in HISTORY:
        seconds = np.unique(np.floor(rows["time"].to_numpy()))
        spans = np.split(seconds, np.flatnonzero(np.diff(seconds // SPAN_S)) + 1)
        db.executemany(
            "INSERT INTO spans VALUES (?, ?, ?, ?)",
            [(number, span[0], span[-1] + 1, kind) for span in spans],
        )


def draft_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")


def write_draft(path: Path, blocks: Numbered) -> Path:
    """Write a whole new file beside `path`, and return it. Nothing else is touched."""
    draft = draft_of(path)
    try:
        with closing(connect(draft)) as db:
            # A draft that is cut short is made again, so it needs no journal.
            db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; {_SCHEMA}")
            for number, block in blocks:
                insert(db, number, block)
            db.commit()
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return draft


def _padded(content: bytes) -> bytes:
    framed = _HEAD.pack(_MAGIC, len(content)) + content
    rest = -(len(framed) + _OTHER_COLUMNS) % (PAGE - _LINK)
    return bytes(_ON_THE_TABLES_PAGE) + framed + bytes(rest)


def unpadded(cell: object) -> bytes | None:
    """Return a block's content, unless it is damaged."""
    return _content(cell[_ON_THE_TABLES_PAGE:]) if isinstance(cell, bytes) else None


def surviving_blocks(path: Path) -> Iterator[tuple[int, Block]]:
    """Yield every intact block with its number, by the file's bytes alone."""
    found = set()  # A block that was being moved is there twice.
    with path.open("rb") as file:

        def page(number: int) -> bytes:
            file.seek((number - 1) * PAGE)
            return file.read(PAGE)

        for first in range(2, path.stat().st_size // PAGE + 1):
            pages, seen = [page(first)], {0, first}
            if (start := pages[0].find(_MAGIC, _LINK, _LINK + _OTHER_COLUMNS)) < 0:
                continue
            while (following := int.from_bytes(pages[-1][:_LINK])) not in seen:
                seen.add(following)
                pages.append(page(following))
            if content := _content(b"".join(each[_LINK:] for each in pages)[start - _LINK :]):
                number, block = unpacked(content)
                if number not in found:
                    found.add(number)
                    yield number, block


def _content(framed: bytes) -> bytes | None:
    size = int.from_bytes(framed[len(_MAGIC) : _HEAD.size])
    content = framed[_HEAD.size : _HEAD.size + size]
    return content if is_intact(content) else None


def commits_in_log(log: bytes) -> list[int]:
    """Return the frames of a write-ahead log that end a transaction, valid or not, from 1 on."""
    frames = [
        _FRAME_HEAD.unpack_from(log, at)
        for at in range(_LOG_HEAD, len(log) - PAGE - _FRAME_HEAD.size + 1, _FRAME_HEAD.size + PAGE)
    ]
    # Frames with another salt are left from before the log last started over.
    salt = next(filter(any, [log[16:24], *(salt for _, salt in frames)]), None)
    return [n for n, (size, own) in enumerate(frames, start=1) if size and own == salt]
