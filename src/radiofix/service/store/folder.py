"""The service's folder: only one service uses it, and damage found in it stays on record."""

import os
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from radiofix.errors import InputError, log

DAMAGE_FILE = "damage.txt"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._unwritten = path, list[str]()
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(OSError):
                os.truncate(path / "lock", 0)  # No stray content may keep the service out.
            # SQLite's lock works on every system, and ends with the process, however that ends.
            self._lock = sqlite3.connect(path / "lock", timeout=0, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot use the data folder {path}: {error}.") from None
        try:
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            self._lock.close()
            raise refusal(path / "lock", error) from None
        for line in self.damage():
            log.warning(f"{path / DAMAGE_FILE} says: {line}")

    def close(self) -> None:
        self._lock.close()

    def damage(self) -> list[str]:
        """Return what has been found, until the owner deletes the record of it."""
        with suppress(OSError):
            written = (self.path / DAMAGE_FILE).read_text("utf-8", "replace").splitlines()
            return [*filter(str.strip, written), *self._unwritten]
        return list(self._unwritten)

    def report(self, damage: str) -> None:
        if any(line.endswith(damage) for line in self.damage()):
            return
        log.error(damage)
        line = f"{datetime.now(UTC):%Y-%m-%d}: {damage}"
        try:
            with (self.path / DAMAGE_FILE).open("a", encoding="utf-8") as file:
                file.write(f"{line}\n")
        except OSError:
            self._unwritten.append(line)

    def place_aside(self, file: Path) -> Path:
        """Return an unused name for a damaged file."""
        names = (self.path / f"{file.name}.{n}.damaged" for n in count(1))
        return next(name for name in names if not name.exists())


def refusal(file: Path, error: Exception) -> InputError:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return InputError(
            f"Another service is using {file.parent}. Stop it, or give this one its own --data."
        )
    return InputError(f"Cannot open {file}: {error}.")
