"""Somewhere to keep what does not fit in memory."""

import pickle
import tempfile
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, Generic, TypeVar

from radiofix.errors import InputError

Key = TypeVar("Key")
Item = TypeVar("Item")

ROWS_IN_MEMORY = 4_000_000


def in_groups(
    items: Iterable[Item], rows: float, size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Gather consecutive items, until each group but the last has at least so many rows."""
    group, held = list[Item](), 0
    for item in items:
        if held >= rows:
            yield group
            group, held = [], 0
        group.append(item)
        held += size(item)
    if group:
        yield group


class Spool:
    """Holds its first few million rows in memory, and the rest in a temporary file.

    That file has no name. So nobody else can read or change it, which makes its pickles safe, and
    it is gone when the process is, however that ends.
    """

    def __init__(self) -> None:
        self._room = ROWS_IN_MEMORY
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, item: Item, *, rows: int) -> Callable[[], Item]:
        """Return a function that gives the item back."""
        self._room -= rows
        if self._room >= 0:
            return lambda: item
        content = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        try:
            with self._lock:
                file = self._opened()
                start = file.seek(0, 2)
                file.write(content)
                file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot use {tempfile.gettempdir()} for what does not fit in memory: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        return partial(self._get, start, len(content))

    def _get(self, start: int, size: int) -> Any:
        with self._lock:
            self._opened().seek(start)
            content = self._opened().read(size)
        return pickle.loads(content)

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="radiofix-")  # noqa: SIM115
            weakref.finalize(self, _discard, self._file)
        return self._file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing fails to write what is no longer wanted.
        file.close()


class Partitions(Generic[Key, Item]):
    """Items in a spool, grouped by key as they come, to be taken a partition at a time."""

    def __init__(self) -> None:
        self.rows = Counter[Key]()  # of each partition
        self._spool = Spool()
        self._items: dict[Key, list[Callable[[], Item]]] = defaultdict(list)

    def put(self, key: Key, item: Item, *, rows: int) -> None:
        self.rows[key] += rows
        self._items[key].append(self._spool.put(item, rows=rows))

    def __getitem__(self, key: Key) -> list[Item]:
        return [item() for item in self._items[key]]
