"""The store's file, kept usable: an old one is upgraded, and a damaged one is rebuilt."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain, count
from typing import Any, TypeVar

from radiofix.errors import InputError, log
from radiofix.service.errors import StoreFailed
from radiofix.service.store import blocks
from radiofix.service.store.blocks import SPAN_S, VERSION, Block, Numbered
from radiofix.service.store.folder import DataFolder, refusal

Result = TypeVar("Result")
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)


class Database:
    """Blocks by number, for any thread. What `write` has returned from is on disk."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._path = folder, folder.path / "store.sqlite"
        self._lock, self._checking = threading.RLock(), threading.Lock()
        self._closed = False
        try:
            self._open()
        except _FAILURES as error:
            raise refusal(self._path, error) from None
        self._numbers = count(1 + (self._query("SELECT max(id) FROM blocks")[0][0] or 0))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()

    def write(self, new: Sequence[Block], instead_of: Iterable[int] = ()) -> list[int]:
        """Add blocks and delete others, all or nothing. Return the new ones' numbers."""
        numbers = [next(self._numbers) for _ in new]
        self._replace(dict(zip(numbers, new, strict=True)), list(instead_of))
        return numbers

    def rewrite(self, new: dict[int, Block]) -> None:
        """Change blocks in their places, and delete those that have no rows left."""
        self._replace({n: block for n, block in new.items() if len(block.rows)}, list(new))

    def get(self, number: int) -> Block | None:
        """Return None for a block that has been deleted, or is damaged."""
        for (cell,) in self._query("SELECT content FROM blocks WHERE id = ?", number):
            if content := blocks.unpadded(cell):
                return blocks.unpacked(content)[1]
            self._discard(number)
        return None

    def all_of(self, kind: str) -> dict[int, Block]:
        found = self._query("SELECT id FROM blocks WHERE kind = ? ORDER BY id", kind)
        return {number: block for (number,) in found if (block := self.get(number))}

    def newest(self, kind: str) -> Block | None:
        return self.get(self._query("SELECT max(id) FROM blocks WHERE kind = ?", kind)[0][0])

    def between(self, kind: str, first: float, last: float) -> list[int]:
        query = (
            "SELECT DISTINCT block FROM spans INDEXED BY spans_by_time"
            " WHERE kind = ? AND first BETWEEN ? AND ? AND last >= ? ORDER BY block"
        )
        return [number for (number,) in self._query(query, kind, first - SPAN_S, last, first)]

    def stored_before(self, kind: str, stored: float, most: int) -> list[int]:
        query = "SELECT id FROM blocks WHERE kind = ? AND stored < ? LIMIT ?"
        return [number for (number,) in self._query(query, kind, stored, most)]

    def erase_deleted(self) -> bool:
        """Leave no copy of what was deleted. Return False if a reader still holds the log."""
        for copy in self._folder.path.glob(f"{self._path.name}.*.damaged"):
            with suppress(OSError):
                copy.unlink()
        return not self._query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def check(self) -> None:
        """Read the whole file, while it stays in use, so that no damage waits to be noticed."""
        uri, garbled, checked = f"{self._path.resolve().as_uri()}?mode=ro", [], self._db
        try:
            with self._checking, closing(sqlite3.connect(uri, uri=True)) as db:
                db.set_progress_handler(lambda: self._closed, 1000)
                is_sound = db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
                cells = db.execute("SELECT id, content FROM blocks")
                garbled = [number for number, cell in cells if not blocks.unpadded(cell)]
        except _FAILURES as error:
            is_sound = not _is_damage(error)
        if not is_sound:
            self._guarded(lambda: self._recover() if self._db is checked else None)
        for number in garbled:
            self.get(number)

    def _query(self, statement: str, *values: object) -> list[Any]:
        return self._guarded(lambda: self._db.execute(statement, values).fetchall())

    def _replace(self, new: dict[int, Block], old: list[int]) -> None:
        def transaction() -> None:
            with self._db:
                self._db.executemany("DELETE FROM blocks WHERE id = ?", zip(old))
                for number, block in new.items():
                    blocks.insert(self._db, number, block)

        self._guarded(transaction)

    def _guarded(self, action: Callable[[], Result]) -> Result:
        with self._lock:
            if self._closed:
                raise StoreFailed("The service is stopping.")
            try:
                return self._recovering(action)
            except _FAILURES as error:
                raise StoreFailed(f"The store failed: {error}.") from None

    def _recovering(self, action: Callable[[], Result]) -> Result:
        try:
            return action()
        except _FAILURES as error:
            if not _is_damage(error):
                raise
        self._recover()
        return action()

    def _discard(self, number: int) -> None:
        query = "SELECT kind, min(first), max(last) FROM spans WHERE block = ?"
        ((kind, first, last),) = self._query(query, number)
        what = "a mark, the settings or the latest few rows"
        with suppress(TypeError, ValueError, OverflowError, OSError):
            since, until = (f"{datetime.fromtimestamp(t, UTC):%F %T}" for t in (first, last))
            what = f"{kind} from {since} to {until} UTC"
        self._folder.report(f"{self._path.name} was damaged, and has lost {what}.")
        with suppress(StoreFailed):
            self._replace({}, [number])

    def _open(self) -> None:
        draft = blocks.draft_of(self._path)
        if draft.exists() and not self._path.exists():
            draft.replace(self._path)  # The damaged file had just been moved aside.
        draft.unlink(missing_ok=True)
        self._db = blocks.connect(self._path)
        try:
            self._recovering(self._open_sound_file)
        except BaseException:
            self._db.close()
            raise

    def _open_sound_file(self) -> None:
        db, log_file = self._db, self._path.with_name(f"{self._path.name}-wal")
        commits = blocks.commits_in_log(log_file.read_bytes()) if log_file.exists() else []
        (tables,) = db.execute("SELECT count(*) FROM sqlite_schema").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{self._path} is of version {version}. Upgrade radiofix to open it.")
        if version < VERSION and tables:
            # This empties the log, and fails while an earlier release has the file open.
            db.execute("PRAGMA journal_mode = DELETE")
            log.info(f"Upgrading {self._path}. It is safe to stop; it will then start over.")
            if db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("malformed")
            rows = chain(
                db.execute("SELECT rowid, * FROM settings"),
                db.execute("SELECT id, * FROM batches ORDER BY id"),
            )
            self._rebuild(self._upgraded((row[0], row[1:]) for row in rows), keep_old=False)
        elif commits:
            # SQLite drops all that follows a bad frame. One write may just have been cut short.
            _, valid, _ = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if (lost := sum(commit > valid for commit in commits)) > 1:
                self._folder.report(f"{log_file.name} was damaged, and lost {lost} writes.")
        blocks.prepare(self._db)

    def _upgraded(self, rows: Iterable[tuple[int, Sequence[Any]]] | None = None) -> Numbered:
        """Convert the rows of a store of version 1: by default, all that its pages still hold."""
        from radiofix.service.store.version_1 import migrated, surviving_rows  # It loads pyarrow.

        return enumerate(migrated(rows or surviving_rows(self._path), self._folder.report), start=1)

    def _recover(self) -> None:
        """Rebuild the file from every block that can still be found in it."""
        with self._checking:
            self._db.close()  # That writes the log into the file.
            try:
                self._folder.report(f"{self._path.name} is damaged, so some of it may be lost.")
                found = blocks.surviving_blocks(self._path)
                first = next(found, None)
                self._rebuild(chain([first], found) if first else self._upgraded(), keep_old=True)
            except BaseException:
                self._db = blocks.connect(self._path)
                raise
            blocks.prepare(self._db)

    def _rebuild(self, content: Numbered, *, keep_old: bool) -> None:
        draft = blocks.write_draft(self._path, content)
        self._db.close()
        for log_file in ("-wal", "-shm"):  # They would be taken for the new file's.
            self._path.with_name(self._path.name + log_file).unlink(missing_ok=True)
        if keep_old:
            aside = self._path.replace(self._folder.place_aside(self._path))
            log.warning(f"The store is rebuilt from what was intact. The old one is {aside}.")
        draft.replace(self._path)
        self._db = blocks.connect(self._path)


def _is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not the disk, a lock or a right."""
    # SQLITE_ERROR is a table that is missing, and no code at all is text that is not UTF-8.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 255
    codes = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return not isinstance(error, OSError | sqlite3.ProgrammingError) and code in codes
