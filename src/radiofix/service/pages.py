"""Where a block lies in SQLite's file: https://sqlite.org/fileformat2.html.

A row starts on a page of its table, and goes on over pages of its own. Each block is padded to lie
wholly on the latter. SQLite leaves stray copies on a table's pages as it moves rows about, which
would outlive a deletion. And a block can then be found again whatever else is damaged.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

from radiofix.service.packing import is_intact

PAGE = 1024
_ON_THE_TABLES_PAGE = (PAGE - 12) * 32 // 255 - 23  # for a row that about fills its last page
_LINK, _OTHER_COLUMNS = 4, 64  # bytes, at most
_MAGIC, _HEAD = b"\x89rfx", struct.Struct(">4sI")
_LOG_HEAD, _FRAME_HEAD = 32, struct.Struct(">4xI8s8x")


def padded(content: bytes) -> bytes:
    framed = _HEAD.pack(_MAGIC, len(content)) + content
    rest = -(len(framed) + _OTHER_COLUMNS) % (PAGE - _LINK)
    return bytes(_ON_THE_TABLES_PAGE) + framed + bytes(rest)


def unpadded(cell: object) -> bytes | None:
    """Return a block's content, unless it is damaged."""
    return _content(cell[_ON_THE_TABLES_PAGE:]) if isinstance(cell, bytes) else None


def surviving_blocks(path: Path) -> Iterator[bytes]:
    """Yield the content of every intact block, by the file's bytes alone."""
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
                yield content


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
