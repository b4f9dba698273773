"""A store of format version 1, which has a Parquet table for each batch, as blocks."""

import mmap
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from radiofix.errors import counted, log
from radiofix.service.store.blocks import HISTORY, Block, blocks_of

_TEXT = ("device", "anchor", "floor", "zone")
_COLUMNS = {  # as they were then
    "readings": ["time", "device", "anchor", "rssi"],
    "tracks": ["time", "device", "x", "y", "floor", "radius", "zone"],
    "marks": ["time", "device", "x", "y", "floor"],
}
_SCHEMAS = {
    kind: pa.schema((name, pa.large_string() if name in _TEXT else pa.float64()) for name in names)
    for kind, names in _COLUMNS.items()
}
_MOST_TABLES, _MOST_ROWS, _BATCHES_A_NOTE = 2000, 200_000, 100_000
_PAGE = 4096
_TABLE_LEAF = 13
_MOST_ON_A_LEAF, _LEAST_ON_A_LEAF = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_GARBLED = (IndexError, ValueError, OverflowError, struct.error)


def migrated(
    rows: Iterable[tuple[int, Sequence[Any]]], report: Callable[[str], None]
) -> Iterator[Block]:
    """Take the rows of `batches`, by id, and of `settings`. Only a few are held at a time."""
    waiting: dict[str, list[tuple[pa.Table, float]]] = {kind: [] for kind in HISTORY}
    held, lost, settings = Counter[str](), Counter[str](), dict[str, Any]()
    marks, latest = count(1), None
    for done, (number, values) in enumerate(rows, start=1):
        if not done % _BATCHES_A_NOTE:
            log.info(f"{done:,} batches are done.")
        if len(values) == 2 and values[0] in ("basis", "marked") and isinstance(values[1], str):
            settings[values[0]] = values[1]
        # A damaged file may yield a row twice.
        if len(values) != 6 or number == latest:
            continue
        latest, (_, kind, first, last, stored, content) = number, values
        table = _table(kind, first, last, content) if kind in _COLUMNS else None
        if table is None or not isinstance(stored, int | float):
            lost[kind if kind in _COLUMNS else "some kind"] += 1
        elif kind == "marks":
            # Its readings are added from the history, as a new mark's are.
            yield Block("mark", pl.DataFrame(), table.to_pylist()[0] | {"id": next(marks)})
        else:
            waiting[kind].append((table, stored))
            held[kind] += len(table)
            if len(waiting[kind]) >= _MOST_TABLES or held[kind] >= _MOST_ROWS:
                yield from blocks_of(kind, _joined(waiting[kind]))
                waiting[kind], held[kind] = [], 0
    for kind, tables in waiting.items():
        yield from blocks_of(kind, _joined(tables)) if tables else ()
    ids = list(range(1, next(marks)))
    # Id 0 stands for any marks that had taught the model, and had since been taken back.
    taught_by = [0, *ids] if settings.pop("marked", "") else []
    yield Block("settings", pl.DataFrame(), settings | {"marks": len(ids), "taught_by": taught_by})
    for kind, batches in lost.items():
        report(f"The store was damaged before its upgrade: {counted(batches, 'write')} of {kind}.")


def _table(kind: str, first: Any, last: Any, content: Any) -> pa.Table | None:
    """Return a batch, unless it is damaged. It has no checksum, but its span was noted."""
    schema = _SCHEMAS[kind]
    try:
        # pyarrow opens a tiny file several times as fast as polars does.
        table = ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        table.validate(full=True)
        if table.schema != schema:
            table = table.select(schema.names).cast(schema)
        time = table["time"].to_numpy()
        return table if (time.min(), time.max()) == (first, last) else None
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        return None


def _joined(batches: list[tuple[pa.Table, float]]) -> pl.DataFrame:
    tables, stored = zip(*batches, strict=True)
    rows = pl.DataFrame(pa.concat_tables(tables).combine_chunks())
    stamps = np.repeat(np.ceil(stored, dtype=float), list(map(len, tables)))
    return rows.with_columns(stored=stamps, host_ahead=0.0)


def surviving_rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    """Yield the row id and the values of a damaged file's rows, by id. Values may be garbled.

    SQLite reaches a row from the file's header through the pages above it, so one bad page can hide
    all the others. The layout is that of https://sqlite.org/fileformat2.html.
    """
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
