"""The rows of a damaged store of format version 1, read page by page.

SQLite reaches a row from the file's header through the pages above it, so one bad page can hide
all the others. The layout is that of https://sqlite.org/fileformat2.html.
"""

import mmap
import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

_PAGE = 4096
_TABLE_LEAF = 13
_MOST_ON_A_LEAF, _LEAST_ON_A_LEAF = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_GARBLED = (IndexError, ValueError, OverflowError, struct.error)


def surviving_rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    """Yield the row id and the values of every table's rows, by id. Values may be garbled."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        ids, cells = array("q"), array("q")
        for page in range(_PAGE, len(data), _PAGE):
            if data[page] == _TABLE_LEAF:
                with suppress(*_GARBLED):
                    (count,) = struct.unpack_from(">H", data, page + 3)
                    for offset in struct.unpack_from(f">{count}H", data, page + 8):
                        with suppress(*_GARBLED):
                            ids.append(_varint(data, _varint(data, page + offset)[1])[0])
                            cells.append(page + offset)
        for i in np.argsort(ids, kind="stable"):
            with suppress(*_GARBLED):
                yield ids[i], _values(_payload(data, cells[i]))


def _varint(data: bytes | mmap.mmap, at: int) -> tuple[int, int]:
    """Return a number, and where it ends. None of a store's needs the ninth byte."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 127
        if data[end] < 128:
            return number, end + 1
    raise ValueError


def _payload(data: mmap.mmap, cell: int) -> bytes:
    size, at = _varint(data, cell)
    if size > len(data):
        raise ValueError
    _, at = _varint(data, at)
    if size <= _MOST_ON_A_LEAF:
        return data[at : at + size]
    local = _LEAST_ON_A_LEAF + (size - _LEAST_ON_A_LEAF) % (_PAGE - 4)
    local = local if local <= _MOST_ON_A_LEAF else _LEAST_ON_A_LEAF
    parts, link = [data[at : at + local]], at + local
    for _ in range(local, size, _PAGE - 4):
        link = (struct.unpack_from(">I", data, link)[0] - 1) * _PAGE
        if link < _PAGE:
            raise ValueError
        parts.append(data[link + 4 : link + _PAGE])
    return b"".join(parts)[:size]


def _values(record: bytes) -> list[Any]:
    start, at = _varint(record, 0)
    values: list[Any] = []
    header_end = start
    while at < header_end:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else 0
        size = _INTEGER_BYTES[kind] if kind < 7 else size
        field, start = record[start : start + size], start + size
        if kind >= 12:
            values.append(field.decode() if kind % 2 else field)
        elif kind == 7:
            values.append(struct.unpack(">d", field)[0])
        else:
            values.append(int.from_bytes(field, signed=True) + (kind == 9) if kind else None)
    return values
